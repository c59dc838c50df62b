"""A clone that fails takes back its own work, and nothing else."""

import pytest

from knowlvcs.app.exchange.cloning import clone
from knowlvcs.errors import InvalidInputError
from knowlvcs.store.host import Host
from knowlvcs.store.project import Project


def all_in(folder):
    return {path: (path.stat().st_mode, path.is_file() and path.read_bytes()) for path in folder.rglob("*")}


@pytest.mark.parametrize("source", ["nowhere", "broken.knowl"])
@pytest.mark.parametrize("held", [[], ["notes.txt", ".gitignore", "remotes.json", "skills/mine.md"]])
def test_it_leaves_the_folder_as_it_was(machine, source, held):
    here = machine("here", init=False)
    (here.root / "broken.knowl").write_text("No bundle.")
    for name in held:
        (path := here.root / "new/b/.knowl/vcs" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text("{}")
    before = all_in(here.root)
    here.run("clone", source, "new/b", code=1)
    assert all_in(here.root) == before


def test_a_file_that_came_while_it_ran_is_kept(knowl, tmp_path):
    def interrupt():
        (tmp_path / "new/notes.txt").write_text("Mine.")
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        clone(str(knowl.root), tmp_path / "new", Host(clock=interrupt))
    assert [path.name for path in (tmp_path / "new").iterdir()] == ["notes.txt"]


def test_a_store_that_another_process_made_first_is_kept(knowl, machine, monkeypatch):
    rival, create = machine("new", init=False), Project.create

    def second(project):
        assert rival.spawn("init", "--here").wait() == 0
        return create(project)

    monkeypatch.setattr(Project, "create", second)
    with pytest.raises(InvalidInputError, match="already has"):
        clone(str(knowl.root), rival.root)
    assert rival.json("audit")["ok"]
