"""Hints, times, counts and names as a page says them."""

import re
from datetime import datetime
from typing import Any
from zlib import crc32

from markupsafe import Markup

from knowlvcs.app.terms import codec
from knowlvcs.hints import Action, Message, Option, Step
from knowlvcs.plurals import plural
from knowlvcs.web.addresses import address

# The page that stands for each command.
_PAGES = {
    "list": ("/browse", "Browse"),
    "log": ("/history", "History"),
    "conflicts": ("/review", "Review"),
    "review": ("/review", "Review"),
    "branch list": ("/branches", "Branches"),
}
_OPTIONS = {
    "allow-secret": "a tick at “This is not a secret”",
    "local": "“Keep it private”",
    "cite": "a citation",
    "uncite": "use “Drop”",
    "item": "the item",
}
_FIELDS = {"content": "text", "affectedPaths": "paths", "exists": "existence"}
_KINDS = {
    "held": ("Held push", "Held pushes"),
    "citation": ("Changed code", "Changed code"),
    "branch": ("Abandoned branch", "Abandoned branches"),
}
_HUES = 6


def _step(step: Step) -> Markup:
    if isinstance(step, Action) and step.name in _PAGES:
        path, name = _PAGES[step.name]
        query = {one.name: one.value or 1 for one in step.arguments if isinstance(one, Option)}
        return Markup('<a href="%s">%s</a>') % (address(path, query), name)
    if isinstance(step, Action) and step.name == "restore":
        return Markup('<a href="%s">Its page</a>') % address("/item", {"id": step.arguments[0]})
    if isinstance(step, Option) and step.name in _OPTIONS:
        return hint(_OPTIONS[step.name])
    return Markup("<code>%s</code>") % str(step).strip("`")


def hint(text: str) -> Markup:
    """A message whose next steps are links where the viewer has a page for them, and otherwise commands."""
    if isinstance(text, Message):
        return Markup().join(hint(part) if isinstance(part, str) else _step(part) for part in text.parts)
    parts = re.split("`([^`]+)`", text)
    return Markup().join(
        Markup("<code>%s</code>") % part if at % 2 else part for at, part in enumerate(parts)
    )


def local_time(time: str, form: str = "{day} %b %Y, %H:%M") -> str:
    """The browser is on this machine, so this machine's zone is its user's."""
    try:
        moment = datetime.fromisoformat(time).astimezone()
    except (
        ValueError,
        OverflowError,
        OSError,
    ):  # An imported time can be before what the system can convert.
        return time
    return moment.strftime(form.format(day=moment.day))


def ago(time: str, now: datetime) -> str:
    minutes = (now - datetime.fromisoformat(time)).total_seconds() // 60
    if not -1 <= minutes < 7 * 24 * 60:
        return local_time(time, "{day} %b" if time[:4] == str(now.year) else "{day} %b %Y")
    for unit, length in (("day", 24 * 60), ("hour", 60), ("minute", 1)):
        if minutes >= length:
            return f"{plural(int(minutes // length), unit)} ago"
    return "just now"


def field_name(name: str) -> str:
    return _FIELDS.get(name) or (name if " " in name else re.sub("(?<=[a-z])(?=[A-Z])", " ", name).lower())


def spelled(value: Any) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    if isinstance(value, list) and all(isinstance(member, str) for member in value):
        return ", ".join(value)
    return codec.to_text(codec.compact(value))


def kind_name(kind: str, count: int = 2) -> str:
    """A kind of entry in the review queue."""
    return _KINDS.get(kind, (kind.title(), kind.title() + "s"))[count != 1]


def rival(value: Any, field: str) -> str:
    """One side of a conflict. A skill's is the files in which the sides differ."""
    if field == "exists":
        return "Kept" if value else "Deleted"
    if field == "package":
        files = value["differing"].items()
        return "\n\n".join(f"{path}\n{'(binary)' if text is None else text}" for path, text in files)
    return spelled(value) or "(none)"


def hue(name: str) -> int:
    """One of the colours that tell names apart."""
    return crc32(codec.to_bytes(name)) % _HUES
