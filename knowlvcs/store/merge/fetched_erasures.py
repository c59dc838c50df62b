"""Erasures that this store knows of but main lacks, and the holes that they leave under fetched commits.

A peer never sends the versions of an item that it has erased. So a fetch can store a commit without all
of its records, and that commit can later come to main by way of a peer that has not seen the erasure.
"""

from knowlvcs.errors import DamagedError
from knowlvcs.hints import Message, Option, action
from knowlvcs.knowledge.keys import ERASURES, name_in
from knowlvcs.knowledge.state import erased_in
from knowlvcs.objects.commit import tree_of, write_commit
from knowlvcs.objects.envelope import ObjectId
from knowlvcs.refs.ancestry import walk
from knowlvcs.refs.names import FETCHED_ERASURES, REMOTES, list_refs, move_ref, read_ref
from knowlvcs.store.seam import Write
from knowlvcs.store.view import View


def unmerged_erasures(view: View) -> frozenset[str]:
    txn, state = view.txn, view.main.state
    tips = [*list_refs(txn, REMOTES).values(), read_ref(txn, FETCHED_ERASURES)]
    fetched = (erased_in(state.trees, tree_of(txn, tip)) for tip in tips)
    return view.private.state.erased.union(*fetched) - state.erased


def note_erasures(write: Write, tip: ObjectId) -> None:
    """Remember the erasures of a commit that stays outside main, since its ref may move away."""
    txn, state = write.txn, write.main.state
    old = read_ref(txn, FETCHED_ERASURES)
    root = tree_of(txn, old)
    known = state.erased | erased_in(state.trees, root)
    erasures = state.trees.entries(tree_of(txn, tip), ERASURES)
    if new := {key: oid for key, oid in erasures if name_in(key) not in known}:
        note = write_commit(txn, state.trees.update(root, new), [], {"operation": "fetch", "time": write.now})
        move_ref(txn, FETCHED_ERASURES, old, note, time=write.now, operation=write.operation)


def holes(view: View, tip: ObjectId, erased: frozenset[str]) -> set[str]:
    """The keys, other than those in `erased`, that lack a version in the commits that `tip` adds to main."""
    txn, state = view.txn, view.main.state
    commits = walk(txn, [tip], [view.main.head])
    if unmerged_erasures(view) <= erased:  # Then those that have just been received were found whole.
        commits = (commit for commit in commits if commit.id not in txn.staged_objects)
    return {
        key
        for commit in commits
        for key, oid, _ in state.trees.novelties(commit.tree, [tree_of(txn, p) for p in commit.parents])
        if key and key not in erased and not txn.has(oid)
    }


def fit_for_main(write: Write, tip: ObjectId) -> ObjectId:
    """`tip` itself, or a commit on top of it that makes the erasures behind its holes."""
    if not (missing := holes(write, tip, write.main.state.then(tree_of(write.txn, tip)).erased)):
        return tip
    if unexplained := sorted(missing - unmerged_erasures(write)):
        raise DamagedError(
            f"A commit that was fetched earlier lacks its version of {name_in(unexplained[0])}.",
            Message(
                "Nothing was changed. Run ", action("gc", Option("apply")), " in the store that fetched it."
            ),
        )
    for key in sorted(missing):
        write.warnings.append(f"{name_in(key)} came in, but was already known to be erased. It stays erased.")
    root = write.main.state.trees.update(tree_of(write.txn, tip), write.erasure_entries(missing))
    return write.author.commit(root, tip, "erase", len(missing), write.main)
