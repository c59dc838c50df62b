"""trust reject: take what members have signed from a remote, and put this store's memory in place of the rest."""

from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from itertools import chain

from knowlvcs.app.branches.carrying import join_list, list_ref
from knowlvcs.app.trust.guarding import UNREADABLE, VOUCHING, fresh_policy, release, vouch, whom_to_ask
from knowlvcs.app.trust.held import check_member, held_named
from knowlvcs.app.writing import writing
from knowlvcs.errors import InvalidInputError, NotForYouError, RemoteError, UnseenHeadError
from knowlvcs.exchange.remotes.addresses import Address, choose, open_branches, open_remote
from knowlvcs.exchange.remotes.interfaces import Part, Remains
from knowlvcs.exchange.transfer import receive
from knowlvcs.exchange.trust.held import Source
from knowlvcs.objects.commit import Commit, parse_commit
from knowlvcs.objects.db.transaction import Transaction
from knowlvcs.objects.envelope import COMMIT, ObjectId, id_of, unseal
from knowlvcs.refs.ancestry import holds
from knowlvcs.refs.names import move_ref, read_ref, remote_ref, set_ref
from knowlvcs.results import Result
from knowlvcs.store.branches.listing import BranchList
from knowlvcs.store.merge.fetched_erasures import unmerged_erasures
from knowlvcs.store.merge.heads import take_head
from knowlvcs.store.project import Project
from knowlvcs.store.settings.config import REQUIRE
from knowlvcs.store.trust.policy import FOR_BRANCH_LIST, FOR_MAIN, Policy
from knowlvcs.store.trust.signatures import is_signed_for

_ATTEMPTS = 5
# Each try reads the packs again, and a bad push can hold any number of commits that are signed but incomplete.
_MOST_FAILURES = 50


class Rejected(Result, frozen=True):
    """`kept` counts the members' commits that were taken from the remote first. A bundle is only dropped."""

    source: str
    replaced: bool
    kept: int


def _objects(parts: Sequence[Part]) -> Iterator[bytes]:
    return chain.from_iterable(part() for part in parts)


def _signed_tips(
    parts: Sequence[Part], history: str, policy: Policy, taken: set[ObjectId]
) -> Iterator[tuple[Commit, Sequence[Part]]]:
    """Each commit that a member signed, newest first, with the parts up to it. None is below one that was `taken`."""
    commits, found = Transaction.in_memory(), []
    for number, part in enumerate(parts, 1):
        with suppress(*UNREADABLE, RemoteError):
            for raw in (raw for raw in part() if raw[:1] == bytes([COMMIT])):
                with suppress(ValueError, IndexError):
                    found.append((parse_commit(oid := id_of(raw), unseal(raw)), number))
                    commits.staged_objects[oid] = raw
    for commit, number in sorted(found, key=lambda one: (-one[0].generation, one[1])):
        if commit.id not in taken and is_signed_for(commits, commit, history, policy):
            yield commit, parts[:number]
        if commit.id in taken:
            taken.update(commit.parents)


def _keep_work(project: Project, remains: Remains, history: str, policy: Policy) -> int:
    """A commit whose parts were tampered with is passed over. Its author's next sync sends it again."""
    taken, kept, failures = set[ObjectId](), 0, 0
    for commit, parts in _signed_tips(remains.parts, history, policy, taken):
        try:
            with writing(project, "pull", sends=False) as write:
                txn, erased = write.txn, write.main.state.erased
                if history == FOR_BRANCH_LIST:
                    receive(txn, [commit.id], _objects(parts), erased)
                    tips = [branch.head for branch in BranchList(txn, commit.id).kept() if branch.head]
                    receive(txn, tips, _objects(parts), erased)
                    join_list(write, commit.id)
                elif not (txn.has(commit.id) and holds(txn, write.main.head, commit.id)):
                    receive(txn, [commit.id], _objects(parts), erased, unmerged_erasures(write))
                    kept += take_head(write, commit.id, "newer", agreed=True).commits
            taken.add(commit.id)
        except (*UNREADABLE, RemoteError):
            if (failures := failures + 1) == _MOST_FAILURES:
                break
    return kept


def _replace(project: Project, address: Address, policy: Policy) -> int:
    with (
        closing(open_remote(project, address)) as remote,
        closing(open_branches(project, address)) as branches,
    ):
        of_branches, of_main = branches.remains(), remote.remains()
        with project.read() as view:
            is_new_here = not (
                read_ref(view.txn, remote_ref(address.name)) if address.name else view.main.head
            )
        if of_main.is_locked and is_new_here:
            raise NotForYouError(
                "The remote's memory is encrypted, and this store has never read it, so it was left alone.",
                whom_to_ask(policy),
            )
        kept = _keep_work(project, of_main, FOR_MAIN, policy)
        _keep_work(project, of_branches, FOR_BRANCH_LIST, policy)
        with writing(project, VOUCHING, sends=False) as write:
            if not write.main.head:  # A remote cannot be emptied, so it gets a commit that holds nothing.
                write.commit_anyway(write.main)
        vouch(project, policy)
        with project.read() as view:
            remote.overwrite(view.main)
            branches.overwrite(view)
            head = view.main.head
    with project.database.write() as txn:
        set_ref(txn, list_ref(address.name), None)
        if ref := address.name and remote_ref(address.name):
            move_ref(txn, ref, read_ref(txn, ref), head, time=project.host.now(), operation="push")
    return kept


def reject(project: Project, held_id: str | None = None, remote: str | None = None) -> Rejected:
    """With nothing held it writes the remote afresh all the same, which mends one that only newcomers cannot read."""
    project, held = project.on_main(), held_named(project, held_id) if held_id or not remote else None
    if held and held.source.is_file:
        release(project, held.source)
        return Rejected(held.source.shown, False, 0)
    address = choose(project, remote or (held.source.shown if held else None))
    policy = fresh_policy(project)
    check_member(project)
    if not policy.require:
        raise InvalidInputError(
            f"{REQUIRE} is off, so nothing is held.", "To take back a commit, use `knowl revert`."
        )
    for _ in range(_ATTEMPTS):
        with suppress(UnseenHeadError):
            kept = _replace(project, address, policy)
            release(project, Source(address.shown()))
            return Rejected(address.shown(), True, kept)
    raise RemoteError(f"Other pushes got in first {_ATTEMPTS} times.", "Run `knowl trust reject` again.")
