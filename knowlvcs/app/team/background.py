"""The process that makes one automatic sync, and ends. Nobody sees its output, so a failure goes in a file."""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec

from knowlvcs.app.exchange import sync
from knowlvcs.app.team.auto_sync import DUE_FILE, FAILURE_FILE, Failure, clear_failure, shared_head
from knowlvcs.errors import KnowlError, RemoteError
from knowlvcs.files import replace_file
from knowlvcs.locks import locked
from knowlvcs.projections.listing import catch_up
from knowlvcs.store.host import Host
from knowlvcs.store.location import Location
from knowlvcs.store.project import Project
from knowlvcs.windows import prepare_process

LOCK_FILE = "auto-sync.lock"

# A burst of writes is over when none has come for a second, or has been waited for long enough.
_QUIET_SECONDS = 1.0
_LONGEST_BURST = 6


@contextmanager
def noting_failure(project: Project) -> Iterator[None]:
    """Keep the reason for `status` and `doctor`, in place of raising it."""
    try:
        yield
    except (KnowlError, OSError) as error:
        message = str(error)
        if isinstance(error, RemoteError) and "login" in error.cause and not os.environ.get("SSH_AUTH_SOCK"):
            message += " SSH_AUTH_SOCK was not set: `knowl init --team` has agents' hosts pass it on."
        failure = Failure(project.host.now(), message.encode(errors="replace").decode())
        replace_file(project.folder / FAILURE_FILE, msgspec.json.encode(failure), durable=False)
    else:
        clear_failure(project)


def _wait_for_quiet(project: Project) -> None:
    for _ in range(_LONGEST_BURST):
        before = shared_head(project)
        time.sleep(_QUIET_SECONDS)
        if shared_head(project) == before:
            return


def _sync(project: Project) -> None:
    if (team := project.team).exists:
        if team.origin_has_changed and team.names_code_remote():
            raise RemoteError(
                "The code's remote has a new address, so other people may be able to read what is sent there.",
                "To sync with it from now on, run `knowl init`.",
            )
        team.ask_remote()
        team.save_notes()
    if project.config["sync.auto"]:
        sync.sync(project, sync.choose(project, None), unasked=True)
    elif team.exists and shared_head(project) is None:
        sync.pull(project, sync.choose(project, None), unasked=True)


def run(project: Project, *, at_once: bool) -> None:
    if not at_once:
        _wait_for_quiet(project)
    with locked(project.folder / LOCK_FILE):
        try:
            (project.folder / DUE_FILE).unlink()
        except FileNotFoundError:
            return  # Another process has done it.
        with noting_failure(project):
            _sync(project)
        catch_up(project)  # A push moves a ref too, which would send the next hook the slow way.


if __name__ == "__main__":
    prepare_process()
    *places, when = sys.argv[1:]
    with (
        suppress(KnowlError, OSError),
        Project(Location(*map(Path, places)), Host(warn=lambda _: None)) as opened,
    ):
        run(opened, at_once=when == "now")
