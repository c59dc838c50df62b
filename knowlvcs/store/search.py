"""Finding items: by a query, by likeness to a new item, and to fill a model's context."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from typing import Any

from msgspec import Struct, structs

from knowlvcs.errors import InvalidInputError
from knowlvcs.knowledge.item import Item
from knowlvcs.projections.fusion import fuse
from knowlvcs.projections.index import Filter, Found
from knowlvcs.projections.ranking import rank, rarest
from knowlvcs.projections.words import terms_of, words_of
from knowlvcs.store import models
from knowlvcs.store.project import Project
from knowlvcs.store.scope import Listed, Scope, check_filter, consult
from knowlvcs.store.telemetry import count_retrievals

DEFAULT_LIMIT = 10

_SIMILAR_TERMS = 10
_SIMILAR_RAREST = 3
_SIMILAR_SCORED = 400
_SIMILAR_OVERLAP = 0.5
_SIMILAR_LIMIT = 3
_CONTEXT_MATCHES = 200
# Packing gives up after this many items in a row that do not fit.
_CONTEXT_MISFITS = 20
# Where the constraints cannot all fit, the matches with at least this score may fill this share.
_CLOSE_SCORE = 0.5
_CLOSE_SHARE = 0.5


def _likeness(project: Project, text: str, past: Scope | None = None) -> Mapping[Found, float]:
    """Empty when vectors are off."""
    if not models.may_be_on(project):
        return {}
    from knowlvcs.store.vectors import likeness_to, query_embedder

    embedder = query_embedder(project, text)
    states = {False: past.shared, True: past.private} if past else None
    return likeness_to(project, embedder, text, states) if embedder else {}


def _matches(
    scope: Scope, text: str, likeness: Mapping[Found, float], wanted: Filter, limit: int
) -> Iterator[Listed]:
    for found, score in fuse(scope.index, text, likeness, wanted, limit):
        for listed in scope.load([found]):
            yield structs.replace(listed, score=float(f"{score:.4g}"))


def query(
    project: Project, text: str, wanted: Filter, limit: int = DEFAULT_LIMIT, as_of: str | None = None
) -> list[Listed]:
    """The best matches, best first. Looking at the past does not count as a retrieval."""
    check_filter(wanted)
    # The model runs before the index is consulted where it can, since threads take turns at that.
    present = _likeness(project, text) if as_of is None else {}

    def ask(scope: Scope) -> list[Listed]:
        likeness = present if as_of is None else _likeness(project, text, scope)
        return list(_matches(scope, text, likeness, wanted, limit))

    results = consult(project, as_of, ask)
    if as_of is None:
        count_retrievals(project.folder, [listed.item.id for listed in results], project.host.now())
    return results


def _overlap(these: set[str], text: str) -> float:
    those = set(words_of(text))
    return len(these & those) / len(these | those) if these or those else 0


def similar(project: Project, item: Item) -> list[Item]:
    """Active items that share most of an item's title or content. It is for a person to judge them."""

    def ask(scope: Scope) -> list[Item]:
        # Beyond the words that only the item itself has, a few rare ones are enough to find its like.
        parts = (terms_of(text)[:_SIMILAR_TERMS] for text in (item.title, item.content[:500]))
        terms = list({term: None for part in parts for term in rarest(scope.index, part, _SIMILAR_RAREST)})
        candidates = scope.load(
            found
            for found, _ in rank(scope.index, terms, Filter(), 2 * _SIMILAR_LIMIT + 1, scored=_SIMILAR_SCORED)
        )
        title, content = set(words_of(item.title)), set(words_of(item.content))
        return [
            other
            for other in (listed.item for listed in candidates)
            if other.id != item.id
            and max(_overlap(title, other.title), _overlap(content, other.content)) >= _SIMILAR_OVERLAP
        ]

    return consult(project, None, ask)[:_SIMILAR_LIMIT]


