"""Turning a place in the code, as someone types it, into what is stored to find it again."""

import os
import re
from collections.abc import Callable, Iterable
from hashlib import sha1
from itertools import islice
from pathlib import Path

from knowlvcs.checkout.citations.locating import scored_spans
from knowlvcs.checkout.citations.source import Lines, Source, bare, digest, keys_of
from knowlvcs.checkout.citations.tree import Tree, UnreadableError
from knowlvcs.checkout.citations.wrapping import unwrapped_digest
from knowlvcs.errors import InvalidInputError
from knowlvcs.knowledge.citations import MAX_CHARACTERS, MAX_LINES, MAX_SURROUNDINGS, Anchor
from knowlvcs.knowledge.paths import label
from knowlvcs.knowledge.secrets.screen import SecretScreen
from knowlvcs.paths import typed_path

_EXCERPT_LINES, _EXCERPT_CHARACTERS = 8, 500
_NEIGHBOURS = 3
# A private key is this many lines at most, and only its first line shows what it is.
_SECRET_REACH = 100
_RANGE = re.compile(r"(.+?)(?::L?|#L)(\d{1,9})(?:[-\u2013]L?(\d{1,9}))?", re.DOTALL)


def _refusal(typed: str, cause: str, hint: str = "") -> InvalidInputError:
    return InvalidInputError(f"Cannot cite {typed}: {cause}.", hint)


def readings(tree: Tree, typed: str, start: Path) -> list[tuple[str, Lines | None]]:
    """What `PATH[:A[-B]]` may mean, the likeliest first: a path from `start`, or else from the project's root."""
    options: list[tuple[str, Lines | None]] = [(typed := typed.strip(), None)]
    if ranged := _RANGE.fullmatch(typed):
        options.insert(0, (ranged[1], (int(ranged[2]), int(ranged[3] or ranged[2]))))
    return [
        (os.path.join(folder, os.path.expanduser(typed_path(path, folder))), lines)
        for path, lines in options
        for folder in (start, Path(tree.root))
    ]


def place_typed(tree: Tree, typed: str, start: Path) -> tuple[str, Lines | None]:
    if not typed.strip() or "\0" in typed:
        raise InvalidInputError("A citation must name a file.", "Give PATH, PATH:LINE or PATH:FIRST-LAST.")
    options = readings(tree, typed, start)
    whole, lines = next((option for option in options if os.path.lexists(option[0])), options[0])
    if not (path := tree.inside(whole)):
        is_within = Path(os.path.realpath(whole)).is_relative_to(tree.root)
        raise _refusal(
            typed, "it is in git's or knowl's own folder" if is_within else "it leads outside the project"
        )
    if not os.path.lexists(whole):
        hint = "Give PATH, PATH:LINE or PATH:FIRST-LAST." if ":" in typed and not lines else ""
        raise _refusal(typed, "there is no such file", hint)
    return path, lines


def _surroundings(
    source: Source, lines: Lines, is_secret: Callable[[str], object]
) -> tuple[str | None, str | None]:
    """The nearest lines on each side. Nobody chose to share these, so near a secret they are left out."""

    def nearest(numbers: Iterable[int]) -> list[str]:
        return list(islice(filter(str.strip, (source.lines[at] for at in numbers)), _NEIGHBOURS))

    first, last = lines
    before = "\n".join(reversed(nearest(range(first - 2, -1, -1))))
    after = "\n".join(nearest(range(last, len(source.lines))))
    near = source.cut((max(1, first - _SECRET_REACH), last + _SECRET_REACH))
    if is_secret(f"{before}\n{after}\n{near}"):
        return None, None
    return before[-MAX_SURROUNDINGS:], after[:MAX_SURROUNDINGS]


def _checked(tree: Tree, path: str, lines: Lines | None) -> Source:
    place = label(path, lines)
    try:
        source = tree.read(path)
    except UnreadableError as error:
        raise _refusal(place, str(error)) from None
    if tree.is_ignored(path):
        cause = (
            "git ignores it"
            if tree.git("ls-files", "-z") is not None
            else "it is hidden, and git cannot vouch for it"
        )
        raise _refusal(place, cause, "Cited text travels with the item. Name the file as a path instead.")
    if lines and not 1 <= lines[0] <= lines[1]:
        raise _refusal(place, "lines count from 1, and the first must not come after the last")
    if lines and lines[1] > len(source.lines):
        raise _refusal(place, f"the file ends at line {len(source.lines)}")
    if not bare(source.cut(lines)):
        raise _refusal(place, "there is no text there")
    return source


def anchor_at(tree: Tree, path: str, lines: Lines | None, screen: SecretScreen) -> Anchor:
    source = _checked(tree, path, lines)
    text = source.cut(lines)
    screen.check({f"The text of {label(path, lines)}": text})
    if lines:  # Blank lines at either end are no part of what is found again.
        filled = [number for number in range(lines[0], lines[1] + 1) if bare(source.lines[number - 1])]
        text = source.cut(lines := (filled[0], filled[-1]))
    excerpt, plain = text, bare(text)
    if not lines or len(text) > MAX_CHARACTERS or text.count("\n") >= MAX_LINES:
        opening = re.sub(r"\A\s*\n", "", text).split("\n", _EXCERPT_LINES)[:_EXCERPT_LINES]
        excerpt = "\n".join(opening)[:_EXCERPT_CHARACTERS]
        excerpt = excerpt if bare(excerpt) else text.strip()[:_EXCERPT_CHARACTERS]
    before, after = _surroundings(source, lines, screen.find) if lines else (None, None)
    anchor = Anchor(
        name=digest("\n".join((path, plain, bare(before or ""), bare(after or ""), str(lines and lines[0]))))[
            :16
        ],
        path=path,
        lines=list(lines) if lines else None,
        excerpt=excerpt,
        hash=digest(plain),
        unwrapped=unwrapped_digest(text),
        size=len(plain),
        rows=sum(map(bool, keys_of(text))) or 1,
        before=before,
        after=after,
        copies=1,
        rival=0,
        commit=tree.commit_of("HEAD"),
        blob=sha1(b"blob %d\0" % len(source.data) + source.data, usedforsecurity=False).hexdigest(),
        checksum=source.checksum,
    )
    if lines and len(scores := sorted(scored_spans(source, anchor).values())) > 1:
        anchor["copies"], anchor["rival"] = len(scores), scores[-2]
    return anchor
