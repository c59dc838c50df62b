"""Keeping the vault, the guidance block and the skill folders in step with the memory.

The vault's and the guidance block's code is imported late, since most projects have neither switched on.
"""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TypeVar

from msgspec import structs

from knowlvcs.errors import InvalidInputError
from knowlvcs.knowledge.state import State
from knowlvcs.locks import locked
from knowlvcs.projections.files import skill_folders
from knowlvcs.projections.files.placing import (
    CHECKOUTS_LOCK_FILE,
    GUIDANCE_DB,
    SAVED_EDITS_FOLDER,
    VAULT_DB,
    Notes,
    placed,
    refuse_links,
)
from knowlvcs.projections.files.worktrees import (
    Worktree,
    has_several,
    home,
    start_notes,
    worktree_at,
    written_worktrees,
)
from knowlvcs.projections.findings import REPAIR, WARNING, Drift, Finding, a_few, drift_finding
from knowlvcs.projections.interface import Rebuilt, States, for_each
from knowlvcs.store.local.sqlite_files import is_damaged, remove_database
from knowlvcs.store.project import Project
from knowlvcs.store.registry import DERIVED, LOCAL, Entry
from knowlvcs.store.view import View

N = TypeVar("N", bound=Notes)
Counts = dict[str, int]

_ZEROED = "The item's rows are zeroed."


def place_of(project: Project, key: str, worktree: Worktree | None = None) -> tuple[Worktree, Path | None]:
    """The worktree whose notes cover a setting's path, and that path. One outside them all is the main one's."""
    worktree = worktree or worktree_at(project, project.start)
    if not (given := project.config[key]):
        return worktree, None
    path = placed(project.root, project.folder, key, given)
    return (worktree, own) if (own := worktree.counterpart(path)) else (home(project), path)


def check_path(project: Project, key: str, given: object) -> None:
    """Refuse a value for `vault.path` or `guidance.path` that could not be followed. Other keys pass."""
    if key not in ("vault.path", "guidance.path") or not isinstance(given, str) or not given.strip():
        return
    worktree = worktree_at(project, project.start)
    path = placed(project.root, project.folder, key, given)
    path = worktree.counterpart(path) or path
    if key == "vault.path":
        refuse_links(worktree.root, path)
    if path.exists() and path.is_dir() != (key == "vault.path"):
        raise InvalidInputError(
            f"{key} must name a {'file' if path.is_dir() else 'folder'}, and {path} is not one.",
            "Move that away, or choose another path.",
        )


class FileProjection(ABC):
    """A projection of the shared memory into files. All of them are written under one lock."""

    name: str
    description: str
    files: Sequence[Entry]
    is_database = False

    @abstractmethod
    def is_due(self, project: Project, worktree: Worktree) -> bool:
        """Whether there may be work to do. It must be cheap, since every write asks."""

    @abstractmethod
    def write(self, project: Project, worktree: Worktree, state: State, *, afresh: bool) -> Counts:
        """Make the files match `state`. Call it under the lock."""

    def write_without_erased(self, project: Project, worktree: Worktree, state: State) -> Counts:
        """As `write`, and leave no erased text, whatever has been done to the files."""
        return self.write(project, worktree, state, afresh=True)

    @abstractmethod
    def drift(self, project: Project, state: State) -> Drift | None:
        """How the files differ from `state`, or None if the projection is switched off."""

    def written_in(self, project: Project) -> list[Worktree]:
        """The worktrees that may hold these files. Call it under the lock."""
        return []

    def shown_in(self, project: Project, worktree: Worktree) -> Project:
        """The project on the branch that a worktree's files show."""
        return project.on_main()

    def _follow(self, project: Project, worktree: Worktree) -> None:
        shown = self.shown_in(project, worktree)
        with shown.read() as view:
            self.write(project, worktree, view.shared.state, afresh=False)
            if all(map(view.txn.had, view.txn.borrowed)):
                return
        # The next catching up starts from the tree just written. Without a branch's merge, all is written again.
        with project.database.write() as txn:
            _ = shown.view(txn).shared
            txn.keep_borrowed()

    def catch_up(self, project: Project, changed: int = 0) -> None:
        try:
            worktree = worktree_at(project, project.start)
            if not self.is_due(project, worktree):
                return
            # The head is read under the lock, or a slow process could take the files backwards.
            with locked(project.folder / CHECKOUTS_LOCK_FILE):
                if self.is_due(project, worktree):
                    self._follow(project, worktree)
        except Exception as error:
            project.host.warn(f"Could not update {self.description}: {error}")

    def rewrite(self, project: Project, state: State, *, everywhere: bool = False) -> Counts:
        """Build the files from nothing, with `state` as main's. Only an erasure may do so `everywhere`."""

        def write(worktree: Worktree) -> Counts:
            with self.shown_in(project, worktree).read() as view:
                shown = state if view.shared is view.main else view.shared.state
                if everywhere:
                    return self.write_without_erased(project, worktree, shown)
                return self.write(project, worktree, shown, afresh=True)

        try:
            with locked(project.folder / CHECKOUTS_LOCK_FILE):
                here = worktree_at(project, project.start)
                others = [other for other in self.written_in(project) if other != here] if everywhere else []
                return for_each([*others, here], write)[-1]
        finally:
            with project.read() as view:
                overtaken = view.main.state.root != state.root
            if overtaken:  # Another process wrote meanwhile, and this may have undone its catching up.
                self.catch_up(project)

    def rebuild(self, project: Project, view: View, states: States, *, is_whole: bool) -> Rebuilt:
        return Rebuilt(files=self.rewrite(project, states[view.main.number]))

    def _drift_here(self, project: Project, view: View) -> Drift | None:
        shown = self.shown_in(project, worktree_at(project, project.start))
        return self.drift(project, shown.view(view.txn).shared.state)

    def check(self, project: Project, view: View) -> Iterator[Finding]:
        if (drift := self._drift_here(project, view)) is not None:
            yield drift_finding(self.name, drift)

    def scrub(self, project: Project) -> None:
        with project.read() as view:  # Merely catching up would only warn of a file that it cannot write.
            self.rewrite(project, view.main.state, everywhere=True)


