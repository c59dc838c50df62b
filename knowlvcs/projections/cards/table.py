"""Writing the cards."""

import json
import re
from collections import Counter
from collections.abc import Iterable
from zlib import crc32

from knowlvcs.knowledge.citations import anchors_of
from knowlvcs.knowledge.edits import is_live, visible
from knowlvcs.knowledge.fields import PENDING, Values, label, tags_of
from knowlvcs.knowledge.keys import ITEMS, item_id_in
from knowlvcs.knowledge.paths import anchor_of, patterns_of
from knowlvcs.knowledge.record import Record
from knowlvcs.knowledge.selection import NOTE, PINNED, claim_of
from knowlvcs.knowledge.state import Change
from knowlvcs.knowledge.tags import split_tags
from knowlvcs.objects.codec import compact, to_bytes
from knowlvcs.objects.envelope import Objects
from knowlvcs.projections.cards.deck import CARDS_VERSION
from knowlvcs.projections.files.markdown import one_line
from knowlvcs.projections.layers import FIRST_LAYER, LAYER_TABLES, LayeredDatabase, shown, shown_tally
from knowlvcs.projections.search.words import searchable, varies_by_python
from knowlvcs.store.local.hook_files import CARDS_FILE

_TITLE_LIMIT, _CONTENT_LIMIT, _REASONING_LIMIT, _TAGS_LIMIT = 150, 600, 200, 200
# A model reads anything like a tag as the end of our frame, or as its host speaking.
_TAG_START = re.compile("<(?!=| [^/])")
# People cannot see these, and a model can read them.
_INVISIBLE = re.compile("[\U000e0000-\U000e007f]")


def _framed(text: str, limit: int) -> str:
    """Text that stays on its own line of the frame."""
    line = one_line(text[: 20 * limit], limit)
    return _TAG_START.sub("&lt;", line if line.isascii() else _INVISIBLE.sub("", line))


def _head(item_id: str, record: Record, values: Values, claim: int) -> str:
    notes = [values["category"], *(["pinned"] if claim == PINNED else ())]
    if PENDING in values:
        notes.append("pending review")
    if values["freshness"] != "fresh":
        notes.append(values["freshness"].replace("_", " "))
    if record.losers and (conflicts := record.conflicts()):
        notes.append(_framed(f"in conflict: {' and '.join(map(label, conflicts))}", _TITLE_LIMIT))
    return f"[{', '.join(notes)}] {_framed(values['title'], _TITLE_LIMIT)} ({_framed(item_id, _TAGS_LIMIT)})"


def _body(values: Values) -> str:
    why = f" Why: {_framed(values['reasoning'], _REASONING_LIMIT)}" if values["reasoning"] else ""
    return _framed(values["content"], _CONTENT_LIMIT) + why


def _digest(values: Values) -> int:
    if values["status"][0] != "active":
        return -1 - crc32(compact(values["status"]))
    return 1 + crc32(compact([values["title"], values["content"], values["reasoning"]]))


def _searched(values: Values) -> list[str]:
    """A prompt is matched against what a card shows, and its tags."""
    return [values["title"][:_TITLE_LIMIT], _body(values), " ".join(tags_of(values))[:_TAGS_LIMIT]]


