"""The cards as a projection. Only a store whose hooks are in use has them, or pays for the import of their code."""

import os
from collections.abc import Iterator, Sequence
from contextlib import closing
from typing import TYPE_CHECKING

from knowlvcs.errors import KnowlError, StorageError
from knowlvcs.objects.tree import EMPTY_TREE
from knowlvcs.projections import indexes
from knowlvcs.projections.findings import Finding, drift_between, drift_finding
from knowlvcs.projections.interface import VACUUMED, Rebuilt, States
from knowlvcs.store.local.hook_files import CARDS_FILE
from knowlvcs.store.local.sqlite_files import FAILURES
from knowlvcs.store.project import Project
from knowlvcs.store.registry import DERIVED, Entry
from knowlvcs.store.view import View

if TYPE_CHECKING:
    from knowlvcs.projections.cards.table import Cards


def _kind() -> "type[Cards]":
    from knowlvcs.projections.cards.table import Cards

    return Cards


def _exists(project: Project) -> bool:
    return os.path.exists(f"{project.folder}/{CARDS_FILE}")


class HookCards:
    name, is_database = "hook cards", True
    files: Sequence[Entry] = (
        Entry("hooks.db*", "The items as hooks give them", "projections", DERIVED, VACUUMED),
    )

    def catch_up(self, project: Project, changed: int) -> None:
        try:
            if _exists(project):
                from knowlvcs.projections.cards.following import bring_up

                bring_up(project)
        except (KnowlError, OSError, *FAILURES) as error:
            project.host.warn(f"Could not update what the hooks give: {error}")

    def rebuild(self, project: Project, view: View, states: States, *, is_whole: bool) -> Rebuilt:
        def fill(cards: "Cards") -> None:
            for number, state in states.items():
                cards.apply(state.changes_since(EMPTY_TREE), number, state.objects)
            indexes.mark_current(cards, view)

        if _exists(project):
            indexes.afresh(project, _kind(), fill)
        return Rebuilt()

    def check(self, project: Project, view: View) -> Iterator[Finding]:
        if _exists(project):
            expected = indexes.expected_contents(project, view, _kind())
            with closing(indexes.current_copy(project, view, _kind())) as held:
                yield drift_finding(self.name, drift_between(expected, held.contents()))

    def scrub(self, project: Project) -> None:
        def clear(cards: "Cards") -> bool:
            indexes.catch_up(project, cards)
            return cards.scrub()

        if _exists(project) and not _kind().use(project.host, project.folder, clear):
            raise StorageError(f"{CARDS_FILE} cannot be cleared.", "Close any program that is reading it.")
