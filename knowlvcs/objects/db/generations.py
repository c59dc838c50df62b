"""The folders that hold a store's database, and the pointer that names the current one.

A new generation carries its pointer inside it until one rename makes it current. So whatever a kill
leaves behind, it is plain which folder counts.
"""

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from knowlvcs.errors import DamagedError
from knowlvcs.files import make_private_folder, refuse_lockout, remove_abandoned, replace_file, sync_folder
from knowlvcs.objects import codec
from knowlvcs.objects.db.environment import DATA_FILE
from knowlvcs.objects.format import check_format, format_fields
from knowlvcs.results import Json

POINTER_FILE = "store.json"

_GENERATION = re.compile(r"db-[0-9a-f]{8}")
_BUILDING = "db-building"


class LostPointerError(DamagedError):
    """The database is there, and the hint says how to point to it again."""


def adopted(folder: Path) -> list[Path]:
    """The generations that have been current, the one last written first."""
    found = [
        data
        for data in folder.glob(f"db-*/{DATA_FILE}")
        if _GENERATION.fullmatch(data.parent.name) and not data.with_name(POINTER_FILE).exists()
    ]
    return [data.parent for data in sorted(found, key=lambda data: -data.stat().st_mtime_ns)]


def _pointer(header: Json, name: str) -> bytes:
    return codec.compact({**header, "generation": name})


def lost(folder: Path, cause: str) -> DamagedError:
    """The error for a pointer that leads nowhere."""
    if not (found := adopted(folder)):
        return DamagedError(cause)
    line = _pointer(format_fields(), found[0].name).decode()
    return LostPointerError(
        cause, f"To mend it, make this line all that {folder / POINTER_FILE} holds:\n  {line}"
    )


def read_pointer(folder: Path) -> bytes:
    try:
        with open(f"{folder}/{POINTER_FILE}", "rb", buffering=0) as file:
            return file.read()
    except FileNotFoundError:
        raise lost(folder, f"The store's {POINTER_FILE} is missing.") from None


def parse_pointer(folder: Path, pointer: bytes) -> Json:
    try:
        header = check_format(codec.decode(pointer), "This store")
        if not _GENERATION.fullmatch(str(header.get("generation"))):
            raise ValueError("it names no database")
    except ValueError as error:
        raise lost(folder, f"The store's {POINTER_FILE} is damaged: {error}.") from None
    return header


def require_features(folder: Path, header: Json, features: frozenset[str]) -> None:
    """List features in the pointer. Call it under the write lock, before storing an object that needs them."""
    listed = {**header, **format_fields(features)}
    replace_file(folder / POINTER_FILE, _pointer(listed, header["generation"]) + b"\n")


def tidy(folder: Path, current: str | None) -> None:
    """Under the write lock, delete all other generations, which may hold text that is now erased."""
    for name in sorted(os.listdir(folder), key=lambda name: name != _BUILDING):
        if name == _BUILDING or (name != current and _GENERATION.fullmatch(name)):
            # The folder is renamed first, or LMDB would make a new file for a reader that came during the removal.
            with suppress(OSError):
                os.rename(folder / name, folder / _BUILDING)
                name = _BUILDING
            shutil.rmtree(folder / name, ignore_errors=True)
    remove_abandoned(folder)


@contextmanager
def new_generation(folder: Path, header: Json) -> Iterator[Path]:
    """Under the write lock, yield an empty folder that becomes current once the block ends well."""
    tidy(folder, str(header.get("generation")))
    name, building = f"db-{os.urandom(4).hex()}", folder / _BUILDING
    try:
        make_private_folder(building)
        refuse_lockout(building.stat(), folder / POINTER_FILE)
        yield building
        replace_file(building / POINTER_FILE, _pointer(header, name) + b"\n")
        building.rename(folder / name)
    finally:
        shutil.rmtree(building, ignore_errors=True)
    sync_folder(folder)
    os.replace(folder / name / POINTER_FILE, folder / POINTER_FILE)
    sync_folder(folder / name)
    sync_folder(folder)
    tidy(folder, name)
