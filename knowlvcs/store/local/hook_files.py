"""The files that hooks add lines to. Each append is whole, however many run at once.

Hooks import this module, so it imports little.
"""

import os
import sys

from knowlvcs.windows import take_turn

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# All of these are in the store's folder.
CARDS_FILE = "hooks.db"
SESSIONS_FOLDER = "sessions"
RETRIEVALS_FILE = "retrievals.log"
FAILURE_FILE = "hook.failed"
WAITING_FILE = "review.counts"
HELD_FOLDER = "held"

# Each kind of entry in the review queue, with its name for one and for several.
WAITING_KINDS = {
    "proposal": ("proposal", "proposals"),
    "conflict": ("conflict", "conflicts"),
    "duplicate": ("likely duplicate", "likely duplicates"),
    "citation": ("item whose code has changed", "items whose code has changed"),
    "branch": ("abandoned branch", "abandoned branches"),
    "held": ("held push", "held pushes"),
}


def append_line(path: str, value: object, *, afresh: bool = False) -> None:
    import json

    flags = os.O_WRONLY | os.O_CREAT | os.O_APPEND | os.O_TRUNC * afresh | getattr(os, "O_BINARY", 0)
    with open(os.open(path, flags, 0o600), "wb", buffering=0) as file:
        # As in `files`, what root makes goes to the folder's owner.
        if (
            sys.platform != "win32"
            and os.geteuid() == 0
            and (folder := os.stat(os.path.dirname(path))).st_uid
        ):
            os.fchown(file.fileno(), folder.st_uid, folder.st_gid)
        take_turn(file.fileno())
        # The line break comes first, so that a line which a full disk cut short spoils no other.
        file.write(b"\n" + json.dumps(value).encode())


def read_lines(path: str) -> "list[list[Any]]":
    """Each sound line, which is a JSON array. A file that is missing has none."""
    try:
        with open(path, "rb") as file:
            lines = file.read().split(b"\n")
    except FileNotFoundError:
        return []
    import json

    values = []
    for line in filter(None, lines):
        try:
            values.append(json.loads(line))
        except ValueError:
            continue
    return [value for value in values if isinstance(value, list)]


def read_waiting(folder: str) -> dict[str, int]:
    """The review queue's counts as they were last stored."""
    match read_lines(f"{folder}/{WAITING_FILE}"):
        case [[dict(counts)]]:
            return {kind: counts[kind] for kind in WAITING_KINDS if type(counts.get(kind)) is int}
    return {}


def waiting_in_words(counts: dict[str, int]) -> str:
    return ", ".join(f"{count:,} {WAITING_KINDS[kind][count > 1]}" for kind, count in counts.items() if count)
