"""Searching bytes for a text, however it is wrapped, reaching into a store's rows, and following audit's advice."""

import re
import subprocess
from contextlib import suppress

import zstandard

from knowlvcs.objects.db.transaction import OBJECT_SPACE, Transaction

_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
# Enough prose for an object to be stored compressed.
PADDING = " The deploy job reads this setting when it starts, and again after every restart." * 8


def unwrapped(data):
    """The bytes, and every zstd frame anywhere in them: that finds objects in free pages, and packs."""
    yield data
    for start in re.finditer(re.escape(_ZSTD_MAGIC), data):
        stream = zstandard.ZstdDecompressor().decompressobj()
        parts = []
        with suppress(zstandard.ZstdError):
            for at in range(start.start(), len(data), 4096):
                parts.append(stream.decompress(data[at : at + 4096]))
                if stream.eof:
                    break
        yield b"".join(parts)


def holds(data, needle):
    """A text is found in any letter case, and by its tail, since the index cuts shared prefixes."""
    if isinstance(needle, bytes):
        return any(needle in part for part in unwrapped(data))
    return any(needle.lower().encode()[3:] in part.lower() for part in unwrapped(data))


def places(folder, *needles):
    """The files that hold a needle, in their name or their bytes. Generations all go by `db`."""
    found = set()
    for path in folder.rglob("*"):
        name = re.sub("db-[0-9a-f]{8}", "db", path.relative_to(folder).as_posix())
        data = name.encode() + (path.read_bytes() if path.is_file() else b"")
        if any(holds(data, needle) for needle in needles):
            found.add(name.removeprefix(".knowl/vcs/"))
    return found


def git_holds(repository, *needles):
    """Whether any object or file of a repository holds a needle, reachable or not."""
    command = ["git", "cat-file", "--batch-all-objects", "--batch"]
    objects = subprocess.run(command, cwd=repository, capture_output=True, check=True).stdout
    return any(holds(objects, needle) for needle in needles) or bool(places(repository, *needles))


def files_of(folder):
    """All but the files that any reader touches."""
    paths = (path for path in folder.rglob("*") if path.is_file() and not path.name.endswith("-shm"))
    return {path: path.read_bytes() for path in paths if "lock" not in path.name}


def object_with(knowl, text):
    with knowl.open() as project, project.database.read() as txn:
        (oid,) = (oid for oid in txn.object_ids() if text.encode() in txn.raw(oid))
    return oid


def spoil(knowl, key, *, remove=False):
    """Flip a bit of a row, or take the row out."""
    with knowl.open() as project, project.database.environment().begin(write=True) as target:
        value = target.get(key)
        target.delete(key) if remove else target.put(key, value[:-1] + bytes([value[-1] ^ 1]))


def spoil_object(knowl, oid, *, remove=False):
    spoil(knowl, OBJECT_SPACE + oid, remove=remove)


def reads_made(monkeypatch, action):
    """How many objects an action reads."""
    raw, reads = Transaction.raw, []
    with monkeypatch.context() as patch:
        patch.setattr(Transaction, "raw", lambda txn, oid: reads.append(oid) or raw(txn, oid))
        action()
    return len(reads)


def commit_ids(knowl, *options):
    return [commit["id"] for commit in knowl.json("log", *options)]


def cloned(machine, source, name="clone"):
    clone = machine(name, init=False)
    clone.run("clone", source, ".")
    return clone


def follow(knowl, finding, *options):
    """Run the commands that a finding's advice quotes."""
    *first, last = (command.split()[1:] for command in finding["fix"].split("`")[1::2])
    for command in first:
        knowl.run(*command)
    knowl.run(*last, *options)
