"""Paths that are typed as on Windows, on a system where a backslash is part of a name."""

import os

import pytest

from knowlvcs import Memory
from knowlvcs.errors import InvalidInputError
from knowlvcs.paths import typed_address

pytestmark = pytest.mark.skipif(os.name == "nt", reason="Windows reads these paths itself.")


def test_a_relative_path_gets_slashes_in_every_command(knowl):
    item = knowl.store("Deck limit", category="constraint")
    (knowl.root / "out/skill").mkdir(parents=True)
    (knowl.root / "out/skill/SKILL.md").write_text("Steps.")
    for command in (
        r"config set vault.path docs\memory",
        r"config set guidance.path docs\AGENTS.md",
        r"export out\m.knowl",
        r"import .\out\m.knowl",
        r"bundle show out\m.knowl",
        r"snapshot create s --file out\s.knowl",
        r"snapshot restore out\s.knowl --confirm",
        r"skill add out\skill",
        r"clone out\m.knowl out\copy",
        r"remote add copy out\copy",
        r"push out\copy",
        r"rebuild --project out\copy",
    ):
        knowl.run(*command.split())
    assert item in knowl.run("-C", r"out\copy", "list", "--json").out
    assert knowl.json("config", "get", "vault.path") == "docs/memory"
    assert knowl.json("remote", "list")[0]["url"] == str(knowl.root / "out/copy")
    assert "Deck limit" in (knowl.root / "docs/AGENTS.md").read_text()
    assert not list(knowl.root.rglob("*\\*"))


def test_the_python_api_reads_paths_in_the_same_way(knowl, monkeypatch):
    monkeypatch.chdir(knowl.root)
    item = knowl.store("Deck limit")
    with Memory.clone(".", r"out\copy") as copy:
        copy.export_file(r"out\m.knowl")
        with pytest.raises(InvalidInputError, match="Windows drive"):
            copy.export_file(r"C:\out\m.knowl")
    with Memory.init(r"out\new") as new:
        new.import_file(r"out\m.knowl")
        new.push(r"out\copy")
        assert new.get(item).title == "Deck limit"
    assert not list(knowl.root.rglob("*\\*"))


def test_a_model_folder_does_not_become_the_name_of_a_hub_model(knowl):
    assert knowl.json("config", "set", "search.vector.model", r"models\mini")["value"] == "./models/mini"


@pytest.mark.parametrize("path", [r"C:\out\m.knowl", r"\\server\share\m.knowl"])
@pytest.mark.parametrize(
    "command",
    [
        *(
            "export {}",
            "import {}",
            "clone {} copy",
            "clone . {}",
            "remote add far {}",
            "pull {}",
            "-C {} list",
        ),
        *("snapshot create --file {}", "snapshot restore {}", "skill add {}", "rebuild --project {}"),
        *(f"config set {key} {{}}" for key in ("vault.path", "guidance.path", "search.vector.model")),
    ],
)
def test_a_drive_or_a_share_is_refused(knowl, command, path):
    assert "Windows drive or share" in knowl.refuse(*command.format(path).split())
    assert os.listdir(knowl.root) == [".knowl"]


def test_a_name_that_exists_or_a_setting_that_is_stored_keeps_its_backslash(knowl):
    with knowl.open() as project:
        project.config.set("vault.path", r"docs\memory")
    knowl.store("Deck limit")
    assert (knowl.root / r"docs\memory/README.md").exists()
    knowl.run("export", r"docs\memory/fact\m.knowl")
    (knowl.root / r"docs\memory/fact/m.knowl").rename(knowl.root / r"C:\m.knowl")
    knowl.run("import", r"C:\m.knowl")


@pytest.mark.parametrize("url", [r"https://CORP\me@host.example/r.git", r"host:dir\repo", "c:/srv/repo"])
def test_a_url_stays_as_typed(url):
    assert typed_address(url) == url
