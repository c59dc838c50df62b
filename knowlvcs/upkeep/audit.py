"""audit: a complete, read-only check of the truth."""

import shlex
import sqlite3
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from heapq import merge
from itertools import chain, groupby, islice

from knowlvcs.crew import one_crew
from knowlvcs.errors import DamagedError
from knowlvcs.knowledge.edits import is_live
from knowlvcs.knowledge.keys import ITEMS, name_in
from knowlvcs.knowledge.record import Record
from knowlvcs.knowledge.secrets.screen import SecretScreen
from knowlvcs.objects.db.environment import DATA_FILE
from knowlvcs.objects.db.generations import LostPointerError
from knowlvcs.objects.db.transaction import Transaction
from knowlvcs.objects.envelope import short
from knowlvcs.plurals import plural
from knowlvcs.projections.findings import ERROR, WARNING, Checkup, Finding
from knowlvcs.projections.indexes import current_copy
from knowlvcs.projections.search.index import Index
from knowlvcs.refs.ancestry import walk
from knowlvcs.refs.names import BRANCH_TIPS, PRIVATE, list_refs
from knowlvcs.store.branches.listing import deleted_tips
from knowlvcs.store.inbox.listing import waiting
from knowlvcs.store.invariants import cycles
from knowlvcs.store.local import forget_log
from knowlvcs.store.merge.fetched_erasures import unmerged_erasures
from knowlvcs.store.merge.verify import follows_from_parents
from knowlvcs.store.project import Project
from knowlvcs.store.reachability import MEND, Survey
from knowlvcs.store.screening import secrets_in
from knowlvcs.store.view import View
from knowlvcs.upkeep.sweep import leftovers
from knowlvcs.upkeep.vetting import Looked, claims_of, secret_kinds, vet_main, vet_nodes

_LARGE_FILE = 10 * 2**20  # This is more than the room that an empty one takes on Windows.
_RUN_GC = "Run `knowl gc --apply`."
_MEND_PRIVATE = "A private item needs `knowl snapshot restore` of a backup that was made with --private."
START_OVER = (
    "Run `knowl snapshot restore BACKUP --confirm`, which moves this store aside. With no backup, "
    "rename .knowl/vcs and run `knowl clone REMOTE .`"
)


def _secret_fields(view: View, screen: SecretScreen, key: str, *records: Record | None) -> str:
    """The fields in which the live among these records show a secret, as a list in words."""
    live = (record for record in records if record and is_live(record))
    found = (field for record in live for field, _ in secrets_in(screen, view.txn, key, record))
    return ", ".join(dict.fromkeys(found))


def _secret_finding(view: View, screen: SecretScreen, key: str, kinds: set[str]) -> Finding:
    erase = f"`knowl erase {shlex.quote(key.removeprefix(ITEMS))}"
    place, fix = "in its history", f"run {erase}`"
    with suppress(DamagedError):  # Damage has a finding of its own.
        branches = view.holding(key)
        records = [record for side in (*view, *branches) if (record := side.state.record(key))]
        load = view.main.state.storage.load
        proposed = [load(one.record) for one in waiting(view.txn) if one.key == key]
        if _secret_fields(view, screen, key, *proposed) and not _secret_fields(view, screen, key, *records):
            place, fix = (
                "in a proposal",
                f"run `knowl review reject {shlex.quote(name_in(key))}` and `knowl gc --apply`",
            )
        elif not records and any(
            tip and view.main.state_at(tip).record(key) for tip in deleted_tips(view.txn)
        ):
            place = "on a branch that was deleted"
        elif not records:
            place, fix = "in commits that are fetched but not pulled", f"run `knowl pull` and {erase}`"
        elif live := next(filter(is_live, records), None):
            if fields := _secret_fields(view, screen, key, live):
                place = f"now, in {fields}"
            else:
                fix = f"run {erase} --keep-current`"
                for side in branches:
                    if fields := _secret_fields(view, screen, key, side.state.record(key)):
                        place = f"now, in {fields}, on the branch {side.branch.name}"
    return Finding(
        "secrets",
        ERROR if screen.enabled else WARNING,
        f"{key} holds what looks like a secret ({', '.join(sorted(kinds))}) {place}.",
        f"Rotate the secret, and {fix}.",
        {"ids": [name_in(key)]},
    )


