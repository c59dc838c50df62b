"""An export of Beads, the issue tracker: its memories, decisions and pinned issues. The rest is work to do."""

import re
from collections import Counter
from collections.abc import Container, Iterable, Sequence
from itertools import pairwise
from pathlib import Path

from msgspec import Struct

from knowlvcs.exchange.importers.interface import Draft, Reading, SourceFile, item_id
from knowlvcs.exchange.importers.parsing.json_lines import objects_in, opening_keys, time_at, typed
from knowlvcs.exchange.importers.parsing.sections import blocks, parse

NAME = "beads"
TITLE = "Beads"

_USUAL_FILES = (".beads/issues.jsonl", ".beads/beads.jsonl")
_SIGNS = ({"_type", "key", "value"}, {"_type", "id", "title"}, {"id", "title", "issue_type"})
_SUPERSEDED = re.compile(r"\s*superseded by:?\s+([\w.-]*\w)", re.IGNORECASE)
_BULLET = re.compile(r"^(?:[-*+]|\d+[.)]) +")


class _Memory(Struct):
    key: str
    value: str


class _Comment(Struct):
    author: str = ""
    text: str = ""


class _Dependency(Struct):
    type: str = ""
    depends_on_id: str = ""


class _Issue(Struct):
    id: str
    title: str
    description: str = ""
    design: str = ""
    acceptance_criteria: str = ""
    notes: str = ""
    close_reason: str = ""
    status: str = "open"
    issue_type: str = "task"
    labels: list[str] = []
    comments: list[_Comment] = []
    dependencies: list[_Dependency] = []
    created_at: str = ""
    updated_at: str = ""
    pinned: bool = False
    ephemeral: bool = False
    is_template: bool = False

    def left_out_as(self) -> str | None:
        if self.status == "tombstone":
            return "deleted"
        if self.ephemeral or self.is_template:
            return "ephemeral" if self.ephemeral else "template"
        is_knowledge = self.issue_type == "decision" or self.pinned or self.status == "pinned"
        return None if is_knowledge else self.issue_type

    def successor(self) -> str | None:
        for dependency in self.dependencies:
            if dependency.type == "supersedes":
                return dependency.depends_on_id
        found = _SUPERSEDED.match(self.close_reason) if self.status == "closed" else None
        return found[1] if found else None


def find(root: Path, files: Sequence[Path]) -> Iterable[Path]:
    return [
        path for name in _USUAL_FILES if (path := root / name).is_file() and claims(SourceFile(path, root))
    ]


def claims(file: SourceFile) -> bool:
    return any(map(set(opening_keys(file.opening, one_line=True)).issuperset, _SIGNS))


def _take_section(text: str, name: str) -> tuple[str, str]:
    """The body of the section with this heading, and the text without that section."""
    lines = re.split(r"\r\n?|\n", text)
    headings = [
        (token.map[0], token.map[1], inline.content)
        for token, inline in pairwise(parse("\n".join(lines)))
        if token.type == "heading_open" and token.level == 0 and token.tag in ("h1", "h2") and token.map
    ]
    for (start, body, title), (end, *_) in pairwise([*headings, (len(lines), 0, "")]):
        if title.rstrip(":").lower() == name:
            return "\n".join(lines[body:end]).strip(), "\n".join(lines[:start] + lines[end:])
    return "", text


def _content(issue: _Issue, description: str) -> str:
    sections = {
        "Design": issue.design,
        "Acceptance criteria": issue.acceptance_criteria,
        "Notes": issue.notes,
        "Comments": "\n\n".join(
            f"{one.author}: {one.text}" if one.author else one.text for one in issue.comments
        ),
        "Closed": issue.close_reason,
    }
    parts = [
        description.strip(),
        *(f"## {name}\n\n{text.strip()}" for name, text in sections.items() if text.strip()),
    ]
    return "\n\n".join(filter(None, parts)) or issue.title.strip() or issue.id


def _issue_draft(file: SourceFile, line: int, issue: _Issue, known: Container[str]) -> Draft:
    reasoning, description = _take_section(issue.description, "rationale")
    alternatives, description = _take_section(description, "alternatives considered")
    successor = issue.successor()
    return Draft(
        id=item_id(NAME, "issue", issue.id),
        file=file,
        line=line,
        category="decision" if issue.issue_type == "decision" else "fact",
        title=issue.title.strip() or issue.id,
        content=_content(issue, description),
        reasoning=reasoning or None,
        alternatives=[_BULLET.sub("", text.strip()) for text in blocks(alternatives) if text.strip()],
        tags=issue.labels,
        status="superseded" if successor else "deprecated" if issue.status == "closed" else "active",
        superseded_by=item_id(NAME, "issue", successor) if successor and successor in known else None,
        created_at=time_at(file, line, "created_at", issue.created_at),
        updated_at=time_at(file, line, "updated_at", issue.updated_at),
    )


def read(files: Sequence[SourceFile]) -> Reading:
    memories: dict[str, Draft] = {}
    versions: list[tuple[str, SourceFile, int, _Issue]] = []
    left_out: Counter[str] = Counter()
    for file in files:
        for line, record in objects_in(file):
            kind = record.get("_type") or "issue"
            if kind == "memory":
                memory = typed(file, line, record, _Memory)
                key, text = memory.key, memory.value.strip() or memory.key
                memories[key] = Draft(item_id(NAME, "memory", key), file, line, "fact", key, text)
            elif kind == "issue":
                issue = typed(file, line, record, _Issue)
                versions.append(
                    (time_at(file, line, "updated_at", issue.updated_at) or "", file, line, issue)
                )
            else:
                left_out[f"of the unknown type {str(kind)[:40]!r}"] += 1
    # A merge in git can leave two lines for one issue.
    versions.sort(key=lambda version: version[0])
    kept = {}
    for file, line, issue in {issue.id: (file, line, issue) for _, file, line, issue in versions}.values():
        if reason := issue.left_out_as():
            left_out[reason] += 1
        else:
            kept[issue.id] = file, line, issue

    reading = Reading([*memories.values(), *(_issue_draft(*found, kept) for found in kept.values())])
    if left_out:
        counts = ", ".join(f"{count:,} {kind}" for kind, count in sorted(left_out.items()))
        reading.notes.append(f"Left out the Beads issues that are not knowledge: {counts}.")
    if not memories:
        reading.notes.append("The Beads export has no memories. `bd export --include-memories` writes them.")
    return reading
