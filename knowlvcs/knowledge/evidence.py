"""Evidence: a file, commit, test or person that bears on an item."""

from typing import Any

from msgspec import Struct, structs

from knowlvcs.knowledge import fields
from knowlvcs.knowledge.fields import EVIDENCE_LINK, Values
from knowlvcs.knowledge.keys import EVIDENCE
from knowlvcs.objects import codec
from knowlvcs.objects.envelope import ObjectId, Objects
from knowlvcs.results import Json

EVIDENCE_TYPES = ("file", "symbol", "commit", "test", "user", "agent")


class Evidence(Struct, frozen=True, rename="camel"):
    id: str
    type: str
    locator: str
    content_hash: str | None
    excerpt: str | None
    observed_at: str
    metadata: Any

    def to_json(self) -> Json:
        return dict(zip(self.__struct_encode_fields__, structs.astuple(self), strict=True))

    def written(self, field: str = "evidence") -> Values:
        """What people wrote in it, as a field for the secret screen."""
        return {field: [self.locator, self.excerpt, self.metadata]}


decode_evidence = codec.Decoder(Evidence)


def check_evidence(evidence: Evidence) -> None:
    fields.check_id(evidence.id)
    fields.check_choice(evidence.type, "type", EVIDENCE_TYPES)
    fields.check_text(evidence.locator, "locator")
    fields.check_optional_text(evidence.content_hash, "contentHash")
    fields.check_optional_text(evidence.excerpt, "excerpt")
    fields.check_time(evidence.observed_at, "observedAt")
    fields.check_json(evidence.metadata, "metadata")


def load_evidence(objects: Objects, oid: ObjectId) -> Evidence:
    return decode_evidence(objects.get(oid).body)


def put_evidence(objects: Objects, evidence: Evidence) -> ObjectId:
    return objects.put(EVIDENCE, (), codec.canonical(evidence.to_json()))


def link_field(relationship: str, evidence_id: str) -> str:
    return f"{EVIDENCE_LINK}{relationship}:{evidence_id}"


def evidence_of(objects: Objects, values: Values) -> list[tuple[str, Evidence]]:
    """Each relationship with its evidence, oldest first."""
    if bytes not in map(type, values.values()):
        return []
    linked = [
        (field.split(":")[1], load_evidence(objects, oid))
        for field, oid in values.items()
        if field.startswith(EVIDENCE_LINK)
    ]
    return sorted(linked, key=lambda link: (link[1].observed_at, link[1].locator, link[1].id, link[0]))
