"""The check between receiving commits and taking them."""

from collections.abc import Collection, Iterator
from io import BytesIO

from blake3 import blake3
from msgspec import Struct

from knowlvcs.errors import HeldError, UnsoundError
from knowlvcs.exchange.bundles.packing import write_bundle
from knowlvcs.objects.commit import Commit, read_commit
from knowlvcs.objects.db.transaction import Transaction
from knowlvcs.objects.envelope import COMMIT, ObjectId
from knowlvcs.objects.pack import Pack
from knowlvcs.refs.ancestry import walk
from knowlvcs.refs.names import BRANCH_LIST, MAIN, REMOTE_BRANCH_LISTS, list_refs, read_ref
from knowlvcs.store.branches.listing import Branch, BranchList
from knowlvcs.store.merge.fetched_erasures import unmerged_erasures
from knowlvcs.store.seam import Write
from knowlvcs.store.trust.policy import FOR_BRANCH_LIST


class Incoming(Struct, frozen=True):
    """A head for main, and a list of branches with the `tips` that came with it."""

    head: ObjectId | None = None
    listing: ObjectId | None = None
    tips: Collection[ObjectId] = ()

    @classmethod
    def in_bundle(cls, pack: Pack) -> "Incoming":
        branches = pack.header.branches
        return cls(pack.header.tips.get(MAIN), branches.get(BRANCH_LIST), list(branches.values()))


class NotVouchedError(HeldError):
    """It carries what was refused, as a bundle, since the write that staged it ends with this."""

    def __init__(self, digest: str, bundle: bytes) -> None:
        super().__init__("Some of the commits are not signed by a member.", "Nothing was changed.")
        self.digest, self.bundle = digest, bundle


def unvouched_commits(write: Write, head: ObjectId | None) -> list[Commit]:
    from knowlvcs.store.trust.vouching import unvouched

    return (
        unvouched(write.txn, [head], write.main.head, write.main.state.erased, write.author.policy)
        if head
        else []
    )


def is_list_vouched(write: Write, listing: ObjectId) -> bool:
    from knowlvcs.store.trust.signatures import is_signed_for

    taken = read_ref(write.txn, BRANCH_LIST), *list_refs(write.txn, REMOTE_BRANCH_LISTS).values()
    return listing in taken or is_signed_for(
        write.txn, read_commit(write.txn, listing), FOR_BRANCH_LIST, write.author.policy
    )


def _entries(txn: Transaction, listing: ObjectId) -> Iterator[Branch]:
    """The branches of a list and of those before it, the latest changes first."""
    for commit in walk(txn, [listing]):
        before = BranchList(txn, next(iter(commit.parents), None))
        yield from (branch for _, branch in before.differences(BranchList(txn, commit.id)))


def _refuse_strays(txn: Transaction, listing: ObjectId | None, tips: Collection[ObjectId]) -> None:
    """A pack's header is not signed, so it could bring along commits that no list names."""
    strays = {tip for tip in tips if tip != listing and not txn.had(tip)}
    for branch in _entries(txn, listing) if strays and listing else ():
        if not (strays := strays - {branch.head}):
            break
    if strays:
        raise UnsoundError("Commits came with the branches that are on none of them.", "Nothing was changed.")


def admit(write: Write, incoming: Incoming) -> None:
    """With `trust.require`, end the write unless members have vouched for all of it. Call it on a write to main."""
    if not write.author.policy.require:
        return
    txn, head, listing = write.txn, incoming.head, incoming.listing
    if any(txn.raw(oid)[0] != COMMIT for oid in (head, listing) if oid):
        raise UnsoundError("The head that came is not a commit.", "Nothing was changed.")
    if not unvouched_commits(write, head) and (not listing or is_list_vouched(write, listing)):
        _refuse_strays(txn, listing, incoming.tips)
        return
    branches = {}
    if listing:
        kept = (branch for branch in BranchList(txn, listing).kept() if branch.head and txn.has(branch.head))
        branches = {BRANCH_LIST: listing, **{branch.ref: branch.head for branch in kept if branch.head}}
    erased, out = write.main.state.erased | unmerged_erasures(write), BytesIO()
    write_bundle(write.project.host, txn, head or write.main.head, out, write.main.tips, branches, erased)
    raise NotVouchedError(blake3((head or b"") + (listing or b"")).hexdigest(8), out.getvalue())
