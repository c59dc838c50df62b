"""Histories that no knowl would write, as bundles and as remotes of both kinds."""

import io

from blake3 import blake3
from dulwich.objects import ShaFile
from dulwich.repo import Repo

from knowlvcs.exchange.remotes.git_layout import next_commit
from knowlvcs.exchange.remotes.interfaces import Manifest, PackEntry
from knowlvcs.exchange.remotes.urls import DEFAULT_REF
from knowlvcs.knowledge import keys
from knowlvcs.objects import codec
from knowlvcs.objects.commit import write_commit
from knowlvcs.objects.envelope import TREE
from knowlvcs.objects.pack import PackHeader, write_pack
from knowlvcs.objects.tree import EMPTY_TREE, Trees
from knowlvcs.refs.names import MAIN, move_ref
from tests.in_memory import InMemory
from tests.support import git

TIME = "2026-01-01T00:00:00.000Z"


class Forge(InMemory):
    def __init__(self):
        super().__init__()
        self.tip = None
        self.other_tips = {}

    def record(self, kind, links, parts, values, **fields):
        body = {"createdAt": TIME, "updatedAt": TIME, "stamp": TIME + "w" + "1" * 16, "version": 1}
        body |= {"parts": parts, "values": {"exists": True, **values}, **fields}
        return self.put(kind, links, codec.canonical(body))

    def item(self, content="Text.", assertions=None, **fields):
        links = [
            self.put(keys.CONTENT, (), codec.compact(["Title", content, None, None, None])),
            self.put(keys.LIFECYCLE, (), codec.compact(["active", "fresh", None, None, "repo"])),
            *([assertions] if assertions else []),
        ]
        values = {"category": "fact", "confidence": 1}
        return self.record(keys.RECORD, links, "cla"[: len(links)], values, **fields)

    def assertions(self, count, text):
        rows = [[f"{number:05}", TIME, None, TIME, None, 1, None] for number in range(count)]
        return self.put(keys.ASSERTIONS, [self.put(keys.BLOB, (), text)] * count, codec.compact(rows))

    def skill(self, path, data=b"Text."):
        package = self.put(keys.SKILL, [self.put(keys.BLOB, (), data)], codec.compact([[path, "644"]]))
        return self.record(keys.SKILL_RECORD, [package], "", {"package": 0})

    def node(self, body, *links):
        return self.put(TREE, links, body)

    def tree(self, entries):
        return Trees(self).update(EMPTY_TREE, entries)

    def commit(self, tree, **fields):
        fields = {"operation": "store", "time": TIME, **fields}
        self.tip = write_commit(self, tree, [self.tip] if self.tip else [], fields)
        return self

    def bundle(self, prerequisites=()):
        out = io.BytesIO()
        write_pack(
            out, PackHeader({MAIN: self.tip, **self.other_tips}, list(prerequisites)), self.raw.values()
        )
        return out.getvalue()

    def fill(self, machine):
        """Put the history in a store, past all its checks."""
        with machine.open() as project, project.database.write() as txn:
            txn.staged_objects.update(self.raw)
            move_ref(txn, MAIN, None, self.tip, time=TIME, operation="store")
        return machine.root


def git_remote(folder, packs):
    """A repository that holds these packs, each given as its bytes and its tip."""
    git(folder.parent, "init", "-q", "--bare", folder)
    entries = [PackEntry(blake3(data).hexdigest(), len(data), tip.hex()) for data, tip in packs]
    added = {entry.name: data for entry, (data, _) in zip(entries, packs, strict=True)}
    commit, objects = next_commit(None, Manifest(1, 1, "0" * 64, entries), added, b"a <a@example.com>", 1)
    with Repo(folder) as repository:
        repository.object_store.add_objects(
            [(ShaFile.from_raw_string(*made), None) for made in objects.values()]
        )
    git(folder, "update-ref", DEFAULT_REF, commit)
    return folder


def contents(machine):
    """Every row of the database, and the name of every file in or beside the project."""
    with machine.open() as project, project.database.read() as txn:
        return dict(txn.stored(b"")), sorted(machine.root.parent.rglob("*"))
