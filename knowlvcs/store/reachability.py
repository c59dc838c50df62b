"""Walking everything that the refs reach, to find what is damaged, and what is not needed."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress

from knowlvcs.errors import DamagedError
from knowlvcs.knowledge.schema import Schema
from knowlvcs.knowledge.state import State, erased_in
from knowlvcs.objects.codec import to_text
from knowlvcs.objects.commit import tree_of
from knowlvcs.objects.db.transaction import BadObjectError, Transaction
from knowlvcs.objects.envelope import COMMIT, TREE, Object, ObjectId, parse_id, short, unseal
from knowlvcs.objects.id_table import IdTable
from knowlvcs.objects.tree import EMPTY_TREE, Trees, parse_node
from knowlvcs.refs.names import BRANCH_TIPS, DELETING, MAIN, PRIVATE, list_refs, reflog
from knowlvcs.store.host import Host

MEND = "Run `knowl fetch` against a good peer, or `knowl import` a whole bundle or backup: either mends it."

_CLEAN: frozenset[ObjectId] = frozenset()


class Survey:
    """Visits each object once, after those that it links to.

    `strict` also checks schemas. `flag` picks out objects of interest, and `spare` may supply
    the bytes of a bad object, which are then staged. `flawless` has the kinds of objects that need no visit.
    """

    def __init__(
        self,
        txn: Transaction,
        host: Host,
        *,
        strict: bool = False,
        flag: Callable[[Object], bool] | None = None,
        spare: Callable[[ObjectId], bytes | None] | None = None,
        flawless: IdTable | None = None,
    ) -> None:
        self._txn, self._host, self._flag, self._spare = txn, host, flag, spare
        self.kinds = flawless or IdTable(1)  # Of every object that could be read.
        self.commits = 0
        self.bad: dict[ObjectId, str] = {}
        self.flagged: set[ObjectId] = set()
        self.lingering: set[str] = set()  # Erased keys of which a version is still here.
        self.mended: set[ObjectId] = set()
        self.keys: dict[ObjectId, set[str]] = defaultdict(set)  # What each bad or flagged object is part of.
        self._notable: dict[ObjectId, frozenset[ObjectId]] = {}
        self._schema = Schema(self, self.kinds.get, lambda key, oid: None) if strict else None

        refs = list_refs(txn)
        erased = {ref: self._erased_at(oid) for ref, oid in refs.items()}
        self.erased = erased.get(MAIN, frozenset()) | erased.get(PRIVATE, frozenset())
        # An erasure that is fetched but not yet merged has dropped versions on receipt.
        self._may_be_absent = frozenset[str]().union(*erased.values())
        # `undo` needs the heads that the histories once had, and the tip of a branch that was deleted here.
        former = set()
        for move in reflog(txn):
            is_branch = move.ref.startswith(BRANCH_TIPS) and (move.ref in refs or move.operation == DELETING)
            if (head := move.new or move.old) and (is_branch or (move.new and move.ref in (MAIN, PRIVATE))):
                former.add(parse_id(head))
        self._visit_commits([*refs.values(), *former])

    def get(self, oid: ObjectId) -> Object:
        try:
            return self._txn.get(oid)
        except BadObjectError:
            if not (self._spare and (raw := self._spare(oid))):
                raise
        self._txn.staged_objects[oid] = raw
        self.mended.add(oid)
        return unseal(raw)

    def put(self, kind: int, links: Sequence[ObjectId], body: bytes) -> ObjectId:
        return self._txn.put(kind, links, body)

    def _erased_at(self, commit: ObjectId) -> frozenset[str]:
        with suppress(DamagedError, ValueError):
            return erased_in(Trees(self), tree_of(self, commit))
        return frozenset()

    def _read(self, oid: ObjectId) -> Object | None:
        try:
            return self.get(oid)
        except BadObjectError as error:
            self.bad[oid] = "missing" if error.missing else "damaged"
            return None

    def _visit_commits(self, waiting: list[ObjectId]) -> None:
        commits: dict[ObjectId, Object] = {}
        while waiting:
            if (oid := waiting.pop()) not in commits and (stored := self._read(oid)):
                commits[oid] = stored
                self.kinds[oid] = stored.kind
                if stored.kind == COMMIT:
                    waiting.extend(stored.links[1:])
                else:
                    self.bad[oid] = "not a commit"
        self.commits = sum(stored.kind == COMMIT for stored in commits.values())
        for oid, stored in self._host.counting("Checking commits", commits.items(), len(commits)):
            if stored.kind == COMMIT:
                for tree in stored.links[:1]:
                    self._visit(tree)
                self._check(oid, stored)

    def _check(self, oid: ObjectId, stored: Object) -> None:
        if self._schema and (not self.bad or self.bad.keys().isdisjoint(stored.links)):
            try:
                self._schema.check(oid, stored)
            except ValueError as error:
                self.bad[oid] = f"malformed: {error}"

    def _visit(self, oid: ObjectId) -> frozenset[ObjectId]:
        """The bad or flagged objects at or below this one, unless it is a tree."""
        if oid in self.kinds:
            return self._notable.get(oid, _CLEAN)
        if not (stored := self._read(oid)):
            return frozenset([oid])
        notable = _CLEAN
        if stored.kind == TREE:
            self._visit_tree(oid, stored)
        else:
            for link in stored.links:
                if below := self._visit(link):
                    notable |= below
        self._check(oid, stored)
        self.kinds[oid] = stored.kind
        if self._host.progress and not len(self.kinds) % 2000:
            self._host.progress("Checking objects", len(self.kinds), None)
        if oid in self.bad:
            notable |= {oid}
        elif self._flag and self._flag(stored):
            self.flagged.add(oid)
            notable |= {oid}
        if notable:
            self._notable[oid] = notable
        return notable

    def _visit_tree(self, oid: ObjectId, stored: Object) -> None:
        try:
            node = parse_node(stored)
        except ValueError as error:
            self.bad[oid] = f"malformed: {error}"
            return
        for name, link in node.slots.items():
            if link in self.kinds and link not in self._notable:
                continue
            if node.prefix is not None:
                if link in self._visit(link):
                    self.keys[link].add((node.prefix + name).decode(errors="replace") + "*")
                continue
            key = to_text(name)
            if key in self.erased:
                self.lingering.update([key] * self._txn.has(link))
            elif key not in self._may_be_absent or self._txn.has(link):
                for found in self._visit(link):
                    self.keys[found].add(key)

    def sound_part(self, state: State) -> State:
        """The state without the records that are bad, or that stand under a bad tree node."""
        if not self.bad:
            return state
        entries: dict[str, ObjectId | None] = {}
        waiting = [state.root]
        while waiting:
            if (oid := waiting.pop()) not in self.bad:
                node = state.trees.node(oid)
                if node.prefix is not None:
                    waiting.extend(node.slots.values())
                    continue
                sound = ((key, link) for key, link in node.slots.items() if link in self.kinds)
                entries.update((to_text(key), link) for key, link in sound if link not in self._notable)
        return state.at(state.trees.update(EMPTY_TREE, entries))

    def faults(self) -> list[str]:
        """Each bad object in words, with what it affects."""
        lines = []
        for oid, fault in sorted(self.bad.items()):
            keys = sorted(self.keys.get(oid, ()))
            more = f" and {len(keys) - 10:,} more" if len(keys) > 10 else ""
            affected = f"{', '.join(keys[:10])}{more}" if keys else "a whole commit"
            lines.append(f"Object {short(oid)} is {fault}. It affects {affected}.")
        return lines
