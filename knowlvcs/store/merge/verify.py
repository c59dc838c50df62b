"""Working a merge commit out again. No log shows a merge's changes, so a false one would hide edits."""

from knowlvcs.errors import InvalidInputError
from knowlvcs.knowledge.merge.records import merge_trees
from knowlvcs.knowledge.state import State
from knowlvcs.objects.commit import Commit, tree_of
from knowlvcs.objects.db.transaction import Transaction
from knowlvcs.objects.envelope import ObjectId
from knowlvcs.refs.ancestry import compare


def follows_from_parents(txn: Transaction, merge: Commit, erased: frozenset[str]) -> bool:
    """Keys in `erased` are not compared, since their records may be gone."""
    bases = [tree_of(txn, base) for base in compare(txn, *merge.parents).bases]
    one, other = (tree_of(txn, parent) for parent in merge.parents)

    def agrees(ours: ObjectId, theirs: ObjectId) -> bool:
        scratch = txn.scratch()
        state = State(scratch, ours, erased)
        with scratch.allowing_large_objects():
            tree = merge_trees(state, theirs, bases)
        return all(key in erased for key, _, _ in state.trees.diff(tree, merge.tree))

    try:
        # The order of the sides matters only to equal values that are spelt apart, such as 1 and true.
        return agrees(one, other) or agrees(other, one)
    except InvalidInputError:  # No merge of these parents can be stored.
        return False
