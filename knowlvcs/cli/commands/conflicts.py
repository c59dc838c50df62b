"""conflicts and resolve."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal

import typer

from knowlvcs.app import conflicts as conflicting
from knowlvcs.app.conflicts import BrokenRule, Conflict
from knowlvcs.cli.options import AsJson, open_project, show
from knowlvcs.cli.render.items import spelled, who
from knowlvcs.cli.render.terminal import paint, safe, safe_lines, when


def _value_lines(field: str, value: Any) -> list[str]:
    if field == "exists":
        return ["kept" if value else "deleted"]
    if field == "package":
        parts = (
            [f"==> {safe(path)} <==", *safe_lines("(binary)" if text is None else text.rstrip("\n"))]
            for path, text in value["differing"].items()
        )
        return [line for part in parts for line in part] or ["(only the files that both sides have)"]
    return ["(none)"] if value is None else safe_lines(spelled(value))


def _lines(entries: list[Conflict | BrokenRule]) -> Iterator[str]:
    for entry in entries:
        if isinstance(entry, BrokenRule):
            yield paint(safe(entry.problem), "red")
            yield f"  One way out: {safe(str(entry.fix).strip('`'))}"
        else:
            name = safe(entry.title or entry.kind)
            yield f"{paint(safe(entry.id), 'yellow')} {name}: {paint(safe(entry.field), 'bold')}"
            for side, write in [
                ("current", entry.current),
                *(("other", other) for other in entry.others),
            ]:
                heading = paint(f"{side:<7}", "green" if side == "current" else "red")
                written = f"{when(write.time)} UTC  {who(write)}"
                yield f"  {heading}  {paint(written, 'dim')}"
                yield from (f"      {line}" for line in _value_lines(entry.field, write.value))
        yield ""
    if any(isinstance(entry, Conflict) for entry in entries):
        yield "End one with `knowl resolve ID --keep current|other`, or by changing the field."
    elif not entries:
        yield "No conflicts."


def conflicts(as_json: AsJson = False) -> None:
    """List what two machines changed at once, with both values, and any rule that a merge broke.

    Example: knowl conflicts
    """
    with open_project() as project:
        entries = conflicting.list_conflicts(project)
    show(as_json, entries, _lines(entries))


def resolve(
    name: Annotated[str, typer.Argument(metavar="ID", help="An item's id, or a skill's name.")],
    keep: Annotated[Literal["current", "other"], typer.Option(help="Which value stays.")],
    field: Annotated[str | None, typer.Option(help="Only this field, not all that are in conflict.")] = None,
    as_json: AsJson = False,
) -> None:
    """End a conflict by choosing one side.

    Example: knowl resolve 4aa5 --keep other
    """
    with open_project() as project:
        report = conflicting.resolve(project, name, keep, field)
    lines = [safe(f"Resolved {report.id}: kept the {keep} {', '.join(report.kept)}")]
    if report.remaining:
        lines.append(safe(f"Still in conflict: {', '.join(report.remaining)}"))
    show(as_json, report, lines)
