"""Turning the fields that someone gives, named as Knowl names them, into writes of records."""

from collections.abc import Mapping, Sequence
from typing import Any

from msgspec import structs

from knowlvcs.errors import InvalidInputError
from knowlvcs.hints import Message, Option
from knowlvcs.knowledge import fields
from knowlvcs.knowledge.citations import Citing
from knowlvcs.knowledge.edits import edit, restorable, visible
from knowlvcs.knowledge.evidence import Evidence, evidence_of, link_field, put_evidence
from knowlvcs.knowledge.fields import EXISTS, TAG, FieldError, Values, tag_fields, tags_of
from knowlvcs.knowledge.item import Item, item_of, normal_paths
from knowlvcs.knowledge.keys import ITEMS
from knowlvcs.knowledge.record import DROP, Record, differences, new_record
from knowlvcs.knowledge.tags import split_tags
from knowlvcs.objects import codec
from knowlvcs.store.seam import Write
from knowlvcs.store.view import MOVED, Located, OpenHistory

_PLAIN_FIELDS = (
    *fields.CONTENT_FIELDS,
    *("category", "confidence", "alternatives", "sourceCommit", "provenance", "steps"),
    *("freshness", "visibility"),
)
_CONFLICT_FIELDS = ("conflictKey", "conflictScope", "conflictExclusive")
WRITABLE = (*_PLAIN_FIELDS, "status", "tags", *_CONFLICT_FIELDS)

_NEW_ITEM: Values = {
    **dict.fromkeys(fields.CONTENT_FIELDS),
    EXISTS: True,
    "category": None,
    "confidence": 1,
    "status": ["active", None],
    "freshness": "fresh",
    "originRepo": None,
    "visibility": "repo",
}


def changes_for(given: Mapping[str, Any], current: Values) -> Values:
    """The record fields that stand for the given item fields."""
    clean = {}
    for name, value in given.items():
        if name not in WRITABLE:
            raise FieldError(name, "is not a field that can be written", f"Use one of {', '.join(WRITABLE)}.")
        try:
            clean[name] = codec.normalise(value)
        except ValueError as error:
            raise FieldError(name, f"cannot be stored: {error}") from None
    changes = {name: clean[name] for name in _PLAIN_FIELDS if name in clean}
    for name in ("reasoning", "source", "sourceCommit"):
        if changes.get(name) == "":
            changes[name] = None
    for name in ("tags", "alternatives", "affectedPaths"):
        fields.check_texts(clean.get(name), name)
        for member in clean.get(name) or ():
            fields.check_text(member, name)
    if clean.get("affectedPaths"):
        changes["affectedPaths"] = [path.replace("\\", "/") for path in clean["affectedPaths"]]
    if "status" in clean:
        successor = current["status"][1] if clean["status"] == "superseded" else None
        changes["status"] = [clean["status"], successor]
    if "tags" in clean:
        changes |= retag(current, clean["tags"] or [], tags_of(current))
    if not clean.keys().isdisjoint(_CONFLICT_FIELDS):
        old = dict(zip(_CONFLICT_FIELDS, current.get("conflict") or (None, None, False), strict=True))
        key, scope, exclusive = (clean.get(name, old[name]) for name in _CONFLICT_FIELDS)
        if key is not None or scope is not None or exclusive:
            fields.check_text(key, "conflictKey")
        changes["conflict"] = [key, scope, exclusive or False] if key else None
    fields.check_values({name: value for name, value in changes.items() if value is not DROP})
    return changes


def retag(current: Values, add: Sequence[str], remove: Sequence[str]) -> Values:
    """A stored tag with commas in it stands for its parts. If one of those goes, the others become tags."""
    added, held = split_tags(add), tags_of(current)
    removed = split_tags(remove).keys() - added.keys()
    dropped = [tag for tag in held if not removed.isdisjoint(split_tags([tag]))]
    kept = split_tags(tag for tag in held if tag not in dropped)
    new = [
        tag for key, tag in (added | split_tags(dropped)).items() if key not in kept and key not in removed
    ]
    end = 1 + max((at for field, at in current.items() if field.startswith(TAG)), default=-1)
    return {TAG + tag: DROP for tag in dropped} | tag_fields(new, end)


def _derived(values: Values) -> set[tuple[str, str, str]]:
    """The evidence that an item's paths and commit imply: relationship, type and locator."""
    implied = {
        ("supports", "file", path) for path in normal_paths(values.get("affectedPaths")) if path.strip()
    }
    if (values.get("sourceCommit") or "").strip():
        implied.add(("derived_from", "commit", values["sourceCommit"]))
    return implied


