"""Writing the shared memory as a Knowl export."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import BinaryIO

from msgspec import structs

from knowlvcs.exchange.jsonl.frame import FORMAT_NAME, WRITTEN_VERSION
from knowlvcs.exchange.output_file import Exported, Sha256Writer
from knowlvcs.history.timeline import timeline
from knowlvcs.knowledge.edits import is_live, listed_tombstone
from knowlvcs.knowledge.evidence import evidence_of
from knowlvcs.knowledge.fields import tags_of
from knowlvcs.knowledge.item import Item, item_of
from knowlvcs.knowledge.keys import ITEMS, item_id_in
from knowlvcs.knowledge.secrets.screen import texts_in
from knowlvcs.knowledge.tags import split_tags
from knowlvcs.objects import codec
from knowlvcs.results import Json
from knowlvcs.store.project import Project
from knowlvcs.store.view import OpenHistory
from knowlvcs.worker import Worker

KNOWL_FIELD_LIMIT = 20_000

_BATCH = 500


class _Export:
    def __init__(self, project: Project, history: OpenHistory, tags: Sequence[str]) -> None:
        self._tags = split_tags(tags).keys()
        self._project = project
        self._history = history
        self.items = 0
        self.tombstones: list[Json] = []
        self.too_long: list[str] = []

    def lines(self) -> Iterator[bytes]:
        header = {"type": "header", "format": FORMAT_NAME, "version": WRITTEN_VERSION, "namespace": "project"}
        yield codec.compact(header)
        yield from self._item_lines()
        if not self._tags:
            yield from self._skill_lines()
        for tombstone in self.tombstones:
            yield codec.compact({"type": "tombstone", "tombstone": tombstone})

    def _item_lines(self) -> Iterator[bytes]:
        project, history = self._project, self._history
        written_evidence: set[str] = set()
        for key, record in project.host.counting("Exporting items", history.state.records(ITEMS)):
            if self._tags and not self._tags <= split_tags(tags_of(record.values)).keys():
                continue
            item_id, live = item_id_in(key), is_live(record)
            tombstone = record.tombstone and listed_tombstone(record)
            # A tombstone later than its live item would delete it on the other side.
            if tombstone and (not live or tombstone.deleted_at <= record.updated_at):
                reason = tombstone.reason or None
                self.tombstones.append({"id": item_id, "deletedAt": tombstone.deleted_at, "reason": reason})
            if not live:
                continue
            self.items += 1
            yield self._item_line(item_of(item_id, record))
            for assertion in timeline(project, history, key, record):
                yield codec.compact({"type": "assertion", "assertion": assertion})
            for relationship, evidence in evidence_of(history.txn, record.values):
                if evidence.id not in written_evidence:
                    written_evidence.add(evidence.id)
                    yield codec.compact({"type": "evidence", "evidence": evidence})
                link = {"knowledgeItemId": item_id, "evidenceId": evidence.id, "relationship": relationship}
                yield codec.compact({"type": "knowledge_evidence", "link": link})

    def _item_line(self, item: Item) -> bytes:
        if item.conflicted:  # The file has only the current values.
            item = structs.replace(item, conflicted=[])
        line = codec.compact({"type": "item", "item": item.to_json() if item.extra else item})
        if len(line) > KNOWL_FIELD_LIMIT and any(
            len(text.encode("utf-16-le", "surrogatepass")) > 2 * KNOWL_FIELD_LIMIT
            for text in texts_in(item.to_json())
        ):
            self.too_long.append(item.id)
        return line

    def _skill_lines(self) -> Iterator[bytes]:
        for name, files in self._history.state.skills():
            texts = {file.path: file.text() for file in files}
            if binary := [path for path, text in texts.items() if text is None]:
                self._project.host.warn(
                    f"JSONL cannot carry the binary files of skill {name}, so they are left out: "
                    f"{', '.join(binary)}. A bundle keeps them."
                )
            listed = [{"path": path, "content": text} for path, text in texts.items() if text is not None]
            yield codec.compact({"type": "skill_package", "name": name, "files": listed})


def write_jsonl(project: Project, history: OpenHistory, out: BinaryIO, tags: Sequence[str] = ()) -> Exported:
    """With `tags`, only the items that have them all, and the tombstones of those that had."""
    export, hashed = _Export(project, history, tags), Sha256Writer(out)
    lines = export.lines()

    def write(batch: list[bytes]) -> None:
        chunk = b"\n".join((*batch, b""))
        if not chunk.isascii():  # Node's line reader ends a line at U+2028 and U+2029.
            chunk = chunk.replace(b"\xe2\x80\xa8", rb"\u2028").replace(b"\xe2\x80\xa9", rb"\u2029")
        hashed.write(chunk)

    with Worker() as worker:  # One batch is hashed and written while the next is encoded.
        while batch := list(islice(lines, _BATCH)):
            worker.then(write, batch)
        worker.wait()
    out.write(codec.compact({"type": "manifest", "sha256": hashed.digest.hexdigest()}) + b"\n")
    if export.too_long:
        project.host.warn(
            f"Knowl 5.9 will refuse this file: {len(export.too_long)} item(s) have a field over "
            f"{KNOWL_FIELD_LIMIT:,} characters ({', '.join(export.too_long[:5])})."
        )
    return Exported(export.items, len(export.tombstones), hashed.digest.hexdigest())
