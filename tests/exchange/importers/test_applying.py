"""Importing documents: what is written, what a second import does, and how two people's imports meet."""

import shutil

import pytest

from knowlvcs import Memory
from knowlvcs.app.exchange.importing import found_sources
from tests.support import RICH, git

SECRET = "AKIA" + "Q7ZK3M2XW9PLD4TB"


def put(machine, name, text):
    path = machine.root / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return name


def notes(machine, text, *flags):
    return machine.json("import", put(machine, "notes.md", f"# Deck\n\n{text}\n"), *flags)


def record(number, title, status="Accepted"):
    sections = f"## Status\n\n{status}\n\n## Context\n\nWhy.\n\n## Decision\n\nSo.\n"
    return f"# {number}. {title}\n\nDate: 2024-03-0{number}\n\n{sections}"


def only(machine):
    (item,) = machine.items().values()
    return item


def meet(one, other):
    for source, target in ((one, other), (other, one)):
        source.run("export", "all.knowl")
        target.run("import", source.root / "all.knowl")
    assert one.head() == other.head()
    one.run("audit")


@pytest.fixture
def pair(machine):
    one, other = machine("one"), machine("other")
    start = one.store("Start")
    one.run("forget", start)
    meet(one, other)
    return one, other


def test_one_commit_and_then_none(knowl):
    put(knowl, "docs/adr/0001-a.md", record(1, "Use files", "Superseded by [2](0002-b.md)"))
    put(knowl, "docs/adr/0002-b.md", record(2, "Use SQLite"))
    put(knowl, "docs/adr/README.md", "# Records\n\nAn index.\n")
    preview = knowl.json("import", "docs/adr", "--dry-run")
    assert preview["wouldApply"]["inserted"] == 2 and knowl.head() is None
    assert {change["title"] for change in preview["changes"]} == {"Use files", "Use SQLite"}
    assert knowl.json("import", "docs/adr")["inserted"] == 2
    assert knowl.json("import", ".")["identical"] == 2
    assert len(knowl.json("log")) == 1
    old, new = sorted(knowl.items().values(), key=lambda item: item["createdAt"])
    assert (old["createdAt"], old["updatedAt"]) == ("2024-03-01T00:00:00.000Z",) * 2
    assert (old["supersededById"], old["source"]) == (new["id"], "docs/adr/0001-a.md")
    knowl.run("audit")


def test_an_item_follows_its_file_there_and_back(knowl):
    for version, text in enumerate(["64 cars.", "70 cars.", "64 cars."], 1):
        notes(knowl, text)
        item = only(knowl)
        assert (item["content"], item["version"], "conflicted" in item) == (text, version, False)
    timeline = knowl.json("timeline", item["id"])
    assert [one["content"] for one in timeline] == ["64 cars.", "70 cars.", "64 cars."]
    assert all(one["validFrom"] > "2000" for one in timeline)


def test_an_edit_here_stays_and_meets_an_edit_of_the_file_as_a_conflict(knowl):
    notes(knowl, "64 cars.")
    knowl.run("update", only(knowl)["id"], "--content", "60 cars.")
    assert notes(knowl, "64 cars.")["identical"] == 1
    assert notes(knowl, "70 cars.")["conflicts"] == 1
    assert (only(knowl)["content"], only(knowl)["conflicted"]) == ("60 cars.", ["content"])
    notes(knowl, "80 cars.")
    shown = knowl.run("conflicts", "--json").out
    assert "80 cars." in shown and "60 cars." in shown and "70 cars." not in shown
    knowl.run("update", only(knowl)["id"], "--content", "61 cars.")
    assert notes(knowl, "80 cars.")["identical"] == 1
    knowl.run("audit")


def test_edits_of_different_fields_both_hold(knowl):
    notes(knowl, "64 cars.")
    knowl.run("update", only(knowl)["id"], "--title", "Limit", "--tag", "mine")
    assert notes(knowl, "70 cars.")["conflicts"] == 0
    assert [only(knowl)[name] for name in ("title", "content", "tags")] == ["Limit", "70 cars.", ["mine"]]


