"""The rules between items that a merge has broken, found through the index."""

from collections.abc import Sequence

from knowlvcs.hints import Action, Option, action
from knowlvcs.projections.search.index import Index
from knowlvcs.results import Json, Result
from knowlvcs.store.invariants import cycles


class BrokenRule(Result, frozen=True):
    """`kind` is cycle, exclusive or purged, and `fix` is one way out."""

    kind: str
    id: str
    ids: Sequence[str]
    problem: str
    fix: Action

    def to_json(self) -> Json:
        return super().to_json() | {"fix": str(self.fix).strip("`")}


def broken_in(index: Index) -> list[BrokenRule]:
    purged = index.purged()

    def survives(item_id: str) -> bool:
        """A survivor may itself have been purged for an older copy."""
        passed = set()
        while item_id in purged and item_id not in passed:
            passed.add(item_id)
            item_id = purged[item_id]
        return index.has(item_id)

    found = []
    for cycle in cycles(index.successors()):
        fix = action("update", cycle[0], Option("status", "active"))
        found.append(
            BrokenRule("cycle", cycle[0], cycle, f"{' and '.join(cycle)} supersede each other.", fix)
        )
    for ids in index.contested_keys():
        problem = f"{' and '.join(ids)} hold one exclusive key."
        found.append(BrokenRule("exclusive", ids[0], ids, problem, action("supersede", ids[0], ids[1])))
    for copy, kept in purged.items():
        if not survives(kept):
            problem = f"{copy} was purged as a duplicate of {kept}, which is deleted."
            found.append(BrokenRule("purged", copy, [copy, kept], problem, action("restore", copy)))
    return found
