"""Where a file really is: in the project, in the user's own folders, or behind a link."""

import os
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path

from knowlvcs.exchange.importers.interface import SourceFile


def is_markdown(path: Path) -> bool:
    return path.suffix.lower() in (".md", ".markdown", ".mdx", ".mdc")


def claude_folder() -> Path:
    return Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude")


@lru_cache(1)
def _personal_folders(home: str, claude: str | None) -> list[tuple[str, str]]:
    """Each folder's name and path, also with its links resolved."""
    folders = {
        f".{host}": Path(home, f".{host}") for host in ("claude", "codex", "gemini", "cursor", "copilot")
    }
    folders |= {".claude": Path(claude)} if claude else {}
    return [
        (name, f"{spelling}{os.sep}")
        for name, folder in folders.items()
        for spelling in {folder, Path(os.path.realpath(folder))}
    ]


def personal_name(file: SourceFile) -> str | None:
    """Its name in the folder that an agent host keeps for the user, if it lies in one."""
    path = str(file.path)
    for name, folder in _personal_folders(os.path.expanduser("~"), os.environ.get("CLAUDE_CONFIG_DIR")):
        # Some hosts keep worktrees there, and those are projects like any other.
        if path.startswith(folder) and not (file.is_inside and str(file.root).startswith(folder)):
            return f"~/{name}/{Path(path.removeprefix(folder)).as_posix()}"
    return None


def is_personal(file: SourceFile) -> bool:
    return ".local." in file.path.name.lower() or personal_name(file) is not None


def identity(file: SourceFile) -> str:
    """A file from elsewhere must not be taken for the project's own file of that name."""
    return file.name if file.is_inside else personal_name(file) or f"../{file.name}"


def in_project(path: Path, root: Path) -> SourceFile | None:
    """The file that the path leads to through any links, unless that is outside the project."""
    real, top = Path(os.path.realpath(path)), Path(os.path.realpath(root))
    return SourceFile(root / real.relative_to(top), root) if real.is_relative_to(top) else None


def followed(file: SourceFile, notes: list[str]) -> SourceFile | None:
    """The file, or the one that it is a link to. A link out of the project is left with a note."""
    parts = file.name.split("/")
    steps = (os.path.join(file.root, *parts[:end]) for end in range(1, len(parts) + 1))
    if not (file.is_inside and any(map(os.path.islink, steps))):
        return file
    if real := in_project(file.path, file.root):
        return real
    notes.append(f"{file.name} is a link out of the project, and was left out.")
    return None


def each_once(files: Iterable[SourceFile], notes: list[str]) -> list[SourceFile]:
    return list({real.path: real for file in files if (real := followed(file, notes))}.values())
