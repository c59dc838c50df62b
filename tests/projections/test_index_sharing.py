"""One index file under different Pythons, releases and SQLites."""

import sqlite3
import unicodedata
from zlib import crc32

import pytest

from knowlvcs import Memory
from knowlvcs.errors import KnowlError
from knowlvcs.projections import derived
from knowlvcs.projections.search.index import Index
from knowlvcs.projections.search.words import searchable, varies_by_python
from tests.projections.derived_state import sql

# Unicode 15 added this letter, which normalises to a Cyrillic one from Python 3.12 on.
NEW_LETTER = "\U0001e030"


def test_text_that_is_not_kept_is_prepared_as_every_other_python_prepares_it():
    """A Python that fails this would remove the wrong words from an index that another one made."""
    settled = [letter for letter in map(chr, range(0x30000)) if not varies_by_python(letter)]
    prepared = searchable(" ".join(f"{letter}_a.{letter}B" for letter in settled))
    assert crc32(prepared.encode()) == 1762190580


def test_words_that_another_python_indexed_are_removed_cleanly(knowl, monkeypatch):
    normalize = unicodedata.normalize
    with monkeypatch.context() as other_python:
        other_python.setattr(
            unicodedata, "normalize", lambda form, text: normalize(form, text.replace(NEW_LETTER, "q"))
        )
        item = knowl.store("Sign", f"It reads ab{NEW_LETTER}cd.")
        assert knowl.json("query", "abqcd")
    knowl.run("doctor")
    knowl.run("update", item, "--content", "It is blank.")
    assert knowl.json("query", "abqcd") == []
    assert sql(knowl, Index.FILE, "SELECT rowid FROM words WHERE words MATCH 'abqcd'") == []
    knowl.run("doctor")


def test_erase_clears_the_text_that_the_index_keeps(knowl):
    item = knowl.store("Sign", f"It reads walrus {NEW_LETTER}.")
    assert b"walrus" in sql(knowl, Index.FILE, "SELECT kept FROM items")[0][0]
    knowl.run("erase", item, "--confirm")
    assert not any(b"walrus" in path.read_bytes() for path in knowl.folder.glob("index.db*"))


def test_an_index_that_the_first_release_made_is_rebuilt_even_while_it_is_open(knowl):
    knowl.store("Login", "Authentication.")
    with Memory(knowl.root) as memory:
        assert memory.query("auth")
        sql(knowl, Index.FILE, "DROP TABLE spellings")
        sql(knowl, Index.FILE, "PRAGMA user_version = 1011")
        assert memory.query("auth")
    assert sql(knowl, Index.FILE, "PRAGMA user_version") == [(Index.VERSION,)]


def test_an_old_sqlite_is_refused_by_its_version(monkeypatch, tmp_path):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    monkeypatch.setattr(sqlite3, "sqlite_version", "3.34.1")
    with pytest.raises(KnowlError, match=r"needs SQLite 3\.35 or later .* has SQLite 3\.34\.1\."):
        Index(tmp_path)
    assert not list(tmp_path.glob("index*"))


def test_a_sqlite_without_fts5_is_refused(monkeypatch):
    monkeypatch.setattr(derived, "_has_fts5", lambda: False)
    with pytest.raises(KnowlError, match="without FTS5"):
        Index(None)
