"""Knowl's own database. Its rows become the records of its export, with the steps and privacy that an export loses."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from msgspec import structs

from knowlvcs.errors import InvalidInputError
from knowlvcs.exchange.importers.interface import SourceFile
from knowlvcs.exchange.importers.knowl_tables import Tables, open_tables
from knowlvcs.exchange.jsonl.reader import ImportOptions, import_records
from knowlvcs.exchange.merge_report import MergeReport
from knowlvcs.exchange.skill_folder import read_folder
from knowlvcs.knowledge.item import JSON_FIELDS
from knowlvcs.objects import codec
from knowlvcs.results import Json
from knowlvcs.store.local.telemetry import Heat, raise_heat
from knowlvcs.store.project import Project
from knowlvcs.store.seam import Write
from knowlvcs.times import is_time

NAME = "knowl-db"
TITLE = "Knowl's database"

_MAGIC = b"SQLite format 3\0"
_JSON_COLUMNS = ("alternatives", "tags", "affectedPaths", "conflictScope", "metadata")
# It holds one machine's short-lived notes.
_SESSION_FILE = "session.db"

# A record of an export, after the words that name it in a message.
Named = tuple[str, Json]


def find(root: Path, files: Sequence[Path]) -> Iterable[Path]:
    return [path] if (path := root / ".knowl" / "knowl.db").is_file() else []


def claims(file: SourceFile) -> bool:
    if file.path.parts[-2:] == (".knowl", "knowl.db"):  # It may be damaged, or be all in its write-ahead log.
        return True
    return file.opening.startswith(_MAGIC) and (
        file.path.name == "knowl.db" or b"knowledge_items" in file.opening
    )


def _rows(file: SourceFile, tables: Tables, table: str) -> Iterator[Json]:
    for row in tables.rows(table):
        for name, value in row.items():
            try:
                if name in _JSON_COLUMNS and isinstance(value, str):
                    row[name] = codec.decode(value.encode()) if value else None
                else:
                    row[name] = codec.normalise(value)
            except ValueError as error:
                raise InvalidInputError(
                    f"{file.name}, {table} {row.get('id')}: {name} cannot be read ({error}).",
                    "Nothing was imported.",
                ) from None
        yield row


def _by_item(rows: Iterable[Json]) -> defaultdict[str | None, list[Json]]:
    grouped = defaultdict(list)
    for row in rows:
        grouped[row.get("knowledgeItemId")].append(row)
    return grouped


def _records(file: SourceFile, tables: Tables) -> Iterator[Named]:
    assertions = _by_item(_rows(file, tables, "knowledge_assertions"))
    links = _by_item(_rows(file, tables, "knowledge_evidence"))
    steps = _by_item(sorted(_rows(file, tables, "skill_steps"), key=lambda step: step["stepOrder"]))
    evidence = {row.get("id"): row for row in _rows(file, tables, "evidence")}
    for row in _rows(file, tables, "knowledge_items"):
        item_id = row.get("id")
        item = {field: row[field] for field in JSON_FIELDS if field in row}
        item["conflictExclusive"] = bool(row.get("conflictExclusive"))
        item["steps"] = [step.get("instruction") for step in steps[item_id]] or None
        yield (name := f"item {item_id}"), {"type": "item", "item": item}
        for assertion in assertions[item_id]:
            yield f"an assertion of {name}", {"type": "assertion", "assertion": assertion}
        for link in links[item_id]:
            if linked := evidence.get(link.get("evidenceId")):
                yield f"evidence of {name}", {"type": "evidence", "evidence": linked}
                yield f"evidence of {name}", {"type": "knowledge_evidence", "link": link}
    for row in _rows(file, tables, "knowledge_tombstones"):
        yield f"tombstone {row.get('id')}", {"type": "tombstone", "tombstone": row}


def _skills(file: SourceFile, warn: Callable[[str], None]) -> Iterator[Named]:
    if file.path.parts[-2:] != (".knowl", "knowl.db"):
        return
    for folder in sorted(file.path.parent.glob("skills/*")):
        if folder.is_symlink() or not folder.is_dir() or not any(folder.iterdir()):
            continue
        texts = {one.path: one.text() for one in read_folder(folder)}
        if binary := [path for path, text in texts.items() if text is None]:
            warn(f"Left out the binary files of skill {folder.name}: {', '.join(binary)}.")
        files = [{"path": path, "content": text} for path, text in texts.items() if text is not None]
        yield f"skill {folder.name}", {"type": "skill_package", "name": folder.name, "files": files}


def _is_handoff(item: Json) -> bool:
    return (
        item.get("category") == "state"
        and isinstance(tags := item.get("tags"), list)
        and "pending_handoff" in tags
    )


def import_database(write: Write, file: SourceFile, options: ImportOptions, *, private: bool) -> MergeReport:
    """If `private`, all of it goes to the private history."""
    with open_tables(file) as tables:
        named = [*_records(file, tables), *_skills(file, write.warnings.append)]
        private_ids = {row["itemId"] for row in tables.rows("cloud_excluded")}
    private_ids.update(one["item"].get("id") for _, one in named if _is_handoff(one.get("item", {})))

    def locate(number: int, error: InvalidInputError) -> InvalidInputError:
        cause = f"{file.name}, {named[number][0]}: {error.cause}"
        return InvalidInputError(cause, error.hint or "Nothing was imported.")

    options = structs.replace(options, local=options.local or private or file.path.name == _SESSION_FILE)
    return import_records(write, enumerate(record for _, record in named), options, locate, private_ids)


def after_import(project: Project, file: SourceFile) -> None:
    """Take over the counts of retrievals, without which gc would hold every item to be unread."""
    with open_tables(file) as tables:
        rows = (row for row in tables.rows("knowledge_access") if row.get("surface") != "feedback")
        retrievals = _by_item(row for row in rows if is_time(row.get("retrievedAt")))
    heat = {
        str(item_id): Heat(len(rows), max(row["retrievedAt"] for row in rows))
        for item_id, rows in retrievals.items()
    }
    raise_heat(project.folder, heat)
