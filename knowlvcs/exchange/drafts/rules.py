"""What each draft does to the store: which history takes it, and whether it is new, an update or neither."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from knowlvcs.errors import InvalidInputError
from knowlvcs.exchange.drafts import records
from knowlvcs.exchange.drafts.origins import field_of, link_to, origin_evidence, origins_of
from knowlvcs.exchange.drafts.report import Missing
from knowlvcs.exchange.importers.interface import Draft, SourceFile
from knowlvcs.hints import Message, Option
from knowlvcs.knowledge.edits import is_live, visible
from knowlvcs.knowledge.fields import Values, check_id, check_time, check_values, label
from knowlvcs.knowledge.keys import ITEMS, item_id_in
from knowlvcs.knowledge.record import Record, time_in
from knowlvcs.knowledge.secrets.screen import SecretScreen
from knowlvcs.store.merge.heads import Divergence
from knowlvcs.store.seam import Write
from knowlvcs.store.view import OpenHistory
from knowlvcs.times import leaves_room


def refuse_secrets(screen: SecretScreen, values: Values, file: SourceFile, start: int) -> None:
    """Name the first line from `start` on that holds a secret, if the values hold one."""
    for _, kind in screen.findings(values) if screen.enabled else ():
        line = start
        with suppress(InvalidInputError):  # A compressed file has no lines to search.
            lines = list(enumerate(file.text.split("\n"), 1))
            line = next((at for at, text in lines[start - 1 :] + lines if screen.find(text)), start)
        hint = Message(
            "Nothing was imported. Take it out, or if it is none, add ", Option("allow-secret"), "."
        )
        raise file.error(line, f"it holds what looks like a secret ({kind})", hint)


def _was_forgotten(record: Record) -> bool:
    """To undo an import is not to forget its items: the next import brings them back."""
    return not is_live(record) and not (record.tombstone and record.tombstone.reason == "rewound")


def _distinct(drafts: Sequence[Draft]) -> dict[str, Draft]:
    found: dict[str, Draft] = {}
    for draft in drafts:
        first = found.setdefault(draft.id, draft)
        if (first.title, first.content) != (draft.title, draft.content):
            raise draft.file.error(
                draft.line,
                f"it would be the same item as line {first.line} of {first.file.path}, whose text differs",
                "Nothing was imported. Rename one, or move both into the project.",
            )
    return found


def _check(draft: Draft, values: Values) -> None:
    try:
        check_id(draft.id)
        check_values(values)
        for time in filter(None, (draft.created_at, draft.updated_at)):
            check_time(time if leaves_room(time) else None, "its date")
    except InvalidInputError as error:
        raise draft.file.error(draft.line, error.cause.rstrip(".")) from None


class DraftRules:
    """Applies drafts to a write, and counts what they did under the names of a `MergeReport`."""

    def __init__(self, write: Write, drafts: Sequence[Draft], *, private: bool) -> None:
        self._write, self._drafts, self._private = write, _distinct(drafts), private
        self.counts: Counter[str] = Counter()
        self.divergent: list[Divergence] = []
        self.notes: list[str] = []

    def apply(self) -> None:
        for draft in self._write.project.host.counting("Importing items", self._drafts.values()):
            self.counts[self._take(draft)] += 1

    def _history(self, item_id: str) -> OpenHistory | None:
        """An item stays in the history that has it."""
        held, draft = self._write.exact(item_id), self._drafts.get(item_id)
        if held and (is_live(held.record) or _was_forgotten(held.record) or not draft):
            return held.history
        if draft is None:
            return None
        return self._write.private if self._private or draft.is_private else self._write.shared

    def _successor(self, draft: Draft, history: OpenHistory) -> str | None:
        """A shared item never names a private one, nor one that is yet to be imported and may be private then."""
        home = self._history(draft.superseded_by) if draft.superseded_by else None
        is_hidden = history.travels and not (home and home.travels)
        return None if is_hidden or draft.superseded_by == draft.id else draft.superseded_by

    def _take(self, draft: Draft) -> str:
        write, key, history = self._write, ITEMS + draft.id, self._history(draft.id)
        assert history
        if any(key in one.state.erased for one in write):
            return "erased"
        if (local := write.latest(history, key)) and _was_forgotten(local):
            return "blocked_by_tombstone"
        values = records.values_of(draft, self._successor(draft, history))
        _check(draft, values)
        if local is None or "title" not in local.values:
            refuse_secrets(write.screen, values, draft.file, draft.line)
            link = link_to(write.txn, origin_evidence(draft, values))
            record = records.first_record(draft, values, link, write.now)
            self._stage(history, key, local, record)
            return "inserted"
        return self._update(draft, history, local, values)

    def _update(self, draft: Draft, history: OpenHistory, local: Record, values: Values) -> str:
        write, is_private = self._write, self._private or draft.is_private
        origins = [origin for _, origin in origins_of(write.txn, local.values)]
        changed = records.changed_fields(local, values, origins)
        if is_live(local) and is_private and history.travels:
            self.notes.append(f"{draft.id} ({draft.file.name}) is shared already, and was left as it is.")
            return "kept_local" if changed else "identical"
        if is_live(local) and not (is_private or history.travels):
            self.notes.append(f"{draft.id} ({draft.file.name}) was imported as private, and stays so.")
        origin = origin_evidence(draft, values)
        is_redated = draft.created_at not in (None, local.created_at) and field_of(origin) not in local.values
        if is_live(local) and not (changed or is_redated):
            return "identical"
        fresh = {field: values[field] for field in changed.keys() & values.keys()}
        refuse_secrets(write.screen, fresh if is_live(local) else values, draft.file, draft.line)
        record = records.next_record(
            local, draft, values, link_to(write.txn, origin), changed, time_in(write.stamp(local))
        )
        self._stage(history, ITEMS + draft.id, local, record)
        if fields := [label(field) for field in record.conflicts() if field in changed]:
            self.divergent.append(Divergence(draft.id, record.values["title"], "local", fields))
        return "updated" if is_live(local) else "inserted"

    def _stage(self, history: OpenHistory, key: str, before: Record | None, after: Record) -> None:
        self._write.stage(history, key, before, after)
        if after.values["status"][1] or after.values.get("conflict"):
            self._write.hold_to_invariants(history, key, before, after)

    def missing(self, files: Sequence[SourceFile], folders: Sequence[Path], root: Path) -> Iterator[Missing]:
        """The items that these files no longer hold, and those of files that have left these folders."""
        read = {(file.name, not file.is_inside) for file in files}

        def is_gone(name: str, outside: bool) -> bool:
            if (name, outside) in read:
                return True
            return (
                not outside and any(map((root / name).is_relative_to, folders)) and not (root / name).exists()
            )

        for history in self._write:
            for key, brief in history.state.records(ITEMS, text=False):
                if (
                    item_id_in(key) in self._drafts
                    or not is_live(brief)
                    or visible(brief)["status"][0] != "active"
                ):
                    continue
                origins = origins_of(self._write.txn, brief.values)
                gone = next((name for name, origin in origins if is_gone(name, origin.outside)), None)
                if gone and (record := history.state.record(key)):
                    yield Missing(item_id_in(key), record.values["title"], gone)
