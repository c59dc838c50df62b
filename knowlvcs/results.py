"""What a use case returns: a typed, frozen value with one JSON form."""

from typing import Any, ClassVar

from msgspec import Struct, structs

# An object that was parsed from JSON, or is about to be printed as JSON.
Json = dict[str, Any]


class Result(Struct, frozen=True, rename="camel"):
    """In JSON, fields are in camelCase, and one that has a default is left out while it is None."""

    not_in_json: ClassVar[tuple[str, ...]] = ()

    def to_json(self) -> Json:
        required = len(self.__struct_fields__) - len(self.__struct_defaults__)
        return {
            name: to_json(value)
            for at, (name, value) in enumerate(
                zip(self.__struct_encode_fields__, structs.astuple(self), strict=True)
            )
            if (at < required or value is not None) and name not in self.not_in_json
        }


def to_json(value: Any) -> Any:
    if isinstance(value, str):
        return str(value)  # A Message becomes plain text.
    if isinstance(value, list | tuple):
        return [to_json(member) for member in value]
    if isinstance(value, dict):
        return {name: to_json(member) for name, member in value.items()}
    return value.to_json() if hasattr(value, "to_json") else value
