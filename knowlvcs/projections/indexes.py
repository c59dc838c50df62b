"""The search index and the history index as projections. A reader catches one up, or does without a broken one."""

import sqlite3
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from typing import TypeVar, cast

from knowlvcs.errors import DamagedError, KnowlError, StorageError
from knowlvcs.knowledge.state import erased_digest
from knowlvcs.objects.envelope import ObjectId
from knowlvcs.objects.tree import EMPTY_TREE
from knowlvcs.projections.derived import DerivedDatabase, HistoryDatabase, retry_if_damaged
from knowlvcs.projections.findings import ERROR, OK, REPAIR, Finding, drift_between, drift_finding
from knowlvcs.projections.interface import VACUUMED, Rebuilt, States
from knowlvcs.projections.layers import LayeredDatabase, has_layers
from knowlvcs.projections.search.index import Filter, Index
from knowlvcs.projections.search.ranking import rank
from knowlvcs.projections.search.words import terms_of
from knowlvcs.projections.versions import Versions
from knowlvcs.refs.names import HISTORIES, read_ref
from knowlvcs.store.local.sqlite_files import is_damaged, remove_database
from knowlvcs.store.project import Project
from knowlvcs.store.registry import DERIVED, NO_TEXT, Entry
from knowlvcs.store.view import View

T = TypeVar("T")
D = TypeVar("D", bound=HistoryDatabase)

_HEADS = "heads"
_ERASED = "erased"
# After a small write the next reader catches the search index up. After a large one, the writer does.
_LARGE_WRITE = 100


def _heads(*heads: ObjectId | None) -> bytes:
    return b"".join(head or bytes(32) for head in heads)


def heads_of(view: View) -> bytes:
    return _heads(*(history.head for history in view.base))


def reflected_heads(derived: DerivedDatabase) -> bytes | None:
    return derived.watermark(_HEADS)


def _erased_digest(view: View) -> bytes:
    return b"".join(erased_digest(history.state.erased) for history in view.base)


def has_missed_an_erasure(derived: DerivedDatabase, view: View) -> bool:
    return derived.watermark(_ERASED) not in (None, _erased_digest(view))


def mark_current(derived: DerivedDatabase, view: View) -> None:
    for history in view.base:
        derived.set_watermark(history.ref, history.head)
    derived.set_watermark(_ERASED, _erased_digest(view))
    derived.set_watermark(_HEADS, heads_of(view))


def catch_up(project: Project, derived: HistoryDatabase) -> None:
    """Bring an index up to the heads. An empty index is built by this same code."""
    with project.read() as view:
        is_current = reflected_heads(derived) == _heads(*(read_ref(view.txn, one.ref) for one in HISTORIES))
        layered = derived if isinstance(derived, LayeredDatabase) and has_layers(view) else None
        layer = layered and layered.current_layer(view)
    if not is_current:
        _advance(project, derived)
    if layered:
        if not (is_current and layer):
            with layered.updating(), project.read() as view:
                layer = layered.current_layer(view) or layered.follow_layer(view)
        layered.show(layer)


def _advance(project: Project, derived: HistoryDatabase) -> None:
    def advance_all(view: View) -> None:
        for history in view.base:
            if derived.reflected_head(history.ref) != history.head:
                derived.advance(history, project.host)

    # The heads are read under the lock, or a slow process could take the index backwards.
    with derived.updating(), project.read() as view:
        newly_erased = has_missed_an_erasure(derived, view)
        if newly_erased:
            derived.clear()
        try:
            advance_all(view)
        except DamagedError:  # The reflected commit may be gone. Any other damage is raised by the retry.
            derived.clear()
            advance_all(view)
        mark_current(derived, view)
    if newly_erased:
        derived.scrub()


def discard(project: Project, kind: type[DerivedDatabase]) -> None:
    with project.derived_lock:
        if derived := project.derived.pop(kind.FILE, None):
            derived.close()
        remove_database(project.folder / kind.FILE)


def _opened(project: Project, kind: type[D]) -> D:
    derived = cast("D | None", project.derived.get(kind.FILE))
    if derived and derived.was_replaced():
        project.derived.pop(kind.FILE).close()
    if kind.FILE not in project.derived:
        project.check_format()
        project.derived[kind.FILE] = kind(project.folder)
    return cast(D, project.derived[kind.FILE])


def _using(project: Project, kind: type[D], read: Callable[[D], T]) -> T:
    """Call `read` on an index that has caught up. If its file cannot be used, one is built in memory."""

    def attempt() -> T:
        derived = _opened(project, kind)
        catch_up(project, derived)
        return read(derived)

    with project.derived_lock:
        try:
            return retry_if_damaged(project.host, kind.FILE, attempt, lambda: discard(project, kind))
        except (sqlite3.DatabaseError, OSError) as error:
            project.host.warn(f"{kind.FILE} cannot be used ({error}), so this is slower than usual.")
            project.derived[kind.FILE] = kind(None)
            return attempt()


def with_index(project: Project, read: Callable[[Index], T]) -> T:
    """Call `read` on an index that is at least as new as the heads were at this call."""
    return _using(project, Index, read)


