"""Adding, reading and removing skill packages."""

import os
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from knowlvcs.errors import InvalidInputError, NotFoundError
from knowlvcs.files import from_disk
from knowlvcs.knowledge.edits import edit, is_live
from knowlvcs.knowledge.fields import EXISTS, PACKAGE
from knowlvcs.knowledge.keys import SKILLS
from knowlvcs.knowledge.record import Record, new_record
from knowlvcs.knowledge.skill import (
    SkillFile,
    check_paths,
    check_sizes,
    check_skill_name,
    manifest_of,
    put_skill,
    read_skill,
)
from knowlvcs.knowledge.state import State
from knowlvcs.store.location import holds_store
from knowlvcs.store.project import Project
from knowlvcs.store.seam import Write, writing

_LITTER = frozenset((".git", ".knowl", ".DS_Store", "__pycache__"))


def _files_under(folder: Path) -> Iterator[Path]:
    for path in sorted(folder.iterdir()):
        if path.name in _LITTER or holds_store(path):  # A store has private items in it.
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


def screenable(name: str, files: list[SkillFile]) -> dict[str, object]:
    """A skill as fields for the secret screen. Binary files are searched too."""
    texts: dict[str, object] = {f"A path in skill {name}": [file.path for file in files]}
    return texts | {f"Skill {name}, file {file.path},": file.data.decode(errors="replace") for file in files}


def screen_skill(write: Write, name: str, files: list[SkillFile], old: Record | None) -> None:
    """Only the files that are new or changed are screened."""
    held = read_skill(write.txn, old.values[PACKAGE]) if old else []
    write.screen.check(screenable(name, [file for file in files if file not in held]))


def add_skill(
    project: Project, folder: Path, name: str | None = None, *, allow_secret: bool = False
) -> tuple[str, list[SkillFile], bool]:
    """Store a folder as a skill, replacing one of that name. Also says whether anything changed."""
    files = read_folder(folder)
    name = os.path.basename(os.path.abspath(folder)) if name is None else name
    try:
        check_skill_name(name)
    except InvalidInputError as error:
        raise InvalidInputError(error.cause, "Give such a name with --name.") from None
    with writing(project, "skill add", allow_secret=allow_secret) as write:
        old = write.shared.state.record(SKILLS + name)
        screen_skill(write, name, files, old)
        values = {EXISTS: True, PACKAGE: put_skill(write.txn, files)}
        if old and old.values == values and not old.conflicts():
            return name, files, False
        stamp = write.stamp(old)
        write.stage(
            write.shared, SKILLS + name, old, edit(old, values, stamp) if old else new_record(values, stamp)
        )
    return name, files, True


def live_skill(state: State, name: str) -> Record:
    record = state.record(SKILLS + name)
    if record is None or not is_live(record):
        raise NotFoundError(f"There is no skill named {name!r}.", "See `knowl skill list`.")
    return record


def remove_skill(project: Project, name: str) -> None:
    with writing(project, "skill remove") as write:
        record = live_skill(write.shared.state, name)
        write.stage(write.shared, SKILLS + name, record, edit(record, {EXISTS: False}, write.stamp(record)))


def get_skill(project: Project, name: str) -> list[SkillFile]:
    with project.read() as views:
        return read_skill(views.txn, live_skill(views.shared.state, name).values[PACKAGE])


def list_skills(project: Project) -> dict[str, list[SkillFile]]:
    with project.read() as views:
        return dict(views.shared.state.skills())


def describe(name: str, files: list[SkillFile], *, with_content: bool = False) -> dict[str, Any]:
    """A skill as JSON. A binary file's content is null."""
    purpose = manifest_of(files).get("purpose")
    return {
        "name": name,
        "purpose": purpose if isinstance(purpose, str) else None,
        "files": [
            {"path": file.path, "bytes": len(file.data), "executable": file.executable}
            | ({"content": file.text()} if with_content else {})
            for file in files
        ],
    }
