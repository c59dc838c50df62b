"""Everything that a store keeps: who owns it, what class it is, and how `erase` clears it.

Each projection adds its own files to these.
"""

from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from msgspec import Struct

from knowlvcs.files import PARTIAL_SUFFIX
from knowlvcs.objects.db.transaction import OBJECT_SPACE, Transaction
from knowlvcs.refs.names import REF_SPACE, REFLOG_SPACE
from knowlvcs.store.local.forget_log import FORGET_SPACE

TRUTH, DERIVED, LOCAL = "truth", "derived", "local"

NO_TEXT = "It holds no item's text."
_NEW_FILE = "Dropped as the database moves to a new file."


class Entry(Struct, frozen=True):
    """`name` is an LMDB key's first byte, a pattern for a name in the store's folder, or a config key."""

    name: str
    holds: str
    owner: str
    kind: str
    on_erase: str
    is_setting: bool = False


KEY_SPACES = (
    Entry(OBJECT_SPACE.decode(), "Objects", "objects", TRUTH, _NEW_FILE),
    Entry(REF_SPACE.decode(), "Refs", "refs", TRUTH, NO_TEXT),
    Entry(REFLOG_SPACE.decode(), "The reflog", "refs", LOCAL, NO_TEXT),
    Entry(FORGET_SPACE.decode(), "The forget log", "store", LOCAL, "The item's rows lose their text."),
)
STORE_FILES = (
    Entry("store.json", "The format, and which database is current", "objects", TRUTH, NO_TEXT),
    Entry("db-*", "The LMDB database", "objects", TRUTH, "Written afresh, and older ones deleted."),
    Entry("telemetry.db*", "Retrieval counts", "store", LOCAL, NO_TEXT),
    Entry("retrievals.log*", "Hooks' deliveries that are not yet in those counts", "store", LOCAL, NO_TEXT),
    Entry("sessions", "The ids that each agent's session was given, for a week", "app", LOCAL, NO_TEXT),
    Entry("hook.failed", "Why a hook last failed", "app", LOCAL, NO_TEXT),
    Entry("review.*", "The review queue's counts, duplicates and last listing, as ids", "app", LOCAL, NO_TEXT),
    Entry("config.json", "Settings", "store", LOCAL, NO_TEXT),
    Entry("remotes.json", "Remotes", "exchange", LOCAL, NO_TEXT),
    Entry("team.json", "Team settings that await review, and the default branch's", "store", LOCAL, NO_TEXT),
    Entry("team.seen", "The default branch's settings, as last parsed", "store", DERIVED, NO_TEXT),
    Entry("trust.*", "The members that a sync last named, and whether to encrypt", "store", LOCAL, NO_TEXT),
    Entry("held", "What came without a member's signature", "exchange", LOCAL, "Deleted."),
    Entry("branch-merges", "Each branch's merge with main, for reads", "store", DERIVED, "Deleted."),
    Entry("branch-code.json", "What the last sync saw of the code's branches", "app", DERIVED, NO_TEXT),
    Entry("auto-sync.*", "Whether an automatic sync is due, and why the last failed", "app", LOCAL, NO_TEXT),
    Entry("erased.due", "That an erased item's bytes are still here", "store", LOCAL, "Deleted."),
    Entry("project-root", "With `KNOWL_DIR`, where the project is", "store", LOCAL, NO_TEXT),
    Entry("git-cache", "What each git remote last held", "exchange", LOCAL, "Deleted."),
    Entry(".gitignore", "Keeps the folder out of git", "store", LOCAL, NO_TEXT),
    Entry("*.lock", "Locks", "all", LOCAL, NO_TEXT),
    Entry(f".*{PARTIAL_SUFFIX}", "A file being written", "all", LOCAL, NO_TEXT),
)  # fmt: skip

# The local files that carry over when a damaged store is replaced.
KEPT_FILES = ("config.json", "remotes.json", "team.json", "trust.encrypted", "telemetry.db")


def unregistered(folder: Path, txn: Transaction, files: Sequence[Entry]) -> Iterator[str]:
    """Whatever the store holds that the registry does not name."""
    for path in sorted(folder.iterdir()):
        if not any(fnmatchcase(path.name, entry.name) for entry in files):
            yield path.name
    known = {entry.name.encode() for entry in KEY_SPACES}
    for space in (bytes([byte]) for byte in range(256)):
        if space not in known and any(txn.stored(space)):
            yield f"the LMDB key space {space!r}"
