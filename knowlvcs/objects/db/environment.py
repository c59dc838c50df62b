"""One LMDB environment, shared by all threads of the process, whose map grows as needed."""

import errno
import os
import sys
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import ClassVar

import lmdb

from knowlvcs.errors import DamagedError, StorageError
from knowlvcs.files import OWNER_FILE, give_away, open_or_make
from knowlvcs.objects.db import receipt
from knowlvcs.windows import take_turn

DATA_FILE = "data.mdb"
# Spare address space in the map. A far larger map would fail under `ulimit -v`.
# On Windows the file is always as long as the map, with a hole for what is spare.
_FILE_IS_MAP = sys.platform == "win32"
HEADROOM = (8 if _FILE_IS_MAP else 64) * 2**20
FILL_SIZE = 16 * 2**20
# A write in place may copy so many bytes of pages, or this share of a larger file, which costs more to replace.
COPIED_SIZE = 48 * 2**20
_COPIED_SHARE = 1 / 6

_OPEN_RETRIES = 10
_RESIZE_WAIT_SECONDS = 60
_READERS_FILE = "lock.mdb"
_MAX_READERS = 1024
_READERS_SIZE = 64 * (_MAX_READERS + 2)


def structure_problems(folder: Path) -> list[str]:
    """Check the file's pages without mapping it, so that no damage can crash the process."""
    from lmdb import verify

    try:
        return [str(problem) for problem in verify.verify(str(folder))]  # type: ignore[no-untyped-call]
    except verify.VerifyError as error:
        return [str(error)]
    except FileNotFoundError:
        return ["it is missing"]


def _reserve_readers_file(folder: Path) -> None:
    """LMDB maps that file with holes in it, and to touch a hole on a full disk is a bus error."""
    path = folder / _READERS_FILE
    if not (path.exists() and path.stat().st_size >= _READERS_SIZE):
        with open(open_or_make(path, os.O_RDWR), "wb") as file:
            try:
                if hasattr(os, "posix_fallocate"):
                    os.posix_fallocate(file.fileno(), 0, _READERS_SIZE)
            except OSError as error:
                if error.errno in (errno.ENOSPC, errno.EDQUOT):
                    raise


@contextmanager
def _map_size(data: Path, wanted: int) -> Iterator[int]:
    """Yield the size at which to map the file within the block.

    On Windows, LMDB sets the file's length to that. So it is never less than the length now, and a lock
    keeps others from growing the file meanwhile, whose pages would be cut off.
    """
    if not _FILE_IS_MAP:
        yield wanted
        return
    with data.open("rb", buffering=0) as file:
        take_turn(file.fileno())
        yield max(wanted, os.fstat(file.fileno()).st_size)


def _open_lmdb(folder: Path, map_size: int, *, readonly: bool = False) -> lmdb.Environment:
    if not readonly:
        _reserve_readers_file(folder)
    # Without `lib_version`, an environment variable could pick another file format.
    return lmdb.open(
        os.fsencode(folder),
        map_size=map_size,
        mode=OWNER_FILE,
        create=False,
        readonly=readonly,
        lock=not readonly,
        max_readers=_MAX_READERS,
        max_spare_txns=0,
        lib_version=0,
    )


def _open_beside_others(folder: Path, wanted: int) -> lmdb.Environment:
    """Outside Linux, LMDB's locks are named objects that go with their last user, who may leave just as we come."""
    with _map_size(folder / DATA_FILE, wanted) as map_size:
        for _ in range(0 if sys.platform == "linux" else _OPEN_RETRIES):
            with suppress(lmdb.Error):
                return _open_lmdb(folder, map_size)
            time.sleep(0.01)
        return _open_lmdb(folder, map_size)


@contextmanager
def _with_receipt(
    writing: AbstractContextManager[lmdb.Transaction], opened: lmdb.Environment, folder: Path
) -> Iterator[lmdb.Transaction]:
    with writing as target:
        yield target
        refs = receipt.refs_digest(target)
    receipt.write_receipt(folder / DATA_FILE, opened.stat()["psize"], refs)


@contextmanager
def filling(folder: Path, size: int) -> Iterator[lmdb.Transaction]:
    """A transaction on a new file, which has room for `size` bytes."""
    with (
        _open_lmdb(folder, size + HEADROOM) as new,
        _with_receipt(new.begin(write=True), new, folder) as target,
    ):
        give_away(folder / DATA_FILE, folder)
        yield target


def fill(folder: Path, size: int, rows: Iterable[tuple[bytes, bytes]]) -> None:
    """Make a new file of rows in key order. It takes many transactions, since LMDB holds each in memory."""
    rest, is_full = iter(rows), True

    def batch() -> Iterator[tuple[bytes, bytes]]:
        nonlocal is_full
        room = FILL_SIZE
        for row in rest:
            yield row
            if (room := room - len(row[1]) - 64) < 0:
                return
        is_full = False

    while is_full:
        with filling(folder, size) as target:
            target.cursor().putmulti(batch(), append=True)


