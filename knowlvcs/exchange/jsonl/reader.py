"""Importing a Knowl export: all of it in one write, or none of it."""

from collections import Counter
from collections.abc import Callable, Container, Iterable, Iterator
from contextlib import closing, contextmanager
from functools import partial

from msgspec import Struct, structs

from knowlvcs.errors import InvalidInputError
from knowlvcs.exchange.jsonl import records
from knowlvcs.exchange.jsonl.ahead import Ahead, Start, in_batches, read_ahead
from knowlvcs.exchange.jsonl.frame import Frame, Line, at_line, parse, parse_edited
from knowlvcs.exchange.jsonl.gathering import Gatherer
from knowlvcs.exchange.jsonl.records import FileItem
from knowlvcs.exchange.jsonl.rules import ImportRules
from knowlvcs.exchange.merge_report import Counts, DivergentSkill, MergeReport, SkillCounts
from knowlvcs.history.diff import patches
from knowlvcs.knowledge import fields
from knowlvcs.knowledge.fields import FieldError
from knowlvcs.objects.db.sharing import read_batches
from knowlvcs.plurals import plural
from knowlvcs.results import Json
from knowlvcs.spilling import SpillingMap
from knowlvcs.store.seam import Write

_APPLIED = ("inserted", "identical", "updated", "keptLocal", "deleted")
_TAKEN = ("inserted", "updated")
_NAMED_TYPES = 10
_NAMED_ITEMS = 10

# Says where in its source the record with this number is at fault.
Locate = Callable[[int, InvalidInputError], InvalidInputError]


class ImportOptions(Struct, frozen=True):
    policy: str = "newer"
    dry_run: bool = False
    mine: bool = False
    repair_content_hash: bool = False
    ignore_checksum: bool = False
    allow_secret: bool = False
    patches: bool = False  # Whether the report has the text of every change.
    local: bool = False  # Whether all of it goes to the private history.


class _Reader:
    """Hands each item to the rules, and keeps for the end what names an item or evidence from elsewhere in the file."""

    def __init__(
        self, write: Write, options: ImportOptions, locate: Locate, private_ids: Container[str] = ()
    ) -> None:
        self._write, self._locate = write, locate
        self.rules = ImportRules(
            write, options.policy, options.mine, local=options.local, private_ids=private_ids
        )
        self.gatherer = Gatherer(
            SpillingMap(), edited=options.ignore_checksum, repairs=options.repair_content_hash
        )
        self._seen: SpillingMap[str, tuple[str, str]] = SpillingMap()  # Each item's updatedAt and outcome.
        self._skills: set[str] = set()
        self._deferred: list[tuple[int, Callable[[], None]]] = []
        # Additions are gathered by item, since saving a record for each line would take quadratic time.
        self._additions: dict[str, FileItem] = {}
        self._tombstones: dict[str, tuple[int, str, str | None]] = {}
        self.unknown_types: Counter[str] = Counter()

    @contextmanager
    def _about_line(self, number: int) -> Iterator[None]:
        try:
            yield
        except InvalidInputError as error:
            raise self._locate(number, error) from None

    def read(self, number: int, record: Json) -> None:
        if record["type"] == "item":
            self._finish_item()
        try:
            if not self.gatherer.read(number, record):
                self._read_other(number, record)
        except InvalidInputError as error:
            raise self._locate(number, error) from None
        if record["type"] == "item":
            self._check_is_first(number, record["item"]["id"])

    def take_batch(self, batch: Ahead) -> None:
        for part in batch.parts:
            if isinstance(part, list):
                for number, line in part:
                    self.read(number, parse(number, line))
                continue
            self._finish_item()
            if isinstance(part, tuple):
                number, item_id, updated_at, outcome = part
                self._check_is_first(number, item_id)
                self._seen[item_id] = updated_at, outcome
                self.rules.counts[outcome] += 1
            elif isinstance(part, FileItem):
                self._check_is_first(part.line, part.id)
                self.gatherer.item = part
            else:
                self.gatherer.join(part)
        self._write.txn.staged_objects.take_stored(batch.objects)
        self._write.stage_new(self._write.shared, batch.records)

    def _check_is_first(self, number: int, item_id: str) -> None:
        if item_id in self._seen:
            raise self._locate(number, FieldError("id", "is that of an earlier item in the file"))

    def _finish_item(self) -> None:
        if item := self.gatherer.item:
            self.gatherer.item = None
            try:
                self._seen[item.id] = item.updated_at, self.rules.take_item(item)
            except InvalidInputError as error:
                raise self._locate(item.line, error) from None

    def _read_other(self, number: int, record: Json) -> None:
        if (kind := record["type"]) == "assertion":
            assertion = records.read_assertion(given := record["assertion"])
            self._deferred.append((number, lambda: self._owner(number, given).assertions.append(assertion)))
        elif kind == "knowledge_evidence":
            link = record["link"]
            self._deferred.append((number, lambda: self.gatherer.link(self._owner(number, link), link)))
        elif kind == "tombstone":
            self._read_tombstone(number, self.gatherer.payload(record, "tombstone"))
        elif kind == "skill_package":
            self._read_skill(record)
        elif kind in ("header", "manifest"):
            raise InvalidInputError(f"a second {kind} is out of place.", "Import each export on its own.")
        else:
            self.unknown_types[kind[:40]] += 1

    def _owner(self, number: int, given: Json) -> FileItem:
        fields.check_id(given.get("knowledgeItemId"), "knowledgeItemId")
        if (item_id := given["knowledgeItemId"]) not in self._seen:
            raise FieldError("knowledgeItemId", "names no item in the file")
        return self._additions.setdefault(item_id, FileItem(number, item_id, {}, 0, "", ""))

    def _read_tombstone(self, number: int, given: Json) -> None:
        fields.check_id(given.get("id"))
        records.check_write_time(given.get("deletedAt"), "deletedAt")
        fields.check_optional_text(given.get("reason"), "reason")
        if given["id"] not in self._tombstones or given["deletedAt"] > self._tombstones[given["id"]][1]:
            self._tombstones[given["id"]] = number, given["deletedAt"], given.get("reason")

    def _read_skill(self, record: Json) -> None:
        name, files = records.read_skill_package(record)
        if name in self._skills:
            raise FieldError("name", "is that of an earlier skill in the file")
        self._skills.add(name)
        self.rules.take_skill(name, files)

    def finish(self) -> None:
        self._finish_item()
        for number, step in self._deferred:
            with self._about_line(number):
                step()
        for item in self._additions.values():
            if (outcome := self._seen[item.id][1]) in _APPLIED:
                with self._about_line(item.line):
                    self.rules.attach(item, with_assertions=outcome in _TAKEN)
        for item_id, (number, deleted_at, reason) in self._tombstones.items():
            outlived = self._seen.get(item_id, ("", ""))[0] >= deleted_at
            with self._about_line(number):
                self.rules.take_tombstone(item_id, deleted_at, reason, outlived)


