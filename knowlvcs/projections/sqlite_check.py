"""Refusing a SQLite that cannot run our indexes."""

import sqlite3
from contextlib import closing
from functools import cache

from knowlvcs.errors import KnowlError

# This version brought RETURNING, and ON CONFLICT with no target.
_OLDEST = (3, 35)


@cache
def _has_fts5() -> bool:
    with closing(sqlite3.connect(":memory:")) as sql:
        return ("fts5",) in sql.execute("PRAGMA module_list").fetchall()


def check_sqlite() -> None:
    too_old = sqlite3.sqlite_version_info < _OLDEST
    if too_old or not _has_fts5():
        raise KnowlError(
            f"The search index needs SQLite {_OLDEST[0]}.{_OLDEST[1]} or later with FTS5, and this Python has "
            f"SQLite {sqlite3.sqlite_version}{'' if too_old else ' without FTS5'}.",
            "Update the system's SQLite, or install knowl with a Python that brings its own.",
        )