class _InWorktree(FileProjection):
    """Files at the path that `setting` names. Each git worktree has its own, and its own database of notes."""

    setting: str
    notes_file: str

    def is_due(self, project: Project, worktree: Worktree) -> bool:
        return self.setting in project.config or os.path.exists(f"{worktree.notes}/{self.notes_file}")

    def shown_in(self, project: Project, worktree: Worktree) -> Project:
        return project.on(None, place_of(project, self.setting, worktree)[0].root)

    def written_in(self, project: Project) -> list[Worktree]:
        return [one for one in written_worktrees(project) if (one.notes / self.notes_file).exists()]

    def _with_notes(
        self,
        project: Project,
        worktree: Worktree,
        kind: type[N],
        work: Callable[[N, Path, Path | None], Counts],
        *,
        afresh: bool,
    ) -> Counts:
        """Call `work` with the notes, the project's root, and the path, which is None to remove the files."""

        def run(keeper: Worktree, path: Path | None) -> Counts:
            def securely(notes: N) -> Counts:
                # Closing the database also removes its write-ahead log, so no old title outlasts this call.
                notes.sql.execute("PRAGMA secure_delete = ON")
                return work(notes, keeper.root, path)

            file = keeper.notes / self.notes_file
            if not path and not file.exists():
                return {}
            start_notes(project, keeper)
            counts = kind.use(project.host, keeper.notes, securely)
            if not path:
                remove_database(file)
            return counts

        if afresh and is_damaged(worktree.notes / self.notes_file):
            remove_database(worktree.notes / self.notes_file)
        keeper, path = place_of(project, self.setting, worktree)
        if keeper != worktree:  # The path may have been inside this worktree before.
            run(worktree, None)
        return run(keeper, path)

    def _fix(self, project: Project, drift: Drift) -> str:
        return REPAIR

    def check(self, project: Project, view: View) -> Iterator[Finding]:
        check_path(project, self.setting, project.config[self.setting])
        if (drift := self._drift_here(project, view)) is None:
            return
        finding = drift_finding(self.name, drift, self._fix(project, drift))
        if finding.fix == REPAIR and has_several(project):
            fix = (
                "A write in another git worktree leaves this one as it is. To catch up, run `knowl rebuild`."
            )
            finding = structs.replace(finding, level=WARNING, fix=fix)
        yield finding


