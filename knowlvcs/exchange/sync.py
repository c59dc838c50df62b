"""fetch, pull, push and sync, over any kind of remote."""

import time
from contextlib import closing, suppress
from typing import Any

from knowlvcs.errors import RemoteError, UnseenHeadError
from knowlvcs.exchange import arrival
from knowlvcs.exchange.remotes import Address, Remote, open_remote
from knowlvcs.exchange.transfer import receive
from knowlvcs.objects.envelope import ObjectId
from knowlvcs.objects.transaction import Transaction
from knowlvcs.refs.ancestry import compare, holds, walk
from knowlvcs.refs.names import move_ref, read_ref, remote_ref
from knowlvcs.store.diff import patch
from knowlvcs.store.erasures import note_erasures, unmerged_erasures
from knowlvcs.store.invariants import note_broken
from knowlvcs.store.log import commit_json, steps
from knowlvcs.store.merging import check_policy
from knowlvcs.store.project import Project
from knowlvcs.store.seam import Write, writing
from knowlvcs.store.strangers import with_consent
from knowlvcs.store.views import History

# What `fetch URL` leaves its head under, since a URL has no name.
UNNAMED = "FETCH_HEAD"

_SYNC_ATTEMPTS = 30


def _track(txn: Transaction, name: str | None, head: ObjectId | None, now: str, operation: str) -> None:
    if name:
        ref = remote_ref(name)
        move_ref(txn, ref, read_ref(txn, ref), head, time=now, operation=operation)


def download(write: Write, remote: Remote, head: ObjectId | None, name: str | None) -> int:
    count = 0
    if head and not write.txn.has(head):
        objects = write.project.host.counting("Receiving objects", remote.objects_lacked(write.txn))
        count = receive(write.txn, [head], objects, write.shared.state.erased, unmerged_erasures(write))
    _track(write.txn, name, head, write.now, "fetch")
    return count


def fetch(project: Project, address: Address) -> dict[str, Any]:
    """It also reads the whole store, to mend what is damaged. A pull does not take that time."""
    from knowlvcs.store.survey import mend

    with closing(open_remote(project, address)) as remote:
        mended = mend(project, remote.all_objects)
        head = remote.head()
        with writing(project, "fetch") as write:
            count = download(write, remote, head, address.name or UNNAMED)
            if head:
                note_erasures(write, head)
            standing = compare(write.txn, write.shared.head, head)
    return {
        "remote": address.shown(),
        "head": head.hex() if head else None,
        "objects": count,
        "mended": mended,
        "ahead": standing.ahead,
        "behind": standing.behind,
    }


def _pull(
    project: Project,
    remote: Remote,
    head: ObjectId | None,
    address: Address,
    policy: str,
    dry_run: bool,
    patches: bool,
) -> dict[str, Any]:
    def attempt(agreed: bool) -> dict[str, Any]:
        with writing(project, "pull", dry_run=dry_run) as write:
            download(write, remote, head, address.name)
            report = arrival.merge_and_report(write, head, policy, agreed=agreed, patches=patches)
            ahead = compare(write.txn, write.shared.head, head).ahead
        return {"remote": address.shown(), **report, "ahead": ahead}

    return with_consent(project.host, attempt)


def pull(
    project: Project, address: Address, policy: str = "newer", *, dry_run: bool = False, patches: bool = False
) -> dict[str, Any]:
    check_policy(policy)
    with closing(open_remote(project, address)) as remote:
        return note_broken(project, _pull(project, remote, remote.head(), address, policy, dry_run, patches))


def _outgoing(history: History, theirs: ObjectId | None) -> list[dict[str, Any]]:
    """Commit by commit, since a push also carries text that has been edited away or forgotten."""
    return [
        {**commit_json(commit), "changes": [patch(history.txn, step) for step in steps(history, commit)]}
        for commit in walk(history.txn, [history.head], [theirs])
        if not commit.is_merge
    ]


def _push(
    project: Project, remote: Remote, theirs: ObjectId | None, address: Address, dry_run: bool = False
) -> dict[str, Any]:
    with project.read() as views:
        ours = views.shared.head
        if theirs and not (views.txn.has(theirs) and holds(views.txn, ours, theirs)):
            raise UnseenHeadError
        report = {
            "remote": address.shown(),
            "head": ours.hex() if ours else None,
            "commits": compare(views.txn, ours, theirs).ahead,
            "pushed": not dry_run and ours is not None and remote.replace_head(views.shared),
        }
        if dry_run:
            return {**report, "wouldPush": _outgoing(views.shared, theirs)}
    if address.name:
        with project.database.write() as txn:
            _track(txn, address.name, ours, project.host.now(), "push")
    return report


def push(project: Project, address: Address, *, dry_run: bool = False) -> dict[str, Any]:
    with closing(open_remote(project, address)) as remote:
        return _push(project, remote, remote.head(), address, dry_run)


def sync(
    project: Project, address: Address, policy: str = "newer", *, dry_run: bool = False, patches: bool = False
) -> dict[str, Any]:
    """Pull and push, and again while other pushes get in first. `push` is None if none was made."""
    check_policy(policy)
    pulls = []
    with closing(open_remote(project, address)) as remote:
        for attempt in range(1, _SYNC_ATTEMPTS + 1):
            head = remote.head()
            pulls.append(_pull(project, remote, head, address, policy, dry_run, patches))
            with suppress(UnseenHeadError):
                pushed = _push(project, remote, head, address) if pulls[-1]["applied"] else None
                return {
                    "pull": note_broken(project, arrival.combine(pulls)),
                    "push": pushed,
                    "attempts": attempt,
                }
            # A random pause, so that peers that collided do not collide again.
            time.sleep(project.host.random(1)[0] / 255 * min(attempt, 10) * 0.1)
    raise RemoteError(
        f"Other pushes got in first {_SYNC_ATTEMPTS} times.", "What was pulled is kept. Sync again."
    )