def _secret_findings(view: View, survey: Survey, screen: SecretScreen) -> Iterator[Finding]:
    kinds: dict[str, set[str]] = defaultdict(set)
    for oid in survey.flagged:
        found = secret_kinds(screen, view.txn.get(oid))
        for key in survey.keys[oid]:
            kinds[key] |= found
    return (_secret_finding(view, screen, key, kinds[key]) for key in sorted(kinds))


def _damage_findings(txn: Transaction, survey: Survey) -> Iterator[Finding]:
    refs = list_refs(txn)
    mend = f"{MEND} {_MEND_PRIVATE}" if PRIVATE in refs else MEND
    for (oid, _), line in zip(sorted(survey.bad.items()), survey.faults(), strict=True):
        ids = sorted(map(name_in, survey.keys.get(oid, ())))
        yield Finding("objects", ERROR, line, mend, {"object": oid.hex(), "ids": ids})
    for ref, oid in refs.items():
        if oid in survey.bad:
            yield Finding("refs", ERROR, f"{ref} points to {short(oid)}, which is {survey.bad[oid]}.", mend)
    for oid in txn.object_ids():
        if oid in survey.kinds or oid in survey.bad or txn.is_sound(oid):
            continue
        if survey.bad:  # The object may be below another bad one, so that the walk never came to it.
            effect, fix = "and what it affects cannot be told yet", mend
        else:
            effect, fix = "but nothing reaches it", _RUN_GC
        yield Finding(
            "objects", WARNING, f"Object {short(oid)} is damaged, {effect}.", fix, {"object": oid.hex()}
        )
    if damaged := forget_log.damaged_rows(txn):
        fix = "Run `knowl forget-log --prune-days 36500`, which drops those and keeps the rest."
        yield Finding("forget log", ERROR, f"The forget log has {plural(damaged, 'damaged row')}.", fix)


def _leftover_findings(project: Project, survey: Survey) -> Iterator[Finding]:
    for key in sorted(survey.lingering):
        message = f"{key} is erased, but its bytes are still in this store."
        yield Finding("erasures", WARNING, message, _RUN_GC, {"ids": [name_in(key)]})
    for folder in leftovers(project):
        message = f"{folder.name} is from an unfinished compaction or large write, and may hold erased text."
        yield Finding("database", WARNING, message, "Unless that is still running, run `knowl gc --apply`.")


def _hole_findings(view: View) -> Iterator[Finding]:
    """A push by the first release could bring commits whose records a fetched erasure had left out."""
    state = view.main.state
    for key in sorted(unmerged_erasures(view)):
        if (oid := state.trees.lookup(state.root, key)) and not view.txn.has(oid):
            message = f"{key} is missing, since its erasure was fetched but not pulled."
            yield Finding(
                "objects",
                ERROR,
                message,
                "Run `knowl pull` from the peer that erased it.",
                {"ids": [name_in(key)]},
            )


def _merge_findings(view: View, survey: Survey) -> Iterator[Finding]:
    for commit in walk(view.txn, [view.main.head, *list_refs(view.txn, BRANCH_TIPS).values()]):
        if commit.is_merge and not follows_from_parents(view.txn, commit, survey.erased):
            yield Finding(
                "merges",
                ERROR,
                f"The merge {short(commit.id)} does not follow from its parents, so it may hide edits.",
                "No peer takes this history. Export it as JSONL, clone a good peer afresh, and import that.",
                {"commit": commit.id.hex()},
            )


