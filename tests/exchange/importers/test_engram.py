import gzip
import json

import pytest

from knowlvcs.errors import InvalidInputError
from knowlvcs.exchange.importers import engram
from knowlvcs.exchange.importers.interface import SourceFile
from tests.support import git


@pytest.fixture
def root(tmp_path):
    (tmp_path / "Orchard" / ".engram" / "chunks").mkdir(parents=True)
    return tmp_path / "Orchard"


def row(title, **fields):
    return {
        "id": 1,
        "session_id": "s1",
        "type": "manual",
        "title": title,
        "content": f"About {title}.",
        "project": "orchard",
        "scope": "project",
        "created_at": "2026-02-03 09:15:00",
        "updated_at": "2026-02-03 09:15:00",
        **fields,
    }


def export(root, *rows):
    whole = {
        "version": "0.1.0",
        "exported_at": "",
        "sessions": None,
        "observations": rows or None,
        "prompts": None,
    }
    (path := root / "engram-export.json").write_text(json.dumps(whole, indent=2))
    file = SourceFile(path, root)
    assert engram.claims(file)
    return file


def chunk(root, name, *rows):
    whole = {
        "sessions": [{"id": "s1", "project": "orchard"}],
        "observations": rows,
        "prompts": [{"content": "Hi"}],
    }
    (path := root / ".engram" / "chunks" / f"{name}.jsonl.gz").write_bytes(
        gzip.compress(json.dumps(whole).encode())
    )
    file = SourceFile(path, root)
    assert engram.claims(file)
    return file


def drafts(*files):
    return engram.read(files).drafts


def test_types_scopes_and_times(root):
    kinds = ("decision", "architecture", "session_summary", "bugfix")
    rows = [*(row(kind, type=kind) for kind in kinds), row("Mine", scope="personal")]
    reading = engram.read([export(root, *rows, row("Gone", deleted_at="2026-02-04 00:00:00"))])
    assert [(one.category, one.tags, one.is_private, one.line) for one in reading.drafts] == [
        ("decision", [], False, 6),
        ("architecture", [], False, 17),
        ("state", [], False, 28),
        ("fact", ["bugfix"], False, 39),
        ("fact", ["manual"], True, 50),
    ]
    assert reading.drafts[0].created_at == "2026-02-03T09:15:00.000Z"
    assert reading.notes == ["Left out 1 observation that Engram had deleted."]


def test_an_empty_list_may_be_null(root):
    assert drafts(export(root)) == []


def test_where_gives_paths(root):
    text = "**What**: A fix\n**Where**: `src/a.go:12`, lib/b.py (new), the pump, /home/ada/c.py\n**Learned**: d.py"
    [draft] = drafts(export(root, row("Fix", content=text)))
    assert (draft.paths, draft.content) == (["src/a.go", "lib/b.py"], text)


def test_identity_is_neither_the_row_number_nor_the_file(root):
    [one], [other] = drafts(export(root, row("A"))), drafts(chunk(root, "a", row("A", id=7, project=None)))
    assert one.id == other.id


def test_rows_saved_in_one_second_are_kept_unless_they_are_the_same(root):
    found = drafts(export(root, row("A"), row("A", id=2, content="More."), row("A", id=3)))
    assert sorted(one.content for one in found) == ["About A.", "More."]


def test_a_later_chunk_edits_or_deletes_a_topic(root):
    old = chunk(root, "b", row("Old", topic_key="auth"), row("Gone", topic_key="db"))
    new = chunk(
        root,
        "a",
        row("New", topic_key="auth", session_id="s2", updated_at="2026-03-01 00:00:00"),
        row("Gone", topic_key="db", deleted_at="2026-03-01 00:00:00"),
    )
    assert engram.find(root, []) == [new.path, old.path]
    assert [(one.id, one.title) for one in drafts(new, old)] == [(drafts(old)[0].id, "New")]


def test_of_several_projects_the_folders_is_taken(root):
    reading = engram.read([export(root, row("A"), row("B", project="ferry"), row("C", project=None))])
    assert [one.title for one in reading.drafts] == ["A"]
    assert "left out 2 observations of ferry, no project" in reading.notes[0]


def test_otherwise_the_remote_must_name_one(root):
    file = export(root, row("A", project="pier"), row("B", project="ferry"))
    with pytest.raises(InvalidInputError, match=r"projects ferry, pier.*engram sync --project NAME"):
        drafts(file)
    git(root, "init")
    git(root, "remote", "add", "origin", "git@example.com:harbour/Ferry.git")
    assert [one.title for one in drafts(file)] == ["B"]


def test_damage_is_named(root):
    with pytest.raises(InvalidInputError, match=r"engram-export.json, line 17: .*content"):
        drafts(export(root, row("A"), row("B", content=5)))
    path = export(root, row("A")).path
    path.write_text(path.read_text().replace('"manual"', "manual"))
    with pytest.raises(InvalidInputError, match="line 9: it is not valid JSON"):
        drafts(SourceFile(path, root))
    path = chunk(root, "a", row("A")).path
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(InvalidInputError, match=r"a\.jsonl\.gz: The gzip file is cut off"):
        drafts(SourceFile(path, root))
