"""skill add, list, read and remove."""

from pathlib import Path
from typing import Annotated

from knowlvcs.app import skills
from knowlvcs.app.terms import Project
from knowlvcs.cli.invocation import Output
from knowlvcs.cli.options import AllowSecret, AsJson, argument, option
from knowlvcs.cli.render import terminal
from knowlvcs.cli.render.details import file_lines
from knowlvcs.cli.render.terminal import paint, safe
from knowlvcs.plurals import plural

Name = Annotated[str, argument("NAME", "The skill's name.")]


def _add(
    project: Project,
    folder: Annotated[Path, argument("DIR", "The folder that holds the skill's files.")],
    name: Annotated[str | None, option("Its name, if not the folder's.")] = None,
    allow_secret: AllowSecret = False,
) -> Output:
    """Store a folder as a skill, or as its next version.

    Example: knowl skill add ./tide-check
    """
    skill = skills.add_skill(project, folder, name, allow_secret=allow_secret)
    done = "Stored" if skill.changed else "Nothing to change in"
    return Output(skill, [f"{done} skill {skill.name} ({plural(len(skill.files), 'file')})"])


def _list(project: Project) -> Output:
    """List the skills.

    Example: knowl skill list
    """
    found = skills.list_skills(project)
    lines = [
        f"{paint(skill.name, 'yellow')}  {plural(len(skill.files), 'file')}  {safe(skill.purpose or '')}".rstrip()
        + " [in conflict]" * skill.is_conflicted
        for skill in found
    ]
    return Output(found, lines or ["No skills."])


def _read(
    project: Project,
    name: Name,
    path: Annotated[str | None, argument("[FILE]", "Print just this file, as it is.")] = None,
    as_json: AsJson = False,
) -> Output | None:
    """Print a skill's files.

    Example: knowl skill read tide-check SKILL.md
    """
    skill = skills.get_skill(project, name, path)
    if skill.is_conflicted and not as_json:
        terminal.warn("This skill is in conflict. See `knowl conflicts`.")
    if path is not None and not as_json and not terminal.is_terminal():
        terminal.write_bytes(skill.files[0].data)
        return None
    return Output(skill, file_lines(skill.files))


def _remove(project: Project, name: Name) -> Output:
    """Delete a skill. Its files stay in history.

    Example: knowl skill remove tide-check
    """
    skills.remove_skill(project, name)
    return Output({"name": name, "removed": True}, [f"Removed skill {name}"])


SKILL = {
    "help": "Keep folders of instructions and scripts.\n\nExample: knowl skill add ./tide-check",
    "add": _add,
    "list": _list,
    "read": _read,
    "remove": _remove,
}
