"""The report of a pull, or of a bundle's import."""

from collections import Counter
from typing import Any

from knowlvcs.knowledge.changes import Summary
from knowlvcs.knowledge.keys import ITEMS, SKILLS
from knowlvcs.knowledge.state import State
from knowlvcs.objects.envelope import ObjectId
from knowlvcs.store.diff import patch, rivals_patch
from knowlvcs.store.merging import Arrival, take_head
from knowlvcs.store.seam import Write

LISTED_CHANGES = 50

_COUNTED_AS = {
    "stored": "inserted",
    "restored": "inserted",
    "forgot": "deleted",
    "purged": "deleted",
    "erased": "deleted",
}


def _key(kind: str, name: str) -> str:
    return (ITEMS if kind == "item" else SKILLS) + name


def _with_text(report: dict[str, Any], arrival: Arrival, before: State, after: State) -> dict[str, Any]:
    """The report with every change listed, and a `diff` for each of them and for each new conflict."""

    def changed(change: Summary) -> dict[str, Any]:
        key = _key(change.kind, change.id)
        return patch(after.objects, (change, after.at(before.root).record(key), after.record(key)))

    def diverged(entry: dict[str, Any]) -> dict[str, Any]:
        record = after.record(_key("skill" if entry["title"] is None else "item", entry["id"]))
        return {**entry, "diff": rivals_patch(after.objects, record) if record else []}

    changes = list(map(changed, _deletions_first(arrival)))
    return {**report, "changes": changes, "divergent": list(map(diverged, report["divergent"]))}


def _deletions_first(arrival: Arrival) -> list[Summary]:
    return sorted(arrival.changes, key=lambda change: _COUNTED_AS.get(change.action) != "deleted")


def _report(arrival: Arrival, *, dry_run: bool) -> dict[str, Any]:
    """Counts are named as for a JSONL import. `changes` lists the first few, deletions first."""
    applied = not (dry_run or arrival.refused)

    def counts(kind: str) -> dict[str, Any]:
        tally = Counter(_COUNTED_AS.get(c.action, "updated") for c in arrival.changes if c.kind == kind)
        found = {name: tally[name] for name in ("inserted", "updated", "deleted")}
        if applied:
            return found
        return dict.fromkeys(found, 0) | ({} if arrival.refused else {"wouldApply": found})

    changes = _deletions_first(arrival)
    return {
        **counts("item"),
        "skills": counts("skill"),
        "conflicts": len(arrival.divergent),
        "applied": applied,
        "refused": arrival.refused,
        "commits": arrival.commits,
        "divergent": [divergence.to_json() for divergence in arrival.divergent],
        "erasures": sum(change.action == "erased" for change in changes),
        "changed": len(changes),
        "changes": [change.to_json() for change in changes[:LISTED_CHANGES]],
    }


def merge_and_report(
    write: Write, head: ObjectId | None, policy: str, *, agreed: bool, patches: bool
) -> dict[str, Any]:
    """A dry run is there to be checked, so it always has the text."""
    before = write.shared.state
    arrived = take_head(write, head, policy, agreed=agreed) if head else Arrival()
    write.commit_staged()
    found = _report(arrived, dry_run=write.dry_run)
    shows_text = (patches or write.dry_run) and not arrived.refused
    return _with_text(found, arrived, before, write.shared.state) if shows_text else found


def combine(reports: list[dict[str, Any]]) -> dict[str, Any]:
    """Several pulls as one: counts and lists add up, and the rest is as the last one says."""
    total = dict(reports[-1])
    for name, last in total.items():
        parts = [report[name] for report in reports if name in report]
        if isinstance(last, dict):
            total[name] = combine(parts)
        elif type(last) in (int, list) and name != "ahead":
            total[name] = sum(parts, type(last)())
    return total
