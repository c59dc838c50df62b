"""A plain model of who saw what. It knows nothing of trees, merge bases or commits.

An operation makes some writes and replaces others. A peer knows a set of operations, and a pull
unites two sets. A write is live for a peer when an operation that it knows made the write, and
none that it knows replaced it. A write is named by its key, field and stamp.
"""

from collections import defaultdict
from dataclasses import dataclass, field


@dataclass(eq=False)
class Operation:
    made: dict = field(default_factory=dict)  # From a write to its value.
    replaced: set = field(default_factory=set)
    yielding: set = field(default_factory=set)
    erased: set = field(default_factory=set)
    copies: dict = field(default_factory=dict)  # From an erased key to the key that stands for it.


def erased(known):
    return {key for operation in known for key in operation.erased}


def replaced(known):
    return {write for operation in known for write in operation.replaced}


def live_writes(known):
    """From (key, field) to {stamp: value}."""
    ended, gone = replaced(known), erased(known)
    live = defaultdict(dict)
    for operation in known:
        for (key, name, stamp), value in operation.made.items():
            if (key, name, stamp) not in ended and key not in gone:
                live[key, name][stamp] = value
    return dict(live)


def current(writes, name):
    """The latest write wins, and at the same time existence beats deletion."""
    return writes[max(writes, key=lambda stamp: (stamp[:24], name == "exists" and writes[stamp], stamp))]


def in_conflict(live):
    """The fields whose live writes differ. Of a deleted record, only existence counts."""
    return {
        (key, name)
        for (key, name), writes in live.items()
        if not name.startswith(("tag:", "evidence:", "mark:"))
        and (name == "exists" or current(live[key, "exists"], "exists"))
        and any(value != current(writes, name) for value in writes.values())
    }


def is_live(live, key):
    """A purge by gc yields to any deliberate write that it had not seen."""
    existence = live[key, "exists"]
    purges = live.get((key, "mark:purge"), {}).values()
    return current(existence, "exists") and not any(existence.keys() <= set(mark["saw"]) for mark in purges)


def is_imported(stamp):
    return stamp[24] == "f"


def may_lack(known, held, write, exported_as):
    """Whether a store that holds `held` may be without a write that nobody replaced.

    A value that went through a file is two writes. One of them is enough, and whoever replaced
    either has seen both, and they yield together. `exported_as` has each value that a write was shown
    as in a file, which a gc mark can make other than its own.
    """
    key, name, _ = write
    if name in ("mark:purge", "tier"):  # A purge may yield, and a file spells out the default tier.
        return True
    if name == "mark:archive" and is_imported(write[2]):  # A limit of format 1, which docs/sync.md states.
        return True
    yielding = {one for operation in known for one in operation.yielding}
    if write in yielding:
        return True
    looks = {
        other: {"a tag"} if name.startswith("tag:") else {repr(value), *exported_as.get(other, ())}
        for operation in known
        for other, value in operation.made.items()
        if other[:2] == (key, name)
    }
    alike = {write}
    while more := {
        other for other in looks.keys() - alike if any(looks[other] & looks[one] for one in alike)
    }:
        alike |= more
    stamps = {stamp for _, _, stamp in alike}
    is_accounted_for = stamps & held.get((key, name), {}).keys() or alike & (replaced(known) | yielding)
    return any(map(is_imported, stamps)) and bool(is_accounted_for)
