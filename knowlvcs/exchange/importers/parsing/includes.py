"""The files that an instruction file pulls in with `@path`."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from knowlvcs.checkout.git import git_output
from knowlvcs.exchange.importers.interface import SourceFile
from knowlvcs.exchange.importers.parsing.places import in_project, is_markdown
from knowlvcs.exchange.importers.parsing.sections import Document, without_comments

MAX_DEPTH = 4

_MENTION = re.compile(r"(?<![^\s(*])@((?:\\ |[^\s`*#])+)")
_CODE_SPAN = re.compile(r"(?<!`)(`+)(?!`).+?(?<!`)\1(?!`)", re.DOTALL)
_ALONE = re.compile(r"\s*(?:[-*+]\s+)?@((?:\\ |\S)+)\s*")


def included(document: Document, notes: list[str]) -> Iterator[SourceFile]:
    """The text files of the project that it names. Any other that it names gets a note."""
    file = document.file
    for line, name in _mentions(document):
        if not _names_file(file, name):
            continue
        target = None if name.startswith("~") else in_project(file.path.parent / name, file.root)
        if target is None:
            why = "it is outside the project"
        elif not os.path.isfile(target.path):
            why = "there is no such file"
        elif not _is_prose(target.path):
            why = "it is not Markdown"
        else:
            yield target
            continue
        notes.append(f"{file.name}, line {line}: @{name} was not followed, since {why}.")


def is_ignored(file: SourceFile) -> bool:
    """A rule file that git ignores is one person's own."""
    return file.is_inside and bool(
        git_output(file.root, "-c", "core.fsmonitor=false", "check-ignore", "--", f"./{file.name}")
    )


def is_only_include(file: SourceFile, line: str) -> bool:
    return bool((alone := _ALONE.fullmatch(line)) and _names_file(file, _name(alone[1])))


def _mentions(document: Document) -> Iterator[tuple[int, str]]:
    for token in document.tokens if "@" in document.file.text else ():
        if token.type == "inline" and token.map and "@" in token.content:
            text = _CODE_SPAN.sub(lambda span: "`" + "\n" * span[0].count("\n"), token.content)
            for line, words in enumerate(text.split("\n"), token.map[0] + 1):
                yield from ((line, _name(found)) for found in _MENTION.findall(without_comments(words)))


def _name(mention: str) -> str:
    return mention.replace("\\ ", " ").rstrip(".,;:!?)\"'")


def _names_file(file: SourceFile, name: str) -> bool:
    """`@scope/package` and `@someone` do not."""
    return name.startswith("~/") or is_markdown(Path(name)) or os.path.isfile(file.path.parent / name)


def _is_prose(path: Path) -> bool:
    return (
        is_markdown(path) or path.suffix.lower() == ".txt" or path.name.lower() in ("readme", ".cursorrules")
    )
