"""What differs between systems. None of it needs git, so it all runs on Windows too."""

import errno
import json
import os
import shutil
import subprocess
import sys
import threading
from types import SimpleNamespace

import pytest
from dulwich.repo import Repo

from knowlvcs import Memory, files
from knowlvcs.agents.hosts import launch
from knowlvcs.objects.db.environment import HEADROOM
from knowlvcs.store.local.hook_files import read_lines
from tests.agents.hooking import Session
from tests.citations.code import FARES, write
from tests.support import KNOWL
from tests.team.conftest import settle, titles
from tests.upkeep.traces import places

SECRET = "marmalade-zeppelin"
on_windows = pytest.mark.skipif(os.name != "nt", reason="Only Windows does this.")

# In place of ssh and its host: it serves the repository that is its first argument.
SSH = """
import sys
from dulwich import protocol, repo, server
handler = server.UploadPackHandler if "upload-pack" in sys.argv[-1] else server.ReceivePackHandler
handler.required_capabilities = classmethod(lambda cls: [])
out = open(1, "wb", buffering=0)
wire = protocol.ReceivableProtocol(sys.stdin.buffer.read1, out.write)
handler(server.DictBackend({"/": repo.Repo(sys.argv[1])}), ["/"], wire).handle()
"""


def in_python(script, *arguments, **options):
    return subprocess.Popen([sys.executable, "-c", script, *map(str, arguments)], **options)


def length(knowl):
    (data,) = knowl.folder.glob("db-*/data.mdb")
    return data.stat().st_size


def test_the_database_grows_with_what_it_holds_and_not_with_each_command(knowl):
    for number in range(5):
        knowl.store(f"Ramp {number}")
        knowl.run("list")
    assert length(knowl) < (HEADROOM if os.name == "nt" else 0) + 2**20
    assert knowl.json("gc")["storage"]["bytesFreed"] == 0


def test_processes_that_open_the_database_while_it_grows_cut_nothing_off(knowl):
    grow = """
import os, pathlib, sys
from knowlvcs.objects.db.database import Database
for number in range(8):
    with (database := Database(pathlib.Path(sys.argv[1]))).write() as txn:
        txn.set_value(f"X{sys.argv[2]}{number}".encode(), os.urandom(2**20))
    database.close()
"""
    writers = [in_python(grow, knowl.folder, name) for name in "ab"]
    while any(writer.poll() is None for writer in writers):
        knowl.head()
    assert [writer.returncode for writer in writers] == [0, 0]
    with knowl.open() as project, project.database.read() as txn:
        assert [len(value) for _, value in txn.values(b"X")] == [2**20] * 16


@on_windows
def test_an_erasure_fails_while_a_reader_keeps_the_old_file_and_gc_finishes_it(knowl):
    item = knowl.store("Deploy", f"The word is {SECRET}.")
    with knowl.open() as project, project.read():
        erasing = knowl.spawn("erase", item, "--confirm")
        assert b"Close the programs that have this store open" in erasing.communicate(timeout=120)[1]
        assert erasing.returncode == 1 and places(knowl.root, SECRET) == {"db/data.mdb"}
        assert "cannot be deleted" in knowl.run("gc", "--apply", code=1).err
    knowl.run("gc", "--apply")
    assert places(knowl.root, SECRET) == set()


def test_a_file_is_replaced_though_someone_is_reading_it(tmp_path):
    (path := tmp_path / "settings").write_bytes(b"old")
    threading.Timer(0.2, path.open("rb").close).start()
    files.replace_file(path, b"new")
    assert path.read_bytes() == b"new"


def test_a_folder_goes_with_its_read_only_files(tmp_path):
    write(tmp_path, "cache/objects/ab", "Git makes these read-only.").chmod(0o400)
    files.remove_tree(tmp_path / "cache")
    assert not (tmp_path / "cache").exists()


