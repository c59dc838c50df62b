"""log."""

from collections.abc import Iterator
from itertools import chain, islice
from typing import Annotated, Any

import typer

from knowlvcs.cli import terminal
from knowlvcs.cli.common import Json, Limit, Patch, Private, open_project
from knowlvcs.cli.graph import Graph
from knowlvcs.cli.items import change_line, who
from knowlvcs.cli.terminal import paint, plural, safe, when
from knowlvcs.cli.wrapping import wrap_all
from knowlvcs.errors import NotFoundError
from knowlvcs.objects.commit import Commit
from knowlvcs.objects.envelope import short
from knowlvcs.store.log import Log, LogEntry, Selection, commit_json
from knowlvcs.store.project import Project

# Operations whose changes say all that there is to say.
_PLAIN = ("store", "decide", "update", "edit", "supersede", "forget", "restore", "skill add", "skill remove")


def _refs(entry: LogEntry) -> str:
    return f" ({safe(', '.join(entry.refs))})" if entry.refs else ""


def _operation(commit: Commit) -> str:
    return safe(commit.operation + (f" {commit.target[:12]}" if commit.target else ""))


def _one_line(entry: LogEntry, used: int) -> list[str]:
    commit, refs = entry.commit, _refs(entry)
    count = entry.total
    if entry.changes and (count == 1 or commit.operation in _PLAIN):
        before = "" if commit.operation in _PLAIN else f"{_operation(commit)}: "
        first = entry.changes[0]
        # A bare "edited" means the content.
        named = first.action == "edited" and first.fields != ["content"]
        after = f" ({safe(', '.join(first.fields))})" if named else ""
        after += f" and {count - 1:,} more" if count > 1 else ""
        used += 13 + len(refs) + len(before) + len(after)
        what = before + change_line(first.to_json(), used, with_id=False) + paint(after, "dim")
    else:
        what = _operation(commit) + (f": {plural(count, 'change')}" if count else "")
    return [f"{paint(short(commit.id), 'yellow')}{paint(refs, 'green', 'bold')} {what}"]


def _heading(entry: LogEntry) -> list[str]:
    commit = entry.commit
    name = paint(short(commit.id), "yellow") + paint(_refs(entry), "green", "bold")
    written = f"{when(commit.time)} UTC  {who(commit_json(commit))}".rstrip()
    sides = f" of {' and '.join(map(short, commit.parents))}" if commit.is_merge else ""
    return [f"{name} {paint(_operation(commit), 'bold')}{sides}", paint(written, "dim")]


def _summary(entry: LogEntry, used: int) -> Iterator[str]:
    yield from (f"  {change_line(change.to_json(), used + 2)}" for change in entry.changes)
    if (more := entry.total - len(entry.changes)) > 0:
        yield paint(f"  and {plural(more, 'more change')}", "dim")


def _patches(selected: Log, entry: LogEntry) -> Iterator[dict[str, Any]]:
    from knowlvcs.store.diff import patch

    return (patch(selected.history.txn, step) for step in selected.steps(entry.commit))


def _entry_lines(selected: Log, entry: LogEntry, used: int, oneline: bool, patches: bool) -> Iterator[str]:
    yield from wrap_all(_one_line(entry, used) if oneline else _heading(entry), used)
    if patches:
        from knowlvcs.cli.patches import patch_lines

        yield from (
            f"  {line}" for change in _patches(selected, entry) for line in patch_lines(change, used + 2)
        )
    elif not oneline:
        yield from wrap_all(_summary(entry, used), used)
    if not oneline:
        yield ""


def _graph_lines(selected: Log, limit: int | None, oneline: bool, patches: bool) -> Iterator[str]:
    graph = Graph()
    commits = selected.with_passed_over()
    shown = 0
    while shown != limit and (found := next(commits, None)):
        commit, parents, entry = found
        if entry:
            shown += 1
            lines = _entry_lines(selected, entry, graph.width(commit.id), oneline, patches)
            yield from graph.rows(commit.id, parents, lines)
        else:
            graph.pass_over(commit.id, parents)


def _json(selected: Log, entry: LogEntry, patches: bool) -> dict[str, Any]:
    return entry.to_json() | ({"changes": list(_patches(selected, entry))} if patches else {})


def show_commit(project: Project, revision: str, private: bool, as_json: bool) -> None:
    with project.read() as views:
        selected = Log(project, views.history(private), Selection(revision))
        if not (entry := next(iter(selected), None)):
            raise NotFoundError(f"There is no commit at {revision}.", "See `knowl log`.")
        if as_json:
            terminal.print_json(_json(selected, entry, True))
        else:
            terminal.page(_entry_lines(selected, entry, 0, False, True))


def log(
    revisions: Annotated[
        str | None, typer.Argument(metavar="[REV|A..B]", help="Where to start, or a range.")
    ] = None,
    item: Annotated[
        str | None, typer.Option(metavar="ID", help="Only changes to this item or skill.")
    ] = None,
    limit: Limit = None,
    since: Annotated[
        str | None,
        typer.Option(metavar="DATE", help="Only commits made then or later: a date, or '3 days ago'."),
    ] = None,
    until: Annotated[str | None, typer.Option(metavar="DATE", help="Only commits made by then.")] = None,
    author: Annotated[
        str | None, typer.Option(metavar="TEXT", help="Only where author, machine or client has this.")
    ] = None,
    grep: Annotated[
        str | None, typer.Option(metavar="TEXT", help="Only changes to items with this text, in any case.")
    ] = None,
    oneline: Annotated[bool, typer.Option("--oneline", help="One line for each commit.")] = False,
    graph: Annotated[bool, typer.Option("--graph", help="Draw how histories split and merge.")] = False,
    patches: Patch = False,
    private: Private = False,
    as_json: Json = False,
) -> None:
    """Show who changed what, newest first.

    Example: knowl log --graph --oneline -n 20
    """
    with open_project() as project, project.read() as views:
        located = views.find_item_or_skill(item) if item is not None else None
        history = located.history if located and not private else views.history(private)
        selected = Log(
            project,
            history,
            Selection(revisions, located.key if located else None, since, until, author, grep),
        )
        if as_json:
            terminal.print_json_array(_json(selected, entry, patches) for entry in islice(selected, limit))
            return
        if graph:
            lines = _graph_lines(selected, limit, oneline, patches)
        else:
            entries = islice(selected, limit)
            lines = (line for entry in entries for line in _entry_lines(selected, entry, 0, oneline, patches))
        if (first := next(lines, None)) is None:
            terminal.warn("No commits match.")
        else:
            terminal.page(chain([first], lines))