def _memory_findings(project: Project, view: View, on_main: Iterable[Looked] | None) -> Iterator[Finding]:
    """Check the rules between items from the records themselves, so that no index is trusted."""
    successors: dict[str, str] = {}
    holders = defaultdict(list)

    def live_items() -> Iterator[tuple[int, str]]:
        """One pass serves the index's check too, and keeps no list of all the items."""
        for history in view:
            state = history.state
            for one in on_main if on_main and history is view.main else state.entries(ITEMS):
                if isinstance(one, str):
                    yield history.number, name_in(one)
                elif one[0] not in state.erased and is_live(record := state.storage.load(one[1], text=False)):
                    item_id, (successor, held) = name_in(one[0]), claims_of(record)
                    if successor:
                        successors[item_id] = successor
                    if held:
                        holders[held].append(item_id)
                    yield history.number, item_id

    first, coverage = list(islice(live := live_items(), 1)), []
    if first or (project.folder / Index.FILE).exists():
        coverage = list(_coverage_findings(project, view, chain(first, live)))
    deque(live, maxlen=0)  # An index that cannot be read ends that check early.
    for item_id, successor in successors.items():
        if not any(is_live(history.state.record(ITEMS + successor, text=False)) for history in view):
            fix = f"`knowl update {shlex.quote(item_id)} --status deprecated`"
            if ITEMS + successor in view.private.state.erased:
                fate, fix = "was erased", f"Run {fix}."
            elif view.exact(successor):
                fate, fix = "is forgotten", f"Run `knowl restore {shlex.quote(successor)}`, or {fix}."
            else:
                fate, fix = "does not exist", f"Import that item, or run {fix}."
            message = f"{item_id} is superseded by {successor}, which {fate}."
            yield Finding("links", WARNING, message, fix, {"ids": [item_id]})
    for ids in cycles(successors):
        yield Finding(
            "cycles",
            ERROR,
            f"{' and '.join(ids)} supersede each other.",
            "See `knowl conflicts`.",
            {"ids": ids},
        )
    for ids in holders.values():
        if len(ids) > 1:
            message = f"{' and '.join(ids)} hold one exclusive key."
            yield Finding("exclusive keys", ERROR, message, "See `knowl conflicts`.", {"ids": ids})
    yield from coverage


def _coverage_findings(project: Project, view: View, live: Iterable[tuple[int, str]]) -> Iterator[Finding]:
    try:
        with closing(current_copy(project, view, Index)) as index:
            both = groupby(merge(live, index.searchable()))
            differing = sorted(item_id for (_, item_id), sides in both if len(list(sides)) == 1)
    except (sqlite3.Error, OSError) as error:
        yield Finding(
            "search", WARNING, f"The search index cannot be read: {error}.", "The next query rebuilds it."
        )
        return
    if differing:
        message = f"The search index is wrong about {plural(len(differing), 'item')}, such as {differing[0]}."
        yield Finding("search", ERROR, message, "Run `knowl doctor --repair`.", {"ids": differing})


@contextmanager
def _checked_view(project: Project) -> Iterator[View]:
    """For a large file, the helpers start while its pages are checked."""
    data = project.database.generation_folder() / DATA_FILE
    with one_crew(vet_nodes if data.exists() and data.stat().st_size > _LARGE_FILE else None):
        project.database.check_structure()
        with project.read() as view:
            yield view


def audit(project: Project) -> Checkup:
    """The history of every branch is checked. The rules between items are checked on main."""
    project = project.on_main()
    config = project.config
    screen = SecretScreen(config["security.secretPatterns"], enabled=config["security.rejectSecrets"])
    findings: list[Finding] = []
    objects = commits = 0
    try:
        with _checked_view(project) as view:
            flawless, on_main = vet_main(view, screen, project.host)
            survey = Survey(
                view.txn,
                project.host,
                strict=True,
                flag=lambda stored: bool(secret_kinds(screen, stored)),
                flawless=flawless,
            )
            objects, commits = len(survey.kinds), survey.commits
            findings += _damage_findings(view.txn, survey)
            findings += _leftover_findings(project, survey)
            findings += _secret_findings(view, survey, screen)
            findings += (holes := [] if survey.bad else list(_hole_findings(view)))
            if not (survey.bad or holes):
                findings += _merge_findings(view, survey)
                findings += _memory_findings(project, view, on_main)
    except LostPointerError as error:
        findings.append(Finding("database", ERROR, error.cause, error.hint))
    except DamagedError as error:
        findings.append(Finding("database", ERROR, error.cause, START_OVER))
    return Checkup.of(findings, objects, commits)
