"""Whether a newer release exists, by the version tags of the git repository that we came from.

`status` comes through here every time, so nothing slow is imported until there is something to ask.
"""

import os
import re
import sys
from contextlib import suppress
from pathlib import Path

from blake3 import blake3

import knowlvcs
from knowlvcs.errors import InvalidInputError, KnowlError
from knowlvcs.files import make_private_folder
from knowlvcs.objects.codec import to_bytes
from knowlvcs.results import Result
from knowlvcs.store.host import user_folder
from knowlvcs.store.project import Project
from knowlvcs.store.settings.config import read_json_object, write_json_object
from knowlvcs.times import days_between, is_time

URL = "updateCheck.url"
SWITCHES = ("KNOWL_NO_UPDATE_CHECK", "NO_UPDATE_NOTIFIER")
TIMEOUT_SECONDS = 2.0

_RELEASE = r"[0-9]{1,9}(?:\.[0-9]{1,9}){1,3}"
_NO_PROMPTS = {
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_ASKPASS": "",
    "GCM_INTERACTIVE": "never",
    "SSH_ASKPASS_REQUIRE": "never",
}


class Update(Result, frozen=True):
    """`source` is without any password."""

    current: str
    latest: str
    source: str

    def line(self) -> str:
        return f"knowl {self.latest} is out, and this is {self.current}. It is at {self.source}"


def _order(version: str) -> tuple[list[int], bool]:
    """0.2 equals 0.2.0, and comes after 0.2.0rc1."""
    found = re.match(rf"({_RELEASE})(\.?(?:a|b|rc|dev))?", version)
    numbers = [int(part) for part in found[1].split(".")] if found else []
    return numbers + [0] * (4 - len(numbers)), not (found and found[2])


def installed_from() -> str | None:
    """The git URL in the installer's record. The file is read directly, since importlib.metadata is slow."""
    record = Path(knowlvcs.__file__).parent.with_name(f"knowlvcs-{knowlvcs.__version__}.dist-info")
    with suppress(KnowlError, OSError):
        origin = read_json_object(record / "direct_url.json")
        url, system = origin.get("url"), origin.get("vcs_info")
        if isinstance(url, str) and isinstance(system, dict) and system.get("vcs") == "git":
            return url
    return None


def check_url(url: str) -> None:
    """Refuse what a remote could not be either, such as an option or a command for git to run."""
    from knowlvcs.exchange.remotes.urls import parse_url

    try:
        parse_url(url)
    except InvalidInputError as error:
        raise InvalidInputError(f"{URL} must be a git URL, and {error.cause}", error.hint) from None


def _ask(url: str, root: Path) -> str | None:
    """The latest release, or None for any failure. git does the asking, since a process can be killed on time."""
    import signal
    import subprocess

    from knowlvcs.checkout.git_process import child_environment

    check_url(url)
    with subprocess.Popen(
        ["git", "ls-remote", "--tags", "--refs", "--", url],
        cwd=root,
        env=child_environment() | _NO_PROMPTS,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        start_new_session=True,  # ssh then has no terminal to ask on, and goes when git does.
    ) as git:
        try:
            listing = git.communicate(timeout=TIMEOUT_SECONDS)[0].decode("latin-1")
        except subprocess.TimeoutExpired:
            return None
        finally:
            if git.returncode is None:
                if sys.platform == "win32":
                    git.kill()
                else:
                    os.killpg(git.pid, signal.SIGKILL)
    return max(re.findall(rf"\trefs/tags/v?({_RELEASE})$", listing, re.MULTILINE), key=_order, default=None)


def _latest(project: Project, url: str, *, always: bool) -> str | None:
    if not (folder := user_folder()):  # With nowhere to note the answer, every call would wait.
        return _ask(url, project.root) if always else None
    path, now = folder / "updates" / f"{blake3(to_bytes(url)).hexdigest(8)}.json", project.host.now()
    cached = {}
    with suppress(KnowlError, OSError):
        cached = read_json_object(path)
    known, checked = cached.get("latest"), cached.get("checkedAt")
    known = known if isinstance(known, str) and re.fullmatch(_RELEASE, known) else None
    if not always and is_time(checked) and 0 <= days_between(str(checked), now) < 1:
        return known

    def remember(latest: str | None) -> bool:
        with suppress(OSError):
            make_private_folder(path.parent)
            write_json_object(path, {"checkedAt": now, "latest": latest})
            return True
        return False

    # The try is noted first, so that a failure counts for the day too. If it cannot be noted, every call would wait.
    if not remember(known) and not always:
        return known
    if latest := _ask(url, project.root):
        remember(latest)
    return latest or known


def newer_release(project: Project, *, always: bool = False) -> Update | None:
    """Look for a newer release, at most once a day unless `always`. Any failure gives None, with no warning."""
    if any(os.environ.get(switch, "") not in ("", "0") for switch in SWITCHES):
        return None
    with suppress(KnowlError, OSError):
        config = project.config
        url = (config[URL] or installed_from()) if config["updateCheck.enabled"] else None
        latest = _latest(project, url, always=always) if url else None
        if url and latest and _order(latest) > _order(knowlvcs.__version__):
            from knowlvcs.exchange.remotes.urls import redacted

            return Update(knowlvcs.__version__, latest, redacted(url, ""))
    return None
