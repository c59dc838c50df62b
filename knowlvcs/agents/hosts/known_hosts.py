"""The programs that run agents, and where in a project each reads its servers and its instructions."""

from typing import Literal

from msgspec import Struct

from knowlvcs.errors import InvalidInputError
from knowlvcs.results import Json

SERVER_NAME = "knowl"


class AgentHost(Struct, frozen=True):
    """`section` is the config's table of servers. The host reads the first of `instructions` that exists.

    `settings` go in our entry beside the command, and `options` before `serve`. `tool_lists` are the
    keys with which an entry allows only some tools, and bars some. `passing` are the settings of a team's
    entry that hand the server what it needs to reach a remote, in a host that withholds it.
    """

    title: str
    config: str
    syntax: Literal["json", "jsonc", "toml"]
    section: str
    instructions: tuple[str, ...]
    new_instructions: str
    next_step: str
    settings: Json = {}
    options: tuple[str, ...] = ()
    tool_lists: tuple[str, str] | None = None
    hook_files: tuple[str, ...] = ()
    passing: Json = {}


_PROXIES = ("HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "https_proxy", "http_proxy", "all_proxy", "no_proxy")

HOSTS = {
    "claude": AgentHost(
        "Claude Code",
        ".mcp.json",
        "json",
        "mcpServers",
        ("CLAUDE.md", ".claude/CLAUDE.md"),
        "CLAUDE.md",
        "Start it again, and approve the knowl server.",
        {"type": "stdio"},
        hook_files=(".claude/settings.json", ".claude/settings.local.json"),
    ),
    "cursor": AgentHost(
        "Cursor",
        ".cursor/mcp.json",
        "jsonc",
        "mcpServers",
        (),
        "AGENTS.md",
        "Turn the knowl server on in its MCP settings.",
        {"type": "stdio"},
        # Its config has no setting for the folder that a server starts in.
        ("-C", "${workspaceFolder}"),
        hook_files=(".cursor/hooks.json",),
    ),
    "codex": AgentHost(
        "Codex",
        ".codex/config.toml",
        "toml",
        "mcp_servers",
        ("AGENTS.override.md",),
        "AGENTS.md",
        "Start it again, and trust this project.",
        tool_lists=("enabled_tools", "disabled_tools"),
        hook_files=(".codex/hooks.json",),
        # It passes over those that are not set.
        passing={"env_vars": ["SSH_AUTH_SOCK", "KNOWL_HOME", *_PROXIES]},
    ),
    "vscode": AgentHost(
        "VS Code",
        ".vscode/mcp.json",
        "jsonc",
        "servers",
        (),
        ".github/copilot-instructions.md",
        "Start the knowl server from MCP: List Servers.",
        {"type": "stdio", "cwd": "${workspaceFolder}"},
    ),
    "gemini": AgentHost(
        "Gemini CLI",
        ".gemini/settings.json",
        "jsonc",
        "mcpServers",
        (),
        "GEMINI.md",
        "Start it again, and trust this folder.",
        tool_lists=("includeTools", "excludeTools"),
        # It passes the others by itself. Naming one that is not set would give it "$NAME" for a value.
        passing={"env": {"SSH_AUTH_SOCK": "$SSH_AUTH_SOCK"}},
    ),
}


def host_named(name: str) -> AgentHost:
    if name not in HOSTS:
        raise InvalidInputError(f"knowl cannot set up {name!r}.", f"Choose from {', '.join(HOSTS)}.")
    return HOSTS[name]
