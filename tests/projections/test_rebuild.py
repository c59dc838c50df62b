import hashlib
import shutil
import tempfile
from pathlib import Path
from unittest.mock import ANY

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from knowlvcs.projections.indexes import with_versions
from knowlvcs.projections.vectors import models
from knowlvcs.projections.vectors.model_files import find_model
from tests.projections.checkouts import files_in
from tests.projections.derived_state import (
    all_rows,
    checked_out,
    drop_derived,
    every_byte,
    index_rows,
    matches_golden,
    record_of,
    spoil_object,
)
from tests.support import EXPORTS, Machine, item_record, write_export

REFUND = "7fd91b607ddb4b4c"


def test_from_nothing_it_gives_the_golden_rows_and_bytes(ferry):
    drop_derived(ferry)
    assert ferry.json("rebuild", "--from-log") == {
        "items": 37,
        "byCategory": {
            **{"architecture": 3, "constraint": 3, "decision": 5, "fact": 17},
            **{"goal": 3, "skill": 3, "state": 3},
        },
        "links": 2,
        "embeddings": {"computed": 0, "cached": 0},
        "files": {
            **{"pages": 37, "indexPages": 8, "links": 19, "blockedPages": 0},
            **{"guidanceItems": 5, "skills": 2, "skillFiles": len(files_in(ferry.folder / "skills"))},
        },
        "skipped": [],
    }
    lines = [f"{name}: {', '.join(rows)}".rstrip() for name, rows in index_rows(ferry).items()]
    lines += [
        f"{name}: {hashlib.sha256(data).hexdigest()}{' executable' * executable}"
        for name, (data, executable) in sorted(checked_out(ferry).items())
        if "/skills/" in name
    ]
    guidance = (ferry.root / "AGENTS.md").read_bytes().decode()
    matches_golden(EXPORTS.parent / "rich-rebuilt.txt", "\n".join([*lines, guidance]))
    pages = (
        f"==> {name} <==\n".encode() + data for name, data in sorted(files_in(ferry.root / "notes").items())
    )
    assert b"".join(pages) == (EXPORTS.parent / "rich-vault.txt").read_bytes()


def test_a_second_rebuild_is_identical_and_runs_no_model(ferry, model, monkeypatch):
    ferry.run("config", "set", models.MODEL, model)
    head = ferry.head()
    drop_derived(ferry)
    first = ferry.json("rebuild", "--from-log")
    assert first["embeddings"] == {"computed": 37, "cached": 0}
    held = all_rows(ferry), checked_out(ferry)
    assert sum(row[3] is not None for row in held[0]["vectors"]) == 37

    monkeypatch.setattr(models.load(find_model(model)), "embed", pytest.fail)
    for prepare in (drop_derived, lambda _: None):
        prepare(ferry)
        assert ferry.json("rebuild", "--from-log") == {**first, "embeddings": {"computed": 0, "cached": 37}}
        assert (all_rows(ferry), checked_out(ferry)) == held
    assert ferry.head() == head


@pytest.mark.parametrize(("old", "new"), [("a" * 16, "b" * 16), ("b" * 16, "a" * 16)])
def test_a_link_to_a_later_item_is_made_and_one_to_no_item_is_not(knowl, old, new):
    knowl.run("config", "set", "vault.path", "notes")
    early = [
        item_record(old, "Old way", status="superseded", supersededById=new),
        item_record("c" * 16, "Loose end", status="superseded", supersededById="d" * 16),
    ]
    for records, links in ((early, []), ([item_record(new, "New way")], [f"{old} to {new}"])):
        knowl.run("import", write_export(knowl.root / "part.jsonl", records))
        drop_derived(knowl)
        assert knowl.json("rebuild", "--from-log")["links"] == len(links)
        assert index_rows(knowl)["links"] == links
    assert f"new-way-{new}.md)" in (knowl.root / f"notes/fact/old-way-{old}.md").read_text()


