"""docs/format.md is true of the code, and enough to read a store by."""

import itertools
import json
import re
import subprocess
import sys
from datetime import UTC, datetime
from pathlib import Path

import pytest
from blake3 import blake3

from knowlvcs import Host, Memory
from knowlvcs.app.writing import writing
from knowlvcs.knowledge import fields
from knowlvcs.knowledge.edits import add_mark
from knowlvcs.knowledge.schema import KIND_NAMES
from knowlvcs.objects import codec
from knowlvcs.objects.tree import EMPTY_TREE, Trees
from tests.in_memory import InMemory
from tests.support import RICH, item_record, write_export

HERE = Path(__file__).parent
DOCUMENT = (HERE.parent / "docs" / "format.md").read_text(encoding="utf-8")


def second_reading(path):
    without_us = (
        "import runpy, sys; sys.modules['knowlvcs'] = None; runpy.run_path(sys.argv.pop(1), None, '__main__')"
    )
    return json.loads(
        subprocess.check_output([sys.executable, "-c", without_us, HERE / "second_reader.py", path])
    )


def mark(machine, item_id, name, text=None):
    with machine.open() as project, writing(project, "gc") as write:
        found = write.find(item_id)
        marked = add_mark(found.record, name, write.stamp(found.record), text)
        write.stage(write.shared, found.key, found.record, marked)


@pytest.mark.parametrize("form", ["store", "bundle"])
def test_a_second_reader_gets_the_same_memory(machine, tmp_path, form):
    one, two = machine("one"), machine("two", init=False)
    one.run("import", RICH)
    odd = item_record("島\ud800", tags=[], steps=["a"], later={"x": 1}, affectedPaths=[" .\\a\n", "a", ""])
    one.run("import", write_export(tmp_path / "odd.jsonl", [odd]))
    two.run("clone", one.root, ".")
    for side in (one, two):
        side.run("update", "4aa5", "--title", side.root.name, "--tag", side.root.name, "--path", "a.py")
    one.run("forget", "f160")
    mark(one, "06de", fields.ARCHIVE)
    mark(one, "0905", fields.COMPRESS, "A summary.")
    mark(one, "1492", fields.PURGE)
    mark(one, "176b", fields.PURGE)
    two.run("update", "176b", "--tag", "outlives-the-purge")
    with one.open() as project, writing(project, "erase") as write:
        write.erase(write.shared, write.find("1885").key)
    assert one.json("pull", two.root)["conflicts"] == 1
    one.run("export", "all.knowl")

    read = second_reading(one.folder if form == "store" else one.root / "all.knowl")

    exported = one.exported()
    assert len(exported["item"]) == 35
    assert read["items"] == exported["item"]
    assert read["skills"] == exported["skill_package"]
    assert read["commits"] == sorted(commit["id"] for commit in one.json("log"))
    evidence = {found["id"]: found for found in exported["evidence"]}
    links = {
        (k["knowledgeItemId"], k["relationship"], k["evidenceId"]) for k in exported["knowledge_evidence"]
    }
    assert {(item_id, how, found["id"]) for item_id, how, found in read["evidence"]} == links
    assert all(found == evidence[found["id"]] for *_, found in read["evidence"])


def block(heading):
    return re.search(rf"### {heading}\n.*?```\w*\n(.*?)```", DOCUMENT, re.DOTALL)[1]


def play_the_example(knowl):
    """Returns the rows of the store that the document's vectors come from."""
    knowl.run("config", "set", "user.name", "Harbour Office")
    knowl.run("config", "set", "user.machine", "pier-1")
    draws = itertools.count(1)
    host = Host(lambda: datetime(2026, 3, 1, 9, 30, tzinfo=UTC), lambda size: bytes([next(draws)]) * size)
    with Memory(knowl.root, host=host) as memory:
        item = memory.store("Deck limit", "64 cars.", "constraint", tags=["deck"], affected_paths=["deck.py"])
        memory.forget(item.id)
    with knowl.open() as project, project.read() as views:
        return {oid: views.txn.raw(oid) for oid in views.txn.object_ids()}, dict(views.txn.stored(b"R"))


def test_the_documents_objects_and_ref_are_the_ones_that_the_code_writes(knowl):
    documented = {}
    for vector in block("Objects of a small store").split("\n\n"):
        rows = [line.split(maxsplit=1) for line in vector.splitlines()]
        given, links = dict(rows), [bytes.fromhex(value) for name, value in rows if name == "link"]
        raw = bytes([int(given["kind"])]) + len(links).to_bytes(2) + b"".join(links) + given["body"].encode()
        assert blake3(raw).hexdigest() == given["id"]
        documented[bytes.fromhex(given["id"])] = raw
    objects, refs = play_the_example(knowl)
    assert documented == objects
    assert bytes.fromhex(block("A ref's row")) == refs[b"Rrefs/heads/main"]


def test_the_documents_json_is_spelled_as_the_code_spells_it():
    pairs = [line.split(" => ") for line in block("Canonical JSON vectors").splitlines()]
    assert len(pairs) > 3
    for given, canonical in pairs:
        assert codec.canonical(codec.decode(given.encode())) == canonical.strip().encode()


def test_the_documents_trees_have_the_roots_that_the_code_gives():
    roots = dict(line.split() for line in block("Trees").splitlines())
    assert list(roots) == ["0", "32", "33", "1000"]
    for count, root in roots.items():
        entries = {f"item/{number}": bytes(32) for number in range(int(count))}
        assert Trees(InMemory()).update(EMPTY_TREE, entries).hex() == root


def test_the_document_names_every_kind_and_field():
    assert dict(re.findall(r"^\| (\d+) \| ([a-z ]+) \|", DOCUMENT, re.MULTILINE)) == {
        str(kind): name for kind, name in KIND_NAMES.items()
    }
    names = fields._CHECKS.keys()
    assert [name for name in names if f"`{name}`" not in DOCUMENT] == []
