"""An object as it rests in the database: one byte naming the codec, then the payload."""

import threading

import zstandard

from knowlvcs.objects.envelope import MAX_OBJECT_SIZE, TREE

PLAIN = b"\x00"
_ZSTD = b"\x01"
# Below this, a frame saves a few bytes at most and costs more than all else done to the object.
_WORTH_COMPRESSING = 384


class _Contexts(threading.local):
    """zstandard crashes when two threads share a context."""

    def __init__(self) -> None:
        self.compress = zstandard.ZstdCompressor(level=1).compress
        self.decompress = zstandard.ZstdDecompressor().decompress


_contexts = _Contexts()


def compress(raw: bytes) -> bytes:
    # A tree node is mostly hashes, which do not compress. `decompress` refuses an oversized frame.
    if _WORTH_COMPRESSING <= len(raw) <= MAX_OBJECT_SIZE and raw[0] != TREE:
        frame = _contexts.compress(raw)
        if len(frame) < len(raw):
            return _ZSTD + frame
    return PLAIN + raw


def decompress(stored: bytes) -> bytes:
    """The canonical bytes of a stored value; ValueError if it cannot be read."""
    codec, payload = stored[:1], stored[1:]
    if codec == PLAIN:
        return payload
    if codec != _ZSTD:
        raise ValueError("unknown codec")
    try:
        # zstandard ignores `max_output_size` for a frame that declares its size.
        if not 0 <= zstandard.frame_content_size(payload) <= MAX_OBJECT_SIZE:
            raise ValueError("impossible size")
        return _contexts.decompress(payload, allow_extra_data=False)
    except zstandard.ZstdError as error:
        raise ValueError(str(error)) from None