def with_versions(project: Project, read: Callable[[Versions], T]) -> T:
    return _using(project, Versions, read)


def current_copy(project: Project, view: View, kind: type[D]) -> D:
    """What a reader would get from an index's file, worked out without changing the file."""
    copy = kind.read_into_memory(project.folder)
    with copy.updating():
        # The file may be ahead of this snapshot, or reflect versions that have been erased.
        reflected = filter(None, (copy.reflected_head(history.ref) for history in view.base))
        if copy.watermark(_ERASED) != _erased_digest(view) or not all(map(view.txn.has, reflected)):
            copy.clear()
        if isinstance(copy, LayeredDatabase):
            copy.drop_layers()
        for history in view.base:
            copy.advance(history, project.host)
    return copy


def afresh(project: Project, kind: type[D], fill: Callable[[D], None]) -> D:
    """Empty an index and fill it again. The file is kept if possible, since other processes may have it open."""
    if is_damaged(project.folder / kind.FILE):
        discard(project, kind)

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


def drop_most(project: Project, deleted: int) -> None:
    """To take an item out of the search index costs more than to put one in. So if most go, it is made afresh."""

    def fill(index: Index) -> None:
        with project.read() as view:
            for history in view.base:
                index.advance(history, project.host)
            mark_current(index, view)

    # After a failure the index is merely behind, and the next reader catches it up.
    with suppress(KnowlError, OSError, sqlite3.Error), project.derived_lock:
        if deleted >= _LARGE_WRITE and 2 * deleted > sum(row[-1] for row in _opened(project, Index).tally()):
            afresh(project, Index, fill)


def expected_contents(project: Project, view: View, kind: type[HistoryDatabase]) -> Mapping[str, object]:
    """What an index should hold, by building one in memory. A damaged file is refused before that work."""
    if is_damaged(project.folder / kind.FILE):
        raise DamagedError(f"{kind.FILE} is damaged.", REPAIR)
    with closing(kind(None)) as fresh:
        with fresh.updating():
            for history in view.base:
                fresh.advance(history, project.host)
        return fresh.contents()


def _self_test(index: Index, view: View) -> Finding:
    for item in view.main.state.items():
        if terms := terms_of(item.title):
            wanted = Filter(item.category, item.status)
            if any(found[0] == item.id for found, _ in rank(index, terms, wanted, 2**32)):
                return Finding("self-test", OK, f"A query for its title finds {item.id}.")
            return Finding("self-test", ERROR, f"A query for its title does not find {item.id}.", REPAIR)
    return Finding("self-test", OK, "There is nothing to search for yet.")


class SearchIndex:
    name, is_database = "search index", True
    files: Sequence[Entry] = (
        Entry("index.db*", "The search index and item catalogue", "projections", DERIVED, VACUUMED),
    )

    def catch_up(self, project: Project, changed: int) -> None:
        try:
            if changed >= _LARGE_WRITE or not (project.folder / Index.FILE).exists():
                with_index(project, lambda _: None)
        except (KnowlError, OSError) as error:
            project.host.warn(f"The change is saved, but the search index could not follow: {error}")

    def rebuild(self, project: Project, view: View, states: States, *, is_whole: bool) -> Rebuilt:
        def fill(index: Index) -> None:
            for number, state in states.items():
                index.take(state, EMPTY_TREE, number, view.txn, project.host)
            mark_current(index, view)

        index, by_category = afresh(project, Index, fill), Counter[str]()
        for _, category, _, count in index.tally():
            by_category[category] += count
        return Rebuilt(by_category.total(), dict(sorted(by_category.items())), len(index.successors()))

    def check(self, project: Project, view: View) -> Iterator[Finding]:
        expected, exists = expected_contents(project, view, Index), (project.folder / Index.FILE).exists()
        with closing(current_copy(project, view, Index) if exists else Index(None)) as index:
            yield drift_finding(self.name, drift_between(expected, index.contents()))
            yield _self_test(index, view)

    def scrub(self, project: Project) -> None:
        if not with_index(project, lambda index: index.scrub() and index.path is not None):
            raise StorageError(
                f"{Index.FILE} cannot be cleared.",
                "Close any program that is reading it, and check the disk's free space.",
            )


class HistoryIndex:
    name, is_database = "history index", True
    files: Sequence[Entry] = (
        Entry("versions.db*", "The item-to-commit index", "projections", DERIVED, NO_TEXT),
    )

    def catch_up(self, project: Project, changed: int) -> None:
        """The history index is made and caught up only when an item's history is asked for."""

    def rebuild(self, project: Project, view: View, states: States, *, is_whole: bool) -> Rebuilt:
        afresh(project, Versions, lambda _: None)
        if is_whole:
            with_versions(project, lambda _: None)
        return Rebuilt()

    def check(self, project: Project, view: View) -> Iterator[Finding]:
        if (project.folder / Versions.FILE).exists():
            expected = expected_contents(project, view, Versions)
            with closing(current_copy(project, view, Versions)) as held:
                yield drift_finding(self.name, drift_between(expected, held.contents()))

    def scrub(self, project: Project) -> None:
        """The history index holds no item's text."""
