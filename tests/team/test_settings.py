"""knowl.toml: what it may hold, and which copy counts."""

import pytest

from tests.support import git
from tests.team.conftest import commit_and_push


def write(machine, text, encoding="utf-8"):
    (machine.root / "knowl.toml").write_bytes(text.encode(encoding))


def test_an_own_change_holds_at_once_and_until_the_team_changes_that_key(host, founder):
    mate = host.clone("mate")
    mate.run("init")
    founder.run("config", "set", "sync.ref", "memory", "--team")
    assert founder.json("config", "get", "sync.ref") == "memory"
    commit_and_push(founder, "HEAD:refs/heads/proposal")
    git(mate.root, "pull", "origin", "proposal")
    assert mate.json("config", "get", "sync.ref") is None
    mate.run("config", "set", "sync.ref", "agreed", "--team")
    commit_and_push(mate)
    git(founder.root, "fetch")
    assert founder.json("config", "get", "sync.ref") == "agreed"


def test_a_local_setting_overrides_the_teams(founder):
    founder.run("config", "set", "sync.auto", "off")
    assert "autoSync" not in founder.json("status")
    assert "overrides" in founder.run("config", "set", "sync.auto", "on", "--team").err
    founder.run("config", "reset", "sync.auto")
    assert "sync.auto = true  (team)" in founder.run("config", "list").out


def test_setting_keeps_the_rest_of_the_file(knowl):
    write(knowl, text := "# Ours\r\nsync.auto = false # For now\r\n\r\n[later]\r\nkey = 1\r\n")
    knowl.run("config", "set", "guidance.path", "AGENTS.md", "--team")
    assert (knowl.root / "knowl.toml").read_bytes().decode().startswith(text)
    knowl.store("Deck limit", category="constraint")
    assert "Deck limit" in (knowl.root / "AGENTS.md").read_text()
    knowl.run("config", "reset", "guidance.path", "--team")
    assert knowl.json("config", "get", "guidance.path") is None


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_an_unknown_or_personal_key_is_a_warning(knowl, encoding):
    write(
        knowl, "[later]\nkey = 1\n[security]\nrejectSecrets = false\n[guidance]\nmaxBytes = 900\n", encoding
    )
    for command in ("init", "status"):
        said = knowl.run(command).err
        assert "later.key" in said and "security.rejectSecrets" in said
    settings = knowl.json("config", "list")
    assert settings["security.rejectSecrets"] is True and settings["guidance.maxBytes"] == 900
    assert "each machine" in knowl.refuse("config", "set", "user.name", "Ada", "--team")


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("[sync]\n\nauto = yes\n", "line 3: invalid value"),
        ('[sync]\nref = "open', "line 2"),
        ("[sync]\n<<<<<<< HEAD\nauto = true\n=======\nauto = false\n>>>>>>> other\n", "line 2: a merge"),
    ],
)
def test_a_file_that_does_not_parse_names_the_line(machine, text, said):
    project = machine("project", init=False)
    write(project, text)
    assert f"knowl.toml, {said}" in project.run("init", code=1).err and not project.folder.exists()
    write(project, "")
    project.run("init")
    project.store("Before")
    write(project, text)
    assert said in project.refuse("status") and said in project.run("doctor", code=1).out
    stored = project.run("store", "Still kept.", "--title", "During", "--category", "fact")
    assert said in stored.err and len(project.items()) == 2


@pytest.mark.parametrize(
    ("key", "value"),
    [
        *(("sync.remote", url) for url in ("ext::sh -c id", "s3::bucket", "/srv/x.git", "../x", "file:///x")),
        *(("sync.remote", url) for url in ("hg://host/x", "https://user:word@host.invalid/x", "-oProxy=x:y")),
        *(("vault.path", path) for path in ("../out", "/tmp/out", "~/out", ".git/hooks", "link/pages", ".")),
        *(("guidance.path", path) for path in (".bashrc", "run.md", "link/A.md")),
    ],
)
def test_the_file_names_no_command_and_no_path_outside(knowl, tmp_path, key, value):
    (knowl.root / "link").symlink_to(tmp_path)
    (knowl.root / "run.md").symlink_to("run.sh")
    knowl.refuse("config", "set", "--team", key, "--", value)
    assert not (knowl.root / "knowl.toml").exists()
    write(knowl, f'{key} = "{value}"\n')
    assert f"In knowl.toml, {key}" in knowl.refuse("config", "get", key)
