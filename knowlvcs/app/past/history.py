"""diff, blame, timeline, reflog and cat."""

from collections.abc import Iterator
from itertools import islice

from knowlvcs.history import blame as blaming
from knowlvcs.history import timeline as timelines
from knowlvcs.history.blame import Attributed
from knowlvcs.history.diff import patches
from knowlvcs.history.log import Log, LogEntry, Selection
from knowlvcs.history.objects import StoredObject, describe_object
from knowlvcs.history.past import state_at
from knowlvcs.history.timeline import commits_by_assertion
from knowlvcs.knowledge.assertions import Assertion
from knowlvcs.knowledge.changes import Summary
from knowlvcs.knowledge.keys import ITEMS
from knowlvcs.objects.commit import read_commit
from knowlvcs.refs.names import SHARED_HISTORY, History, Move
from knowlvcs.refs.revisions import moves_of, short_ref, split_range
from knowlvcs.store.project import Project

__all__ = ["Assertion", "Attributed", "Move", "short_ref"]


def diff(
    project: Project,
    start: str | None,
    end: str | None,
    item: str | None = None,
    history: History = SHARED_HISTORY,
) -> Iterator[Summary]:
    """The changes from `start` to `end` or the head. With neither, the last change, of `item` if given."""
    if start is not None and end is None and ".." in start:
        start, end = split_range(start)
    with project.read() as view:
        opened, key = view.narrowed(item, history)
        if start is None and key is not None:
            for last in islice(Log(project, opened, key, Selection(patches=True)), 1):
                yield from last.changes or ()
            return
        if start is None and opened.head and read_commit(view.txn, opened.head).parents:
            start = "HEAD~1"
        old = opened.state_at(None) if start is None else state_at(project, opened, start, key or ITEMS)
        yield from patches(
            old, opened.state if end is None else state_at(project, opened, end, key or ITEMS), key
        )


def blame(project: Project, name: str) -> list[Attributed]:
    with project.read() as view:
        return blaming.blame(project, view.find_item_or_skill(name))


def timeline(project: Project, item_id: str) -> list[Assertion]:
    with project.read() as view:
        located = view.find(item_id, forgotten=True)
        return timelines.timeline(project, located.history, located.key, located.record)


def timeline_commits(project: Project, item_id: str) -> dict[str, LogEntry]:
    """The commit behind each assertion that was not imported, by the assertion's id."""
    with project.read() as view:
        commits = commits_by_assertion(project, view.find(item_id, forgotten=True))
    return {assertion: LogEntry.of(commit) for assertion, commit in commits.items()}


def reflog(project: Project, ref: str | None, history: History = SHARED_HISTORY) -> Iterator[Move]:
    with project.read() as view:
        yield from moves_of(view.txn, ref, history)


def cat(project: Project, name: str) -> StoredObject:
    with project.read() as view:
        return describe_object(view, name)
