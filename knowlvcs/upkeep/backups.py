"""A snapshot as a self-contained file, and restoring one: even over a store too damaged to open."""

import shutil
from contextlib import suppress
from pathlib import Path
from typing import Any

from knowlvcs.errors import DamagedError, InvalidInputError, NotFoundError
from knowlvcs.exchange.bundle import read_bundle, unpack
from knowlvcs.exchange.exporting import count_private, output_file, warn_of_text_name
from knowlvcs.exchange.transfer import objects_of
from knowlvcs.files import give_away, make_private_folder
from knowlvcs.knowledge.changes import summarise, summarise_erased
from knowlvcs.knowledge.edits import is_live
from knowlvcs.knowledge.state import State, erased_in
from knowlvcs.objects.commit import tree_of
from knowlvcs.objects.format import FORMAT_VERSION
from knowlvcs.objects.pack import Pack, PackHeader, write_pack
from knowlvcs.objects.transaction import Transaction
from knowlvcs.objects.tree import EMPTY_TREE
from knowlvcs.refs.ancestry import walk
from knowlvcs.refs.names import MAIN, PRIVATE
from knowlvcs.store import location
from knowlvcs.store.erasures import fit_for_main, unmerged_erasures
from knowlvcs.store.host import Host
from knowlvcs.store.location import Location
from knowlvcs.store.project import Project
from knowlvcs.store.registry import KEPT_FILES
from knowlvcs.store.rewind import Rewound, restore_state
from knowlvcs.store.seam import writing
from knowlvcs.store.survey import mend
from knowlvcs.upkeep import snapshots
from knowlvcs.upkeep.audit import audit


class _Measuring:
    """Passes a pack on, and keeps its size and its last write, which is its checksum."""

    def __init__(self, out: Any) -> None:
        self._out, self.size, self.last = out, 0, b""

    def write(self, data: bytes) -> None:
        self._out.write(data)
        self.size, self.last = self.size + len(data), data


def create_backup(project: Project, name: str | None, path: Path, *, with_private: bool) -> dict[str, Any]:
    """Take a snapshot, and write it with all its history. If either fails, neither is kept."""
    with writing(project, "snapshot create") as write:
        histories = [write.shared, write.private] if with_private else [write.shared]
        if not (histories := [history for history in histories if history.head]):
            hint = "For the private items, add --private." if write.private.head else "Store something first."
            raise InvalidInputError("There is nothing to back up yet.", hint)
        left_out = 0 if with_private else count_private(write)
        taken = snapshots.take(write, histories[0], name)
        for history in histories[1:]:
            snapshots.take(write, history, taken["name"])
        objects = (
            raw
            for history in histories
            for raw in objects_of(write.txn, walk(write.txn, [history.head]), history.state.erased)
        )
        header = PackHeader(
            {history.ref: history.head for history in histories if history.head}, [], write.txn.features()
        )
        with output_file(project, path) as out:
            measuring: Any = _Measuring(out)
            write_pack(measuring, header, project.host.counting("Packing objects", objects))
    warn_of_text_name(project, path, "Backups are usually named *.knowl.")
    manifest = {"format": FORMAT_VERSION, "bytes": measuring.size, "checksum": measuring.last.hex()}
    return {**taken, "file": str(path), "manifest": manifest, "privateLeftOut": left_out}


def _means_file(start: Path, name: str, private: bool) -> bool:
    """A snapshot of that name comes first. What can only be a path is a file, even if it is missing."""
    with suppress(NotFoundError, DamagedError), Project.open(start) as project:
        if (start / name).is_file():  # To read damaged pages could crash the command that mends them.
            project.database.check_structure()
        with project.read() as views:
            if snapshots.named_commits(views.txn, name, private=private):
                return False
    return (start / name).is_file() or "/" in name or name.endswith(".knowl")


def _everything_in(state: State) -> Rewound:
    changes = state.changes_since(EMPTY_TREE)
    return Rewound([summarise(key, None, record) for key, _, record in changes if is_live(record)])


