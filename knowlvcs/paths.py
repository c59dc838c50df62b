"""Reading a path that a person typed, who may have had Windows in mind or have no home folder."""

import os
import re
from pathlib import Path

from knowlvcs.errors import InvalidInputError

# A drive, a network share or the top of the current drive.
_WINDOWS_ROOT = re.compile(r"[A-Za-z]:(/|[^/]*\\)|\\")


def typed_path(text: str, base: Path = Path()) -> str:
    """The path with `/` between its parts. A name that exists under `base` keeps its backslashes."""
    if os.name == "nt":
        return text
    parts = text.split("/")
    for count in range(len(parts), 0, -1):
        if (there := "/".join(parts[:count])) and os.path.lexists(base / os.path.expanduser(there)):
            return there + text[len(there) :].replace("\\", "/")
    if _WINDOWS_ROOT.match(text):
        raise InvalidInputError(
            f"{text} is on a Windows drive or share, which cannot be reached by that name here.",
            "Give a relative path, or the place where it is mounted, such as /mnt/c/.",
        )
    return text.replace("\\", "/")


def typed_address(text: str) -> str:
    """A remote's path, URL or name. As for git, `c:/repo` is on the ssh host `c`."""
    is_url = re.match(r"[^/\\]*:", text) and not re.match(r"[A-Za-z]:\\", text)
    return text if is_url else typed_path(text)


def with_home(text: str) -> str:
    """The path with a leading `~` spelled out. Python would leave that as a folder's name if there is no home."""
    expanded = os.path.expanduser(text)
    if expanded.partition("/")[0] == "~":
        raise InvalidInputError(
            f"{text} starts at the home folder, and this user has none.", "Set HOME, or give the whole path."
        )
    return expanded


def is_reserved(path: Path, root: Path, store: Path) -> bool:
    """Whether the path is in a folder that git or knowl keeps."""
    kept = path.is_relative_to(store) or path.is_relative_to(root / ".knowl")
    return kept or any(part.lower() == ".git" for part in path.parts)
