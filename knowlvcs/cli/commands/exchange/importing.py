"""import."""

import sys
from pathlib import Path
from typing import Annotated

from knowlvcs.app.exchange import importing
from knowlvcs.app.exchange.importing import ImportOptions
from knowlvcs.app.terms import Project
from knowlvcs.cli.invocation import Output
from knowlvcs.cli.options import AllowSecret, DryRun, Patch, Policy, argument, option
from knowlvcs.cli.render.imports import source_lines
from knowlvcs.cli.render.merges import refusal, report_lines
from knowlvcs.errors import InvalidInputError


def import_file(
    project: Project,
    paths: Annotated[
        list[Path], argument("PATH...", "Files or folders, . for all that the project has, or - for stdin.")
    ],
    file_format: Annotated[
        str | None,
        option("--format", "Read the files as this kind of source, such as adr or markdown.", metavar="F"),
    ] = None,
    local: Annotated[bool, option("--local", "Keep it all private: it never leaves this machine.")] = False,
    dry_run: DryRun = False,
    policy: Policy = "newer",
    mine: Annotated[
        bool, option("--mine", "Claim the items: leave out the file's origin and visibility.")
    ] = False,
    repair_content_hash: Annotated[
        bool, option("--repair-content-hash", "Trust an item's text over a contentHash that differs.")
    ] = False,
    ignore_checksum: Annotated[
        bool, option("--ignore-checksum", "Read an export that was edited by hand. All other checks stay.")
    ] = False,
    allow_secret: AllowSecret = False,
    patches: Patch = False,
) -> Output:
    """Take in decision records, rule files, other tools' memory, an export or a bundle.

    All of it is imported, or none. Import a file again after an edit, and its items follow.

    Example: knowl import . --dry-run
    """
    options = ImportOptions(
        policy, dry_run, mine, repair_content_hash, ignore_checksum, allow_secret, patches, local
    )
    if Path("-") not in paths:
        report = importing.import_paths(project, paths, options, file_format)
    elif len(paths) > 1 or file_format:
        raise InvalidInputError(
            "Only a bundle or an export can come from stdin, on its own.", "Name the files."
        )
    else:
        report = importing.import_from(project, sys.stdin.buffer, options)
    if isinstance(report, importing.SourcesReport):
        lines = source_lines(report, patches)
    else:
        lines = report_lines(report, "import", str(paths[0]), patches)
    return Output(report, lines, json_if_piped=True, error=refusal(report))
