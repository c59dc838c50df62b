"""How a change looks as text: field by field, with the changed words marked."""

import re
from collections.abc import Iterable, Iterator
from difflib import SequenceMatcher
from typing import Any

from msgspec import structs

from knowlvcs.app.terms import FieldChange, Summary
from knowlvcs.cli.render.items import change_line, spelled
from knowlvcs.cli.render.terminal import is_terminal, paint, safe, safe_lines
from knowlvcs.cli.render.wrapping import room, wrap, wrap_all

_UNSPACED = r"\u0e00-\u0eff\u3000-\u9fff\uff00-\uffef"
_LETTERS = rf"[^\s!-/:-@\[-^`{{-~\u2010-\u2027{_UNSPACED}]+"
# A word (such as 17:30 or don't), a character of a script without spaces together with its marks,
# white space, or any other character.
_WORD = (
    rf"{_LETTERS}(?:(?:['’]|(?<=\d)[.,:-](?=\d)){_LETTERS})*"
    rf"|[{_UNSPACED}][\u0e31\u0e34-\u0e3a\u0e47-\u0e4e\u3099\u309a]*|[^\S\n]+|.|\n"
)
_SENTENCE = r"[^\n.。]*[\n.。]|[^\n.。]+"
# Matching is quadratic at worst. Past this many words, sentences are matched first, and past this
# many of those, the changed stretch is marked whole.
_MATCH_LIMIT = 4000
_CONTEXT_LINES = 2
_CONTEXT_CHARACTERS = 120
_ROOMY = 60

# A stretch of text: what is common, what was removed after it, and what was added.
_Run = tuple[str, str, str]


def _matched(old: list[str], new: list[str]) -> Iterator[_Run]:
    shortest = min(len(old), len(new))
    head = next((at for at in range(shortest) if old[at] != new[at]), shortest)
    tail = next((at for at in range(shortest - head) if old[~at] != new[~at]), shortest - head)
    common, ending = "".join(old[:head]), "".join(old[len(old) - tail :])
    old, new = old[head : len(old) - tail], new[head : len(new) - tail]
    blocks = (
        SequenceMatcher(None, old, new).get_matching_blocks() if len(old) + len(new) <= _MATCH_LIMIT else []
    )
    old_at = new_at = 0
    for old_start, new_start, size in blocks:
        # A lone space between two changed words is not shown as unchanged.
        if (same := "".join(old[old_start : old_start + size])).strip(" "):
            yield common, "".join(old[old_at:old_start]), "".join(new[new_at:new_start])
            common, old_at, new_at = same, old_start + size, new_start + size
    yield common, "".join(old[old_at:]), "".join(new[new_at:])
    yield ending, "", ""


def runs(before: str, after: str) -> Iterator[_Run]:
    """Split two texts into runs of common, removed and added words. Only the last run has no change."""
    old, new = re.findall(_WORD, before), re.findall(_WORD, after)
    if len(old) + len(new) <= _MATCH_LIMIT:
        found = list(_matched(old, new))
    else:
        found = []
        for common, removed, added in _matched(re.findall(_SENTENCE, before), re.findall(_SENTENCE, after)):
            found += [(common, "", ""), *_matched(re.findall(_WORD, removed), re.findall(_WORD, added))]
    unchanged = ""
    for common, removed, added in found:
        unchanged += common
        if removed or added:
            yield unchanged, removed, added
            unchanged = ""
    yield unchanged, "", ""


def _shortened(line: str) -> str:
    """Cut the middle out of a long unchanged stretch of a line."""
    if len(line) <= 3 * _CONTEXT_CHARACTERS:
        return line
    start, end = line[:_CONTEXT_CHARACTERS], line[-_CONTEXT_CHARACTERS:]
    return f"{start.rpartition(' ')[0] or start} {paint('...', 'dim')} {end.partition(' ')[2] or end}"


def _marked(text: str, colour: str, brackets: str) -> list[str]:
    """Mark a change with brackets as well as colour, for copied text and for colour-blind readers."""
    lines = safe_lines(text)
    if text and not any(lines):
        lines[0] = "\\n"
    return [paint(f"{brackets[:2]}{line}{brackets[2:]}", colour) if line else "" for line in lines]


def marked_lines(before: str, after: str) -> Iterator[str]:
    lines, changed = [""], set[int]()
    for common, removed, added in runs(before, after):
        same = [_shortened(line) for line in safe_lines(common)]
        pieces = (same, _marked(removed, "red", "[--]"), _marked(added, "green", "{++}"))
        for is_change, (first, *rest) in zip((False, bool(removed), bool(added)), pieces, strict=True):
            start = len(lines) - 1
            lines[-1] += first
            lines += rest
            changed.update(range(start, len(lines)) if is_change else ())
    near = {at + step for at in changed for step in range(-_CONTEXT_LINES, _CONTEXT_LINES + 1)}
    for at, line in enumerate(lines):
        if at in near:
            yield line
        elif at == 0 or at - 1 in near:
            yield paint("...", "dim")


def _text(value: Any) -> str:
    return "" if value is None else spelled(value)


def patch_lines(change: Summary, used: int = 0) -> Iterator[str]:
    yield from wrap(change_line(structs.replace(change, fields=[]), used), used)
    whole = change.action not in ("edited", "retired", "compressed", "resolved")
    unremarkable = ("freshness", "visibility", "originRepo", "tier", "tierSince") if whole else ()
    yield from field_lines((field for field in change.diff or () if field.field not in unremarkable), used)


def field_lines(fields: Iterable[FieldChange], used: int) -> Iterator[str]:
    # Where room is short, a group's name gets a line of its own instead of a column.
    narrow = is_terminal() and room(used) < _ROOMY
    margin = 4 if narrow else 13
    group = None
    for field in fields:
        heading = "" if field.group == group else f"  {paint(field.group, 'cyan')}"
        if heading and narrow:
            yield heading
        lead = heading + " " * (margin - 2 - len(field.group)) if heading and not narrow else " " * margin
        group = field.group
        first, *rest = list(marked_lines(_text(field.before), _text(field.after))) or [""]
        yield from wrap(f"{lead}{paint(safe(field.field) + ':', 'bold')} {first}", used, margin + 2)
        yield from wrap_all((" " * (margin + 2) + line for line in rest), used, margin + 2)
