"""clone: starting a store from a remote or a bundle."""

import os
import shutil
from contextlib import ExitStack, closing, suppress
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from knowlvcs.errors import InvalidInputError
from knowlvcs.exchange.remotes import DEFAULT_NAME, add_remote, open_remote
from knowlvcs.exchange.remotes.urls import redacted
from knowlvcs.exchange.sync import download
from knowlvcs.files import replace_file
from knowlvcs.objects.envelope import ObjectId
from knowlvcs.store import location
from knowlvcs.store.config import REMOTES_FILE
from knowlvcs.store.host import Host
from knowlvcs.store.project import IGNORE_FILE, Project
from knowlvcs.store.registry import FILES
from knowlvcs.store.seam import writing


def default_folder(source: str) -> Path:
    name = os.path.basename(redacted(source, "").rstrip("/\\").removesuffix("/.git").rpartition(":")[2])
    name = name.removesuffix(".git").removesuffix(".knowl")
    if not name.strip("."):
        raise InvalidInputError("The source gives no name for the new folder.", "Name one after the source.")
    return Path(name)


class _Before:
    """The store's folder as a clone found it, so that a clone that fails takes back only its own work."""

    def __init__(self, where: location.Location) -> None:
        self._folder = folder = where.folder
        needed = {folder, *folder.parents, where.root, *where.root.parents}
        self._missing = sorted((path for path in needed if not os.path.lexists(path)), reverse=True)
        self._mode = folder.stat().st_mode if folder.is_dir() else None
        self._held = set(folder.glob("*"))
        rewritten = (folder / name for name in (IGNORE_FILE, REMOTES_FILE, location.ROOT_FILE))
        self._texts = {path: path.read_bytes() for path in rewritten if path.is_file()}

    def put_back(self) -> None:
        with suppress(OSError):
            for path in set(self._folder.glob("*")) - self._held:
                if any(fnmatchcase(path.name, entry.name) for entry in FILES):
                    shutil.rmtree(path) if path.is_dir() else path.unlink()
            for path, text in self._texts.items():
                replace_file(path, text)
            if self._mode is not None:
                self._folder.chmod(self._mode)
        for folder in self._missing:
            with suppress(OSError):  # Someone may have put a file there meanwhile.
                folder.rmdir()


def _already_there(root: Path, where: location.Location) -> InvalidInputError:
    place = root if where == location.at_root(root) else f"KNOWL_DIR ({where.folder})"
    return InvalidInputError(
        f"{place} already has a knowl store.", "Run `knowl pull` there, or name another folder."
    )


def clone(source: str, root: Path, host: Host | None = None, ref: str | None = None) -> dict[str, Any]:
    """Make a store in `root` from a remote, which becomes its origin, or from a bundle."""
    where = location.for_new_store(root, here=True)
    if ref is not None and os.path.isfile(source):
        raise InvalidInputError("A bundle has no git refs to choose from.", "Leave out --ref.")
    if location.holds_store(where.folder):
        raise _already_there(root, where)
    with ExitStack() as on_failure:
        on_failure.callback(_Before(where).put_back)
        with Project(where, host) as project:
            if not project.create():
                on_failure.pop_all()  # The store is the work of another process.
                raise _already_there(root, where)
            head = (
                _clone_bundle(project, Path(source))
                if os.path.isfile(source)
                else _clone_remote(project, source, ref)
            )
        on_failure.pop_all()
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