class Environment:
    """LMDB lets a process open a file once, and resize its map only between transactions."""

    _open: ClassVar[dict[Path, "Environment"]] = {}
    _registry_lock: ClassVar[threading.RLock] = threading.RLock()

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._users = 0
        self._active = 0
        self.stale_readers = 0
        self.pid_is_taken = False
        self._idle = threading.Condition()
        data = folder / DATA_FILE
        size = data.stat().st_size
        if size == 0:  # LMDB would make a new, empty database of it.
            raise DamagedError("The store's database file is empty.")
        if last := receipt.read_receipt(data):
            receipt.check_headers(data, last)
        wanted = size if _FILE_IS_MAP else size + HEADROOM
        try:
            self.lmdb = _open_beside_others(folder, wanted)
            # A killed reader keeps its slot, and pins old pages.
            self.stale_readers = self.lmdb.reader_check()
        except (lmdb.Error, OSError) as error:
            self.pid_is_taken = isinstance(error, lmdb.LockError)
            # The other two mean a read-only store, or a disk too full for the table of readers.
            expected = isinstance(error, lmdb.LockError | lmdb.ReadonlyError | OSError)
            if not expected and os.access(data, os.W_OK):
                raise
            self.lmdb = _open_lmdb(folder, wanted, readonly=True)
        try:
            self._check_length(data)
            if last:
                with self.begin() as snapshot:
                    receipt.check_refs(data, last, snapshot)
            if _FILE_IS_MAP and size < self.used_size() + HEADROOM // 2 and not self.lmdb.flags()["readonly"]:
                with self._idle:  # Otherwise a small write might have to wait for this process's own readers.
                    self._resize(self.used_size() + HEADROOM)
        except BaseException:
            self.lmdb.close()
            raise

    def _check_length(self, data: Path) -> None:
        # Reading past the end of a truncated file is a bus error. A short file can also be
        # sound, when its last pages are free, so only the full check decides.
        if self.used_size() > data.stat().st_size and structure_problems(self.folder):
            raise DamagedError("The store's database file is cut short.")
        if self.used_size() > data.stat().st_size and hasattr(os, "posix_fallocate"):
            # That check reads only the first page of a large value. Zeros for the rest fail its id,
            # where no bytes at all would crash. This never shrinks the file, so it is safe beside a writer.
            with suppress(OSError), data.open("r+b") as file:
                os.posix_fallocate(file.fileno(), 0, self.used_size())

    @classmethod
    def acquire(cls, folder: Path) -> "Environment":
        with cls._registry_lock:
            environment = cls._open.get(folder) or cls(folder)
            cls._open[folder] = environment
            environment._users += 1
            return environment

    def release(self) -> None:
        with self._registry_lock:
            self._users -= 1
            if not self._users:
                del self._open[self.folder]
                self.lmdb.close()

    def __enter__(self) -> "Environment":
        return self

    def __exit__(self, *_: object) -> None:
        self.release()

    def used_size(self) -> int:
        return (self.lmdb.info()["last_pgno"] + 1) * self.lmdb.stat()["psize"]

    def file_size(self) -> int:
        return self.used_size() if _FILE_IS_MAP else (self.folder / DATA_FILE).stat().st_size

    @contextmanager
    def begin(self, *, write: bool = False) -> Iterator[lmdb.Transaction]:
        """The caller keeps the environment acquired until the block ends."""
        with self._pages_held():
            transaction = self._begin(write)
            try:
                with transaction:
                    yield transaction
            finally:
                with self._idle:
                    self._active -= 1
                    self._idle.notify_all()

    def _pages_held(self) -> AbstractContextManager[None]:
        if not self.pid_is_taken:
            return nullcontext()
        from knowlvcs.objects.db.stand_in import holding_pages

        return holding_pages(self.folder / DATA_FILE)

    def committing(self) -> AbstractContextManager[lmdb.Transaction]:
        return _with_receipt(self.begin(write=True), self.lmdb, self.folder)

    def _begin(self, write: bool) -> lmdb.Transaction:
        with self._idle:
            while True:
                try:
                    transaction = self.lmdb.begin(write=write)
                except lmdb.MapResizedError:  # Another process grew the file past our map.
                    self._resize(self.used_size() + HEADROOM)
                else:
                    self._active += 1
                    return transaction

    def copies_too_much(self, rows: int) -> bool:
        """LMDB holds a copy of each page that a write touches, and ids scatter its rows over all the pages."""
        used = self.used_size()
        return min(used, rows * self.lmdb.stat()["psize"]) > max(COPIED_SIZE, _COPIED_SHARE * used)

    def make_room(self, rows: int, size: int) -> None:
        """Grow the map past the most that a write could need, so that it never has to retry."""
        used = self.used_size()
        copied_pages = min(used, rows * 16 * self.lmdb.stat()["psize"])
        needed = used + copied_pages + size + 2**20
        with self._idle:
            if needed > self.lmdb.info()["map_size"]:
                self._resize(needed + HEADROOM)

    def _resize(self, size: int) -> None:
        if not self._idle.wait_for(lambda: not self._active, _RESIZE_WAIT_SECONDS):
            raise StorageError("The store must grow, but this process is still reading it.", "Try again.")
        with _map_size(self.folder / DATA_FILE, size - size % -(2**16)) as map_size:
            self.lmdb.set_mapsize(map_size)
