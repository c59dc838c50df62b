"""A SQLite file that holds only what can be worked out again, and so may be thrown away."""

import sqlite3
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from functools import cache
from pathlib import Path
from typing import ClassVar, Self, TypeVar

from knowlvcs.errors import KnowlError
from knowlvcs.knowledge.state import Change
from knowlvcs.locks import locked
from knowlvcs.objects.commit import tree_of
from knowlvcs.objects.envelope import ObjectId, Objects
from knowlvcs.store.host import Host
from knowlvcs.store.local.sqlite_files import FAILURES, connect, is_damage, remove_database
from knowlvcs.store.view import OpenHistory

T = TypeVar("T")

# This version brought RETURNING, and ON CONFLICT with no target.
_OLDEST_SQLITE = (3, 35)
_WATERMARKS = "CREATE TABLE watermarks (name TEXT PRIMARY KEY, value BLOB) WITHOUT ROWID"


@cache
def _has_fts5() -> bool:
    with closing(sqlite3.connect(":memory:")) as sql:
        return ("fts5",) in sql.execute("PRAGMA module_list").fetchall()


def _check_sqlite() -> None:
    too_old = sqlite3.sqlite_version_info < _OLDEST_SQLITE
    if too_old or not _has_fts5():
        raise KnowlError(
            f"The search index needs SQLite {_OLDEST_SQLITE[0]}.{_OLDEST_SQLITE[1]} or later with FTS5, and this Python has "
            f"SQLite {sqlite3.sqlite_version}{'' if too_old else ' without FTS5'}.",
            "Update the system's SQLite, or install knowl with a Python that brings its own.",
        )


def retry_if_damaged(host: Host, name: str, attempt: Callable[[], T], discard: Callable[[], None]) -> T:
    """If the attempt finds the named database damaged, warn, discard the file and try once more."""
    try:
        return attempt()
    except FAILURES as error:
        if not is_damage(error):
            raise
        host.warn(f"{name} is damaged ({error}), and is being rebuilt.")
    discard()
    return attempt()