def test_each_flag_rebuilds_its_part_and_no_other(ferry, machine):
    rows, files = all_rows(ferry), checked_out(ferry)
    drop_derived(ferry)
    assert ferry.json("rebuild", "--from-log", "--db-only")["files"] == {}
    assert (all_rows(ferry), checked_out(ferry)) == (rows, {})

    drop_derived(ferry)
    assert "Vault: 37 pages" in ferry.run("rebuild", "--from-log", "--vault-only").out
    assert checked_out(ferry) == {name: held for name, held in files.items() if name.startswith("notes/")}
    assert not (ferry.folder / "index.db").exists()

    drop_derived(ferry)
    elsewhere = machine("elsewhere")
    assert "Indexed 37 items" in elsewhere.run("rebuild", "--from-log", "--project", ferry.root).out
    assert (all_rows(ferry), checked_out(ferry)) == (rows, files)
    assert "no vault" in elsewhere.run("rebuild", "--vault-only").out
    assert "not a folder" in elsewhere.refuse("rebuild", "--project", "nowhere")
    assert "not both" in ferry.run("rebuild", "--vault-only", "--db-only", code=2).err


@pytest.mark.parametrize("fault", ["missing", "damaged"])
def test_a_log_that_is_not_whole_is_refused_by_name_unless_a_part_is_allowed(ferry, fault):
    rows, files = all_rows(ferry), checked_out(ferry)
    (page,) = ferry.root.glob(f"notes/*/*{REFUND}.md")
    text = page.read_bytes()
    ferry.run("export", "../whole.knowl")
    spoil_object(ferry, oid := record_of(ferry, REFUND), missing=fault == "missing")
    before = every_byte(ferry)
    for command in (
        ["rebuild"],
        ["rebuild", "--vault-only"],
        ["rebuild", "--db-only"],
        ["doctor", "--repair"],
    ):
        message = ferry.refuse(*command)
        assert all(part in message for part in (oid.hex()[:8], fault, REFUND, "rebuild --allow-partial"))
    assert every_byte(ferry) == before

    result = ferry.run("rebuild", "--allow-partial", "--json")
    assert (result.json["items"], result.json["files"]["pages"]) == (36, 36)
    assert [REFUND in line for line in result.json["skipped"]] == [True]
    assert "`knowl rebuild` again" in result.err
    assert len(listed := ferry.items()) == 36 and REFUND not in listed
    assert not page.exists() and list(files_in(ferry.folder / "saved-edits").values()) == [text]

    ferry.run("import", "../whole.knowl")
    ferry.run("rebuild")
    assert (all_rows(ferry), checked_out(ferry)) == (rows, files)


def test_damage_to_an_old_version_is_refused_too(knowl):
    item = knowl.store("Flag", "It is crimson.")
    old = record_of(knowl, item)
    knowl.run("update", item, "--content", "It is azure.")
    spoil_object(knowl, old, missing=True)
    assert item in knowl.refuse("rebuild")
    assert knowl.json("rebuild", "--allow-partial")["items"] == 1


def test_an_item_that_was_skipped_is_found_again_once_it_is_mended(ferry):
    ferry.run("export", "../whole.knowl")
    spoil_object(ferry, record_of(ferry, REFUND), missing=True)
    ferry.run("rebuild", "--allow-partial")
    ferry.run("import", "../whole.knowl")
    assert REFUND in ferry.items()


def test_one_projection_that_cannot_be_built_does_not_stop_the_others(ferry):
    files = checked_out(ferry)
    drop_derived(ferry)
    (ferry.folder / "index.db").mkdir()
    message = ferry.refuse("rebuild")
    assert "index.db" in message and "move it away" in message
    assert checked_out(ferry) == files


TEXTS = ("Tides turn", "max_retry_limit", "車両甲板", "Café ferries", "Tides", "nul\1 and parseHTTP")
ACTIONS = (
    *("store", "store private", "title", "content", "tag", "category", "stale", "retire", "supersede"),
    *("forget", "restore", "share", "undo", "erase", "skill", "gc", "read", "read", "pull", "pull", "pull"),
)


