"""Git objects in memory, and reading them from a git packfile within our size limits.

A host may lie about sizes, and dulwich's own pack reader would inflate whatever it is given.
"""

import zlib
from hashlib import sha1
from io import BytesIO

from dulwich.errors import ApplyDeltaError
from dulwich.objects import ShaFile
from dulwich.pack import OFS_DELTA, REF_DELTA, UnpackedObject, apply_delta, take_msb_bytes, unpack_object

COMMIT, TREE, BLOB = 1, 2, 3
MAX_FILE_SIZE = 32 * 2**20

_NAMES = {COMMIT: b"commit", TREE: b"tree", BLOB: b"blob", 4: b"tag"}
_HEADER_SIZE, _TRAILER_SIZE = 12, 20
# Our packs are compressed already, so honest objects expand little.
_FREE_EXPANSION = 256 * 2**20
_MAX_EXPANSION = 4
_OBJECT_OVERHEAD = 256
_FAULTS = (ApplyDeltaError, AssertionError, IndexError, KeyError, TypeError, zlib.error)

# Each object's type and bytes, by its id in hex.
GitObjects = dict[str, tuple[int, bytes]]


def add_object(objects: GitObjects, made: ShaFile) -> str:
    objects[oid := made.id.decode()] = made.type_num, made.as_raw_string()
    return oid


def _git_id(kind: int, data: bytes) -> str:
    digest = sha1(b"%s %d\0" % (_NAMES[kind], len(data)), usedforsecurity=False)
    digest.update(data)
    return digest.hexdigest()


def allowance_for(size: int) -> int:
    """The most that a download of this size may expand to."""
    return _FREE_EXPANSION + _MAX_EXPANSION * size


def _number(stream: BytesIO, first_bits: int = 7) -> int:
    """Read a size in git's variable-length form. An object's first byte has only four bits of it."""
    first, *rest = take_msb_bytes(stream.read)[0]
    if len(rest) > 9:
        raise ValueError("a size is impossible")
    high = sum((byte & 0x7F) << 7 * at for at, byte in enumerate(rest))
    return high << first_bits | first & ((1 << first_bits) - 1)


class _Reader:
    def __init__(self, pack: bytes) -> None:
        self.stream = BytesIO(pack)
        self.stream.seek(_HEADER_SIZE)
        self._allowance = allowance_for(len(pack))

    def _spend(self, size: int) -> None:
        self._allowance -= size + _OBJECT_OVERHEAD
        if size > MAX_FILE_SIZE or self._allowance < 0:
            raise ValueError(f"it holds a file of over {MAX_FILE_SIZE >> 20} MiB, or expands too far")

    def next(self) -> UnpackedObject:
        start = self.stream.tell()
        self._spend(_number(self.stream, first_bits=4))
        self.stream.seek(start)
        entry, unused = unpack_object(self.stream.read, sha1, zlib_bufsize=2**14)
        self.stream.seek(-len(unused), 1)
        entry.offset = start
        return entry

    def patched(self, base: bytes, delta: bytes) -> bytes:
        sizes = BytesIO(delta)
        _number(sizes)
        self._spend(_number(sizes))
        return b"".join(apply_delta(base, delta))


def first_commit(start_of_pack: bytes) -> bytes | None:
    """The commit that a pack opens with, if it does and enough of the pack has come."""
    try:
        entry = _Reader(start_of_pack).next()
    except (ValueError, *_FAULTS):
        return None
    return b"".join(entry.decomp_chunks) if entry.pack_type_num == COMMIT else None


def is_whole(pack: bytes) -> bool:
    digest = sha1(memoryview(pack)[:-_TRAILER_SIZE], usedforsecurity=False).digest()
    return pack.startswith(b"PACK") and digest == pack[-_TRAILER_SIZE:]


def read_objects(pack: bytes) -> GitObjects:
    """ValueError if the pack is malformed. It must not be thin."""
    reader = _Reader(pack)
    objects: GitObjects = {}
    # A delta waits here, under its base's offset or id, until that base has been read.
    waiting: dict[object, list[UnpackedObject]] = {}
    ready: list[tuple[int | None, int, bytes]] = []
    try:
        for _ in range(int.from_bytes(pack[8:_HEADER_SIZE])):
            entry = reader.next()
            base = entry.delta_base
            if entry.pack_type_num == OFS_DELTA and isinstance(base, int) and entry.offset:
                waiting.setdefault(entry.offset - base, []).append(entry)
            elif entry.pack_type_num == REF_DELTA and isinstance(base, bytes):
                waiting.setdefault(base.hex(), []).append(entry)
            else:
                ready.append((entry.offset, entry.pack_type_num, b"".join(entry.decomp_chunks)))
        while ready:
            offset, kind, data = ready.pop()
            objects[oid := _git_id(kind, data)] = kind, data
            for entry in (*waiting.pop(offset, ()), *waiting.pop(oid, ())):
                ready.append((entry.offset, kind, reader.patched(data, b"".join(entry.decomp_chunks))))
    except _FAULTS:
        raise ValueError("a git object is malformed") from None
    if waiting:
        raise ValueError("a git delta has no base")
    return objects
