"""A first look at main's items for `audit`, on every core. What has a fault or a secret is left to the survey."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

from knowlvcs.errors import DamagedError
from knowlvcs.knowledge import keys
from knowlvcs.knowledge.edits import is_live, visible
from knowlvcs.knowledge.evidence import decode_evidence
from knowlvcs.knowledge.fields import Values
from knowlvcs.knowledge.item import exclusive_key
from knowlvcs.knowledge.record import Record
from knowlvcs.knowledge.schema import MissingLinkError, Schema
from knowlvcs.knowledge.secrets.screen import SecretScreen
from knowlvcs.knowledge.state import Entry, State
from knowlvcs.knowledge.storage import Records, decode_body, decode_content, decode_lifecycle
from knowlvcs.objects import codec
from knowlvcs.objects.db import sharing
from knowlvcs.objects.db.transaction import Transaction
from knowlvcs.objects.envelope import COMMIT, TREE, Object, ObjectId
from knowlvcs.objects.id_table import IdTable
from knowlvcs.objects.tree import parse_node
from knowlvcs.spilling import SpillingList

if TYPE_CHECKING:  # A helper starts sooner without these.
    from knowlvcs.store.host import Host
    from knowlvcs.store.view import View

# A live item that makes no claim on another is given by its key alone.
Looked = str | Entry


def _texts(stored: Object) -> Iterator[Values]:
    """The parts of an object that people wrote."""
    if stored.kind == keys.RECORD:
        body = decode_body(stored.body)
        yield body.values
        yield from ({field: value} for field, writes in body.losers.items() for value in writes.values())
    elif stored.kind == keys.CONTENT:
        yield {"text": decode_content(stored.body)}
    elif stored.kind == keys.LIFECYCLE:
        yield {"originRepo": decode_lifecycle(stored.body)[3]}
    elif stored.kind == keys.EVIDENCE:
        yield decode_evidence(stored.body).written()
    elif stored.kind == keys.SKILL:
        yield {"paths": codec.decode(stored.body)}
    elif stored.kind == keys.BLOB:
        yield {"text": stored.body.decode(errors="replace")}


def secret_kinds(screen: SecretScreen, stored: Object) -> set[str]:
    if stored.kind in (COMMIT, TREE, keys.ASSERTIONS) or not screen.may_hold(stored.body):
        return set()
    return {kind for values in _texts(stored) for _, kind in screen.findings(values)}


def claims_of(record: Record) -> tuple[str | None, bytes | None]:
    """A live item's successor, and the exclusive key that it holds."""
    values = visible(record)
    return values["status"][1], exclusive_key(values)


def _refuse_absent(key: str, _oid: ObjectId) -> None:
    raise MissingLinkError(key)


def vet_nodes(
    screen: SecretScreen, erased: frozenset[str], txn: Transaction, nodes: list[ObjectId]
) -> tuple[dict[ObjectId, int], list[Looked]]:
    """The kinds of the flawless among these tree nodes and what their leaves hold, and their items in order.

    An object's check fails unless all that it links to has been found flawless.
    """
    kinds: dict[ObjectId, int] = {}
    items: list[Looked] = []
    check, load = Schema(txn, kinds.get, _refuse_absent).check, Records(txn).load

    def visit(oid: ObjectId) -> None:
        stored = txn.get(oid)
        if stored.kind in (COMMIT, TREE):
            return
        for link in stored.links:
            if link not in kinds:
                visit(link)
        check(oid, stored)
        if not secret_kinds(screen, stored):
            kinds[oid] = stored.kind

    def look(key: str, oid: ObjectId) -> None:
        with suppress(DamagedError, ValueError):
            visit(oid)
        if not key.startswith(keys.ITEMS):
            return
        if kinds.get(oid) != keys.RECORD:
            items.append((key, oid))
        elif is_live(record := load(oid, text=False)):
            items.append((key, oid) if any(claims_of(record)) else key)

    trees = []
    for oid in nodes:
        node = parse_node(stored := txn.get(oid))
        entries = {} if node.prefix is not None else {codec.to_text(k): v for k, v in node.slots.items()}
        if erased.isdisjoint(entries):  # Otherwise the survey has to see what lingers.
            trees.append((oid, stored))
        for key, link in entries.items():
            if key not in erased:
                look(key, link)
            elif key.startswith(keys.ITEMS):
                items.append((key, link))
    for oid, stored in reversed(trees):
        with suppress(DamagedError, ValueError):
            check(oid, stored)
            kinds[oid] = TREE
    return kinds, items


def _in_batches(state: State) -> Iterator[list[ObjectId]]:
    batch, size = [], 0
    for oid, node in state.trees.nodes(state.root):
        batch.append(oid)
        if (size := size + len(node.slots)) >= sharing.BATCH:
            yield batch
            batch, size = [], 0
    yield batch


def vet_main(view: "View", screen: SecretScreen, host: "Host") -> tuple[IdTable, Iterable[Looked] | None]:
    """The kinds of the flawless objects, and unless damage ends the walk, the items that may be live."""
    flawless, items = IdTable(1), SpillingList[Looked]()

    def looked_at() -> Iterator[Looked]:
        job = partial(vet_nodes, screen, view.main.state.erased | view.private.state.erased)
        for kinds, some in sharing.read_batches(view.txn, job, _in_batches(view.main.state)):
            flawless.update(kinds)
            yield from some

    try:
        items.extend(host.counting("Checking items", looked_at()))
    except (DamagedError, ValueError):
        return flawless, None
    return flawless, items
