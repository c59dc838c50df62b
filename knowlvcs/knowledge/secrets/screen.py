"""Screening the fields of a write for secrets, and skipping quickly over those that cannot hold one."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from typing import Any

from knowlvcs.hints import Message, Option
from knowlvcs.knowledge.fields import EXTRA, TAG, FieldError, label
from knowlvcs.knowledge.secrets import labels as secret_labels
from knowlvcs.knowledge.secrets import shapes as secret_shapes
from knowlvcs.objects import codec

# Looking for hints is many times quicker than matching the patterns, and spares most texts from that.
_SHAPE_HINTS = sorted(hint.encode() for hint in secret_shapes.HINTS)
# Each shape's hint ends in a character that is rare in prose. With all those turned into one, a single
# quick scan finds the few places where a hint could end.
_ENDS = bytes({hint[-1] for hint in _SHAPE_HINTS})
_ENDS_AS_ONE = bytes.maketrans(_ENDS, b"_" * len(_ENDS))


@cache
def _shape_scan() -> Callable[[bytes], object]:
    hints = sorted({hint.translate(_ENDS_AS_ONE) for hint in _SHAPE_HINTS})
    before = re.escape(bytes({hint[-2] for hint in hints}))
    return re.compile(
        b"_(?<=[%s]_)(?:%s)" % (before, b"|".join(b"(?<=%s)" % re.escape(h) for h in hints))
    ).search


def _has_shape_hint(data: bytes) -> bool:
    return bool(_shape_scan()(data.translate(_ENDS_AS_ONE)))


_ID_LENGTH = 16  # That of the ids that Knowl and we make, which need no look.
# Fields that hold only our own words, which a configured pattern must not trip over.
_CLOSED = frozenset(("exists", "category", "status", "freshness", "visibility", "provenance", "confidence"))


def texts_in(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | tuple):
        for member in value:
            yield from texts_in(member)
    elif isinstance(value, dict):
        for pair in value.items():
            yield from texts_in(pair)


def _known_secret(text: str) -> str | None:
    may_have_shape = _has_shape_hint(codec.to_bytes(text))
    return (may_have_shape and secret_shapes.shaped_secret(text)) or secret_labels.labelled_secret(text)


def _labelled_in_json(field: str, value: Any) -> str | None:
    """In a JSON value, a label and its secret can be two texts: a key and its value, or two members."""
    if field.startswith(EXTRA):
        value = {label(field): value}
    if isinstance(value, list | tuple | dict):
        return secret_labels.labelled_secret(codec.compact(value).decode())
    return None


def _refusal(field: str, kind: str) -> FieldError:
    return FieldError(
        field,
        f"holds what looks like a secret ({kind})",
        Message("Take it out, or if it is none, add ", Option("allow-secret"), "."),
    )


class SecretScreen:
    def __init__(self, patterns: Sequence[str] = (), *, enabled: bool = True) -> None:
        self._patterns = [re.compile(pattern, re.IGNORECASE) for pattern in patterns]
        self.enabled = enabled

    def find(self, text: str) -> str | None:
        """What kind of secret the text holds, if any."""
        if kind := _known_secret(text):
            return kind
        for pattern in self._patterns:
            if pattern.search(text):
                return "a match for security.secretPatterns"
        return None

    def may_hold(self, data: bytes) -> bool:
        """False only if the bytes, as text or as JSON, certainly hold no secret."""
        has_label = next(secret_labels.label_starts(data), None) is not None
        return bool(self._patterns) or has_label or _has_shape_hint(data)

    def findings(self, values: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
        """Each field that holds a secret, with the secret's kind."""
        if not self.may_hold(codec.compact(values)):
            return
        for field, value in values.items():
            if field.startswith((TAG, EXTRA)) and (kind := self.find(field.partition(":")[2])):
                yield "tags" if field.startswith(TAG) else "A field name", kind
            elif value and field not in _CLOSED:
                in_a_text = next(filter(None, map(self.find, texts_in(value))), None)
                if kind := in_a_text or _labelled_in_json(field, value):
                    yield label(field), kind

    def check(self, values: Mapping[str, Any], encoded: bytes | None = None) -> None:
        """`encoded` is JSON that holds all the values, if the caller has some at hand."""
        if self.enabled and (encoded is None or self.may_hold(encoded)):
            for field, kind in self.findings(values):
                raise _refusal(field, kind)

    def check_id(self, value: str | None, field: str = "id") -> None:
        """An id outlives even `erase`. Configured patterns are left out: a random id may match one."""
        if self.enabled and value and len(value) > _ID_LENGTH and (kind := _known_secret(value)):
            raise _refusal(field, kind)
