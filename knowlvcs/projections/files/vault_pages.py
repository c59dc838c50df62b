"""The text of the vault's pages. A line that links to an item holds nothing of any other item."""

import re
from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal
from itertools import groupby
from urllib.parse import quote

from knowlvcs.knowledge.evidence import Evidence
from knowlvcs.knowledge.item import Item
from knowlvcs.objects import codec
from knowlvcs.projections.files.markdown import (
    code,
    code_block,
    literal,
    one_line,
    prose,
    prose_line,
    yaml_text,
)
from knowlvcs.projections.files.vault_catalog import Entry
from knowlvcs.projections.files.vault_names import INDEX, part_path

_CATEGORIES = {
    "constraint": "Constraints",
    "decision": "Decisions",
    "architecture": "Architecture",
    "goal": "Goals",
    "fact": "Facts",
    "state": "State",
    "skill": "Skills",
}
_RELATIONSHIPS = {
    "supports": "Supported by",
    "contradicts": "Contradicted by",
    "derived_from": "Derived from",
}
_HEADING_LIMIT = 300


def _link(entry: Entry, folder: str) -> str:
    target = entry.path.partition("/")[2] if entry.category == folder else f"../{entry.path}"
    return f"[{literal(entry.label)}]({target})"


def _locator(locator: str, to_root: str | None) -> str:
    """A web address links to itself, and a file to its place in the project, if `to_root` leads there."""
    shown = code(locator)
    if one_line(locator) != locator or re.search("[`<>]", locator):
        return shown
    if re.fullmatch(r"https?://\S+", locator):
        return f"[{shown}]({quote(locator, safe='/:?#@=&%+,;')})"
    path, _, _ = locator.replace("\\", "/").removeprefix("./").partition("::")
    place = re.fullmatch(r"([^:*?#]+?)/?(?:(?::|#L)(\d+)(?:[-:]L?\d+)?)?", path)
    if not (to_root and place) or {"", ".", "..", "~"} & set(place[1].split("/")):
        return shown
    return f"[{shown}]({to_root}/{quote(place[1])}{f'#L{place[2]}' if place[2] else ''})"


def _front_matter(item: Item, predecessors: Sequence[Entry]) -> Iterator[str]:
    fields: dict[str, str | list[str] | None] = {
        "id": item.id,
        "title": item.title,
        "aliases": [one_line(item.title, _HEADING_LIMIT)],
        "category": item.category,
        "status": item.status,
        "freshness": item.freshness,
        "tags": item.tags,
        "provenance": item.provenance,
        "source": item.source,
        "sourceCommit": item.source_commit,
        "conflictKey": item.conflict_key,
        "supersededById": item.superseded_by_id,
        "supersedes": [entry.item_id for entry in predecessors],
    }
    yield "---"
    for name, value in fields.items():
        if value and isinstance(value, str):
            yield f"{name}: {yaml_text(value)}"
        elif value:
            yield f"{name}:"
            yield from (f"  - {yaml_text(member)}" for member in value)
    # Never with an exponent, since YAML 1.1 reads 1e-07 as text.
    yield f"confidence: {Decimal(repr(abs(item.confidence))):f}".removesuffix(".0")
    yield f"createdAt: {yaml_text(item.created_at)}"
    yield f"updatedAt: {yaml_text(item.updated_at)}"
    yield "---"


def _standing(item: Item, successor: Entry | None) -> Iterator[str]:
    status = item.status.capitalize()
    if item.superseded_by_id:
        by = _link(successor, item.category) if successor else "an item that is not in this vault"
        lead = "" if item.status == "superseded" else f"**{status}.** "
        yield f"> {lead}**Superseded** by {by}."
    elif item.status != "active":
        yield f"> **{status}.**"
    elif item.freshness != "fresh":
        yield "> **Stale.**" if item.freshness == "stale" else "> **Needs review.**"


