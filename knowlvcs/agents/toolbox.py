"""All the tools and resources, and one call of one: check, open the project, run, let go."""

import re
from collections.abc import Callable, Mapping
from difflib import get_close_matches
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from msgspec import Struct, structs

from knowlvcs.agents import history_tools, reading_tools, writing_tools
from knowlvcs.agents.replies import Reply, clip
from knowlvcs.agents.tools import Tool
from knowlvcs.errors import KnowlError, NotFoundError
from knowlvcs.store.host import Host
from knowlvcs.store.identity import default_author
from knowlvcs.store.project import Project

TOOLS = {
    found.name: found
    for module in (reading_tools, writing_tools, history_tools)
    for found in vars(module).values()
    if isinstance(found, Tool)
}


class Resource(Struct, frozen=True):
    """It reads as `tool` answers when given no arguments."""

    name: str
    description: str
    tool: str


RESOURCES = {
    "knowl://brain": Resource("brain", "The active items by category, constraints first.", "knowl_state"),
    "knowl://recent": Resource(
        "recent", "The items that changed last, and the latest commits.", "knowl_recent"
    ),
}

_MAX_CLIENT_NAME = 100
_MAX_ERROR = 2_000
# The library's hints name commands and flags. A model has tools and arguments.
_IN_TOOL_TERMS = {
    r"`knowl list`": "knowl_query",
    r"`knowl (conflicts|log)`": r"knowl_\1",
    r"`knowl log --item (.+?)`": r"knowl_log with itemId \1",
    r"`knowl restore (.+?)`": r"knowl_restore with id \1",
    r"`knowl skill list`": "knowl_skill_list",
    r"--supersedes ": "give supersedes: ",
    r"--at REV": "`at`",
    r"--(local|private)\b": "local: true",
    r"add --allow-secret": "ask the user to store it",
}


def _refusal(error: KnowlError) -> str:
    hint = error.hint
    for pattern, words in _IN_TOOL_TERMS.items():
        hint = re.sub(pattern, words, hint)
    return f"{clip(error.cause, _MAX_ERROR)} {hint}".rstrip()


def _find(name: str) -> Tool:
    if name not in TOOLS:
        near = get_close_matches(name[:100], TOOLS, 1, 0.8)
        raise NotFoundError(
            f"There is no tool {name[:100]!r}.",
            f"Did you mean {near[0]}?" if near else f"The tools are {', '.join(TOOLS)}.",
        )
    return TOOLS[name]


_author_of = cache(default_author)


class _Served(Project):
    @cached_property
    def default_author(self) -> str:
        """Asking git costs a process, so a server asks once."""
        return _author_of(self.root)


def call(
    start: Path, name: str, arguments: Mapping[str, Any], client: str | None, log: Callable[[str], None]
) -> Reply:
    """It never raises. The store is open only during the call, so nothing of it is held while idle."""
    warnings: dict[str, None] = {}

    def warn(message: str) -> None:
        log(message)
        warnings[f"Warning: {message}"] = None

    client = "".join(filter(str.isprintable, (client or "")[:_MAX_CLIENT_NAME])).strip() or "mcp"
    try:
        tool = _find(name)
        keywords = tool.bind(arguments)
        with _Served.open(start, Host(warn=warn, client=client)) as project:
            reply = tool.run(project, **keywords)
    except KnowlError as error:
        reply = Reply(_refusal(error), refused=True)
    except OSError as error:
        reply = Reply(f"{error}. Ask the user to run `knowl doctor`.", refused=True)
    except Exception as error:
        import traceback

        log(traceback.format_exc())
        fault = clip(repr(error), _MAX_ERROR)
        reply = Reply(f"An unexpected error: {fault}. This is a bug in knowl: tell the user.", refused=True)
    return structs.replace(reply, notes=[*reply.notes, *warnings]) if warnings else reply
