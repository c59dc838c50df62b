"""Opening a write for a use case, and bringing the projections up to date after it."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import chain

from knowlvcs.app.review import counts
from knowlvcs.app.team import auto_sync
from knowlvcs.errors import KnowlError
from knowlvcs.history.side_effects import about_orphans, about_rivals
from knowlvcs.projections.indexes import drop_most, with_index
from knowlvcs.projections.listing import catch_up
from knowlvcs.store import seam
from knowlvcs.store.authoring import FOUNDING
from knowlvcs.store.local.hook_files import CARDS_FILE, read_waiting
from knowlvcs.store.project import Project

# These bring nothing of this machine's own to send, or promise to send nothing.
_UNSENT = ("pull", "clone", seam.AUTO_PULL, FOUNDING)

# These can bring conflicts and duplicates from elsewhere.
_ARRIVALS = ("pull", "clone", "import", seam.AUTO_PULL)
_TIDYING = ("supersede", "keep both", "forget", "revert")


def _recount(project: Project, operation: str, changed_inbox: bool) -> None:
    """Keep the counts that a hook gives in step. An ordinary write can only lower them."""
    waiting, has_hooks = read_waiting(str(project.folder)), (project.folder / CARDS_FILE).exists()
    if operation in _ARRIVALS or changed_inbox or (waiting and has_hooks):
        counts.recount(project, thorough=has_hooks and (operation in _ARRIVALS or operation in _TIDYING))


@contextmanager
def writing(
    project: Project,
    operation: str,
    *,
    dry_run: bool = False,
    allow_secret: bool = False,
    sends: bool = True,
) -> Iterator[seam.Write]:
    """Unless it `sends`, it starts no automatic sync."""
    with seam.writing(project, operation, dry_run=dry_run, allow_secret=allow_secret) as write:
        write.holders = lambda key: [
            found[0] for found in with_index(write.project, lambda index: index.holders(key))
        ]
        yield write
    if write.moved:
        if sends and write.moved_shared and operation not in _UNSENT:
            auto_sync.start_soon(project)
        drop_most(project, len(write.deleted))
        catch_up(project, write.changed)
        with suppress(KnowlError, OSError):  # Nothing that follows a write may fail it.
            _recount(project, operation, write.changed_inbox)
            for warning in chain(about_rivals(project, write.dropped), about_orphans(project, write.deleted)):
                project.host.warn(warning)
