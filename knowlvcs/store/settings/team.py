"""The settings that a team shares: `knowl.toml`, which comes with the code and is therefore not trusted.

Those that decide where memory goes are read from the default branch of the code's remote. So they pass
code review, and to check out a stranger's branch changes none of them.
"""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec
from blake3 import blake3
from msgspec import Struct

from knowlvcs.checkout.git_refs import HEADS, TRACKING, GitRefs
from knowlvcs.errors import InvalidInputError, RemoteError
from knowlvcs.files import ANYONE_FILE, replace_file
from knowlvcs.results import Json
from knowlvcs.store.settings.config import ENCRYPT, MEMBERS, REQUIRE, REVIEWED, SETTINGS, setting_named
from knowlvcs.store.settings.team_file import (
    TEAM_FILE,
    check_team_value,
    decode_team_file,
    parse_team_file,
    with_changes,
)

NOTES_FILE = "team.json"
SEEN_FILE = "team.seen"
PROJECT_ID = "project.id"

_USUAL_DEFAULTS = ("main", "master")


class _Notes(Struct):
    """What this machine knows beyond the code's refs."""

    is_asked: bool = False  # Whether the code's remote has told us of its default branch.
    branch: str | None = None
    text: str | None = None  # The file on that branch at the time.
    commit: str | None = None  # The branch's commit at the time.
    tracked: str | None = None  # Git's copy of it at the time. Until that moves, the file here is the newer.
    origin: str | None = None  # A digest of the address that the code's remote had when the user joined.
    # This user's own changes: each value, with the reviewed one that it stands in for until that changes.
    own: dict[str, tuple[Any, Any]] = {}


class _Seen(Struct):
    """The file as one commit has it. With this note, most commands need neither git nor a TOML parser."""

    commit: str
    text: str | None
    values: Json | None


