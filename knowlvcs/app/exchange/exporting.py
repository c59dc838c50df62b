"""export, as JSONL or a bundle. The code for bundles is imported late, since JSONL needs none of it."""

from collections.abc import Sequence
from pathlib import Path
from typing import BinaryIO

from msgspec import structs

from knowlvcs.errors import InvalidInputError
from knowlvcs.exchange.jsonl.writer import write_jsonl
from knowlvcs.exchange.output_file import Exported, count_left_out, output_file, warn_of_text_name
from knowlvcs.knowledge.fields import check_choice
from knowlvcs.store.project import Project

__all__ = ["Exported"]

FORMATS = ("bundle", "jsonl")


def export_to(
    project: Project,
    out: BinaryIO,
    file_format: str,
    since: str | None = None,
    tags: Sequence[str] = (),
    *,
    encrypt: bool = False,
) -> Exported:
    if encrypt and file_format != "bundle":
        raise InvalidInputError("--encrypt needs a bundle.", "Name the file *.knowl.age.")
    check_choice(file_format, "The format", FORMATS)
    if file_format == "jsonl" and since is not None:
        raise InvalidInputError("--since needs a bundle: JSONL has no history.", "Name the file *.knowl.")
    if file_format == "bundle" and tags:
        raise InvalidInputError("--tag needs JSONL: a bundle holds all of history.", "Name the file *.jsonl.")
    if file_format == "bundle":
        from knowlvcs.app.exchange import bundles

        return (bundles.export_encrypted if encrypt else bundles.export_bundle)(project, out, since)
    with project.read() as view:
        left_out = count_left_out(view) or None
        return structs.replace(write_jsonl(project, view.shared, out, tags), private_left_out=left_out)


def export_file(
    project: Project,
    path: Path,
    file_format: str | None = None,
    since: str | None = None,
    tags: Sequence[str] = (),
    *,
    encrypt: bool = False,
) -> Exported:
    chosen = file_format or ("jsonl" if path.suffix.lower() == ".jsonl" else "bundle")
    with output_file(project, path) as out:
        report = export_to(project, out, chosen, since, tags, encrypt=encrypt)
    if chosen == "bundle" and not file_format:
        warn_of_text_name(project, path, "For text, name it *.jsonl. For Markdown, set vault.path.")
    return report
