"""The index of current items: what searches, lists, counts and a write's checks look things up in."""

from collections.abc import Iterable, Sequence
from zlib import crc32

from msgspec import Struct

from knowlvcs.knowledge.keys import ItemId, item_id_in
from knowlvcs.knowledge.state import Change
from knowlvcs.knowledge.tags import split_tags
from knowlvcs.objects.codec import to_bytes, to_text
from knowlvcs.objects.commit import tree_of
from knowlvcs.objects.envelope import ObjectId
from knowlvcs.projections.derived import DerivedDatabase
from knowlvcs.projections.search.index_feed import SPELLINGS_SUM, Feed, checksum, tag_list
from knowlvcs.store.host import Host
from knowlvcs.store.view import OpenHistory
from knowlvcs.worker import Worker

# An item, and the number of its history.
Found = tuple[ItemId, int]


class Filter(Struct, frozen=True):
    """Which items to consider. A `status` of None means any."""

    category: str | None = None
    status: str | None = "active"
    tags: Sequence[str] = ()
    stale: bool = False
    history: int | None = None

    def clause(self) -> tuple[str, list[object]]:
        tests: list[tuple[str, object]] = [
            ("category = ?", self.category),
            ("status = ?", self.status),
            ("history = ?", self.history),
            ("freshness != ?", "fresh" if self.stale else None),
            *(("instr(tags, ?)", tag_list([key])) for key in split_tags(self.tags)),
        ]
        given = [(test, value) for test, value in tests if value is not None]
        return " AND ".join(test for test, _ in given) or "1", [value for _, value in given]


def found(rows: Iterable[tuple[bytes, int]]) -> list[Found]:
    return [(ItemId(to_text(item_id)), history) for item_id, history in rows]


