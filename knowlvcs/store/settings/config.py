"""A project's settings, whose keys are listed here and nowhere else. Those in `config.json` override the team's."""

import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from msgspec import Struct

from knowlvcs.errors import InvalidInputError
from knowlvcs.files import patiently, refuse_lockout, replacing
from knowlvcs.locks import locked
from knowlvcs.objects import codec
from knowlvcs.objects.db.generations import POINTER_FILE
from knowlvcs.results import Json
from knowlvcs.unicode import decode_text

CONFIG_FILE = "config.json"
REMOTES_FILE = "remotes.json"
CONFIG_LOCK_FILE = "config.lock"

CHECKED_OUT, REVIEWED = "checked out", "reviewed"
# Only the team can set these, and no machine overrides them.
MEMBERS, REQUIRE, ENCRYPT = TRUST_KEYS = ("members", "trust.require", "trust.encrypt")


class Setting(Struct, frozen=True):
    kind: type
    default: Any
    about: str
    team: str | None = None  # Which copy of knowl.toml may set it.


SETTINGS = {
    "user.name": Setting(str, None, "The author of commits. Unset: git's user.name, then the login name."),
    "user.machine": Setting(str, None, "The machine name in commits. Unset: the host name."),
    "project.id": Setting(
        str, None, "Stores that began under one id are related. `init --team` picks it.", REVIEWED
    ),
    "sync.remote": Setting(
        str,
        None,
        "Where the memory is shared: the name of a remote, or its address. Unset: origin.",
        REVIEWED,
    ),
    "sync.ref": Setting(str, None, "The git ref that holds it there. Unset: refs/knowl/main.", REVIEWED),
    "sync.auto": Setting(
        bool, False, "Pull when an agent starts, and push each write in the background.", REVIEWED
    ),
    "review.agents": Setting(
        bool, False, "Keep what agents write on this machine until a person accepts it.", REVIEWED
    ),
    "merge.text": Setting(
        bool, False, "Let a pull merge two edits of a text that do not overlap.", CHECKED_OUT
    ),
    "branches.follow": Setting(
        bool, False, "Keep what is written on a git branch apart, until its code is merged.", REVIEWED
    ),
    MEMBERS: Setting(dict, None, "Each member's public keys, by name. `knowl trust` edits it.", REVIEWED),
    REQUIRE: Setting(bool, False, "Hold all that comes in without a member's signature.", REVIEWED),
    ENCRYPT: Setting(bool, False, "Encrypt all that is pushed, so that only members can read it.", REVIEWED),
    "vault.path": Setting(
        str, None, "A folder for Markdown pages, from the project's root. Unset: no vault.", CHECKED_OUT
    ),
    "guidance.path": Setting(
        str, None, "The file with the guidance block, such as AGENTS.md. Unset: none.", CHECKED_OUT
    ),
    "guidance.maxBytes": Setting(
        int, 8000, "The most that the guidance block may take, markers included.", CHECKED_OUT
    ),
    "hooks.maxTokens": Setting(int, 1500, "About how many tokens one hook may give an agent.", CHECKED_OUT),
    "search.vector.enabled": Setting(bool, True, "Search by meaning too, once the model is downloaded."),
    "search.vector.model": Setting(
        str, "Xenova/all-MiniLM-L6-v2", "An ONNX embedding model: its Hugging Face name, or its folder."
    ),
    "security.rejectSecrets": Setting(bool, True, "Refuse a write or an import that holds a secret."),
    "security.secretPatterns": Setting(
        list, [], "More regular expressions that count as secrets, in any case."
    ),
    "updateCheck.enabled": Setting(bool, True, "Let status and doctor ask whether a newer release exists."),
    "updateCheck.url": Setting(
        str, None, "The git URL whose version tags are the releases. Unset: where knowl was installed from."
    ),
}

_KIND_NAMES = {
    str: "text",
    bool: "true or false",
    int: "a whole number above 0",
    list: "a list of texts",
    dict: "a table",
}
_TRUTHS = dict.fromkeys(("true", "yes", "on", "1"), True) | dict.fromkeys(("false", "no", "off", "0"), False)


def setting_named(key: str) -> Setting:
    if key not in SETTINGS:
        from difflib import get_close_matches

        nearest = get_close_matches(key, SETTINGS, 1, 0)[0]
        raise InvalidInputError(f"There is no config key {key!r}.", f"Did you mean {nearest}?")
    return SETTINGS[key]


