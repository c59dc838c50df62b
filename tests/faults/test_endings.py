"""Closed pipes, a long wait for the lock, and a Python without the modules of POSIX."""

import os
import signal
import subprocess
import sys

import pytest

from knowlvcs import locks
from tests.faults.processes import Forked, assert_clean_refusal, forked
from tests.support import KNOWL


@pytest.fixture
def closed_pipe():
    reader, writer = os.pipe()
    os.close(reader)
    yield writer
    os.close(writer)


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(locks, "_PATIENCE_SECONDS", 0.01)


def titles(knowl):
    return [item["title"] for item in knowl.items().values()]


@pytest.mark.parametrize("interrupted", [True, False])
def test_a_long_wait_for_the_lock_says_so_and_can_be_interrupted(knowl, interrupted):
    with knowl.open() as project, project.database.write_lock():
        waiting = knowl.spawn(
            "decide", "T", "C", preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
        )
        assert b"Waiting for another knowl process" in waiting.stderr.readline()
        assert titles(knowl) == []
        if interrupted:
            waiting.send_signal(signal.SIGINT)
            waiting.wait(120)
    assert waiting.communicate(timeout=120)[1] == b""
    assert (waiting.returncode, titles(knowl)) == ((130, []) if interrupted else (0, ["T"]))


def test_a_warning_that_nobody_reads_does_not_cancel_the_write(knowl, closed_pipe, impatient):
    def wait_with_no_stderr():
        os.dup2(closed_pipe, 2)
        answers = iter([False] * 30)
        locks.try_lock = lambda _: next(answers, True)

    assert forked(knowl.root, "decide", "T", "C", prepare=wait_with_no_stderr).code == 0
    assert titles(knowl) == ["T"]


def test_a_closed_pipe_changes_neither_the_work_nor_the_exit_code(knowl, closed_pipe):
    def end(*arguments):
        return knowl.spawn(*arguments, stdout=closed_pipe, stderr=closed_pipe, env=buffered).wait(120)

    buffered = {name: value for name, value in os.environ.items() if name != "PYTHONUNBUFFERED"}
    (knowl.folder / ".gitignore").unlink()
    assert [end("decide", "T", "C"), end("show", "absent"), end("doctor")] == [0, 1, 1]
    assert titles(knowl) == ["T"]


@pytest.mark.parametrize("command", ["list", "log -p", "query tide", "export - --format bundle", "audit"])
def test_a_closed_pipe_is_met_in_silence(laptop, closed_pipe, command):
    done = Forked(laptop.root, *command.split(), prepare=lambda: os.dup2(closed_pipe, 1)).finish()
    assert (done.code, done.err) == (0, "")


def test_a_command_works_with_all_its_streams_closed(knowl):
    done = subprocess.run(["sh", "-c", '"$@" <&- >&- 2>&-', "sh", *KNOWL, "decide", "T", "C"], cwd=knowl.root)
    assert (done.returncode, titles(knowl)) == (0, ["T"])


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="there is no device that is always full")
def test_output_that_cannot_be_written_is_a_failure(laptop):
    done = forked(laptop.root, "list", prepare=lambda: os.dup2(os.open("/dev/full", os.O_WRONLY), 1))
    assert_clean_refusal(done, "Free some space")


WITHOUT_POSIX = """
import importlib, os, pkgutil, signal, sys

for name in "fcntl termios tty pty pwd grp resource syslog readline".split():
    sys.modules[name] = None
for name in '''fork getuid geteuid getgid killpg setsid pread pwrite posix_fallocate fchmod mkfifo
        statvfs O_TMPFILE O_NOFOLLOW O_NONBLOCK O_DIRECTORY O_CLOEXEC'''.split():
    vars(os).pop(name, None)
for name in "SIGBUS SIGKILL SIGPIPE SIGHUP SIGALRM SIGQUIT SIGUSR1 SIGWINCH alarm setitimer".split():
    vars(signal).pop(name, None)

import knowlvcs

for module in pkgutil.walk_packages(knowlvcs.__path__, "knowlvcs."):
    if module.name != "knowlvcs.__main__":
        importlib.import_module(module.name)
        print(module.name)
sys.exit(knowlvcs.cli.main.run(["--version"]))
"""


def test_nothing_that_only_posix_has_is_needed_at_import():
    # The standard library and our dependencies choose by platform, and still see this one.
    script = f"import asyncio, mcp, shutil, subprocess, uuid\n{WITHOUT_POSIX}"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert {"knowlvcs.locks", "knowlvcs.checkout.git_process"} <= set(done.stdout.split())
