"""remote, fetch, pull, push and sync, over any kind of remote."""

import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from itertools import chain

from msgspec import structs

from knowlvcs.app.branches.carrying import Carrier
from knowlvcs.app.team import auto_sync
from knowlvcs.app.trust import guarding
from knowlvcs.app.writing import writing
from knowlvcs.errors import RemoteError, UnseenHeadError
from knowlvcs.exchange.mending import mend
from knowlvcs.exchange.merge_report import (
    BranchNews,
    MergeReport,
    combine,
    merge_and_report,
    with_broken_rules,
)
from knowlvcs.exchange.remotes.addresses import (
    Address,
    add_remote,
    choose,
    list_remotes,
    open_remote,
    remove_remote,
    sync_remote,
)
from knowlvcs.exchange.remotes.interfaces import Remote
from knowlvcs.exchange.transfer import receive
from knowlvcs.exchange.trust.admission import Incoming, admit
from knowlvcs.exchange.trust.held import Source
from knowlvcs.history.diff import patch
from knowlvcs.history.log import LogEntry, steps
from knowlvcs.objects.db.transaction import Transaction
from knowlvcs.objects.envelope import ObjectId
from knowlvcs.refs.ancestry import compare, holds, walk
from knowlvcs.refs.names import move_ref, read_ref, remote_ref
from knowlvcs.results import Result
from knowlvcs.store.merge.fetched_erasures import note_erasures, unmerged_erasures
from knowlvcs.store.merge.heads import check_policy
from knowlvcs.store.merge.unrelated import refuse_unless_related, with_consent
from knowlvcs.store.project import Project
from knowlvcs.store.seam import AUTO_PULL, Write
from knowlvcs.store.trust.policy import policy_of

__all__ = [
    "Address",
    "add_remote",
    "choose",
    "list_remotes",
    "remove_remote",
]

# `fetch URL` records the head under this name, since a URL has none of its own.
_UNNAMED = "FETCH_HEAD"
_SYNC_ATTEMPTS = 30
_LONGEST_PAUSE = 30


class Fetched(Result, frozen=True):
    remote: str
    head: str | None
    objects: int
    mended: int
    ahead: int
    behind: int


class Pushed(Result, frozen=True):
    """A dry run lists every commit, since a push also carries text that has been edited away or forgotten."""

    remote: str
    head: str | None
    commits: int
    pushed: bool
    would_push: list[LogEntry] | None = None
    behind: int | None = None  # The commits that must be pulled first.
    branches: BranchNews | None = None


class Synced(Result, frozen=True):
    """The result of a sync. `push` is None after a dry run or a refused pull."""

    pull: MergeReport
    push: Pushed | None
    attempts: int
    branches: BranchNews | None = None


@contextmanager
def exchanging(
    project: Project, address: Address, *, unasked: bool = False, dry_run: bool = False
) -> Iterator[tuple[Project, Remote, Carrier]]:
    """An exchange is the same whatever branch is checked out, so it works on main."""
    project = project.on_main()
    trust = guarding.fresh_policy(project, unasked=unasked, dry_run=dry_run)
    with (
        closing(open_remote(project, address)) as remote,
        closing(Carrier(project, address, always=bool(trust.encrypt))) as branches,
        guarding.holding(project, _source(address), trust, unasked=unasked, dry_run=dry_run),
    ):
        yield project, remote, branches


def _source(address: Address) -> Source:
    return Source(address.shown(), address.name)


def _track(txn: Transaction, name: str | None, head: ObjectId | None, now: str, operation: str) -> None:
    if name:
        ref = remote_ref(name)
        move_ref(txn, ref, read_ref(txn, ref), head, time=now, operation=operation)


def download(write: Write, remote: Remote, head: ObjectId | None, name: str | None) -> int:
    count = 0
    if head and not write.txn.has(head):
        objects = write.project.host.counting("Receiving objects", remote.objects_lacked(write.txn))
        count = receive(write.txn, [head], objects, write.shared.state.erased, unmerged_erasures(write))
    admit(write, Incoming(head))
    _track(write.txn, name, head, write.now, "fetch")
    return count


def fetch(project: Project, address: Address) -> Fetched:
    """Download without merging. Unlike a pull, a fetch also reads the whole store to mend any damage."""
    with exchanging(project, address) as (project, remote, branches):
        mended = mend(project, lambda: chain(remote.all_objects(), branches.all_objects()))
        head = remote.head()
        with writing(project, "fetch") as write:
            count = download(write, remote, head, address.name or _UNNAMED)
            if head:
                note_erasures(write, head)
            standing = compare(write.txn, write.shared.head, head)
    return Fetched(
        address.shown(), head.hex() if head else None, count, mended, standing.ahead, standing.behind
    )


def _pull(
    project: Project,
    remote: Remote,
    head: ObjectId | None,
    address: Address,
    policy: str,
    dry_run: bool,
    patches: bool,
    unasked: bool,
) -> MergeReport:
    def attempt(agreed: bool) -> MergeReport:
        with writing(project, AUTO_PULL if unasked else "pull", dry_run=dry_run) as write:
            download(write, remote, head, address.name)
            if unasked:
                refuse_unless_related(write, head)
            report = merge_and_report(write, head, policy, agreed=agreed or unasked, patches=patches)
            ahead = compare(write.txn, write.shared.head, head).ahead
        return structs.replace(report, remote=address.shown(), ahead=ahead)

    return with_consent(project.host, attempt)


