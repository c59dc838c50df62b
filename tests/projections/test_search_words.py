"""Starts of words, names with signs, versions and tags."""

from contextlib import closing

import pytest

from knowlvcs import Memory
from knowlvcs.projections.search.index import Index
from tests.agents.calls import Tools
from tests.projections.derived_state import sql
from tests.support import item_record, write_export

COMMIT = "3fa9c1d27b6e40518c7a9d02e4f6b1a35c8d7e90"


@pytest.fixture
def found(tmp_path):
    """The contents that a query finds among the given ones, best first."""

    def search(text, *contents):
        with Memory.init(tmp_path) as memory:
            for content in contents:
                memory.store("Note", content)
            return [item.content for item in memory.query(text, limit=99)]

    return search


@pytest.mark.parametrize(
    ("text", "wanted", "unwanted"),
    [
        ("auth", "Authentication is at the gate.", "Coauthors are not."),
        ("authentica", "“Authentication” is at the gate.", "Authors are not."),
        ("python", "Scripts need python3.", "Not pytest."),
        ("pay", "Payments are due.", "Paint is blue."),
        ("deploy", "The deployment is slow.", "We deplore it."),
        ("cars", "Carsharing is new.", "Cards are taken."),
        ("воз", "Правило возврата", "Правило входа"),
        ("3fa9c1d", f"Fixed in {COMMIT}.", "Fixed in 3fa9c1e."),
        (COMMIT, "Fixed in 3fa9c1d.", "Fixed in 3fa9c1e."),
        ("1234567", "Fixed in 1234567abc.", "Fixed in 123456."),
        ("429", "It answers 429.", "It is on port 4290."),
        ("C++", "It is in C++17.", "It is in C."),
        ("c++", "It is in C/C++.", "It is in C#."),
        ("C#", "用C♯写的", "See c#section."),
        ("F#", "It is in C#/F#.", "Press F."),
        ("C", "It is in C.", "It is in C++ and C#."),
        ("g++", "Build it with g++.", "It weighs 5 g."),
        ("notepad", "Open Notepad++.", "Open a note."),
        ("3.11", "It runs on v3.11.", "It runs on 31.1 and 11.3."),
        ("3.11", "It runs on 3.11.4.", "It runs on 3.110 and 2.3.11."),
        ("v3.11", "It runs on python3.11-slim.", "It runs on v3 with 11 workers."),
        ("3.1", "It runs on 3.1.", "It runs on 3.11."),
        ("311", "Call 311.", "It runs on 3.11."),
    ],
)
def test_a_query_tells_apart(found, text, wanted, unwanted):
    assert found(text, wanted, unwanted) == [wanted]


@pytest.mark.parametrize(
    ("text", "first", "second"),
    [
        ("auth", "The auth step is one of many steps at the gate.", "Authentication, authorisation."),
        (".NET", "The kiosk at the pier is in ASP.NET 8.", "Cast a net at example.net."),
        ("3.11.4", "The workers all run on 3.11.4.", "On 3.11."),
        ("auth gate", "Authentication is at the gate.", "A gate."),
    ],
)
def test_the_closer_match_comes_first(found, text, first, second):
    assert found(text, first, second) == [first, second]


@pytest.mark.parametrize("text", ["3.11", "python 3.11", "python3.11", "Python v3.11"])
def test_a_version_beats_another_in_a_title(knowl, text):
    other = knowl.store("Python 3.1 support", "Dropped, with 11 other targets.")
    wanted = knowl.store("Runtime", "The booking service and all of its workers run on Python 3.11.")
    for version in ("31.1", "11.3", "v3.11", "3.11.4"):
        knowl.store("Proxy", f"Pinned at {version}.")
    ids = [item["id"] for item in knowl.json("query", text)]
    assert wanted in ids and other not in ids[: ids.index(wanted)]


def test_a_common_whole_word_beats_a_rare_longer_one_in_a_title(knowl):
    longer = knowl.store("Authentication", "Authentication.")
    whole = {knowl.store(f"Pier {n}", f"The auth step is at pier {n}.") for n in range(4)}
    ids = [item["id"] for item in knowl.json("query", "auth")]
    assert (set(ids[:4]), ids[4:]) == (whole, [longer])


def test_a_start_finds_all_of_very_many_longer_words(found):
    contents = [f"berth{n}" for n in range(40)]
    assert sorted(found("berth", *contents)) == sorted(contents)


def test_a_source_commit_is_found_until_it_changes(knowl):
    item = knowl.store("Fix", None, "--source-commit", COMMIT)
    for text in (COMMIT, COMMIT[:7], COMMIT[:12].upper()):
        assert [hit["id"] for hit in knowl.json("query", text)] == [item]
    knowl.run("update", item, "--source-commit", "0a1b2c3d")
    assert knowl.json("query", COMMIT[:7]) == []


def test_the_start_of_a_word_makes_no_item_similar(knowl):
    knowl.store("Authentication configuration", "Deployment documentation.")
    stored = knowl.json("store", "Deploy doc.", "--title", "Auth config", "--category", "fact")
    assert not stored.get("similar")


def test_the_list_of_spellings_follows_edits_and_doctor_notices_its_loss(knowl):
    item = knowl.store("Flag", "Crimson, crimson.")
    knowl.store("Hull", "Crimson too.")
    knowl.run("update", item, "--content", "Azure.")
    assert [hit["title"] for hit in knowl.json("query", "crim")] == ["Hull"]
    with closing(Index.read_into_memory(knowl.folder)) as index:
        spelled = dict(index.sql.execute("SELECT * FROM spellings"))
    assert spelled == {b"flag": 1, b"azure": 1, b"hull": 1, b"crimson": 1, b"too": 1}
    sql(knowl, Index.FILE, "DELETE FROM spellings WHERE word = ?", b"azure")
    assert "the list of spellings" in knowl.run("doctor", "--json", code=1).out


@pytest.mark.parametrize(
    ("tag", "ids"),
    [
        ("deck", "abc"),
        (" DECK", "abc"),
        ("deck,ramp", "a"),
        ("ramp, Deck", "a"),
        (" Deck ", "abc"),
        ("car deck", "d"),
        ("STRASSE", "e"),
        (",", "f"),
        ("car", ""),
    ],
)
def test_a_tag_filter_matches_however_the_tag_was_stored(knowl, tmp_path, tag, ids):
    stored = {"a": "deck,ramp", "b": " Deck ", "c": "deck", "d": "car deck", "e": "Straße", "f": ","}
    records = [item_record(name, "Note", f"Pier {name}.", tags=[tag]) for name, tag in stored.items()]
    knowl.run("import", write_export(tmp_path / "a.jsonl", records))
    for command in (["list"], ["query", "pier"]):
        assert sorted(item["id"] for item in knowl.json(*command, "--tag", tag)) == list(ids)
    assert sorted(item["id"] for item in Tools(knowl).json("query", tags=[tag])) == list(ids)
