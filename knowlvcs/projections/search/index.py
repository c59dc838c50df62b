"""The index of current items: what searches, lists, counts and a write's checks look things up in."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from functools import lru_cache, partial
from zlib import crc32

from msgspec import Struct

from knowlvcs.knowledge.citations import Glance
from knowlvcs.knowledge.keys import ItemId, item_id_in
from knowlvcs.knowledge.paths import covers, lineage, plain, specificity
from knowlvcs.knowledge.selection import PINNED_TAG
from knowlvcs.knowledge.state import Change, State
from knowlvcs.knowledge.tags import split_tags
from knowlvcs.objects.codec import Decoder, compact, decode, to_bytes, to_text
from knowlvcs.objects.db.sharing import read_in_batches
from knowlvcs.objects.db.transaction import Transaction
from knowlvcs.objects.envelope import ObjectId, Objects
from knowlvcs.projections.layers import LAYER_TABLES, LayeredDatabase, shown, shown_tally
from knowlvcs.projections.search.index_feed import SPELLINGS_SUM, Feed, checksum
from knowlvcs.projections.search.index_rows import rows_of_new, tag_list
from knowlvcs.store.host import Host
from knowlvcs.store.view import OpenHistory

# An item, and the number of its history.
Found = tuple[ItemId, int]

# It takes the paths, and then those with every folder above them. "0" is the character after "/".
_NEAR_PATHS = """WITH wanted (paths) AS (SELECT ?), above AS (SELECT value FROM json_each(?))
    SELECT item FROM paths WHERE pattern IN above
    UNION SELECT item FROM paths, wanted WHERE anchor IN above AND closeness(pattern, paths) NOTNULL
    UNION SELECT item FROM wanted, json_each(paths) CROSS JOIN paths
        ON pattern > iif(value = '', '', value || '/') AND pattern < iif(value = '', char(1114111), value || '0')"""

_HAS_SUCCESSOR = "EXISTS (SELECT 1 FROM items b WHERE b.id = a.successor)"


_decode_glances = Decoder(list[Glance])


class Filter(Struct, frozen=True):
    """Which items to consider. A `status` of None means any.

    `paths` are from the project's root. They keep the items that cover one of them, or lie under one.
    """

    category: str | None = None
    status: str | None = "active"
    tags: Sequence[str] = ()
    stale: bool = False
    history: int | None = None
    paths: Sequence[str] = ()
    has_paths: bool | None = None

    def clause(self) -> tuple[str, list[object]]:
        tests: list[tuple[str, object]] = [
            ("category = ?", self.category),
            ("status = ?", self.status),
            ("history = ?", self.history),
            ("freshness != ?", "fresh" if self.stale else None),
            ("(row IN (SELECT item FROM paths)) = ?", self.has_paths),
            *(("instr(tags, ?)", tag_list([key])) for key in split_tags(self.tags)),
        ]
        given = [(test, value) for test, value in tests if value is not None]
        clause, values = " AND ".join(test for test, _ in given) or "1", [value for _, value in given]
        if self.paths:
            clause += f" AND row IN ({_NEAR_PATHS})"
            values += (
                _as_json(self.paths),
                _as_json(at for path in self.paths for at in lineage(plain(path))),
            )
        return clause, values


def _as_json(paths: Iterable[str]) -> str:
    return compact(list(map(plain, paths))).decode()


@lru_cache(1024)
def _closeness(pattern: str, paths: str) -> int | None:
    """How specifically a pattern covers any of the paths. One that only lies under a path comes last."""
    if any(covers(pattern, path) for path in decode(paths.encode())):
        return specificity(pattern)
    return None


def found(rows: Iterable[tuple[bytes, int]]) -> list[Found]:
    return [(ItemId(to_text(item_id)), history) for item_id, history in rows]


class Unindexed(Struct):
    """The items, with their fingerprints, that this process stored to take the log from the heads `since` to `heads`."""

    since: bytes = b""
    heads: bytes = b""
    items: list[tuple[int, Found]] = []


class Index(LayeredDatabase):
    FILE = "index.db"
    # The first release used 1000 plus Python's minor version.
    VERSION = 8
    # Ids and tags are blobs, since SQLite's text cannot hold a lone surrogate.
    TABLES = (
        """CREATE TABLE items (
            row INTEGER PRIMARY KEY, id BLOB, history INTEGER, category TEXT, status TEXT,
            freshness TEXT, updated_at TEXT, tags BLOB, fingerprint INTEGER, exclusive BLOB,
            successor BLOB, kept BLOB, UNIQUE (id, history))""",
        "CREATE INDEX by_fingerprint ON items (fingerprint)",
        "CREATE INDEX by_exclusive ON items (exclusive) WHERE exclusive IS NOT NULL",
        "CREATE INDEX by_successor ON items (successor) WHERE successor IS NOT NULL",
        """CREATE TABLE paths (
            item INTEGER REFERENCES items ON DELETE CASCADE, pattern TEXT, anchor TEXT,
            PRIMARY KEY (item, pattern)) WITHOUT ROWID""",
        "CREATE INDEX by_pattern ON paths (pattern)",
        "CREATE INDEX by_anchor ON paths (anchor) WHERE anchor IS NOT NULL",
        # With these, `check` need not load a citation whose file is untouched.
        "CREATE TABLE cited (item INTEGER PRIMARY KEY REFERENCES items ON DELETE CASCADE, glances BLOB)",
        # This table keeps no copy of the text, so removing an item means handing it the old text again.
        # Where another Python might prepare that text differently, `items.kept` has it as it was handed.
        """CREATE VIRTUAL TABLE words USING fts5(
            title, body, reasoning, tagged, places, content = '',
            tokenize = "porter unicode61 remove_diacritics 2 categories 'L* N* M* Co'")""",
        # With this many bytes in hand, a large update writes a few large segments, and need not merge many small ones.
        "INSERT INTO words (words, rank) VALUES ('hashsize', 8388608)",
        # How often each word occurs as it is spelled, since a stem does not tell how a word starts.
        "CREATE TABLE spellings (word BLOB PRIMARY KEY, count INTEGER) WITHOUT ROWID",
        """CREATE TABLE tally (
            history INTEGER, category TEXT, status TEXT, count INTEGER,
            PRIMARY KEY (history, category, status)) WITHOUT ROWID""",
        # Records that need a second look: one in conflict, or a purged duplicate.
        """CREATE TABLE notes (
            key BLOB, history INTEGER, conflicts INTEGER, survivor BLOB,
            PRIMARY KEY (key, history)) WITHOUT ROWID""",
        *LAYER_TABLES,
    )
    VIEWS = ("items", "notes", "tally")

    def views(self, layer: int) -> tuple[str, ...]:
        columns = "row, id, history, category, status, freshness, updated_at, tags, fingerprint, exclusive, successor, kept"
        return (
            shown("items", columns, layer),
            shown("notes", "key, history, conflicts, survivor", layer, "key"),
            shown_tally("items", "category, status", layer),
        )

    def _prepare(self) -> None:
        self.unindexed = Unindexed()
        self.sql.create_function("closeness", 2, _closeness, deterministic=True)
        super()._prepare()

    def advance(self, history: OpenHistory, host: Host) -> None:
        self.take(history.state, self.reflected_tree(history), history.number, history.txn, host)

    def take(self, state: State, since: ObjectId, history: int, txn: Transaction, host: Host) -> None:
        """Take in what differs from the tree `since`. If that is much, helpers make the rows of new items."""
        feed = Feed(self.sql, history, txn)
        differences = host.counting("Indexing", state.differences_since(since))
        with closing(read_in_batches(txn, partial(rows_of_new, history), differences)) as batches:
            for rows, others in batches:
                feed.insert(rows)
                for difference in others:
                    feed.add(*state.loaded(difference))
        feed.finish()

    def apply(self, changes: Iterable[Change], history: int, objects: Objects) -> None:
        feed = Feed(self.sql, history, objects)
        for change in changes:
            feed.add(*change)
        feed.finish()

    def drop(self, keys: Iterable[str], layer: int) -> None:
        feed = Feed(self.sql, layer, Transaction.in_memory())
        for key in keys:
            feed.drop(key)
        feed.finish()

    def listing(self, wanted: Filter, limit: int | None = None) -> list[Found]:
        """The items that pass the filter, the most recently updated first.

        With paths, the most specific come first, and then those with the strongest claim.
        """
        (clause, values), order = wanted.clause(), "updated_at DESC, id"
        if wanted.paths:
            closest = "SELECT max(closeness(pattern, ?)) FROM paths WHERE item = row"
            order = f"({closest}) DESC, NOT instr(tags, ?), category != 'constraint', category != 'decision', {order}"
            values += (_as_json(wanted.paths), tag_list([PINNED_TAG]))
        query = f"SELECT id, history FROM items WHERE {clause} ORDER BY {order} LIMIT ?"
        return found(self.sql.execute(query, [*values, -1 if limit is None else min(limit, 2**62)]))

    def glances(self) -> dict[Found, list[Glance]]:
        """Each citing item's. A damaged row is left out, so that its reader goes to the log."""
        result = {}
        query = "SELECT id, history, CAST(glances AS BLOB) FROM cited JOIN items ON row = item WHERE glances NOTNULL"
        for item_id, history, glances in self.sql.execute(query):
            try:
                result[ItemId(to_text(item_id)), history] = _decode_glances(glances)
            except ValueError:
                continue
        return result

    def path_counts(self) -> dict[Found, int]:
        """How many patterns each item with paths has, its cited files included."""
        query = "SELECT id, history, count(*) FROM paths JOIN items ON row = item GROUP BY item"
        return {
            (ItemId(to_text(item_id)), history): count for item_id, history, count in self.sql.execute(query)
        }

    def searchable(self) -> Iterator[tuple[int, str]]:
        """The history's number and the id of each item whose words are indexed, in order."""
        query = "SELECT history, items.id FROM items JOIN words_docsize d ON d.id = row ORDER BY 1, 2"
        return ((history, to_text(item_id)) for history, item_id in self.sql.execute(query))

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
        for row, item_id, history, *values, kept, paths, cited, size in self.sql.execute(
            """SELECT items.*, (SELECT group_concat(pattern || quote(anchor)) FROM paths WHERE item = items.row),
            (SELECT glances FROM cited WHERE item = items.row),
            (SELECT sz FROM words_docsize WHERE id = items.row)
            FROM items"""
        ):
            name = item_id.decode(errors="backslashreplace") if isinstance(item_id, bytes) else repr(item_id)
            indexed = (size, words.pop(row, None))
            entries["private " * bool(history) + name] = (*values, paths, cited, None if kept else indexed)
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
        rows = self.sql.execute(
            f"SELECT id, successor FROM items a WHERE successor NOTNULL AND {_HAS_SUCCESSOR}"
        )
        return {to_text(item_id): to_text(successor) for item_id, successor in rows}

    def orphans(self) -> list[tuple[str, str]]:
        """Each item whose successor is not here, with that successor's id."""
        query = f"SELECT id, successor FROM items a WHERE successor NOTNULL AND NOT {_HAS_SUCCESSOR}"
        return sorted(
            (to_text(item_id), to_text(successor)) for item_id, successor in self.sql.execute(query)
        )

    def purged(self) -> dict[str, str]:
        """Each purged duplicate, with the item that was kept in its place."""
        rows = self.sql.execute("SELECT key, survivor FROM notes WHERE survivor IS NOT NULL")
        return {item_id_in(to_text(key)): to_text(survivor) for key, survivor in rows}

    def has(self, item_id: str) -> bool:
        return bool(self.sql.execute("SELECT 1 FROM items WHERE id = ?", (to_bytes(item_id),)).fetchone())
