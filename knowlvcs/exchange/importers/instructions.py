"""The files that tell agents how to work in a project: AGENTS.md, CLAUDE.md, rule folders and their like."""

import os
import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from knowlvcs.exchange.importers import adr, auto_memory
from knowlvcs.exchange.importers.interface import Draft, Reading, SourceFile
from knowlvcs.exchange.importers.markdown import section_drafts
from knowlvcs.exchange.importers.parsing import includes
from knowlvcs.exchange.importers.parsing.front_matter import FrontMatter
from knowlvcs.exchange.importers.parsing.places import (
    followed,
    in_project,
    is_markdown,
    is_personal,
    personal_name,
)
from knowlvcs.exchange.importers.parsing.sections import Document, Section, blocks

NAME = "rules"
TITLE = "agent instructions"

# A folder's manuals are often copies of each other. Shared text belongs to the first of these that has it.
_MANUALS = (
    *("AGENTS.md", "CLAUDE.md", ".claude/CLAUDE.md", "GEMINI.md", ".github/copilot-instructions.md"),
    *(".cursorrules", "AGENTS.local.md", "CLAUDE.local.md"),
)
_MANUAL = "|".join(map(re.escape, _MANUALS))
_RULE = r"\.(?:claude|cursor)/rules/.+\.mdc?|\.github/instructions/.+\.instructions\.md"
_PLACE = re.compile(rf"(?P<folder>(?:[^/]+/)*?)(?:(?P<manual>{_MANUAL})|{_RULE})", re.IGNORECASE)
_RULE_FOLDER = re.compile(r"/\.(?:claude|cursor|github)(?:/(?:rules|instructions)(?:/.+)?)?$")

_RULE_HEADING = re.compile(
    r"(?i)\b(rules?|conventions?|constraints?|polic(y|ies)|boundaries|standards?|style|security|don['’]ts)\b"
)
_DESIGN_HEADING = re.compile(r"(?i)\b(architecture|structure|layout|stack)\b")
_FACT_HEADING = re.compile(r"(?i)\b(overview|about|examples?|commands|references?|resources)\b")
_ORDER = re.compile(r"(?i)\b(must|never|always|do not|don['’]t|avoid|forbidden)\b")


class _Place(Struct, frozen=True):
    """`folder` is what a file covers: empty, or ending in a slash. `paths` is its includer's scope."""

    folder: str
    is_manual: bool
    is_private: bool
    paths: Sequence[str] = ()


def find(root: Path, files: Sequence[Path]) -> Iterable[Path]:
    # A personal file is ignored by git, so it may not be among the files.
    found = [root / name for name in _MANUALS if ".local." in name and os.path.isfile(root / name)]
    for path in files:
        if _RULE_FOLDER.search(path.as_posix()) and path.is_symlink() and path.is_dir():
            found += sorted(path.rglob("*.md*")) if in_project(path, root) else []
        elif is_markdown(path) or path.name == ".cursorrules":
            found.append(path)
    return [path for path in dict.fromkeys(found) if _is_usual(SourceFile(path, root))]


def _is_usual(file: SourceFile) -> bool:
    """A page such as docs/agents.md is about agents, and not for them."""
    found = _PLACE.fullmatch(file.name)
    return bool(found and not (found["folder"] and file.path.name in ("agents.md", "claude.md", "gemini.md")))


def claims(file: SourceFile) -> bool:
    if file.path.name.lower().endswith((".mdc", ".instructions.md")):
        return True
    if file.is_inside:
        return _is_usual(file)
    name = personal_name(file) or file.path.as_posix().lstrip("/")
    return bool(_PLACE.fullmatch(name)) and not auto_memory.claims(file)


def read(files: Sequence[SourceFile]) -> Reading:
    notes: list[str] = []
    drafts: dict[str, Draft] = {}
    for document, place in _documents(files, notes):
        for draft in _without_copies(document, place, notes):
            drafts.setdefault(draft.id, draft)
    return Reading(list(drafts.values()), list(dict.fromkeys(notes)))


def _place(file: SourceFile) -> _Place:
    found = _PLACE.fullmatch(file.name)
    return _Place(found["folder"] if found else "", bool(found and found["manual"]), is_personal(file))


