"""Who wrote each field of an item. A write keeps its stamp through merges, so the stamp tells."""

from typing import Any

from knowlvcs.history.diff import shown_value
from knowlvcs.history.signers import Signers
from knowlvcs.history.timeline import writers
from knowlvcs.knowledge.changes import in_field_order
from knowlvcs.knowledge.edits import applying_mark, visible
from knowlvcs.knowledge.evidence import load_evidence
from knowlvcs.knowledge.fields import ARCHIVE, COMPRESS, EMPTY_TAGS, EVIDENCE_LINK, EXISTS, TAG, label
from knowlvcs.knowledge.record import time_in
from knowlvcs.objects.commit import Commit
from knowlvcs.objects.envelope import Objects
from knowlvcs.results import Result
from knowlvcs.store.project import Project
from knowlvcs.store.view import Located
from knowlvcs.times import EPOCH, just_after

_MARKED_BY = {"status": ARCHIVE, "content": COMPRESS}


class Attributed(Result, frozen=True):
    """A value and who wrote it. `time` is the write's own, which for an imported item is older than the commit."""

    value: Any
    time: str
    commit: str | None
    operation: str | None
    author: str | None
    machine: str | None
    client: str | None
    field: str | None = None
    session: str | None = None
    code_branch: str | None = None
    reviewer: str | None = None
    signer: str | None = None
    signature: str | None = None

    @classmethod
    def of(cls, value: Any, commit: Commit | None, stamp: str, field: str | None = None) -> "Attributed":
        if commit is None:
            return cls(value, time_in(stamp), None, None, None, None, None, field)
        who = commit.author, commit.machine, commit.client
        # The stamps of an imported document tell no time.
        time = time_in(stamp) if time_in(stamp) > just_after(EPOCH) else commit.time
        origin = commit.session, commit.code_branch, commit.reviewer
        return cls(value, time, commit.id.hex(), commit.operation, *who, field, *origin)


def _value(objects: Objects, field: str, value: Any) -> Any:
    if field.startswith(TAG):
        return field.removeprefix(TAG)
    if field.startswith(EVIDENCE_LINK):
        return load_evidence(objects, value).locator
    return shown_value(objects, field, value)


def blame(project: Project, located: Located) -> list[Attributed]:
    """A row for each field that has a value or was cleared, and for each tag and piece of evidence."""
    record, values = located.record, visible(located.record)
    writes = {}
    for field in in_field_order(values.keys() - {EMPTY_TAGS} - ({EXISTS} if values[EXISTS] else set())):
        mark = _MARKED_BY.get(field)
        source = mark if mark and applying_mark(record, mark) else field
        if values[field] is not None or record.stamp_of(field) != record.stamp:
            writes[field] = (source, record.stamp_of(source))
    commits = writers(project, located.history, located.key, set(writes.values()))
    signers = Signers(project, located.history)
    return [
        signers.shown_in(
            Attributed.of(_value(located.history.txn, field, values[field]), *commits[write], label(field)),
            commits[write][0],
        )
        for field, write in writes.items()
    ]
