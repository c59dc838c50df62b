"""Sharing a long read between this process and helpers, which open the same database."""

from collections.abc import Callable, Generator, Iterable
from functools import cache, partial
from itertools import islice
from pathlib import Path
from typing import TypeVar

from knowlvcs.crew import shared_map
from knowlvcs.objects.db.database import Database
from knowlvcs.objects.db.transaction import Transaction

T = TypeVar("T")
R = TypeVar("R")

BATCH = 400

_kept_open = cache(Database)  # Only helpers call it, and they end with their work.


def _in_helper(folder: Path, read: Callable[[Transaction, T], R], batch: T) -> R:
    with _kept_open(folder).read() as txn:
        return read(txn, batch)


def read_batches(
    txn: Transaction, read: Callable[[Transaction, T], R], batches: Iterable[T]
) -> Generator[R, None, None]:
    """What `read` makes of each batch, in order. It may read only objects, since a helper's snapshot is a later one."""
    assert txn.folder
    return shared_map(partial(_in_helper, txn.folder, read), batches, here=partial(read, txn))


def read_in_batches(
    txn: Transaction, read: Callable[[Transaction, list[T]], R], things: Iterable[T]
) -> Generator[R, None, None]:
    rest = iter(things)
    return read_batches(txn, read, iter(lambda: list(islice(rest, BATCH)), []))
