"""restore, revert and undo."""

from msgspec import structs

from knowlvcs.app.writing import writing
from knowlvcs.history import reverting, rewind
from knowlvcs.history import undo as undoing
from knowlvcs.history.rewind import Restored, TakenBack
from knowlvcs.projections.indexes import with_index
from knowlvcs.projections.search.broken_rules import broken_in
from knowlvcs.refs.names import SHARED_HISTORY, History
from knowlvcs.store.project import Project

__all__ = ["TakenBack"]


def restore(project: Project, name: str, at: str | None = None) -> Restored:
    with writing(project, "restore") as write:
        return rewind.restore(write, write.find_item_or_skill(name), at)


def revert(
    project: Project,
    revision: str | None = None,
    history: History = SHARED_HISTORY,
    *,
    session: str | None = None,
    author: str | None = None,
    since: str | None = None,
    dry_run: bool = False,
    with_text: bool = False,
) -> TakenBack:
    """Take back one commit, or in one commit all those that meet what is given. `revision` may be `A..B`.

    Without one, each branch that has such commits gets a commit too, unless the project was opened on one branch.
    """
    choice = reverting.Choice(revision, session, author, since, with_text)
    if revision is None and history.travels:
        with writing(project.on_main(), "revert", dry_run=dry_run) as write:
            return reverting.revert_everywhere(write, choice, project.host.branch)
    with writing(project, "revert", dry_run=dry_run) as write:
        return reverting.revert(write, write.open(history), choice)


def undo(project: Project, only: History | None = None, entry: int | None = None) -> TakenBack:
    with writing(project, "undo") as write:
        outcome = undoing.undo(write, only, entry)
    return structs.replace(outcome, broken=with_index(project, broken_in) or None)
