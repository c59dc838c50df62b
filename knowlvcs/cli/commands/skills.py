"""skill add, list, read and remove."""

from pathlib import Path
from typing import Annotated

import typer

from knowlvcs.app import skills
from knowlvcs.cli.options import AllowSecret, AsJson, open_project, show
from knowlvcs.cli.render import terminal
from knowlvcs.cli.render.details import file_lines
from knowlvcs.cli.render.terminal import paint, plural, safe

Name = Annotated[str, typer.Argument(metavar="NAME", help="The skill's name.")]


def _add(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The folder that holds the skill's files.")],
    name: Annotated[str | None, typer.Option(help="Its name, if not the folder's.")] = None,
    allow_secret: AllowSecret = False,
    as_json: AsJson = False,
) -> None:
    """Store a folder as a skill, or as its next version.

    Example: knowl skill add ./tide-check
    """
    with open_project() as project:
        skill = skills.add_skill(project, folder, name, allow_secret=allow_secret)
    done = "Stored" if skill.changed else "Nothing to change in"
    show(as_json, skill, [f"{done} skill {skill.name} ({plural(len(skill.files), 'file')})"])


def _list(as_json: AsJson = False) -> None:
    """List the skills.

    Example: knowl skill list
    """
    with open_project() as project:
        found = skills.list_skills(project)
    lines = [
        f"{paint(skill.name, 'yellow')}  {plural(len(skill.files), 'file')}  {safe(skill.purpose or '')}".rstrip()
        + " [in conflict]" * skill.is_conflicted
        for skill in found
    ]
    show(as_json, found, lines or ["No skills."])


def _read(
    name: Name,
    path: Annotated[
        str | None, typer.Argument(metavar="[FILE]", help="Print just this file, as it is.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Print a skill's files.

    Example: knowl skill read tide-check SKILL.md
    """
    with open_project() as project:
        skill = skills.get_skill(project, name, path)
    if skill.is_conflicted and not as_json:
        terminal.warn("This skill is in conflict. See `knowl conflicts`.")
    if path is not None and not as_json and not terminal.is_terminal():
        terminal.write_bytes(skill.files[0].data)
        return
    show(as_json, skill, file_lines(skill.files))


def _remove(name: Name, as_json: AsJson = False) -> None:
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
