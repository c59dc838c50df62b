"""Write docs/commands.md, docs/config.md and docs/tools.md from the code that they describe."""

import json
import re
from pathlib import Path

from typer.main import get_command

from knowlvcs.agents.mcp.replies import MAX_CHARS, MAX_ENTRIES, PREVIEW_CHARS
from knowlvcs.agents.mcp.toolbox import RESOURCES, TOOLS
from knowlvcs.cli.main import GROUPS, app
from knowlvcs.store.settings.config import SETTINGS

DOCS = Path(__file__).resolve().parent.parent / "docs"
REGENERATE = ".venv/bin/python scripts/references.py"

ENVIRONMENT = {
    "KNOWL_DIR": "The store's folder, in place of `.knowl/vcs` at the project's root.",
    "KNOWL_HOME": "The per-user folder, `~/.knowl` unless set. Ours is `knowlvcs` inside it.",
    "KNOWL_PRIVATE_KEY": "The private key to sign and decrypt with, in place of this machine's. It is for CI.",
    "KNOWL_NOW": "An ISO time to use as the clock.",
    "KNOWL_PAGER": "The pager, before `PAGER` and `less`. Empty turns paging off.",
    "KNOWL_DEBUG": "`1` shows the traceback of an unexpected error.",
    "KNOWL_NO_UPDATE_CHECK": "`1` turns the update check off.",
    "NO_UPDATE_NOTIFIER": "The same.",
    "KNOWL_DISABLE_STARTUP_TRACE": "`1` stops `serve` from tracing its start.",
    "NO_COLOR": "Any value turns colour off.",
    "VISUAL": "The editor for `knowl edit`, before `EDITOR`.",
}

_KINDS = {dict: "table", str: "text", bool: "true or false", int: "whole number", list: "list of texts"}
_EFFECTS = {"reads": "read-only", "adds": "adds", "changes": "destructive"}


def table(headings, rows):
    lines = [headings, ["---"] * len(headings), *rows]
    return "\n".join("| " + " | ".join(cell.replace("|", "\\|") for cell in line) + " |" for line in lines)


def page(title, *parts):
    return "\n\n".join([f"# {title}", f"<!-- Written by `{REGENERATE}`. -->", *filter(None, parts)]) + "\n"


def leaves(command, words=()):
    if not hasattr(command, "list_commands"):
        yield " ".join(words), command
        return
    for name in command.list_commands(None):
        yield from leaves(command.get_command(None, name), (*words, name))


def _is_option(parameter):
    return parameter.param_type_name == "option"


def _placeholder(parameter):
    choices = getattr(parameter.type, "choices", None)
    return parameter.metavar or (
        "|".join(choices) if choices else parameter.type.name.upper().replace("STR", "TEXT")
    )


def _parameter_row(parameter):
    about = parameter.help or ""
    if not _is_option(parameter):
        return [f"`{_placeholder(parameter)}`", about]
    spelling = ", ".join(parameter.opts) + ("" if parameter.is_flag else f" {_placeholder(parameter)}")
    if parameter.required:
        about += " Required."
    elif not parameter.is_flag and parameter.default is not None:
        about += f" Default: `{parameter.default}`."
    return [f"`{spelling}`", about]


def _command_section(name, command):
    prose, _, examples = command.help.replace("\b\n", "").partition("Example")
    shown = [line.strip() for line in re.sub(r"^s?:", "", examples).strip().splitlines()]
    parameters = [
        parameter
        for parameter in command.params
        if not getattr(parameter, "hidden", False) and parameter.help != "Print one JSON value."
    ]
    arguments = [_placeholder(parameter) for parameter in parameters if not _is_option(parameter)]
    return [
        f"## {name}",
        f"`{' '.join(['knowl', name, *arguments])}`",
        prose.strip(),
        parameters and table(["Argument", "Meaning"], map(_parameter_row, parameters)),
        "\n".join(["```sh", *shown, "```"]),
    ]


