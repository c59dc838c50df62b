"""config: reading and changing a project's settings, and the team's."""

from pathlib import Path

from knowlvcs.app.projects import warn_of_team_file
from knowlvcs.errors import InvalidInputError
from knowlvcs.hints import see
from knowlvcs.paths import typed_address, typed_path, with_home
from knowlvcs.results import Result
from knowlvcs.store.project import Project
from knowlvcs.store.settings.config import MEMBERS, SETTINGS, TRUST_KEYS, Config, parse_value
from knowlvcs.upkeep import updates

__all__ = ["SETTINGS"]


class SettingValue(Result, frozen=True):
    """`origin` is default, team or local."""

    not_in_json = ("origin",)

    key: str
    value: object
    origin: str


def _value_of(config: Config, key: str) -> SettingValue:
    value = config[key]
    return SettingValue(
        key, value, "local" if key in config.given else "team" if key in config else "default"
    )


def get_setting(project: Project, key: str) -> SettingValue:
    return _value_of(project.config, key)


def list_settings(project: Project) -> list[SettingValue]:
    warn_of_team_file(project)
    config = project.config
    return [_value_of(config, key) for key in SETTINGS]


def _with_typed_path(root: Path, key: str, value: str) -> str:
    """Resolve a typed path as it is set, so that a setting which is already stored keeps its meaning."""
    from knowlvcs.projections.vectors.model_files import is_hub_name
    from knowlvcs.projections.vectors.models import MODEL

    if key == updates.URL:
        updates.check_url(address := typed_address(value))
        return address
    if not (key.endswith(".path") or (key == MODEL and not is_hub_name(value))):
        return value
    path = typed_path(value, root)
    with_home(path)
    return f"./{path}" if key == MODEL and is_hub_name(path) else path


def set_setting(project: Project, key: str, words: list[str] | None, *, team: bool = False) -> SettingValue:
    """`words` are the value as it was typed. None unsets the setting. With `team`, it is set in knowl.toml."""
    from knowlvcs.projections.files.projection import catch_up_files, check_path

    value = None if words is None else parse_value(key, words)
    if key == MEMBERS:
        raise InvalidInputError("The members have commands of their own.", see("trust add", "NAME", "KEY"))
    if isinstance(value, str):
        value = _with_typed_path(project.root, key, value)
    check_path(project, key, value)
    if key == "sync.ref" and value:
        from knowlvcs.exchange.remotes.urls import full_ref

        full_ref(value)
    if team and key in TRUST_KEYS:
        from knowlvcs.app.trust.members import set_rule

        set_rule(project, key, value)
    elif team:
        project.check_format()
        project.team.set({key: value})
        if key in project.config.given:
            project.host.warn(
                f"This machine's own value overrides that. `knowl config reset {key}` removes it."
            )
    else:
        project.config.set(key, value)
    catch_up_files(project)
    return get_setting(project, key) if key in SETTINGS else SettingValue(key, None, "default")
