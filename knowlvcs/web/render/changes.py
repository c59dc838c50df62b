"""A change as a word diff."""

import re
from collections import Counter
from itertools import zip_longest

from markupsafe import Markup, escape
from msgspec import structs

from knowlvcs.app.past.history import Attributed
from knowlvcs.app.terms import FieldChange, Summary
from knowlvcs.web.render.markdown import plain_start
from knowlvcs.web.render.marks import start_before
from knowlvcs.web.render.wording import spelled
from knowlvcs.word_diff import runs

_CONTEXT, _LEAST_GAP, _GIST = 240, 80, 1000
_PARAGRAPH_END = re.compile(r"\S\n\n")
# Nearly every new or forgotten item has these values.
_USUAL = {"status": "active", "freshness": "fresh", "confidence": 1}
_BOOKKEEPING = ("visibility", "originRepo", "tier", "tierSince")


def _unchanged(text: str, is_first: bool, is_last: bool) -> Markup:
    """Only what is near a change: a few whole words, in the same paragraph."""
    head = "" if is_first else text[:_CONTEXT].rsplit(" ", len(text) > _CONTEXT)[0].partition("\n\n")[0]
    tail = "" if is_last else text[-_CONTEXT:].split(" ", len(text) > _CONTEXT)[-1].rpartition("\n\n")[2]
    if len(text) - len(head) - len(tail) < _LEAST_GAP:
        return escape(text)
    return Markup('%s<span class="gap">…</span>%s') % (head, tail)


def word_diff(before: str, after: str, side: str | None = None, whole: bool = False) -> Markup:
    """With a `side` of before or after, it is that text whole, with only its own words marked."""
    parts: list[Markup] = []
    for common, removed, added in runs(before, after):
        is_whole = side or whole or before == after
        parts.append(escape(common) if is_whole else _unchanged(common, not parts, not (removed or added)))
        if removed and side != "after":
            parts.append(Markup("<del>%s</del>") % removed)
        if added and side != "before":
            parts.append(Markup("<ins>%s</ins>") % added)
    return Markup().join(parts)


def _paragraph(text: str, place: int) -> str:
    """The text to the end of the first paragraph that has something at or after this place."""
    found = _PARAGRAPH_END.search(text, place)
    return text[: found.start() + 1] if found else text


def gist(change: Summary) -> Markup:
    """A line or two: the start of a new text, or the first words that an edit changed."""
    text = next((field for field in change.diff or () if field.field == "content"), None)
    if text is None or text.after is None:
        return Markup()
    if text.before is None:
        return escape(plain_start(text.after))
    pairs = enumerate(zip_longest(text.before, text.after))
    same = next((at for at, (old, new) in pairs if old != new), 0)
    start = start_before(text.after, same)
    before, after = (
        _paragraph(side[start : start + _GIST], same - start) for side in (text.before, text.after)
    )
    return "… " * bool(start) + word_diff(before, after, whole=True)


def _only_differing(field: FieldChange) -> FieldChange:
    before, after = Counter(field.before or ()), Counter(field.after or ())
    return structs.replace(field, before=list(before - after), after=list(after - before))


def notable(change: Summary) -> list[FieldChange]:
    """Where a whole item came or went, the fields that say nothing about it are left out."""
    fields = change.diff or []
    if change.action not in ("stored", "restored", "forgot", "purged"):
        return [_only_differing(field) if field.field == "evidence" else field for field in fields]
    return [
        field
        for field in fields
        if field.field not in ("title", "evidence", *_BOOKKEEPING)
        and (spelled(field.before) or spelled(field.after))
        and _USUAL.get(field.field, ...) not in (field.before, field.after)
    ]


def by_commit(writers: list[Attributed]) -> list[list[Attributed]]:
    """An item's fields, grouped by the commit that wrote them, the latest first."""
    groups: dict[str | None, list[Attributed]] = {}
    for written in sorted(writers, key=lambda written: written.time, reverse=True):
        if written.field not in _BOOKKEEPING:
            groups.setdefault(written.commit, []).append(written)
    return list(groups.values())
