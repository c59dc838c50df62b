"""Opening the SQLite files in a store's folder, and telling a damaged one from one that is only out of reach."""

import os
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

from knowlvcs.files import open_or_make, patiently

# SQLite quotes a damaged schema in its message, which Python may then fail to decode.
FAILURES = (sqlite3.DatabaseError, UnicodeDecodeError)

_SIGNS = ("SQLITE_CORRUPT", "SQLITE_NOTADB", "SQLITE_ERROR", "SQLITE_CONSTRAINT", "SQLITE_MISMATCH")


def is_damage(error: Exception) -> bool:
    # Text that cannot be decoded gives an error with no name.
    name: str | None = getattr(error, "sqlite_errorname", None)
    return name is None or name.startswith(_SIGNS)


def is_damaged(path: Path) -> bool:
    """It reads every page, and changes none. A file that is absent or out of reach is not damaged."""
    try:
        # Opened to read only, it would leave a write-ahead log behind.
        with closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=rw", uri=True)) as sql:
            return sql.execute("PRAGMA integrity_check(1)").fetchall() != [("ok",)]
    except FAILURES as error:
        return is_damage(error)


def connect(path: Path, timeout: float) -> sqlite3.Connection:
    if not path.exists():  # SQLite would let everyone read it. Its other files copy this mode and owner.
        os.close(open_or_make(path, os.O_WRONLY))
    connection = sqlite3.connect(path, timeout=timeout, isolation_level=None, check_same_thread=False)
    try:
        connection.execute("PRAGMA synchronous = NORMAL")
    except BaseException:
        connection.close()  # Or Windows could not replace a damaged file.
        raise
    return connection


def remove_database(path: Path) -> None:
    for suffix in ("-wal", "-shm", "-journal", ""):
        with suppress(FileNotFoundError):
            patiently(os.unlink, f"{path}{suffix}")
