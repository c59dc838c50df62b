"""The list of branches. It is a tree, so that two lists are compared at the cost of their difference."""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Literal

import msgspec
from blake3 import blake3
from msgspec import Meta, Struct, structs

from knowlvcs.checkout.shapes import Arrived, GitId, Shape
from knowlvcs.errors import InvalidInputError, UnsoundError
from knowlvcs.knowledge.keys import BLOB
from knowlvcs.objects import codec
from knowlvcs.objects.commit import tree_of, write_commit
from knowlvcs.objects.db.transaction import Transaction
from knowlvcs.objects.envelope import ObjectId, parse_id
from knowlvcs.objects.format import BRANCHES
from knowlvcs.objects.tree import EMPTY_TREE, Trees
from knowlvcs.refs.names import BRANCH_LIST, BRANCH_TIPS, MAIN_NAME, list_refs, move_ref, read_ref, set_ref
from knowlvcs.store.trust.policy import FOR_BRANCH_LIST

if TYPE_CHECKING:
    from knowlvcs.store.trust.signatures import Signer

OPEN, ABANDONED, DELETED, FOLDED, LANDED = STATES = ("open", "abandoned", "deleted", "folded", "landed")

# A list is the same wherever it is made, so its commit has no real time.
_LIST_FIELDS = {"operation": "branches", "time": "2000-01-01T00:00:00.000Z"}
_KEPT, _CLOSED = "kept/", "closed/"
_NAME = r"(?!-|HEAD$|.*\.\.)[^\x00-\x20\x7f-\x9f~^:?*\[\\\ud800-\udfff]{1,250}"


class Branch(Struct, frozen=True, omit_defaults=True, rename="camel"):
    """One entry. `began` is in seconds by the system's clock, like git's times, and `renames` counts its names.

    `start` is the code commit that the git branch was cut from. `sightings` counts what peers have seen of that
    branch on the code's remote: it goes from never seen, to seen, to gone, and then round again. `maker` stands
    for the store that began it, and `follows` has the code commits by which earlier branches of its name landed.
    """

    id: Annotated[str, Meta(pattern=r"\A[0-9a-f]{16}\Z")]
    name: str
    tip: Annotated[str, Meta(pattern=r"\A([0-9a-f]{64})?\Z")]
    began: int
    state: Literal["open", "abandoned", "deleted", "folded", "landed"] = "open"
    renames: int = 0
    start: GitId | None = None
    maker: str | None = None
    follows: tuple[GitId, ...] = ()
    sightings: int = 0
    shapes: tuple[Shape, ...] = ()
    arrived: Arrived | None = None

    @property
    def ref(self) -> str:
        return BRANCH_TIPS + self.id

    @property
    def head(self) -> ObjectId | None:
        """None until the first write."""
        return parse_id(self.tip) if self.tip else None

    @property
    def is_kept(self) -> bool:
        """Whether it has commits of its own to keep. Any other is closed for good."""
        return self.state in (OPEN, ABANDONED)

    @property
    def seems_gone(self) -> bool:
        """Its code left the remote unmerged, as far as a peer could tell. Its author may know better."""
        return self.sightings % 3 == 2

    @property
    def key(self) -> str:
        return f"{_KEPT if self.is_kept else _CLOSED}{_digest(self.name)}/{self.id}"

    def at(self, head: ObjectId) -> "Branch":
        return structs.replace(self, tip=head.hex())

    def named(self, name: str) -> "Branch":
        return self if name == self.name else structs.replace(self, name=name, renames=self.renames + 1)

    def closed(self, state: str, arrived: Arrived | None = None) -> "Branch":
        return structs.replace(
            self, state=state, start=None, maker=None, follows=(), sightings=0, shapes=(), arrived=arrived
        )


def _digest(name: str) -> str:
    return blake3(codec.to_bytes(name)).hexdigest(8)


def check_branch_name(name: str) -> None:
    if not re.fullmatch(_NAME, name):
        raise InvalidInputError(f"{name[:100]!r} cannot name a branch.", "Use the name of a git branch.")


_decoder = msgspec.json.Decoder(Branch)


def branch_refs(txn: Transaction) -> dict[str, ObjectId]:
    """The list and the tips, which are all that a peer needs."""
    listing = read_ref(txn, BRANCH_LIST)
    return {BRANCH_LIST: listing, **list_refs(txn, BRANCH_TIPS)} if listing else {}


