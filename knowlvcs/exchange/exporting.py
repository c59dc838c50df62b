"""`export`: choosing between JSONL and a bundle, and handling the file itself."""

import re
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
from knowlvcs.store.views import Views

FORMATS = ("bundle", "jsonl")

_TEXT_NAME = re.compile(
    r"\.(adoc|[ct]sv|html?|jsonl?|log|markdown|mdx?|ndjson|rst|sql|te?xt|toml|xml|ya?ml)(\.gz)?$"
)


class _Hashing:
    """Passes writes on, and keeps their SHA-256."""

    def __init__(self, out: BinaryIO) -> None:
        self._out = out
        self.digest = sha256()

    def write(self, data: bytes) -> int:
        self.digest.update(data)
        return self._out.write(data)


def count_private(views: Views) -> int:
    return sum(is_live(record) for _, record in views.private.state.records(ITEMS, text=False))


def warn_of_text_name(project: Project, path: Path, advice: str) -> None:
    if _TEXT_NAME.search(path.name.lower()):
        project.host.warn(f"{path} is a binary bundle, though its name promises text. {advice}")


def export_to(project: Project, out: BinaryIO, file_format: str, since: str | None = None) -> dict[str, Any]:
    """Both formats report `items` and `tombstones`: all that the head has, whatever `since` says."""
    check_choice(file_format, "The format", FORMATS)
    with project.read() as views:
        count = count_private(views)
        left_out = {"privateLeftOut": count} if count else {}
        if file_format == "jsonl":
            if since is not None:
                raise InvalidInputError(
                    "--since needs a bundle: JSONL has no history.", "Name the file *.knowl."
                )
            return write_jsonl(project, views.shared, out) | left_out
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
    return {
        "items": items,
        "tombstones": tombstones,
        "sha256": hashing.digest.hexdigest(),
        **written,
        **left_out,
    }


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
    chosen = file_format or ("jsonl" if path.suffix.lower() == ".jsonl" else "bundle")
    with output_file(project, path) as out:
        report = export_to(project, out, chosen, since)
    if chosen == "bundle" and not file_format:
        warn_of_text_name(project, path, "For text, name it *.jsonl. For Markdown, set vault.path.")
    return report
