"""Putting users' text into Markdown and YAML so that it stays text."""

import re
from collections.abc import Iterator

_UNPRINTABLE = re.compile(
    "[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ud800-\udfff\u202a-\u202e\u2066-\u2069\ufffe\uffff]"
)
_LINE_END = re.compile("\r\n|[\r\n\x85\u2028\u2029]")
# An underscore inside a word means nothing. The last three would start a bare link.
_ACTIVE = re.compile(r"[\\`*\[\]|~#$^<&]|(?<![^\W_])_|_(?![^\W_])|(?<=%)%|(?<==)=|:(?=//)|(?<=[wW]{3})\.|@")
_ENTITIES = {"<": "&lt;", "\\<": "&lt;", "&": "&amp;"}
_FENCE = re.compile(r"( *)(`{3,}(?=[^`]*$)|~{3,})(.*)")
# Obsidian and its plugins run such blocks instead of showing them.
_RUNNABLE = re.compile(r"(?i)data(view|core)|query|tasks|base$|run-|js-engine")
_PROSE = re.compile(
    r"(?P<kept>\\[!-/:;=-@\[-`{-~]|(?<!!)\[[\w ,.'/-]{1,200}\]\(https?://[\w./%#?=&:+~-]{1,2000}\))"
    r"|(?P<span>(?<!`)(?P<ticks>`{1,3})(?!`).{1,1000}?(?<!`)(?P=ticks)(?!`))"
    r"|\\<|[`\[]|<(?=\S)|(?<=%)%|(?<=~~)~"
)
_YAML_SPECIAL = re.compile('["\\\\\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ufeff\ufffe\uffff]')


def one_line(text: str, limit: int | None = None) -> str:
    line = _UNPRINTABLE.sub("\ufffd", " ".join(text.split()))
    return line if limit is None or len(line) <= limit else line[: limit - 1].rstrip() + "…"


def _escaped(found: re.Match[str]) -> str:
    return _ENTITIES.get(found[0]) or "\\" + found[0]


def literal(text: str, limit: int | None = None) -> str:
    """One line that shows as it was typed, anywhere but at the start of a line."""
    return _ACTIVE.sub(_escaped, one_line(text, limit))


def _ticks_around(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def code(text: str) -> str:
    line = one_line(text) or " "
    ticks = _ticks_around(line, 1)
    return f"{ticks} {line} {ticks}" if "`" in line else f"{ticks}{line}{ticks}"


def _lines(text: str) -> list[str]:
    return [_UNPRINTABLE.sub("\ufffd", line) for line in _LINE_END.split(text)]


def code_block(text: str, language: str = "") -> str:
    ticks = _ticks_around(text, 3)
    return "\n".join([ticks + language, *_lines(text), ticks])


def prose_line(line: str) -> str:
    """Emphasis, code and plain web links work. HTML, images, embeds and other links show as typed."""
    piped = "|" in line

    def tamed(found: re.Match[str]) -> str:
        if found["kept"]:
            return found[0]
        if not found["span"]:
            return _escaped(found)
        # A table cell or a bare link can end inside a code span, and so let the rest of it out.
        word = line[max(0, found.start() - 2000) : found.start()].rpartition(" ")[2].lower()
        inside = found[0][len(found["ticks"]) : -len(found["ticks"])]
        leaks = (
            "://" in word or "www." in word or len(word) == 2000 or (piped and re.search(r"[<\[`]", inside))
        )
        return literal(found[0]) if leaks or inside.lstrip().startswith("$=") else found[0]

    return _PROSE.sub(tamed, line)


def _blocks(lines: Iterator[str]) -> Iterator[str]:
    for line in lines:
        if not (fence := _FENCE.fullmatch(line)):
            yield prose_line(line).rstrip()
            continue
        indent, marks, info = fence.groups()
        inside = []
        for inner in lines:
            if inner.strip().startswith(marks) and not inner.strip().strip(marks[0]):
                break
            inside.append(inner.removeprefix(indent))
        named = re.fullmatch(r"[A-Za-z0-9+#-]+", info.strip()) and not _RUNNABLE.match(info.strip())
        # The block is moved to the margin and given our own fence, so that every parser agrees on its end.
        yield code_block("\n".join(inside), info.strip() if named else "")


def prose(text: str) -> str:
    """Markdown that holds no HTML, and that cannot reach into what follows it."""
    return "\n".join(_blocks(iter(_lines(text)))).strip("\n")


def yaml_text(text: str) -> str:
    """A quoted scalar. YAML has no way to write half of a surrogate pair."""
    whole = re.sub("[\ud800-\udfff]", "\ufffd", text)
    escaped = _YAML_SPECIAL.sub(lambda c: "\\" + (c[0] if c[0] in '"\\' else f"u{ord(c[0]):04x}"), whole)
    return f'"{escaped}"'
