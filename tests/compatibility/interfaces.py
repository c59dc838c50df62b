"""Everything that a program can call, as data, and what in it would break a program.

At a release, `python -m tests.compatibility.interfaces` pins what was added.
"""

import inspect
import json
import sys
import types
import typing
from pathlib import Path

from typer.main import get_command

import knowlvcs
from knowlvcs.agents.mcp.toolbox import RESOURCES, TOOLS
from knowlvcs.cli.main import app
from knowlvcs.store.settings.config import SETTINGS

PINS = Path(__file__).parent.parent / "data" / "interfaces.json"

# Each kind of limit, and whether a new one allows all that the old one did. None is no limit.
_LIMITS = {
    "types": lambda old, new: set(old) <= set(new),
    "enum": lambda old, new: set(old) <= set(new),
    "items": lambda old, new: not list(_narrowed(old, new)),
    **dict.fromkeys(("minimum", "minLength", "minItems"), lambda old, new: new <= old),
    **dict.fromkeys(("maximum", "maxLength", "maxItems"), lambda old, new: new >= old),
}
# What callers rely on, once it is there.
_KEPT = ("position", "default", "repeats")


def _members(hint):
    """A type as the members of a union, spelled the same in every Python."""
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if origin in (typing.Union, types.UnionType):
        return sorted(member for argument in arguments for member in _members(argument))
    if origin is typing.Literal:
        return sorted(map(repr, arguments))
    if isinstance(hint, list):
        return [f"({', '.join('|'.join(_members(member)) for member in hint)})"]
    if origin:
        return [f"{origin.__name__}[{', '.join('|'.join(_members(argument)) for argument in arguments)}]"]
    hint = getattr(hint, "__supertype__", hint)
    return ["None" if hint in (None, type(None)) else getattr(hint, "__name__", None) or hint._name]


def _plain(default):
    return {"default": default} if isinstance(default, str | int | float) else {}


def _function(function, hints):
    takes = {}
    for at, (name, given) in enumerate(inspect.signature(function).parameters.items()):
        if given.kind is given.VAR_KEYWORD:
            [fields] = typing.get_args(hints[name])
            for field, hint in typing.get_type_hints(fields).items():
                takes[field] = {"types": _members(hint), "required": field in fields.__required_keys__}
        elif name != "self":
            takes[name] = {"types": _members(hints[name]), "required": given.default is given.empty}
            takes[name] |= _plain(given.default) | (
                {} if given.kind is given.KEYWORD_ONLY else {"position": at}
            )
    return {"takes": takes, "gives": _members(hints.get("return"))}


def _python():
    for name in knowlvcs.__all__:
        exported = getattr(knowlvcs, name)
        yield name, {"bases": [base.__name__ for base in exported.__mro__ if issubclass(base, Exception)]}
    item, memory = knowlvcs.Item, knowlvcs.Memory
    for name, hint in typing.get_type_hints(item).items():
        yield f"Item.{name}", {"gives": _members(hint)}
    for name in vars(knowlvcs.KnowlError("cause")):
        yield f"KnowlError.{name}", {}
    yield "Host()", _function(knowlvcs.Host, typing.get_type_hints(knowlvcs.Host))
    yield "Item.to_json()", _function(item.to_json, typing.get_type_hints(item.to_json))
    for name in dir(memory):
        if name in ("__init__", "__enter__") or not name.startswith("_"):
            method = getattr(memory, name)
            yield f"Memory.{name}()", _function(method, typing.get_type_hints(method))


def _commands(command, words):
    takes, position = {}, 0
    for given in command.params:
        kind, is_option = given.type, given.param_type_name == "option"
        about = {
            "types": ["flag" if is_option and given.is_flag else kind.name.removesuffix(" range")],
            "required": given.required,
            "enum": list(getattr(kind, "choices", ())) or None,
            "minimum": getattr(kind, "min", None),
            "maximum": getattr(kind, "max", None),
            "repeats": given.multiple or given.nargs == -1 or None,
            **_plain(given.default),
        }
        position += not is_option
        for spelling in [*given.opts, *given.secondary_opts] if is_option else [f"argument {position}"]:
            takes[spelling] = {name: value for name, value in about.items() if value is not None}
    yield " ".join(words), {"takes": takes}
    for name in command.list_commands(None) if hasattr(command, "list_commands") else ():
        yield from _commands(command.get_command(None, name), [*words, name])


def _schema(schema):
    about = {name: value for name, value in schema.items() if name not in ("type", "description")}
    assert about.keys() <= {*_LIMITS, *_KEPT}, "This keyword needs a rule."
    kinds = {"number": ["integer", "number"]}.get(schema["type"], [schema["type"]])
    return about | {"types": kinds} | ({"items": _schema(schema["items"])} if "items" in schema else {})


def _mcp():
    for name, tool in TOOLS.items():
        schema = tool.schema()
        takes = {
            argument: _schema(about) | {"required": argument in schema.get("required", ())}
            for argument, about in schema["properties"].items()
        }
        yield f"tool {name}", {"takes": takes}
    for uri in RESOURCES:
        yield f"resource {uri}", {}


def current():
    settings = {
        f"config {key}": {"takes": {"value": {"types": [known.kind.__name__], "required": True}}}
        for key, known in SETTINGS.items()
    }
    return dict([*_python(), *_commands(get_command(app), ["knowl"]), *settings.items(), *_mcp()])


def _narrowed(old, new):
    for limit, allows in _LIMITS.items():
        if limit in new and (limit not in old or not allows(old[limit], new[limit])):
            yield limit
    yield from (name for name in _KEPT if name in old and old[name] != new.get(name))
    if new.get("required") and not old.get("required"):
        yield "required"


def breaks(pinned, now):
    for name, old in pinned.items():
        if (new := now.get(name)) is None:
            yield f"{name} is gone"
            continue
        if not set(old.get("bases", ())) <= set(new.get("bases", ())):
            yield f"{name} lost a base"
        if not set(new.get("gives", ())) <= set(old.get("gives", ())):
            yield f"{name} gives another type"
        took, takes = old.get("takes", {}), new.get("takes", {})
        for argument in took | takes:
            if argument not in takes:
                yield f"{name}: {argument} is gone"
            elif argument in took:
                for what in _narrowed(took[argument], takes[argument]):
                    yield f"{name}: {argument} changed in {what}"
            elif takes[argument]["required"]:
                yield f"{name}: {argument} is new and required"


def pinned():
    return json.loads(PINS.read_bytes())


if __name__ == "__main__":
    if found := list(breaks(pinned(), current())):
        sys.exit("\n".join(found))
    lines = (f"{json.dumps(name)}: {json.dumps(about)}" for name, about in current().items())
    PINS.write_bytes(("{\n" + ",\n".join(lines) + "\n}\n").encode())
