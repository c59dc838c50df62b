"""Every embedding computed here, by model and text hash, so that no text is embedded twice."""

from collections.abc import Collection, Iterable, Mapping
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from zlib import crc32

from knowlvcs.errors import StorageError
from knowlvcs.locks import locked
from knowlvcs.projections.derived import Derived


def seal(model: bytes, text_hash: bytes, vector: bytes) -> int:
    """Ties a vector to its model and text, so that a wrong one shows without running the model."""
    return crc32(vector, crc32(model + text_hash))


class Dispensable(Derived):
    """A file that a command can do without, and so waits for no longer than `patience` seconds."""

    def __init__(self, folder: Path | None, patience: float | None = None) -> None:
        self._patience = patience
        try:
            super().__init__(folder)
        except BaseException:
            if hasattr(self, "sql"):
                self.close()
            raise
        if patience is not None:
            self.sql.execute(f"PRAGMA busy_timeout = {int(patience * 1000)}")

    def _lock(self) -> AbstractContextManager[None]:
        return locked(self.path.with_suffix(".lock"), patience=self._patience) if self.path else nullcontext()

    def scrub(self) -> None:
        super().scrub()
        log = Path(f"{self.path}-wal")
        if log.exists() and log.stat().st_size:
            raise StorageError(
                f"Another program is reading {self.FILE}, so old embeddings are still in it.",
                "Close that program, and run this again.",
            )


class EmbeddingCache(Dispensable):
    FILE = "embeddings.db"
    VERSION = 1
    TABLES = (
        "CREATE TABLE embeddings (hash BLOB, model BLOB, vector BLOB, seal INTEGER, UNIQUE (hash, model))",
    )

    def get(self, model: bytes, hashes: Iterable[bytes]) -> dict[bytes, bytes]:
        """A damaged entry counts as absent."""
        one = "SELECT CAST(vector AS BLOB), seal FROM embeddings WHERE hash = ? AND model = ?"
        return {
            text_hash: vector
            for text_hash in hashes
            for vector, sealed in self.sql.execute(one, (text_hash, model))
            if vector and sealed == seal(model, text_hash, vector)
        }

    def put(self, model: bytes, vectors: Mapping[bytes, bytes]) -> None:
        """Call it while updating."""
        self.sql.executemany(
            "REPLACE INTO embeddings VALUES (?, ?, ?, ?)",
            [(key, model, vector, seal(model, key, vector)) for key, vector in vectors.items()],
        )

    def keep_only(self, hashes: Collection[bytes]) -> None:
        """Call it while updating."""
        rows = self.sql.execute("SELECT rowid, hash FROM embeddings").fetchall()
        unwanted = [(row,) for row, text_hash in rows if text_hash not in hashes]
        self.sql.executemany("DELETE FROM embeddings WHERE rowid = ?", unwanted)
