"""What every importer does: it turns the files of one kind of source into drafts of items."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Protocol

from blake3 import blake3
from msgspec import Struct

from knowlvcs.errors import InvalidInputError
from knowlvcs.objects import codec
from knowlvcs.unicode import decode_text

OPENING_SIZE = 2**20

_MAX_SIZE = 2**28


class SourceFile:
    """A file to import. `root` is the top of the checkout, to which names are relative."""

    def __init__(self, path: Path, root: Path) -> None:
        self.path, self.root = path, root
        depth = len(root.parts)  # To compare parts is many times quicker than `relative_to`.
        self.is_inside = path.parts[:depth] == root.parts
        # A file from elsewhere goes by its bare name, since nothing of this machine may reach an item.
        self.name = "/".join(path.parts[depth:]) if self.is_inside else path.name

    @cached_property
    def opening(self) -> bytes:
        """Enough to tell its kind by."""
        with self.path.open("rb") as file:
            return file.read(OPENING_SIZE)

    @cached_property
    def data(self) -> bytes:
        if self.path.stat().st_size > _MAX_SIZE:
            raise InvalidInputError(
                f"{self.name} is larger than {_MAX_SIZE >> 20} MiB.", "Nothing was imported."
            )
        return self.path.read_bytes()

    @cached_property
    def text(self) -> str:
        """With every line ending as a line feed."""
        try:
            return decode_text(self.data).replace("\r\n", "\n").replace("\r", "\n")
        except UnicodeDecodeError as error:
            line = 1 + error.object[: error.start].count(b"\n")
            raise self.error(line, "it is not UTF-8 or UTF-16 text", "Save it as UTF-8.") from None

    def error(self, line: int, fault: str, hint: str = "Nothing was imported.") -> InvalidInputError:
        return InvalidInputError(f"{self.name}, line {line}: {fault}.", hint)


class Draft(Struct, frozen=True):
    """An item as its source has it. `line` is where it starts, and times are in the store's form."""

    id: str
    file: SourceFile
    line: int
    category: str
    title: str
    content: str
    reasoning: str | None = None
    alternatives: Sequence[str] = ()
    tags: Sequence[str] = ()
    paths: Sequence[str] = ()
    status: str = "active"
    superseded_by: str | None = None
    created_at: str | None = None
    updated_at: str | None = None
    is_private: bool = False


class Reading(Struct):
    """`notes` tell the user what was left out, and why."""

    drafts: list[Draft] = []
    notes: list[str] = []


class Finder(Protocol):
    """A module can be one. `NAME` is what `--format` takes, and `TITLE` what a person calls these files."""

    NAME: str
    TITLE: str

    def find(self, root: Path, files: Sequence[Path]) -> Iterable[Path]:
        """Where this kind is usually kept in a project, given all of the project's files. It reads little."""

    def claims(self, file: SourceFile) -> bool:
        """Whether the file is of this kind."""


class Importer(Finder, Protocol):
    def read(self, files: Sequence[SourceFile]) -> Reading:
        """All files of this kind in one import come together, since they may refer to each other."""


def item_id(*identity: object) -> str:
    """The id that everyone gets for one thing in one source, so that their imports unite."""
    return blake3(codec.compact(identity)).hexdigest(8)
