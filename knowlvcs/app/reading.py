"""list, show, query and context: reading items, as they are or as they were."""

import os
import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from itertools import islice
from typing import TypeVar

from msgspec import structs

from knowlvcs.checkout.citations.locating import in_words
from knowlvcs.checkout.citations.reports import Verdict, cited_place, differences, verdicts
from knowlvcs.checkout.citations.tree import Tree
from knowlvcs.checkout.worktree import inside
from knowlvcs.errors import InvalidInputError
from knowlvcs.knowledge.citations import Citation, anchors_of
from knowlvcs.knowledge.evidence import Evidence, evidence_of
from knowlvcs.knowledge.item import item_of
from knowlvcs.knowledge.keys import ITEMS, ItemId, item_id_in
from knowlvcs.knowledge.record import Record
from knowlvcs.knowledge.state import State
from knowlvcs.paths import typed_path
from knowlvcs.projections.indexes import with_index
from knowlvcs.projections.interface import States
from knowlvcs.projections.search.context import Context, pack_context
from knowlvcs.projections.search.fusion import fuse
from knowlvcs.projections.search.index import Filter, Found, Index
from knowlvcs.projections.search.scope import Listed, Scope, check_filter, consult
from knowlvcs.projections.search.standing import by_standing, holds
from knowlvcs.projections.vectors import models
from knowlvcs.refs.names import SNAPSHOTS, read_ref
from knowlvcs.refs.revisions import objects_starting
from knowlvcs.results import Json, Result
from knowlvcs.store.local.telemetry import count_retrievals, read_heat
from knowlvcs.store.project import Project

__all__ = [
    "Citation",
    "Context",
    "Detail",
    "Evidence",
    "Filter",
    "Listed",
    "Verdict",
    "cited_place",
    "in_words",
]

DEFAULT_LIMIT = 10
# This many matches are ranked in any case, so one of them can pass an item whose cited code has changed.
_RANKED = 50

T = TypeVar("T")


class Detail(Result, frozen=True):
    """An item with its evidence, as pairs of a relationship and a piece of evidence.

    `verdicts` are its citations, each with the difference if its code has changed.
    """

    listed: Listed
    evidence: list[tuple[str, Evidence]]
    verdicts: Sequence[Verdict] = ()

    @classmethod
    def of(
        cls, state: State, item_id: ItemId, record: Record, local: bool = False, tree: Tree | None = None
    ) -> "Detail":
        found = verdicts(tree, anchors_of(state.objects, record.values).values()) if tree else []
        cited = [Citation(one.path, one.lines, one.state) for one in found]
        item = structs.replace(item_of(item_id, record), citations=cited)
        return cls(Listed(item, local), evidence_of(state.objects, record.values), found)

    def to_json(self) -> Json:
        changed = differences(self.verdicts)
        return self.listed.to_json() | ({"differences": changed} if changed else {})

    def evidence_json(self) -> list[Json]:
        return [
            {**evidence.to_json(), "relationship": relationship} for relationship, evidence in self.evidence
        ]


def _in_project(project: Project, typed: Sequence[str]) -> list[str]:
    """Each path from the project's root, and whole too, since an item may name it so.

    A relative path is read from the current folder if something is there, and otherwise from the root.
    """
    paths: list[str] = []
    for text in typed:
        if not text.strip() or "\0" in text:
            raise InvalidInputError("A path is empty or unreadable.", "Name a file or a folder.")
        name = typed_path(text.strip(), project.start)
        base = (
            project.start
            if name.startswith(("./", "../")) or os.path.lexists(project.start / name)
            else project.checkout
        )
        if (path := inside(str(project.checkout), str(base / name))) is None:
            raise InvalidInputError(f"{text} is outside the project.", f"Name a path in {project.checkout}.")
        paths += (path, str(project.root / path))
    return paths


def _checked(project: Project, wanted: Filter) -> Filter:
    check_filter(wanted)
    return structs.replace(wanted, paths=_in_project(project, wanted.paths))


def _consult(project: Project, as_of: str | None, ask: Callable[[Scope], T]) -> T:
    """Items of the past, too, come with their citations as those stand now."""

    def with_code(scope: Scope) -> T:
        return ask(structs.replace(scope, tree=Tree(project.checkout)))

    if as_of is None:
        return consult(project.with_inbox(), with_code)
    from knowlvcs.history.past import consult_past

    return consult_past(project, as_of, with_code)


