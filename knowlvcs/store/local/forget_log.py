"""The forget log: one local row for each item destroyed, by whatever route."""

from collections.abc import Iterator
from itertools import islice

from knowlvcs.errors import DamagedError
from knowlvcs.knowledge.edits import applying_mark
from knowlvcs.knowledge.fields import PURGE
from knowlvcs.knowledge.item import item_of
from knowlvcs.knowledge.keys import ItemId
from knowlvcs.knowledge.record import Record
from knowlvcs.objects import codec
from knowlvcs.objects.db.transaction import Transaction
from knowlvcs.results import Json
from knowlvcs.store.local.telemetry import Heat
from knowlvcs.store.project import Project
from knowlvcs.times import days_between

FORGET_SPACE = b"F"

_PREVIEW_LENGTH = 200
# Every field that can hold free text. A repository's address can have a password in it.
_ERASED_TEXT = {
    "title": "(erased)",
    "reason": "The item was erased.",
    **dict.fromkeys(("contentPreview", "originRepo", "tier")),
}


def row_for(
    item_id: ItemId, last_live: Record, after: Record | None, *, policy: str, reason: str | None, now: str
) -> Json:
    """`after` is None for an erased item, whose row holds none of its text."""
    item = item_of(item_id, last_live)
    tombstone = after.tombstone if after else None
    survivor = (applying_mark(after, PURGE) or {}).get("text") if after else None
    row = {
        "itemId": item_id,
        "title": item.title,
        "category": item.category,
        "tier": item.tier,
        "status": item.status,
        "originRepo": item.origin_repo,
        "deletedAt": now,
        "policy": policy,
        "reasonCode": (tombstone.reason or "unknown") if tombstone else "erased",
        "reason": reason or (f"An exact duplicate of {survivor}." if survivor else f"Deleted by {policy}."),
        "mergedIntoId": survivor,
        "contentPreview": item.content[:_PREVIEW_LENGTH],
        "retrievalCount": 0,
        "lastRetrievedAt": None,
        "ageDays": max(0, int(days_between(item.updated_at, now))),
        "bytes": len(codec.to_bytes(item.content)),
    }
    return row if after else row | _ERASED_TEXT


def log_forgotten(txn: Transaction, row: Json, heat: Heat) -> None:
    counted = row | {"retrievalCount": heat.count, "lastRetrievedAt": heat.last}
    txn.append_value(FORGET_SPACE, codec.compact(counted))


def _rows(txn: Transaction) -> Iterator[tuple[bytes, Json | None]]:
    """None stands for a damaged row. No peer can mend one, so it must not stop the rest."""
    for key, _ in txn.stored(FORGET_SPACE, reverse=True):
        try:
            value = txn.value(key)
        except DamagedError:
            yield key, None
        else:
            if value is not None:
                yield key, codec.decode(value)


def damaged_rows(txn: Transaction) -> int:
    return sum(row is None for _, row in _rows(txn))


def blank_out(txn: Transaction, item_ids: set[str]) -> None:
    """Take erased items' text out of their earlier rows. A damaged row may be one of those."""
    for key, row in _rows(txn):
        if row is None:
            txn.set_value(key, None)
        elif row["itemId"] in item_ids:
            txn.set_value(key, codec.compact(row | _ERASED_TEXT))


def latest(project: Project, limit: int, repo: str | None = None) -> list[Json]:
    """Newest first."""

    def rows(txn: Transaction) -> Iterator[Json]:
        for _, row in _rows(txn):
            if row is None:
                project.host.warn("A damaged row of the forget log is left out. See `knowl audit`.")
            elif repo in (None, row["originRepo"]):
                yield row

    with project.database.read() as txn:
        return list(islice(rows(txn), limit))


def prune(project: Project, older_than_days: int, repo: str | None = None) -> int:
    """The only way that a sound row is ever removed. Damaged ones go too."""
    now = project.host.now()

    def is_old(row: Json) -> bool:
        return days_between(row["deletedAt"], now) >= older_than_days and repo in (None, row["originRepo"])

    with project.database.write() as txn:
        old = [key for key, row in _rows(txn) if row is None or is_old(row)]
        for key in old:
            txn.set_value(key, None)
    return len(old)
