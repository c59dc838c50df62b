"""restore, revert and undo. Each is a new write, so it syncs, and no older write can reverse it."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from msgspec import Struct, structs

from knowlvcs.errors import InvalidInputError, NotFoundError
from knowlvcs.knowledge.assertions import unite
from knowlvcs.knowledge.changes import Summary, has_version, in_field_order, summarise
from knowlvcs.knowledge.edits import edit, is_compressed, is_live, restorable
from knowlvcs.knowledge.fields import EXISTS, label
from knowlvcs.knowledge.keys import ERASURES, name_in
from knowlvcs.knowledge.record import Record, differences, new_record
from knowlvcs.knowledge.state import erased_in
from knowlvcs.objects.commit import read_commit, tree_of
from knowlvcs.objects.envelope import ObjectId, parse_id, short
from knowlvcs.refs.ancestry import holds, walk
from knowlvcs.refs.names import PRIVATE, Move, reflog
from knowlvcs.store.erased_copies import state_with_copies
from knowlvcs.store.erasures import note_erasures
from knowlvcs.store.invariants import broken_invariants
from knowlvcs.store.moments import commits_at, record_at
from knowlvcs.store.project import Project
from knowlvcs.store.reversal import Reversal
from knowlvcs.store.seam import Write, writing
from knowlvcs.store.views import History

LISTED_CHANGES = 50

# Whoever undoes one of these means it, even if it changed nothing. Any other idle operation is passed over.
_REWINDS = ("restore", "revert", "snapshot restore")


class Rewound(Struct):
    """What was taken back, and what was left because it had changed again since."""

    changes: list[Summary] = []
    skipped: list[Summary] = []

    def to_json(self, *, in_full: bool = False) -> dict[str, Any]:
        return {
            "changed": len(self.changes),
            "changes": [change.to_json() for change in self.changes[: None if in_full else LISTED_CHANGES]],
            "skipped": [change.to_json() for change in self.skipped],
        }


def _made_like(write: Write, current: Record | None, wanted: Record | None) -> Record | None:
    """The record rewritten to show what `wanted` shows, or None if it does already."""
    if wanted is None or not is_live(wanted):
        live = current is not None and is_live(current)
        return edit(current, {EXISTS: False}, write.stamp(current), "rewound") if current and live else None
    values = restorable(wanted)
    if current is None:
        record = new_record(values, write.stamp(wanted))
        return structs.replace(
            record, version=wanted.version + 1, created_at=wanted.created_at, assertions=wanted.assertions
        )
    changes = differences(restorable(current), values)
    assertions = unite(write.txn, current.assertions, wanted.assertions)
    if (
        not changes
        and assertions == current.assertions
        and (is_compressed(wanted) or not is_compressed(current))
    ):
        return None
    record = edit(current, changes, write.stamp(current))
    return structs.replace(
        record, assertions=assertions, created_at=min(record.created_at, wanted.created_at)
    )


def restore_state(write: Write, history: History, commit: ObjectId) -> Rewound:
    """Make every item and skill as it is in that commit. Tombstones and erasures stay."""
    rewound, wanted = Rewound(), state_with_copies(write, history, commit, history.head)
    for key, current, target in wanted.changes_since(history.state.root):
        if record := _made_like(write, current, target):
            write.stage(history, key, current, record, "It is not in the snapshot that was restored.")
            rewound.changes.append(summarise(key, current, record))
    return rewound


def restore(project: Project, name: str, at: str | None = None) -> tuple[Summary, bool]:
    """Bring back a forgotten item or skill, a compressed item's text, or the version at a revision."""
    with writing(project, "restore") as write:
        located = write.find_item_or_skill(name)
        key, current = located.key, located.record
        if at is not None:
            record = _made_like(write, current, record_at(project, located, at, before_sharing=False))
        elif is_live(current) and not is_compressed(current):
            raise InvalidInputError(
                f"{name_in(key)} is not forgotten.", "For an earlier version, add --at REV."
            )
        elif not has_version(current):
            raise NotFoundError(
                f"{name_in(key)} came here already deleted, so there is no version to restore."
            )
        else:
            record = edit(current, {}, write.stamp(current))
        if record:
            write.stage(located.history, key, current, record)
            write.hold_to_invariants(located.history, key, current, record)
        else:
            write.commit_anyway(located.history)
    return summarise(key, current, record or current), record is not None


def _take_back(write: Write, history: History, old: ObjectId | None, new: ObjectId, rewound: Rewound) -> None:
    made = history.state_at(new)
    # Only a step that brought an erasure can have brought the copy that stands for the erased item.
    brought_erasure = any(made.trees.diff(tree_of(write.txn, old), made.root, ERASURES))
    earlier = state_with_copies(write, history, old, new) if brought_erasure else history.state_at(old)
    for key, before, after in made.changes_since(earlier.root):
        if not (after and (current := history.state.record(key))):
            continue
        record, since = Reversal(write.project, history, key, before, after, current).record(
            partial(write.stamp, current)
        )
        if record:
            write.stage(
                history, key, current, record, f"The commit that stored it, {short(new)}, was taken back."
            )
            rewound.changes.append(summarise(key, current, record))
            if write.operation == "revert":
                write.hold_to_invariants(history, key, current, record)
        if since:
            fields = in_field_order(set(map(label, since)))
            rewound.skipped.append(
                structs.replace(summarise(key, current, current), action="kept", fields=fields)
            )


