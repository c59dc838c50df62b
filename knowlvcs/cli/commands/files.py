"""export and import."""

import sys
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Literal

import typer

from knowlvcs.app import files
from knowlvcs.app.files import Exported, ImportOptions
from knowlvcs.cli.options import (
    AllowSecret,
    AsJson,
    DryRun,
    Patch,
    Policy,
    json_by_default,
    open_project,
    show,
)
from knowlvcs.cli.render import terminal
from knowlvcs.cli.render.merges import exit_if_refused, report_lines
from knowlvcs.cli.render.terminal import plural, safe
from knowlvcs.errors import InvalidInputError


def _left_out(report: Exported) -> Iterator[str]:
    if count := report.private_left_out:
        yield f"It leaves out {plural(count, 'private item')}. `knowl snapshot create --file F --private` keeps those too."


def export(
    path: Annotated[Path, typer.Argument(metavar="FILE", help="The file to write, or - for stdout.")],
    since: Annotated[str | None, typer.Option(metavar="REV", help="Only the commits after this one.")] = None,
    file_format: Annotated[
        Literal["bundle", "jsonl"] | None,
        typer.Option("--format", help="By default, JSONL for *.jsonl, else a bundle."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Write the shared memory to a bundle, with its history, or to JSONL that Knowl reads.

    Example: knowl export memory.knowl
    """
    with open_project() as project:
        if str(path) == "-":
            if terminal.is_terminal() or as_json:
                raise InvalidInputError(
                    "An export to stdout needs stdout to itself.", "Redirect it, without --json."
                )
            report = files.export_to(project, sys.stdout.buffer, file_format or "bundle", since)
            for line in _left_out(report):
                terminal.warn(line)
            return
        report = files.export_file(project, path, file_format, since)
    what = (
        plural(report.bundle.commits, "commit") if report.bundle else plural(report.tombstones, "tombstone")
    )
    if since is None:
        what = f"{plural(report.items, 'item')} and {what}"
    show(json_by_default(as_json), report, [f"Exported {what} to {safe(path)}", *_left_out(report)])


def import_file(
    path: Annotated[Path, typer.Argument(metavar="FILE", help="A bundle or a Knowl export, or - for stdin.")],
    dry_run: DryRun = False,
    policy: Policy = "newer",
    mine: Annotated[
        bool, typer.Option("--mine", help="Claim the items: leave out the file's origin and visibility.")
    ] = False,
    repair_content_hash: Annotated[
        bool,
        typer.Option("--repair-content-hash", help="Trust an item's text over a contentHash that differs."),
    ] = False,
    ignore_checksum: Annotated[
        bool,
        typer.Option(
            "--ignore-checksum", help="Read an export that was edited by hand. All other checks stay."
        ),
    ] = False,
    allow_secret: AllowSecret = False,
    patches: Patch = False,
    as_json: AsJson = False,
) -> None:
    """Merge a bundle or a Knowl export into the memory: all of it, or none.

    Example: knowl import memory.jsonl --dry-run
    """
    options = ImportOptions(
        policy, dry_run, mine, repair_content_hash, ignore_checksum, allow_secret, patches
    )
    with (
        open_project() as project,
        nullcontext(sys.stdin.buffer) if str(path) == "-" else path.open("rb") as file,
    ):
        report = files.import_from(project, file, options)
    show(json_by_default(as_json), report, report_lines(report, "import", str(path), patches))
    exit_if_refused(report)
