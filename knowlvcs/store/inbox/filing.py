"""Putting an agent's write into the inbox. A second write to an item amends the first."""

from typing import TYPE_CHECKING

from msgspec import structs

from knowlvcs.knowledge.edits import edit, is_live, listed_tombstone, visible
from knowlvcs.knowledge.fields import EXISTS, PENDING
from knowlvcs.knowledge.record import Record, differences
from knowlvcs.refs.names import INBOX, list_refs, open_inbox, set_ref
from knowlvcs.store.inbox.listing import Wish, write_pending
from knowlvcs.store.inbox.overlay import all_applied
from knowlvcs.store.view import OpenBranch

if TYPE_CHECKING:
    from knowlvcs.store.seam import Write


def _changes_nothing(base: Record | None, record: Record) -> bool:
    if base is None or is_live(base) != is_live(record):
        return base is None and not is_live(record)
    if base.conflicts() != record.conflicts():
        return False
    if is_live(record):
        return not differences(visible(base), visible(record))
    return bool(listed_tombstone(base)) == bool(listed_tombstone(record))


class Filing:
    """The changes of one write, each with its reason for the forget log."""

    def __init__(self, write: "Write") -> None:
        self._write, self._shown = write, write.shared
        self._branch = self._shown.branch if isinstance(self._shown, OpenBranch) else None
        self._number = max(
            (int(ref[len(INBOX) :].partition("-")[0]) for ref in list_refs(write.txn, INBOX)), default=0
        )

    def _new_ref(self) -> str:
        self._number += 1
        return f"{INBOX}{self._number:08}-{self._write.project.host.new_id()}"

    def add(self, key: str, record: Record, reason: str | None) -> None:
        write, beneath = self._write, self._shown.beneath
        assert beneath
        others = list(self._shown.proposals.get(key, ()))
        own = others.pop() if others and bool(others[-1].branch) == bool(self._branch) else None
        # A summary or a purge would hide from the reviewer what was proposed.
        if own and write.operation == "gc":
            return
        base = all_applied(beneath.state, key, others)
        record = structs.replace(
            record, values={name: value for name, value in record.values.items() if name != PENDING}
        )
        if (own or others) and not is_live(record):
            # A deleted record keeps its last text, which a reviewer is not shown. So that must not be pending text.
            real = beneath.state.record(key)
            base, record = real, edit(real, {EXISTS: False}, write.stamp(record)) if real else record
            for other in others if not real else ():
                set_ref(write.txn, other.ref, None)
        if _changes_nothing(base, record):
            if own:
                set_ref(write.txn, own.ref, None)
            return
        write.project.proposed.add(key)
        wish = Wish(
            key,
            own.wish.operation if own and not base else write.operation,
            self._branch and structs.replace(self._branch, shapes=()),
            tuple(dict.fromkeys([*(own.wish.sessions if own else ()), write.project.host.session])),
            None if is_live(record) else reason,
        )
        with write.txn.allowing_large_objects():
            seen = beneath.state.storage.save(key, base) if base else None
            wanted = beneath.state.storage.save(key, record)
        if any(one and one.assertions in write.txn.borrowed for one in (base, record)):
            write.txn.keep_borrowed()  # Only a branch's merge with main has that list so far.
        open_inbox(write.txn)
        commit = write_pending(write.txn, wish, seen, wanted, write.author.fields())
        set_ref(write.txn, own.ref if own else self._new_ref(), commit)
