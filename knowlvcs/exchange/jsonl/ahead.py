"""Reading a batch of an export's lines ahead of their turn, so that a helper process can do it.

Most items are new, or here already as the file has them, and need none of the rules. An item that has a fault, or a
line which concerns another item, is handed back unread. So the reader alone reports errors, in the file's order.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

from msgspec import Struct

from knowlvcs.errors import InvalidInputError
from knowlvcs.exchange.jsonl.frame import RawLine, parse
from knowlvcs.exchange.jsonl.gathering import Gatherer
from knowlvcs.exchange.jsonl.making import RecordMaker, is_as_imported, is_handoff
from knowlvcs.exchange.jsonl.records import FileItem
from knowlvcs.knowledge.keys import ITEMS
from knowlvcs.knowledge.secrets.screen import SecretScreen
from knowlvcs.knowledge.state import State
from knowlvcs.knowledge.storage import Records
from knowlvcs.objects.db.compression import compress, decompress
from knowlvcs.objects.envelope import Object, ObjectId, Objects, id_of, seal, unseal
from knowlvcs.results import Json

BATCH_SIZE = 2**19
# So few bytes of lines can make no object that is too large, or has too many links.
_LONGEST_BATCH = 2**20

# An item that needs no rule: its line, its id, its updatedAt and the name of its count.
Settled = tuple[int, str, str, str]


class Start(Struct, frozen=True):
    """The store as the import found it."""

    shared: ObjectId
    private: ObjectId | None
    erased: frozenset[str]
    screen: SecretScreen


class Ahead(Struct):
    """A batch as `parts`: lines that are still to be read, items, and before an item, any evidence that it brought.

    `records` are those of the new items, by key, and `objects` all that they need, as the database holds them.
    """

    parts: list[list[RawLine] | Settled | FileItem | Gatherer] = []
    records: dict[str, ObjectId] = {}
    objects: dict[ObjectId, bytes] = {}


class _Made(Struct):
    """New objects, as the database holds them."""

    stored: dict[ObjectId, bytes]

    def get(self, oid: ObjectId) -> Object:
        return unseal(decompress(self.stored[oid]))

    def put(self, kind: int, links: Sequence[ObjectId], body: bytes) -> ObjectId:
        raw = seal(kind, links, body)
        self.stored[oid := id_of(raw)] = compress(raw)
        return oid


class _Settling:
    def __init__(self, start: Start, stored: Objects, batch: Ahead) -> None:
        self._start, self._batch, self._state = start, batch, State(stored, start.shared, start.erased)
        self._storage = Records(made := _Made(batch.objects))
        self._maker = RecordMaker(made, self._storage, start.screen)

    def read(self, lines: list[RawLine], records: list[Json]) -> None:
        """Take one item with the lines that follow it."""
        gatherer, parts = Gatherer({}), self._batch.parts
        try:
            for (number, _), record in zip(lines, records, strict=True):
                if not gatherer.read(number, record) or gatherer.repeats_evidence:
                    parts.append(lines)
                    return
            item, gatherer.item = gatherer.item, None
            assert item
            parts += (gatherer, self._settle(item)) if gatherer.evidence else (self._settle(item),)
        except InvalidInputError:
            parts.append(lines)

    def _settle(self, item: FileItem) -> Settled | FileItem:
        start, key = self._start, ITEMS + item.id
        may_be_private = start.private and (
            item.values["status"][1] or self._state.trees.lookup(start.private, key)
        )
        if may_be_private or key in start.erased or is_handoff(item.values):
            return item
        if held := self._state.record(key, text=False):
            return (item.line, item.id, item.updated_at, "identical") if is_as_imported(held, item) else item
        self._batch.records[key] = self._storage.save(key, self._maker.first_record(item))
        return item.line, item.id, item.updated_at, "inserted"


def in_batches(lines: Iterable[RawLine]) -> Iterator[list[RawLine]]:
    batch, size = [], 0
    for line in lines:
        batch.append(line)
        if (size := size + len(line[1])) > BATCH_SIZE:
            yield batch
            batch, size = [], 0
    yield batch


def read_ahead(start: Start, stored: Objects, lines: list[RawLine]) -> Ahead:
    try:
        is_short = sum(len(line) for _, line in lines) < _LONGEST_BATCH
        records = [parse(number, line) for number, line in lines] if is_short else []
    except InvalidInputError:
        records = []
    starts = [at for at, record in enumerate(records) if record["type"] == "item"] or [0]
    settling = _Settling(start, stored, batch := Ahead([lines[: starts[0]]]))
    for first, end in pairwise(starts):
        settling.read(lines[first:end], records[first:end])
    batch.parts.append(lines[starts[-1] :])  # The last item may go on in the next batch.
    return batch
