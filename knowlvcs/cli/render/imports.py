"""How the report of an import of sources looks as text."""

from collections.abc import Iterator

from knowlvcs.app.exchange.importing import SourcesReport
from knowlvcs.cli.render.items import change_line
from knowlvcs.cli.render.merges import change_lines, counts_text, divergent_lines
from knowlvcs.cli.render.terminal import paint, safe
from knowlvcs.plurals import plural

_LISTED = 20


def _changes(report: SourcesReport, patches: bool) -> Iterator[str]:
    changes, private = report.changes or [], set(report.private)
    if patches:
        yield from change_lines(changes, len(changes), patches)
        return
    listed = changes[:_LISTED] if report.applied else changes
    for change in listed:
        mark = " (private)" if change.id in private else ""
        yield f"  {change_line(change, 2 + len(mark))}{paint(mark, 'dim')}"
    if more := len(changes) - len(listed):
        yield f"  and {plural(more, 'more change')}"


def source_lines(report: SourcesReport, patches: bool) -> Iterator[str]:
    if report.is_refusal:
        yield from divergent_lines(report)
        return
    if not report.sources:
        yield "Found nothing to import. To import other Markdown, name its file or folder."
    for source in report.sources:
        files = safe(source.paths[0]) if len(source.paths) == 1 else plural(len(source.paths), "file")
        yield f"{source.title[0].upper()}{source.title[1:]}: {files}"
    if report.sources:
        verb = "Nothing new" if not report.changed else "Imported" if report.applied else "Would import"
        private = f" ({len(report.private):,} private)" if report.private else ""
        yield f"{verb}: {counts_text(report) or 'no items'}{private}"
    if skills := counts_text(report.skills):
        yield f"Skills: {skills}"
    yield from _changes(report, patches)
    yield from divergent_lines(report)
    yield from (
        f"  {paint('broken', 'red')} {safe(rule.problem)}" for rule in (report.broken or ())[:_LISTED]
    )
    if report.applied and report.conflicts:
        yield "Both values are kept. See `knowl conflicts`."
    if report.missing:
        yield "These are no longer in their files, and were kept. Retire each with `knowl supersede` or `knowl forget`."
    yield from (
        f"  {paint(safe(one.id), 'dim')} {safe(one.title)} ({safe(one.source)})" for one in report.missing
    )
    yield from map(safe, report.notes)
