"""conflicts and resolve."""

from collections.abc import Iterator
from functools import partial
from typing import Annotated, Literal

import typer
from msgspec import structs

from knowlvcs.app import conflicts as conflicting
from knowlvcs.app.conflicts import BrokenRule, Conflict, Resolved
from knowlvcs.app.terms import Project
from knowlvcs.cli.invocation import Output
from knowlvcs.cli.options import AllowSecret, ItemOrSkill, option
from knowlvcs.cli.render.conflicts import conflict_lines
from knowlvcs.cli.render.terminal import safe


def _listing(entries: list[Conflict | BrokenRule]) -> Iterator[str]:
    for entry in entries:
        yield from conflict_lines(entry)
        yield ""
    if any(isinstance(entry, Conflict) for entry in entries):
        yield "End one with `knowl resolve ID --keep current|other`, `--merge` or `--edit`, or by changing the field."
    elif not entries:
        yield "No conflicts."


def conflicts(project: Project) -> Output:
    """List what two machines changed at once, with both values, and any rule that a merge broke.

    Example: knowl conflicts
    """
    entries = conflicting.list_conflicts(project)
    return Output(entries, _listing(entries))


def resolve_in_editor(project: Project, name: str, field: str | None, allow_secret: bool = False) -> Resolved:
    from knowlvcs.cli.commands.items.editor import edit_text

    reports = [
        edit_text(marked.text, partial(conflicting.resolve_with, project, marked, allow_secret=allow_secret))
        for marked in conflicting.marked_texts(project, name, field)
    ]
    return structs.replace(
        reports[-1], kept={name: text for one in reports for name, text in one.kept.items()}
    )


def resolve(
    project: Project,
    name: ItemOrSkill,
    keep: Annotated[Literal["current", "other"] | None, option("Which value stays.")] = None,
    merge: Annotated[bool, option("--merge", "Merge two edits of a text, line by line.")] = False,
    edit: Annotated[bool, option("--edit", "Open both edits in $EDITOR, with markers.")] = False,
    field: Annotated[str | None, option("Only this field, not all that are in conflict.")] = None,
    allow_secret: AllowSecret = False,
) -> Output:
    """End a conflict by choosing one side, or by merging the two.

    Example: knowl resolve 4aa5 --keep other
    """
    if bool(keep) + merge + edit != 1:
        raise typer.BadParameter("Give one of --keep, --merge and --edit.")
    if allow_secret and not edit:
        raise typer.BadParameter("--allow-secret needs --edit.")
    if edit:
        report = resolve_in_editor(project, name, field, allow_secret)
    else:
        report = conflicting.resolve(project, name, keep or "merge", field)
    how = f"kept the {keep}" if keep else "merged the"
    lines = [safe(f"Resolved {report.id}: {how} {', '.join(report.kept)}")]
    if report.remaining:
        lines.append(safe(f"Still in conflict: {', '.join(report.remaining)}"))
    return Output(report, lines)
