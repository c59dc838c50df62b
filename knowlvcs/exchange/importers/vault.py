"""Taking back vault pages that were edited by hand. Only what the person changed is written."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from knowlvcs.errors import InvalidInputError
from knowlvcs.exchange.drafts.rules import refuse_secrets
from knowlvcs.exchange.importers.interface import SourceFile
from knowlvcs.history.timeline import versions
from knowlvcs.knowledge.edits import is_live, visible
from knowlvcs.knowledge.evidence import evidence_of
from knowlvcs.knowledge.fields import CATEGORIES, MEMBERS, Values, label
from knowlvcs.knowledge.item import item_of
from knowlvcs.knowledge.keys import ITEMS
from knowlvcs.knowledge.record import DROP, Record, with_writes
from knowlvcs.projections.files import vault_edits
from knowlvcs.projections.files.vault_folder import has_seal, is_intact
from knowlvcs.projections.files.vault_names import HOMES, is_item_page, suffix_in
from knowlvcs.projections.files.vault_saved import SavedEdits
from knowlvcs.results import Json
from knowlvcs.store import editing
from knowlvcs.store.merge.heads import Divergence
from knowlvcs.store.seam import Write
from knowlvcs.store.view import Located
from knowlvcs.times import parse_time

NAME = "vault"
TITLE = "edited pages of the vault"

_TO_THE_SECOND = len("2026-01-01T00:00:00")


def _page_path(file: SourceFile) -> str:
    return f"{file.path.parent.name}/{file.path.name}"


def _is_item(file: SourceFile) -> bool:
    return is_item_page(_page_path(file))


def is_edited(page: SourceFile) -> bool:
    return _is_item(page) and not is_intact(page.data)


def claims(file: SourceFile) -> bool:
    """An editor may have dropped the seal, but the name and the front matter still give an item's page away."""
    if file.path.suffix != ".md":
        return False
    if has_seal(file.data):
        return True
    suffix = suffix_in(file.path.name)
    front = file.data.partition(b"\n---")[0]
    return bool(suffix and file.path.parent.name in CATEGORIES and suffix.encode() in front)


def pages_among(root: Path, files: Sequence[Path]) -> Iterator[Path]:
    for path in files:
        if path.parent.name in CATEGORIES or path.name in HOMES:
            with suppress(OSError):
                if claims(SourceFile(path, root)):
                    yield path


def find(root: Path, files: Sequence[Path]) -> Iterable[Path]:
    pages = (SourceFile(path, root) for path in pages_among(root, files))
    return [page.path for page in pages if is_edited(page)]


class TakenBack:
    """Applies pages to a write, and counts what they did under the names of a `MergeReport`."""

    def __init__(self, write: Write) -> None:
        self._write = write
        self._taken: list[SourceFile] = []
        self.counts: Counter[str] = Counter()
        self.divergent: list[Divergence] = []
        self.notes: list[str] = []

    def take(self, file: SourceFile) -> None:
        if is_intact(file.data):
            self.counts["identical"] += _is_item(file)
        elif _is_item(file) or b"\nid:" in file.data:
            self.counts[self._take(file)] += 1
        else:
            self.notes.append(f"{file.name} is an index of the vault, so its edits were left out.")

    def release(self) -> None:
        """The vault writes over an edited page only once a copy of it is saved."""
        saved = SavedEdits(self._write.project.folder, self._write.shared.state.erased)
        for file in self._taken:
            saved.save(_page_path(file), file.data)

    def _take(self, file: SourceFile) -> str:
        write, front = self._write, vault_edits.front_matter(file.text)
        item_id = front.get("id")
        if not isinstance(item_id, str) or not item_id:
            raise file.error(1, "its front matter has no id", "Put the id back. Nothing was imported.")
        if (key := ITEMS + item_id) in write.shared.state.erased:
            return "erased"
        if not (record := write.latest(write.shared, key)):
            raise file.error(
                1, f"the item {item_id} is not in this memory", "Pull first. Nothing was imported."
            )
        if not is_live(record):
            self.notes.append(f"The item of {file.name} was forgotten. Restore {item_id} to take the edit.")
            return "blocked_by_tombstone"
        located = Located(write.shared, key, record)
        shown = self._shown(file, located, front)
        evidence = evidence_of(write.txn, shown.values)
        given, left_out = vault_edits.edits_in(file.text, item_of(located.id, shown), evidence)
        if left_out:
            self.notes.append(f"In {file.name}, edits to {', '.join(left_out)} cannot be taken back.")
        changes = self._changes(file, given, visible(shown))
        refuse_secrets(write.screen, {k: v for k, v in changes.items() if v is not DROP}, file, 1)
        self._taken.append(file)
        return self._apply(located, shown, changes)

    def _shown(self, file: SourceFile, located: Located, front: Json) -> Record:
        """The version that the page was written from."""
        time = parse_time(str(front.get("updatedAt", "")))
        if time == located.record.updated_at:
            return located.record
        found = versions(self._write.project, located.history, located.key)
        known = [version.after for version in found if is_live(version.after)]
        exact = [one for one in known if one.updated_at == time]
        near = [one for one in known if time and one.updated_at.startswith(time[:_TO_THE_SECOND])]
        for fitting in (exact[:1], near, known if time is None else []):
            if len(fitting) == 1:
                return fitting[0]
        raise file.error(
            1,
            "its updatedAt is that of no version of the item, so its edits cannot be told",
            "Pull first, or put the time back. Nothing was imported.",
        )

    @staticmethod
    def _changes(file: SourceFile, given: Json, shown: Values) -> Values:
        try:
            changes = editing.changes_for(given, shown)
        except InvalidInputError as error:
            raise file.error(1, error.cause.rstrip(".")) from None
        return {field: value for field, value in changes.items() if shown.get(field) != value}

    def _apply(self, located: Located, shown: Record, changes: Values) -> str:
        """A write that the page did not show stays live, in conflict with the edit."""
        write, before = self._write, located.record
        changes = {
            field: value for field, value in changes.items() if before.values.get(field, DROP) != value
        }
        if (written := editing.apply(write, located, changes)) is before:
            return "identical"
        fields = written.all_writes()
        for field in changes:
            if not field.startswith(MEMBERS):
                seen = shown.values.get(field)
                fields[field] |= {
                    stamp: value for stamp, value in before.writes(field).items() if value != seen
                }
        if (record := with_writes(written, fields)) != written:
            write.dropped.pop(located.key, None)
            write.stage(located.history, located.key, before, record)
            contested = [label(field) for field in record.conflicts() if field in changes]
            self.divergent.append(Divergence(located.id, record.values["title"], "incoming", contested))
        return "updated"