def _refuse_erasure(history: History, old: ObjectId | None, new: ObjectId) -> None:
    if any(history.state.trees.diff(tree_of(history.txn, old), tree_of(history.txn, new), ERASURES)):
        raise InvalidInputError(
            f"The commit {short(new)} is an erasure, which cannot be taken back.",
            "To take back something earlier, use `knowl revert REV`.",
        )


def _outcome(history: History, rewound: Rewound) -> dict[str, Any]:
    """`commit` is the new one. To revert it takes the rewind back, wherever the head has gone by then."""
    return {"commit": history.head.hex() if history.head and rewound.changes else None, **rewound.to_json()}


def revert(project: Project, revision: str, *, private: bool = False) -> dict[str, Any]:
    rewound = Rewound()
    with writing(project, "revert") as write:
        history = write.history(private)
        commits = commits_at(history, revision)
        if len(commits) != 1:
            raise NotFoundError(f"{revision} does not name one commit.", "Give an id from `knowl log`.")
        commit = read_commit(write.txn, commits[0])
        if commit.is_merge:
            raise InvalidInputError(
                f"{short(commit.id)} is a merge, which changes nothing of its own.",
                "Revert the commits that it brought, or `knowl undo` the pull.",
            )
        if not holds(write.txn, history.head, commit.id):
            raise InvalidInputError(
                f"{short(commit.id)} has not been merged here.", "Run `knowl pull` first."
            )
        parent = next(iter(commit.parents), None)
        _refuse_erasure(history, parent, commit.id)
        write.target = commit.id
        _take_back(write, history, parent, commit.id, rewound)
        if not rewound.skipped:
            write.commit_anyway(history)
    return {"target": commit.id.hex(), "operation": commit.operation, **_outcome(history, rewound)}


def _ends(move: Move) -> tuple[ObjectId | None, ObjectId]:
    return parse_id(move.old) if move.old else None, parse_id(move.new)


def _is_beginning(write: Write, move: Move) -> bool:
    """Whether an empty history took on commits from elsewhere. Those are not this machine's to take back."""
    if move.old or move.operation == "receive":
        return False
    first = read_commit(write.txn, parse_id(move.new))
    return bool(first.parents) or (first.operation, first.time) != (move.operation, move.time)


def _operations(write: Write) -> Iterator[list[Move]]:
    """This machine's operations that are not undone, newest first, each as its moves of both histories."""
    undone, moves = set(), []
    for move in reflog(write.txn):
        if move.ref not in (write.shared.ref, PRIVATE):
            continue
        moves.append(move)
        if move.joined:
            continue
        if _is_beginning(write, move):
            return
        undone.add(move.undoes)
        # "receive" is another machine's push into this store.
        if move.operation not in ("undo", "receive") and move.number not in undone:
            old, new = _ends(move)
            if move.operation in _REWINDS or tree_of(write.txn, old) != tree_of(write.txn, new):
                yield moves
        moves = []


def _part(write: Write, history: History, old: ObjectId, new: ObjectId, rewound: Rewound) -> None:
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


def undo(project: Project, *, private: bool = False) -> dict[str, Any]:
    """Take back the last operation, of either history unless `private` asks for that one's."""
    rewound, parted = Rewound(), False
    with writing(project, "undo") as write:
        wanted = (
            moves for moves in _operations(write) if not private or any(m.ref == PRIVATE for m in moves)
        )
        if not (moves := next(wanted, None)):
            raise NotFoundError("There is nothing to undo.", "See `knowl reflog`.")
        write.undoes = moves[-1].number
        for move in moves:
            history, (old, new) = write.history(move.ref == PRIVATE), _ends(move)
            if move.operation == "erase":
                _refuse_erasure(history, old, new)
            if old and any(not commit.parents for commit in walk(write.txn, [new], [old])):
                _part(write, history, old, new, rewound)
                parted = True
            else:
                _take_back(write, history, old, new, rewound)
                write.commit_anyway(history)  # Even if nothing was left, the next undo must go further.
        # A shared commit must not name a private one.
        write.target = parse_id(moves[0].new) if len(moves) == 1 else None
    history = write.history(all(move.ref == PRIVATE for move in moves))
    report = {"target": moves[0].new, "operation": moves[0].operation, **_outcome(history, rewound)}
    if parted:
        report |= {"commit": None, "parted": True}
    broken = broken_invariants(project)
    return {**report, "broken": broken} if broken else report
