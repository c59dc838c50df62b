"""What each git remote held at the last contact, so that only what is new gets fetched.

It holds ids and sizes, never an object: those are in the store. A file is replaced whole and checks
itself, and any version of it is true of some commit, so it needs no lock and may vanish at any time.
"""

import shutil
from contextlib import suppress
from pathlib import Path

from blake3 import blake3

from knowlvcs.exchange.git_url import redacted
from knowlvcs.files import make_private_folder, replacing
from knowlvcs.objects import codec

CACHE_FOLDER = "git-cache"

_CHECKSUM_SIZE = 32


def cache_path(folder: Path, url: str, ref: str) -> Path:
    return folder / CACHE_FOLDER / blake3(codec.to_bytes(f"{ref} {redacted(url)}")).hexdigest(16)


def read_cache(path: Path) -> bytes | None:
    try:
        data = path.read_bytes()
    except OSError:
        return None
    body = data[_CHECKSUM_SIZE:]
    return body if blake3(body).digest() == data[:_CHECKSUM_SIZE] else None


def write_cache(path: Path, body: bytes) -> None:
    """A failure costs a longer fetch next time, and so fails nothing."""
    with suppress(OSError):
        if not path.parent.is_dir():
            path.parent.unlink(missing_ok=True)
        make_private_folder(path.parent)
        if path.is_dir():
            shutil.rmtree(path)
        # In the store's own folder, where every write removes what a kill left.
        with replacing(path, durable=False, work_in=path.parent.parent) as file:
            file.write(blake3(body).digest() + body)


def drop_cache(path: Path) -> None:
    with suppress(OSError):
        path.unlink()
