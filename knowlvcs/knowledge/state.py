"""The memory at one moment: the records of one tree."""

from collections.abc import Iterable, Iterator

from blake3 import blake3

from knowlvcs.knowledge.edits import is_live
from knowlvcs.knowledge.fields import PACKAGE
from knowlvcs.knowledge.item import Item, item_of
from knowlvcs.knowledge.keys import ERASURES, ITEMS, SKILLS, is_record_key, item_id_in, name_in
from knowlvcs.knowledge.record import Record
from knowlvcs.knowledge.skill import SkillFile, read_skill
from knowlvcs.knowledge.storage import Records
from knowlvcs.objects.codec import to_bytes
from knowlvcs.objects.envelope import ObjectId, Objects
from knowlvcs.objects.tree import Trees

Entry = tuple[str, ObjectId]  # A key, with the id of its record.
# A key with its old record and its new one, or with their ids.
Change = tuple[str, Record | None, Record | None]
Difference = tuple[str, ObjectId | None, ObjectId | None]


def erased_in(trees: Trees, root: ObjectId) -> frozenset[str]:
    return frozenset(name_in(key) for key, _ in trees.entries(root, ERASURES))


def erased_digest(erased: Iterable[str]) -> bytes:
    """It changes with each erasure. A git remote's manifest holds it, so its form is fixed."""
    return blake3(b"".join(len(key).to_bytes(4) + key for key in sorted(map(to_bytes, erased)))).digest()


class State:
    """Keys in `erased` are hidden, since their objects may be gone, however old the tree is."""

    def __init__(
        self,
        objects: Objects,
        root: ObjectId,
        erased: frozenset[str] | None = None,
        like: "State | None" = None,
    ) -> None:
        self.objects = objects
        self.root = root
        self.trees: Trees = like.trees if like else Trees(objects)
        self.storage: Records = like.storage if like else Records(objects)
        self.erased = erased_in(self.trees, root) if erased is None else erased

    def at(self, root: ObjectId) -> "State":
        """An earlier tree of the same history."""
        return State(self.objects, root, self.erased, self)

    def then(self, root: ObjectId) -> "State":
        """A later or a rival tree, which may bring erasures of its own."""
        return State(self.objects, root, self.erased | erased_in(self.trees, root), self)

    def record(self, key: str, *, text: bool = True) -> Record | None:
        oid = None if key in self.erased else self.trees.lookup(self.root, key)
        return self.storage.load(oid, text=text) if oid else None

    def entries(self, prefix: str) -> Iterator[Entry]:
        """In key order, deleted ones included."""
        entries = self.trees.entries(self.root, prefix)
        return (entry for entry in entries if entry[0] not in self.erased) if self.erased else entries

    def keys(self, prefix: str) -> Iterator[str]:
        return (key for key, _ in self.entries(prefix))

    def records(self, prefix: str, *, text: bool = True) -> Iterator[tuple[str, Record]]:
        return ((key, self.storage.load(oid, text=text)) for key, oid in self.entries(prefix))

    def item(self, item_id: str) -> Item | None:
        record = self.record(key := ITEMS + item_id)
        return item_of(item_id_in(key), record) if record and is_live(record) else None

    def items(self) -> Iterator[Item]:
        return (item_of(item_id_in(key), record) for key, record in self.records(ITEMS) if is_live(record))

    def skills(self) -> Iterator[tuple[str, list[SkillFile]]]:
        for key, record in self.records(SKILLS):
            if is_live(record):
                yield name_in(key), read_skill(self.objects, record.values[PACKAGE])

    def differences_since(self, old_root: ObjectId, prefix: str = "") -> Iterator[Difference]:
        """Each key whose record differs. Erased keys are left out."""
        differences = self.trees.diff(old_root, self.root, prefix)
        return (one for one in differences if is_record_key(one[0]) and one[0] not in self.erased)

    def loaded(self, difference: Difference) -> Change:
        key, old, new = difference
        return key, self.storage.load(old) if old else None, self.storage.load(new) if new else None

    def changes_since(self, old_root: ObjectId, prefix: str = "") -> Iterator[Change]:
        return map(self.loaded, self.differences_since(old_root, prefix))
