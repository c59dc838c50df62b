"""The file that an export or a backup is written to, and the report of what went into it."""

import re
from contextlib import AbstractContextManager
from hashlib import sha256
from pathlib import Path
from typing import BinaryIO

from knowlvcs.errors import InvalidInputError
from knowlvcs.files import replacing
from knowlvcs.knowledge.edits import is_live
from knowlvcs.knowledge.keys import ITEMS
from knowlvcs.results import Json, Result
from knowlvcs.store.project import Project
from knowlvcs.store.view import View

_TEXT_NAME = re.compile(
    r"\.(adoc|[ct]sv|html?|jsonl?|log|markdown|mdx?|ndjson|rst|sql|te?xt|toml|xml|ya?ml)(\.gz)?$"
)


class BundleWritten(Result, frozen=True):
    head: str | None
    commits: int
    objects: int
    prerequisites: list[str]


class Exported(Result, frozen=True):
    """`items` and `tombstones` are all that the head has, even if a bundle holds only later commits."""

    items: int
    tombstones: int
    sha256: str
    bundle: BundleWritten | None = None
    private_left_out: int | None = None

    def to_json(self) -> Json:
        shown = super().to_json()
        return {**shown.pop("bundle", {}), **shown}


class Sha256Writer:
    """Passes writes on to a file, and hashes them on the way, since a pipe cannot be read back."""

    def __init__(self, out: BinaryIO) -> None:
        self._out = out
        self.digest = sha256()

    def write(self, data: bytes) -> int:
        self.digest.update(data)
        return self._out.write(data)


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


def warn_of_text_name(project: Project, path: Path, advice: str) -> None:
    if _TEXT_NAME.search(path.name.lower()):
        project.host.warn(f"{path} is a binary bundle, though its name promises text. {advice}")


def count_left_out(view: View) -> int:
    """The items that no export holds."""
    kept_here = (history.state.records(ITEMS, text=False) for history in view if not history.travels)
    return sum(is_live(record) for records in kept_here for _, record in records)
