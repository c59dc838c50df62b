"""Deleting, undoing, erasing and copying, in a store that has branches."""

from tests.branches.conftest import Person
from tests.upkeep.traces import PADDING, follow, git_holds, places

DECK, NATS = ["Deck limit"], ["Deck limit", "NATS"]


def test_a_stale_peer_cannot_bring_a_deleted_branch_back_but_undo_can(ana, ben):
    ana.begin("queue", "NATS")
    ben.run("sync")
    ana.run("branch", "delete", "queue")
    for person in (ana, ben, ana):
        person.run("sync")
        assert (person.branches(), person.titles()) == ([], DECK)
    ana.run("undo")
    for person in (ana, ben):
        person.run("sync")
        assert (person.branches(), person.titles("queue")) == ([("queue", "open")], NATS)


def test_a_write_that_the_deleter_had_not_seen_is_kept_as_abandoned(ana, ben):
    ana.begin("queue", "NATS")
    ben.run("sync")
    ana.store("Redis")
    ben.run("branch", "delete", "queue")
    ben.run("sync")
    assert "Somebody deleted the branch queue" in ana.run("sync").out
    ben.run("sync")
    assert (ben.branches(), ben.titles()) == ([("queue", "abandoned")], DECK)
    assert "Redis" in ben.titles("queue")


def test_main_and_what_has_landed_cannot_be_deleted_or_merged(ana):
    ana.begin("queue", "NATS")
    ana.run("merge", "queue")
    for command in (["merge"], ["branch", "delete"]):
        assert "landed already" in ana.refuse(*command, "queue")
        assert "not one of them" in ana.refuse(*command, "main")
        assert "no branch named other" in ana.refuse(*command, "other")


def test_undo_takes_back_a_write_on_its_own_branch_and_then_a_landing(ana):
    ana.begin("queue", "NATS", "Redis")
    ana.run("undo")
    assert (ana.titles(), ana.titles("main")) == (NATS, DECK)
    ana.git("switch", "main")
    ana.run("merge", "queue")
    ana.run("undo")
    assert ana.titles() == DECK
    ana.run("audit")


def test_audit_names_the_branch_on_which_a_secret_is_current(ana):
    token = "gh" + "p_" + "a1" * 18
    (item,) = ana.json("list")
    ana.begin("queue", "NATS")
    ana.run("update", item["id"], "--reasoning", token, "--allow-secret")
    (finding,) = ana.json("audit", code=1)["findings"]
    assert finding["message"].endswith("now, in reasoning, on the branch queue.")
    follow(ana, finding, "--confirm")
    assert (ana.json("audit")["findings"], ana.titles()) == ([], NATS)
    assert not places(ana.root, token)


def test_status_and_the_graph_show_branches(ana):
    ana.begin("queue", "NATS")
    assert ana.json("status")["branches"] == {"current": "queue", "changes": 1, "open": 1, "abandoned": 0}
    ana.git("switch", "main")
    assert "(queue) stored NATS" in ana.run("log", "--graph", "--oneline").out
    assert "NATS" not in ana.run("log", "--oneline").out


def test_a_snapshot_on_a_branch_restores_that_branch_alone(ana):
    ana.begin("queue", "NATS")
    ana.run("snapshot", "create", "before")
    ana.store("Redis")
    ana.run("snapshot", "restore", "before", "--confirm")
    assert (ana.titles(), ana.titles("main")) == (NATS, DECK)


def test_a_bundle_and_a_backup_hold_every_branch_and_gc_keeps_them(ana, machine, tmp_path):
    ana.begin("queue", "NATS")
    ana.git("switch", "main")
    ana.run("gc", "--apply")
    ana.run("audit")
    ana.run("export", tmp_path / "all.knowl")
    ana.run("snapshot", "create", "--file", tmp_path / "backup.knowl")
    clone, importer, restored = (Person(machine(name, init=name != "a").root) for name in "abc")
    clone.run("clone", tmp_path / "all.knowl", ".")
    importer.run("import", tmp_path / "all.knowl")
    restored.run("snapshot", "restore", tmp_path / "backup.knowl", "--confirm")
    for copy in (ana, clone, importer, restored):
        assert (copy.titles(), copy.titles("queue")) == (DECK, NATS)
        copy.run("audit")


def test_erase_reaches_every_branch_here_and_on_the_remote(team, ana, ben):
    everywhere = ana.store("Leak", "The word is quokkaland." + PADDING)
    ana.begin("queue", "NATS")
    ana.run("update", everywhere, "--content", "The word is wombatville." + PADDING)
    ana.git("switch", "-c", "other", "main")
    only_there = ana.store("Leak two", "The word is numbatshire." + PADDING)
    assert ana.json("query", "numbatshire")
    ana.git("switch", "main")
    for person in (ana, ben):
        person.run("sync")
    words = "quokkaland", "wombatville", "numbatshire"
    assert all(places(ben.folder, word) and git_holds(team.host.path, word) for word in words)
    for item in (everywhere, only_there):
        ana.run("erase", item, "--confirm")
    assert not places(ana.folder, *words)
    for person in (ana, ben):
        person.run("sync")
        person.run("gc", "--apply")
        person.run("audit")
        assert (person.titles("queue"), person.titles("other"), places(person.folder, *words)) == (
            NATS,
            DECK,
            set(),
        )
    ana.git("clone", "--mirror", team.host.path.as_uri(), team.host.path.parent / "mirror")
    assert not git_holds(team.host.path.parent / "mirror", *words)


def test_a_committed_vault_shows_its_own_checkouts_branch(ana, tmp_path):
    ana.run("config", "set", "vault.path", "notes")
    ana.git("add", "--all")
    ana.git("commit", "-m", "Add the vault")
    ana.git("worktree", "add", "-b", "queue", tmp_path / "beside")
    beside = Person(tmp_path / "beside")
    beside.store("NATS")
    ana.store("Fares")

    def notes(person):
        return sorted(path.name.split("-")[0] for path in (person.root / "notes").glob("*/*-*.md"))

    assert notes(ana) == ["deck", "fares"]
    beside.store("Redis")
    assert (notes(beside), notes(ana)) == (["deck", "fares", "nats", "redis"], ["deck", "fares"])
    beside.git("add", "--all")
    beside.git("commit", "-m", "Add notes")
    beside.git("switch", "-c", "other", "main")
    beside.store("Tides")
    assert notes(beside) == ["deck", "fares", "tides"]
