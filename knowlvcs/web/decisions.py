"""What a person can decide about each kind of entry in the review queue. The keys are those of the terminal."""

from collections.abc import Callable
from functools import partial

from msgspec import Struct

from knowlvcs.app import conflicts, items
from knowlvcs.app.branches.managing import delete_branch, merge_branch
from knowlvcs.app.conflicts import BrokenRule, Conflict
from knowlvcs.app.items import Citing
from knowlvcs.app.past import rewind
from knowlvcs.app.review import duplicates, proposals
from knowlvcs.app.review.branches import AbandonedBranch
from knowlvcs.app.review.citations import ChangedCitation
from knowlvcs.app.review.duplicates import Duplicate
from knowlvcs.app.review.entry import Entry
from knowlvcs.app.review.proposals import Proposal
from knowlvcs.app.review.queue import OpenConflict
from knowlvcs.app.terms import Project
from knowlvcs.app.trust import held, rejecting
from knowlvcs.app.trust.held import HeldEntry


class Decision(Struct, frozen=True):
    """`label` is on its button, and the next page tells what is `said`."""

    label: str
    said: str
    make: Callable[[Project], object]


Decisions = dict[str, Decision]


def _on_conflict(conflict: Conflict) -> Decisions:
    resolve = partial(conflicts.resolve, name=conflict.id, field=conflict.field)
    return {
        "c": Decision("Keep this one", "Kept the current version.", partial(resolve, keep="current")),
        "o": Decision("Keep this one", "Kept the other version.", partial(resolve, keep="other")),
    }


def _on_rule(rule: BrokenRule) -> Decisions:
    first, second = rule.ids[0], rule.ids[min(1, len(rule.ids) - 1)]
    ways = {
        "cycle": Decision(
            "Make the first active",
            "It is active again.",
            lambda project: items.update(project, first, {"status": "active"}),
        ),
        "exclusive": Decision(
            "Supersede the first", "Superseded.", lambda project: items.supersede(project, first, second)
        ),
        "purged": Decision("Restore the first", "Restored.", lambda project: rewind.restore(project, first)),
    }
    return {"w": ways[rule.kind]}


def _on_duplicate(pair: Duplicate) -> Decisions:
    """A shared item cannot give way to a private one, since it would then name it."""
    older, newer = pair.older, pair.newer
    found = {
        key: Decision(
            "Keep only this one",
            "Kept one, and superseded the other.",
            partial(items.supersede, old_id=retired.id, new_id=kept.id),
        )
        for key, kept, retired in (("f", older, newer), ("n", newer, older))
        if retired.local or not kept.local
    }
    keep_both = partial(duplicates.keep_both, one_id=older.id, other_id=newer.id)
    return found | {"b": Decision("Keep both", "Kept both. This pair will not come up again.", keep_both)}


def _on_citation(entry: ChangedCitation) -> Decisions:
    gone = [one.cited for one in entry.citations if one.state == "gone"]
    citing = Citing(uncite=gone, confirm=len(gone) < len(entry.citations))
    update = partial(items.update, item_id=entry.id)
    return {
        "h": Decision(
            "It holds without the gone code" if gone else "It still holds",
            "Confirmed for the code as it is now.",
            partial(update, given={}, citing=citing),
        ),
        "d": Decision("Deprecate", "Deprecated.", partial(update, given={"status": "deprecated"})),
    }


def _on_proposal(entry: Proposal) -> Decisions:
    said = "Accepted, and both values are kept as a conflict." if entry.overtaken else "Accepted."
    return {
        "a": Decision("Accept", said, partial(proposals.accept, name=entry.id, version=entry.version)),
        "r": Decision("Reject", "Rejected.", partial(proposals.reject, name=entry.id, version=entry.version)),
    }


def _on_branch(entry: AbandonedBranch) -> Decisions:
    return {
        "l": Decision("Land it on main", "Landed.", partial(merge_branch, name=entry.id, tip=entry.tip)),
        "x": Decision("Delete it", "Deleted.", partial(delete_branch, name=entry.id, tip=entry.tip)),
    }


def _on_held(entry: HeldEntry) -> Decisions:
    accept = Decision(
        "Accept and vouch for it", "Accepted, under your signature.", partial(held.accept, held_id=entry.id)
    )
    reject = Decision(
        "Reject it",
        "Rejected. What members had signed is kept.",
        partial(rejecting.reject, held_id=entry.id),
    )
    return {"x": reject} | ({} if entry.fault else {"v": accept})


def decisions(entry: Entry) -> Decisions:
    match entry:
        case Proposal():
            return _on_proposal(entry)
        case AbandonedBranch():
            return _on_branch(entry)
        case HeldEntry():
            return _on_held(entry)
        case OpenConflict() if entry.conflict:
            return _on_conflict(entry.conflict)
        case OpenConflict() if entry.rule:
            return _on_rule(entry.rule)
        case Duplicate():
            return _on_duplicate(entry)
        case ChangedCitation():
            return _on_citation(entry)
    return {}
