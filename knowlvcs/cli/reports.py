"""How the report of an import or a pull looks as text."""

from collections.abc import Iterator
from typing import Any

import typer

from knowlvcs.cli import terminal
from knowlvcs.cli.items import change_line
from knowlvcs.cli.terminal import paint, plural, safe

_LISTED = 20
_WORDS = {
    "inserted": "new",
    "updated": "updated",
    "deleted": "deleted",
    "keptLocal": "kept as they are here",
    "identical": "identical",
    "blockedByTombstone": "left deleted",
    "erased": "left erased",
}


def _counts(part: dict[str, Any]) -> str:
    counts = part | part.get("wouldApply", {})
    return ", ".join(f"{counts[name]:,} {words}" for name, words in _WORDS.items() if counts.get(name))


def change_lines(changes: list[dict[str, Any]], total: int, patches: bool) -> Iterator[str]:
    """With `patches`, every change with its text, and otherwise the first few by name."""
    if patches:
        from knowlvcs.cli.patches import patch_lines

        yield from (f"  {line}" for change in changes for line in patch_lines(change, 2))
        return
    yield from (f"  {change_line(change, 2)}" for change in changes[:_LISTED])
    if total > _LISTED:
        yield f"  and {plural(total - _LISTED, 'more change')}"


def _divergent(report: dict[str, Any], patches: bool = False) -> Iterator[str]:
    skills = [
        {"id": f"skill {skill['name']}", **skill} for skill in report.get("skills", {}).get("divergent", ())
    ]
    divergent = report["divergent"] + skills
    listed = divergent if patches else divergent[:_LISTED]
    for entry in listed:
        fields = f" ({', '.join(entry['fields'])})" if entry.get("fields") else ""
        outcome = "" if is_refusal(report) else f": {entry['taken']} is current"
        yield f"  {paint('diverged', 'red')} " + safe(
            f"{entry['id']} {entry.get('title') or ''}".rstrip() + fields + outcome
        )
        if patches:
            from knowlvcs.cli.patches import field_lines

            yield from (f"  {line}" for line in field_lines(entry.get("diff", ()), 2))
    if len(divergent) > len(listed):
        yield f"  and {len(divergent) - _LISTED:,} more that diverged"


def is_refusal(report: dict[str, Any]) -> bool:
    return bool(report["conflicts"]) and not report["applied"] and "wouldApply" not in report


def report_lines(report: dict[str, Any], verb: str, past: str, source: str, patches: bool) -> Iterator[str]:
    """`verb` and `past` are as in "pull" and "Pulled"."""
    if is_refusal(report):
        yield from _divergent(report)
        return
    if report.get("mended"):
        yield f"Mended {plural(report['mended'], 'damaged object')}."
    items, skills = _counts(report), _counts(report.get("skills", {}))
    if report.get("commits") == 0 and not (items or skills):
        yield f"Nothing new in {safe(source)}."
        return
    commits = f" {plural(report['commits'], 'commit')} from" if "commits" in report else ""
    yield f"{past if report['applied'] else f'Would {verb}'}{commits} {safe(source)}"
    if items:
        yield f"Items: {items}"
    if skills:
        yield f"Skills: {skills}"
    if report.get("hashRepaired"):
        yield f"Content hashes repaired: {report['hashRepaired']:,}"
    yield from change_lines(report.get("changes", []), report.get("changed", 0), patches)
    yield from _divergent(report, patches)
    yield from (
        f"  {paint('broken', 'red')} {safe(entry['problem'])}" for entry in report.get("broken", ())[:_LISTED]
    )
    if report["applied"] and report.get("erasures"):
        yield "What was erased is hidden. `knowl gc --apply` destroys its bytes here too."
    if report["applied"] and report["conflicts"]:
        yield "Both values are kept. See `knowl conflicts`."
    if not (report["applied"] or patches) and (report.get("changed") or report["conflicts"]):
        yield "To read the text, add -p."


def exit_if_refused(report: dict[str, Any]) -> None:
    if is_refusal(report):
        terminal.warn(
            f"knowl: Both sides changed {plural(report['conflicts'], 'item')}, so nothing was changed.\n"
            "Choose with --on-divergence newer, skip or theirs."
        )
        raise typer.Exit(1)
