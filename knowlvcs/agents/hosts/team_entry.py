"""Making a server entry of ours fit to commit: it starts on any machine, and can reach a remote."""

from knowlvcs.agents.hosts import launch
from knowlvcs.agents.hosts.host_files import ConfigFile
from knowlvcs.agents.hosts.known_hosts import AgentHost
from knowlvcs.errors import InvalidInputError
from knowlvcs.results import Json


def changes_for(host: AgentHost, config: ConfigFile) -> Json:
    """The settings to change. A command without a full path, such as `uv run knowlvcs serve`, is kept."""
    changes: Json = {}
    words = launch.words_of(config.entry)
    if not all(map(launch.is_portable, words)):
        changes = {"command": launch.PORTABLE, "args": [*host.options, *words[words.index("serve") :]]}
    for key, passed in host.passing.items():
        held = config.entry.get(key, type(passed)())
        if not isinstance(held, type(passed)):
            kind = "a list" if isinstance(passed, list) else "an object"
            raise InvalidInputError(f"{config.name}: The server's {key} is not {kind}.", "Correct it.")
        if isinstance(held, list):
            changes[key] = held + [name for name in passed if name not in held]
        else:
            changes[key] = passed | held
    return {key: value for key, value in changes.items() if value != config.entry.get(key)}


def warning_for(kept: Json, program: str) -> str | None:
    """What may keep a team's entry from working. `kept` are the settings that it had before."""
    env = kept.get("env")
    settings = {"cwd": kept.get("cwd"), **(env if isinstance(env, dict) else {})}
    warnings = []
    if local := [key for key, value in settings.items() if not launch.is_portable(str(value))]:
        warnings.append(f"Before you commit it, look at the full path in {', '.join(local)}.")
    if program == launch.PORTABLE and not launch.on_every_path():
        advice = launch.how_to_get(program)
        warnings.append(f"It starts with {program}, which a host may not find on this machine. {advice}")
    return " ".join(warnings) or None
