"""Where `init` makes a store, and how every other command finds it."""

import shutil

import pytest

from tests.support import Machine, git


@pytest.fixture
def repository(machine):
    made = machine("repository", init=False)
    git(made.root, "init")
    git(made.root, "commit", "--allow-empty", "-m", "Start")
    return made


def below(parent, path):
    (parent.root / path).mkdir(parents=True)
    return Machine(parent.root / path)


def test_init_is_repeatable_and_keeps_the_memory(machine):
    knowl = machine("new", init=False)
    assert "knowl init" in knowl.run("status", code=1).err
    assert knowl.json("init")["created"]
    stored = knowl.store("Deck limit")
    assert not knowl.json("init")["created"]
    assert not below(knowl, "src").json("init")["created"]
    assert list(knowl.items()) == [stored]


def test_init_in_a_subfolder_uses_the_top_of_the_repository_and_git_sees_nothing(repository):
    deep = below(repository, "src/deep")
    assert deep.json("init")["store"] == str(repository.folder)
    assert [deep.store("Deck limit")] == list(repository.items())
    assert git(repository.root, "status", "--porcelain", "--untracked-files=all") == ""


def test_here_gives_a_subfolder_its_own_store(repository):
    repository.run("init")
    inner = below(repository, "service")
    inner.run("init", "--here")
    inner.store("Deck limit")
    assert repository.items() == {}


def test_a_repository_inside_another_project_gets_its_own_store(knowl):
    inner = below(knowl, "vendored")
    git(inner.root, "init")
    assert inner.json("init")["store"] == str(inner.folder)


@pytest.mark.parametrize("place", ["../elsewhere", "trees/inside"])
def test_worktrees_share_one_store(repository, place):
    git(repository.root, "worktree", "add", place)
    worktree = Machine((repository.root / place).resolve())
    assert worktree.json("init")["store"] == str(repository.folder)
    assert [below(worktree, "only/here").store("Deck limit")] == list(repository.items())
    assert not (worktree.root / ".knowl").exists()


def test_knowl_dir_overrides_the_search(knowl, tmp_path, monkeypatch):
    knowl.store("In the project")
    monkeypatch.setenv("KNOWL_DIR", str(tmp_path / "elsewhere"))
    assert "KNOWL_DIR" in knowl.run("list", code=1).err
    assert [knowl.json("init")["created"] for _ in range(2)] == [True, False]
    assert [knowl.store("Elsewhere")] == list(knowl.items())


def test_init_does_not_take_over_a_folder_of_other_files(repository, monkeypatch):
    (repository.root / ".gitignore").write_text("node_modules\n")
    monkeypatch.setenv("KNOWL_DIR", str(repository.root))
    assert "holds other files" in repository.run("init", code=1).err
    assert sorted(path.name for path in repository.root.iterdir()) == [".git", ".gitignore"]
    assert (repository.root / ".gitignore").read_text() == "node_modules\n"


def test_init_beside_knowls_database_says_how_to_bring_it_over_and_leaves_it_alone(repository):
    theirs = below(repository, ".knowl").root
    files = {"knowl.db": b"SQLite format 3\0", "config.json": b"{}"}
    for name, data in files.items():
        (theirs / name).write_bytes(data)
    said = repository.run("init").out
    repository.store("Deck limit")
    assert all(words in said for words in ("knowl.db", "knowl import"))
    assert {path.name: path.read_bytes() for path in theirs.iterdir() if path.name != "vcs"} == files


def test_a_project_can_move_and_be_reached_with_dash_c(knowl, tmp_path):
    stored = knowl.store("Deck limit")
    shutil.move(knowl.root, tmp_path / "moved")
    assert [item["id"] for item in Machine(tmp_path).json("-C", "moved", "list")] == [stored]


def test_a_store_that_lost_its_pointer_is_not_replaced_by_an_empty_one(knowl):
    (knowl.folder / "store.json").unlink()
    for command in ("list", "init"):
        assert "store.json" in knowl.run(command, code=1).err


def test_a_store_kept_elsewhere_stays_with_its_project(machine, tmp_path, monkeypatch):
    plain = machine("plain")
    plain.store("In its own folder")
    monkeypatch.setenv("KNOWL_DIR", str(tmp_path / "store"))
    project, other = machine("project"), machine("other", init=False)
    project.run("config", "set", "guidance.path", "AGENTS.md")
    item = other.store("Deck limit", category="constraint")
    assert "Deck limit" in (project.root / "AGENTS.md").read_text()
    other.run("erase", item, "--confirm")
    assert "Deck limit" not in (project.root / "AGENTS.md").read_text()
    assert list(other.root.iterdir()) == []
    assert other.json("rebuild", "--project", plain.root)["items"] == 1
