"""Keeping the vault, the guidance block and the skill folders in step with main."""

import os
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import TypeVar

from msgspec import Struct, structs

from knowlvcs.errors import InvalidInputError
from knowlvcs.knowledge.state import State
from knowlvcs.locks import locked
from knowlvcs.projections.derived import Derived
from knowlvcs.projections.drift import Drift
from knowlvcs.projections.files import skill_folders
from knowlvcs.projections.files.placing import (
    CHECKOUTS_LOCK_FILE,
    GUIDANCE_DB,
    SAVED_EDITS_FOLDER,
    SKILLS_FOLDER,
    SKILLS_STATE_FILE,
    SKILLS_WORK_FOLDER,
    VAULT_DB,
    placed,
    refuse_links,
)
from knowlvcs.projections.files.worktrees import (
    Worktree,
    has_several,
    home,
    start_notes,
    worktree_at,
    written_worktrees,
)
from knowlvcs.projections.findings import REPAIR, WARNING, Finding, a_few, drift_finding
from knowlvcs.projections.interface import Rebuilt, States
from knowlvcs.store.project import Project
from knowlvcs.store.registry import DERIVED, LOCAL, Entry
from knowlvcs.store.sqlite_files import FAILURES, is_damage, is_damaged, remove_database
from knowlvcs.store.view import View

D = TypeVar("D", bound=Derived)
Counts = dict[str, int]
Use = Callable[[D, Path, Path | None], Counts]  # It takes the notes, the root, and the path if it is on.

# All that these projections keep in the store's folder. Like every `Derived`, a database comes with
# SQLite's -wal and -shm files and with a .lock file.
DATABASES = (VAULT_DB, GUIDANCE_DB)
_NOTES = {"vault": VAULT_DB, "guidance": GUIDANCE_DB}
FILES = (CHECKOUTS_LOCK_FILE, SKILLS_STATE_FILE)
FOLDERS = (SKILLS_FOLDER, SKILLS_WORK_FOLDER, SAVED_EDITS_FOLDER)


def _place(project: Project, key: str, worktree: Worktree | None = None) -> tuple[Worktree, Path | None]:
    """Where a projection goes from this worktree, and whose notes it uses. All share a path outside them."""
    worktree = worktree or worktree_at(project, project.start)
    if not (given := project.config[key]):
        return worktree, None
    path = placed(project.root, project.folder, key, given)
    return (worktree, own) if (own := worktree.counterpart(path)) else (home(project), path)


def check_path(project: Project, key: str, given: object) -> None:
    """Refuse a value for `vault.path` or `guidance.path` that could not be followed. Other keys pass."""
    if key not in ("vault.path", "guidance.path") or not isinstance(given, str) or not given.strip():
        return
    worktree = worktree_at(project, project.start)
    path = placed(project.root, project.folder, key, given)
    path = worktree.counterpart(path) or path
    if key == "vault.path":
        refuse_links(worktree.root, path)
    if path.exists() and path.is_dir() != (key == "vault.path"):
        raise InvalidInputError(
            f"{key} must name a {'file' if path.is_dir() else 'folder'}, and {path} is not one.",
            "Move that away, or choose another path.",
        )


def _following(project: Project, worktree: Worktree, key: str, kind: type[D], use: Use[D]) -> Counts:
    keeper, path = _place(project, key, worktree)
    if keeper != worktree:  # The path may have been inside this worktree before.
        _using(project, worktree, None, kind, use)
    return _using(project, keeper, path, kind, use)


def _using(project: Project, worktree: Worktree, path: Path | None, kind: type[D], use: Use[D]) -> Counts:
    """The database is open only for this call, and is there only while the projection is on."""
    file = worktree.notes / kind.FILE
    if not path and not file.exists():
        return {}
    start_notes(project, worktree)

    def attempt() -> Counts:
        with closing(kind(worktree.notes)) as derived:
            # Closing it also removes the write-ahead log, so no old title outlasts this call.
            derived.sql.execute("PRAGMA secure_delete = ON")
            return use(derived, worktree.root, path)

    try:
        counts = attempt()
    except FAILURES as error:
        if not is_damage(error):
            raise
        project.host.warn(f"{kind.FILE} is damaged ({error}), and is being rebuilt.")
        remove_database(file)
        counts = attempt()
    if not path:
        remove_database(file)
    return counts


