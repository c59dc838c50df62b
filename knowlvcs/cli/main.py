"""The `knowl` command: its table of commands and its global options."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.main import get_command

from knowlvcs.cli.exit_codes import exit_code_of
from knowlvcs.cli.options import AsJson, option
from knowlvcs.cli.parsing import LazyGroup
from knowlvcs.cli.render import terminal
from knowlvcs.paths import typed_path

# The help describes each command of the first group, and only names the others.
GROUPS = {
    "Every day": {
        "init": "setup.init:init",
        "store": "items.writing:store",
        "decide": "items.writing:decide",
        "update": "items.writing:update",
        "query": "items.reading:query",
        "list": "items.reading:list_items",
        "show": "items.reading:show_item",
        "status": "upkeep.status:status",
        "sync": "exchange.remotes:sync",
        "review": "review.queue:review",
        "view": "setup.viewing:view",
        "log": "past.log:log",
        "undo": "past.rewind:undo",
    },
    "Items": {
        "edit": "items.editor:edit",
        "supersede": "items.writing:supersede",
        "forget": "items.writing:forget",
        "restore": "past.rewind:restore",
        "share": "items.writing:share",
        "skill": "items.skills:SKILL",
    },
    "Code": {
        "context": "items.reading:context",
        "check": "code.citations:check",
        "evidence": "items.reading:evidence",
        "branch": "code.branches:BRANCH",
        "merge": "code.branches:merge",
    },
    "History": {
        "diff": "past.history:diff",
        "blame": "past.history:blame",
        "timeline": "past.history:timeline",
        "revert": "past.rewind:revert",
        "snapshot": "past.snapshots:SNAPSHOT",
        "reflog": "past.history:reflog",
        "cat": "past.history:cat",
    },
    "Sharing": {
        "pull": "exchange.remotes:pull",
        "push": "exchange.remotes:push",
        "fetch": "exchange.remotes:fetch",
        "clone": "exchange.remotes:clone",
        "remote": "exchange.remotes:REMOTE",
        "trust": "exchange.trust:TRUST",
        "conflicts": "exchange.conflicts:conflicts",
        "resolve": "exchange.conflicts:resolve",
    },
    "Files": {
        "import": "exchange.importing:import_file",
        "export": "exchange.exporting:export",
        "bundle": "exchange.bundles:BUNDLE",
    },
    "Upkeep": {
        "doctor": "upkeep.checks:doctor",
        "audit": "upkeep.checks:audit",
        "rebuild": "upkeep.checks:rebuild",
        "gc": "upkeep.forgetting:gc",
        "erase": "upkeep.forgetting:erase",
        "forget-log": "upkeep.forgetting:forget_log",
    },
    "Set-up": {
        "config": "setup.config:CONFIG",
        "deinit": "setup.init:deinit",
        "vectors": "upkeep.checks:VECTORS",
        "serve": "setup.serving:serve",
        "diagnose-startup": "setup.serving:diagnose_startup",
    },
}
COMMANDS = {name: place for group in GROUPS.values() for name, place in group.items()}

# Only an agent's host runs these, so the help leaves them out. The last two are in the hooks of Knowl 5.9.
_FOR_HOSTS = ("hook", "agent-hook", "agent-reminder")


class _Knowl(LazyGroup):
    table = COMMANDS

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        if cmd_name not in _FOR_HOSTS:
            return super().get_command(ctx, cmd_name)
        from knowlvcs.cli.commands.setup.hooks import command_for

        return command_for(cmd_name)

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        (title, everyday), *others = GROUPS.items()
        with formatter.section(title):
            formatter.write_dl([(name, self.get_command(ctx, name).short_help) for name in everyday])
        with formatter.section("More, each with its own --help"):
            formatter.write_dl([(title, ", ".join(names)) for title, names in others])

    def format_options(self, ctx: Any, formatter: Any) -> None:
        self.format_commands(ctx, formatter)
        with formatter.section("Options"):
            formatter.write_dl(list(filter(None, (one.get_help_record(ctx) for one in self.get_params(ctx)))))

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        if args[0] in _FOR_HOSTS:
            return args[0], self.get_command(ctx, args[0]), args[1:]
        return super().resolve_command(ctx, args)


app = typer.Typer(
    cls=_Knowl,
    rich_markup_mode=None,
    no_args_is_help=True,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


def _print_version(wanted: bool) -> None:
    if wanted:
        from knowlvcs import __version__

        terminal.say(f"knowl {__version__} (knowlvcs)")
        raise typer.Exit


@app.callback()
def _knowl(
    folder: Annotated[Path | None, option("-C", "Run as if started in DIR.", metavar="DIR")] = None,
    branch: Annotated[
        str | None,
        option("--branch", "Read or write this branch of the memory, such as main.", metavar="NAME"),
    ] = None,
    as_json: AsJson = False,
    version: Annotated[
        bool, option("--version", "Show the version.", callback=_print_version, is_eager=True)
    ] = False,
) -> None:
    """Version control for a project's memory.

    \b
    Example:
      knowl init
      knowl decide "Use SQLite" "One file, no server." -r "It has to work offline."
      knowl sync
    """
    if folder:
        os.chdir(typed_path(str(folder)))


def run(arguments: Sequence[str]) -> int:
    """Run one command, and return its exit code."""
    name = "knowlvcs" if Path(sys.argv[0]).stem == "knowlvcs" else "knowl"  # Shell completion needs the name.
    return exit_code_of(lambda: get_command(app).main(list(arguments), prog_name=name))
