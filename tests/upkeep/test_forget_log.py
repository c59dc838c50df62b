"""One local row for each item destroyed, by whatever route."""

import pytest

from knowlvcs.store.local import forget_log
from tests.exchange.servers import local_hub  # noqa: F401
from tests.support import item_record, write_export
from tests.upkeep.traces import cloned, follow, git_holds, places, spoil

REASON = "zq7superseded4elsewhere"


def rows(knowl, *options):
    return knowl.json("forget-log", *options)["entries"]


def ids(knowl, *options):
    return [row["itemId"] for row in rows(knowl, *options)]


def fill(knowl, *records):
    knowl.run("import", write_export(knowl.root / "in.jsonl", records))


def test_a_row_has_the_fields_of_knowl_and_the_heat_that_was_decided_against(knowl):
    fill(knowl, item_record("a", "Tides", "é" * 300, originRepo="harbour"))
    for day in ("2026-01-02", "2026-01-05"):
        knowl.run("query", "tides", now=day)
    knowl.run("forget", "a", "--reason", "No longer true", now="2026-01-11")
    assert rows(knowl) == [
        {
            "itemId": "a",
            "title": "Tides",
            "category": "fact",
            "tier": "asserted",
            "status": "active",
            "originRepo": "harbour",
            "deletedAt": "2026-01-11T00:00:00.000Z",
            "policy": "forget",
            "reasonCode": "forgotten",
            "reason": "No longer true",
            "mergedIntoId": None,
            "contentPreview": "é" * 200,
            "retrievalCount": 2,
            "lastRetrievedAt": "2026-01-05T00:00:00.000Z",
            "ageDays": 10,
            "bytes": 600,
        }
    ]
    assert knowl.run("forget-log").out.splitlines() == [
        "2026-01-11 00:00 a Tides",
        "    forget: No longer true (retrieved 2 times, last on 2026-01-05)",
    ]


ROUTES = {
    "gc": ("gc", ["gc", "--apply"]),
    "forget": ("forget", ["forget", "b"]),
    "jsonl": ("import", ["import", "../desk/out.jsonl"]),
    "bundle": ("import", ["import", "../desk/out.knowl"]),
    "pull": ("pull", ["pull", "../desk"]),
    "merge": ("pull", ["sync", "../desk"]),
    "push": ("receive", ["-C", "../desk", "push"]),
    "snapshot": ("snapshot restore", ["snapshot", "restore", "before", "--confirm"]),
    "undo": ("undo", ["undo"]),
    "revert": ("revert", ["revert", "HEAD"]),
    "erase": ("erase", ["erase", "b", "--confirm"]),
}


@pytest.mark.parametrize("route", ROUTES)
def test_every_route_writes_exactly_one_row(knowl, machine, route):
    policy, command = ROUTES[route]
    fill(knowl, item_record("a"))
    knowl.run("snapshot", "create", "before")
    fill(knowl, item_record("b"))
    knowl.run("query", "content", now="2026-02-01")
    desk = cloned(machine, knowl.root, "desk")
    desk.run("forget", "b")
    for name in ("out.jsonl", "out.knowl"):
        desk.run("export", name)
    if route == "merge":
        knowl.store("Meanwhile")
    knowl.run(*command)
    (row,) = rows(knowl)
    assert (row["itemId"], row["policy"], row["retrievalCount"]) == ("b", policy, 1)
    assert row["lastRetrievedAt"].startswith("2026-02-01") and len(row["reason"].split()) >= 3
    assert row["mergedIntoId"] == ("a" if route == "gc" else None)
    knowl.run("pull", desk.root)
    assert rows(knowl) == [row]


def test_previews_and_changes_that_destroy_nothing_write_no_row(knowl, machine):
    fill(knowl, item_record("a"), item_record("b"), item_record("c", "Old", category="state"))
    desk = cloned(machine, knowl.root, "desk")
    desk.run("forget", "a")
    knowl.run("pull", desk.root, "--dry-run")
    knowl.run("gc")
    knowl.run("erase", "a", code=1)
    knowl.run("supersede", "a", "b")
    assert knowl.json("gc", "--apply", now="2030-01-01")["summary"]["archive"] == 1
    knowl.run("share", knowl.store("Mine", None, "--local"))
    assert rows(knowl) == [] and "Nothing in the forget log" in knowl.run("forget-log").out


