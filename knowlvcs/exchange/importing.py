"""`import`: telling JSONL from a bundle, and merging a bundle."""

from typing import Any, BinaryIO

from knowlvcs.errors import InvalidInputError
from knowlvcs.exchange import arrival
from knowlvcs.exchange.bundle import check_tips, unpack
from knowlvcs.exchange.jsonl_import import ImportOptions, import_jsonl
from knowlvcs.exchange.source import Source
from knowlvcs.objects.pack import Pack
from knowlvcs.refs.names import MAIN
from knowlvcs.store.erasures import unmerged_erasures
from knowlvcs.store.invariants import note_broken
from knowlvcs.store.merging import check_policy
from knowlvcs.store.project import Project
from knowlvcs.store.screening import screen_changes
from knowlvcs.store.seam import writing
from knowlvcs.store.strangers import with_consent
from knowlvcs.store.survey import mend


def import_from(project: Project, file: BinaryIO, options: ImportOptions) -> dict[str, Any]:
    source = Source(file)
    if not source.is_bundle:
        return note_broken(project, import_jsonl(project, source, options))
    if options.mine or options.repair_content_hash or options.ignore_checksum:
        raise InvalidInputError(
            "--mine, --repair-content-hash and --ignore-checksum are for JSONL, and this file is a bundle."
        )
    return import_bundle(project, source.pack(), options)


def import_bundle(project: Project, pack: Pack, options: ImportOptions) -> dict[str, Any]:
    check_policy(options.policy)
    check_tips(pack)
    mended = 0 if options.dry_run or pack.header.prerequisites else mend(project, pack.objects)

    def attempt(agreed: bool) -> dict[str, Any]:
        with writing(project, "import", dry_run=options.dry_run, allow_secret=options.allow_secret) as write:
            before, tip = write.shared.state, pack.header.tips.get(MAIN)
            unpack(project.host, write.txn, pack, before.erased, unmerged_erasures(write))
            report = arrival.merge_and_report(
                write, tip, options.policy, agreed=agreed, patches=options.patches
            )
            screen_changes(write.screen, write.shared.state, before.root)
        return report

    report = note_broken(project, with_consent(project.host, attempt))
    return {**report, "mended": mended} if mended else report
