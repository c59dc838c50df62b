"""doctor: whether the set-up is right, and whether every projection says what the log says."""

import os
import stat
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, suppress
from difflib import get_close_matches
from functools import partial
from pathlib import Path

from msgspec import structs

from knowlvcs.errors import DamagedError, KnowlError
from knowlvcs.exchange.git_process import GitConfig
from knowlvcs.exchange.remotes import list_remotes, open_remote
from knowlvcs.exchange.remotes.urls import parse_url
from knowlvcs.files import OWNER_FILE, OWNER_FOLDER
from knowlvcs.objects.format import FORMAT_VERSION
from knowlvcs.objects.tree import EMPTY_TREE
from knowlvcs.projections.damage import FAILURES, is_damaged
from knowlvcs.projections.drift import Drift, drift_between
from knowlvcs.projections.index import Filter, Index
from knowlvcs.projections.ranking import rank
from knowlvcs.projections.versions import Versions
from knowlvcs.projections.words import terms_of
from knowlvcs.refs.ancestry import walk
from knowlvcs.store.checkouts import check_path, file_drift, in_the_way
from knowlvcs.store.config import SETTINGS
from knowlvcs.store.identity import git_output
from knowlvcs.store.indexes import current_copy, current_versions_copy
from knowlvcs.store.mounts import network_warning
from knowlvcs.store.project import Project
from knowlvcs.store.registry import FILES, unregistered
from knowlvcs.store.telemetry import TELEMETRY_FILE
from knowlvcs.store.vectors import EMBED_HINT, vector_health
from knowlvcs.store.views import Views
from knowlvcs.store.worktrees import has_several
from knowlvcs.upkeep.findings import ERROR, OK, WARNING, Finding
from knowlvcs.upkeep.rebuild import rebuild

REPAIR = "Run `knowl doctor --repair`."

Check = Callable[[Project, Views], Iterable[Finding]]


def _some(names: list[str]) -> str:
    return ", ".join(names[:3]) + ", ..." * (len(names) > 3)


def _drift_finding(check: str, drift: Drift, fix: str = REPAIR) -> Finding:
    if not drift:
        return Finding(check, OK, "It matches the log.")
    kinds = {name: entries for name, entries in structs.asdict(drift).items() if entries}
    parts = (f"{len(entries):,} {name} ({_some(entries)})" for name, entries in kinds.items())
    return Finding(check, ERROR, f"It differs from the log: {'; '.join(parts)}.", fix, structs.asdict(drift))


def _read_only(project: Project) -> list[Path]:
    """The store's folder and SQLite files, where their owner may not write."""
    databases = (path for entry in FILES if ".db" in entry.name for path in project.folder.glob(entry.name))
    found = []
    for path in (project.folder, *sorted(databases)):
        with suppress(FileNotFoundError):  # A write-ahead log comes and goes.
            if not path.lstat().st_mode & stat.S_IWUSR:
                found.append(path)
    return found


def _store(project: Project, views: Views) -> Iterator[Finding]:
    _ = views.shared, views.private
    yield Finding("store", OK, f"Format {FORMAT_VERSION}, in {project.folder}.")
    if warning := network_warning(project.folder):
        yield Finding("store", WARNING, warning)
    if os.name == "posix" and stat.S_IMODE(project.folder.stat().st_mode) & 0o077:
        yield Finding("store", ERROR, "Other users of this machine can enter the store's folder.", REPAIR)
    if names := [path.name for path in _read_only(project)]:
        yield Finding("store", ERROR, f"It is read-only in part: {_some(names)}.", REPAIR)
    if strangers := list(unregistered(project.folder, views.txn)):
        yield Finding(
            "store",
            WARNING,
            f"It holds what knowl does not keep: {', '.join(strangers)}.",
            "Move that elsewhere.",
        )
    # Opening the store has already freed the slots of readers that were killed.
    cleared = project.database.environment().stale_readers
    yield Finding(
        "readers", OK, f"Freed {cleared} slot(s) of killed readers." if cleared else "None is stale."
    )


def _config(project: Project, _views: Views) -> Iterator[Finding]:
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


def _git_ignore(project: Project, _views: Views) -> Iterator[Finding]:
    if not project.is_ignored():
        yield Finding("git-ignore", ERROR, "The store's .gitignore is missing or changed.", REPAIR)
    elif git_output(project.folder, "ls-files"):
        fix = "Run `git rm -r --cached .knowl/vcs`, and share the memory with `knowl sync`."
        yield Finding("git-ignore", ERROR, "git tracks files of the store, private items and all.", fix)
    else:
        yield Finding("git-ignore", OK, "git ignores the store.")


def _self_test(index: Index, views: Views) -> Finding:
    for item in views.shared.state.items():
        if terms := terms_of(item.title):
            wanted = Filter(item.category, item.status)
            if any(found[0] == item.id for found, _ in rank(index, terms, wanted, 2**32)):
                return Finding("self-test", OK, f"A query for its title finds {item.id}.")
            return Finding("self-test", ERROR, f"A query for its title does not find {item.id}.", REPAIR)
    return Finding("self-test", OK, "There is nothing to search for yet.")


