"""Commits that were fetched without an erased item's records, and then come to main another way."""

import shutil

import pytest

from knowlvcs.refs.names import FETCHED_ERASURES, MAIN, move_ref, read_ref
from tests.support import Machine, git


@pytest.fixture
def holed(machine, clone):
    """`desk` has fetched the erasure of an item that `stale` stored, and that `stale` still holds."""
    hub = machine("hub")
    kept = hub.store("Kept")
    desk, stale = clone(hub, "desk"), clone(hub, "stale")
    leaked = stale.store("Leaked")
    hub.run("pull", stale.root)
    hub.run("erase", leaked, "--confirm")
    desk.run("fetch")
    return hub, desk, stale, kept, leaked


def by_git(desk, stale):
    git(desk.root.parent, "init", "-q", "--bare", "host.git")
    stale.run("push", "../host.git")
    desk.run("pull", "../host.git")


def by_file(*command):
    def route(desk, stale):
        stale.run("export", "../all.knowl")
        desk.run(*command)

    return route


ROUTES = {
    "push": lambda desk, stale: stale.run("push", desk.root),
    "pull": lambda desk, stale: desk.run("pull", stale.root),
    "git": by_git,
    "bundle": by_file("import", "../all.knowl"),
    "backup": by_file("snapshot", "restore", "../all.knowl", "--confirm"),
}


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("meanwhile", ["nothing", "edits on both sides", "the remote is removed"])
def test_such_commits_are_taken_with_the_erasure(holed, clone, route, meanwhile):
    hub, desk, stale, kept, leaked = holed
    if meanwhile == "edits on both sides":
        desk.run("update", kept, "--tag", "here")
        stale.run("update", leaked, "--tag", "there")
        stale.run("pull", desk.root) if route == "push" else None
    elif meanwhile == "the remote is removed":
        desk.run("fetch", stale.root)
        desk.run("remote", "remove", "origin")
        assert desk.json("audit")["ok"]
    ROUTES[route](desk, stale)
    assert list(desk.items()) == [kept]
    assert "was erased" in desk.refuse("show", leaked)
    added = desk.store("Added")
    desk.run("sync", hub.root)
    assert desk.json("audit")["ok"] and desk.run("log", "-p")
    assert set(clone(desk, "new").items()) == set(hub.items()) == {kept, added}


def test_a_fetched_history_is_read_without_what_it_lacks(holed):
    _, desk, _, _, leaked = holed
    assert [commit["operation"] for commit in desk.json("log", "origin", "-p")] == ["erase", "store", "store"]
    assert desk.json("diff", "HEAD", "origin~1") == []
    assert leaked not in desk.run("list", "--as-of", "origin~1", "--json").out


def test_holes_that_an_earlier_release_left_unexplained_are_refused_until_swept(holed):
    _, desk, stale, kept, leaked = holed
    desk.run("remote", "remove", "origin")
    with desk.open() as project, project.database.write() as txn:
        note = read_ref(txn, FETCHED_ERASURES)
        move_ref(txn, FETCHED_ERASURES, note, None, time=project.host.now(), operation="fetch")
    assert "gc --apply" in desk.refuse("pull", stale.root)
    desk.run("gc", "--apply")
    desk.run("pull", stale.root)
    assert set(desk.items()) == {kept, leaked}


@pytest.mark.parametrize("order", ["fetch, erase", "erase, fetch, gc"])
def test_a_copied_store_pulls_after_it_erases_an_item_that_the_other_has_shared(machine, tmp_path, order):
    one = machine("one")
    item = one.store("Private", None, "--local")
    two = Machine(shutil.copytree(one.root, tmp_path / "two"))
    one.run("share", item)
    other = one.store("Other")
    steps = {"fetch": ("fetch", one.root), "erase": ("erase", item, "--confirm"), "gc": ("gc", "--apply")}
    for step in order.split(", "):
        two.run(*steps[step])
    two.run("pull", one.root)
    assert list(two.items()) == [other] and two.json("audit")["ok"]


@pytest.mark.parametrize("private", [[], ["--local"]])
def test_a_backup_brings_its_erasures(machine, tmp_path, private):
    one = machine("one")
    kept, leaked = one.store("Kept"), one.store("Leaked", None, *private)
    two = Machine(shutil.copytree(one.root, tmp_path / "two"))
    one.run("erase", leaked, "--confirm")
    one.run("snapshot", "create", "--file", "../all.knowl", "--private")
    preview = two.json("snapshot", "restore", "../all.knowl", code=1)
    assert [(change["action"], change["id"]) for change in preview["changes"]] == [("erased", leaked)]
    assert leaked in two.items()
    two.run("snapshot", "restore", "../all.knowl", "--confirm")
    assert list(two.items()) == [kept] and "was erased" in two.refuse("show", leaked)


def test_a_pull_heals_a_store_that_a_push_by_the_first_release_left_with_a_hole(holed):
    _, desk, stale, kept, _ = holed
    with desk.open() as project, project.database.write() as txn:
        move_ref(
            txn,
            MAIN,
            read_ref(txn, MAIN),
            bytes.fromhex(stale.head()),
            time=project.host.now(),
            operation="receive",
        )
    assert "knowl pull" in desk.run("audit", code=1).out
    desk.run("pull")
    assert list(desk.items()) == [kept] and desk.json("audit")["ok"]