class Team:
    """The team's settings, as the checkout at `root` and the store in `folder` have them now."""

    def __init__(self, root: Path, folder: Path) -> None:
        self.root, self._folder = root, folder
        # Without either file, no git command is run.
        self.exists = os.path.lexists(f"{root}/{TEAM_FILE}") or os.path.exists(f"{folder}/{NOTES_FILE}")

    @property
    def path(self) -> Path:
        return self.root / TEAM_FILE

    @cached_property
    def _notes(self) -> _Notes:
        with suppress(FileNotFoundError, msgspec.DecodeError):
            return msgspec.json.decode((self._folder / NOTES_FILE).read_bytes(), type=_Notes)
        return _Notes()

    def save_notes(self) -> None:
        """From now on the reviewed settings hold even on a branch that lacks the file."""
        self._notes.origin = self._notes.origin or self._origin
        replace_file(self._folder / NOTES_FILE, msgspec.json.encode(self._notes), durable=False)

    @cached_property
    def _text(self) -> str | None:
        if self.path.is_symlink():
            raise InvalidInputError(f"{TEAM_FILE} is a symbolic link.", "Put the file itself there.")
        return decode_team_file(self.path.read_bytes(), TEAM_FILE) if self.path.exists() else None

    @cached_property
    def _working(self) -> Json:
        if self._text and self._text == self._last_seen.text and self._last_seen.values is not None:
            return self._last_seen.values
        return parse_team_file(self._text, TEAM_FILE) if self._text else {}

    @cached_property
    def code_remotes(self) -> dict[str, str]:
        from knowlvcs.checkout.default_branch import code_remotes

        return code_remotes(self.root)

    @cached_property
    def code_remote(self) -> str | None:
        if self._refs and any(
            self._refs.commit(f"{TRACKING}origin/{name}") for name in ("HEAD", *_USUAL_DEFAULTS)
        ):
            return "origin"
        from knowlvcs.checkout.default_branch import main_remote

        return main_remote(self.code_remotes)

    @cached_property
    def _refs(self) -> GitRefs | None:
        return GitRefs.around(self.root)

    @cached_property
    def default_branch(self) -> str | None:
        """As the code's remote has told git or us. Failing that, main or master, if there is one."""
        if not (refs := self._refs):
            return None
        tracking = f"{TRACKING}{self.code_remote}/"
        if (target := refs.target(f"{tracking}HEAD")) and refs.commit(target):
            return target.removeprefix(tracking)
        if self._notes.branch not in (None, "HEAD"):
            return self._notes.branch
        return next(
            (name for under in (tracking, HEADS) for name in _USUAL_DEFAULTS if refs.commit(under + name)),
            None,
        )

    @cached_property
    def _last_seen(self) -> _Seen:
        with suppress(OSError, msgspec.DecodeError):
            return msgspec.json.decode((self._folder / SEEN_FILE).read_bytes(), type=_Seen)
        return _Seen("", None, None)

    @cached_property
    def _seen(self) -> _Seen | None:
        """None unless git has the default branch here."""
        names = filter(None, ("HEAD", self._notes.branch) if self._refs and self.code_remote else ())
        commits = (self._refs and self._refs.commit(f"{TRACKING}{self.code_remote}/{name}") for name in names)
        if not (commit := next(filter(None, commits), None)):
            return None
        if self._last_seen.commit == commit:
            return self._last_seen
        from knowlvcs.checkout.default_branch import file_at, has_revision

        data = file_at(self.root, commit, TEAM_FILE)
        if data is None and not has_revision(self.root, commit):
            return None
        seen = _Seen(commit, None if data is None else decode_team_file(data, self._reviewed_name), None)
        with suppress(
            InvalidInputError, OSError
        ):  # A fault in the file is reported when a value is asked for.
            seen.values = None if seen.text is None else parse_team_file(seen.text, self._reviewed_name)
            if msgspec.json.decode(note := msgspec.json.encode(seen), type=_Seen) == seen:
                replace_file(self._folder / SEEN_FILE, note, durable=False)
        return seen

    @property
    def _tracked(self) -> tuple[bool, str | None]:
        """Whether git has the default branch here, and the file on it."""
        return (True, self._seen.text) if self._seen else (False, None)

    @property
    def _reviewed_name(self) -> str:
        return f"{TEAM_FILE} on the default branch of {self.code_remote}"

    @property
    def _reviewed(self) -> Json | None:
        """None while the default branch has no such file."""
        is_tracked, text = self._tracked
        is_outdated = self._seen and self._seen.commit == self._notes.tracked
        if is_outdated or (text is None and (self._text is not None or not is_tracked)):
            text = self._notes.text
        if self._seen and self._seen.values is not None and text == self._seen.text:
            return self._seen.values
        return None if text is None else parse_team_file(text, self._reviewed_name)

    @property
    def is_reviewed(self) -> bool:
        return self._reviewed is not None

    @property
    def is_unknown(self) -> bool:
        """Whether only the code's remote can tell what is in force, as in a shallow clone of one branch."""
        return self.exists and bool(self.code_remote) and not (self._tracked[0] or self._notes.is_asked)

    def ask_remote(self, *, afresh: bool = False) -> None:
        """Read the file from the default branch over the network, if git lacks it here or it is wanted `afresh`."""
        from knowlvcs.checkout.default_branch import ask_for_default_branch, file_at, has_revision

        if not (self.exists and self.code_remote and (afresh or self._tracked[1] is None)):
            return
        branch, commit = ask_for_default_branch(self.root, self.code_remote) or (None, None)
        vars(self).pop("_notes", None)  # The user may have changed a setting meanwhile.
        if (notes := self._notes).commit != commit or not commit:
            data = file_at(self.root, commit, TEAM_FILE) if commit else None
            if commit and data is None and not has_revision(self.root, commit):
                raise RemoteError("The code's default branch moved while it was being read.", "Try again.")
            text = None if data is None else decode_team_file(data, self._reviewed_name)
            # A file that does not parse is not kept, or it would stop even the sync that could find it mended.
            parse_team_file(text or "", self._reviewed_name)
            notes.text = text
        notes.is_asked, notes.branch, notes.commit = True, branch, commit
        vars(self).pop("_seen", None)
        notes.tracked = self._seen.commit if afresh and self._seen else None

    def note_default_branch(self, name: str) -> None:
        if self.exists and name != self.default_branch and name != self._notes.branch:
            self._notes.branch = name
            self.save_notes()

    def names_code_remote(self) -> bool:
        """Whether the memory is shared through one of the code's own remotes."""
        given = self.get("sync.remote") or (self.get(PROJECT_ID) and "origin")
        name = self.code_remote if given == "origin" else given
        return name in self.code_remotes or given in self.code_remotes.values()

    def look_on_default_branch(self) -> None:
        """Count the file there, though this branch lacks it and no store has seen it."""
        self.exists = self.exists or self._tracked[1] is not None

    @property
    def _origin(self) -> str:
        address = self.code_remotes.get(self.code_remote or "", "")
        return blake3(os.fsencode(re.sub(r"//[^/]*@", "//", address))).hexdigest(8)

    @property
    def origin_has_changed(self) -> bool:
        """Then other people may be able to read it, as with a public fork."""
        return self._notes.origin not in (None, self._origin)

    def accept_origin(self) -> None:
        self._notes.origin = self._origin
        self.save_notes()

    def restore_file(self) -> None:
        """Write the default branch's file, if the checkout lacks one."""
        if self._text is None and (text := self._tracked[1] or self._notes.text):
            replace_file(self.path, text.encode(), mode=ANYONE_FILE)
            for name in ("_text", "_working"):
                vars(self).pop(name, None)

    def is_own(self, key: str) -> bool:
        """Whether this user's change to a reviewed setting still stands."""
        if (own := self._notes.own.get(key)) and (standing := self._standing(key, *own)) != own:
            self._notes.own.pop(key)
            self._notes.own.update({key: standing} if standing else {})
            with suppress(OSError):
                self.save_notes()
        return key in self._notes.own

    def _standing(self, key: str, value: Any, replaced: Any) -> tuple[Any, Any] | None:
        """A change ends when the default branch changes that setting. Those of trust err on the safe side."""
        reviewed = (self._reviewed or {}).get(key)
        if key in (REQUIRE, ENCRYPT) and reviewed and not value:
            # A rule is back as soon as the edit that lifted it is gone from the working copy.
            if self._text is None or self._working.get(key):
                return None
        elif key == MEMBERS and reviewed and reviewed != replaced:
            from knowlvcs.store.trust.members import without_removed

            self._check(key, reviewed)
            kept = without_removed(reviewed, replaced or {}, value or {})
            return None if kept == reviewed else (kept, reviewed)
        return (value, replaced) if reviewed == replaced else None

    def get(self, key: str) -> Any:
        """None if the team has not set it."""
        if not (self.exists and SETTINGS[key].team):
            return None
        name = TEAM_FILE
        if SETTINGS[key].team != REVIEWED:
            value = self._working.get(key)
        elif self.is_own(key):
            value = self._notes.own[key][0]
        elif (reviewed := self._reviewed) is not None:
            value, name = reviewed.get(key), self._reviewed_name
        elif self.is_unknown and key != PROJECT_ID:  # The default branch may have been renamed.
            value = (self._last_seen.values or {}).get(key)
        else:
            value = self._working.get(key)
        try:
            self._check(key, value)
        except InvalidInputError as error:
            raise InvalidInputError(f"In {name}, {error.cause}", error.hint or "Correct it there.") from None
        return value

    def as_reviewed(self, key: str) -> Any:
        """A setting without this user's own change. None too while the default branch has no such file."""
        self._check(key, value := (self._reviewed or {}).get(key))
        return value

    def as_written(self, key: str) -> Any:
        """A setting as the working copy has it, whether or not that is in force."""
        self._check(key, value := self._working.get(key))
        return value

    def _check(self, key: str, value: Any) -> None:
        check_team_value(key, value, self.root, self._folder)

    def warnings(self) -> Iterator[str]:
        """One for each key that is ignored. A file that does not parse raises its error."""
        for key in {**self._working, **(self._reviewed or {})} if self.exists else ():
            if key not in SETTINGS:
                yield f"{TEAM_FILE} has the key {key}, which this release does not know. It is ignored."
            elif not SETTINGS[key].team:
                yield f"{TEAM_FILE} has the key {key}, which only this machine can set. It is ignored."

    def adopt(self, changes: Json) -> None:
        """Put changes in force on this machine, ahead of their review."""
        reviewed = self._reviewed or {}
        for key, value in changes.items():
            if SETTINGS[key].team == REVIEWED:
                self._notes.own[key] = value, reviewed.get(key)
        self.save_notes()

    def text_with(self, changes: Json) -> str:
        """The file as it would be with these values, which are checked first."""
        for key, value in changes.items():
            if not setting_named(key).team:
                raise InvalidInputError(f"{key} is for each machine to set, and cannot be in {TEAM_FILE}.")
            self._check(key, value)
        _ = self._working  # Its error names the line.
        return with_changes(self._text, changes)

    def set(self, changes: Json, *, in_force: Json | None = None) -> None:
        """`in_force` has the values to go by here, where those differ from what the file gets."""
        text = self.text_with(changes)
        self.adopt(changes | (in_force or {}))
        replace_file(self.path, text.encode(), mode=ANYONE_FILE)
