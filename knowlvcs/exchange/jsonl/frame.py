"""The frame of a Knowl export: its header, its lines, and the manifest that checks them."""

import json
import re
from collections.abc import Iterator
from hashlib import sha256
from itertools import chain
from typing import Any

from knowlvcs.errors import InvalidInputError, UnsupportedFormatError
from knowlvcs.exchange.input_file import InputFile
from knowlvcs.exchange.jsonl.records import tidy
from knowlvcs.knowledge.fields import FieldError
from knowlvcs.objects import codec
from knowlvcs.results import Json

FORMAT_NAME = "knowl-jsonl"
READABLE_VERSIONS = (1, 2, 3)
WRITTEN_VERSION = 2
# Three bytes of JSON can take seventy in memory.
MAX_LINE_VALUES = 1_000_000

_STRING = rb'"(?:[^"\\]++|\\.)*+"?'
_OWN_EXPORT = "Give a file that `knowl export` wrote, with one record on each line and nothing else."

# A line with its number, as it is in the file and once it is parsed.
RawLine = tuple[int, bytes]
Line = tuple[int, Json]


def at_line(number: int, error: InvalidInputError) -> InvalidInputError:
    return InvalidInputError(f"Line {number}: {error.cause}", error.hint or "Nothing was imported.")


def _has_too_many_values(line: bytes) -> bool:
    bare, strings = re.subn(_STRING, b"", line, count=2 * MAX_LINE_VALUES)
    return strings == 2 * MAX_LINE_VALUES or sum(map(bare.count, b",[{")) > MAX_LINE_VALUES


def _refuse_repeated_names(pairs: list[tuple[str, Any]]) -> None:
    names: set[str] = set()
    for name, _ in pairs:
        if name in names:
            raise FieldError(name[:100], "is given twice")
        names.add(name)


def parse_edited(number: int, line: bytes) -> Json:
    """Parse a line that a person may have edited. A repeated field is refused, since msgspec would keep the last."""
    record = parse(number, line)
    try:
        json.loads(line.decode(), object_pairs_hook=_refuse_repeated_names)
    except FieldError as error:
        raise at_line(number, error) from None
    except (ValueError, RecursionError):
        raise at_line(number, InvalidInputError("it nests too deeply.")) from None
    tidy(record)
    return record


def parse(number: int, line: bytes) -> Json:
    if len(line) > MAX_LINE_VALUES and _has_too_many_values(line):
        raise at_line(number, InvalidInputError(f"it holds over {MAX_LINE_VALUES:,} values."))
    try:
        record = codec.decode(line)
    except ValueError as error:
        raise at_line(number, InvalidInputError(f"it is not valid JSON in UTF-8 ({error}).")) from None
    if type(record) is not dict or type(record.get("type")) is not str:
        raise at_line(number, InvalidInputError("it is not a record with a type."))
    return record


def _parse_if_possible(line: bytes) -> Json:
    try:
        return parse(0, line)
    except InvalidInputError:
        return {}


def _check_header(number: int, line: bytes, *, edited: bool) -> None:
    header = _parse_if_possible(line)
    if edited:
        tidy(header)
    if header.get("type") != "header" or header.get("format") != FORMAT_NAME:
        raise InvalidInputError(
            f"The file's format is not known: it is no bundle, and line {number} is no {FORMAT_NAME} header.",
            _OWN_EXPORT,
        )
    version = header.get("version")
    if type(version) is not int:
        raise at_line(number, FieldError("version", "must be a whole number"))
    if version not in READABLE_VERSIONS:
        raise UnsupportedFormatError(
            f"The export has format version {str(version)[:20]}, and this release reads versions 1 to 3.",
            "Nothing was imported. Upgrade knowl to read it.",
        )
    if header.get("namespace", "project") != "project":
        raise at_line(number, FieldError("namespace", "must be `project`, the only one that we keep"))


class Frame:
    """Reads the lines between the header and the manifest, once."""

    def __init__(self, source: InputFile, *, ignore_checksum: bool = False) -> None:
        self._ignore_checksum = ignore_checksum
        self._fault: InvalidInputError | None = None
        self._batches = self._noting_a_fault(self._checked_batches(source))

    def raw_lines(self) -> Iterator[RawLine]:
        return chain.from_iterable(self._batches)

    def verify_rest(self) -> None:
        """Read on to the checksum before reporting a bad line, since a failed checksum is the better explanation."""
        for _ in self._batches:
            pass
        if self._fault:  # Reading ahead came to it first.
            raise self._fault

    def _noting_a_fault(self, batches: Iterator[list[RawLine]]) -> Iterator[list[RawLine]]:
        try:
            yield from batches
        except InvalidInputError as error:
            self._fault = error
            raise

    def _checked_batches(self, source: InputFile) -> Iterator[list[RawLine]]:
        digest, count = sha256(), 0
        last: RawLine | None = None  # Held back, since it may be the manifest.
        header_due = True
        for lines in source.line_batches():
            batch = [last] if last else []
            if any(lines):
                batch += [pair for pair in enumerate(lines, count + 1) if pair[1] and not pair[1].isspace()]
            count += len(lines)
            if not batch:
                continue
            if not last:
                _check_header(*batch[0], edited=self._ignore_checksum)
            last = batch.pop()
            if batch:
                digest.update(b"\n".join([line for _, line in batch]) + b"\n")
                yield batch[header_due:]
                header_due = False
        if last is None:
            raise InvalidInputError("The file is empty.", "Give a file that `knowl export` wrote.")
        manifest = _parse_if_possible(last[1])
        if self._ignore_checksum:
            tidy(manifest)
        if manifest.get("type") != "manifest":
            raise InvalidInputError(
                f"The export is cut off, or its end was edited: line {last[0]}, its last, is not a valid manifest.",
                "Nothing was imported. Get a fresh copy. If you edited it, end it with the line "
                '{"type":"manifest"} and import it with --ignore-checksum.',
            )
        if manifest.get("sha256") != digest.hexdigest() and not self._ignore_checksum:
            raise InvalidInputError(
                "The export fails its checksum, so it was edited or damaged after it was written.",
                "Nothing was imported. If you edited it, import it with --ignore-checksum.",
            )
