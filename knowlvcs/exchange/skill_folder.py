"""Reading a folder that is to become a skill."""

import stat
from collections.abc import Iterator
from pathlib import Path

from knowlvcs.errors import InvalidInputError, NotFoundError
from knowlvcs.files import from_disk
from knowlvcs.knowledge.skill import SkillFile, check_paths, check_sizes
from knowlvcs.store.location import holds_store

_IGNORED = frozenset((".git", ".knowl", ".DS_Store", "__pycache__"))


def _files_under(folder: Path) -> Iterator[Path]:
    for path in sorted(folder.iterdir()):
        if path.name in _IGNORED or holds_store(path):  # A store has private items in it.
            continue
        if path.is_symlink() or not (path.is_dir() or path.is_file()):
            raise InvalidInputError(f"{path} is a link or a special file.", "A skill holds only plain files.")
        yield from _files_under(path) if path.is_dir() else (path,)


def read_folder(folder: Path) -> list[SkillFile]:
    if not folder.is_dir():
        raise NotFoundError(f"{folder} is not a folder.")
    if holds_store(folder):
        raise InvalidInputError(f"{folder} is a knowl store.", "Name the skill's own folder.")
    paths = {from_disk(path.relative_to(folder).as_posix()): path for path in _files_under(folder)}
    if not paths:
        raise InvalidInputError(f"{folder} has no files.", "A skill usually starts with a SKILL.md.")
    check_paths(list(paths))
    check_sizes(path.stat().st_size for path in paths.values())
    return [
        SkillFile(name, path.read_bytes(), bool(path.stat().st_mode & stat.S_IXUSR))
        for name, path in paths.items()
    ]
