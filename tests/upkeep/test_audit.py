"""audit finds each kind of fault, changes nothing, and its advice works."""

import sqlite3
from contextlib import closing

import pytest

from knowlvcs.knowledge.keys import BLOB, CONTENT
from knowlvcs.objects.commit import tree_of, write_commit
from knowlvcs.objects.envelope import TREE
from knowlvcs.objects.id_table import IdTable
from knowlvcs.objects.tree import LEAF_SIZE
from knowlvcs.refs.names import MAIN, REF_SPACE, REFLOG_SPACE, move_ref
from knowlvcs.store.view import View
from tests.exchange.servers import local_hub  # noqa: F401
from tests.support import RICH, item_record, write_export
from tests.upkeep.traces import cloned, files_of, follow, object_with, places, spoil, spoil_object

TOKEN = "gh" + "p_" + "a1" * 18
TIME = "2026-01-01T00:00:00.000Z"


def findings(knowl, code=1):
    report = knowl.json("audit", code=code)
    assert report["ok"] == (code == 0)
    return report["findings"]


def fill(knowl, *records):
    knowl.run("import", write_export(knowl.root.parent / "in.jsonl", records))


def unscreened(knowl, action):
    knowl.run("config", "set", "security.rejectSecrets", "false")
    action()
    knowl.run("config", "reset", "security.rejectSecrets")


@pytest.fixture
def pair(knowl):
    """Two items that share their first text, which only history holds for `a`."""
    fill(knowl, *(item_record(id, content="Shared text.") for id in "ab"), item_record("c"))
    knowl.run("update", "a", "--content", "Edited.")
    return knowl


def test_a_sound_store_passes_and_no_byte_changes(knowl):
    assert knowl.run("audit").out == "Checked 0 objects in 0 commits. No errors.\n"
    knowl.run("import", RICH)
    knowl.store("Mine", None, "--local")  # The index is now behind, which is no fault.
    before = files_of(knowl.root)
    report = knowl.json("audit")
    with knowl.open() as project, project.database.read() as txn:
        assert (report["objects"], report["commits"]) == (len(list(txn.object_ids())), 2)
    assert report["findings"] == [] and files_of(knowl.root) == before


@pytest.mark.parametrize("fault", ["damaged", "missing"])
def test_it_names_a_bad_object_the_items_that_it_affects_and_the_cure(pair, fault):
    oid = object_with(pair, "Shared text.")
    spoil_object(pair, oid, remove=fault == "missing")
    before = files_of(pair.root)
    (finding,) = findings(pair)
    assert (finding["object"], finding["ids"]) == (oid.hex(), ["a", "b"])
    out = pair.run("audit", code=1).out
    for words in (oid.hex()[:12], fault, "item/a, item/b", "knowl fetch", "backup", "1 error."):
        assert words in out
    assert files_of(pair.root) == before


def test_every_object_of_every_kind_is_checked_and_a_bundle_mends_it(pair, tmp_path):
    (tmp_path / "skill").mkdir()
    (tmp_path / "skill" / "SKILL.md").write_text("Steps.")
    pair.run("skill", "add", tmp_path / "skill")
    pair.run("update", "b", "--path", "a.py")
    pair.run("forget", "c")
    pair.run("erase", pair.store("Erased"), "--confirm")
    pair.run("export", "good.knowl")
    with pair.open() as project, project.database.read() as txn:
        oids = list(txn.object_ids())
        assert len({txn.get(oid).kind for oid in oids}) == 11
    for oid in oids:
        spoil_object(pair, oid)
        assert oid.hex() in [found.get("object") for found in findings(pair) if found["level"] == "error"]
        assert pair.json("import", "good.knowl")["mended"] == 1
    assert findings(pair, 0) == []


