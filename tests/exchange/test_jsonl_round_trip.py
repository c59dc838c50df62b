import hashlib
import json
import tempfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from knowlvcs import Memory
from knowlvcs.knowledge import fields
from knowlvcs.objects import codec
from tests.support import EXPORTS, RICH, read_export, write_export

any_text = st.text(st.characters() | st.sampled_from("\0\r\n\u2028\x85\ud800\udfff"), max_size=8).map(
    codec.normalise
)
text = any_text.filter(str.strip)
texts = st.none() | st.lists(any_text, max_size=3, unique=True)
times = st.integers(1, 28).map(lambda day: f"2026-02-{day:02}T09:30:00.123Z")
json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(-1e15, 1e15) | any_text,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(any_text, inner, max_size=2),
    max_leaves=4,
)
items = st.fixed_dictionaries(
    {
        **dict.fromkeys(("title", "content", "tier"), text),
        **dict.fromkeys(
            ("reasoning", "source", "sourceCommit", "originRepo", "conflictKey"), st.none() | any_text
        ),
        **dict.fromkeys(("alternatives", "tags", "affectedPaths"), texts),
        **dict.fromkeys(("createdAt", "updatedAt"), times),
        **dict.fromkeys(("tierSince", "lastDriftAt"), st.none() | times),
        **dict.fromkeys(("conflictScope", "writtenBy", "aLaterField"), json_values),
        "category": st.sampled_from(fields.CATEGORIES),
        "status": st.sampled_from(fields.STATUSES),
        "freshness": st.sampled_from(fields.FRESHNESS),
        "visibility": st.sampled_from(fields.VISIBILITIES),
        "provenance": st.sampled_from((None, *fields.PROVENANCES)),
        "confidence": st.floats(0, 1),
        "conflictExclusive": st.booleans(),
        "supersededById": st.none() | text,
        "version": st.integers(0, 10**6),
    }
)


@st.composite
def exports(draw):
    records = []
    live, *others = draw(st.lists(text, min_size=1, max_size=3, unique=True))
    for item_id in (live, *others[1:]):
        item = draw(items) | {"id": item_id}
        start, later = "2026-01-01T00:00:00.000Z", item["updatedAt"]
        records.append({"type": "item", "item": item})
        for name, content, begins, ends in (
            ("new", item["content"], later, None),
            ("old", draw(text), start, later),
        ):
            assertion = {"id": name + item_id, "knowledgeItemId": item_id, "content": content}
            assertion |= {"validFrom": begins, "validTo": ends, "recordedAt": begins, "replacedAt": ends}
            assertion |= {"confidence": draw(st.floats(0, 1)), "sourceEvidenceId": draw(st.none() | text)}
            records.append({"type": "assertion", "assertion": assertion})
        evidence = {"id": "e:" + item_id, "type": "test", "locator": draw(text), "contentHash": None}
        evidence |= {"excerpt": draw(any_text), "observedAt": draw(times), "metadata": draw(json_values)}
        link = {"knowledgeItemId": item_id, "evidenceId": evidence["id"]}
        link["relationship"] = draw(st.sampled_from(fields.RELATIONSHIPS))
        records += [{"type": "evidence", "evidence": evidence}, {"type": "knowledge_evidence", "link": link}]
    records.append(
        {"type": "skill_package", "name": "s", "files": [{"path": "a/b", "content": draw(any_text)}]}
    )
    for item_id in others[:1]:
        tombstone = {
            "id": item_id,
            "deletedAt": draw(times),
            "reason": draw(st.sampled_from([None, "purged"])),
        }
        records.append({"type": "tombstone", "tombstone": tombstone})
    return records


def assert_nothing_lost(given_file, exported_file):
    before, after = read_export(given_file), read_export(exported_file)

    def identity(record):
        return [
            record.get(name, "") for name in ("id", "name", "knowledgeItemId", "evidenceId", "relationship")
        ]

    for kind in before.keys() - {"header", "manifest"}:
        for was, now in zip(
            sorted(before[kind], key=identity), sorted(after[kind], key=identity), strict=True
        ):
            assert {name: now[name] for name in was} == was


