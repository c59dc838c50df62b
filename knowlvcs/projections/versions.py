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
    VERSION = 1
    TABLES = (
        """CREATE TABLE versions (
            key BLOB, private INTEGER, generation INTEGER, time TEXT, id BLOB,
            PRIMARY KEY (key, private, generation, time, id)) WITHOUT ROWID""",
    )

    def add(self, objects: Objects, commits: Iterable[Commit], private: bool) -> None:
        """Call it while updating."""
        trees = Trees(objects)
        self.sql.executemany(
            "INSERT OR IGNORE INTO versions VALUES (?, ?, ?, ?, ?)",
            (
                (to_bytes(key), private, commit.generation, commit.time, commit.id)
                for commit in commits
                if not commit.is_merge
                for key, _, _ in trees.diff(tree_of(objects, next(iter(commit.parents), None)), commit.tree)
                if is_record_key(key)
            ),
        )

    def drop(self, private: bool) -> None:
        self.sql.execute("DELETE FROM versions WHERE private = ?", (private,))

    def commits(self, key: str, private: bool) -> list[ObjectId]:
        """The commits that changed a key, newest first."""
        query = """SELECT id FROM versions WHERE key = ? AND private = ?
            ORDER BY generation DESC, time DESC, id DESC"""
        return [oid for (oid,) in self.sql.execute(query, (to_bytes(key), private))]

    def contents(self) -> dict[str, list[object]]:
        """Every entry by name, so that two indexes can be compared."""
        entries: dict[str, list[object]] = {}
        for key, *row in self.sql.execute(
            "SELECT CAST(key AS BLOB), private, generation, time, id FROM versions"
        ):
            entries.setdefault(key.decode(errors="backslashreplace"), []).append(row)
        return entries