def deleted_tips(txn: Transaction) -> list[ObjectId]:
    """Those of deleted branches whose commits are still here."""
    tips = (branch.head for branch in BranchList.of(txn).closed() if branch.state == DELETED)
    return [tip for tip in tips if tip and txn.has(tip)]


class BranchList:
    """The list at one commit, which is None for a store that has never had a branch."""

    def __init__(self, txn: Transaction, commit: ObjectId | None) -> None:
        self._txn, self._trees, self.root = txn, Trees(txn), tree_of(txn, commit)

    @classmethod
    def of(cls, txn: Transaction) -> "BranchList":
        return cls(txn, read_ref(txn, BRANCH_LIST))

    def _load(self, key: str, oid: ObjectId) -> Branch:
        try:
            branch = _decoder.decode(self._txn.get(oid).body)
        except ValueError as error:
            raise UnsoundError(f"The list of branches has a malformed entry: {error}.") from None
        if (
            key != branch.key
            or not branch.tip
            or branch.name == MAIN_NAME
            or not re.fullmatch(_NAME, branch.name)
        ):
            raise UnsoundError(f"The list of branches has a malformed entry, {branch.id}.")
        return branch

    def _under(self, prefix: str) -> list[Branch]:
        return [self._load(*entry) for entry in self._trees.entries(self.root, prefix)]

    def kept(self, name: str | None = None) -> list[Branch]:
        """The open and the abandoned branches, or those of one name."""
        return self._under(_KEPT + (_digest(name) if name else ""))

    def closed(self, name: str | None = None) -> list[Branch]:
        return self._under(_CLOSED + (_digest(name) if name else ""))

    def has(self, branch_id: str) -> bool:
        return any(key.endswith(branch_id) for key, _ in self._trees.entries(self.root))

    def open_named(self, name: str) -> Branch | None:
        return next((branch for branch in self.kept(name) if branch.state == OPEN), None)

    def find(self, name: str) -> Branch | None:
        """By name or id: the open one, or else the latest that was abandoned, or else the latest that landed."""
        found = self.kept(name) or [branch for branch in self.kept() if branch.id == name]
        found = found or [branch for branch in self.closed(name) if branch.state == LANDED]
        return max(found, key=lambda branch: (branch.state == OPEN, branch.began), default=None)

    def differences(self, other: "BranchList") -> Iterator[tuple[Branch | None, Branch]]:
        """Each entry of the other list that is not the same here, after this list's entry with its id."""
        ours, theirs = dict[str, Branch](), dict[str, Branch]()
        for key, mine, yours in self._trees.diff(self.root, other.root):
            for side, oid in ((ours, mine), (theirs, yours)):
                if oid:
                    side[key[-16:]] = self._load(key, oid)
        return ((ours.get(branch_id), branch) for branch_id, branch in sorted(theirs.items()))

    def as_commit(self, parent: ObjectId | None, signer: "Signer | None" = None) -> ObjectId:
        """To sign a list is to vouch for each branch in it, up to its tip."""
        parents = [parent] if parent else []
        if self.root == EMPTY_TREE:
            self._trees.update(EMPTY_TREE, {})  # That stores it.
        if signer:
            return signer.write_commit(self._txn, self.root, parents, _LIST_FIELDS, FOR_BRANCH_LIST)
        return write_commit(self._txn, self.root, parents, _LIST_FIELDS)

    def replace(
        self, old: Branch | None, new: Branch, *, time: str, operation: str, undoes: int | None = None
    ) -> None:
        """Change an entry, and move the branch's ref to match unless the caller has. `save` completes it."""
        entry = self._txn.put(BLOB, (), msgspec.json.encode(new))
        self.root = self._trees.update(self.root, {**({old.key: None} if old else {}), new.key: entry})
        tip = new.head if new.is_kept else None
        move_ref(
            self._txn,
            new.ref,
            read_ref(self._txn, new.ref),
            tip,
            time=time,
            operation=operation,
            undoes=undoes,
        )

    def save(self, signer: "Signer | None") -> bool:
        """Whether anything had changed."""
        if has_changed := self.root != BranchList.of(self._txn).root:
            set_ref(self._txn, BRANCH_LIST, self.as_commit(None, signer))
            self._txn.new_features.add(BRANCHES)
        return has_changed
