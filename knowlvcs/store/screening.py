"""Looking for secrets in whole records, with all that they link to."""

from collections.abc import Iterator

from knowlvcs.errors import InvalidInputError
from knowlvcs.knowledge.assertions import stored_rows, text_in
from knowlvcs.knowledge.edits import is_live
from knowlvcs.knowledge.evidence import evidence_of
from knowlvcs.knowledge.fields import PACKAGE, Values
from knowlvcs.knowledge.keys import name_in
from knowlvcs.knowledge.record import Record
from knowlvcs.knowledge.secrets.screen import SecretScreen
from knowlvcs.knowledge.skill import SkillFile, read_skill
from knowlvcs.knowledge.state import State
from knowlvcs.objects.envelope import ObjectId, Objects
from knowlvcs.store.seam import Write


def _parts(objects: Objects, key: str, record: Record, old: Record | None = None) -> Iterator[Values]:
    """What the record holds, less what `old` held already."""
    held = old.values if old else {}
    if PACKAGE in record.values:
        kept = read_skill(objects, held[PACKAGE]) if held else []
        files = read_skill(objects, record.values[PACKAGE])
        yield screenable(name_in(key), [file for file in files if file not in kept])
        return
    seen = old.writes if old else lambda _: {}
    values = {field: value for field, value in record.values.items() if value not in seen(field).values()}
    yield values
    for _, evidence in evidence_of(objects, values):
        yield evidence.written()
    known = {oid for _, oid in stored_rows(objects, old.assertions)} if old else set()
    screened = record.values["content"] if record.assertions else None, held.get("content")
    for _, oid in stored_rows(objects, record.assertions):
        if oid not in known and (text := text_in(objects, oid)) not in screened:
            yield {"An earlier assertion's content": text}


def secrets_in(
    screen: SecretScreen, objects: Objects, key: str, record: Record, old: Record | None = None
) -> Iterator[tuple[str, str]]:
    """Each field that holds a secret which `old` did not, with the secret's kind."""
    return (finding for part in _parts(objects, key, record, old) for finding in screen.findings(part))


def screen_changes(screen: SecretScreen, state: State, old_root: ObjectId) -> None:
    """Refuse a state in which an item or skill has gained a secret."""
    if screen.enabled:
        for key, old, record in state.changes_since(old_root):
            try:
                for part in _parts(state.objects, key, record, old) if record and is_live(record) else ():
                    screen.check(part)
            except InvalidInputError as error:
                raise InvalidInputError(f"In {key}: {error.cause}", error.hint) from None


def screenable(name: str, files: list[SkillFile]) -> dict[str, object]:
    """A skill as fields for the secret screen. Binary files are searched too."""
    texts: dict[str, object] = {f"A path in skill {name}": [file.path for file in files]}
    return texts | {f"Skill {name}, file {file.path},": file.data.decode(errors="replace") for file in files}


def screen_skill(write: Write, name: str, files: list[SkillFile], old: Record | None) -> None:
    """Only the files that are new or changed are screened."""
    held = read_skill(write.txn, old.values[PACKAGE]) if old else []
    write.screen.check(screenable(name, [file for file in files if file not in held]))
