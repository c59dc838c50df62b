"""The rules between items, which no single write may break, though a merge can."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence

from knowlvcs.hints import Message, Option
from knowlvcs.knowledge.edits import visible
from knowlvcs.knowledge.fields import FieldError, Values
from knowlvcs.knowledge.item import exclusive_key
from knowlvcs.store.view import Located


def cycles(successors: dict[str, str]) -> Iterator[list[str]]:
    """Each supersession cycle once, starting from its least id."""
    visited: set[str] = set()
    for start in sorted(successors):
        path, at = [], start
        while at in successors and at not in visited:
            visited.add(at)
            path.append(at)
            at = successors[at]
        if at in path:
            cycle = path[path.index(at) :]
            first = cycle.index(min(cycle))
            yield cycle[first:] + cycle[:first]


# The visible values of an item by its id, as a write is about to leave them. None if it is not live.
_Lookup = Callable[[str], Values | None]
_Holders = Callable[[bytes], Iterable[str]]


def _check_exclusive(holders: _Holders, written: Sequence[Located], values_of: _Lookup) -> None:
    claims = defaultdict(list)
    for located in written:
        if key := exclusive_key(visible(located.record)):
            claims[key].append(located.id)
    for key, claimants in claims.items():
        for holder in sorted({*claimants[1:], *holders(key)} - {claimants[0]}):
            if (values := values_of(holder)) and exclusive_key(values) == key:
                raise FieldError(
                    "conflictKey",
                    f"is already held exclusively by the active item {holder}",
                    Message(
                        "Retire that item first, or store the new one with ",
                        Option("supersedes", holder),
                        ".",
                    ),
                )


def _check_no_cycle(written: Sequence[Located], values_of: _Lookup) -> None:
    """Each link is read once, however many of the written items lead to it."""
    successors: dict[str, str] = {}
    for located in written:
        at: str = located.id
        while at not in successors and (values := values_of(at)) and (successor := values["status"][1]):
            successors[at], at = successor, successor
    ids = {located.id for located in written}
    for cycle in cycles(successors):
        if (start := next((at for at, item_id in enumerate(cycle) if item_id in ids), None)) is not None:
            path = " -> ".join([*cycle[start:], *cycle[: start + 1]])
            raise FieldError("supersededById", f"would make a supersession cycle: {path}")


def check_write(holders: _Holders, written: Sequence[Located], values_of: _Lookup) -> None:
    """Refuse a write that gives an exclusive key a second holder, or closes a supersession cycle."""
    _check_exclusive(holders, written, values_of)
    _check_no_cycle(written, values_of)
