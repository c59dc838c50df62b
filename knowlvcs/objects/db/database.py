"""The database of one store: a pointer file, and the generation folder that it names.

Compaction writes a new generation and switches the pointer while it holds the write lock, so
every transaction starts by reading the pointer. That also checks the format each time.
"""

import os
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from pathlib import Path

import lmdb

from knowlvcs.errors import DamagedError, StorageError
from knowlvcs.files import make_private_folder
from knowlvcs.locks import locked
from knowlvcs.objects.db import generations
from knowlvcs.objects.db.environment import Environment, fill, filling, structure_problems
from knowlvcs.objects.db.generations import POINTER_FILE, parse_pointer, read_pointer
from knowlvcs.objects.db.transaction import Transaction
from knowlvcs.objects.format import format_fields
from knowlvcs.results import Json

WRITE_LOCK_FILE = "write.lock"

_DAMAGE = (
    lmdb.CorruptedError,
    lmdb.InvalidError,
    lmdb.PageNotFoundError,
    lmdb.PanicError,
    lmdb.VersionMismatchError,
    lmdb.BadTxnError,
    lmdb.IncompatibleError,
    lmdb.CursorFullError,
    lmdb.PageFullError,
)


@contextmanager
def _plain_errors() -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        raise DamagedError(f"The store's database file is damaged ({error}).") from None
    except lmdb.Error as error:
        raise StorageError(
            f"The store's database cannot be used: {error}.",
            "Check the disk's free space and the folder's permissions. If both are in order, run `knowl audit`.",
        ) from None


