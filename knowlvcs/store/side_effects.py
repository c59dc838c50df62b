"""Warnings about what a write did beyond the change that was asked for."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any

from knowlvcs.knowledge.fields import EXISTS, PACKAGE, label
from knowlvcs.knowledge.keys import ITEMS, name_in
from knowlvcs.knowledge.record import Record
from knowlvcs.objects import codec
from knowlvcs.objects.envelope import short
from knowlvcs.store.indexes import with_index
from knowlvcs.store.project import Project
from knowlvcs.store.timeline import writers

_LISTED = 10
_EXCERPT = 80

# The losing writes of one key that a write has replaced, from field and stamp to value.
Rivals = dict[tuple[str, str], Any]


def dropped_rivals(before: Record, after: Record) -> Rivals:
    """A writer sees the current value of a field in conflict, but perhaps not the others."""
    return {
        (field, stamp): value
        for field in before.conflicts()
        for stamp, value in before.losers[field].items()
        if value != before.values[field] and value not in after.writes(field).values()
    }


def _in_words(field: str, value: Any) -> str:
    if field == EXISTS:
        return "decision to keep it" if value else "deletion of it"
    if field == PACKAGE:
        return "version of the skill"
    text = value if isinstance(value, str) else codec.compact(value).decode()
    return f"{label(field)} {text[:_EXCERPT] + '…' * (len(text) > _EXCERPT)!r}"


def about_rivals(project: Project, dropped: Sequence[tuple[str, Rivals]]) -> Iterator[str]:
    with project.read() as views:
        for key, rivals in dropped[:_LISTED]:
            name = key.removeprefix(ITEMS)
            for (field, stamp), (commit, _) in writers(project, views.shared, key, set(rivals)).items():
                value = rivals[field, stamp]
                whose = f"{commit.author}'s" if commit and commit.author else "the other"
                way_back = f"restore {name} --at {short(commit.id)}" if commit else f"log --item {name}"
                yield (
                    f"This ended a conflict in {name_in(key)}, and dropped {whose} {_in_words(field, value)}. "
                    f"To get that back, use `knowl {f'forget {name}' if (field, value) == (EXISTS, False) else way_back}`."
                )
    if (more := len(dropped) - _LISTED) > 0:
        yield f"This also ended the conflicts of {more:,} more, whose other values stay in `knowl log`."


def about_orphans(project: Project, deleted: Collection[str]) -> Iterator[str]:
    """Items that stay retired in favour of one that is now deleted, so that neither is active."""
    orphans = [pair for pair in with_index(project, lambda index: index.orphans()) if pair[1] in deleted]
    with project.read() as views:
        for item_id, successor in orphans[:_LISTED]:
            if located := views.exact(item_id):
                yield (
                    f"{item_id} ({located.record.values['title'][:_EXCERPT]}) stays retired, though {successor}, "
                    f"which replaced it, is gone. To make it active, use `knowl update {item_id} --status active`."
                )
    if (more := len(orphans) - _LISTED) > 0:
        yield f"So do {more:,} more, which `knowl audit` lists."