def test_lines_that_hooks_add_at_once_are_all_kept(tmp_path):
    add = """
import sys
from knowlvcs.store.local.hook_files import append_line
print(flush=True), input()
for number in range(300):
    append_line(sys.argv[1], [sys.argv[2], number])
"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    hooks = [in_python(add, tmp_path / "log", name, **pipes) for name in "abc"]
    for hook in hooks:
        hook.stdout.readline()
    for hook in hooks:
        hook.stdin.write(b"\n")
    assert [hook.wait(120) for hook in hooks] == [0, 0, 0]
    assert len(read_lines(str(tmp_path / "log"))) == 900


def test_a_pipe_gets_utf_8_and_plain_line_feeds(knowl):
    knowl.store("Fähre 渡し船")
    printed = knowl.spawn("list").communicate(timeout=120)[0]
    assert "Fähre 渡し船".encode() in printed and b"\r" not in printed


def test_a_closed_pipe_ends_a_command_and_the_server_quietly(knowl):
    knowl.store("Deck limit", "The deck takes 64 cars. " * 700)
    ping = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "ping"}).encode() + b"\n"
    for command in (["export", "-", "--format", "jsonl"], ["serve"]):
        reader, writer = os.pipe()
        os.close(reader)
        process = knowl.spawn(*command, stdin=subprocess.PIPE, stdout=writer)
        os.close(writer)
        said = process.communicate(ping, timeout=120)[1]
        assert process.returncode == 0 and b"Error" not in said and b"Invalid" not in said


def test_the_null_device_is_no_terminal(knowl):
    editing = knowl.spawn("edit", knowl.store("Deck limit"), stdin=subprocess.DEVNULL)
    assert b"EDITOR" in editing.communicate(timeout=120)[1] and editing.returncode == 1


@on_windows
def test_a_program_in_the_project_is_not_taken_for_git(knowl):
    shutil.copy(sys.executable, knowl.root / "git.exe")
    write(knowl.root, "config", "open('was-run', 'w')")  # Python would take `git config` for this script.
    assert knowl.spawn("decide", "Use SQLite", "One file.").wait(120) == 0
    assert not (knowl.root / "was-run").exists()


def test_a_hook_runs_in_the_systems_shell_from_a_folder_with_a_space(knowl, tmp_path, monkeypatch):
    (folder := tmp_path / "Zoë's tools" if os.name != "nt" else tmp_path / "Program Files").mkdir()
    (shutil.copy if os.name == "nt" else os.symlink)(sys.executable, python := folder / "python.exe")
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(map(os.path.abspath, sys.path)))
    monkeypatch.setattr(launch, "command_here", lambda: [str(python), *KNOWL[1:]])
    knowl.store("Deck limit", category="constraint")
    knowl.run("init", "claude")
    (settings,) = (knowl.root / ".claude").glob("settings*.json")
    line = json.loads(settings.read_text())["hooks"]["SessionStart"][0]["hooks"][0]["command"]
    assert os.name != "nt" or set(line).isdisjoint(
        "\\'\"|&"
    )  # bash, PowerShell and cmd read those differently.
    event = json.dumps(Session(knowl).payload("SessionStart", source="startup")).encode()
    assert b"Deck limit" in subprocess.run(line, shell=True, input=event, capture_output=True).stdout


def test_a_citation_and_a_glob_take_the_systems_paths_and_line_endings(knowl):
    file = write(knowl.root, "src/fares.py", FARES.replace("\n", "\r\n"))
    item = knowl.store("Totals", None, "--cite", f"{file}:6-10")
    knowl.store("Style", None, "--path", "src\\*.py")
    write(knowl.root, "src/fares.py", f"\n\n{FARES}")
    assert [(one["path"], one["state"]) for one in knowl.json("show", item)["citations"]] == [
        ("src/fares.py", "moved")
    ]
    shown = Session(knowl).read(os.path.join("src", "fares.py"))
    assert "Totals" in shown and "Style" in shown
    if os.name == "nt":
        as_in_bash = f"/{file.drive[0].lower()}{file.as_posix()[2:]}"
        assert "Totals" in Session(knowl, "two").shell(f"cat {as_in_bash}")
        assert "does not cite" in knowl.refuse("update", item, "--uncite", "Y:\\fares.py")


@pytest.fixture
def over_ssh(tmp_path, monkeypatch):
    """The address of a git host, for a machine without git, whose ssh command needs its quotes."""
    script = write(tmp_path, "my tools/ssh.py", SSH)
    Repo.init_bare(host := tmp_path / "host.git", mkdir=True).close()
    monkeypatch.setenv("GIT_SSH_COMMAND", f'"{sys.executable}" \'{script}\' "{host}"')
    without_git = [folder for folder in os.get_exec_path() if not shutil.which("git", path=folder)]
    monkeypatch.setenv("PATH", os.pathsep.join(without_git))
    return "git@host.invalid:team/code.git"


def test_a_write_is_sent_in_the_background_through_a_quoted_ssh_command(knowl, machine, over_ssh):
    knowl.run("remote", "add", "origin", over_ssh)
    knowl.run("config", "set", "sync.auto", "true")
    with Memory(knowl.root) as memory:
        memory.store("Deck limit", "The deck takes 64 cars.")
    settle(knowl.folder)
    (mate := machine("mate", init=False)).run("clone", over_ssh, ".")
    assert titles(mate) == ["Deck limit"]


@pytest.mark.parametrize("is_supported", [True, False])
def test_on_macos_a_durable_write_flushes_the_drive_if_the_disk_can(tmp_path, monkeypatch, is_supported):
    """The system's calls are stand-ins, so this shows only which are made."""
    calls = []

    def control(descriptor, command):
        calls.append(command)
        if not is_supported:
            raise OSError(errno.ENOTSUP, "Operation not supported")

    monkeypatch.setattr(files, "sys", SimpleNamespace(platform="darwin"))
    monkeypatch.setattr(os, "fsync", lambda descriptor: calls.append("fsync"))
    monkeypatch.setitem(sys.modules, "fcntl", SimpleNamespace(fcntl=control, F_FULLFSYNC="full"))
    with (tmp_path / "file").open("wb") as file:
        files.sync_file(file.fileno())
    assert calls == (["full"] if is_supported else ["full", "fsync"])
