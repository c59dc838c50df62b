"""Storing, changing and forgetting items. Fields are named as Knowl names them."""

from collections.abc import Mapping, Sequence
from typing import Any

from msgspec import Struct

from knowlvcs.errors import InvalidInputError
from knowlvcs.knowledge import fields
from knowlvcs.knowledge.edits import edit, is_live, visible
from knowlvcs.knowledge.evidence import Evidence, evidence_of, link_field, put_evidence
from knowlvcs.knowledge.fields import EXISTS, TAG, FieldError, Values, tag_fields, tags_of
from knowlvcs.knowledge.item import Item, item_of, normal_paths
from knowlvcs.knowledge.keys import ITEMS, ItemId
from knowlvcs.knowledge.record import DROP, Record, new_record
from knowlvcs.knowledge.tags import split_tags
from knowlvcs.objects import codec
from knowlvcs.projections.index_feed import fingerprint
from knowlvcs.store.indexes import with_index
from knowlvcs.store.project import Project
from knowlvcs.store.seam import Write, writing
from knowlvcs.store.views import History, Located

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


class Outcome(Struct, frozen=True):
    """The item after a write, and any other that the write retired.

    `changed` is false when the write would have added nothing.
    """

    item: Item
    changed: bool
    private: bool
    retired: Sequence[Item] = ()


def _changes(given: Mapping[str, Any], current: Values) -> Values:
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
        changes["status"] = [
            clean["status"],
            current["status"][1] if clean["status"] == "superseded" else None,
        ]
    if "tags" in clean:
        changes |= _retag(current, clean["tags"] or [], tags_of(current))
    if not clean.keys().isdisjoint(_CONFLICT_FIELDS):
        old = dict(zip(_CONFLICT_FIELDS, current.get("conflict") or (None, None, False), strict=True))
        key, scope, exclusive = (clean.get(name, old[name]) for name in _CONFLICT_FIELDS)
        if key is not None or scope is not None or exclusive:
            fields.check_text(key, "conflictKey")
        changes["conflict"] = [key, scope, exclusive or False] if key else None
    fields.check_values({name: value for name, value in changes.items() if value is not DROP})
    return changes


def _retag(current: Values, add: Sequence[str], remove: Sequence[str]) -> Values:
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


def _adds_nothing(changes: Values, held: Values) -> bool:
    return split_tags(tags_of(changes)).keys() <= split_tags(tags_of(held)).keys() and all(
        field.startswith(TAG) or value in (None, [], held.get(field)) for field, value in changes.items()
    )


def _find_repeat(write: Write, changes: Values, private: bool) -> Located | None:
    """An active item that already says all this. A private one does not stand in for a shared one."""
    for item_id, is_private in with_index(
        write.project, lambda index: index.with_fingerprint(fingerprint(changes))
    ):
        history = write.history(is_private)
        record = history.state.record(ITEMS + item_id)
        if record and is_live(record) and (private or not is_private):
            held = visible(record)
            if held["status"][0] == "active" and _adds_nothing(changes, held):
                return Located(history, ITEMS + item_id, record)
    return None


def store(
    project: Project,
    given: Mapping[str, Any],
    *,
    supersedes: str | None = None,
    private: bool = False,
    operation: str = "store",
    allow_secret: bool = False,
) -> Outcome:
    stated = {name: value for name, value in given.items() if value is not None}
    changes = _changes(dict.fromkeys(("title", "content", "category")) | stated, _NEW_ITEM)
    with writing(project, operation, allow_secret=allow_secret) as write:
        replaced = write.find(supersedes) if supersedes is not None else None
        if repeat := _find_repeat(write, changes, private):
            other = replaced if replaced and replaced.key != repeat.key else None
            retired = _retire(write, other, repeat.id, repeat.history)
            return Outcome(repeat.item(), False, repeat.history.private, retired)
        item_id, history = ItemId(project.host.new_id()), write.history(private)
        values = _NEW_ITEM | {field: value for field, value in changes.items() if value is not None}
        record = new_record(values | _evidence_changes(write, {}, values), write.stamp(None))
        write.put(history, ITEMS + item_id, None, record)
        retired = _retire(write, replaced, item_id, history)
    return Outcome(item_of(item_id, record), True, private, retired)


def _apply(write: Write, located: Located, changes: Values) -> Record:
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


def _retire(write: Write, old: Located | None, successor: ItemId, successor_history: History) -> list[Item]:
    """The old item, if this has changed it."""
    if old is None:
        return []
    if successor_history.private and not old.history.private:
        raise InvalidInputError(
            "A private item cannot supersede a shared one, which would then name it.",
            "Share it first, or store it without --local.",
        )
    record = _apply(write, old, {"status": ["superseded", successor]})
    return [] if record is old.record else [item_of(old.id, record)]


def _check_unchanged(seen: Item, now: Item, given: Mapping[str, Any]) -> None:
    """A write replaces only what its writer saw."""
    before, after = seen.to_json(), now.to_json()
    for name, value in given.items():
        is_newly_contested = name in now.conflicted and name not in seen.conflicted
        if is_newly_contested or after.get(name) not in (before.get(name), value):
            raise FieldError(
                name, "was changed by someone else meanwhile", "Nothing was saved. Edit it again."
            )


def update(
    project: Project,
    item_id: str,
    given: Mapping[str, Any],
    *,
    tag: Sequence[str] = (),
    untag: Sequence[str] = (),
    supersedes: str | None = None,
    seen: Item | None = None,
    operation: str = "update",
    allow_secret: bool = False,
) -> Outcome:
    """Change the given fields. None clears one, and `tags` replaces all the tags.

    With `seen`, it refuses to change a field that is no longer as it was there.
    """
    for name in (*tag, *untag):
        fields.check_text(name, "tags")
    with writing(project, operation, allow_secret=allow_secret) as write:
        located = write.find(item_id)
        if seen:
            _check_unchanged(seen, located.item(), given)
        current = visible(located.record)
        record = _apply(write, located, _changes(given, current) | _retag(current, tag, untag))
        replaced = write.find(supersedes) if supersedes is not None else None
        retired = _retire(write, replaced, located.id, located.history)
    changed = record is not located.record or bool(retired)
    return Outcome(item_of(located.id, record), changed, located.history.private, retired)


def supersede(project: Project, old_id: str, new_id: str) -> Outcome:
    """Retire one item in favour of another, and return the retired one."""
    with writing(project, "supersede") as write:
        old, new = write.find(old_id), write.find(new_id)
        retired = _retire(write, old, new.id, new.history)
    return Outcome(retired[0] if retired else old.item(), bool(retired), old.history.private)


def forget(project: Project, item_id: str, reason: str | None = None, *, allow_secret: bool = False) -> Item:
    """Delete an item, and return it as it was. `reason` stays in the local forget log."""
    with writing(project, "forget", allow_secret=allow_secret) as write:
        fields.check_optional_text(reason, "reason")
        write.screen.check({"reason": reason})
        located = write.find(item_id)
        deleted = edit(located.record, {EXISTS: False}, write.stamp(located.record))
        write.stage(located.history, located.key, located.record, deleted, reason or "Forgotten on request.")
    return located.item()
