"""Exports, settings and guidance files, as editors, shells and people leave them."""

import gzip
import json

import pytest

from fuzz.targets import LATER, export_lines, with_manifest
from knowlvcs.marked_block import lines_inside
from tests.support import git, item_record, write_export

CLEAN = with_manifest(export_lines("TITLE", LATER).replace(b"TITLE", "Größe\u2028東京 🚢".encode()))


def tree(knowl):
    return knowl.json("log")[0]["tree"]


@pytest.fixture
def clean(machine):
    made = machine("clean")
    made.run("import", "-", stdin=CLEAN)
    return made


@pytest.mark.parametrize("flags", [[], ["--ignore-checksum"]])
@pytest.mark.parametrize(
    ("encoding", "mark", "newline", "wrap"),
    [
        ("utf-8", "\ufeff", "\r\n \t\r\n", bytes),
        ("utf-8", "", "\r", bytes),
        ("utf-8", "", "\r\r\n", bytes),
        ("utf-16-le", "\ufeff", "\r\n", gzip.compress),
        ("utf-16-be", "\ufeff", "\n", bytes),
        ("utf-16-le", "", "\r\n", bytes),
        ("utf-16-be", "", "\n", bytes),
        ("utf-32-le", "\ufeff", "\r\n", bytes),
    ],
)
def test_a_saved_export_gives_the_very_same_objects(knowl, clean, encoding, mark, newline, wrap, flags):
    text = mark + newline + CLEAN.decode().rstrip("\n").replace("\n", newline)
    (knowl.root / "saved.txt").write_bytes(wrap(text.encode(encoding)))
    knowl.run("import", "saved.txt", *flags)
    assert tree(knowl) == tree(clean)


def test_files_come_whole_through_git_with_windows_line_ends(knowl, clean, machine):
    git(clean.root, "init", "-q")
    names = ["memory.jsonl", "memory.knowl"]
    for name in names:
        clean.run("export", name)
    git(clean.root, "add", *names)
    git(clean.root, "commit", "-qm", "Add the memory")
    git(knowl.root, "clone", "-q", "--config", "core.autocrlf=true", clean.root, "windows")
    assert b"\r\n" in (knowl.root / "windows/memory.jsonl").read_bytes()
    knowl.run("import", "windows/memory.jsonl")
    assert knowl.items() == clean.items()
    desk = machine("desk")
    desk.run("import", "-", stdin=gzip.compress((knowl.root / "windows/memory.knowl").read_bytes()))
    assert desk.head() == clean.head()


def edited(old, new):
    assert old.encode() in CLEAN
    return CLEAN.replace(old.encode(), new.encode())


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('"active"', '"Active"'),
        ('"fact"', '" FACT "'),
        ('"supports"', '"Supports"'),
        ('"type": "item"', '"type": "Item"'),
        ('"version":2', '"version":"2"'),
        ("0.5", '"0.5"'),
        ("0.5", "5e-1"),
        ("true", '"TRUE"'),
        (LATER, "2026-01-02T05:30:00+05:30"),
        (LATER, "2026-01-01 16:00-0800"),
        (LATER, "2026-01-02T00:00:00Z"),
    ],
)
def test_an_edit_that_means_one_thing_is_read_only_under_the_flag(knowl, clean, old, new):
    said = knowl.refuse("import", "-", stdin=edited(old, new))
    assert ("checksum" in said and "--ignore-checksum" in said) or "Line 1: version" in said
    knowl.run("import", "-", "--ignore-checksum", stdin=edited(old, new))
    assert tree(knowl) == tree(clean)


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        (LATER, "2026-01-02T00:00:00", "Line 2: updatedAt"),
        (LATER, "2026-01-02", "Line 2: updatedAt"),
        (LATER, "01/02/2026", "Line 2: updatedAt"),
        ("0.5", '"0,5"', "Line 2: confidence"),
        ("0.5", "50", "Line 2: confidence"),
        ("0.5", "NaN", "Line 2: it is not valid JSON"),
        ('"active"', '"open"', "Line 2: status"),
        ('"status": "active"', '"Status": "rejected"', "Line 2: status is misspelt"),
        ('"affectedPaths"', '"affected_paths"', "Line 2: affectedPaths is misspelt"),
        ('"status": "active"', '"status": "rejected", "status": "active"', "Line 2: status is given twice"),
        ('["t"]', '"t, u"', "Line 2: tags"),
        ('"content": "C"', '"content": "C", "contentHash": "0"', "--repair-content-hash"),
        (
            '"content": "C"',
            f'"content": "gh{"p_" + "a1" * 18}"',
            "Line 2: content holds what looks like a secret",
        ),
        ("d/skill.md", "../skill.md", "Line 6: The skill file path"),
        ('"project"', '"Projekt"', "Line 1: namespace"),
        ('"version":2', '"version":"two"', "Line 1: version"),
        ('{"type":"header"', '// Notes\n{"type":"header"', "line 1 is no knowl-jsonl header"),
        ('"manifest",', '"manifest",,', "line 8, its last, is not a valid manifest"),
    ],
)
def test_any_other_edit_is_refused_by_line_and_field(knowl, old, new, said):
    assert said in knowl.refuse("import", "-", "--ignore-checksum", stdin=edited(old, new))


