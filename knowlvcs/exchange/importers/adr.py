"""Folders of architecture decision records, as one decision a file."""

import os
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from urllib.parse import unquote

from knowlvcs.errors import InvalidInputError
from knowlvcs.exchange.importers.adr_record import Record
from knowlvcs.exchange.importers.adr_status import Reference, predecessors, standing, successors
from knowlvcs.exchange.importers.interface import Draft, Reading, SourceFile, item_id
from knowlvcs.exchange.importers.parsing.dates import first_date
from knowlvcs.exchange.importers.parsing.places import (
    each_once,
    identity,
    in_project,
    is_markdown,
    is_personal,
)

NAME = "adr"
TITLE = "decision records"

_FOLDER = re.compile(
    r"(?i)\.?adrs?|(architecture[-_])?decisions|(architecture[-_])?decision[-_](records|log)"
)
_NUMBERED = re.compile(r"(?i)(?:adr[-_ ]?)?(\d+)[-_. ]")
_SKIPPED = re.compile(r"(?i)(readme|_?index|backlog|(0+-)?(template|adr-template.*))\.\w+")
_SETTINGS = {".adr-dir": r"(\S.*)", ".log4brains.yml": r"""adrFolder:\s*["']?([^"'\n#]+)"""}


def find(root: Path, files: Sequence[Path]) -> Iterable[Path]:
    named = []
    for path in files:
        if path.name in _SETTINGS:
            with suppress(OSError, InvalidInputError):
                folders = re.findall(_SETTINGS[path.name], SourceFile(path, root).text)
                named += [Path(os.path.normpath(path.parent / folder.strip())) for folder in folders]
    pages = [
        SourceFile(path, root) for path in files if is_markdown(path) and not _SKIPPED.fullmatch(path.name)
    ]
    return [
        page.path
        for page in pages
        if (_top(page) or any(page.path.is_relative_to(folder) for folder in named)) and claims(page)
    ]


def _top(file: SourceFile) -> Path | None:
    """The folder of records that it lies in, if one of those above it has a usual name."""
    names = file.name.split("/")[:-1] if file.is_inside else [file.path.parent.name]
    return next(
        (file.path.parents[up] for up, name in enumerate(names[::-1]) if _FOLDER.fullmatch(name)), None
    )


def claims(file: SourceFile) -> bool:
    name = file.path.name
    if not is_markdown(file.path):
        return False
    if _SKIPPED.fullmatch(name):
        # These are claimed only to be left out, or they would be read as plain Markdown.
        return bool(_top(file)) or any(
            re.match(r"0\d{3}-.+\.md$", other) for other in os.listdir(file.path.parent)
        )
    if _top(file) and _NUMBERED.match(name):
        return True
    # Chapters and dated posts have numbers too, but not of this form.
    is_numbered = bool(re.match(r"(?i)adr[-_ ]?\d|(?!\d{4}-\d\d-)\d{3}", name) and _NUMBERED.match(name))
    with suppress(OSError, InvalidInputError):
        if is_numbered or "status" in file.text.lower():
            record = Record(file)
            return bool(
                record.title if is_numbered else record.status and record.roles & {"context", "decision"}
            )
    return False


def read(files: Sequence[SourceFile]) -> Reading:
    reading = Reading()
    given = {file.path: file for file in each_once(files, reading.notes)}
    logs: dict[Path, _Log] = {}
    for file in given.values():
        if _SKIPPED.fullmatch(file.path.name):
            reading.notes.append(f"{file.name} is not a decision record, and was left out.")
            continue
        top = _top(file) or file.path.parent
        if top not in logs:
            logs[top] = _Log(top, file, given)
        if draft := _draft(logs[top].record(file), logs[top], reading.notes):
            reading.drafts.append(draft)
    _refuse_circles(reading.drafts)
    return reading


def _refuse_circles(drafts: Sequence[Draft]) -> None:
    unseen = {draft.id: draft for draft in drafts}
    for start in drafts:
        chain = []
        draft = unseen.pop(start.id, None)
        while draft:
            chain.append(draft)
            draft = unseen.pop(draft.superseded_by or "", None)
        if first := next((one for one in chain if one.id == chain[-1].superseded_by), None):
            line = 1 + re.split(r"(?i)super[sc]ede|\n\Z", first.file.text)[0].count("\n")
            fault = f"it and {chain[-1].file.name} supersede each other in the end"
            raise first.file.error(line, fault, "Nothing was imported. Correct the status of one of them.")


