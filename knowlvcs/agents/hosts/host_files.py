"""Reading a host's config and instructions, and working out their new bytes. It writes nothing."""

import json
import os
import re
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from knowlvcs.agents.hosts import json_text
from knowlvcs.agents.hosts.known_hosts import SERVER_NAME, AgentHost
from knowlvcs.agents.usage import USAGE
from knowlvcs.errors import InvalidInputError
from knowlvcs.marked_block import has_block, with_block, without_block
from knowlvcs.paths import is_reserved
from knowlvcs.results import Json
from knowlvcs.unicode import decode_text, sniff

_MARKER = "usage"
_NOTE = f"## Using the project's memory\n\n{USAGE}"
# Claude Code reads AGENTS.md only while there is no CLAUDE.md, so a new one must bring it in.
_IMPORT = b"@AGENTS.md"
_WHY_IMPORT = b"<!-- knowl made this file. The line above keeps AGENTS.md in use. -->"


class HostFile:
    """One file of the project. `name` is as the host knows it, and `path` is where any links lead."""

    def __init__(self, root: Path, name: str) -> None:
        self.name = name
        self.path = Path(os.path.realpath(root / name))
        with self.refusing():
            # A repository can hold a link to anywhere.
            if not self.path.is_relative_to(root) or is_reserved(self.path, root, root / ".knowl"):
                raise InvalidInputError("It leads out of the project's own files.", "Put a plain file there.")
            if os.path.lexists(self.path) and not self.path.is_file():
                raise InvalidInputError("It is not a plain file.", "Move it away.")
        self.exists = self.path.exists()
        self.data = self.path.read_bytes() if self.exists else b""

    @contextmanager
    def refusing(self) -> Iterator[None]:
        try:
            yield
        except InvalidInputError as error:
            raise InvalidInputError(f"{self.name}: {error.cause}", error.hint) from None


def _parse(host: AgentHost, text: str) -> Any:
    if host.syntax == "toml":
        return tomllib.loads(text)
    return json_text.parse(text, comments=host.syntax == "jsonc")


def _differences(held: Json, wanted: Json) -> Iterator[tuple[tuple[str, ...], Any]]:
    """The smallest members to set, so that the comments on the others stay."""
    for key, value in wanted.items():
        if isinstance(value, dict) and isinstance(held.get(key), dict):
            yield from (((key, *path), inner) for path, inner in _differences(held[key], value))
        elif held.get(key) != value:
            yield (key,), value


class ConfigFile(HostFile):
    """A host's config. `entry` is the server that is registered under our name, or None.

    `data` is read in place of the file's bytes, if it is given.
    """

    def __init__(self, root: Path, host: AgentHost, data: bytes | None = None) -> None:
        super().__init__(root, host.config)
        self.data = self.data if data is None else data
        self._host = host
        with self.refusing():
            try:
                self._text = decode_text(self.data)
                self.settings = _parse(host, self._text)
                if not isinstance(self.settings, dict):
                    raise ValueError("it is not an object")
                if not isinstance(servers := self.settings.get(host.section, {}), dict):
                    raise ValueError(f"{host.section} is not a table of servers")
            except (ValueError, RecursionError) as error:
                syntax = "TOML" if host.syntax == "toml" else "JSON"
                raise InvalidInputError(f"It cannot be read as {syntax}: {error}.", "Correct it.") from None
        self.entry: Any = servers.get(SERVER_NAME)

    def _encoded(self, text: str) -> bytes:
        encoding, mark = sniff(self.data[:4])
        return mark + text.encode(encoding)

    def _text_with(self, changes: Json, afresh: bool) -> str:
        section, text = self._host.section, self._text
        if self._host.syntax == "toml":
            from knowlvcs.agents.hosts import toml_text

            if self.entry is None:
                return toml_text.with_new_table(text if self.exists else None, section, SERVER_NAME, changes)
            return toml_text.with_values(text, section, SERVER_NAME, changes, afresh=afresh)
        if afresh:
            return json_text.with_member(text if self.exists else None, (section, SERVER_NAME), changes)
        for path, value in _differences(self.entry, changes):
            text = json_text.with_member(text, (section, SERVER_NAME, *path), value)
        return text

    def with_entry(self, changes: Json, *, afresh: bool) -> bytes:
        """The config's bytes with our entry set. Unless `afresh`, the entry keeps its other settings."""
        host = self._host
        entry = changes if afresh else self.entry | changes
        wanted = {**self.settings, host.section: {**self.settings.get(host.section, {}), SERVER_NAME: entry}}
        with suppress(ValueError):
            if _parse(host, text := self._text_with(changes, afresh)) == wanted:
                return self._encoded(text)
        raise InvalidInputError(
            f"{self.name}: The server cannot be added without changing what else it says.",
            f"Add it by hand, as {SERVER_NAME} under {host.section}, with {json.dumps(changes)}",
        )

    def without_entry(self) -> bytes | None:
        """The config's bytes without our entry, or None if the file was made for it."""
        host = self._host
        others = {name: entry for name, entry in self.settings[host.section].items() if name != SERVER_NAME}
        with suppress(ValueError):
            if host.syntax == "toml":
                from knowlvcs.agents.hosts import toml_text

                text = toml_text.without_table(self._text, host.section, SERVER_NAME)
            else:
                text = json_text.without_member(self._text, (host.section, SERVER_NAME))
            if {host.section: {}} | _parse(host, text or "") == self.settings | {host.section: others}:
                return None if text is None else self._encoded(text)
        raise InvalidInputError(
            f"{self.name}: The server cannot be taken out without changing what else it says.",
            f"Delete {SERVER_NAME} under {host.section} by hand.",
        )

    def instruction_names(self) -> list[str]:
        """The names that Gemini CLI's config gives its instructions file, if it renames it."""
        context = self.settings.get("context")
        given = (context.get("fileName") if isinstance(context, dict) else None) or self.settings.get(
            "contextFileName"
        )
        names = given if isinstance(given, list) else [given]
        return [name for name in names if isinstance(name, str) and name and name.isprintable()]


class InstructionsFile(HostFile):
    def __init__(self, root: Path, host: AgentHost, config: ConfigFile) -> None:
        renamed = config.instruction_names() if host.new_instructions == "GEMINI.md" else []
        existing = (name for name in renamed or host.instructions if (root / name).exists())
        super().__init__(root, next(existing, renamed[0] if renamed else host.new_instructions))
        hides_agents = not self.exists and self.path.name == "CLAUDE.md" and (root / "AGENTS.md").exists()
        new = b"%s\n%s\n" % (_IMPORT, _WHY_IMPORT) if hides_agents else None
        self._start = self.data if self.exists else new

    def has_note(self) -> bool:
        with self.refusing():
            return has_block(self.data, _MARKER)

    def with_note(self) -> bytes:
        with self.refusing():
            return with_block(self._start, _MARKER, _NOTE)


def without_note(data: bytes) -> bytes | None:
    """An instructions file's bytes without the usage note, or None if the file was made for it."""
    if (rest := without_block(data, _MARKER)) is None or rest.splitlines() == [_IMPORT, _WHY_IMPORT]:
        return None
    return re.sub(re.escape(_WHY_IMPORT) + rb"\r?\n", b"", rest)