def test_forgotten_and_erased_items_stay_away(knowl):
    notes(knowl, "64 cars.")
    item_id = only(knowl)["id"]
    knowl.run("forget", item_id)
    assert notes(knowl, "64 cars.")["blockedByTombstone"] == 1
    knowl.run("erase", item_id, "--confirm")
    assert notes(knowl, "70 cars.")["erased"] == 1
    assert knowl.items() == {}


def test_what_was_undone_can_be_imported_again(knowl):
    for text in ("64 cars.", "70 cars."):
        notes(knowl, text)
        knowl.run("undo")
        notes(knowl, text)
        assert (only(knowl)["content"], only(knowl).get("conflicted")) == (text, None)
    knowl.run("audit")


@pytest.mark.parametrize(
    ("mine", "theirs", "result"),
    [
        ("a", "a", "a"),
        ("ab", "a", "b"),
        ("ab", "b", "b"),
        ("abc", "b", "c"),
        ("aba", "ab", "a"),
        ("ac", "abc", "c"),
    ],
)
def test_teammates_imports_unite(pair, mine, theirs, result):
    for machine, texts in zip(pair, (mine, theirs), strict=True):
        for text in texts:
            notes(machine, text)
    meet(*pair)
    assert (only(pair[1])["content"], only(pair[1]).get("conflicted")) == (result, None)
    assert notes(pair[1], result)["identical"] == 1


def test_versions_in_no_known_order_conflict_until_the_next_import(pair):
    for machine, text in zip(pair, "ab", strict=True):
        notes(machine, text)
    meet(*pair)
    assert only(pair[0])["conflicted"] == ["content"]
    notes(pair[0], "b")
    meet(*pair)
    assert (only(pair[1])["content"], only(pair[1]).get("conflicted")) == ("b", None)


def test_a_teammates_import_neither_overwrites_nor_revives(pair):
    one, other = pair
    for machine in pair:
        machine.run("import", put(machine, "notes.md", "# Deck\n\n64 cars.\n\n# Pier\n\nTwo berths.\n"))
    ids = {item["title"]: item_id for item_id, item in one.items().items()}
    one.run("update", ids["Deck"], "--content", "60 cars.")
    one.run("forget", ids["Pier"])
    meet(one, other)
    assert (only(other)["content"], only(other).get("conflicted")) == ("60 cars.", None)


def test_an_item_follows_its_file_after_a_trip_through_jsonl(machine):
    one, other = machine("one"), machine("other")
    notes(one, "64 cars.")
    one.run("update", only(one)["id"], "--title", "Limit")
    one.run("export", "all.jsonl")
    other.run("import", one.root / "all.jsonl")
    assert notes(other, "64 cars.")["identical"] == 1
    assert notes(other, "70 cars.")["conflicts"] == 0
    assert (only(other)["title"], only(other)["content"]) == ("Limit", "70 cars.")


def test_what_left_its_file_is_kept_and_reported(knowl):
    knowl.run(
        "import", put(knowl, "docs/a.md", "# Deck\n\nCars.\n"), put(knowl, "docs/b.md", "# Pier\n\nTwo.\n")
    )
    put(knowl, "docs/a.md", "# Car deck\n\nCars.\n")
    (knowl.root / "docs/b.md").unlink()
    assert {(one["title"], one["source"]) for one in knowl.json("import", "docs")["missing"]} == {
        ("Deck", "docs/a.md"),
        ("Pier", "docs/b.md"),
    }
    assert len(knowl.items()) == 3


def test_a_private_import_stays_private_and_unnamed(knowl):
    knowl.run("import", put(knowl, "docs/adr/0002-b.md", record(2, "Use SQLite")), "--local")
    assert knowl.head() is None
    (private,) = knowl.items()
    put(knowl, "docs/adr/0001-a.md", record(1, "Use files", "Superseded by [2](0002-b.md)"))
    knowl.run("import", "docs/adr")
    (shared,) = knowl.exported()["item"]
    assert (shared["status"], shared["supersededById"]) == ("superseded", None)
    assert private.encode() not in knowl.run("export", "-", "--format", "jsonl").raw


