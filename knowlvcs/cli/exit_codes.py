"""How a command ends: one message for whatever went wrong, and an exit code."""

import errno
import os
import sys
from collections.abc import Callable
from contextlib import redirect_stderr, suppress
from pathlib import Path
from typing import Any, TextIO, cast

from knowlvcs.cli import crashes
from knowlvcs.cli.render import terminal
from knowlvcs.errors import KnowlError

_INTERRUPTED = 130

_NEXT_STEPS = {
    errno.ENOSPC: "Free some space and try again.",
    errno.EDQUOT: "Free some space, or raise your quota, and try again.",
    errno.EFBIG: "Raise the limit on a file's size (`ulimit -f`), or use another disk.",
    errno.ENOENT: "Check the path.",
    errno.ENOTDIR: "Check the path: a part of it is a file, where a folder is needed.",
    errno.EISDIR: "Name a file.",
    errno.EEXIST: "Move that out of the way, or choose another name.",
    errno.ELOOP: "Check the symbolic links in the path.",
    errno.ENAMETOOLONG: "Use a shorter name.",
    errno.EACCES: "Check its owner and permissions, and those of its folder.",
    errno.EPERM: "Check its owner and permissions, and those of its folder.",
    errno.EROFS: "Use a disk that can be written to.",
    errno.EMFILE: "Raise the limit on open files (`ulimit -n`).",
    errno.ENOLCK: "Keep the store on a local disk: KNOWL_DIR says where.",
    errno.EIO: "Check the disk, and then run `knowl audit`.",
}


class _BestEffortStderr:
    """Ignores failed writes, since a warning that cannot be shown must not stop the work it is about."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        with suppress(OSError):
            self._stream.write(text)
        return len(text)

    def flush(self) -> None:
        with suppress(OSError):
            self._stream.flush()

    def flush_or_discard(self) -> None:
        """Drop what cannot be written. Python would otherwise fail on it at exit, and change the exit code."""
        try:
            self._stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), self._stream.fileno())

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


def _prepare_process() -> None:
    # A store's file could get a closed stream's descriptor, and output would then overwrite it.
    for number, name in enumerate(("stdin", "stdout", "stderr")):
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, "w" if number else "r", encoding="utf-8"))  # noqa: SIM115
    # A umask may shut others out, but we must be able to read back what we write.
    os.umask(os.umask(0o077) & 0o077)


def _describe(error: OSError) -> str:
    # When a rename fails, the first name is a temporary file of ours, so the second is shown.
    name = error.filename2 or error.filename
    place = f"{os.fsdecode(name)}: " if isinstance(name, str | bytes | Path) else ""
    step = _NEXT_STEPS.get(error.errno or 0, "Try again. If it recurs, run `knowl doctor`.")
    return f"{place}{error.strerror or error}.\n{step}"


def _run(command: Callable[[], object]) -> int:
    try:
        try:
            command()
        finally:
            terminal.progress.clear()
            with suppress(BrokenPipeError):  # A reader that has left does not turn a failure into success.
                sys.stdout.flush()
    except SystemExit as ending:
        return int(ending.code or 0)
    except BrokenPipeError:
        return 0
    except KnowlError as error:
        terminal.warn(f"knowl: {error.cause}" + (f"\n{error.hint}" if error.hint else ""))
    except OSError as error:
        terminal.warn(f"knowl: {_describe(error)}")
    except MemoryError:
        terminal.warn("knowl: There is not enough memory for this.\nFree some, or raise `ulimit -v`.")
    except Exception as error:
        if os.environ.get("KNOWL_DEBUG"):
            raise
        terminal.warn(
            f"knowl: An unexpected error: {error!r}\n"
            "Run `knowl doctor`. If it finds nothing, this is a bug, and KNOWL_DEBUG=1 shows where."
        )
    return 1


def exit_code_of(command: Callable[[], object]) -> int:
    try:
        _prepare_process()
        errors = _BestEffortStderr(sys.stderr)
        try:
            with redirect_stderr(cast(TextIO, errors)), crashes.explained():
                return _run(command)
        finally:
            errors.flush_or_discard()
    except KeyboardInterrupt:
        return _INTERRUPTED
