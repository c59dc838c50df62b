"""An item as the text in a form, and what to write when that text comes back.

A form carries the text that it began with, its *base*. Only fields that differ from the base are
written, so a save leaves alone whatever others have changed in the rest.
"""

import re
from collections.abc import Mapping

from knowlvcs.app.reading import Detail
from knowlvcs.app.terms import FieldError, Item, label
from knowlvcs.results import Json

Draft = dict[str, str]

_LINES = ("title", "category", "status", "source", "confidence")
_TEXTS = ("content", "reasoning")
_LISTS = ("affectedPaths", "alternatives")
# These are written whole. Tags and citations are added and removed one by one, and so never clash.
WHOLE = (*_LINES, *_TEXTS, *_LISTS)
BLANK: Draft = dict.fromkeys((*WHOLE, "tags", "citations", "conflicted"), "") | {
    "category": "fact",
    "status": "active",
    "confidence": "1",
}


def as_sent(text: str) -> str:
    """A text as it would come back from a browser untouched."""
    return re.sub("\r\n?", "\n", text).replace("\0", "\ufffd").encode(errors="replace").decode()


def draft_of(detail: Detail) -> Draft:
    cited = "\n".join(label(one.path, one.lines) for one in detail.verdicts)
    return uncited_draft(detail.listed.item) | {"citations": as_sent(cited)}


def uncited_draft(item: Item) -> Draft:
    values = item.to_json()
    draft = {name: as_sent("" if values[name] is None else str(values[name])) for name in (*_LINES, *_TEXTS)}
    draft |= {name: as_sent("\n".join(values[name] or ())) for name in _LISTS}
    draft["tags"] = as_sent(", ".join(item.tags or ()))
    draft["conflicted"] = ",".join(item.conflicted)
    return draft | {name: draft[name].replace("\n", " ") for name in (*_LINES, "tags")}


def draft_in(form: Mapping[str, str], prefix: str = "") -> Draft:
    return {name: as_sent(form.get(prefix + name, blank)) for name, blank in BLANK.items()}


def members(draft: Draft, name: str) -> list[str]:
    return [member for part in draft[name].split("," if name == "tags" else "\n") if (member := part.strip())]


def _value(draft: Draft, name: str) -> object:
    if name in _LISTS:
        return members(draft, name) or None
    if name != "confidence":
        return draft[name]
    try:
        return float(draft[name])
    except ValueError:
        raise FieldError(name, "must be a number from 0 to 1") from None


def changed_fields(base: Draft, draft: Draft) -> Json:
    return {name: _value(draft, name) for name in WHOLE if draft[name] != base[name]}


def added(base: Draft, draft: Draft, name: str) -> list[str]:
    held = set(members(base, name))
    return [member for member in members(draft, name) if member not in held]


def clashes(base: Draft, draft: Draft, now: Draft, item: Item) -> list[str]:
    """The fields that this form has changed, and that have meanwhile got another value or a rival one."""
    contested = set(item.conflicted) - set(base["conflicted"].split(","))
    return [
        name
        for name in WHOLE
        if draft[name] != base[name] and (now[name] not in (base[name], draft[name]) or name in contested)
    ]


def rebased(base: Draft, draft: Draft, now: Draft) -> Draft:
    """The form's own changes, made to the item as it is now."""
    merged = now | {name: draft[name] for name in WHOLE if draft[name] != base[name]}
    for name, joint in (("tags", ", "), ("citations", "\n")):
        removed = added(draft, base, name)
        kept = (member for member in members(now, name) if member not in removed)
        merged[name] = joint.join(dict.fromkeys((*kept, *added(base, draft, name))))
    return merged
