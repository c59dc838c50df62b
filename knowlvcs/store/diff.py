"""What differs between two revisions, field by field."""

from collections.abc import Iterator
from typing import Any

from knowlvcs.knowledge.changes import in_field_order, summarise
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
from knowlvcs.knowledge.keys import ITEMS
from knowlvcs.knowledge.record import Record
from knowlvcs.knowledge.skill import read_skill
from knowlvcs.knowledge.state import State
from knowlvcs.objects.commit import read_commit
from knowlvcs.objects.envelope import Objects, id_of, short
from knowlvcs.refs.revisions import split_range
from knowlvcs.store.log import Log, Selection, Step, steps
from knowlvcs.store.moments import state_at
from knowlvcs.store.project import Project
from knowlvcs.store.views import History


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


def _shown(objects: Objects, record: Record | None) -> dict[str, Any]:
    if record is None or not is_live(record):
        return {}
    values = visible(record)
    if PACKAGE in values:
        return dict(_files(objects, values))
    plain = (field for field in values if not field.startswith(MEMBERS) and field not in (EXISTS, EMPTY_TAGS))
    evidence = [f"{link} {found.type} {found.locator}" for link, found in evidence_of(objects, values)]
    shown = {label(field): shown_value(objects, field, values[field]) for field in plain}
    return shown | {"tags": tags_of(values) or None, "evidence": evidence or None}


def _group(field: str) -> str:
    if field in CONTENT_FIELDS or field.startswith("file "):
        return "content"
    return "lifecycle" if field in LIFECYCLE_FIELDS else "attributes"


def patch(objects: Objects, step: Step) -> dict[str, Any]:
    """A change's summary, with each field's value before and after."""
    summary, old, new = step
    before, after = _shown(objects, old), _shown(objects, new)
    changed = in_field_order(
        {name for name in before.keys() | after.keys() if before.get(name) != after.get(name)}
    )
    fields = [
        {"field": name, "group": _group(name), "before": before.get(name), "after": after.get(name)}
        for name in changed
    ]
    return {**summary.to_json(), "diff": fields}


def patches(old: State, new: State, only: str | None = None) -> Iterator[dict[str, Any]]:
    """Each change that a reader would see, of all keys or of one."""
    found = (
        patch(new.objects, (summarise(key, before, after), before, after))
        for key, before, after in new.changes_since(old.root, only or "")
        if only in (None, key)
    )
    return (change for change in found if change["diff"])


def rivals_patch(objects: Objects, record: Record) -> list[dict[str, Any]]:
    """Each losing value of a record, as a change from the current one."""
    return [
        {
            "field": label(field),
            "group": "conflict",
            "before": shown_value(objects, field, record.values[field]),
            "after": shown_value(objects, field, value),
        }
        for field in record.conflicts()
        for _, value in sorted(record.losers[field].items())
        if value != record.values[field]
    ]


def diff(
    project: Project, history: History, start: str | None, end: str | None, only: str | None = None
) -> Iterator[dict[str, Any]]:
    """From `start` to `end`, or to the head. With neither, the last change: of the key `only`, if given."""
    if start is not None and end is None and ".." in start:
        start, end = split_range(start)
    if start is None and only is not None:
        last = next(iter(Log(project, history, Selection(key=only))), None)
        return (patch(history.txn, step) for step in (steps(history, last.commit, only) if last else ()))
    if start is None and history.head and read_commit(history.txn, history.head).parents:
        start = "HEAD~1"
    old = history.state_at(None) if start is None else state_at(project, history, start, only or ITEMS)
    new = history.state if end is None else state_at(project, history, end, only or ITEMS)
    return patches(old, new, only)