def check_value(key: str, value: Any) -> None:
    kind: Any = setting_named(key).kind
    wrong = type(value) is not kind or (kind is int and value <= 0) or (kind is str and not value.strip())
    if wrong or (kind is list and not all(isinstance(member, str) for member in value)):
        raise InvalidInputError(f"{key} must be {_KIND_NAMES[kind]}.")
    if key == MEMBERS:
        from knowlvcs.store.trust.members import names_by_key

        names_by_key(value)
    if key == "security.secretPatterns":
        for number, pattern in enumerate(value, 1):
            try:
                matches_all = re.search(pattern, "")
            except re.error as error:
                raise InvalidInputError(f"Pattern {number} of {key} is not valid: {error}.") from None
            if matches_all:
                raise InvalidInputError(f"Pattern {number} of {key} matches any text at all.")


def parse_value(key: str, words: list[str]) -> Any:
    """A value as typed on the command line. A list is its members, or one JSON array."""
    kind = setting_named(key).kind
    if kind is list:
        try:
            array = codec.decode(codec.to_bytes(words[0])) if len(words) == 1 else None
        except ValueError:
            array = None
        return array if isinstance(array, list) else words
    text = " ".join(words)
    if kind is bool:
        return _TRUTHS.get(text.lower(), text)
    return int(text) if kind is int and text.isdecimal() and len(text) < 20 else text


def _as_meant(key: str, value: Any) -> Any:
    """A value that was typed into the file: "4000" and "off" mean one thing, and blank text means unset."""
    if key not in SETTINGS or not isinstance(value, str) or SETTINGS[key].kind is list:
        return value
    return parse_value(key, [value.strip()]) if value.strip() else None


def flatten(tree: Json, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in tree.items():
        if isinstance(value, dict) and prefix + name != MEMBERS:
            yield from flatten(value, f"{prefix}{name}.")
        elif (meant := _as_meant(prefix + name, value)) is not None:
            yield prefix + name, meant


def _parse(text: str) -> Any:
    try:
        return codec.normalise(codec.decode(text.encode()))
    except ValueError as error:
        if not (found := re.search(r" \(byte (\d+)\)", str(error))):
            raise
        line = 1 + text.encode()[: int(found[1])].count(b"\n")
        raise ValueError(str(error).replace(found[0], f" (line {line})")) from None


def read_json_object(path: Path) -> Json:
    """A small file that people may edit. A missing or blank one is empty."""
    try:
        text = decode_text(patiently(path.read_bytes))
        value = _parse(text) if text.strip() else {}
        if not isinstance(value, dict):
            raise ValueError("it is not a JSON object")
    except FileNotFoundError:
        return {}
    except UnicodeDecodeError:
        raise InvalidInputError(
            f"{path} cannot be read: it is not Unicode text.", "Save it as UTF-8."
        ) from None
    except ValueError as error:
        raise InvalidInputError(f"{path} cannot be read: {error}.", "Correct it, or delete it.") from None
    return value


def write_json_object(path: Path, value: Json) -> None:
    import json

    with replacing(path) as file:
        refuse_lockout(os.fstat(file.fileno()), path.with_name(POINTER_FILE))
        file.write(json.dumps(value, indent=2).encode() + b"\n")


class Config:
    """The settings as they were when read. Keys of a later release are kept, and ignored."""

    def __init__(self, folder: Path, of_team: Callable[[str], Any] = lambda _: None) -> None:
        self._folder, self._of_team = folder, of_team
        self._path = folder / CONFIG_FILE
        self.given = {
            key: value for key, value in flatten(read_json_object(self._path)) if key not in TRUST_KEYS
        }

    def __contains__(self, key: str) -> bool:
        return key in self.given or self._of_team(key) is not None

    def __getitem__(self, key: str) -> Any:
        setting = setting_named(key)
        if key not in self.given:
            return setting.default if (value := self._of_team(key)) is None else value
        try:
            check_value(key, self.given[key])
        except InvalidInputError as error:
            raise InvalidInputError(f"In {self._path}, {error}", f"Run `knowl config reset {key}`.") from None
        return self.given[key]

    def set(self, key: str, value: Any) -> None:
        """None resets the key to its default."""
        if key in TRUST_KEYS:
            raise InvalidInputError(f"{key} is the same for the whole team.", "Add --team.")
        if value is not None:
            check_value(key, value)
        elif key not in self.given:
            setting_named(key)
        with locked(self._folder / CONFIG_LOCK_FILE):
            given = {**Config(self._folder).given, key: value}
            self.given = {name: given[name] for name in sorted(given) if given[name] is not None}
            write_json_object(self._path, self.given)
