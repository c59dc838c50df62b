"""The vault: keeping a folder of Markdown pages equal to what main holds."""

import os
from collections.abc import Callable, Iterable
from functools import cached_property
from pathlib import Path

from knowlvcs.errors import DamagedError, InvalidInputError, StorageError
from knowlvcs.files import make_folder
from knowlvcs.knowledge.edits import visible
from knowlvcs.knowledge.evidence import evidence_of
from knowlvcs.knowledge.item import item_of
from knowlvcs.knowledge.keys import ITEMS, ItemId
from knowlvcs.knowledge.state import State, erased_digest
from knowlvcs.objects.envelope import ObjectId
from knowlvcs.projections.drift import Drift
from knowlvcs.projections.files import vault_pages
from knowlvcs.projections.files.placing import portable, refuse_links
from knowlvcs.projections.files.vault_catalog import Catalog, item_id_of
from knowlvcs.projections.files.vault_folder import Held, VaultFolder, plain, sealed
from knowlvcs.projections.files.vault_names import HOMES, INDEX, is_item_page, suffix_in, suffixes_of
from knowlvcs.projections.files.vault_saved import SavedEdits

Warn = Callable[[str], None]
Counting = Callable[[str, Iterable[str], int], Iterable[str]]


class _Vault:
    """One folder, and what a state says that it should hold."""

    def __init__(self, catalog: Catalog, state: State, top: Path) -> None:
        self.catalog = catalog
        self.state = state
        self.folder = VaultFolder(top)
        self.links = 0

    @cached_property
    def home(self) -> str:
        return HOMES[self.folder.look(INDEX)[0] in (Held.UNSEALED, Held.OTHER)]

    def page(self, path: str) -> bytes | None:
        text = self._item_text(path) if is_item_page(path) else self._index_text(path)
        return None if text is None else sealed(path, text)

    def _item_text(self, path: str) -> str | None:
        entry = self.catalog.entry(suffix_in(path))
        if not (entry and entry.path == path and (record := self.state.record(ITEMS + item_id_of(entry)))):
            return None
        evidence = evidence_of(self.state.objects, visible(record))
        successor = self.catalog.entry(entry.successor)
        self.links += len(evidence) + bool(successor)
        item = item_of(ItemId(item_id_of(entry)), record)
        return vault_pages.item_page(item, evidence, successor, self.catalog.predecessors(entry))

    def _index_text(self, path: str) -> str | None:
        catalog, (category, _, name) = self.catalog, path.partition("/")
        if path == self.home:
            return vault_pages.home_page(catalog.tally())
        if name == INDEX and catalog.size(category):
            return vault_pages.index_page(category, catalog.part(category), catalog.part_starts(category))
        start = catalog.part_start_at(path)
        return vault_pages.part_page(category, catalog.part(category, start.place)) if start else None

    def early(self, paths: Iterable[str]) -> set[str]:
        """Of these paths, the pages of items that this store has yet to pull. git brings such pages."""
        if not (pages := [p for p in paths if is_item_page(p) and not self.catalog.entry(suffix_in(p))]):
            return set()
        keys = (key for key, _ in self.state.trees.entries(self.state.root, ITEMS))
        known = suffixes_of(keys) | suffixes_of(self.state.erased)
        return {path for path in pages if suffix_in(path) not in known}

    def pages_on_disk(self) -> set[str]:
        """The files that may be ours."""
        found = set(self.folder.candidates())
        return found - self.early(found)

    def awaits_pull(self) -> bool:
        """Whether this is a teammate's vault beside a store that is still empty."""
        if self.state.erased or any(self.state.trees.entries(self.state.root, ITEMS)):
            return False
        return any(map(is_item_page, set(self.folder.candidates()).difference(self.catalog.written())))

    def survey(self) -> None:
        """Owe the pages that came or went by other hands than ours. Call it while updating."""
        found, written = set(self.folder.candidates()), set(self.catalog.written()).difference(HOMES)
        early = self.early(found - written)
        self.catalog.set_early(early)
        self.catalog.owe((found ^ written) - early)

    def put(self, path: str, page: bytes | None, saved: SavedEdits, warn: Warn) -> bool:
        """Write or remove one page. False if a file that is not ours stands where it should be."""
        held, data = self.folder.look(path)
        if held is Held.UNSEALED and path not in HOMES and self.catalog.wrote(path):
            held = Held.EDITED
        if held in (Held.UNSEALED, Held.OTHER):
            return page is None
        if held is Held.EDITED and (copy := saved.save(path, data)):
            warn(f"{self.folder.top / path} was edited by hand. Your version is saved as {copy}.")
        if page is None:
            if held is not Held.NOTHING:
                self.folder.remove(path)
        elif plain(data) != page:
            self.folder.write(path, page)
        return True

    def pay(self, saved: SavedEdits, warn: Warn, counting: Counting) -> list[str]:
        """Write each page that is owed. Returns those that are newly blocked by other files."""
        owed = self.catalog.owed()
        present: list[str] = []
        absent: list[str] = []
        blocked: list[str] = []
        failure: Exception | None = None
        for path in counting("Writing the vault", owed, len(owed)):
            try:
                page = self.page(path)
                done = self.put(path, page, saved, warn)
                (blocked if not done else present if page else absent).append(path)
            except (OSError, DamagedError) as error:  # It stays owed, and holds up no other page.
                failure = failure or error
        self.folder.tidy({path.partition("/")[0] for path in absent})
        if owed:
            self.catalog.settle(present, absent, blocked, self.folder.stamp())
        if failure:
            raise failure
        return [path for path in blocked if not owed[path]]


