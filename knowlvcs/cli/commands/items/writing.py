"""store, decide, update, supersede, share and forget."""

import sys
from typing import Annotated, Any

import typer
from msgspec import structs

from knowlvcs.app import items
from knowlvcs.app.items import Citing, Outcome
from knowlvcs.app.terms import FieldError, Project, fields, history_for
from knowlvcs.cli.invocation import Output, open_project
from knowlvcs.cli.options import AllowSecret, ItemArgument, argument, option
from knowlvcs.cli.render.citations import cited_lines
from knowlvcs.cli.render.items import conflict_lines, named
from knowlvcs.cli.render.terminal import id_label, safe
from knowlvcs.errors import InvalidInputError
from knowlvcs.results import Json
from knowlvcs.unicode import decode_text


def _choice(choices: tuple[str, ...]) -> Any:
    return option(f"One of {', '.join(choices)}.", offers=choices)


Content = Annotated[str, argument("CONTENT", "The text, or - to read it from stdin.")]
Reasoning = Annotated[str | None, option("--reasoning", "-r", "Why it is so, or - to read that from stdin.")]
Tags = Annotated[list[str] | None, option("--tag", "--tags", "-t", "A tag. Give several if you like.")]
Paths = Annotated[list[str] | None, option("--path", "--paths", "A file that it bears on.")]
Cite = Annotated[
    list[str] | None,
    option("--cite", "Code that it rests on: a file, or lines of one.", metavar="PATH[:A[-B]]"),
]
Alternatives = Annotated[
    list[str] | None, option("--alternative", "--alternatives", "-a", "An option that was turned down.")
]
Source = Annotated[str | None, option("Where it comes from.")]
SourceCommit = Annotated[str | None, option("The git commit that it comes from.")]
Confidence = Annotated[float | None, option("From 0 to 1.")]
Provenance = Annotated[str | None, _choice(fields.PROVENANCES)]
Supersedes = Annotated[str | None, option("Retire this older item in its favour.", metavar="ID")]
Local = Annotated[bool, option("--local", "Keep it private: it never leaves this machine.")]


def _with_stdin(given: Json) -> Json:
    """Replace a content or a reasoning of `-` with the text on stdin."""
    piped = [name for name in ("content", "reasoning") if given.get(name) == "-"]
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


def outcome_output(outcome: Outcome, done: str, unchanged: str = "Nothing to change in") -> Output:
    lines = [f"{done if outcome.changed else unchanged} {named(outcome.item)}", *conflict_lines(outcome.item)]
    return Output(outcome, [*lines, *cited_lines(outcome.item)])


def _store(
    given: Json,
    cite: list[str] | None,
    supersedes: str | None,
    operation: str,
    local: bool,
    allow_secret: bool,
) -> Output:
    given = _with_stdin(given)
    with open_project() as project:
        outcome = items.store(
            project,
            given,
            cite=cite or (),
            supersedes=supersedes,
            history=history_for(local),
            operation=operation,
            allow_secret=allow_secret,
            find_similar=True,
        )
    lines = [
        f"{'Already stored as' if outcome.is_repeat else 'Stored'} {named(outcome.item)}"
        + " (private)" * outcome.local,
        *conflict_lines(outcome.item),
        *cited_lines(outcome.item),
        *(f"Retired {named(item)}" for item in outcome.retired),
    ]
    if outcome.similar:
        lines += ["Similar items are active:", *(f"  {named(item)}" for item in outcome.similar)]
        lines += [f"If this replaces one, run `knowl supersede ID {outcome.item.id}`."]
    return Output(outcome, lines).written_on(project)


def store(
    content: Content,
    title: Annotated[str, option("A short name for it.")],
    category: Annotated[str, _choice(fields.CATEGORIES)],
    tags: Tags = None,
    paths: Paths = None,
    cite: Cite = None,
    reasoning: Reasoning = None,
    alternatives: Alternatives = None,
    source: Source = None,
    source_commit: SourceCommit = None,
    confidence: Confidence = None,
    provenance: Provenance = None,
    conflict_key: Annotated[str | None, option("The question that it answers.")] = None,
    exclusive: Annotated[bool, option("--exclusive", "Allow no other active holder of the key.")] = False,
    supersedes: Supersedes = None,
    local: Local = False,
    allow_secret: AllowSecret = False,
) -> Output:
    """Record a fact, decision, goal or constraint.

    Example: knowl store "The deck takes 64 cars." --title "Deck limit" --category constraint
    """
    given = items.fields_among(locals(), affected_paths=paths, conflict_exclusive=exclusive or None)
    return _store(given, cite, supersedes, "store", local, allow_secret)


