"""Limiting how far input can expand by linking to one object many times.

An object is sent once, but whoever reads the memory meets it at every link.
"""

from collections.abc import Sequence

from knowlvcs.objects.db.transaction import BadObjectError, Transaction
from knowlvcs.objects.envelope import TREE, ObjectId, unseal

# With every use counted, input may describe this many bytes, and `MAX_REUSE` more for each distinct one.
FREE_REUSE = 256 * 2**20
MAX_REUSE = 8


def is_overused(described: int, distinct: int) -> bool:
    return described > FREE_REUSE + MAX_REUSE * distinct


class Sizes(dict[ObjectId, int]):
    """The bytes at and below each object, with every link counted."""

    def __init__(self, txn: Transaction) -> None:
        self._txn = txn
        self.distinct = 0

    def __missing__(self, oid: ObjectId) -> int:
        try:
            raw = self._txn.raw(oid)
        except BadObjectError:  # The object is erased, or else another check reports it.
            return 0
        # A tree node holds whole keys, so linking to one that the store has already cannot add new items.
        self.add(oid, len(raw), () if raw[0] == TREE else unseal(raw).links)
        return self[oid]

    def add(self, oid: ObjectId, size: int, links: Sequence[ObjectId]) -> None:
        self.distinct += size
        self[oid] = sum(map(self.__getitem__, links), size) if links else size
