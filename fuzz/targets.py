"""What is fuzzed. Each target repairs checksums and ids, so that a changed input reaches the reader.

A target may refuse its input with a KnowlError. If it takes it, the result must be readable, and fit to
send to a peer.
"""

import json
from contextlib import contextmanager, suppress
from hashlib import sha256
from io import BytesIO
from unittest.mock import patch

import zstandard
from blake3 import blake3

from fuzz import trust
from knowlvcs.app.exchange import importing
from knowlvcs.app.exchange.importing import import_from
from knowlvcs.app.writing import writing
from knowlvcs.errors import InvalidInputError, UnsupportedFormatError
from knowlvcs.exchange.bundles.packing import write_bundle
from knowlvcs.exchange.bundles.standalone import OpenBundle
from knowlvcs.exchange.jsonl.reader import ImportOptions
from knowlvcs.exchange.transfer import objects_of, receive
from knowlvcs.knowledge.assertions import imported_assertions
from knowlvcs.knowledge.edits import add_mark, edit, is_live, restamp
from knowlvcs.knowledge.evidence import evidence_of
from knowlvcs.knowledge.fields import COMPRESS
from knowlvcs.knowledge.keys import ITEMS
from knowlvcs.objects import codec
from knowlvcs.objects.db.transaction import Transaction
from knowlvcs.objects.envelope import id_of, seal, unseal
from knowlvcs.objects.pack import MAGIC, Pack
from knowlvcs.refs.ancestry import walk
from knowlvcs.store import location
from knowlvcs.store.merge.heads import POLICIES, take_head
from knowlvcs.store.project import Project
from knowlvcs.store.screening import screen_changes

REFUSALS = (InvalidInputError, UnsupportedFormatError)
HEADER = b'{"type":"header","format":"knowl-jsonl","version":2,"namespace":"project"}'
TIME, LATER = "2026-01-01T00:00:00.000Z", "2026-01-02T00:00:00.000Z"


def export_lines(title, time):
    """One record of each type."""
    item = {"id": "a", "category": "fact", "status": "active", "title": title, "content": "C", "tags": ["t"]}
    item |= {"conflictKey": "k", "conflictScope": {"s": 1.5}, "conflictExclusive": True, "steps": [1], "x": 1}
    item |= {"affectedPaths": ["p"], "confidence": 0.5, "version": 1, "createdAt": TIME, "updatedAt": time}
    assertion = {"id": "s", "knowledgeItemId": "a", "content": "Old", "validFrom": TIME, "recordedAt": TIME}
    evidence = {"id": "e", "type": "file", "locator": title, "observedAt": TIME, "metadata": {"m": 1}}
    link = {"knowledgeItemId": "a", "evidenceId": "e", "relationship": "supports"}
    files = [{"path": "d/skill.md", "content": title}, {"path": "skill.json", "content": "{}"}]
    records = [
        {"type": "item", "item": item},
        {"type": "assertion", "assertion": assertion},
        {"type": "evidence", "evidence": evidence},
        {"type": "knowledge_evidence", "link": link},
        {"type": "skill_package", "name": "s", "files": files},
        {"type": "tombstone", "tombstone": {"id": "b", "deletedAt": time, "reason": "purged"}},
    ]
    return b"\n".join([HEADER, *(json.dumps(record).encode() for record in records)])


def with_manifest(lines):
    body = b"".join(line + b"\n" for line in lines.splitlines() if line.strip())
    return body + b'{"type":"manifest","sha256":"%s"}\n' % sha256(body).hexdigest().encode()


def framed(header, stream):
    data = MAGIC + len(header).to_bytes(4) + header + stream
    data += (len(data) + 40).to_bytes(8)
    return data + blake3(data).digest()


def as_listing(objects):
    """A line for each object: its kind and the line numbers of its links, a tab, and its body."""
    numbers, lines = {}, []
    for raw in objects:
        stored = unseal(raw)
        head = " ".join(map(str, [stored.kind, *(numbers.get(link, 999) for link in stored.links)]))
        numbers[id_of(raw)] = len(lines)
        lines.append(head.encode() + b"\t" + stored.body)
    return b"\n".join(lines)


def from_listing(listing):
    objects, ids = [], {}
    for line in listing.split(b"\n"):
        head, _, body = line.partition(b"\t")
        kind, *links = [int(word[:3]) for word in head.split() if word.isdigit()] or [0]
        with suppress(ValueError):
            body = codec.canonical(codec.decode(body))
        objects.append(seal(kind % 256, [ids.get(link, bytes(32)) for link in links], body))
        ids[len(ids)] = id_of(objects[-1])
    return objects


