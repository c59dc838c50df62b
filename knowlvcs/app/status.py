"""status: what a project holds, what waits for a person, and how it stands with its remotes."""

from collections import Counter
from typing import TYPE_CHECKING

from knowlvcs.app.branches.standing import BranchStatus, branch_status
from knowlvcs.app.projects import warn_of_team_file
from knowlvcs.app.review.counts import recount
from knowlvcs.knowledge.edits import is_live
from knowlvcs.knowledge.keys import SKILLS
from knowlvcs.projections.indexes import with_index
from knowlvcs.refs.ancestry import compare
from knowlvcs.refs.names import HISTORIES, read_ref, remote_ref
from knowlvcs.results import Result
from knowlvcs.store.local.hook_files import waiting_in_words
from knowlvcs.store.project import ERASED_FILE, Project
from knowlvcs.store.settings.config import REMOTES_FILE, read_json_object
from knowlvcs.store.view import View
from knowlvcs.upkeep import updates

if TYPE_CHECKING:
    from knowlvcs.app.team.standing import AutoSync


__all__ = ["BranchStatus"]


class Standing(Result, frozen=True):
    """How main compared with a remote at the last contact. The counts are None before any exchange."""

    name: str
    ahead: int | None
    behind: int | None


class Status(Result, frozen=True):
    root: str
    store: str
    head: str | None
    items: int
    by_status: dict[str, int]
    by_category: dict[str, int]
    private: int
    skills: int
    conflicts: int
    remotes: list[Standing]
    update: updates.Update | None = None
    auto_sync: "AutoSync | None" = None
    review: dict[str, int] = {}
    branches: BranchStatus | None = None
    holds_erased: bool | None = None  # An erasure has come, and its bytes are not destroyed yet.

    @property
    def waiting(self) -> str:
        """The review queue's counts in words, less the conflicts."""
        return waiting_in_words(self.review | {"conflict": 0})


def _standing(view: View, name: str) -> Standing:
    if not (theirs := read_ref(view.txn, remote_ref(name))):
        return Standing(name, None, None)
    comparison = compare(view.txn, view.main.head, theirs)
    return Standing(name, comparison.ahead, comparison.behind)


def _sharing(project: Project) -> "tuple[list[str], AutoSync | None]":
    """The names of the remotes, and the state of the automatic sync, which is tried again if it failed."""
    if not (project.team.exists or any(key.startswith("sync.") for key in project.config.given)):
        return list(read_json_object(project.folder / REMOTES_FILE)), None
    from knowlvcs.app.team import auto_sync, standing
    from knowlvcs.exchange.remotes.addresses import list_remotes

    warn_of_team_file(project)
    found = list(list_remotes(project)), standing.automatic_sync(project)
    auto_sync.retry(project)
    return found


def status(project: Project) -> Status:
    names, automatic = _sharing(project)
    tally, waiting = with_index(project, lambda index: index.tally()), recount(project)
    by_status, by_category = Counter[str](), Counter[str]()
    for _, category, item_status, count in tally:
        by_status[item_status] += count
        by_category[category] += count
    with project.read() as view:
        head = next(iter(view.shared.tips), None)
        remotes = [_standing(view, name) for name in names]
        skills = sum(is_live(record) for _, record in view.shared.state.records(SKILLS))
    return Status(
        str(project.root),
        str(project.folder),
        head.hex() if head else None,
        by_status.total(),
        dict(by_status),
        dict(by_category),
        sum(count for number, _, _, count in tally if not HISTORIES[number].travels),
        skills,
        waiting["conflict"],
        remotes,
        updates.newer_release(project),
        automatic,
        waiting,
        branches=branch_status(project),
        holds_erased=(project.folder / ERASED_FILE).exists() or None,
    )
