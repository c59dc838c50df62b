"""Tags, paths, stdin and false alarms, as people type them."""

import hashlib

import pytest

from knowlvcs import InvalidInputError, Memory
from tests.support import item_record, write_export

SECRET = f"postgres://app:{hashlib.sha256(b'not a real key').hexdigest()[:24]}@db.example/ferry"


def test_commas_part_tags_and_neither_case_nor_spaces_count(knowl):
    item = knowl.store("Deck", None, "--tag", "deck, ramp", "--tag", " Deck ", "--tag", "car deck")
    assert knowl.items()[item]["tags"] == ["deck", "ramp", "car deck"]
    assert knowl.store("Deck", None, "--tag", "RAMP") == item
    assert "Nothing to change" in knowl.run("update", item, "--tag", "DECK").out
    assert knowl.json("update", item, "--untag", "Deck, car deck")["tags"] == ["ramp"]


def test_a_stored_tag_with_a_comma_keeps_its_spelling_until_a_part_of_it_goes(knowl, tmp_path):
    knowl.run("import", write_export(tmp_path / "in.jsonl", [item_record("k", tags=["Deck,ramp", "Pier"])]))
    assert knowl.json("update", "k", "--tag", "ramp,gate")["tags"] == ["Deck,ramp", "Pier", "gate"]
    assert knowl.json("update", "k", "--untag", "deck")["tags"] == ["Pier", "gate", "ramp"]


def test_paths_get_forward_slashes(knowl):
    item = knowl.store("Gate", None, "--path", "src\\gates\\open.py")
    assert knowl.items()[item]["affectedPaths"] == ["src/gates/open.py"]


@pytest.mark.parametrize(
    "command", ["decide Title Text.", "store Text. --title T --category fact", "update ID"]
)
def test_the_reasoning_can_come_from_stdin(knowl, command):
    arguments = command.replace("ID", knowl.store("First")).split()
    assert knowl.json(*arguments, "-r", "-", stdin=b"It works offline.\n")["reasoning"] == "It works offline."


def test_two_fields_cannot_share_stdin(knowl):
    assert "cannot both" in knowl.refuse("decide", "Title", "-", "-r", "-", stdin=b"Text.")


@pytest.mark.parametrize(
    "command",
    [
        "store SECRET --title T --category fact",
        "decide T SECRET",
        "update ID --content SECRET",
        "forget ID --reason SECRET",
        "share PRIVATE",
        "erase PRIVATE --keep-current --confirm",
        "skill add tides",
        "import in.jsonl",
        "import ../other/in.knowl",
    ],
)
def test_a_flag_lets_one_write_through_a_false_alarm(knowl, machine, command):
    (knowl.root / "tides").mkdir()
    (knowl.root / "tides" / "SKILL.md").write_text(SECRET)
    write_export(knowl.root / "in.jsonl", [item_record("k", content=SECRET)])
    other = machine("other")
    other.store("Theirs", SECRET, "--allow-secret")
    other.run("export", "in.knowl")
    words = {
        "SECRET": SECRET,
        "ID": knowl.store("Plain"),
        "PRIVATE": knowl.store("P", SECRET, "--local", "--allow-secret"),
    }
    arguments = [words.get(word, word) for word in command.split()]
    assert "--allow-secret" in knowl.refuse(*arguments)
    knowl.run(*arguments, "--allow-secret")
    assert "secret" in knowl.refuse("decide", "Next", SECRET)


def test_a_store_that_holds_such_text_takes_other_edits_by_every_route(machine):
    one, two = machine("one"), machine("two", init=False)
    with Memory(one.root) as memory:
        with pytest.raises(InvalidInputError):
            memory.store("Db", SECRET)
        item = memory.store("Db", SECRET, allow_secret=True).id
    two.run("clone", one.root, ".")
    for name in ("in.knowl", "in.jsonl"):
        one.run("update", item, "--title", name)
        one.run("export", name)
        two.run("import", one.root / name)
        assert two.items()[item]["title"] == name
    assert two.run("sync").err == ""
    assert [finding["ids"] for finding in two.json("audit", code=1)["findings"]] == [[item]]