class Database:
    def __init__(self, folder: Path, on_long_wait: Callable[[], None] | None = None) -> None:
        self.folder = folder.resolve()
        self._lock_path = self.folder / WRITE_LOCK_FILE
        self._on_long_wait = on_long_wait
        self._pointer = b""
        self._features = frozenset[str]()
        self._environment: Environment | None = None
        self._switching = threading.RLock()

    def create(self, stage: Callable[[Transaction], None]) -> bool:
        """Make the database unless it exists. It appears whole, with what `stage` staged, or not at all."""
        make_private_folder(self.folder)
        with self.write_lock(), _plain_errors():
            if (self.folder / POINTER_FILE).exists():
                return False
            if generations.adopted(self.folder):
                raise generations.lost(self.folder, f"The store has a database but no {POINTER_FILE}.")
            with generations.new_generation(self.folder, format_fields()) as new, filling(new, 0) as target:
                transaction = Transaction(target)
                stage(transaction)
                transaction.flush_into(target)
        return True

    def close(self) -> None:
        with self._switching:
            if self._environment:
                self._environment.release()
            self._environment, self._pointer = None, b""

    def _header(self) -> Json:
        return parse_pointer(self.folder, read_pointer(self.folder))

    def check_pointer(self) -> None:
        if (pointer := read_pointer(self.folder)) != self._pointer:
            parse_pointer(self.folder, pointer)

    def generation_folder(self) -> Path:
        return self.folder / str(self._header()["generation"])

    def environment(self) -> Environment:
        with self._switching, _plain_errors():
            while (pointer := read_pointer(self.folder)) != self._pointer or not self._environment:
                header = parse_pointer(self.folder, pointer)
                folder, self._features = self.folder / header["generation"], frozenset(header["features"])
                # py-lmdb knows an open file by inodes, and the new files may have taken those of the deleted ones.
                self.close()
                try:
                    opened = Environment.acquire(folder)
                except (FileNotFoundError, lmdb.Error, DamagedError) as error:
                    if read_pointer(self.folder) != pointer:
                        continue  # A compaction removed that generation just now.
                    if isinstance(error, FileNotFoundError):
                        raise generations.lost(self.folder, "The store's database file is missing.") from None
                    raise
                self._environment, self._pointer = opened, pointer
            return self._environment

    def _acquire(self) -> Environment:
        with self._switching:  # Otherwise another thread could follow a compaction, and close this one.
            acquired = Environment.acquire(self.environment().folder)
            if sys.platform == "win32":  # An idle process would keep an erasure from deleting the file.
                self.close()
            return acquired

    @contextmanager
    def read(self) -> Iterator[Transaction]:
        """A snapshot. It never waits for a writer."""
        with self._acquire() as environment, _plain_errors(), environment.begin() as snapshot:
            yield Transaction(snapshot, self._features, self.folder)

    @contextmanager
    def write_lock(self) -> Iterator[None]:
        # This is our own lock, because a wait for LMDB's is silent and ignores Ctrl-C.
        if not os.access(self.folder, os.W_OK):
            raise StorageError(
                f"The store at {self.folder} is read-only.",
                "Nothing was changed. Make it writable, or `knowl clone` it to a place that is.",
            )
        with locked(self._lock_path, self._on_long_wait):
            yield

    @contextmanager
    def _changing(self) -> Iterator[None]:
        """The write lock. On Windows, a file that the block replaces can be deleted only after the block."""
        with self.write_lock():
            yield
            if sys.platform == "win32":
                self.close()
                generations.tidy(self.folder, self.generation_folder().name)

    @contextmanager
    def write(self) -> Iterator[Transaction]:
        """A snapshot under the write lock. What it staged is on disk when the block ends well."""
        with self._changing(), _plain_errors(), self._acquire() as environment:
            generations.tidy(self.folder, environment.folder.name)
            with ExitStack() as afterwards:
                with environment.begin() as snapshot:
                    transaction = Transaction(snapshot, self._features, self.folder)
                    afterwards.callback(transaction.unstage)
                    yield transaction
                    # LMDB would hold a large write in memory. And a row's damage may be in its size: to change
                    # that row in place, LMDB would move the wrong number of bytes, and spoil its neighbours.
                    needs_new_file = transaction.has_spilled or transaction.settle()
                self._commit(transaction, environment, needs_new_file)

    def _commit(self, transaction: Transaction, environment: Environment, needs_new_file: bool) -> None:
        rows, size = transaction.staged_size()
        if (features := self._features | transaction.features() | transaction.new_features) != self._features:
            generations.require_features(self.folder, self._header(), features)
        # A process whose PID is taken has no LMDB lock on this file, and so cannot change it at all.
        if rows and (needs_new_file or environment.pid_is_taken or environment.copies_too_much(rows)):
            self._move(lambda old: transaction.laid_over(old.stored(b"")), size)
        elif rows:
            environment.make_room(rows, size)
            with environment.committing() as target:
                transaction.flush_into(target)

    def check_structure(self) -> None:
        """Refuse a file whose pages are damaged, without mapping it. It costs a walk of them all."""
        if structure_problems(self.generation_folder()):
            # A write under way can look like damage.
            with self.write_lock() if os.access(self.folder, os.W_OK) else nullcontext():
                self._check_structure_at_rest()

    def _check_structure_at_rest(self) -> None:
        if problems := structure_problems(self.generation_folder()):
            raise DamagedError(f"The store's database file is damaged: {'; '.join(problems[:3])}.")

    def rewrite(self, select: Callable[[Transaction], Iterable[tuple[bytes, bytes]]]) -> None:
        """Move to a new file that holds only the stored rows that `select` yields, in key order.

        Deleted bytes linger in an LMDB file, even through its own compacting copy, so this is
        also how bytes are destroyed.
        """
        with self._changing():
            self._move(select, 0)

    def _move(self, select: Callable[[Transaction], Iterable[tuple[bytes, bytes]]], extra_room: int) -> None:
        """Fill a new file from the current one, and let it take its place. Call it under the write lock."""
        with self.read() as old:
            # A damaged page can hide rows from a scan, and the old file is about to go.
            self._check_structure_at_rest()
            size = 2 * self.environment().used_size() + extra_room
            with generations.new_generation(self.folder, self._header()) as new:
                fill(new, size, select(old))

    def delete_older_files(self) -> None:
        """Make sure that the files which `rewrite` replaced are gone. Windows keeps one that anyone has open."""
        with self.write_lock(), self._acquire() as environment:
            generations.delete_others(self.folder, environment.folder.name)

    def file_size(self) -> int:
        with self._acquire() as environment:
            return environment.file_size()
