"""The process behind `knowl` and `python -m knowlvcs`."""

import gc
import io
import os
import sys
from contextlib import suppress


def _run() -> int:
    # Imports and bulk work make many objects and few cycles, so looking for those can wait.
    gc.set_threshold(100_000)
    from knowlvcs.cli.main import run

    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    code = run(sys.argv[1:])
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError, ValueError):
            stream.flush()
    return code


def main() -> None:
    # A command closes its own files. Python's own shutdown would make a short command a tenth slower.
    try:
        os._exit(_run())
    except KeyboardInterrupt:
        os._exit(130)


if __name__ == "__main__":
    main()
