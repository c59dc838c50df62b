"""Telling which writes are one and the same, because one was exported to JSONL and imported as the other.

A file carries no stamps, so an import stamps every field anew, and a merge then takes the copy for a
concurrent write. But the two histories hold *twins*: versions that an export would spell alike.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from typing import Any

from msgspec import Struct

from knowlvcs.knowledge.edits import applying_mark, is_live, visible
from knowlvcs.knowledge.fields import EMPTY_TAGS, EXISTS, MARKS, PACKAGE, TAG, Values
from knowlvcs.knowledge.item import DEFAULT_TIER, content_hash
from knowlvcs.knowledge.merge.records import NEVER_DROPPED, dated, has_imported
from knowlvcs.knowledge.record import (
    FROM_FILE,
    RESTAMPED_FILE,
    WRITTEN,
    Record,
    Writes,
    origin_of,
    time_in,
    with_writes,
)
from knowlvcs.knowledge.skill import read_skill
from knowlvcs.objects import codec
from knowlvcs.objects.envelope import Objects
from knowlvcs.times import LAST_TIME

# An export spells out a default that its record leaves out. This stands for the write that never was.
_UNWRITTEN = LAST_TIME + WRITTEN
_ARCHIVED = ["archived", None]


class Side(Struct):
    """One side of a merge: its record, and the earlier versions that are known of it."""

    record: Record
    earlier: list[Record]

    def has_replaced(self, field: str, stamps: set[str]) -> bool:
        return stamps.isdisjoint(self.record.writes(field)) and (
            any(has_imported(self.record, field, stamp) for stamp in stamps)
            or any(not stamps.isdisjoint(version.writes(field)) for version in self.earlier)
        )


def exported_time(record: Record) -> str:
    """The time that an import would put in its stamp for this version of an item."""
    return record.tombstone.deleted_at if record.tombstone and not is_live(record) else record.updated_at


def _signature(objects: Objects, record: Record) -> Hashable:
    if not is_live(record):
        return exported_time(record), record.tombstone and record.tombstone.reason == "purged"
    if PACKAGE in record.values:
        files = read_skill(objects, record.values[PACKAGE])
        return frozenset((file.path, file.data) for file in files if file.text() is not None)
    return record.version, record.updated_at, content_hash(visible(record))


def exported(record: Record) -> Values:
    """The visible values, less the differences that a trip through JSONL makes or loses."""
    if not is_live(record):
        return {EXISTS: False}
    return {
        field: True if field.startswith(TAG) else value
        for field, value in visible(record).items()
        if value is not None and field != EMPTY_TAGS and (field, value) != ("tier", DEFAULT_TIER)
    }


def _equal_writes(twins: Sequence[Record]) -> Iterator[tuple[str, set[str]]]:
    """For each field, the stamps under which twins hold one value, if one of them came from a file."""
    holders: dict[tuple[str, Any], list[Record]] = defaultdict(list)
    for twin in twins:
        shown = exported(twin)
        for field in (*twin.values, "tier") if shown[EXISTS] else (EXISTS,):
            if field not in MARKS:
                holders[field, field == PACKAGE or codec.canonical(shown.get(field))].append(twin)
    for (field, _), records in holders.items():
        held = [(r, r.stamp_of(field) if field in r.values else _UNWRITTEN) for r in records]
        if imported := {stamp for _, stamp in held if origin_of(stamp) == FROM_FILE}:
            yield field, imported | {s for r, s in held if not _is_deliberate_repeat(r, field, s, imported)}


def _is_deliberate_repeat(record: Record, field: str, stamp: str, imported: set[str]) -> bool:
    """Someone wrote the old value again on purpose, which is a new write."""
    if origin_of(stamp) == RESTAMPED_FILE and time_in(stamp) > exported_time(record):
        return True
    return stamp != _UNWRITTEN and any(has_imported(record, field, other) for other in imported)


def _aliases(objects: Objects, merged: Record, sides: Sequence[Side]) -> dict[str, list[set[str]]]:
    """For each field, the sets of stamps that stand for one write."""
    by_signature = defaultdict(list)
    for version in (version for side in sides for version in (side.record, *side.earlier)):
        by_signature[_signature(objects, version)].append(version)
    aliases = {
        field: [{stamp} for stamp in merged.writes(field) if origin_of(stamp) == FROM_FILE]
        for field in merged.values
    }
    for twins in by_signature.values():
        for field, stamps in _equal_writes(twins) if len(twins) > 1 else ():
            known = aliases.get(field, [])
            joined = stamps.union(*(other for other in known if other & stamps))
            aliases[field] = [*(other for other in known if not other & stamps), joined]
    return aliases


def _rank(stamp: str) -> tuple[bool, str]:
    """Every peer keeps the same one of a write's stamps, so that no two drop one each."""
    return origin_of(stamp) != FROM_FILE, stamp


def _survivors(field: str, writes: Writes, aliases: list[set[str]], sides: Sequence[Side]) -> Writes:
    kept = dict(writes)
    for stamps in aliases:
        keeper = max(stamps, key=_rank)
        if field == EXISTS:  # A gc mark applies only while it names the stamp that stays.
            marked = (s.record for s in sides if any(applying_mark(s.record, mark) for mark in MARKS))
            named = {stamp for record in marked for stamp in record.writes(EXISTS)}
            keeper = max(stamps & named & writes.keys(), key=_rank, default=keeper)
        is_replaced = any(side.has_replaced(field, stamps) for side in sides)
        for stamp in stamps if is_replaced else stamps - {keeper}:
            kept.pop(stamp, None)
    # A side that still has the field may only have swapped one copy for another.
    must_stay = field in NEVER_DROPPED or all(field in side.record.values for side in sides)
    return kept or (writes if must_stay else {})


def without_copies(objects: Objects, merged: Record, ours: Side, theirs: Side) -> Record:
    """The merged record with each imported write counted as the write that it was exported from."""
    sides, before = (ours, theirs), merged.all_writes()
    aliases = _aliases(objects, merged, sides)
    fields = {field: _survivors(field, writes, aliases[field], sides) for field, writes in before.items()}
    if fields == before:
        return merged
    record = with_writes(merged, fields)
    # If the importer has edited an item that gc had archived, the mark yields, but both sides saw it so.
    shown = [visible(one).get("status") == _ARCHIVED for one in (ours.record, theirs.record, record)]
    if shown == [True, True, False]:
        archived = {stamp: value for stamp, value in before["status"].items() if value == _ARCHIVED}
        record = with_writes(merged, {**fields, "status": archived or fields["status"]})
    return dated(record, ours.record, theirs.record, exported)
