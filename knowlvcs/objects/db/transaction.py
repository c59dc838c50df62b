"""A consistent view of the database, with changes held apart until they are committed."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from heapq import merge
from itertools import takewhile
from operator import itemgetter
from pathlib import Path
from typing import Any

import lmdb
from blake3 import blake3

from knowlvcs.errors import DamagedError, InvalidInputError
from knowlvcs.objects.db.compression import PLAIN, decompress
from knowlvcs.objects.db.staging import StagedObjects
from knowlvcs.objects.envelope import (
    MAX_LINKS,
    MAX_OBJECT_SIZE,
    Object,
    ObjectId,
    id_of,
    seal,
    short,
    unseal,
)
from knowlvcs.objects.format import LARGE_OBJECTS
from knowlvcs.spilling import SpillingMap

# Key spaces are one-byte prefixes, because opening a named LMDB database takes the write lock.
# Objects sort last, so that a sorted batch fills its pages.
OBJECT_SPACE = b"o"

_CHECKSUM_SIZE = 16


class BadObjectError(DamagedError):
    def __init__(self, oid: ObjectId, *, missing: bool) -> None:
        super().__init__(f"Object {short(oid)} is {'missing' if missing else 'damaged'}.")
        self.oid = oid
        self.missing = missing


def _checksum(key: bytes, value: bytes) -> bytes:
    return blake3(len(key).to_bytes(2) + key + value).digest(_CHECKSUM_SIZE)


def _is_intact(key: bytes, stored: bytes) -> bool:
    return _checksum(key, stored[:-_CHECKSUM_SIZE]) == stored[-_CHECKSUM_SIZE:]


class Transaction:
    """Objects by id, and small values by key.

    LMDB has no page checksums, so an object is checked against its id and a value against its
    own checksum on every read. Any transaction may stage changes, which is how dry runs work;
    only `Database.write` keeps them. Large ones wait on the disk of `folder`.
    """

    def __init__(
        self, snapshot: Any, features: frozenset[str] = frozenset(), folder: Path | None = None
    ) -> None:
        self.folder = folder
        self.stored_features = features
        self._size_limit: float = MAX_OBJECT_SIZE
        self._snapshot = snapshot  # An LMDB transaction, whose stubs allow for buffers that we never get.
        self._fetch: Callable[[bytes], bytes | None] = self._snapshot.get
        self.staged_objects = StagedObjects(folder)
        self.staged_values: SpillingMap[bytes, bytes | None] = SpillingMap()
        self._last_rows: dict[bytes, int] = {}
        # Objects that can be read but are not kept, unless `keep_borrowed` stages them.
        self.borrowed: dict[ObjectId, bytes] = {}
        self.new_features: set[str] = set()  # What a release needs to open the store after this write.
        # An export reads an item's text twice in a row, so the last object to be decompressed is kept.
        self._last_expanded: tuple[ObjectId | None, bytes] = None, b""

    @classmethod
    def in_memory(cls) -> "Transaction":
        """Objects with no database behind them."""
        return cls({})

    def scratch(self) -> "Transaction":
        """A view of the same objects, whose own staged ones are never kept."""
        view = Transaction(self._snapshot, self.stored_features, self.folder)
        view.staged_objects = StagedObjects(self.folder, below=self.staged_objects)
        view.borrowed = self.borrowed
        return view

    def unstage(self) -> None:
        self.staged_objects.clear()
        self.staged_values.clear()
        self._last_rows.clear()

    def keep_borrowed(self) -> None:
        self.staged_objects.update(self.borrowed)

    def features(self) -> frozenset[str]:
        """What a reader of these objects needs, staged ones included."""
        is_large = self.staged_objects.has_large_object
        return frozenset([LARGE_OBJECTS] * (is_large or LARGE_OBJECTS in self.stored_features))

    @contextmanager
    def allowing_large_objects(self) -> Iterator[None]:
        """Lift the size limit, since edits that were each accepted must merge however large they are together."""
        limit, self._size_limit = self._size_limit, float("inf")
        try:
            yield
        finally:
            self._size_limit = limit

    def raw(self, oid: ObjectId) -> bytes:
        raw: bytes | None = self.staged_objects.get(oid)
        if raw is not None:
            return raw
        if oid == self._last_expanded[0]:
            return self._last_expanded[1]
        stored = self._fetch(OBJECT_SPACE + oid)
        if stored is None:
            if oid in self.borrowed:
                return self.borrowed[oid]
            raise BadObjectError(oid, missing=True)
        is_plain = stored[:1] == PLAIN
        try:
            raw = stored[1:] if is_plain else decompress(stored)
        except ValueError:
            raise BadObjectError(oid, missing=False) from None
        if blake3(raw).digest() != oid:
            raise BadObjectError(oid, missing=False)
        if not is_plain:
            self._last_expanded = oid, raw
        return raw

    def get(self, oid: ObjectId) -> Object:
        return unseal(self.raw(oid))

    def has(self, oid: ObjectId) -> bool:
        return oid in self.staged_objects or self.had(oid) or oid in self.borrowed

    def had(self, oid: ObjectId) -> bool:
        """Whether the object was stored before this transaction."""
        return self._fetch(OBJECT_SPACE + oid) is not None

    def is_sound(self, oid: ObjectId) -> bool:
        try:
            self.raw(oid)
        except BadObjectError:
            return False
        return True

    def put(self, kind: int, links: Sequence[ObjectId], body: bytes) -> ObjectId:
        if len(links) > MAX_LINKS or len(raw := seal(kind, links, body)) > self._size_limit:
            raise InvalidInputError(
                f"This would make an object of over {MAX_OBJECT_SIZE >> 20} MiB or {MAX_LINKS} links.",
                "Store less under one id.",
            )
        oid = id_of(raw)
        self.staged_objects[oid] = raw
        return oid

    def object_ids(self, prefix: bytes = b"") -> Iterator[ObjectId]:
        """The ids of committed objects, in order."""
        cursor, start = self._snapshot.cursor(), OBJECT_SPACE + prefix
        for key in cursor.iternext(values=False) if cursor.set_range(start) else ():
            if not key.startswith(start):
                break
            yield key[1:]

    def value(self, key: bytes) -> bytes | None:
        stored = self.staged_values[key] if key in self.staged_values else self._fetch(key)
        return None if stored is None else self._checked(key, stored)

    def set_value(self, key: bytes, value: bytes | None) -> None:
        self.staged_values[key] = None if value is None else value + _checksum(key, value)

    def values(self, prefix: bytes, *, reverse: bool = False) -> Iterator[tuple[bytes, bytes]]:
        """The committed values under a prefix, in key order."""
        for key, stored in self.stored(prefix, reverse=reverse):
            yield key, self._checked(key, stored)

    def append_value(self, space: bytes, value: bytes) -> int:
        """Add a row to a key space that is numbered from 1, and return its number."""
        row = self._last_rows[space] = 1 + (self._last_rows.get(space) or self._last_row(space))
        self.set_value(space + row.to_bytes(8), value)
        return row

    def _last_row(self, space: bytes) -> int:
        """The last row's number. Damaged rows are counted on from the last sound one, since their keys may be wrong."""
        damaged = 0
        for key, stored in self.stored(space, reverse=True):
            if _is_intact(key, stored):
                return int.from_bytes(key[len(space) :]) + damaged
            damaged += 1
        return damaged

    def stored(self, prefix: bytes, *, reverse: bool = False) -> Iterator[tuple[bytes, bytes]]:
        """Committed rows exactly as LMDB holds them, unchecked."""
        cursor = self._snapshot.cursor()
        if reverse:
            found = cursor.prev() if cursor.set_range(prefix + b"\xff" * 64) else cursor.last()
        else:
            found = cursor.set_range(prefix) if prefix else cursor.first()
        if found:
            rows = cursor.iterprev() if reverse else cursor.iternext()
            yield from takewhile(lambda row: row[0].startswith(prefix), rows)

    @staticmethod
    def _checked(key: bytes, stored: bytes) -> bytes:
        if not _is_intact(key, stored):
            # The key is cut short, since one whose length is damaged runs on into the value.
            raise DamagedError(f"The store's entry {key[:40]!r} fails its checksum.")
        return stored[:-_CHECKSUM_SIZE]

    @property
    def has_spilled(self) -> bool:
        return self.staged_objects.has_spilled or self.staged_values.has_spilled

    def settle(self) -> bool:
        """Unstage objects that are stored and sound. Returns whether a damaged row would change."""
        fetch, staged = self._fetch, self.staged_objects
        is_damaged = any(
            (row := fetch(key)) is not None and not _is_intact(key, row) for key in self.staged_values
        )
        for oid in [oid for oid in staged if fetch(OBJECT_SPACE + oid) is not None]:
            raw = staged.pop(oid)
            if not self.is_sound(oid):
                staged[oid], is_damaged = raw, True
        return is_damaged

    def staged_size(self) -> tuple[int, int]:
        """How many rows are staged, and a bound on the bytes that they take in LMDB."""
        size = sum(len(key) + len(value or b"") + 64 for key, value in self.staged_values.entries())
        objects = len(self.staged_objects)
        return objects + len(self.staged_values), 4 * (size + self.staged_objects.size + 64 * objects)

    def _staged_rows(self) -> Iterator[tuple[bytes, bytes]]:
        return ((OBJECT_SPACE + oid, stored) for oid, stored in self.staged_objects.as_stored())

    def flush_into(self, target: lmdb.Transaction) -> None:
        """Put what is staged into an LMDB write."""
        for key, value in self.staged_values.entries():
            if value is None:
                target.delete(key)
            else:
                target.put(key, value)
        target.cursor().putmulti(self._staged_rows())

    def laid_over(self, rows: Iterable[tuple[bytes, bytes]]) -> Iterator[tuple[bytes, bytes]]:
        """Stored rows as they would be with what is staged, in key order."""
        last = None
        for key, value in merge(self.staged_values.entries(), self._staged_rows(), rows, key=itemgetter(0)):
            if key != last and value is not None:
                yield key, value
            last = key
