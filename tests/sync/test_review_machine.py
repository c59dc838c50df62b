"""The sync state machine, with agents whose writes are reviewed, and with reverts of many commits.

Each text that an agent writes is a word of its own. Until a person has been shown that word and has accepted it,
it must be in nothing that travels.
"""

import os
import re
from collections import defaultdict
from contextlib import closing, suppress
from datetime import timedelta
from itertools import count

from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import initialize, invariant, rule
from msgspec import structs

from knowlvcs.app import conflicts, reading
from knowlvcs.app import items as editing
from knowlvcs.app.forgetting import Policy, collect
from knowlvcs.app.past import rewind
from knowlvcs.app.review import proposals
from knowlvcs.errors import InvalidInputError, NotFoundError, StaleError
from knowlvcs.knowledge.edits import restorable
from knowlvcs.objects.commit import read_commit
from knowlvcs.objects.pack import Pack
from knowlvcs.refs.ancestry import walk
from knowlvcs.refs.names import set_ref
from knowlvcs.store.inbox.listing import waiting
from tests.sync import model
from tests.sync.test_machine import LONG, Sync, choices, name_of, peers, pick, skews
from tests.upkeep.traces import unwrapped

DEEDS = ["store", "store", "replace", "content", "content", "title", "forget", "restore", "resolve", "gc"]
sessions = st.sampled_from(["dawn", "dusk"])
deeds = st.lists(st.tuples(st.sampled_from(DEEDS), choices), min_size=1, max_size=4)
decisions = st.lists(st.sampled_from(["accept", "accept", "edit", "reject", "skip"]), min_size=1, max_size=4)
reverts = st.sampled_from(["session", "session", "author", "range"])


def words_in(*texts):
    return {word.decode() for text in texts for word in re.findall(rb"proposed\d+x", text)}


def words_under(folder):
    files = (path.read_bytes() for path in folder.rglob("*") if path.is_file())
    return words_in(*(part for data in files for part in unwrapped(data)))


