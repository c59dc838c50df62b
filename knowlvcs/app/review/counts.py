"""How many entries of each kind the queue has. The counts are stored, since a hook has no time to make them."""

from collections.abc import Mapping
from contextlib import suppress

from knowlvcs.projections.indexes import with_index
from knowlvcs.projections.search.broken_rules import broken_in
from knowlvcs.store.branches.listing import ABANDONED, BranchList
from knowlvcs.store.inbox.grouping import grouped
from knowlvcs.store.local.hook_files import (
    HELD_FOLDER,
    WAITING_FILE,
    WAITING_KINDS,
    append_line,
    read_waiting,
)
from knowlvcs.store.project import Project

# In a larger memory, only `review` itself takes the time to look for duplicates and changed citations.
_SMALL = 1000


def store(project: Project, counts: Mapping[str, int]) -> None:
    waiting = {kind: count for kind, count in counts.items() if count}
    if waiting != read_waiting(str(project.folder)):
        with suppress(OSError):  # A store that can only be read still has a queue.
            append_line(str(project.folder / WAITING_FILE), [waiting], afresh=True)


def recount(project: Project, *, thorough: bool = True) -> dict[str, int]:
    """The counts by kind. Those that take long are as they were stored, unless it is `thorough` and they are few."""
    counts = dict.fromkeys(WAITING_KINDS, 0) | read_waiting(str(project.folder))
    items, counts["conflict"] = with_index(
        project,
        lambda index: (sum(row[-1] for row in index.tally()), index.conflict_count() + len(broken_in(index))),
    )
    with project.read() as view:
        counts["proposal"] = len(grouped(view))
        counts["branch"] = sum(
            one.state == ABANDONED or one.seems_gone for one in BranchList.of(view.txn).kept()
        )
    counts["held"] = len(list(project.folder.glob(f"{HELD_FOLDER}/*.json")))
    if thorough and items <= _SMALL:
        from knowlvcs.app.review.citations import list_citations
        from knowlvcs.projections.duplicates.finding import duplicates_in
        from knowlvcs.projections.vectors.models import may_be_on

        counts["citation"] = len(list_citations(project))
        if not may_be_on(project):  # With vectors it would have to load the model.
            with project.read() as view:
                counts["duplicate"] = len(duplicates_in(project, view))
    store(project, counts)
    return counts
