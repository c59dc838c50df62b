"""The tools that read history, and that join it with another machine's."""

from typing import Annotated

from msgspec import to_builtins

from knowlvcs.agents.mcp.replies import (
    MAX_ENTRIES,
    PREVIEW_CHARS,
    Reply,
    json_reply,
    list_reply,
    without_blanks,
)
from knowlvcs.agents.mcp.tools import About, ItemId, ItemOrSkill, tool
from knowlvcs.agents.mcp.wording import in_tool_terms
from knowlvcs.app import conflicts
from knowlvcs.app.conflicts import BrokenRule
from knowlvcs.app.past import history
from knowlvcs.app.past.log import LogEntry, Selection, log
from knowlvcs.app.terms import VERIFIED, Project, history_for
from knowlvcs.errors import InvalidInputError, NotFoundError
from knowlvcs.hints import Message
from knowlvcs.plurals import plural
from knowlvcs.results import Json

Item = Annotated[str | None, About("Only changes to this item or skill.", obvious=True)]
Local = Annotated[bool, About("The history of local items.")]

_LEAD_IN_CHARS = 200


@tool("An item over time", "reads")
def knowl_timeline(project: Project, item_id: ItemId) -> Reply:
    """An item's versions, newest first. Use it to learn when and how it changed."""
    return list_reply(
        (without_blanks(to_builtins(assertion)) for assertion in history.timeline(project, item_id)),
        "Call knowl_query with id and asOf to read one version whole.",
    )


def _commit(entry: LogEntry) -> Json:
    changes = [without_blanks(change.to_json()) for change in entry.changes or ()]
    who = {"author": entry.author, "machine": entry.machine, "client": entry.client}
    who |= {"session": entry.session, "codeBranch": entry.code_branch, "reviewer": entry.reviewer}
    who |= {"signer": entry.signer, "signature": None if entry.signature == VERIFIED else entry.signature}
    what = {"operation": entry.operation, "changed": entry.total, "changes": changes}
    cut = entry.total - len(changes) if entry.total > len(changes) else None
    return without_blanks({"id": entry.id[:12], "time": entry.time, **who, **what, "changesCut": cut})


@tool("The memory's log", "reads")
def knowl_log(
    project: Project,
    item_id: Item = None,
    limit: Annotated[
        int, About(f"The most commits to return, up to {MAX_ENTRIES}.", least=1, obvious=True)
    ] = 20,
    revisions: Annotated[str | None, About("A commit, or a range A..B.")] = None,
    since: Annotated[str | None, About("An ISO date or time.")] = None,
    until: Annotated[str | None, About("An ISO date or time.")] = None,
    author: Annotated[
        str | None, About("Only where the author, machine or client has this text.", obvious=True)
    ] = None,
    grep: Annotated[str | None, About("Only changes to items that have this text.", obvious=True)] = None,
    session: Annotated[str | None, About("Only what this session wrote.", obvious=True)] = None,
    local: Local = False,
) -> Reply:
    """Who changed what in the memory (not git). Use it to see others' work, or to find a forgotten item or
    a commit."""
    selection = Selection(revisions, since, until, author, grep, session=session or None)
    entries = log(project, selection, item_id, history_for(local))
    return list_reply(map(_commit, entries), "For older ones, give the last time as until.", limit=limit)


def _from_first_difference(field: Json) -> Json:
    """Drop the common start of two long texts, or the reply might cut both before they differ."""
    before, after = field["before"], field["after"]
    are_texts = isinstance(before, str) and isinstance(after, str)
    if not are_texts or max(len(before), len(after)) <= PREVIEW_CHARS:
        return field
    differing = (at for at, (old, new) in enumerate(zip(before, after, strict=False)) if old != new)
    if (same := next(differing, min(len(before), len(after))) - _LEAD_IN_CHARS) <= 0:
        return field
    mark = f"[cut: {same:,} unchanged characters] …"
    return {**field, "before": mark + before[same:], "after": mark + after[same:]}


def _change(change: Json, stat: bool) -> Json:
    if stat:
        return without_blanks({**change, "diff": None})
    return without_blanks(
        {**change, "fields": None, "diff": list(map(_from_first_difference, change["diff"]))}
    )


