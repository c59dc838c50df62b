"""How memory lies in git commits: a manifest, and the packs that each commit adds to its parent's.

A commit holds only its own packs, so a push costs the same however many came before it.
"""

from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime
from typing import Annotated

import msgspec
from dulwich.errors import ObjectFormatException
from dulwich.objects import Blob, Commit, ObjectID, Tree, parse_tree
from msgspec import Meta, Struct

from knowlvcs.errors import RemoteError
from knowlvcs.exchange.remotes.git_objects import (
    BLOB,
    COMMIT,
    MAX_FILE_SIZE,
    TREE,
    GitObjects,
    add_object,
    allowance_for,
    first_commit,
)
from knowlvcs.exchange.remotes.interfaces import Manifest, PackEntry, lasting_packs
from knowlvcs.objects import codec
from knowlvcs.objects.format import check_format, format_fields
from knowlvcs.objects.pack import MAX_PACK_SIZE
from knowlvcs.refs.names import MAIN

MANIFEST = "manifest.json"
PIECE_SIZE = MAX_FILE_SIZE
# This much of the start of a download is enough to hold its first commit.
PEEK_SIZE = 2**14

_SUBJECT = b"knowl memory"
_MAX_MANIFEST_SIZE = 2**20
_FILE, _FOLDER = 0o100644, 0o40000

_Hash = Annotated[str, Meta(pattern=r"\A[0-9a-f]{64}\Z")]


class ForeignRefError(RemoteError):
    """The ref holds commits that knowl did not make."""


class NotSentError(Exception):
    """The host left an object out, perhaps because we named a commit that reaches it."""


class _Listed(Struct, frozen=True):
    name: _Hash
    size: Annotated[int, Meta(gt=0, le=MAX_PACK_SIZE)]
    tip: _Hash


class _ManifestFile(Struct, frozen=True):
    epoch: Annotated[int, Meta(gt=0, lt=2**53)]
    tips: dict[str, _Hash]
    erased: _Hash
    packs: Annotated[list[_Listed], Meta(min_length=1)]


class Folder(Struct, frozen=True):
    """Where a pack is: the git ids of its folder, and of a commit that holds that folder."""

    tree: str
    commit: str


class Chain(Struct, frozen=True):
    """The commits of one epoch, up to `tip`. `folders` has an entry for each pack's name."""

    tip: str
    manifest: Manifest
    folders: dict[str, Folder]


def _is_ours(commit: bytes) -> bool:
    return commit.partition(b"\n\n")[2].partition(b"\n")[0] == _SUBJECT


def check_download(start: bytes, size: int) -> None:
    """Stop a download early. Commits come first, so a branch of code is known before the code has come."""
    if (commit := first_commit(start)) and not _is_ours(commit):
        raise ForeignRefError("")
    if size > MAX_PACK_SIZE:
        raise RemoteError(f"The remote sent over {MAX_PACK_SIZE >> 30} GiB.")


def _add_tree(objects: GitObjects, entries: Mapping[str, tuple[int, str]]) -> str:
    tree = Tree()
    for name, (mode, oid) in entries.items():
        tree.add(name.encode(), mode, ObjectID(oid.encode()))
    return add_object(objects, tree)


def _add_folder(objects: GitObjects, pack: bytes) -> str:
    pieces = (Blob.from_string(pack[at : at + PIECE_SIZE]) for at in range(0, len(pack), PIECE_SIZE))
    files = {f"{number:04}": (_FILE, add_object(objects, piece)) for number, piece in enumerate(pieces)}
    return _add_tree(objects, files)


def next_commit(
    before: Chain | None, manifest: Manifest, added: Mapping[str, bytes], who: bytes, now: datetime
) -> tuple[Chain, GitObjects]:
    """The commit that takes a host from `before` to `manifest`, with the objects that the host lacks."""
    objects: GitObjects = {}
    old_folders = before.folders if before else {}
    parent = before if before and before.manifest.epoch == manifest.epoch else None
    packs = manifest.packs[len(parent.manifest.packs) :] if parent else manifest.packs
    trees = {
        pack.name: _add_folder(objects, added[pack.name])
        if pack.name in added
        else old_folders[pack.name].tree
        for pack in packs
    }
    fields = {"epoch": manifest.epoch, "tips": {MAIN: packs[-1].tip}, "erased": manifest.erased}
    text = codec.compact(format_fields() | fields | {"packs": msgspec.to_builtins(packs)}) + b"\n"
    entries = {name: (_FOLDER, tree) for name, tree in trees.items()}
    entries[MANIFEST] = _FILE, add_object(objects, Blob.from_string(text))

    commit = Commit()
    commit.tree = _add_tree(objects, entries).encode()
    commit.parents = [ObjectID(parent.tip.encode())] if parent else []
    commit.author = commit.committer = who
    commit.author_time = commit.commit_time = max(1, int(now.timestamp()))
    commit.author_timezone = commit.commit_timezone = 0
    commit.message = _SUBJECT + b"\n"
    tip = add_object(objects, commit)
    folders = {name: Folder(tree, tip) for name, tree in trees.items()}
    return Chain(tip, manifest, (old_folders if parent else {}) | folders), objects


