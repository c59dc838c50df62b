"""The rules between items, which no single write may break, though a merge can."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

from knowlvcs.knowledge.edits import visible
from knowlvcs.knowledge.fields import FieldError, Values
from knowlvcs.knowledge.item import exclusive_key
from knowlvcs.projections.index import Index
from knowlvcs.store.indexes import with_index
from knowlvcs.store.project import Project
from knowlvcs.store.views import Located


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


def _check_exclusive(project: Project, written: Sequence[Located], values_of: _Lookup) -> None:
    claims = defaultdict(list)
    for located in written:
        if key := exclusive_key(visible(located.record)):
            claims[key].append(located.id)
    for key, claimants in claims.items():
        held = with_index(project, partial(Index.holders, key=key))
        for holder in sorted({*claimants[1:], *(item_id for item_id, _ in held)} - {claimants[0]}):
            if (values := values_of(holder)) and exclusive_key(values) == key:
                raise FieldError(
                    "conflictKey",
                    f"is already held exclusively by the active item {holder}",
                    f"Retire that item first, or store the new one with --supersedes {holder}.",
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


def check_write(project: Project, written: Sequence[Located], values_of: _Lookup) -> None:
    """Refuse a write that gives an exclusive key a second holder, or closes a supersession cycle."""
    _check_exclusive(project, written, values_of)
    _check_no_cycle(written, values_of)


def broken_in(index: Index) -> list[dict[str, Any]]:
    def entry(kind: str, ids: Any, problem: str, fix: str) -> dict[str, Any]:
        return {"kind": kind, "id": ids[0], "ids": ids, "problem": problem, "fix": fix}

    purged = index.purged()

    def survives(item_id: str) -> bool:
        """A survivor may itself have been purged for an older copy."""
        passed = set()
        while item_id in purged and item_id not in passed:
            passed.add(item_id)
            item_id = purged[item_id]
        return index.has(item_id)

    return [
        *(
            entry(
                "cycle",
                ids,
                f"{' and '.join(ids)} supersede each other.",
                f"knowl update {ids[0]} --status active",
            )
            for ids in cycles(index.successors())
        ),
        *(
            entry(
                "exclusive",
                ids,
                f"{' and '.join(ids)} hold one exclusive key.",
                f"knowl supersede {ids[0]} {ids[1]}",
            )
            for ids in index.contested_keys()
        ),
        *(
            entry(
                "purged",
                [copy, kept],
                f"{copy} was purged as a duplicate of {kept}, which is deleted.",
                f"knowl restore {copy}",
            )
            for copy, kept in purged.items()
            if not survives(kept)
        ),
    ]


def broken_invariants(project: Project) -> list[dict[str, Any]]:
    return with_index(project, broken_in)


def note_broken(project: Project, report: dict[str, Any]) -> dict[str, Any]:
    """Add `broken` to the report of a pull or an import that changed items, if anything is."""
    changed = report["inserted"] or report["updated"] or report["deleted"]
    broken = broken_invariants(project) if changed else []
    return {**report, "broken": broken} if broken else report
