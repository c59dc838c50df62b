"""Real stores that write on branches, land and delete them, and exchange in any order.

Every write leaves a tag of its own on some item. Nothing of an unlanded branch may reach main, nothing of a landed
one may be lost, nothing that no deleter had seen may vanish, and all peers must settle.
"""

import io
import os
import shutil
import sys
import tempfile
from contextlib import suppress
from datetime import timedelta
from itertools import count
from pathlib import Path

from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule

from knowlvcs.app import items
from knowlvcs.app.branches import managing
from knowlvcs.app.exchange import importing, sync
from knowlvcs.app.forgetting import erase
from knowlvcs.errors import UnseenHeadError
from knowlvcs.exchange.jsonl.reader import ImportOptions
from knowlvcs.exchange.remotes.addresses import make_address
from knowlvcs.knowledge.edits import visible
from knowlvcs.store.branches.listing import BranchList
from knowlvcs.store.view import OpenBranch
from knowlvcs.upkeep.audit import audit
from knowlvcs.upkeep.sweep import sweep
from tests.support import git
from tests.sync.peer import Peer
from tests.sync.test_machine import LONG, peers, pick, skews

names = st.sampled_from(["one", "one", "two"])
choices = st.integers(0, 3)


def marks_in(state):
    """Each write that a state shows, as its item's key and its tag."""
    records = state.records("item/")
    return {(key, name[4:]) for key, record in records for name in visible(record) if name.startswith("tag:")}


class Branching(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder, self.numbers, self.peers = Path(tempfile.mkdtemp()), count(), []
        self.written = {}  # By mark: the branch's name, and the landings that its writer knew of.
        self.landings = {}  # By number: the branch's name.
        self.must_land, self.may_vanish, self.erased = set(), set(), set()
        self.at_hub = frozenset()

    @initialize(clocks=st.lists(skews, min_size=2, max_size=4), hub=st.sampled_from([*["store"] * 9, "git"]))
    def start(self, clocks, hub):
        self.peers = [Peer(self.folder / f"peer{at}", skew, lambda: 0) for at, skew in enumerate(clocks)]
        if hub == "git":
            git(self.folder, "init", "--bare", "--template=", "hub")
        else:
            Peer(self.folder / "hub", timedelta(0), lambda: 0).project.close()
        self.hub = make_address(str(self.folder / "hub"))
        self.write(0, "main", 0)
        for who, peer in enumerate(self.peers):
            peer.closed = set()
            peer.project.config.set("branches.follow", True)
            self.sync(who)

    def peer(self, who):
        peer = self.peers[who % len(self.peers)]
        peer.is_checked = False
        return peer

    @staticmethod
    def kept(peer):
        """What each open or abandoned branch shows."""
        with peer.project.read() as view:
            return {one: marks_in(OpenBranch(view.main, one).state) for one in BranchList.of(view.txn).kept()}

    @staticmethod
    def on_main(peer):
        with peer.project.read() as view:
            return marks_in(view.main.state)

    @rule(who=peers, name=st.sampled_from(["main", "one", "one", "two"]), which=choices)
    def write(self, who, name, which):
        peer, tag = self.peer(who), f"w{next(self.numbers)}"
        project = peer.project.on(name)
        seen = [marks for one, marks in self.kept(peer).items() if (one.name, one.state) == (name, "open")]
        if which and (key := pick(sorted({key for key, _ in self.on_main(peer).union(*seen)}), which)):
            items.update(project, key[5:], {"content": tag}, tag=[tag])
        else:
            fields = {"title": tag, "content": tag, "category": "fact", "tags": [tag]}
            key = f"item/{items.store(project, fields).item.id}"
        self.written[key, tag] = name, peer.known
        if name == "main":
            self.must_land.add((key, tag))

    @rule(who=peers, which=choices)
    def land(self, who, which):
        peer = self.peer(who)
        if branch := pick(kept := self.kept(peer), which):
            managing.merge_branch(peer.project, branch.id)
            self.landings[number := next(self.numbers)] = branch.name
            peer.known |= {number}
            self.must_land |= kept[branch]
            assert kept[branch] <= self.on_main(peer)

    @rule(who=peers, which=choices)
    def delete(self, who, which):
        peer = self.peer(who)
        if branch := pick(kept := self.kept(peer), which):
            managing.delete_branch(peer.project, branch.id)
            self.may_vanish |= kept[branch]

    @rule(who=peers, which=choices, really=st.sampled_from([True, False, False]))
    def erase(self, who, which, really):
        peer = self.peer(who)
        keys = sorted({key for key, _ in self.on_main(peer).union(*self.kept(peer).values())})
        if really and (key := pick(keys, which)):
            erase(peer.project, key[5:], keep_current=False, confirm=True)
            self.erased.add(key)

    @rule(who=peers)
    def collect_garbage(self, who):
        sweep(self.peer(who).project, apply=True)

    @rule(who=peers)
    def sync(self, who):
        sync.sync((peer := self.peer(who)).project, self.hub)
        self.at_hub = peer.known = peer.known | self.at_hub

    @rule(who=peers, other=peers, name=names)
    def write_and_hand_over(self, who, other, name):
        self.write(who, name, 0)
        self.sync(who)
        self.sync(other)

    @rule(who=peers)
    def push(self, who):
        with suppress(UnseenHeadError):
            sync.push((peer := self.peer(who)).project, self.hub)
            self.at_hub |= peer.known

    @rule(who=peers, other=peers, by_bundle=st.booleans())
    def take_from_a_peer(self, who, other, by_bundle):
        peer, source = self.peer(who), self.peer(other)
        if by_bundle:
            importing.import_from(peer.project, io.BytesIO(source.exported("bundle")), ImportOptions())
        elif peer is not source:
            sync.pull(peer.project, source.address)
        peer.known |= source.known

    def may_land(self, mark):
        name, known = self.written[mark]
        return name == "main" or any(name == its and at not in known for at, its in self.landings.items())

    @invariant()
    def main_holds_only_what_has_landed_and_no_closed_branch_returns(self):
        for peer in (peer for peer in self.peers if not peer.is_checked):
            assert all(map(self.may_land, self.on_main(peer)))
            for branch, marks in self.kept(peer).items():
                assert branch.id not in peer.closed
                assert {self.written[mark][0] for mark in marks - self.on_main(peer)} <= {branch.name}
            with peer.project.read() as view:
                peer.closed |= {branch.id for branch in BranchList.of(view.txn).closed()}
            assert [found for found in audit(peer.project).findings if found.check != "erasures"] == []
            peer.is_checked = True

    def settle(self):
        for _ in range(3):
            for who in range(len(self.peers)):
                self.sync(who)
        self.main_holds_only_what_has_landed_and_no_closed_branch_returns()
        first, *others = self.peers
        for peer in self.peers:
            peer.look()
        assert all((peer.head, self.kept(peer)) == (first.head, self.kept(first)) for peer in others)
        written = {mark for mark in self.written if mark[0] not in self.erased}
        assert written & self.must_land <= self.on_main(first)
        assert written - self.may_vanish <= self.on_main(first).union(*self.kept(first).values()) <= written

    def teardown(self):
        try:
            if self.peers and sys.exception() is None:
                self.settle()
        finally:
            for peer in self.peers:
                peer.project.close()
            shutil.rmtree(self.folder)


TestBranching = Branching.TestCase
TestBranching.settings = settings(
    max_examples=int(os.environ.get("SCHEDULES", 1000 if LONG else 12)),
    stateful_step_count=25,
    phases=[Phase.generate],
)
