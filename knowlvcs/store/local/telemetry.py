"""How often each item was retrieved here. Counting is local, makes no commit, and never fails."""

import os
from collections.abc import Iterable, Mapping
from contextlib import closing, suppress
from pathlib import Path

from msgspec import Struct

from knowlvcs.objects.codec import to_bytes, to_text
from knowlvcs.store.local.hook_files import RETRIEVALS_FILE, read_lines
from knowlvcs.store.local.sqlite_files import FAILURES, connect
from knowlvcs.times import parse_time

# A file of its own, so that a count never waits for a write or for indexing.
TELEMETRY_FILE = "telemetry.db"

_TABLE = "CREATE TABLE IF NOT EXISTS retrievals (id BLOB PRIMARY KEY, count INTEGER, last TEXT) WITHOUT ROWID"


class Heat(Struct, frozen=True):
    count: int = 0
    last: str | None = None


def _record(folder: Path, rows: list[tuple[bytes, int, str | None]], new_count: str) -> None:
    if not rows:
        return
    with suppress(*FAILURES, OSError), closing(connect(folder / TELEMETRY_FILE, 1)) as sql:
        # A count is not worth a disk flush. The journal still guards against a killed process.
        sql.executescript(f"PRAGMA synchronous = OFF; BEGIN IMMEDIATE; {_TABLE}")
        sql.executemany(
            f"""INSERT INTO retrievals VALUES (?, ?, ?)
            ON CONFLICT DO UPDATE SET count = {new_count}, last = max(last, excluded.last)""",
            rows,
        )
        sql.execute("COMMIT")


def _take_in_deliveries(folder: Path) -> None:
    """Hooks leave their counts in a plain file. Renaming it keeps two processes from counting them twice."""
    taken = folder / f"{RETRIEVALS_FILE}.{os.urandom(4).hex()}"
    with suppress(OSError):
        os.rename(folder / RETRIEVALS_FILE, taken)
        try:
            lines = [(parse_time(str(line[0])), line[1:]) for line in read_lines(str(taken)) if line]
        finally:
            taken.unlink()
        _record(folder, [(to_bytes(str(key)), 1, time) for time, keys in lines for key in keys], "count + 1")


def count_retrievals(folder: Path, item_ids: Iterable[str], now: str) -> None:
    _take_in_deliveries(folder)
    _record(folder, [(to_bytes(item_id), 1, now) for item_id in item_ids], "count + 1")


def raise_heat(folder: Path, heat: Mapping[str, Heat]) -> None:
    """Bring counts up to those from elsewhere. Doing so twice changes nothing."""
    rows = [(to_bytes(item_id), one.count, one.last) for item_id, one in heat.items()]
    _record(folder, rows, "max(count, excluded.count)")


def read_heat(folder: Path, item_ids: Iterable[str] | None = None) -> dict[str, Heat]:
    """The items that have been retrieved, of all or of those given."""
    _take_in_deliveries(folder)
    if (folder / TELEMETRY_FILE).exists():
        with suppress(*FAILURES, OSError), closing(connect(folder / TELEMETRY_FILE, 5)) as sql:
            if item_ids is None:
                rows = sql.execute("SELECT * FROM retrievals").fetchall()
            else:
                one = "SELECT * FROM retrievals WHERE id = ?"
                rows = [row for item_id in item_ids for row in sql.execute(one, (to_bytes(item_id),))]
            return {to_text(item_id): Heat(count, last) for item_id, count, last in rows}
    return {}
