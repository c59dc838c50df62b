"""What it takes to reverse one step of one record, while all that others wrote stays."""

from collections.abc import Callable
from contextlib import suppress
from functools import cached_property

from knowlvcs.errors import KnowlError
from knowlvcs.history.timeline import Version, versions
from knowlvcs.knowledge.changes import has_version
from knowlvcs.knowledge.edits import applying_mark, edit, is_compressed, is_live, restorable
from knowlvcs.knowledge.fields import EXISTS, MARKS, MEMBERS, PROSE_FIELDS, PRUNE, TAG, Values, check_values
from knowlvcs.knowledge.record import (
    DROP,
    Record,
    Writes,
    current_stamp,
    differences,
    later_stamp,
    overwrite,
    with_writes,
)
from knowlvcs.refs.ancestry import holds
from knowlvcs.store.merge.texts import TEXT_MERGE
from knowlvcs.store.project import Project
from knowlvcs.store.view import OpenHistory


def _same(field: str, one: Values, other: Values) -> bool:
    return (field in one) == (field in other) if field.startswith(TAG) else one.get(field) == other.get(field)


def _by_value(before: Record | None, after: Record, current: Record) -> tuple[Values | None, set[str]]:
    """The changes that take back one step (None for no write), and the fields changed since."""
    made, now = restorable(after), restorable(current)
    if before is None or not is_live(before):
        if not (made[EXISTS] and now[EXISTS]):
            return None, set()
        since = {field for field in made.keys() | now.keys() if not _same(field, made, now)}
        # A step that revived an item may have changed it too. Its last version must be the old one again.
        earlier = differences(made, restorable(before)) if before and has_version(before) else {}
        return None if since else {**earlier, EXISTS: False}, since
    if made[EXISTS] and not now[EXISTS]:
        return None, {EXISTS}
    old = restorable(before)
    wanted = {field: value for field, value in differences(made, old).items() if not _same(field, old, now)}
    changes = {field: value for field, value in wanted.items() if _same(field, made, now)}
    expands = is_compressed(current) and is_compressed(after) and not is_compressed(before)
    return changes if changes or expands else None, wanted.keys() - changes.keys()


