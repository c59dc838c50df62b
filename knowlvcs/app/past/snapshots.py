"""snapshot create, list, delete and restore. A restore from a file works even over a store too damaged to open."""

from contextlib import suppress
from itertools import takewhile
from pathlib import Path

from msgspec import structs

from knowlvcs.app.branches.carrying import join_list
from knowlvcs.app.trust import guarding
from knowlvcs.app.writing import writing
from knowlvcs.errors import DamagedError, InvalidInputError, NotFoundError
from knowlvcs.exchange.bundles.packing import unpack
from knowlvcs.exchange.mending import mend
from knowlvcs.exchange.output_file import count_left_out, warn_of_text_name
from knowlvcs.exchange.trust.admission import Incoming, admit
from knowlvcs.exchange.trust.held import Source
from knowlvcs.knowledge.state import State
from knowlvcs.objects.commit import read_commit, tree_of
from knowlvcs.objects.pack import Pack
from knowlvcs.refs.names import BRANCH_LIST, SHARED_HISTORY, History, history_of, list_refs, move_ref, reflog
from knowlvcs.results import Result
from knowlvcs.store import location
from knowlvcs.store.host import Host
from knowlvcs.store.location import Location
from knowlvcs.store.merge.fetched_erasures import unmerged_erasures
from knowlvcs.store.project import Project
from knowlvcs.store.trust.policy import readable_policy
from knowlvcs.upkeep import snapshots
from knowlvcs.upkeep.audit import audit
from knowlvcs.upkeep.backups import move_aside, read_backup, write_backup
from knowlvcs.upkeep.snapshots import RestoreReport, Snapshot

__all__ = ["RestoreReport"]


class SnapshotRow(Result, frozen=True):
    name: str
    commit: str
    created_at: str
    commit_time: str


def create(project: Project, name: str | None = None, history: History = SHARED_HISTORY) -> Snapshot:
    with writing(project, "snapshot create") as write:
        return snapshots.take(write, write.open(history), name)


def create_backup(project: Project, name: str | None, path: Path, *, with_private: bool) -> Snapshot:
    """Take a snapshot, and write it with all its history. If either fails, neither is kept."""
    with writing(project.on_main(), "snapshot create") as write:
        histories = [history for history in write if history.head and (history.travels or with_private)]
        if not histories:
            hint = "For the private items, add --private." if write.private.head else "Store something first."
            raise InvalidInputError("There is nothing to back up yet.", hint)
        taken = snapshots.take(write, histories[0], name)
        for history in histories[1:]:
            snapshots.take(write, history, taken.name)
        left_out = 0 if with_private else count_left_out(write)
        manifest = write_backup(write, histories, path)
    warn_of_text_name(project, path, "Backups are usually named *.knowl.")
    return structs.replace(taken, file=str(path), manifest=manifest, private_left_out=left_out)


def list_snapshots(project: Project, history: History = SHARED_HISTORY) -> list[SnapshotRow]:
    """List a history's snapshots, newest first."""
    with project.read() as view:
        waiting, rows = list_refs(view.txn, history.snapshots), []
        for move in takewhile(lambda _: waiting, reflog(view.txn)):
            if oid := waiting.pop(move.ref, None):
                name = move.ref.removeprefix(history.snapshots)
                rows.append(SnapshotRow(name, oid.hex(), move.time, read_commit(view.txn, oid).time))
    return rows


def delete(project: Project, name: str, history: History = SHARED_HISTORY) -> None:
    with writing(project, "snapshot delete") as write:
        commit = snapshots.commit_of(write.open(history), name)
        move_ref(write.txn, history.snapshots + name, commit, None, time=write.now, operation=write.operation)


def restore_snapshot(
    project: Project, name: str, history: History = SHARED_HISTORY, *, confirm: bool
) -> RestoreReport:
    with writing(project, snapshots.RESTORE, dry_run=not confirm) as write:
        sought = "snapshot or file" if history.travels else "snapshot"
        commits = snapshots.named_commits(write.txn, name, history)
        return snapshots.restore(
            write, commits or {history: snapshots.commit_of(write.open(history), name, sought)}
        )


def _means_file(start: Path, name: str, history: History) -> bool:
    """Whether a name means a backup file.

    A snapshot of that name wins, and a name that looks like a path means a file even if it is missing.
    """
    with suppress(NotFoundError, DamagedError), Project.open(start) as project:
        if (start / name).is_file():  # Reading damaged pages could crash the command that mends them.
            project.database.check_structure()
        with project.read() as view:
            if snapshots.named_commits(view.txn, name, history):
                return False
    return (start / name).is_file() or "/" in name or name.endswith(".knowl")


def _restore_pack(project: Project, pack: Pack, confirm: bool) -> RestoreReport:
    """The file's branches are merged with those here, as a peer's would be."""
    with (
        guarding.holding(project, Source("a backup", is_file=True), readable_policy(project.team)),
        writing(project.on_main(), snapshots.RESTORE, dry_run=not confirm) as write,
    ):
        unpack(project.host, write.txn, pack, write.private.state.erased, unmerged_erasures(write))
        admit(write, Incoming.in_bundle(pack))
        tips = {history_of(ref): tip for ref, tip in pack.header.tips.items()}
        report = snapshots.restore(write, tips, from_file=True)
        if listing := pack.header.branches.get(BRANCH_LIST):
            join_list(write, listing)
        return report


def _restore_file(start: Path, host: Host, path: Path, confirm: bool) -> tuple[RestoreReport, Location]:
    pack, checked = read_backup(host, path)
    try:
        where, exists = location.find(start), True
    except NotFoundError:
        where, exists = location.for_new_store(start), False
    if exists:
        with suppress(DamagedError), Project(where, host) as project:
            project.database.check_structure()
            if confirm:
                mend(project, checked.staged_objects.values)
            return _restore_pack(project, pack, confirm), where
    # From here on, a store that exists is too damaged to use.
    if not confirm:
        states = (State(checked, tree_of(checked, tip)) for tip in pack.header.tips.values())
        report = RestoreReport.of(
            [one for state in states for one in snapshots.everything_in(state)], applied=False
        )
        return structs.replace(report, moved_aside=str(where.folder) if exists else None), where
    moved = str(move_aside(where, host)) if exists else None
    with Project(where, host) as project:
        project.create()
        return structs.replace(_restore_pack(project, pack, True), moved_aside=moved), where


def restore(
    start: Path, host: Host, name: str, history: History = SHARED_HISTORY, *, confirm: bool
) -> RestoreReport:
    """Restore a snapshot or else a backup file, and audit the result. A finding rolls nothing back."""
    if not _means_file(start, name, history):
        with Project(where := location.find(start), host) as project:
            report = restore_snapshot(project, name, history, confirm=confirm)
    elif not history.travels:
        raise InvalidInputError("A backup file restores all that it holds.", "Leave out --private.")
    elif not (start / name).is_file():
        raise NotFoundError(f"There is no snapshot or file named {name!r}.", "See `knowl snapshot list`.")
    else:
        report, where = _restore_file(start, host, start / name, confirm)
    if not confirm:
        return report
    with Project(where, host) as project:
        return structs.replace(report, audit=audit(project))
