"""Writing the shared memory as a Knowl export."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from functools import partial
from itertools import islice
from typing import BinaryIO

from knowlvcs.exchange.jsonl.frame import FORMAT_NAME, WRITTEN_VERSION
from knowlvcs.exchange.jsonl.item_lines import (
    KNOWL_FIELD_LIMIT,
    assertion_line,
    item_line,
    plain_lines,
)
from knowlvcs.exchange.output_file import Exported, Sha256Writer
from knowlvcs.history.timeline import timeline
from knowlvcs.knowledge.edits import is_live, listed_tombstone
from knowlvcs.knowledge.evidence import evidence_of
from knowlvcs.knowledge.item import Item, item_of
from knowlvcs.knowledge.keys import ITEMS, item_id_in
from knowlvcs.knowledge.record import Record
from knowlvcs.knowledge.secrets.screen import texts_in
from knowlvcs.knowledge.tags import split_tags
from knowlvcs.objects import codec
from knowlvcs.objects.db.sharing import read_in_batches
from knowlvcs.plurals import plural
from knowlvcs.store.project import Project
from knowlvcs.store.view import OpenHistory
from knowlvcs.worker import Worker

_BATCH = 500


class _Export:
    def __init__(self, project: Project, history: OpenHistory, tags: Sequence[str]) -> None:
        self._tags = frozenset(split_tags(tags))
        self._project = project
        self._history = history
        self.items = 0
        self.tombstones: list[bytes] = []
        self._written_evidence: set[str] = set()
        self.too_long: list[str] = []

    def lines(self) -> Generator[bytes, None, None]:
        header = {"type": "header", "format": FORMAT_NAME, "version": WRITTEN_VERSION, "namespace": "project"}
        yield codec.compact(header)
        yield from self._item_lines()
        if not self._tags:
            yield from self._skill_lines()
        yield from self.tombstones

    def _item_lines(self) -> Iterator[bytes]:
        state = self._history.state
        counted = self._project.host.counting("Exporting items", state.entries(ITEMS))
        for batch in read_in_batches(self._history.txn, partial(plain_lines, self._tags), counted):
            for done in batch:
                if isinstance(done, bytes):
                    self.items += 1
                    yield done
                else:
                    yield from self._lines_of(done[0], state.storage.load(done[1]))

    def _lines_of(self, key: str, record: Record) -> Iterator[bytes]:
        item_id, live = item_id_in(key), is_live(record)
        tombstone = record.tombstone and listed_tombstone(record)
        # A tombstone later than its live item would delete it on the other side.
        if tombstone and (not live or tombstone.deleted_at <= record.updated_at):
            reason = tombstone.reason or None
            listed = {"id": item_id, "deletedAt": tombstone.deleted_at, "reason": reason}
            self.tombstones.append(codec.compact({"type": "tombstone", "tombstone": listed}))
        if not live:
            return
        self.items += 1
        yield self._item_line(item_of(item_id, record))
        yield from map(assertion_line, timeline(self._project, self._history, key, record))
        for relationship, evidence in evidence_of(self._history.txn, record.values):
            if evidence.id not in self._written_evidence:
                self._written_evidence.add(evidence.id)
                yield codec.compact({"type": "evidence", "evidence": evidence})
            link = {"knowledgeItemId": item_id, "evidenceId": evidence.id, "relationship": relationship}
            yield codec.compact({"type": "knowledge_evidence", "link": link})

    def _item_line(self, item: Item) -> bytes:
        line = item_line(item)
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

    with closing(lines), Worker() as worker:  # One batch is hashed and written while the next is encoded.
        while batch := list(islice(lines, _BATCH)):
            worker.then(write, batch)
        worker.wait()
    out.write(codec.compact({"type": "manifest", "sha256": hashed.digest.hexdigest()}) + b"\n")
    if export.too_long:
        project.host.warn(
            f"Knowl 5.9 will refuse this file: it has {plural(len(export.too_long), 'item')} with a field over "
            f"{KNOWL_FIELD_LIMIT:,} characters ({', '.join(export.too_long[:5])})."
        )
    return Exported(export.items, len(export.tombstones), hashed.digest.hexdigest())
