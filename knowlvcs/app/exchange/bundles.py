"""export and import of a bundle, and the commands on bundles that need no store."""

import os
from pathlib import Path
from typing import BinaryIO, cast

from msgspec import structs

from knowlvcs.app.branches.carrying import join_list
from knowlvcs.app.reading import Detail
from knowlvcs.app.skills import Skill
from knowlvcs.app.trust import guarding
from knowlvcs.app.writing import writing
from knowlvcs.errors import InvalidInputError
from knowlvcs.exchange.bundles.packing import check_tips, unpack, write_bundle
from knowlvcs.exchange.bundles.standalone import BundleReport, OpenBundle, merge_bundles
from knowlvcs.exchange.jsonl.reader import ImportOptions
from knowlvcs.exchange.mending import mend
from knowlvcs.exchange.merge_report import BranchNews, MergeReport, merge_and_report
from knowlvcs.exchange.output_file import Exported, Sha256Writer, count_left_out
from knowlvcs.exchange.trust.admission import Incoming, admit
from knowlvcs.exchange.trust.encryption import encrypt_into
from knowlvcs.exchange.trust.held import Source
from knowlvcs.history.log import LogEntry
from knowlvcs.history.past import commits_at
from knowlvcs.knowledge.edits import is_live, listed_tombstone
from knowlvcs.knowledge.keys import ITEMS, item_id_in
from knowlvcs.objects.pack import Pack
from knowlvcs.refs.names import BRANCH_LIST, MAIN
from knowlvcs.results import Json, Result
from knowlvcs.spool import Spool
from knowlvcs.store.branches.listing import branch_refs
from knowlvcs.store.host import Host
from knowlvcs.store.merge.fetched_erasures import unmerged_erasures
from knowlvcs.store.merge.unrelated import with_consent
from knowlvcs.store.project import Project
from knowlvcs.store.screening import screen_changes
from knowlvcs.store.trust.policy import readable_policy
from knowlvcs.store.view import OpenBranch


def export_encrypted(project: Project, out: BinaryIO, since: str | None) -> Exported:
    if not (policy := guarding.fresh_policy(project, offline=True)).members:
        raise InvalidInputError("There are no members to encrypt it to.", "Run `knowl trust add NAME` first.")
    with Spool(project.folder) as plain:
        report = export_bundle(project, plain, since)
        encrypt_into(cast(BinaryIO, hashed := Sha256Writer(out)), plain.contents(), policy)
    return structs.replace(report, sha256=hashed.digest.hexdigest())


def export_bundle(project: Project, out: BinaryIO, since: str | None) -> Exported:
    guarding.vouch(project, readable_policy(project.team))
    with project.read() as view:
        main, left_out = view.main, count_left_out(view) or None
        hashed, known = Sha256Writer(out), commits_at(main, since) if since else ()
        written = write_bundle(
            project.host,
            view.txn,
            main.head,
            cast(BinaryIO, hashed),
            known,
            None if since else branch_refs(view.txn),
        )
        items = tombstones = 0
        for _, record in main.state.records(ITEMS, text=False):
            items += is_live(record)
            tombstones += listed_tombstone(record) is not None
    return Exported(items, tombstones, hashed.digest.hexdigest(), written, left_out)


def _name_of(file: BinaryIO) -> str:
    name = getattr(file, "name", None)
    return (
        os.fsencode(os.path.abspath(name)).decode(errors="replace")
        if isinstance(name, str) and name != "<stdin>"
        else "stdin"
    )


def import_bundle(project: Project, pack: Pack, file: BinaryIO, options: ImportOptions) -> MergeReport:
    check_tips(pack)
    project, source = project.on_main(), Source(_name_of(file), is_file=True)
    mended = 0 if options.dry_run or pack.header.prerequisites else mend(project, pack.objects)

    def attempt(agreed: bool) -> MergeReport:
        with writing(project, "import", dry_run=options.dry_run, allow_secret=options.allow_secret) as write:
            before, tip = write.shared.state, pack.header.tips.get(MAIN)
            unpack(project.host, write.txn, pack, before.erased, unmerged_erasures(write))
            admit(write, Incoming.in_bundle(pack))
            report = merge_and_report(write, tip, options.policy, agreed=agreed, patches=options.patches)
            screen_changes(write.screen, write.shared.state, before.root)
            if (listing := pack.header.branches.get(BRANCH_LIST)) and not report.refused:
                received = [branch for branch in join_list(write, listing) if branch.is_kept]
                for branch in received:
                    screen_changes(write.screen, OpenBranch(write.main, branch).state, write.main.state.root)
                report = structs.replace(report, branches=BranchNews([one.name for one in received]) or None)
        return structs.replace(report, mended=mended or None)

    trust = guarding.fresh_policy(project, dry_run=options.dry_run, offline=True)
    with guarding.holding(project, source, trust, dry_run=options.dry_run):
        report = with_consent(project.host, attempt)
    if report.applied:
        guarding.release(project, source)
    return report


class BundleShown(Result, frozen=True):
    """The items and skills are there only if they were asked for, and the bundle holds all of its history."""

    report: BundleReport
    log: list[LogEntry]
    contents: list[Detail] | None = None
    skills: list[Skill] | None = None

    def to_json(self) -> Json:
        shown = super().to_json()
        return {**shown.pop("report"), **shown}


def show_bundle(host: Host, path: Path, *, items: bool = False) -> BundleShown:
    """Read a bundle without a store, checking its checksum and every object."""
    bundle = OpenBundle(host, path)
    report, log = bundle.report(), [LogEntry.of(commit) for commit in bundle.commits]
    if not (items and (state := bundle.state)):
        return BundleShown(report, log)
    contents = [
        Detail.of(state, item_id_in(key), record) for key, record in state.records(ITEMS) if is_live(record)
    ]
    return BundleShown(report, log, contents, [Skill(*skill, is_read=True) for skill in state.skills()])


class BundlesMerged(Result, frozen=True):
    head: str | None


def merge_bundle_files(host: Host, ours: Path, theirs: Path) -> BundlesMerged:
    head = merge_bundles(host, ours, theirs)
    return BundlesMerged(head.hex() if head else None)
