"""The item-to-commit index, which lets an item's history cost its own versions."""

from collections.abc import Iterable

from knowlvcs.knowledge.keys import is_record_key
from knowlvcs.objects.codec import to_bytes
from knowlvcs.objects.commit import Commit, tree_of
from knowlvcs.objects.envelope import ObjectId, Objects
from knowlvcs.objects.tree import Trees
from knowlvcs.projections.derived import Derived


class Versions(Derived):
    """Merges are left out. They write nothing, and a head can lose one."""

    FILE = "versions.db"
    VERSION = 2
    TABLES = (
        """CREATE TABLE versions (
            key BLOB, history INTEGER, generation INTEGER, time TEXT, id BLOB,
            PRIMARY KEY (key, history, generation, time, id)) WITHOUT ROWID""",
    )

    def add(self, objects: Objects, commits: Iterable[Commit], history: int) -> None:
        """Call it while updating."""
        trees = Trees(objects)
        self.sql.executemany(
            "INSERT OR IGNORE INTO versions VALUES (?, ?, ?, ?, ?)",
            (
                (to_bytes(key), history, commit.generation, commit.time, commit.id)
                for commit in commits
                if not commit.is_merge
                for key, _, _ in trees.diff(tree_of(objects, next(iter(commit.parents), None)), commit.tree)
                if is_record_key(key)
            ),
        )

    def drop(self, history: int) -> None:
        self.sql.execute("DELETE FROM versions WHERE history = ?", (history,))

    def commits(self, key: str, history: int) -> list[ObjectId]:
        """The commits that changed a key, newest first."""
        query = """SELECT id FROM versions WHERE key = ? AND history = ?
            ORDER BY generation DESC, time DESC, id DESC"""
        return [oid for (oid,) in self.sql.execute(query, (to_bytes(key), history))]

    def contents(self) -> dict[str, list[object]]:
        """Every entry by name, so that two indexes can be compared."""
        entries: dict[str, list[object]] = {}
        for key, *row in self.sql.execute(
            "SELECT CAST(key AS BLOB), history, generation, time, id FROM versions"
        ):
            entries.setdefault(key.decode(errors="backslashreplace"), []).append(row)
        return entries
