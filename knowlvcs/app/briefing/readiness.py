"""Keeping the hooks ready to answer, and telling why they could not. A hook comes here only if its cards are stale."""

import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from knowlvcs.app.briefing.ledger import KEPT_SECONDS
from knowlvcs.app.detached import start_detached
from knowlvcs.checkout.git import git_top
from knowlvcs.errors import KnowlError
from knowlvcs.projections.cards.deck import Deck
from knowlvcs.projections.cards.following import bring_up, deck_without_waiting
from knowlvcs.projections.findings import WARNING, Finding
from knowlvcs.store import location
from knowlvcs.store.host import Host
from knowlvcs.store.local.hook_files import FAILURE_FILE, append_line, read_lines
from knowlvcs.store.local.sqlite_files import FAILURES
from knowlvcs.store.project import Project
from knowlvcs.store.settings.team_file import TEAM_FILE
from knowlvcs.windows import prepare_process

_SILENT = Host(warn=lambda _: None)


def prepare(root: Path, host: Host) -> None:
    """Make the cards now, so that the first hook has them. A failure is a warning, since a hook tries again."""
    try:
        with Project.open(root, host) as project:
            bring_up(project)
    except (KnowlError, OSError, *FAILURES) as error:
        host.warn(f"Could not prepare what the hooks give: {error}")


def deck_for(start: str) -> Deck | None:
    """Work that would hold the agent up is left to a process of its own."""
    with Project.open(Path(start), _SILENT) as project:
        deck, needs_work = deck_without_waiting(project)
        if needs_work:
            start_detached(__name__, [start], project.root)
    return deck


def join_team(start: str) -> str | None:
    """In a new clone of a team's code, make the store and start its first pull. It returns the store's folder."""
    if not ((top := git_top(Path(start))) and (top / TEAM_FILE).exists()):
        return None
    from knowlvcs.app.team import auto_sync, joining

    with Project(location.for_new_store(Path(start)), _SILENT) as project:
        if not joining.make_unasked(project, may_ask=False):
            return None
        bring_up(project)
        auto_sync.start(project, at_once=True)
        return str(project.folder)


def findings(project: Project) -> Iterator[Finding]:
    path = project.folder / FAILURE_FILE
    for when, *cause in read_lines(str(path)):
        if time.time() - path.stat().st_mtime < KEPT_SECONDS:
            fix = "Once that is mended, `knowl doctor --repair` clears this."
            yield Finding(
                "hooks", WARNING, f"A hook gave nothing at {when}: {' '.join(map(str, cause))}", fix
            )


def clear_failure(project: Project) -> None:
    (project.folder / FAILURE_FILE).unlink(missing_ok=True)


if __name__ == "__main__":
    prepare_process()
    with suppress(KnowlError, OSError), Project.open(Path(sys.argv[1]), _SILENT) as opened:
        try:
            # Each hook starts this process until the cards are made, and only one need do the work.
            with suppress(TimeoutError):
                bring_up(opened, patience=0)
        except (KnowlError, OSError, *FAILURES) as failure:
            append_line(str(opened.folder / FAILURE_FILE), [opened.host.now(), str(failure)], afresh=True)
