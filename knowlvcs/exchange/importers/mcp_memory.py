"""The graph of the reference MCP memory server: a fact for each entity."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from msgspec import Struct, field

from knowlvcs.checkout.git import git_output
from knowlvcs.exchange.importers.interface import Draft, Reading, SourceFile, item_id
from knowlvcs.exchange.importers.parsing.json_lines import objects_in, opening_keys, typed

NAME = "mcp-memory"
TITLE = "MCP server memory"

_FILE_NAMES = ("memory.jsonl", "memory.json")
_SIGNS = ({"type", "entityType"}, {"type", "name", "observations"}, {"type", "relationType"})


class _Entity(Struct, rename="camel"):
    name: str
    entity_type: str = ""
    observations: list[str] = []


class _Relation(Struct, rename="camel"):
    origin: str = field(name="from")
    to: str
    relation_type: str


class _Node(Struct):
    """All that is said of one name. The name need not have an entity."""

    file: SourceFile
    line: int
    types: list[str] = []
    observations: list[str] = []
    relations: list[str] = []


def find(root: Path, files: Sequence[Path]) -> Iterable[Path]:
    return [path for path in files if path.name in _FILE_NAMES and claims(SourceFile(path, root))]


def claims(file: SourceFile) -> bool:
    return any(map(set(opening_keys(file.opening, one_line=True)).issuperset, _SIGNS))


def _is_personal(file: SourceFile) -> bool:
    """One file often serves all of a person's projects, so only one that goes with the code is the team's."""
    return not file.is_inside or git_output(file.root, "check-ignore", "--", file.name) is not None


def _gather(file: SourceFile, nodes: dict[str, _Node]) -> None:
    for line, record in objects_in(file):
        if record.get("type") == "entity":
            entity = typed(file, line, record, _Entity)
            node = nodes.setdefault(entity.name, _Node(file, line))
            node.types.append(entity.entity_type.strip())
            node.observations += entity.observations
        elif record.get("type") == "relation":
            relation = typed(file, line, record, _Relation)
            node = nodes.setdefault(relation.origin, _Node(file, line))
            node.relations.append(f"{relation.origin} {relation.relation_type} {relation.to}")
        else:
            raise file.error(line, "its `type` is neither `entity` nor `relation`")


def _draft(name: str, node: _Node, *, is_private: bool) -> Draft:
    lines = dict.fromkeys(text.strip() for text in node.observations + node.relations if text.strip())
    return Draft(
        # What a person knows of a name must never be taken for an edit of what the team knows of it.
        id=item_id(NAME, "personal", name) if is_private else item_id(NAME, name),
        file=node.file,
        line=node.line,
        category="fact",
        title=name,
        content="\n".join(f"- {text}" for text in lines) or name,
        tags=list(dict.fromkeys(filter(None, node.types))),
        is_private=is_private,
    )


def read(files: Sequence[SourceFile]) -> Reading:
    reading = Reading()
    graphs: dict[bool, dict[str, _Node]] = {False: {}, True: {}}
    for file in files:
        _gather(file, graphs[is_private := _is_personal(file)])
        if is_private:
            reading.notes.append(
                f"{file.name} is outside the project or ignored by git, and may describe you, so its items are "
                "private. `knowl share ID` shares one."
            )
    for is_private, nodes in graphs.items():
        reading.drafts += [_draft(name, node, is_private=is_private) for name, node in nodes.items()]
    return reading
