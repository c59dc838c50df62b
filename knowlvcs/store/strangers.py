"""Asking before two memories that have nothing in common are mixed, as by a pull from the wrong remote."""

from collections.abc import Callable
from typing import TypeVar

from knowlvcs.errors import InvalidInputError
from knowlvcs.knowledge.edits import is_live
from knowlvcs.knowledge.keys import ITEMS
from knowlvcs.knowledge.state import State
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


def check_acquainted(write: Write, ours: State, theirs: State, *, agreed: bool) -> None:
    """Call it for two histories with no common commit. A common item shows that they are one project."""
    trees = ours.trees
    if agreed or any(trees.lookup(theirs.root, key) for key, _ in trees.entries(ours.root)):
        return
    facts = (
        "The two memories share no commit and no item, so they may be of different projects.\n"
        f"  Here: {_sample(ours)}\n  There: {_sample(theirs)}\n"
    )
    if write.dry_run:
        write.warnings.append(f"{facts}This would mix them.")
    elif write.project.host.confirm:
        raise _UnconfirmedError(f"{facts}Mix them?")
    else:
        write.warnings.append(f"{facts}They are now mixed. `knowl undo` parts them again in this store.")


def with_consent(host: Host, merge: Callable[[bool], T]) -> T:
    """Run a merge, and if it has to ask and the answer is yes, run it again with True."""
    try:
        return merge(False)
    except _UnconfirmedError as question:
        if not (host.confirm and host.confirm(str(question))):
            raise InvalidInputError("The two memories were not mixed.", "Nothing was changed.") from None
    return merge(True)
