"""Setting one table of a TOML file, so that its layout and comments stay."""

from collections.abc import Iterator
from typing import Any

import tomlkit
from tomlkit.items import Comment, Item, Table, Whitespace

from knowlvcs.results import Json


def _remarks(table: object) -> Iterator[Item]:
    """A table's comments and blank lines. They must be kept, since tomlkit includes those above the next table."""
    for _, item in table.value.body if isinstance(table, Table) else ():
        yield from (item,) if isinstance(item, Comment | Whitespace) else _remarks(item)


def with_table(text: str, section: str, name: str, values: Json, *, afresh: bool) -> str:
    """Set values in a table, which keeps its other keys unless `afresh`. Bad TOML raises ValueError."""
    document: Any = tomlkit.parse(text)
    dotted = any(key and key.key == section and key.is_dotted() for key, _ in document.body)
    tables = document.setdefault(section, tomlkit.table(is_super_table=True))
    if not afresh:
        for key, value in values.items():
            held = tables[name].get(key)
            if isinstance(held, list) and value[: len(held)] == held:
                held.extend(value[len(held) :])
            else:
                tables[name][key] = value
    elif dotted:  # A header among dotted keys would take in the keys that follow it.
        tables[name] = tomlkit.inline_table()
        tables[name].update(values)
    else:
        remarks = list(_remarks(tables.get(name)))
        tables[name] = values
        for remark in remarks:
            tables[name].add(remark)
    written = tomlkit.dumps(document)
    only_crlf = 0 < text.count("\r\n") == text.count("\n")
    return written.replace("\r\n", "\n").replace("\n", "\r\n") if only_crlf else written
