"""One page of the items that match a search and its filters, now or in the past."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import TypeVar

from msgspec import Struct

from knowlvcs.app.browsing.chronicle import Chronicle
from knowlvcs.app.browsing.folders import Folder, folder_tree
from knowlvcs.app.browsing.moments import PastIndex
from knowlvcs.app.reading import likeness_of
from knowlvcs.checkout.citations.tree import Tree
from knowlvcs.knowledge.edits import is_live
from knowlvcs.knowledge.keys import ITEMS
from knowlvcs.projections.indexes import with_index
from knowlvcs.projections.search.fusion import fuse
from knowlvcs.projections.search.index import Filter, Found, Index
from knowlvcs.projections.search.scope import Listed, Scope, check_filter
from knowlvcs.projections.search.words import words_of
from knowlvcs.refs.names import HISTORIES, PRIVATE_HISTORY
from knowlvcs.results import Result
from knowlvcs.store.local import forget_log
from knowlvcs.store.project import Project

__all__ = ["Finds", "Folder", "Search", "facets", "forgotten", "load", "matches", "words_of"]

T = TypeVar("T")

PAGE = 30
# Tags are suggested from this many of the items that were indexed last.
_SAMPLED, _SUGGESTED = 2000, 40


class Search(Struct, frozen=True):
    """A `status` of None means any. `path` is from the project's root."""

    text: str = ""
    category: str | None = None
    status: str | None = "active"
    tag: str | None = None
    path: str | None = None
    author: str | None = None
    private: bool = False
    skip: int = 0


class Facets(Result, frozen=True):
    """`by_category` counts all items of the status that was asked for, whatever the other filters are."""

    by_category: dict[str, int]
    by_status: dict[str, int]
    tags: list[str]
    folders: list[Folder]


class Finds(Result, frozen=True):
    items: list[Listed]
    has_more: bool


class _Among(Filter, frozen=True):
    """It also asks the SQL function `among` about each id."""

    def clause(self) -> tuple[str, list[object]]:
        clause, values = super().clause()
        return f"{clause} AND among(id)", values


def _common_tags(index: Index) -> list[str]:
    rows = index.sql.execute("SELECT tags FROM items ORDER BY row DESC LIMIT ?", (_SAMPLED,))
    counts = Counter(tag for (tags,) in rows for tag in tags.split(b"\xff") if tag)
    return [tag.decode(errors="replace") for tag, _ in counts.most_common(_SUGGESTED)]


def _filter(search: Search) -> Filter:
    wanted = (_Among if search.author else Filter)(
        search.category,
        search.status,
        [search.tag] if search.tag else (),
        history=HISTORIES.index(PRIVATE_HISTORY) if search.private else None,
        paths=[search.path] if search.path else (),
    )
    check_filter(wanted)
    return wanted


def _asking(project: Project, past: PastIndex | None, ask: Callable[[Index], T]) -> T:
    if not past:
        return with_index(project, ask)
    with past.lock:
        return ask(past.index)


def facets(project: Project, search: Search, past: PastIndex | None = None) -> Facets:
    _filter(search)

    def ask(index: Index) -> Facets:
        by_category, by_status = Counter[str](), Counter[str]()
        for _, category, status, count in index.tally():
            by_status[status] += count
            by_category[category] += count * (search.status in (None, status))
        folders = folder_tree(index, None if past else project.checkout, search.status, search.path)
        return Facets(by_category, by_status, _common_tags(index), folders)

    return _asking(project, past, ask)


def matches(
    project: Project, chronicle: Chronicle, search: Search, past: PastIndex | None = None
) -> list[Found]:
    """A page of ids and one more: the best matches first, or with no text the latest. The past has no vectors."""
    wanted, text, limit = _filter(search), search.text.strip(), search.skip + PAGE + 1
    likeness = likeness_of(project, text) if text and not past else {}

    def ask(index: Index) -> list[Found]:
        if search.author:
            with project.read() as view:
                index.sql.create_function(
                    "among", 1, chronicle.written_by(project, view, search.author).__contains__
                )
        if text:
            return [found for found, _ in fuse(index, text, likeness, wanted, limit)]
        return index.listing(wanted, limit)

    return _asking(project, past, ask)[search.skip :]


def load(project: Project, matched: Sequence[Found], past: PastIndex | None = None) -> Finds:
    """The matches may be kept for a while. Their text and their cited code are read now."""
    tree = Tree(project.checkout)

    def read(index: Index) -> Finds:
        items: list[Listed] = []
        with project.read() as view:
            for item_id, number in matched[:PAGE]:
                history = view.open(HISTORIES[number])
                state = past.moment.state(project, history, ITEMS + item_id) if past else history.state
                items += Scope(index, {number: state}, tree).load([(item_id, number)])
        return Finds(items, len(matched) > PAGE)

    return read(past.index) if past else with_index(project, read)


class Gone(Result, frozen=True):
    id: str
    title: str
    category: str
    preview: str
    time: str
    reason: str


def forgotten(project: Project, skip: int = 0) -> tuple[list[Gone], bool]:
    """A page of the forget log, less what has come back or been erased, and whether there is more."""
    rows, gone = forget_log.latest(project, skip + PAGE + 1)[skip:], dict[str, Gone]()
    with project.read() as view:
        for row in rows[:PAGE]:
            if (located := view.exact(row["itemId"])) and not is_live(located.record):
                told = row["title"], row["category"], row["contentPreview"], row["deletedAt"], row["reason"]
                gone.setdefault(located.id, Gone(located.id, *told))
    return list(gone.values()), len(rows) > PAGE