def _evidence_changes(write: Write, old: Values, new: Values) -> Values:
    before, after = _derived(old), _derived(new)
    changes: Values = {}
    if before == after:
        return changes
    for relationship, evidence in evidence_of(write.txn, old):
        claim = (relationship, evidence.type, evidence.locator)
        if claim in before and claim not in after and evidence.excerpt is None and evidence.metadata is None:
            changes[link_field(relationship, evidence.id)] = DROP
        elif claim in after:
            before.add(claim)
    for relationship, kind, locator in sorted(after - before):
        evidence = Evidence(write.project.host.new_id(), kind, locator, None, None, write.now, None)
        changes[link_field(relationship, evidence.id)] = put_evidence(write.txn, evidence)
    return changes


def adds_nothing(changes: Values, held: Values) -> bool:
    return split_tags(tags_of(changes)).keys() <= split_tags(tags_of(held)).keys() and all(
        field.startswith(TAG) or value in (None, [], held.get(field)) for field, value in changes.items()
    )


def changes_for_new(given: Mapping[str, Any]) -> Values:
    stated = {name: value for name, value in given.items() if value is not None}
    return changes_for(dict.fromkeys(("title", "content", "category")) | stated, _NEW_ITEM)


def citation_changes(write: Write, item_id: str, current: Values, citing: Citing | None) -> Values:
    if not citing:
        return {}
    from knowlvcs.store.citing import links_for

    return links_for(write, item_id, current, citing)


def create(write: Write, history: OpenHistory, changes: Values, citing: Citing | None = None) -> Located:
    key = ITEMS + (item_id := write.project.host.new_id())
    changes = changes | citation_changes(write, item_id, {}, citing)
    values = _NEW_ITEM | {field: value for field, value in changes.items() if value is not None}
    record = new_record(values | _evidence_changes(write, {}, values), write.stamp(None))
    write.put(history, key, None, record)
    return Located(history, key, record)


def apply(write: Write, located: Located, changes: Values) -> Record:
    """Write what differs. A field in conflict is written even so, which ends the conflict."""
    record = located.record
    current, contested = visible(record), record.conflicts()
    changes = {
        field: value for field, value in changes.items() if current.get(field) != value or field in contested
    }
    if not changes:
        return record
    changes |= _evidence_changes(write, current, current | changes)
    written = edit(record, changes, write.stamp(record))
    write.put(located.history, located.key, record, written)
    return written


def retire(write: Write, old: Located | None, successor: Located) -> list[Item]:
    """The old item, if this has changed it."""
    if old is None:
        return []
    if old.history.travels and not successor.history.travels:
        raise InvalidInputError(
            "A private item cannot supersede a shared one, which would then name it.",
            Message("Share it first, or store it without ", Option("local"), "."),
        )
    record = apply(write, old, {"status": ["superseded", successor.id]})
    return [] if record is old.record else [item_of(old.id, record)]


def check_unchanged(seen: Item, now: Item, given: Mapping[str, Any]) -> None:
    """A write replaces only what its writer saw."""
    before, after = seen.to_json(), now.to_json()
    for name, value in given.items():
        is_newly_contested = name in now.conflicted and name not in seen.conflicted
        if is_newly_contested or after.get(name) not in (before.get(name), value):
            raise FieldError(
                name, "was changed by someone else meanwhile", "Nothing was saved. Edit it again."
            )


def share(write: Write, located: Located) -> Record:
    """Move the current version to the shared history, under the same id. Earlier ones stay private."""
    if located.history.travels:
        raise InvalidInputError(f"{located.id} is shared already.")
    key, values = located.key, restorable(located.record)
    for _, evidence in evidence_of(write.txn, values):
        write.screen.check(evidence.written())
    status, successor = values["status"]
    if successor and not write.shared.state.record(ITEMS + successor):  # It would name a private item.
        values["status"] = [status, None]
    # There is a shared record only if the item was shared before, and that was undone.
    if before := write.shared.state.record(key):
        record = edit(before, differences(restorable(before), values), write.stamp(before))
    else:
        record = structs.replace(new_record(values, write.stamp(None)), created_at=located.record.created_at)
    write.put(write.shared, key, before, record)
    gone = edit(located.record, {EXISTS: False}, write.stamp(located.record), MOVED)
    write.stage(located.history, key, located.record, gone)
    return record
