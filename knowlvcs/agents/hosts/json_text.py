"""Setting one member of a JSON file, comments and all, so that every other character stays."""

import json
import re
from collections.abc import Sequence
from typing import Any

from msgspec import Struct

_STRING = r'"(?:[^"\\]|\\.)*"'
_COMMENT = re.compile(rf"{_STRING}|(//[^\r\n]*|/\*.*?\*/)", re.DOTALL)
_TRAILING_COMMA = re.compile(rf"{_STRING}|[\[{{]\s*,|(,)(?=\s*[\]}}])", re.DOTALL)
_GAP = re.compile(r"[\s,:]*")


def _refuse_constant(name: str) -> None:
    raise ValueError(f"{name} is not JSON")


_decoder = json.JSONDecoder(parse_constant=_refuse_constant)


def _blanked(pattern: re.Pattern[str], text: str) -> str:
    """Replace each match of the pattern's group with spaces, so that all else keeps its line and column."""
    return pattern.sub(lambda found: re.sub(r"[^\r\n]", " ", found[0]) if found[1] else found[0], text)


def _plain(text: str) -> str:
    return _blanked(_TRAILING_COMMA, _blanked(_COMMENT, text))


def parse(text: str, *, comments: bool) -> Any:
    """`comments` allows trailing commas too. A blank file is an empty object. Raises ValueError."""
    plain = _plain(text) if comments else text
    return _decoder.decode(plain) if plain.strip() else {}


class _Member(Struct, frozen=True):
    key: str
    key_start: int
    start: int
    end: int


def _members(plain: str, opening: int) -> tuple[list[_Member], int]:
    """The members of the object that opens at `opening`, and the position of its closing brace."""

    def past_gap(at: int) -> int:
        gap = _GAP.match(plain, at)
        assert gap
        return gap.end()

    members, at = [], past_gap(opening + 1)
    while plain[at] != "}":
        key, key_end = _decoder.raw_decode(plain, at)
        start = past_gap(key_end)
        members.append(_Member(key, at, start, _decoder.raw_decode(plain, start)[1]))
        at = past_gap(members[-1].end)
    return members, at


def _indent_at(text: str, at: int) -> str:
    line = text[text.rfind("\n", 0, at) + 1 : at]
    return line[: len(line) - len(line.lstrip(" \t"))]


def _spelled(value: Any, step: str, margin: str) -> str:
    """An object takes a line for each member, and all else one line. `margin` starts with a line ending."""
    if not (isinstance(value, dict) and value):
        return json.dumps(value)
    inner = margin + step
    members = (f"{inner}{json.dumps(key)}: {_spelled(member, step, inner)}" for key, member in value.items())
    return "{" + ",".join(members) + margin + "}"


def with_member(text: str, path: Sequence[str], value: Any) -> str:
    """Set the member at `path` in a text that parses as an object. Missing objects on the path are made."""
    newline = "\r\n" if "\r\n" in text else "\n"
    if not _plain(text).strip():
        text += newline * bool(text and not text.endswith("\n")) + "{}" + newline
    plain = _plain(text)
    step = indented[1] if (indented := re.search(r'^([ \t]+)"', plain, re.MULTILINE)) else "  "
    opening, (key, *rest) = plain.index("{"), path
    while True:
        members, closing = _members(plain, opening)
        # Of two members with one key, readers take the last.
        found = next((member for member in reversed(members) if member.key == key), None)
        if not (found and rest and plain[found.start] == "{"):
            break
        opening, (key, *rest) = found.start, rest
    for name in reversed(rest):
        value = {name: value}
    if found:
        margin = newline + _indent_at(text, found.key_start)
        return text[: found.start] + _spelled(value, step, margin) + text[found.end :]
    outer = newline + _indent_at(text, opening)
    inner = outer + step
    # After the last member and any comment on it, and before the space that leads to the brace.
    at = len(text[:closing].rstrip())
    added = f"{inner}{json.dumps(key)}: {_spelled(value, step, inner)}"
    added += "" if "\n" in text[at:closing] else outer
    end = members[-1].end if members else at
    comma = "," if members and "," not in _blanked(_COMMENT, text)[end:closing] else ""
    return text[:end] + comma + text[end:at] + added + text[at:]
