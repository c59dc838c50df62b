"""Writing files so that a reader or a crash sees the old bytes or the new, never a part.

Make every file and folder through this module. What root makes here goes to the owner of the folder that
it is in, or of the file that it replaces, so that `sudo` or a container never locks that user out.
"""

import os
import stat
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, TypeVar

from knowlvcs.errors import StorageError

T = TypeVar("T")

OWNER_FILE = 0o600
OWNER_FOLDER = 0o700
ANYONE_FILE = 0o666
PARTIAL_SUFFIX = ".knowl-partial"

_HELD = PermissionError if sys.platform == "win32" else BlockingIOError
_IN_USE_SECONDS = 3
_RANDOM_BYTES = 6
_PARTIAL_LENGTH = 1 + 2 * _RANDOM_BYTES + len(PARTIAL_SUFFIX)


def try_lock(descriptor: int) -> bool:
    """Lock an open file until it is closed, unless another holds it."""
    try:
        if sys.platform == "win32":
            import msvcrt

            msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
        else:
            import fcntl

            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except _HELD:
        return False
    return True


def patiently(action: Callable[..., T], *paths: Path | str) -> T:
    """Read, rename or delete a file that others use too.

    Windows refuses to move or delete a file that anyone has open, even a virus scanner, and to open one that
    is being moved. That mostly passes in a moment, so there it is tried again.
    """
    deadline = time.monotonic() + _IN_USE_SECONDS
    while sys.platform == "win32" and time.monotonic() < deadline:
        with suppress(PermissionError):
            return action(*paths)
        time.sleep(0.01)
    return action(*paths)


def remove_tree(folder: Path) -> None:
    """Delete a folder if it is there, or raise OSError."""
    import shutil

    def once() -> None:
        shutil.rmtree(folder, ignore_errors=True)
        if folder.is_dir() and not folder.is_symlink():
            with suppress(FileNotFoundError):
                for path in folder.rglob("*") if sys.platform == "win32" else ():
                    if not path.is_symlink():
                        path.chmod(
                            OWNER_FOLDER
                        )  # Windows keeps a read-only file, as all of git's objects are.
                shutil.rmtree(folder)

    patiently(once)


def to_disk(name: str) -> str:
    """A name that we chose, spelled so that the disk gets it in UTF-8 whatever the locale."""
    return os.fsdecode(name.encode())


def from_disk(name: str) -> str:
    try:
        return os.fsencode(name).decode()
    except UnicodeDecodeError:
        return name


def give_away(made: int | Path, like: Path) -> None:
    """As root, give what was just made the owner and group of `like`."""
    if sys.platform != "win32" and os.geteuid() == 0 and (model := like.stat()).st_uid:
        with suppress(OSError):  # Some disks have no owners, and a container's root may not know this one.
            os.chown(made, model.st_uid, model.st_gid, follow_symlinks=isinstance(made, int))


def refuse_lockout(made: os.stat_result, like: Path) -> None:
    """Refuse to put a private file in another user's store. Only root could give it to that user."""
    if not made.st_mode & 0o066 and like.exists() and like.stat().st_uid not in (0, made.st_uid):
        raise StorageError(
            f"{like.parent} is another user's store, and they could not read what this would put there.",
            "Run it as that user.",
        )


def open_or_make(path: Path, flags: int, mode: int = OWNER_FILE) -> int:
    """A descriptor of the file, which is made if it is missing. With O_EXCL it must be."""
    flags |= os.O_CREAT | getattr(os, "O_BINARY", 0)
    try:
        descriptor = os.open(path, flags | os.O_EXCL, mode)
    except FileExistsError:
        if flags & os.O_EXCL:
            raise
        return os.open(path, flags, mode)
    give_away(descriptor, path.parent)
    return descriptor


def make_folder(path: Path, mode: int = 0o777) -> None:
    """Make a folder and its missing parents, all with this mode, unless it is there."""
    if not path.parent.exists():
        make_folder(path.parent, mode)
    try:
        path.mkdir(mode)
    except OSError:
        if not path.is_dir():
            raise
    else:
        give_away(path, path.parent)


def make_private_folder(path: Path) -> None:
    """Missing parents are private too: whoever can write to one can swap what is in it."""
    make_folder(path, OWNER_FOLDER)


