"""A Markdown file cut at its headings. The text is sliced from the source, and never rendered."""

import re
from collections.abc import Iterator, Sequence
from functools import cache, cached_property, lru_cache
from itertools import pairwise
from typing import TYPE_CHECKING

from msgspec import Struct

from knowlvcs.exchange.importers.interface import SourceFile
from knowlvcs.exchange.importers.parsing.front_matter import FrontMatter

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

_COMMENT = re.compile(r"<!--(?:(?!<!--).)*?-->", re.DOTALL)
_RULE = re.compile(r"^ {0,3}([-*_])(?: *\1){2,} *$", re.MULTILINE)
_SIMPLE_FENCE = re.compile(r"^(```+)[^`\n]*\n(?:.*\n)*? {0,3}\1`*[ \t]*$", re.MULTILINE)
# Without any other fence, HTML, an underline or an indented `#`, a heading is any line that starts like one.
_NEEDS_PARSER = re.compile(r"\n(?: {1,3}#|[ \t]*(?:```|~~~|<|[-=]+[ \t]*(?:\n|$)))")
_HEADING = re.compile(r"(#{1,6})(?:[ \t](.*))?")
_GENERATED = re.compile(
    r"<!--\s*(?:knowl:(?P<ours>[\w.-]+):begin\s*-->|(?P<knowl>KNOWL_PROJECT_MEMORY)\s*-->|BEGIN BEADS INTEGRATION)",
    re.IGNORECASE,
)


class Section(Struct, frozen=True):
    """`chain` is the headings down to its own, and is empty for the text before the first.

    `heading` is as it was typed. `line` is where the section starts and `body_line` its body, from 1.
    """

    chain: tuple[str, ...]
    level: int
    heading: str
    body: str
    line: int
    body_line: int

    @property
    def title(self) -> str:
        return self.chain[-1] if self.chain else ""


class Document:
    """`sections[0]` is the text before the first heading."""

    def __init__(self, file: SourceFile) -> None:
        if "\0" in file.text:
            raise file.error(1 + file.text.partition("\0")[0].count("\n"), "it is not text")
        self.file = file
        self.lines = [line if line.strip() else "" for line in file.text.split("\n")]
        self.front = FrontMatter(file, self.lines)
        self.lines[: self.front.length] = [""] * self.front.length
        self.has_generated = self._blank_generated()
        self.sections = list(self._sections())

    @cached_property
    def tokens(self) -> list["Token"]:
        return parse("\n".join(self.lines))

    @cached_property
    def _plain_lines(self) -> list[str] | None:
        """The lines with fenced code blanked, or None if only the parser can tell the headings among them.

        Most records are this plain, and parsing them would take longer than all the rest of an import.
        """
        text = "\n".join(self.lines)
        if "```" in text:
            text = _SIMPLE_FENCE.sub(lambda code: "\n" * code[0].count("\n"), text)
        return None if _NEEDS_PARSER.search("\n" + text) else text.split("\n")

    def is_code(self, line: int) -> bool:
        text = self.lines[line - 1]
        if self._plain_lines and self._plain_lines[line - 1] == text and not text.startswith(("    ", "\t")):
            return False
        return line in _code_lines(self.tokens)

    def _blank_generated(self) -> bool:
        """Blank the blocks that tools write from memory, so that memory does not feed on itself."""
        if not _GENERATED.search(text := "\n".join(self.lines)):
            return False
        # A fence that is never closed runs to the end, and must not hide a block that was added there.
        examples = _code_lines([token for token in parse(text) if not _is_open_fence(token)])
        found = False
        for first, line in enumerate(self.lines):
            if first + 1 in examples or not (begin := _GENERATED.match(line.strip())):
                continue
            end = "/KNOWL_PROJECT_MEMORY" if begin["knowl"] else "END BEADS INTEGRATION"
            end = f"knowl:{begin['ours']}:end" if begin["ours"] else end
            is_end = re.compile(rf"(?<!`)<!--\s*{re.escape(end)}", re.IGNORECASE).search
            last = next((at for at in range(first, len(self.lines)) if is_end(self.lines[at])), None)
            if last is None:
                hint = f"Put a line `<!-- {end} -->` after it, or delete the block."
                raise self.file.error(first + 1, "a generated block never ends", hint)
            self.lines[first : last + 1] = [""] * (last + 1 - first)
            found = True
        return found

    def _headings(self) -> Iterator[tuple[int, int, int, str]]:
        """The first line of each from 0, the line after it, its level and its text."""
        if self._plain_lines:
            for at, line in enumerate(self._plain_lines):
                if line.startswith("#") and (found := _HEADING.fullmatch(line)):
                    yield at, at + 1, len(found[1]), _plain(re.sub(r"(^|[ \t])#+[ \t]*$", "", found[2] or ""))
            return
        for token, inline in pairwise(self.tokens):
            if token.type == "heading_open" and token.level == 0 and token.map:
                yield token.map[0], token.map[1], int(token.tag[1]), _plain(inline.content)

    def _sections(self) -> Iterator[Section]:
        headings = [(0, 0, 0, ""), *self._headings()]
        ends = [start for start, *_ in headings[1:]] + [len(self.lines)]
        above: dict[int, str] = {}
        for (start, first, level, title), end in zip(headings, ends, strict=True):
            if level:
                above = {at: text for at, text in above.items() if at < level} | {level: title}
            heading = "\n".join(self.lines[start:first])
            first = next((at for at in range(first, end) if self.lines[at]), first)
            body = "\n".join(self.lines[first:end]).rstrip()
            yield Section(
                tuple(above.values()), level, heading, body, 1 + (start if level else first), 1 + first
            )


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt  # Looking for sources should not pay for this import.

    return MarkdownIt("commonmark").disable(["normalize", "inline", "text_join"], ignoreInvalid=True)


def parse(text: str) -> list["Token"]:
    """The blocks alone, which is several times faster than parsing what is inside them."""
    return _parser().parse(text + "\n")


def _code_lines(tokens: Sequence["Token"]) -> set[int]:
    spans = [token.map for token in tokens if token.type in ("fence", "code_block") and token.map]
    return {number + 1 for start, end in spans for number in range(start, end)}


def _is_open_fence(token: "Token") -> bool:
    start, end = token.map or (0, 0)
    return token.type == "fence" and token.content.count("\n") == end - start - 1


@lru_cache(64)  # Records share their headings.
def _plain(heading: str) -> str:
    """Without comments, an anchor, and emphasis around the whole."""
    text = " ".join(re.sub(r"\{#[\w-]+\}\s*$", "", without_comments(heading)).split())
    return re.sub(r"^(\*\*|__|\*)([^*]+)\1$", r"\2", text)


def without_comments(text: str) -> str:
    return _COMMENT.sub("", text)


def says_nothing(text: str) -> bool:
    """Whether a reader would see no more than ruled lines."""
    return not _RULE.sub("", without_comments(text)).strip()


def blocks(text: str) -> list[str]:
    """The paragraphs, list items and so on, which give the text again when joined with line feeds."""
    lines = text.split("\n")
    if all(line.startswith(("- ", "* ")) for line in lines):
        return lines
    starts = {0, len(lines)}
    for token in parse(text):
        if token.map and token.level == (1 if token.type == "list_item_open" else 0):
            starts.add(token.map[0])
    return ["\n".join(lines[start:end]) for start, end in pairwise(sorted(starts))]


def paragraphs(*texts: str) -> str:
    """The texts that are not empty, each once, with a blank line between."""
    return "\n\n".join(dict.fromkeys(text.strip("\n") for text in texts if text.strip()))
