"""A block of ours between two marker lines, in a text file that is otherwise the user's."""

import re

from knowlvcs.appending import appended, rejoined
from knowlvcs.errors import InvalidInputError
from knowlvcs.unicode import sniff

_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")
_FENCE = re.compile(r" {0,3}(`{3,}(?=[^`]*$)|~{3,})")


def markers(name: str) -> tuple[str, str]:
    return f"<!-- knowl:{name}:begin -->", f"<!-- knowl:{name}:end -->"


def without_markers(text: str) -> str:
    """No text in a block may pass for a marker, of that block or of another."""
    return re.sub(r"(?i)<(?=!--\s*knowl:)", "&lt;", text)


def _decoded(data: bytes) -> tuple[bytes, str, str, str]:
    """The byte order mark, and text that gives the same bytes again with this encoding and handler."""
    encoding, mark = sniff(data[:4])
    errors = "surrogateescape" if encoding == "utf-8" else "surrogatepass"
    try:
        text = data[len(mark) :].decode(encoding, errors)
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise InvalidInputError("It is not a text file in an encoding that can be told.", "Save it as UTF-8.")
    return mark, text, encoding, errors


def _examples(lines: list[str]) -> set[int]:
    """The lines inside closed code fences, where a marker is only being shown."""
    inside: set[int] = set()
    opened, marks = 0, ""
    for number, line in enumerate(lines):
        if not (fence := _FENCE.match(line)):
            continue
        if not marks:
            opened, marks = number, fence[1]
        elif fence[1].startswith(marks) and line.strip() == fence[1]:
            inside.update(range(opened, number))
            marks = ""
    return inside


def _span(lines: list[str], name: str) -> tuple[int, int] | None:
    """The numbers of the two marker lines, from 0."""
    mention = re.compile(rf"(?<!`)<!--\s*knowl:{re.escape(name)}:", re.IGNORECASE)
    examples = _examples(lines)
    found = [number for number, line in enumerate(lines) if mention.search(line) and number not in examples]
    if not found:
        return None
    if tuple(lines[number].strip() for number in found) != markers(name):
        begin, end = markers(name)
        raise InvalidInputError(
            f"Its {name} markers are broken (line {', '.join(str(number + 1) for number in found[:8])}).",
            f"Leave one line `{begin}` and after it one line `{end}`, or delete the block.",
        )
    return found[0], found[1]


def _line_ending(text: str) -> str:
    both = text.count("\r\n")
    counts = {"\n": text.count("\n") - both, "\r\n": both, "\r": text.count("\r") - both}
    return max(counts, key=counts.__getitem__)


def has_block(data: bytes, name: str) -> bool:
    return _span(_LINE.findall(_decoded(data)[1]), name) is not None


def lines_inside(data: bytes, name: str) -> list[str]:
    """The lines between the markers, without their endings."""
    lines = _LINE.findall(_decoded(data)[1])
    first, last = _span(lines, name) or (0, 0)
    return [line.rstrip("\r\n") for line in lines[first + 1 : last]]


def splice(data: bytes, name: str, body: str | None) -> bytes:
    """The file with `body` between the markers, which are added at its end if need be.

    None removes the block. The body takes the file's encoding and line ending, and no byte
    outside the block changes. Broken markers are refused.
    """
    mark, text, encoding, errors = _decoded(data)
    lines = _LINE.findall(text)
    if span := _span(lines, name):
        first, last = span
        before, after = "".join(lines[:first]), "".join(lines[last + 1 :])
        head, tail = lines[first], lines[last]
        newline = _line_ending(head)
    elif body is None:
        return data
    else:
        newline = _line_ending(text)
        before, after = text, ""
        if lines and not text.endswith(("\n", "\r")):
            before += newline
        if lines and lines[-1].strip():
            before += newline
        head, tail = (marker + newline for marker in markers(name))
    if body is None:
        return mark + (before + after).encode(encoding, errors)
    body = without_markers(body)
    if encoding == "utf-8" and re.search("[\udc80-\udcff]", before + after):
        # Some older encoding. ASCII reads the same in all of them, and Markdown knows these escapes.
        body = body.encode("ascii", "xmlcharrefreplace").decode()
    inside = "".join(line.rstrip("\r\n") + newline for line in _LINE.findall(body))
    return mark + "".join((before, head, inside, tail, after)).encode(encoding, errors)


def with_block(data: bytes | None, name: str, body: str) -> bytes:
    """As `splice`, but so that `without_block` gives the same bytes back. None is a file that does not exist."""
    if data is not None and not has_block(data, name):
        mark, text, encoding, errors = _decoded(data)
        newline = _line_ending(text)
        empty = "".join(marker + newline for marker in markers(name))
        data = mark + appended(text, empty, newline).encode(encoding, errors)
    return splice(data or b"", name, body)


def without_block(data: bytes, name: str) -> bytes | None:
    """The inverse of `with_block`."""
    mark, text, encoding, errors = _decoded(data)
    lines = _LINE.findall(text)
    if not (span := _span(lines, name)):
        return data
    first, last = span
    rest = rejoined("".join(lines[:first]), "".join(lines[last + 1 :]), _line_ending(lines[first]))
    return None if rest is None else mark + rest.encode(encoding, errors)