@pytest.mark.parametrize("fault", ["damaged", "missing"])
@pytest.mark.parametrize("route", ["path", "git"])
def test_fetching_from_a_good_peer_mends(pair, machine, local_hub, route, fault):  # noqa: F811
    source = local_hub.url if route == "git" else machine("desk").root
    pair.run("remote", "add", "origin", source)
    pair.run("push")
    before = pair.items()
    spoil_object(pair, object_with(pair, "Shared text."), remove=fault == "missing")
    assert len(findings(pair)) == 1
    assert pair.json("fetch").get("mended") == 1
    assert findings(pair, 0) == [] and pair.items() == before
    assert not pair.json("fetch").get("mended")


def test_a_private_object_is_checked_and_a_private_backup_mends_it(pair):
    item = pair.store("Mine", "A private note.", "--local")
    pair.run("snapshot", "create", "--file", "backup", "--private")
    pair.store("Later")
    before = pair.items()
    spoil_object(pair, object_with(pair, "A private note."))
    (finding,) = findings(pair)
    assert finding["ids"] == [item] and "snapshot restore" in finding["fix"]
    pair.run("snapshot", "restore", "backup", "--confirm")
    pair.run("undo")
    assert findings(pair, 0) == [] and pair.items().keys() == before.keys()


def test_a_ref_that_is_not_whole_is_named(pair, machine):
    desk = machine("desk")
    item = desk.store("Fetched", "Not merged yet.")
    pair.run("remote", "add", "desk", desk.root)
    pair.run("fetch", "desk")
    spoil_object(pair, object_with(pair, "Not merged yet."), remove=True)
    assert findings(pair)[0]["ids"] == [item]
    spoil_object(pair, bytes.fromhex(desk.head()), remove=True)
    assert "refs/remotes/desk/main points to" in pair.run("audit", code=1).out


@pytest.mark.parametrize("fault", ["schema", "kind", "shape", "links"])
def test_an_object_with_the_right_id_and_the_wrong_form_is_found(pair, fault):
    with pair.open() as project, project.database.write() as txn:
        shared = View(txn).shared
        trees, root = shared.state.trees, tree_of(txn, shared.head)
        record = txn.get(trees.lookup(root, "item/c"))
        if fault == "shape":  # One leaf, where so many entries call for a branch.
            names = [b"item/%02d" % number for number in range(LEAF_SIZE + 1)]
            bad = root = txn.put(
                TREE, [trees.lookup(root, "item/c")] * len(names), b"L" + b"\xff".join(names)
            )
        elif fault == "links":
            leaf = txn.get(root)
            bad = root = txn.put(TREE, leaf.links[:-1], leaf.body)
        else:
            bad = txn.put(CONTENT, (), b'["","",null,null,null]')
            entry = txn.put(record.kind, [bad, *record.links[1:]], record.body)
            if fault == "kind":
                entry = txn.put(BLOB, (), b"No record.")
            root = trees.update(root, {"item/c": entry})
            bad = root if fault == "kind" else bad
        fields = {"author": "a", "machine": "m", "time": TIME, "operation": "store", "changed": 1}
        head = write_commit(txn, root, [shared.head], fields)
        move_ref(txn, MAIN, shared.head, head, time=TIME, operation="store")
    (finding,) = findings(pair)
    assert finding["object"] == bad.hex() and "malformed" in finding["message"]


@pytest.mark.parametrize("fault", ["cut", "empty", "gone", "pages", "pointer", "ref", "reflog"])
def test_a_broken_database_is_reported_and_a_backup_replaces_it(pair, fault):
    pair.run("snapshot", "create", "--file", "backup")
    before = pair.items()
    (file,) = pair.folder.glob("db-*/data.mdb")
    data = file.read_bytes()
    if fault == "gone":
        file.unlink()
    elif fault == "pointer":
        (pair.folder / "store.json").write_text("{")
    elif fault in ("ref", "reflog"):
        spoil(pair, REF_SPACE + MAIN.encode() if fault == "ref" else REFLOG_SPACE + (1).to_bytes(8))
    else:
        file.write_bytes(
            {"cut": data[:8192], "empty": b"", "pages": data[:8192].ljust(len(data), b"\xff")}[fault]
        )
    (finding,) = findings(pair)
    assert finding["check"] == "database"
    advice = ["store.json holds"] if fault == "pointer" else ["snapshot restore", "knowl clone"]
    assert all(words in finding["fix"] for words in advice)
    # In a process of its own, since LMDB may crash on a broken file.
    restoring = pair.spawn("snapshot", "restore", "backup", "--confirm")
    assert (restoring.communicate()[1], restoring.returncode) == (b"", 0)
    assert pair.items() == before and findings(pair, 0) == []


