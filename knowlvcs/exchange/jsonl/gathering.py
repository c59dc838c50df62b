"""Gathering an item of an export with the assertions and evidence that follow it."""

from collections.abc import MutableMapping

from knowlvcs.exchange.jsonl import records
from knowlvcs.exchange.jsonl.records import FileItem
from knowlvcs.exchange.repetition import MAX_REUSE, is_overused
from knowlvcs.knowledge import fields
from knowlvcs.knowledge.evidence import Evidence, link_field
from knowlvcs.knowledge.fields import FieldError
from knowlvcs.knowledge.item import content_hash
from knowlvcs.objects import codec
from knowlvcs.results import Json


class Gatherer:
    """`evidence` gains each piece that is read, with its size in bytes. An `edited` file's values are tidied."""

    def __init__(
        self,
        evidence: MutableMapping[str, tuple[Evidence, int]],
        *,
        edited: bool = False,
        repairs: bool = False,
    ) -> None:
        self.evidence, self._edited, self._repairs = evidence, edited, repairs
        self.item: FileItem | None = None
        self.repaired = self._evidence_size = self._linked_size = 0

    def payload(self, record: Json, name: str) -> Json:
        if type(given := record.get(name)) is not dict:
            raise FieldError(name, "must be an object")
        if self._edited:
            records.tidy(given)
            if name == "item":
                records.check_spelling(given)
        return given

    def read(self, number: int, record: Json) -> bool:
        """Start the next item, or add to this one. False for a record that concerns something else."""
        if (kind := record["type"]) == "item":
            self._read_item(number, self.payload(record, "item"))
        elif kind == "assertion":
            given = self.payload(record, "assertion")
            if not self.item or self.item.id != given.get("knowledgeItemId"):
                return False
            self.item.assertions.append(records.read_assertion(given))
        elif kind == "evidence":
            evidence = records.read_evidence(self.payload(record, "evidence"))
            self.evidence[evidence.id] = evidence, (size := len(codec.compact(evidence)))
            self._evidence_size += size
        elif kind == "knowledge_evidence":
            link = self.payload(record, "link")
            fields.check_choice(link.get("relationship"), "relationship", fields.RELATIONSHIPS)
            fields.check_id(link.get("evidenceId"), "evidenceId")
            if not (
                self.item
                and self.item.id == link.get("knowledgeItemId")
                and link["evidenceId"] in self.evidence
            ):
                return False
            self.link(self.item, link)
        else:
            return False
        return True

    def _read_item(self, number: int, given: Json) -> None:
        item = self.item = records.read_item(number, given)
        if given.get("contentHash") not in (content_hash(item.values), None):
            if not self._repairs:
                raise FieldError(
                    "contentHash",
                    f"of item {item.id} does not match its text",
                    "Nothing was imported. To trust the text, add --repair-content-hash.",
                )
            self.repaired += 1

    def link(self, item: FileItem, link: Json) -> None:
        if link["evidenceId"] not in self.evidence:
            raise FieldError("evidenceId", "names no evidence in the file")
        evidence, size = self.evidence[link["evidenceId"]]
        self._linked_size += size
        if is_overused(self._linked_size, self._evidence_size):
            raise FieldError("evidenceId", f"repeats the file's evidence to over {MAX_REUSE} times its size")
        item.evidence[link_field(link["relationship"], link["evidenceId"])] = evidence

    @property
    def repeats_evidence(self) -> bool:
        return self._linked_size > self._evidence_size

    def join(self, other: "Gatherer") -> None:
        """Go on as if this one had read the other's lines."""
        self.evidence.update(other.evidence)
        self._evidence_size += other._evidence_size
        self._linked_size += other._linked_size
