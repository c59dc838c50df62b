"""The one way in: every change is one `Write`, which becomes one LMDB transaction."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from functools import cached_property

from knowlvcs.errors import DamagedError, InvalidInputError
from knowlvcs.files import replace_file
from knowlvcs.hints import Message, Option, action
from knowlvcs.knowledge.edits import Rivals, dropped_rivals, edit, is_live, visible
from knowlvcs.knowledge.fields import EXISTS, Values, check_values
from knowlvcs.knowledge.keys import ERASURE, ERASURES, ITEMS, item_id_in, name_in
from knowlvcs.knowledge.record import WRITTEN, Record, next_stamp
from knowlvcs.knowledge.secrets.screen import SecretScreen
from knowlvcs.knowledge.state import State, erased_in
from knowlvcs.objects import codec
from knowlvcs.objects.commit import tree_of
from knowlvcs.objects.db.transaction import Transaction
from knowlvcs.objects.envelope import ObjectId
from knowlvcs.objects.format import LARGE_OBJECTS
from knowlvcs.refs.names import MAIN_NAME, PRIVATE, move_ref, read_ref, set_ref
from knowlvcs.results import Json
from knowlvcs.spilling import SpillingList, SpillingMap
from knowlvcs.store.authoring import Author
from knowlvcs.store.branches.following import Following
from knowlvcs.store.branches.listing import Branch, BranchList
from knowlvcs.store.inbox.listing import Pending, waiting
from knowlvcs.store.invariants import check_write
from knowlvcs.store.local import forget_log
from knowlvcs.store.local.telemetry import Heat, read_heat
from knowlvcs.store.project import ERASED_FILE, Project
from knowlvcs.store.view import MOVED, Located, OpenBranch, OpenHistory, View

# The operation that nobody asked for.
AUTO_PULL = "auto pull"
# The move of a branch that takes in main, ahead of a write there.
FOLLOWING = "follow main"

_VERY_MANY = 2**32

# Operations whose very purpose may be to drop one side of a conflict.
_CHOOSING = ("resolve", "revert", "undo")


class Write(View):
    """Records staged for the next commit of each history. Reading still sees the heads."""

    def __init__(
        self, project: Project, txn: Transaction, operation: str, *, dry_run: bool, allow_secret: bool
    ) -> None:
        self.following = Following(project)
        self.following.admit(txn)
        self.config = project.config
        # Then what it stages for the shared history goes to the inbox, which it also reads.
        self.proposes = project.proposes and self.config["review.agents"]
        super().__init__(txn, self.following.to_write, project.folder, self._as_shown)
        self.project = project.with_inbox() if self.proposes else project
        self.operation = operation
        self.dry_run = dry_run
        self._allow_secret = allow_secret
        self.now = project.host.now()
        self.author = Author(project, self.config, self.following, txn, self.now)
        self.undoes: int | None = None  # The reflog entry that this write takes back.
        self.changed = 0
        self.moved = self.moved_shared = self.changed_inbox = False
        self.has_erased = False
        # The ids of the items that may hold an exclusive key. An index can tell that without a look at all of them.
        self.holders: Callable[[bytes], Iterable[str]] = self._all_ids
        self.deleted: SpillingMap[str, None] = SpillingMap()
        self.dropped: dict[str, Rivals] = {}  # The losing values that were replaced, by key.
        self.warnings: list[str] = []  # Given only once the write has gone through.
        self._abandoned = False
        self._inbox_moves: dict[str, ObjectId | None] = {}
        self._forced: set[OpenHistory] = set()
        self._staged: dict[OpenHistory, SpillingMap[str, ObjectId | None]] = {}
        self._reasons: dict[str, str | None] = {}
        self._to_check: dict[str, Located] = {}
        self._destroyed: SpillingList[Json] = SpillingList(folder=project.folder)  # Rows for the forget log.

    def _as_shown(self, history: OpenHistory) -> OpenHistory:
        if not self.proposes:
            return history
        from knowlvcs.store.inbox.overlay import laid_over

        return laid_over(self.following, history)

    @cached_property
    def screen(self) -> SecretScreen:
        patterns = self.config["security.secretPatterns"]
        return SecretScreen(
            patterns, enabled=self.config["security.rejectSecrets"] and not self._allow_secret
        )

    @cached_property
    def branches(self) -> BranchList:
        return BranchList.of(self.txn)

    def put_branch(self, old: Branch | None, new: Branch, operation: str | None = None) -> None:
        """Change an entry in the list of branches. `operation` is for the reflog, if not the write's own."""
        if new != old:
            self.branches.replace(
                old, new, time=self.now, operation=operation or self.operation, undoes=self.undoes
            )

    @contextmanager
    def visiting(self, branch: OpenBranch) -> Iterator[None]:
        """Stage on another branch than the write's own. The block's changes are checked and committed there."""
        own = self.shared, self.project
        self.shared, self.project = branch, self.project.on(branch.branch.id)
        yield
        self.commit_staged()
        self.shared, self.project = own

    def reject(self, proposals: Iterable[Pending]) -> None:
        """The reflog keeps their commits for `undo`, until `gc` destroys them."""
        for pending in proposals:
            self._inbox_moves[pending.ref] = None
            if not pending.base:
                self.deleted[name_in(pending.key)] = None

    def propose_again(self, pending: Pending) -> None:
        self._inbox_moves[pending.ref] = pending.commit.id

    def stamp(self, record: Record | None, origin: str = WRITTEN) -> str:
        return next_stamp(record, self.now, self.project.host.new_id(), origin)

    def latest(self, history: OpenHistory, key: str, *, text: bool = True) -> Record | None:
        """The record as this write has left it so far."""
        staged = self._staged[history].get(key) if history in self._staged else None
        return (
            history.state.storage.load(staged, text=text) if staged else history.state.record(key, text=text)
        )

    def put(self, history: OpenHistory, key: str, before: Record | None, after: Record) -> None:
        """Stage a record with values from outside, which must pass every check."""
        old = before.values if before else {}
        changed = {
            field: value for field, value in after.values.items() if field not in old or old[field] != value
        }
        check_values(changed)
        self.screen.check(changed)
        self.stage(history, key, before, after)
        self.hold_to_invariants(history, key, before, after)

    def hold_to_invariants(
        self, history: OpenHistory, key: str, before: Record | None, after: Record
    ) -> None:
        """Refuse the write if this change makes a supersession cycle or a second exclusive holder."""
        if key.startswith(ITEMS) and is_live(after):
            old, new = visible(before) if before and is_live(before) else {}, visible(after)
            if any(old.get(field) != new.get(field) for field in ("status", "conflict")):
                self._to_check[key] = Located(history, key, after)

    def stage(
        self, history: OpenHistory, key: str, before: Record | None, after: Record, reason: str | None = None
    ) -> None:
        """Stage a record whose values are known to be sound. `reason` is for the forget log."""
        if key in history.state.erased:
            raise InvalidInputError(f"{key} was erased, and cannot be written again.", "Use another name.")
        # A record that a merge has made large must still take edits.
        is_merged = before and (after.losers or LARGE_OBJECTS in self.txn.stored_features)
        with self.txn.allowing_large_objects() if is_merged else nullcontext():
            self._changes_to(history)[key] = history.state.storage.save(key, after)
        if history.beneath:
            self._reasons[key] = reason
            return
        may_drop_unseen = before and before.losers and self.operation not in _CHOOSING
        if before and may_drop_unseen and (rivals := dropped_rivals(before, after)):
            self.dropped[key] = rivals
        if before and is_live(before) and not is_live(after):
            self._note_destroyed(key, before, after, reason)

    def stage_new(self, history: OpenHistory, records: Mapping[str, ObjectId]) -> None:
        """Stage sound records, whose objects are staged already, under keys that the history has never had."""
        if records:
            self._changes_to(history).update(records)

    def _changes_to(self, history: OpenHistory) -> SpillingMap[str, ObjectId | None]:
        if history not in self._staged:
            self._staged[history] = SpillingMap()
        return self._staged[history]

    def _note_destroyed(
        self, key: str, before: Record, after: Record | None, reason: str | None = None
    ) -> None:
        if key.startswith(ITEMS):
            self._destroyed.append(
                forget_log.row_for(
                    item_id_in(key), before, after, policy=self.operation, reason=reason, now=self.now
                )
            )

    def erasure_entries(self, keys: Iterable[str]) -> dict[str, ObjectId | None]:
        """The changes to a tree that erase these keys."""
        body = codec.canonical({"erasedAt": self.now})
        return {
            name: oid
            for key in keys
            for name, oid in ((key, None), (ERASURES + key, self.txn.put(ERASURE, (), body)))
        }

    def erase(self, history: OpenHistory, *keys: str) -> None:
        self._changes_to(history).update(self.erasure_entries(keys))

    def reset(self, history: OpenHistory, head: ObjectId) -> None:
        """Move a history back to a head that it had. Peers learn nothing of that."""
        history.head, history.state = head, State(self.txn, tree_of(self.txn, head))
        self._changes_to(history)
        self.changed += _VERY_MANY

    def advance(self, history: OpenHistory, head: ObjectId) -> None:
        """Move a history to a commit that came from elsewhere, or that merges one."""
        old, root = history.state, tree_of(self.txn, head)
        if not erased_in(old.trees, old.root) <= erased_in(old.trees, root):
            raise InvalidInputError("The incoming history takes back an erasure, which no knowl does.")
        self._enter(history, head, root)
        if not old.trees.node(old.root).slots:
            self.changed += _VERY_MANY  # Not worth a walk to count: everything is new.
            return
        for key, before, after in old.trees.diff(old.root, root, ITEMS):
            self.changed += 1
            if before and after and key not in history.state.erased:
                earlier, later = old.storage.load(before), old.storage.load(after)
                if is_live(earlier) and not is_live(later):
                    self._note_destroyed(key, earlier, later)

    def _enter(self, history: OpenHistory, head: ObjectId, root: ObjectId) -> None:
        old: State = history.state
        history.head, history.state = head, old.then(root)
        self._changes_to(history)
        if erased := history.state.erased - old.erased:
            self.changed += _VERY_MANY  # The index must drop its words now, not at the next read.
            self.has_erased |= any(old.trees.lookup(old.root, key) for key in erased)
            for other in self if history is self.main else ():
                other.state.erased |= erased
            for pending in waiting(self.txn):
                if pending.key in erased:
                    set_ref(self.txn, pending.ref, None)
                    self.changed_inbox = True
            forget_log.blank_out(self.txn, {item_id_in(key) for key in erased if key.startswith(ITEMS)})
            for key in sorted(erased):
                with suppress(DamagedError):  # The first release could push a history that lacks this record.
                    if (record := old.record(key)) and is_live(record):
                        self._note_destroyed(key, record, None)

    def commit_anyway(self, history: OpenHistory) -> None:
        """Make a commit even if nothing changes, so that `undo` stops at it and spares the one before."""
        self._changes_to(history)
        self._forced.add(history)

    def mark(self, history: OpenHistory, operation: str, **fields: object) -> None:
        """Commit what is staged, and then add a commit that changes nothing and has these fields."""
        self.commit_staged()
        root = history.state.root
        self._enter(history, self.author.commit(root, history.head, operation, 0, history, **fields), root)

    def abandon(self) -> None:
        """Keep nothing that this write stages."""
        self._abandoned = True

    def commit_staged(self, operation: str | None = None) -> None:
        """Make the commits now, so that the heads show what was staged."""
        check_write(self.holders, list(self._to_check.values()), self._staged_values)
        self._to_check.clear()
        for history, changes in list(self._staged.items()):
            if history.beneath or (not changes and history not in self._forced):
                continue
            root = history.state.trees.update_in_order(history.state.root, changes.entries())
            count = sum(oid is not None for _, oid in changes.entries())
            self.changed += count
            changes.clear()
            if root != history.state.root or history in self._forced:
                self._forced.discard(history)
                self._enter(
                    history,
                    self.author.commit(root, history.head, operation or self.operation, count, history),
                    root,
                )

    def finish(self) -> None:
        """Commit, move the refs and fill in the forget log."""
        if self._abandoned:
            self.txn.unstage()
            self.warnings.clear()
            return
        self.commit_staged()
        if self.proposes:
            self._file_proposals()
        self._keep_one_copy()
        moved = [history for history in self._staged if history.head != self._start_of(history)]
        branches = [history for history in moved if isinstance(history, OpenBranch)]
        if self.main in moved:
            self.following.check_may_write_main()
        for one in branches:
            move_ref(self.txn, one.ref, one.branch.head, one.start, time=self.now, operation=FOLLOWING)
        heads = {history.ref: history.head for history in moved} | self._inbox_moves
        self.changed_inbox |= bool(self._inbox_moves)
        for number, (ref, head) in enumerate(heads.items()):
            move_ref(
                self.txn,
                ref,
                read_ref(self.txn, ref),
                head,
                time=self.now,
                operation=self.operation,
                undoes=self.undoes,
                joined=number > 0,
            )
        for one in branches:
            assert one.head
            self.txn.keep_borrowed()
            renamed = self.following.renamed(one.branch) if one is self.shared else one.branch
            self.put_branch(one.branch if one.branch.tip else None, renamed.at(one.head))
        if self._destroyed:
            self._log_destroyed()
        is_listed = "branches" in vars(self) and self.branches.save(self.author.signer)
        self.moved = bool(moved or is_listed or self.changed_inbox) and not self.dry_run
        self.moved_shared = self.moved and (is_listed or any(history.travels for history in moved))
        if self.moved_shared and self.following.is_on:
            self.project.written_on.update(
                [self.following.name or MAIN_NAME]
                if self.shared in branches
                else [MAIN_NAME] * (self.main in moved)
            )

    def _file_proposals(self) -> None:
        from knowlvcs.store.inbox.filing import Filing

        if not (staged := self._staged.pop(self.shared, None)):
            return
        if not isinstance(self.shared, OpenBranch):
            self.following.check_may_write_main()
        filing, self.changed_inbox = Filing(self), True
        for key, oid in staged.items():
            assert oid
            filing.add(key, self.shared.state.storage.load(oid), self._reasons[key])
        if self.following.is_on:
            self.project.written_on.add(
                self.shared.branch.name if isinstance(self.shared, OpenBranch) else MAIN_NAME
            )

    def _start_of(self, history: OpenHistory) -> ObjectId | None:
        return history.start if isinstance(history, OpenBranch) else read_ref(self.txn, history.ref)

    def _keep_one_copy(self) -> None:
        """A pull or a rewind can revive an item in one history while it lives in the other. It is then shared."""
        if not (self._staged and read_ref(self.txn, PRIVATE) and self.shared.head):
            return
        for history in list(self._staged):
            old = tree_of(self.txn, self._start_of(history))
            for key, _, _ in history.state.trees.diff(old, history.state.root, ITEMS):
                copy = self.latest(self.private, key)
                if copy and is_live(copy) and is_live((self.shared.beneath or self.shared).state.record(key)):
                    self.stage(self.private, key, copy, edit(copy, {EXISTS: False}, self.stamp(copy), MOVED))
                    said = f"{item_id_in(key)} is shared. Its private versions are in "
                    self.warnings.append(Message(said, action("log", Option("private")), "."))
        self.commit_staged()

    def _log_destroyed(self) -> None:
        heat = read_heat(self.project.folder, (row["itemId"] for row in self._destroyed))
        for row in self._destroyed:
            # An item that only moved between the two histories is not destroyed.
            if not self._staged_values(item_id := row["itemId"]):
                self.deleted[item_id] = None
                forget_log.log_forgotten(self.txn, row, heat.get(item_id, Heat()))

    def _all_ids(self, _exclusive_key: bytes) -> Iterator[str]:
        return (item_id_in(key) for history in self for key in history.state.keys(ITEMS))

    def _staged_values(self, item_id: str) -> Values | None:
        for history in self:
            if (record := self.latest(history, ITEMS + item_id)) and is_live(record):
                return visible(record)
        return None


@contextmanager
def writing(
    project: Project, operation: str, *, dry_run: bool = False, allow_secret: bool = False
) -> Iterator[Write]:
    """All of the block's changes are durable when it ends well, and otherwise none is.

    A dry run does all the same work on a snapshot, and keeps none of it.
    """
    with project.database.read() if dry_run else project.database.write() as txn:
        write = Write(project, txn, operation, dry_run=dry_run, allow_secret=allow_secret)
        yield write
        write.finish()
    if write.has_erased and write.moved:
        with suppress(OSError):
            replace_file(project.folder / ERASED_FILE, b"", durable=False)
    for warning in write.warnings:
        project.host.warn(warning)
