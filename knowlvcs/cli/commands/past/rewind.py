"""restore, revert and undo."""

from collections.abc import Iterator, Sequence
from typing import Annotated

from msgspec import structs

from knowlvcs.app.past import rewind
from knowlvcs.app.past.rewind import TakenBack
from knowlvcs.app.terms import PRIVATE_HISTORY, Project, Summary, fields, history_for
from knowlvcs.cli.invocation import Output
from knowlvcs.cli.options import DryRun, ItemOrSkill, Patch, Private, Session, argument, option
from knowlvcs.cli.render.items import change_line
from knowlvcs.cli.render.patches import field_lines, remarkable_fields
from knowlvcs.cli.render.terminal import commit_label, paint, safe
from knowlvcs.cli.render.wrapping import wrap_all
from knowlvcs.plurals import plural

_LISTED = 20
_AFTERMATH = {
    "pull": "Your next push takes these back for everyone. `knowl revert {commit}` puts them back.",
    "import": "A peer that has synced this import loses these too, as does one whose own import of them has not "
    "come here yet. Importing an export or a bundle again will not bring them back, but `knowl revert {commit}` does.",
    "land": "The branch stays closed. `knowl revert {commit}` puts these back.",
    "share": "Its text stays in the shared history, which a push carries. Only `knowl erase` removes it.",
}


def _kept(change: Summary) -> Summary:
    names = ["forgotten since" if name == fields.EXISTS else name for name in change.fields]
    return structs.replace(change, fields=names or ["a peer imported it too"])


def rewound_lines(changes: Sequence[Summary], total: int, *, in_full: bool = False) -> Iterator[str]:
    listed = changes if in_full else changes[:_LISTED]
    for change in listed:
        yield from wrap_all([f"  {change_line(change, 2)}"])
        yield from (f"  {line}" for line in field_lines(remarkable_fields(change), 2))
    if more := total - len(listed):
        yield f"  and {plural(more, 'more change')}"


def _taken_back(report: TakenBack, verb: str) -> Iterator[str]:
    if report.reopened:
        yield f"Brought back the branch {safe(report.reopened)}"
        return
    if report.proposals:
        done = {"Undid": "Put back in the inbox", "Reverted": "Rejected", "Would revert": "Would reject"}[
            verb
        ]
        yield f"{done}: {plural(len(report.proposals), 'proposal')}"
        yield from rewound_lines(report.proposals, len(report.proposals), in_full=bool(report.dry_run))
    if report.commits == 0 and not report.erasures:
        yield from [] if report.proposals else ["Nothing was taken back."]
        return
    what = f"{safe(report.operation)} {commit_label(report.target)}"
    if report.commits is not None:
        what = plural(report.commits, "commit")
    nothing = "Nothing is left to take back from"
    yield f"{verb if report.changed else nothing} {what}"
    yield from rewound_lines(report.changes, report.changed, in_full=bool(report.dry_run))
    if report.branches:
        yield f"Branches that this changes: {safe(', '.join(report.branches))}"
    yield from (f"The erasure {commit_label(commit)} stays." for commit in report.erasures or ())
    if report.skipped:
        yield "Left as they are, having changed again since:"
        yield from wrap_all(f"  {change_line(_kept(change), 2)}" for change in report.skipped)
    yield from (f"  {paint('broken', 'red')} {safe(rule.problem)}" for rule in report.broken or ())
    if report.parted:
        yield "The two memories are apart again in this store. Nothing is forgotten anywhere else."
    elif report.commit and report.commits and (report.branches or report.proposals):
        yield "`knowl undo` puts these back."
    elif report.commit and report.commits:
        yield f"`knowl revert {report.commit[:12]}` puts these back."
    elif report.commit and report.operation in _AFTERMATH:
        yield _AFTERMATH[report.operation].format(commit=report.commit[:12])
    elif not (report.changed or report.skipped) and verb == "Undid":
        yield "To take back the operation before it, undo again."


def restore(
    project: Project,
    name: ItemOrSkill,
    at: Annotated[str | None, option("The version at this commit, snapshot or date.", metavar="REV")] = None,
) -> Output:
    """Bring back a forgotten item, or an earlier version of one.

    Example: knowl restore 4aa5 --at 2026-03-01
    """
    restored = rewind.restore(project, name, at)
    line = change_line(structs.replace(restored, action="restored"))
    return Output(restored, [line if restored.changed else f"{safe(restored.id)} is already as it was then."])


def revert(
    project: Project,
    revision: Annotated[
        str | None, argument("[REV|A..B]", "A commit, or those that B has and A lacks.")
    ] = None,
    session: Session = None,
    author: Annotated[
        str | None, option("Only what this author, machine or client wrote.", metavar="NAME")
    ] = None,
    since: Annotated[
        str | None, option("Only commits made then or later: a date, or '3 hours ago'.", metavar="DATE")
    ] = None,
    dry_run: DryRun = False,
    patch: Patch = False,
    private: Private = False,
) -> Output:
    """Take back a commit, a range or a whole session. What others wrote since stays.

    Example: knowl revert --session 5f0c21 --dry-run
    """
    report = rewind.revert(
        project,
        revision,
        history_for(private),
        session=session,
        author=author,
        since=since,
        dry_run=dry_run,
        with_text=patch,
    )
    lines = _taken_back(report, "Would revert" if dry_run else "Reverted")
    return Output(report, lines, failed=bool(report.skipped and not report.changed))


def undo(project: Project, private: Private = False) -> Output:
    """Take back this machine's last operation, even a pull or an import. Repeat it to go further back.

    Example: knowl undo
    """
    report = rewind.undo(project, PRIVATE_HISTORY if private else None)
    return Output(report, _taken_back(report, "Undid"))
