"""The text of `knowl.toml`: reading it, checking the values that a stranger may have put there, and editing it."""

import os
import re
from functools import lru_cache
from pathlib import Path, PureWindowsPath
from typing import Any

from knowlvcs.errors import InvalidInputError
from knowlvcs.paths import is_reserved
from knowlvcs.results import Json
from knowlvcs.store.settings.config import check_value, flatten
from knowlvcs.unicode import decode_text

TEAM_FILE = "knowl.toml"


_HEADING = (
    "# The settings that this team shares for knowl. In a new clone, `knowl init` fetches the memory.\n"
)


def decode_team_file(data: bytes, name: str) -> str:
    try:
        return decode_text(data)
    except UnicodeDecodeError as error:
        line = 1 + error.object[: error.start].count(b"\n")
        raise InvalidInputError(
            f"{name}, line {line}: it is not Unicode text.", "Save it as UTF-8."
        ) from None


@lru_cache(4)
def parse_team_file(text: str, name: str) -> Json:
    import tomllib

    try:
        return dict(flatten(tomllib.loads(text)))
    except tomllib.TOMLDecodeError as error:
        fault, place = str(error).partition(" (at ")[0], re.search(r"\(at line (\d+)", str(error))
        line = int(place[1]) if place else text.rstrip().count("\n") + 1
    if marker := re.search(r"(?m)^(<{7}|={7}|>{7})", text):
        fault, line = "a merge has left its markers here", text.count("\n", 0, marker.start()) + 1
    hint = "Correct it, and commit that." + " If that is done, run `git fetch`." * (name != TEAM_FILE)
    raise InvalidInputError(f"{name}, line {line}: {fault[0].lower()}{fault[1:]}.", hint)


def check_team_value(key: str, value: Any, root: Path, store: Path) -> None:
    if value is None:
        return
    check_value(key, value)
    if key == "sync.remote":
        if not re.fullmatch(r"\w[\w.+-]*|(https?|ssh|s3)://\S+|\w[\w.@-]+:(?![:/\\]/?/|:)\S+", value):
            raise InvalidInputError(
                "sync.remote must name one of the code's git remotes, or be an https, http, ssh or s3 address."
            )
        if re.match(r"https?://[^/]*@|s3://.*:.*@", value):
            raise InvalidInputError("sync.remote holds a login.", "Leave that to git's credential helper.")
    elif key.endswith(".path"):
        path = Path() if "\0" in value else Path(os.path.realpath(root / value))
        is_relative = not (PureWindowsPath(value).anchor or value.startswith("~"))
        if not (is_relative and root in path.parents) or is_reserved(path, root, store):
            raise InvalidInputError(f"{key} must be a relative path inside the project, and not in .git.")
        if key == "guidance.path" and not (value.lower().endswith(".md") and path.suffix.lower() == ".md"):
            raise InvalidInputError("guidance.path must end in .md.")


def with_changes(before: str | None, changes: Json) -> str:
    """The file with these values, and without those that are None. Its comments and layout stay."""
    import tomlkit

    document = tomlkit.parse(_HEADING if before is None else before)
    for key, value in changes.items():
        *tables, name = [key] if key in document else key.split(".")
        holder: Any = document
        for part in tables:
            holder = holder.setdefault(part, {}) if value is not None else holder.get(part, {})
            if not isinstance(holder, dict):
                raise InvalidInputError(f"In {TEAM_FILE}, {part} is not a table.", "Correct it there.")
        if value is None:
            holder.pop(name, None)
        elif isinstance(value, dict) and isinstance(table := holder.get(name), dict):
            for gone in table.keys() - value.keys():
                del table[gone]
            table.update({one: new for one, new in value.items() if table.get(one) != new})
        else:
            holder[name] = value
    text = tomlkit.dumps(document)
    return re.sub(r"\r?\n", "\r\n", text) if "\r\n" in text else text
