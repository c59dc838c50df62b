"""Where a file really is: in the project, in the user's own folders, or behind a link."""

import os
from collections.abc import Iterable
from pathlib import Path

from knowlvcs.exchange.importers.interface import SourceFile


def is_markdown(path: Path) -> bool:
    return path.suffix.lower() in (".md", ".markdown", ".mdx", ".mdc")


def claude_folder() -> Path:
    return Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude")


def personal_name(file: SourceFile) -> str | None:
    """Its name in the folder that an agent host keeps for the user, if it lies in one."""
    folders = {f".{host}": Path.home() / f".{host}" for host in ("codex", "gemini", "cursor", "copilot")}
    for name, folder in (*folders.items(), (".claude", claude_folder())):
        for spelling in (folder, Path(os.path.realpath(folder))):
            # Some hosts keep worktrees there, and those are projects like any other.
            if file.path.is_relative_to(spelling) and not (
                file.is_inside and file.root.is_relative_to(spelling)
            ):
                return f"~/{name}/{file.path.relative_to(spelling).as_posix()}"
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
    if not file.is_inside:
        return file
    if real := in_project(file.path, file.root):
        return file if real.path == file.path else real
    notes.append(f"{file.name} is a link out of the project, and was left out.")
    return None


def each_once(files: Iterable[SourceFile], notes: list[str]) -> list[SourceFile]:
    return list({real.path: real for file in files if (real := followed(file, notes))}.values())