def _vault(project: Project, worktree: Worktree, state: State, afresh: bool) -> Counts:
    from knowlvcs.projections.files import vault
    from knowlvcs.projections.files.vault_catalog import Catalog

    store, host = project.folder, project.host

    def use(catalog: Catalog, root: Path, top: Path | None) -> Counts:
        vault.leave(catalog, state, root, store, top, host.warn)
        return (
            vault.update(catalog, state, root, store, top, host.warn, host.counting, afresh=afresh)
            if top
            else {}
        )

    return _following(project, worktree, "vault.path", Catalog, use)


def _guidance(project: Project, worktree: Worktree, state: State, afresh: bool) -> Counts:
    from knowlvcs.projections.files import guidance

    store = project.folder

    def use(candidates: guidance.Candidates, root: Path, path: Path | None) -> Counts:
        guidance.leave(candidates, state, root, store, path, project.host.warn)
        if not path:
            return {}
        candidates.follow(state, afresh=afresh)
        budget = project.config["guidance.maxBytes"]
        return {"guidanceItems": guidance.update(candidates, state, root, store, path, budget)}

    return _following(project, worktree, "guidance.path", guidance.Candidates, use)


def _skills(project: Project, _worktree: Worktree, state: State, afresh: bool) -> Counts:
    return skill_folders.update(project.folder, state, afresh=afresh)


def _saved_edits(project: Project, _worktree: Worktree, state: State, _afresh: bool) -> Counts:
    from knowlvcs.projections.files.vault_saved import SavedEdits

    if not (saved := SavedEdits(project.folder, state.erased)).is_purged():
        saved.purge()
    return {}


_STEPS = {
    "skills": ("the skill folders", _skills),
    "guidance": ("the guidance block", _guidance),
    "vault": ("the vault", _vault),
    "saved": ("the saved copies of edited pages", _saved_edits),
}
NAMES = ("vault", "guidance", "skills")


def _due(project: Project, worktree: Worktree, state: State, names: Collection[str]) -> list[str]:
    """The steps that may have work to do. This is all that most writes pay for."""
    given, folder = project.config.given, project.folder
    due = {
        "skills": "skills" in names and not skill_folders.is_current(folder, state),
        "guidance": "guidance.path" in given or os.access(f"{worktree.notes}/{GUIDANCE_DB}", os.F_OK),
        "vault": "vault.path" in given or os.access(f"{worktree.notes}/{VAULT_DB}", os.F_OK),
        "saved": state.erased and os.access(f"{folder}/{SAVED_EDITS_FOLDER}", os.F_OK),
    }
    return [name for name, is_due in due.items() if is_due and name in names]


def catch_up_files(project: Project, names: Collection[str] = tuple(_STEPS)) -> None:
    """Bring this worktree's files up to main's head. A failure is a warning, and the next call tries again."""
    try:
        worktree = worktree_at(project, project.start)
        with project.read() as view:
            if not _due(project, worktree, view.shared.state, names):
                return
        # The head is read under the lock, or a slow process could take the files backwards.
        with locked(project.folder / CHECKOUTS_LOCK_FILE), project.read() as view:
            for name in _due(project, worktree, view.shared.state, names):
                what, step = _STEPS[name]
                try:
                    step(project, worktree, view.shared.state, False)
                except Exception as error:
                    project.host.warn(f"Could not update {what}: {error}")
    except Exception as error:
        project.host.warn(f"Could not update {_STEPS[next(iter(names))][0]}: {error}")


def rebuild_files(
    project: Project, state: State, names: Iterable[str], *, everywhere: bool = False
) -> Counts:
    """Build the named projections from nothing. One that is switched off adds no counts.

    The counts are pages, indexPages, links, blockedPages; guidanceItems; skills, skillFiles.
    One that fails does not keep the others from being built. `everywhere` also rebuilds what was
    written in other worktrees, which only an erasure may do.
    """
    wanted = set(names)
    if unknown := wanted.difference(NAMES):
        raise InvalidInputError(
            f"There is no projection named {min(unknown)!r}.", f"Choose from {', '.join(NAMES)}."
        )
    counts: Counts = {}
    failures = []
    with locked(project.folder / CHECKOUTS_LOCK_FILE):
        here = worktree_at(project, project.start)
        work = [
            (other, name)
            for other in (written_worktrees(project) if everywhere else ())
            for name in wanted.intersection(_NOTES)
            if other != here and (other.notes / _NOTES[name]).exists()
        ]
        work += [(here, name) for name in _STEPS if name in wanted or name == "saved"]
        for worktree, name in work:
            try:
                if name in _NOTES and is_damaged(file := worktree.notes / _NOTES[name]):
                    remove_database(file)
                counts |= _STEPS[name][1](project, worktree, state, True)
            except Exception as error:
                failures.append(error)
    with project.read() as view:
        overtaken = view.shared.state.root != state.root
    if overtaken:  # Another process wrote meanwhile, and this may have undone its catching up.
        catch_up_files(project)
    if failures:
        raise failures[0]
    return counts


