"""init, finding a project's root, and making a project ready to be read."""

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from knowlvcs.errors import KnowlError
from knowlvcs.projections.files.placing import CHECKOUTS_LOCK_FILE
from knowlvcs.projections.indexes import with_index
from knowlvcs.results import Result
from knowlvcs.store import location
from knowlvcs.store.host import Host
from knowlvcs.store.project import Project
from knowlvcs.store.settings.team_file import TEAM_FILE

if TYPE_CHECKING:
    from knowlvcs.app.team.joining import Joined

__all__ = ["TEAM_FILE"]

# The locks that catching up takes.
CATCH_UP_LOCKS = ("index.lock", CHECKOUTS_LOCK_FILE)


class Initialized(Result, frozen=True):
    root: str
    store: str
    created: bool
    knowl_database: str | None
    team: "Joined | None" = None


def warn_of_team_file(project: Project) -> None:
    for warning in project.team.warnings():
        project.host.warn(warning)


def init(
    start: Path,
    host: Host | None = None,
    *,
    here: bool = False,
    git_drivers: bool = False,
    team: bool = False,
) -> Initialized:
    """Make a store, unless the project has one. Without `here`, it goes at the top of the git repository.

    Where there is a knowl.toml, it fetches the team's memory. With `team`, it writes one if need be.
    """
    from knowlvcs.app.team import joining
    from knowlvcs.checkout.git_drivers import attributes_file, install_drivers

    attributes = attributes_file(start) if git_drivers else None
    with Project(location.for_new_store(start, here=here), host) as project:
        warn_of_team_file(project)
        known = project.team
        lacking = joining.founding_settings(project, known) if team else {}
        created = project.create()
        joined = joining.found(project, known, lacking) if team else joining.join(project)
    if attributes:
        install_drivers(attributes)
    knowl = project.knowl_database()
    return Initialized(str(project.root), str(project.folder), created, str(knowl) if knowl else None, joined)


def root_of(start: Path) -> Path:
    """The project's root, or where there is no store, `start` itself."""
    with suppress(KnowlError, OSError):
        return location.find(start).root
    return start


def checkout_root(start: Path, project: Project | None = None, *, here: bool = False) -> Path:
    """The root of a project, or of the one that `init` would make. In a git worktree, that worktree's root."""
    return project.checkout if project else location.checkout_of(location.for_new_store(start, here=here))


def check_opens(project: Project) -> None:
    with project.read() as view:
        list(view)


def catch_up_now(project: Project) -> None:
    """Bring the index and the derived files up to date, so that the next read need not."""
    from knowlvcs.projections.files.projection import catch_up_files

    with_index(project, lambda _: None)
    catch_up_files(project)


def load_model(project: Project) -> None:
    from knowlvcs.projections.vectors.project_vectors import warm_up

    warm_up(project)
