"""Making the record of a file's item, with its parts. It needs no open store, so that a helper process can do it."""

from knowlvcs.exchange.jsonl.records import FileItem
from knowlvcs.knowledge.assertions import put_rows, stored_rows
from knowlvcs.knowledge.evidence import Evidence, put_evidence
from knowlvcs.knowledge.fields import TAG, Values
from knowlvcs.knowledge.keys import BLOB
from knowlvcs.knowledge.record import Record, file_stamp, files_of_new
from knowlvcs.knowledge.secrets.screen import SecretScreen
from knowlvcs.knowledge.storage import Records
from knowlvcs.knowledge.timeline import written_once
from knowlvcs.objects import codec
from knowlvcs.objects.envelope import ObjectId, Objects

_HANDOFF_TAG = TAG + "pending_handoff"


def is_handoff(values: Values) -> bool:
    """A handoff is one machine's note to its next session, with that machine's paths, so it is kept private."""
    return _HANDOFF_TAG in values and values["category"] == "state"


def stamped_bytes(item: FileItem, values: Values) -> bytes:
    return codec.canonical([item.id, item.version, item.created_at, values])


def is_as_imported(held: Record, item: FileItem) -> bool:
    """Whether the item is here as this file gave it. Its stamp is its hash, so the text need not be read."""
    return (
        not item.evidence
        and written_once(held)
        and held.stamp == file_stamp(item.updated_at, stamped_bytes(item, item.values))
    )


class RecordMaker:
    """Screens what is new in an item, and puts its evidence and assertions among the `objects`."""

    def __init__(self, objects: Objects, storage: Records, screen: SecretScreen) -> None:
        self._objects, self._storage, self._screen = objects, storage, screen

    def link(self, field: str, evidence: Evidence, held: Values) -> ObjectId:
        if field not in held:
            self._screen.check(evidence.written(f"The evidence {evidence.id}"))
        return put_evidence(self._objects, evidence)

    def linked_values(self, item: FileItem, held: Values) -> Values:
        """The item's values, with a link to each piece of its evidence."""
        self._screen.check_id(item.id)
        self._screen.check_id(item.values["status"][1], "supersededById")
        if not item.evidence:
            return item.values
        return item.values | {field: self.link(field, one, held) for field, one in item.evidence.items()}

    def assertions(
        self, item: FileItem, held: ObjectId | None, values: Values, replaced: str | None = None
    ) -> ObjectId | None:
        """Store the item's assertions with those `held`.

        Text equal to `replaced`, its content until now, is not screened.
        """
        rows = stored_rows(self._objects, held)
        known = {oid for _, oid in rows}
        for row, text in item.assertions:
            if text == values["content"]:
                rows.append((row, self._storage.put_content(values)))
            else:
                blob = self._objects.put(BLOB, (), codec.to_bytes(text))
                if blob not in known and text != replaced:
                    self._screen.check({"An earlier assertion's content": text})
                rows.append((row, blob))
        return put_rows(self._objects, rows)

    def first_record(self, item: FileItem) -> Record:
        """For a key that has had none. Every machine makes the same one."""
        source = stamped_bytes(item, values := self.linked_values(item, {}))
        self._screen.check(values, source)
        stamp, own = file_stamp(item.updated_at, source), (item.version, item.created_at, item.updated_at)
        assertions = self.assertions(item, None, values)
        return Record(values, stamp, *own, files=files_of_new(stamp), assertions=assertions)