class Reversal:
    """A step took a record from `before` to `after`, and it is now `current`."""

    def __init__(
        self,
        project: Project,
        history: OpenHistory,
        key: str,
        before: Record | None,
        after: Record,
        current: Record,
    ) -> None:
        self._project, self._history, self._key = project, history, key
        self._before, self._after, self._current = before, after, current

    @cached_property
    def _versions(self) -> list[Version]:
        return list(versions(self._project, self._history, self._key))

    def _had_seen(self, field: str, rival: str, earlier: str, value: object) -> bool:
        """Whether the maker of one write had seen another, or a copy of it from a file."""
        if not any(rival in version.after.writes(field) for version in self._versions):
            # This same revert has just brought it back, under a new stamp.
            said = self._current.writes(field)[rival]
            recorded = (write for version in self._versions for write in version.after.writes(field).items())
            rival = max((stamp for stamp, held in recorded if held == said), default=rival)
        for version in self._versions:
            held = version.before.writes(field) if version.before else {}
            if rival in version.after.writes(field) and rival not in held:
                makers = (other for other in self._versions if earlier in other.after.writes(field))
                return (field != EXISTS and value in held.values()) or any(
                    holds(self._history.txn, version.commit.id, maker.commit.id) for maker in makers
                )
        return False

    def _without_step(self, field: str, stamp: str) -> Writes | None:
        """A field's writes less the step's, with those that the step replaced. None leaves it to the values."""
        old = self._before.writes(field) if self._before else {}
        new, live = self._after.writes(field), self._current.writes(field)
        made = {held: value for held, value in new.items() if held not in old}
        own = made.keys() & live.keys()
        # A pull's policy or an undo may have restamped it.
        if not own and (field != EXISTS or len(live) == 1):
            own = {held for held, value in live.items() if held not in new and value in made.values()}
        if made and not own:
            return None
        rest = {held: value for held, value in live.items() if held not in own}
        back: list[object] = []  # The one that was current comes first.
        for earlier, value in sorted(old.items(), reverse=True):
            is_lost = earlier not in new and value not in (*rest.values(), *back)
            if is_lost and not any(
                self._had_seen(field, held, earlier, value) for held in rest.keys() - old.keys()
            ):
                back.append(value)
        if back and max(old) in rest:
            back.insert(0, rest.pop(max(old)))
        if not (own or back) or not (rest or back or field.startswith(MEMBERS)):
            return None
        return rest | {later_stamp(stamp, steps): value for steps, value in enumerate(reversed(back))}

    def _contested(self, stamp: str) -> dict[str, Writes]:
        """A value cannot tell whose write it is, so a field with several live writes goes by its stamps."""
        before, after, current = self._before, self._after, self._current
        if before and has_version(before):
            fields = (current.losers.keys() | before.losers.keys()) - set(MARKS)
        else:
            fields = current.losers.keys() & {EXISTS} - after.losers.keys()
        if before and all(all(record.writes(EXISTS).values()) for record in (before, after, current)):
            fields -= {EXISTS}  # Nobody deleted it, so there is nothing to take back here.
        found = {field: self._without_step(field, stamp) for field in sorted(fields)}
        return {field: writes for field, writes in found.items() if writes is not None}

    def _unmerged(self, fields: set[str]) -> Values:
        """The texts without the step's lines, where those have since been merged with somebody else's."""
        texts: Values = {}
        if not (self._before and is_live(self._before) and is_live(self._current)):
            return texts
        for field in fields.intersection(PROSE_FIELDS) - self._current.losers.keys():
            sides = [record.values[field] for record in (self._current, self._after, self._before)]
            if None not in sides and any(self._merges(version, field) for version in self._versions):
                from knowlvcs.checkout.line_merge import merge_lines

                with suppress(KnowlError):
                    text, is_clean = merge_lines(*sides)
                    check_values({field: text})
                    if is_clean:
                        texts[field] = text
        return texts

    def _merges(self, version: Version, field: str) -> bool:
        """Whether a pull or a person joined the field's rival texts in this version, after the step."""
        rivals = version.before.writes(field).values() if version.before else ()
        is_new = version.commit.operation == "resolve" and version.after.values.get(field) not in rivals
        is_merge = len(rivals) > 1 and (is_new or version.commit.operation == TEXT_MERGE)
        return is_merge and version.after.stamp_of(field) > self._after.stamp_of(field)

    def record(self, new_stamp: Callable[[], str]) -> tuple[Record | None, set[str]]:
        """The record with the step taken back, if any of it can be, and the fields that changed again since."""
        before, after, current = self._before, self._after, self._current
        changes, since = _by_value(before, after, current)
        if since and (texts := self._unmerged(since)):
            since -= texts.keys()
            if texts := {field: text for field, text in texts.items() if text != current.values[field]}:
                changes = (changes or {}) | texts
        was_pruned = before and applying_mark(before, PRUNE)
        pruned = PRUNE in current.values and PRUNE in after.values and not was_pruned
        if changes is None and not (pruned or current.losers or (before and before.losers)):
            return None, since
        stamp = new_stamp()
        contested = self._contested(stamp)
        if changes is None and not contested:
            return overwrite(current, {PRUNE: DROP}, stamp) if pruned else None, since
        changes = {field: value for field, value in (changes or {}).items() if field not in contested}
        if existence := contested.get(EXISTS):
            changes[EXISTS] = existence[current_stamp(EXISTS, existence)]
        stamp = max([stamp, *(held for writes in contested.values() for held in writes)])
        record = edit(current, {EXISTS: is_live(current), **changes}, stamp, "rewound")
        if not (contested or current.losers):
            return record, since
        if not existence:  # Somebody else's deletion, or their edit of a deleted item, stays in conflict.
            rivals = current.losers.get(EXISTS, {}).items()
            others = {held: value for held, value in rivals if value != current.values[EXISTS]}
            contested[EXISTS] = {**others, **record.writes(EXISTS)}
        return with_writes(record, record.all_writes() | contested), since - contested.keys()
