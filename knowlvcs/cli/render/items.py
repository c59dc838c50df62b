"""How a value, an item's name, an author and a change look as text."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from knowlvcs.app.terms import VERIFIED, Item, Summary, codec, signature_in_words
from knowlvcs.cli.render.terminal import fit, id_label, paint, safe, when

if TYPE_CHECKING:
    from knowlvcs.app.past.history import Attributed
    from knowlvcs.app.past.log import LogEntry

_ACTION_COLOURS = {
    "stored": "green",
    "restored": "green",
    "forgot": "red",
    "purged": "red",
    "erased": "red",
    "retired": "magenta",
}


def spelled(value: Any) -> str:
    """Any field's value as text. The caller must pass it through `safe` before printing it."""
    if isinstance(value, str):
        return value
    if isinstance(value, list) and all(isinstance(member, str) for member in value):
        return ", ".join(value)
    return codec.compact(value).decode()


def named(item: Item) -> str:
    return f"{id_label(item.id)} {safe(item.title)}"


def who(write: "LogEntry | Attributed") -> str:
    """The author of a commit, or of one write. A merge has none."""
    client = f" via {write.client}" if write.client else ""
    return safe(f"{write.author} on {write.machine}{client}") if write.author else ""


def when_and_who(write: "LogEntry | Attributed") -> str:
    return f"{when(write.time)} UTC  {who(write)}"


def signature_label(write: "LogEntry | Attributed") -> str:
    return paint(
        safe(signature_in_words(write.signer, write.signature)),
        "green" if write.signature == VERIFIED else "red",
    )


def origin_lines(write: "LogEntry | Attributed") -> Iterator[str]:
    """The signer, session, code branch and reviewer of a write, if any is known."""
    if write.signature:
        yield signature_label(write)
    facts = {"session": write.session, "code branch": write.code_branch, "accepted by": write.reviewer}
    if known := [f"{name} {value}" for name, value in facts.items() if value]:
        yield paint(safe(", ".join(known)), "dim")


def change_line(change: Summary, used: int = 0, *, with_id: bool = True) -> str:
    """One entry of a commit's or a pull's `changes`."""
    action = change.action
    name = f"skill {change.id}" if change.kind == "skill" else change.id
    name = safe(name) if with_id or not change.title else ""
    fields = f" ({', '.join(map(safe, change.fields))})" if change.fields and with_id else ""
    title = fit(safe(change.title or ""), used + len(action) + len(name) + len(fields) + 2)
    parts = (paint(action, _ACTION_COLOURS.get(action, "cyan")), paint(name, "dim"), title)
    return " ".join(filter(None, parts)) + paint(fields, "dim")


def conflict_lines(item: Item) -> Iterator[str]:
    if item.conflicted:
        yield paint(f"In conflict: {safe(', '.join(item.conflicted))}. See `knowl conflicts`.", "red")
