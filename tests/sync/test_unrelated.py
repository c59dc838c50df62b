"""Stores that began apart: a newcomer's first pull, the wrong remote, and a start from JSONL."""

import pytest

from knowlvcs import Host, InvalidInputError, Memory
from tests.support import item_record, write_export


def take(side, source, route):
    if route == "bundle":
        source.run("export", "../all.knowl")
        return side.run("import", "../all.knowl")
    return side.run(route, source.root)


@pytest.mark.parametrize("route", ["sync", "pull", "bundle"])
def test_undo_stops_at_what_a_store_began_from(machine, route):
    team, new = machine("team"), machine("new")
    item = team.store("Team's")
    take(new, team, route)
    new.store("Mine")
    new.run("undo")
    assert "nothing to undo" in new.refuse("undo")
    new.run("sync", team.root)
    assert list(team.items()) == [item]


@pytest.mark.parametrize("route", ["sync", "pull", "bundle"])
def test_mixing_warns_and_undo_parts_the_two_without_forgetting(machine, route):
    one, two = machine("one"), machine("two")
    theirs, mine = one.store("Theirs"), two.store("Mine")
    head = two.head()
    warning = take(two, one, route).err
    assert "share no commit and no item" in warning and "'Theirs'" in warning and "'Mine'" in warning
    assert two.json("log", "--item", theirs)
    assert "Nothing is forgotten" in two.run("undo").out
    assert (two.head(), list(two.items()), two.json("query", "theirs")) == (head, [mine], [])
    assert two.json("audit")["ok"] and two.json("doctor")["ok"]
    two.run("sync", one.root)
    assert set(one.items()) == {theirs, mine}


def test_undo_refuses_a_join_that_later_commits_stand_on(machine):
    one, two = machine("one"), machine("two")
    items = {one.store("Theirs"), two.store("Mine")}
    two.run("pull", one.root)
    two.store("Later")
    two.run("undo")
    assert "can no longer be parted" in two.refuse("undo")
    assert set(two.items()) == items


@pytest.mark.parametrize("answer", [True, False])
def test_a_person_is_asked_first_and_no_lock_is_held_meanwhile(machine, answer):
    one, two = machine("one"), machine("two")
    theirs, mine = one.store("Theirs"), {two.store("Mine")}

    def confirm(question):
        assert "'Theirs'" in question
        mine.add(two.store("Meanwhile"))
        return answer

    with Memory(two.root, host=Host(confirm=confirm)) as memory:
        memory.pull(one.root, dry_run=True)
        assert len(mine) == 1
        if answer:
            memory.sync(one.root)
        else:
            with pytest.raises(InvalidInputError, match="not mixed"):
                memory.sync(one.root)
    assert set(two.items()) == mine | ({theirs} if answer else set())
    assert set(one.items()) == {theirs} | (mine if answer else set())


@pytest.fixture
def copy(machine):
    """Makes a store that begins from a JSONL export of another."""

    def make(source, name="copy"):
        source.run("export", f"../{name}.jsonl")
        made = machine(name)
        made.run("import", f"../{name}.jsonl")
        return made

    return make


def test_a_peer_that_began_from_jsonl_reverses_no_later_work(machine, copy, tmp_path):
    (skill := tmp_path / "tides").mkdir()
    (skill / "SKILL.md").write_text("One.")
    one = machine("one")
    edited = one.store("Edited", "One.", "--tag", "old", "--path", "a.py")
    one.store("Cold", category="state", now="2025-01-01")
    one.store("Untouched")
    forgotten, revived = one.store("Forgotten"), one.store("Revived")
    one.store("Twice", "Same.")
    one.run("update", one.store("Twice", "Other."), "--content", "Same.")
    one.run("forget", revived)
    one.run("skill", "add", skill)
    two = copy(one)
    one.run("update", edited, "--untag", "old", "--content", "Two.", "--path", "b.py")
    one.run("forget", forgotten)
    one.run("restore", revived)
    (skill / "SKILL.md").write_text("Two.")
    one.run("skill", "add", skill)
    assert one.json("gc", "--apply")["summary"] == {"archive": 1, "compress": 0, "purge": 1}
    before, evidence = one.items(), one.json("evidence", edited)
    assert two.run("sync", one.root).err == ""
    assert one.items() == two.items() == before
    assert (one.json("conflicts"), one.json("evidence", edited)) == ([], evidence)
    assert one.run("skill", "read", "tides", "SKILL.md").out.strip() == "Two."


def test_what_that_peer_wrote_replaces_what_it_imported(machine, copy):
    one = machine("one")
    item = one.store("Gate", "One.", "--tag", "old")
    cold = one.store("Cold", category="state", now="2025-01-01")
    one.run("gc", "--apply")
    two = copy(one)
    two.run("update", item, "--content", "Two.", "--untag", "old")
    two.run("update", cold, "--title", "Colder")
    one.run("update", item, "--title", "Gates")
    one.run("pull", two.root)
    items = one.items()
    assert [items[item][name] for name in ("title", "content", "tags")] == ["Gates", "Two.", None]
    assert (items[cold]["title"], items[cold]["status"], one.json("conflicts")) == ("Colder", "archived", [])


