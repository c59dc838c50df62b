"""Listing what two histories disagree on, and ending a disagreement."""

from collections.abc import Iterator
from typing import Any

from knowlvcs.app.writing import writing
from knowlvcs.errors import InvalidInputError, NotFoundError
from knowlvcs.hints import see
from knowlvcs.history.blame import Attributed
from knowlvcs.history.diff import shown_value
from knowlvcs.history.timeline import writers
from knowlvcs.knowledge.edits import edit
from knowlvcs.knowledge.fields import PACKAGE, check_choice, label
from knowlvcs.knowledge.keys import ITEMS, name_in
from knowlvcs.knowledge.record import Record
from knowlvcs.knowledge.skill import read_skill
from knowlvcs.objects.envelope import Objects
from knowlvcs.projections.indexes import with_index
from knowlvcs.projections.search.broken_rules import BrokenRule, broken_in
from knowlvcs.results import Json, Result
from knowlvcs.store.project import Project
from knowlvcs.store.view import View

__all__ = ["BrokenRule", "Conflict", "Resolved", "list_conflicts", "resolve"]


def _rivals(record: Record, field: str) -> list[tuple[str, Any]]:
    """The current write, then the latest write of each other value."""
    rivals = [(record.stamp_of(field), record.values[field])]
    for stamp, value in sorted(record.losers[field].items(), reverse=True):
        if all(value != known for _, known in rivals):
            rivals.append((stamp, value))
    return rivals


def _shown(objects: Objects, field: str, rivals: list[Any]) -> list[Any]:
    """The rival values as they are shown. A skill's also hold each differing file's text, or None if binary."""
    shown = [shown_value(objects, field, value) for value in rivals]
    if field == PACKAGE:
        sides = [read_skill(objects, package) for package in rivals]
        for value, files in zip(shown, sides, strict=True):
            value["differing"] = {f.path: f.text() for f in files if not all(f in side for side in sides)}
    return shown


class Conflict(Result, frozen=True):
    """A field of an item or skill that two people changed at once."""

    kind: str
    id: str
    title: str | None
    field: str
    current: Attributed
    others: list[Attributed]


def _conflicts(project: Project, view: View, key: str) -> Iterator[Conflict]:
    if not (record := view.shared.state.record(key)):
        return
    rivals = {field: _rivals(record, field) for field in record.conflicts()}
    commits = writers(
        project, view.shared, key, {(field, stamp) for field in rivals for stamp, _ in rivals[field]}
    )
    for field, writes in rivals.items():
        values = _shown(view.txn, field, [value for _, value in writes])
        current, *others = (
            Attributed.of(value, *commits[field, stamp])
            for (stamp, _), value in zip(writes, values, strict=True)
        )
        kind = "item" if key.startswith(ITEMS) else "skill"
        yield Conflict(kind, name_in(key), record.values.get("title"), label(field), current, others)


def list_conflicts(project: Project) -> list[Conflict | BrokenRule]:
    keys, broken = with_index(project, lambda index: (index.conflicted_keys(), broken_in(index)))
    with project.read() as view:
        return [*(entry for key in keys for entry in _conflicts(project, view, key)), *broken]


class Resolved(Result, frozen=True):
    """`kept` has the chosen value of each field, and `remaining` the fields that are still in conflict."""

    id: str
    title: str | None
    kept: Json
    remaining: list[str]


def resolve(project: Project, name: str, keep: str, field: str | None = None) -> Resolved:
    """Write the chosen value over all the rival ones. Of several others, `other` is the latest."""
    check_choice(keep, "keep", ("current", "other"))
    with writing(project, "resolve") as write:
        located = write.find_item_or_skill(name)
        record, shown = located.record, name_in(located.key)
        if not (contested := record.conflicts()):
            raise NotFoundError(f"{shown} has no conflict.", see("conflicts"))
        if not (chosen := [name for name in contested if field in (None, label(name))]):
            raise InvalidInputError(
                f"{shown} has no conflict in {field}.", f"Its conflicts: {', '.join(map(label, contested))}."
            )
        changes = {name: _rivals(record, name)[keep == "other"][1] for name in chosen}
        resolved = edit(record, changes, write.stamp(record))
        write.stage(located.history, located.key, record, resolved, "A conflict was resolved by deleting it.")
        write.hold_to_invariants(located.history, located.key, record, resolved)
        kept = {label(name): shown_value(write.txn, name, value) for name, value in changes.items()}
    return Resolved(shown, resolved.values.get("title"), kept, list(map(label, resolved.conflicts())))
