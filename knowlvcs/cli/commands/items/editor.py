"""edit: an item as a small document in the user's editor."""

import os
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from knowlvcs.app import items, reading
from knowlvcs.app.terms import Item, Project, codec
from knowlvcs.cli.commands.items.writing import outcome_output
from knowlvcs.cli.invocation import Output
from knowlvcs.cli.options import AllowSecret, ItemArgument
from knowlvcs.errors import InvalidInputError, KnowlError
from knowlvcs.results import Json
from knowlvcs.unicode import decode_text

T = TypeVar("T")

_TEXTS = ("title", "category", "status", "freshness", "reasoning", "source")
_OTHERS = ("confidence", "tags", "affectedPaths", "alternatives")
_DIVIDER = "---"


def _spell(name: str, value: Any) -> str:
    """A field's value in the document: plain text if that would parse back unchanged, and otherwise JSON."""
    if name in _TEXTS and (not value or (value.isprintable() and value == value.strip() and value[0] != '"')):
        return value or ""
    return codec.compact([] if value is None else value).decode()


def _document(item: Json) -> bytes:
    header = "".join(f"{name}: {_spell(name, item[name])}\n" for name in (*_TEXTS, *_OTHERS))
    return f"{header}{_DIVIDER}\n{item['content']}\n".encode(errors="backslashreplace")


def _text_of(document: bytes) -> str:
    try:
        return decode_text(document).replace("\r\n", "\n")
    except UnicodeDecodeError:
        raise InvalidInputError("The edited file is not UTF-8 text.") from None


def _parse(document: bytes) -> Json:
    header, divider, content = f"\n{_text_of(document)}".partition(f"\n{_DIVIDER}\n")
    if not divider:
        raise InvalidInputError(
            f"The edited file has no `{_DIVIDER}` line between the fields and the content."
        )
    given: Json = {"content": content.removesuffix("\n")}
    for number, line in enumerate(header.split("\n")):
        name, _, value = (part.strip() for part in line.partition(":"))
        if name in _TEXTS and not value.startswith('"'):
            given[name] = value or None
        elif name in (*_TEXTS, *_OTHERS):
            try:
                given[name] = codec.decode(value.encode() or b"null")
            except ValueError:
                raise InvalidInputError(
                    f'Line {number}: {name} must be JSON, such as 0.5 or ["a", "b"].'
                ) from None
        elif line.strip():
            raise InvalidInputError(f"Line {number} of the edited file does not start with a field's name.")
    return given


def _run_editor(path: Path) -> None:
    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR")
    if not editor and not sys.stdin.isatty():
        raise InvalidInputError(
            "There is no terminal, and EDITOR is not set.", "Set it, or use `knowl update`."
        )
    editor = editor or ("notepad" if os.name == "nt" else "vi")
    argument = f'"{path}"' if os.name == "nt" else shlex.quote(str(path))
    if code := subprocess.call(f"{editor} {argument}", shell=True):
        raise KnowlError(f"The editor ({editor}) exited with status {code}.", "Nothing was changed.")


def in_editor(original: bytes, save: Callable[[bytes], T]) -> T:
    """Let the user edit a document, and `save` it. If that is refused, their text is kept in a file."""
    descriptor, name = tempfile.mkstemp(prefix="knowl-", suffix=".md")
    with os.fdopen(descriptor, "wb") as file:
        file.write(original)
    path = Path(name)
    try:
        _run_editor(path)
        edited = path.read_bytes()
    except BaseException:
        path.unlink(missing_ok=True)
        raise
    try:
        saved = save(edited)
    except KnowlError as error:
        raise KnowlError(error.cause, f"{error.hint} Your text is kept in {path}.".strip()) from None
    path.unlink()
    return saved


def edit_fields(item: Item, save: Callable[[Json], T]) -> T:
    """`save` gets only the fields that were edited, so a change made meanwhile to another one stays."""
    original = _document(item.to_json())
    before = _parse(original)
    return in_editor(
        original,
        lambda edited: save({name: value for name, value in _parse(edited).items() if value != before[name]}),
    )


def edit_text(text: str, save: Callable[[str], T]) -> T:
    original = f"{text}\n".encode(errors="backslashreplace")
    return in_editor(original, lambda edited: save(_text_of(edited).removesuffix("\n")))


def edit(project: Project, item_id: ItemArgument, allow_secret: AllowSecret = False) -> Output:
    """Change an item in $EDITOR.

    Example: knowl edit 4aa5
    """
    item = reading.get_item(project, item_id).listed.item
    save = partial(items.update, project, item.id, seen=item, operation="edit", allow_secret=allow_secret)
    return outcome_output(edit_fields(item, save), "Updated")
