"""Deliberate writes, and the gc marks that yield to them."""

from collections.abc import Mapping
from typing import Any

from msgspec import structs

from knowlvcs.knowledge.fields import ARCHIVE, COMPRESS, EXISTS, MARKS, PRUNE, PURGE, Values
from knowlvcs.knowledge.record import (
    DROP,
    Record,
    Tombstone,
    latest_tombstone,
    next_version,
    overwrite,
    time_in,
    touched,
    with_writes,
)
from knowlvcs.results import Json
from knowlvcs.times import just_after

_MARK_NAMES = frozenset(MARKS)


def applying_mark(record: Record, mark: str) -> Json | None:
    """A mark applies only while it names every live existence write."""
    if mark not in record.values:
        return None
    existence = record.writes(EXISTS).keys()
    for _, value in sorted(record.writes(mark).items(), reverse=True):
        if existence <= set(value["saw"]):
            return dict(value)
    return None


def visible(record: Record) -> Values:
    """The values as readers see them: marks applied, and left out. Do not change the result."""
    if record.values.keys().isdisjoint(MARKS):
        return record.values
    values = restorable(record)
    if "content" in values and (compressed := applying_mark(record, COMPRESS)):
        values["content"] = compressed["text"]
    return values


def restorable(record: Record) -> Values:
    """As `visible`, but with the full text of a compressed item."""
    values = {field: value for field, value in record.values.items() if field not in _MARK_NAMES}
    if "status" in values and applying_mark(record, ARCHIVE):
        values["status"] = ["archived", None]
    if applying_mark(record, PURGE):
        values[EXISTS] = False
    return values


def is_live(record: Record | None) -> bool:
    return (
        record is not None
        and record.values[EXISTS]
        and not (PURGE in record.values and applying_mark(record, PURGE))
    )


def is_compressed(record: Record | None) -> bool:
    return bool(record and applying_mark(record, COMPRESS))


def listed_tombstone(record: Record) -> Tombstone | None:
    """The tombstone that exports and listings show: none once it is pruned."""
    return None if applying_mark(record, PRUNE) else record.tombstone


def deliberate(record: Record, changes: Mapping[str, Any], stamp: str) -> Record:
    """A write that also affirms the record (unless it deletes it), and clears its marks."""
    marks: Values = {mark: DROP for mark in MARKS if mark in record.values}
    if "status" not in changes and (archived := applying_mark(record, ARCHIVE)):
        marks[ARCHIVE] = {**archived, "saw": [stamp]}
    return overwrite(record, {EXISTS: True, **marks, **changes}, stamp)


def edit(record: Record, changes: Mapping[str, Any], stamp: str, reason: str = "forgotten") -> Record:
    """A deliberate write made here. If it deletes the record, `reason` goes on the tombstone."""
    written = deliberate(record, changes, stamp)
    if written.values[EXISTS]:
        return touched(written, stamp)
    return with_tombstone(written, Tombstone(time_in(stamp), reason))


def with_tombstone(record: Record, tombstone: Tombstone) -> Record:
    return structs.replace(record, tombstone=latest_tombstone([record.tombstone, tombstone]))


def add_mark(record: Record, mark: str, stamp: str, text: str | None = None) -> Record:
    """gc's only kind of write. `text` is a summary, or the id of a purged duplicate's survivor."""
    value = {"saw": sorted(record.writes(EXISTS)), "at": time_in(stamp)}
    marked = overwrite(record, {mark: {**value, "text": text} if text else value}, stamp)
    if mark == PURGE:
        return with_tombstone(marked, Tombstone(time_in(stamp), "purged"))
    return marked if mark == PRUNE else touched(marked, stamp)


def without_purge(record: Record) -> Record:
    """The record as if gc had not purged it. It makes no write, so every peer gets the same result."""
    kept = with_writes(record, {**record.all_writes(), PURGE: {}})
    return structs.replace(
        kept, version=next_version(kept.version), updated_at=just_after(record.last_time())
    )


def restamp(record: Record, picks: Mapping[str, str], stamp: str) -> Record:
    """Make the picked write of each field current. The others stay live, so the conflict shows."""
    fields = record.all_writes()
    for field, picked in picks.items():
        fields[field][stamp] = fields[field].pop(picked)
    written = with_writes(record, fields)
    if EXISTS in picks and not written.values[EXISTS]:
        reason = record.tombstone.reason if record.tombstone else "forgotten"
        return with_tombstone(written, Tombstone(time_in(stamp), reason))
    return touched(written, stamp)


# The losing writes of one key that a write has replaced, from field and stamp to value.
Rivals = dict[tuple[str, str], Any]


def dropped_rivals(before: Record, after: Record) -> Rivals:
    """A writer sees the current value of a field in conflict, but perhaps not the others."""
    return {
        (field, stamp): value
        for field in before.conflicts()
        for stamp, value in before.losers[field].items()
        if value != before.values[field] and value not in after.writes(field).values()
    }
