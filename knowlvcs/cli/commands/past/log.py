"""log."""

from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import Annotated

from knowlvcs.app.past import log as logs
from knowlvcs.app.past.log import LogEntry, Selection
from knowlvcs.app.terms import VERIFIED, History, Project, history_for
from knowlvcs.cli.invocation import Output
from knowlvcs.cli.options import AsJson, Limit, Patch, Private, Session, argument, option
from knowlvcs.cli.render import terminal
from knowlvcs.cli.render.graph import Graph
from knowlvcs.cli.render.items import change_line, origin_lines, signature_label, when_and_who
from knowlvcs.cli.render.terminal import commit_label, paint, safe
from knowlvcs.cli.render.wrapping import wrap_all
from knowlvcs.plurals import plural

# Operations whose changes say all that there is to say.
_PLAIN = ("store", "decide", "update", "edit", "supersede", "forget", "restore", "skill add", "skill remove")


def _refs(entry: LogEntry) -> str:
    return f" ({safe(', '.join(entry.refs))})" if entry.refs else ""


def _operation(commit: LogEntry) -> str:
    return safe(" ".join(filter(None, (commit.operation, commit.landed, (commit.target or "")[:12]))))


def _one_line(entry: LogEntry, used: int) -> list[str]:
    refs, count = _refs(entry), entry.total
    if entry.changes and (count == 1 or entry.operation in _PLAIN):
        before = "" if entry.operation in _PLAIN else f"{_operation(entry)}: "
        first = entry.changes[0]
        # A bare "edited" means the content.
        named = first.action == "edited" and first.fields != ["content"]
        after = f" ({safe(', '.join(first.fields))})" if named else ""
        after += f" and {count - 1:,} more" if count > 1 else ""
        used += 13 + len(refs) + len(before) + len(after)
        what = before + change_line(first, used, with_id=False) + paint(after, "dim")
    else:
        what = _operation(entry) + (f": {plural(count, 'change')}" if count else "")
    doubt = f"  [{signature_label(entry)}]" if entry.signature not in (None, VERIFIED) else ""
    return [f"{commit_label(entry.id)}{paint(refs, 'green', 'bold')} {what}{doubt}"]


def _heading(entry: LogEntry) -> list[str]:
    name = commit_label(entry.id) + paint(_refs(entry), "green", "bold")
    sides = f" of {' and '.join(parent[:12] for parent in entry.parents)}" if len(entry.parents) > 1 else ""
    title = f"{name} {paint(_operation(entry), 'bold')}{sides}"
    return [title, paint(when_and_who(entry).rstrip(), "dim"), *origin_lines(entry)]


def _summary(entry: LogEntry, used: int) -> Iterator[str]:
    yield from (f"  {change_line(change, used + 2)}" for change in entry.changes or ())
    if (more := entry.total - len(entry.changes or ())) > 0:
        yield paint(f"  and {plural(more, 'more change')}", "dim")


def _entry_lines(entry: LogEntry, used: int, oneline: bool, patches: bool) -> Iterator[str]:
    yield from wrap_all(_one_line(entry, used) if oneline else _heading(entry), used)
    if patches:
        from knowlvcs.cli.render.patches import patch_lines

        yield from (f"  {line}" for change in entry.changes or () for line in patch_lines(change, used + 2))
    elif not oneline:
        yield from wrap_all(_summary(entry, used), used)
    if not oneline:
        yield ""


def _graph_lines(
    commits: Iterator[tuple[bytes, Sequence[bytes], LogEntry | None]],
    limit: int | None,
    oneline: bool,
    patches: bool,
) -> Iterator[str]:
    graph, shown = Graph(), 0
    while shown != limit and (found := next(commits, None)):
        commit, parents, entry = found
        if entry:
            shown += 1
            yield from graph.rows(commit, parents, _entry_lines(entry, graph.width(commit), oneline, patches))
        else:
            graph.pass_over(commit, parents)


def commit_output(project: Project, revision: str, history: History) -> Output:
    entry = logs.commit(project, revision, history)
    return Output(entry, _entry_lines(entry, 0, False, True))


def log(
    project: Project,
    revisions: Annotated[str | None, argument("[REV|A..B]", "Where to start, or a range.")] = None,
    item: Annotated[str | None, option("Only changes to this item or skill.", metavar="ID")] = None,
    limit: Limit = None,
    since: Annotated[
        str | None, option("Only commits made then or later: a date, or '3 days ago'.", metavar="DATE")
    ] = None,
    until: Annotated[str | None, option("Only commits made by then.", metavar="DATE")] = None,
    author: Annotated[
        str | None, option("Only where author, machine or client has this.", metavar="TEXT")
    ] = None,
    session: Session = None,
    grep: Annotated[
        str | None, option("Only changes to items with this text, in any case.", metavar="TEXT")
    ] = None,
    oneline: Annotated[bool, option("--oneline", "One line for each commit.")] = False,
    graph: Annotated[bool, option("--graph", "Draw how histories split and merge.")] = False,
    patches: Patch = False,
    private: Private = False,
    as_json: AsJson = False,
) -> None:
    """Show who changed what, newest first.

    Example: knowl log --graph --oneline -n 20
    """
    selection = Selection(revisions, since, until, author, grep, patches, session)
    entries = islice(logs.log(project, selection, item, history_for(private)), limit)
    if as_json:
        terminal.print_json_array(entries)
        return
    if graph:
        lines = _graph_lines(
            logs.graph(project, selection, item, history_for(private)), limit, oneline, patches
        )
    else:
        lines = (line for entry in entries for line in _entry_lines(entry, 0, oneline, patches))
    if (first := next(lines, None)) is None:
        terminal.warn("No commits match.")
    else:
        terminal.page(chain([first], lines))
