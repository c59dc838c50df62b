"""Taking changed records into the index."""

import sqlite3
from collections import Counter
from collections.abc import Iterable
from operator import itemgetter
from zlib import crc32

from knowlvcs.knowledge.citations import cited_paths, glances_of
from knowlvcs.knowledge.edits import applying_mark, is_live, visible
from knowlvcs.knowledge.fields import PURGE, Values, tags_of
from knowlvcs.knowledge.keys import ITEMS
from knowlvcs.knowledge.record import Record
from knowlvcs.objects.codec import to_bytes
from knowlvcs.objects.envelope import Objects
from knowlvcs.projections.layers import FIRST_LAYER
from knowlvcs.projections.search.index_rows import Row, Rows, needs_note, prepare, rows_of, texts_of
from knowlvcs.projections.search.words import spellings

# This watermark lets damage to the list of spellings be noticed.
SPELLINGS_SUM = "spellings"

_BATCH = 500
_WORDS = "rowid, title, body, reasoning, tagged, places"
# With more distinct words than this in hand, their counts go to the table.
_MOST_SPELLINGS = 100_000

_category_and_status = itemgetter(3, 4)


def checksum(counts: Iterable[tuple[bytes, int]], start: bytes = b"") -> bytes:
    """A sum over words and their counts, which each update can add its own changes to."""
    total = int.from_bytes(start) + sum(crc32(word) * count for word, count in counts)
    return (total % 2**64).to_bytes(8)


class Feed:
    """Takes one history's changes, each key once, inside an update of the index. Only `finish` completes them."""

    def __init__(self, sql: sqlite3.Connection, history: int, objects: Objects) -> None:
        self._sql = sql
        self._history = history
        self._objects = objects
        self._tally: Counter[tuple[str, str]] = Counter()
        self._spellings: Counter[str] = Counter()
        self._unspelled: Counter[str] = Counter()  # Counting up is several times as fast as counting down.
        self._next_row = 1 + sql.execute("SELECT coalesce(max(row), 0) FROM items").fetchone()[0]
        # Both go in batches, since FTS5 writes to its tables whenever a row is deleted from another.
        self._batch: list[tuple[str, Record]] = []
        self._old_words: list[Row] = []

    def add(self, key: str, old: Record | None, new: Record | None) -> None:
        if old or (new and needs_note(new)):
            self._note(key, new)
        if key.startswith(ITEMS):
            if old and is_live(old):
                self._remove(to_bytes(key[len(ITEMS) :]), visible(old))
            if new and is_live(new):
                self._batch.append((key, new))
            if len(self._batch) == _BATCH:
                self._flush()

    def _flush(self) -> None:
        self.insert(rows_of(self._history, self._objects, self._batch, is_layer=self._history >= FIRST_LAYER))
        self._batch = []

    def insert(self, rows: Rows) -> None:
        """One row a statement: after a statement of several, FTS5 would write out all that it holds."""
        for table, values in (
            ("items", rows.items),
            (f"words ({_WORDS})", rows.words),
            ("paths", rows.paths),
            ("cited", rows.cited),
        ):
            if values:
                columns = f"{self._next_row} + ?" + ", ?" * (len(values[0]) - 1)
                self._sql.executemany(f"INSERT INTO {table} VALUES ({columns})", values)
        self._next_row += len(rows.items)
        self._tally.update(map(_category_and_status, rows.items))
        self._spellings.update(rows.spellings)
        if len(self._spellings) > _MOST_SPELLINGS:
            self._count_spellings()

    def drop(self, key: str) -> None:
        """Remove what a layer has for a key."""
        self._note(key, None)
        if key.startswith(ITEMS):
            self._remove(to_bytes(key[len(ITEMS) :]), {})

    def _remove(self, item_id: bytes, values: Values) -> None:
        """The old `values` are needed unless the row has kept its text."""
        query = "DELETE FROM items WHERE id = ? AND history = ? RETURNING row, kept, category, status"
        for row, kept, category, status in self._sql.execute(query, (item_id, self._history)).fetchall():
            self._tally[(values["category"], values["status"][0]) if values else (category, status)] -= 1
            if kept or not values:
                prepared = (kept or b"\0" * 4).decode().split("\0")
            else:
                cited = cited_paths(glances_of(self._objects, values))
                prepared = prepare(texts_of(values, tags_of(values), cited))
            self._unspelled.update(spellings(prepared))
            self._old_words.append((row, *prepared))
        if len(self._old_words) >= _BATCH:
            self._delete_old_words()

    def _delete_old_words(self) -> None:
        self._sql.executemany(
            f"INSERT INTO words (words, {_WORDS}) VALUES ('delete', ?, ?, ?, ?, ?, ?)",
            sorted(self._old_words),
        )
        self._old_words = []
        if len(self._unspelled) > _MOST_SPELLINGS:
            self._count_spellings()

    def _note(self, key: str, new: Record | None) -> None:
        self._sql.execute("DELETE FROM notes WHERE key = ? AND history = ?", (to_bytes(key), self._history))
        if new:
            survivor = (applying_mark(new, PURGE) or {}).get("text")
            if (conflicts := len(new.conflicts())) or survivor:
                row = (to_bytes(key), self._history, conflicts, survivor and to_bytes(survivor))
                self._sql.execute("INSERT INTO notes VALUES (?, ?, ?, ?)", row)

    def finish(self) -> None:
        self._delete_old_words()
        self._flush()
        self._sql.executemany(
            "INSERT INTO tally VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE SET count = count + excluded.count",
            [(self._history, *group, count) for group, count in self._tally.items() if count],
        )
        self._count_spellings()

    def _count_spellings(self) -> None:
        self._spellings.subtract(self._unspelled)
        changed = sorted((word.encode(), count) for word, count in self._spellings.items() if count)
        self._spellings, self._unspelled = Counter(), Counter()
        self._sql.executemany(
            "INSERT INTO spellings VALUES (?, ?) ON CONFLICT DO UPDATE SET count = count + excluded.count",
            changed,
        )
        self._sql.executemany(
            "DELETE FROM spellings WHERE word = ? AND count = 0",
            [(word,) for word, count in changed if count < 0],
        )
        query = "SELECT CAST(value AS BLOB) FROM watermarks WHERE name = ?"
        (before,) = self._sql.execute(query, (SPELLINGS_SUM,)).fetchone() or (b"",)
        self._sql.execute(
            "REPLACE INTO watermarks VALUES (?, ?)", (SPELLINGS_SUM, checksum(changed, before or b""))
        )