class _Log:
    """The records around one, as they are on the disk, so that it reads the same alone as with its folder."""

    def __init__(self, top: Path, member: SourceFile, given: dict[Path, SourceFile]) -> None:
        self.given, self._root = given, member.root
        self._records: dict[Path, Record] = {}
        paths = sorted(top.rglob("*") if _top(member) else top.iterdir())
        pages = [path for path in paths if is_markdown(path) and not _SKIPPED.fullmatch(path.name)]
        others = [SourceFile(path, member.root) for path in pages if path not in given and path.is_file()]
        self._files = {file.path: file for file in each_once(others, [])}
        self._files |= {path: given[path] for path in pages if path in given}

    def record(self, file: SourceFile) -> Record:
        if file.path not in self._records:
            self._records[file.path] = Record(file)
        return self._records[file.path]

    @cached_property
    def _numbered(self) -> dict[int, list[SourceFile]]:
        numbered: dict[int, list[SourceFile]] = {}
        for path, file in self._files.items():
            if found := _NUMBERED.match(path.name):
                numbered.setdefault(int(found[1]), []).append(file)
        return numbered

    def resolve(self, reference: Reference, origin: SourceFile) -> SourceFile | None:
        """By the link's target, or else by a number that only one file has."""
        target = unquote(re.split(r'#| "', reference.name)[0])
        for name in (target, f"{target}.md") if target else ():
            path = Path(os.path.normpath(origin.path.parent / name))
            if path in self._files:
                return self._files[path]
            if is_markdown(path) and os.path.isfile(path) and (file := in_project(path, self._root)):
                return file
        name = target.rpartition("/")[2]
        same = [file for path, file in self._files.items() if name in (path.name, path.stem)] if name else []
        if not same and "://" not in target:
            number = int(found[1]) if (found := _NUMBERED.match(name)) else reference.number
            same = self._numbered.get(number, []) if number is not None else []
        same = [file for file in same if file.path.parent == origin.path.parent] or same
        return same[0] if len(same) == 1 else None

    @cached_property
    def replaced(self) -> dict[Path, SourceFile]:
        """For each record that a newer one says it supersedes, that newer one."""
        replaced: dict[Path, SourceFile] = {}
        for _, file in sorted(self._files.items()):
            # One that cannot be read is reported when it is itself imported.
            with suppress(OSError, InvalidInputError):
                if not re.search("super[sc]edes", file.text.lower()):
                    continue
                record = self.record(file)
                if (own := standing(record.status)).is_settled and own.status != "rejected":
                    olds = [self.resolve(reference, file) for reference in predecessors(record.links)]
                    replaced |= {old.path: file for old in olds if old and old.path != file.path}
        return replaced

    def successor(self, record: Record) -> SourceFile | None:
        if standing(record.status).word == "partly superseded":
            return None
        named = (self.resolve(reference, record.file) for reference in successors(record.links))
        return next(
            (file for file in named if file and file.path != record.file.path), None
        ) or self.replaced.get(record.file.path)


def _id(file: SourceFile) -> str:
    return item_id(NAME, identity(file))


def _draft(record: Record, log: _Log, notes: list[str]) -> Draft | None:
    file, own = record.file, standing(record.status)
    if not (record.title or record.content or record.reasoning):
        notes.append(f"{file.name} is empty, and was left out.")
        return None
    notes += record.notes
    successor = log.successor(record)
    is_superseded = bool(successor or (successors(record.links) and own.word != "partly superseded"))
    status = "superseded" if is_superseded else own.status
    if status == "superseded" and not successor:
        notes.append(f"{file.name} is superseded, but no single record was found as its successor.")
    elif successor and successor.path not in log.given:
        notes.append(f"{file.name} is superseded by {successor.name}, which is not in this import.")
    for old in filter(None, (log.resolve(reference, file) for reference in predecessors(record.links))):
        if old.path not in log.given and old.path in log.replaced:
            notes.append(f"{file.name} supersedes {old.name}. Import that too, to have it marked so.")
    title = record.title or re.sub(r"[-_]+", " ", _NUMBERED.sub("", file.path.stem, 1))
    accepted_on = first_date(record.status)[0] if own.status == "active" and not is_superseded else None
    return Draft(
        id=_id(file),
        file=file,
        line=1,
        category="decision",
        # A title is all that many lists show, so it is there that a proposal must not pass for a decision.
        title=title if own.is_settled or is_superseded else f"{title} ({own.word})",
        content=record.content or record.reasoning or title,
        reasoning=record.reasoning if record.content and record.reasoning else None,
        alternatives=record.alternatives,
        tags=list(dict.fromkeys(filter(None, [*record.tags, own.word.replace(" ", "-")]))),
        status=status,
        superseded_by=_id(successor) if successor else None,
        created_at=record.date or accepted_on or first_date(file.path.name[:10])[0],
        is_private=is_personal(file),
    )
