"""A child process that takes a reader's slot for a parent whose PID is taken.

LMDB knows a reader by its PID, and turns away a second process with the same one, as two containers
often have. That process reads without LMDB's locks. Its child has another PID, and keeps an ordinary
read transaction open meanwhile, so that no writer of any release reuses the pages.
"""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import lmdb

# It reads until its stdin closes, which also happens when the parent is killed.
_PROGRAM = """
import lmdb, os, sys
try:
    with lmdb.open(os.fsencode(sys.argv[1]), readonly=True, lib_version=0) as opened, opened.begin():
        os.write(1, b"held")
        os.read(0, 1)
except (lmdb.LockError, lmdb.MapResizedError):
    os.write(1, b"next")
"""
_TRIES = 1024


@contextmanager
def holding_pages(data: Path) -> Iterator[None]:
    """Keep the pages of the file's latest commit, and of all later ones, from being reused."""
    for _ in range(_TRIES):  # The child's PID can be taken too, and the next child gets another.
        with subprocess.Popen(
            [sys.executable, "-P", "-c", _PROGRAM, data.parent],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,  # Ctrl-C is for the parent, which may go on reading.
        ) as child:
            assert child.stdout
            answer = child.stdout.read(4)
            # Nobody writes again to a file that a compaction has removed.
            if answer == b"held" or not data.exists():
                yield
                return
        if answer != b"next":
            break
    raise lmdb.Error("a process with this one's PID is using it, and no child process could stand in")
