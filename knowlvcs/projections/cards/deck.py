"""Reading the cards. Hooks import this module, so it imports little."""

import json
import os
import sqlite3
from collections.abc import Iterable, Sequence

from knowlvcs.knowledge.paths import covers, lineage, plain, specificity
from knowlvcs.store.local.hook_files import CARDS_FILE

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

CARDS_VERSION = 3

# A reader meets a lock only in the instant in which another process opens or closes the file.
_PATIENCE_SECONDS = 0.05
_COLUMNS = "cards.row, cards.id, cards.claim, status, successor, digest, head, body, cited"


def _text(stored: bytes) -> str:
    return stored.decode(errors="surrogatepass")


class Card:
    """`head` names the item, and `body` is what it says. `digest` changes when it is corrected or retired.

    An item that is not active has a negative digest, and no body.
    """

    def __init__(self, columns: "Sequence[Any]") -> None:
        self.row: int = columns[0]
        self.id = _text(columns[1])
        self.claim: int = columns[2]
        self.status: str = columns[3]
        self.successor = _text(columns[4]) if columns[4] else None
        self.digest: int = columns[5]
        self.head: str = columns[6]
        self.body: str = columns[7]
        self.cited: str | None = columns[8]  # The anchors of its citations, as JSON.


def stamp_of(paths: Iterable[str]) -> list[str]:
    """It changes when any of the files does. A file's start is in it, since two writes may share a time."""
    stamps = []
    for path in paths:
        try:
            facts = os.stat(path)
            with open(os.open(path, os.O_RDONLY | getattr(os, "O_NONBLOCK", 0)), "rb", buffering=0) as file:
                stamps.append(f"{facts.st_ino} {facts.st_mtime_ns} {facts.st_size} {file.read(16).hex()}")
        except OSError:
            stamps.append("")
    return stamps


class Deck:
    """The cards as one checkout sees them, with the settings that were worked out for it."""

    def __init__(self, sql: sqlite3.Connection, settings: "dict[str, Any]") -> None:
        self.sql = sql
        if views := settings["views"]:  # They put a branch's cards in the place of main's.
            sql.executescript(f"PRAGMA temp_store = MEMORY; {views}")
        self.checkout: str = settings["checkout"]
        self.root: str = settings["root"]
        self.max_tokens: int = settings["maxTokens"]
        self.guidance: str | None = settings["guidance"]
        self.carried: list[str] = settings["carried"]  # The items in the guidance block.
        self.awaits_team: bool = settings["awaitsTeam"]

    @classmethod
    def if_current(cls, folder: str, top: str) -> "Deck | None":
        """None if the store or a setting has changed since the cards were brought up to date for this worktree."""
        if not os.path.exists(path := f"{folder}/{CARDS_FILE}"):
            return None
        sql = sqlite3.connect(path, timeout=_PATIENCE_SECONDS, isolation_level=None)
        deck = None
        try:
            if sql.execute("PRAGMA user_version").fetchone()[0] == CARDS_VERSION:
                query = "SELECT settings FROM checkouts WHERE place = ?"
                for (text,) in sql.execute(query, (place_key(folder, top),)).fetchall():
                    settings = json.loads(text)
                    if stamp_of(settings["watched"]) == settings["stamp"]:
                        deck = cls(sql, settings)
            return deck
        finally:
            if deck is None:
                sql.close()

    def select(self, source: str, test: str, values: Sequence[object] = (), rest: str = "") -> list[Card]:
        return list(
            map(Card, self.sql.execute(f"SELECT {_COLUMNS} FROM {source} WHERE {test} {rest}", values))
        )

    def with_ids(self, ids: Iterable[str]) -> dict[str, Card]:
        keys = [item_id.encode(errors="surrogatepass") for item_id in ids]
        return {card.id: card for card in self.select("cards", f"id IN ({','.join('?' * len(keys))})", keys)}

    def for_any_task(self, claim: int, limit: int) -> list[Card]:
        """The active items with this claim that are pinned or have no path, the latest first."""
        return self.select(
            "cards", "general AND claim = ?", (claim, limit), "ORDER BY updated_at DESC, id LIMIT ?"
        )

    def covering(self, files: Iterable[str], limit: int) -> list[Card]:
        """The active items whose paths cover any of the files, the most specific first.

        `limit` holds for each path that covers one, and keeps the items with the strongest claims.
        """
        patterns: set[str] = set()
        for file in (plain(start + one) for one in files for start in ("", f"{self.root}/")):
            patterns.update(above := lineage(file))
            query = f"SELECT DISTINCT pattern FROM paths WHERE anchor IN ({','.join('?' * len(above))})"
            patterns.update(glob for (glob,) in self.sql.execute(query, above) if covers(glob, file))
        source, order = (
            "paths JOIN cards ON row = card",
            "ORDER BY paths.claim, paths.updated_at DESC LIMIT ?",
        )
        found = [
            (-specificity(pattern), card.claim, card)
            for pattern in sorted(patterns)
            for card in self.select(source, "pattern = ?", (pattern, limit), order)
        ]
        return list({card.id: card for *_, card in sorted(found, key=lambda one: one[:2])}.values())

    def citing(self, files: Iterable[str], limit: int) -> list[Card]:
        """The active items that have one of these very files as a path, and cite code."""
        patterns = list(map(plain, files))
        test = f"pattern IN ({','.join('?' * len(patterns))}) AND cited NOTNULL"
        return self.select("paths JOIN cards ON row = card", test, (*patterns, limit), "GROUP BY row LIMIT ?")

    def tally(self) -> dict[str, int]:
        """The active items in each category."""
        return dict(
            self.sql.execute("SELECT category, sum(count) AS n FROM tally GROUP BY 1 HAVING n ORDER BY 1")
        )


def place_key(folder: str, top: str) -> bytes:
    return os.fsencode(f"{folder}\0{top}")
