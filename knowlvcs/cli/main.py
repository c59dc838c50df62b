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
        "init": "init:init",
        "store": "writing:store",
        "decide": "writing:decide",
        "update": "writing:update",
        "query": "reading:query",
        "list": "reading:list_items",
        "show": "reading:show_item",
        "status": "status:status",
        "sync": "remotes:sync",
        "review": "review:review",
        "view": "viewing:view",
        "log": "log:log",
        "undo": "rewind:undo",
    },
    "Items": {
        "edit": "editor:edit",
        "supersede": "writing:supersede",
        "forget": "writing:forget",
        "restore": "rewind:restore",
        "share": "writing:share",
        "skill": "skills:SKILL",
    },
    "Code": {
        "context": "reading:context",
        "check": "citations:check",
        "evidence": "reading:evidence",
        "branch": "branches:BRANCH",
        "merge": "branches:merge",
    },
    "History": {
        "diff": "history:diff",
        "blame": "history:blame",
        "timeline": "history:timeline",
        "revert": "rewind:revert",
        "snapshot": "snapshots:SNAPSHOT",
        "reflog": "history:reflog",
        "cat": "history:cat",
    },
    "Sharing": {
        "pull": "remotes:pull",
        "push": "remotes:push",
        "fetch": "remotes:fetch",
        "clone": "remotes:clone",
        "remote": "remotes:REMOTE",
        "trust": "trust:TRUST",
        "conflicts": "conflicts:conflicts",
        "resolve": "conflicts:resolve",
    },
    "Files": {
        "import": "importing:import_file",
        "export": "exporting:export",
        "bundle": "bundles:BUNDLE",
    },
    "Upkeep": {
        "doctor": "checks:doctor",
        "audit": "checks:audit",
        "rebuild": "checks:rebuild",
        "gc": "forgetting:gc",
        "erase": "forgetting:erase",
        "forget-log": "forgetting:forget_log",
    },
    "Set-up": {
        "config": "config:CONFIG",
        "deinit": "init:deinit",
        "vectors": "checks:VECTORS",
        "serve": "serving:serve",
        "diagnose-startup": "serving:diagnose_startup",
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
        from knowlvcs.cli.commands.hooks import command_for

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
