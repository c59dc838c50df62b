"""Publishing a private item."""

from msgspec import structs

from knowlvcs.errors import InvalidInputError
from knowlvcs.knowledge.edits import edit, restorable
from knowlvcs.knowledge.fields import EXISTS
from knowlvcs.knowledge.item import Item, item_of
from knowlvcs.knowledge.keys import ITEMS
from knowlvcs.knowledge.record import differences, new_record
from knowlvcs.store.project import Project
from knowlvcs.store.seam import writing
from knowlvcs.store.views import MOVED


def share(project: Project, item_id: str, *, allow_secret: bool = False) -> Item:
    """Move the current version to the shared history, under the same id. Earlier ones stay private."""
    with writing(project, "share", allow_secret=allow_secret) as write:
        located = write.find(item_id)
        if not located.history.private:
            raise InvalidInputError(f"{located.id} is shared already.")
        key, values = located.key, restorable(located.record)
        status, successor = values["status"]
        if successor and not write.shared.state.record(ITEMS + successor):  # It would name a private item.
            values["status"] = [status, None]
        # There is a shared record only if the item was shared before, and that was undone.
        if before := write.shared.state.record(key):
            record = edit(before, differences(restorable(before), values), write.stamp(before))
        else:
            record = structs.replace(
                new_record(values, write.stamp(None)), created_at=located.record.created_at
            )
        write.put(write.shared, key, before, record)
        gone = edit(located.record, {EXISTS: False}, write.stamp(located.record), MOVED)
        write.stage(write.private, key, located.record, gone)
    return item_of(located.id, record)
