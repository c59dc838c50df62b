"""view."""

import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from knowlvcs.app.projects import check_opens
from knowlvcs.cli.invocation import open_project
from knowlvcs.cli.options import AsJson, option
from knowlvcs.cli.render import terminal


def view(
    port: Annotated[
        int | None,
        option("Listen on this port. By default, 7317 or any free one.", min=0, max=65535, metavar="N"),
    ] = None,
    no_open: Annotated[bool, option("--no-open", "Print the address, and open no browser.")] = False,
    read_only: Annotated[bool, option("--read-only", "Refuse every write, and never sync.")] = False,
    as_json: AsJson = False,
) -> None:
    """Browse, search and review the memory in a browser, until Ctrl-C.

    Example: knowl view --read-only
    """
    from knowlvcs.web.server import Viewer

    with open_project() as project:
        check_opens(project)
    viewer = Viewer(Path.cwd(), terminal.warn, port, read_only=read_only)
    if as_json:
        terminal.print_json({"url": viewer.url})
    else:
        terminal.say(f"The memory of {terminal.safe(project.root.name)} is at\n\n  {viewer.url}\n")
        terminal.say(
            f"Whoever has that address can {'read' if read_only else 'read and change'} it. Ctrl-C stops."
        )
    sys.stdout.flush()
    if not no_open:
        viewer.open_browser()
    with suppress(KeyboardInterrupt):
        viewer.run()
    os._exit(0)  # A normal exit would wait for the threads that prepare slow pages.