def test_two_edits_of_an_imported_value_still_conflict(machine, copy):
    one = machine("one")
    item = one.store("Gate", "Base.")
    two = copy(one)
    for side in (one, two):
        side.run("update", item, "--content", side.root.name)
    one.run("pull", two.root)
    (conflict,) = one.json("conflicts")
    assert {write["value"] for write in (conflict["current"], *conflict["others"])} == {"one", "copy"}


@pytest.mark.parametrize("first", ["corrector", "copy"])
def test_a_correction_that_is_older_than_the_export_wins(machine, clone, copy, first):
    one = machine("one")
    item = one.store("Gate", "Wrong.", now="2026-01-01")
    corrector = clone(one, "corrector")
    corrector.run("update", item, "--content", "Right.", now="2026-02-01")
    one.run("update", item, "--title", "Gates", now="2026-03-01")
    peers = [corrector, copy(one)]
    for peer in peers if first == "corrector" else peers[::-1]:
        one.run("pull", peer.root)
    assert (one.items()[item]["content"], one.json("conflicts")) == ("Right.", [])


def test_a_clone_of_that_peer_edits_without_a_conflict_after_the_two_have_met(machine, clone, copy):
    one = machine("one")
    item = one.store("Gate", "One.")
    two = copy(one)
    three = clone(two, "three")
    one.run("pull", two.root)
    three.run("update", item, "--content", "Three.")
    one.run("pull", three.root)
    assert (one.items()[item]["content"], one.json("conflicts")) == ("Three.", [])


def edition(path, number):
    time = f"2026-01-01T00:{number:02}:00.000Z"
    return write_export(
        path, [item_record("k", content=f"Edition {number}.", updatedAt=time, version=number + 1)]
    )


def test_a_record_does_not_grow_with_its_imports_and_the_oldest_stays_replaced(machine, tmp_path):
    one, two, sizes = machine("one"), machine("two"), []
    for number in range(40):
        one.run("import", edition(tmp_path / "k.jsonl", number))
        sizes.append(len(one.run("cat", "k").out))
    assert sizes[39] == sizes[20]
    two.run("import", edition(tmp_path / "k.jsonl", 1))
    one.run("pull", two.root)
    assert (one.items()["k"]["content"], one.json("conflicts")) == ("Edition 39.", [])


@pytest.mark.parametrize("change", ["supersede {kept} {other}", "update {kept} --content Other."])
def test_a_purge_yields_when_a_peer_retires_or_rewrites_the_survivor(machine, clone, change):
    one = machine("one")
    kept, duplicate, other = one.store("Twice", "Same."), one.store("Twice", "Not yet."), one.store("Other")
    one.run("update", duplicate, "--content", "Same.")
    two = clone(one, "two")
    one.run("gc", "--apply")
    two.run(*change.format(kept=kept, other=other).split())
    one.run("export", "../one.knowl")
    one.run("pull", two.root)
    two.run("import", "../one.knowl")
    assert one.head() == two.head()
    assert (one.items()[duplicate]["status"], one.json("conflicts")) == ("active", [])


@pytest.mark.parametrize("way", ["import", "backup"])
def test_taking_back_a_copy_of_another_store_costs_that_store_nothing(machine, way):
    one, two = machine("one"), machine("two")
    theirs, mine = one.store("Theirs", None, "--tag", "kept"), two.store("Mine")
    one.run("export", "../all.jsonl")
    one.run("export", "../all.knowl")
    before = one.items()[theirs]
    command = {"import": "import ../all.jsonl", "backup": "snapshot restore ../all.knowl --confirm"}[way]
    assert ("share no commit" in two.run(*command.split()).err) == (way == "backup")
    two.run("undo")
    two.run("sync", one.root)
    assert (set(one.items()), one.json("conflicts")) == ({theirs, mine}, [])
    assert [one.items()[theirs][name] for name in ("content", "tags")] == [before["content"], ["kept"]]


@pytest.mark.parametrize(
    "undone", ["import ../all.jsonl", "update ID --content Mine. --untag old", "forget ID"]
)
def test_work_that_was_undone_before_it_was_synced_does_not_fight_a_teammates_edit(machine, clone, undone):
    one = machine("one")
    item = one.store("Gate", "Base.", "--tag", "old")
    two = clone(one, "two")
    one.run("update", item, "--content", "Theirs.", "--tag", "new", "--untag", "old")
    one.run("export", "../all.jsonl")
    two.run(*undone.replace("ID", item).split())
    two.run("undo")
    two.run("sync")
    assert ([one.items()[item][name] for name in ("content", "tags")], one.json("conflicts")) == (
        ["Theirs.", ["new"]],
        [],
    )


def test_an_erased_id_shows_that_two_stores_are_one_project(machine, copy):
    one = machine("one")
    item = one.store("Leaked")
    two = copy(one)
    one.run("erase", item, "--keep-current", "--confirm")
    assert two.run("pull", one.root).err == ""
