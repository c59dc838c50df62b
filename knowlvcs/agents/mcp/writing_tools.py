"""The tools that add to the memory, change it, or take from it. History keeps all that they replace."""

from typing import Annotated

from knowlvcs.agents.mcp.replies import Reply, code_notes, json_reply, without_blanks
from knowlvcs.agents.mcp.tools import About, ItemId, ItemOrSkill, tool
from knowlvcs.app import items
from knowlvcs.app.forgetting import Policy, collect
from knowlvcs.app.items import Citing, Outcome
from knowlvcs.app.past import rewind
from knowlvcs.app.terms import Project, fields, history_for
from knowlvcs.errors import InvalidInputError
from knowlvcs.results import Json

Title = Annotated[str, About("A short name that someone would search for.", obvious=True)]
Tags = Annotated[list[str] | None, About("Short labels to filter by.", obvious=True)]
Alternatives = Annotated[list[str] | None, About("The options that were turned down.", obvious=True)]
Source = Annotated[
    str | None, About("Where it comes from: a document, a person's role, a command.", obvious=True)
]
SourceCommit = Annotated[str | None, About("The git commit where it held.")]
Paths = Annotated[list[str] | None, About("The files that it bears on, from the project's root.")]
Citations = Annotated[
    list[str] | None, About("Code that it rests on, as PATH:FIRST-LAST lines. A change there flags it.")
]
Confidence = Annotated[float | None, About("How sure it is, from 0 to 1.", least=0, most=1, obvious=True)]
Supersedes = Annotated[str | None, About("The id of an item to retire.")]

# The toolbox opens the project on this branch, so no tool has to look at it.
Branch = Annotated[str | None, About("main if it holds even should this git branch never merge.")]
SameBranch = Annotated[str | None, About("As for knowl_store.", obvious=True)]

_GC_ADVICE = "`knowl gc` prints them all."


def _summary(outcome: Outcome) -> Json:
    item = outcome.item
    named: Json = {"id": item.id, "category": item.category, "status": item.status, "title": item.title}
    named |= {"citations": item.citations}
    return {**named, "version": item.version, "local": outcome.local or None, "conflicted": item.conflicted}


def _filled(citations: list[str] | None) -> list[str]:
    """Some models send an empty text for what they leave out."""
    return list(filter(str.strip, citations or ()))


def _store(
    project: Project, given: Json, cite: list[str] | None, supersedes: str | None, local: bool, operation: str
) -> Reply:
    outcome = items.store(
        project,
        given,
        cite=_filled(cite),
        supersedes=supersedes or None,
        history=history_for(local),
        operation=operation,
        find_similar=True,
    )
    notes = ["This item already says all that, so it was not stored again."] * outcome.is_repeat
    if outcome.similar:
        notes.append("Similar items are active. If this replaces one, call knowl_update with supersedeId.")
    return json_reply(
        without_blanks({**_summary(outcome), "stored": not outcome.is_repeat, **outcome.others()}),
        notes=notes,
    )


@tool("Store an item", "adds", namespaced=True)
def knowl_store(
    project: Project,
    category: Annotated[str, About("What kind of knowledge it is.", fields.CATEGORIES, obvious=True)],
    title: Title,
    content: Annotated[str, About("One point, clear without this conversation.")],
    reasoning: Annotated[str | None, About("Why it is so.", obvious=True)] = None,
    alternatives: Alternatives = None,
    tags: Tags = None,
    source: Source = None,
    source_commit: SourceCommit = None,
    affected_paths: Paths = None,
    citations: Citations = None,
    confidence: Confidence = None,
    provenance: Annotated[
        str | None, About("How you came to know it.", fields.PROVENANCES, obvious=True)
    ] = None,
    conflict_key: Annotated[str | None, About("The question it answers, such as db.engine.")] = None,
    conflict_scope: Annotated[Json | None, About('Where it holds, such as {"env": "test"}.')] = None,
    conflict_exclusive: Annotated[bool, About("Allow no other active item with this key and scope.")] = False,
    supersedes: Supersedes = None,
    steps: Annotated[list[str] | None, About("For the category skill.")] = None,
    local: Annotated[bool, About("Never sync or export it.")] = False,
    branch: Branch = None,
) -> Reply:
    """Record one lasting fact, constraint, goal or design. Use it once you confirm what a later task would
    have to find out again. Never store secrets or passing detail. To correct an item, use knowl_update."""
    given = items.fields_among(
        locals(),
        conflict_key=conflict_key or None,
        conflict_scope=conflict_scope or None,
        conflict_exclusive=conflict_exclusive or None,
    )
    return _store(project, given, citations, supersedes, local, "store")


