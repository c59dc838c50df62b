"""Working out each host's files without our server and usage note. It writes nothing."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from knowlvcs.agents.hosts import launch
from knowlvcs.agents.hosts.host_files import ConfigFile, HostFile, without_note
from knowlvcs.agents.hosts.known_hosts import HOSTS
from knowlvcs.app.leaving import Removal
from knowlvcs.errors import InvalidInputError


def _files(root: Path, *names: str) -> Iterator[HostFile]:
    """Those that exist, and that init could have written to."""
    for name in names:
        with suppress(InvalidInputError):
            if (file := HostFile(root, name)).exists:
                yield file


@contextmanager
def _refusing_only_if(file: HostFile, sign: str) -> Iterator[None]:
    """A file that cannot be read is no obstacle, unless it seems to hold something of ours."""
    try:
        yield
    except InvalidInputError:
        if sign.encode() in file.data.replace(b"\0", b""):
            raise


def removals(root: Path) -> list[Removal]:
    """Links can make two hosts share a file, so each removal starts from the bytes that the last one left."""
    found: list[Removal] = []
    left: dict[Path, bytes] = {}
    for host in HOSTS.values():
        renamed = []
        for file in _files(root, host.config):
            with _refusing_only_if(file, launch.PORTABLE):
                config = ConfigFile(root, host, left.get(file.path))
                renamed = config.instruction_names()
                if launch.owner_of(config.entry) == "ours":
                    found.append(Removal("server", file.name, file.path, config.without_entry()))
                    left[file.path] = found[-1].data or b""
        for file in _files(root, *renamed, *host.instructions, host.new_instructions):
            with _refusing_only_if(file, "knowl:usage"), file.refusing():
                held = left.get(file.path, file.data)
                if (data := without_note(held)) != held:
                    found.append(Removal("usage note", file.name, file.path, data))
                    left[file.path] = data or b""
    return found
