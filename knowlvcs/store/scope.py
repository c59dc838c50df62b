"""An index together with the memory that it describes: now, or as of a revision."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from typing import Any, TypeVar

from msgspec import Struct

from knowlvcs.knowledge import fields
from knowlvcs.knowledge.edits import is_live
from knowlvcs.knowledge.item import Item, item_of
from knowlvcs.knowledge.keys import ITEMS
from knowlvcs.knowledge.state import State
from knowlvcs.objects.tree import EMPTY_TREE
from knowlvcs.projections.index import Filter, Found, Index
from knowlvcs.refs.revisions import time_of
from knowlvcs.store.indexes import reflected_tree, with_index
from knowlvcs.store.project import Project

T = TypeVar("T")


class Listed(Struct, frozen=True):
    """An item, and what is known about it only here."""

    item: Item
    private: bool = False
    score: float | None = None

    def to_json(self) -> dict[str, Any]:
        shown = self.item.to_json()
        if self.private:
            shown["local"] = True
        if self.score is not None:
            shown["score"] = self.score
        return shown


class Scope(Struct, frozen=True):
    index: Index
    shared: State
    private: State

    def load(self, found: Iterable[Found]) -> Iterator[Listed]:
        """Text always comes from the log. An item that has gone since it was indexed is left out."""
        for item_id, private in found:
            record = (self.private if private else self.shared).record(ITEMS + item_id)
            if record and is_live(record):
                yield Listed(item_of(item_id, record), private)


def check_filter(wanted: Filter) -> None:
    if wanted.category is not None:
        fields.check_choice(wanted.category, "category", fields.CATEGORIES)
    if wanted.status is not None:
        fields.check_choice(wanted.status, "status", fields.STATUSES)


def consult(project: Project, as_of: str | None, ask: Callable[[Scope], T]) -> T:
    def now(index: Index) -> T:
        with project.read() as views:
            return ask(Scope(index, views.shared.state, views.private.state))

    def then(index: Index) -> T:
        """A copy of the index, wound back by the same code that winds it forward."""
        from knowlvcs.store.moments import state_at

        assert as_of is not None
        with closing(index.copy_to_memory()) as past, project.read() as views:
            shared = state_at(project, views.shared, as_of)
            # A commit of main says nothing of the private history, but a time does.
            private = (
                state_at(project, views.private, as_of)
                if time_of(as_of)
                else views.private.state.at(EMPTY_TREE)
            )
            with past.updating():
                for history, state in ((views.shared, shared), (views.private, private)):
                    past.apply(state.changes_since(reflected_tree(past, history)), history.private)
            return ask(Scope(past, shared, private))

    return with_index(project, now if as_of is None else then)
