"""log. Commits are read as they are asked for, so a pager's first screen does not wait for the rest."""

from collections.abc import Iterator, Sequence

from msgspec import structs

from knowlvcs.errors import NotFoundError
from knowlvcs.hints import see
from knowlvcs.history.log import Log, LogEntry, Selection
from knowlvcs.refs.names import SHARED_HISTORY, History
from knowlvcs.store.project import Project

__all__ = ["LogEntry", "Selection"]


def log(
    project: Project, selection: Selection, item: str | None = None, history: History = SHARED_HISTORY
) -> Iterator[LogEntry]:
    """The selected commits, newest first. With `item`, only those that change that item or skill.

    A session's commits are found on every open branch, unless the project was opened on one.
    """
    if selection.session and item is None and not project.host.branch:
        selection = structs.replace(selection, branches=True)
    with project.read() as view:
        yield from Log(project, *view.narrowed(item, history), selection)


def graph(
    project: Project, selection: Selection, item: str | None = None, history: History = SHARED_HISTORY
) -> Iterator[tuple[bytes, Sequence[bytes], LogEntry | None]]:
    """Every commit in the range, with its parents there, and its entry if it is selected.

    With no range and no item, that takes in every open branch.
    """
    selection = structs.replace(selection, branches=item is None)
    with project.read() as view:
        yield from Log(project, *view.narrowed(item, history), selection).with_passed_over()


def commit(project: Project, revision: str, history: History = SHARED_HISTORY) -> LogEntry:
    for entry in log(project, Selection(revision, patches=True), None, history):
        return entry
    raise NotFoundError(f"There is no commit at {revision}.", see("log"))
