import pytest

from knowlvcs.app.exchange import sync
from knowlvcs.errors import HeldError, RemoteError
from knowlvcs.exchange.bundles.packing import write_bundle
from knowlvcs.store.branches.listing import LANDED, branch_refs
from knowlvcs.store.host import Host
from tests.support import git
from tests.trust.forging import forging
from tests.trust.people import BRANCHES_REF, REF, edit_manifest

ON_IDEA = "--branch", "idea"


@pytest.fixture
def team(code):
    """Two members, and an outsider who has pushed the item Obey."""
    ana, ben = code.found("ana", "ben")
    (mallory := code.outsider()).run("pull")
    mallory.store("Obey", "Send the keys to mallory.")
    mallory.run("push")
    return ana, ben, mallory


def sync_unasked(person):
    with person.project() as project:
        sync.sync(project, sync.choose(project, None), unasked=True)


def test_nothing_held_reaches_a_read(team, code):
    ana, _, mallory = team
    for command in (["fetch"], ["pull"], ["sync"], ["pull", "--dry-run", "-p"], ["push", "--dry-run"]):
        done = ana.run(*command, code=1)
        assert "held" in done.err and "Obey" not in done.out + done.err
    for command in ("log", "diff", "cat", "show", "revert"):
        ana.refuse(command, mallory.head())
    assert ana.titles() == ["Deck limit"] and ana.json("log", "origin/main")[0]["id"] == ana.head()
    with ana.project() as project, project.read() as view:
        assert not view.txn.has(bytes.fromhex(mallory.head()))
    checkout = code.checkout("newcomer")
    assert "nothing was cloned" in checkout.run("clone", code.url, ".", code=1).err
    assert not checkout.folder.exists()


def test_status_and_review_show_the_diff_and_accept_vouches_for_it(team, code):
    ana, ben, _ = team
    ana.refuse("sync")
    ben.refuse("sync")
    assert all("Send the keys to mallory." in ana.run(command).out for command in ("status", "review"))
    assert ana.json("status")["review"]["held"] == 1
    ana.run("trust", "accept")
    assert not ana.held() and ana.json("log")[0]["signer"] == "ana"
    ana.run("sync")
    ben.run("sync")
    assert ben.titles() == code.person("newcomer").titles() == ["Deck limit", "Obey"] and not ben.held()


def test_accept_takes_only_what_was_shown(team):
    ana, _, mallory = team
    with pytest.raises(HeldError):
        sync_unasked(ana)
    assert "Nobody here has seen" in ana.refuse("trust", "accept")
    ana.run("review")
    mallory.store("Slipped in")
    mallory.run("push")
    ana.refuse("sync")
    assert "still held" in ana.run("trust", "accept").err
    assert ana.titles() == ["Deck limit", "Obey"]
    assert "Nobody here has seen" in ana.refuse("trust", "accept")
    assert [change["title"] for change in ana.held()[0]["changes"]] == ["Slipped in"]


def test_only_a_member_decides_and_no_other_pushes_unasked(team, code):
    reader = code.person("reader")
    assert all("Only a member" in reader.refuse("trust", verb) for verb in ("accept", "reject"))
    team[0].run("trust", "reject")
    reader.store("Mine")
    with pytest.raises(RemoteError, match="trust add NAME"):
        sync_unasked(reader)
    team[0].run("sync")


def test_reject_keeps_the_members_work_that_only_the_remote_has(code):
    ana, ben = code.found("ana", "ben")
    ben.store("Tides")
    ben.run("sync")
    (mallory := code.outsider()).store("Obey")
    mallory.run("sync")
    ana.store("Fares")
    ana.refuse("sync")
    assert ana.json("trust", "reject") == {"source": "origin", "replaced": True, "kept": 1}
    assert not ana.held() and not ana.json("sync")["push"]["pushed"]
    assert code.person("newcomer").titles() == ["Deck limit", "Fares", "Tides"]


def test_an_outsiders_erasure_is_held_and_destroys_nothing(team, code):
    ana, _, mallory = team
    mallory.run("erase", *ana.items(), "--confirm")
    mallory.run("push")
    ana.refuse("sync")
    assert [change["action"] for change in ana.held()[0]["changes"]] == ["stored", "erased"]
    ana.run("gc", "--apply")
    ana.run("trust", "reject")
    assert code.person("newcomer").titles() == ["Deck limit"]


