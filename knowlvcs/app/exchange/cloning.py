"""clone: making a store from a remote or a bundle."""

import os
from contextlib import ExitStack
from pathlib import Path

from knowlvcs.app.branches.carrying import join_list
from knowlvcs.app.exchange.sync import download, exchanging
from knowlvcs.app.trust import guarding
from knowlvcs.app.writing import writing
from knowlvcs.errors import HeldError, InvalidInputError
from knowlvcs.exchange.bundles.packing import read_bundle, unpack
from knowlvcs.exchange.failed_clone import CloneRollback
from knowlvcs.exchange.remotes.addresses import DEFAULT_NAME, add_remote
from knowlvcs.exchange.remotes.urls import redacted
from knowlvcs.exchange.trust.admission import Incoming, admit
from knowlvcs.objects.envelope import ObjectId
from knowlvcs.refs.names import BRANCH_LIST
from knowlvcs.results import Result
from knowlvcs.store import location
from knowlvcs.store.host import Host
from knowlvcs.store.project import Project


def default_folder(source: str) -> Path:
    name = os.path.basename(redacted(source, "").rstrip("/\\").removesuffix("/.git").rpartition(":")[2])
    name = name.removesuffix(".git").removesuffix(".knowl")
    if not name.strip("."):
        raise InvalidInputError("The source gives no name for the new folder.", "Name one after the source.")
    return Path(name)


def _already_there(root: Path, where: location.Location) -> InvalidInputError:
    place = root if where.folder == location.at_root(root).folder else f"KNOWL_DIR ({where.folder})"
    return InvalidInputError(
        f"{place} already has a knowl store.", "Run `knowl pull` there, or name another folder."
    )


class Cloned(Result, frozen=True):
    root: str
    head: str | None


def clone(source: str, root: Path, host: Host | None = None, ref: str | None = None) -> Cloned:
    """Make a store in `root` from a remote, which becomes its origin, or from a bundle."""
    where = location.for_new_store(root, here=True)
    is_bundle = os.path.isfile(source)
    if is_bundle and ref is not None:
        raise InvalidInputError("A bundle has no git refs to choose from.", "Leave out --ref.")
    if location.holds_store(where.folder):
        raise _already_there(root, where)
    with ExitStack() as on_failure:
        on_failure.callback(CloneRollback(where).run)
        with Project(where, host) as project:
            if not project.create():
                on_failure.pop_all()  # Another process made this store, so it must not be removed.
                raise _already_there(root, where)
            main = project.on_main()
            guarding.find_team(main)
            try:
                head = _clone_bundle(main, Path(source)) if is_bundle else _clone_remote(main, source, ref)
            except HeldError:
                raise HeldError(
                    "Some of that memory is damaged, or not signed by a member, so nothing was cloned.",
                    "A member can mend it with `knowl trust accept` or `knowl trust reject`.",
                ) from None
            guarding.warn_if_unchecked(main)
        on_failure.pop_all()
    return Cloned(str(where.root), head.hex() if head else None)


def _clone_remote(project: Project, source: str, ref: str | None) -> ObjectId | None:
    address = add_remote(project, DEFAULT_NAME, source, ref)
    with exchanging(project, address) as (project, remote, branches):
        branches.look()
        head = remote.head()
        with writing(project, "clone") as write:
            download(write, remote, head, address.name)
            if head:
                write.advance(write.shared, head)
        branches.take("clone")
    return head


def _clone_bundle(project: Project, path: Path) -> ObjectId | None:
    pack = read_bundle(path)
    head = next(iter(pack.header.tips.values()), None)
    guarding.fresh_policy(project, offline=True)
    with writing(project, "clone") as write:
        unpack(project.host, write.txn, pack, frozenset())
        admit(write, Incoming.in_bundle(pack))
        if head:
            write.advance(write.shared, head)
        if listing := pack.header.branches.get(BRANCH_LIST):
            join_list(write, listing)
    return head
