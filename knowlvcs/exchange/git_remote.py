"""Any git repository as a remote: which packs to take from it, and which to give it."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from io import BytesIO
from itertools import chain

import msgspec

from knowlvcs.errors import RemoteError
from knowlvcs.exchange import git_layout
from knowlvcs.exchange.git_cache import cache_path, drop_cache, read_cache, write_cache
from knowlvcs.exchange.git_failures import BrokenTransferError, RejectedError
from knowlvcs.exchange.git_host import GitHost
from knowlvcs.exchange.git_layout import Download, Epoch, ForeignRefError, HeldPack, NotSentError
from knowlvcs.exchange.git_objects import GitObjects
from knowlvcs.exchange.transfer import objects_of, prerequisites_of
from knowlvcs.knowledge.state import erased_digest
from knowlvcs.objects.envelope import ObjectId, parse_id
from knowlvcs.objects.pack import MAX_EXPANSION, MAX_PACK_SIZE, OBJECT_OVERHEAD, Pack, PackHeader, write_pack
from knowlvcs.objects.transaction import Transaction
from knowlvcs.refs.ancestry import walk
from knowlvcs.refs.names import MAIN
from knowlvcs.store.project import Project
from knowlvcs.store.views import History

# Pushes in an epoch. More would slow a clone; fewer would send the same edits again more often.
EPOCH_LENGTH = 256
# A pack's own limit is not enough here: there may be any number of packs, and git compresses their padding.
FREE_DOWNLOAD_EXPANSION = 2**30


class GitRemote:
    def __init__(self, project: Project, url: str, ref: str) -> None:
        self._project = project
        self._ref = ref
        self._host = GitHost(url, ref, project.root, project.host)
        self._cache = cache_path(project.folder, url, ref)
        self._cached = self._read_cache()
        self._seen: Epoch | None = None
        self._packs: list[Pack] = []

    def _read_cache(self) -> Epoch | None:
        with suppress(msgspec.DecodeError):
            return msgspec.json.decode(read_cache(self._cache) or b"", type=Epoch)
        return None

    def _remember(self, epoch: Epoch) -> None:
        if epoch != self._cached:
            write_cache(self._cache, msgspec.json.encode(epoch))
            self._cached = epoch

    def _has(self, oid: ObjectId) -> bool:
        with self._project.database.read() as txn:
            return txn.has(oid)

    def head(self) -> ObjectId | None:
        # To name a commit to the host is to say that the store holds all that it carried.
        held = (epoch for epoch in (self._seen, self._cached) if epoch and self._has(epoch.head))
        self._download(next(held, None), self._has)
        return self._seen.head if self._seen else None

    def _download(self, known: Epoch | None, has: Callable[[ObjectId], bool]) -> None:
        failures = self._host.failures
        try:
            try:
                self._seen, self._packs = self._fetch(known, has)
            except NotSentError:  # The ref was rewound, or gc has swept a commit that a pack builds on.
                self._seen, self._packs = self._fetch(None, has)
        except ForeignRefError:
            raise ForeignRefError(
                f"{self._ref} at {failures.shown} holds something other than knowl's memory.",
                "It was left alone. Add the remote again with a --ref that is not in use.",
            ) from None
        except (ValueError, NotSentError) as error:
            raise RemoteError(
                f"The memory at {failures.shown} is damaged: {failures.quoted(error) or 'a part is missing'}.",
                f"Nothing was changed. Delete {self._ref} there, and push from an up-to-date store.",
            ) from None

    def _fetch(self, known: Epoch | None, has: Callable[[ObjectId], bool]) -> tuple[Epoch | None, list[Pack]]:
        # A new epoch has no parent, so only naming their folders stops its old packs coming again.
        # Naming their files would make the host read them through on every fetch.
        trees = [pack.tree for pack in git_layout.lasting(known.packs)] if known else []
        try:
            commit, objects = self._host.fetch(known.commit if known else None, trees)
        except BrokenTransferError:
            if not known:
                raise
            commit, objects = self._host.fetch(known.commit, [])  # A host need not accept folders there.
        if commit is None:
            drop_cache(self._cache)
            self._cached = None
            return None, []
        download = Download(objects, f"The memory at {self._host.failures.shown}")
        epoch = download.epoch(commit, known)
        packs: list[Pack] = []
        needed = [epoch.head]
        for held in reversed(epoch.packs):
            if all(map(has, needed)):
                break
            packs.append(download.pack(held))
            needed = packs[-1].header.prerequisites
        if not all(map(has, needed)):
            raise ValueError("its first pack builds on commits that it lacks")
        return epoch, packs[::-1]

    def objects_lacked(self, txn: Transaction) -> Iterator[bytes]:
        return self._objects()

    def all_objects(self) -> Iterator[bytes]:
        self._download(None, lambda _: False)
        return self._objects()

    def _objects(self) -> Iterator[bytes]:
        allowance = FREE_DOWNLOAD_EXPANSION + MAX_EXPANSION * self._host.downloaded
        for raw in chain.from_iterable(pack.objects() for pack in self._packs):
            if (allowance := allowance - len(raw) - OBJECT_OVERHEAD) < 0:
                raise RemoteError(
                    f"The memory at {self._host.failures.shown} expands to over {MAX_EXPANSION} times its size.",
                    "Nothing was changed. If you trust it, ask for a bundle of it.",
                )
            yield raw

    def replace_head(self, history: History) -> bool:
        seen, erased = self._seen, erased_digest(history.state.erased).hex()
        if seen is None:
            self._push(history, erased, None, [])
        elif seen.erased != erased:
            hint = "An erasure replaces the ref's history: check that you may force-push to it."
            self._push(history, erased, None, [], hint)
        elif seen.head == history.head:
            return False
        elif seen.length % EPOCH_LENGTH:
            self._push(history, erased, seen, [])
        else:
            self._consolidate(history, erased, seen)
        return True

    def _consolidate(self, history: History, erased: str, seen: Epoch) -> None:
        kept = git_layout.lasting(seen.packs)
        while kept and not history.txn.has(parse_id(kept[-1].tip)):  # A merge that gc has swept.
            kept.pop()
        try:
            self._push(history, erased, None, kept)
        except RejectedError as refusal:
            # A host that forbids force-pushes still takes an ordinary one.
            self._push(history, erased, seen, [])
            self._project.host.warn(
                f"Pushed, but without repacking, so clones will slow down. {refusal.cause}"
            )

    def _push(
        self, history: History, erased: str, parent: Epoch | None, kept: list[HeldPack], hint: str = ""
    ) -> None:
        """Add one pack, after `parent`'s, or else after `kept` in a new epoch."""
        head, seen, host = history.head, self._seen, self._project.host
        assert head is not None
        before = parent.packs if parent else kept
        commits = list(walk(history.txn, [head], [parse_id(before[-1].tip)] if before else []))
        out = BytesIO()
        raws = host.counting("Packing objects", objects_of(history.txn, commits, history.state.erased))
        write_pack(
            out, PackHeader({MAIN: head}, prerequisites_of(commits, head), history.txn.features()), raws
        )
        if out.tell() + sum(pack.size for pack in before) > MAX_PACK_SIZE:
            raise RemoteError(f"A git remote can hold at most {MAX_PACK_SIZE >> 30} GiB of memory.")
        objects: GitObjects = {}
        packs = [*kept, git_layout.add_pack(objects, out.getvalue(), head)]
        number = parent.number if parent else seen.number + 1 if seen else 1
        epoch = git_layout.add_commit(objects, parent, number, erased, packs, host.clock())
        self._host.push(seen.commit if seen else None, epoch.commit, objects, hint)
        self._seen, self._packs = epoch, []
        self._remember(epoch)

    def close(self) -> None:
        self._host.close()
        # After a dry run or a refusal the store lacks the head, and the older note is the useful one.
        if self._seen and self._seen != self._cached and self._has(self._seen.head):
            self._remember(self._seen)
