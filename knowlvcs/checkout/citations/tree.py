"""The files of a checkout, and what git knows of them. Nothing outside it is read, whatever path is asked for."""

import os
import re
import stat
from functools import cached_property

from knowlvcs.checkout.citations.source import Source

MAX_FILE = 8 * 2**20
_KEPT_BYTES = 32 * 2**20
_MOST_WALKED = 20_000
_GIT_SECONDS = 10
_RESERVED = frozenset((".git", ".knowl"))


class UnreadableError(Exception):
    """Its text says why, as the end of a sentence about the file."""


def is_object_id(text: str | None) -> bool:
    return bool(text and re.fullmatch("[0-9a-f]{40}|[0-9a-f]{64}", text))


class Tree:
    """It remembers what it has read, so make one for each answer. Paths are from `root`, with `/`."""

    def __init__(self, root: str | os.PathLike[str]) -> None:
        self._given_root = root
        self._sources: dict[str, Source | None] = {}
        self._resolved: dict[str, str | None] = {}
        self._checksums: dict[str, int | None] = {}
        self._kept = 0
        self._answers: dict[tuple[str, ...], bytes | None] = {}
        self._differences: dict[tuple[str, ...], dict[str, str] | None] = {}

    @cached_property
    def root(self) -> str:
        return os.path.realpath(self._given_root)

    def inside(self, path: str) -> str | None:
        """The path with its links followed, unless that leaves the project or enters git's or knowl's folder."""
        if path not in self._resolved:
            self._resolved[path] = self._resolve(path)
        return self._resolved[path]

    def _resolve(self, path: str) -> str | None:
        try:
            real = os.path.realpath(os.path.join(self.root, path))
        except (OSError, ValueError):
            return None
        top = os.path.join(self.root, "")
        if not os.path.join(real, "").startswith(top):
            return None
        relative = real[len(top) :].replace(os.sep, "/") or "."
        return relative if _RESERVED.isdisjoint(relative.lower().split("/")) else None

    def read(self, path: str) -> Source:
        if not (relative := self.inside(path)):
            raise UnreadableError("it is not among the project's own files")
        try:
            # Opening a pipe would wait for a writer, and opening a device can have effects.
            if not stat.S_ISREG((status := os.stat(whole := os.path.join(self.root, relative))).st_mode):
                raise UnreadableError("it is a folder" if os.path.isdir(whole) else "it is not a plain file")
            if status.st_size > MAX_FILE:
                raise UnreadableError(f"it is larger than {MAX_FILE >> 20} MiB")
            with open(whole, "rb", buffering=0) as file:
                data = file.read(status.st_size)
        except (FileNotFoundError, NotADirectoryError):
            raise UnreadableError("there is no such file") from None
        except OSError as error:
            raise UnreadableError(f"it cannot be read ({error.strerror})") from None
        if b"\0" in data:
            raise UnreadableError("it is a binary file")
        return Source(data)

    def source(self, path: str) -> Source | None:
        if path not in self._sources:
            if self._kept > _KEPT_BYTES:
                self._sources, self._kept = {}, 0
            try:
                self._sources[path] = source = self.read(path)
                self._kept += len(source.data)
            except UnreadableError:
                self._sources[path] = None
        return self._sources[path]

    def checksum(self, path: str) -> int | None:
        """None for a file that could not be cited."""
        if path not in self._checksums:
            source = self.source(path)
            self._checksums[path] = source.checksum if source and not self.is_ignored(path) else None
        return self._checksums[path]

    def git(self, *arguments: str) -> bytes | None:
        """What git prints, or None if it fails. It fetches nothing, even in a partial clone."""
        if arguments not in self._answers:
            import subprocess

            from knowlvcs.checkout.git_process import child_environment

            try:
                self._answers[arguments] = subprocess.run(
                    ["git", "-c", "protocol.allow=never", *arguments],
                    cwd=self.root,
                    env=child_environment() | {"GIT_NO_LAZY_FETCH": "1"},
                    stdin=subprocess.DEVNULL,
                    capture_output=True,
                    timeout=_GIT_SECONDS,
                    check=True,
                ).stdout
            except (OSError, ValueError, subprocess.SubprocessError):
                self._answers[arguments] = None
        return self._answers[arguments]

    def fields(self, *arguments: str) -> list[str] | None:
        """What git prints when it is given -z."""
        printed = self.git(*arguments)
        return None if printed is None else os.fsdecode(printed).split("\0")[:-1]

    def commit_of(self, revision: str) -> str | None:
        printed = self.git("rev-parse", "--verify", "--quiet", "--end-of-options", revision + "^{commit}")
        return commit if printed and is_object_id(commit := printed.decode().strip()) else None

    def source_at(self, commit: str | None, path: str | None = None) -> Source | None:
        """A file as a commit has it. Without a path, the id is that of the file's own object."""
        if not commit or not is_object_id(commit) or (path is not None and self.inside(path) != path):
            return None
        data = self.git("cat-file", "blob", f"{commit}:./{path}" if path else commit)
        return Source(data) if data is not None and len(data) <= MAX_FILE else None

    @cached_property
    def _tracked(self) -> frozenset[str] | None:
        names = self.fields("ls-files", "-z")
        return None if names is None else frozenset(names)

    @cached_property
    def untracked(self) -> dict[str, None]:
        return dict.fromkeys(self.fields("ls-files", "-z", "--others", "--exclude-standard") or ())

    def is_ignored(self, path: str, *, or_folder: bool = False) -> bool:
        """Where there is no git to ask, hidden files such as `.env` count as ignored.

        Give `or_folder` for a path that is missing, since some rules apply only to folders.
        """
        real = self.inside(path) or path
        if self._tracked is None:
            return "/." in "/" + real
        if real in self._tracked or real in self.untracked:
            return False
        # Only a submodule's own repository knows what is ignored in it.
        folder, _, name = real.rpartition("/")
        return bool(
            self.git("check-ignore", "--", "./" + real, *[f"./{real}/"] * or_folder)
            or (folder and self.git("-C", folder, "check-ignore", "--", "./" + name))
        )

    @cached_property
    def files(self) -> list[str]:
        """All that are not ignored."""
        if self._tracked is not None:
            return [*sorted(self._tracked), *self.untracked]
        found: list[str] = []
        for folder, folders, names in os.walk(self.root):
            folders[:] = sorted(name for name in folders if name[0] != "." and len(found) < _MOST_WALKED)
            start = os.path.join(folder, "")[len(os.path.join(self.root, "")) :].replace(os.sep, "/")
            found += (start + name for name in sorted(names) if name[0] != ".")
        return found

    def differences(self, old: str | None, *new: str) -> dict[str, str] | None:
        """Each file that differs between two commits, or one and the working tree, with its later name.

        The result is None if git lacks the commit.
        """
        if not old or not is_object_id(old):
            return None
        if (commits := (old, *new)) not in self._differences:
            # `git diff` would write to git's index, which these do not.
            command = ("diff-tree", "-r") if new else ("diff-index",)
            printed = self.fields(*command, "-M", "--name-status", "-z", "--relative", *commits, "--")
            fields, names = iter(printed or ()), {}
            for status in fields:
                name = next(fields)
                names[name] = next(fields) if status[0] == "R" else name
            self._differences[commits] = None if printed is None else names
        return self._differences[commits]
