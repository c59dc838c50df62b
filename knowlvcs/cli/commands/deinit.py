"""deinit."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from knowlvcs.app import leaving
from knowlvcs.cli.invocation import Output, host
from knowlvcs.cli.options import option
from knowlvcs.cli.render.terminal import plural, safe

_GENERATED = {"vault": "The vault", "guidance": "The guidance block"}


def _lines(done: leaving.Deinitialized) -> Iterator[str]:
    for one in done.removed:
        yield safe(f"{one.file}: {one.what} removed{', and the file deleted' * one.file_deleted}")
    if not done.removed:
        yield safe(f"The files in {done.root} hold nothing from `knowl init`.")
    if done.store_deleted:
        held = f", with {plural(done.lost.items, 'item')}" if done.lost else ""
        yield safe(f"Deleted the store in {done.store}{held}. Remotes keep what they have.")
    elif done.store:
        yield safe(
            f"The store stays in {done.store}. `knowl deinit --store` tells what deleting it would lose."
        )
    else:
        yield "There is no store."
    for name, path in done.left.items():
        yield safe(f"{_GENERATED[name]} stays in {path}.")


def deinit(
    store: Annotated[
        bool, option("--store", "Delete the store too. Alone, it says what would be lost.")
    ] = False,
    confirm: Annotated[bool, option("--confirm", "With --store: go ahead.")] = False,
) -> Output:
    """Take out all that init put in the project's files. Safe to repeat.

    Example: knowl deinit
    """
    from knowlvcs.agents.hosts.removal import removals

    if confirm and not store:
        raise typer.BadParameter("--confirm goes with --store, as in `knowl deinit --store --confirm`.")
    done = leaving.deinit(Path.cwd(), removals, host(), store=store, confirm=confirm)
    return Output(done, _lines(done))
