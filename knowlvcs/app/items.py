"""store, update, supersede, share and forget. Fields are named as Knowl names them."""

from collections.abc import Mapping, Sequence

from knowlvcs.app.terms import camel_case
from knowlvcs.app.writing import writing
from knowlvcs.knowledge import fields
from knowlvcs.knowledge.edits import edit, is_live, visible
from knowlvcs.knowledge.fields import EXISTS, Values
from knowlvcs.knowledge.item import Item, item_of
from knowlvcs.knowledge.keys import ITEMS
from knowlvcs.projections.indexes import with_index
from knowlvcs.projections.search.index_feed import fingerprint
from knowlvcs.projections.search.scope import Listed, consult
from knowlvcs.projections.search.similar import similar
from knowlvcs.refs.names import HISTORIES, SHARED_HISTORY, History
from knowlvcs.results import Json, Result
from knowlvcs.store import editing
from knowlvcs.store.project import Project
from knowlvcs.store.seam import Write
from knowlvcs.store.view import Located


class Outcome(Result, frozen=True):
    """The item after a write. `changed` is false when the write would have added nothing.

    `retired` has any other item that the write retired, and `similar` those that say much the same.
    """

    item: Item
    changed: bool
    local: bool
    retired: Sequence[Item] = ()
    similar: Sequence[Item] = ()

    def others(self) -> Json:
        lists = {"retired": self.retired, "similar": self.similar}
        return {
            name: [{"id": one.id, "title": one.title} for one in items]
            for name, items in lists.items()
            if items
        }

    def to_json(self) -> Json:
        return Listed(self.item, self.local).to_json() | self.others()


class Forgotten(Result, frozen=True):
    id: str
    title: str
    forgotten: bool = True


def fields_among(arguments: Mapping[str, object], **overrides: object) -> Json:
    """Pick the item's fields out of a front end's arguments. One that is None was not given."""
    named = {camel_case(name): value for name, value in {**arguments, **overrides}.items()}
    return {name: value for name, value in named.items() if name in editing.WRITABLE and value is not None}


def _find_repeat(write: Write, changes: Values, history: History) -> Located | None:
    """An active item that already says all this. A private one does not stand in for a shared one."""
    alike = with_index(write.project, lambda index: index.with_fingerprint(fingerprint(changes)))
    for item_id, number in alike:
        holder = write.open(HISTORIES[number])
        record = holder.state.record(ITEMS + item_id)
        if record and is_live(record) and (holder.travels or not history.travels):
            held = visible(record)
            if held["status"][0] == "active" and editing.adds_nothing(changes, held):
                return Located(holder, ITEMS + item_id, record)
    return None


def store(
    project: Project,
    given: Json,
    *,
    supersedes: str | None = None,
    history: History = SHARED_HISTORY,
    operation: str = "store",
    allow_secret: bool = False,
    find_similar: bool = False,
) -> Outcome:
    changes = editing.changes_for_new(given)
    with writing(project, operation, allow_secret=allow_secret) as write:
        replaced = write.find(supersedes) if supersedes is not None else None
        repeat = _find_repeat(write, changes, history)
        located = repeat or editing.create(write, write.open(history), changes)
        retired = editing.retire(write, replaced, located) if replaced and replaced.key != located.key else []
    item = located.item()
    alike = consult(project, lambda scope: similar(scope, item)) if find_similar and not repeat else []
    return Outcome(item, not repeat, not located.history.travels, retired, alike)


def update(
    project: Project,
    item_id: str,
    given: Json,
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
            editing.check_unchanged(seen, located.item(), given)
        current = visible(located.record)
        record = editing.apply(
            write, located, editing.changes_for(given, current) | editing.retag(current, tag, untag)
        )
        retired = editing.retire(write, write.find(supersedes), located) if supersedes is not None else []
    changed = record is not located.record or bool(retired)
    return Outcome(item_of(located.id, record), changed, not located.history.travels, retired)


def supersede(project: Project, old_id: str, new_id: str) -> Outcome:
    """Retire one item in favour of another, and return the retired one."""
    with writing(project, "supersede") as write:
        old = write.find(old_id)
        retired = editing.retire(write, old, write.find(new_id))
    return Outcome(retired[0] if retired else old.item(), bool(retired), not old.history.travels)


def share(project: Project, item_id: str, *, allow_secret: bool = False) -> Item:
    with writing(project, "share", allow_secret=allow_secret) as write:
        located = write.find(item_id)
        return item_of(located.id, editing.share(write, located))


def forget(
    project: Project, item_id: str, reason: str | None = None, *, allow_secret: bool = False
) -> Forgotten:
    """Delete an item. `reason` stays in the local forget log."""
    with writing(project, "forget", allow_secret=allow_secret) as write:
        fields.check_optional_text(reason, "reason")
        write.screen.check({"reason": reason})
        located = write.find(item_id)
        deleted = edit(located.record, {EXISTS: False}, write.stamp(located.record))
        write.stage(located.history, located.key, located.record, deleted, reason or "Forgotten on request.")
    return Forgotten(located.id, located.record.values["title"])
