"""Snapshots: a name for a commit, and restoring the memory to one."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import count
from typing import Any

from knowlvcs.errors import InvalidInputError, NotFoundError
from knowlvcs.objects.commit import read_commit, write_commit
from knowlvcs.objects.envelope import ObjectId
from knowlvcs.objects.transaction import Transaction
from knowlvcs.objects.tree import EMPTY_TREE
from knowlvcs.refs.names import (
    PRIVATE_SNAPSHOTS,
    SNAPSHOTS,
    check_name,
    list_refs,
    move_ref,
    read_ref,
    reflog,
)
from knowlvcs.refs.revisions import time_of
from knowlvcs.store.project import Project
from knowlvcs.store.rewind import Rewound, restore_state
from knowlvcs.store.seam import Write, writing
from knowlvcs.store.views import History

RESTORE = "snapshot restore"
_WAY_BACK = "pre-restore"


def _prefix(private: bool) -> str:
    return PRIVATE_SNAPSHOTS if private else SNAPSHOTS


def _free_name(write: Write, label: str, prefixes: Sequence[str]) -> str:
    base = f"{label}-{write.now[:19].replace('-', '').replace(':', '')}"
    names = (base if number == 1 else f"{base}-{number}" for number in count(1))
    return next(name for name in names if not any(read_ref(write.txn, prefix + name) for prefix in prefixes))


def take(write: Write, history: History, name: str | None) -> dict[str, Any]:
    if history.head is None:
        raise InvalidInputError("There is nothing to snapshot yet.", "Store or import something first.")
    name = _free_name(write, "snapshot", [_prefix(history.private)]) if name is None else name
    check_name(name, "snapshot")
    if time_of(name):
        raise InvalidInputError(
            f"{name} cannot name a snapshot, because it reads as a date.", f"Try v{name}."
        )
    ref = _prefix(history.private) + name
    if read_ref(write.txn, ref):
        raise InvalidInputError(
            f"There is already a snapshot named {name}.", "Choose another name, or delete that one."
        )
    move_ref(write.txn, ref, None, history.head, time=write.now, operation="snapshot create")
    return {"name": name, "commit": history.head.hex(), "private": history.private}


def create(project: Project, name: str | None = None, *, private: bool = False) -> dict[str, Any]:
    with writing(project, "snapshot create") as write:
        return take(write, write.history(private), name)


def _commit_of(history: History, name: str, sought: str = "snapshot") -> ObjectId:
    prefix = _prefix(history.private)
    if commit := read_ref(history.txn, prefix + name):
        return commit
    known = ", ".join(ref.removeprefix(prefix) for ref in list(list_refs(history.txn, prefix))[-10:])
    raise NotFoundError(f"There is no {sought} named {name!r}.", f"Snapshots: {known or 'none'}.")


def list_snapshots(project: Project, *, private: bool = False) -> list[dict[str, Any]]:
    """Newest first."""

    def rows(history: History) -> Iterator[dict[str, Any]]:
        waiting = list_refs(history.txn, _prefix(private))
        for move in reflog(history.txn):
            if not waiting:
                return
            if oid := waiting.pop(move.ref, None):
                name, made = move.ref.removeprefix(_prefix(private)), read_commit(history.txn, oid).time
                yield {"name": name, "commit": oid.hex(), "createdAt": move.time, "commitTime": made}

    with project.read() as views:
        return list(rows(views.history(private)))


def delete(project: Project, name: str, *, private: bool = False) -> None:
    with writing(project, "snapshot delete") as write:
        commit = _commit_of(write.history(private), name)
        move_ref(write.txn, _prefix(private) + name, commit, None, time=write.now, operation=write.operation)


def mark_way_back(write: Write, histories: Sequence[History]) -> str:
    """Snapshot each history that a restore is about to change, under one name."""
    name = _free_name(write, _WAY_BACK, [SNAPSHOTS, PRIVATE_SNAPSHOTS])
    for history in histories:
        head = history.head or write_commit(
            write.txn,
            history.state.trees.update(EMPTY_TREE, {}),
            [],
            {"operation": RESTORE, "time": write.now},
        )
        move_ref(
            write.txn,
            _prefix(history.private) + name,
            None,
            head,
            time=write.now,
            operation="snapshot create",
        )
    return name


def named_commits(txn: Transaction, name: str, *, private: bool) -> Mapping[bool, ObjectId]:
    """What a name restores, by whether it is private. The way back from a restore covers both histories."""
    sides = (False, True) if name.startswith(f"{_WAY_BACK}-") and not private else (private,)
    return {side: commit for side in sides if (commit := read_ref(txn, _prefix(side) + name))}


def restore_report(
    rewound: Rewound, *, confirm: bool, before: str | None = None, reaches_peers: bool = False
) -> dict[str, Any]:
    """A preview lists every change, since it is there to be checked."""
    return {
        "applied": confirm,
        "preRestore": before if confirm else None,
        "reachesPeers": reaches_peers,
        "movedAside": None,
        **rewound.to_json(in_full=not confirm),
    }


def restore(project: Project, name: str, *, confirm: bool, private: bool = False) -> dict[str, Any]:
    rewound, reaches_peers = Rewound(), False
    with writing(project, RESTORE, dry_run=not confirm) as write:
        commits = named_commits(write.txn, name, private=private) or {
            private: _commit_of(write.history(private), name, "snapshot" if private else "snapshot or file")
        }
        write.target = commits.get(False) or commits[True]  # A shared commit must not name a private one.
        before = mark_way_back(write, [write.history(side) for side in commits])
        for side, commit in commits.items():
            changes = restore_state(write, write.history(side), commit).changes
            rewound.changes += changes
            reaches_peers |= bool(changes) and not side
        if not rewound.changes:
            write.commit_anyway(write.history(min(commits)))
    return restore_report(rewound, confirm=confirm, before=before, reaches_peers=reaches_peers)
