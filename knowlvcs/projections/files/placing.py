"""Where the file projections may write, and how they write one file."""

import os
import stat
from contextlib import suppress
from pathlib import Path

from knowlvcs.errors import InvalidInputError
from knowlvcs.files import ANYONE_FILE, PARTIAL_SUFFIX, give_away, sync_folder
from knowlvcs.paths import is_reserved, with_home

# All of these are in the store's folder.
CHECKOUTS_LOCK_FILE = "checkouts.lock"
VAULT_DB = "vault.db"
GUIDANCE_DB = "guidance.db"
SAVED_EDITS_FOLDER = "saved-edits"
SKILLS_FOLDER = "skills"
SKILLS_STATE_FILE = "skills.state"
SKILLS_WORK_FOLDER = "skills.work"

# Writers hold a lock, so one name for each folder is enough, and what a crash leaves is easy to find.
PARTIAL = f".checkout{PARTIAL_SUFFIX}"


def placed(root: Path, store: Path, key: str, given: str) -> Path:
    """The path that a setting names. Links are resolved only as far as they lie outside the project."""
    if "\0" in given:
        raise InvalidInputError(f"{key} is not a path.", f"Run `knowl config reset {key}`.")
    path = Path(os.path.normpath(root / with_home(given)))
    if not path.is_relative_to(root):
        above = next((folder for folder in reversed(path.parents) if folder.resolve() == root), path.parent)
        path = above.resolve() / path.relative_to(above)
    if is_reserved(path, root, store):
        raise InvalidInputError(f"{key} is inside a folder that git or knowl keeps.", "Choose another path.")
    return path


def portable(root: Path, path: Path) -> bytes:
    """A path as we remember it: free of the project's own place, so that the project can move."""
    return os.fsencode(path.relative_to(root) if path.is_relative_to(root) else path)


def refuse_links(root: Path, path: Path) -> None:
    """A repository can hold a link to anywhere, so none between the project's root and `path` is followed."""
    for part in (path, *(folder for folder in path.parents if root in folder.parents)):
        if part.is_symlink():
            raise InvalidInputError(
                f"{part} is a symbolic link, and knowl does not write through one.",
                "Name the real folder instead.",
            )


def put_file(path: Path, data: bytes, *, mode: int = ANYONE_FILE, durable: bool = False) -> None:
    """Replace a file at one stroke, keeping its owner and permissions. Call it under a lock."""
    partial = path.with_name(PARTIAL)
    partial.unlink(missing_ok=True)
    try:
        with open(partial, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            with suppress(FileNotFoundError):
                if stat.S_ISREG(old := path.lstat().st_mode):
                    os.chmod(partial, stat.S_IMODE(old))
            give_away(file.fileno(), path if os.path.isfile(path) else path.parent)
            file.write(data)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        os.replace(partial, path)
    except BaseException:
        partial.unlink(missing_ok=True)
        raise
    if durable:
        sync_folder(path.parent)
