"""store, decide, update, supersede, share and forget."""

import sys
from typing import Annotated, Any

import typer

from knowlvcs.app import items
from knowlvcs.app.items import Outcome
from knowlvcs.app.terms import FieldError, fields, history_for
from knowlvcs.cli.completion import one_of
from knowlvcs.cli.options import AllowSecret, AsJson, ItemArgument, json_by_default, open_project, show
from knowlvcs.cli.render.items import conflict_lines, named
from knowlvcs.cli.render.terminal import paint, safe
from knowlvcs.errors import InvalidInputError
from knowlvcs.results import Json
from knowlvcs.unicode import decode_text


def _choice(choices: tuple[str, ...]) -> Any:
    return typer.Option(help=f"One of {', '.join(choices)}.", autocompletion=one_of(choices))


Content = Annotated[str, typer.Argument(metavar="CONTENT", help="The text, or - to read it from stdin.")]
Reasoning = Annotated[
    str | None, typer.Option("--reasoning", "-r", help="Why it is so, or - to read that from stdin.")
]
Tags = Annotated[
    list[str] | None, typer.Option("--tag", "--tags", "-t", help="A tag. Give several if you like.")
]
Paths = Annotated[list[str] | None, typer.Option("--path", "--paths", help="A file that it bears on.")]
Alternatives = Annotated[
    list[str] | None,
    typer.Option("--alternative", "--alternatives", "-a", help="An option that was turned down."),
]
Source = Annotated[str | None, typer.Option(help="Where it comes from.")]
SourceCommit = Annotated[str | None, typer.Option(help="The git commit that it comes from.")]
Confidence = Annotated[float | None, typer.Option(help="From 0 to 1.")]
Provenance = Annotated[str | None, _choice(fields.PROVENANCES)]
Supersedes = Annotated[str | None, typer.Option(metavar="ID", help="Retire this older item in its favour.")]
Local = Annotated[bool, typer.Option("--local", help="Keep it private: it never leaves this machine.")]


def _with_stdin(given: Json) -> Json:
    """The fields, with what is piped in standing for a content or a reasoning of `-`."""
    piped = [name for name in ("content", "reasoning") if given[name] == "-"]
    if len(piped) > 1:
        raise InvalidInputError(
            "The content and the reasoning cannot both come from stdin.", "Give - only once."
        )
    try:
        return given | {
            name: decode_text(sys.stdin.buffer.read(4 * fields.MAX_TEXT + 8)).rstrip("\r\n") for name in piped
        }
    except UnicodeDecodeError:
        raise FieldError(piped[0], "on stdin is not UTF-8 or UTF-16 text, or is too long") from None


def show_outcome(as_json: bool, outcome: Outcome, done: str, unchanged: str = "Nothing to change in") -> None:
    lines = [f"{done if outcome.changed else unchanged} {named(outcome.item)}", *conflict_lines(outcome.item)]
    show(as_json, outcome, lines)


def _store(
    given: Json, supersedes: str | None, operation: str, local: bool, allow_secret: bool, as_json: bool
) -> None:
    given = _with_stdin(given)
    with open_project() as project:
        outcome = items.store(
            project,
            given,
            supersedes=supersedes,
            history=history_for(local),
            operation=operation,
            allow_secret=allow_secret,
            find_similar=True,
        )
    lines = [
        f"{'Stored' if outcome.changed else 'Already stored as'} {named(outcome.item)}"
        + " (private)" * outcome.local,
        *conflict_lines(outcome.item),
        *(f"Retired {named(item)}" for item in outcome.retired),
    ]
    if outcome.similar:
        lines += ["Similar items are active:", *(f"  {named(item)}" for item in outcome.similar)]
        lines += [f"If this replaces one, run `knowl supersede ID {outcome.item.id}`."]
    show(as_json, outcome, lines)


def store(
    content: Content,
    title: Annotated[str, typer.Option(help="A short name for it.")],
    category: Annotated[str, _choice(fields.CATEGORIES)],
    tags: Tags = None,
    paths: Paths = None,
    reasoning: Reasoning = None,
    alternatives: Alternatives = None,
    source: Source = None,
    source_commit: SourceCommit = None,
    confidence: Confidence = None,
    provenance: Provenance = None,
    conflict_key: Annotated[str | None, typer.Option(help="The question that it answers.")] = None,
    exclusive: Annotated[
        bool, typer.Option("--exclusive", help="Allow no other active holder of the key.")
    ] = False,
    supersedes: Supersedes = None,
    local: Local = False,
    allow_secret: AllowSecret = False,
    as_json: AsJson = False,
) -> None:
    """Record a fact, decision, goal or constraint.

    Example: knowl store "The deck takes 64 cars." --title "Deck limit" --category constraint
    """
    given = {
        "title": title,
        "content": content,
        "category": category,
        "tags": tags,
        "affectedPaths": paths,
        "reasoning": reasoning,
        "alternatives": alternatives,
        "source": source,
        "sourceCommit": source_commit,
        "confidence": confidence,
        "provenance": provenance,
        "conflictKey": conflict_key,
        "conflictExclusive": exclusive or None,
    }
    _store(given, supersedes, "store", local, allow_secret, as_json)