@tool("Compare two versions", "reads")
def knowl_diff(
    project: Project,
    start: Annotated[
        str | None, About("A commit, snapshot or ISO time. Unless given, before the last change.")
    ] = None,
    end: Annotated[str | None, About("Unless given, now.")] = None,
    item_id: Item = None,
    stat: Annotated[bool, About("Names only, no text.")] = False,
    local: Local = False,
) -> Reply:
    """Each field before and after, between two points. Use it to review a sync, or changes since a date."""
    changes = history.diff(project, start, end, item_id, history_for(local))
    return list_reply(
        (_change(change.to_json(), stat) for change in changes), "Narrow it with itemId, or set stat."
    )


@tool("List conflicts", "reads")
def knowl_conflicts(project: Project) -> Reply:
    """List fields with rival values, and rules that a merge broke. Use it after a sync reports conflicts,
    or when items disagree."""
    entries = (
        entry.to_json()
        | ({"fix": in_tool_terms(Message(entry.fix))} if isinstance(entry, BrokenRule) else {})
        for entry in conflicts.list_conflicts(project)
    )
    return list_reply(entries, "`knowl conflicts` prints them whole.")


@tool("Resolve a conflict", "changes")
def knowl_resolve(
    project: Project,
    id: ItemOrSkill,
    keep: Annotated[str, About("A side, or merge for both edits of a text.", ("current", "other", "merge"))],
    field: Annotated[
        str | None, About("Only this field, not all that are in conflict.", obvious=True)
    ] = None,
) -> Reply:
    """End a conflict by choosing a side. Use it when you know which is right, or else ask the user."""
    return json_reply(conflicts.resolve(project, id, keep, field or None))


@tool("Sync with a remote", "changes", remote=True)
def knowl_sync(
    project: Project,
    remote: Annotated[str | None, About("A name. Unless given, origin.")] = None,
    dry_run: Annotated[bool, About("Report what would change, and change nothing.", obvious=True)] = False,
    on_divergence: Annotated[
        str,
        About(
            "If both sides changed a field. skip keeps ours.",
            ("newer", "skip", "theirs", "fail"),
        ),
    ] = "newer",
) -> Reply:
    """Pull, merge and push the memory, for all who use the remote. Use it when the user or the project's
    instructions ask."""
    from knowlvcs.app.exchange import sync  # Listing the tools does not wait for the code of remotes.

    # Text that a model has read must not be able to choose where the memory is sent.
    known = sync.list_remotes(project)
    if remote and remote not in known:
        raise NotFoundError(
            "That is not the name of a remote here, and a URL or path is not taken.",
            f"Name one of: {', '.join(known)}." if known else "Ask the user to run `knowl remote add`.",
        )
    if not known:
        raise NotFoundError("No remote is set.", "Ask the user to run `knowl remote add origin URL`.")
    if on_divergence in ("skip", "theirs") and project.config["review.agents"]:
        raise InvalidInputError(
            f"A person reviews what agents write here, and {on_divergence} would choose for everyone.",
            "Leave out onDivergence. Then knowl_resolve proposes a side.",
        )
    address = known[remote] if remote else sync.choose(project, None)
    report = sync.sync(project, address, on_divergence, dry_run=dry_run)
    pulled = report.pull
    if pulled.refused:
        ids = ", ".join(entry.id for entry in pulled.divergent[:10])
        raise InvalidInputError(
            f"Both sides changed {plural(pulled.conflicts, 'item')}, so nothing was changed: {ids}.",
            "Call again with onDivergence newer, skip or theirs.",
        )
    notes = []
    if (pulled.changed or 0) > (listed := len(pulled.changes or ())):
        notes.append(f"Cut: {listed} of {pulled.changed:,} changes are listed. See knowl_log.")
    if pulled.conflicts and pulled.applied:
        notes.append("Both values of each conflict are kept. See knowl_conflicts.")
    shown = report.to_json()
    for rule, entry in zip(pulled.broken or (), shown["pull"].get("broken", ()), strict=True):
        entry["fix"] = in_tool_terms(Message(rule.fix))
    return json_reply(shown, "See knowl_log.", notes=notes)
