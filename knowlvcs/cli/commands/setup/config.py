"""config."""

from typing import Annotated

from knowlvcs.app.projects import TEAM_FILE
from knowlvcs.app.settings import SETTINGS, get_setting, list_settings, set_setting
from knowlvcs.app.terms import Project, codec
from knowlvcs.cli.invocation import Output
from knowlvcs.cli.options import argument, option
from knowlvcs.cli.render.terminal import paint, safe

Key = Annotated[
    str, argument("KEY", "A key from `knowl config list`.", autocompletion=lambda: list(SETTINGS))
]
ForTeam = Annotated[bool, option("--team", "In knowl.toml, for everyone.")]


def _spelled(value: object) -> str:
    return safe(value if isinstance(value, str) else codec.compact(value).decode())


def _get(project: Project, key: Key) -> Output:
    """Print a setting.

    Example: knowl config get user.name
    """
    value = get_setting(project, key).value
    return Output(value, [] if value is None else [_spelled(value)])


def _set(
    project: Project,
    key: Key,
    words: Annotated[list[str], argument("VALUE...", "The value, or a list's members.")],
    team: ForTeam = False,
) -> Output:
    """Change a setting, on this machine or for the team.

    Example: knowl config set security.secretPatterns 'ACME-[0-9]{12}'
    """
    return _change(project, key, words, team)


def _reset(project: Project, key: Key, team: ForTeam = False) -> Output:
    """Return a setting to its default.

    Example: knowl config reset user.name
    """
    return _change(project, key, None, team)


def _change(project: Project, key: str, words: list[str] | None, team: bool) -> Output:
    setting = set_setting(project, key, words, team=team)
    lines = [f"{safe(key)} = {_spelled(setting.value)}"]
    return Output(setting, lines + [f"Commit {TEAM_FILE} to give the team this change."] * team)


def _list(project: Project) -> Output:
    """Print every setting.

    Example: knowl config list
    """
    settings = list_settings(project)
    lines = [
        f"{one.key} = {_spelled(one.value)}" + paint(f"  ({one.origin})" * (one.origin != "local"), "dim")
        for one in settings
    ]
    return Output({one.key: one.value for one in settings}, lines)


CONFIG = {
    "help": "Read and change settings.\n\nExample: knowl config set user.name Harbour Office",
    "get": _get,
    "set": _set,
    "reset": _reset,
    "list": _list,
}
