"""What a session has been given: the id of each item, and the digest that it then had. It holds no text."""

import os
import time

from knowlvcs.store.local.hook_files import SESSIONS_FOLDER, append_line, read_lines

KEPT_SECONDS = 7 * 24 * 3600


class Ledger:
    """A session with no name is given everything anew each time."""

    def __init__(self, folder: str, session: str) -> None:
        self._folder = f"{folder}/{SESSIONS_FOLDER}"
        name = session.encode(errors="replace")[-100:].hex()
        self._path = f"{self._folder}/{name}" if name else None
        self.given = self._given_before(None)

    def _given_before(self, writer: str | None) -> dict[str, int]:
        given: dict[str, int] = {}
        for line in read_lines(self._path) if self._path else ():
            if line[:1] == [writer]:
                break
            given.update(*line[1:])
        return given

    def claim(self, digests: dict[str, int]) -> set[str]:
        """Record these, and return those that no other hook recorded first. A host runs several at once."""
        if digests and self._path:
            if not os.path.isdir(self._folder):
                from pathlib import Path

                from knowlvcs.files import make_private_folder

                make_private_folder(Path(self._folder))
            append_line(self._path, [writer := os.urandom(6).hex(), digests])
            self.given = self._given_before(writer)
        won = {key for key, digest in digests.items() if self.given.get(key) != digest}
        self.given |= digests
        return won

    def start_afresh(self) -> None:
        if self._path and self.given:
            append_line(self._path, [], afresh=True)
        self.given = {}

    def expire_others(self) -> None:
        for entry in list(os.scandir(self._folder)) if os.path.isdir(self._folder) else ():
            try:
                if time.time() - entry.stat().st_mtime > KEPT_SECONDS and entry.path != self._path:
                    os.unlink(entry.path)
            except FileNotFoundError:
                continue
