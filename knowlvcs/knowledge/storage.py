"""A record as objects: its content, its lifecycle, its tombstone, and the body that links them."""

from typing import Any

from msgspec import Struct

from knowlvcs.knowledge.fields import CONTENT_FIELDS, LIFECYCLE_FIELDS, Values, content_of, is_link
from knowlvcs.knowledge.keys import CONTENT, ITEMS, LIFECYCLE, RECORD, SKILL_RECORD, TOMBSTONE
from knowlvcs.knowledge.record import Record, Tombstone, Writes, files_of_new
from knowlvcs.objects import codec
from knowlvcs.objects.envelope import ObjectId, Objects


class Body(Struct, omit_defaults=True, kw_only=True, rename="camel", forbid_unknown_fields=True, gc=False):
    """The fields stand in canonical order.

    `parts` names the leading links: content, lifecycle, tombstone, assertions. The links after
    those are field values, which the body gives as positions.
    """

    created_at: str
    files: dict[str, list[str] | None] | None = None
    losers: dict[str, Writes] = {}
    parts: str
    stamp: str
    stamps: dict[str, str] = {}
    updated_at: str
    values: Values
    version: int


decode_body = codec.Decoder(Body)
decode_content = codec.Decoder(tuple[str, str, str | None, str | None, list[str] | None])
decode_lifecycle = codec.Decoder(tuple[str, str, str | None, str | None, str])
decode_tombstone = codec.Decoder(Tombstone)


class Records:
    """Loads and saves records. Nearly all share one of a few lifecycles, so those are cached."""

    def __init__(self, objects: Objects) -> None:
        self._objects = objects
        self._lifecycles: dict[ObjectId, Values] = {}
        self._lifecycle_ids: dict[tuple[Any, ...], ObjectId] = {}
        self._last_content: tuple[object, ObjectId] | None = None

    def load(self, oid: ObjectId, *, text: bool = True) -> Record:
        """Without `text`, the content's fields are left out, which halves the cost."""
        stored = self._objects.get(oid)
        body = decode_body(stored.body)
        values, parts, links = body.values, body.parts, stored.links
        if len(links) > len(parts):
            for field in filter(is_link, values):
                values[field] = links[values[field]]
                if field in body.losers:
                    body.losers[field] = {stamp: links[at] for stamp, at in body.losers[field].items()}
        if "c" in parts:
            if text:
                values.update(zip(CONTENT_FIELDS, decode_content(self._objects.get(links[0]).body)))  # noqa: B905
            values.update(self._lifecycles.get(links[1]) or self._load_lifecycle(links[1]))
        return Record(
            values,
            body.stamp,
            body.version,
            body.created_at,
            body.updated_at,
            body.stamps,
            body.losers,
            files_of_new(body.stamp) if body.files is None else body.files,
            decode_tombstone(self._objects.get(links[parts.index("t")]).body) if "t" in parts else None,
            links[len(parts) - 1] if "a" in parts else None,
        )

    def _load_lifecycle(self, oid: ObjectId) -> Values:
        status, freshness, successor, origin, visibility = decode_lifecycle(self._objects.get(oid).body)
        values = ([status, successor], freshness, origin, visibility)
        self._lifecycles[oid] = dict(zip(LIFECYCLE_FIELDS, values, strict=True))
        return self._lifecycles[oid]

    def put_content(self, values: Values) -> ObjectId:
        """An imported item's text comes twice in a row, for its assertion and for its record."""
        content = content_of(values)
        if not self._last_content or self._last_content[0] != content:
            self._last_content = content, self._objects.put(CONTENT, (), codec.compact(content))
        return self._last_content[1]

    def save(self, key: str, record: Record) -> ObjectId:
        put = self._objects.put
        values = record.values.copy()
        take = values.pop
        parts, links = "", []
        if "title" in values:
            content = self.put_content(values)
            for field in CONTENT_FIELDS:
                del values[field]
            status, successor = take("status")
            lifecycle = (status, take("freshness"), successor, take("originRepo"), take("visibility"))
            if lifecycle not in self._lifecycle_ids:
                self._lifecycle_ids[lifecycle] = put(LIFECYCLE, (), codec.compact(lifecycle))
            parts, links = "cl", [content, self._lifecycle_ids[lifecycle]]
        if record.tombstone:
            parts += "t"
            links.append(put(TOMBSTONE, (), codec.canonical(record.tombstone)))
        if record.assertions:
            parts += "a"
            links.append(record.assertions)
        body = body_of(record, values, parts, links)
        return put(RECORD if key.startswith(ITEMS) else SKILL_RECORD, links, body)


def body_of(record: Record, attributes: Values, parts: str, links: list[ObjectId]) -> bytes:
    """The canonical body. Values that are links move from `attributes` to the end of `links`."""
    losers = record.losers
    if bytes in map(type, attributes.values()):
        losers = losers.copy()
        for field in sorted(filter(is_link, attributes)):
            links.append(attributes[field])
            attributes[field] = len(links) - 1
            if field in losers:
                stamps = sorted(losers[field])
                links.extend(losers[field][stamp] for stamp in stamps)
                losers[field] = {stamp: at for at, stamp in enumerate(stamps, len(links) - len(stamps))}
    return codec.canonical(
        Body(
            created_at=record.created_at,
            files=None if record.files == files_of_new(record.stamp) else record.files,
            losers=losers,
            parts=parts,
            stamp=record.stamp,
            stamps=record.stamps,
            updated_at=record.updated_at,
            values=attributes,
            version=record.version,
        )
    )
