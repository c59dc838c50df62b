"""A Merkle map from text keys to object ids, whose shape depends only on its entries.

It is a radix trie on the keys' own bytes, not on their hashes. So entries come out in key
order, and finding the keys with a prefix (a short id, all skills) costs what it finds.
"""

from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from heapq import merge
from itertools import chain, groupby, islice

from msgspec import Struct

from knowlvcs.objects.codec import to_bytes, to_text
from knowlvcs.objects.envelope import TREE, Object, ObjectId, Objects, id_of, seal, unseal

LEAF_SIZE = 32
MAX_KEY_SIZE = 256

_LEAF = b"L"
_BRANCH = b"B"
_SEPARATOR = b"\xff"  # Never part of UTF-8.
_CACHE_SIZE = 2048
# A longer update is made in steps of this many keys.
STEP = 20_000

EMPTY_TREE = id_of(seal(TREE, (), _LEAF))

_Entry = tuple[bytes, ObjectId]
_Change = tuple[bytes, ObjectId | None]


class Node(Struct, frozen=True, gc=False):
    """A leaf maps whole keys to values. A branch maps the byte after `prefix` to a child."""

    prefix: bytes | None
    slots: dict[bytes, ObjectId]


def parse_node(stored: Object) -> Node:
    tag, names = stored.body[:1], stored.body[1:].split(_SEPARATOR)
    if stored.kind != TREE or tag not in (_LEAF, _BRANCH):
        raise ValueError("it is not a tree node")
    try:
        if tag == _BRANCH:
            return Node(names[0], dict(zip(names[1:], stored.links, strict=True)))
        return Node(None, dict(zip(names if stored.body != _LEAF else (), stored.links, strict=True)))
    except ValueError:
        raise ValueError("its keys and its links differ in number") from None


def _common(*keys: bytes) -> bytes:
    first, last = min(keys), max(keys)
    return first[: next((at for at, byte in enumerate(first) if byte != last[at]), len(first))]


class _Drafts:
    """Nodes that a later step of an update may replace, and that are therefore not stored yet."""

    def __init__(self, objects: Objects) -> None:
        self._objects, self._nodes = objects, dict[ObjectId, bytes]()

    def get(self, oid: ObjectId) -> Object:
        return unseal(self._nodes[oid]) if oid in self._nodes else self._objects.get(oid)

    def put(self, kind: int, links: Sequence[ObjectId], body: bytes) -> ObjectId:
        raw = seal(kind, links, body)
        self._nodes[oid := id_of(raw)] = raw
        return oid

    def store(self, root: ObjectId, but: Container[ObjectId] = ()) -> None:
        """Store those that `root` reaches, keep `but` as drafts, and drop the rest."""
        nodes, self._nodes, reached = self._nodes, {}, [root]
        for oid in reached:
            reached.extend(unseal(nodes[oid]).links if oid in nodes else ())
        for oid in filter(nodes.__contains__, reversed(reached)):
            node = unseal(nodes[oid])
            (self if oid in but else self._objects).put(TREE, node.links, node.body)


