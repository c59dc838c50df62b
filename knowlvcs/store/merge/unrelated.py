"""Asking before two memories that have nothing in common are mixed, as by a pull from the wrong remote."""

from collections.abc import Callable
from typing import TypeVar

from knowlvcs.errors import InvalidInputError
from knowlvcs.knowledge.edits import is_live
from knowlvcs.knowledge.keys import ERASURES, ITEMS, SKILLS
from knowlvcs.knowledge.state import State
from knowlvcs.objects.commit import tree_of
from knowlvcs.objects.envelope import ObjectId, Objects
from knowlvcs.plurals import plural
from knowlvcs.refs.ancestry import compare, walk
from knowlvcs.store.host import Host
from knowlvcs.store.seam import Write
from knowlvcs.store.settings.team import PROJECT_ID
from knowlvcs.store.settings.team_file import TEAM_FILE

T = TypeVar("T")

_EXAMPLES = 3


class _UnconfirmedError(Exception):
    """It ends the write, so that no lock is held while a person thinks."""


def _sample(state: State) -> str:
    keys = [key for key, record in state.records(ITEMS, text=False) if is_live(record)]
    titles = [repr(record.values["title"][:60]) for record in map(state.record, keys[:_EXAMPLES]) if record]
    return plural(len(keys), "item") + (f", such as {', '.join(titles)}" if titles else "")


def _names(state: State) -> set[str]:
    """The keys of its items and skills, erased ones included."""
    return {key.removeprefix(ERASURES) for key, _ in state.trees.entries(state.root)}


def project_ids(objects: Objects, head: ObjectId) -> set[str]:
    return {commit.project for commit in walk(objects, [head]) if commit.project}


def _is_empty(state: State) -> bool:
    return not any(
        is_live(record) for kind in (ITEMS, SKILLS) for _, record in state.records(kind, text=False)
    )


def strangers(write: Write, theirs: ObjectId) -> str | None:
    """What is on each side, if main and another head have no commit and no item in common."""
    main = write.shared
    if main.head is None or compare(write.txn, main.head, theirs).bases:
        return None
    other = main.state.then(tree_of(write.txn, theirs))
    here, there = project_ids(write.txn, main.head), project_ids(write.txn, theirs)
    if _is_empty(main.state) or _is_empty(other) or here & there:
        return None
    if here and there:
        sign = "began under different project ids"
    elif _names(main.state).isdisjoint(_names(other)):
        sign = "share no commit and no item"
    else:
        return None
    return (
        f"The two memories {sign}, so they may be of different projects.\n"
        f"  Here: {_sample(main.state)}\n  There: {_sample(other)}"
    )


def refuse_unless_related(write: Write, theirs: ObjectId | None) -> None:
    """Before a sync that nobody asked for. A common item proves nothing, since any two projects may import one file."""
    if (ours := write.shared.head) is None or (theirs and compare(write.txn, ours, theirs).bases):
        return
    here = project_ids(write.txn, ours)
    if theirs and here.isdisjoint(project_ids(write.txn, theirs)):
        raise InvalidInputError(
            "This store and the remote's memory share no commit and no project id, so they were not mixed.",
            "If they are of one project, run `knowl sync` once.",
        )
    if not theirs and (wanted := write.config[PROJECT_ID]) and wanted not in here:
        raise InvalidInputError(
            f"This store began before {TEAM_FILE} came, so its memory is not sent unasked.",
            "To share it with the team, run `knowl sync` once.",
        )


def ask_before_mixing(write: Write, theirs: ObjectId) -> None:
    if not (facts := strangers(write, theirs)):
        return
    if write.dry_run:
        write.warnings.append(f"{facts}\nThis would mix them.")
    elif write.project.host.confirm:
        raise _UnconfirmedError(f"{facts}\nMix them?")
    else:
        write.warnings.append(f"{facts}\nThey are now mixed. `knowl undo` parts them again in this store.")


def with_consent(host: Host, merge: Callable[[bool], T]) -> T:
    """Run a merge, and if it has to ask and the answer is yes, run it again with True."""
    try:
        return merge(False)
    except _UnconfirmedError as question:
        if not (host.confirm and host.confirm(str(question))):
            raise InvalidInputError("The two memories were not mixed.", "Nothing was changed.") from None
    return merge(True)
