"""export."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Literal

from knowlvcs.app.exchange import exporting
from knowlvcs.app.exchange.exporting import Exported
from knowlvcs.app.terms import Project
from knowlvcs.cli.invocation import Output
from knowlvcs.cli.options import AsJson, argument, option
from knowlvcs.cli.render import terminal
from knowlvcs.cli.render.terminal import safe
from knowlvcs.errors import InvalidInputError
from knowlvcs.plurals import plural


def _left_out(report: Exported) -> Iterator[str]:
    if count := report.private_left_out:
        yield f"It leaves out {plural(count, 'private item')}. `knowl snapshot create --file F --private` keeps those too."


def export(
    project: Project,
    path: Annotated[Path, argument("FILE", "The file to write, or - for stdout.")],
    since: Annotated[str | None, option("Only the commits after this one.", metavar="REV")] = None,
    file_format: Annotated[
        Literal["bundle", "jsonl"] | None, option("--format", "By default, JSONL for *.jsonl, else a bundle.")
    ] = None,
    tags: Annotated[list[str] | None, option("--tag", "Only the items with this tag, in JSONL.")] = None,
    encrypt: Annotated[bool, option("--encrypt", "Encrypt the bundle to the members, with age.")] = False,
    as_json: AsJson = False,
) -> Output | None:
    """Write the shared memory to a bundle, with its history, or to JSONL that Knowl reads.

    Example: knowl export memory.knowl
    """
    if str(path) == "-":
        if terminal.is_terminal() or as_json:
            raise InvalidInputError(
                "An export to stdout needs stdout to itself.", "Redirect it, without --json."
            )
        report = exporting.export_to(
            project, sys.stdout.buffer, file_format or "bundle", since, tags or (), encrypt=encrypt
        )
        for line in _left_out(report):
            terminal.warn(line)
        return None
    report = exporting.export_file(project, path, file_format, since, tags or (), encrypt=encrypt)
    what = (
        plural(report.bundle.commits, "commit") if report.bundle else plural(report.tombstones, "tombstone")
    )
    if since is None:
        what = f"{plural(report.items, 'item')} and {what}"
    return Output(report, [f"Exported {what} to {safe(path)}", *_left_out(report)], json_if_piped=True)
