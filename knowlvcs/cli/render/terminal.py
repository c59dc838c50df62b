"""Writing to a terminal or a pipe: safe text, colour, JSON, the pager and the progress bar."""

import os
import re
import shutil
import sys
import time
from collections.abc import Iterable
from contextlib import suppress
from itertools import chain, islice
from typing import Any

import msgspec

from knowlvcs.app.terms import codec
from knowlvcs.plurals import plural
from knowlvcs.results import to_json
from knowlvcs.windows import text_writer

_STYLES = {"bold": 1, "dim": 2, "reverse": 7, "red": 31, "green": 32, "yellow": 33, "magenta": 35, "cyan": 36}
# Controls, which a terminal would obey; overrides of text direction; and what cannot be encoded.
_UNSAFE = "[\x00-\x08\x0a-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]"


def is_terminal() -> bool:
    return sys.stdout.isatty()


def safe(text: object) -> str:
    """Stored text as one line, with every character that a terminal would obey escaped."""
    line = str(text)
    if line.isprintable():
        return line
    return re.sub(_UNSAFE, lambda found: found[0].encode("unicode_escape").decode(), line)


def safe_lines(text: str) -> list[str]:
    return [safe(line) for line in text.replace("\r\n", "\n").split("\n")]


def paint(text: str, *styles: str) -> str:
    has_colour = is_terminal() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    if not (text and styles and has_colour):
        return text
    return f"\x1b[{';'.join(str(_STYLES[style]) for style in styles)}m{text}\x1b[0m"


def fit(text: str, used: int) -> str:
    """Cut plain text to what is left of a terminal's line. A pipe gets all of it."""
    room = max(10, shutil.get_terminal_size().columns - used)
    if not is_terminal() or 2 * len(text) <= room:
        return text
    from rich.cells import cell_len, set_cell_size

    return text if cell_len(text) <= room else set_cell_size(text, room - 1).rstrip() + "…"


def id_label(name: str) -> str:
    return paint(safe(name), "yellow")


def commit_label(commit: str) -> str:
    return paint(commit[:12], "yellow")


def size(count: int) -> str:
    if count < 10_000:
        return plural(count, "byte")
    return f"{count / 1e3:,.0f} kB" if count < 1e6 else f"{count / 1e6:,.1f} MB"


def when(stamp: str) -> str:
    return f"{stamp[:10]} {stamp[11:16]}"


def say(line: str) -> None:
    progress.clear()
    sys.stdout.write(line + "\n")


def warn(message: str) -> None:
    progress.clear()
    sys.stderr.write("\n".join(safe_lines(message)) + "\n")
    sys.stderr.flush()


def confirm(question: str) -> bool:
    progress.clear()
    sys.stderr.write("\n".join(safe_lines(question)) + " [y/N] ")
    sys.stderr.flush()
    if not (answer := sys.stdin.readline()).endswith("\n"):  # Ctrl-D leaves the cursor on the question.
        warn("")
    return answer.strip().lower() in ("y", "yes")


def write_bytes(data: bytes) -> None:
    sys.stdout.flush()
    sys.stdout.buffer.write(data)


def _json_bytes(value: Any) -> bytes:
    data = codec.compact(value)
    if not is_terminal():
        return data
    with suppress(msgspec.DecodeError):  # msgspec cannot indent JSON that holds a lone surrogate.
        data = msgspec.json.format(data)
    return re.sub(
        _UNSAFE, lambda found: "\n" if found[0] == "\n" else f"\\u{ord(found[0]):04x}", data.decode()
    ).encode()


def print_json(value: Any) -> None:
    """Print one JSON value in UTF-8, whatever the locale."""
    progress.clear()
    write_bytes(_json_bytes(value) + b"\n")


def print_json_array(values: Iterable[Any]) -> None:
    progress.clear()
    opening = b"["
    for value in values:
        write_bytes(opening + _json_bytes(to_json(value)))
        opening = b",\n"
    write_bytes(b"[]\n" if opening == b"[" else b"]\n")


def _pager() -> str | None:
    """The pager's command line, or None if its program is missing, since the output would then be lost."""
    command = os.environ.get("KNOWL_PAGER", os.environ.get("PAGER", "less")).strip()
    program = re.match(r"[\w./-]+(?=\s|$)", command)  # A command of any other form is left to the shell.
    return command if command and (not program or shutil.which(program[0])) else None


def page(lines: Iterable[str]) -> None:
    """Print lines as they come, through a pager if they overflow a terminal."""
    rest = iter(lines)
    height = shutil.get_terminal_size().lines
    first = list(islice(rest, height)) if is_terminal() else []
    if len(first) < height or not is_terminal() or not (command := _pager()):
        for line in chain(first, rest):
            say(line)
        return
    import signal
    import subprocess

    progress.clear()
    sys.stdout.flush()
    pager = subprocess.Popen(command, shell=True, stdin=subprocess.PIPE, env={"LESS": "FRX", **os.environ})
    assert pager.stdin is not None
    # Ctrl-C is the pager's to handle. Leaving before it does would wreck the terminal.
    handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        pipe = text_writer(pager.stdin.fileno(), sys.stdout.encoding, "backslashreplace")
        with suppress(BrokenPipeError), pager.stdin, pipe:
            for line in chain(first, rest):
                pipe.write(line + "\n")
                pipe.flush()
    finally:
        pager.wait()
        signal.signal(signal.SIGINT, handler)


class _Progress:
    """A bar on stderr, once the command has run for a second."""

    _WIDTH = 20

    def __init__(self) -> None:
        self._next_draw = time.monotonic() + 1
        self._frame = 0
        self._shown = False

    def __call__(self, task: str, done: int, total: int | None) -> None:
        if (now := time.monotonic()) < self._next_draw:
            return
        self._next_draw, self._frame, self._shown = now + 0.1, self._frame + 1, True
        if total:
            bar = "#" * (self._WIDTH * min(done, total) // total)
        else:
            bar = " " * abs(self._frame % (2 * self._WIDTH - 6) - self._WIDTH + 3) + "###"
        line = f"[{bar:<{self._WIDTH}}] {task}: {done:,}"
        sys.stderr.write(f"\r{line[: shutil.get_terminal_size().columns - 1]}\x1b[K")
        sys.stderr.flush()

    def clear(self) -> None:
        if self._shown:
            self._shown = False
            sys.stderr.write("\r\x1b[K")
            sys.stderr.flush()


progress = _Progress()
