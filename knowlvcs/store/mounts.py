"""Telling whether a folder is on a network file system, where LMDB's locks and maps do not hold."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

_LINUX_TABLE = Path("/proc/self/mounts")
_NETWORK = frozenset(
    (
        "9p", "afpfs", "afs", "beegfs", "ceph", "ceph-fuse", "cifs", "davfs", "gcsfuse", "glusterfs", "gpfs",
        "gvfsd-fuse", "juicefs", "lustre", "nfs", "nfs4", "rclone", "s3fs", "smb3", "smbfs", "sshfs",
        "vboxsf", "vmhgfs-fuse", "webdav",
    )
)  # fmt: skip
_WINDOWS_REMOTE_DRIVE = 4


def _mounts() -> Iterator[tuple[str, str]]:
    """Each mount point and its kind, in the order of mounting."""
    if _LINUX_TABLE.exists():
        for line in _LINUX_TABLE.read_bytes().splitlines():
            _, point, kind, *_ = line.split(b" ")
            point = re.sub(rb"\\([0-7]{3})", lambda escape: bytes([int(escape[1], 8)]), point)
            yield os.fsdecode(point), os.fsdecode(kind).removeprefix("fuse.")
    else:  # macOS and the BSDs.
        import subprocess

        listed = subprocess.run(["mount"], stdin=subprocess.DEVNULL, capture_output=True, check=False)
        yield from re.findall(r"(?m) on (/.*) \((\w+)[^(]*\)$", os.fsdecode(listed.stdout))


def _network_kind(folder: Path) -> str | None:
    if sys.platform == "win32":
        import ctypes

        kind_of_drive = ctypes.windll.kernel32.GetDriveTypeW(folder.anchor)
        return "a share" if kind_of_drive == _WINDOWS_REMOTE_DRIVE else None
    above = {point: kind for point, kind in _mounts() if folder.is_relative_to(point)}
    kind = above[max(above, key=len)] if above else None
    return kind if kind in _NETWORK else None


def network_warning(folder: Path) -> str | None:
    """What to tell the owner of a store in this folder, if anything."""
    with suppress(OSError):
        if kind := _network_kind(folder.resolve()):
            return (
                f"{folder} is on a network file system ({kind}), where use from two machines can damage a store. "
                "Set KNOWL_DIR to a folder on a local disk, and share the memory with `knowl sync`."
            )
    return None
