"""The guidance block: active constraints and decisions, in a file that agents read when they start."""

import os
import re
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from knowlvcs.errors import DamagedError, InvalidInputError
from knowlvcs.files import make_folder
from knowlvcs.knowledge.edits import is_live, visible
from knowlvcs.knowledge.item import Item
from knowlvcs.knowledge.keys import ITEMS, item_id_in
from knowlvcs.knowledge.record import Record
from knowlvcs.knowledge.state import State, erased_digest
from knowlvcs.marked_block import has_block, lines_inside, markers, splice, without_markers
from knowlvcs.objects.codec import to_bytes, to_text
from knowlvcs.objects.envelope import ObjectId
from knowlvcs.paths import is_reserved
from knowlvcs.projections.derived import Derived
from knowlvcs.projections.drift import Drift, drift_between
from knowlvcs.projections.files import markdown
from knowlvcs.projections.files.agent_text import as_typed
from knowlvcs.projections.files.placing import GUIDANCE_DB, PARTIAL, portable, put_file

MARKER = "guidance"

_SECTIONS = {"constraint": "Constraints", "decision": "Decisions"}
_HEADING = "## Project memory\n\nknowl rewrites this block. To change an entry, run `knowl update ID`.\n"
_TITLE_LIMIT, _CONTENT_LIMIT = 150, 600
_ENTRY_ID = re.compile(r"- .*\(`+ ?(.+?) ?`+\)")


class Candidates(Derived):
    """The active constraints and decisions in the order that they claim room, so few need loading."""

    FILE = GUIDANCE_DB
    VERSION = 1
    TABLES = (
        "CREATE TABLE candidates (id BLOB PRIMARY KEY, category TEXT, updated_at TEXT) WITHOUT ROWID",
        "CREATE INDEX by_claim ON candidates (category, updated_at DESC, id)",
    )

    def follow(self, state: State, *, afresh: bool = False) -> None:
        reflected, erased = self.watermark("tree"), erased_digest(state.erased)
        afresh = afresh or self.watermark("erased") != erased
        if reflected == state.root and not afresh:
            return
        with self.updating():
            if afresh or not reflected or not self._advance(state, ObjectId(reflected)):
                self.sql.execute("DELETE FROM candidates")
                for key, record in state.records(ITEMS):
                    self._add(key, record)
            self.set_watermark("tree", state.root)
            self.set_watermark("erased", erased)

    def _advance(self, state: State, reflected: ObjectId) -> bool:
        try:
            keys = [key for key, _, _ in state.trees.diff(reflected, state.root, ITEMS)]
        except DamagedError:  # The tree that it reflected may be gone. Other damage recurs.
            return False
        for key in keys:
            self.sql.execute("DELETE FROM candidates WHERE id = ?", (to_bytes(item_id_in(key)),))
            self._add(key, state.record(key))
        return True

    def _add(self, key: str, record: Record | None) -> None:
        if record and is_live(record):
            values = visible(record)
            if values["category"] in _SECTIONS and values["status"][0] == "active":
                row = (to_bytes(item_id_in(key)), values["category"], record.updated_at)
                self.sql.execute("INSERT INTO candidates VALUES (?, ?, ?)", row)

    def ids(self, limit: int) -> list[str]:
        query = "SELECT id FROM candidates ORDER BY category, updated_at DESC, id LIMIT ?"
        return [to_text(item_id) for (item_id,) in self.sql.execute(query, (min(limit, 2**62),))]


def _entry(item: Item) -> str:
    title = markdown.one_line(item.title, _TITLE_LIMIT)
    content = markdown.one_line(item.content, _CONTENT_LIMIT)
    # The text goes first by itself, so that no backtick in it pairs with one around the id.
    text = as_typed(f"**{title}**: {content}")
    return without_markers(as_typed(f"- {text} ({markdown.code(item.id)})")) + "\n"


