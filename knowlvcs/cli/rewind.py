"""restore, revert and undo."""

from collections.abc import Iterator
from typing import Annotated, Any

import typer

from knowlvcs.cli.common import Json, Private, open_project, show
from knowlvcs.cli.items import change_line
from knowlvcs.cli.terminal import paint, plural, safe
from knowlvcs.cli.wrapping import wrap_all
from knowlvcs.knowledge.fields import EXISTS
from knowlvcs.store import rewind

_LISTED = 20
_AFTERMATH = {
    "pull": "Your next push takes these back for everyone. `knowl revert {commit}` puts them back.",
    "import": "Importing that file again will not bring these back. `knowl revert {commit}` does.",
    "share": "Its text stays in the shared history, which a push carries. Only `knowl erase` removes it.",
}


def _kept(change: dict[str, Any]) -> dict[str, Any]:
    return {**change, "fields": ["forgotten since" if name == EXISTS else name for name in change["fields"]]}


def rewound_lines(report: dict[str, Any], *, in_full: bool = False) -> Iterator[str]:
    listed = report["changes"] if in_full else report["changes"][:_LISTED]
    yield from wrap_all(f"  {change_line(change, 2)}" for change in listed)
    if more := report["changed"] - len(listed):
        yield f"  and {plural(more, 'more change')}"
    if report["skipped"]:
        yield "Left as they are, having changed again since:"
        yield from wrap_all(f"  {change_line(_kept(change), 2)}" for change in report["skipped"])
    yield from (f"  {paint('broken', 'red')} {safe(entry['problem'])}" for entry in report.get("broken", ()))


def _taken_back(report: dict[str, Any], verb: str) -> Iterator[str]:
    what = f"{safe(report['operation'])} {paint(report['target'][:12], 'yellow')}"
    yield f"{verb} {what}" if report["changed"] else f"Nothing was taken back of {what}"
    yield from rewound_lines(report)
    if report.get("parted"):
        yield "The two memories are apart again in this store. Nothing is forgotten anywhere else."
    elif report["changed"] and report["operation"] in _AFTERMATH:
        yield _AFTERMATH[report["operation"]].format(commit=report["commit"][:12])
    elif not (report["changed"] or report["skipped"]) and verb == "Undid":
        yield "To take back the operation before it, undo again."


def restore(
    name: Annotated[str, typer.Argument(metavar="ID", help="An item's id, or a skill's name.")],
    at: Annotated[
        str | None, typer.Option(metavar="REV", help="The version at this commit, snapshot or date.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Bring back a forgotten item, or an earlier version of one.

    Example: knowl restore 4aa5 --at 2026-03-01
    """
    with open_project() as project:
        summary, changed = rewind.restore(project, name, at)
    shown = summary.to_json()
    line = (
        change_line({**shown, "action": "restored"})
        if changed
        else f"{safe(summary.id)} is already as it was then."
    )
    show(as_json, {**shown, "changed": changed}, [line])


def revert(
    revision: Annotated[str, typer.Argument(metavar="REV", help="The commit to take back.")],
    private: Private = False,
    as_json: Json = False,
) -> None:
    """Take back one commit, except for fields that have changed again since.

    Example: knowl revert 372a9379
    """
    with open_project() as project:
        report = rewind.revert(project, revision, private=private)
    show(as_json, report, _taken_back(report, "Reverted"))
    if report["skipped"] and not report["changed"]:
        raise typer.Exit(1)


def undo(private: Private = False, as_json: Json = False) -> None:
    """Take back this machine's last operation, even a pull or an import. Repeat it to go further back.

    Example: knowl undo
    """
    with open_project() as project:
        report = rewind.undo(project, private=private)
    show(as_json, report, _taken_back(report, "Undid"))