def test_an_export_in_a_legacy_encoding_is_not_guessed_at(knowl, tmp_path):
    data = write_export(tmp_path / "in", [item_record("a", "Café")]).read_bytes().decode().encode("cp1252")
    assert "Line 2: it is not valid JSON in UTF-8" in knowl.refuse(
        "import", "-", "--ignore-checksum", stdin=data
    )


def test_the_advice_for_a_lost_manifest_works(knowl, clean):
    lines = CLEAN[: CLEAN.rindex(b"{")]
    manifest = '{"type":"manifest"}'
    assert manifest in knowl.refuse("import", "-", "--ignore-checksum", stdin=lines)
    knowl.run("import", "-", "--ignore-checksum", stdin=lines + manifest.encode())
    assert tree(knowl) == tree(clean)


@pytest.mark.parametrize(
    ("key", "typed", "meant"),
    [
        ("guidance.maxBytes", "4000", 4000),
        ("security.rejectSecrets", "False", False),
        ("guidance.path", " AGENTS.md ", "AGENTS.md"),
        ("user.name", "", None),
    ],
)
def test_a_setting_that_means_one_thing_is_read(knowl, key, typed, meant):
    (knowl.folder / "config.json").write_text(json.dumps({key: typed}), encoding="utf-8-sig")
    assert knowl.json("config", "get", key) == meant
    knowl.store("A write still works")


@pytest.mark.parametrize(
    ("data", "said"),
    [
        (b'{\r\n  "user.name": "A",\r\n}', "(line 3)"),
        (b'{\n  // Mine\n  "user.name": "A"\n}', "(line 2)"),
        ('{"user.name": "Zoë"}'.encode("cp1252"), "Save it as UTF-8"),
        (b'{"guidance.maxBytes": "4,000"}', "guidance.maxBytes must be a whole number"),
        (b'{"a":' * 500 + b"1" + b"}" * 500, "nests"),
    ],
    ids=["comma", "comment", "cp1252", "separator", "nested"],
)
def test_other_settings_are_refused_by_line_or_key_and_left_as_they_are(knowl, data, said):
    (path := knowl.folder / "config.json").write_bytes(data)
    assert said in knowl.refuse("config", "list")
    assert path.read_bytes() == data


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.replace("\n", "  \n").encode(),
        lambda text: text.replace("\n", "\r\n", 4).encode(),
        lambda text: text.replace("\n", "\r\n").encode("utf-16-le"),
        lambda text: text.encode("cp1252"),
    ],
)
def test_a_guidance_file_saved_again_keeps_one_block_and_all_its_own_bytes(knowl, saved):
    before, after = "# Café\n\n", "\nThe end, déjà."
    (path := knowl.root / "AGENTS.md").write_text(before, encoding="utf-8")
    knowl.run("config", "set", "guidance.path", "AGENTS.md")
    path.write_bytes(old := saved(path.read_text(encoding="utf-8") + after))
    knowl.store("No ferries at night", category="constraint")
    new = path.read_bytes()
    assert any("No ferries" in line for line in lines_inside(new, "guidance"))
    assert new.startswith(saved(before)) and new[-20:] == old[-20:]