def block(candidates: Candidates, state: State, budget: int) -> tuple[str, int]:
    """The text between the markers, and how many items it holds. The markers count against the budget."""
    more = "\nThere are more: run `knowl list --category constraint` or `--category decision`.\n"
    headings = {category: f"\n### {name}\n\n" for category, name in _SECTIONS.items()}
    room = budget - sum(len(marker) + 1 for marker in markers(MARKER)) - len(_HEADING) - len(more)
    if room < 0:
        return "", 0
    chosen: dict[str, list[tuple[str, str, str]]] = {}
    footer = ""
    # No entry is under ten bytes, so this is more than can fit.
    for item in filter(None, map(state.item, candidates.ids(room // 10 + 1))):
        entry = _entry(item)
        room -= len(entry.encode()) + (0 if item.category in chosen else len(headings[item.category]))
        if room < 0:
            footer = more
            break
        chosen.setdefault(item.category, []).append((item.created_at, item.id, entry))
    # Oldest first, so that an edit changes one line of the file and moves none.
    sections = [headings[name] + "".join(e for *_, e in sorted(entries)) for name, entries in chosen.items()]
    return _HEADING + "".join(sections) + footer, sum(map(len, chosen.values()))


def _real_file(root: Path, store: Path, path: Path) -> Path:
    """AGENTS.md is often a link to CLAUDE.md. A link that a repository brings may not lead out of it."""
    real = Path(os.path.realpath(path))
    if is_reserved(real, root, store) or (path.is_relative_to(root) and not real.is_relative_to(root)):
        raise InvalidInputError(
            f"A symbolic link takes {path} out of the project's own files.",
            "Set guidance.path to the real file.",
        )
    return real


def _read(path: Path) -> bytes:
    try:
        if not stat.S_ISREG(path.stat().st_mode):
            raise InvalidInputError(
                "It is not a plain file.", "Set guidance.path to a file such as AGENTS.md."
            )
        return path.read_bytes()
    except FileNotFoundError:
        return b""


@contextmanager
def _about(path: Path) -> Iterator[None]:
    try:
        yield
    except InvalidInputError as error:
        raise InvalidInputError(f"{path} was left as it is. {error.cause}", error.hint) from None


def _write(path: Path, old: bytes, new: bytes) -> None:
    if new == old:
        if os.path.lexists(path.with_name(PARTIAL)):
            path.with_name(PARTIAL).unlink()
    elif old and not path.stat().st_mode & 0o222:
        raise InvalidInputError("It is read-only.", "Make it writable, or reset guidance.path.")
    else:
        make_folder(path.parent)
        put_file(path, new, durable=True)


def _awaits_pull(state: State, held: bytes) -> bool:
    """Whether this is a teammate's block beside a store that is still empty."""
    return not (state.erased or any(state.trees.entries(state.root, ITEMS))) and bool(_entries_in(held))


def leave(
    candidates: Candidates,
    state: State,
    root: Path,
    store: Path,
    path: Path | None,
    warn: Callable[[str], None],
) -> None:
    """Take the block out of the file that last held it, unless that is `path`."""
    if not (former := candidates.watermark("path")):
        return
    try:
        real = _real_file(root, store, root / os.fsdecode(former))
        if path and real == Path(os.path.realpath(path)):
            return
        with _about(real):
            old = _read(real)
            new = old if _awaits_pull(state, old) else splice(old, MARKER, None)
            _write(real, old, new)
        if old and not new and not candidates.watermark("found"):
            real.unlink()
    except InvalidInputError as error:
        warn(f"The old guidance block was not removed: {error}")
    candidates.set_watermark("path", None)


def update(candidates: Candidates, state: State, root: Path, store: Path, path: Path, budget: int) -> int:
    """The file is compared every time, since git or an editor may have put an older block back."""
    real = _real_file(root, store, path)
    body, count = block(candidates, state, budget)
    with _about(path):
        old = _read(real)
        if _awaits_pull(state, old):
            return 0
        new = splice(old, MARKER, body)
        if candidates.watermark("path") != portable(root, real):
            with candidates.updating():
                candidates.set_watermark("path", portable(root, real))
                candidates.set_watermark("found", b"yes" if real.exists() else None)
        _write(real, old, new)
    return count


def _entries_in(data: bytes) -> dict[str, str]:
    return {
        entry[1]: entry[0] for entry in filter(None, map(_ENTRY_ID.fullmatch, lines_inside(data, MARKER)))
    }


def drift(state: State, root: Path, store: Path, path: Path, budget: int) -> Drift:
    """Entries go by their item's id, and the rest by the file's name. What `update` refuses, this does too."""
    candidates = Candidates(None)
    try:
        candidates.follow(state)
        body, _ = block(candidates, state, budget)
    finally:
        candidates.close()
    names = [os.fsdecode(portable(root, path))]
    real = _real_file(root, store, path)
    with _about(path):
        if not has_block(held := _read(real), MARKER):
            return Drift(missing=names)
        if (wanted := splice(held, MARKER, body)) == held or _awaits_pull(state, held):
            return Drift()
        return drift_between(_entries_in(wanted), _entries_in(held)) or Drift(wrong=names)
