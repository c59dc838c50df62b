"""Teaching a git repository to diff and merge the bundles that are committed in it."""

import re
import shlex
import sys
from pathlib import Path

from knowlvcs.appending import appended, newline_of, rejoined
from knowlvcs.checkout.git import git_output, git_top
from knowlvcs.errors import InvalidInputError, KnowlError
from knowlvcs.files import replace_file

ATTRIBUTES_FILE = ".gitattributes"

_ATTRIBUTES = "*.knowl -text diff=knowl merge=knowl"
_LINE = re.compile(rf"^[ \t]*{re.escape(_ATTRIBUTES)}[ \t]*(\r?\n|\Z)", re.MULTILINE)
_ANY_BYTES = "latin-1"


def attributes_file(start: Path) -> Path:
    top = git_top(start.resolve())
    if top is None:
        raise InvalidInputError("--git-drivers needs a git repository.", "Run `git init` first.")
    path = top / ATTRIBUTES_FILE
    if path.is_symlink():
        raise InvalidInputError(f"{path} is a symbolic link, which git does not read.")
    return path


def _settings() -> dict[str, str]:
    # A plain `knowl` may be the Node.js tool, so this names our Python. -P keeps the repository off the import path.
    command = f"{shlex.quote(Path(sys.executable).as_posix())} -P -m knowlvcs bundle"
    return {
        "diff.knowl.textconv": f"{command} show --items --",
        "merge.knowl.name": "knowl bundle merge",
        "merge.knowl.driver": f"{command.replace('%', '%%')} merge -- %A %B",
    }


def _configure(top: Path, verb: str, name: str, *arguments: str) -> None:
    if git_output(top, "config", "--local", *arguments) is None:
        raise KnowlError(
            f"git could not {verb} {name}.", "Check that git is installed, and the repository writable."
        )


def install_drivers(path: Path) -> None:
    """The attributes are committed, but git takes commands only from each clone's own config."""
    for name, value in _settings().items():
        _configure(path.parent, "set", name, name, value)
    held = path.read_bytes().decode(_ANY_BYTES) if path.exists() else None
    if not _LINE.search(held or ""):
        newline = newline_of(held or "")
        replace_file(path, appended(held, _ATTRIBUTES + newline, newline).encode(_ANY_BYTES), mode=0o666)


def without_attributes(data: bytes) -> bytes | None:
    """The attributes file without our line, or None if it was made for that."""
    text: str | None = data.decode(_ANY_BYTES)
    while text and (line := _LINE.search(text)):
        text = rejoined(text[: line.start()], text[line.end() :], line[1])
    return None if text is None else text.encode(_ANY_BYTES)


def unset_drivers(top: Path) -> bool:
    """Take the drivers out of this clone's config, and say whether it had them."""
    held = (git_output(top, "config", "--local", "--name-only", "--list") or "").splitlines()
    names = [name for name in _settings() if name in held]
    for name in names:
        _configure(top, "unset", name, "--unset-all", name)
    return bool(names)
