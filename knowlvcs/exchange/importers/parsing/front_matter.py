"""The keys at the top of a Markdown file. They are read by line, since they are often not valid YAML."""

import re
from contextlib import suppress

import msgspec

from knowlvcs.exchange.importers.interface import SourceFile

_KEY = re.compile(r"""\s*["']?([A-Za-z_][\w -]*?)["']?\s*(?::(?!//)|=)\s*(.*)""")
_QUOTED = re.compile(r"""("(?:[^"\\]|\\.)*"|'(?:[^']|'')*')\s*(?:#.*)?""", re.DOTALL)
_MEMBER = re.compile(r"""\s*("(?:[^"\\]|\\.)*"|'[^']*'|(?:\{[^{}]*\}|[^,])+)""")
_ENDS = {"---": ("---", "..."), "+++": ("+++",)}


class FrontMatter:
    """Keys are in lower case, and a nested one stands beside the others. `length` is in lines."""

    def __init__(self, file: SourceFile, lines: list[str]) -> None:
        self.line_of: dict[str, int] = {}
        self._values: dict[str, list[str]] = {}
        start, self.length = _span(file, lines)
        value: list[str] = []
        depth = 0
        for number in range(start + 1, self.length - 1):
            text = lines[number].strip()
            indent = len(lines[number]) - len(lines[number].lstrip())
            continues = bool(value) and indent > depth
            if not text or (text.startswith("#") and not (continues and _is_block(value[0]))):
                continue
            if not continues and (key := _KEY.fullmatch(text)):
                value, depth = [key[2]] if key[2] else [], indent
                self._values.setdefault(key[1].lower(), value)
                self.line_of.setdefault(key[1].lower(), number + 1)
            else:
                value.append(text)

    def text(self, key: str) -> str:
        if not (lines := self._values.get(key)):
            return ""
        if _is_block(lines[0]):
            return " ".join(lines[1:])
        if lines[0].startswith("- "):
            return ", ".join(_unquoted(line.removeprefix("- ").strip()) for line in lines)
        text = " ".join(lines)
        return "" if text in ("null", "~", "[]") or text.startswith("# ") else _unquoted(text)

    def members(self, key: str) -> list[str]:
        """A list, or a text split at the commas outside braces."""
        if not (lines := self._values.get(key)):
            return []
        if lines[0].startswith("- "):
            texts = [_unquoted(line.removeprefix("- ").strip()) for line in lines]
        elif _is_block(lines[0]):
            texts = lines[1:]
        else:
            text = " ".join(_without_comment(line) for line in lines)
            is_list = text.startswith("[") and text.endswith("]")
            texts = _split(text[1:-1]) if is_list else [_unquoted(text)] if self.text(key) else []
        return [member for text in texts for member in _split(_without_comment(text))]

    def is_true(self, key: str) -> bool:
        return _without_comment(self.text(key)).lower() in ("true", "yes")

    def prose(self, *but: str) -> list[str]:
        """The keys that hold more than a setting's one word, as lines of text."""
        texts = {key: self.text(key) for key in self._values if key not in but}
        return [f"{key}: {text}" for key, text in texts.items() if len(text.split()) > 1]


def _span(file: SourceFile, lines: list[str]) -> tuple[int, int]:
    """Where it starts, and the line after it. Text between two rules is not front matter."""
    start = next((number for number, line in enumerate(lines) if line.strip()), 0)
    if not (ends := _ENDS.get(lines[start].strip())):
        return 0, 0
    first = next((line for line in lines[start + 1 :] if line.strip() and not line.startswith("#")), "")
    if first.strip() not in ends and not _KEY.fullmatch(first):
        return 0, 0
    for number in range(start + 1, len(lines)):
        if lines[number].rstrip() in ends:
            return start, number + 1
    raise file.error(start + 1, "its front matter never ends", f"Put a line `{ends[0]}` after the last key.")


def _is_block(text: str) -> bool:
    return text in ("|", "|-", "|+", ">", ">-", ">+")


def _without_comment(text: str) -> str:
    return re.sub(r"\s+#.*", "", text)


def _split(text: str) -> list[str]:
    return [member for found in _MEMBER.findall(text) if (member := _unquoted(found.strip()))]


def _unquoted(text: str) -> str:
    if not (quoted := _QUOTED.fullmatch(text)):
        return text
    if text.startswith("'"):
        return quoted[1][1:-1].replace("''", "'")
    with suppress(ValueError, msgspec.DecodeError):
        return msgspec.json.decode(quoted[1], type=str)
    return quoted[1][1:-1]
