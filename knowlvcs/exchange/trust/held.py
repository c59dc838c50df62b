"""What is held: for each source, a bundle beside the database, so that no read and no revision can reach it."""

from contextlib import suppress
from pathlib import Path

import msgspec
from blake3 import blake3
from msgspec import Struct, structs

from knowlvcs.files import make_private_folder, remove_tree, replace_file
from knowlvcs.objects.codec import to_bytes
from knowlvcs.store.local.hook_files import HELD_FOLDER


class Source(Struct, frozen=True):
    """Where something came from. `name` is a remote's, and `is_file` is set for a bundle."""

    shown: str
    name: str | None = None
    is_file: bool = False

    @property
    def digest(self) -> str:
        return blake3(to_bytes(self.shown)).hexdigest(8)

    def id_for(self, digest: str) -> str:
        """The same commits can be held from two sources, and each is decided on its own."""
        return blake3(to_bytes(self.shown + digest)).hexdigest(8)


class Held(Struct, frozen=True):
    """`id` names the bundle. There is none if it could not be read, and `fault` then says why.

    `seen` is the id of the bundle that a person was last shown.
    """

    source: Source
    id: str
    fault: str | None = None
    seen: str | None = None


class Hold:
    def __init__(self, store: Path) -> None:
        self._folder = store / HELD_FOLDER

    def _note(self, source: Source) -> Path:
        return self._folder / f"{source.digest}.json"

    def bundle(self, source: Source, held_id: str) -> Path:
        return self._note(source).with_suffix(f".{held_id}.knowl")

    def all(self) -> list[Held]:
        found = []
        for path in sorted(self._folder.glob("*.json")):
            with suppress(OSError, msgspec.DecodeError):
                found.append(msgspec.json.decode(path.read_bytes(), type=Held))
        return found

    def of(self, source: Source) -> Held | None:
        return next((held for held in self.all() if held.source.shown == source.shown), None)

    def _drop_others(self, source: Source, kept: set[Path]) -> None:
        for path in set(self._folder.glob(f"{self._note(source).stem}.*")) - kept:
            path.unlink(missing_ok=True)

    def _save(self, held: Held) -> None:
        replace_file(note := self._note(held.source), msgspec.json.encode(held), durable=False)
        bundles = (self.bundle(held.source, one) for one in (held.id, held.seen) if one)
        self._drop_others(held.source, {note, *bundles})

    def put(self, held: Held, bundle: bytes | None = None) -> None:
        """It takes the place of what the source brought before, but for the bundle that was shown."""
        make_private_folder(self._folder)
        if bundle:
            replace_file(self.bundle(held.source, held.id), bundle, durable=False)
        before = self.of(held.source)
        self._save(structs.replace(held, seen=before.seen) if before and before.seen else held)

    def note_seen(self, source: Source, held_id: str | None) -> None:
        with suppress(OSError):  # A store that can only be read still shows it.
            if (held := self.of(source)) and held.seen != held_id:
                self._save(structs.replace(held, seen=held_id))

    def release(self, source: Source) -> None:
        self._drop_others(source, set())

    def destroy(self) -> None:
        remove_tree(self._folder)
