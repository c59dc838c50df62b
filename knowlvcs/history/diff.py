"""What differs between two versions of a record, field by field."""

from collections.abc import Iterator
from typing import Any

from msgspec import structs

from knowlvcs.checkout.citations import locating
from knowlvcs.knowledge import paths
from knowlvcs.knowledge.changes import FieldChange, Summary, in_field_order, summarise
from knowlvcs.knowledge.citations import Anchor, anchors_of
from knowlvcs.knowledge.edits import is_live, visible
from knowlvcs.knowledge.evidence import evidence_of
from knowlvcs.knowledge.fields import (
    CONTENT_FIELDS,
    EMPTY_TAGS,
    EXISTS,
    LIFECYCLE_FIELDS,
    MEMBERS,
    PACKAGE,
    Values,
    label,
    tags_of,
)
from knowlvcs.knowledge.record import Record
from knowlvcs.knowledge.skill import read_skill
from knowlvcs.knowledge.state import State
from knowlvcs.objects.envelope import Objects, id_of, short
from knowlvcs.results import Json

# What happened to a key, with its records before and after unless it has been erased.
Step = tuple[Summary, Record | None, Record | None]


def shown_value(objects: Objects, field: str, value: Any) -> Any:
    """A field's value as JSON that a person can read."""
    if field == "status":
        return f"{value[0]} by {value[1]}" if value[1] else value[0]
    if field == "conflict" and value:
        return {"key": value[0], "scope": value[1], "exclusive": value[2]}
    if field == PACKAGE:
        return {"id": short(value), "files": [file.path for file in read_skill(objects, value)]}
    return value


def _files(objects: Objects, values: Values) -> Iterator[tuple[str, Any]]:
    for file in read_skill(objects, values[PACKAGE]):
        text = file.text()
        yield f"file {file.path}", f"(binary {short(id_of(file.data))})" if text is None else text
        yield f"executable {file.path}", file.executable or None


def _citation(anchor: Anchor) -> str:
    """The hash shows a change to a long text that its excerpt does not."""
    return f"{paths.label(anchor['path'], locating.cited_lines(anchor))} ({anchor['hash'][:8]})\n{anchor['excerpt']}"


def _shown(objects: Objects, record: Record | None) -> Json:
    if record is None or not is_live(record):
        return {}
    values = visible(record)
    if PACKAGE in values:
        return dict(_files(objects, values))
    plain = (field for field in values if not field.startswith(MEMBERS) and field not in (EXISTS, EMPTY_TAGS))
    evidence = [f"{link} {found.type} {found.locator}" for link, found in evidence_of(objects, values)]
    shown = {label(field): shown_value(objects, field, values[field]) for field in plain}
    cited = "\n".join(map(_citation, anchors_of(objects, values).values()))
    return shown | {"tags": tags_of(values) or None, "evidence": evidence or None, "citations": cited or None}


def _group(field: str) -> str:
    if field in CONTENT_FIELDS or field.startswith("file "):
        return "content"
    return "lifecycle" if field in LIFECYCLE_FIELDS else "attributes"


def patch(objects: Objects, step: Step) -> Summary:
    """A change's summary, with each field's value before and after."""
    summary, old, new = step
    before, after = _shown(objects, old), _shown(objects, new)
    changed = in_field_order(
        {name for name in before.keys() | after.keys() if before.get(name) != after.get(name)}
    )
    fields = [FieldChange(name, _group(name), before.get(name), after.get(name)) for name in changed]
    return structs.replace(summary, diff=fields)


def patches(old: State, new: State, only: str | None = None) -> Iterator[Summary]:
    """Each change that a reader would see, of all keys or of one."""
    found = (
        patch(new.objects, (summarise(key, before, after), before, after))
        for key, before, after in new.changes_since(old.root, only or "")
        if only in (None, key)
    )
    return (change for change in found if change.diff)


def rivals_patch(objects: Objects, record: Record) -> list[FieldChange]:
    """Each losing value of a record, as a change from the current one."""
    return [
        FieldChange(
            label(field),
            "conflict",
            *(shown_value(objects, field, one) for one in (record.values[field], value)),
        )
        for field in record.conflicts()
        for _, value in sorted(record.losers[field].items())
        if value != record.values[field]
    ]