def _save_pages_of_lost_items(project: Project, sound: State) -> None:
    """Before a rebuild that leaves damaged items out. Their pages may be all that is left of them."""
    from knowlvcs.projections.files import vault

    worktree, top = _place(project, "vault.path")
    if top:
        refuse_links(worktree.root, top)
        with locked(project.folder / CHECKOUTS_LOCK_FILE):
            for copy in vault.save_strays(sound, project.folder, top):
                project.host.warn(f"The page of an item that was skipped is saved as {copy}.")


def file_drift(project: Project, state: State, names: Collection[str] = NAMES) -> dict[str, Drift]:
    """How each projection that is switched on differs from `state`. It writes nothing."""
    from knowlvcs.projections.files import guidance, vault

    drifts = {}
    for name in (name for name in _NOTES if name in names):
        worktree, path = _place(project, f"{name}.path")
        if path and name == "vault":
            drifts[name] = vault.drift(state, worktree.root, path)
        elif path:
            budget = project.config["guidance.maxBytes"]
            drifts[name] = guidance.drift(state, worktree.root, project.folder, path, budget)
    if "skills" in names:
        drifts["skills"] = skill_folders.drift(project.folder, state)
    return drifts


def _in_the_way(project: Project, pages: Iterable[str]) -> list[str]:
    """The vault's pages, of those given, whose place something of the user's has taken."""
    from knowlvcs.projections.files import vault

    _, top = _place(project, "vault.path")
    return vault.foreign(top, pages) if top else []


class _FileProjection(Struct):
    name: str
    files: Sequence[Entry]
    is_database: bool = False

    def catch_up(self, project: Project, changed: int) -> None:
        catch_up_files(project, (self.name, "saved") if self.name == "vault" else (self.name,))

    def rebuild(self, project: Project, view: View, states: States, *, is_whole: bool) -> Rebuilt:
        state = states[view.shared.number]
        if self.name == "vault" and not is_whole:
            _save_pages_of_lost_items(project, state)
        return Rebuilt(files=rebuild_files(project, state, [self.name]))

    def check(self, project: Project, view: View) -> Iterator[Finding]:
        name, fix = self.name, REPAIR
        if name in _NOTES:
            check_path(project, f"{name}.path", project.config[f"{name}.path"])
        for drift in file_drift(project, view.shared.state, [name]).values():
            if name == "vault" and (blocked := _in_the_way(project, drift.wrong)):
                fix = f"Move away what stands in the place of {a_few(blocked)}, and run `knowl doctor --repair`."
            finding = drift_finding(name, drift, fix)
            if drift and name in _NOTES and fix == REPAIR and has_several(project):
                fix = "A write in another git worktree leaves this one as it is. To catch up, run `knowl rebuild`."
                finding = structs.replace(finding, level=WARNING, fix=fix)
            yield finding

    def scrub(self, project: Project) -> None:
        with project.read() as view:  # Merely catching up would only warn of a file that it cannot write.
            rebuild_files(project, view.shared.state, [self.name], everywhere=True)


_ZEROED = "The item's rows are zeroed."
VAULT = _FileProjection("vault", [
    Entry("vault.db*", "Which pages the vault has", "projections", DERIVED, _ZEROED),
    Entry("saved-edits", "Vault pages that were edited by hand", "projections", LOCAL, "The item's copies are deleted."),
    Entry("vault.path", "The Markdown vault", "projections", DERIVED, "The page is deleted, and links to it.", True),
])  # fmt: skip
GUIDANCE = _FileProjection("guidance", [
    Entry("guidance.db*", "Candidates for the guidance block", "projections", DERIVED, _ZEROED),
    Entry("worktrees", "`vault.db` and `guidance.db` for each other git worktree", "projections", DERIVED, _ZEROED),
    Entry("guidance.path", "The guidance block", "projections", DERIVED, "Rewritten.", True),
])  # fmt: skip
SKILL_FOLDERS = _FileProjection("skills", [
    Entry("skills*", "Skill folders, and what they reflect", "projections", DERIVED, "The skill's folder is deleted."),
])  # fmt: skip
