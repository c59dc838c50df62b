"""clone: starting a store from a remote or a bundle."""

import os
import shutil
from contextlib import closing
from pathlib import Path
from typing import Any

from knowlvcs.errors import InvalidInputError
from knowlvcs.exchange.git_url import redacted
from knowlvcs.exchange.remotes import DEFAULT_NAME, add_remote, open_remote
from knowlvcs.exchange.sync import download
from knowlvcs.objects.envelope import ObjectId
from knowlvcs.store import location
from knowlvcs.store.host import Host
from knowlvcs.store.project import Project
from knowlvcs.store.seam import writing


def default_folder(source: str) -> Path:
    name = os.path.basename(redacted(source, "").rstrip("/\\").removesuffix("/.git").rpartition(":")[2])
    name = name.removesuffix(".git").removesuffix(".knowl")
    if not name.strip("."):
        raise InvalidInputError("The source gives no name for the new folder.", "Name one after the source.")
    return Path(name)


def clone(source: str, root: Path, host: Host | None = None, ref: str | None = None) -> dict[str, Any]:
    """Make a store in `root` from a remote, which becomes its origin, or from a bundle."""
    where = location.for_new_store(root, here=True)
    if ref is not None and os.path.isfile(source):
        raise InvalidInputError("A bundle has no git refs to choose from.", "Leave out --ref.")
    if location.holds_store(where.folder):
        place = root if where == location.at_root(root) else f"KNOWL_DIR ({where.folder})"
        raise InvalidInputError(
            f"{place} already has a knowl store.", "Run `knowl pull` there, or name another folder."
        )
    first_made = next(
        (path for path in reversed((where.folder, *where.folder.parents)) if not path.exists()), None
    )
    try:
        with Project(where, host) as project:
            project.create()
            head = (
                _clone_bundle(project, Path(source))
                if os.path.isfile(source)
                else _clone_remote(project, source, ref)
            )
    except BaseException:
        shutil.rmtree(first_made or where.folder, ignore_errors=True)
        raise
    return {"root": str(where.root), "head": head.hex() if head else None}


def _clone_remote(project: Project, source: str, ref: str | None) -> ObjectId | None:
    address = add_remote(project, DEFAULT_NAME, source, ref)
    with closing(open_remote(project, address)) as remote:
        head = remote.head()
        with writing(project, "clone", bulk=True) as write:
            download(write, remote, head, address.name)
            if head:
                write.advance(write.shared, head)
    return head


def _clone_bundle(project: Project, path: Path) -> ObjectId | None:
    from knowlvcs.exchange.bundle import read_bundle, unpack

    pack = read_bundle(path)
    head = next(iter(pack.header.tips.values()), None)
    with writing(project, "clone", bulk=True) as write:
        unpack(project.host, write.txn, pack, frozenset())
        if head:
            write.advance(write.shared, head)
    return head