class Trees:
    """Reads and builds trees in one source of objects."""

    def __init__(self, objects: Objects) -> None:
        self._objects = objects
        self._cache: dict[ObjectId, Node] = {}

    def node(self, oid: ObjectId) -> Node:
        if (node := self._cache.get(oid)) is None:
            if len(self._cache) >= _CACHE_SIZE:
                self._cache.clear()
            node = Node(None, {}) if oid == EMPTY_TREE else parse_node(self._objects.get(oid))
            self._cache[oid] = node
        return node

    def lookup(self, root: ObjectId, key: str) -> ObjectId | None:
        return self._lookup(root, to_bytes(key))

    def _lookup(self, oid: ObjectId, key: bytes) -> ObjectId | None:
        node = self.node(oid)
        while node.prefix is not None:
            depth = len(node.prefix)
            if (child := node.slots.get(key[depth : depth + 1])) is None:
                return None
            node = self.node(child)
        return node.slots.get(key)

    def narrow(self, oid: ObjectId, prefix: bytes) -> ObjectId:
        """The smallest subtree that holds every key starting with `prefix`. It may hold others."""
        while (node := self.node(oid)).prefix is not None and len(node.prefix) < len(prefix):
            depth = len(node.prefix)
            oid = node.slots.get(prefix[depth : depth + 1], EMPTY_TREE)
        return oid

    def entries(self, root: ObjectId, prefix: str = "") -> Iterator[tuple[str, ObjectId]]:
        wanted = to_bytes(prefix)
        start = self.narrow(root, wanted)
        if (shared := self.node(start).prefix) is None or shared.startswith(wanted):
            for key, value in self._entries(start):
                if key.startswith(wanted):
                    yield to_text(key), value

    def nodes(self, root: ObjectId) -> Iterator[tuple[ObjectId, Node]]:
        """Each before its children, and so the leaves in key order."""
        waiting, seen = [root], set()
        while waiting:
            # A few forged nodes that share children could otherwise take for ever.
            if (oid := waiting.pop()) in seen:
                raise ValueError("a tree holds one node twice")
            seen.add(oid)
            yield oid, (node := self.node(oid))
            if node.prefix is not None:
                waiting.extend(reversed(node.slots.values()))

    def _entries(self, oid: ObjectId) -> Iterator[_Entry]:
        return chain.from_iterable(node.slots.items() for _, node in self.nodes(oid) if node.prefix is None)

    def diff(
        self, old: ObjectId, new: ObjectId, prefix: str = ""
    ) -> Iterator[tuple[str, ObjectId | None, ObjectId | None]]:
        """Each key that differs, in order, with its old and new value. It costs what changed."""
        wanted = to_bytes(prefix)
        for key, before, after in self._diff(self.narrow(old, wanted), self.narrow(new, wanted)):
            if key.startswith(wanted):
                yield to_text(key), before, after

    def _diff(self, old: ObjectId, new: ObjectId) -> Iterator[tuple[bytes, ObjectId | None, ObjectId | None]]:
        if old == new:
            return
        if old == EMPTY_TREE:
            yield from ((key, None, value) for key, value in self._entries(new))
            return
        old_prefix, new_prefix = self.node(old).prefix, self.node(new).prefix
        if old_prefix is None or new_prefix is None:
            sides = merge(
                ((key, 0, value) for key, value in self._entries(old)),
                ((key, 1, value) for key, value in self._entries(new)),
            )
            for key, found in groupby(sides, lambda entry: entry[0]):
                values = {side: value for _, side, value in found}
                if values.get(0) != values.get(1):
                    yield key, values.get(0), values.get(1)
            return
        depth = len(old_prefix if old_prefix == new_prefix else _common(old_prefix, new_prefix))
        before, after = self._children_at(old, depth), self._children_at(new, depth)
        for label in sorted(before.keys() | after.keys()):
            if before.get(label) != after.get(label):
                yield from self._diff(before.get(label, EMPTY_TREE), after.get(label, EMPTY_TREE))

    def _children_at(self, branch: ObjectId, depth: int) -> dict[bytes, ObjectId]:
        """A branch as seen from a split at `depth`, which may lie above it."""
        node = self.node(branch)
        assert node.prefix is not None
        return node.slots if len(node.prefix) == depth else {node.prefix[depth : depth + 1]: branch}

    def update(self, root: ObjectId, changes: Mapping[str, ObjectId | None]) -> ObjectId:
        """A tree with these keys set, or removed where None. Each node is written once."""
        return self.update_in_order(root, sorted(changes.items()))

    def update_in_order(self, root: ObjectId, changes: Iterable[tuple[str, ObjectId | None]]) -> ObjectId:
        """As `update`, for changes that come in key order. Only a step of them is in memory at a time."""
        rest = ((to_bytes(key), value) for key, value in changes)
        if len(step := list(islice(rest, STEP))) < STEP:
            root = self._update(root, step)
        else:
            drafting = Trees(drafts := _Drafts(self._objects))
            while step:
                root = drafting._update(root, step)
                drafts.store(root, but=drafting._frontier(root, step[-1][0]))
                step = list(islice(rest, STEP))
            drafts.store(root)
        return self._objects.put(TREE, (), _LEAF) if root == EMPTY_TREE else root

    def _frontier(self, oid: ObjectId, key: bytes) -> list[ObjectId]:
        """The nodes on the way to a key, and their children that come after it."""
        found = [oid]
        while (node := self.node(oid)).prefix is not None:
            label = key[len(node.prefix) : len(node.prefix) + 1]
            found += (child for name, child in node.slots.items() if name >= label)
            oid = node.slots.get(label, EMPTY_TREE)
        return found

    def _update(self, oid: ObjectId, changes: Sequence[_Change]) -> ObjectId:
        node = self.node(oid)
        if node.prefix is None:
            entries = sorted({**node.slots, **dict(changes)}.items())
            return self._build([(key, value) for key, value in entries if value])
        added = [key for key, value in changes if value]
        prefix = node.prefix
        if added and not (added[0].startswith(prefix) and added[-1].startswith(prefix)):
            prefix = _common(prefix, added[0], added[-1])
        depth = len(prefix)
        children = dict(self._children_at(oid, depth))
        inside = (change for change in changes if change[0].startswith(prefix))
        for label, group in groupby(inside, lambda change: change[0][depth : depth + 1]):
            children[label] = self._update(children.get(label, EMPTY_TREE), list(group))
        children = {label: children[label] for label in sorted(children) if children[label] != EMPTY_TREE}
        if len(added) < len(changes):
            if len(children) == 1:
                return children.popitem()[1]
            nodes = [self.node(child) for child in children.values()]
            if all(n.prefix is None for n in nodes) and sum(len(n.slots) for n in nodes) <= LEAF_SIZE:
                return self._build([entry for leaf in nodes for entry in leaf.slots.items()])
        return self._put_branch(prefix, children)

    def _build(self, entries: Sequence[_Entry]) -> ObjectId:
        if not entries:
            return EMPTY_TREE
        if len(entries) <= LEAF_SIZE:
            keys, values = zip(*entries, strict=True)
            return self._objects.put(TREE, values, _LEAF + _SEPARATOR.join(keys))
        prefix = _common(entries[0][0], entries[-1][0])
        depth = len(prefix)
        groups = groupby(entries, lambda entry: entry[0][depth : depth + 1])
        return self._put_branch(prefix, {label: self._build(list(group)) for label, group in groups})

    def _put_branch(self, prefix: bytes, children: dict[bytes, ObjectId]) -> ObjectId:
        body = _BRANCH + _SEPARATOR.join((prefix, *children))
        return self._objects.put(TREE, list(children.values()), body)

    def novelties(
        self, root: ObjectId, olds: Sequence[ObjectId]
    ) -> Iterator[tuple[str | None, ObjectId, list[ObjectId]]]:
        """What `root` holds that none of `olds` does, each thing before the node that links to it.

        A value comes as (key, value, that key's values in `olds`), and a node as (None, id, []).
        """
        node = self.node(root)
        if olds and node.slots:
            shared = node.prefix if node.prefix is not None else _common(*node.slots)
            olds = [self.narrow(old, shared) for old in olds]
        if root in olds:
            return
        for name, child in node.slots.items():
            if node.prefix is None:
                earlier = [value for old in olds if (value := self._lookup(old, name))]
                if child not in earlier:
                    yield to_text(name), child, earlier
            elif not any(self.node(old).slots.get(name) == child for old in olds):
                yield from self.novelties(child, olds)
        yield None, root, []

    def check_shape(self, stored: Object) -> None:
        """ValueError unless this node, given sound children, is the one that its entries make."""
        node = parse_node(stored)
        names = list(node.slots)
        if len(names) != len(stored.links) or names != sorted(names):
            raise ValueError("its keys are out of order")
        if node.prefix is None:
            to_text(b"\n".join(names))  # ValueError unless each is text.
            if len(names) > LEAF_SIZE or not all(0 < len(name) <= MAX_KEY_SIZE for name in names):
                raise ValueError("it has too many keys, or a key of the wrong size")
            return
        size, depth = 0, len(node.prefix)
        for label, oid in node.slots.items():
            child = self.node(oid)
            size += len(child.slots) if child.prefix is None else LEAF_SIZE + 1
            below = child.slots if child.prefix is None else [child.prefix]
            if not below or len(label) > 1 or (not label and child.prefix is not None):
                raise ValueError("it has an impossible child")
            if any(key[: depth + 1] != node.prefix + label for key in below):
                raise ValueError("a key is in the wrong branch")
        if len(names) < 2 or size <= LEAF_SIZE:
            raise ValueError("it branches where it need not")