class Vault(_InWorktree):
    name, description, setting, notes_file = "vault", "the vault", "vault.path", VAULT_DB
    files: Sequence[Entry] = (
        Entry("vault.db*", "Which pages the vault has", "projections", DERIVED, _ZEROED),
        Entry("saved-edits", "Vault pages that were edited by hand", "projections", LOCAL, "The item's copies are deleted."),
        Entry("vault.path", "The Markdown vault", "projections", DERIVED, "The page is deleted, and links to it.", True),
    )  # fmt: skip

    def is_due(self, project: Project, worktree: Worktree) -> bool:
        if os.path.exists(f"{project.folder}/{SAVED_EDITS_FOLDER}"):
            with project.read() as view:
                if view.main.state.erased:
                    return True
        return super().is_due(project, worktree)

    def write_without_erased(self, project: Project, worktree: Worktree, state: State) -> Counts:
        return self.write(project, worktree, state, afresh=False, scrubbing=True)

    def write(
        self, project: Project, worktree: Worktree, state: State, *, afresh: bool, scrubbing: bool = False
    ) -> Counts:
        from knowlvcs.projections.files import vault
        from knowlvcs.projections.files.vault_catalog import Catalog
        from knowlvcs.projections.files.vault_saved import SavedEdits

        def work(catalog: Catalog, root: Path, top: Path | None) -> Counts:
            vault.leave(project, catalog, state, root, top)
            return (
                vault.update(project, catalog, state, root, top, afresh=afresh, scrubbing=scrubbing)
                if top
                else {}
            )

        try:
            return self._with_notes(project, worktree, Catalog, work, afresh=afresh or scrubbing)
        finally:  # Erased text must leave the saved copies even if the vault cannot be written.
            SavedEdits(project.folder, state.erased).purge()

    def rebuild(self, project: Project, view: View, states: States, *, is_whole: bool) -> Rebuilt:
        if not is_whole:
            self._save_pages_of_lost_items(project, states[view.main.number])
        return super().rebuild(project, view, states, is_whole=is_whole)

    def _save_pages_of_lost_items(self, project: Project, sound: State) -> None:
        """A rebuild that leaves damaged items out removes their pages, which may be all that is left of them."""
        from knowlvcs.projections.files import vault

        worktree, top = place_of(project, self.setting)
        if top:
            refuse_links(worktree.root, top)
            with locked(project.folder / CHECKOUTS_LOCK_FILE):
                for copy in vault.save_strays(sound, project.folder, top):
                    project.host.warn(f"The page of an item that was skipped is saved as {copy}.")

    def drift(self, project: Project, state: State) -> Drift | None:
        from knowlvcs.projections.files import vault

        worktree, top = place_of(project, self.setting)
        return vault.drift(state, worktree.root, top) if top else None

    def _fix(self, project: Project, drift: Drift) -> str:
        from knowlvcs.projections.files import vault

        _, top = place_of(project, self.setting)
        if top and (blocked := vault.foreign(top, drift.wrong)):
            return f"Move away what stands in the place of {a_few(blocked)}, and run `knowl doctor --repair`."
        return REPAIR


class Guidance(_InWorktree):
    name, description, setting, notes_file = "guidance", "the guidance block", "guidance.path", GUIDANCE_DB
    files: Sequence[Entry] = (
        Entry("guidance.db*", "Candidates for the guidance block", "projections", DERIVED, _ZEROED),
        Entry("worktrees", "`vault.db` and `guidance.db` for each other git worktree", "projections", DERIVED, _ZEROED),
        Entry("guidance.path", "The guidance block", "projections", DERIVED, "Rewritten.", True),
    )  # fmt: skip

    def write(self, project: Project, worktree: Worktree, state: State, *, afresh: bool) -> Counts:
        from knowlvcs.projections.files import guidance

        def work(candidates: guidance.Candidates, root: Path, path: Path | None) -> Counts:
            guidance.leave(project, candidates, state, root, path)
            if not path:
                return {}
            candidates.follow(state, afresh=afresh)
            return {"guidanceItems": guidance.update(project, candidates, state, root, path)}

        return self._with_notes(project, worktree, guidance.Candidates, work, afresh=afresh)

    def drift(self, project: Project, state: State) -> Drift | None:
        from knowlvcs.projections.files import guidance

        worktree, path = place_of(project, self.setting)
        return guidance.drift(project, state, worktree.root, path) if path else None


class SkillFolders(FileProjection):
    name, description = "skills", "the skill folders"
    files: Sequence[Entry] = (
        Entry("skills*", "Skill folders, and what they reflect", "projections", DERIVED, "The skill's folder is deleted."),
    )  # fmt: skip

    def is_due(self, project: Project, worktree: Worktree) -> bool:
        with project.read() as view:
            return not skill_folders.is_current(project.folder, view.main.state)

    def write(self, project: Project, worktree: Worktree, state: State, *, afresh: bool) -> Counts:
        return skill_folders.update(project.folder, state, afresh=afresh)

    def drift(self, project: Project, state: State) -> Drift:
        return skill_folders.drift(project.folder, state)


FILE_PROJECTIONS = (Vault(), Guidance(), SkillFolders())


def catch_up_files(project: Project) -> None:
    """Bring this worktree's files up to date. A failure is a warning, and the next call tries again."""
    for projection in FILE_PROJECTIONS:
        projection.catch_up(project)