class Cards(LayeredDatabase):
    FILE = CARDS_FILE
    VERSION = CARDS_VERSION
    TABLES = (
        # `general` marks what a session's start may give. `kept` is as in the search index.
        """CREATE TABLE cards (
            row INTEGER PRIMARY KEY, id BLOB, history INTEGER, claim INTEGER, general INTEGER, updated_at TEXT,
            status TEXT, successor BLOB, digest INTEGER, head TEXT, body TEXT, kept TEXT, cited TEXT,
            category TEXT, UNIQUE (id, history))""",
        "CREATE INDEX by_claim ON cards (claim, updated_at DESC, id) WHERE general",
        """CREATE TABLE paths (
            card INTEGER REFERENCES cards ON DELETE CASCADE, pattern TEXT, anchor TEXT, claim INTEGER,
            updated_at TEXT, PRIMARY KEY (card, pattern)) WITHOUT ROWID""",
        "CREATE INDEX by_pattern ON paths (pattern, claim, updated_at DESC)",
        "CREATE INDEX by_anchor ON paths (anchor, pattern) WHERE anchor IS NOT NULL",
        """CREATE VIRTUAL TABLE words USING fts5(
            title, body, tagged, content = '', detail = column,
            tokenize = "porter unicode61 remove_diacritics 2 categories 'L* N* M* Co'")""",
        """CREATE TABLE tally (
            history INTEGER, category TEXT, count INTEGER, PRIMARY KEY (history, category)) WITHOUT ROWID""",
        # What a hook needs of the settings, for each git worktree.
        "CREATE TABLE checkouts (place BLOB PRIMARY KEY, settings TEXT) WITHOUT ROWID",
        *LAYER_TABLES,
    )
    VIEWS = ("cards", "tally")

    def views(self, layer: int) -> tuple[str, ...]:
        columns = "row, id, history, claim, general, updated_at, status, successor, digest, head, body, cited"
        return shown("cards", columns, layer), shown_tally("cards", "category", layer, "status = 'active'")

    def drop(self, keys: Iterable[str], layer: int) -> None:
        for item_id in (item_id_in(key) for key in keys if key.startswith(ITEMS)):
            self.sql.execute(
                """UPDATE tally SET count = count - 1 WHERE (history, category) IN
                (SELECT history, category FROM cards WHERE id = ? AND history = ? AND status = 'active')""",
                (to_bytes(item_id), layer),
            )
            self._remove(item_id, layer, {})

    def apply(self, changes: Iterable[Change], history: int, objects: Objects) -> None:
        tally: Counter[str] = Counter()
        for key, old, new in changes:
            for record, sign in ((old, -1), (new, 1)):
                if record and key.startswith(ITEMS) and is_live(record):
                    values = visible(record)
                    if sign > 0:
                        self._add(item_id_in(key), history, objects, record, values)
                    else:
                        self._remove(item_id_in(key), history, values)
                    tally[values["category"]] += sign * (values["status"][0] == "active")
        self.sql.executemany(
            "INSERT INTO tally VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET count = count + excluded.count",
            [(history, category, count) for category, count in tally.items() if count],
        )

    def _add(self, item_id: str, history: int, objects: Objects, record: Record, values: Values) -> None:
        status, successor = values["status"]
        is_active, claim = status == "active", claim_of(values["category"], split_tags(tags_of(values)))
        anchors = list(anchors_of(objects, values).values()) if is_active else []
        patterns = patterns_of(values["affectedPaths"] or (), (anchor["path"] for anchor in anchors))
        texts = _searched(values)
        prepared = list(map(searchable, texts))
        is_kept = is_active and (history >= FIRST_LAYER or varies_by_python("".join(texts)))
        row = self.sql.execute(
            "INSERT INTO cards VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            (
                *(to_bytes(item_id), history, claim),
                is_active and (claim == PINNED or (claim != NOTE and not any(patterns))),
                *(record.updated_at, status, successor and to_bytes(successor), _digest(values)),
                *(_head(item_id, record, values, claim), texts[1] if is_active else ""),
                "\0".join(prepared) if is_kept else None,
                json.dumps(anchors) if anchors else None,
                values["category"],
            ),
        ).lastrowid
        if is_active:
            self.sql.execute(
                "INSERT INTO words (rowid, title, body, tagged) VALUES (?, ?, ?, ?)", (row, *prepared)
            )
            rows = [(row, pattern, anchor_of(pattern), claim, record.updated_at) for pattern in patterns]
            self.sql.executemany("INSERT INTO paths VALUES (?, ?, ?, ?, ?)", rows)

    def _remove(self, item_id: str, history: int, values: Values) -> None:
        query = "DELETE FROM cards WHERE id = ? AND history = ? RETURNING row, status, kept"
        for row, status, kept in self.sql.execute(query, (to_bytes(item_id), history)).fetchall():
            if status == "active":
                self.sql.execute(
                    "INSERT INTO words (words, rowid, title, body, tagged) VALUES ('delete', ?, ?, ?, ?)",
                    (row, *(kept.split("\0") if kept else map(searchable, _searched(values)))),
                )

    def contents(self) -> dict[str, object]:
        query = """SELECT CAST(id AS BLOB), history, claim, general, updated_at, status, successor, digest, head, body,
            cited, (SELECT group_concat(pattern) FROM paths WHERE card = row), row IN (SELECT id FROM words_docsize)
            FROM cards"""
        entries: dict[str, object] = {
            "private " * bool(history) + item_id.decode(errors="backslashreplace"): rest
            for item_id, history, *rest in self.sql.execute(query)
        }
        counts = self.sql.execute("SELECT * FROM tally WHERE count")
        return entries | {f"the count of {row[:2]}": row[2] for row in counts}
