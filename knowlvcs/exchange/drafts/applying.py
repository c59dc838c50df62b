"""One import of sources: all of them in one write, or none of them."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from msgspec import structs

from knowlvcs.exchange.drafts.report import Found, SourcesReport
from knowlvcs.exchange.drafts.rules import DraftRules
from knowlvcs.exchange.importers import knowl_db, vault
from knowlvcs.exchange.importers.interface import Reading
from knowlvcs.exchange.importers.listing import IMPORTERS, KINDS, Sources
from knowlvcs.exchange.jsonl.reader import ImportOptions
from knowlvcs.exchange.merge_report import Counts, MergeReport, combine
from knowlvcs.history.diff import patch
from knowlvcs.knowledge.changes import Summary, summarise
from knowlvcs.objects.envelope import ObjectId
from knowlvcs.results import Json
from knowlvcs.store.seam import Write
from knowlvcs.store.view import OpenHistory

_COUNTED = ("inserted", "updated", "deleted", "identical", "kept_local")
_LEFT_OUT = ("blocked_by_tombstone", "erased")


def read_all(sources: Sources) -> Reading:
    """Done before the write begins, so that no other writer waits for it."""
    whole = Reading()
    for importer in IMPORTERS:
        if files := sources.files.get(importer.NAME):
            reading = importer.read(files)
            whole.drafts += reading.drafts
            whole.notes += reading.notes
    return whole


def _counts_in(report: MergeReport) -> Counter[str]:
    counted = {name: getattr(report.would_apply or report, name) or 0 for name in _COUNTED}
    return Counter(counted | {name: getattr(report, name) or 0 for name in _LEFT_OUT})


def _report_counts(counts: Counter[str], *, dry_run: bool) -> Json:
    done: Json = {name: counts[name] for name in _COUNTED}
    shown: Json = {**dict.fromkeys(_COUNTED, 0), "would_apply": Counts(**done)} if dry_run else done
    return shown | {name: counts[name] or None for name in _LEFT_OUT}


def _changes(history: OpenHistory, old_root: ObjectId, *, with_text: bool) -> Iterator[Summary]:
    for key, before, after in history.state.changes_since(old_root):
        summary = summarise(key, before, after)
        yield patch(history.txn, (summary, before, after)) if with_text else summary


def _listed(sources: Sources) -> list[Found]:
    found = ((kind, sources.files.get(kind.NAME)) for kind in KINDS)
    return [Found(kind.NAME, kind.TITLE, [file.name for file in files]) for kind, files in found if files]


def import_sources(
    write: Write, sources: Sources, reading: Reading, root: Path, options: ImportOptions
) -> SourcesReport:
    old_roots = {history: history.state.root for history in write}
    pages = vault.TakenBack(write)
    for page in sources.files.get(vault.NAME, ()):
        pages.take(page)
    rules = DraftRules(write, reading.drafts, private=options.local)
    rules.apply()
    counts, divergent = rules.counts + pages.counts, rules.divergent + pages.divergent
    conflicts, skills = len(divergent), []
    for file in sources.files.get(knowl_db.NAME, ()):
        report = knowl_db.import_database(
            write, file, structs.replace(options, patches=False), private=options.local
        )
        if report.is_refusal:
            return SourcesReport(**structs.asdict(report))
        counts += _counts_in(report)
        divergent += report.divergent
        skills += [report.skills] if report.skills else []
    read = [file for importer in IMPORTERS for file in sources.files.get(importer.NAME, ())]
    missing = list(rules.missing(read, sources.folders, root))
    write.commit_staged()
    if not write.dry_run:
        pages.release()
    changes = {one: list(_changes(one, old, with_text=options.patches)) for one, old in old_roots.items()}
    return SourcesReport(
        **_report_counts(counts, dry_run=write.dry_run),
        skills=combine(skills) if skills else None,
        conflicts=conflicts,
        applied=not write.dry_run,
        divergent=divergent,
        changed=sum(map(len, changes.values())),
        changes=[change for found in changes.values() for change in found],
        sources=_listed(sources),
        private=[change.id for change in changes[write.private]],
        missing=missing,
        notes=reading.notes + pages.notes + rules.notes,
    )
