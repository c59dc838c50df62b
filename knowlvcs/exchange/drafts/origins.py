"""An item's origin: the evidence that names its file, with a digest of each field as the file had it.

The next import compares with the digests, to tell an edit of the file from an edit of the item. As
evidence, an origin follows the item through a sync, an undo and JSONL, and is never in conflict.
"""

from collections.abc import Iterator

from blake3 import blake3
from msgspec import Struct, ValidationError, convert, to_builtins

from knowlvcs.exchange.importers.interface import Draft
from knowlvcs.knowledge.evidence import Evidence, link_field, load_evidence, put_evidence
from knowlvcs.knowledge.fields import TAG, Values
from knowlvcs.objects import codec
from knowlvcs.objects.envelope import ObjectId, Objects
from knowlvcs.times import EPOCH, just_after

_RELATIONSHIP, _ID_PREFIX = "derived_from", "import-"
LINK_PREFIX = link_field(_RELATIONSHIP, _ID_PREFIX)
# The time of a source that states none. No clock may decide it, or two people's imports would differ.
UNDATED = just_after(EPOCH)


class Origin(Struct, frozen=True, omit_defaults=True):
    digests: dict[str, str]
    outside: bool = False  # The file is not in the project.


def digest(field: str, value: object) -> str:
    """A tag is there or not: its position does not count."""
    return blake3(codec.compact([field, None if field.startswith(TAG) else value])).hexdigest(4)


def time_of(draft: Draft) -> str:
    return max(draft.updated_at or UNDATED, draft.created_at or UNDATED, UNDATED)


def origin_evidence(draft: Draft, values: Values) -> Evidence:
    """Everyone who imports this version of the draft gets the same."""
    digests = {field: digest(field, value) for field, value in values.items()}
    origin, time = to_builtins(Origin(digests, not draft.file.is_inside)), time_of(draft)
    name = _ID_PREFIX + blake3(codec.canonical([draft.id, draft.created_at, time, origin])).hexdigest(8)
    return Evidence(name, "file", draft.file.name, None, None, time, origin)


def field_of(origin: Evidence) -> str:
    return link_field(_RELATIONSHIP, origin.id)


def link_to(objects: Objects, origin: Evidence) -> tuple[str, ObjectId]:
    return field_of(origin), put_evidence(objects, origin)


def origins_of(objects: Objects, values: Values) -> Iterator[tuple[str, Origin]]:
    """Each origin with its file's name. There are several once imports of different versions have met."""
    for field, oid in values.items():
        if field.startswith(LINK_PREFIX):
            evidence = load_evidence(objects, oid)
            try:
                yield evidence.locator, convert(evidence.metadata, Origin)
            except ValidationError:  # Evidence from a JSONL file can hold anything.
                continue
