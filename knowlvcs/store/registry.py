"""Everything that a store keeps: who owns it, what class it is, and how `erase` clears it."""

from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path

from msgspec import Struct

from knowlvcs.files import PARTIAL_SUFFIX
from knowlvcs.objects.transaction import OBJECT_SPACE, Transaction
from knowlvcs.refs.names import REF_SPACE, REFLOG_SPACE
from knowlvcs.store.forget_log import FORGET_SPACE

TRUTH, DERIVED, LOCAL = "truth", "derived", "local"

_NO_TEXT = "It holds no item's text."
_NEW_FILE = "Dropped as the database moves to a new file."


class Entry(Struct, frozen=True):
    """`name` is an LMDB key's first byte, a pattern for a name in the store's folder, or a config key."""

    name: str
    holds: str
    owner: str
    kind: str
    on_erase: str


KEY_SPACES = (
    Entry(OBJECT_SPACE.decode(), "Objects", "objects", TRUTH, _NEW_FILE),
    Entry(REF_SPACE.decode(), "Refs", "refs", TRUTH, _NO_TEXT),
    Entry(REFLOG_SPACE.decode(), "The reflog", "refs", LOCAL, _NO_TEXT),
    Entry(FORGET_SPACE.decode(), "The forget log", "store", LOCAL, "The item's rows lose their text."),
)
FILES = (
    Entry("store.json", "The format, and which database is current", "objects", TRUTH, _NO_TEXT),
    Entry("db-*", "The LMDB database", "objects", TRUTH, "Written afresh, and older ones deleted."),
    Entry("index.db*", "The search index and item catalogue", "projections", DERIVED, "Rebuilt and vacuumed."),
    Entry("versions.db*", "The item-to-commit index", "projections", DERIVED, _NO_TEXT),
    Entry("vectors.db*", "Items' vectors", "projections", DERIVED, "Rebuilt and vacuumed."),
    Entry("vault.db*", "Which pages the vault has", "projections", DERIVED, "The item's rows are zeroed."),
    Entry("guidance.db*", "Candidates for the guidance block", "projections", DERIVED, "The item's rows are zeroed."),
    Entry("worktrees", "The last two, for each other git worktree", "projections", DERIVED, "The item's rows are zeroed."),
    Entry("skills*", "Skill folders, and what they reflect", "projections", DERIVED, "The skill's folder is deleted."),
    Entry("embeddings.db*", "The embedding cache", "projections", LOCAL, "Cut to current items, and vacuumed."),
    Entry("saved-edits", "Vault pages that were edited by hand", "projections", LOCAL, "The item's copies are deleted."),
    Entry("telemetry.db*", "Retrieval counts", "store", LOCAL, _NO_TEXT),
    Entry("config.json", "Settings", "store", LOCAL, _NO_TEXT),
    Entry("remotes.json", "Remotes", "exchange", LOCAL, _NO_TEXT),
    Entry("project-root", "With `KNOWL_DIR`, where the project is", "store", LOCAL, _NO_TEXT),
    Entry("git-cache", "What each git remote last held", "exchange", LOCAL, "Deleted."),
    Entry(".gitignore", "Keeps the folder out of git", "store", LOCAL, _NO_TEXT),
    Entry("*.lock", "Locks", "all", LOCAL, _NO_TEXT),
    Entry(f".*{PARTIAL_SUFFIX}", "A file being written", "all", LOCAL, _NO_TEXT),
)  # fmt: skip
WORKING_TREE = (
    Entry(
        "vault.path", "The Markdown vault", "projections", DERIVED, "The page is deleted, and links to it."
    ),
    Entry("guidance.path", "The guidance block", "projections", DERIVED, "Rewritten."),
)

# The local files that carry over when a damaged store is replaced.
KEPT_FILES = ("config.json", "remotes.json", "telemetry.db")


def unregistered(folder: Path, txn: Transaction) -> Iterator[str]:
    """Whatever the store holds that the registry does not name."""
    for path in sorted(folder.iterdir()):
        if not any(fnmatchcase(path.name, entry.name) for entry in FILES):
            yield path.name
    known = {entry.name.encode() for entry in KEY_SPACES}
    for space in (bytes([byte]) for byte in range(256)):
        if space not in known and any(txn.stored(space)):
            yield f"the LMDB key space {space!r}"
