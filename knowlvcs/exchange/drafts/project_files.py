"""The files to look through for sources, without what is ignored, vendored or written by knowl."""

import os
from collections.abc import Iterator
from pathlib import Path

from knowlvcs.checkout.git import git_output, git_top
from knowlvcs.objects.db.database import WRITE_LOCK_FILE

_PASSED_OVER = frozenset((".git", ".hg", ".venv", "venv", ".tox", "node_modules", "vendor", "__pycache__"))
# It is usually ignored, so it is looked for in each folder that git knows.
_PERSONAL_RULES = "CLAUDE.local.md"


def _walk(folder: Path) -> Iterator[Path]:
    """Files and links."""
    for parent, folders, names in os.walk(folder):
        if WRITE_LOCK_FILE in names:  # A store, whose skill folders are its own.
            folders.clear()
            continue
        folders[:] = [name for name in folders if name not in _PASSED_OVER]
        yield from (Path(parent, name) for name in names)
        yield from (Path(parent, name) for name in folders if os.path.islink(Path(parent, name)))


def _listed_by_git(folder: Path) -> list[Path]:
    arguments = ("-c", "core.fsmonitor=false", "ls-files", "-z", "--cached", "--others", "--exclude-standard")
    names = (git_output(folder, *arguments) or "").split("\0") if git_top(folder) else []
    kept = [name for name in names if name and _PASSED_OVER.isdisjoint(name.split("/"))]
    parents = {"", *map(os.path.dirname, kept)} if kept else ()
    return [folder / name for name in kept] + [folder / at / _PERSONAL_RULES for at in parents]


def files_in(folder: Path, root: Path) -> list[Path]:
    """A folder in which git lists nothing is walked. A link is followed only within the project or the folder."""
    files: set[Path] = set()
    for path in _listed_by_git(folder) or _walk(folder):
        if os.path.islink(path):
            target = Path(os.path.realpath(path))
            if path.is_relative_to(target) or not any(map(target.is_relative_to, (root, folder))):
                continue
            files.update(one for one in _walk(path) if os.path.isfile(one) and not os.path.islink(one))
        if os.path.isfile(path):
            files.add(path)
    return sorted(files)
