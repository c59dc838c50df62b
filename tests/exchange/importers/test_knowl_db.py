import json
import shutil
import sqlite3
from contextlib import closing

import pytest

from knowlvcs.app.writing import writing
from knowlvcs.errors import InvalidInputError, UnsupportedFormatError
from knowlvcs.exchange.importers import knowl_db
from knowlvcs.exchange.importers.interface import SourceFile
from knowlvcs.exchange.jsonl.reader import ImportOptions
from knowlvcs.store.local.telemetry import Heat, read_heat
from tests.support import EXPORTS, RICH, write_export

RIG, SCRATCH, HANDOFF = "30d844cccf774308", "65027f8c182d470b", "bed56475a0f44bb6"
VALVES, DUSK, DAWN = "038c53d62d6644e8", "0d0857e4cb5c4b79", "025dd5899bc44d40"
PROBE, FLUSH, LAYOUT = "0edebc1104b74f30", "7df016c6fbe44fc7", "f592cca5a5554319"
STEPS = [
    "Close the main valve.",
    "Unscrew every end cap.",
    "Run the pump for two minutes, then refit the caps.",
]


@pytest.fixture
def database(tmp_path):
    (folder := tmp_path / "old" / ".knowl").mkdir(parents=True)
    return shutil.copyfile(EXPORTS / "knowl-5.9.db", folder / "knowl.db")


def change(database, script):
    with closing(sqlite3.connect(database)) as sql:
        sql.executescript(script)


def take(machine, database, *, private=False):
    """The report, and the warnings."""
    file = SourceFile(database, machine.root)
    with machine.open() as project:
        with writing(project, "import") as write:
            report = knowl_db.import_database(write, file, ImportOptions(), private=private)
        knowl_db.after_import(project, file)
    return report, " ".join(write.warnings)


def shared(machine):
    return {item["id"]: item for item in machine.exported()["item"]}


def files_beside(database):
    return {path.name: path.read_bytes() for path in database.parent.iterdir()}


def export_of(database, path):
    """As Knowl exports it: with its private items unmarked, and no steps."""

    def named(row):
        texts = ("alternatives", "tags", "affected_paths", "conflict_scope")
        values = {
            name: json.loads(row[name]) if name in texts and row[name] else row[name] for name in dict(row)
        }
        values["conflict_exclusive"] = bool(values.get("conflict_exclusive"))
        return {name[0] + name.title().replace("_", "")[1:]: value for name, value in values.items()}

    tables = [
        ("knowledge_items", "item", "item"),
        ("knowledge_assertions", "assertion", "assertion"),
        ("evidence", "evidence", "evidence"),
        ("knowledge_evidence", "knowledge_evidence", "link"),
        ("knowledge_tombstones", "tombstone", "tombstone"),
    ]
    with closing(sqlite3.connect(database)) as sql:
        sql.row_factory = sqlite3.Row
        records = [
            {"type": kind, name: named(row)}
            for table, kind, name in tables
            for row in sql.execute(f"SELECT * FROM {table}")
        ]
    return write_export(path, records)


def test_items_arrive_with_their_fields_history_and_evidence(knowl, database):
    report, _ = take(knowl, database)
    items, exported = shared(knowl), knowl.exported()
    assert (report.inserted, len(items), len(knowl.items())) == (12, 9, 12)
    assert items[FLUSH]["steps"] == STEPS
    assert (items[DUSK]["status"], items[DUSK]["supersededById"]) == ("superseded", DAWN)
    assert (items[VALVES]["tags"], items[VALVES]["confidence"]) == (["pump", "hardware"], 0.9)
    assert items[VALVES]["createdAt"] == "2026-12-26T04:25:08.631Z"
    assert (items[LAYOUT]["conflictScope"], items[LAYOUT]["conflictExclusive"]) == ({"site": "north"}, True)
    assert len(knowl.json("timeline", PROBE)) == 2
    assert len(exported["evidence"]) == 3
    assert [one["id"] for one in exported["tombstone"]] == ["abfedebba2be4dc8"]


