"""What only a large index does: batches on a second thread, and scoring a shortlist."""

import random
import sqlite3

import pytest

from knowlvcs.projections.indexes import with_index
from knowlvcs.projections.search import index_feed, ranking
from knowlvcs.projections.search.index import Filter
from knowlvcs.projections.search.ranking import rank
from tests.support import item_record, write_export

LATER = "2026-02-01T00:00:00.000Z"


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(index_feed, "_BATCH", 7)
    monkeypatch.setattr("knowlvcs.objects.db.sharing.BATCH", 7)


def items(count, text="First", **fields):
    return [
        item_record(f"i{number:03}", f"Item {number}", f"{text} w{number}", **fields)
        for number in range(count)
    ]


def contents(machine):
    with machine.open() as project:
        return with_index(project, lambda index: index.contents())


def assert_equals_a_rebuild(machine):
    live = contents(machine)
    machine.run("rebuild")
    assert live == contents(machine)


def test_an_index_fed_during_imports_and_a_clone_equals_a_rebuild(knowl, machine, tmp_path):
    knowl.run("import", write_export(tmp_path / "a.jsonl", items(40)))
    gone = [
        {"type": "tombstone", "tombstone": {"id": f"i{n:03}", "deletedAt": "2026-03-01T00:00:00.000Z"}}
        for n in (3, 49)
    ]
    later = items(50, "Second", updatedAt=LATER, status="superseded", supersededById="i048")
    knowl.run("import", write_export(tmp_path / "b.jsonl", later + gone))
    assert len(knowl.json("query", "second", "--status", "all", "--limit", 99)) == 48
    assert knowl.json("query", "first", "--status", "all") == []
    copy = machine("copy", init=False)
    copy.run("clone", knowl.root, ".")
    assert contents(copy) == contents(knowl)
    assert_equals_a_rebuild(knowl)


def test_a_refused_import_leaves_nothing_in_the_index(knowl, tmp_path):
    knowl.store("Kept")
    before = contents(knowl)
    knowl.refuse(
        "import", write_export(tmp_path / "a.jsonl", [*items(40), item_record("bad", category="none")])
    )
    assert contents(knowl) == before


def test_an_index_that_fails_midway_loses_no_import(knowl, tmp_path, monkeypatch):
    insert, batches = index_feed.Feed.insert, []

    def failing_once(feed, batch):
        batches.append(batch)
        if len(batches) == 3:
            raise sqlite3.OperationalError("database or disk is full")
        insert(feed, batch)

    monkeypatch.setattr(index_feed.Feed, "insert", failing_once)
    knowl.run("import", write_export(tmp_path / "a.jsonl", items(40)))
    assert len(knowl.json("query", "first", "--limit", 99)) == 40
    assert_equals_a_rebuild(knowl)


@pytest.fixture
def crowded(knowl, tmp_path):
    """Each of three words is in a third of the items."""
    chance = random.Random(1)
    texts = [
        " ".join(word if chance.random() < 1 / 3 else "x" for word in ("tide", "gate", "fuel"))
        for _ in range(300)
    ]
    records = [item_record(f"i{at:03}", "Note", text) for at, text in enumerate(texts)]
    records += [item_record("titled", "Tide", "x x x"), item_record("rare", "Note", "walrus x x")]
    records += [item_record("goal", "Note", "gate x x", category="goal")]
    knowl.run("import", write_export(tmp_path / "a.jsonl", records))
    return knowl


@pytest.mark.parametrize("words", ["tide", "tide gate", "tide gate fuel", "walrus tide gate", "x tide"])
def test_a_shortlist_finds_the_best_of_common_words(crowded, words):
    terms = words.split()
    with crowded.open() as project:
        assert with_index(project, lambda index: ranking._shortlist(index, terms, 60))
        quick, exact = (
            with_index(project, lambda index, scored=scored: rank(index, terms, Filter(), 1, scored=scored))
            for scored in (60, 10_000)
        )
    assert quick == exact != []


def test_a_filter_finds_what_the_shortlist_leaves_out(crowded):
    with crowded.open() as project:
        found = with_index(project, lambda index: rank(index, ["tide", "gate"], Filter("goal"), 1, scored=60))
    assert found == [(("goal", False), 1)]
