"""One store, used by processes that share a PID, or whose user has no home."""

import json
import os
import subprocess
import sys
from contextlib import ExitStack

import pytest

from tests.support import KNOWL, RICH

OWN_PIDS = ["unshare", "--pid", "--fork", "--kill-child"]
NAMELESS = ["unshare", "--user", "--map-user=54321"]

# It holds one snapshot from its first line of output until stdin closes, and then reads all of it again.
_READER = """
import sys
from pathlib import Path
from knowlvcs.store.project import Project
with Project.open(Path.cwd()) as project, project.database.read() as txn:
    before = [(bytes(key), bytes(value)) for key, value in txn.stored(b"")]
    print("reading", flush=True)
    sys.stdin.read()
    assert [(bytes(key), bytes(value)) for key, value in txn.stored(b"")] == before
"""
_WRITER = """
import knowlvcs
with knowlvcs.Memory() as memory:
    item = memory.store("Counter", "0")
    for number in range(1, 30):
        memory.update(item.id, content=str(number))
"""


def needs(prefix):
    if sys.platform != "linux" or subprocess.run([*prefix, "true"], capture_output=True).returncode:
        pytest.skip("This user cannot make such a namespace.")


def run(knowl, prefix, *command, code=0, **options):
    done = subprocess.run(
        [*prefix, *map(str, command)], cwd=knowl.root, capture_output=True, text=True, **options
    )
    assert done.returncode == code and "Traceback" not in done.stderr, done.stderr
    return done


@pytest.fixture
def reader(knowl):
    """Starts a reader that is PID 1 of its own namespace."""
    needs(OWN_PIDS)
    knowl.run("import", RICH)

    def start():
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        process = subprocess.Popen([*OWN_PIDS, sys.executable, "-c", _READER], cwd=knowl.root, **pipes)
        assert running.enter_context(process).stdout.readline() == b"reading\n"
        return process

    with ExitStack() as running:
        yield start


def finish(process):
    process.stdin.close()
    assert process.wait() == 0


def test_a_process_whose_pid_is_taken_reads_writes_and_erases(knowl, reader):
    first = reader()
    stored = run(knowl, OWN_PIDS, *KNOWL, "decide", "Deck limit", "Sixty-four.", "--json")
    item = json.loads(stored.stdout)["id"]
    assert item in run(knowl, OWN_PIDS, *KNOWL, "query", "deck limit").stdout and item in knowl.items()
    run(knowl, OWN_PIDS, *KNOWL, "erase", item, "--confirm")
    assert item not in knowl.items() and knowl.json("audit")["ok"]
    finish(first)


def test_readers_with_one_pid_each_keep_their_pages(knowl, reader):
    first, second, third = reader(), reader(), reader()
    run(knowl, OWN_PIDS, *KNOWL, "list")
    run(knowl, [], sys.executable, "-c", _WRITER)
    finish(first)
    finish(second)
    for prefix in ([], OWN_PIDS):
        run(knowl, prefix, sys.executable, "-c", _WRITER)
    finish(third)
    assert knowl.json("audit")["ok"]


def test_no_write_is_lost_among_writers_with_one_pid(knowl):
    needs(OWN_PIDS)
    script = "import knowlvcs, sys; m = knowlvcs.Memory(); [m.store(sys.argv[1], f'{sys.argv[1]} {n}') for n in range(8)]"
    writers = [
        subprocess.Popen([*prefix, sys.executable, "-c", script, f"Writer {number}"], cwd=knowl.root)
        for number, prefix in enumerate([OWN_PIDS] * 4 + [[]])
    ]
    assert [writer.wait() for writer in writers] == [0] * 5
    assert len(knowl.items()) == 40 and knowl.json("audit")["ok"]


@pytest.fixture
def homeless(knowl):
    needs(NAMELESS)
    kept = {name: value for name, value in os.environ.items() if "HOME" not in name and "USER" not in name}
    kept.pop("LOGNAME", None)
    yield lambda *command, **options: run(knowl, NAMELESS, *KNOWL, *command, env=kept, input="", **options)
    assert not list(knowl.root.rglob("~"))


def test_commands_work_for_a_user_with_no_home(knowl, homeless):
    for command in (
        "store Text. --title Deck --category fact",
        *("query deck", "status", "doctor", "rebuild", "serve", "gc --apply", "vectors status"),
        *("init claude", "diagnose-startup --clear"),
    ):
        assert "home" not in homeless(*command.split()).stderr
    report = json.loads(homeless("diagnose-startup", "--json").stdout)
    assert report["file"] is None and "KNOWL_HOME" in report["advice"][0]
    assert len(knowl.items()) == 1


def test_what_needs_a_home_says_so(knowl, homeless):
    for key in ("vault.path", "guidance.path", "search.vector.model"):
        assert "Set HOME" in homeless("config", "set", key, "~/notes", code=1).stderr
    assert "Set HOME" in homeless("remote", "add", "origin", "~/hub", code=1).stderr
    assert "no home folder" in homeless("vectors", "download", code=1).stderr
    knowl.run("config", "set", "vault.path", "~/notes")
    assert "Set HOME" in homeless("decide", "Deck", "Text.").stderr
