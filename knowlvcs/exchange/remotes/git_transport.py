"""Fetching and pushing with the `git` program, so that every login, proxy and helper of the user's works.

Each command runs in a bare repository that is made for it, and deleted afterwards. The repository starts as
a shallow one that holds the outline alone: enough for git to tell the host what it need not send.
"""

import os
import re
import time
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from urllib.parse import urljoin

from dulwich.errors import ObjectFormatException
from dulwich.objects import ShaFile

from knowlvcs.errors import RemoteError, UnseenHeadError
from knowlvcs.exchange.git_process import GitConfig, GitProcess, may_prompt
from knowlvcs.exchange.remotes.failures import BrokenTransferError, Failures
from knowlvcs.exchange.remotes.git_cache import work_folder
from knowlvcs.exchange.remotes.git_layout import PEEK_SIZE, check_download
from knowlvcs.exchange.remotes.git_objects import (
    COMMIT,
    MAX_FILE_SIZE,
    TREE,
    GitObjects,
    add_object,
    read_objects,
)
from knowlvcs.exchange.remotes.urls import GitUrl, parse_url
from knowlvcs.store.identity import git_output
from knowlvcs.store.project import Project

_SETTINGS = (
    *("gc.auto=0", "maintenance.auto=false", "fetch.writeCommitGraph=false", f"core.hooksPath={os.devnull}"),
    # A download stays one packfile, which we check ourselves.
    *("fetch.unpackLimit=1", "fetch.fsckObjects=false"),
    # Packs are compressed already, so a search for deltas between them would be wasted.
    *("pack.window=0", "advice.graftFileDeprecated=false"),
    *("push.negotiate=false", "push.pushOption=", "push.gpgSign=false", "push.recurseSubmodules=no"),
)
# These settings describe the project's own repository. All its others may bear on reaching a host.
_NOT_COPIED = re.compile(
    r"core\.(?!sshcommand|askpass)|(extensions|include|includeif|remote|branch|fetch|push)\."
)
# Lines of git's output that say nothing about a failure: progress, traces and summaries.
_NOISE = re.compile(
    r"(remote: )?(\w+ (objects|deltas):|Total \d|Delta compression)|\d\d:\d\d:\d\d\.|To |From |Done$|hint:"
    r"|error: failed to push some refs|Please make sure you have|and the repository exists"
)
_MAX_REDIRECTS = 5
_NOTICE_SECONDS = 2