def list_items(
    project: Project,
    wanted: Filter,
    limit: int | None = None,
    *,
    unread: bool = False,
    as_of: str | None = None,
) -> list[Listed]:
    """The most recently updated first. `unread` keeps those never retrieved on this machine."""
    wanted = _checked(project, wanted)
    read = read_heat(project.folder) if unread else {}

    def ask(scope: Scope) -> list[Listed]:
        found = scope.index.listing(wanted, None if limit is None else limit + len(read))
        return list(islice(scope.load(entry for entry in found if entry[0] not in read), limit))

    return _consult(project, as_of, ask)


def count_active(project: Project) -> Counter[str]:
    """The active items in each category."""
    active: Counter[str] = Counter()
    for _, category, status, count in with_index(project.with_inbox(), Index.tally):
        active[category] += count * (status == "active")
    return active


def get_item(
    project: Project, item_id: str, *, at: str | None = None, retrieval: bool = False, pending: bool = False
) -> Detail:
    """An item now, or at a revision. `retrieval` counts it as read.

    With `pending` it is as agents have proposed it, which is no version for a person to edit.
    """
    with (project.with_inbox() if pending and at is None else project).read() as view:
        located = view.find(item_id, forgotten=at is not None)
        record = located.record
        if at is not None:
            from knowlvcs.history.past import record_at

            record = record_at(project, located, at)
        detail = Detail.of(
            located.history.state, located.id, record, not located.history.travels, Tree(project.checkout)
        )
    if retrieval and at is None:
        count_retrievals(project.folder, [located.id], project.host.now())
    return detail


def ids_starting(project: Project, prefix: str, limit: int) -> list[ItemId]:
    with project.with_inbox().read() as view:
        keys = (key for history in view for key in history.state.keys(ITEMS + prefix))
        return list(map(item_id_in, islice(keys, limit)))


def means_revision(project: Project, name: str) -> bool:
    """Whether `show` should read a name as a revision.

    An item's id wins, and so do hex digits that match nothing, since those are most likely a mistyped id.
    """
    with project.with_inbox().read() as view:
        if view.ids_starting(name) or any(ITEMS + name in history.state.erased for history in view):
            return False
        if not re.fullmatch("[0-9a-f]*", name):
            return True
        return bool(objects_starting(view.txn, name) or read_ref(view.txn, SNAPSHOTS + name))


def likeness_of(project: Project, text: str, past: States | None = None) -> Mapping[Found, float]:
    """How like the text each item is in meaning. The result is empty when vectors are off."""
    if not models.may_be_on(project):
        return {}
    from knowlvcs.projections.vectors.project_vectors import likeness_to, query_embedder

    embedder = query_embedder(project, text)
    return likeness_to(project if past else project.with_inbox(), embedder, text, past) if embedder else {}


def query(
    project: Project, text: str, wanted: Filter, limit: int = DEFAULT_LIMIT, as_of: str | None = None
) -> list[Listed]:
    """The best matches, best first. With paths and no text, what covers them, the most specific first.

    Looking at the past does not count as a retrieval.
    """
    wanted = _checked(project, wanted)
    # Threads take turns at the index, so the slow model runs before that turn where it can.
    present = likeness_of(project, text) if as_of is None else {}

    def ask(scope: Scope) -> list[Listed]:
        likeness = present if as_of is None else likeness_of(project, text, scope.states)
        if wanted.paths and not text.strip():
            return sorted(scope.load(scope.index.listing(wanted, limit)), key=lambda one: not holds(one))
        ranked = fuse(scope.index, text, likeness, wanted, max(limit, _RANKED))
        best = list(islice(by_standing(scope, ranked), min(limit, len(ranked))))
        return [
            structs.replace(listed, score=float(f"{score / best[0][2]:.4g}")) for _, listed, score in best
        ]

    results = _consult(project, as_of, ask)
    if as_of is None:
        count_retrievals(project.folder, [listed.item.id for listed in results], project.host.now())
    return results


def context(
    project: Project, budget: int | None, text: str | None = None, paths: Sequence[str] = ()
) -> Context:
    """What covers the paths, pinned items, constraints, and the best matches (or else the latest items), each whole.

    The best match gets room before any other item does. With no budget, it has that of a hook.
    """
    budget, paths = (
        project.config["hooks.maxTokens"] if budget is None else budget,
        _in_project(project, paths),
    )
    if budget < 1:
        raise InvalidInputError("The token budget must be 1 or more.")
    likeness = likeness_of(project, text) if text else {}
    packed = _consult(project, None, lambda scope: pack_context(scope, budget, text, likeness, paths))
    count_retrievals(project.folder, [listed.item.id for listed in packed.items], project.host.now())
    return packed
