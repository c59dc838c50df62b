"""Breaking painted lines at a terminal's edge, so that indents and the graph stay whole."""

import re
import shutil
from collections.abc import Iterable, Iterator

from knowlvcs.cli.render.terminal import is_terminal

_STYLE = r"\x1b\[[0-9;]*m"
_RESET = "\x1b[0m"
# Scripts without spaces may break anywhere.
_WORD = rf" +|[\u2e80-\u9fff](?:[、。]|{_STYLE})*|[^ \u2e80-\u9fff]+"
_LEAST_ROOM = 16


def room(used: int) -> int:
    return max(_LEAST_ROOM, shutil.get_terminal_size().columns - used)


def _cells(text: str) -> int:
    plain = re.sub(_STYLE, "", text) if "\x1b" in text else text
    if plain.isascii():
        return len(plain)
    from rich.cells import cell_len

    return cell_len(plain)


def _pieces(line: str, longest: int) -> Iterator[str]:
    for word in re.findall(_WORD, line):
        yield from [word] if _cells(word) <= longest else re.findall(rf"{_STYLE}|.\ufe0f?", word)


def wrap(line: str, used: int = 0, indent: int = 4) -> Iterator[str]:
    """A line as rows that fit beside `used` columns, the later ones indented. A pipe gets it whole."""
    if not is_terminal() or _cells(line := line.expandtabs(4)) <= (width := room(used)):
        yield line
        return
    indent = min(indent, width // 2)
    row, filled, style = "", 0, ""
    for piece in _pieces(line, width - indent):
        size = _cells(piece)
        if filled + size > width and not piece.isspace():
            # A style ends with its row, or it would colour the graph on the next.
            yield row.rstrip(" ") + (_RESET if style else "")
            row, filled = " " * indent + style, indent
        if filled + size <= width:
            row += piece
        filled += size
        for code in re.findall(_STYLE, piece):
            style = "" if code == _RESET else code
    yield row


def wrap_all(lines: Iterable[str], used: int = 0, indent: int = 4) -> Iterator[str]:
    return (row for line in lines for row in wrap(line, used, indent))
