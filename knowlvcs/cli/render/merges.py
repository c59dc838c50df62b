"""How the report of an import or a pull looks as text."""

from collections.abc import Iterator, Sequence

from knowlvcs.app.exchange.reports import BranchNews, Counts, Divergence, Landed, MergeReport
from knowlvcs.app.terms import Summary
from knowlvcs.cli.render.items import change_line
from knowlvcs.cli.render.patches import field_lines, patch_lines
from knowlvcs.cli.render.terminal import paint, safe
from knowlvcs.errors import KnowlError
from knowlvcs.plurals import plural

_LISTED = 20
_WORDS = {
    "inserted": "new",
    "updated": "updated",
    "deleted": "deleted",
    "kept_local": "kept as they are here",
    "identical": "identical",
    "blocked_by_tombstone": "left deleted",
    "erased": "left erased",
}


def counts_text(part: Counts | None) -> str:
    counts = {name: getattr(part, name, 0) or getattr(part and part.would_apply, name, 0) for name in _WORDS}
    return ", ".join(f"{count:,} {_WORDS[name]}" for name, count in counts.items() if count)


def divergent_lines(report: MergeReport, patches: bool = False) -> Iterator[str]:
    skills = (report.skills and report.skills.divergent) or ()
    divergent = [
        *report.divergent,
        *(Divergence(f"skill {skill.name}", None, skill.taken) for skill in skills),
    ]
    listed = divergent if patches else divergent[:_LISTED]
    for entry in listed:
        fields = f" ({', '.join(entry.fields)})" if entry.fields else ""
        outcome = "" if report.is_refusal else f": {entry.taken} is current"
        yield f"  {paint('diverged', 'red')} " + safe(
            f"{entry.id} {entry.title or ''}".rstrip() + fields + outcome
        )
        if patches:
            yield from (f"  {line}" for line in field_lines(entry.diff or (), 2))
    if len(divergent) > len(listed):
        yield f"  and {len(divergent) - _LISTED:,} more that diverged"


def change_lines(changes: Sequence[Summary], total: int, patches: bool) -> Iterator[str]:
    """With `patches`, every change with its text, and otherwise the first few by name."""
    if patches:
        yield from (f"  {line}" for change in changes for line in patch_lines(change, 2))
        return
    yield from (f"  {change_line(change, 2)}" for change in changes[:_LISTED])
    if total > _LISTED:
        yield f"  and {plural(total - _LISTED, 'more change')}"


def landed_lines(landed: Landed, verb: str = "Landed") -> Iterator[str]:
    yield f"{verb} the branch {safe(landed.name)} on main, with {plural(landed.changed, 'change')}"
    yield from change_lines(landed.changes, landed.changed, False)
    for entry in landed.divergent[:_LISTED]:
        yield f"  {paint('diverged', 'red')} {safe(entry.id)} {safe(entry.title or '')}".rstrip()
    if landed.divergent:
        yield "Both values are kept. See `knowl conflicts`."


def _named(names: Sequence[str]) -> str:
    distinct = list(dict.fromkeys(names))
    more = f" and {len(distinct) - _LISTED:,} more" if len(distinct) > _LISTED else ""
    return f"the branch{'es' * (len(distinct) > 1)} {safe(', '.join(distinct[:_LISTED]))}{more}"


def branch_lines(news: BranchNews | None) -> Iterator[str]:
    if not news:
        return
    if news.received:
        yield f"Received {_named(news.received)}"
    for landed in news.landed:
        yield from landed_lines(landed)
    if news.abandoned:
        yield f"The code of {_named(news.abandoned)} was deleted unmerged, so it is abandoned. See `knowl branch list`."
    if news.deleted:
        yield f"Somebody deleted {_named(news.deleted)}. What they had not seen is kept: see `knowl branch list`."
    if news.sent:
        yield f"Sent {_named(news.sent)}"


def report_lines(report: MergeReport, verb: str, source: str | None, patches: bool) -> Iterator[str]:
    """`verb` is pull or import."""
    yield from _main_lines(report, verb, source, patches)
    yield from branch_lines(report.branches)


def _main_lines(report: MergeReport, verb: str, source: str | None, patches: bool) -> Iterator[str]:
    if report.is_refusal:
        yield from divergent_lines(report)
        return
    if report.mended:
        yield f"Mended {plural(report.mended, 'damaged object')}."
    items, skills = counts_text(report), counts_text(report.skills)
    if report.commits == 0 and not (items or skills):
        yield f"Nothing new {'for main ' * bool(report.branches)}in {safe(source)}."
        return
    commits = "" if report.commits is None else f" {plural(report.commits, 'commit')} from"
    yield f"{f'{verb.title()}ed' if report.applied else f'Would {verb}'}{commits} {safe(source)}"
    if items:
        yield f"Items: {items}"
    if skills:
        yield f"Skills: {skills}"
    if report.hash_repaired:
        yield f"Content hashes repaired: {report.hash_repaired:,}"
    yield from change_lines(report.changes or (), report.changed or 0, patches)
    yield from change_lines(merged := report.merged or (), len(merged), False)
    yield from divergent_lines(report, patches)
    yield from (
        f"  {paint('broken', 'red')} {safe(rule.problem)}" for rule in (report.broken or ())[:_LISTED]
    )
    if report.applied and report.erasures:
        yield "What was erased is hidden. `knowl gc --apply` destroys its bytes here too, besides all that `knowl gc` lists."
    if report.applied and report.conflicts:
        yield "Both values are kept. See `knowl conflicts`."
    if not (report.applied or patches) and (report.changed or report.conflicts):
        yield "To read the text, add -p."


def refusal(report: MergeReport) -> KnowlError | None:
    if not report.is_refusal:
        return None
    cause = f"Both sides changed {plural(report.conflicts, 'item')}, so nothing was changed."
    return KnowlError(cause, "Choose with --on-divergence newer, skip or theirs.")
