"""A vault and a guidance block that are committed, in git worktrees and clones."""

import pytest

from tests.projections.checkouts import files_in
from tests.support import Machine, git


def switch_on(knowl, above=""):
    knowl.run("config", "set", "vault.path", f"{above}notes")
    knowl.run("config", "set", "guidance.path", f"{above}AGENTS.md")


def commit_all(folder):
    git(folder, "add", "-A")
    git(folder, "commit", "-m", "Memory")


def holding(folder, word):
    return [name for name, data in files_in(folder).items() if word.encode() in data]


def shows(folder, word):
    return word in (folder / "AGENTS.md").read_text() and bool(holding(folder / "notes", word))


def is_clean(knowl):
    return not git(knowl.root, "status", "-s")


@pytest.fixture
def main(knowl):
    git(knowl.root, "init")
    switch_on(knowl)
    knowl.store("Decklimit", category="constraint")
    commit_all(knowl.root)
    return knowl


def add_worktree(main, place="../feature"):
    git(main.root, "worktree", "add", place)
    return Machine((main.root / place).resolve())


@pytest.mark.parametrize("place", ["../feature", ".knowl/vcs-trees/feature"])
@pytest.mark.parametrize("by_variable", [False, True])
def test_a_write_changes_only_the_worktree_that_it_is_made_in(main, place, by_variable, monkeypatch):
    (main.root / ".git/info/exclude").write_text(".knowl\n")
    feature = add_worktree(main, place)
    if by_variable:
        monkeypatch.setenv("KNOWL_DIR", str(main.folder))
    item = feature.store("Refunds", category="decision")
    feature.run("rebuild")
    assert is_clean(main) and shows(feature.root, "Refunds")
    commit_all(feature.root)
    main.run("update", item, "--title", "Repayments")
    assert is_clean(feature) and shows(main.root, "Repayments")
    feature.store("Tides")
    assert files_in(feature.root / "notes").keys() > files_in(main.root / "notes").keys()
    assert shows(feature.root, "Repayments") and not holding(feature.root / "notes", "# Refunds")


def test_doctor_only_warns_of_a_worktree_that_is_behind(main):
    def findings():
        return {found["check"]: found["level"] for found in main.json("doctor")["findings"]}

    add_worktree(main).store("Refunds", category="decision")
    assert (findings()["vault"], findings()["guidance"], findings()["store"]) == ("warning", "warning", "ok")
    main.run("rebuild")
    assert (findings()["vault"], findings()["guidance"]) == ("ok", "ok")


def test_a_project_in_a_subfolder_keeps_its_place_in_a_worktree(machine, tmp_path):
    api = machine("code/api")
    git(tmp_path / "code", "init")
    api.run("config", "set", "vault.path", "notes")
    api.run("config", "set", "guidance.path", "../AGENTS.md")
    commit_all(tmp_path / "code")
    git(api.root, "worktree", "add", tmp_path / "feature")
    Machine(tmp_path / "feature/api").store("Refunds", category="decision")
    assert is_clean(api) and holding(tmp_path / "feature/api/notes", "Refunds")
    assert "Refunds" in (tmp_path / "feature/AGENTS.md").read_text()


def test_each_worktree_of_a_bare_repository_has_its_own_files(main, tmp_path):
    git(tmp_path, "clone", "--bare", main.root, "bare.git")
    feature = add_worktree(Machine(tmp_path / "bare.git"))
    feature.run("init")
    switch_on(feature)
    feature.store("Refunds", category="decision")
    assert shows(feature.root, "Refunds") and not (tmp_path / "bare.git/AGENTS.md").exists()


def test_a_path_outside_the_repository_follows_every_worktree(main, tmp_path):
    switch_on(main, "../shared/")
    feature = add_worktree(main, "../trees/feature")
    item = feature.store("Refunds", category="decision")
    assert shows(tmp_path / "shared", "Refunds") and is_clean(feature)
    main.run("forget", item)
    assert not holding(tmp_path / "shared", "Refunds")


def test_erase_reaches_every_worktree_that_was_written_in(main):
    first, gone, unused = (add_worktree(main, f"../{name}") for name in ("first", "gone", "unused"))
    item = main.store("Leakedword", category="decision")
    for worktree in (first, gone):
        worktree.run("rebuild")
        assert shows(worktree.root, "Leakedword")
    git(main.root, "worktree", "remove", "--force", gone.root)
    add_worktree(main, "../last").run("erase", item, "--confirm")
    assert not holding(main.root.parent, "Leakedword") and not holding(main.root.parent, "leakedword")
    assert is_clean(unused) and not gone.root.exists()


def test_an_empty_store_leaves_committed_files_alone_until_it_pulls(main, machine, tmp_path):
    git(tmp_path, "clone", main.root, "teammate")
    teammate = machine("teammate")
    switch_on(teammate)
    teammate.store("Mine", "Private.", "--local")
    for command in ("rebuild", "doctor --repair", "config reset vault.path", "config reset guidance.path"):
        teammate.run(*command.split())
        assert is_clean(teammate)
    switch_on(teammate)
    main.store("Refunds", category="decision")
    teammate.run("pull", main.root)
    assert shows(teammate.root, "Refunds") and shows(teammate.root, "Decklimit")


def test_an_empty_store_leaves_what_git_brings_later(main, machine):
    teammate = machine("teammate")
    switch_on(teammate)
    git(teammate.root, "init")
    git(teammate.root, "fetch", main.root)
    git(teammate.root, "reset", "--hard", "FETCH_HEAD")
    for command in ("rebuild", "config reset vault.path", "config reset guidance.path"):
        teammate.run(*command.split())
        assert is_clean(teammate)