class DerivedDatabase:
    """A subclass gives the tables. A file that was made with another `VERSION` is started afresh.

    Watermarks are named values that record how far the tables have followed the log.
    """

    FILE: ClassVar[str]
    VERSION: ClassVar[int]
    TABLES: ClassVar[tuple[str, ...]]

    def __init__(self, folder: Path | None, patience: float | None = None, *, spills: bool = False) -> None:
        """With no folder, the database is in memory, or if it `spills` and is large, in a nameless file.

        `patience` limits the seconds spent waiting for a lock.
        """
        _check_sqlite()
        self.path = folder / self.FILE if folder else None
        self._patience = patience
        self.sql = (
            connect(self.path, 10)
            if self.path
            else sqlite3.connect("" if spills else ":memory:", isolation_level=None, check_same_thread=False)
        )
        try:
            self._inode = self.path.stat().st_ino if self.path else 0
            self._prepare()
        except BaseException:
            self.close()
            raise

    def _prepare(self) -> None:
        self.sql.execute("PRAGMA foreign_keys = ON")
        if self._version() != self.VERSION:
            with self._lock():
                # Merging the search index's segments frees many pages, which should go back to the disk.
                self.sql.execute("PRAGMA auto_vacuum = FULL")
                self.sql.execute("PRAGMA journal_mode = WAL")
            with self.updating():
                if self._version() != self.VERSION:
                    self.clear()
        if self._patience is not None:
            self.sql.execute(f"PRAGMA busy_timeout = {int(self._patience * 1000)}")

    @classmethod
    def use(cls, host: Host, folder: Path, work: Callable[[Self], T], patience: float | None = None) -> T:
        """Run `work` on a connection of its own, which no other thread shares. A damaged file is started afresh."""

        def attempt() -> T:
            with closing(cls(folder, patience)) as database:
                return work(database)

        return retry_if_damaged(host, cls.FILE, attempt, lambda: remove_database(folder / cls.FILE))

    def _version(self) -> int:
        return int(self.sql.execute("PRAGMA user_version").fetchone()[0])

    def _lock(self) -> AbstractContextManager[None]:
        return locked(self.path.with_suffix(".lock"), patience=self._patience) if self.path else nullcontext()

    @contextmanager
    def updating(self) -> Iterator[None]:
        with self._lock():
            self.sql.execute("BEGIN IMMEDIATE")
            try:
                yield
                self.sql.commit()
            except BaseException:
                self.sql.rollback()
                raise

    def clear(self) -> None:
        """Replace every table with an empty one. Call it inside `updating`."""
        tables = "SELECT name FROM sqlite_schema WHERE type = 'table' ORDER BY sql LIKE '%VIRTUAL%' DESC"
        for (name,) in self.sql.execute(tables).fetchall():
            self.sql.execute(f'DROP TABLE IF EXISTS "{name}"')
        for statement in (_WATERMARKS, *self.TABLES):
            self.sql.execute(statement)
        self.sql.execute(f"PRAGMA user_version = {self.VERSION}")

    def scrub(self) -> bool:
        """Clear deleted rows from free pages and the write-ahead log. False if a reader keeps them in the log."""
        with self._lock():
            self.sql.execute("VACUUM")
            return not self.sql.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]

    def watermark(self, name: str) -> bytes | None:
        row = self.sql.execute("SELECT value FROM watermarks WHERE name = ?", (name,)).fetchone()
        return row[0] if row else None

    def set_watermark(self, name: str, value: bytes | None) -> None:
        self.sql.execute("REPLACE INTO watermarks VALUES (?, ?)", (name, value))

    def reflected_head(self, ref: str) -> ObjectId | None:
        """The commit of this ref that the tables were last brought up to."""
        return ObjectId(head) if (head := self.watermark(ref)) else None

    def was_replaced(self) -> bool:
        """Whether the file has been replaced since it was opened, or filled with another release's tables."""
        try:
            return self.path is not None and (
                self.path.stat().st_ino != self._inode or self._version() != self.VERSION
            )
        except FileNotFoundError:
            return True

    @classmethod
    def read_into_memory(cls, folder: Path) -> Self:
        """Copy the file without upgrading or repairing it, which opening it in the usual way would do."""
        copy = cls(None, spills=True)
        copy.sql.execute("PRAGMA cache_size = -16000")
        uri = f"{(folder / cls.FILE).resolve(strict=True).as_uri()}?mode=rw"
        with closing(sqlite3.connect(uri, uri=True, timeout=10)) as original:
            original.backup(copy.sql)
        if copy._version() != cls.VERSION:
            copy.clear()
        return copy

    def copy_to_memory(self) -> Self:
        copy = type(self)(None)
        self.sql.backup(copy.sql)
        return copy

    def close(self) -> None:
        self.sql.close()


class HistoryDatabase(DerivedDatabase, ABC):
    """One that follows the head of each history."""

    @abstractmethod
    def advance(self, history: OpenHistory, host: Host) -> None:
        """Take in what has changed in this history. Call it inside `updating`."""

    @abstractmethod
    def contents(self) -> Mapping[str, object]:
        """Every entry by name, without row numbers, so that two databases can be compared."""


class ItemDatabase(HistoryDatabase):
    """One that holds rows for the items as they are now."""

    def reflected_tree(self, history: OpenHistory) -> ObjectId:
        return tree_of(history.txn, self.reflected_head(history.ref))

    def advance(self, history: OpenHistory, host: Host) -> None:
        changes = history.state.changes_since(self.reflected_tree(history))
        self.apply(host.counting("Indexing", changes), history.number, history.txn)

    @abstractmethod
    def apply(self, changes: Iterable[Change], history: int, objects: Objects) -> None:
        """Take in changed records of the history with this number. Call it inside `updating`."""