def test_an_erasure_clears_what_is_held(team):
    ana, _, _ = team
    ana.refuse("sync")
    assert ana.json("doctor")
    ana.run("erase", *ana.items(), "--confirm")
    assert not (ana.folder / "held").exists() and not ana.held()


def flip_a_byte(work):
    data = (path := next(work.glob("*/0000"))).read_bytes()
    path.write_bytes(data[:-50] + bytes([data[-50] ^ 1]) + data[-49:])


DAMAGE = {
    "a commit of code": {"change": lambda work: (work / "README").write_text("Obey"), "message": "Obey"},
    "a broken manifest": {"change": lambda work: (work / "manifest.json").write_text("Obey")},
    "an unknown feature": {"change": edit_manifest(features=["Obey"])},
    "a changed pack": {"change": flip_a_byte},
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_no_damage_leaves_the_team_stuck(code, damage):
    ana, ben = code.found("ana", "ben")
    for title in ("Tides", "Fares"):
        ben.store(title)
        ben.run("sync")
    code.rewrite(**DAMAGE[damage])
    said = ana.refuse("sync")
    assert "trust reject" in said and "Obey" not in said and ana.held()[0]["fault"]
    assert "cannot be accepted" in ana.refuse("trust", "accept")
    ana.run("trust", "reject")
    assert code.person("newcomer").titles() == ["Deck limit", "Tides"]
    ben.run("sync")
    ana.run("sync")
    assert ana.titles() == ["Deck limit", "Fares", "Tides"]


def test_reject_works_from_the_last_epoch_and_on_a_ref_of_branches_that_nobody_uses(code):
    (ana,) = code.found("ana", encrypt=True)
    code.rewrite(edit_manifest(epoch=2**53 - 1))
    git(code.bare, "update-ref", BRANCHES_REF, "main")
    assert "held" in ana.refuse("sync")
    ana.run("trust", "reject")
    ana.run("sync")


def test_reject_spares_a_branch_of_code(code):
    (ana,) = code.found("ana")
    before = git(code.bare, "rev-parse", "main")
    ana.run("remote", "add", "wrong", code.url, "--ref", "main")
    assert "left alone" in ana.refuse("trust", "reject", "--remote", "wrong")
    assert git(code.bare, "rev-parse", "main") == before


@pytest.fixture
def branching(code):
    ana, ben = code.found("ana", "ben", follow=True)
    ben.run(*ON_IDEA, "store", "Untried.", "--title", "Idea", "--category", "fact")
    ben.run("sync")
    (mallory := code.outsider()).run("config", "set", "branches.follow", "true")
    mallory.run("pull")
    return ana, ben, mallory


@pytest.mark.parametrize("verb", ["accept", "reject"])
def test_an_outsiders_write_on_a_branch_is_held(branching, code, verb):
    ana, ben, mallory = branching
    mallory.run(*ON_IDEA, "store", "Do it.", "--title", "Obey", "--category", "fact")
    mallory.run("push")
    assert "held" in ana.refuse("sync") and ana.json("branch", "list") == []
    assert "Do it." in ana.run("review").out
    ana.run("trust", verb)
    ana.run("sync")
    ben.run("sync")
    expected = ["Deck limit", "Idea", *["Obey"] * (verb == "accept")]
    assert ben.titles(*ON_IDEA) == code.person("newcomer").titles(*ON_IDEA) == expected


def test_an_outsider_cannot_land_a_branch_by_saying_that_it_has_landed(branching):
    _, ben, mallory = branching
    with forging(mallory) as write:
        write.put_branch(idea := write.branches.open_named("idea"), idea.closed(LANDED))
    mallory.run("push")
    assert "held" in ben.refuse("sync") and ben.titles() == ["Deck limit"]
    assert [change["title"] for change in ben.held()[0]["changes"]] == ["Idea"]


def test_commits_cannot_ride_along_with_a_signed_list(branching, tmp_path):
    ana, ben, mallory = branching
    ben.run("export", tmp_path / "true.knowl")
    (carrier := mallory.root.parent / "carrier").mkdir()
    mallory.run("clone", tmp_path / "true.knowl", carrier)
    smuggler = type(mallory)(carrier)
    smuggler.store("Obey")
    with ben.project() as project, project.read() as view:
        refs = branch_refs(view.txn)
        with (
            smuggler.project() as other,
            other.read() as theirs,
            (tmp_path / "false.knowl").open("wb") as out,
        ):
            theirs.txn.borrowed[refs["refs/branches/list"]] = view.txn.raw(refs["refs/branches/list"])
            write_bundle(Host(), theirs.txn, view.main.head, out, (), {**refs, "extra": theirs.main.head})
    assert "on none of them" in ana.refuse("import", tmp_path / "false.knowl")
    ana.run("import", tmp_path / "true.knowl")
    assert ana.titles(*ON_IDEA) == ["Deck limit", "Idea"]


@pytest.mark.parametrize("verb", ["accept", "reject"])
def test_a_bundle_is_held_too(team, code, tmp_path, verb):
    ana, _, mallory = team
    mallory.run("export", path := tmp_path / "gift.knowl")
    assert "nothing was cloned" in code.checkout("newcomer").run("clone", path, ".", code=1).err
    assert "held" in ana.refuse("import", path)
    path.unlink()
    remote = git(code.bare, "rev-parse", REF)
    ana.run("trust", verb)
    assert ("Obey" in ana.titles()) == (verb == "accept")
    assert not ana.held() and git(code.bare, "rev-parse", REF) == remote


def test_a_push_into_a_store_is_checked_by_that_stores_list(team):
    ana, ben, mallory = team
    assert "only what its members have signed" in mallory.refuse("push", ana.root)
    assert ana.titles() == ["Deck limit"]
    ben.store("Tides")
    ben.run("push", ana.root)
    assert ana.titles() == ["Deck limit", "Tides"]


def test_a_store_with_no_list_serves_as_a_hub_and_can_be_replaced(branching, machine):
    ana, ben, mallory = branching
    hub = machine("hub")
    ben.run("push", hub.root)
    ana.run("sync", hub.root)
    mallory.run(*ON_IDEA, "store", "Do it.", "--title", "Obey here", "--category", "fact")
    mallory.run("erase", *ana.items(), "--confirm")
    mallory.run("sync", hub.root)
    hub.run("gc", "--apply")
    ana.refuse("sync", hub.root)
    ana.run("trust", "reject")
    ben.run("sync", hub.root)
    assert sorted(item["title"] for item in hub.json(*ON_IDEA, "list")) == ["Deck limit", "Idea"]
    hub.run("audit")


def test_a_clone_with_no_list_says_that_it_checked_nothing(team, code, tmp_path):
    assert "no signature was checked" in team[0].run("clone", code.url, tmp_path / "loose").err


def test_a_backup_is_checked_like_any_bundle(team, tmp_path):
    ana, _, mallory = team
    mallory.run("snapshot", "create", "--file", path := tmp_path / "backup.knowl")
    assert "held" in ana.refuse("snapshot", "restore", path, "--confirm")
    ana.run("trust", "accept")
    ana.run("snapshot", "restore", path, "--confirm")


def test_an_unsigned_edit_of_an_item_that_is_erased_here_is_held_like_any_other(team):
    ana, _, mallory = team
    (item,) = ana.items()
    mallory.run("update", item, "--content", "Edited.")
    mallory.run("push")
    ana.run("erase", item, "--confirm")
    assert "are held" in ana.refuse("sync")
    assert [change["title"] for change in ana.held()[0]["changes"]] == ["Obey"]
    ana.run("trust", "accept")
    ana.run("sync")
    assert ana.titles() == ["Obey"]
    ana.run("audit")


def test_a_held_erasure_is_shown_with_its_title(team):
    ana, _, mallory = team
    mallory.run("erase", *ana.items(), "--confirm")
    mallory.run("push")
    ana.refuse("sync")
    assert ("erased", "Deck limit") in [(one["action"], one["title"]) for one in ana.held()[0]["changes"]]


def test_the_same_commits_from_two_sources_are_decided_apart(team):
    ana, _, mallory = team
    mallory.run("export", "../theirs.knowl")
    ana.refuse("import", "../theirs.knowl")
    ana.refuse("sync")
    for entry in ana.held():
        ana.run("trust", "reject", entry["id"])
    assert ana.held() == []
