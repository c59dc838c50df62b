"""A real store with a clock of its own, and the operations that the model says it has seen."""

import io
import random
from datetime import UTC, datetime, timedelta

from knowlvcs.app.exchange import exporting
from knowlvcs.exchange.remotes.addresses import make_address
from knowlvcs.knowledge.edits import is_live, restorable
from knowlvcs.store import location
from knowlvcs.store.host import Host
from knowlvcs.store.project import Project
from knowlvcs.upkeep.audit import audit
from tests.sync import model

START = datetime(2026, 6, 1, tzinfo=UTC)
# What a write tells of its effects. Any other warning is of something that went wrong.
EXPECTED = (
    " is shared. Its private",
    "ended a conflict",
    "stays retired",
    "share no commit",
    "holds no memory yet",
    "stays erased",
    "is private again",
    "is in conflict",
    "also wrote private items",
    "still waits",
    "now has branches",
)


def fail_on_warning(message):
    assert any(words in message for words in EXPECTED), message


def writes_in(records):
    return {
        (key, name): writes for key, record in records.items() for name, writes in record.all_writes().items()
    }


class Peer:
    def __init__(self, root, skew, ticks):
        self.name = root.name
        self.address = make_address(str(root))
        self.known = frozenset()
        self.snapshot = None
        self.is_checked = False
        host = Host(
            clock=lambda: START + skew + timedelta(milliseconds=ticks()),
            random=random.Random(self.name).randbytes,
            warn=fail_on_warning,
        )
        self.project = Project(location.at_root(root), host)
        self.project.create()
        self.project.default_author = self.name
        self.look()

    def __repr__(self):
        return self.name

    def look(self):
        """Read the store, after a step that may have changed it."""
        with self.project.read() as views:
            state = views.shared.state
            self.head, self.erased = views.shared.head, state.erased
            self.records = {**dict(state.records("item/")), **dict(state.records("skill/"))}
            self.private = {key for key, record in views.private.state.records("item/") if is_live(record)}
        self.writes = writes_in(self.records)
        self.is_checked = False

    def keys(self, prefix, *, live=True):
        """The most recently written first, since those are the ones that races are about."""
        keys = [
            key for key, record in self.records.items() if key.startswith(prefix) and is_live(record) == live
        ]
        return sorted(keys, key=lambda key: self.records[key].last_time(), reverse=True)

    def shown(self):
        """What each live item and skill says."""
        return {
            key: {name: value for name, value in restorable(record).items() if value is not None}
            for key, record in self.records.items()
            if is_live(record)
        }

    def exported(self, file_format):
        out = io.BytesIO()
        exporting.export_to(self.project, out, file_format)
        return out.getvalue()

    def learn_own_writes(self, *, picks=False, may_yield=False):
        """Tell the model of the operation that this peer has just made.

        Only the new writes are read from the store. What they replace is the model's own rule: all
        that the peer had seen in that field. A revert or an undo `picks` what it replaces, so its caller checks
        that. What a rewind wrote or deleted `may_yield` to the work of a peer that never saw it.
        """
        before, seen = self.writes, model.live_writes(self.known)
        self.look()
        operation = model.Operation()
        for place in before.keys() | self.writes.keys():
            old, new = before.get(place, {}), self.writes.get(place, {})
            made = {(*place, stamp): value for stamp, value in new.items() if stamp not in old}
            operation.made |= made
            if picks:
                operation.replaced |= {(*place, stamp) for stamp in old.keys() - new.keys()}
            elif made or (not new and ":" in place[1]):
                operation.replaced |= {(*place, stamp) for stamp in (*seen.get(place, ()), *old)}
        if may_yield:
            deleted = {
                key for (key, name, _), value in operation.made.items() if (name, value) == ("exists", False)
            }
            held = {(*place, stamp) for place, writes in self.writes.items() for stamp in writes}
            operation.yielding = operation.made.keys() | {write for write in held if write[0] in deleted}
        self.known |= {operation}
        return operation

    def check(self, exported_as):
        """The store holds the model's live writes: none has vanished, and none has come back."""
        live = model.live_writes(self.known)
        for place in live.keys() | self.writes.keys():
            held, expected = self.writes.get(place, {}), live.get(place, {})
            for stamp, value in held.items():
                assert expected.get(stamp, ...) == value, (self, place, "is back")
            for stamp in expected.keys() - held.keys():
                assert model.may_lack(self.known, self.writes, (*place, stamp), exported_as), (
                    self,
                    place,
                    "is lost",
                )
            if held:
                assert self.records[place[0]].values[place[1]] == model.current(held, place[1])
        assert self.erased == model.erased(self.known)
        assert set(self.keys("")) == {key for key in self.records if model.is_live(self.writes, key)}
        assert self.private.isdisjoint(self.keys("item/"))
        contested = {(key, name) for key, record in self.records.items() for name in record.conflicts()}
        assert contested == model.in_conflict(self.writes)
        # These three are what a merge or a pulled erasure may rightly leave for a person.
        findings = audit(self.project).findings
        assert [found for found in findings if found.check not in ("links", "cycles", "erasures")] == []
        self.is_checked = True