def pull(
    project: Project,
    address: Address,
    policy: str = "newer",
    *,
    dry_run: bool = False,
    patches: bool = False,
    unasked: bool = False,
) -> MergeReport:
    """A pull that is `unasked` never mixes two memories, and `undo` passes over it."""
    check_policy(policy)
    with exchanging(project, address, unasked=unasked, dry_run=dry_run) as (project, remote, branches):
        branches.look()
        if not ((head := remote.head()) or unasked):
            project.host.warn("That remote holds no memory yet. If it should, check its address.")
        report = _pull(project, remote, head, address, policy, dry_run, patches, unasked)
        if report.applied:
            branches.take(AUTO_PULL if unasked else "pull")
            guarding.release(project, _source(address))
        return with_broken_rules(project, structs.replace(report, branches=branches.news or None))


def _push(project: Project, remote: Remote, theirs: ObjectId | None, address: Address) -> Pushed:
    guarding.vouch(project, trust := policy_of(project.team))
    with project.read() as view:
        ours = view.shared.head
        if theirs and not (view.txn.has(theirs) and holds(view.txn, ours, theirs)):
            raise UnseenHeadError
        commits = compare(view.txn, ours, theirs).ahead
        pushed = ours is not None and remote.replace_head(view.shared)
    if pushed and commits and (warning := guarding.why_held_by_peers(trust)):
        project.host.warn(warning)
    if auto_sync.last_failure(project) and sync_remote(project) in (address, None):
        auto_sync.clear_failure(project)
    if address.name:
        with project.database.write() as txn:
            _track(txn, address.name, ours, project.host.now(), "push")
    return Pushed(address.shown(), ours.hex() if ours else None, commits, pushed)


def _as_one(pushes: list[Pushed]) -> Pushed:
    return structs.replace(combine(pushes), pushed=any(one.pushed for one in pushes))


def push(project: Project, address: Address, *, dry_run: bool = False) -> Pushed:
    """Branches are merged with the remote's copies before they are sent, since each has only the one list."""

    def attempt() -> Pushed:
        branches.look()
        pushed = _push(project, remote, remote.head(), address)
        branches.take("pull")
        with project.read() as view:
            has_landed = view.main.head and view.main.head.hex() != pushed.head
        if has_landed:
            pushed = _as_one([pushed, _push(project, remote, remote.head(), address)])
        branches.send(pushed.head)
        return structs.replace(pushed, branches=branches.news or None)

    with exchanging(project, address, dry_run=dry_run) as (project, remote, branches):
        if not dry_run:
            with suppress(UnseenHeadError):  # This store's own automatic push may have got in first.
                return attempt()
            return attempt()
        branches.look()
        theirs, offer = remote.head(), branches.offer()
        with writing(project, "push", dry_run=True) as write:
            download(write, remote, theirs, None)
            main = write.shared
            commits = (commit for commit in walk(write.txn, [main.head], [theirs]) if not commit.is_merge)
            listed = [
                LogEntry.of(one, None, [patch(write.txn, step) for step in steps(main, one)])
                for one in (*commits, *branches.would_send(write, theirs, offer))
            ]
            behind = compare(write.txn, main.head, theirs).behind
    return Pushed(address.shown(), main.head.hex() if main.head else None, len(listed), False, listed, behind)


def sync(
    project: Project,
    address: Address,
    policy: str = "newer",
    *,
    dry_run: bool = False,
    patches: bool = False,
    unasked: bool = False,
) -> Synced:
    """Pull and push, and again while other pushes get in first."""
    check_policy(policy)
    pulls = []
    pushes: list[Pushed] = []
    with exchanging(project, address, unasked=unasked, dry_run=dry_run) as (project, remote, branches):
        not_believed = guarding.why_held_by_peers(policy_of(project.team))
        for attempt in range(1, _SYNC_ATTEMPTS + 1):
            started = time.monotonic()
            branches.look()
            head = remote.head()
            pulls.append(_pull(project, remote, head, address, policy, dry_run, patches, unasked))
            with suppress(UnseenHeadError):
                if pulls[-1].applied:
                    branches.take(AUTO_PULL if unasked else "pull")
                    guarding.release(project, _source(address))
                    if not not_believed:
                        branches.land(unasked=unasked)
                # A push that every member would hold is made only when a person asks for it.
                if unasked and not_believed:
                    if pulls[-1].ahead:
                        raise RemoteError("Nothing was sent.", not_believed)
                elif pulls[-1].applied:
                    pushes.append(_push(project, remote, head, address))
                    branches.send(pushes[-1].head)
                pushed = _as_one(pushes) if pushes else None
                return Synced(
                    with_broken_rules(project, combine(pulls)), pushed, attempt, branches.news or None
                )
            # Peers collide when their tries overlap, so the pause is measured in tries. It doubles, to fit any crowd.
            longest = min((time.monotonic() - started) * 2**attempt, _LONGEST_PAUSE)
            time.sleep(int.from_bytes(project.host.random(2)) / 2**16 * longest)
    raise RemoteError(
        f"Other pushes got in first {_SYNC_ATTEMPTS} times.", "What was pulled is kept. Sync again."
    )
