"""What commands share: their common options, the open project, and how a result is shown."""

import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from knowlvcs.app.terms import Host, Project
from knowlvcs.cli.completion import item_ids
from knowlvcs.cli.render import terminal
from knowlvcs.results import to_json

AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON value.")]
ItemArgument = Annotated[
    str, typer.Argument(metavar="ID", help="An item's id, or a unique prefix of it.", autocompletion=item_ids)
]
Limit = Annotated[int | None, typer.Option("--limit", "-n", min=0, max=10**15, help="At most this many.")]
Private = Annotated[bool, typer.Option("--private", help="Use the history of private items.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Show what would change, and change nothing.")]
Patch = Annotated[bool, typer.Option("--patch", "-p", help="Show each change word by word.")]
AllowSecret = Annotated[
    bool, typer.Option("--allow-secret", help="Let text through that only looks like a secret.")
]
Policy = Annotated[
    Literal["newer", "skip", "theirs", "fail"],
    typer.Option(
        "--on-divergence", help="Where both sides changed a thing: take the newer, ours, theirs, or stop."
    ),
]


def host() -> Host:
    return Host(
        progress=terminal.progress if sys.stderr.isatty() else None,
        warn=terminal.warn,
        confirm=terminal.confirm
        if all(stream.isatty() for stream in (sys.stdin, sys.stdout, sys.stderr))
        else None,
    )


def open_project() -> Project:
    return Project.open(Path.cwd(), host())


def show(as_json: bool, value: Any, lines: Iterable[str]) -> None:
    if as_json:
        terminal.print_json(to_json(value))
    else:
        terminal.page(lines)


def json_by_default(as_json: bool) -> bool:
    """Knowl prints JSON for a few commands whenever a script is reading, and so do we."""
    return as_json or not terminal.is_terminal()