def estimate_tokens(text: str) -> int:
    """A token for every four ASCII characters, and one for each other character."""
    plain = len(text.encode("ascii", "ignore"))
    return -(-plain // 4) + len(text) - plain


class Context(Struct):
    """`omitted` counts the candidates that did not fit, and `omitted_constraints` those among them."""

    budget: int
    entries: list[str] = []
    items: list[Listed] = []
    tokens: int = 0
    omitted: int = 0
    omitted_constraints: int = 0

    def text(self) -> str:
        return "".join(self.entries)

    def to_json(self) -> dict[str, Any]:
        return {
            "tokenBudget": self.budget,
            "tokens": self.tokens,
            "omitted": self.omitted,
            "omittedConstraints": self.omitted_constraints,
            "text": self.text(),
            "items": [listed.to_json() for listed in self.items],
        }


def context_entry(listed: Listed) -> str:
    item = listed.item
    notes = "" if item.freshness == "fresh" else f", {item.freshness}"
    if listed.item.conflicted:
        notes += f", in conflict: {' and '.join(listed.item.conflicted)}"
    why = f" Why: {item.reasoning}" if item.reasoning else ""
    entry = f"- [{item.category}{notes}] {item.title} ({item.id}): {item.content}{why}"
    return entry.replace("\n", "\n  ") + "\n"


class _Packing:
    """The items that have been given room so far."""

    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        self.taken: dict[Found, Listed] = {}
        self.tokens = 0

    def take(self, candidates: Iterable[Found], budget: float, most: int | None = None) -> None:
        """Add each candidate that keeps the total within the budget, until there are `most` items."""
        misfits = 0
        for listed in self._scope.load(found for found in candidates if found not in self.taken):
            if self.tokens + (cost := estimate_tokens(context_entry(listed))) <= budget:
                self.taken[listed.item.id, listed.private] = listed
                self.tokens += cost
                misfits = 0
            else:
                misfits += 1
            if misfits == _CONTEXT_MISFITS or len(self.taken) == most:
                break


def _pack(scope: Scope, budget: int, text: str | None, likeness: Mapping[Found, float]) -> Context:
    constraints = dict.fromkeys(scope.index.listing(Filter("constraint")))
    matches = dict(fuse(scope.index, text, likeness, Filter(), _CONTEXT_MATCHES)) if text else {}
    others = list(matches) if text else scope.index.listing(Filter(), _CONTEXT_MATCHES + len(constraints))
    matching_constraints = [found for found in matches if found in constraints]

    def packed(favoured: list[Found]) -> _Packing:
        packing = _Packing(scope)
        packing.take(matches, budget, most=1)
        packing.take(matching_constraints, budget)
        packing.take(favoured, budget * _CLOSE_SHARE)
        packing.take(constraints, budget)
        packing.take((found for found in others if found not in constraints), budget)
        return packing

    packing = packed([])
    if matches and constraints.keys() - packing.taken.keys():
        packing = packed([found for found, score in matches.items() if score >= _CLOSE_SCORE])
    # Constraints are shown first, whatever the order in which items got room.
    candidates = dict.fromkeys(chain(matching_constraints, constraints, others))
    items = [packing.taken[found] for found in candidates if found in packing.taken]
    return Context(
        budget,
        [context_entry(listed) for listed in items],
        items,
        packing.tokens,
        omitted=len(candidates) - len(items),
        omitted_constraints=len(constraints.keys() - packing.taken.keys()),
    )


def context(project: Project, budget: int, text: str | None = None) -> Context:
    """Active constraints, then the best matches (or without a query, the latest items), each whole.

    The best match gets room before any constraint does.
    """
    if budget < 1:
        raise InvalidInputError("The token budget must be 1 or more.")
    likeness = _likeness(project, text) if text else {}
    packed = consult(project, None, lambda scope: _pack(scope, budget, text, likeness))
    count_retrievals(project.folder, [listed.item.id for listed in packed.items], project.host.now())
    return packed
