import pytest

from knowlvcs.app.writing import writing
from knowlvcs.knowledge.edits import edit
from knowlvcs.objects.db.transaction import Transaction


@pytest.fixture(autouse=True)
def fixed_clock(scratch_home, monkeypatch):
    """Later than the dates that these tests take as the past."""
    monkeypatch.setenv("KNOWL_NOW", "2026-12-01T12:00Z")


@pytest.fixture
def pair(machine):
    """`laptop` and its clone `desk`, each the other's origin, and the id of the item that both hold."""
    laptop, desk = machine("laptop"), machine("desk", init=False)
    laptop.run("config", "set", "user.machine", "laptop")
    item = laptop.store("Gate times", "Gates open at 18:00.", "--tag", "gates", now="2026-03-01T09:00Z")
    desk.run("clone", laptop.root, ".")
    desk.run("config", "set", "user.machine", "desk")
    laptop.run("remote", "add", "origin", desk.root)
    return laptop, desk, item


@pytest.fixture
def skill(tmp_path):
    """Makes the skill folder `tides`, holding this text."""

    def make(text):
        folder = tmp_path / "tides"
        folder.mkdir(exist_ok=True)
        (folder / "SKILL.md").write_text(text)
        return folder

    return make


@pytest.fixture
def lengthen():
    """Adds many commits that edit one item, in one quick write."""

    def add(knowl, item, commits):
        with knowl.open() as project, writing(project, "update") as write:
            for number in range(commits):
                found = write.find(item)
                edited = edit(found.record, {"content": f"Edit {number}."}, write.stamp(found.record))
                write.stage(found.history, found.key, found.record, edited)
                write.commit_staged()

    return add


@pytest.fixture
def reads(monkeypatch):
    """Runs a command, and returns how many times it read an object."""

    def count(knowl, *arguments):
        calls = []
        with monkeypatch.context() as patch:
            for name in ("get", "raw"):
                real = getattr(Transaction, name)
                patch.setattr(
                    Transaction, name, lambda txn, oid, real=real: calls.append(oid) or real(txn, oid)
                )
            knowl.run(*arguments)
        return len(calls)

    return count