def test_a_secret_or_an_unreadable_file_is_named_with_its_line(knowl):
    put(knowl, "docs/a.md", "# Fine\n\nText.\n")
    put(knowl, "docs/b.md", f"# Keys\n\nFirst.\n\nUse {SECRET} here.\n")
    message = knowl.refuse("import", "docs")
    assert "docs/b.md, line 5" in message and SECRET not in message
    (knowl.root / "docs/c.md").write_bytes(b"# Caf\n\n\xe9\n")
    assert "docs/c.md, line 3" in knowl.refuse("import", "docs", "--allow-secret")
    assert knowl.json("import", "docs/b.md", "--allow-secret")["inserted"] == 1


@pytest.mark.parametrize(
    "flag", ["--mine", "--ignore-checksum", "--repair-content-hash", "--on-divergence=skip"]
)
def test_a_flag_for_exports_is_refused(knowl, flag):
    assert flag.partition("=")[0] in knowl.refuse("import", put(knowl, "a.md", "# A\n\nText.\n"), flag)


def test_an_export_comes_on_its_own_and_can_be_private(knowl):
    assert "on its own" in knowl.refuse("import", RICH, put(knowl, "a.md", "# A\n\nText.\n"))
    assert knowl.json("import", RICH, "--local")["inserted"] > 0 and knowl.head() is None


@pytest.mark.parametrize("with_git", [False, True])
def test_the_project_is_searched_for_sources(knowl, with_git):
    if with_git:
        git(knowl.root, "init")
    put(knowl, ".gitignore", "CLAUDE.local.md\n")
    for name in (
        "AGENTS.md",
        "web/AGENTS.md",
        "web/CLAUDE.local.md",
        "node_modules/x/AGENTS.md",
        "README.md",
    ):
        put(knowl, name, f"# Rules\n\nFrom {name}.\n")
    put(knowl, ".cursor/rules/ts.mdc", "---\nglobs: **/*.ts\n---\nNo any.\n")
    (found,) = found_sources(knowl.root)
    assert set(found.paths) == {"AGENTS.md", "web/AGENTS.md", "web/CLAUDE.local.md", ".cursor/rules/ts.mdc"}
    with Memory(knowl.root) as memory:
        report = memory.import_paths(knowl.root)
    assert (report["inserted"], len(report["private"])) == (4, 1)
    assert not any("*" in evidence["locator"] for evidence in knowl.exported()["evidence"])


def test_a_decision_takes_paths_and_a_source_and_an_export_takes_tags(knowl):
    made = knowl.json(
        "decide", "Use SQLite", "One file.", "--path", "db.py", "--source", "Review", "--tag", "DB"
    )
    assert (made["affectedPaths"], made["source"]) == (["db.py"], "Review")
    knowl.store("Other")
    assert knowl.json("export", "db.jsonl", "--tag", "db")["items"] == 1
    assert "needs JSONL" in knowl.refuse("export", "db.knowl", "--tag", "db")


def test_a_corrected_date_is_taken(knowl):
    for date in ("2024-03-01", "2023-01-05"):
        knowl.run("import", put(knowl, "adr/0001-a.md", record(1, "Use files").replace("2024-03-01", date)))
        assert only(knowl)["createdAt"].startswith(date)


def test_knowls_database_comes_in_the_same_commit(knowl):
    shutil.copy(RICH.with_name("knowl-5.9.db"), knowl.root / ".knowl/knowl.db")
    put(knowl, "AGENTS.md", "# Rules\n\nNever push.\n")
    report = knowl.json("import", ".")
    assert (report["inserted"], len(report["private"]), len(knowl.json("log"))) == (13, 3, 1)
    assert knowl.json("import", ".")["changed"] == 0
