"""export and import."""

import sys
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from knowlvcs.cli import terminal
from knowlvcs.cli.common import AllowSecret, DryRun, Json, Patch, Policy, json_by_default, open_project, show
from knowlvcs.cli.reports import exit_if_refused, report_lines
from knowlvcs.cli.terminal import plural, safe
from knowlvcs.errors import InvalidInputError


def _left_out(report: dict[str, Any]) -> Iterator[str]:
    if count := report.get("privateLeftOut"):
        yield f"It leaves out {plural(count, 'private item')}. `knowl snapshot create --file F --private` keeps those too."


def export(
    path: Annotated[Path, typer.Argument(metavar="FILE", help="The file to write, or - for stdout.")],
    since: Annotated[str | None, typer.Option(metavar="REV", help="Only the commits after this one.")] = None,
    file_format: Annotated[
        Literal["bundle", "jsonl"] | None,
        typer.Option("--format", help="By default, JSONL for *.jsonl, else a bundle."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Write the shared memory to a bundle, with its history, or to JSONL that Knowl reads.

    Example: knowl export memory.knowl
    """
    from knowlvcs.exchange import exporting

    with open_project() as project:
        if str(path) == "-":
            if terminal.is_terminal() or as_json:
                raise InvalidInputError(
                    "An export to stdout needs stdout to itself.", "Redirect it, without --json."
                )
            report = exporting.export_to(project, sys.stdout.buffer, file_format or "bundle", since)
            for line in _left_out(report):
                terminal.warn(line)
            return
        report = exporting.export_file(project, path, file_format, since)
    what = (
        plural(report["commits"], "commit")
        if "commits" in report
        else plural(report["tombstones"], "tombstone")
    )
    if since is None:
        what = f"{plural(report['items'], 'item')} and {what}"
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
    as_json: Json = False,
) -> None:
    """Merge a bundle or a Knowl export into the memory: all of it, or none.

    Example: knowl import memory.jsonl --dry-run
    """
    from knowlvcs.exchange import importing
    from knowlvcs.exchange.jsonl_import import ImportOptions

    options = ImportOptions(
        policy, dry_run, mine, repair_content_hash, ignore_checksum, allow_secret, patches
    )
    with (
        open_project() as project,
        nullcontext(sys.stdin.buffer) if str(path) == "-" else path.open("rb") as file,
    ):
        report = importing.import_from(project, file, options)
    show(json_by_default(as_json), report, report_lines(report, "import", "Imported", str(path), patches))
    exit_if_refused(report)