def test_nothing_of_a_private_item_is_shared(knowl, database):
    change(
        database,
        f"""INSERT INTO cloud_excluded SELECT column1, '', '' FROM (VALUES ('{DAWN}'), ('{PROBE}'), ('{FLUSH}'),
        ('abfedebba2be4dc8'))""",
    )
    take(knowl, database)
    text = knowl.run("export", "-", "--format", "jsonl").out
    for secret in (RIG, SCRATCH, HANDOFF, DAWN, PROBE, "abfedebba2be4dc8", "probe.py", "/home/ada", STEPS[0]):
        assert secret not in text
    assert (shared(knowl)[DUSK]["status"], shared(knowl)[DUSK]["supersededById"]) == ("superseded", None)
    assert knowl.items()[FLUSH]["steps"] == STEPS
    assert len(knowl.json("timeline", PROBE)) == 2


def test_the_tag_handoff_alone_makes_nothing_private(knowl, database):
    change(database, f"""UPDATE knowledge_items SET tags = '["handoff"]' WHERE id = '{HANDOFF}'""")
    take(knowl, database)
    assert HANDOFF in shared(knowl)


@pytest.mark.parametrize(("name", "private"), [("knowl.db", True), ("session.db", False)])
def test_a_whole_database_can_be_private(knowl, database, name, private):
    head = knowl.head()
    take(knowl, database.rename(database.with_name(name)), private=private)
    assert (knowl.head(), len(knowl.items())) == (head, 12)


def test_a_second_import_changes_nothing_and_counts_no_retrieval_twice(knowl, database):
    take(knowl, database)
    head = knowl.head()
    report, _ = take(knowl, database)
    assert (report.identical, knowl.head()) == (12, head)
    assert read_heat(knowl.folder) == {
        VALVES: Heat(2, "2026-12-26T04:25:08.881Z"),
        PROBE: Heat(1, "2026-12-26T04:25:08.892Z"),
        RIG: Heat(1, "2026-12-26T04:25:08.893Z"),
    }


def test_the_export_after_its_database_changes_and_leaks_nothing(knowl, database, tmp_path):
    take(knowl, database)
    head = knowl.head()
    result = knowl.run("import", export_of(database, tmp_path / "e.jsonl"), "--json")
    assert result.json["identical"] == 12
    assert "2 items in the file will stay private" in result.err
    assert (knowl.head(), shared(knowl)[FLUSH]["steps"]) == (head, STEPS)


def test_the_database_after_its_export_adds_steps_and_reports_what_leaked(knowl, database, tmp_path):
    knowl.run("import", export_of(database, tmp_path / "e.jsonl"))
    change(
        database,
        f"""UPDATE knowledge_items SET content = 'Newer.', content_hash = NULL,
        updated_at = '2027-01-01T00:00:00.000Z' WHERE id = '{RIG}'""",
    )
    report, warnings = take(knowl, database)
    assert (report.identical, report.kept_local) == (11, 1)
    assert "2 items that should be private, but that this store has shared" in warnings
    assert f"{RIG}, {SCRATCH}" in warnings
    assert shared(knowl)[FLUSH]["steps"] == STEPS
    assert shared(knowl)[RIG]["content"].startswith("My bench rig")


def test_a_private_item_that_was_forgotten_does_not_return_with_the_export(knowl, database, tmp_path):
    take(knowl, database)
    knowl.run("forget", RIG, now="2030-01-01T00:00:00.000Z")
    assert knowl.json("import", export_of(database, tmp_path / "e.jsonl"))["blockedByTombstone"] == 1
    assert RIG not in knowl.items()


def test_an_import_that_was_undone_leaves_no_mark_of_privacy(knowl, database):
    take(knowl, database, private=True)
    knowl.run("undo")
    take(knowl, database)
    assert len(shared(knowl)) == 9


