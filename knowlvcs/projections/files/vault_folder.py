"""The vault on disk: telling our pages from other files, and writing only ours.

A page ends with a seal that names its path and hashes its text. So a page is known for ours, and
for untouched or edited, from its bytes alone: in a fresh git checkout too.
"""

import os
import re
import stat
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from enum import Enum, auto
from pathlib import Path

from blake3 import blake3

from knowlvcs.files import from_disk, make_folder, to_disk
from knowlvcs.knowledge.fields import CATEGORIES
from knowlvcs.projections.files.placing import PARTIAL, put_file
from knowlvcs.projections.files.vault_names import INDEX, suffix_in

_ANY_SEAL = re.compile(rb"\n<!-- knowl page [0-9a-f]{12} ([0-9a-f]{16}) -->")


class Held(Enum):
    """What stands at a page's path. UNSEALED is a plain file, and OTHER a link, a folder or the like."""

    NOTHING = auto()
    INTACT = auto()
    EDITED = auto()
    UNSEALED = auto()
    OTHER = auto()


def _seal_start(path: str) -> bytes:
    return f"<!-- knowl page {blake3(path.encode()).hexdigest(6)} ".encode()


def _seal(path: str, body: bytes) -> bytes:
    return b"\n" + _seal_start(path) + f"{blake3(body).hexdigest(8)} -->\n".encode()


def sealed(path: str, text: str) -> bytes:
    body = text.encode()
    return body + _seal(path, body)


def plain(data: bytes) -> bytes:
    """The bytes with Unix line endings. git may have changed those, which does not count as an edit."""
    return data.replace(b"\r\n", b"\n")


def has_seal(data: bytes) -> bool:
    return bool(_ANY_SEAL.search(plain(data)))


def is_intact(data: bytes) -> bool:
    """Whether these are the bytes of a page as it was written, under whatever name."""
    text = plain(data)
    found = _ANY_SEAL.search(text, max(0, text.rfind(b"\n<!-- knowl page ")))
    is_last = found and found.end() == len(text) - 1
    return bool(found and is_last and found[1].decode() == blake3(text[: found.start()]).hexdigest(8))


class VaultFolder:
    def __init__(self, top: Path) -> None:
        self.top = top
        # A file or a link may have the name of a category's folder.
        self._barred = {
            name for name in CATEGORIES if self._mode(name) and not stat.S_ISDIR(self._mode(name))
        }

    def _mode(self, path: str) -> int:
        try:
            return os.lstat(f"{self.top}/{to_disk(path)}").st_mode
        except (FileNotFoundError, NotADirectoryError):
            return 0

    def look(self, path: str) -> tuple[Held, bytes]:
        if path.partition("/")[0] in self._barred:
            return Held.OTHER, b""
        if not stat.S_ISREG(mode := self._mode(path)):
            return Held.OTHER if mode else Held.NOTHING, b""
        data = (self.top / to_disk(path)).read_bytes()
        text = plain(data)
        at = text.rfind(b"\n" + _seal_start(path))
        if at >= 0 and text[at:] == _seal(path, text[:at]):
            return Held.INTACT, data
        return Held.EDITED if _seal_start(path) in text else Held.UNSEALED, data

    def _folders(self) -> list[str]:
        return [name for name in CATEGORIES if stat.S_ISDIR(self._mode(name))]

    def stamp(self) -> bytes:
        """A value that changes when a file is added to a category's folder or removed from it."""
        return repr([(name, (self.top / name).lstat().st_mtime_ns) for name in self._folders()]).encode()

    def candidates(self) -> Iterator[str]:
        """Each path in a category's folder that is named as a page could be."""
        for folder in self._folders():
            for name in map(from_disk, os.listdir(self.top / folder)):
                if name == INDEX or (suffix_in(name) and not any("\ud800" <= c <= "\udfff" for c in name)):
                    # Some macOS disks give names back decomposed.
                    yield f"{folder}/{unicodedata.normalize('NFC', name)}"

    def write(self, path: str, data: bytes) -> None:
        try:
            put_file(self.top / to_disk(path), data)
        except FileNotFoundError:
            make_folder((self.top / to_disk(path)).parent)
            put_file(self.top / to_disk(path), data)

    def remove(self, path: str) -> None:
        (self.top / to_disk(path)).unlink(missing_ok=True)

    def tidy(self, emptied: set[str]) -> None:
        """Remove what a crash left, and these folders if nothing is in them. "" is the vault itself."""
        for folder in (*self._folders(), ""):
            if self._mode(f"{folder}/{PARTIAL}"):
                (self.top / folder / PARTIAL).unlink()
            if folder in emptied:
                with suppress(OSError):
                    (self.top / folder).rmdir()