class Reviewed(Sync):
    def __init__(self):
        super().__init__()
        self.words = (f"proposed{number}x" for number in count())
        self.accepted = set()
        self.proposed_at = defaultdict(set)  # The words that each store's own inbox may hold.
        self.seen_by = {}  # The values that were live when each proposal's commit was made.

    @initialize(
        clocks=st.lists(skews, min_size=2, max_size=3),
        origin=st.sampled_from(["clone", "clone", "one file"]),
        hub=st.sampled_from([*["store"] * 9, "git"]),
        mornings=st.tuples(deeds, deeds),
        evening=st.tuples(decisions, reverts),
    )
    def start(self, clocks, origin, hub, mornings, evening):
        """Whatever else a schedule holds, it begins with proposals and ends with a review and a revert."""
        super().start(clocks, origin, hub)
        self.evening = evening
        for who, deeds in enumerate(mornings):
            self.a_session_begins(who, "dawn")
            self.an_agent_writes(who, "dawn", deeds)

    def add_peer(self, skew):
        peer = super().add_peer(skew)
        peer.project.config.set("review.agents", True)
        if len(self.peers) == 1:
            peer.project.config.set("vault.path", "vault")
            peer.project.config.set("guidance.path", "AGENTS.md")
        # A copied store has its source's inbox. It is emptied, since the model has no write that two peers make.
        self.proposed_at[peer.name] = words_under(peer.project.root)
        with peer.project.database.write() as txn:
            for pending in waiting(txn):
                set_ref(txn, pending.ref, None)
        return peer

    def new_word(self, peer):
        self.proposed_at[peer.name].add(word := next(self.words))
        return word

    def do_as_agent(self, peer, agent, deed, which):
        listed = [one.item for one in reading.list_items(agent, reading.Filter(status=None)) if not one.local]
        item, word = pick(listed, which), self.new_word(peer)
        if deed in ("store", "replace"):
            given = {"title": word, "content": word, "category": "constraint"}
            stored = editing.store(
                agent, given, supersedes=item.id if item and deed == "replace" else None
            ).item
            assert reading.get_item(agent, stored.id, pending=True).listed.item.pending
        elif deed == "gc":
            collect(agent, Policy(0, 0, 180, 0), apply=True)
        elif deed == "restore" and (key := pick(peer.keys("item/", live=False), which)):
            rewind.restore(agent, name_of(key))
        elif deed == "resolve" and (place := pick(sorted(model.in_conflict(peer.writes)), which)):
            conflicts.resolve(agent, name_of(place[0]), "other", place[1])
        elif deed == "forget" and item:
            editing.forget(agent, item.id)
        elif deed in ("title", "content") and item:
            editing.update(agent, item.id, {deed: word})
            assert getattr(reading.get_item(agent, item.id, pending=True).listed.item, deed) == word

    @rule(who=peers, session=sessions, deeds=deeds)
    def an_agent_writes(self, who, session, deeds):
        peer = self.peer(who)
        head, agent = peer.head, peer.project.on(None)
        agent.proposes, agent.host = True, structs.replace(agent.host, client="agent", session=session)
        for deed, which in deeds:
            with suppress(InvalidInputError, NotFoundError):  # A cycle, or an earlier proposal has done that.
                self.do_as_agent(peer, agent, deed, which)
        peer.look()
        assert peer.head == head
        live = {(*place, repr(value)) for place, writes in peer.writes.items() for value in writes.values()}
        with peer.project.read() as view:
            for pending in waiting(view.txn):
                self.seen_by.setdefault(pending.commit.id, live)

    def accept(self, peer, proposal, edits):
        head, shown = peer.head, words_in(repr(proposal.changes).encode())
        with peer.project.read() as view:
            seen = set().union(*(self.seen_by[pending.commit.id] for pending in waiting(view.txn)))
        proposals.accept(peer.project, proposal.id, version=proposal.version, edits=edits)
        self.accepted |= shown - (words_in(proposal.item.content.encode()) if edits else set())
        if edits and proposal.item.title in shown:
            self.accepted.add(proposal.item.title)
        held, gone = peer.writes, peer.learn_own_writes(picks=True).replaced
        replaced = {(key, name, repr(held[key, name][stamp])) for key, name, stamp in gone}
        edited = ("content", "exists") if edits else ()
        assert {write for write in replaced - seen if write[1] not in edited and ":" not in write[1]} == set()
        with peer.project.read() as view:
            commit = read_commit(view.txn, peer.head)
        assert (list(commit.parents), commit.reviewer) == ([head] if head else [], peer.name)

    @rule(who=peers, decisions=decisions)
    def a_person_reviews(self, who, decisions):
        peer = self.peer(who)
        for decision, proposal in zip(decisions, proposals.list_proposals(peer.project), strict=False):
            # An earlier decision has changed it, or it would make a cycle.
            with suppress(StaleError, NotFoundError, InvalidInputError):
                if decision == "reject":
                    proposals.reject(peer.project, proposal.id, version=proposal.version)
                elif decision != "skip":
                    edits = {"content": next(self.texts)} if decision == "edit" and proposal.item else None
                    self.accept(peer, proposal, edits)

    @rule(who=peers, session=sessions, deeds=deeds, other=peers, which=choices, decisions=decisions)
    def an_agent_is_overtaken_and_then_reviewed(self, who, session, deeds, other, which, decisions):
        self.an_agent_writes(who, session, deeds)
        peer, source = self.pair(who, other)
        if key := pick(source.keys("item/"), which):
            self.change(source, key, {"content": "NEW"})
        self.pull_from(peer, source, "newer")
        self.a_person_reviews(who, decisions)

    @rule(who=peers, session=sessions)
    def a_session_begins(self, who, session):
        project = self.peer(who).project
        project.host = structs.replace(project.host, session=session)

    @staticmethod
    def brought_by(peer, commits, key, name):
        with peer.project.read() as view:
            for commit in commits:
                before, after = (
                    view.shared.state_at(one).record(key)
                    for one in (next(iter(commit.parents), None), commit.id)
                )
                if after and after != before:
                    earlier = before.writes(name) if before else {}
                    yield from (made for stamp, made in after.writes(name).items() if stamp not in earlier)
                    if not before or restorable(before).get(name) != restorable(after).get(name):
                        yield restorable(after).get(name)

    @rule(
        who=peers,
        other=peers,
        session=sessions,
        by=reverts,
    )
    def revert_many(self, who, other, session, by):
        peer, author = self.peer(who), self.peer(other).name
        head, held = peer.head, peer.writes
        with peer.project.read() as view:
            line = list(walk(view.txn, [head]))
            start = pick(line, 2 + other)
            if not start:
                return
            choice, commits = {
                "session": ({"session": session}, [one for one in line if session in one.sessions]),
                "author": (
                    {"author": author, "since": "2001-01-01"},
                    [one for one in line if one.author == author],
                ),
                "range": ({"revision": f"{start.id.hex()}..HEAD"}, list(walk(view.txn, [head], [start.id]))),
            }[by]
        try:
            report = rewind.revert(peer.project, **choice)
        except (NotFoundError, InvalidInputError):  # No such commit, or a cycle.
            return
        for key, name, stamp in peer.learn_own_writes(picks=True, may_yield=True).replaced:
            value = held[key, name][stamp]
            if not (name.startswith(("mark:", "tag:")) or value in peer.writes.get((key, name), {}).values()):
                assert value in self.brought_by(peer, commits, key, name), (key, name, "was somebody else's")
        with peer.project.read() as view:
            assert len(list(walk(view.txn, [peer.head], [head]))) == bool(report.changed)

    @invariant()
    def nothing_unaccepted_travels(self):
        for peer in self.peers:
            if getattr(peer, "searched_at", None) != (state := (peer.head, len(self.proposed_at[peer.name]))):
                pages = (path.read_bytes() for path in peer.project.root.rglob("*.md"))
                bundle = Pack(peer.exported("bundle")).objects() if peer.head else ()
                assert words_in(*bundle, peer.exported("jsonl"), *pages) <= self.accepted
                peer.searched_at = state

    def settle(self):
        decisions, by = self.evening
        for who in (0, 1):
            self.a_person_reviews(who, decisions)
        self.ring("newer")
        self.revert_many(0, 1, "dawn", by)
        super().settle()
        self.nothing_unaccepted_travels()
        self.sync_with_hub(0, "newer")
        if not self.by_git:
            assert words_under(self.folder / "hub") <= self.accepted
        for peer in self.peers:
            assert words_under(peer.project.root) <= self.accepted | self.proposed_at[peer.name]


def test_a_pending_clean_up_gives_a_bare_tombstone_no_version_to_restore():
    with closing(Reviewed()) as state:
        state.start([timedelta(0)] * 2, "clone", "store", ([], []), (["accept"], "session"))
        state.import_knowl_file(who=1, edition=2, policy="newer")
        state.an_agent_writes(1, "dusk", [("gc", 0), ("restore", 0), ("store", 0)])
        agent = state.peer(1).project.with_inbox()
        assert "k2" not in [one.item.id for one in reading.list_items(agent, reading.Filter(status=None))]


TestReviewed = Reviewed.TestCase
TestReviewed.settings = settings(
    max_examples=int(os.environ.get("SCHEDULES", 2000 if LONG else 8)),
    stateful_step_count=30,
    phases=[Phase.generate],
)
