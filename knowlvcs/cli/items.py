"""How items, their evidence and their changes look as text."""

from collections.abc import Iterator
from typing import Any

from knowlvcs.cli.terminal import fit, paint, safe, safe_lines, size, when
from knowlvcs.knowledge.evidence import Evidence
from knowlvcs.knowledge.item import Item
from knowlvcs.knowledge.skill import SkillFile
from knowlvcs.objects import codec
from knowlvcs.store.reading import Detail
from knowlvcs.store.scope import Listed

_ACTION_COLOURS = {
    "stored": "green",
    "restored": "green",
    "forgot": "red",
    "purged": "red",
    "erased": "red",
    "retired": "magenta",
}


def spelled(value: Any) -> str:
    """Any field's value as text, not yet made safe."""
    if isinstance(value, str):
        return value
    if isinstance(value, list) and all(isinstance(member, str) for member in value):
        return ", ".join(value)
    return codec.compact(value).decode()


def named(item: Item) -> str:
    return f"{paint(safe(item.id), 'yellow')} {safe(item.title)}"


def who(write: dict[str, Any]) -> str:
    """The author of a commit, or of one write. A merge has none."""
    client = f" via {write['client']}" if write["client"] else ""
    return safe(f"{write['author']} on {write['machine']}{client}") if write["author"] else ""


def item_line(listed: Listed) -> str:
    item = listed.item
    notes = [note for note in (item.status, item.freshness) if note not in ("active", "fresh")]
    note = "".join(
        f" [{note}]"
        for note in notes + ["private"] * listed.private + ["in conflict"] * bool(item.conflicted)
    )
    title = fit(safe(item.title), len(item.id) + 16 + len(note))
    return f"{paint(safe(item.id), 'yellow')}  {paint(f'{item.category:<12}', 'cyan')}  {title}{paint(note, 'dim')}"


def change_line(change: dict[str, Any], used: int = 0, *, with_id: bool = True) -> str:
    """One entry of a commit's or a pull's `changes`."""
    action = change["action"]
    name = f"skill {change['id']}" if change["kind"] == "skill" else change["id"]
    name = safe(name) if with_id or not change["title"] else ""
    fields = f" ({', '.join(map(safe, change['fields']))})" if change["fields"] and with_id else ""
    title = fit(safe(change["title"] or ""), used + len(action) + len(name) + len(fields) + 2)
    parts = (paint(action, _ACTION_COLOURS.get(action, "cyan")), paint(name, "dim"), title)
    return " ".join(filter(None, parts)) + paint(fields, "dim")


def evidence_lines(links: list[tuple[str, Evidence]]) -> Iterator[str]:
    for relationship, evidence in links:
        yield f"{relationship:<12}  {evidence.type:<6}  {safe(evidence.locator)}"
        if evidence.excerpt:
            yield from (paint(f"    {line}", "dim") for line in safe_lines(evidence.excerpt))


def file_lines(files: list[SkillFile]) -> Iterator[str]:
    for file in files:
        text = file.text()
        yield paint(f"==> {safe(file.path)} <==", "bold")
        yield from [f"(binary, {size(len(file.data))})"] if text is None else safe_lines(text)


def detail_lines(detail: Detail) -> Iterator[str]:
    item = detail.listed.item
    yield paint(safe(item.title), "bold")
    facts = [
        item.category,
        item.status,
        item.freshness,
        f"confidence {item.confidence:g}",
        f"version {item.version}",
    ]
    yield f"{paint(safe(item.id), 'yellow')}  {', '.join(facts + ['private'] * detail.listed.private)}"
    yield ""
    yield from (f"    {line}".rstrip() for line in safe_lines(item.content))
    yield ""
    rows = {
        "Reasoning": item.reasoning,
        "Alternatives": "\n".join(item.alternatives or ()),
        "Tags": item.tags,
        "Paths": item.affected_paths,
        "Source": item.source,
        "Source commit": item.source_commit,
        "Provenance": item.provenance,
        "Conflict key": item.conflict_key and item.conflict_key + " (exclusive)" * item.conflict_exclusive,
        "Conflict scope": item.conflict_scope,
        "Superseded by": item.superseded_by_id,
        "Origin": item.origin_repo and f"{item.origin_repo} (visible to the {item.visibility})",
        **{f"+{name}": value for name, value in item.extra.items()},
        "Created": when(item.created_at) + " UTC",
        "Updated": when(item.updated_at) + " UTC",
    }
    for name, value in rows.items():
        for number, line in enumerate(safe_lines(spelled(value)) if value else ()):
            yield f"{paint(f'{safe(name) if number == 0 else chr(32):<14}', 'dim')} {line}"
    for number, line in enumerate(evidence_lines(detail.evidence)):
        yield f"{paint('Evidence      ', 'dim') if number == 0 else ' ' * 14} {line}"
    yield from conflict_lines(item)


def conflict_lines(item: Item) -> Iterator[str]:
    if item.conflicted:
        yield paint(f"In conflict: {safe(', '.join(item.conflicted))}. See `knowl conflicts`.", "red")
