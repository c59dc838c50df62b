"""Knowl's rules for a file without history: what each item, tombstone and skill does to the store."""

from collections import Counter
from collections.abc import Container
from typing import Any

from msgspec import structs

from knowlvcs.exchange.jsonl.making import RecordMaker, is_as_imported, is_handoff, stamped_bytes
from knowlvcs.exchange.jsonl.records import FileItem
from knowlvcs.history.timeline import versions
from knowlvcs.knowledge.edits import deliberate, is_live, restorable, visible, with_tombstone
from knowlvcs.knowledge.fields import (
    ARCHIVE,
    CONTENT_FIELDS,
    EVIDENCE_LINK,
    EXISTS,
    PACKAGE,
    TAG,
    Values,
    content_of,
    lifecycle_of,
)
from knowlvcs.knowledge.item import content_hash
from knowlvcs.knowledge.keys import BLOB, ITEMS, SKILLS
from knowlvcs.knowledge.record import (
    RESTAMPED_FILE,
    Record,
    Tombstone,
    differences,
    file_stamp,
    new_record,
    overwrite,
)
from knowlvcs.knowledge.schema import REASON_CODE
from knowlvcs.knowledge.skill import SkillFile, manifest_time, put_skill, read_skill
from knowlvcs.knowledge.timeline import written_once
from knowlvcs.objects import codec
from knowlvcs.objects.envelope import id_of, seal
from knowlvcs.store.merge.heads import Divergence
from knowlvcs.store.screening import screen_skill
from knowlvcs.store.seam import Write
from knowlvcs.store.view import OpenHistory
from knowlvcs.times import EPOCH

# Attributes that count as a divergence. A winner that lacks one of these clears it; any other
# attribute is kept, since an older Knowl simply does not know it.
_COMPARED = ("category", "alternatives", "confidence", "sourceCommit", "conflict")


def _attributes(values: Values) -> tuple[Any, ...]:
    tags = {field for field in values if field.startswith(TAG)}
    return tags, *(values.get(field) or None for field in _COMPARED)


def _same_content(local: Values, incoming: Values) -> bool:
    return content_of(local) == content_of(incoming) or content_hash(local) == content_hash(incoming)


def _text_files(files: list[SkillFile]) -> dict[str, bytes]:
    return {file.path: file.data for file in files if file.text() is not None}


