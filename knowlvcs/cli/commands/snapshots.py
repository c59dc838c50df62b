"""snapshot create, list, delete and restore."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from knowlvcs.app import snapshots
from knowlvcs.app.snapshots import RestoreReport
from knowlvcs.app.terms import history_for
from knowlvcs.cli.commands.checks import finding_lines
from knowlvcs.cli.commands.rewind import rewound_lines
from knowlvcs.cli.options import AsJson, Private, host, open_project, show
from knowlvcs.cli.render import terminal
from knowlvcs.cli.render.terminal import paint, plural, safe, when


def _create(
    name: Annotated[
        str | None, typer.Argument(metavar="[NAME]", help="By default, the date and time.")
    ] = None,
    path: Annotated[
        Path | None, typer.Option("--file", metavar="F", help="Also write a self-contained backup.")
    ] = None,
    private: Annotated[
        bool,
        typer.Option(
            "--private", help="Snapshot the private history. With --file, put it in the backup too."
        ),
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Name the memory as it is now. It copies nothing, unless you ask for a file.

    Example: knowl snapshot create before-cleanup --file backup.knowl
    """
    with open_project() as project:
        if path:
            report = snapshots.create_backup(project, name, path, with_private=private)
        else:
            report = snapshots.create(project, name, history_for(private))
    lines = [f"Snapshot {safe(report.name)} is commit {paint(report.commit[:12], 'yellow')}"]
    if manifest := report.manifest:
        facts = f"format {manifest.format}, checksum {manifest.checksum[:12]}"
        lines.append(f"Wrote {safe(path)} ({terminal.size(manifest.bytes)}, {facts})")
        if count := report.private_left_out:
            lines.append(f"It leaves out {plural(count, 'private item')}. To include them, add --private.")
    show(as_json, report, lines)


def _list(private: Private = False, as_json: AsJson = False) -> None:
    """List the snapshots, newest first.

    Example: knowl snapshot list
    """
    with open_project() as project:
        found = snapshots.list_snapshots(project, history_for(private))
    lines = [f"{paint(row.commit[:12], 'yellow')} {when(row.created_at)}  {safe(row.name)}" for row in found]
    show(as_json, found, lines or ["No snapshots."])


def _delete(
    name: Annotated[str, typer.Argument(metavar="NAME", help="The snapshot's name.")],
    private: Private = False,
    as_json: AsJson = False,
) -> None:
    """Delete a snapshot's name. Its commit stays in the log.

    Example: knowl snapshot delete before-cleanup
    """
    with open_project() as project:
        snapshots.delete(project, name, history_for(private))
    show(as_json, {"name": name, "deleted": True}, [f"Deleted snapshot {safe(name)}"])


def _restore_lines(report: RestoreReport, name: str) -> Iterator[str]:
    changes = plural(report.changed, "change")
    if report.applied:
        yield f"Restored {safe(name)}: {changes}"
    else:
        yield f"Restoring {safe(name)} would make {changes}"
    yield from rewound_lines(report.changes, report.changed, in_full=not report.applied)
    if report.moved_aside:
        moved = (
            "It is kept in" if report.applied else "If the file cannot mend it, it will be moved aside from"
        )
        yield f"The store is too damaged to use. {moved} {safe(report.moved_aside)}"
    if report.pre_restore:
        yield f"What it replaced is the snapshot {report.pre_restore}."
    if report.reaches_peers:
        yield "This reaches your peers with the next push."
    if report.audit:
        yield from finding_lines(report.audit.findings)
        errors = report.audit.errors
        found = f"{plural(errors, 'error')}. The restore stands" if errors else "no errors"
        yield f"The integrity check found {found}."


def _restore(
    name: Annotated[str, typer.Argument(metavar="NAME|FILE", help="A snapshot, or else a backup file.")],
    confirm: Annotated[
        bool, typer.Option("--confirm", help="Do it. Without this, only show what would change.")
    ] = False,
    private: Private = False,
    as_json: AsJson = False,
) -> None:
    """Make the memory as it was in a snapshot or a backup, as one new commit.

    Example: knowl snapshot restore before-cleanup --confirm
    """
    report = snapshots.restore(Path.cwd(), host(), name, history_for(private), confirm=confirm)
    show(as_json, report, _restore_lines(report, name))
    if not confirm:
        terminal.warn("Nothing was changed. To restore, add --confirm.")
    if not (report.audit and report.audit.ok):
        raise typer.Exit(1)


SNAPSHOT = {
    "help": "Name a moment, back it up, and return to it.\n\nExample: knowl snapshot create before-cleanup",
    "create": _create,
    "list": _list,
    "delete": _delete,
    "restore": _restore,
}