def _read_file(write: Write, frame: Frame, options: ImportOptions, reader: _Reader) -> None:
    lines = write.project.host.counting("Importing records", frame.raw_lines())
    if options.ignore_checksum or options.mine or options.local or write.proposes:
        parsed = parse_edited if options.ignore_checksum else parse
        for number, line in lines:
            reader.read(number, parsed(number, line))
        return
    shared, private = write.shared.state, write.private.head and write.private.state.root
    read = partial(read_ahead, Start(shared.root, private, shared.erased, write.screen))
    with closing(read_batches(write.txn, read, in_batches(lines))) as batches:
        for batch in batches:
            reader.take_batch(batch)


def import_jsonl(write: Write, frame: Frame, options: ImportOptions) -> MergeReport:
    """Import the records, and return Knowl's report. `applied` is false for a dry run or a refusal."""
    reader = _Reader(write, options, at_line)
    try:
        _read_file(write, frame, options, reader)
        return _finish(write, options, reader)
    except InvalidInputError:
        frame.verify_rest()
        raise


def import_records(
    write: Write, lines: Iterable[Line], options: ImportOptions, locate: Locate, private_ids: Container[str]
) -> MergeReport:
    """Import the records of an export that were read from elsewhere than a file."""
    reader = _Reader(write, options, locate, private_ids)
    for number, record in write.project.host.counting("Importing records", lines):
        reader.read(number, record)
    return _finish(write, options, reader)


def _finish(write: Write, options: ImportOptions, reader: _Reader) -> MergeReport:
    host, rules = write.project.host, reader.rules
    reader.finish()
    for kind, count in reader.unknown_types.most_common(_NAMED_TYPES):
        host.warn(f"Skipped {plural(count, 'record')} of the unknown type {kind!r}.")
    if (more := len(reader.unknown_types) - _NAMED_TYPES) > 0:
        host.warn(f"Skipped the records of {plural(more, 'more unknown type')}.")
    write.warnings.extend(_privacy_warnings(rules))
    report = _report(rules, options, reader.gatherer.repaired)
    if report.conflicts:
        write.abandon()
    elif options.patches:
        roots = {history: history.state.root for history in write}
        write.commit_staged()
        changes = [
            one for history, root in roots.items() for one in patches(history.state.at(root), history.state)
        ]
        return structs.replace(report, changed=len(changes), changes=changes)
    return report


def _privacy_warnings(rules: ImportRules) -> Iterator[str]:
    if rules.handoffs:
        yield f"Kept {plural(len(rules.handoffs), 'session handoff')} in the file private. Handoffs never sync."
    if rules.kept_private:
        yield f"{plural(rules.kept_private, 'item')} in the file will stay private here. `knowl share ID` shares one."
    if ids := sorted(rules.shared_already):
        named = ", ".join(ids[:_NAMED_ITEMS]) + (", ..." if len(ids) > _NAMED_ITEMS else "")
        yield (
            f"Left alone {plural(len(ids), 'item')} that should be private, but that this store has shared already: "
            f"{named}. `knowl erase ID` takes one out of all history."
        )
    if rules.skills_left_out:
        yield f"A skill cannot be private, so these were left out: {', '.join(rules.skills_left_out)}."


def _report(rules: ImportRules, options: ImportOptions, repaired: int) -> MergeReport:
    conflicts = len(rules.divergent) + len(rules.divergent_skills) if options.policy == "fail" else 0
    applied = not (options.dry_run or conflicts)

    def counted(counts: Counter[str], *, can_delete: bool) -> Json:
        def of(tally: Counter[str]) -> Counts:
            deleted = tally["deleted"] if can_delete else None
            return Counts(
                tally["inserted"], tally["updated"], deleted, tally["identical"], tally["keptLocal"]
            )

        return structs.asdict(of(counts if applied else Counter())) | {
            "blocked_by_tombstone": counts["blockedByTombstone"],
            "erased": counts["erased"] or None,
            "would_apply": of(counts) if options.dry_run and not conflicts else None,
        }

    divergent = [DivergentSkill(skill.id, skill.taken) for skill in rules.divergent_skills]
    skills = SkillCounts(**counted(rules.skill_counts, can_delete=False), divergent=divergent)
    return MergeReport(
        **counted(rules.counts, can_delete=True),
        skills=skills if rules.skill_counts else None,
        conflicts=conflicts,
        applied=applied,
        divergent=rules.divergent,
        ownership="claimed" if options.mine else "trusted",
        hash_repaired=repaired or None,
    )
