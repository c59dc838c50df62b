"""Real stores with skewed clocks, driven through any schedule and checked against the model.

After every step, each store that it touched must audit clean and hold the model's live writes. So
every value is current, shows as a conflict, or was replaced by someone who had seen it or asked to
take it back; and no delete or resolution comes undone.
"""

import io
import os
import shutil
import sys
import tempfile
from collections import defaultdict
from contextlib import closing, suppress
from dataclasses import dataclass
from datetime import timedelta
from itertools import count
from pathlib import Path

import pytest
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule

from knowlvcs.app import conflicts, skills
from knowlvcs.app import items as editing
from knowlvcs.app.exchange import importing, sync
from knowlvcs.app.forgetting import Policy, collect, erase
from knowlvcs.app.past import rewind, snapshots
from knowlvcs.errors import InvalidInputError, NotFoundError, UnseenHeadError
from knowlvcs.exchange.jsonl.reader import ImportOptions
from knowlvcs.exchange.remotes.addresses import make_address
from knowlvcs.knowledge.edits import restorable, visible
from knowlvcs.objects.commit import read_commit
from knowlvcs.objects.pack import Pack
from knowlvcs.refs.ancestry import holds
from knowlvcs.refs.names import MAIN, PRIVATE_HISTORY, reflog
from knowlvcs.store.merge.heads import POLICIES
from knowlvcs.upkeep.sweep import sweep
from tests.support import git, item_record, read_export, write_export
from tests.sync import model
from tests.sync.peer import Peer

LONG = os.environ.get("HYPOTHESIS_PROFILE") == "long"
MOST_PEERS = 5
SKEWS = [
    timedelta(0),
    timedelta(milliseconds=1),
    timedelta(seconds=-5),
    timedelta(hours=1),
    timedelta(days=366),
]
# NEW becomes a text that nobody else writes.
CHANGES = [
    *({"content": text} for text in ("NEW", "NEW", "NEW", "red", "blue " * 60)),
    *({"title": text} for text in ("NEW", "one")),
    *({"status": status} for status in ("active", "deprecated", "archived")),
    *({"reasoning": text} for text in ("NEW", None)),
    *({"affectedPaths": paths} for paths in (["a.py"], ["b.py"])),
    {"confidence": 0.5},
    {"title": "NEW", "content": "red"},
]
PRIVATE_TEXT = "for this machine alone"

peers = st.integers(0, MOST_PEERS - 1)
choices = st.sampled_from([0, 0, 0, 1, 1, 2, 3, 4])
policies = st.sampled_from(["newer", *POLICIES])
skews = st.sampled_from(SKEWS)


def pick(things, number):
    return list(things)[number % len(things)] if things else None


def name_of(key):
    return key.removeprefix("item/")


@dataclass
class Offer:
    """What a head holds, taken at the moment that it is sent."""

    known: frozenset
    writes: dict

    @classmethod
    def of(cls, peer):
        return cls(peer.known, peer.writes)


