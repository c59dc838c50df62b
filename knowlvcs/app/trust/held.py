"""What is held, as entries of the review queue, and `trust accept`."""

from collections.abc import Iterable
from contextlib import suppress

from msgspec import structs

from knowlvcs.app.branches.carrying import join_list, list_ref
from knowlvcs.app.review.entry import Entry
from knowlvcs.app.trust.guarding import is_member, release, whom_to_ask
from knowlvcs.app.writing import writing
from knowlvcs.errors import InvalidInputError, KnowlError, NotFoundError
from knowlvcs.exchange.bundles.packing import read_bundle, unpack
from knowlvcs.exchange.merge_report import BranchNews, MergeReport, merge_and_report, with_broken_rules
from knowlvcs.exchange.trust.admission import is_list_vouched, unvouched_commits
from knowlvcs.exchange.trust.held import Held, Hold
from knowlvcs.hints import Message, action, see
from knowlvcs.history.diff import patches
from knowlvcs.history.log import LogEntry
from knowlvcs.history.signers import Signers
from knowlvcs.knowledge.changes import Summary, summarise, summarise_erased
from knowlvcs.knowledge.state import State
from knowlvcs.objects.envelope import ObjectId
from knowlvcs.plurals import plural
from knowlvcs.refs.names import BRANCH_LIST, MAIN, set_ref
from knowlvcs.results import Result
from knowlvcs.store.merge.fetched_erasures import unmerged_erasures
from knowlvcs.store.merge.heads import Divergence
from knowlvcs.store.project import Project
from knowlvcs.store.seam import Write
from knowlvcs.store.trust.policy import policy_of
from knowlvcs.store.view import OpenBranch

ACCEPTING = "trust accept"


class HeldBranch(Result, frozen=True):
    """A branch as it would be, and how it would then differ from main."""

    name: str
    state: str
    changes: list[Summary]


class HeldEntry(Entry, frozen=True):
    """What accepting it would do. `commits` are those that no member has signed. With a `fault`, it cannot be read."""

    source: str
    commits: list[LogEntry] = []
    changes: list[Summary] = []
    divergent: list[Divergence] = []
    branches: list[HeldBranch] = []
    fault: str | None = None


def _stage(write: Write, held: Held, held_id: str) -> tuple[ObjectId | None, ObjectId | None]:
    """The head and the list of branches."""
    try:
        pack = read_bundle(Hold(write.project.folder).bundle(held.source, held_id))
        unpack(write.project.host, write.txn, pack, write.main.state.erased, unmerged_erasures(write))
    except (FileNotFoundError, InvalidInputError):
        raise InvalidInputError(
            "The copy that was held can no longer be used.", "Sync or import it again."
        ) from None
    return pack.header.tips.get(MAIN), pack.header.branches.get(BRANCH_LIST)


def _unreadable(held: Held, fault: str) -> HeldEntry:
    title, step = (
        f"What came from {held.source.shown} cannot be read",
        Message("Run ", action("trust reject"), "."),
    )
    return HeldEntry(held.id, "held", title, step, held.source.shown, fault=fault)


def _entry(project: Project, held: Held) -> HeldEntry | None:
    """None if members have vouched for it since."""
    if held.fault:
        return _unreadable(held, held.fault)
    with writing(project.on_main(), ACCEPTING, dry_run=True) as write:
        head, listing = _stage(write, held, held.id)
        signers, unsigned = Signers(project, write.main), unvouched_commits(write, head)
        if not unsigned and (not listing or is_list_vouched(write, listing)):
            return None
        commits = [signers.shown_in(LogEntry.of(commit), commit) for commit in unsigned]
        before = write.main.state
        divergent = merge_and_report(write, head, "newer", agreed=True, patches=True).divergent
        joined = join_list(write, listing) if listing else []
        # Only now is main as it would be, since a list can land a branch.
        main = write.main.state
        changes = _changes(before, main)
        branches = [
            HeldBranch(
                one.name, one.state, _changes(main, OpenBranch(write.main, one).state) if one.is_kept else []
            )
            for one in joined
        ]
        write.abandon()
    what = plural(len(commits), "commit") if commits else "Branches"
    step = Message("Run ", action("trust accept"), " or ", action("trust reject"), ".")
    title = f"{what} from {held.source.shown} that no member has signed"
    return HeldEntry(held.id, "held", title, step, held.source.shown, commits, changes, divergent, branches)


