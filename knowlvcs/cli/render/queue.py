"""How the entries of the review queue look as text: each in a line, or in full."""

from collections.abc import Iterator, Sequence

from knowlvcs.app.review.branches import AbandonedBranch
from knowlvcs.app.review.by_name import KeptPair
from knowlvcs.app.review.citations import ChangedCitation
from knowlvcs.app.review.duplicates import Duplicate, Twin
from knowlvcs.app.review.entry import Entry
from knowlvcs.app.review.proposals import Decided, Proposal
from knowlvcs.app.review.queue import OpenConflict
from knowlvcs.app.trust.held import HeldEntry
from knowlvcs.cli.render.citations import verdict_lines
from knowlvcs.cli.render.conflicts import conflict_lines
from knowlvcs.cli.render.held import held_lines
from knowlvcs.cli.render.patches import patch_lines
from knowlvcs.cli.render.terminal import id_label, paint, safe, safe_lines, when
from knowlvcs.cli.render.wrapping import wrap_all
from knowlvcs.plurals import plural

_CHANGES_SHOWN = 10


def _twin_lines(age: str, twin: Twin) -> Iterator[str]:
    who = f"  {twin.author} on {twin.machine}" * bool(twin.author) + "  [private]" * twin.local
    yield f"{paint(age, 'cyan')} {id_label(twin.id)} {safe(twin.title)}"
    yield paint(safe(f"      {when(twin.created_at)} UTC{who}"), "dim")
    yield from (f"      {line}" for line in safe_lines(twin.content))


def _on(branch: str) -> str:
    return f" for the branch {safe(branch)}" * (branch != "main")


def _proposal_lines(entry: Proposal) -> Iterator[str]:
    session = f", session {entry.session}" * bool(entry.session)
    yield paint(safe(f"{when(entry.time)} UTC  {entry.client}{session}") + _on(entry.branch), "dim")
    yield from (line for change in entry.changes for line in patch_lines(change))
    yield from (f"  Why: {line}" for line in safe_lines(entry.reason or "") if line)
    if entry.overtaken:
        fields = safe(", ".join(entry.overtaken))
        yield paint(
            f"Somebody has changed this since ({fields}). To accept keeps both, as a conflict.", "yellow"
        )


def _detail(entry: Entry) -> Iterator[str]:
    match entry:
        case HeldEntry():
            yield safe(entry.title)
            yield from held_lines(entry)
        case Proposal():
            yield from _proposal_lines(entry)
        case AbandonedBranch():
            yield f"The code of the branch {safe(entry.title)} was abandoned. To land it would change main so:"
            yield from (line for change in entry.changes[:_CHANGES_SHOWN] for line in patch_lines(change))
            if more := len(entry.changes[_CHANGES_SHOWN:]):
                yield f"and {plural(more, 'more change')}"
        case OpenConflict() if found := entry.conflict or entry.rule:
            yield from conflict_lines(found)
        case Duplicate():
            yield "These seem to disagree." if entry.verdict == "disagree" else "These say much the same."
            yield from _twin_lines("first", entry.older)
            yield from _twin_lines("newer", entry.newer)
        case ChangedCitation():
            yield f"{id_label(entry.id)} {safe(entry.title)}"
            yield from (f"    {line}" for line in safe_lines(entry.content))
            yield from (f"  {line}" for verdict in entry.citations for line in verdict_lines(verdict))


def entry_lines(entry: Entry) -> Iterator[str]:
    return wrap_all(_detail(entry))


def _about(entry: Entry) -> str:
    match entry:
        case Proposal():
            first, *others = entry.changes
            notes = [first.action, *first.fields, *(f"{one.action} {one.id}" for one in others)]
            notes += ["changed since"] * bool(entry.overtaken)
            return f"{entry.title} ({', '.join(notes)}){_on(entry.branch)}"
        case AbandonedBranch():
            return f"{entry.title} ({plural(len(entry.changes), 'change')})"
        case OpenConflict() if entry.conflict:
            return f"{entry.title} ({entry.conflict.field})"
        case Duplicate():
            return f"{entry.older.title} / {entry.newer.title} ({entry.verdict})"
        case ChangedCitation():
            return f"{entry.title} ({entry.state})"
    return entry.title


def queue_lines(entries: Sequence[Entry], *, in_full: bool = False) -> Iterator[str]:
    for entry in entries:
        yield f"{paint(entry.kind.ljust(9), 'bold')} {id_label(entry.id)} {safe(_about(entry))}"
        if isinstance(entry, HeldEntry):  # Nobody should accept it unread.
            yield from wrap_all(held_lines(entry))
        elif in_full:
            yield from entry_lines(entry)
        yield paint(f"          {safe(entry.next)}", "dim")
    if not entries:
        yield "Nothing needs a review."


def decided_lines(done: Sequence[Decided | KeptPair]) -> Iterator[str]:
    for one in done:
        if isinstance(one, KeptPair):
            yield f"Kept both of {id_label(one.id)} {safe(one.title)}"
            continue
        yield f"{'Accepted' if one.accepted else 'Rejected'} {id_label(one.id)} {safe(one.title)}{_on(one.branch)}"
        if one.conflicts:
            yield paint(f"  In conflict: {safe(', '.join(one.conflicts))}. See `knowl conflicts`.", "red")
    if not done:
        yield "No proposal waits."