def test_undoing_a_share_destroys_nothing(knowl):
    knowl.run("share", knowl.store("Mine", None, "--local"))
    knowl.run("undo")
    assert rows(knowl) == []


def test_the_row_and_the_delete_are_one_transaction(knowl, monkeypatch):
    def disk_full(*_, **__):
        raise OSError(28, "No space left on device")

    item = knowl.store("Kept")
    monkeypatch.setattr(forget_log, "log_forgotten", disk_full)
    knowl.refuse("forget", item)
    assert item in knowl.items()


def test_rows_outlive_restore_gc_rebuild_and_erase(knowl):
    item, other = knowl.store("Tides"), knowl.store("Other")
    knowl.run("snapshot", "create", "before")
    for _ in range(2):
        knowl.run("forget", item, "--reason", REASON)
        knowl.run("undo")
    logged = rows(knowl)
    knowl.run("forget", other)
    knowl.run("snapshot", "restore", "before", "--confirm")
    knowl.run("gc", "--apply", "--tombstone-days", 0, now="2100-01-01")
    knowl.run("rebuild", "--from-log")
    knowl.run("erase", other, "--confirm")
    erased, forgotten, *rest = rows(knowl)
    assert rest == logged and len(logged) == 2
    assert (erased["policy"], forgotten["policy"]) == ("erase", "forget")
    assert {(row["title"], row["contentPreview"]) for row in (erased, forgotten)} == {("(erased)", None)}


def test_it_never_leaves_the_machine(knowl, machine, local_hub):  # noqa: F811
    knowl.run("forget", knowl.store("Tide tables"), "--reason", REASON)
    for name in ("out.jsonl", "out.knowl"):
        knowl.run("export", name)
    knowl.run("snapshot", "create", "--file", "backup", "--private")
    knowl.run("push", local_hub.url)
    clone = cloned(machine, knowl.root)
    assert {"out.knowl", "backup"} < places(knowl.root, "Tide tables") and places(clone.root, "Tide tables")
    assert git_holds(local_hub.repository, "Tide tables") and not git_holds(local_hub.repository, REASON)
    assert places(knowl.root, REASON) == {"db/data.mdb"}
    assert places(clone.root, REASON) == set() and rows(clone) == []


def test_limit_repo_and_prune_days(knowl):
    fill(knowl, *(item_record(f"{day:02}", originRepo="ab"[day % 2]) for day in range(1, 23)))
    for day in range(1, 23):
        knowl.run("forget", f"{day:02}", now=f"2026-02-{day:02}")
    assert ids(knowl) == [f"{day:02}" for day in range(22, 2, -1)]
    assert ids(knowl, "--limit", 2, "--repo", "b") == ["21", "19"]
    assert "came from c" in knowl.run("forget-log", "--repo", "c").out
    knowl.run("forget-log", "--prune-days", -1, code=2)
    assert knowl.json("forget-log", "--prune-days", 18, "--repo", "a", now="2026-02-22") == {"pruned": 2}
    assert knowl.run("forget-log", "--prune-days", 20, now="2026-02-22").out == "Pruned 1 row.\n"
    assert ids(knowl, "--limit", 99)[-3:] == ["06", "05", "03"]


def test_stored_text_takes_no_effect_on_the_terminal(knowl):
    knowl.run("forget", knowl.store("A\x1b[2Jtitle"), "--reason", "B\x1b[2J\nreason")
    out = knowl.run("forget-log").out
    assert "\x1b" not in out and len(out.splitlines()) == 2


@pytest.mark.parametrize("remedy", ["prune", "erase"])
def test_a_damaged_row_hides_no_other_and_can_be_dropped(knowl, remedy):
    first, second = knowl.store("Tide tables"), knowl.store("Second")
    knowl.run("forget", first, "--reason", REASON)
    knowl.run("forget", second)
    spoil(knowl, forget_log.FORGET_SPACE + (1).to_bytes(8))
    assert ids(knowl) == [second] and "damaged" in knowl.run("forget-log").err
    (finding,) = knowl.json("audit", code=1)["findings"]
    assert places(knowl.root, REASON)
    if remedy == "prune":
        follow(knowl, finding)
    else:
        knowl.run("erase", first, "--confirm")
        assert places(knowl.root, REASON) == set()
    assert ids(knowl) == [second] and knowl.json("audit")["findings"] == []
