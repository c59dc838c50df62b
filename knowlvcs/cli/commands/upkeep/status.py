"""status."""

from collections.abc import Iterator
from itertools import chain

from knowlvcs.app import status as standing
from knowlvcs.app.status import BranchStatus, Status
from knowlvcs.app.terms import Project
from knowlvcs.cli.invocation import Output
from knowlvcs.cli.render.terminal import commit_label, paint, safe
from knowlvcs.plurals import plural


def _counts(counts: dict[str, int]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in sorted(counts.items(), key=lambda pair: -pair[1]))


def _branch_lines(state: BranchStatus) -> Iterator[str]:
    if state.current is None:
        yield "On main, since git's HEAD is detached"
    elif state.current == "main":
        yield "On main"
    else:
        yield f"On the branch {paint(safe(state.current), 'bold')}, with {plural(state.changes, 'change')} to land"
    if state.open or state.abandoned:
        yield f"Branches: {state.open:,} open" + f", {state.abandoned:,} abandoned" * bool(state.abandoned)


def _status_lines(state: Status) -> Iterator[str]:
    yield f"Memory of {paint(safe(state.root), 'bold')}"
    yield f"At commit {commit_label(state.head)}" if state.head else "No commits yet"
    if state.branches:
        yield from _branch_lines(state.branches)
    private = f" ({state.private:,} private)" if state.private else ""
    yield f"{plural(state.items, 'item')}{private}, {plural(state.skills, 'skill')}"
    if state.items:
        yield f"  {_counts(state.by_status)}"
        yield f"  {_counts(state.by_category)}"
    for remote in state.remotes:
        name, ahead, behind = safe(remote.name), remote.ahead, remote.behind
        if ahead is None or behind is None:
            yield f"{name}: nothing exchanged yet"
        else:
            level = "up to date" + ", apart from what is held" * bool(state.review.get("held"))
            yield f"{name}: {ahead:,} ahead, {behind:,} behind" if ahead or behind else f"{name}: {level}"
    if state.auto_sync:
        line = safe(state.auto_sync.line())
        yield paint(line, "yellow") if state.auto_sync.failure else line
    if state.conflicts:
        yield paint(f"{plural(state.conflicts, 'open conflict')}: see `knowl conflicts`", "red")
    if state.waiting:
        yield paint(f"{state.waiting}: see `knowl review`", "yellow")
    if state.holds_erased:
        yield paint("An erased item's bytes are still here: run `knowl gc --apply`", "yellow")
    if state.update:
        yield paint(safe(state.update.line()), "yellow")


def status(project: Project) -> Output:
    """Show what the store holds, and how it stood against each remote at the last contact.

    Example: knowl status
    """
    state = standing.status(project)
    if not state.review.get("held"):
        return Output(state, _status_lines(state))
    from knowlvcs.app.trust.held import list_held, note_shown
    from knowlvcs.cli.render.queue import queue_lines

    note_shown(project, held := list_held(project))
    return Output(
        {**state.to_json(), "held": held}, chain(_status_lines(state), queue_lines(held) if held else ())
    )
