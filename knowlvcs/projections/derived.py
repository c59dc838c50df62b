"""A SQLite file that holds only what can be worked out again, and so may be thrown away."""

import sqlite3
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from pathlib import Path
from typing import ClassVar, Self

from knowlvcs.locks import locked
from knowlvcs.projections.sqlite_check import check_sqlite
from knowlvcs.store.sqlite_files import connect

_WATERMARKS = "CREATE TABLE watermarks (name TEXT PRIMARY KEY, value BLOB) WITHOUT ROWID"


class Derived:
    """A subclass gives its tables. A file made with another `VERSION` is started afresh."""

    FILE: ClassVar[str]
    VERSION: ClassVar[int]
    TABLES: ClassVar[tuple[str, ...]]

    def __init__(self, folder: Path | None) -> None:
        """With no folder, it lives in memory."""
        check_sqlite()
        self.path = folder / self.FILE if folder else None
        self.sql = (
            connect(self.path, 10)
            if self.path
            else sqlite3.connect(":memory:", isolation_level=None, check_same_thread=False)
        )
        self._inode = self.path.stat().st_ino if self.path else 0
        self.sql.execute("PRAGMA foreign_keys = ON")
        if self._version() != self.VERSION:
            with self._lock():
                self.sql.execute(
                    "PRAGMA auto_vacuum = FULL"
                )  # Merging the index's segments frees many pages.
                self.sql.execute("PRAGMA journal_mode = WAL")
            with self.updating():
                if self._version() != self.VERSION:
                    self.clear()

    def _version(self) -> int:
        return int(self.sql.execute("PRAGMA user_version").fetchone()[0])

    def _lock(self) -> AbstractContextManager[None]:
        return locked(self.path.with_suffix(".lock")) if self.path else nullcontext()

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
        """Start from nothing. Call it while updating."""
        tables = "SELECT name FROM sqlite_schema WHERE type = 'table' ORDER BY sql LIKE '%VIRTUAL%' DESC"
        for (name,) in self.sql.execute(tables).fetchall():
            self.sql.execute(f'DROP TABLE IF EXISTS "{name}"')
        for statement in (_WATERMARKS, *self.TABLES):
            self.sql.execute(statement)
        self.sql.execute(f"PRAGMA user_version = {self.VERSION}")

    def scrub(self) -> None:
        """Leave nothing that was deleted in free pages or the write-ahead log."""
        with self._lock():
            self.sql.execute("VACUUM")
            self.sql.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    def watermark(self, name: str) -> bytes | None:
        row = self.sql.execute("SELECT value FROM watermarks WHERE name = ?", (name,)).fetchone()
        return row[0] if row else None

    def set_watermark(self, name: str, value: bytes | None) -> None:
        self.sql.execute("REPLACE INTO watermarks VALUES (?, ?)", (name, value))

    def was_replaced(self) -> bool:
        """Whether the file is another by now, or another release has filled it with its own tables."""
        try:
            return self.path is not None and (
                self.path.stat().st_ino != self._inode or self._version() != self.VERSION
            )
        except FileNotFoundError:
            return True

    @classmethod
    def read_into_memory(cls, folder: Path) -> Self:
        """A copy of the file, which is left as it is, however old or damaged."""
        copy = cls(None)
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
