"""check."""

from collections import Counter
from collections.abc import Iterator
from typing import Annotated, Literal

import typer

from knowlvcs.app import checking
from knowlvcs.app.checking import STATES, Checked
from knowlvcs.app.terms import Project
from knowlvcs.cli.invocation import Output
from knowlvcs.cli.options import AsJson, option
from knowlvcs.cli.render.citations import annotations, next_steps, verdict_lines
from knowlvcs.cli.render.terminal import id_label, paint, safe
from knowlvcs.plurals import plural


def _summary(checked: list[Checked], since: str | None) -> str:
    if not checked and since:
        return f"No item cites or names a file that has changed since {safe(since)}."
    if not checked:
        return "No active item cites code or names a path. `knowl update ID --cite PATH:A-B` anchors one."
    counts = Counter(item.state for item in checked)
    states = ", ".join(f"{counts[state]:,} {state}" for state in STATES if counts[state])
    return f"Checked {plural(len(checked), 'item')}: {states}."


def _lines(checked: list[Checked]) -> Iterator[str]:
    for item in checked:
        if item.state != "intact":
            yield f"{id_label(item.id)} {safe(item.title)}{paint(' [private]' * item.local, 'dim')}"
            shown = (verdict for verdict in item.citations if verdict.state != "intact")
            yield from (f"  {line}" for verdict in shown for line in verdict_lines(verdict))
            yield from (f"  {step}" for step in next_steps(item.id, item.citations))
            yield ""


def check(
    project: Project,
    since: Annotated[
        str | None,
        option("Only files that this branch has touched since it left that revision.", metavar="CODE_REV"),
    ] = None,
    form: Annotated[
        Literal["text", "github"], option("--format", "github prints annotations for GitHub Actions.")
    ] = "text",
    as_json: AsJson = False,
) -> Output:
    """Compare cited code with the working tree. Exit 1 if any has changed or is gone.

    Example: knowl check --since origin/main
    """
    if as_json and form == "github":
        raise typer.BadParameter("Give --json or --format github, not both.")
    checked = checking.check(project, since, titled=as_json)

    def lines() -> Iterator[str]:
        yield from _lines(checked) if form == "text" else ()
        yield from (line for item in checked if form == "github" for line in annotations(item, folder))
        yield _summary(checked, since)

    folder = checking.folder_in_repository(project)
    return Output(checked, lines(), failed=not all(item.holds for item in checked))
