"""A git host with some code on it, and people who clone that."""

import time
from dataclasses import dataclass
from pathlib import Path

import pytest

from knowlvcs.app.team.auto_sync import DUE_FILE
from knowlvcs.app.team.background import LOCK_FILE
from knowlvcs.locks import locked
from tests.support import Machine, git


def settle(folder):
    """Wait until no automatic sync is due or under way."""
    deadline = time.monotonic() + 60
    while (folder / DUE_FILE).exists():
        assert time.monotonic() < deadline
        time.sleep(0.05)
    if (folder / LOCK_FILE).exists():
        with locked(folder / LOCK_FILE):
            pass


def titles(machine):
    return sorted(item["title"] for item in machine.items().values())


def commit_and_push(machine, *words):
    git(machine.root, "add", "--all")
    git(machine.root, "commit", "-m", "A change")
    git(machine.root, "push", "origin", *(words or ["HEAD"]))


@dataclass
class Host:
    path: Path

    def clone(self, name, *options):
        git(self.path.parent, "clone", *options, self.path.as_uri(), name)
        return Machine(self.path.parent / name)

    def pushes(self):
        refs = git(self.path, "for-each-ref", "--format=%(refname)", "refs/knowl")
        return int(git(self.path, "rev-list", "--count", refs)) if refs else 0

    def titles(self):
        folder = self.path.parent / f"look-{time.monotonic_ns()}"
        Machine(self.path.parent).run("clone", self.path, folder)
        return titles(Machine(folder))


@pytest.fixture
def host(tmp_path):
    git(tmp_path, "init", "--bare", "code.git")
    first = (made := Host(tmp_path / "code.git")).clone("first")
    (first.root / "src").mkdir()
    (first.root / "src" / "ferry.py").write_text("CARS = 64\n")
    commit_and_push(first)
    yield made
    for folder in tmp_path.glob("*/.knowl/vcs"):
        settle(folder)


@pytest.fixture
def founder(host):
    """They have shared one item, and knowl.toml is on the default branch."""
    founder = host.clone("founder")
    founder.run("init")
    founder.store("Deck limit")
    founder.run("init", "--team")
    founder.run("sync")
    commit_and_push(founder)
    return founder
