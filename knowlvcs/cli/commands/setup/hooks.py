"""The commands that an agent's host runs. They take any words, since a usage error would block the agent."""

from typing import Any

from typer.core import TyperCommand

from knowlvcs.agents.hooks.command import run_hook


class _Hook(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        ctx.meta["words"] = args
        return []

    def invoke(self, ctx: Any) -> None:
        if self.name == "hook":
            run_hook(ctx.meta["words"])


def command_for(name: str) -> TyperCommand:
    """The commands in Knowl 5.9's hooks do nothing."""
    return _Hook(name)
