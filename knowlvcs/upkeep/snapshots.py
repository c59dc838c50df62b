"""Snapshots: a name for a commit, and restoring the memory to one."""

from collections.abc import Mapping, Sequence, Set
from itertools import count

from knowlvcs.errors import InvalidInputError, NotFoundError
from knowlvcs.history.rewind import LISTED_CHANGES, restore_state
from knowlvcs.knowledge.changes import Summary, summarise, summarise_erased
from knowlvcs.knowledge.edits import is_live
from knowlvcs.knowledge.state import State, erased_in
from knowlvcs.objects.commit import tree_of, write_commit
from knowlvcs.objects.db.transaction import Transaction
from knowlvcs.objects.envelope import ObjectId
from knowlvcs.objects.tree import EMPTY_TREE
from knowlvcs.projections.findings import Checkup
from knowlvcs.refs.names import (
    HISTORIES,
    PRIVATE_SNAPSHOTS,
    History,
    check_name,
    list_refs,
    move_ref,
    read_ref,
)
from knowlvcs.refs.revisions import time_of
from knowlvcs.results import Result
from knowlvcs.store.merge.fetched_erasures import fit_for_main
from knowlvcs.store.merge.unrelated import strangers
from knowlvcs.store.seam import Write
from knowlvcs.store.view import OpenHistory

RESTORE = "snapshot restore"
_WAY_BACK = "pre-restore"


class BackupManifest(Result, frozen=True):
    format: int
    bytes: int
    checksum: str


class Snapshot(Result, frozen=True):
    """The last three fields are about a backup file, if one was written."""

    name: str
    commit: str
    private: bool
    file: str | None = None
    manifest: BackupManifest | None = None
    private_left_out: int | None = None


class RestoreReport(Result, frozen=True):
    """A preview lists every change, since it is there to be checked."""

    applied: bool
    pre_restore: str | None
    reaches_peers: bool
    moved_aside: str | None
    changed: int
    changes: list[Summary]
    skipped: list[Summary] = []
    audit: Checkup | None = None

    @classmethod
    def of(
        cls, changes: list[Summary], *, applied: bool, before: str | None = None, reaches_peers: bool = False
    ) -> "RestoreReport":
        listed = changes[:LISTED_CHANGES] if applied else changes
        return cls(applied, before if applied else None, reaches_peers, None, len(changes), listed)


def _free_name(write: Write, label: str, prefixes: Sequence[str]) -> str:
    base = f"{label}-{write.now[:19].replace('-', '').replace(':', '')}"
    names = (base if number == 1 else f"{base}-{number}" for number in count(1))
    return next(name for name in names if not any(read_ref(write.txn, prefix + name) for prefix in prefixes))


def _name_commit(write: Write, ref: str, commit: ObjectId) -> None:
    write.txn.keep_borrowed()  # On a branch, the commit may be its merge with main.
    move_ref(write.txn, ref, None, commit, time=write.now, operation="snapshot create")


def take(write: Write, history: OpenHistory, name: str | None) -> Snapshot:
    if history.head is None:
        raise InvalidInputError("There is nothing to snapshot yet.", "Store or import something first.")
    name = _free_name(write, "snapshot", [history.kind.snapshots]) if name is None else name
    check_name(name, "snapshot")
    if time_of(name):
        raise InvalidInputError(
            f"{name} cannot name a snapshot, because it reads as a date.", f"Try v{name}."
        )
    ref = history.kind.snapshots + name
    if read_ref(write.txn, ref):
        raise InvalidInputError(
            f"There is already a snapshot named {name}.", "Choose another name, or delete that one."
        )
    _name_commit(write, ref, history.head)
    return Snapshot(name, history.head.hex(), not history.travels)


def mark_way_back(write: Write, histories: Sequence[OpenHistory]) -> str:
    """Snapshot each history that a restore is about to change, under one name."""
    name = _free_name(write, _WAY_BACK, [kind.snapshots for kind in HISTORIES])
    for history in histories:
        head = history.head or write_commit(
            write.txn,
            history.state.trees.update(EMPTY_TREE, {}),
            [],
            {"operation": RESTORE, "time": write.now},
        )
        _name_commit(write, history.kind.snapshots + name, head)
    return name


def commit_of(history: OpenHistory, name: str, sought: str = "snapshot") -> ObjectId:
    prefix = history.kind.snapshots
    if commit := read_ref(history.txn, prefix + name):
        return commit
    known = ", ".join(ref.removeprefix(prefix) for ref in list(list_refs(history.txn, prefix))[-10:])
    elsewhere = (
        " There is a private one: add --private." if read_ref(history.txn, PRIVATE_SNAPSHOTS + name) else ""
    )
    raise NotFoundError(f"There is no {sought} named {name!r}.", f"Snapshots: {known or 'none'}.{elsewhere}")


def named_commits(txn: Transaction, name: str, history: History) -> Mapping[History, ObjectId]:
    """What a name restores. The way back from a restore covers every history that it changed."""
    kinds = HISTORIES if name.startswith(f"{_WAY_BACK}-") and history.travels else (history,)
    return {kind: commit for kind in kinds if (commit := read_ref(txn, kind.snapshots + name))}


def everything_in(state: State) -> list[Summary]:
    return [
        summarise(key, None, record) for key, _, record in state.changes_since(EMPTY_TREE) if is_live(record)
    ]


def restore(write: Write, commits: Mapping[History, ObjectId], *, from_file: bool = False) -> RestoreReport:
    """Make each history as it is in its commit. A file may also bring erasures, or start an empty history."""
    tips = {history: commits[history.kind] for history in write if history.kind in commits}
    before = mark_way_back(write, list(tips)) if any(history.head for history in tips) else None
    # Main comes first, and a shared commit must not name a private one.
    write.author.target = next(iter(tips.values()))
    changes, reaches_peers = [], False
    for history, tip in tips.items():
        if from_file and history.travels:
            write.warnings += filter(None, [strangers(write, tip)])
            tip = fit_for_main(write, tip)
        if history.head is None:
            write.advance(history, tip)
            changes += everything_in(history.state)
            continue
        erased: Set[str] = set()
        if from_file:
            erased = erased_in(history.state.trees, tree_of(write.txn, tip)) - history.state.erased
        made = [summarise_erased(key, "erased") for key in sorted(erased)]
        made += restore_state(write, history, tip)
        write.erase(history, *erased)
        write.commit_staged()  # What main erases is gone from the next history too.
        changes += made
        reaches_peers |= bool(made) and history.travels
    if not changes:
        write.commit_anyway(next(iter(tips)))
    return RestoreReport.of(changes, applied=not write.dry_run, before=before, reaches_peers=reaches_peers)
