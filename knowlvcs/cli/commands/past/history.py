"""diff, blame, timeline, reflog and cat."""

from collections.abc import Iterator
from itertools import islice
from typing import Annotated, Literal

import typer
from msgspec import structs

from knowlvcs.app.past import history
from knowlvcs.app.past.history import Assertion, Attributed, Move, short_ref
from knowlvcs.app.past.log import LogEntry
from knowlvcs.app.terms import Project, Summary, history_for
from knowlvcs.cli.invocation import Output
from knowlvcs.cli.options import AsJson, ItemArgument, Limit, Private, argument, option
from knowlvcs.cli.render import terminal
from knowlvcs.cli.render.items import change_line, origin_lines, spelled, when_and_who, who
from knowlvcs.cli.render.patches import patch_lines
from knowlvcs.cli.render.terminal import commit_label, fit, paint, safe, safe_lines, when
from knowlvcs.cli.render.wrapping import wrap, wrap_all
from knowlvcs.plurals import plural


def _stat_lines(changes: Iterator[Summary]) -> Iterator[str]:
    total = 0
    for change in changes:
        total += 1
        yield from wrap(change_line(change))
    yield plural(total, "change")


def _diff_lines(changes: Iterator[Summary]) -> Iterator[str]:
    total = 0
    for total, change in enumerate(changes, 1):
        if total > 1:
            yield ""
        yield from patch_lines(change)
    if not total:
        terminal.warn("No differences.")


def diff(
    project: Project,
    start: Annotated[str | None, argument("[A]", "By default, the commit before the last.")] = None,
    end: Annotated[str | None, argument("[B]", "By default, HEAD.")] = None,
    item: Annotated[
        str | None, option("Only this item or skill. By default, its last change.", metavar="ID")
    ] = None,
    stat: Annotated[bool, option("--stat", "Name the changed items and fields, without their text.")] = False,
    form: Annotated[
        Literal["text", "markdown"], option("--format", "markdown is fit to paste in a pull request.")
    ] = "text",
    private: Private = False,
    as_json: AsJson = False,
) -> None:
    """Show what changed between two revisions, word by word.

    Example: knowl diff 2026-03-01 HEAD
    """
    if as_json and form != "text":
        raise typer.BadParameter("Choose one of --json and --format.")
    changes = history.diff(project, start, end, item, history_for(private))
    if as_json:
        terminal.print_json_array(
            structs.replace(change, diff=None) if stat else change for change in changes
        )
    elif form == "markdown":
        from knowlvcs.cli.render.markdown import markdown_lines

        terminal.page(markdown_lines(changes, stat=stat))
    else:
        terminal.page(_stat_lines(changes) if stat else _diff_lines(changes))


def _blame_lines(rows: list[Attributed]) -> Iterator[str]:
    by_commit: dict[str | None, list[Attributed]] = {}
    for row in sorted(rows, key=lambda row: row.time, reverse=True):
        by_commit.setdefault(row.commit, []).append(row)
    for commit, (first, *rest) in by_commit.items():
        name = commit_label(commit or "unknown")
        yield from wrap(
            f"{name} {safe(first.operation or '')}  {paint(when_and_who(first), 'dim')}", indent=13
        )
        yield from wrap_all(" " * 13 + line for line in origin_lines(first))
        for row in (first, *rest):
            value = "(none)" if row.value is None else " ".join(spelled(row.value).split())
            field = safe(row.field).ljust(13)
            yield f"  {paint(field, 'cyan')} {fit(safe(value), len(field) + 3)}"


def blame(project: Project, item_id: ItemArgument) -> Output:
    """Show which commit, and who, wrote each field of an item.

    Example: knowl blame 4aa5
    """
    rows = history.blame(project, item_id)
    return Output(rows, _blame_lines(rows))


def _timeline_lines(assertions: list[Assertion], commits: dict[str, LogEntry]) -> Iterator[str]:
    for assertion in assertions:
        period = (
            f"{when(assertion.valid_from)} to {when(assertion.valid_to) if assertion.valid_to else 'now'}"
        )
        commit = commits.get(assertion.id)
        source = f"{commit.id[:12]} {who(commit)}" if commit else "imported"
        facts = f"confidence {assertion.confidence:g}, {source}"
        yield from wrap(f"{paint(period, 'yellow')}  {paint(facts, 'dim')}", indent=2)
        yield from wrap_all(f"    {line}" for line in safe_lines(assertion.content))


def timeline(project: Project, item_id: ItemArgument, as_json: AsJson = False) -> Output:
    """Show what an item has said over time, newest first, from before its import too.

    Example: knowl timeline 4aa5
    """
    assertions = history.timeline(project, item_id)
    commits = history.timeline_commits(project, item_id) if terminal.is_terminal() and not as_json else {}
    return Output(assertions, _timeline_lines(assertions, commits), json_if_piped=True)


def _move_line(move: Move) -> str:
    old, new = ((oid or "-")[:12].ljust(12) for oid in (move.old, move.new))
    what = safe(f"{short_ref(move.ref)}: {move.operation}" + (f" of {move.undoes}" if move.undoes else ""))
    return f"{move.number:>4} {paint(when(move.time), 'dim')} {old} {paint(new, 'yellow')} {what}"


def reflog(
    project: Project,
    ref: Annotated[str | None, argument("[REF]", "Only this ref, such as main or origin/main.")] = None,
    limit: Limit = None,
    private: Private = False,
    as_json: AsJson = False,
) -> None:
    """List every move of a ref on this machine, newest first.

    Example: knowl reflog main -n 10
    """
    moves = islice(history.reflog(project, ref, history_for(private)), limit)
    if as_json:
        terminal.print_json_array(map(structs.asdict, moves))
    else:
        terminal.page(wrap_all(map(_move_line, moves), indent=5))


def cat(
    project: Project,
    name: Annotated[str, argument("OBJECT", "An object id, an item id, a tree key or a revision.")],
) -> None:
    """Print a stored object, always as JSON: its kind, links and body.

    Example: knowl cat HEAD
    """
    terminal.print_json(history.cat(project, name).to_json())
