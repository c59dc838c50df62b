"""Walking through the review queue on a terminal, with one key for each entry."""

from collections.abc import Callable
from functools import partial

from knowlvcs.app import conflicts, items, reading
from knowlvcs.app.branches import managing
from knowlvcs.app.items import Citing
from knowlvcs.app.review import by_name, duplicates, proposals, queue
from knowlvcs.app.review.branches import AbandonedBranch
from knowlvcs.app.review.citations import ChangedCitation
from knowlvcs.app.review.duplicates import Duplicate
from knowlvcs.app.review.entry import Entry
from knowlvcs.app.review.proposals import Proposal
from knowlvcs.app.review.queue import OpenConflict
from knowlvcs.app.terms import Project
from knowlvcs.app.trust import held, rejecting
from knowlvcs.app.trust.held import HeldEntry
from knowlvcs.cli.commands.exchange.conflicts import resolve_in_editor
from knowlvcs.cli.commands.items.editor import edit_fields
from knowlvcs.cli.keys import ask_key
from knowlvcs.cli.render.queue import entry_lines
from knowlvcs.cli.render.terminal import paint, say, warn
from knowlvcs.errors import KnowlError

# Each key with its label and its deed. The kinds use different keys, so one press too many decides nothing.
Choices = dict[str, tuple[str, Callable[[], object]]]


def _for_proposal(project: Project, entry: Proposal) -> Choices:
    accept = partial(proposals.accept, project, entry.id, version=entry.version)
    choices: Choices = {"a": ("accept", accept)}
    if item := entry.item:
        choices["e"] = "edit and accept", partial(edit_fields, item, lambda edits: accept(edits=edits))
    return choices | {"r": ("reject", partial(proposals.reject, project, entry.id, version=entry.version))}


def _for_branch(project: Project, entry: AbandonedBranch) -> Choices:
    return {
        "l": ("land it", partial(managing.merge_branch, project, entry.id, tip=entry.tip)),
        "x": ("delete it", partial(managing.delete_branch, project, entry.id, tip=entry.tip)),
    }


def _for_conflict(project: Project, entry: OpenConflict) -> Choices:
    if not entry.conflict:
        return {}
    resolve = partial(conflicts.resolve, project, entry.id, field=entry.conflict.field)
    choices: Choices = {
        "c": ("keep current", partial(resolve, "current")),
        "o": ("keep other", partial(resolve, "other")),
    }
    if entry.is_of_text:
        choices["m"] = "merge", partial(resolve, "merge")
        choices["e"] = "edit", partial(resolve_in_editor, project, entry.id, entry.conflict.field)
    return choices


def _for_duplicate(project: Project, entry: Duplicate) -> Choices:
    older, newer = entry.older.id, entry.newer.id
    return {
        "n": ("newer stays", partial(items.supersede, project, older, newer)),
        "f": ("first stays", partial(items.supersede, project, newer, older)),
        "b": ("both stay", partial(duplicates.keep_both, project, older, newer)),
    }


def _for_citation(project: Project, entry: ChangedCitation) -> Choices:
    gone = [one.cited for one in entry.citations if one.state == "gone"]
    update = partial(
        items.update, project, entry.id, citing=Citing(uncite=gone, confirm=len(gone) < len(entry.citations))
    )

    def edit() -> None:
        item = reading.get_item(project, entry.id).listed.item
        edit_fields(item, partial(update, seen=item, operation="edit"))

    return {
        "h": ("it holds" + " without the gone code" * bool(gone), partial(update, {})),
        "e": ("edit", edit),
        "d": ("deprecate", partial(items.update, project, entry.id, {"status": "deprecated"})),
    }


def _for_held(project: Project, entry: HeldEntry) -> Choices:
    choices: Choices = (
        {} if entry.fault else {"v": ("accept and vouch for it", partial(held.accept, project, entry.id))}
    )
    return choices | {"x": ("reject it", partial(rejecting.reject, project, entry.id))}


def _choices(project: Project, entry: Entry) -> Choices:
    match entry:
        case HeldEntry():
            return _for_held(project, entry)
        case Proposal():
            return _for_proposal(project, entry)
        case AbandonedBranch():
            return _for_branch(project, entry)
        case OpenConflict():
            return _for_conflict(project, entry)
        case Duplicate():
            return _for_duplicate(project, entry)
        case ChangedCitation():
            return _for_citation(project, entry)
    return {}


def _decide(project: Project, listed: Entry, heading: str) -> str | None:
    """The key that was pressed, or None if the entry no longer waits.

    After a refusal it asks again, and first shows the entry again if that has changed.
    """
    shown = None
    while entry := queue.as_it_is_now(project, listed):
        if entry != shown:
            for line in (paint(heading, "bold"), *entry_lines(shown := entry)):
                say(line)
        choices = _choices(project, entry)
        labels = {key: label for key, (label, _) in choices.items()} | {"s": "skip", "q": "quit"}
        if (key := ask_key(labels) or "q") not in choices:
            by_name.note_shown(project, [entry])
            return key
        try:
            choices[key][1]()
        except KnowlError as error:
            warn(str(error))
        else:
            return key
    return None


def walk(project: Project) -> None:
    """Each kind is listed as its turn comes, since a decision on one can add to the next or take from it."""
    decided = 0
    for kind, listing in queue.LISTINGS.items():
        for number, listed in enumerate(waiting := listing(project), 1):
            if (key := _decide(project, listed, f"\n{kind.title()} {number} of {len(waiting)}")) == "q":
                return _say_what_is_left(project, decided)
            decided += key not in ("s", None)
    return _say_what_is_left(project, decided)


def _say_what_is_left(project: Project, decided: int) -> None:
    left = len(queue.entries(project))
    say(f"\nDecided {decided:,}, with {left:,} left." if decided or left else "Nothing needs a review.")
