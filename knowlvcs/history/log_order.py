"""The order of the log, and what a range holds, both found without reading all of history."""

from collections import Counter
from collections.abc import Iterator, Sequence

from knowlvcs.objects.commit import Commit, read_commit
from knowlvcs.objects.envelope import ObjectId, Objects
from knowlvcs.refs.ancestry import walk

# How many commits are read ahead to find the other side of a merge. A side that forked off
# longer ago than this comes later than its time says, so that the first screen need not wait.
LOOKAHEAD = 1000


def newest_first(objects: Objects, tips: Sequence[ObjectId], hidden: Sequence[ObjectId]) -> Iterator[Commit]:
    """By time, except that a commit always comes before its parents, whatever the clocks said."""
    unread = walk(objects, tips, hidden)
    awaited = set(tips)
    held: dict[ObjectId, Commit] = {}
    children: Counter[ObjectId] = Counter()  # Of each commit, among those held.
    ready: dict[ObjectId, Commit] = {}
    while True:
        while awaited and len(held) < LOOKAHEAD and (commit := next(unread, None)):
            awaited.discard(commit.id)
            held[commit.id] = commit
            children.update(commit.parents)
            if not children[commit.id]:
                ready[commit.id] = commit
        if not ready:
            return
        newest = max(ready.values(), key=lambda commit: (commit.time, commit.generation, commit.id))
        del ready[newest.id], held[newest.id], children[newest.id]
        yield newest
        for parent in newest.parents:
            children[parent] -= 1
            if parent not in held:
                awaited.add(parent)
            elif not children[parent]:
                ready[parent] = held[parent]


class Reach:
    """The commits that `tips` reach and `hidden` do not, read only as far down as is asked."""

    def __init__(self, objects: Objects, tips: Sequence[ObjectId], hidden: Sequence[ObjectId]) -> None:
        self._objects = objects
        self._unread = walk(objects, tips, hidden)
        self._seen: set[ObjectId] = set()
        self._generation = float("inf")

    def __contains__(self, oid: ObjectId) -> bool:
        generation = read_commit(self._objects, oid).generation
        while self._generation >= generation and (commit := next(self._unread, None)):
            self._seen.add(commit.id)
            self._generation = commit.generation
        return oid in self._seen
