"""branch list, branch delete and merge."""

from collections.abc import Iterator
from typing import Annotated

from knowlvcs.app.branches import managing, standing
from knowlvcs.app.branches.standing import LANDED, BranchRow
from knowlvcs.app.terms import Project
from knowlvcs.cli.invocation import Output
from knowlvcs.cli.options import DryRun, argument
from knowlvcs.cli.render.merges import landed_lines
from knowlvcs.cli.render.terminal import paint, safe
from knowlvcs.plurals import plural

Name = Annotated[str, argument("NAME", "The branch's name, or its id if two have one name.")]

_LANDED_LISTED = 10
_COLOURS = {"open": "green", "abandoned": "yellow", "landed": "dim"}


def _row_lines(rows: list[BranchRow]) -> Iterator[str]:
    kept = [row for row in rows if row.state != LANDED]
    shown = rows[: len(kept) + _LANDED_LISTED]
    width = max((len(safe(row.name)) for row in shown), default=0)
    for row in shown:
        line = f"{'*' if row.current else ' '} {safe(row.name):<{width}}  {paint(f'{row.state:<9}', _COLOURS[row.state])}"
        is_ambiguous = sum(other.name == row.name for other in kept) > 1
        yield (
            line.rstrip()
            if row.state == LANDED
            else f"{line}  {plural(row.changes, 'change')}" + f"  (id {row.id})" * is_ambiguous
        )
    if more := len(rows) - len(shown):
        yield f"  and {more:,} more that landed"
    if not rows:
        yield "No branches. With branches.follow on, one begins at the first write on a git branch."


def _list(project: Project) -> Output:
    """List the memory's branches: open, abandoned and landed.

    Example: knowl branch list
    """
    rows = standing.list_branches(project)
    return Output(rows, _row_lines(rows))


def _delete(project: Project, name: Name) -> Output:
    """Drop a branch and what was written on it, for the whole team.

    Example: knowl branch delete try-redis
    """
    row = managing.delete_branch(project, name)
    said = f"Deleted the branch {safe(row.name)}, with {plural(row.changes, 'change')}."
    return Output(row, [f"{said} `knowl undo` brings it back."])


BRANCH = {
    "help": "List and delete the memory's branches.\n\nExample: knowl branch list",
    "list": _list,
    "delete": _delete,
}


def merge(project: Project, name: Name, dry_run: DryRun = False) -> Output:
    """Land a branch on main now. A sync does that by itself once the branch's code is merged.

    Example: knowl merge try-redis
    """
    landed = managing.merge_branch(project, name, dry_run=dry_run)
    return Output(landed, landed_lines(landed, "Would land" if dry_run else "Landed"))