def test_damage_that_nothing_reaches_is_a_warning_which_gc_clears(pair):
    with pair.open() as project, project.database.write() as txn:
        oid = txn.put(BLOB, (), b"garbage")
    spoil_object(pair, oid)
    (finding,) = findings(pair, 0)
    follow(pair, finding)
    assert findings(pair, 0) == []


@pytest.mark.parametrize("fate", ["is forgotten", "was erased", "does not exist"])
def test_a_dangling_link_is_a_warning_with_advice_that_fits(knowl, fate):
    fill(knowl, item_record("old", status="superseded", supersededById="new"))
    if fate != "does not exist":
        fill(knowl, item_record("new"))
        assert findings(knowl, 0) == []
        knowl.run(*(("forget", "new") if fate == "is forgotten" else ("erase", "new", "--confirm")))
    (finding,) = findings(knowl, 0)
    assert finding["ids"] == ["old"] and fate in finding["message"]
    follow(knowl, finding)
    assert findings(knowl, 0) == []


def test_a_cycle_and_a_contested_key_that_a_merge_made_are_errors(pair, machine):
    desk = cloned(machine, pair.root, "desk")
    pair.run("supersede", "a", "b")
    desk.run("supersede", "b", "a")
    holders = {
        peer.store(peer.root.name, None, "--conflict-key", "port", "--exclusive") for peer in (pair, desk)
    }
    pair.run("pull", desk.root)
    found = {finding["check"]: set(finding["ids"]) for finding in findings(pair)}
    assert found == {"cycles": {"a", "b"}, "exclusive keys": holders}


@pytest.mark.parametrize(
    "statement", ["DELETE FROM items WHERE id = ?", "UPDATE items SET id = x'7a' WHERE id = ?"]
)
def test_an_item_that_search_would_miss_is_an_error(pair, statement):
    pair.run("query", "text")
    with closing(sqlite3.connect(pair.folder / "index.db", isolation_level=None)) as index:
        assert index.execute(statement, (b"b",)).rowcount == 1
    (finding,) = findings(pair)
    assert finding["check"] == "search" and "b" in finding["ids"]
    follow(pair, finding)
    assert findings(pair, 0) == []


def test_an_unreadable_index_is_a_warning_and_is_left_as_it_is(pair):
    (pair.folder / "index.db").write_bytes(b"rubbish" * 1000)
    assert [finding["check"] for finding in findings(pair, 0)] == ["search"]
    assert (pair.folder / "index.db").read_bytes() == b"rubbish" * 1000


def test_a_secret_is_found_in_any_field_and_never_printed(knowl, tmp_path):
    texts = ("title", "content", "reasoning", "source", "sourceCommit", "originRepo", "conflictKey", "other")
    fields = dict.fromkeys(texts, f"Line\n{TOKEN}") | {name: [TOKEN] for name in ("tags", "alternatives")}
    seen = {"id": "e", "type": "file", "locator": "a.py", "excerpt": TOKEN, "observedAt": TIME}
    link = {"knowledgeItemId": "evidence", "evidenceId": "e", "relationship": "supports"}
    said = {"id": "s", "knowledgeItemId": "assertion", "content": TOKEN, "confidence": 1}
    records = [
        *(item_record(field, **{field: value}) for field, value in fields.items()),
        *map(item_record, ("evidence", "assertion", "innocent")),
        {"type": "evidence", "evidence": seen},
        {"type": "knowledge_evidence", "link": link},
        {
            "type": "assertion",
            "assertion": said | dict.fromkeys(("validFrom", "validTo", "recordedAt"), TIME),
        },
    ]
    unscreened(knowl, lambda: fill(knowl, *records))
    for name, (file, text) in {"text": ("SKILL.md", TOKEN), "name": (TOKEN, "Steps.")}.items():
        (tmp_path / name).mkdir()
        (tmp_path / name / file).write_text(text)
        unscreened(knowl, lambda: knowl.run("skill", "add", tmp_path / name))  # noqa: B023
    found = findings(knowl)
    assert {finding["ids"][0] for finding in found} == {*fields, "evidence", "assertion", "text", "name"}
    assert all("(a GitHub token) now" in finding["message"] for finding in found)
    assert TOKEN not in knowl.run("audit", code=1).out + str(found)
    for finding in found:
        follow(knowl, finding, "--confirm")
    assert findings(knowl, 0) == [] and places(knowl.root, TOKEN) == set()


