"""gc's policy: which items to purge, archive or compress, and which tombstones to prune."""

from collections import Counter
from collections.abc import Iterator
from itertools import groupby

from msgspec import Struct

from knowlvcs.knowledge.edits import add_mark, is_live, listed_tombstone, visible
from knowlvcs.knowledge.fields import MARK
from knowlvcs.knowledge.gc_rules import PURGEABLE, carried, duplicate_key, summary_of
from knowlvcs.knowledge.item import item_of
from knowlvcs.knowledge.keys import ITEMS, item_id_in
from knowlvcs.knowledge.record import Record
from knowlvcs.objects.codec import to_bytes
from knowlvcs.results import Result
from knowlvcs.spilling import SpillingMap
from knowlvcs.store.local.telemetry import Heat, read_heat
from knowlvcs.store.seam import Write
from knowlvcs.store.view import MOVED, OpenHistory
from knowlvcs.times import days_between
from knowlvcs.upkeep.sweep import Swept

HOT_COUNT = 3
HOT_DAYS = 21


class Policy(Struct, frozen=True):
    stale_days: int = 60
    compress_days: int = 30
    min_bytes: int = 180
    tombstone_days: int = 90
    ignore_access: bool = False


class _Candidate(Struct, frozen=True):
    """`text` is a summary, or a purged duplicate's survivor."""

    key: str
    action: str
    reason: str
    text: str | None = None


def _days(age: float) -> str:
    return f"{int(age):,} day{'' if int(age) == 1 else 's'}"


def _is_hot(heat: Heat | None, now: str) -> bool:
    return bool(heat and heat.last and (heat.count >= HOT_COUNT or days_between(heat.last, now) <= HOT_DAYS))


def _by_age(key: str, record: Record, policy: Policy, heat: Heat | None, now: str) -> _Candidate | None:
    values = visible(record)
    status = values["status"][0]
    if status == "active" and values["category"] == "state":
        age = days_between(record.updated_at, now)
        if age >= policy.stale_days and (policy.ignore_access or not _is_hot(heat, now)):
            return _Candidate(key, "archive", f"A state item not updated for {_days(age)}.")
    elif status == "archived" and len(to_bytes(values["content"])) >= policy.min_bytes:
        age = days_between(record.updated_at, now)
        if age >= policy.compress_days and (summary := summary_of(values["content"])):
            return _Candidate(key, "compress", f"Archived, and not updated for {_days(age)}.", summary)
    return None


def _duplicates(
    history: OpenHistory, copies: list[tuple[str, str]], successors: set[str]
) -> Iterator[_Candidate]:
    """The copies to purge. The oldest always survives, so that two machines never purge one copy each."""
    (_, kept), *others = sorted(copies)
    survivor = history.state.record(kept)
    assert survivor is not None
    held = carried(history.txn, survivor)
    for _, key in others:
        copy = history.state.record(key)
        assert copy is not None
        if (
            item_id_in(key) not in successors
            and copy.values["confidence"] <= survivor.values["confidence"]
            and carried(history.txn, copy) <= held
        ):
            yield _Candidate(key, "purge", f"An exact duplicate of {item_id_in(kept)}.", item_id_in(kept))


def _candidates(
    write: Write, history: OpenHistory, policy: Policy, heat: dict[str, Heat], successors: set[str]
) -> list[_Candidate]:
    """`successors` are the items that others point to, which must stay. This history's are added."""
    by_key: dict[str, _Candidate] = {}
    prunes = []
    purgeable: SpillingMap[bytes, tuple[bytes, str, str]] = (
        SpillingMap()
    )  # In key order, copies are neighbours.
    for key, record in write.project.host.counting("Reading items", history.state.records(ITEMS)):
        live = is_live(record)
        if live:
            successors.update(status[1] for status in record.writes("status").values())
        if record.conflicts():  # An item in conflict is left alone until a person resolves it.
            continue
        tombstone = listed_tombstone(record)
        if tombstone and not (tombstone.reason == MOVED and not history.travels):
            age = days_between(tombstone.deleted_at, write.now)
            if age >= policy.tombstone_days:
                prunes.append(_Candidate(key, "prune", f"A tombstone from {_days(age)} ago."))
        if not live:
            continue
        values = visible(record)
        if values["status"][0] == "active" and values["category"] in PURGEABLE:
            text = duplicate_key(values)
            purgeable[text + to_bytes(key)] = text, record.created_at, key
        if candidate := _by_age(key, record, policy, heat.get(item_id_in(key)), write.now):
            by_key[key] = candidate
    for _, group in groupby((found for _, found in purgeable.entries()), lambda found: found[0]):
        copies = [(created_at, key) for _, created_at, key in group]
        oldest = min(copies)
        if oldest[1] in by_key:  # The survivor is being archived, so a copy in use is the only active one.
            copies = [copy for copy in copies if copy[1] in by_key]
        if len(copies) > 1:
            by_key.update((purge.key, purge) for purge in _duplicates(history, copies, successors))
    # A purge writes a new tombstone, which is not for pruning.
    prunes = [prune for prune in prunes if prune.key not in by_key or by_key[prune.key].action != "purge"]
    return [*sorted(by_key.values(), key=lambda candidate: (candidate.action, candidate.key)), *prunes]


class Pruned(Result, frozen=True):
    item_id: str
    reason: str
    private: bool | None = None


class Collected(Result, frozen=True):
    """`action` is archive, compress or purge."""

    item_id: str
    action: str
    title: str
    category: str
    status: str
    reason: str
    duplicate_of_id: str | None
    before_bytes: int
    after_bytes: int
    private: bool | None = None


class GcReport(Result, frozen=True):
    applied: bool
    summary: dict[str, int]
    candidate_count: int
    candidates: list[Collected]
    tombstones: list[Pruned]
    storage: Swept | None = None


def _described(candidate: _Candidate, record: Record, private: bool | None) -> Collected:
    item, action = item_of(item_id_in(candidate.key), record), candidate.action
    before = len(to_bytes(item.content))
    after = {"purge": 0, "archive": before, "compress": len(to_bytes(candidate.text or ""))}[action]
    survivor = candidate.text if action == "purge" else None
    return Collected(
        item.id,
        action,
        item.title,
        item.category,
        item.status,
        candidate.reason,
        survivor,
        before,
        after,
        private,
    )


def collect(write: Write, policy: Policy) -> GcReport:
    """Mark the candidates, or in a dry run only list them. It destroys no bytes."""
    heat = read_heat(write.project.folder)
    collected, pruned = [], []
    successors: set[str] = set()
    # A private item may point to a shared one, and never the other way.
    for history in reversed(list(write)):
        private = None if history.travels else True
        for candidate in _candidates(write, history, policy, heat, successors):
            record = write.latest(history, candidate.key)
            assert record is not None
            if candidate.action == "prune":
                pruned.append(Pruned(item_id_in(candidate.key), candidate.reason, private))
            else:
                collected.append(_described(candidate, record, private))
            if not write.dry_run:
                marked = add_mark(record, MARK + candidate.action, write.stamp(record), candidate.text)
                write.stage(history, candidate.key, record, marked, candidate.reason)
    counts = Counter(entry.action for entry in collected)
    summary = {action: counts[action] for action in ("archive", "compress", "purge")}
    return GcReport(not write.dry_run, summary, len(collected), collected, pruned)