class Download:
    """Git objects from a host. Reading them raises ValueError where they break the format."""

    def __init__(self, objects: GitObjects) -> None:
        self.objects = objects
        self._allowance = allowance_for(sum(len(data) for _, data in objects.values()))

    def _get(self, oid: str, kind: int) -> bytes:
        if oid not in self.objects:
            raise NotSentError
        found, data = self.objects[oid]
        if found != kind:
            raise ValueError("a git object is of the wrong type")
        # Trees can name one object any number of times, so each reading of it counts.
        self._allowance -= len(data)
        if self._allowance < 0:
            raise ValueError("it expands too far")
        return data

    def _tree(self, oid: str) -> dict[str, str]:
        try:
            entries = list(parse_tree(self._get(oid, TREE), 20))
        except ObjectFormatException:
            raise ValueError("a git tree is malformed") from None
        return {name.decode(errors="replace"): sha.decode() for name, _, sha in entries}

    def _commit(self, oid: str) -> tuple[str, str | None]:
        """A commit's tree and its parent."""
        if (oid in self.objects and self.objects[oid][0] != COMMIT) or not _is_ours(
            data := self._get(oid, COMMIT)
        ):
            raise ForeignRefError("")
        try:
            commit = Commit.from_string(data)
        except (ObjectFormatException, AssertionError, IndexError):
            raise ValueError("a git commit is malformed") from None
        if len(commit.parents) > 1 or not commit.tree:
            raise ForeignRefError("")
        return commit.tree.decode(), commit.parents[0].decode() if commit.parents else None

    def _manifest(self, tree: str, subject: str) -> tuple[_ManifestFile, dict[str, str]]:
        """The manifest in a commit's tree, and the folders beside it."""
        if MANIFEST not in (entries := self._tree(tree)):
            raise ForeignRefError("")
        if len(text := self._get(entries.pop(MANIFEST), BLOB)) > _MAX_MANIFEST_SIZE:
            raise ValueError("its manifest is too large")
        try:
            manifest = msgspec.convert(check_format(codec.decode(text), subject), _ManifestFile)
        except (ValueError, msgspec.ValidationError) as error:
            raise ValueError(f"its manifest is malformed ({error})") from None
        names = {pack.name for pack in manifest.packs}
        if entries.keys() - names:
            raise ForeignRefError("")
        if names - entries.keys() or manifest.tips != {MAIN: manifest.packs[-1].tip}:
            raise ValueError("its manifest names a pack or a tip that it does not hold")
        return manifest, entries

    def chain(self, tip: str, known: Chain | None, subject: str) -> Chain:
        """Follow parents back to the epoch's start, or to the tip that is known already."""
        files: list[_ManifestFile] = []
        folders: dict[str, Folder] = {}
        commit: str | None = tip
        while commit and not (known and commit == known.tip):
            tree, parent = self._commit(commit)
            file, entries = self._manifest(tree, subject)
            files.append(file)
            folders |= {name: Folder(oid, commit) for name, oid in entries.items()}
            commit = parent
        packs = [PackEntry(pack.name, pack.size, pack.tip) for file in reversed(files) for pack in file.packs]
        pushes = len(files)
        if commit and known:
            if not files:
                return known
            packs, folders = known.manifest.packs + packs, known.folders | folders
            pushes += known.manifest.pushes
        return Chain(tip, Manifest(files[0].epoch, pushes, files[0].erased, packs), folders)

    def pack(self, folder: Folder) -> bytes:
        return b"".join(self._get(oid, BLOB) for _, oid in sorted(self._tree(folder.tree).items()))

    def outline(self, chain: Chain) -> GitObjects:
        """The few objects, with no pack among them, from which git can tell a host what we have.

        They are the tip and each commit that holds a lasting pack, with their trees and manifests.
        """
        ids = []
        holders = (chain.folders[pack.name].commit for pack in lasting_packs(chain.manifest.packs))
        for commit in sorted({chain.tip, *holders}):
            with suppress(NotSentError):
                tree, _ = self._commit(commit)
                ids += [commit, tree, *self._tree(tree).values()]
        return {oid: self.objects[oid] for oid in ids if oid in self.objects}