def _evidence(relationship: str, evidence: Evidence, to_root: str | None) -> str:
    where = _locator(evidence.locator, to_root if evidence.type in ("file", "test") else None)
    line = f"- {_RELATIONSHIPS[relationship]} {evidence.type} {where}, seen {evidence.observed_at[:10]}"
    if not evidence.excerpt:
        return line
    return "\n".join([line, *(f"  {row}" if row else "" for row in code_block(evidence.excerpt).split("\n"))])


def _member(value: object) -> str:
    """One line of a list. It may not open a block of its own, whose text would be read otherwise."""
    text = value if isinstance(value, str) else codec.to_text(codec.canonical(value))
    return prose_line(one_line(text))


def item_page(
    item: Item,
    evidence: Sequence[tuple[str, Evidence]],
    successor: Entry | None,
    predecessors: Sequence[Entry],
    to_root: str | None,
) -> str:
    """`to_root` is the relative path from the page to the project's root, if the vault is in the project."""
    steps = item.extra.get("steps") or []
    steps = [
        step.get("instruction", step) if isinstance(step, dict) else step
        for step in (steps if isinstance(steps, list) else [steps])
    ]
    shown = {found.locator for _, found in evidence}
    sections = {
        "Reasoning": [prose(item.reasoning)] if item.reasoning and item.reasoning.strip() else [],
        "Steps": [f"{number}. {_member(step)}" for number, step in enumerate(steps, 1)],
        "Alternatives": [f"- {_member(text)}" for text in item.alternatives or ()],
        "Supersedes": [f"- {_link(entry, item.category)}" for entry in predecessors],
        "Evidence": [_evidence(*link, to_root) for link in evidence],
        "Affected paths": [f"- {_locator(p, to_root)}" for p in item.affected_paths or () if p not in shown],
    }
    blocks = [
        "\n".join(_front_matter(item, predecessors)),
        f"# {literal(item.title, _HEADING_LIMIT)}",
        *_standing(item, successor),
        prose(item.content),
        *(f"## {name}\n\n" + "\n".join(lines) for name, lines in sections.items() if lines),
        f"Index: [{_CATEGORIES[item.category]}]({INDEX})",
    ]
    return "\n\n".join(blocks) + "\n"


def _listing(entries: Sequence[Entry]) -> Iterator[str]:
    for active, group in groupby(entries, lambda entry: entry.status == "active"):
        yield "## Active" if active else "## Retired"
        yield "\n".join(f"- {_link(e, e.category)}{'' if active else f' ({e.status})'}" for e in group)


def index_page(category: str, entries: Sequence[Entry], part_starts: Sequence[Entry]) -> str:
    blocks = [f"# {_CATEGORIES[category]}", *_listing(entries)]
    if part_starts:
        links = (
            f"- [{'From' if start.status == 'active' else 'Retired, from'} “{literal(start.label)}”]"
            f"({part_path(start.path).partition('/')[2]})"
            for start in part_starts
        )
        blocks += ["## Continued", "\n".join(links)]
    return "\n\n".join(blocks) + "\n"


def part_page(category: str, entries: Sequence[Entry]) -> str:
    name = _CATEGORIES[category]
    return "\n\n".join([f"# {name}, continued", *_listing(entries), f"Index: [{name}]({INDEX})"]) + "\n"


def home_page(tally: Mapping[tuple[str, bool], int]) -> str:
    rows = [
        f"| [{name}]({category}/{INDEX}) | {tally.get((category, True), 0):,} | {tally.get((category, False), 0):,} |"
        for category, name in _CATEGORIES.items()
        if (category, True) in tally or (category, False) in tally
    ]
    table = (
        ["| Category | Active | Retired |", "|---|--:|--:|", *rows] if rows else ["Nothing is stored yet."]
    )
    about = "knowl writes these pages from the project's memory. To change one, edit it and run `knowl import PAGE`."
    return "\n".join(["# Project memory", "", about, "", *table, ""])