@given(exports())
def test_a_round_trip_loses_no_field_by_jsonl_or_by_bundle(records):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        given_file = write_export(folder / "given.jsonl", records)
        with Memory.init(folder / "one") as one, Memory.init(folder / "two") as two:
            one.import_file(given_file)
            one.export_file(folder / "one.jsonl")
            one.import_file(given_file)
            one.import_file(folder / "one.jsonl", on_divergence="theirs")
            assert len(one.log()) == 1
            one.export_file(folder / "one.knowl")
            two.import_file(folder / "one.knowl")
            two.export_file(folder / "two.jsonl")
        assert_nothing_lost(given_file.read_bytes(), (folder / "one.jsonl").read_bytes())
        assert (folder / "two.jsonl").read_bytes() == (folder / "one.jsonl").read_bytes()


@pytest.mark.parametrize("version", [1, 2, 3])
def test_a_real_export_loses_nothing_and_imports_once(knowl, version):
    path = EXPORTS / f"rich-v{version}.jsonl"
    assert knowl.json("import", path)["inserted"] == 37
    head = knowl.head()
    assert knowl.json("import", path)["identical"] == 37
    assert knowl.head() == head
    assert_nothing_lost(path.read_bytes(), knowl.run("export", "-", "--format", "jsonl").raw)


def test_an_export_is_framed_and_ordered_as_knowl_expects(knowl):
    knowl.run("import", RICH)
    report = knowl.run("export", "out.jsonl").json
    *lines, manifest = (knowl.root / "out.jsonl").read_bytes().splitlines(keepends=True)
    digest = hashlib.sha256(b"".join(lines)).hexdigest()
    assert report == {"items": 37, "tombstones": 2, "sha256": digest}
    assert json.loads(manifest) == {"type": "manifest", "sha256": digest}
    assert lines[0] == b'{"type":"header","format":"knowl-jsonl","version":2,"namespace":"project"}\n'
    escaped = RICH.read_bytes().replace("\u2028".encode(), rb"\u2028").replace("\u2029".encode(), rb"\u2029")
    theirs = escaped.splitlines(keepends=True)[:-1]
    # Byte for byte Knowl's own lines, but for those escapes and the order of keys in an evidence's metadata.
    assert {json.loads(line)["type"] for line in set(lines[1:]) - set(theirs)} == {"evidence"}
    ordered = (b'{"type":"item"', b'{"type":"assertion"', b'{"type":"skill', b'{"type":"tombstone"')
    assert [line for line in lines if line.startswith(ordered)] == [
        line for line in theirs if line.startswith(ordered)
    ]
    written = set()
    for record in map(json.loads, lines):
        written.add(record.get("evidence", {}).get("id"))
        assert record.get("link", {}).get("evidenceId") in written


@pytest.mark.parametrize("policy", ["newer", "skip", "theirs", "fail"])
def test_ones_own_export_makes_no_commit_and_another_store_writes_it_back_the_same(machine, policy):
    one, two = machine("one"), machine("two")
    one.run("import", RICH)
    stored = one.store("Deck", "First.", "--path", "deck.py")
    for content in ("Second.", "First."):
        one.run("update", stored, "--content", content)
    one.run("update", "4aa5", "--content", "Edited here.", "--tag", "new")
    one.run("forget", "f160")
    one.run("export", "own.jsonl")
    head = one.head()

    one.run("import", "own.jsonl", "--on-divergence", policy)
    two.run("import", one.root / "own.jsonl", "--on-divergence", policy)

    assert one.head() == head
    exported = two.exported()
    assert exported == one.exported()
    still_open = [found["knowledgeItemId"] for found in exported["assertion"] if not found["validTo"]]
    assert still_open == sorted(one.items())
    timeline = [found["content"] for found in exported["assertion"] if found["knowledgeItemId"] == stored]
    assert timeline == ["First.", "Second.", "First."]


def test_two_machines_that_import_one_file_hold_the_same_tree(machine):
    one, two = machine("one"), machine("two")
    one.run("import", RICH, now="2026-05-01")
    two.run("import", RICH, now="2027-01-01")
    assert one.json("log")[0]["tree"] == two.json("log")[0]["tree"]