def test_stores_from_the_database_and_from_its_export_merge_cleanly(machine, database, tmp_path):
    ann, bob = machine("ann"), machine("bob")
    ann.run("import", RICH)
    ann.run("export", tmp_path / "start.knowl")
    bob.run("import", tmp_path / "start.knowl")
    take(ann, database)
    bob.run("import", export_of(database, tmp_path / "e.jsonl"))
    ours, theirs = shared(ann), shared(bob)
    assert [key for key, item in ours.items() if item != theirs[key]] == [FLUSH]
    ann.run("export", tmp_path / "ann.knowl")
    assert bob.json("import", tmp_path / "ann.knowl")["conflicts"] == 0
    assert shared(bob)[FLUSH]["steps"] == STEPS


def test_the_source_is_left_as_it_was(knowl, database):
    before = files_beside(database)
    take(knowl, database)
    assert files_beside(database) == before


def test_a_privacy_mark_that_is_still_in_the_log_is_seen(knowl, database):
    with closing(sqlite3.connect(database)) as running:
        running.executescript(f"INSERT INTO cloud_excluded VALUES ('{VALVES}', '', '')")
        before = files_beside(database)
        assert before["knowl.db-wal"]
        take(knowl, database)
        assert files_beside(database) == before
    assert VALVES in knowl.items().keys() - shared(knowl).keys()


def test_an_older_schema_is_read(knowl, tmp_path):
    change(
        database := tmp_path / "old.db",
        """CREATE TABLE knowledge_items (id, project_id, category, status, title, content, created_at, updated_at);
        INSERT INTO knowledge_items VALUES
        ('a', 'p', 'fact', 'active', 'Old', 'Text.', '2025-01-01T00:00:00.000Z', '2025-01-01T00:00:00.000Z')""",
    )
    assert knowl_db.claims(SourceFile(database, tmp_path))
    take(knowl, database)
    item = shared(knowl)["a"]
    assert (item["content"], item["visibility"], "projectId" in item) == ("Text.", "repo", False)


def test_skill_packages_beside_it_are_taken_unless_it_is_private(machine, database):
    (folder := database.parent / "skills" / "flush").mkdir(parents=True)
    (folder / "SKILL.md").write_text("# Flush\n")
    (folder / "map.png").write_bytes(b"\xff\x00\xfe")
    ann, bob = machine("ann"), machine("bob")
    assert "map.png" in take(ann, database)[1]
    assert ann.exported()["skill_package"][0]["files"] == [{"path": "SKILL.md", "content": "# Flush\n"}]
    assert "cannot be private, so these were left out: flush" in take(bob, database, private=True)[1]
    assert bob.exported()["skill_package"] == []


@pytest.mark.parametrize(
    ("script", "kind", "message"),
    [
        ("PRAGMA user_version = 2", UnsupportedFormatError, "knowl.db has schema version 2"),
        ("DROP TABLE knowledge_items", InvalidInputError, "no table knowledge_items"),
        (
            f"UPDATE knowledge_items SET status = 'x' WHERE id = '{DUSK}'",
            InvalidInputError,
            f"item {DUSK}: status",
        ),
        (
            f"UPDATE knowledge_items SET tags = '[' WHERE id = '{DUSK}'",
            InvalidInputError,
            f"{DUSK}: tags cannot",
        ),
    ],
)
def test_a_refusal_names_its_cause(knowl, database, script, kind, message):
    change(database, script)
    with pytest.raises(kind, match=message):
        take(knowl, database)
    assert knowl.items() == {}


@pytest.mark.parametrize("size", [50, 4096, 200_000])
def test_a_file_that_is_cut_off_is_refused(knowl, database, size):
    database.write_bytes(database.read_bytes()[:size])
    with pytest.raises(InvalidInputError, match=r"knowl\.db is damaged"):
        take(knowl, database)


def test_it_finds_and_claims_only_knowls_database(database, tmp_path):
    change(other := tmp_path / "app.db", "CREATE TABLE users (id)")
    assert list(knowl_db.find(tmp_path / "old", [])) == [database]
    paths = (database, shutil.copyfile(database, tmp_path / "backup"), other, RICH)
    assert [knowl_db.claims(SourceFile(path, tmp_path)) for path in paths] == [True, True, False, False]
