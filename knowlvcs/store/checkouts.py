"""Keeping the vault, the guidance block and the skill folders in step with main."""

import os
from collections.abc import Callable, Collection, Iterable
from contextlib import closing
from pathlib import Path
from typing import TypeVar

from knowlvcs.errors import InvalidInputError
from knowlvcs.knowledge.state import State
from knowlvcs.locks import locked
from knowlvcs.projections import skill_folders
from knowlvcs.projections.checkout_files import (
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
from knowlvcs.projections.damage import FAILURES, is_damage, is_damaged
from knowlvcs.projections.derived import Derived, remove_database
from knowlvcs.projections.drift import Drift
from knowlvcs.store.project import Project
from knowlvcs.store.worktrees import Worktree, home, start_notes, worktree_at, written_worktrees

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
    from knowlvcs.projections import vault
    from knowlvcs.projections.vault_catalog import Catalog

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
    from knowlvcs.projections import guidance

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
    from knowlvcs.projections.vault_saved import SavedEdits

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


def _due(project: Project, worktree: Worktree, state: State) -> list[str]:
    """The steps that may have work to do. This is all that most writes pay for."""
    given, folder = project.config.given, project.folder
    due = {
        "skills": not skill_folders.is_current(folder, state),
        "guidance": "guidance.path" in given or os.access(f"{worktree.notes}/{GUIDANCE_DB}", os.F_OK),
        "vault": "vault.path" in given or os.access(f"{worktree.notes}/{VAULT_DB}", os.F_OK),
        "saved": state.erased and os.access(f"{folder}/{SAVED_EDITS_FOLDER}", os.F_OK),
    }
    return [name for name, is_due in due.items() if is_due]


def catch_up_files(project: Project) -> None:
    """Bring this worktree's files up to main's head. A failure is a warning, and the next call tries again."""
    try:
        worktree = worktree_at(project, project.start)
        with project.read() as views:
            if not _due(project, worktree, views.shared.state):
                return
        # The head is read under the lock, or a slow process could take the files backwards.
        with locked(project.folder / CHECKOUTS_LOCK_FILE), project.read() as views:
            for name in _due(project, worktree, views.shared.state):
                what, step = _STEPS[name]
                try:
                    step(project, worktree, views.shared.state, False)
                except Exception as error:
                    project.host.warn(f"Could not update {what}: {error}")
    except Exception as error:
        project.host.warn(f"Could not update the vault, guidance block or skill folders: {error}")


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
    with project.read() as views:
        overtaken = views.shared.state.root != state.root
    if overtaken:  # Another process wrote meanwhile, and this may have undone its catching up.
        catch_up_files(project)
    if failures:
        raise failures[0]
    return counts


def save_pages_of_lost_items(project: Project, sound: State) -> None:
    """Before a rebuild that leaves damaged items out. Their pages may be all that is left of them."""
    from knowlvcs.projections import vault

    worktree, top = _place(project, "vault.path")
    if top:
        refuse_links(worktree.root, top)
        with locked(project.folder / CHECKOUTS_LOCK_FILE):
            for copy in vault.save_strays(sound, project.folder, top):
                project.host.warn(f"The page of an item that was skipped is saved as {copy}.")


def file_drift(project: Project, state: State, names: Collection[str] = NAMES) -> dict[str, Drift]:
    """How each projection that is switched on differs from `state`. It writes nothing."""
    from knowlvcs.projections import guidance, vault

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


def in_the_way(project: Project, pages: Iterable[str]) -> list[str]:
    """The vault's pages, of those given, whose place something of the user's has taken."""
    from knowlvcs.projections import vault

    _, top = _place(project, "vault.path")
    return vault.foreign(top, pages) if top else []