def decide(
    title: Annotated[str, argument("TITLE", "A short name for the decision.")],
    content: Content,
    reasoning: Reasoning = None,
    alternatives: Alternatives = None,
    tags: Tags = None,
    paths: Paths = None,
    cite: Cite = None,
    source: Source = None,
    supersedes: Supersedes = None,
    local: Local = False,
    allow_secret: AllowSecret = False,
) -> Output:
    """Record a decision, with why and what else was weighed.

    Example: knowl decide "Use SQLite" "One file per pier." -r "It works offline." -a PostgreSQL
    """
    given = items.fields_among(locals(), category="decision", affected_paths=paths)
    return _store(given, cite, supersedes, "decide", local, allow_secret)


def update(
    item_id: ItemArgument,
    title: Annotated[str | None, option("A new title.")] = None,
    content: Annotated[str | None, option("New text, or - to read it from stdin.")] = None,
    reasoning: Reasoning = None,
    category: Annotated[str | None, _choice(fields.CATEGORIES)] = None,
    status: Annotated[str | None, _choice(fields.STATUSES)] = None,
    freshness: Annotated[str | None, _choice(fields.FRESHNESS)] = None,
    visibility: Annotated[str | None, _choice(fields.VISIBILITIES)] = None,
    confidence: Confidence = None,
    tags: Tags = None,
    untag: Annotated[list[str] | None, option("--untag", "A tag to remove.")] = None,
    paths: Paths = None,
    cite: Cite = None,
    uncite: Annotated[
        list[str] | None,
        option("--uncite", "Drop its citations of this file, or of these lines.", metavar="PATH[:A[-B]]"),
    ] = None,
    confirm: Annotated[
        bool, option("--confirm", "It holds for the cited code as that is now: anchor it anew.")
    ] = False,
    alternatives: Alternatives = None,
    source: Source = None,
    source_commit: SourceCommit = None,
    provenance: Provenance = None,
    allow_secret: AllowSecret = False,
) -> Output:
    """Change an item. --tag and --cite add to it, while --path and --alternative replace their lists.

    Example: knowl update 4aa5 --status deprecated --tag legacy
    """
    # Here `tags` adds to the item's tags, so it is not passed on as their new value.
    given = _with_stdin(items.fields_among(locals(), affected_paths=paths, tags=None))
    citing = Citing(cite or (), uncite or (), confirm)
    if not (given or tags or untag or citing):
        raise typer.BadParameter("Say what to change, such as --content or --status.")
    with open_project() as project:
        outcome = items.update(
            project,
            item_id,
            given,
            tag=tags or (),
            untag=untag or (),
            citing=citing,
            allow_secret=allow_secret,
        )
    return outcome_output(outcome, "Updated").written_on(project)


def supersede(
    project: Project,
    old: Annotated[str, argument("OLD", "The item to retire.")],
    new: Annotated[str, argument("NEW", "The item that replaces it.")],
) -> Output:
    """Retire one item in favour of another.

    Example: knowl supersede 4aa5 f160
    """
    outcome = items.supersede(project, old, new)
    return structs.replace(outcome_output(outcome, "Retired", "Already retired:"), json_if_piped=True)


def share(project: Project, item_id: ItemArgument, allow_secret: AllowSecret = False) -> Output:
    """Publish a private item's current version. Its earlier versions stay private.

    Example: knowl share 4aa5
    """
    item = items.share(project, item_id, allow_secret=allow_secret)
    return Output(item, [f"Shared {named(item)}"])


def forget(
    project: Project,
    item_id: ItemArgument,
    reason: Annotated[str | None, option("Why. It stays in this machine's forget log.")] = None,
    allow_secret: AllowSecret = False,
) -> Output:
    """Delete an item. Its text stays in history.

    Example: knowl forget 4aa5 --reason "That pier has closed."
    """
    item = items.forget(project, item_id, reason, allow_secret=allow_secret)
    return Output(item, [f"Forgot {id_label(item.id)} {safe(item.title)}"])
