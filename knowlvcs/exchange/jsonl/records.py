"""The records of a Knowl export, checked and put in our terms."""

import re
from typing import Any

from msgspec import Struct

from knowlvcs.errors import InvalidInputError
from knowlvcs.knowledge import fields
from knowlvcs.knowledge.assertions import Row, check_row
from knowlvcs.knowledge.evidence import Evidence, check_evidence
from knowlvcs.knowledge.fields import EMPTY_TAGS, EXISTS, EXTRA, FieldError, Values
from knowlvcs.knowledge.item import JSON_FIELDS
from knowlvcs.knowledge.record import MAX_VERSION
from knowlvcs.knowledge.skill import SkillFile, check_paths, check_sizes, check_skill_name
from knowlvcs.objects import codec
from knowlvcs.results import Json
from knowlvcs.times import leaves_room, parse_time

_KNOWN = frozenset((*JSON_FIELDS, "steps"))
_OPTIONAL = (
    "alternatives",
    "sourceCommit",
    "provenance",
    "steps",
    "tier",
    "tierSince",
    "writtenBy",
    "lastDriftAt",
)
_WORDS = ("category", "status", "freshness", "visibility", "provenance", "type", "relationship")
_SPELLINGS = {name.lower(): name for name in _KNOWN}
_TIMES = (
    "createdAt",
    "updatedAt",
    "deletedAt",
    "observedAt",
    "validFrom",
    "validTo",
    "recordedAt",
    "replacedAt",
)


class FileItem(Struct, gc=False):
    """An item in a file, with the assertions and evidence links that follow it."""

    line: int
    id: str
    values: Values
    version: int
    created_at: str
    updated_at: str
    assertions: list[tuple[Row, str]] = []
    evidence: dict[str, Evidence] = {}  # By the field that will link to it.


def tidy(typed: Json) -> None:
    """Put what a person typed into the stored form, where it can mean only one thing."""
    for name, value in typed.items():
        if not isinstance(value, str):
            continue
        text = value.strip()
        if name in _WORDS:
            typed[name] = re.sub("[ -]", "_", text.lower())
        elif name in _TIMES and re.search(r"[T ]\d\d:\d\d.*(Z|[+-]\d\d(:?\d\d)?)$", text):
            typed[name] = parse_time(text) or value
        elif name in ("confidence", "version") and re.fullmatch(r"[0-9]{1,15}(\.[0-9]+)?", text):
            typed[name] = codec.number(text)
        elif name == "conflictExclusive" and text.lower() in ("true", "false"):
            typed[name] = text.lower() == "true"


def check_spelling(item: Json) -> None:
    """Refuse a misspelt name such as `Status`, which would be kept as an unknown field while `status` took its default."""
    for name in item:
        meant = _SPELLINGS.get(re.sub("[ _-]", "", name.lower()))
        if meant and meant not in item:
            raise FieldError(meant, f"is misspelt as {name[:100]!r}")


def check_write_time(time: Any, field: str) -> None:
    """Check a time that becomes a stamp. It must leave room, since every later write to the item exceeds it."""
    fields.check_time(time, field)
    if not leaves_room(time):
        raise FieldError(field, "is too far in the future")


def read_item(line: int, item: Json) -> FileItem:
    get = item.get
    values = {
        EXISTS: True,
        "title": get("title"),
        "content": get("content"),
        "reasoning": get("reasoning"),
        "source": get("source"),
        "affectedPaths": get("affectedPaths"),
        "status": [get("status", "active"), get("supersededById")],
        "freshness": "fresh" if get("freshness") is None else item["freshness"],
        "originRepo": get("originRepo"),
        "visibility": "repo" if get("visibility") is None else item["visibility"],
        "category": get("category"),
        "confidence": get("confidence", 1),
    }
    for name in _OPTIONAL:
        if get(name) is not None:
            values[name] = item[name]
    if get("conflictKey") is not None or get("conflictScope") is not None or get("conflictExclusive"):
        values["conflict"] = [get("conflictKey"), get("conflictScope"), get("conflictExclusive") or False]
    if (tags := get("tags")) is not None:
        fields.check_texts(tags, "tags")
        values.update(fields.tag_fields(tags) or {EMPTY_TAGS: []})
    if not _KNOWN.issuperset(item):
        values.update((EXTRA + name, value) for name, value in item.items() if name not in _KNOWN)
    fields.check_values(values)

    fields.check_id(get("id"))
    check_write_time(get("updatedAt"), "updatedAt")
    if get("createdAt") != item["updatedAt"]:
        fields.check_time(get("createdAt"), "createdAt")
    version = get("version", 1)
    if type(version) is not int or not 0 <= version < MAX_VERSION // 2:
        raise FieldError("version", "must be a whole number, 0 or more")
    return FileItem(line, item["id"], values, version, item["createdAt"], item["updatedAt"])


def read_assertion(assertion: Json) -> tuple[Row, str]:
    get: Any = assertion.get
    row: Row = (
        get("id"),
        get("validFrom"),
        get("validTo"),
        get("recordedAt"),
        get("replacedAt"),
        get("confidence", 1),
        get("sourceEvidenceId"),
    )
    check_row(row)
    fields.check_text(get("content"), "content")
    return row, assertion["content"]


def read_evidence(given: Json) -> Evidence:
    get: Any = given.get
    names = ("id", "type", "locator", "contentHash", "excerpt", "observedAt", "metadata")
    evidence = Evidence(*map(get, names))
    check_evidence(evidence)
    return evidence


def read_skill_package(record: Json) -> tuple[str, list[SkillFile]]:
    check_skill_name(record.get("name"))
    given = record.get("files")
    if type(given) is not list or not all(
        type(file) is dict and type(file.get("path")) is str and type(file.get("content")) is str
        for file in given
    ):
        raise InvalidInputError("A skill's files must each have a path and content, both text.")
    # Knowl on Windows may write its own separator.
    files = [SkillFile(file["path"].replace("\\", "/"), codec.to_bytes(file["content"])) for file in given]
    check_paths([file.path for file in files])
    check_sizes(len(file.data) for file in files)
    return record["name"], files
