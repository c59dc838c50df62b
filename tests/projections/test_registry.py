from fnmatch import fnmatchcase
from pathlib import Path

from knowlvcs.marked_block import splice
from knowlvcs.projections import listing
from knowlvcs.projections.vectors import models
from knowlvcs.store import registry
from knowlvcs.store.settings.config import SETTINGS
from tests.projections.derived_state import matches_golden
from tests.support import git

WORKING_TREE = [entry for entry in listing.REGISTRY if entry.is_setting]
PAGE = Path(__file__).parents[2] / "docs" / "storage.md"


def unnamed(knowl):
    with knowl.open() as project, project.read() as views:
        return list(registry.unregistered(project.folder, views.txn, listing.FILES))


def test_the_registry_names_all_that_a_well_used_store_holds(ferry, machine, model, tmp_path):
    git(tmp_path, "init", "--bare", "host.git")
    one, two, *_ = ferry.items()
    next(ferry.root.glob(f"notes/*/*{one}.md")).write_text("Edited by hand.")
    seen = set()
    for command in (
        ["config", "set", models.MODEL, model],
        ["vectors", "embed"],
        ["store", "Mine.", "--title", "Private", "--category", "fact", "--local"],
        ["query", "refund"],
        ["snapshot", "create", "before"],
        ["forget", one, "--reason", "Out of date."],
        ["remote", "add", "origin", tmp_path / "host.git"],
        ["sync"],
        ["push", machine("desk").root],
        ["snapshot", "restore", "before", "--confirm"],
        ["erase", two, "--confirm"],
        ["gc", "--apply"],
        ["doctor", "--repair"],
    ):
        ferry.run(*command)
        assert unnamed(ferry) == [], command
        seen.update(path.name for path in ferry.folder.iterdir())
    # The commands above reached the files that only some features make.
    for pattern in ("git-cache", "saved-edits", "embeddings.db", "telemetry.db", "remotes.json", "skills"):
        assert any(fnmatchcase(name, pattern) for name in seen), pattern
    with ferry.open() as project, project.read() as views:
        assert {key[:1].decode() for key, _ in views.txn.stored(b"")} == {e.name for e in registry.KEY_SPACES}


def test_a_file_or_key_space_that_it_does_not_name_is_found(knowl):
    (knowl.folder / "notes.txt").touch()
    with knowl.open() as project, project.database.write() as txn:
        txn.set_value(b"Zkey", b"value")
    assert unnamed(knowl) == ["notes.txt", "the LMDB key space b'Z'"]
    (warning,) = (f for f in knowl.json("doctor")["findings"] if f["check"] == "store" and f["fix"])
    assert "notes.txt" in warning["message"]


def test_it_names_every_setting_that_places_a_file():
    assert {key for key in SETTINGS if key.endswith(".path")} <= {e.name for e in WORKING_TREE}


def test_the_manual_shows_the_registry():
    def table(heading, entries):
        rows = [f"| `{e.name}` | {e.holds} | {e.owner} | {e.kind} | {e.on_erase} |\n" for e in entries]
        return f"\n| {heading} | Holds | Owner | Class | On `erase` |\n|---|---|---|---|---|\n{''.join(rows)}"

    tables = (
        table("LMDB key space", registry.KEY_SPACES)
        + table("In the store's folder", listing.FILES)
        + table("Outside it", WORKING_TREE)
    )
    matches_golden(PAGE, splice(PAGE.read_bytes(), "registry", tables + "\n").decode())
