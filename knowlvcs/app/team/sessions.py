"""Keeping in step with the team for as long as an agent is at work."""

from contextlib import suppress
from pathlib import Path

from knowlvcs.app.team import auto_sync
from knowlvcs.errors import KnowlError, NotFoundError
from knowlvcs.store import location
from knowlvcs.store.host import Host
from knowlvcs.store.project import Project


def _opened(start: Path, host: Host) -> Project | None:
    """The project, if it syncs by itself or has just been made for the team's memory."""
    try:
        project = Project.open(start, host)
        return project if auto_sync.may_be_on(project) else None
    except NotFoundError:
        from knowlvcs.app.team.joining import make_unasked

        project = Project(location.for_new_store(start), host)
        return project if make_unasked(project) else None


def start_session(start: Path, host: Host, patience: float) -> None:
    """Pull in the background. It waits, for `patience` seconds at most, only if there is no memory here yet."""
    try:
        if project := _opened(start, host):
            with project:
                waits = auto_sync.shared_head(project) is None
                running = auto_sync.start(project, at_once=True)
            running.join(patience if waits else 0)
    except (KnowlError, OSError) as error:
        host.warn(f"The team's memory was not fetched. {error}")


def retry(start: Path, host: Host) -> None:
    with suppress(KnowlError, OSError), Project.open(start, host) as project:
        auto_sync.retry(project)


def warn_unless_arrived(project: Project) -> None:
    """Otherwise an agent would take an empty store for a team that knows nothing."""
    if (failure := auto_sync.last_failure(project)) and auto_sync.shared_head(project) is None:
        project.host.warn(f"The team's memory has not been fetched yet. {failure.message}")
