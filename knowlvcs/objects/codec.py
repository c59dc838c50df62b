"""JSON as JavaScript writes it, and its canonical form with sorted keys.

msgspec does the work. It cannot carry a lone surrogate, and it spells very small and very
large floats in its own way, so those two cases take a slower path with the same result.
Every float must come through `number` (as `decode` and `normalise` see to) before it is encoded.
"""

import math
import re
from collections.abc import Callable
from functools import cached_property
from typing import Any, Generic, TypeVar

import msgspec

T = TypeVar("T")

MAX_NESTING = 32


class _ExoticFloat(float):
    """A float that may need an exponent. msgspec refuses the subclass, which picks the slow path."""


def number(value: float | str) -> int | float:
    """The one representation of a JSON number with a fraction or an exponent."""
    value = float(value)
    if not math.isfinite(value):
        raise ValueError("a number is not finite")
    if value.is_integer() and abs(value) < 2**53:
        return int(value)
    return value if 1e-4 <= abs(value) < 1e15 else _ExoticFloat(value)


def normalise(value: Any, depth: int = 0) -> Any:
    """Return `value` as it would read back from JSON; ValueError if JSON cannot carry it."""
    if depth > MAX_NESTING:
        raise ValueError(f"it nests deeper than {MAX_NESTING} levels")
    if isinstance(value, str):
        return value if value.isascii() else _join_surrogate_pairs(value)
    if value is None or isinstance(value, int):
        return value
    if isinstance(value, float):
        return number(value)
    if isinstance(value, list | tuple):
        return [normalise(member, depth + 1) for member in value]
    if isinstance(value, dict) and all(isinstance(key, str) for key in value):
        return {normalise(key): normalise(member, depth + 1) for key, member in value.items()}
    raise ValueError(f"JSON cannot carry a {type(value).__name__}")


def _join_surrogate_pairs(text: str) -> str:
    return text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "surrogatepass")


def to_bytes(text: str) -> bytes:
    """UTF-8 that also carries lone surrogates."""
    return text.encode("utf-8", "surrogatepass")


def to_text(data: bytes) -> str:
    return data.decode("utf-8", "surrogatepass")


_sorted_encoder = msgspec.json.Encoder(order="deterministic")
_ordered_encoder = msgspec.json.Encoder()


def canonical(value: Any) -> bytes:
    """Compact JSON with the keys of every dict sorted by code point."""
    try:
        return _sorted_encoder.encode(value)
    except (TypeError, UnicodeEncodeError):
        return _spell(value, sort=True).encode()


def compact(value: Any) -> bytes:
    """Compact JSON with keys in the order given: what `JSON.stringify` writes."""
    try:
        return _ordered_encoder.encode(value)
    except (TypeError, UnicodeEncodeError):
        return _spell(value, sort=False).encode()


def _spell(value: Any, *, sort: bool) -> str:
    import json

    if isinstance(value, str):
        quoted = json.dumps(_join_surrogate_pairs(value), ensure_ascii=False)
        return re.sub("[\ud800-\udfff]", lambda lone: f"\\u{ord(lone[0]):04x}", quoted)
    if isinstance(value, float):
        return _spell_float(value)
    if isinstance(value, bytes):
        return _ordered_encoder.encode(value).decode()
    if isinstance(value, msgspec.Struct):
        return _spell(_unpack(value), sort=sort)
    if isinstance(value, list | tuple):
        return "[" + ",".join(_spell(member, sort=sort) for member in value) + "]"
    if isinstance(value, dict):
        keys = sorted(value) if sort else value
        pairs = (f"{_spell(key, sort=sort)}:{_spell(value[key], sort=sort)}" for key in keys)
        return "{" + ",".join(pairs) + "}"
    return json.dumps(value)


def _unpack(struct: msgspec.Struct) -> Any:
    """One level of a struct as msgspec would encode it."""
    config = struct.__struct_config__
    if config.array_like:
        return msgspec.structs.astuple(struct)
    fields = {}
    for field in msgspec.structs.fields(struct):
        value = getattr(struct, field.name)
        empty = field.default_factory in (dict, list) and not value
        if not (config.omit_defaults and (value is field.default or empty)):
            fields[field.encode_name] = value
    return fields


def _spell_float(value: float) -> str:
    """ECMAScript's Number::toString: an exponent only below 1e-6 and from 1e21."""
    from decimal import Decimal

    shortest = Decimal(float.__repr__(value)).normalize()
    if value == 0:
        return "0"
    return f"{shortest:f}" if 1e-6 <= abs(value) < 1e21 else f"{shortest:e}"


class Decoder(Generic[T]):
    """Reads JSON of one shape. Anything else is a ValueError."""

    def __init__(self, shape: type[T]) -> None:
        self._shape = shape

    @cached_property
    def _decode(self) -> Callable[[bytes], T]:
        """A command uses few of the shapes that it imports."""
        return msgspec.json.Decoder(self._shape, float_hook=number).decode

    def __call__(self, data: bytes) -> T:
        try:
            return self._decode(data)
        except RecursionError:
            raise ValueError("it nests too deeply") from None
        except msgspec.DecodeError as error:
            if b"\\ud" not in data.lower():
                raise ValueError(str(error)) from None
        return self._with_lone_surrogates(data)

    def _with_lone_surrogates(self, data: bytes) -> T:
        import json

        try:
            value = json.loads(data.decode(), parse_float=number, parse_constant=number)
            return msgspec.convert(value, self._shape)
        except (RecursionError, msgspec.DecodeError) as error:
            raise ValueError(str(error)) from None


decode: Decoder[Any] = Decoder(Any)