def history_objects(history):
    return list(objects_of(history.txn, walk(history.txn, [history.head]), history.state.erased))


def check_result(write):
    """Read all that the write holds, resolve and edit it, and send it to an empty store."""
    write.commit_staged()
    state = write.shared.state
    codec.compact([item.to_json() for item in state.items()])
    list(state.skills())
    for key, record in state.records(ITEMS):
        codec.compact(imported_assertions(write.txn, key, record.assertions))
        codec.compact(evidence_of(write.txn, record.values))
        with suppress(InvalidInputError):
            picks = {field: min(record.losers[field]) for field in record.conflicts()}
            changed = restamp(record, picks, write.stamp(record)) if picks else record
            if is_live(changed):
                changed = edit(changed, {"confidence": 0.25}, write.stamp(changed))
            write.stage(write.shared, key, record, changed)
    write.commit_staged()
    try:
        receive(Transaction.in_memory(), [write.shared.head], history_objects(write.shared), frozenset())
    except InvalidInputError as error:
        raise AssertionError(f"What was taken is refused by a peer: {error}") from error


class Targets:
    """Each target tries its input on one small store, keeps nothing, and says whether it was taken."""

    def __init__(self, folder):
        self._folder = folder
        self.project = self._store("ours", "Ours", TIME)

    def _store(self, name, title, time):
        project = Project(location.for_new_store(self._folder / name, here=True))
        project.create()
        import_from(project, BytesIO(with_manifest(export_lines(title, time))), ImportOptions())
        return project

    def seeds(self):
        """Valid inputs for each target. The longer history has a conflict, a gc mark and an erasure."""
        with self._store("theirs", "Theirs", LATER) as theirs, self.project.read() as ours:
            with theirs.read() as views:
                histories = [history_objects(views.shared)]
            with writing(theirs, "pull") as write:
                first = write.shared.head
                receive(write.txn, [ours.shared.head], history_objects(ours.shared), frozenset())
                take_head(write, ours.shared.head, "newer")
                record = write.shared.state.record("item/a")
                write.stage(
                    write.shared, "item/a", record, add_mark(record, COMPRESS, write.stamp(record), "Short")
                )
                write.erase(write.shared, "item/b")
            packs = []
            with theirs.read() as views:
                histories.append(history_objects(views.shared))
                for since in ([], [first]):
                    write_bundle(theirs.host, views.txn, views.shared.head, out := BytesIO(), since)
                    rest = out.getvalue()[len(MAGIC) : -40]
                    end = 4 + int.from_bytes(rest[:4])
                    stream = b"".join(len(raw).to_bytes(4) + raw for raw in Pack(out.getvalue()).objects())
                    packs += [rest[4:end] + b"\n" + body for body in (rest[end:], stream + bytes(4))]
        return {
            "pack": packs,
            "objects": [as_listing(objects) for objects in histories],
            "trust": trust.seeds(),
            "jsonl": [export_lines("Theirs", LATER), export_lines("Ours", TIME)],
        }

    trust = staticmethod(trust.target)

    def pack(self, data):
        """The header, a line feed, and the stream, which is compressed here unless it is already."""
        header, _, stream = data.partition(b"\n")
        if not stream.startswith(zstandard.FRAME_HEADER):
            stream = zstandard.compress(stream, 1)
        path = self._folder / "fuzzed.knowl"
        path.write_bytes(framed(header, stream))
        try:
            codec.compact(OpenBundle(self.project.host, path).report().to_json())
        except REFUSALS:
            return False
        return True

    def objects(self, data):
        """A listing, whose last object is the head."""
        objects = from_listing(data)
        with suppress(*REFUSALS), writing(self.project, "import", dry_run=True) as write:
            before = write.shared.state
            receive(write.txn, [tip := id_of(objects[-1])], objects, before.erased)
            take_head(write, tip, POLICIES[len(data) % 3])
            screen_changes(write.screen, write.shared.state, before.root)
            check_result(write)
            return True
        return False

    def jsonl(self, data):
        """An export without its manifest. Its length picks the options."""

        @contextmanager
        def checked_writing(*arguments, **options):
            with writing(*arguments, **options) as write:
                yield write
                check_result(write)

        policy, mine, typed = POLICIES[len(data) % 4], len(data) % 3 == 0, len(data) % 5 < 2
        options = ImportOptions(policy, dry_run=True, mine=mine, ignore_checksum=typed)
        with suppress(*REFUSALS), patch.object(importing, "writing", checked_writing):
            codec.compact(import_from(self.project, BytesIO(with_manifest(data)), options).to_json())
            return True
        return False