@tool("Record a decision", "adds", namespaced=True)
def knowl_decide(
    project: Project,
    title: Title,
    content: Annotated[str, About("What was decided.", obvious=True)],
    reasoning: Annotated[str, About("Why it was chosen.", obvious=True)],
    alternatives: Alternatives = None,
    tags: Tags = None,
    source: Source = None,
    affected_paths: Paths = None,
    citations: Citations = None,
    supersedes: Supersedes = None,
    branch: Branch = None,
) -> Reply:
    """Record a decision, why, and the alternatives turned down. Use it once a choice is settled."""
    fields.check_text(reasoning, "reasoning")
    return _store(
        project, items.fields_among(locals(), category="decision"), citations, supersedes, False, "decide"
    )


@tool("Change an item", "changes", namespaced=True)
def knowl_update(
    project: Project,
    id: ItemId,
    title: Annotated[str | None, About("A new title.", obvious=True)] = None,
    content: Annotated[str | None, About("The new content, whole.", obvious=True)] = None,
    status: Annotated[str | None, About("Only active is searched.", fields.STATUSES)] = None,
    reasoning: Annotated[str | None, About("Empty clears it.")] = None,
    source: Source = None,
    source_commit: SourceCommit = None,
    affected_paths: Annotated[
        list[str] | None, About("Replaces the files that it bears on.", obvious=True)
    ] = None,
    citations: Annotated[list[str] | None, About("Replaces all that it cites: PATH:FIRST-LAST.")] = None,
    confirm: Annotated[bool, About("It holds for the cited code as that is now.")] = False,
    freshness: Annotated[str | None, About("Set fresh once checked.", fields.FRESHNESS)] = None,
    tags: Annotated[list[str] | None, About("Replaces all its tags.", obvious=True)] = None,
    confidence: Confidence = None,
    supersede_id: Supersedes = None,
    branch: SameBranch = None,
) -> Reply:
    """Replace the given fields of an item, each whole. Use it when an item is wrong or out of date, rather
    than storing another."""
    given = items.fields_among(locals())
    cite = _filled(citations)
    citing = Citing(cite, confirm=confirm, only=bool(cite) or citations == [])
    if not (given or supersede_id or citing):
        raise InvalidInputError("Nothing was given to change.", "Add a field, such as content or status.")
    outcome = items.update(project, id, given, citing=citing, supersedes=supersede_id or None)
    shown = without_blanks({**_summary(outcome), "changed": outcome.changed, **outcome.others()})
    return json_reply(shown, notes=code_notes([outcome.item]))


@tool("Forget an item", "changes")
def knowl_forget(
    project: Project,
    id: ItemId,
    reason: Annotated[str | None, About("Why. It stays in this machine's forget log.", obvious=True)] = None,
    branch: SameBranch = None,
) -> Reply:
    """Delete an item. Use it if it should never have been stored. History keeps its text: for a secret,
    tell the user to run `knowl erase`."""
    return json_reply(items.forget(project, id, reason))


@tool("Restore an item", "changes")
def knowl_restore(
    project: Project,
    id: ItemOrSkill,
    at: Annotated[str | None, About("A commit, snapshot or ISO time.")] = None,
    branch: SameBranch = None,
) -> Reply:
    """Bring back a forgotten item, or with `at`, an earlier version. Use it to undo a wrong change."""
    return json_reply(without_blanks(rewind.restore(project, id, at or None).to_json()))


@tool("Preview a clean-up", "reads")
def knowl_gc_preview(project: Project) -> Reply:
    """List what a clean-up would do. Use it when asked to tidy the memory."""
    return json_reply(collect(project, Policy(), apply=False), _GC_ADVICE)


@tool("Clean up", "changes")
def knowl_gc_apply(project: Project) -> Reply:
    """Purge duplicates and archive stale items. Use it only once the user agrees to knowl_gc_preview's
    list."""
    return json_reply(collect(project, Policy(), apply=True), "All were applied. knowl_diff lists them.")
