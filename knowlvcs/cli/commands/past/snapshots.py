"""snapshot create, list, delete and restore."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

from knowlvcs.app.past import snapshots
from knowlvcs.app.past.snapshots import RestoreReport
from knowlvcs.app.terms import Project, history_for
from knowlvcs.cli.commands.past.rewind import rewound_lines
from knowlvcs.cli.commands.upkeep.checks import finding_lines
from knowlvcs.cli.invocation import Output, host
from knowlvcs.cli.options import Private, argument, option
from knowlvcs.cli.render import terminal
from knowlvcs.cli.render.terminal import commit_label, safe, when
from knowlvcs.plurals import plural


def _create(
    project: Project,
    name: Annotated[str | None, argument("[NAME]", "By default, the date and time.")] = None,
    path: Annotated[Path | None, option("--file", "Also write a self-contained backup.", metavar="F")] = None,
    private: Annotated[
        bool, option("--private", "Snapshot the private history. With --file, put it in the backup too.")
    ] = False,
) -> Output:
    """Name the memory as it is now. It copies nothing, unless you ask for a file.

    Example: knowl snapshot create before-cleanup --file backup.knowl
    """
    if path:
        report = snapshots.create_backup(project, name, path, with_private=private)
    else:
        report = snapshots.create(project, name, history_for(private))
    lines = [f"Snapshot {safe(report.name)} is commit {commit_label(report.commit)}"]
    if manifest := report.manifest:
        facts = f"format {manifest.format}, checksum {manifest.checksum[:12]}"
        lines.append(f"Wrote {safe(path)} ({terminal.size(manifest.bytes)}, {facts})")
        if count := report.private_left_out:
            lines.append(f"It leaves out {plural(count, 'private item')}. To include them, add --private.")
    return Output(report, lines)


def _list(project: Project, private: Private = False) -> Output:
    """List the snapshots, newest first.

    Example: knowl snapshot list
    """
    found = snapshots.list_snapshots(project, history_for(private))
    lines = [f"{commit_label(row.commit)} {when(row.created_at)}  {safe(row.name)}" for row in found]
    return Output(found, lines or ["No snapshots."])


def _delete(
    project: Project, name: Annotated[str, argument("NAME", "The snapshot's name.")], private: Private = False
) -> Output:
    """Delete a snapshot's name. Its commit stays in the log.

    Example: knowl snapshot delete before-cleanup
    """
    snapshots.delete(project, name, history_for(private))
    return Output({"name": name, "deleted": True}, [f"Deleted snapshot {safe(name)}"])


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
    name: Annotated[str, argument("NAME|FILE", "A snapshot, or else a backup file.")],
    confirm: Annotated[
        bool, option("--confirm", "Do it. Without this, only show what would change.")
    ] = False,
    private: Private = False,
) -> Output:
    """Make the memory as it was in a snapshot or a backup, as one new commit.

    Example: knowl snapshot restore before-cleanup --confirm
    """
    report = snapshots.restore(Path.cwd(), host(), name, history_for(private), confirm=confirm)
    warning = None if confirm else "Nothing was changed. To restore, add --confirm."
    is_sound = report.audit and report.audit.ok
    return Output(report, _restore_lines(report, name), warning=warning, failed=not is_sound)


SNAPSHOT = {
    "help": "Name a moment, back it up, and return to it.\n\nExample: knowl snapshot create before-cleanup",
    "create": _create,
    "list": _list,
    "delete": _delete,
    "restore": _restore,
}
