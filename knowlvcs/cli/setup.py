"""init and config."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import typer

from knowlvcs.cli.common import Json, host, open_project, show
from knowlvcs.cli.completion import one_of
from knowlvcs.cli.terminal import paint, safe
from knowlvcs.exchange import drivers
from knowlvcs.objects import codec
from knowlvcs.paths import typed_address, typed_path, with_home
from knowlvcs.projections.model_files import is_hub_name
from knowlvcs.store import location
from knowlvcs.store.checkouts import catch_up_files, check_path
from knowlvcs.store.config import SETTINGS, parse_value
from knowlvcs.store.models import MODEL
from knowlvcs.store.project import Project
from knowlvcs.upkeep import updates

Key = Annotated[
    str,
    typer.Argument(metavar="KEY", help="A key from `knowl config list`.", autocompletion=one_of(SETTINGS)),
]


def _agent_lines(reports: list[dict[str, Any]]) -> Iterator[str]:
    for report in reports:
        yield paint(report["title"], "bold")
        yield safe(f"  {report['config']}: server {report['registration']}")
        yield safe(f"  {report['instructions']}: usage note {report['note']}")
        if report["registration"] != "unchanged":
            yield f"  {report['nextStep']}"
        if report["warning"]:
            yield safe(f"  {report['warning']}")
    if local := [report for report in reports if not report["portable"]]:
        yield safe(f"The server is started by its path on this machine, {local[0]['command'][0]},")
        yield safe(f"so do not commit {', '.join(report['config'] for report in local)}.")
        yield "For a config to share, put `knowlvcs` on your PATH, as pipx does, and run this again."
    if reports and os.environ.get("KNOWL_DIR"):
        yield "KNOWL_DIR is set. The server needs it too: add it to the entry's env."


def init(
    agents: Annotated[
        list[str] | None,
        typer.Argument(metavar="[AGENT]...", help="Set up these too: claude, cursor, codex, vscode, gemini."),
    ] = None,
    replace: Annotated[
        bool, typer.Option("--replace", help="Replace a server that is already registered as knowl.")
    ] = False,
    here: Annotated[
        bool, typer.Option("--here", help="Use this folder, not the top of its git repository.")
    ] = False,
    git_drivers: Annotated[
        bool, typer.Option("--git-drivers", help="Teach this git clone to diff and merge committed bundles.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Start keeping this project's memory, and let agents use it. Safe to repeat.

    Example: knowl init claude codex
    """
    if replace and not agents:
        raise typer.BadParameter("--replace needs an agent, as in `knowl init claude --replace`.")
    where, plan = location.for_new_store(Path.cwd(), here=here), None
    if agents:
        from knowlvcs.agents import host_files, setup

        plan = setup.plan(host_files.checkout_root(where, Path.cwd()), agents, replace=replace)
    attributes = drivers.attributes_file(Path.cwd()) if git_drivers else None
    with Project(where, host()) as project:
        created = project.create()
        knowl = project.knowl_database()
    lines = [f"{'Created a' if created else 'There is already a'} knowl store in {safe(project.folder)}"]
    if attributes:
        drivers.install_drivers(attributes)
        lines += ["git now diffs and merges *.knowl. Commit .gitattributes, and run this in each clone."]
    if plan:
        plan.apply()
        lines += _agent_lines(plan.reports)
    if knowl:
        lines += [
            f"Found Knowl's own database, {safe(knowl)}, and left it alone. To bring its memory over:",
            "  knowl export memory.jsonl    # with the Node.js tool",
            "  knowl import memory.jsonl    # with this one",
        ]
    result = {"root": str(project.root), "store": str(project.folder), "created": created}
    set_up = {"agents": plan.reports} if plan else {}
    show(as_json, {**result, "knowlDatabase": knowl and str(knowl), **set_up}, lines)


def _spelled(value: object) -> str:
    return safe(value if isinstance(value, str) else codec.compact(value).decode())


def _get(key: Key, as_json: Json = False) -> None:
    """Print a setting.

    Example: knowl config get user.name
    """
    with open_project() as project:
        value = project.config[key]
    show(as_json, value, [] if value is None else [_spelled(value)])


def _set(
    key: Key,
    words: Annotated[list[str], typer.Argument(metavar="VALUE...", help="The value, or a list's members.")],
    as_json: Json = False,
) -> None:
    """Change a setting, on this machine only.

    Example: knowl config set security.secretPatterns 'ACME-[0-9]{12}'
    """
    _change(key, parse_value(key, words), as_json)


def _reset(key: Key, as_json: Json = False) -> None:
    """Return a setting to its default.

    Example: knowl config reset user.name
    """
    _change(key, None, as_json)


def _with_typed_path(root: Path, key: str, value: str) -> str:
    """A path is read once, as it is set, so that a setting which is already stored keeps its meaning."""
    if key == updates.URL:
        return typed_address(value)
    if not (key.endswith(".path") or (key == MODEL and not is_hub_name(value))):
        return value
    path = typed_path(value, root)
    with_home(path)
    return f"./{path}" if key == MODEL and is_hub_name(path) else path


def _change(key: str, value: object, as_json: bool) -> None:
    with open_project() as project:
        if isinstance(value, str):
            value = _with_typed_path(project.root, key, value)
        check_path(project, key, value)
        if key == updates.URL and isinstance(value, str):
            updates.check_url(value)
        project.config.set(key, value)
        catch_up_files(project)
        value = project.config[key] if key in SETTINGS else None
    show(as_json, {"key": key, "value": value}, [f"{safe(key)} = {_spelled(value)}"])


def _list(as_json: Json = False) -> None:
    """Print every setting.

    Example: knowl config list
    """
    with open_project() as project:
        config = project.config
    values = {key: config[key] for key in SETTINGS}
    lines = [
        f"{key} = {_spelled(value)}" + ("" if key in config.given else paint("  (default)", "dim"))
        for key, value in values.items()
    ]
    show(as_json, values, lines)


CONFIG = {
    "help": "Read and change settings.\n\nExample: knowl config set user.name Harbour Office",
    "get": _get,
    "set": _set,
    "reset": _reset,
    "list": _list,
}
