"""The process behind `knowl` and `python -m knowlvcs`."""

import io
import os
import sys

from knowlvcs.starting import collect_seldom, import_msgspec
from knowlvcs.windows import prepare_process


def _run() -> int:
    collect_seldom()
    prepare_process()
    if sys.argv[1:2] == ["hook"]:  # A hook's whole process takes less time than importing typer.
        from knowlvcs.agents.hooks.command import run_hook

        run_hook(sys.argv[2:])
        return 0
    import_msgspec()
    from knowlvcs.cli.main import run

    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    return run(sys.argv[1:])


def _flush() -> None:
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except (OSError, ValueError):
            continue


def main() -> None:
    # A command closes its own files. Python's own shutdown would make a short command a tenth slower.
    try:
        code = _run()
        _flush()
        os._exit(code)
    except KeyboardInterrupt:
        os._exit(130)


if __name__ == "__main__":
    main()
