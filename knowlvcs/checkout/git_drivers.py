"""Teaching a git repository to diff and merge the bundles that are committed in it."""

import shlex
import sys
from pathlib import Path

from knowlvcs.checkout.git import git_output, git_top
from knowlvcs.errors import InvalidInputError, KnowlError
from knowlvcs.files import replace_file

_ATTRIBUTES = b"*.knowl -text diff=knowl merge=knowl"


def attributes_file(start: Path) -> Path:
    top = git_top(start.resolve())
    if top is None:
        raise InvalidInputError("--git-drivers needs a git repository.", "Run `git init` first.")
    path = top / ".gitattributes"
    if path.is_symlink():
        raise InvalidInputError(f"{path} is a symbolic link, which git does not read.")
    return path


def install_drivers(path: Path) -> None:
    """The attributes are committed, but git takes commands only from each clone's own config."""
    # A plain `knowl` may be the Node.js tool, so this names our Python. -P keeps the repository off the import path.
    command = f"{shlex.quote(Path(sys.executable).as_posix())} -P -m knowlvcs bundle"
    settings = {
        "diff.knowl.textconv": f"{command} show --items --",
        "merge.knowl.name": "knowl bundle merge",
        "merge.knowl.driver": f"{command.replace('%', '%%')} merge -- %A %B",
    }
    for name, value in settings.items():
        if git_output(path.parent, "config", "--local", name, value) is None:
            raise KnowlError(
                f"git could not set {name}.", "Check that git is installed, and the repository writable."
            )
    held = path.read_bytes() if path.exists() else b""
    if _ATTRIBUTES not in map(bytes.strip, held.splitlines()):
        ending = b"\r\n" if b"\r\n" in held else b"\n"
        separator = ending if held and not held.endswith(b"\n") else b""
        replace_file(path, held + separator + _ATTRIBUTES + ending, mode=0o666)