def _restore_into(project: Project, pack: Pack, confirm: bool) -> dict[str, Any]:
    rewound, before, reaches_peers = Rewound(), None, False
    with writing(project, snapshots.RESTORE, dry_run=not confirm) as write:
        unpack(project.host, write.txn, pack, write.private.state.erased, unmerged_erasures(write))
        tips = {write.history(ref == PRIVATE): tip for ref, tip in sorted(pack.header.tips.items())}
        if any(history.head for history in tips):
            before = snapshots.mark_way_back(write, list(tips))
        write.target = pack.header.tips.get(MAIN)
        for history, tip in tips.items():
            if not history.private:
                tip = fit_for_main(write, tip)
            if history.head is None:  # An empty store takes the history itself.
                write.advance(history, tip)
                rewound.changes += _everything_in(history.state).changes
                continue
            erased = sorted(erased_in(history.state.trees, tree_of(write.txn, tip)) - history.state.erased)
            changes = [summarise_erased(key, "erased") for key in erased]
            changes += restore_state(write, history, tip).changes
            write.erase(history, *erased)
            write.commit_staged()  # What main erases is gone from the private history too.
            rewound.changes += changes
            reaches_peers |= bool(changes) and not history.private
        if not rewound.changes:
            write.commit_anyway(next(iter(tips)))
    return snapshots.restore_report(rewound, confirm=confirm, before=before, reaches_peers=reaches_peers)


def _move_aside(where: Location, host: Host) -> Path:
    stem = f"{where.folder.name}-damaged-{host.now()[:19].replace(':', '')}-{host.new_id()[:4]}"
    aside = where.folder.rename(where.folder.with_name(stem))
    make_private_folder(where.folder)
    give_away(where.folder, aside)
    with Project(where, host) as project:
        project.create()
    for name in KEPT_FILES:
        if (aside / name).is_file():
            shutil.copy2(aside / name, where.folder / name)
            give_away(where.folder / name, aside)
    return aside


def _restore_file(start: Path, host: Host, path: Path, confirm: bool) -> tuple[dict[str, Any], Location]:
    """The file is read once, and checked whole, before anything changes."""
    pack = read_bundle(path, (MAIN, PRIVATE))
    if pack.header.prerequisites or not pack.header.tips:
        raise InvalidInputError(
            "This bundle is empty or was made with --since, so it is no backup.",
            "To merge it, use `knowl import`.",
        )
    checked = Transaction.in_memory()
    unpack(host, checked, pack, frozenset())
    try:
        where, exists = location.find(start), True
    except NotFoundError:
        where, exists = location.for_new_store(start), False
    if exists:
        with suppress(DamagedError), Project(where, host) as project:
            project.database.check_structure()
            if confirm:
                mend(project, checked.staged_objects.values)
            return _restore_into(project, pack, confirm), where
    # From here on, a store that exists is too damaged to use.
    if not confirm:
        states = (State(checked, tree_of(checked, tip)) for tip in pack.header.tips.values())
        rewound = Rewound([change for state in states for change in _everything_in(state).changes])
        report = snapshots.restore_report(rewound, confirm=False)
        return {**report, "movedAside": str(where.folder) if exists else None}, where
    moved = str(_move_aside(where, host)) if exists else None
    with Project(where, host) as project:
        project.create()
        return {**_restore_into(project, pack, True), "movedAside": moved}, where


def restore(start: Path, host: Host, name: str, *, confirm: bool, private: bool = False) -> dict[str, Any]:
    """Restore a snapshot or else a backup file, and audit the result. A finding rolls nothing back."""
    if not _means_file(start, name, private):
        with Project(where := location.find(start), host) as project:
            report = snapshots.restore(project, name, confirm=confirm, private=private)
    elif private:
        raise InvalidInputError("A backup file restores all that it holds.", "Leave out --private.")
    elif not (start / name).is_file():
        raise NotFoundError(f"There is no snapshot or file named {name!r}.", "See `knowl snapshot list`.")
    else:
        report, where = _restore_file(start, host, start / name, confirm)
    if not confirm:
        return report
    with Project(where, host) as project:
        return {**report, "audit": audit(project)}
