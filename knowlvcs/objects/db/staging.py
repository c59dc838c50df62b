"""The objects that a transaction would add. Many go to a nameless file, which a refusal or a kill leaves no trace of."""

import weakref
from collections.abc import Iterator, Mapping, MutableMapping
from pathlib import Path
from typing import Any, BinaryIO

from knowlvcs.objects.db.compression import compress, decompress
from knowlvcs.objects.envelope import MAX_OBJECT_SIZE, ObjectId
from knowlvcs.objects.id_table import IdTable
from knowlvcs.spool import scratch_file

# The bytes that stay in memory. Once there is a file, fewer do.
HELD_SIZE = 24 * 2**20
# What Python adds to each object there.
_OVERHEAD = 150
_SIZE_BITS = 36


class StagedObjects(MutableMapping[ObjectId, bytes]):
    """Canonical bytes by id. `get` and `in` also find those of `below`. The file is on the disk of `folder`."""

    def __init__(self, folder: Path | None, below: "StagedObjects | None" = None) -> None:
        self._folder, self._below = folder, below
        self._file: BinaryIO | None = None
        self.clear()

    def clear(self) -> None:
        if self._file:
            self._file.close()
        self._file, self._file_size = None, 0
        self._places = IdTable(10)  # Where each is in the file, and its size there.
        self._held: dict[ObjectId, bytes] = {}  # As the database will hold them.
        self._held_size = 0
        self._large: set[ObjectId] = set()

    @property
    def has_spilled(self) -> bool:
        return self._file is not None

    @property
    def has_large_object(self) -> bool:
        return bool(self._large) or (self._below is not None and self._below.has_large_object)

    @property
    def size(self) -> int:
        """A bound on the bytes that they take as they are stored."""
        return self._file_size + self._held_size

    def __setitem__(self, oid: ObjectId, raw: bytes) -> None:
        if len(raw) > MAX_OBJECT_SIZE:
            self._large.add(oid)
        self._held[oid] = stored = compress(raw)
        self._grow(len(stored) + _OVERHEAD)

    def take_stored(self, objects: Mapping[ObjectId, bytes]) -> None:
        """Take objects that are as the database holds them. None may be over the limit of size."""
        self._held.update(objects)
        self._grow(sum(map(len, objects.values())) + _OVERHEAD * len(objects))

    def _grow(self, size: int) -> None:
        self._held_size += size
        if self._held_size > (HELD_SIZE // 8 if self._file else HELD_SIZE):
            self._spill()

    def _spill(self) -> None:
        if not self._file:
            self._file = scratch_file(self._folder, buffered=False)
            weakref.finalize(self, self._file.close)
        batch, places = bytearray(), self._places
        for oid, stored in self._held.items():
            places[oid] = (self._file_size + len(batch)) << _SIZE_BITS | len(stored)
            batch += stored
        self._file.seek(self._file_size)
        unwritten = memoryview(batch)
        while unwritten:
            unwritten = unwritten[self._file.write(unwritten) :]
        self._file_size += len(batch)
        self._held, self._held_size = {}, 0

    def _stored_at(self, place: int) -> bytes:
        assert self._file
        start, size = divmod(place, 1 << _SIZE_BITS)
        self._file.seek(start)
        return self._file.read(size)

    def get(self, oid: ObjectId, default: Any = None) -> Any:
        if stored := self._held.get(oid):
            return decompress(stored)
        if self._file and (place := self._places.get(oid)):
            return decompress(self._stored_at(place))
        return default if self._below is None else self._below.get(oid, default)

    def __getitem__(self, oid: ObjectId) -> bytes:
        if (raw := self.get(oid)) is None:
            raise KeyError(oid)
        return raw  # type: ignore[no-any-return]

    def __contains__(self, oid: Any) -> bool:
        return (
            oid in self._held
            or (self._file is not None and oid in self._places)
            or (self._below is not None and oid in self._below)
        )

    def __delitem__(self, oid: ObjectId) -> None:
        self._held.pop(oid, None)
        self._places.discard(oid)
        self._large.discard(oid)

    def __len__(self) -> int:
        if self._file:
            self._spill()
        return len(self._held) + len(self._places)

    def __iter__(self) -> Iterator[ObjectId]:
        if not self._file:
            return iter(self._held)
        self._spill()
        return (oid for oid, _ in self._places.items())

    def as_stored(self) -> Iterator[tuple[ObjectId, bytes]]:
        """Each as the database holds it, in the order of the ids."""
        if not self._file:
            return ((oid, self._held[oid]) for oid in sorted(self._held))
        self._spill()
        return ((oid, self._stored_at(place)) for oid, place in self._places.items())
