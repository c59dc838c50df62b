"""The readers of keys, signatures and the table of members. The first byte of an input picks one.

Keys and signatures are changed before they are put in base64, so that a change reaches their structure.
"""

import json
from base64 import b64decode, b64encode

from cryptography.hazmat.primitives.serialization import load_ssh_public_key

from knowlvcs.errors import InvalidInputError
from knowlvcs.objects import codec
from knowlvcs.objects.commit import read_commit
from knowlvcs.objects.db.transaction import Transaction
from knowlvcs.objects.envelope import COMMIT
from knowlvcs.objects.tree import EMPTY_TREE
from knowlvcs.store.settings.config import MEMBERS, check_value
from knowlvcs.store.trust import openssh
from knowlvcs.store.trust.keys import Key
from knowlvcs.store.trust.policy import FOR_MAIN, Policy
from knowlvcs.store.trust.signatures import Signer, verdict_on

SEED = bytes(range(32))
KEY = Key(SEED)
POLICY = Policy("5be1c0de9a7f3d21", {KEY.public: "ana"})
_FIELDS = {"operation": "store", "time": "2026-01-01T00:00:00.000Z", "author": "ana"}
SIGNED = Signer(KEY, POLICY).write_commit(
    _objects := Transaction.in_memory(), EMPTY_TREE, [], _FIELDS, FOR_MAIN
)
BODY = codec.decode(_objects.get(SIGNED).body)


def public_key(data):
    line = f"ssh-ed25519 {b64encode(data).decode()}"
    key = openssh.parse_public(line)
    assert load_ssh_public_key(line.encode()).public_bytes_raw() == key, "The library reads another key"
    return True


def private_key(data):
    first, *_, last = KEY.private_file().decode().splitlines()
    seed, public = openssh.parse_private(f"{first}\n{b64encode(data).decode()}\n{last}")
    assert len(seed) == len(public) == 32
    return True


def _is_believed(body):
    objects = Transaction.in_memory()
    oid = objects.put(COMMIT, [EMPTY_TREE], codec.canonical(body))
    is_believed = verdict_on(objects, read_commit(objects, oid), POLICY).signer is not None
    assert is_believed == (oid == SIGNED), "A signature holds for a second commit"
    return is_believed


def signature(data):
    return _is_believed(BODY | {"signature": b64encode(data).decode()})


def commit(data):
    return _is_believed(codec.decode(data))


def members(data):
    check_value(MEMBERS, codec.decode(data))
    return True


_READERS = public_key, private_key, signature, commit, members


def target(data):
    try:
        return bool(data) and _READERS[data[0] % len(_READERS)](data[2:])
    except (ValueError, InvalidInputError):
        return False


def seeds():
    inputs = [
        b64decode(KEY.line.split()[1]),
        b64decode(b"".join(KEY.private_file().splitlines()[1:-1])),
        b64decode(BODY["signature"]),
        json.dumps(BODY).encode(),
        json.dumps({"ana": [KEY.line]}).encode(),
    ]
    return [bytes([number]) + b"\n" + data for number, data in enumerate(inputs)]