def _documents(files: Sequence[SourceFile], notes: list[str]) -> Iterator[tuple[Document, _Place]]:
    """Each file once, with those that it includes. Shared files go first, so that what they include is shared."""
    seen = set()
    for first in sorted(files, key=lambda file: (is_personal(file), file.name.count("/"), file.name)):
        queue = deque([(first, _place(first), 0)])
        while queue:
            named, place, depth = queue.popleft()
            if not (file := _target(named, notes)) or file.path in seen:
                continue
            seen.add(file.path)
            document = Document(file)
            place = _place(file) if claims(file) else place
            is_private = place.is_private or is_personal(file) or includes.is_ignored(file)
            place = replace(place, is_private=is_private)
            yield document, place
            below = replace(place, is_manual=True, paths=_scope(document.front, place))
            for other in includes.included(document, notes):
                if depth == includes.MAX_DEPTH:
                    notes.append(f"{other.name} is included too deep for an agent to read, and was left out.")
                elif not claims(other) and adr.claims(other):
                    notes.append(
                        f"{other.name} is a decision record, so it is not read as part of {file.name}."
                    )
                else:
                    queue.append((other, below, depth + 1))


def _target(file: SourceFile, notes: list[str]) -> SourceFile | None:
    """Where links cannot be made, git writes a link as a file that holds the path."""
    real = followed(file, notes)
    if real and re.fullmatch(r"[\w./-]+\.mdc?", real.text) and os.path.isfile(real.path.parent / real.text):
        return in_project(real.path.parent / real.text, real.root) or real
    return real


def _scope(front: FrontMatter, place: _Place) -> Sequence[str]:
    globs = [glob for key in ("paths", "globs", "applyto") for glob in front.members(key)]
    if not globs or front.is_true("alwaysapply") or {"**", "**/*"} & set(globs):
        return place.paths or ([f"{place.folder}**"] if place.folder else [])
    relative = (glob.removeprefix("./").lstrip("/") for glob in globs)
    return list(
        dict.fromkeys(glob if glob.startswith(place.folder) else place.folder + glob for glob in relative)
    )


def _category(draft: Draft, place: _Place) -> str:
    """Constraints are shown before all else, so the parts of a manual that only describe are not made such."""
    lines = [line for line in draft.content.split("\n") if line]
    if _RULE_HEADING.search(draft.title) or 3 * sum(bool(_ORDER.search(line)) for line in lines) >= len(
        lines
    ):
        return "constraint"
    if _DESIGN_HEADING.search(draft.title):
        return "architecture"
    return "fact" if place.is_manual or _FACT_HEADING.search(draft.title) else "constraint"


def _drafts(document: Document, place: _Place, notes: list[str]) -> list[tuple[tuple[str, ...], Draft]]:
    """Each with its headings below the file's title, which is what a copy has in common with it."""
    paths = _scope(document.front, place)
    has_title = sum(section.level == 1 for section in document.sections) == 1

    def headings(section: Section) -> tuple[str, ...]:
        return section.chain[1:] if has_title and document.sections[1].level == 1 else section.chain

    found = section_drafts(document, notes, lambda line: includes.is_only_include(document.file, line))
    return [
        (
            headings(section),
            replace(draft, category=_category(draft, place), paths=paths, is_private=place.is_private),
        )
        for section, draft in found
    ]


def _earlier_manuals(file: SourceFile) -> Iterator[SourceFile]:
    found = _PLACE.fullmatch(file.name)
    if not (file.is_inside and found and found["manual"]):
        return
    for name in _MANUALS:
        if name.lower() == found["manual"].lower():
            return
        # It is named as the disk spells it, whether or not the file system minds case.
        folder, _, wanted = (found["folder"] + name).rpartition("/")
        for path in sorted((file.root / folder).glob("*")):
            if path.name.lower() == wanted.lower() and path.is_file():
                other = _target(SourceFile(path, file.root), [])
                yield from [other] if other and other.path != file.path else []


def _without_copies(document: Document, place: _Place, notes: list[str]) -> Iterator[Draft]:
    """A copied section gives the original's item, with one more for whatever the copy adds to it.

    The originals are read from the disk, so that the ids do not depend on which files were named.
    """
    originals = [
        found
        for other in _earlier_manuals(document.file)
        for found in _drafts(Document(other), replace(place, is_private=is_personal(other)), [])
    ]
    for headings, draft in _drafts(document, place, notes):
        for original in (other for its, other in originals if its == headings and other.paths == draft.paths):
            known = {" ".join(block.split()) for block in blocks(original.content)}
            added = "\n".join(
                block for block in blocks(draft.content) if " ".join(block.split()) not in known
            )
            if 2 * len(added) <= len(draft.content):
                notes.append(
                    f"{draft.file.name} repeats text of {original.file.name}, which is imported once."
                )
                yield original
                draft = replace(draft, content=added.rstrip())
                break
        if draft.content:
            yield draft
