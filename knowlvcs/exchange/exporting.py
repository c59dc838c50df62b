"""`export`: choosing between JSONL and a bundle, and handling the file itself."""

from contextlib import AbstractContextManager
from hashlib import sha256
from pathlib import Path
from typing import Any, BinaryIO

from knowlvcs.errors import InvalidInputError
from knowlvcs.exchange.jsonl_export import write_jsonl
from knowlvcs.files import replacing
from knowlvcs.knowledge.edits import is_live, listed_tombstone
from knowlvcs.knowledge.fields import check_choice
from knowlvcs.knowledge.keys import ITEMS
from knowlvcs.store.project import Project

FORMATS = ("bundle", "jsonl")


class _Hashing:
    """Passes writes on, and keeps their SHA-256."""

    def __init__(self, out: BinaryIO) -> None:
        self._out = out
        self.digest = sha256()

    def write(self, data: bytes) -> int:
        self.digest.update(data)
        return self._out.write(data)


def export_to(project: Project, out: BinaryIO, file_format: str, since: str | None = None) -> dict[str, Any]:
    """Both formats report `items` and `tombstones`: all that the head has, whatever `since` says."""
    check_choice(file_format, "The format", FORMATS)
    with project.read() as views:
        if file_format == "jsonl":
            if since is not None:
                raise InvalidInputError(
                    "--since needs a bundle: JSONL has no history.", "Name the file *.knowl."
                )
            return write_jsonl(project, views.shared, out)
        from knowlvcs.exchange.bundle import write_bundle
        from knowlvcs.store.moments import commits_at

        hashing: Any = _Hashing(out)
        written = write_bundle(
            project.host,
            views.txn,
            views.shared.head,
            hashing,
            commits_at(views.shared, since) if since else (),
        )
        items = tombstones = 0
        for _, record in views.shared.state.records(ITEMS, text=False):
            items += is_live(record)
            tombstones += listed_tombstone(record) is not None
    return {"items": items, "tombstones": tombstones, "sha256": hashing.digest.hexdigest(), **written}


def output_file(project: Project, path: Path) -> AbstractContextManager[BinaryIO]:
    """A file that replaces `path` only when whole. A pipe or a device is simply written to."""
    if path.is_dir():
        raise InvalidInputError(f"{path} is a folder.", "Name the file to write.")
    if path.exists() and not path.is_file():
        return path.open("wb")
    target = path.resolve()
    if target.is_relative_to(project.folder) or target == project.knowl_database():
        raise InvalidInputError(f"{path} is part of a store.", "Write the file somewhere else.")
    return replacing(target, like=project.folder)


def export_file(
    project: Project, path: Path, file_format: str | None = None, since: str | None = None
) -> dict[str, Any]:
    with output_file(project, path) as out:
        return export_to(
            project, out, file_format or ("jsonl" if path.suffix.lower() == ".jsonl" else "bundle"), since
        )