def leave(catalog: Catalog, state: State, root: Path, store: Path, top: Path | None, warn: Warn) -> None:
    """Take our pages out of the folder that last held the vault, unless that is `top`."""
    former = catalog.watermark("path")
    if not former or (top and former == portable(root, top)):
        return
    vault = _Vault(catalog, state, root / os.fsdecode(former))
    try:
        refuse_links(root, vault.folder.top)
    except InvalidInputError as error:
        warn(f"The old vault was not removed: {error.cause}")
    else:
        saved = SavedEdits(store, state.erased)
        paths = {*catalog.written(), *catalog.owed(), *vault.pages_on_disk(), *HOMES}
        for path in () if vault.awaits_pull() else sorted(paths):
            vault.put(path, None, saved, warn)
        vault.folder.tidy({path.rpartition("/")[0] for path in paths})
    with catalog.updating():
        catalog.clear()


def _changed_keys(catalog: Catalog, state: State) -> list[str] | None:
    """None if there is no telling."""
    if not (reflected := catalog.watermark("tree")):
        return None
    try:
        return [key for key, _, _ in state.trees.diff(ObjectId(reflected), state.root, ITEMS)]
    except DamagedError:  # The tree that it reflected may be gone. Other damage recurs.
        return None


def update(
    catalog: Catalog,
    state: State,
    root: Path,
    store: Path,
    top: Path,
    warn: Warn,
    counting: Counting,
    *,
    afresh: bool = False,
) -> dict[str, int]:
    """The counts are those of the whole vault only when it starts afresh."""
    refuse_links(root, top)
    make_folder(top)
    if not os.access(top, os.W_OK):
        raise StorageError(f"{top} is read-only.", "Make it writable, or reset vault.path.")
    vault, erased = _Vault(catalog, state, top), erased_digest(state.erased)
    if vault.awaits_pull():
        return {}
    keys = None if afresh or catalog.watermark("erased") != erased else _changed_keys(catalog, state)
    disturbed = catalog.watermark("folders") != vault.folder.stamp()
    if keys != [] or disturbed or vault.folder.look(vault.home)[0] is Held.NOTHING:
        with catalog.updating():
            if keys is None:
                catalog.fill(state.records(ITEMS))
            else:
                catalog.apply((key, state.record(key)) for key in keys)
            if keys is None or disturbed:
                vault.survey()
            catalog.owe(HOMES)
            catalog.set_watermark("path", portable(root, top))
            catalog.set_watermark("tree", state.root)
            catalog.set_watermark("erased", erased)
    blocked = vault.pay(SavedEdits(store, state.erased), warn, counting)
    if blocked:
        others = f" (and {len(blocked) - 1:,} more)" if blocked[1:] else ""
        warn(
            f"The page {top / blocked[0]}{others} was not written: a file or link that is not knowl's is in its way."
        )
    if keys is not None:
        return {}
    written = catalog.written()
    pages = sum(map(is_item_page, written))
    return {
        "pages": pages,
        "indexPages": len(written) - pages,
        "links": vault.links,
        "blockedPages": len(blocked),
    }


def save_strays(state: State, store: Path, top: Path) -> list[Path]:
    """Copy aside the pages of items that `state` has no record of."""
    folder, saved = VaultFolder(top), SavedEdits(store, state.erased)
    known = suffixes_of(key for key, _ in state.trees.entries(state.root, ITEMS))
    strays = {p: folder.look(p) for p in folder.candidates() if is_item_page(p) and suffix_in(p) not in known}
    copies = (saved.save(path, data) for path, (held, data) in strays.items() if held is Held.INTACT)
    return list(filter(None, copies))


def foreign(top: Path, paths: Iterable[str]) -> list[str]:
    """Of these paths, those where something other than a page of ours stands."""
    folder = VaultFolder(top)
    return [path for path in paths if folder.look(path)[0] in (Held.UNSEALED, Held.OTHER)]


def drift(state: State, root: Path, top: Path) -> Drift:
    catalog = Catalog(None)
    try:
        with catalog.updating():
            catalog.fill(state.records(ITEMS))
        try:
            refuse_links(root, top)
        except InvalidInputError:
            return Drift(missing=sorted([*catalog.paths(), INDEX]))
        vault = _Vault(catalog, state, top)
        if vault.awaits_pull():
            return Drift()
        missing, orphaned, wrong = [], [], []
        for path in sorted({*catalog.paths(), *vault.pages_on_disk(), *HOMES}):
            page, (held, data) = vault.page(path), vault.folder.look(path)
            if page is None:
                if held in (Held.INTACT, Held.EDITED):
                    orphaned.append(path)
            elif held is Held.NOTHING:
                missing.append(path)
            elif plain(data) != page:
                wrong.append(path)
        return Drift(missing, orphaned, wrong)
    finally:
        catalog.close()