def sync_file(descriptor: int) -> None:
    """On macOS, `fsync` leaves the bytes in the drive's cache, which may lose or reorder them."""
    if sys.platform == "darwin":
        import fcntl

        with suppress(OSError):  # Not every file system can ask the drive. `fsync` reports any other fault.
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
            return
    os.fsync(descriptor)


def sync_folder(path: Path) -> None:
    """Make a rename durable. Windows cannot open a folder, so there it is left to the journal of the disk."""
    with suppress(OSError):
        descriptor = os.open(path, os.O_RDONLY)
        try:
            sync_file(descriptor)
        finally:
            os.close(descriptor)


def remove_abandoned(folder: Path) -> None:
    """Delete what `replacing` left in a folder when it was killed. A live writer holds its file."""
    with suppress(OSError):
        for name in os.listdir(folder):
            if len(name) == _PARTIAL_LENGTH and name.endswith(PARTIAL_SUFFIX) and name.startswith("."):
                with suppress(OSError):
                    _remove_unless_held(folder / name)


def _remove_unless_held(partial: Path) -> None:
    if sys.platform == "win32":  # Windows refuses to delete a file that is open.
        partial.unlink()
    elif stat.S_ISREG(partial.lstat().st_mode):
        with partial.open("rb") as file:
            if try_lock(file.fileno()):
                partial.unlink()


def _open_nameless(folder: Path, mode: int) -> int | None:
    """On Linux, open a file with no name, which vanishes if its process is killed."""
    if sys.platform == "linux" and os.path.isdir("/proc/self/fd"):
        with suppress(OSError):
            return os.open(folder, os.O_TMPFILE | os.O_WRONLY, mode)
    return None


def _hold(descriptor: int) -> bool:
    """Lock a new file, to show that it is in use. False if `remove_abandoned` has locked it first."""
    with suppress(OSError):  # Where there are no locks, nothing is taken for abandoned either.
        if sys.platform != "win32":
            return try_lock(descriptor)
    return True


def _open_named(partial: Path, mode: int) -> int:
    while True:
        with suppress(FileExistsError):
            descriptor = os.open(
                partial, os.O_WRONLY | os.O_CREAT | os.O_EXCL | getattr(os, "O_BINARY", 0), mode
            )
            if _hold(descriptor) and partial.exists():
                return descriptor
            os.close(descriptor)
        partial.unlink(missing_ok=True)


@contextmanager
def replacing(
    path: Path,
    *,
    mode: int = OWNER_FILE,
    durable: bool = True,
    work_in: Path | None = None,
    like: Path | None = None,
) -> Iterator[BinaryIO]:
    """Yield a file that takes the place of `path` once the block ends well.

    An existing file keeps its owner and permissions; a new one gets `mode`, less the umask. It is
    written beside `path`, unless `work_in` names another folder on the same disk. Root gives a new
    file to the owner of `like`, or else of its folder.
    """
    folder = work_in or path.parent
    remove_abandoned(folder)
    partial = folder / f".{os.urandom(_RANDOM_BYTES).hex()}{PARTIAL_SUFFIX}"
    try:
        try:
            nameless = _open_nameless(folder, mode)
            descriptor = _open_named(partial, mode) if nameless is None else nameless
        except OSError as error:
            raise OSError(error.errno, error.strerror, str(path)) from None
        with open(descriptor, "wb") as file:
            with suppress(FileNotFoundError):
                os.chmod(partial if nameless is None else descriptor, stat.S_IMODE(path.stat().st_mode))
            give_away(descriptor, path if path.exists() else like or path.parent)
            yield file
            file.flush()
            if durable:
                sync_file(descriptor)
            if nameless is not None:
                _hold(descriptor)
                # Python follows the link in /proc only if given a `src_dir_fd`, which an absolute path ignores.
                os.link(f"/proc/self/fd/{descriptor}", partial, src_dir_fd=descriptor)
            if sys.platform == "win32":  # Windows cannot rename an open file.
                file.close()
            patiently(os.replace, partial, path)
    except BaseException:
        with suppress(OSError):
            partial.unlink()
        raise
    if durable:
        sync_folder(path.parent)


def replace_file(path: Path, data: bytes, *, mode: int = OWNER_FILE, durable: bool = True) -> None:
    with replacing(path, mode=mode, durable=durable) as file:
        file.write(data)
