"""review."""

import sys
from typing import Annotated, Literal

import typer

from knowlvcs.app.review import by_name, queue
from knowlvcs.app.terms import Project
from knowlvcs.cli.invocation import Output
from knowlvcs.cli.options import AsJson, argument, option
from knowlvcs.cli.render import terminal
from knowlvcs.cli.render.queue import decided_lines, queue_lines
from knowlvcs.errors import KnowlError


def _decide(project: Project, decision: str, names: list[str] | None) -> Output:
    decisions = {"accept": by_name.accept, "reject": by_name.reject, "keep": by_name.keep}[decision](
        project, names
    )
    if refused := decisions.refused:
        causes = "\n".join(dict.fromkeys(error.cause for error in refused))
        error = KnowlError(causes, refused[0].hint)
        if not decisions.done:
            raise error
        return Output(decisions.done, decided_lines(decisions.done), error=error)
    return Output(decisions.done, decided_lines(decisions.done))


def review(
    project: Project,
    decision: Annotated[
        Literal["accept", "reject", "keep"] | None,
        argument("[accept|reject|keep]", "Decide without being asked."),
    ] = None,
    names: Annotated[
        list[str] | None, argument("[ID]...", "Proposals, or with keep, pairs of duplicates that both stay.")
    ] = None,
    every: Annotated[bool, option("--all", "Accept or reject every proposal.")] = False,
    only_list: Annotated[bool, option("--list", "Only list them, even on a terminal.")] = False,
    patch: Annotated[bool, option("--patch", "-p", "List them, each in full.")] = False,
    as_json: AsJson = False,
) -> Output | None:
    """Go through all that needs a person: proposals, conflicts, duplicates, changed code, held commits and the like.

    Examples:
      knowl review
      knowl review accept 4aa5 91c0
      knowl review reject --all
    """
    if decision and (only_list or patch):
        raise typer.BadParameter(f"{decision} lists nothing, so it takes neither --list nor --patch.")
    if decision == "keep" and (every or not names):
        raise typer.BadParameter("Give keep the ids of some pairs.")
    if decision and bool(names) == every:
        raise typer.BadParameter(f"Give {decision} either some ids or --all.")
    if every and not decision:
        raise typer.BadParameter("--all goes with accept or reject.")
    if decision:
        return _decide(project, decision, names or None)
    if terminal.is_terminal() and sys.stdin.isatty() and not (only_list or patch or as_json):
        from knowlvcs.cli.commands.review.walk import walk

        walk(project)
        return None
    by_name.note_shown(project, entries := queue.entries(project))
    return Output(entries, queue_lines(entries, in_full=patch))