def decide(
    title: Annotated[str, typer.Argument(metavar="TITLE", help="A short name for the decision.")],
    content: Content,
    reasoning: Reasoning = None,
    alternatives: Alternatives = None,
    tags: Tags = None,
    supersedes: Supersedes = None,
    local: Local = False,
    allow_secret: AllowSecret = False,
    as_json: AsJson = False,
) -> None:
    """Record a decision, with why and what else was weighed.

    Example: knowl decide "Use SQLite" "One file per pier." -r "It works offline." -a PostgreSQL
    """
    given = {
        "title": title,
        "content": content,
        "reasoning": reasoning,
        "alternatives": alternatives,
    }
    _store(
        {**given, "tags": tags, "category": "decision"}, supersedes, "decide", local, allow_secret, as_json
    )


def update(
    item_id: ItemArgument,
    title: Annotated[str | None, typer.Option(help="A new title.")] = None,
    content: Annotated[str | None, typer.Option(help="New text, or - to read it from stdin.")] = None,
    reasoning: Reasoning = None,
    category: Annotated[str | None, _choice(fields.CATEGORIES)] = None,
    status: Annotated[str | None, _choice(fields.STATUSES)] = None,
    freshness: Annotated[str | None, _choice(fields.FRESHNESS)] = None,
    visibility: Annotated[str | None, _choice(fields.VISIBILITIES)] = None,
    confidence: Confidence = None,
    tags: Tags = None,
    untag: Annotated[list[str] | None, typer.Option("--untag", help="A tag to remove.")] = None,
    paths: Paths = None,
    alternatives: Alternatives = None,
    source: Source = None,
    source_commit: SourceCommit = None,
    provenance: Provenance = None,
    allow_secret: AllowSecret = False,
    as_json: AsJson = False,
) -> None:
    """Change an item. --tag adds a tag, while --path and --alternative replace their lists.

    Example: knowl update 4aa5 --status deprecated --tag legacy
    """
    options = {
        "title": title,
        "content": content,
        "reasoning": reasoning,
        "category": category,
        "status": status,
        "freshness": freshness,
        "visibility": visibility,
        "confidence": confidence,
        "affectedPaths": paths,
        "alternatives": alternatives,
        "source": source,
        "sourceCommit": source_commit,
        "provenance": provenance,
    }
    given = {name: value for name, value in _with_stdin(options).items() if value is not None}
    if not (given or tags or untag):
        raise typer.BadParameter("Say what to change, such as --content or --status.")
    with open_project() as project:
        outcome = items.update(
            project, item_id, given, tag=tags or (), untag=untag or (), allow_secret=allow_secret
        )
    show_outcome(as_json, outcome, "Updated")


def supersede(
    old: Annotated[str, typer.Argument(metavar="OLD", help="The item to retire.")],
    new: Annotated[str, typer.Argument(metavar="NEW", help="The item that replaces it.")],
    as_json: AsJson = False,
) -> None:
    """Retire one item in favour of another.

    Example: knowl supersede 4aa5 f160
    """
    with open_project() as project:
        outcome = items.supersede(project, old, new)
    show_outcome(json_by_default(as_json), outcome, "Retired", "Already retired:")


def share(item_id: ItemArgument, allow_secret: AllowSecret = False, as_json: AsJson = False) -> None:
    """Publish a private item's current version. Its earlier versions stay private.

    Example: knowl share 4aa5
    """
    with open_project() as project:
        item = items.share(project, item_id, allow_secret=allow_secret)
    show(as_json, item, [f"Shared {named(item)}"])


def forget(
    item_id: ItemArgument,
    reason: Annotated[str | None, typer.Option(help="Why. It stays in this machine's forget log.")] = None,
    allow_secret: AllowSecret = False,
    as_json: AsJson = False,
) -> None:
    """Delete an item. Its text stays in history.

    Example: knowl forget 4aa5 --reason "That pier has closed."
    """
    with open_project() as project:
        item = items.forget(project, item_id, reason, allow_secret=allow_secret)
    show(as_json, item, [f"Forgot {paint(safe(item.id), 'yellow')} {safe(item.title)}"])
