"""Bringing the SQLite indexes up to date before they are read, and doing without a broken one."""

import sqlite3
from collections.abc import Callable
from typing import TypeVar, cast

from knowlvcs.errors import DamagedError, StorageError
from knowlvcs.knowledge.state import State, erased_digest
from knowlvcs.objects.commit import tree_of
from knowlvcs.objects.envelope import ObjectId
from knowlvcs.objects.tree import EMPTY_TREE
from knowlvcs.projections.damage import FAILURES
from knowlvcs.projections.derived import Derived, remove_database
from knowlvcs.projections.index import Index
from knowlvcs.projections.versions import Versions
from knowlvcs.refs.ancestry import holds, walk
from knowlvcs.refs.names import MAIN, PRIVATE, read_ref
from knowlvcs.store.project import Project
from knowlvcs.store.views import History, Views

T = TypeVar("T")
D = TypeVar("D", bound=Derived)

_HEADS = "heads"
_ERASED = "erased"
_UNUSABLE = (
    "SQLITE_CANTOPEN",
    "SQLITE_READONLY",
    "SQLITE_FULL",
    "SQLITE_IOERR",
    "SQLITE_BUSY",
    "SQLITE_PERM",
)


def _heads(*heads: ObjectId | None) -> bytes:
    return b"".join(head or bytes(32) for head in heads)


def _erased_digest(views: Views) -> bytes:
    return erased_digest(views.shared.state.erased) + erased_digest(views.private.state.erased)


def mark_current(derived: Derived, views: Views) -> None:
    for history in (views.shared, views.private):
        derived.set_watermark(history.ref, history.head)
    derived.set_watermark(_ERASED, _erased_digest(views))
    derived.set_watermark(_HEADS, _heads(views.shared.head, views.private.head))


def _reflected(derived: Derived, history: History) -> ObjectId | None:
    return cast("ObjectId | None", derived.watermark(history.ref))


def reflected_tree(derived: Derived, history: History) -> ObjectId:
    return tree_of(history.txn, _reflected(derived, history))


def advance_index(project: Project, index: Index, history: History) -> None:
    changes = history.state.changes_since(reflected_tree(index, history))
    index.apply(project.host.counting("Indexing", changes), history.private)


def _advance_versions(project: Project, versions: Versions, history: History) -> None:
    reflected = _reflected(versions, history)
    if not holds(history.txn, history.head, reflected):  # An undo has parted two histories again.
        versions.drop(history.private)
        reflected = None
    commits = walk(history.txn, [history.head], [reflected])
    versions.add(history.txn, project.host.counting("Indexing history", commits), history.private)


def catch_up(project: Project, derived: D, advance: Callable[[Project, D, History], None]) -> None:
    """Rebuilding is this same code, started from nothing."""
    with project.read() as views:
        if derived.watermark(_HEADS) == _heads(read_ref(views.txn, MAIN), read_ref(views.txn, PRIVATE)):
            return

    def advance_both(views: Views) -> None:
        for history in (views.shared, views.private):
            if _reflected(derived, history) != history.head:
                advance(project, derived, history)

    # The heads are read under the lock, or a slow process could take the index backwards.
    with derived.updating(), project.read() as views:
        newly_erased = derived.watermark(_ERASED) not in (None, _erased_digest(views))
        if newly_erased:
            derived.clear()
        try:
            advance_both(views)
        except DamagedError:  # The commit that it reflected may be gone. Other damage recurs.
            derived.clear()
            advance_both(views)
        mark_current(derived, views)
    if newly_erased:
        derived.scrub()


def discard(project: Project, kind: type[Derived]) -> None:
    with project.derived_lock:
        if derived := project.derived.pop(kind.FILE, None):
            derived.close()
        remove_database(project.folder / kind.FILE)


def _opened(project: Project, kind: type[D]) -> D:
    derived = project.derived.get(kind.FILE)
    if derived and derived.was_replaced():
        project.derived.pop(kind.FILE).close()
    if kind.FILE not in project.derived:
        project.check_format()
        project.derived[kind.FILE] = kind(project.folder)
    return cast(D, project.derived[kind.FILE])


def _using(
    project: Project, kind: type[D], advance: Callable[[Project, D, History], None], read: Callable[[D], T]
) -> T:
    def attempt() -> T:
        derived = _opened(project, kind)
        catch_up(project, derived, advance)
        return read(derived)

    with project.derived_lock:
        try:
            try:
                return attempt()
            except FAILURES as error:
                if getattr(error, "sqlite_errorname", "").startswith(_UNUSABLE):
                    raise
                project.host.warn(f"{kind.FILE} is damaged ({error}), and is being rebuilt.")
                discard(project, kind)
                return attempt()
        except (sqlite3.DatabaseError, OSError) as error:
            project.host.warn(f"{kind.FILE} cannot be used ({error}), so this is slower than usual.")
            project.derived[kind.FILE] = kind(None)
            return attempt()


def with_index(project: Project, read: Callable[[Index], T]) -> T:
    """Call `read` on an index that is at least as new as the heads were at this call."""
    return _using(project, Index, advance_index, read)


def with_versions(project: Project, read: Callable[[Versions], T]) -> T:
    return _using(project, Versions, _advance_versions, read)


def _current_copy(
    project: Project, views: Views, kind: type[D], advance: Callable[[Project, D, History], None]
) -> D:
    copy = kind.read_into_memory(project.folder)
    with copy.updating():
        # It may also be ahead of this snapshot, or reflect versions that have been erased.
        reflected = [_reflected(copy, history) for history in (views.shared, views.private)]
        if copy.watermark(_ERASED) != _erased_digest(views) or not all(
            map(views.txn.has, filter(None, reflected))
        ):
            copy.clear()
        for history in (views.shared, views.private):
            advance(project, copy, history)
    return copy


def current_copy(project: Project, views: Views) -> Index:
    """What a reader would get from the index file, worked out without changing it."""
    return _current_copy(project, views, Index, advance_index)


def current_versions_copy(project: Project, views: Views) -> Versions:
    return _current_copy(project, views, Versions, _advance_versions)


def _afresh(project: Project, kind: type[D], fill: Callable[[D], None]) -> D:
    """In place if possible, since other processes may have the file open."""

    def attempt() -> D:
        derived = _opened(project, kind)
        with derived.updating():
            derived.clear()
            fill(derived)
        derived.scrub()
        return derived

    with project.derived_lock:
        try:
            return attempt()
        except sqlite3.DatabaseError:
            discard(project, kind)
        try:
            return attempt()
        except sqlite3.DatabaseError as error:
            raise StorageError(
                f"{kind.FILE} cannot be written: {error}.", "Check the disk's free space."
            ) from None


def rebuild_indexes(
    project: Project, views: Views, states: dict[bool, State], *, with_history: bool
) -> Index:
    """`states`, by whether they are private, stand for the heads. They may leave damaged items out."""

    def fill(index: Index) -> None:
        for private, state in states.items():
            index.apply(project.host.counting("Indexing", state.changes_since(EMPTY_TREE)), private)
        mark_current(index, views)

    _afresh(project, Versions, lambda _: None)
    if with_history:
        with_versions(project, lambda _: None)
    return _afresh(project, Index, fill)
