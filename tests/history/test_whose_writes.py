"""A rewind takes back what was meant, and a write says what else it dropped."""

import re

import pytest

from tests.support import item_record, write_export


def values(knowl, item, field="content"):
    """The current value, then the rival ones."""
    rivals = [other["value"] for c in knowl.json("conflicts") if c["field"] == field for other in c["others"]]
    return [knowl.items()[item][field], *rivals]


@pytest.fixture(params=["mine is later", "theirs is later"])
def contested(pair, request):
    """The laptop, with its edit and the desk's in conflict. The snapshot `mine` is its edit."""
    laptop, desk, item = pair
    desk.run("config", "set", "user.name", "Desk")
    desk.run("update", item, "--content", "Theirs.", now="2026-04-02")
    laptop.run(
        "update", item, "--content", "Mine.", now="2026-04-03" if "mine" in request.param else "2026-04-01"
    )
    laptop.run("snapshot", "create", "mine")
    return laptop, desk, item


@pytest.mark.parametrize("policy", ["newer", "skip", "theirs"])
def test_revert_of_my_edit_leaves_the_teammates(contested, policy):
    laptop, desk, item = contested
    laptop.run("pull", "--on-divergence", policy)
    laptop.run("revert", "mine")
    laptop.run("sync")
    assert values(laptop, item) == values(desk, item) == ["Theirs."]


def test_revert_brings_back_my_earlier_edit_which_the_teammate_never_saw(contested):
    laptop, _, item = contested
    laptop.run("update", item, "--content", "Mine, again.")
    second = laptop.head()
    laptop.run("pull")
    laptop.run("revert", second)
    assert values(laptop, item) == ["Mine.", "Theirs."]


@pytest.mark.parametrize(
    ("mine", "theirs", "stays"),
    [
        ("update ID --tag new", "update ID --tag new", {"tags": ["gates", "new"]}),
        ("update ID --title Same", "update ID --title Same", {"title": "Same"}),
        ("update ID --status rejected", "update ID --status deprecated", {"status": "deprecated"}),
        ("update ID --title Mine", "forget ID", None),
        ("forget ID", "forget ID", None),
        ("forget ID", "update ID --title Theirs", {"title": "Theirs"}),
    ],
)
def test_revert_leaves_a_concurrent_write_of_any_kind(pair, mine, theirs, stays):
    laptop, desk, item = pair
    desk.run(*theirs.replace("ID", item).split(), now="2026-04-01")
    laptop.run(*mine.replace("ID", item).split(), now="2026-04-02")
    commit = laptop.head()
    laptop.run("pull")
    laptop.run("revert", commit)
    found = laptop.items().get(item)
    assert (found and {name: found[name] for name in stays or ["id"]}) == stays
    assert laptop.json("conflicts") == []


@pytest.mark.parametrize("ending", ["update ID --content Both.", "resolve ID --keep current"])
def test_undo_of_what_ended_a_conflict_brings_the_conflict_back(contested, ending):
    laptop, _, item = contested
    laptop.run("pull")
    before = values(laptop, item)
    laptop.run(*ending.replace("ID", item).split())
    laptop.run("undo")
    assert values(laptop, item) == before and len(before) == 2


@pytest.mark.parametrize(
    "ending", ["update ID --content Both.", "restore ID --at 2026-03-02", "snapshot restore start --confirm"]
)
def test_a_write_that_ends_a_conflict_says_what_it_dropped_and_how_to_get_it_back(pair, ending):
    laptop, desk, item = pair
    laptop.run("snapshot", "create", "start")
    desk.run("config", "set", "user.name", "Desk")
    desk.run("update", item, "--content", "Theirs.", now="2026-04-01")
    laptop.run("update", item, "--content", "Mine.")
    laptop.run("pull")
    warning = laptop.run(*ending.replace("ID", item).split()).err
    assert "Desk's content 'Theirs.'" in warning and laptop.json("conflicts") == []
    way_back, reading = (command.split() for command in re.findall("`knowl (.*?)`", warning))
    assert laptop.json(*reading)["content"] == "Theirs."
    laptop.run(*way_back)
    assert values(laptop, item) == ["Mine.", "Theirs."]


def test_the_advice_after_an_undo_holds_when_the_head_has_moved_on(pair):
    laptop, desk, _ = pair
    added = desk.store("Added")
    laptop.run("pull")
    advice = re.search("`knowl (revert .*)`", laptop.run("undo").out)[1]
    desk.store("Later")
    laptop.run("sync")
    laptop.run(*advice.split())
    assert added in laptop.items()


@pytest.mark.parametrize("rewind", ["snapshot restore now --confirm", "restore ID --at now", "revert first"])
def test_undo_after_a_rewind_that_changed_nothing_takes_back_nothing(knowl, rewind):
    knowl.run("forget", knowl.store("Gone"))
    knowl.run("snapshot", "create", "first")
    knowl.run("revert", "first")
    item = knowl.store("Real work")
    knowl.run("snapshot", "create", "now")
    assert not knowl.json(*rewind.replace("ID", item).split())["changed"]
    assert knowl.json("undo")["changed"] == 0 and item in knowl.items()
    knowl.run("undo")
    assert item not in knowl.items()