def _quoted(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'


def _config_file(entries: Sequence[tuple[str, str]]) -> bytes:
    lines = ["[core]", "repositoryformatversion = 0", "bare = true"]
    for key, value in entries:
        group, _, name = key.rpartition(".")
        section, dot, subsection = group.partition(".")
        lines += [
            f"[{section} {_quoted(subsection)}]" if dot else f"[{section}]",
            f"{name} = {_quoted(value)}",
        ]
    return os.fsencode("\n".join([*lines, ""]))


def _write_lines(path: Path, lines: Sequence[str]) -> None:
    if lines:
        path.write_bytes("".join(f"{line}\n" for line in lines).encode())


def _commits(objects: GitObjects) -> list[str]:
    return [oid for oid, (kind, _) in objects.items() if kind == COMMIT]


def _words(output: bytes) -> str:
    lines = output.decode(errors="replace").splitlines()
    # A push's status line starts with a flag, and with the commit and ref that it is about.
    lines = [re.sub(r"^(fatal: |error: |!\t\S+\t)", "", line) for line in lines if not _NOISE.match(line)]
    return "\n".join(lines).strip()


class GitTransport:
    def __init__(self, project: Project, url: str, ref: str, config: GitConfig, failures: Failures) -> None:
        self._project, self._url, self._ref = project, url, ref
        self._config, self._failures = config, failures
        self._project_settings: list[tuple[str, str]] | None = None
        # A remote helper may read any object that a ref reaches, so it gets the whole history and no outline.
        self._history: GitObjects = {}

    def _target(self, *, pushing: bool) -> GitUrl:
        target = parse_url(self._config.rewritten(self._url, push=pushing))
        self._failures.hide_login(target)
        return target

    def committer(self) -> bytes | None:
        identity = git_output(self._project.root, "var", "GIT_COMMITTER_IDENT")
        return identity.rsplit(" ", 2)[0].encode() if identity else None

    def fetch(self, outline: GitObjects) -> tuple[str | None, GitObjects, int]:
        if by_helper := self._target(pushing=False).scheme == "helper":
            outline = {}
        with self._repository(outline, shallow=_commits(outline)) as repository:
            # Git checks a download only down to what refs reach, so these stop it looking for the packs.
            tips = [oid for oid, (kind, _) in outline.items() if kind in (COMMIT, TREE)]
            _write_lines(repository / "packed-refs", [f"{oid} refs/known/{oid}" for oid in tips])
            if (said := self._run(repository, ["fetch", "--no-tags"], self._ref)) is not None:
                if "couldn't find remote ref" in said:
                    return None, {}, 0
                if "attempting to allocate" in said:
                    raise RemoteError(
                        f"{self._failures.shown} holds a file of over {MAX_FILE_SIZE >> 20} MiB."
                    )
                raise self._failures.explain(said, pushing=False)
            size = self._check_download(repository)
            objects = self._read_download(repository)
            self._history = objects if by_helper else {}
            return (repository / "FETCH_HEAD").read_bytes()[:40].decode(), objects, size

    def push(self, old: str | None, new: str, objects: GitObjects, outline: GitObjects) -> None:
        if outline and self._target(pushing=True).scheme != "helper":
            try:
                return self._push(old, new, objects, outline)
            except BrokenTransferError as error:
                # A git that ignores grafts looks for the kept packs, and has to be given them after all.
                if not re.search("unable to read|bad tree", error.cause):
                    raise
        if old and old not in self._history:
            self._history = self.fetch({})[1]
        return self._push(old, new, self._history | objects, {})

    def _push(self, old: str | None, new: str, objects: GitObjects, outline: GitObjects) -> None:
        shallow, grafts = _commits(outline), []
        if old in outline and b"\nparent " not in objects[new][1]:
            # A new epoch has no parent, and git would send its kept packs again. Grafts give it parents in
            # this repository alone: the commits that hold those packs, and that the host's tip reaches.
            holders = [oid for oid in shallow if oid != old]
            grafts = [" ".join([new, *shallow]), " ".join([old, *holders])]
            shallow = holders or shallow
        with self._repository(outline | objects, shallow) as repository:
            _write_lines(repository / "info" / "grafts", grafts)
            command = [
                "push",
                "--porcelain",
                "--no-follow-tags",
                f"--force-with-lease={self._ref}:{old or ''}",
            ]
            said = self._run(repository, command, f"{new}:{self._ref}")
        if said is not None:
            if "[rejected] (stale info)" in said:
                raise UnseenHeadError
            raise self._failures.explain(said, pushing=True)

    @contextmanager
    def _repository(self, objects: GitObjects, shallow: Sequence[str]) -> Iterator[Path]:
        with work_folder(self._project.folder) as repository:
            for name in ("refs", "info", "objects"):
                (repository / name).mkdir()
            _write_lines(repository / "HEAD", ["ref: refs/heads/unused"])
            _write_lines(repository / "shallow", shallow)
            (repository / "config").write_bytes(_config_file(self._settings_to_copy(repository)))
            for oid, (kind, data) in objects.items():
                (path := repository / "objects" / oid[:2] / oid[2:]).parent.mkdir(exist_ok=True)
                path.write_bytes(ShaFile.from_raw_string(kind, data).as_legacy_object(compression_level=0))
            yield repository

    def _settings_to_copy(self, repository: Path) -> list[tuple[str, str]]:
        """What git sees in the project and not in our repository: local settings and conditional includes."""
        if self._project_settings is None:
            in_both = Counter(GitConfig(self._project.root, repository).entries)
            self._project_settings = []
            for entry in self._config.entries:
                in_both[entry] -= 1
                if in_both[entry] < 0 and not _NOT_COPIED.match(entry[0]):
                    self._project_settings.append(entry)
        return self._project_settings

    def _run(self, repository: Path, command: list[str], refspec: str) -> str | None:
        """Run a fetch or a push. Returns None if it worked, and otherwise what git said."""
        pushing = command[0] == "push"
        url, target = self._url, self._target(pushing=pushing)
        home, settings = target.origin().lower(), [*_SETTINGS]
        settings += ["http.lowSpeedLimit=1", f"http.lowSpeedTime={self._failures.timeout}"]
        variables = {"GIT_DIR": str(repository), "LANGUAGE": "en"}
        if not pushing:
            # Git inflates a download before we can check it. It sets aside the whole of its post buffer too.
            variables["GIT_ALLOC_LIMIT"] = str(4 * MAX_FILE_SIZE)
            keys = (key for key, _ in self._config.entries if key.endswith(".postbuffer"))
            settings += [f"{key}=1m" for key in keys]
        if target.scheme == "https":
            settings.append("protocol.http.allow=never")
        if target.scheme.startswith("http") and any(
            key.endswith(".extraheader") for key, _ in self._config.entries
        ):
            # Git would take extra headers along to any host that it is redirected to, and they are often
            # logins. So it follows no redirect, and is run again on the address that its trace shows.
            settings.append("http.followRedirects=false")
            variables |= {"GIT_TRACE_CURL": "1", "GIT_TRACE_CURL_NO_DATA": "1"}
        for _ in range(_MAX_REDIRECTS + 1):
            options = [word for setting in settings for word in ("-c", setting)]
            arguments = [*options, *command, "--progress", "--", url, refspec]
            with closing(GitProcess(arguments, self._project.root, variables)) as git:
                if self._wait(git, repository, over_http=target.scheme.startswith("http")) == 0:
                    return None
            moved = re.search(rb"(?i)<= Recv header: location: (\S+)/info/refs\?", git.output)
            if not moved or not re.search(r"returned error: 30\d", _words(git.output)):
                return _words(git.output)
            url = urljoin(self._config.rewritten(url, push=pushing), moved[1].decode(errors="replace"))
            if not url.startswith(("https://", f"{target.scheme}://")) or "=" in url:
                break
            if (target := parse_url(url)).origin().lower() != home:
                settings.append(f"http.{url}.extraHeader=")
        raise self._failures.unsafe_redirect()

    def _wait(self, git: GitProcess, repository: Path, *, over_http: bool) -> int:
        """Wait for git's exit status, for as long as it keeps printing progress or receiving bytes."""
        host, progress, since, shown = self._project.host, (0, 0), time.monotonic(), ""
        while (status := git.wait_briefly()) is None:
            size = self._check_download(repository)
            if host.progress and size >> 20 != progress[1] >> 20:
                host.progress("Downloading MiB", size >> 20, None)
            if (git.printed, size) != progress:
                progress, since = (git.printed, size), time.monotonic()
            silence = time.monotonic() - since
            # A login program may be waiting for the user to act on what it has printed.
            if may_prompt() and silence > _NOTICE_SECONDS and shown != (said := _words(git.output)):
                host.warn(self._failures.quoted(shown := said))
            # Over HTTP git is quiet while it uploads or a person logs in, and `http.lowSpeedTime` applies.
            if silence > self._failures.timeout and not (
                over_http and (may_prompt() or b"Writing objects" in git.output)
            ):
                raise self._failures.silent()
        return status

    def _check_download(self, repository: Path) -> int:
        """Check what has come so far, and return its size."""
        size = 0
        for path in (*repository.glob("objects/pack/tmp_pack_*"), *repository.glob("objects/pack/*.pack")):
            with suppress(OSError), path.open("rb") as file:  # Git renames the file when it is complete.
                size += os.fstat(file.fileno()).st_size
                check_download(file.read(PEEK_SIZE), size)
        return size

    def _read_download(self, repository: Path) -> GitObjects:
        objects: GitObjects = {}
        for path in repository.glob("objects/pack/*.pack"):
            objects |= read_objects(path.read_bytes())
        try:
            for path in repository.glob("objects/??/*"):  # Some remote helpers write loose objects.
                add_object(objects, ShaFile.from_path(str(path), max_size=MAX_FILE_SIZE + PEEK_SIZE))
        except (ObjectFormatException, zlib.error):
            raise ValueError(f"a git object is malformed, or is of over {MAX_FILE_SIZE >> 20} MiB") from None
        return objects