class ImportRules:
    """Applies records to a write, and counts what they did under Knowl's names.

    All items are private if `local`, and otherwise those in `private_ids`, unless they are shared here already.
    """

    def __init__(
        self, write: Write, policy: str, mine: bool, *, local: bool = False, private_ids: Container[str] = ()
    ) -> None:
        self._write = write
        self._shared = write.shared
        self._maker = RecordMaker(write.txn, write.shared.state.storage, write.screen)
        self.handoffs: set[str] = set()
        self._local, self._private_ids = local, private_ids
        self._private_keys: set[str] = set()
        self._has_private = bool(local or private_ids or write.private.head)
        self.shared_already: set[str] = set()  # The ids of items that should be private.
        self.kept_private = 0  # Items that the file does not mark as private.
        self.skills_left_out: list[str] = []
        self._policy = policy
        self._mine = mine
        self.counts: Counter[str] = Counter()
        self.divergent: list[Divergence] = []
        self.skill_counts: Counter[str] = Counter()
        self.divergent_skills: list[Divergence] = []

    def _history(self, key: str) -> OpenHistory:
        return self._write.private if key in self._private_keys else self._shared

    def _latest(self, key: str, *, text: bool = True) -> Record | None:
        return self._write.latest(self._history(key), key, text=text)

    def _keep_handoff_private(self, key: str, values: Values) -> None:
        if is_handoff(values) and not self._shared.state.record(key):
            self.handoffs.add(key)
            self._private_keys.add(key)

    def _is_marked_private(self, item_id: str) -> bool:
        return self._local or item_id in self._private_ids

    def _is_shared(self, item_id: str) -> bool:
        return is_live(self._write.latest(self._shared, ITEMS + item_id, text=False))

    def _is_private(self, item_id: str) -> bool:
        """Knowl's export has its private items unmarked, so one that has only ever been private here stays so."""
        if self._is_marked_private(item_id):
            return not self._is_shared(item_id)
        held = self._write.latest(self._write.private, key := ITEMS + item_id, text=False)
        if not held or self._shared.state.record(key, text=False):
            return False
        return is_live(held) or not (held.tombstone and held.tombstone.reason == "rewound")

    def _keep_privacy(self, key: str, item: FileItem) -> None:
        status, successor = item.values["status"]
        if self._is_private(item.id):
            self.kept_private += not (key in self.handoffs or self._is_marked_private(item.id))
            self._private_keys.add(key)
        elif self._is_marked_private(item.id):
            self.shared_already.add(item.id)
        elif successor and key not in self._private_keys and self._is_private(successor):
            item.values["status"] = [status, None]

    def _stamp(self, local: Record | None, time: str, source: bytes) -> str:
        """The stamp for a write from the file. Every machine derives the same one, unless its record is already as late."""
        if local is None or time > local.last_time():
            return file_stamp(time, source)
        return self._write.stamp(local, RESTAMPED_FILE)

    def _takes_incoming(self, is_newer: bool) -> bool:
        return self._policy == "theirs" or (self._policy == "newer" and is_newer)

    def take_item(self, item: FileItem) -> str:
        """Apply one item, and return the name of the count that it went into."""
        self._keep_handoff_private(key := ITEMS + item.id, item.values)
        if self._has_private:
            self._keep_privacy(key, item)
        outcome = self._take_item(key, item)
        self.counts[outcome] += 1
        return outcome

    def _take_item(self, key: str, item: FileItem) -> str:
        if key in self._history(key).state.erased:
            return "erased"
        brief = self._latest(key, text=False)
        if brief and not self._mine and is_as_imported(brief, item):
            return "identical"
        local = brief and self._latest(key)
        if self._mine:
            held = local.values if local else {}
            item.values.update(originRepo=held.get("originRepo"), visibility=held.get("visibility", "repo"))
        blocked = bool(local and local.tombstone and local.tombstone.deleted_at > item.updated_at)
        if local is None or not is_live(local):
            if blocked:
                return "blockedByTombstone"
            self._adopt(key, local, item)
            return "inserted"

        ours, theirs = visible(local), item.values
        if (
            _same_content(ours, theirs)
            and lifecycle_of(ours) == lifecycle_of(theirs)
            and (local.updated_at == item.updated_at or _attributes(ours) == _attributes(theirs))
        ):
            outcome = "identical"
            if "steps" in theirs and "steps" not in ours and local.updated_at == item.updated_at:
                self._add_steps(key, local, item)
        elif item.id in self.shared_already or not self._takes_incoming(
            (item.updated_at, item.version) > (local.updated_at, local.version)
        ):
            self.divergent.append(Divergence(item.id, theirs["title"], "local"))
            outcome = "keptLocal"
        elif blocked:
            return "blockedByTombstone"
        else:
            self.divergent.append(Divergence(item.id, theirs["title"], "incoming"))
            self._adopt(key, local, item)
            return "updated"
        if item.evidence:
            self.attach(item, with_assertions=False)
        return outcome

    def _add_steps(self, key: str, local: Record, item: FileItem) -> None:
        """Knowl's export loses the steps that its database has."""
        if item.id not in self.shared_already:
            self._write.screen.check(steps := {"steps": item.values["steps"]})
            record = overwrite(local, steps, self._write.stamp(local, RESTAMPED_FILE))
            self._write.stage(self._history(key), key, local, record)

    def _adopt(self, key: str, local: Record | None, item: FileItem) -> None:
        """Make the file's version current, with its own version number and times."""
        if local is None:
            record = self._maker.first_record(item)
        else:
            values = self._maker.linked_values(item, held := local.values)
            stamp = self._stamp(local, item.updated_at, stamped_bytes(item, values))
            changes = self._changes(local, values)
            self._write.screen.check({field: values[field] for field in changes.keys() & values.keys()})
            record = deliberate(local, changes, stamp)
            record = structs.replace(
                record,
                version=item.version,
                created_at=item.created_at,
                updated_at=item.updated_at,
                assertions=self._maker.assertions(
                    item, record.assertions, record.values, held.get("content")
                ),
            )
        self._write.stage(self._history(key), key, local, record)

    @staticmethod
    def _changes(local: Record, incoming: Values) -> Values:
        held = restorable(local)
        changes = {
            field: value
            for field, value in differences(held, incoming).items()
            if (field in incoming or field in _COMPARED or field.startswith(TAG))
            and not (field.startswith(EVIDENCE_LINK) and field in held)
        }
        if "content" in held and _same_content(visible(local), incoming):
            changes = {field: value for field, value in changes.items() if field not in CONTENT_FIELDS}
        return changes | {"status": incoming["status"]} if ARCHIVE in local.values else changes

    def attach(self, item: FileItem, *, with_assertions: bool) -> None:
        """Add evidence, and perhaps assertions, to an item without otherwise changing it."""
        if item.id in self.shared_already:
            return
        key = ITEMS + item.id
        local = record = self._latest(key)
        assert local is not None and record is not None
        new = (entry for entry in item.evidence.items() if entry[0] not in local.values)
        links = {field: self._maker.link(field, evidence, {}) for field, evidence in new}
        # Evidence that the store never had cannot have been dropped, which spares a look at every version.
        if (
            any(map(self._write.txn.had, links.values()))
            and self._policy != "theirs"
            and not written_once(local)
        ):
            # A link that an earlier version had was dropped on purpose, so it is not added again.
            for version in versions(self._write.project, self._history(key), key):
                links = {field: oid for field, oid in links.items() if field not in version.after.values}
        if links:
            record = overwrite(record, links, self._write.stamp(record, RESTAMPED_FILE))
        if with_assertions:
            record = structs.replace(
                record, assertions=self._maker.assertions(item, record.assertions, record.values)
            )
        if record != local:
            self._write.stage(self._history(key), key, local, record)

    def take_tombstone(self, item_id: str, deleted_at: str, reason: str | None, outlived: bool) -> None:
        """Apply a tombstone. If `outlived`, the same file has a later version of the item, so nothing is deleted."""
        key = ITEMS + item_id
        if private := self._write.private.state.record(key, text=False):
            self._keep_handoff_private(key, private.values)
        if self._has_private and self._is_private(item_id):
            self._private_keys.add(key)
        elif self._is_marked_private(item_id):
            return
        if key in self._history(key).state.erased:
            return
        # Free text could name what was deleted, so it goes only to the local forget log.
        words = reason if reason and not REASON_CODE.fullmatch(reason) else None
        tombstone = Tombstone(deleted_at, "imported" if words else reason or "")
        local = self._latest(key)
        stamp = self._stamp(local, deleted_at, codec.canonical([item_id, tombstone.reason]))
        if local is None:
            record = new_record({EXISTS: False}, stamp)
        elif is_live(local) and deleted_at > local.updated_at:
            if outlived:
                return
            record = deliberate(local, {EXISTS: False}, stamp)
            self.counts["deleted"] += 1
        elif local.tombstone and local.tombstone.deleted_at >= deleted_at:
            return
        else:
            record = local
        self._write.screen.check_id(item_id)
        self._write.screen.check({"reason": words})
        why = words or "The imported file holds a later tombstone."
        self._write.stage(self._history(key), key, local, with_tombstone(record, tombstone), why)

    def take_skill(self, name: str, files: list[SkillFile]) -> None:
        if self._local:
            self.skills_left_out.append(name)
        else:
            self.skill_counts[self._take_skill(SKILLS + name, name, files)] += 1

    def _once_held(self, key: str, texts: dict[str, bytes]) -> bool:
        """Whether a skill once had these files. If so, they were replaced on purpose, whatever the manifest's time says."""
        blobs = (id_of(seal(BLOB, (), data)) for data in texts.values())
        return all(map(self._write.txn.had, blobs)) and any(
            _text_files(read_skill(self._write.txn, version.after.values[PACKAGE])) == texts
            for version in versions(self._write.project, self._history(key), key)
        )

    def _take_skill(self, key: str, name: str, files: list[SkillFile]) -> str:
        if key in self._history(key).state.erased:
            return "erased"
        local = self._latest(key)
        time = manifest_time(files) or EPOCH
        outcome = "inserted"
        if local and is_live(local):
            held = read_skill(self._write.txn, local.values[PACKAGE])
            # JSONL carries neither modes nor binary files, so their absence means nothing.
            texts = {file.path: file.data for file in files}
            if texts == _text_files(held):
                return "identical"
            is_newer = time > (manifest_time(held) or time) and not self._once_held(key, texts)
            taken = self._takes_incoming(is_newer)
            self.divergent_skills.append(Divergence(name, None, "incoming" if taken else "local"))
            if not taken:
                return "keptLocal"
            executable = {file.path for file in held if file.executable}
            files = [SkillFile(path, data, path in executable) for path, data in texts.items()]
            files += [file for file in held if file.text() is None and file.path not in texts]
            outcome = "updated"
        elif local and local.tombstone and local.tombstone.deleted_at > time:
            return "blockedByTombstone"
        screen_skill(self._write, name, files, local)
        values = {EXISTS: True, PACKAGE: put_skill(self._write.txn, files)}
        stamp = self._stamp(local, time, codec.canonical([name, values]))
        record = deliberate(local, values, stamp) if local else new_record(values, stamp)
        self._write.stage(self._history(key), key, local, record)
        return outcome
