"""deinit: taking knowl out of a project's files, and perhaps deleting its store."""

import os
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path

from msgspec import Struct

from knowlvcs.app.projects import checkout_root
from knowlvcs.app.team import background
from knowlvcs.checkout import git_drivers
from knowlvcs.checkout.git import git_top
from knowlvcs.errors import DamagedError, InvalidInputError, KnowlError
from knowlvcs.files import replace_file
from knowlvcs.locks import locked
from knowlvcs.results import Result
from knowlvcs.store import deleting, location
from knowlvcs.store.deleting import Contents
from knowlvcs.store.host import Host
from knowlvcs.store.project import Project
from knowlvcs.store.settings.team import NOTES_FILE
from knowlvcs.store.settings.team_file import TEAM_FILE


class Removal(Struct, frozen=True):
    """`what` leaves the file `name`, whose links lead to `path`. `data` is what stays, or None for no file."""

    what: str
    name: str
    path: Path
    data: bytes | None


class Removed(Result, frozen=True):
    what: str
    file: str
    file_deleted: bool


class Deinitialized(Result, frozen=True):
    """`lost` is what a deleted store held, if it could be read. `left` are the generated files that stay."""

    root: str
    removed: list[Removed]
    store: str | None
    store_deleted: bool
    lost: Contents | None
    left: dict[str, str]


def _find(start: Path) -> tuple[Path, location.Location]:
    """The checkout's root and the store's place. In a fresh clone, only its file marks a project in a subfolder."""
    root = checkout_root(start)
    for folder in (start, *start.parents):
        if root in folder.parents and (folder / TEAM_FILE).is_file():
            return folder, location.for_new_store(folder, here=True)
    return root, location.for_new_store(start)


def _own_removals(root: Path, top: Path | None) -> list[Removal]:
    found = []
    if top and (path := top / git_drivers.ATTRIBUTES_FILE).is_file() and not path.is_symlink():
        held = path.read_bytes()
        if (data := git_drivers.without_attributes(held)) != held:
            found.append(Removal("git drivers", os.path.relpath(path, root).replace(os.sep, "/"), path, data))
    if (root / TEAM_FILE).is_file():
        found.append(Removal("team settings", TEAM_FILE, root / TEAM_FILE, None))
    return found


def _check_writable(removal: Removal) -> None:
    if not os.access(removal.path.parent, os.W_OK) or not removal.path.stat().st_mode & 0o222:
        raise InvalidInputError(f"{removal.name}: It is read-only.", "Make it writable.")


def _apply(root: Path, removal: Removal) -> None:
    if removal.data is not None:
        replace_file(removal.path, removal.data)
        return
    removal.path.unlink()
    with suppress(OSError):  # A folder that holds more stays, and so does a link to one.
        for folder in Path(os.path.normpath(root / removal.name)).parents:
            if root in folder.parents:
                folder.rmdir()


def _contents(project: Project) -> Contents | None:
    with suppress(DamagedError):
        return deleting.contents(project)
    return None


def _unconfirmed(project: Project) -> InvalidInputError:
    held = _contents(project)
    lost = (
        f"Items: {held.items:,}. Private items, which no remote has: {held.private:,}. "
        f"Skills: {held.skills:,}. Commits that no remote is known to have: {held.unsent:,}."
        + (f" Proposals that await review: {held.proposals:,}." if held.proposals else "")
        if held
        else "It is damaged, so what it holds cannot be counted."
    )
    return InvalidInputError(
        f"This would delete the store in {project.folder} for good, with all its history. {lost}",
        "Nothing was changed. To go ahead, run `knowl deinit --store --confirm`.",
    )


def _generated(project: Project) -> dict[str, str]:
    """Where the vault and the guidance block are. With the store gone, they may be the last copy."""
    with suppress(KnowlError):
        return {name: path for name in ("vault", "guidance") if (path := project.config[f"{name}.path"])}
    return {}


def _lock(project: Project, stack: ExitStack) -> None:
    """A sync in the background writes in the store's folder without the write lock, so it is waited for first."""
    if (sync_lock := project.folder / background.LOCK_FILE).exists():
        stack.enter_context(locked(sync_lock, lambda: project.host.warn("Waiting for a sync to finish.")))
    stack.enter_context(project.database.write_lock())


def deinit(
    start: Path,
    of_agents: Callable[[Path], list[Removal]],
    host: Host | None = None,
    *,
    store: bool = False,
    confirm: bool = False,
) -> Deinitialized:
    """`of_agents` gives the removals from agent hosts' files under a root. All is checked before any change."""
    root, where = _find(start.resolve())
    top, has_store = git_top(root), location.holds_store(where.folder)
    deletes = store and has_store
    with Project(where, host) as project, ExitStack() as stack:
        left, lost = _generated(project) if has_store else {}, None
        if deletes:
            deleting.check_deletable(project)
            if not confirm:
                raise _unconfirmed(project)
            _lock(project, stack)
            lost = _contents(project)
        # With these notes, the store would go on syncing by the settings on the default branch.
        if has_notes := has_store and (where.folder / NOTES_FILE).exists():
            project.check_format()
        removals = [*of_agents(root), *_own_removals(root, top)]
        for removal in removals:
            _check_writable(removal)
        removed = [Removed(one.what, one.name, one.data is None) for one in removals]
        # This goes first, since only git can tell whether its config can be written.
        if top and git_drivers.unset_drivers(top):
            removed.append(Removed("git drivers", "git config", False))
        if has_notes:
            (where.folder / NOTES_FILE).unlink(missing_ok=True)
        for removal in removals:
            _apply(root, removal)
        if deletes:
            deleting.empty(project)
    if deletes:
        deleting.remove_folder(project)
    return Deinitialized(str(root), removed, str(where.folder) if has_store else None, deletes, lost, left)
