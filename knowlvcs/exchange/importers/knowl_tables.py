"""Reading the tables of a Knowl database, without touching its files."""

import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from knowlvcs.errors import InvalidInputError, UnsupportedFormatError
from knowlvcs.exchange.importers.interface import SourceFile
from knowlvcs.results import Json
from knowlvcs.store.local.sqlite_files import FAILURES

_READABLE_VERSION = 1
_ATTEMPTS = 5


class Tables:
    def __init__(self, sql: sqlite3.Connection) -> None:
        self._sql = sql

    def has(self, table: str) -> bool:
        return bool(self._sql.execute(f"PRAGMA table_info({table})").fetchall())

    def rows(self, table: str) -> Iterator[Json]:
        """With columns named in camel case, as an export names them. An older database lacks some tables."""
        if self.has(table):
            cursor = self._sql.execute(f"SELECT * FROM {table}")
            names = [name[0] + name.title().replace("_", "")[1:] for name, *_ in cursor.description]
            yield from (dict(zip(names, row, strict=True)) for row in cursor)


def _parts(path: Path) -> dict[Path, tuple[int, int]]:
    """The files that make up a database, each with its size and time."""
    found = (path.with_name(path.name + suffix) for suffix in ("", "-wal", "-journal"))
    return {part: ((stat := part.stat()).st_size, stat.st_mtime_ns) for part in found if part.exists()}


def _copy(file: SourceFile, folder: Path) -> Path:
    """Even a reader leaves files beside a database in WAL mode, and an immutable one misses its latest writes."""
    path = file.path.resolve(strict=True)
    for attempt in range(_ATTEMPTS):
        (target := folder / str(attempt)).mkdir()
        try:
            for part in (before := _parts(path)):
                shutil.copyfile(part, target / part.name)
            if _parts(path) == before:
                return target / path.name
        except FileNotFoundError:  # The last connection has closed, and removed its log.
            continue
    raise InvalidInputError(f"{file.name} keeps changing while it is read.", "Stop Knowl, and try again.")


@contextmanager
def open_tables(file: SourceFile) -> Iterator[Tables]:
    try:
        with TemporaryDirectory() as folder, closing(sqlite3.connect(_copy(file, Path(folder)))) as sql:
            if (version := sql.execute("PRAGMA user_version").fetchone()[0]) > _READABLE_VERSION:
                raise UnsupportedFormatError(
                    f"{file.name} has schema version {version}, and this release reads up to {_READABLE_VERSION}.",
                    "Nothing was imported. Upgrade knowl, or import Knowl's JSONL export.",
                )
            if not (tables := Tables(sql)).has("knowledge_items"):
                raise InvalidInputError(
                    f"{file.name} is not Knowl's database: it has no table knowledge_items."
                )
            yield tables
    except FAILURES as error:
        raise InvalidInputError(
            f"{file.name} is damaged, or is not a database ({str(error)[:60]}).",
            "Nothing was imported. Import a snapshot of it, or Knowl's JSONL export.",
        ) from None
