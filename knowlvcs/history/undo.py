"""undo: finding this machine's last operation in the reflog, and taking it back."""

from collections.abc import Iterator

from msgspec import structs

from knowlvcs.errors import InvalidInputError, NotFoundError
from knowlvcs.history.rewind import (
    Rewound,
    Span,
    TakenBack,
    outcome_of,
    refuse_erasure,
    summarise_proposals,
    take_back,
)
from knowlvcs.knowledge.changes import Summary, summarise
from knowlvcs.knowledge.edits import is_live
from knowlvcs.knowledge.state import erased_in
from knowlvcs.objects.commit import read_commit, tree_of
from knowlvcs.objects.envelope import ObjectId, parse_id, short
from knowlvcs.refs.ancestry import walk
from knowlvcs.refs.names import DELETING, History, Move, history_of, reflog
from knowlvcs.store.branches.closing import REOPENING, reopen
from knowlvcs.store.branches.listing import Branch
from knowlvcs.store.inbox.listing import rejected_by
from knowlvcs.store.merge.fetched_erasures import note_erasures
from knowlvcs.store.seam import AUTO_PULL, FOLLOWING, Write
from knowlvcs.store.view import OpenBranch, OpenHistory

# Whoever undoes one of these means it, even if it changed nothing. Any other idle operation is passed over.
_REWINDS = ("restore", "revert", "snapshot restore")


def _ends(move: Move) -> Span:
    return parse_id(move.old) if move.old else None, parse_id(move.new)


def _is_beginning(write: Write, move: Move) -> bool:
    """Whether an empty history took on commits from elsewhere. Those are not this machine's to take back."""
    if move.old or move.operation in ("receive", AUTO_PULL):
        return False
    first = read_commit(write.txn, parse_id(move.new))
    return bool(first.parents) or (first.operation, first.time) != (move.operation, move.time)


def _undoable(write: Write) -> list[OpenHistory]:
    """On a branch, an operation that went to main is taken back there."""
    return [write.shared, *write.base]


def _moves_by_operation(write: Write) -> Iterator[list[Move]]:
    moves = []
    for move in reflog(write.txn):
        moves.append(move)
        if not move.joined:
            yield moves
            moves = []


def _has_effect(write: Write, move: Move) -> bool:
    old, new = _ends(move)
    return move.operation in _REWINDS or tree_of(write.txn, old) != tree_of(write.txn, new)


def _operations(write: Write) -> Iterator[list[Move]]:
    """This machine's operations that are not undone, newest first, each as its moves.

    Those on another branch are left for an undo there, but a revert is taken back wherever it went.
    """
    undone, here = set(), {one.ref for one in _undoable(write)}
    for moves in _moves_by_operation(write):
        first = moves[-1]
        undone.add(first.undoes)
        if first.operation == DELETING and first.number not in undone:
            yield moves
        if first.operation in (FOLLOWING, DELETING, REOPENING):
            continue
        mine = [move for move in moves if move.ref in here]
        if mine and _is_beginning(write, mine[-1]):
            return
        # "receive" is another machine's push into this store.
        if first.operation in ("undo", "receive", AUTO_PULL) or first.number in undone:
            continue
        if (
            (mine and _has_effect(write, mine[-1]))
            or (first.operation == "revert" and any(move.ref in _kept_branches(write) for move in moves))
            or any(rejected_by(write.txn, moves))
        ):
            yield moves


def _kept_branches(write: Write) -> dict[str, Branch]:
    return {branch.ref: branch for branch in write.branches.kept()}


def _propose_again(write: Write, moves: list[Move]) -> list[Summary]:
    back = [one for one in rejected_by(write.txn, moves) if one.key not in write.private.state.erased]
    for pending in back:
        write.propose_again(pending)
    return summarise_proposals(write, reversed(back))


def _part(write: Write, history: OpenHistory, old: ObjectId, new: ObjectId, rewound: Rewound) -> None:
    """Take back a merge with a history that began elsewhere. To forget its items would forget them there too."""
    earlier = history.state_at(old)
    erased = history.state.erased - erased_in(earlier.trees, earlier.root)
    private = write.private.state
    if history.head != new or any(
        side.trees.lookup(side.root, key) for key in erased for side in (earlier, private)
    ):
        raise InvalidInputError(
            f"The next operation to undo joined another memory to this one, in {short(new)}, and the two can no "
            "longer be parted.",
            "To forget some of its items for everyone, use `knowl revert REV` or `knowl forget ID`.",
        )
    for key, current, before in earlier.changes_since(history.state.root):
        if is_live(current) or is_live(before):
            rewound.changes.append(summarise(key, current, before))
    write.reset(history, old)
    note_erasures(write, new)


def undo(write: Write, only: History | None, entry: int | None = None) -> TakenBack:
    """Take back the last operation, the last that changed one history, or the one that made a reflog entry."""
    wanted = (
        moves
        for moves in _operations(write)
        if not only or any(history_of(move.ref) == only for move in moves)
    )
    if entry is not None:
        wanted = (moves for moves in wanted if any(move.number == entry for move in moves))
    if not (moves := next(wanted, None)):
        raise NotFoundError("There is nothing to undo.", "See `knowl reflog`.")
    if moves[0].operation == DELETING:
        back = reopen(write, moves[0])
        return TakenBack(back.tip, DELETING, None, 0, [], [], reopened=back.name)
    write.undoes, operation = moves[-1].number, moves[0].operation
    proposals = _propose_again(write, moves) or None
    opened = {history.ref: history for history in _undoable(write)}
    elsewhere = {
        ref: OpenBranch(write.main, branch)
        for ref, branch in _kept_branches(write).items()
        if operation == "revert" and ref not in opened and any(move.ref == ref for move in moves)
    }
    opened |= elsewhere
    if not (changing := [move for move in moves if move.ref in opened]):
        return TakenBack(moves[0].old or "", operation, None, 0, [], [], commits=0, proposals=proposals)
    moves = changing
    rewound, parted, target = Rewound(), False, parse_id(moves[0].new)
    write.author.target = target if len(moves) == 1 else None  # A shared commit must not name a private one.
    for move in moves:
        history, (old, new) = opened[move.ref], _ends(move)
        if move.operation == "erase":
            refuse_erasure(history, old, new)
        if old and any(not commit.parents for commit in walk(write.txn, [new], [old])):
            _part(write, history, old, new, rewound)
            parted = True
        else:
            take_back(write, history, [(old, new)], rewound)
            write.commit_anyway(history)  # Even if nothing was left, the next undo must go further.
    first = next(history for history in opened.values() if any(move.ref == history.ref for move in moves))
    outcome = structs.replace(
        outcome_of(write, first, target, operation, rewound),
        branches=sorted(one.branch.name for one in elsewhere.values()) or None,
        proposals=proposals,
    )
    return structs.replace(outcome, commit=None, parted=True) if parted else outcome
