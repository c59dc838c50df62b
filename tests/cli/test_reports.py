"""What the store knows is told by every command that it bears on."""

import hashlib
import json

import pytest

from knowlvcs import Memory
from tests.support import item_record, write_export


@pytest.fixture
def pair(machine):
    laptop, desk = machine("laptop"), machine("desk", init=False)
    item = laptop.store("Gate", "Opens at six.")
    desk.run("clone", laptop.root, ".")
    return laptop, desk, item


def test_every_result_that_gives_an_item_says_that_it_is_in_conflict(pair):
    laptop, desk, item = pair
    assert "conflicted" not in desk.json("show", item)
    for side in (laptop, desk):
        side.run("update", item, "--content", f"Opens for the {side.root.name}.")
    desk.run("pull")
    for command in (
        "list",
        "query opens",
        f"show {item}",
        f"update {item} --tag a",
        "context --token-budget 99 --query opens",
    ):
        assert '"conflicted":["content"]' in desk.run(*command.split(), "--json").out, command
        assert "conflict" in desk.run(*command.split()).out, command
    with Memory(desk.root) as memory:
        assert memory.get(item).conflicted == memory.query("opens")[0].conflicted == ["content"]
    assert "conflicted" not in desk.exported()["item"][0]


@pytest.mark.parametrize("command", ["pull", "sync", "import ../all.knowl", "import ../all.jsonl"])
def test_a_dry_run_shows_the_incoming_text(pair, command):
    laptop, desk, item = pair
    laptop.run("update", item, "--content", "Opens at seven.")
    laptop.run("export", "../all.knowl")
    laptop.run("export", "../all.jsonl")
    head = desk.head()
    assert "seven" in desk.run(*command.split(), "--dry-run", "-p").out
    assert "jsonl" in command or "Opens at seven." in desk.run(*command.split(), "--dry-run", "--json").out
    assert desk.head() == head


def test_a_dry_run_shows_an_incoming_value_that_would_lose(pair):
    laptop, desk, item = pair
    laptop.run("update", item, "--content", "Opens at seven.")
    desk.run("update", item, "--content", "Opens at eight.", now="2100-01-01")
    assert "[-eight-]{+seven+}" in desk.run("pull", "--dry-run", "-p").out


def test_a_dry_push_shows_all_that_would_leave_and_sends_nothing(pair):
    laptop, desk, _ = pair
    desk.run("forget", desk.store("Second thoughts", "Regrettable."))
    desk.store("Private", None, "--local")
    head, status = laptop.head(), desk.json("status")
    shown = desk.run("push", "--dry-run", "-p").out
    assert (
        shown.startswith("Would push 2 commits to origin")
        and "Regrettable." in shown
        and "Private" not in shown
    )
    report = desk.json("push", "--dry-run")
    assert (report["pushed"], [commit["operation"] for commit in report["wouldPush"]]) == (
        False,
        ["forget", "store"],
    )
    assert (laptop.head(), desk.json("status")) == (head, status)


def test_export_warns_of_a_name_that_promises_text_and_counts_private_items(knowl):
    knowl.store("Shared")
    knowl.store("Private", None, "--local")
    for name in ("out.md", "OUT.JSON", "out.jsonl.gz"):
        assert "binary bundle" in knowl.run("export", name).err
    for arguments in (["out.md", "--format", "bundle"], ["out.knowl"], ["out.jsonl"]):
        result = knowl.run("export", *arguments)
        assert (result.err, result.json["privateLeftOut"]) == ("", 1)
    assert "1 private item" in knowl.run("export", "-").err


def test_an_export_escapes_the_line_separators_that_node_would_split_at(knowl, machine):
    knowl.store("A\u2029title", "One\u2028line.")
    data = knowl.run("export", "-", "--format", "jsonl").raw
    assert data.isascii()
    body, _, manifest = data[:-1].rpartition(b"\n")
    assert json.loads(manifest)["sha256"] == hashlib.sha256(body + b"\n").hexdigest()
    other = machine("other")
    other.run("import", "-", stdin=data)
    assert other.items() == knowl.items()


def test_reading_an_item_from_python_counts_as_a_retrieval(knowl):
    item = knowl.store("Read")
    with Memory(knowl.root) as memory:
        memory.get(item)
    assert knowl.json("list", "--unread") == []


def test_status_lists_only_named_remotes(pair):
    laptop, desk, _ = pair
    desk.run("fetch", laptop.root)
    assert [remote["name"] for remote in desk.json("status")["remotes"]] == ["origin"]


def test_an_imported_handoff_stays_private(knowl, tmp_path):
    handoff = {"category": "state", "tags": ["handoff", "pending_handoff"]}
    records = [
        item_record("h", "Pending session handoff", **handoff),
        item_record("k", category="state", tags=["handoff"]),
    ]
    path = write_export(tmp_path / "in.jsonl", records)
    assert "1 session handoff" in knowl.run("import", path).err
    assert {key: item.get("local") for key, item in knowl.items().items()} == {"h": True, "k": None}
    assert knowl.json("import", path)["identical"] == 2
    gone = {"type": "tombstone", "tombstone": {"id": "h", "deletedAt": "2026-02-01T00:00:00.000Z"}}
    knowl.run("import", write_export(path, [gone]))
    exported = knowl.exported()
    assert (list(knowl.items()), [item["id"] for item in exported["item"]], exported["tombstone"]) == (
        ["k"],
        ["k"],
        [],
    )


def test_a_dry_push_shows_what_would_leave_even_when_a_pull_must_come_first(pair):
    laptop, desk, _ = pair
    laptop.store("Theirs")
    desk.store("Mine")
    result = desk.run("push", "--dry-run", code=1)
    assert "Mine" in result.out and "Theirs" not in result.out and "have not pulled" in result.err


def test_a_skill_in_conflict_is_marked(pair, tmp_path):
    laptop, desk, _ = pair
    (folder := tmp_path / "tides").mkdir()
    for side in (laptop, desk):
        (folder / "SKILL.md").write_text(side.root.name)
        side.run("skill", "add", folder)
    desk.run("pull")
    assert (
        desk.json("skill", "list")[0]["conflicted"]
        == desk.json("skill", "read", "tides")["conflicted"]
        == ["package"]
    )
    assert (
        "in conflict" in desk.run("skill", "list").out
        and "in conflict" in desk.run("skill", "read", "tides").err
    )
