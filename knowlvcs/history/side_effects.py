"""Warnings about what a write did beyond the change that was asked for."""

from collections.abc import Collection, Iterator, Mapping
from itertools import islice
from typing import Any

from knowlvcs.hints import Message, Option, action
from knowlvcs.history.timeline import writers
from knowlvcs.knowledge.edits import Rivals
from knowlvcs.knowledge.fields import EXISTS, PACKAGE, label
from knowlvcs.knowledge.keys import ITEMS, name_in
from knowlvcs.objects import codec
from knowlvcs.objects.envelope import short
from knowlvcs.projections.indexes import with_index
from knowlvcs.store.project import Project

_LISTED = 10
_EXCERPT = 80


def _in_words(field: str, value: Any) -> str:
    if field == EXISTS:
        return "decision to keep it" if value else "deletion of it"
    if field == PACKAGE:
        return "version of the skill"
    text = value if isinstance(value, str) else codec.compact(value).decode()
    return f"{label(field)} {text[:_EXCERPT] + '…' * (len(text) > _EXCERPT)!r}"


def about_rivals(project: Project, dropped: Mapping[str, Rivals]) -> Iterator[str]:
    if not dropped:
        return
    with project.read() as view:
        for key, rivals in islice(dropped.items(), _LISTED):
            name = key.removeprefix(ITEMS)
            for (field, stamp), (commit, _) in writers(project, view.shared, key, set(rivals)).items():
                value = rivals[field, stamp]
                whose = f"{commit.author}'s" if commit and commit.author else "the other"
                shown = action("show", name, Option("at", short(commit.id))) if commit else None
                yield Message(
                    f"This ended a conflict in {name_in(key)}, and dropped {whose} {_in_words(field, value)}. ",
                    "To get that back, run ",
                    action("undo"),
                    *((". To read it, use ", shown) if shown and field not in (EXISTS, PACKAGE) else ()),
                    ".",
                )
    if (more := len(dropped) - _LISTED) > 0:
        yield f"This also ended the conflicts of {more:,} more, whose other values stay in `knowl log`."


def about_orphans(project: Project, deleted: Collection[str]) -> Iterator[str]:
    """Items that stay retired in favour of one that is now deleted, so that neither is active."""
    if not deleted:
        return
    orphans = [pair for pair in with_index(project, lambda index: index.orphans()) if pair[1] in deleted]
    with project.read() as view:
        for item_id, successor in orphans[:_LISTED]:
            if located := view.exact(item_id):
                yield Message(
                    f"{item_id} ({located.record.values['title'][:_EXCERPT]}) stays retired, though {successor}, ",
                    "which replaced it, is gone. To make it active, use ",
                    action("update", item_id, Option("status", "active")),
                    ".",
                )
    if (more := len(orphans) - _LISTED) > 0:
        yield f"So do {more:,} more, which `knowl audit` lists."
