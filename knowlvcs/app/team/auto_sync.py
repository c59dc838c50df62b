"""Starting an automatic sync, and telling how the last one went. `background` does the work."""

import os
import time
from contextlib import suppress
from typing import TYPE_CHECKING

import msgspec
from msgspec import Struct

from knowlvcs.app.detached import start_detached
from knowlvcs.errors import KnowlError
from knowlvcs.files import open_or_make
from knowlvcs.objects.envelope import ObjectId
from knowlvcs.store.project import Project
from knowlvcs.store.settings.config import Config

if TYPE_CHECKING:
    from threading import Thread

# It is there from a write until the process that will send that write begins to sync.
DUE_FILE = "auto-sync.due"
FAILURE_FILE = "auto-sync.failed"

# After this long, the process that was to sync is taken for dead.
_STALE_SECONDS = 10


class Failure(Struct, frozen=True):
    time: str
    message: str


def shared_head(project: Project) -> ObjectId | None:
    with project.read() as view:
        return view.shared.head


def last_failure(project: Project) -> Failure | None:
    with suppress(OSError, msgspec.DecodeError):
        return msgspec.json.decode((project.folder / FAILURE_FILE).read_bytes(), type=Failure)
    return None


def clear_failure(project: Project) -> None:
    (project.folder / FAILURE_FILE).unlink(missing_ok=True)


def may_be_on(project: Project) -> bool:
    """Where only the code's remote can tell, the background process asks it."""
    team = project.team
    config = Config(project.folder, team.get)
    return bool(config["sync.auto"]) or (team.is_unknown and "sync.auto" not in config)


def start(project: Project, *, at_once: bool = False) -> "Thread":
    """Start a process that outlives this one, and ends after one sync. The thread ends with it."""
    os.close(open_or_make(due := project.folder / DUE_FILE, os.O_WRONLY))
    os.utime(due)
    arguments = project.root, project.folder, project.checkout, "now" if at_once else "soon"
    return start_detached("knowlvcs.app.team.background", arguments, project.root)


def start_soon(project: Project) -> None:
    """Have what was just written sent, if `sync.auto` is on. It neither waits nor fails."""
    with suppress(OSError):
        if abs(time.time() - os.path.getmtime(f"{project.folder}/{DUE_FILE}")) < _STALE_SECONDS:
            return
    try:
        if may_be_on(project):
            start(project)
    except (KnowlError, OSError) as error:
        project.host.warn(f"This was not sent to the team. {error}")


def retry(project: Project) -> None:
    """Try again if the last automatic sync failed or was cut off."""
    if last_failure(project) or (project.folder / DUE_FILE).exists():
        start_soon(project)