@pytest.mark.parametrize("way", ["snapshot", "backup", "undo of a pull"])
def test_a_rewind_keeps_the_copy_that_stands_for_an_erased_item(pair, way):
    laptop, desk, old = pair
    copy = laptop.store("Leaked", None, "--supersedes", old)
    laptop.run("snapshot", "create", "before", "--file", "../before.knowl")
    desk.run("pull")
    for _ in range(2):
        copy = desk.json("erase", copy, "--keep-current", "--confirm")["keptAs"]
    desk.run("update", copy, "--title", "Edited since")
    desk.store("Added since")
    laptop.run("pull")
    source = "before" if way == "snapshot" else "../before.knowl"
    laptop.run(*["undo"] if way == "undo of a pull" else ["snapshot", "restore", source, "--confirm"])
    items = laptop.items()
    assert set(items) == {old, copy}
    assert (items[copy]["title"], items[old]["supersededById"]) == ("Leaked", copy)


def test_the_way_back_from_a_restore_returns_both_histories(knowl, machine):
    knowl.store("Shared")
    knowl.store("Private", None, "--local")
    knowl.run("snapshot", "create", "--file", "../all.knowl", "--private")
    knowl.store("Private, later", None, "--local")
    other = machine("other")
    other.store("Has no private history")
    for side in (knowl, other):
        before = set(side.items())
        way_back = side.json("snapshot", "restore", "../all.knowl", "--confirm")["preRestore"]
        assert set(side.items()) != before
        side.run("snapshot", "restore", way_back, "--confirm")
        assert set(side.items()) == before


def test_a_commit_never_counts_as_earlier_than_its_parents(pair):
    laptop, desk, march = pair
    desk.store("June", now="2026-06-01")
    desk.store("From a slow clock", now="2026-01-01")
    laptop.run("pull")
    assert [item["id"] for item in laptop.json("list", "--as-of", "2026-04-01")] == [march]
    assert len(laptop.json("log", "--until", "2026-04-01")) == 1
    assert len(laptop.json("log", "--since", "2026-05-01")) == 2


@pytest.mark.parametrize("way", ["forget", "erase", "pull"])
def test_deleting_a_replacement_names_the_item_that_stays_retired(pair, way):
    laptop, desk, old = pair
    new = laptop.store("New", None, "--supersedes", old)
    desk.run("pull")
    desk.run("forget", new)
    command = {"forget": ["forget", new], "erase": ["erase", new, "--confirm"], "pull": ["pull"]}[way]
    warning = laptop.run(*command).err
    assert f"{old} (Gate times) stays retired" in warning
    laptop.run(*re.search("`knowl (.*)`", warning)[1].split())
    assert laptop.items()[old]["status"] == "active"


def test_a_repeated_store_says_what_it_retired(knowl):
    old, new = knowl.store("Old"), knowl.store("New", "Text.")
    repeat = ("store", "Text.", "--title", "New", "--category", "fact", "--supersedes", old)
    assert knowl.run(*repeat).out == f"Already stored as {new} New\nRetired {old} Old\n"
    assert "retired" not in knowl.json(*repeat)


def test_a_revert_reads_a_chain_of_successors_once(machine, tmp_path, reads):
    def cost(length):
        knowl = machine(f"chain{length}")
        chain = [
            item_record(f"k{at}", status="superseded", supersededById=f"k{at + 1}") for at in range(length)
        ]
        knowl.run("import", write_export(tmp_path / "chain.jsonl", chain))
        knowl.run("undo")
        return reads(knowl, "revert", "HEAD")

    assert cost(300) < 3.5 * cost(100)


def test_an_import_of_new_evidence_reads_no_earlier_versions(knowl, tmp_path, reads):
    def cost(number):
        evidence = {
            "id": f"e{number}",
            "type": "file",
            "locator": "a.py",
            "observedAt": "2026-01-01T00:00:00.000Z",
        }
        link = {"knowledgeItemId": "k", "evidenceId": f"e{number}", "relationship": "supports"}
        records = [
            item_record("k"),
            {"type": "evidence", "evidence": evidence},
            {"type": "knowledge_evidence", "link": link},
        ]
        return reads(knowl, "import", write_export(tmp_path / "in.jsonl", records))

    costs = list(map(cost, range(20)))
    assert costs[-1] == costs[3] and len(knowl.json("evidence", "k")) == 20


@pytest.mark.parametrize("rewind", ["snapshot restore before --confirm", "revert HEAD"])
def test_a_rewind_past_a_share_makes_the_item_private_again(knowl, rewind):
    knowl.store("Shared")
    item = knowl.store("Private", None, "--local")
    knowl.run("snapshot", "create", "before")
    knowl.run("share", item)
    assert "private again" in knowl.run(*rewind.split()).err
    assert knowl.items()[item]["local"]


def test_peers_that_each_revert_their_side_of_a_conflict_keep_both_values_and_agree(contested):
    laptop, desk, item = contested
    theirs = desk.head()
    laptop.run("pull")
    desk.run("pull")
    laptop.run("revert", "mine")
    desk.run("revert", theirs)
    laptop.run("sync")
    assert laptop.json("log")[0]["operation"] == "reconcile" and laptop.head() == desk.head()
    (conflict,) = laptop.json("conflicts")
    written = {write["value"]: write["author"] for write in (conflict["current"], *conflict["others"])}
    assert written == {"Mine.": "Tester", "Theirs.": "Desk"} and item in desk.items()
