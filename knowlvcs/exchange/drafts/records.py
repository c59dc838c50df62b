"""The record of a draft, new or updated. Its stamps come from its values, so that two people's imports unite.

Each field has a stamp of its own. A merge then sees that a teammate's older text was replaced here, whichever
versions of the file each side has met.
"""

from collections.abc import Container, Sequence
from itertools import count

from msgspec import structs

from knowlvcs.exchange.drafts.origins import LINK_PREFIX, Origin, digest, time_of
from knowlvcs.exchange.importers.interface import Draft
from knowlvcs.knowledge.edits import deliberate
from knowlvcs.knowledge.fields import EXISTS, TAG, Values, tag_fields
from knowlvcs.knowledge.record import FROM_FILE, Record, Writes, file_stamp, next_version, with_writes
from knowlvcs.knowledge.tags import split_tags
from knowlvcs.objects import codec
from knowlvcs.objects.envelope import ObjectId
from knowlvcs.times import EPOCH

Link = tuple[str, ObjectId]

# What no source says anything about.
_DEFAULTS: Values = {"confidence": 1, "freshness": "fresh", "originRepo": None, "visibility": "repo"}
_DEFAULTS_STAMP = file_stamp(EPOCH, b"")


def values_of(draft: Draft, successor: str | None) -> Values:
    """The fields that a source decides."""
    return {
        "title": draft.title,
        "content": draft.content,
        "reasoning": draft.reasoning or None,
        "source": draft.file.name,
        "affectedPaths": list(draft.paths) or None,
        "category": draft.category,
        "alternatives": list(draft.alternatives) or None,
        "status": [draft.status, successor],
        **tag_fields(list(split_tags(filter(str.strip, draft.tags)).values())),
    }


def _stamp(time: str, written: object, used: Container[str] = ()) -> str:
    """A value that comes back gets another stamp, since a merge drops a write that was once replaced."""
    stamps = (file_stamp(time, codec.compact([written, repeat])) for repeat in count())
    return next(stamp for stamp in stamps if stamp not in used)


def _with_file_writes(record: Record, written: dict[str, Writes], kept: dict[str, Writes]) -> Record:
    """`written` joins the writes that are `kept`, and is noted as having come from a file."""
    files: dict[str, list[str]] = {}
    for field, writes in sorted(written.items()):
        for stamp in writes:
            files.setdefault(stamp, []).append(field)
    fields = kept | {field: kept.get(field, {}) | writes for field, writes in written.items()}
    return structs.replace(with_writes(record, fields), files=record.files | files)


def _version_writes(draft: Draft, link: Link, used: Container[str] = ()) -> dict[str, Writes]:
    stamp = _stamp(time_of(draft), link[0], used)
    return {EXISTS: {stamp: True}, link[0]: {stamp: link[1]}}


def first_record(draft: Draft, values: Values, link: Link, now: str) -> Record:
    written = {field: {_stamp(EPOCH, [field, value]): value} for field, value in values.items()}
    written |= {field: {_DEFAULTS_STAMP: value} for field, value in _DEFAULTS.items()}
    created = draft.created_at or draft.updated_at or now
    blank = Record({}, _DEFAULTS_STAMP, 1, created, max(created, draft.updated_at or created))
    return _with_file_writes(blank, written | _version_writes(draft, link), {})


def _edits(record: Record, field: str, imported: Container[str]) -> Writes:
    """The live writes of a field that a person made, and no import."""
    return {
        stamp: value
        for stamp, value in record.writes(field).items()
        if not stamp.startswith(EPOCH + FROM_FILE) and digest(field, value) not in imported
    }


def changed_fields(record: Record, values: Values, origins: Sequence[Origin]) -> dict[str, Writes]:
    """The fields that the file has changed since its last import, each with the edits that must stay live."""
    changed: dict[str, Writes] = {}
    for field, value in values.items():
        imported = {origin.digests[field] for origin in origins if field in origin.digests}
        edits = _edits(record, field, imported)
        if digest(field, value) in imported:
            # Two versions of the file may be in conflict with each other. The one at hand settles that.
            if len(imported) > 1 and not edits and field in record.conflicts():
                changed[field] = {}
        elif field.startswith(TAG):
            if field not in record.values:
                changed[field] = {}
        elif origins or record.values.get(field) != value:
            changed[field] = {stamp: edit for stamp, edit in edits.items() if edit != value}
    if origins:
        tags = (field for field in record.values if field.startswith(TAG) and field not in values)
        changed |= {tag: {} for tag in tags if all(tag in origin.digests for origin in origins)}
    return changed


def next_record(
    record: Record, draft: Draft, values: Values, link: Link, changed: dict[str, Writes], time: str
) -> Record:
    """The record with the changed fields written. `time` is later than all that it holds."""
    written = _version_writes(draft, link, record.files)
    status = {"status": values["status"]} if "status" in changed else {}
    affirmed = deliberate(record, status, next(iter(written[EXISTS]))).all_writes()
    kept = {field: writes for field, writes in affirmed.items() if not field.startswith(LINK_PREFIX)}
    for field in changed.keys() & values.keys():
        written[field] = {_stamp(EPOCH, [field, values[field]], record.files): values[field]}
    updated = draft.updated_at if draft.updated_at and draft.updated_at > record.last_time() else time
    return structs.replace(
        _with_file_writes(record, written, kept | changed),
        version=next_version(record.version),
        created_at=draft.created_at or record.created_at,
        updated_at=max(updated, draft.created_at or updated),
    )
