"""How cited code looks as text, and as GitHub's annotations."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from knowlvcs.app.terms import Item, label
from knowlvcs.cli.render.terminal import paint, safe, safe_lines

if TYPE_CHECKING:
    from knowlvcs.app.checking import Checked
    from knowlvcs.app.reading import Citation, Verdict

_COLOURS = {"intact": "green", "moved": "cyan", "changed": "yellow", "gone": "red"}
_SIGN_COLOURS = {"-": "red", "+": "green"}


def citation_line(citation: "Citation") -> str:
    return f"{paint(citation.state.ljust(7), _COLOURS[citation.state])}  {safe(label(citation.path, citation.lines))}"


def cited_lines(item: Item) -> Iterator[str]:
    """What a write says of the item's citations."""
    for citation in item.citations:
        yield f"Cites {safe(label(citation.path, citation.lines))}" + f" ({citation.state})" * (
            citation.state != "intact"
        )
    if any(citation.state == "changed" for citation in item.citations):
        yield f"Once it holds for the changed code, run `knowl update {safe(item.id)} --confirm`."


def verdict_lines(verdict: "Verdict") -> Iterator[str]:
    was = f" (was {safe(verdict.cited)})" * (verdict.cited != label(verdict.path, verdict.lines))
    yield citation_line(verdict) + paint(was + " (a path that it names)" * verdict.is_named, "dim")
    for line in safe_lines(verdict.difference) if verdict.difference else ():
        yield "    " + paint(line, _SIGN_COLOURS.get(line[:1], "dim"))


def next_steps(item_id: str, verdicts: Sequence["Verdict"]) -> Iterator[str]:
    update, broken = f"knowl update {safe(item_id)}", [one for one in verdicts if not one.holds]
    if any(one.state == "changed" for one in broken):
        yield f"If it still holds, run `{update} --confirm`. If not, add --content to correct it."
    if any(one.state == "gone" and not one.is_named for one in broken):
        yield f"Run `{update}` with --cite for the code's new place, --uncite for its old one, or --status deprecated."
    if not broken and any(one.path != one.cited_path and not one.is_named for one in verdicts):
        yield f"Run `{update} --confirm`, so that agents are given it for the code's new file."
    if any(one.is_named for one in broken):
        yield f"Run `{update}` with --path for its paths as they are now, or --status deprecated."


def _escaped(text: str) -> str:
    return "%0A".join(line.replace("%", "%25") for line in safe_lines(text))


def _property(text: str) -> str:
    return _escaped(text).replace(":", "%3A").replace(",", "%2C")


def annotations(item: "Checked", folder: str) -> Iterator[str]:
    """`folder` leads from the repository's top to the project's root."""
    for verdict in item.citations:
        if not verdict.holds:
            place = f"file={_property(folder + verdict.path)}"
            if verdict.lines and verdict.state == "changed":
                place += f",line={verdict.lines[0]},endLine={verdict.lines[1]}"
            what = "has changed" if verdict.state == "changed" else "is gone"
            said = f'"{item.title}" ({item.id}) rests on {label(verdict.path, verdict.lines)}, which {what}.'
            text = "\n".join(filter(None, (said, verdict.difference, *next_steps(item.id, [verdict]))))
            yield f"::error {place},title={_property('knowl: ' + item.title[:200])}::{_escaped(text)}"
