"""All that is known of one item: its text, its cited code, its writers, its versions and its succession."""

from knowlvcs.app.browsing.chronicle import Chronicle
from knowlvcs.app.browsing.moments import Moment
from knowlvcs.app.reading import Detail, Evidence
from knowlvcs.checkout.citations.reports import Verdict, cited_place
from knowlvcs.checkout.citations.tree import Tree
from knowlvcs.errors import NotFoundError
from knowlvcs.hints import see
from knowlvcs.history.blame import Attributed, blame
from knowlvcs.history.diff import patch
from knowlvcs.history.log import LogEntry, steps
from knowlvcs.history.signers import Signers
from knowlvcs.history.timeline import commits_of
from knowlvcs.knowledge.assertions import Assertion, imported_assertions
from knowlvcs.knowledge.changes import has_version
from knowlvcs.knowledge.edits import is_compressed, is_live
from knowlvcs.knowledge.item import Item
from knowlvcs.knowledge.keys import ITEMS
from knowlvcs.knowledge.paths import label
from knowlvcs.objects.codec import to_bytes, to_text
from knowlvcs.projections.indexes import with_index
from knowlvcs.results import Result
from knowlvcs.store.inbox.listing import waiting
from knowlvcs.store.project import Project
from knowlvcs.store.view import Located, View

VERSIONS = 10
_LONGEST_CHAIN = 20
_MOST_LINES, _MOST_COLUMNS = 40, 400


class CitedCode(Result, frozen=True):
    """`code` is the start of what stands at the place now, or for code that is gone, of what was cited."""

    verdict: Verdict
    place: str
    code: list[str]
    is_cut: bool


class ItemDetails(Result, frozen=True):
    """`state` is live or forgotten, or at a past moment, absent. `chain` is oldest first, and has this item.

    `versions` are one page of the `version_count` commits. `imported` are those that came in a file.
    `evidence` is what the citations, the paths and the source commit do not say already.
    """

    detail: Detail
    state: str
    is_compressed: bool
    cited: list[CitedCode]
    writers: list[Attributed]
    chain: list[Item]
    versions: list[LogEntry]
    version_count: int
    imported: list[Assertion]
    evidence: list[tuple[str, Evidence]]
    has_proposal: bool


def cited_code(detail: Detail, tree: Tree) -> list[CitedCode]:
    excerpts = {cited_place(evidence): evidence.excerpt for _, evidence in detail.evidence}
    found = []
    for verdict in detail.verdicts:
        source = tree.source(verdict.path) if verdict.holds and not tree.is_ignored(verdict.path) else None
        text = source.cut(verdict.lines) if source else excerpts.get(verdict.cited) or ""
        lines = [line[:_MOST_COLUMNS] for line in text.rstrip("\n").split("\n", _MOST_LINES)]
        place = label(verdict.path, verdict.lines)
        found.append(CitedCode(verdict, place, lines[:_MOST_LINES], len(lines) > _MOST_LINES))
    return found


def _live(project: Project, view: View, item_id: str, moment: Moment | None) -> Located | None:
    key = ITEMS + item_id
    for history in view:
        record = (moment.state(project, history, key) if moment else history.state).record(key)
        if record and is_live(record):
            return Located(history, key, record)
    return None


def _chain(project: Project, view: View, item: Item, moment: Moment | None) -> list[Item]:
    def named(item_id: str | None) -> Item | None:
        located = _live(project, view, item_id, moment) if item_id else None
        return located.item() if located else None

    def replaced_by(later: Item) -> list[Item]:
        query = "SELECT id FROM items WHERE successor = ? ORDER BY updated_at DESC LIMIT ?"
        values = to_bytes(later.id), _LONGEST_CHAIN
        rows = with_index(project, lambda index: index.sql.execute(query, values).fetchall())
        return [one for (name,) in rows if (one := named(to_text(name))) and one.superseded_by_id == later.id]

    earlier, later, seen = [item], [item], {item.id}
    for one in earlier:
        if len(earlier) < _LONGEST_CHAIN:
            earlier += (new := [other for other in replaced_by(one) if other.id not in seen])
            seen.update(other.id for other in new)
    while (
        len(later) < _LONGEST_CHAIN and (after := named(later[-1].superseded_by_id)) and after.id not in seen
    ):
        later.append(after)
        seen.add(after.id)
    return [*reversed(earlier), *later[1:]]


def item_details(
    project: Project, chronicle: Chronicle, item_id: str, moment: Moment | None = None, skip: int = 0
) -> ItemDetails:
    """An item that is forgotten, or absent at the moment, is given as it last stood."""
    tree = Tree(project.checkout)
    with project.read() as view:
        latest = view.find(item_id, forgotten=True)
        if not has_version(latest.record):
            raise NotFoundError(f"{latest.id} came here already deleted, so it has no text.", see("list"))
        shown = _live(project, view, latest.id, moment)
        located, history = shown or latest, latest.history
        detail = Detail.of(
            located.history.state, located.id, located.record, not located.history.travels, tree
        )
        commits = chronicle.newest_first(history, commits_of(project, history, latest.key))
        signers = Signers(project, history)
        versions = [
            signers.shown_in(
                LogEntry.of(
                    commit, None, [patch(view.txn, step) for step in steps(history, commit, latest.key)]
                ),
                commit,
            )
            for commit in commits[skip : skip + VERSIONS]
        ]
        item = detail.listed.item
        said = {item.source_commit, *(item.affected_paths or ())}
        imported = imported_assertions(view.txn, latest.id, latest.record.assertions)
        return ItemDetails(
            detail,
            "live" if shown else "absent" if moment else "forgotten",
            is_compressed(located.record),
            cited_code(detail, tree),
            blame(project, located),
            _chain(project, view, item, moment),
            versions,
            len(commits),
            sorted((one for one in imported if one.valid_to), key=lambda one: one.valid_from, reverse=True),
            [(how, one) for how, one in detail.evidence if not cited_place(one) and one.locator not in said],
            any(pending.key == latest.key for pending in waiting(view.txn)),
        )
