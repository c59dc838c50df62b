"""One ref of a git repository as a pack backend."""

import re
import shutil
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Protocol

import msgspec
from msgspec import Struct

from knowlvcs.errors import RemoteError, UnseenHeadError
from knowlvcs.exchange.git_process import GitConfig
from knowlvcs.exchange.remotes.failures import BrokenTransferError, Failures, RejectedError
from knowlvcs.exchange.remotes.git_cache import cache_path, drop_cache, read_cache, write_cache
from knowlvcs.exchange.remotes.git_layout import Chain, Download, ForeignRefError, NotSentError, next_commit
from knowlvcs.exchange.remotes.git_objects import GitObjects
from knowlvcs.exchange.remotes.git_transport import GitTransport
from knowlvcs.exchange.remotes.interfaces import Manifest, MissingPackError, PackEntry
from knowlvcs.store.project import Project

_LOCK_ATTEMPTS = 4
_NOBODY = b"knowl <knowl@invalid>"


class Transport(Protocol):
    """Moves git objects to and from one ref. An `outline` stands for all that its commits reach."""

    def fetch(self, outline: GitObjects) -> tuple[str | None, GitObjects, int]:
        """The ref's commit, the objects that the outline does not stand for, and the size of the download."""

    def push(self, old: str | None, new: str, objects: GitObjects, outline: GitObjects) -> None:
        """Move the ref from `old` to `new`. UnseenHeadError if it is seen to be elsewhere."""

    def committer(self) -> bytes | None:
        """The user as `Name <address>`, if git's settings say who that is."""


class _Note(Struct, frozen=True):
    """What the host held at some time. The cache keeps one."""

    chain: Chain
    outline: GitObjects


class GitBackend:
    def __init__(self, project: Project, url: str, ref: str) -> None:
        self._project, self._ref = project, ref
        config = GitConfig(project.root)
        self._failures = Failures(url, config.timeout())
        self._transport: Transport
        if shutil.which("git"):
            self._transport = GitTransport(project, url, ref, config, self._failures)
        else:
            from knowlvcs.exchange.remotes.dulwich_transport import DulwichTransport

            self._transport = DulwichTransport(project.host, url, ref, self._failures)
        self._cache = cache_path(project.folder, url, ref)
        self._cached: _Note | None = None
        with suppress(msgspec.DecodeError):
            self._cached = msgspec.json.decode(read_cache(self._cache), type=_Note)
        self._seen: _Note | None = None
        self._download, self._downloaded = Download({}), 0

    def downloaded(self) -> int:
        return self._downloaded

    def damaged(self, fault: str) -> RemoteError:
        return RemoteError(
            f"The memory at {self._failures.shown} is damaged: {self._failures.quoted(fault)}.",
            f"Nothing was changed. Delete {self._ref} there, and push from an up-to-date store.",
        )

    @contextmanager
    def _reading(self) -> Iterator[None]:
        """Give the faults that are found in git objects their words."""
        try:
            yield
        except ForeignRefError:
            raise ForeignRefError(
                f"{self._ref} at {self._failures.shown} holds something other than knowl's memory.",
                "It was left alone. Add the remote again with a --ref that is not in use.",
            ) from None
        except (ValueError, NotSentError) as error:
            raise self.damaged(str(error) or "a part is missing") from None

    def _store_has(self, note: _Note) -> bool:
        with self._project.database.read() as txn:
            return txn.has(note.chain.manifest.head)

    def _fetch(self, outline: GitObjects) -> str | None:
        tip, objects, size = self._transport.fetch(outline)
        self._download, self._downloaded = Download(outline | objects), self._downloaded + size
        return tip

    def _read(self, known: _Note | None) -> _Note | None:
        if (tip := self._fetch(known.outline if known else {})) is None:
            return None
        subject = f"The memory at {self._failures.shown}"
        chain = self._download.chain(tip, known.chain if known else None, subject)
        return _Note(chain, self._download.outline(chain))

    def read_manifest(self) -> Manifest | None:
        # The host leaves out the packs that a note lists, so a note is of use only if the store has them.
        known = next((note for note in (self._seen, self._cached) if note and self._store_has(note)), None)
        self._downloaded = 0
        with self._reading():
            try:
                self._seen = self._read(known)
            except (NotSentError, BrokenTransferError):
                # The ref was rewound, or the host sent a delta against a pack that the outline lacks.
                if not known:
                    raise
                self._seen = self._read(None)
        if self._seen is None:
            drop_cache(self._cache)
            self._cached = None
        return self._seen.chain.manifest if self._seen else None

    def read_pack(self, entry: PackEntry) -> bytes:
        assert self._seen
        folder = self._seen.chain.folders[entry.name]
        with self._reading():
            with suppress(NotSentError):
                return self._download.pack(folder)
            # The store had this pack once, and needs it again after gc or damage.
            self._fetch({})
            with suppress(NotSentError):
                return self._download.pack(folder)
        raise MissingPackError(f"{self._failures.shown} no longer holds the pack {entry.name[:12]}.")

    def swap_manifest(self, manifest: Manifest, added: Mapping[str, bytes]) -> None:
        before, outline = (self._seen.chain, self._seen.outline) if self._seen else (None, {})
        who, now = self._transport.committer() or _NOBODY, self._project.host.clock()
        chain, objects = next_commit(before, manifest, added, who, now)
        replaces_history = before is not None and before.manifest.epoch != manifest.epoch
        try:
            self._push(before.tip if before else None, chain.tip, objects, outline)
        except RejectedError as refusal:
            if not replaces_history:
                raise
            hint = "An erasure replaces the ref's history: check that you may force-push to it."
            raise RejectedError(refusal.cause, hint) from None
        self._seen = _Note(chain, Download(outline | objects).outline(chain))

    def _push(self, old: str | None, new: str, objects: GitObjects, outline: GitObjects) -> None:
        for attempt in range(1, _LOCK_ATTEMPTS + 1):
            try:
                return self._transport.push(old, new, objects, outline)
            except RejectedError as refusal:
                # Hosts word a lost race in many ways, so look at the ref instead.
                with self._reading():
                    tip, _, _ = self._transport.fetch(outline)
                if tip == new:
                    return None
                if tip != old:
                    raise UnseenHeadError from None
                if attempt == _LOCK_ATTEMPTS or not re.search(r"\.lock\b|failed to lock", refusal.cause):
                    raise
            time.sleep(0.2 * attempt)  # Another push holds the ref's lock, and has yet to move the ref.
        return None

    def close(self) -> None:
        # After a dry run or a refusal the store lacks the head, and the older note is the useful one.
        if self._seen and self._seen != self._cached and self._store_has(self._seen):
            write_cache(self._cache, msgspec.json.encode(self._seen))
