"""A note of the last commit, kept beside the database, which shows if the file has reverted to an older state.

LMDB keeps the state before the last one, whole and with sound checksums. One flipped bit in a header
or a page number can make that state current again, and nothing in the file would show it. The note
is written after the commit and never synced, so it may be behind the file but never ahead of it.
"""

import os
import struct
import time
from contextlib import suppress
from pathlib import Path

import lmdb
from blake3 import blake3
from msgspec import Struct, structs

from knowlvcs.errors import DamagedError
from knowlvcs.files import open_or_make

RECEIPT_FILE = "commit.receipt"

_REF_SPACE = b"R"
_DIGEST_SIZE = 16
# LMDB's two header pages: the roots of its trees with their counts, and then the commit's number.
_ROOTS_SIZE = struct.calcsize("IHH5N" * 2 + "N")
_HEADER = struct.Struct(f"{struct.calcsize('N4HIIPN')}x{_ROOTS_SIZE}sN")
_RECEIPT = struct.Struct(f">QQ{_ROOTS_SIZE}s{_ROOTS_SIZE}s{_DIGEST_SIZE}s")
_LOOKS = 3


class Receipt(Struct, frozen=True):
    number: int
    file_size: int
    roots: bytes
    earlier_roots: bytes
    refs: bytes


def refs_digest(transaction: lmdb.Transaction) -> bytes:
    digest, cursor = blake3(), transaction.cursor()
    if cursor.set_range(_REF_SPACE):
        for key, value in cursor:
            if key[:1] != _REF_SPACE:
                break
            digest.update(key)
            digest.update(value)
    return digest.digest(_DIGEST_SIZE)


def _observe(data: Path, page_size: int, refs: bytes) -> Receipt:
    with open(data, "rb", buffering=0) as file:
        pages = file.read(page_size + _HEADER.size).ljust(page_size + _HEADER.size, b"\0")
        size = os.fstat(file.fileno()).st_size
    newer, older = _HEADER.unpack_from(pages), _HEADER.unpack_from(pages, page_size)
    if newer[1] < older[1]:
        newer, older = older, newer
    return Receipt(newer[1], size, newer[0], older[0], refs)


def write_receipt(data: Path, page_size: int, refs: bytes) -> None:
    """Call it under the write lock. The commit is made, so a failure here must not fail it."""
    with suppress(OSError):
        body = _RECEIPT.pack(*structs.astuple(_observe(data, page_size, refs)))
        with open(open_or_make(data.with_name(RECEIPT_FILE), os.O_WRONLY), "wb", buffering=0) as file:
            file.write(body + blake3(body).digest(_DIGEST_SIZE))


def read_receipt(data: Path) -> Receipt | None:
    """None if the receipt is absent, damaged or being written."""
    with suppress(OSError), open(data.with_name(RECEIPT_FILE), "rb", buffering=0) as file:
        body, checksum = file.read(_RECEIPT.size), file.read(_DIGEST_SIZE)
        if blake3(body).digest(_DIGEST_SIZE) == checksum:
            return Receipt(*_RECEIPT.unpack(body))
    return None


def _damaged(data: Path, fault: str) -> DamagedError:
    return DamagedError(
        f"The store's database file {fault}.",
        "Run `knowl audit` to see how to recover. With no backup and no peer, "
        f"delete {data.with_name(RECEIPT_FILE)} to read what is left.",
    )


def check_headers(data: Path, receipt: Receipt) -> None:
    """Check the file's two header pages. Call it before LMDB opens the file, since LMDB trusts them."""
    page_size = struct.unpack_from("I", receipt.roots)[0]
    for _ in range(_LOOKS):
        now = _observe(data, page_size, b"")
        if now.file_size < receipt.file_size:
            raise _damaged(data, "is cut short")
        if now.number == receipt.number and now.roots == receipt.roots:
            return
        if now.number > receipt.number and now.roots not in (receipt.roots, receipt.earlier_roots):
            return
        time.sleep(0.01)  # A header can be read while it is half written.
    raise _damaged(data, "is damaged, or older than its last write")


def check_refs(data: Path, receipt: Receipt, snapshot: lmdb.Transaction) -> None:
    if snapshot.id() == receipt.number and refs_digest(snapshot) != receipt.refs:
        raise _damaged(data, "is damaged: its refs are not as the last write left them")