class Sync(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder = Path(tempfile.mkdtemp())
        self.elapsed = 0
        self.texts = (f"text {number}" for number in count())
        self.peers = []
        self.at_hub = Offer(frozenset(), {})
        self.known_at = {}
        self.erased = set()
        self.exported_as = defaultdict(set)
        self.copied_writes = []  # Each with the write that it was exported from, and the head that held that.

    def peer(self, number):
        return self.peers[number % len(self.peers)]

    def pair(self, who, other):
        """Two different peers."""
        return self.peer(who), self.peer(who + 1 + other % (len(self.peers) - 1))

    def new_peer(self, name, skew=timedelta(0)):
        return Peer(self.folder / name, skew, lambda: self.elapsed)

    def add_peer(self, skew):
        self.peers.append(self.new_peer(f"peer{len(self.peers)}", skew))
        return self.peers[-1]

    def export_file(self, edition):
        """Successive exports of one Knowl project, which any peer may import at any time."""
        time = f"2026-0{edition + 1}-01T00:00:00.000Z"
        fields = {"category": "state", "updatedAt": time, "version": edition + 1}
        records = [
            item_record("k1", "one", ("red", "green", "red")[edition], tags=["x", "y"][edition:], **fields)
        ]
        gone = {"type": "tombstone", "tombstone": {"id": "k2", "deletedAt": time, "reason": "purged"}}
        records += [item_record("k2", "two", "blue " * 60, **fields) if edition < 2 else gone]
        return write_export(self.folder / "export.jsonl", records).read_bytes()

    @initialize(
        clocks=st.lists(skews, min_size=2, max_size=3),
        origin=st.sampled_from(["clone", "clone", "one file", "apart"]),
        hub=st.sampled_from([*["store"] * 19, "git"]),
    )
    def start(self, clocks, origin, hub):
        self.by_git = hub == "git"
        self.hub = self.git_host("hub.git") if self.by_git else self.path_host("hub")
        for number, skew in enumerate(clocks):
            peer = self.add_peer(skew)
            if origin == "clone" and number:
                self.pull_from(peer, self.peers[0], "newer")
            elif origin == "one file":
                self.import_knowl_file(number, 0, "newer")
            else:
                self.store(number, "one")

    def git_host(self, name):
        git(self.folder, "init", "--bare", "--template=", name)
        return make_address(str(self.folder / name))

    def path_host(self, name):
        with (hub := self.new_peer(name)).project:
            return hub.address

    @rule(milliseconds=st.sampled_from([1, 1, 10_000, 100 * 86_400_000]))
    def time_passes(self, milliseconds):
        self.elapsed += milliseconds

    # More peers

    @rule(who=peers, skew=skews)
    def copy_a_store(self, who, skew):
        if len(self.peers) < MOST_PEERS:
            source = self.peer(who)
            shutil.copytree(source.project.root, self.folder / f"peer{len(self.peers)}")
            copy = self.add_peer(skew)
            copy.known, copy.snapshot = source.known, source.snapshot

    @rule(who=peers, skew=skews)
    def start_from_jsonl(self, who, skew):
        if len(self.peers) < MOST_PEERS:
            source = self.peer(who)
            self.take_jsonl(self.add_peer(skew), source, "newer", is_first=True)

    @rule(who=peers, other=peers, policy=policies)
    def import_a_peers_jsonl(self, who, other, policy):
        self.take_jsonl(*self.pair(who, other), policy)

    def take_jsonl(self, peer, source, policy, is_first=False):
        importing.import_from(peer.project, io.BytesIO(source.exported("jsonl")), ImportOptions(policy))
        made = peer.learn_own_writes().made
        for key, record in source.records.items():
            for name, value in visible(record).items():
                self.exported_as[key, name, record.stamp_of(name)].add(repr(value))
        for key, name, stamp in made if is_first else ():
            if name in (record := source.records[key]).values and record.stamp_of(name)[24] == "w":
                self.copied_writes.append(
                    ((key, name, stamp), (key, name, record.stamp_of(name)), source.head)
                )

    # Writes

    def expect(self, peer, key, values):
        peer.learn_own_writes()
        for name, value in values.items():
            assert model.current(peer.writes.get((key, name), {"": None}), name) == value
            assert (key, name) not in model.in_conflict(peer.writes)

    @rule(who=peers, title=st.sampled_from(["one", "ONE", "new"]))
    def store(self, who, title):
        peer = self.peer(who)
        outcome = editing.store(peer.project, {"title": title, "content": "red", "category": "state"})
        self.expect(
            peer, f"item/{outcome.item.id}", {"title": title, "exists": True} if outcome.changed else {}
        )

    def change(self, peer, key, change):
        change = {name: next(self.texts) if value == "NEW" else value for name, value in change.items()}
        item = editing.update(peer.project, name_of(key), change).item.to_json()
        assert {name: item[name] for name in change} == change
        peer.learn_own_writes()

    @rule(who=peers, which=choices, change=st.sampled_from(CHANGES))
    def update(self, who, which, change):
        peer = self.peer(who)
        if key := pick(peer.keys("item/"), which):
            self.change(peer, key, change)

    @rule(who=peers, other=peers, which=choices, change=st.sampled_from(CHANGES), policy=policies)
    def both_update_and_one_pulls(self, who, other, which, change, policy):
        peer, source = self.pair(who, other)
        if key := pick([key for key in peer.keys("item/") if key in source.keys("item/")], which):
            self.change(source, key, change)
            self.change(peer, key, change)
            self.pull_from(peer, source, policy)

    @rule(who=peers, which=choices, tag=st.sampled_from("xyz"), add=st.booleans())
    def tag(self, who, which, tag, add):
        peer = self.peer(who)
        if key := pick(peer.keys("item/"), which):
            item = editing.update(peer.project, name_of(key), {}, **{"tag" if add else "untag": [tag]}).item
            assert (tag in (item.tags or ())) == add
            peer.learn_own_writes()

    @rule(who=peers, old=choices, new=choices)
    def supersede(self, who, old, new):
        peer = self.peer(who)
        if keys := peer.keys("item/"):
            retired, successor = pick(keys, old), name_of(pick(keys, old + 1 + new))
            with suppress(InvalidInputError):  # A cycle.
                editing.supersede(peer.project, name_of(retired), successor)
                self.expect(peer, retired, {"status": ["superseded", successor]})

    @rule(who=peers, which=choices)
    def delete(self, who, which):
        peer = self.peer(who)
        if key := pick(peer.keys(""), which):
            (editing.forget if key.startswith("item/") else skills.remove_skill)(
                peer.project, key.split("/")[1]
            )
            self.expect(peer, key, {"exists": False})

    @rule(who=peers, text=st.sampled_from("abc"))
    def add_skill(self, who, text):
        peer, folder = self.peer(who), self.folder / "tide"
        folder.mkdir(exist_ok=True)
        (folder / "SKILL.md").write_text(text)
        if "skill/tide" not in peer.erased:
            skills.add_skill(peer.project, folder)
            self.expect(peer, "skill/tide", {"exists": True})
            assert skills.get_skill(peer.project, "tide").files[0].data == text.encode()

    @rule(who=peers, edition=st.integers(0, 2), policy=policies)
    def import_knowl_file(self, who, edition, policy):
        peer = self.peer(who)
        importing.import_from(peer.project, io.BytesIO(self.export_file(edition)), ImportOptions(policy))
        peer.learn_own_writes()

    @rule(who=peers, which=choices, keep=st.sampled_from(["current", "other"]))
    def resolve(self, who, which, keep):
        peer = self.peer(who)
        if place := pick(sorted(model.in_conflict(peer.writes)), which):
            key, name = place
            current = model.current(peer.writes[place], name)
            others = {stamp: value for stamp, value in peer.writes[place].items() if value != current}
            with suppress(InvalidInputError):  # A cycle.
                conflicts.resolve(peer.project, name_of(key), keep, name)
                self.expect(peer, key, {name: current if keep == "current" else others[max(others)]})

    # Rewinding and forgetting

    @rule(who=peers, which=choices, at=st.sampled_from([None, "HEAD~1", "HEAD~3"]))
    def restore(self, who, which, at):
        peer = self.peer(who)
        if key := pick(peer.keys("", live=at is not None), which):
            with suppress(NotFoundError, InvalidInputError):  # No such version, or a cycle.
                changed = rewind.restore(peer.project, name_of(key), at).changed
                self.expect(peer, key, {"exists": True} if changed else {})

    @staticmethod
    def took_back(peer, old, new):
        """Of the values that were live, only those that the step from `old` to `new` brought may have gone."""
        held = peer.writes
        for key, name, stamp in peer.learn_own_writes(picks=True, may_yield=True).replaced:
            value = held[key, name][stamp]
            if name.startswith(("mark:", "tag:")) or value in peer.writes.get((key, name), {}).values():
                continue
            with peer.project.read() as views:
                before, after = (views.shared.state_at(commit).record(key) for commit in (old, new))
            earlier = before.writes(name) if before else {}
            brought = [made for at, made in after.writes(name).items() if at not in earlier]
            if not before or restorable(before).get(name) != restorable(after).get(name):
                brought.append(restorable(after).get(name))
            assert value in brought, (peer, key, name, "was somebody else's")

    @rule(who=peers, revision=st.sampled_from(["HEAD", "HEAD~1", "HEAD~1", "HEAD~2", "HEAD^2"]))
    def revert(self, who, revision):
        peer = self.peer(who)
        try:
            target = bytes.fromhex(rewind.revert(peer.project, revision).target)
        except (NotFoundError, InvalidInputError):  # A merge, an erasure, or a cycle.
            return
        with peer.project.read() as views:
            parents = read_commit(views.txn, target).parents
        self.took_back(peer, parents[0] if parents else None, target)

    @rule(who=peers)
    def undo(self, who):
        peer = self.peer(who)
        try:
            report = rewind.undo(peer.project)
        except (NotFoundError, InvalidInputError):  # Nothing left, an erasure, or a join.
            return
        if report.commits == 0:  # It only put proposals back in the inbox.
            return
        if report.parted:
            peer.look()
            peer.known = self.known_at[peer.head]
            return
        with peer.project.read() as views:
            moves = list(reflog(views.txn))
        undone = next(move.undoes for move in moves if move.undoes)
        move = next(move for move in moves if move.number == undone)
        move = (
            move
            if move.ref == MAIN
            else next((m for m in moves if m.number == undone + 1 and m.joined), move)
        )
        self.took_back(peer, move.old and bytes.fromhex(move.old), bytes.fromhex(move.new))

    @rule(who=peers)
    def snapshot_or_restore(self, who):
        peer = self.peer(who)
        if peer.snapshot is None:
            if peer.head:
                peer.snapshot = snapshots.create(peer.project).name, peer.shown(), peer.known
            return
        (name, shown, known), peer.snapshot = peer.snapshot, None
        snapshots.restore_snapshot(peer.project, name, confirm=True)
        peer.learn_own_writes(may_yield=True)
        copies = [pair for operation in peer.known - known for pair in operation.copies.items()]
        now, unknowable = peer.shown(), {copy for _, copy in copies} | model.erased(known)
        for key in (shown.keys() | now.keys()) - peer.erased - unknowable:
            repointed = {"status": None} if copies else {}
            assert now[key] | repointed == shown[key] | repointed
        for key in shown.keys() & peer.erased:
            if (standing := {copy for old, copy in copies if old == key}) and standing.isdisjoint(
                peer.erased
            ):
                assert standing & now.keys()

    @rule(who=peers, days=st.sampled_from([0, 60]))
    def gc(self, who, days):
        peer = self.peer(who)
        collect(peer.project, Policy(days, days, 180, days), apply=True)
        with suppress(InvalidInputError):  # It was erased as a private item, and a peer has shared it.
            sweep(peer.project, apply=True)
        assert all(name.startswith("mark:") for _, name, _ in peer.learn_own_writes().made)

    @rule(who=peers, which=choices, keep_current=st.booleans(), private=st.booleans())
    def erase(self, who, which, keep_current, private):
        peer = self.peer(who)
        keys = (private and sorted(peer.private)) or peer.keys("") + peer.keys("", live=False) * (
            not keep_current
        )
        if key := pick(keys, which):
            report = erase(peer.project, name_of(key), confirm=True, keep_current=keep_current)
            operation = peer.learn_own_writes()
            self.erased.add(key)
            if not report.private:
                operation.erased = {key}
                if keep_current and (copy := f"{key.split('/')[0]}/{report.kept_as}") in peer.records:
                    operation.copies = {key: copy}

    @rule(who=peers)
    def store_privately(self, who):
        peer = self.peer(who)
        head, given = peer.head, {"title": PRIVATE_TEXT, "content": next(self.texts), "category": "fact"}
        editing.store(peer.project, given, history=PRIVATE_HISTORY)
        peer.look()
        assert peer.head == head

    @rule(who=peers, which=choices)
    def share(self, who, which):
        peer = self.peer(who)
        if key := pick(sorted(peer.private), which):
            editing.update(peer.project, name_of(key), {"title": "shared"})
            editing.share(peer.project, name_of(key))
            self.expect(peer, key, {"title": "shared"})

    # Exchange

    def arrived(self, peer, offer):
        """Tell the model that a peer has taken in a head. Returns what the peer held before."""
        mine, private = peer.writes, peer.private
        self.known_at[peer.head] = peer.known
        peer.look()
        peer.known |= offer.known
        if early := peer.erased - model.erased(
            peer.known
        ):  # It had fetched the erasure, or made it privately.
            assert early <= self.erased
            peer.known |= {model.Operation(erased=early)}
        assert private - peer.private <= peer.erased | set(peer.keys("item/"))
        return mine

    def merged(self, peer, offer, policy, report):
        """Check that the policy did what it says. Returns whether the merge was made."""
        head = peer.head
        if report.refused:
            peer.look()
            assert policy == "fail" and report.divergent and peer.head == head
            return False
        mine = self.arrived(peer, offer)
        new = {
            place
            for place in model.in_conflict(peer.writes)
            if any(value not in mine.get(place, {}).values() for value in peer.writes[place].values())
        }
        assert not (policy == "fail" and new)
        assert {entry.id for entry in report.divergent} >= {key.split("/")[1] for key, _ in new}
        self.learn_restamps(peer, policy, mine, offer.writes)
        if side := {"skip": mine, "theirs": offer.writes}.get(policy):
            for place in new & side.keys():
                if (wanted := model.current(side[place], place[1])) in peer.writes[place].values():
                    assert model.current(peer.writes[place], place[1]) == wanted
        return True

    @staticmethod
    def learn_restamps(peer, policy, mine, yours):
        """A merge makes a new write only for a policy's pick, or for writes that each side has dropped of the other's."""
        restamp = model.Operation()
        for place, writes in peer.writes.items():
            sent = mine.get(place, {}) | yours.get(place, {})
            for stamp in writes.keys() - sent.keys():
                is_emptied = len(sent) == len(mine.get(place, ())) + len(
                    yours.get(place, ())
                ) and sent.keys().isdisjoint(writes)
                is_on_both_sides = all(
                    writes[stamp] in side.get(place, {}).values() for side in (mine, yours)
                )
                assert (
                    is_emptied or policy in ("skip", "theirs") or (place[1] == "exists" and is_on_both_sides)
                )
                gone = sorted(old for old in sent.keys() - writes.keys() if sent[old] == writes[stamp])
                live = [old for old in gone if old in model.live_writes(peer.known).get(place, ())]
                assert gone
                restamp.made[(*place, stamp)] = writes[stamp]
                restamp.replaced |= {(*place, old) for old in (gone if is_emptied else live[-1:])}
        peer.known |= {restamp}

    def pull_from(self, peer, source, policy):
        return self.merged(peer, Offer.of(source), policy, sync.pull(peer.project, source.address, policy))

    def all_at_once(self, pairs, policy):
        for peer, bundle, offer in [
            (peer, source.exported("bundle"), Offer.of(source)) for peer, source in pairs
        ]:
            report = importing.import_from(peer.project, io.BytesIO(bundle), ImportOptions(policy))
            self.merged(peer, offer, policy, report)

    @rule(who=peers, other=peers, policy=policies, by_bundle=st.booleans())
    def pull(self, who, other, policy, by_bundle):
        if by_bundle:
            self.all_at_once([self.pair(who, other)], policy)
        else:
            self.pull_from(*self.pair(who, other), policy)

    @rule(who=peers, other=peers)
    def fetch(self, who, other):
        peer, source = self.pair(who, other)
        head = peer.head
        sync.fetch(peer.project, source.address)
        peer.look()
        assert peer.head == head

    @rule(who=peers, other=peers)
    def push_into_a_store(self, who, other):
        peer, target = self.pair(who, other)
        self.pull_from(peer, target, "newer")
        sync.push(peer.project, target.address)
        self.arrived(target, Offer.of(peer))

    @rule(who=peers, other=peers, policy=policies)
    def pull_each_other_at_once(self, who, other, policy):
        one, two = self.pair(who, other)
        erased = one.erased | two.erased
        self.all_at_once([(one, two), (two, one)], policy)
        if policy == "newer" and one.erased == two.erased == erased:
            assert one.head == two.head

    @rule(policy=policies)
    def ring(self, policy):
        self.all_at_once([(peer, self.peer(at + 1)) for at, peer in enumerate(self.peers)], policy)

    @rule(who=peers, policy=policies)
    def sync_with_hub(self, who, policy):
        peer = self.peer(who)
        if self.merged(peer, self.at_hub, policy, sync.sync(peer.project, self.hub, policy).pull):
            self.at_hub = Offer.of(peer)

    @rule(who=peers)
    def push_to_hub(self, who):
        peer = self.peer(who)
        with suppress(UnseenHeadError):
            sync.push(peer.project, self.hub)
            assert not any(operation.made or operation.erased for operation in self.at_hub.known - peer.known)
            self.at_hub = Offer.of(peer)

    # Checks

    def no_copy_outlives_its_original(self, peer):
        yielding = {write for operation in peer.known for write in operation.yielding}
        for (key, name, stamp), original, head in self.copied_writes:
            # It does not count to import that very file over the original, or to do what is then taken back.
            replaced = model.replaced(
                one
                for one in peer.known
                if (key, name, stamp) not in one.made and yielding.isdisjoint(one.made)
            )
            if original in replaced and stamp in peer.writes.get((key, name), ()):
                with peer.project.read() as views:
                    # Only the exported version tells that the two are one, and a merge need not travel.
                    is_known = views.txn.has(head) and not read_commit(views.txn, head).is_merge
                    assert not (is_known and holds(views.txn, peer.head, head)), (
                        peer,
                        key,
                        name,
                        "was reversed",
                    )

    @invariant()
    def every_store_matches_the_model(self):
        for peer in self.peers:
            if not peer.is_checked:
                peer.check(self.exported_as)
                self.no_copy_outlives_its_original(peer)

    def settle(self):
        """The hardest schedule to settle under: a ring in which all merge at the same moment."""
        for _ in range(6 * len(self.peers)):
            if len({peer.head for peer in self.peers}) == 1:
                break
            self.ring("newer")
        first = self.peers[0]
        assert {peer.head for peer in self.peers} == {first.head}
        self.every_store_matches_the_model()
        assert not any(PRIVATE_TEXT.encode() in raw for raw in Pack(first.exported("bundle")).objects())
        listed = [
            entry
            for entry in conflicts.list_conflicts(first.project)
            if isinstance(entry, conflicts.Conflict)
        ]
        assert len(listed) == len(model.in_conflict(first.writes))
        assert all(write.author for entry in listed for write in (entry.current, *entry.others))

    def every_route_delivers_the_same(self):
        source = self.peers[0]
        expected = read_export(source.exported("jsonl"))
        host = self.git_host("host.git")
        sync.push(source.project, host)
        routes = {
            "path": lambda to: sync.pull(to, source.address),
            "git": lambda to: sync.pull(to, host),
            "bundle": lambda to: importing.import_from(
                to, io.BytesIO(source.exported("bundle")), ImportOptions()
            ),
            "jsonl": lambda to: importing.import_from(
                to, io.BytesIO(source.exported("jsonl")), ImportOptions()
            ),
        }
        for name, deliver in routes.items():
            receiver = self.new_peer(name)
            with receiver.project:
                deliver(receiver.project)
                assert read_export(receiver.exported("jsonl")) == expected, name

    def close(self):
        try:
            if self.peers and sys.exception() is None:
                self.settle()
                if self.by_git:
                    self.every_route_delivers_the_same()
        finally:
            for peer in self.peers:
                peer.project.close()
            shutil.rmtree(self.folder)

    teardown = close


TestSync = Sync.TestCase
# To shrink a failing schedule would take many minutes.
TestSync.settings = settings(
    max_examples=int(os.environ.get("SCHEDULES", 5000 if LONG else 30)),
    stateful_step_count=20 if LONG else 30,
    phases=[Phase.generate],
)

NO_SKEW = timedelta(0)
# Each of these broke a store or lost a value in the first release.
SCHEDULES = {
    "a push after a fetched erasure": [
        ("store", 2, "new"),
        ("pull", 0, 1, "newer", False),
        ("erase", 0, 0, False, False),
        ("fetch", 1, 1),
        ("push_into_a_store", 2, 1),
    ],
    "a revert of one side of a conflict": [
        ("time_passes", 1),
        ("update", 1, 0, {"content": "NEW"}),
        ("time_passes", 1),
        ("update", 0, 0, {"content": "NEW"}),
        ("pull", 0, 0, "newer", False),
        ("revert", 0, "HEAD~1"),
    ],
    "a peer that began from JSONL": [
        ("start_from_jsonl", 0, NO_SKEW),
        ("update", 0, 0, {"content": "NEW"}),
        ("pull", 0, 2, "newer", False),
    ],
}


@pytest.mark.parametrize("name", SCHEDULES)
def test_a_known_schedule(name):
    with closing(Sync()) as machine:
        machine.start([NO_SKEW] * 3, "clone", "git")
        for step, *arguments in [("time_passes", 1), *SCHEDULES[name]]:
            getattr(machine, step)(*arguments)
            machine.every_store_matches_the_model()
