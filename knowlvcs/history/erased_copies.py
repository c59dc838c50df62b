"""An earlier state as it would be had `erase --keep-current` always kept its copies.

A copy stands for the item that was erased. So a rewind to a time when that item was there keeps the copy.
"""

from collections.abc import Iterable

from knowlvcs.knowledge.edits import is_live
from knowlvcs.knowledge.keys import ERASURES, ITEMS, is_record_key, name_in
from knowlvcs.knowledge.record import overwrite
from knowlvcs.knowledge.state import State
from knowlvcs.objects.commit import Commit, tree_of
from knowlvcs.objects.envelope import ObjectId
from knowlvcs.refs.ancestry import walk
from knowlvcs.store.view import OpenHistory, View

_Copies = dict[str, tuple[str, ObjectId]]


def _copies(state: State, commits: Iterable[Commit]) -> _Copies:
    """From each erased key to its copy's key and first record."""
    copies = {}
    for commit in commits:
        if commit.operation == "erase" and commit.parents:
            changes = state.trees.diff(tree_of(state.objects, commit.parents[0]), commit.tree)
            added = {key: new for key, old, new in changes if new and not old}
            erased = [name_in(key) for key in added if key.startswith(ERASURES)]
            for key in filter(is_record_key, added) if len(erased) == 1 else ():
                copies[erased[0]] = key, added[key]
    return copies


def _last_copy(copies: _Copies, key: str) -> tuple[str, ObjectId]:
    """A copy may have been erased and copied in its turn."""
    copy = copies[key]
    for _ in copies:
        copy = copies.get(copy[0], copy)
    return copy


def state_with_copies(
    view: View, history: OpenHistory, commit: ObjectId | None, until: ObjectId | None
) -> State:
    """The state at `commit`, with the copies that were made between it and `until`."""
    state = history.state.then(tree_of(view.txn, commit))
    if not state.erased:
        return state
    own = _copies(state, walk(view.txn, [until], [commit]))
    # A private item may be superseded by a shared one.
    known = _copies(state, walk(view.txn, [view.shared.head])) | own if not history.travels else own
    if not known:
        return state
    changes = dict(_last_copy(own, key) for key in own if state.trees.lookup(state.root, key))
    state = state.at(state.trees.update(state.root, changes))
    for key, record in state.records(ITEMS):
        status, successor = record.values["status"] if is_live(record) else (None, None)
        if successor and ITEMS + successor in known:
            pointer = [status, name_in(_last_copy(known, ITEMS + successor)[0])]
            changes[key] = state.storage.save(
                key, overwrite(record, {"status": pointer}, record.stamp_of("status"))
            )
    return state.at(state.trees.update(state.root, changes))
