"""The lines of one item in an export. Those of most items need no history, so a helper process can make them."""

from collections.abc import Set

from msgspec import structs

from knowlvcs.knowledge.assertions import Assertion
from knowlvcs.knowledge.edits import is_live
from knowlvcs.knowledge.fields import Values, tags_of
from knowlvcs.knowledge.item import Item, item_of
from knowlvcs.knowledge.keys import item_id_in
from knowlvcs.knowledge.state import Entry
from knowlvcs.knowledge.storage import Records
from knowlvcs.knowledge.tags import split_tags
from knowlvcs.knowledge.timeline import assertions_of, written_once
from knowlvcs.objects import codec
from knowlvcs.objects.envelope import Objects

KNOWL_FIELD_LIMIT = 20_000


def has_tags(values: Values, tags: Set[str]) -> bool:
    return not tags or tags <= split_tags(tags_of(values)).keys()


def item_line(item: Item) -> bytes:
    if item.conflicted:  # The file has only the current values.
        item = structs.replace(item, conflicted=[])
    return codec.compact({"type": "item", "item": item.to_json() if item.extra else item})


def assertion_line(assertion: Assertion) -> bytes:
    return codec.compact({"type": "assertion", "assertion": assertion})


def plain_lines(tags: Set[str], objects: Objects, entries: list[Entry]) -> list[bytes | Entry]:
    """The lines of each item that concerns no other, is short and was written once. For any other, its entry."""
    load, done = Records(objects).load, list[bytes | Entry]()
    for key, oid in entries:
        record = load(oid)
        if not has_tags(record.values, tags):
            continue
        has_evidence = bytes in map(type, record.values.values())
        if is_live(record) and written_once(record) and not (record.tombstone or has_evidence):
            item_id = item_id_in(key)
            if len(line := item_line(item_of(item_id, record))) <= KNOWL_FIELD_LIMIT:
                assertions = assertions_of(objects, item_id, record, [(None, record)])
                done.append(b"\n".join([line, *map(assertion_line, assertions)]))
                continue
        done.append((key, oid))
    return done