def _arguments(action, here, there, known, n, m):
    item, other, text = known[n % len(known)], known[m % len(known)], TEXTS[m % len(TEXTS)]
    category = ("fact", "constraint", "decision", "state")[n % 4]
    store = ["store", TEXTS[n % len(TEXTS)], "--title", text, "--category", category]
    if action == "skill":
        (skill := here.root.parent / "tides").mkdir(exist_ok=True)
        (skill / "SKILL.md").write_text(text)
        return ["skill", "add", skill] if n % 3 else ["skill", "remove", "tides"]
    return {
        "store": store,
        "store private": [*store, "--local"],
        "title": ["update", item, "--title", text],
        "content": ["update", item, "--content", text],
        "tag": ["update", item, "--tag", f"t{m % 2}", "--untag", f"t{1 - m % 2}"],
        "category": ["update", other, "--category", category],
        "stale": ["update", item, "--freshness", "stale"],
        "retire": ["update", item, "--status", ("deprecated", "active")[m % 2]],
        "supersede": ["supersede", item, other],
        "forget": ["forget", item],
        "restore": ["restore", item],
        "share": ["share", known[-1]],
        "undo": ["undo"],
        "erase": ["erase", item, "--confirm"],
        "gc": ["gc", "--apply", "--ignore-access"],
        "read": ["timeline", item] if m % 2 else ["query", text],
        "pull": ["pull", there.root, "--on-divergence", ("newer", "skip", "theirs")[m % 3]],
    }[action]


def test_projections_kept_live_equal_a_rebuild(machine, model):
    start, applied = machine("start"), set()
    known = [f"{n:016x}" for n in range(3)]
    for key, value in (("vault.path", "notes"), ("guidance.path", "AGENTS.md"), (models.MODEL, model)):
        start.run("config", "set", key, value)
    records = [item_record(item, TEXTS[n], category="decision") for n, item in enumerate(known)]
    start.run("import", write_export(start.root.parent / "start.jsonl", records))
    start.run("supersede", known[2], known[0])
    start.run("rebuild")
    step = st.tuples(st.integers(0, 1), st.sampled_from(ACTIONS), st.integers(0, 11), st.integers(0, 11))

    def attempt(knowl, *arguments):
        """A refusal is as good a step as any, but a projection that fails is a fault."""
        result = knowl.run(*arguments, "--json", code=ANY)
        assert result.code in (0, 1) and "ould not" not in result.err and "damaged" not in result.err
        return result

    @settings(max_examples=settings.default.max_examples // 6)
    @given(st.lists(step, min_size=20, max_size=30))
    @example([(1, "title", 0, 3)])  # Only the target of a link changes.
    @example([(1, "store private", 1, 2), (1, "read", 0, 0), (1, "share", 0, 0)])
    def check(steps):
        with tempfile.TemporaryDirectory() as scratch:
            sides = [Machine(shutil.copytree(start.root, Path(scratch, name))) for name in ("laptop", "desk")]
            ids = list(known)
            for side, action, n, m in [*steps, (0, "pull", 0, 0)]:
                result = attempt(sides[side], *_arguments(action, sides[side], sides[1 - side], ids, n, m))
                if result.code == 0:
                    applied.add(action)
                    ids += [result.json["id"]] if action.startswith("store") else []
            for knowl in sides:
                knowl.run("query", "tides")
                with knowl.open() as project:
                    with_versions(project, lambda _: None)
                live = all_rows(knowl, TEXTS), checked_out(knowl)
                drop_derived(knowl)
                knowl.run("rebuild", "--from-log")
                assert (all_rows(knowl, TEXTS), checked_out(knowl)) == live

    check()
    assert {"pull", "store", "title", "forget", "share"} <= applied, "Too many steps were refused."
