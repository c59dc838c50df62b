"""Items as the rows of the index. It needs no database, so that a helper process can do it."""

from collections import Counter
from collections.abc import Iterable
from functools import lru_cache
from typing import Any
from zlib import crc32

from msgspec import Struct

from knowlvcs.knowledge.citations import cited_paths, glances_of
from knowlvcs.knowledge.edits import is_live, visible
from knowlvcs.knowledge.fields import PURGE, Values, tags_of
from knowlvcs.knowledge.item import exclusive_key
from knowlvcs.knowledge.keys import ITEMS
from knowlvcs.knowledge.paths import anchor_of, patterns_of
from knowlvcs.knowledge.record import Record
from knowlvcs.knowledge.state import Difference
from knowlvcs.knowledge.storage import Records
from knowlvcs.knowledge.tags import split_tags
from knowlvcs.objects.codec import compact, to_bytes
from knowlvcs.objects.envelope import Objects
from knowlvcs.projections.search.words import searchable, spellings, varies_by_python

Row = tuple[Any, ...]

_SPELLED_AT_ONCE = 100  # So many texts still fit the processor's cache.
_SEPARATOR = b"\xff"


class Rows(Struct):
    """The rows for each table. A row starts with its item's place in the batch."""

    spellings: Counter[str]
    items: list[Row] = []
    words: list[Row] = []
    paths: list[Row] = []
    cited: list[Row] = []


def needs_note(record: Record) -> bool:
    return bool(record.losers) or PURGE in record.values


def tag_list(keys: Iterable[str]) -> bytes:
    return _SEPARATOR.join((b"", *map(to_bytes, keys), b""))


def fingerprint(values: Values) -> int:
    """A hash of the title and content. Items with equal hashes may still differ."""
    return crc32(to_bytes(values["content"]), crc32(to_bytes(values["title"])))


def texts_of(values: Values, tags: list[str], cited: list[str]) -> list[str]:
    """One for each column of the table `words`."""
    reasons = (values["reasoning"], *(values.get("alternatives") or ()))
    places = (*(values["affectedPaths"] or ()), *cited, values["source"], values.get("sourceCommit"))
    return [
        values["title"],
        values["content"],
        " ".join(filter(None, reasons)),
        " ".join(filter(None, tags)),
        " ".join(filter(None, places)),
    ]


def prepare(texts: list[str]) -> list[str]:
    return [text and searchable(text) for text in texts]


@lru_cache(1024)  # Many items name the same file.
def _anchored(paths: tuple[str, ...], cited: tuple[str, ...]) -> list[tuple[str, str | None]]:
    return [(pattern, anchor_of(pattern)) for pattern in patterns_of(paths, cited)]


def rows_of(history: int, objects: Objects, live: list[tuple[str, Record]], *, is_layer: bool) -> Rows:
    rows = Rows(spelled := Counter[str]())
    plain: list[str] = []  # ASCII texts need no look of their own.
    for row, (key, record) in enumerate(live):
        glances = glances_of(objects, values := visible(record))
        tags, (status, successor) = tags_of(values), values["status"]
        cited = cited_paths(glances) if glances else []
        texts = texts_of(values, tags, cited)
        prepared = prepare(texts)
        if is_ascii := all(map(str.isascii, texts)):
            plain += prepared
        else:
            spelled.update(spellings(prepared))
        # Prepared text has no NUL, so a NUL can separate the columns.
        is_kept = is_layer or (not is_ascii and varies_by_python("".join(texts)))
        rows.words.append((row, *prepared))
        rows.items.append((
            row, to_bytes(key[len(ITEMS) :]), history, values["category"], status, values["freshness"], record.updated_at,
            tag_list(split_tags(tags)), fingerprint(values), exclusive_key(values),
            successor and to_bytes(successor), "\0".join(prepared).encode() if is_kept else None,
        ))  # fmt: skip
        for pattern, anchor in _anchored(tuple(values["affectedPaths"] or ()), tuple(cited)):
            rows.paths.append((row, pattern, anchor))
        if glances:
            rows.cited.append((row, compact(glances)))
    for start in range(0, len(plain), _SPELLED_AT_ONCE):
        spelled.update(spellings(plain[start : start + _SPELLED_AT_ONCE]))
    return rows


def rows_of_new(history: int, objects: Objects, batch: list[Difference]) -> tuple[Rows, list[Difference]]:
    """The rows of the items that are simply new, and the other differences. It is not for a layer."""
    load, live, others = Records(objects).load, [], []
    for key, old, new in batch:
        record = load(new) if new and not old and key.startswith(ITEMS) else None
        if not record or needs_note(record):
            others.append((key, old, new))
        elif is_live(record):
            live.append((key, record))
    return rows_of(history, objects, live, is_layer=False), others
