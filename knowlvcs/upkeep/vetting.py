"""The checks of `audit` that need nothing but a record and its parts, so that a helper process can make them."""

from collections.abc import Iterator
from contextlib import suppress

from knowlvcs.errors import DamagedError
from knowlvcs.knowledge import keys
from knowlvcs.knowledge.edits import is_live, visible
from knowlvcs.knowledge.evidence import decode_evidence
from knowlvcs.knowledge.fields import Values
from knowlvcs.knowledge.item import exclusive_key
from knowlvcs.knowledge.schema import Schema
from knowlvcs.knowledge.secrets.screen import SecretScreen
from knowlvcs.knowledge.state import Entry
from knowlvcs.knowledge.storage import Records, decode_body, decode_content, decode_lifecycle
from knowlvcs.objects import codec
from knowlvcs.objects.db.transaction import Transaction
from knowlvcs.objects.envelope import COMMIT, TREE, Object, ObjectId, Objects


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


def flawless_parts(screen: SecretScreen, txn: Transaction, records: list[ObjectId]) -> dict[ObjectId, int]:
    """The kinds of these objects and of their parts, less any with a fault or a secret at it or below it."""
    kinds: dict[ObjectId, int] = {}
    check = Schema(txn, kinds.get, lambda key, oid: None).check

    def visit(oid: ObjectId) -> None:
        stored = txn.get(oid)
        if stored.kind in (COMMIT, TREE):
            return
        for link in stored.links:
            if link not in kinds:
                visit(link)
        check(oid, stored)  # It fails if a part was left out.
        if not secret_kinds(screen, stored):
            kinds[oid] = stored.kind

    for oid in records:
        with suppress(DamagedError, ValueError):
            visit(oid)
    return kinds


def live_claims(objects: Objects, entries: list[Entry]) -> list[tuple[str, str | None, bytes | None]]:
    """Each live item's id, its successor, and the exclusive key that it holds."""
    load, claims = Records(objects).load, []
    for key, oid in entries:
        if is_live(record := load(oid, text=False)):
            values = visible(record)
            claims.append((keys.name_in(key), values["status"][1], exclusive_key(values)))
    return claims