def _refuse_damage(path: Path) -> None:
    if is_damaged(path):
        raise DamagedError(f"{path.name} is damaged.", REPAIR)


def _search_index(project: Project, views: Views) -> Iterator[Finding]:
    _refuse_damage(project.folder / Index.FILE)
    with closing(Index(None)) as fresh:
        with fresh.updating():
            for history in (views.shared, views.private):
                fresh.apply(
                    project.host.counting("Checking items", history.state.changes_since(EMPTY_TREE)),
                    history.private,
                )
        expected = fresh.contents()
    with closing(
        current_copy(project, views) if (project.folder / Index.FILE).exists() else Index(None)
    ) as index:
        yield _drift_finding("search index", drift_between(expected, index.contents()))
        yield _self_test(index, views)


def _history_index(project: Project, views: Views) -> Iterator[Finding]:
    _refuse_damage(project.folder / Versions.FILE)
    if (project.folder / Versions.FILE).exists():  # It is made when history is first asked about.
        with closing(Versions(None)) as fresh, closing(current_versions_copy(project, views)) as held:
            with fresh.updating():
                for history in (views.shared, views.private):
                    fresh.add(views.txn, walk(views.txn, [history.head]), history.private)
            yield _drift_finding("history index", drift_between(fresh.contents(), held.contents()))


def _files(name: str, project: Project, views: Views) -> Iterator[Finding]:
    if name != "skills":
        check_path(project, f"{name}.path", project.config[f"{name}.path"])
    for drift in file_drift(project, views.shared.state, [name]).values():
        fix = REPAIR
        if name == "vault" and (blocked := in_the_way(project, drift.wrong)):
            fix = f"Move away what stands in the place of {_some(blocked)}, and run `knowl doctor --repair`."
        finding = _drift_finding(name, drift, fix)
        if drift and name != "skills" and fix == REPAIR and has_several(project):
            fix = (
                "A write in another git worktree leaves this one as it is. To catch up, run `knowl rebuild`."
            )
            finding = structs.replace(finding, level=WARNING, fix=fix)
        yield finding


def _telemetry(project: Project, _views: Views) -> Iterator[Finding]:
    """Counting never fails a command, so nothing else would tell that it has stopped."""
    if is_damaged(path := project.folder / TELEMETRY_FILE):
        message = "The retrieval counts are damaged, so items may look unread, to gc too."
        yield Finding("telemetry", ERROR, message, f"Delete {path}, and counting starts again.")


def _vectors(project: Project, views: Views) -> Iterator[Finding]:
    health = vector_health(project, {False: views.shared.state, True: views.private.state})
    yield from (Finding("vectors", ERROR, problem.cause, problem.fix) for problem in health.problems)
    if health.drift:
        yield _drift_finding("vectors", health.drift)
    if health.on and not health.problems:
        whole = health.embedded == health.items
        message = f"{health.embedded:,} of {health.items:,} items have one."
        yield Finding("vectors", OK if whole else WARNING, message, None if whole else EMBED_HINT)
    elif not health.problems:
        yield Finding("vectors", OK, "They are off, so search goes by keywords.")


def _remotes(project: Project, _views: Views) -> Iterator[Finding]:
    for name, address in list_remotes(project).items():
        try:
            parse_url(GitConfig(project.root).rewritten(address.url))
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
    "search index": _search_index,
    "history index": _history_index,
    "vault": partial(_files, "vault"),
    "guidance": partial(_files, "guidance"),
    "skills": partial(_files, "skills"),
    "vectors": _vectors,
    "telemetry": _telemetry,
    "remotes": _remotes,
}


def _each_cause_once(findings: list[Finding]) -> Iterator[Finding]:
    """A broken config or object stops several checks in the same way."""
    causes = set()
    for finding in findings:
        if finding.fix == REPAIR or finding.level != ERROR or (finding.message, finding.fix) not in causes:
            yield finding
        causes.add((finding.message, finding.fix))


def examine(project: Project, checks: dict[str, Check] = CHECKS) -> list[Finding]:
    """It changes nothing. A check that cannot run is a finding, and does not stop the others."""
    findings: list[Finding] = []
    try:
        with project.read() as views:
            for name, check in checks.items():
                try:
                    findings += check(project, views)
                except KnowlError as error:
                    findings.append(Finding(name, ERROR, error.cause, error.hint))
                except (*FAILURES, OSError) as error:
                    findings.append(Finding(name, ERROR, f"It cannot be read: {error}.", REPAIR))
    except KnowlError as error:
        findings.append(Finding("store", ERROR, error.cause, error.hint))
    return list(_each_cause_once(findings))


def repair(project: Project) -> None:
    """One way only, from the truth to what is derived, and so safe at any time."""
    project.database.environment()  # A store of a later format is refused before anything changes.
    project.folder.chmod(OWNER_FOLDER)
    for path in _read_only(project):
        path.chmod(OWNER_FOLDER if path.is_dir() else OWNER_FILE)
    project.ignore_in_git()
    rebuild(project)
