"""doctor: whether the set-up is right, and whether every projection says what the log says."""

import os
import stat
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from difflib import get_close_matches
from pathlib import Path

from knowlvcs.checkout.git import git_output
from knowlvcs.errors import KnowlError
from knowlvcs.exchange.remotes.addresses import check_address, list_remotes, open_remote
from knowlvcs.files import OWNER_FILE, OWNER_FOLDER
from knowlvcs.objects.format import FORMAT_VERSION
from knowlvcs.plurals import plural
from knowlvcs.projections.findings import ERROR, OK, REPAIR, WARNING, Finding, a_few
from knowlvcs.projections.listing import FILES, PROJECTIONS
from knowlvcs.store.local.sqlite_files import FAILURES, is_damaged
from knowlvcs.store.local.telemetry import TELEMETRY_FILE
from knowlvcs.store.mounts import network_warning
from knowlvcs.store.project import ERASED_FILE, Project
from knowlvcs.store.registry import unregistered
from knowlvcs.store.settings.config import SETTINGS
from knowlvcs.store.view import View
from knowlvcs.upkeep.rebuild import rebuild

Check = Callable[[Project, View], Iterable[Finding]]


def _read_only(project: Project) -> list[Path]:
    """The store's folder and SQLite files, where their owner may not write."""
    databases = (path for entry in FILES if ".db" in entry.name for path in project.folder.glob(entry.name))
    found = []
    for path in (project.folder, *sorted(databases)):
        with suppress(FileNotFoundError):  # A write-ahead log comes and goes.
            if not path.lstat().st_mode & stat.S_IWUSR:
                found.append(path)
    return found


def _store(project: Project, view: View) -> Iterator[Finding]:
    list(view)  # Opening every history raises if one has lost its ref.
    yield Finding("store", OK, f"Format {FORMAT_VERSION}, in {project.folder}.")
    if warning := network_warning(project.folder):
        yield Finding("store", WARNING, warning)
    if os.name == "posix" and stat.S_IMODE(project.folder.stat().st_mode) & 0o077:
        yield Finding("store", ERROR, "Other users of this machine can enter the store's folder.", REPAIR)
    if names := [path.name for path in _read_only(project)]:
        yield Finding("store", ERROR, f"It is read-only in part: {a_few(names)}.", REPAIR)
    if strangers := list(unregistered(project.folder, view.txn, FILES)):
        yield Finding(
            "store",
            WARNING,
            f"It holds what knowl does not keep: {', '.join(strangers)}.",
            "Move that elsewhere.",
        )
    if (project.folder / ERASED_FILE).exists():
        yield Finding(
            "store", WARNING, "It still holds the bytes of an erased item.", "Run `knowl gc --apply`."
        )
    # Opening the store has already freed the slots of readers that were killed.
    cleared = project.database.environment().stale_readers
    yield Finding(
        "readers", OK, f"Freed {plural(cleared, 'slot')} of killed readers." if cleared else "None is stale."
    )


def _config(project: Project, _view: View) -> Iterator[Finding]:
    config, faults = project.config, []
    for key in config.given:
        if key not in SETTINGS:
            nearest = get_close_matches(key, SETTINGS, 1, 0)[0]
            fix = f"Did you mean {nearest}? `knowl config reset {key}` removes it."
            faults.append(Finding("config", ERROR, f"The key {key} is unknown, and does nothing.", fix))
            continue
        try:
            _ = config[key]
        except KnowlError as error:
            faults.append(Finding("config", ERROR, error.cause, error.hint))
    yield from faults or [Finding("config", OK, "Every setting is valid.")]


def _git_ignore(project: Project, _view: View) -> Iterator[Finding]:
    if not project.is_ignored():
        yield Finding("git-ignore", ERROR, "The store's .gitignore is missing or changed.", REPAIR)
    elif git_output(project.folder, "ls-files"):
        fix = "Run `git rm -r --cached .knowl/vcs`, and share the memory with `knowl sync`."
        yield Finding("git-ignore", ERROR, "git tracks files of the store, private items and all.", fix)
    else:
        yield Finding("git-ignore", OK, "git ignores the store.")


def _telemetry(project: Project, _view: View) -> Iterator[Finding]:
    """Counting never fails a command, so nothing else would tell that it has stopped."""
    if is_damaged(path := project.folder / TELEMETRY_FILE):
        message = "The retrieval counts are damaged, so items may look unread, to gc too."
        yield Finding("telemetry", ERROR, message, f"Delete {path}, and counting starts again.")


def _remotes(project: Project, _view: View) -> Iterator[Finding]:
    for name, address in list_remotes(project).items():
        try:
            check_address(project, address)
            open_remote(project, address).close()  # It checks a path or a ref, and contacts nothing.
            yield Finding("remotes", OK, f"{name} has a usable address.")
        except KnowlError as error:
            yield Finding(
                "remotes",
                ERROR,
                f"{name}: {error.cause}",
                f"Correct it, or run `knowl remote remove {name}`.",
            )


CHECKS: dict[str, Check] = {
    "store": _store,
    "config": _config,
    "git-ignore": _git_ignore,
    **{projection.name: projection.check for projection in PROJECTIONS},
    "telemetry": _telemetry,
    "remotes": _remotes,
}


def _each_cause_once(findings: list[Finding]) -> Iterator[Finding]:
    """Drop repeated errors, since a broken config or object stops several checks in the same way."""
    causes = set()
    for finding in findings:
        if finding.fix == REPAIR or finding.level != ERROR or (finding.message, finding.fix) not in causes:
            yield finding
        causes.add((finding.message, finding.fix))


def examine(project: Project, checks: dict[str, Check] = CHECKS) -> list[Finding]:
    """Run the checks, which change nothing. One that cannot run is a finding, and does not stop the others."""
    findings: list[Finding] = []
    try:
        with project.read() as view:
            for name, check in checks.items():
                try:
                    findings += check(project, view)
                except KnowlError as error:
                    findings.append(Finding(name, ERROR, error.cause, error.hint))
                except (*FAILURES, OSError) as error:
                    findings.append(Finding(name, ERROR, f"It cannot be read: {error}.", REPAIR))
    except KnowlError as error:
        findings.append(Finding("store", ERROR, error.cause, error.hint))
    return list(_each_cause_once(findings))


def repair(project: Project) -> None:
    """Mend permissions and rebuild the projections. The log is never changed, so this is safe at any time."""
    project.database.environment()  # A store of a later format is refused before anything changes.
    project.folder.chmod(OWNER_FOLDER)
    for path in _read_only(project):
        path.chmod(OWNER_FOLDER if path.is_dir() else OWNER_FILE)
    project.ignore_in_git()
    rebuild(project)