def _changes(before: State, after: State) -> list[Summary]:
    """An erasure cannot be taken back, so it is shown with the title of what it would destroy."""
    erasures = []
    for key in sorted(after.erased - before.erased):
        title = summarise(key, None, record).title if (record := before.record(key)) else None
        erasures.append(structs.replace(summarise_erased(key, "erased"), title=title))
    return [*patches(before, after), *erasures]


def list_held(project: Project) -> list[HeldEntry]:
    hold, entries = Hold(project.folder), []
    for held in hold.all():
        try:
            entry = _entry(project, held)
        except KnowlError as error:
            entry = _unreadable(held, str(error))
        if entry:
            entries.append(entry)
        else:
            with suppress(OSError):
                hold.release(held.source)
    return entries


def note_shown(project: Project, entries: Iterable[Entry]) -> None:
    """A person has seen these, so they are what `accept` takes."""
    hold = Hold(project.folder)
    shown = {entry.id: entry for entry in entries if isinstance(entry, HeldEntry)}
    for held in hold.all() if shown else ():
        if entry := shown.get(held.id):
            hold.note_seen(held.source, None if entry.fault else held.id)


def held_named(project: Project, held_id: str | None) -> Held | None:
    """By its id or the start of that. With no id, the only one, if there is any."""
    found = [
        held
        for held in Hold(project.folder).all()
        if any(one and one.startswith(held_id or "") for one in (held.id, held.seen))
    ]
    if len(found) > 1:
        listed = " or ".join(f"{held.id[:8]} ({held.source.shown})" for held in found)
        raise NotFoundError("Several things are held.", f"Give the id of one: {listed}.")
    if held_id is not None and not found:
        raise NotFoundError(f"Nothing with the id {held_id!r} is held.", see("review"))
    return found[0] if found else None


def check_member(project: Project) -> None:
    if not is_member(policy := policy_of(project.team)):
        if not policy.members:
            raise InvalidInputError("This project has no members.", see("trust add", "NAME"))
        raise InvalidInputError(
            "Only a member can do that, and this machine's key is not on the list.", whom_to_ask(policy)
        )


def accept(project: Project, held_id: str | None = None) -> MergeReport:
    """Take what was shown, under this member's signature. Whatever has come since stays held."""
    if not (held := held_named(project, held_id)):
        raise NotFoundError("Nothing is held.", "Run `knowl sync` to see whether anything has come.")
    check_member(project)
    wanted = held.id if held_id and held.id.startswith(held_id) else held.seen
    if held.fault and wanted in (None, held.id):
        raise InvalidInputError(
            "What is held cannot be read, so it cannot be accepted.", "Run `knowl trust reject`."
        )
    if not wanted:
        raise InvalidInputError("Nobody here has seen what is held.", "Read it first, in `knowl review`.")
    project = project.on_main()
    with writing(project, ACCEPTING) as write:
        head, listing = _stage(write, held, wanted)
        is_unsigned = bool(unvouched_commits(write, head))
        report = merge_and_report(write, head, "newer", agreed=True, patches=False)
        if is_unsigned:
            write.mark(write.main, ACCEPTING)
        received = [branch.name for branch in join_list(write, listing)] if listing else []
        if listing:
            set_ref(write.txn, list_ref(held.source.name), listing)
    if wanted == held.id:
        release(project, held.source)
    else:
        Hold(project.folder).note_seen(held.source, None)
        project.host.warn(Message("More has come since that was shown, and is still held. ", see("review")))
    report = structs.replace(report, remote=held.source.shown, branches=BranchNews(received) or None)
    return with_broken_rules(project, report)
