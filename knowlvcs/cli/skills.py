"""skill add, list, read and remove."""

from pathlib import Path
from typing import Annotated

import typer

from knowlvcs.cli import terminal
from knowlvcs.cli.common import AllowSecret, Json, open_project, show
from knowlvcs.cli.items import file_lines
from knowlvcs.cli.terminal import paint, plural, safe
from knowlvcs.errors import NotFoundError
from knowlvcs.store import skills

Name = Annotated[str, typer.Argument(metavar="NAME", help="The skill's name.")]


def _add(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The folder that holds the skill's files.")],
    name: Annotated[str | None, typer.Option(help="Its name, if not the folder's.")] = None,
    allow_secret: AllowSecret = False,
    as_json: Json = False,
) -> None:
    """Store a folder as a skill, or as its next version.

    Example: knowl skill add ./tide-check
    """
    with open_project() as project:
        name, files, changed = skills.add_skill(project, folder, name, allow_secret=allow_secret)
    line = f"{'Stored' if changed else 'Nothing to change in'} skill {name} ({plural(len(files), 'file')})"
    show(as_json, {**skills.describe(name, files), "changed": changed}, [line])


def _list(as_json: Json = False) -> None:
    """List the skills.

    Example: knowl skill list
    """
    with open_project() as project:
        found = [skills.describe(name, files) for name, files in skills.list_skills(project).items()]
    lines = [
        f"{paint(skill['name'], 'yellow')}  {plural(len(skill['files']), 'file')}  {safe(skill['purpose'] or '')}".rstrip()
        for skill in found
    ]
    show(as_json, found, lines or ["No skills."])


def _read(
    name: Name,
    path: Annotated[
        str | None, typer.Argument(metavar="[FILE]", help="Print just this file, as it is.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Print a skill's files.

    Example: knowl skill read tide-check SKILL.md
    """
    with open_project() as project:
        files = [file for file in skills.get_skill(project, name) if path in (None, file.path)]
    if path is not None and not files:
        raise NotFoundError(f"The skill {name} has no file {path!r}.", f"See `knowl skill read {name}`.")
    if path is not None and not as_json and not terminal.is_terminal():
        terminal.write_bytes(files[0].data)
        return
    show(as_json, skills.describe(name, files, with_content=True), file_lines(files))


def _remove(name: Name, as_json: Json = False) -> None:
    """Delete a skill. Its files stay in history.

    Example: knowl skill remove tide-check
    """
    with open_project() as project:
        skills.remove_skill(project, name)
    show(as_json, {"name": name, "removed": True}, [f"Removed skill {name}"])


SKILL = {
    "help": "Keep folders of instructions and scripts.\n\nExample: knowl skill add ./tide-check",
    "add": _add,
    "list": _list,
    "read": _read,
    "remove": _remove,
}
