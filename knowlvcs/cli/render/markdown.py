"""A diff as Markdown, to paste in a pull request. Stored text stands in code spans and fences, so it stays text."""

import re
from collections.abc import Iterable, Iterator
from difflib import unified_diff

from knowlvcs.app.terms import FieldChange, Summary
from knowlvcs.cli.render.items import spelled
from knowlvcs.cli.render.patches import remarkable_fields
from knowlvcs.cli.render.terminal import safe, safe_lines
from knowlvcs.plurals import plural

_CONTEXT_LINES = 2


def _ticks(text: str, least: int) -> str:
    return "`" * max(least, 1 + max(map(len, re.findall("`+", text)), default=0))


def _code(text: str) -> str:
    ticks = _ticks(text, 1)
    return f"{ticks} {text} {ticks}" if len(ticks) > 1 else f"`{text}`"


def _field_lines(field: FieldChange) -> Iterator[str]:
    before, after = (
        [] if value is None else safe_lines(spelled(value)) for value in (field.before, field.after)
    )
    yield f"@@ {safe(field.field)} @@"
    for line in list(unified_diff(before, after, n=_CONTEXT_LINES, lineterm=""))[3:]:
        yield "  ..." if line.startswith("@@") else f"{line[0]} {line[1:]}".rstrip()


def _worth_showing(change: Summary) -> Iterator[FieldChange]:
    """A new item's title is in its heading already, and most are active and certain."""
    usual = {"title": change.title, "status": "active", "confidence": 1}
    for field in remarkable_fields(change):
        if field.before is not None or field.after != usual.get(field.field):
            yield field


def markdown_lines(changes: Iterable[Summary], *, stat: bool) -> Iterator[str]:
    found = list(changes)
    yield f"### Memory: {plural(len(found), 'change')}"
    for change in found:
        named = (
            f"{_code(safe(change.title))} ({_code(safe(change.id))})"
            if change.title
            else _code(safe(change.id))
        )
        heading = f"**{change.action.capitalize()}** {named}"
        yield from [f"- {heading}"] if stat else ["", heading]
        if not stat and (lines := [line for field in _worth_showing(change) for line in _field_lines(field)]):
            fence = _ticks("".join(lines), 3)
            yield from ("", f"{fence}diff", *lines, fence)
