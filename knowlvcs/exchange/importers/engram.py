"""Engram's export, and the gzipped chunks that it syncs through git: an item for each observation."""

import json
import re
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from io import BytesIO
from pathlib import Path

import msgspec
from msgspec import Raw, Struct

from knowlvcs.checkout.git import git_output, main_worktree
from knowlvcs.errors import InvalidInputError
from knowlvcs.exchange.importers.interface import OPENING_SIZE, Draft, Reading, SourceFile, item_id
from knowlvcs.exchange.importers.parsing.json_lines import opening_keys, time_at, typed
from knowlvcs.exchange.input_file import InputFile
from knowlvcs.plurals import plural

NAME = "engram"
TITLE = "Engram"

_GZIP = b"\x1f\x8b"
_TOP_KEYS = {"version", "exported_at", "sessions", "observations", "prompts"}
_CATEGORIES = {"decision": "decision", "architecture": "architecture", "session_summary": "state"}
_WHERE = re.compile(r"\*\*Where:?\*\*:?(.*?)(?=\*\*\w+:?\*\*|\n\s*\n|\Z)", re.DOTALL)
# A relative path on its own, but for a bullet, a line number or a remark.
_PATH = re.compile(
    r"(?:[-*] +)?`?(?!\.\./)(\.?\w[\w./@-]*|\./[\w./@-]+)(?::[\d-]+)?`?(?: +[(\u2014\u2013-].*)?"
)


class _Session(Struct):
    id: str = ""
    project: str | None = None


class _Export(Struct):
    observations: list[Raw] | None
    sessions: list[_Session] | None = None


class _Observation(Struct):
    title: str
    content: str
    session_id: str = ""
    type: str = ""
    project: str = ""
    scope: str = "project"
    topic_key: str = ""
    created_at: str = ""
    updated_at: str = ""
    deleted_at: str = ""


class _Version(Struct):
    """An observation as one file has it. A later chunk may hold a later version."""

    project: str
    draft: Draft
    time: str
    is_deleted: bool


def find(root: Path, files: Sequence[Path]) -> Iterable[Path]:
    exports = [path for path in files if path.name == "engram-export.json"]
    return [*sorted((root / ".engram" / "chunks").glob("*.jsonl.gz")), *exports]


def claims(file: SourceFile) -> bool:
    data = file.opening
    try:
        if data.startswith(_GZIP):
            data = zlib.decompressobj(wbits=31).decompress(data, OPENING_SIZE)
    except zlib.error:
        return file.path.parent.parent.name == ".engram"
    keys = opening_keys(data, one_line=False)
    return "sessions" in keys and keys[0] in _TOP_KEYS and ("observations" in keys or "exported_at" in keys)


def _json_of(file: SourceFile) -> bytes:
    if not file.data.startswith(_GZIP):
        return file.text.encode()
    try:
        return b"\n".join(line for lines in InputFile(BytesIO(file.data)).line_batches() for line in lines)
    except InvalidInputError as error:
        raise InvalidInputError(f"{file.name}: {error.cause}", error.hint) from None


def _observations(file: SourceFile) -> Iterator[tuple[int, _Observation]]:
    data, line, position = _json_of(file), 1, 0
    try:
        export = msgspec.json.decode(data, type=_Export)
        projects = {session.id: session.project for session in export.sessions or ()}
        for raw in map(bytes, export.observations or ()):
            start = data.index(raw, position)
            line, position = line + data.count(b"\n", position, start), start + 1
            found = typed(file, line, json.loads(raw), _Observation)
            found.project = (found.project or projects.get(found.session_id) or "").strip().lower()
            yield line, found
    except msgspec.ValidationError as error:
        raise file.error(line, f"it is not an export of Engram ({error})") from None
    except (ValueError, msgspec.DecodeError, RecursionError) as error:
        offset = re.search(r"\(byte (\d+)\)", str(error))
        line = 1 + data.rstrip().count(b"\n", 0, int(offset[1]) if offset else None)
        raise file.error(line, f"it is not valid JSON ({error})") from None


def _paths(content: str) -> list[str]:
    pieces = re.split(r"[,;\n]| and ", where[1]) if (where := _WHERE.search(content)) else []
    words = (found[1] for piece in pieces if (found := _PATH.fullmatch(piece.strip().rstrip("."))))
    return list(dict.fromkeys(word for word in words if re.search(r"/|\.[a-z]\w*$", word)))


def _versions(file: SourceFile) -> Iterator[_Version]:
    texts: defaultdict[tuple[str, ...], list[str]] = defaultdict(list)
    for line, found in sorted(_observations(file), key=lambda pair: bool(pair[1].deleted_at)):
        created_at = time_at(file, line, "created_at", found.created_at)
        updated_at = time_at(file, line, "updated_at", found.updated_at)
        deleted_at = time_at(file, line, "deleted_at", found.deleted_at)
        scope, kind = found.scope.strip().lower(), found.type.strip().lower()
        identity: tuple[str, ...] = (found.session_id, created_at or "", found.title)
        if found.topic_key:
            identity = (found.project, scope, found.topic_key)
        # Rows of one file that differ are different items, even if they were saved in the same second.
        if found.content not in texts[identity] or deleted_at:
            texts[identity].append(found.content)
        repeat = len(texts[identity]) - 1 if deleted_at else texts[identity].index(found.content)
        draft = Draft(
            id=item_id(NAME, *identity, repeat),
            file=file,
            line=line,
            category=_CATEGORIES.get(kind, "fact"),
            title=found.title.strip() or found.content.strip().partition("\n")[0][:80],
            content=found.content.strip() or found.title,
            tags=[kind] if kind and kind not in _CATEGORIES else [],
            paths=_paths(found.content),
            created_at=created_at,
            updated_at=updated_at,
            is_private=scope == "personal",
        )
        yield _Version(found.project, draft, deleted_at or updated_at or created_at or "", bool(deleted_at))


def _own_projects(file: SourceFile, projects: set[str]) -> set[str]:
    """An export holds every project on its machine."""
    named = projects - {""}
    if len(named) < 2:
        return named or projects
    urls = (git_output(file.root, "config", "--get-regexp", r"^remote\..*\.url$") or "").splitlines()
    names = [re.split(r"[/:\\]", url.rstrip("/"))[-1].removesuffix(".git") for url in urls]
    if own := named & {name.lower() for name in (file.root.name, main_worktree(file.root).name, *names)}:
        return own
    raise InvalidInputError(
        f"{file.name} holds the Engram projects {', '.join(sorted(named))}, and none is named as this "
        f"project's folder ({file.root.name}) or its git remote.",
        "Nothing was imported. Run `engram sync --project NAME` here, and import .engram/chunks.",
    )


def read(files: Sequence[SourceFile]) -> Reading:
    versions = sorted((version for file in files for version in _versions(file)), key=lambda one: one.time)
    latest = {version.draft.id: version for version in versions}.values()
    live = [version for version in latest if not version.is_deleted]
    own = _own_projects(live[0].draft.file, {version.project for version in live}) if live else set()
    reading = Reading([version.draft for version in live if version.project in own])
    if others := [version.project or "no project" for version in live if version.project not in own]:
        reading.notes.append(
            f"Took the Engram project {', '.join(sorted(own))}, and left out {plural(len(others), 'observation')} "
            f"of {', '.join(sorted(set(others)))}."
        )
    if deleted := len(latest) - len(live):
        reading.notes.append(f"Left out {plural(deleted, 'observation')} that Engram had deleted.")
    return reading
