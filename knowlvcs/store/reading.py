"""Reading items as they are now."""

import re
from collections import Counter
from itertools import islice
from typing import Any

from msgspec import Struct

from knowlvcs.knowledge.edits import is_live
from knowlvcs.knowledge.evidence import Evidence, evidence_of
from knowlvcs.knowledge.item import item_of
from knowlvcs.knowledge.keys import ITEMS, SKILLS, ItemId
from knowlvcs.knowledge.record import Record
from knowlvcs.knowledge.state import State
from knowlvcs.projections.index import Filter
from knowlvcs.refs.ancestry import compare
from knowlvcs.refs.names import SNAPSHOTS, read_ref, remote_ref
from knowlvcs.refs.revisions import objects_starting
from knowlvcs.store.config import REMOTES_FILE, read_json_object
from knowlvcs.store.indexes import with_index
from knowlvcs.store.invariants import broken_in
from knowlvcs.store.project import Project
from knowlvcs.store.scope import Listed, Scope, check_filter, consult
from knowlvcs.store.telemetry import count_retrievals, read_heat


class Detail(Struct, frozen=True):
    listed: Listed
    evidence: list[tuple[str, Evidence]]

    def evidence_json(self) -> list[dict[str, Any]]:
        return [
            {**evidence.to_json(), "relationship": relationship} for relationship, evidence in self.evidence
        ]


def list_items(
    project: Project,
    wanted: Filter,
    limit: int | None = None,
    *,
    unread: bool = False,
    as_of: str | None = None,
) -> list[Listed]:
    """The most recently updated first. `unread` keeps those never retrieved on this machine."""
    check_filter(wanted)
    read = read_heat(project.folder) if unread else {}

    def ask(scope: Scope) -> list[Listed]:
        found = scope.index.listing(wanted, None if limit is None else limit + len(read))
        return list(islice(scope.load(entry for entry in found if entry[0] not in read), limit))

    return consult(project, as_of, ask)


def detail_of(state: State, item_id: ItemId, record: Record, private: bool = False) -> Detail:
    return Detail(
        Listed(item_of(item_id, record), private),
        evidence_of(state.objects, record.values),
    )


def get_item(project: Project, item_id: str, *, at: str | None = None, retrieval: bool = False) -> Detail:
    """An item now, or at a revision. `retrieval` counts it as read."""
    with project.read() as views:
        located = views.find(item_id, forgotten=at is not None)
        state, record = located.history.state, located.record
        if at is not None:
            from knowlvcs.store.moments import record_at

            record = record_at(project, located, at)
        detail = detail_of(state, located.id, record, located.history.private)
    if retrieval and at is None:
        count_retrievals(project.folder, [located.id], project.host.now())
    return detail


def means_revision(project: Project, name: str) -> bool:
    """An item's id comes first. Hex digits that start nothing at all are taken as a mistyped one."""
    with project.read() as views:
        if views.ids_starting(name) or ITEMS + name in views.private.state.erased:
            return False
        if not re.fullmatch("[0-9a-f]*", name):
            return True
        return bool(objects_starting(views.txn, name) or read_ref(views.txn, SNAPSHOTS + name))


def status(project: Project) -> dict[str, Any]:
    """Ahead and behind are as of the last contact with each remote, and null before any exchange."""
    tally, conflicts = with_index(
        project, lambda index: (index.tally(), index.conflict_count() + len(broken_in(index)))
    )
    by_status: Counter[str] = Counter()
    by_category: Counter[str] = Counter()
    for _, category, item_status, count in tally:
        by_status[item_status] += count
        by_category[category] += count
    with project.read() as views:
        head = views.shared.head
        named = read_json_object(project.folder / REMOTES_FILE)
        remotes: dict[str, dict[str, Any]] = {
            name: {"name": name, "ahead": None, "behind": None} for name in named
        }
        for name, remote in remotes.items():
            if theirs := read_ref(views.txn, remote_ref(name)):
                standing = compare(views.txn, head, theirs)
                remote.update(ahead=standing.ahead, behind=standing.behind)
        skills = sum(is_live(record) for _, record in views.shared.state.records(SKILLS))
    return {
        "root": str(project.root),
        "store": str(project.folder),
        "head": head.hex() if head else None,
        "items": by_status.total(),
        "byStatus": dict(by_status),
        "byCategory": dict(by_category),
        "private": sum(count for private, _, _, count in tally if private),
        "skills": skills,
        "conflicts": conflicts,
        "remotes": list(remotes.values()),
    }
