"""Setting up a host: registering the server in its config, and adding the usage note."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec import Struct

from knowlvcs.agents.hosts import launch, team_entry
from knowlvcs.agents.hosts.host_files import ConfigFile, HostFile, InstructionsFile
from knowlvcs.agents.hosts.known_hosts import HOSTS, SERVER_NAME, AgentHost, host_named
from knowlvcs.errors import InvalidInputError, KnowlError
from knowlvcs.files import ANYONE_FILE, make_folder, replace_file
from knowlvcs.results import Result


class HostSetUp(Result, frozen=True):
    """What happened to a host's config and to its instructions."""

    agent: str
    title: str
    config: str
    registration: str
    command: list[str]
    portable: bool
    warning: str | None
    instructions: str
    note: str
    next_step: str


class Plan(Struct, frozen=True):
    """The new bytes of each file to be written, and a report for each host."""

    files: dict[Path, bytes]
    reports: list[HostSetUp]

    def apply(self) -> None:
        for path, data in self.files.items():
            make_folder(path.parent)
            replace_file(path, data, mode=ANYONE_FILE)


def _check_writable(file: HostFile) -> None:
    folder = next(folder for folder in file.path.parents if os.path.lexists(folder))
    with file.refusing():
        if not folder.is_dir():
            raise InvalidInputError(f"{folder.name} is in the way of its folder.", "Move that away.")
        if not os.access(folder, os.W_OK) or (file.exists and not file.path.stat().st_mode & 0o222):
            raise InvalidInputError("It is read-only.", "Make it writable.")


def _taken(name: str, config: ConfigFile) -> InvalidInputError:
    who = (
        "runs `knowl`, as Knowl's own Node.js server does"
        if launch.owner_of(config.entry) == "knowl"
        else "is not this one"
    )
    return InvalidInputError(
        f"{config.name} already has a server named {SERVER_NAME}, which {who}. Nothing was changed.",
        f"To replace it, run `knowl init {name} --replace`.",
    )


def _still_good(entry: Any, root: Path, command: list[str]) -> bool:
    """Whether to keep an entry: a portable one, which a team may share, or a full path that works and is needed."""
    words = launch.words_of(entry)
    if launch.is_portable(words[0]):
        return True
    needless_path = command == [launch.PORTABLE] and words[1:4] == ["-P", "-m", "knowlvcs"]
    return launch.can_start(entry, root) and not needless_path


def _registration(
    root: Path, name: str, host: AgentHost, config: ConfigFile, *, replace: bool, team: bool
) -> tuple[str, bytes, list[str]]:
    """What happens to the entry, the config's bytes after that, and the command that it then holds."""
    command = [launch.PORTABLE] if team else launch.command_here()
    words = [*command, *host.options, "serve"]
    start = {"command": words[0], "args": words[1:]}
    entry = {**host.settings, **start, **(host.passing if team else {})}
    if config.entry is None:
        return "added", config.with_entry(entry, afresh=True), words
    if replace and config.entry != entry:
        return "replaced", config.with_entry(entry, afresh=True), words
    if launch.owner_of(config.entry) != "ours":
        raise _taken(name, config)
    if team and (changes := team_entry.changes_for(host, config)):
        return "updated", config.with_entry(changes, afresh=False), launch.words_of(config.entry | changes)
    if team or _still_good(config.entry, root, command):
        return "unchanged", config.data, launch.words_of(config.entry)
    return "updated", config.with_entry(start, afresh=False), words


def _missing_program(root: Path, config: ConfigFile) -> str | None:
    """A warning for an entry that was kept although it cannot start here."""
    if launch.can_start(config.entry, root):
        return None
    program = launch.words_of(config.entry)[0]
    return f"It starts with {program}, which is not on this machine. {launch.how_to_get(program)}"


def set_up_hosts(root: Path) -> list[str]:
    """The names of the hosts whose config has our server. A config that cannot be read is passed over."""
    names = []
    for name, host in HOSTS.items():
        with suppress(KnowlError, OSError):
            if launch.owner_of(ConfigFile(root, host).entry) == "ours":
                names.append(name)
    return names


def plan(root: Path, names: Sequence[str], *, replace: bool = False, team: bool = False) -> Plan:
    """Every file is read and checked before any is written, so a refusal changes nothing.

    With `team`, the configs are fit to commit, even if that keeps the server from starting here.
    """
    planned = Plan({}, [])
    for name in dict.fromkeys(names):
        host = host_named(name)
        config = ConfigFile(root, host)
        registration, registered, words = _registration(root, name, host, config, replace=replace, team=team)
        instructions = InstructionsFile(root, host, config)
        noted = instructions.with_note()
        for file, data in ((config, registered), (instructions, noted)):
            if data != file.data:
                _check_writable(file)
                if planned.files.setdefault(file.path, data) != data:
                    raise InvalidInputError(
                        f"{file.name} is a link to another host's file.", "Set up one host at a time."
                    )
        note = (
            "unchanged" if noted == instructions.data else "updated" if instructions.has_note() else "added"
        )
        warning = _missing_program(root, config) if registration == "unchanged" else None
        if team:
            kept = config.entry if registration in ("updated", "unchanged") else {}
            warning = team_entry.warning_for(kept, words[0]) or warning
        server = config.name, registration, words, launch.is_portable(words[0]), warning
        planned.reports.append(HostSetUp(name, host.title, *server, instructions.name, note, host.next_step))
    return planned
