"""What the importers of JSON share: telling a file by its first keys, and typed records that know their line."""

import re
from collections.abc import Iterator
from typing import TypeVar

import msgspec

from knowlvcs.exchange.importers.interface import SourceFile
from knowlvcs.objects import codec
from knowlvcs.results import Json
from knowlvcs.times import parse_time

_OBJECT = re.compile(rb"[\xef\xbb\xbf\xfe\xff\s]*(?:<{7}[^\r\n]*\s+)?(\{.*)", re.DOTALL)
_KEY = re.compile(rb'"(\w+)"\s*:')

T = TypeVar("T")


def opening_keys(data: bytes, *, one_line: bool) -> list[str]:
    """The keys near the start of a JSON file. It is not parsed, so that a damaged one is still told and reported."""
    if not (found := _OBJECT.match(data.replace(b"\0", b""))):
        return []
    return [key.decode() for key in _KEY.findall(found[1].splitlines()[0] if one_line else found[1])]


def objects_in(file: SourceFile) -> Iterator[tuple[int, Json]]:
    for line, text in enumerate(file.text.split("\n"), 1):
        if not text.strip():
            continue
        if text.startswith("<<<<<<<"):
            raise file.error(line, "it is a merge marker", "Nothing was imported. Finish the merge first.")
        try:
            record = codec.decode(text.encode())
        except ValueError as error:
            raise file.error(line, f"it is not valid JSON ({error})") from None
        if not isinstance(record, dict):
            raise file.error(line, "it is not a JSON object")
        yield line, record


def typed(file: SourceFile, line: int, record: object, kind: type[T]) -> T:
    """A field that is null takes its default."""
    if isinstance(record, dict):
        record = {name: value for name, value in record.items() if value is not None}
    try:
        return msgspec.convert(record, kind)
    except (msgspec.ValidationError, UnicodeEncodeError) as error:
        raise file.error(line, f"it is not a valid {kind.__name__.strip('_').lower()} ({error})") from None


def time_at(file: SourceFile, line: int, field: str, text: str) -> str | None:
    """None for no time, which Go writes as the year 1."""
    if not text or text.startswith("0001-01-01"):
        return None
    if time := parse_time(text.strip()):
        return time
    raise file.error(line, f"`{field}` is {text[:40]!r}, which is not a time such as 2026-02-03T09:15:00Z")