def commands():
    found = dict(leaves(get_command(app)))
    index = [
        [
            title,
            ", ".join(f"[{name}](#{name.replace(' ', '-')})" for name in found if name.split()[0] in group),
        ]
        for title, group in GROUPS.items()
    ]
    return page(
        "Commands",
        "`knowlvcs` is the same command as `knowl`, under a name that the Node.js tool does not install.",
        table(
            ["Everywhere", "Meaning"],
            [
                ["`knowl -C DIR …`", "Run as if started in DIR."],
                ["`knowl --branch NAME …`", "Read or write this [branch](branches.md) of the memory."],
                ["`--json`", "Print one JSON value."],
                ["`-h`, `--help`", "Show the options and an example."],
                ["`knowl --version`", "Show the version."],
                ["`knowl --install-completion`", "Set up completion in your shell."],
                ["ID", "An item's id, or a unique prefix of it."],
                [
                    "REV",
                    "A commit id or its prefix, a ref or snapshot name, `HEAD`, `REV~N`, or a date or time.",
                ],
                ["Exit code", "0 on success, 1 for a refusal or a failed check, 2 for wrong usage."],
            ],
        ),
        table(["Group", "Commands"], index),
        *(part for name, command in found.items() for part in _command_section(name, command)),
    )


def config():
    rows = [
        [
            f"`{key}`",
            _KINDS[known.kind],
            "unset" if known.default is None else f"`{json.dumps(known.default)}`",
            known.team or "no",
            known.about,
        ]
        for key, known in SETTINGS.items()
    ]
    return page(
        "Settings",
        "Settings belong to one project on one machine, and are kept in `.knowl/vcs/config.json`. With `--team`, some\n"
        "go in [`knowl.toml`](teams.md#team-settings) instead. An unknown key is refused, with the nearest match.",
        "```sh\nknowl config list\nknowl config set vault.path docs/memory\nknowl config reset vault.path\n```",
        table(["Key", "Value", "Default", "In `knowl.toml`", "Meaning"], rows),
        "## Environment variables",
        table(["Variable", "Meaning"], ([f"`{name}`", about] for name, about in ENVIRONMENT.items())),
    )


def _argument_row(name, schema, required, argument):
    kind = ", ".join(f"`{choice}`" for choice in schema.get("enum", ())) or schema["type"]
    kind += f" of {schema['items']['type']}s" if "items" in schema else ""
    default = f" Default: `{json.dumps(schema['default'])}`." if schema.get("default") else ""
    meaning = argument.about.text if argument else "There is only this one, so leave it out."
    return [f"`{name}`", kind, meaning + " Required." * required + default]


def _tool_section(tool):
    schema = tool.schema()
    rows = [
        _argument_row(name, argument, name in schema.get("required", ()), tool.arguments.get(name))
        for name, argument in schema["properties"].items()
    ]
    return [f"### {tool.name}", tool.description, rows and table(["Argument", "Value", "Meaning"], rows)]


def tools():
    index = [
        [f"[{name}](#{name})", tool.title, _EFFECTS[tool.effect] + ", open-world" * tool.remote]
        for name, tool in TOOLS.items()
    ]
    return page(
        "MCP tools",
        "What `knowl serve` offers. [Agents](agents.md) says how to set it up.",
        table(["Tool", "For", "Marked as"], index),
        "A destructive tool changes what is current. History keeps what it replaced.",
        "## Results",
        f"""\
- A result is compact JSON, or Markdown from `knowl_recent`, `knowl_state` and `knowl_context`. Empty fields of
  an item are left out.
- It holds at most {MAX_CHARS:,} characters and {MAX_ENTRIES} entries. In a list, a text is
  cut at {PREVIEW_CHARS:,} characters.
- Whatever is cut is marked, and a second block of text says how to get the rest. Warnings go there too.
- A refusal is a tool error that says what to do. An unknown argument, or a `namespace` other than `project`,
  is refused. `null` counts as an argument left out.""",
        "## Resources",
        table(
            ["URI", "Holds", "The same as"],
            ([f"`{uri}`", known.description, f"`{known.tool}`"] for uri, known in RESOURCES.items()),
        ),
        "## Tools",
        *(part for tool in TOOLS.values() for part in _tool_section(tool)),
    )


PAGES = {"commands.md": commands, "config.md": config, "tools.md": tools}

if __name__ == "__main__":
    for file_name, write in PAGES.items():
        (DOCS / file_name).write_bytes(write().encode())