class Index(DerivedDatabase):
    FILE = "index.db"
    # The first release used 1000 plus Python's minor version.
    VERSION = 4
    # Ids and tags are blobs, since SQLite's text cannot hold a lone surrogate.
    TABLES = (
        """CREATE TABLE items (
            row INTEGER PRIMARY KEY, id BLOB, history INTEGER, category TEXT, status TEXT,
            freshness TEXT, updated_at TEXT, tags BLOB, fingerprint INTEGER, exclusive BLOB,
            successor BLOB, kept BLOB, UNIQUE (id, history))""",
        "CREATE INDEX by_fingerprint ON items (fingerprint)",
        "CREATE INDEX by_exclusive ON items (exclusive) WHERE exclusive IS NOT NULL",
        "CREATE INDEX by_successor ON items (successor) WHERE successor IS NOT NULL",
        """CREATE TABLE links (
            item INTEGER PRIMARY KEY REFERENCES items ON DELETE CASCADE,
            successor INTEGER NOT NULL REFERENCES items ON DELETE CASCADE)""",
        "CREATE INDEX by_target ON links (successor)",
        # This table keeps no copy of the text, so removing an item means handing it the old text again.
        # Where another Python might prepare that text differently, `items.kept` has it as it was handed.
        """CREATE VIRTUAL TABLE words USING fts5(
            title, body, reasoning, tagged, places, content = '',
            tokenize = "porter unicode61 remove_diacritics 2 categories 'L* N* M* Co'")""",
        # How often each word occurs as it is spelled, since a stem does not tell how a word starts.
        "CREATE TABLE spellings (word BLOB PRIMARY KEY, count INTEGER) WITHOUT ROWID",
        """CREATE TABLE tally (
            history INTEGER, category TEXT, status TEXT, count INTEGER,
            PRIMARY KEY (history, category, status)) WITHOUT ROWID""",
        # Records that need a second look: one in conflict, or a purged duplicate.
        """CREATE TABLE notes (
            key BLOB, history INTEGER, conflicts INTEGER, survivor BLOB,
            PRIMARY KEY (key, history)) WITHOUT ROWID""",
    )

    def reflected_tree(self, history: OpenHistory) -> ObjectId:
        return tree_of(history.txn, self.reflected_head(history.ref))

    def advance(self, history: OpenHistory, host: Host) -> None:
        """Take in what has changed in this history. Call it inside `updating`."""
        changes = history.state.changes_since(self.reflected_tree(history))
        self.apply(host.counting("Indexing", changes), history.number)

    def apply(self, changes: Iterable[Change], history: int) -> None:
        """Take in changed records of the history with this number. Call it inside `updating`."""
        with Worker() as worker:
            feed = Feed(self.sql, history, worker)
            for change in changes:
                feed.add(*change)
            feed.finish()

    def listing(self, wanted: Filter, limit: int | None = None) -> list[Found]:
        """The items that pass the filter, the most recently updated first."""
        clause, values = wanted.clause()
        query = f"SELECT id, history FROM items WHERE {clause} ORDER BY updated_at DESC, id LIMIT ?"
        return found(self.sql.execute(query, [*values, -1 if limit is None else min(limit, 2**62)]))

    def searchable(self) -> list[Found]:
        """The items whose words are indexed."""
        return found(
            self.sql.execute("SELECT items.id, history FROM items JOIN words_docsize d ON d.id = row")
        )

    def contents(self) -> dict[str, object]:
        """Every entry by name, without row numbers, so that two indexes can be compared.

        The words of an item whose text is kept are left out, since they may rightly differ.
        """
        self.sql.execute(
            "CREATE VIRTUAL TABLE IF NOT EXISTS temp.found USING fts5vocab(main, words, instance)"
        )
        places = (
            "SELECT doc, CAST(group_concat(term || ' ' || col || offset) AS BLOB) FROM found GROUP BY doc"
        )
        words = {row: crc32(text) for row, text in self.sql.execute(places)}
        entries: dict[str, object] = {}
        for row, item_id, history, *values, kept, size, links in self.sql.execute(
            """SELECT items.*, (SELECT sz FROM words_docsize WHERE id = items.row),
            (SELECT group_concat(hex(b.id)) FROM links JOIN items b ON b.row = links.successor WHERE item = items.row)
            FROM items"""
        ):
            name = item_id.decode(errors="backslashreplace") if isinstance(item_id, bytes) else repr(item_id)
            indexed = (size, words.pop(row, None))
            entries["private " * bool(history) + name] = (*values, links, None if kept else indexed)
        spelled = (
            "SELECT CAST(word AS BLOB), CAST(count AS INTEGER) FROM spellings WHERE word NOTNULL AND count"
        )
        if checksum(self.sql.execute(spelled)) != (self.watermark(SPELLINGS_SUM) or checksum([])):
            entries["the list of spellings"] = "damaged"
        entries |= {f"the words of row {row}": value for row, value in words.items()}
        entries |= {f"the count of {row[:3]}": row[3] for row in self.tally()}
        return entries | {
            f"the note on {row[:2]}": row[2:] for row in self.sql.execute("SELECT * FROM notes")
        }

    def tally(self) -> list[tuple[int, str, str, int]]:
        """The history's number, category, status, and how many."""
        return self.sql.execute("SELECT * FROM tally WHERE count > 0").fetchall()

    def with_fingerprint(self, value: int) -> list[Found]:
        return found(self.sql.execute("SELECT id, history FROM items WHERE fingerprint = ?", (value,)))

    def holders(self, key: bytes) -> list[Found]:
        return found(self.sql.execute("SELECT id, history FROM items WHERE exclusive = ?", (key,)))

    def conflicted_keys(self) -> list[str]:
        return [to_text(key) for (key,) in self.sql.execute("SELECT key FROM notes WHERE conflicts > 0")]

    def conflict_count(self) -> int:
        return int(self.sql.execute("SELECT total(conflicts) FROM notes").fetchone()[0])

    def contested_keys(self) -> list[list[ItemId]]:
        """The holders of each exclusive key that has more than one."""
        query = "SELECT exclusive FROM items WHERE exclusive IS NOT NULL GROUP BY 1 HAVING count(*) > 1"
        keys = self.sql.execute(query).fetchall()
        return [sorted(item_id for item_id, _ in self.holders(key)) for (key,) in keys]

    def successors(self) -> dict[str, str]:
        rows = self.sql.execute("SELECT id, items.successor FROM links JOIN items ON row = item")
        return {to_text(item_id): to_text(successor) for item_id, successor in rows}

    def orphans(self) -> list[tuple[str, str]]:
        """Each item whose successor is not here, with that successor's id."""
        query = (
            "SELECT id, successor FROM items WHERE successor NOTNULL AND row NOT IN (SELECT item FROM links)"
        )
        return sorted(
            (to_text(item_id), to_text(successor)) for item_id, successor in self.sql.execute(query)
        )

    def purged(self) -> dict[str, str]:
        """Each purged duplicate, with the item that was kept in its place."""
        rows = self.sql.execute("SELECT key, survivor FROM notes WHERE survivor IS NOT NULL")
        return {item_id_in(to_text(key)): to_text(survivor) for key, survivor in rows}

    def has(self, item_id: str) -> bool:
        return bool(self.sql.execute("SELECT 1 FROM items WHERE id = ?", (to_bytes(item_id),)).fetchone())
