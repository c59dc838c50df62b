"""The memory as short Markdown, within a number of characters: all of it, or what is recent."""

from itertools import islice, zip_longest

from msgspec import Struct

from knowlvcs.app import reading
from knowlvcs.app.past.log import LogEntry, Selection, log
from knowlvcs.app.reading import Filter, Listed
from knowlvcs.app.terms import Project

# The categories that restrict an agent's work come first.
_HEADINGS = {
    "constraint": "Constraints",
    "goal": "Goals",
    "decision": "Decisions",
    "architecture": "Architecture",
    "state": "State",
    "fact": "Facts",
    "skill": "Skills",
}
_TITLE_CHARS, _CONTENT_CHARS = 100, 240
_SHORTEST_LINE = 12


class _Section(Struct, frozen=True):
    """A heading and its lines. `total` also counts the lines that were never loaded."""

    heading: str
    lines: list[str]
    total: int


def _brief(text: str, limit: int) -> str:
    line = " ".join(text[: 4 * limit].split())
    line = line if line.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in line)
    return line if len(line) <= limit and len(text) <= 4 * limit else line[:limit] + "… [cut]"


def _item_line(listed: Listed, *, with_category: bool) -> str:
    item = listed.item
    marks = [item.category] * with_category + [item.freshness] * (item.freshness != "fresh")
    marks += sorted({f"its cited code is {one.state}" for one in item.citations if not one.holds})
    marks += ["pending review"] * item.pending
    about = ", ".join(
        [_brief(item.id, 200), *marks, *["local"] * listed.local, *["in conflict"] * bool(item.conflicted)]
    )
    return f"- {_brief(item.title, _TITLE_CHARS)} ({about}): {_brief(item.content, _CONTENT_CHARS)}\n"


def _commit_line(entry: LogEntry) -> str:
    what = entry.operation
    for change in (entry.changes or ())[:1]:
        what += f": {change.action} {change.title or change.id}"
    more = f" and {entry.total - 1:,} more" if entry.total > 1 else ""
    who = " through ".join(filter(None, (entry.author, entry.client)))
    by = f", by {_brief(who, _TITLE_CHARS)}" if who else ""
    return f"- {entry.id[:12]} {entry.time[:16]} {_brief(what, _TITLE_CHARS + 30)}{more}{by}\n"


def _packed(sections: list[_Section], max_chars: int) -> str:
    """Fit the sections into `max_chars`. They add lines in turn, so that a long one does not crowd out the rest."""
    total = sum(section.total for section in sections)

    def ending(left_out: int) -> str:
        return f"\nCut: {left_out:,} of {total:,} left out. Raise maxChars, or use knowl_query.\n"

    def within(room: int) -> tuple[str, int]:
        shown = [""] * len(sections)
        full, count = set(), 0
        for lines in zip_longest(*(section.lines for section in sections)):
            for at, line in enumerate(lines):
                if line is None or at in full:
                    continue
                added = line if shown[at] else f"\n## {sections[at].heading}\n{line}"
                if len(added) > room:
                    full.add(at)
                else:
                    shown[at], room, count = shown[at] + added, room - len(added), count + 1
        return "".join(shown), count

    text, count = within(max_chars)
    if count < total:
        text, count = within(max_chars - len(ending(total)))
        text += ending(total - count)
    return text.lstrip("\n") or "Nothing is recorded yet.\n"


def state(project: Project, max_chars: int) -> str:
    """Active items by category, the most recently updated first."""
    active, sections = reading.count_active(project), []
    for category, heading in _HEADINGS.items():
        found = reading.list_items(project, Filter(category), max_chars // _SHORTEST_LINE)
        sections.append(
            _Section(heading, [_item_line(listed, with_category=False) for listed in found], active[category])
        )
    return _packed(sections, max_chars)


def recent(project: Project, item_limit: int, commit_limit: int, max_chars: int) -> str:
    most = max_chars // _SHORTEST_LINE
    found = reading.list_items(project, Filter(), min(item_limit, most))
    items = [_item_line(listed, with_category=True) for listed in found]
    commits = list(map(_commit_line, islice(log(project, Selection()), min(commit_limit, most))))
    sections = [
        _Section("Recent items", items, len(items)),
        _Section("Recent commits", commits, len(commits)),
    ]
    return _packed(sections, max_chars)
