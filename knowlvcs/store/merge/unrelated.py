"""Asking before two memories that have nothing in common are mixed, as by a pull from the wrong remote."""

from collections.abc import Callable
from typing import TypeVar

from knowlvcs.errors import InvalidInputError
from knowlvcs.knowledge.edits import is_live
from knowlvcs.knowledge.keys import ERASURES, ITEMS, SKILLS
from knowlvcs.knowledge.state import State
from knowlvcs.objects.commit import tree_of
from knowlvcs.objects.envelope import ObjectId
from knowlvcs.refs.ancestry import compare
from knowlvcs.store.host import Host
from knowlvcs.store.seam import Write

T = TypeVar("T")

_EXAMPLES = 3


class _UnconfirmedError(Exception):
    """It ends the write, so that no lock is held while a person thinks."""


def _sample(state: State) -> str:
    keys = [key for key, record in state.records(ITEMS, text=False) if is_live(record)]
    titles = [repr(record.values["title"][:60]) for record in map(state.record, keys[:_EXAMPLES]) if record]
    return f"{len(keys):,} item(s)" + (f", such as {', '.join(titles)}" if titles else "")


def _names(state: State) -> set[str]:
    """The keys of its items and skills, erased ones included."""
    return {key.removeprefix(ERASURES) for key, _ in state.trees.entries(state.root)}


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
    if _is_empty(main.state) or _is_empty(other) or _names(main.state) & _names(other):
        return None
    return (
        "The two memories share no commit and no item, so they may be of different projects.\n"
        f"  Here: {_sample(main.state)}\n  There: {_sample(other)}"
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
