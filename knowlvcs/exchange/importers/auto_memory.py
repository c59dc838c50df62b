"""Claude Code's auto memory: a folder of one user's notes, with MEMORY.md as its index. All of it is private."""

import os
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

import msgspec
from msgspec.structs import replace

from knowlvcs.exchange.importers.interface import Draft, Reading, SourceFile, item_id
from knowlvcs.exchange.importers.markdown import section_drafts
from knowlvcs.exchange.importers.parsing.dates import first_date
from knowlvcs.exchange.importers.parsing.places import claude_folder, each_once, is_markdown, personal_name
from knowlvcs.exchange.importers.parsing.sections import Document, paragraphs
from knowlvcs.unicode import decode_text

NAME = "claude-memory"
TITLE = "Claude Code's auto memory"

_INDEX = "MEMORY.md"
_ENTRY = re.compile(
    r"\s*(?:[-*+]\s+)?\[(?P<title>.*?)\]\((?:\./)?(?P<name>[^()]+\.md)\)[\s:—–-]*(?P<hook>.*)"
)
_CATEGORIES = {"feedback": "constraint", "project": "state", "user": "fact", "reference": "fact"}


def find(root: Path, files: Sequence[Path]) -> Iterable[Path]:
    return sorted(path for path in _folder(root).glob("*.md") if path.is_file())


def _folder(root: Path) -> Path:
    # The committed settings are not asked: a repository must not choose which of the user's files are read.
    for settings in (root / ".claude" / "settings.local.json", claude_folder() / "settings.json"):
        with suppress(OSError, ValueError, LookupError, TypeError, msgspec.DecodeError):
            chosen = msgspec.json.decode(decode_text(settings.read_bytes()))["autoMemoryDirectory"]
            if os.path.isabs(folder := os.path.expanduser(chosen)) and Path(folder, _INDEX).is_file():
                return Path(folder)
    return claude_folder() / "projects" / re.sub(r"[^A-Za-z0-9]", "-", str(_main_checkout(root))) / "memory"


def _main_checkout(root: Path) -> Path:
    """All worktrees of a repository share one memory."""
    with suppress(OSError):
        pointer = os.fsdecode((root / ".git").read_bytes())
        if found := re.match(r"gitdir: (.+)/\.git/worktrees/", pointer):
            return Path(os.path.normpath(root / found[1]))
    return root


def claims(file: SourceFile) -> bool:
    if not is_markdown(file.path):
        return False
    if re.match(r"~/\.claude/projects/[^/]+/memory/", personal_name(file) or ""):
        return True
    # Some file systems would take a page named memory.md for the index.
    if not ((file.path.parent / _INDEX).is_file() and _INDEX in os.listdir(file.path.parent)):
        return False
    # A MEMORY.md at the top of a project does not make its README a note.
    return file.path.name == _INDEX or (
        not (file.path.parent / ".git").exists() and file.path.parent != file.root
    )


def read(files: Sequence[SourceFile]) -> Reading:
    reading = Reading()
    entries: dict[Path, dict[str, tuple[str, str]]] = {}
    for file in each_once(files, reading.notes):
        folder, document = file.path.parent, Document(file)
        if file.path.name == _INDEX:
            reading.drafts += _own_notes(document, reading.notes)
            continue
        if folder not in entries:
            entries[folder] = _entries(SourceFile(folder / _INDEX, file.root))
        if draft := _note(document, *entries[folder].get(file.path.name, ("", ""))):
            reading.drafts.append(draft)
        else:
            reading.notes.append(f"{file.name} is empty, and was left out.")
    return reading


def _entries(index: SourceFile) -> dict[str, tuple[str, str]]:
    """The title and the few words that the index gives each note."""
    entries: dict[str, tuple[str, str]] = {}
    for line in index.text.split("\n") if index.path.is_file() and each_once([index], []) else ():
        if entry := _ENTRY.fullmatch(line):
            title, hook = entries.get(unquote(entry["name"]), (entry["title"], ""))
            entries[unquote(entry["name"])] = title, paragraphs(hook, entry["hook"].strip())
    return entries


def _own_notes(index: Document, notes: list[str]) -> list[Draft]:
    def is_entry(line: str) -> bool:
        entry = _ENTRY.fullmatch(line)
        return bool(entry and "/" not in entry["name"] and os.path.isfile(folder / unquote(entry["name"])))

    folder = index.file.path.parent
    return [
        replace(
            draft,
            id=item_id(NAME, _INDEX, section.chain, _repeats(index, section.chain, section.line)),
            content="\n".join(line for line in draft.content.split("\n") if not is_entry(line)).strip("\n"),
            is_private=True,
        )
        for section, draft in section_drafts(index, notes, is_entry)
    ]


def _repeats(document: Document, chain: tuple[str, ...], line: int) -> int:
    return sum(section.chain == chain and section.line < line for section in document.sections)


def _note(document: Document, listed_as: str, hook: str) -> Draft | None:
    file, front = document.file, document.front
    name, description, kind = front.text("name"), front.text("description"), front.text("type").lower()
    body = "\n".join(document.lines).strip("\n").rstrip()
    if not (content := body or description or hook):
        return None
    heading = (
        document.sections[1].title if len(document.sections) > 1 and not document.sections[0].body else ""
    )
    listed_as = "" if listed_as == file.path.name else listed_as
    # A name without a space is a slug, and any other title reads better.
    title = name if " " in name else listed_as or heading or description or name or file.path.stem
    about = (listed_as, description, hook, *front.prose("name", "description", "modified"))
    return Draft(
        id=item_id(NAME, file.path.name),
        file=file,
        line=1,
        category=_CATEGORIES.get(kind, "fact"),
        title=title,
        content=content,
        reasoning=paragraphs(*(text for text in about if text not in (title, content))) or None,
        tags=[kind] if kind in _CATEGORIES else [],
        updated_at=first_date(front.text("modified"))[0],
        is_private=True,
    )
