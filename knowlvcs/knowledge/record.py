"""A record: everything under one key, as the live writes of each of its fields.

A write is a value and a stamp. A stamp is text that sorts by time: the time, a letter for
where the write came from, and a nonce.
"""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any, Final

from blake3 import blake3
from msgspec import Struct, structs

from knowlvcs.errors import InvalidInputError
from knowlvcs.knowledge.fields import EXISTS, MEMBERS, Values
from knowlvcs.objects.envelope import ObjectId
from knowlvcs.times import EPOCH, LAST_TIME, TIME_LENGTH, just_after

# A write made here; one from a file, stamped the same on every machine; one from a file that
# needed a fresh stamp, because the file's own time was not later than the record's last.
WRITTEN, FROM_FILE, RESTAMPED_FILE = "w", "f", "i"

MAX_VERSION = 2**53
# Every version of a record repeats its list of file stamps, so older ones are left to its history.
_FILES_KEPT = 16

# As the new value of a field: drop its writes.
DROP: Final = object()

Writes = dict[str, Any]  # One field's live writes, from stamp to value.


class Tombstone(Struct, frozen=True, order=True, rename="camel", forbid_unknown_fields=True):
    deleted_at: str
    reason: str


class Record(Struct, frozen=True, gc=False):
    """`values` are the current writes. Each has the stamp `stamp`, unless `stamps` gives another.

    `losers` are the other live writes. `files` tells, for the file stamps that are live or
    recent, which fields each wrote (None for all).
    """

    values: Values
    stamp: str
    version: int
    created_at: str
    updated_at: str
    stamps: dict[str, str] = {}
    losers: dict[str, Writes] = {}
    files: dict[str, list[str] | None] = {}
    tombstone: Tombstone | None = None
    assertions: ObjectId | None = None

    def stamp_of(self, field: str) -> str:
        return self.stamps.get(field, self.stamp)

    def writes(self, field: str) -> Writes:
        if field not in self.values:
            return {}
        return {self.stamp_of(field): self.values[field], **self.losers.get(field, {})}

    def all_writes(self) -> dict[str, Writes]:
        return {field: self.writes(field) for field in self.values}

    def last_time(self) -> str:
        deleted_at = self.tombstone.deleted_at if self.tombstone else EPOCH
        return max(time_in(max((self.stamp, *self.stamps.values()))), self.updated_at, deleted_at)

    def conflicts(self) -> list[str]:
        """The fields whose live writes differ. Only its existence matters for a deleted record."""
        return [
            field
            for field, losers in sorted(self.losers.items())
            if (self.values[EXISTS] or field == EXISTS)
            and not field.startswith(MEMBERS)
            and any(value != self.values[field] for value in losers.values())
        ]


def time_in(stamp: str) -> str:
    return stamp[:TIME_LENGTH]


def origin_of(stamp: str) -> str:
    return stamp[TIME_LENGTH]


def file_stamp(time: str, source: bytes) -> str:
    return time + FROM_FILE + blake3(source).hexdigest(8)


def next_stamp(record: Record | None, now: str, nonce: str, origin: str = WRITTEN) -> str:
    """Later than all that the record holds, whatever the clock says."""
    if record is None:
        return now + origin + nonce
    if (last := record.last_time()) == LAST_TIME:
        raise InvalidInputError(
            f"An item or skill is dated {LAST_TIME}, and no change to it can be dated later.",
            "Remove it with `knowl erase`, and store its text again.",
        )
    return max(now, just_after(last)) + origin + nonce


def later_stamp(stamp: str, milliseconds: int) -> str:
    time = time_in(stamp)
    for _ in range(milliseconds):
        time = just_after(time)
    return time + stamp[TIME_LENGTH:]


def next_version(version: int) -> int:
    """It stops where peers would refuse it."""
    return min(version + 1, MAX_VERSION)


def files_of_new(stamp: str) -> dict[str, list[str] | None]:
    return {stamp: None} if origin_of(stamp) == FROM_FILE else {}


def new_record(values: Values, stamp: str) -> Record:
    time = time_in(stamp)
    return Record(values, stamp, 1, time, time, files=files_of_new(stamp))


def current_stamp(field: str, writes: Writes) -> str:
    """The latest write is current. At equal times, existence beats deletion."""
    if field == EXISTS:
        return max(writes, key=lambda stamp: (time_in(stamp), writes[stamp], stamp))
    return max(writes)


def with_writes(record: Record, fields: Mapping[str, Writes]) -> Record:
    """The record holding exactly these live writes, in its one canonical arrangement."""
    current = {field: current_stamp(field, writes) for field, writes in fields.items() if writes}
    counts = Counter(current.values())
    common = max(counts, key=lambda stamp: (counts[stamp], stamp))
    return structs.replace(
        record,
        values={field: fields[field][stamp] for field, stamp in current.items()},
        stamp=common,
        stamps={field: stamp for field, stamp in current.items() if stamp != common},
        losers={
            field: {other: value for other, value in fields[field].items() if other != stamp}
            for field, stamp in current.items()
            if len(fields[field]) > 1
        },
    )


def overwrite(record: Record, changes: Mapping[str, Any], stamp: str) -> Record:
    """Each change replaces all the writes that its field holds."""
    fields = record.all_writes()
    for field, value in changes.items():
        fields[field] = {} if value is DROP else {stamp: value}
    written = with_writes(record, fields)
    if origin_of(stamp) != FROM_FILE:
        return written
    named = sorted(field for field, value in changes.items() if value is not DROP)
    files = {**record.files, stamp: named}
    kept = {*sorted(files)[-_FILES_KEPT:], *(live for writes in fields.values() for live in writes)}
    return structs.replace(written, files={held: names for held, names in files.items() if held in kept})


def touched(record: Record, stamp: str) -> Record:
    """The record with the version and time that tell readers of JSONL that it changed."""
    return structs.replace(record, version=next_version(record.version), updated_at=time_in(stamp))


def latest_tombstone(tombstones: Iterable[Tombstone | None]) -> Tombstone | None:
    return max(filter(None, tombstones), default=None)


def differences(old: Values, new: Values) -> Values:
    """The changes that turn `old` into `new`."""
    changes = {field: value for field, value in new.items() if old.get(field, DROP) != value}
    for field in old.keys() - new.keys():
        if field.startswith(MEMBERS):
            changes[field] = DROP
        elif old[field] is not None:
            changes[field] = None
    return changes
