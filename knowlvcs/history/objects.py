"""Any stored object, spelled out as JSON."""

from typing import Any

from knowlvcs.errors import NotFoundError
from knowlvcs.knowledge import keys
from knowlvcs.knowledge.fields import CONTENT_FIELDS
from knowlvcs.knowledge.schema import KIND_NAMES
from knowlvcs.objects import codec
from knowlvcs.objects.envelope import TREE, Object, ObjectId, short
from knowlvcs.objects.tree import parse_node
from knowlvcs.refs.revisions import objects_starting, resolve
from knowlvcs.results import Result
from knowlvcs.store.view import View

_POSITIONS = {
    keys.CONTENT: CONTENT_FIELDS,
    keys.LIFECYCLE: ("status", "freshness", "supersededById", "originRepo", "visibility"),
}


def _locate(view: View, name: str) -> ObjectId:
    matches = objects_starting(view.txn, name)
    if len(matches) > 1:
        listed = ", ".join(map(short, matches[:10]))
        raise NotFoundError(f"The object id {name!r} is ambiguous.", f"It could be {listed}.")
    if matches:
        return matches[0]
    if view.ids_starting(name):
        located = view.find(name, forgotten=True)
        return located.history.state.storage.save(located.key, located.record)
    if record := view.shared.state.trees.lookup(view.shared.state.root, name):
        return record
    if not (commits := resolve(view.txn, name)):
        raise NotFoundError(f"There is no commit at {name}.")
    return commits[0]


def _body(stored: Object) -> Any:
    if stored.kind == TREE:
        node = parse_node(stored)
        slots = {name.decode(errors="backslashreplace"): oid.hex() for name, oid in node.slots.items()}
        if node.prefix is None:
            return {"entries": slots}
        return {"prefix": node.prefix.decode(errors="backslashreplace"), "children": slots}
    if stored.kind == keys.BLOB:
        try:
            return {"text": codec.to_text(stored.body)}
        except UnicodeDecodeError:
            return {"hex": stored.body.hex()}
    body = codec.decode(stored.body)
    return dict(zip(_POSITIONS[stored.kind], body, strict=True)) if stored.kind in _POSITIONS else body


class StoredObject(Result, frozen=True):
    id: str
    kind: str
    links: list[str]
    body: Any


def describe_object(view: View, name: str) -> StoredObject:
    """`name` is an object id or its prefix, an item's id, a tree key, or a revision."""
    stored = view.txn.get(oid := _locate(view, name))
    return StoredObject(
        oid.hex(), KIND_NAMES[stored.kind], [link.hex() for link in stored.links], _body(stored)
    )
