"""Where our command line goes beyond typer's: lazy commands, list flags, paths and undecodable words."""

import inspect
import os
import re
from importlib import import_module
from typing import Any

import typer
from typer._click.exceptions import NoSuchOption
from typer.core import TyperCommand, TyperGroup, TyperOption
from typer.main import get_command

from knowlvcs.cli.invocation import for_typer
from knowlvcs.errors import InvalidInputError
from knowlvcs.paths import typed_address, typed_path

# The parameters that take a remote's name, URL or path.
_ADDRESSES = ("url", "remote")


def _as_text(value: Any, name: str) -> Any:
    """Python keeps bytes that the locale cannot decode as surrogates. They are most likely UTF-8."""
    if isinstance(value, str) and not value.isascii() and re.search("[\udc80-\udcff]", value):
        try:
            return os.fsencode(value).decode()
        except UnicodeError:
            raise InvalidInputError(f"{name} is not valid text in UTF-8 or in this locale.") from None
    return value


def _as_meant(param: Any, value: Any) -> Any:
    """A typed value, read as the address, path or text that its parameter takes."""
    if isinstance(value, list | tuple):
        return type(value)(_as_meant(param, member) for member in value)
    if param.name in _ADDRESSES:
        return typed_address(value)
    if param.type.name == "path":
        return type(value)(typed_path(os.fspath(value)))
    text = _as_text(value, str(param.name))
    return typed_path(text) if "FILE" in (param.metavar or "") else text


class Command(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        try:
            rest = super().parse_args(ctx, self._spread_lists(args))
        except NoSuchOption as error:
            if any(word.startswith("-") and " " in word.partition("=")[0] for word in args):
                ctx.fail(f"{error.format_message()}\nText that starts with a dash goes last, after `--`.")
            raise
        for param in self.params:
            if ctx.params.get(param.name) is not None and not ctx.resilient_parsing:
                ctx.params[param.name] = _as_meant(param, ctx.params[param.name])
        if ctx.find_root().params.get("as_json") and "as_json" in ctx.params:
            ctx.params["as_json"] = True
        return rest

    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:  # The reader has seen enough, as `| head` has. typer would call it a failure.
            raise typer.Exit from None

    def _spread_lists(self, args: list[str]) -> list[str]:
        """Read `--tags a b` as `--tags a --tags b`, leaving enough words for the arguments."""
        options = {
            flag: p for p in self.params if isinstance(p, TyperOption) and not p.is_flag for flag in p.opts
        }
        needed = sum(not isinstance(param, TyperOption) for param in self.params)
        loose: list[tuple[int, str]] = []
        flag, is_value = None, False
        for at, word in enumerate(args):
            if is_value:
                is_value = False
            elif word == "--":
                needed -= len(args) - at - 1
                break
            elif word.startswith("-") and word != "-":
                is_value = word in options
                flag = word if is_value and options[word].multiple else None
            elif flag:
                loose.append((at, flag))
            else:
                needed -= 1
        spread = list(args)
        for at, list_flag in reversed(loose[: max(0, len(loose) - max(0, needed))]):
            spread.insert(at, list_flag)
        return spread


def _app(**settings: Any) -> typer.Typer:
    return typer.Typer(add_completion=False, rich_markup_mode=None, **settings)


def _register(app: typer.Typer, name: str, function: Any) -> None:
    # \b keeps the example's lines as they are written.
    text = (inspect.getdoc(function) or "").replace("\n\nExample", "\n\n\b\nExample")
    app.command(name, cls=Command, help=text, short_help=text.partition("\n")[0])(for_typer(function))


class LazyGroup(TyperGroup):
    """Imports only the module of the command that is run."""

    # Each command, as "module:name". The name is a function, or a dict of subcommands and a `help`.
    table: dict[str, str]

    def list_commands(self, ctx: Any) -> list[str]:
        return list(self.table)

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        if cmd_name not in self.table:
            return None
        module, _, name = self.table[cmd_name].partition(":")
        target = getattr(import_module(f"knowlvcs.cli.commands.{module}"), name)
        if callable(target):
            _register(app := _app(), cmd_name, target)
        else:
            text = target["help"]
            app = _app(name=cmd_name, no_args_is_help=True, short_help=text.partition("\n")[0])
            app.callback(help=text.replace("\n\nExample", "\n\n\b\nExample"))(lambda: None)
            for subcommand, function in target.items():
                if subcommand != "help":
                    _register(app, subcommand, function)
        return get_command(app)

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        if args[0] not in self.table and not args[0].startswith("-") and not ctx.resilient_parsing:
            from difflib import get_close_matches

            near = get_close_matches(args[0], self.table, 1)
            ctx.fail(f"No such command {args[0]!r}." + (f" Did you mean {near[0]!r}?" if near else ""))
        return super().resolve_command(ctx, args)