@pytest.mark.parametrize("where", ["edited", "forgotten", "private", "fetched"])
def test_a_secret_in_history_is_found_and_the_advice_removes_it(knowl, machine, where):
    source = machine("desk") if where == "fetched" else knowl
    unscreened(source, lambda: source.store("Login", TOKEN, *["--local"] * (where == "private")))
    (item,) = source.items()
    source.run(*(("forget", item) if where == "forgotten" else ("update", item, "--content", "Ask.")))
    if where == "fetched":
        knowl.run("remote", "add", "origin", source.root)
        knowl.run("fetch")
    (finding,) = findings(knowl)
    assert ("not pulled" if where == "fetched" else "in its history") in finding["message"]
    assert places(knowl.root, TOKEN)
    follow(knowl, finding, "--confirm")
    assert findings(knowl, 0) == [] and places(knowl.root, TOKEN) == set()
    assert len(knowl.items()) == (where in ("edited", "private"))


def test_configured_patterns_count_but_not_against_our_own_fields(knowl):
    item = knowl.store("Login", "Use ACME-12345.")
    knowl.store("Innocent", None, "--path", "a.py")
    knowl.run("config", "set", "security.secretPatterns", r"acme-\d+|^[0-9a-f]{16}$|^active$")
    assert [finding["ids"] for finding in findings(knowl)] == [[item]]
    knowl.run("config", "set", "security.rejectSecrets", "false")
    assert [finding["level"] for finding in findings(knowl, 0)] == ["warning"]


@pytest.mark.parametrize("batch", [5, 400])
def test_the_first_look_changes_no_finding(knowl, monkeypatch, batch):
    monkeypatch.setattr("knowlvcs.crew.spare_cores", lambda: 0)
    monkeypatch.setattr("knowlvcs.objects.db.sharing.BATCH", batch)
    records = [item_record(f"{n:03}", content=f"Text {n}.") for n in range(3 * LEAF_SIZE)]
    records[7]["item"] |= {"content": TOKEN, "status": "superseded", "supersededById": "absent"}
    records[50]["item"] |= {"status": "superseded", "supersededById": "051"}
    unscreened(knowl, lambda: fill(knowl, *records))
    knowl.run("forget", "051")
    knowl.run("erase", "060", "--confirm")
    knowl.store("Mine", None, "--local")
    knowl.run("export", "good.knowl")

    def checks():
        report = knowl.json("audit", code=1)
        with monkeypatch.context() as alone:
            alone.setattr("knowlvcs.upkeep.audit.vet_main", lambda *_: (IdTable(1), None))
            assert knowl.json("audit", code=1) == report
        return [finding["check"] for finding in report["findings"]]

    assert checks() == ["secrets", "links", "links"]
    with knowl.open() as project, project.read() as view:
        nodes = [oid for oid, _ in view.main.state.trees.nodes(view.main.state.root)]
    for oid in (object_with(knowl, "Text 20."), *nodes):
        spoil_object(knowl, oid)
        assert "objects" in checks()
        knowl.run("import", "good.knowl")
