"""Listing what agents have proposed, and accepting or rejecting it."""

from collections.abc import Iterator, Mapping
from contextlib import suppress

from blake3 import blake3
from msgspec import Struct

from knowlvcs.app.review.entry import Entry
from knowlvcs.app.writing import writing
from knowlvcs.errors import InvalidInputError, KnowlError, NotFoundError, StaleError
from knowlvcs.hints import Message, action
from knowlvcs.history.diff import patch
from knowlvcs.knowledge.changes import Summary, summarise
from knowlvcs.knowledge.edits import edit, is_live, visible
from knowlvcs.knowledge.fields import MEMBERS, PROSE_FIELDS, Values, check_values, label
from knowlvcs.knowledge.item import Item, item_of
from knowlvcs.knowledge.keys import ITEMS, item_id_in
from knowlvcs.knowledge.record import WRITTEN, Record, later_stamp
from knowlvcs.knowledge.state import State
from knowlvcs.refs.names import MAIN_NAME, set_ref
from knowlvcs.results import Json, Result
from knowlvcs.store import editing
from knowlvcs.store.inbox.grouping import Group, find_group, grouped
from knowlvcs.store.inbox.listing import Pending
from knowlvcs.store.inbox.overlay import applied
from knowlvcs.store.project import Project
from knowlvcs.store.seam import Write
from knowlvcs.store.view import Located, OpenBranch, OpenHistory, View

_LOOK_AGAIN = "Nothing was changed, and it still waits. `knowl review` shows it as it is now."


class Proposal(Entry, frozen=True):
    """An agent's change to one item, with the retirement of any that it replaces. `branch` is where it would go.

    `version` changes whenever the proposal or one of its items does. `overtaken` are the fields that somebody else
    has changed since it was made: to accept it keeps both values, as a conflict. `item` is the version to edit.
    """

    not_in_json = ("item", "ref")

    version: str
    branch: str
    time: str
    author: str | None
    machine: str | None
    client: str | None
    session: str | None
    changes: list[Summary]
    overtaken: list[str]
    item: Item | None
    ref: str
    reason: str | None = None


class Decided(Result, frozen=True):
    """`commit` is the one that an acceptance made, and `conflicts` the fields that it left with two values."""

    id: str
    title: str
    accepted: bool
    branch: str
    commit: str | None = None
    conflicts: list[str] | None = None


class _Effect(Struct, frozen=True):
    """What accepting one change would do. `wished` is `result` with the agent's side of each `overtaken` field."""

    pending: Pending
    current: Record | None
    result: Record
    wished: Record
    overtaken: list[str]


def _merged_texts(base: Record, current: Record, wanted: Record, fields: list[str]) -> Values:
    """Those of the fields in which the two edits are of different lines."""
    from knowlvcs.checkout.line_merge import merge_lines

    texts: Values = {}
    if not all(map(is_live, (base, current, wanted))):
        return texts
    for field in set(fields).intersection(PROSE_FIELDS) - {*base.conflicts(), *wanted.conflicts()}:
        if None not in (sides := [record.values[field] for record in (current, base, wanted)]):
            with suppress(KnowlError, OSError):
                text, is_clean = merge_lines(*sides)
                check_values({field: text})
                texts |= {field: text} if is_clean else {}
    return texts


def _contested(current: Record, result: Record) -> Values:
    """The agent's values that would have a rival, even in a forgotten item or beside an earlier conflict."""
    return {
        field: value
        for field in sorted(result.losers)
        for stamp, value in result.writes(field).items()
        if not field.startswith(MEMBERS)
        and stamp not in current.writes(field)
        and any(rival != value for rival in result.writes(field).values())
    }


def _effect(state: State, pending: Pending) -> _Effect:
    current = state.record(pending.key)
    result = applied(state, current, pending)
    if not (current and (agents := _contested(current, result))):
        return _Effect(pending, current, result, result, [])
    stamp = later_stamp(result.last_time() + WRITTEN + pending.commit.id.hex()[:16], 1)
    base = state.storage.load(pending.base) if pending.base else None
    if base and (texts := _merged_texts(base, current, state.storage.load(pending.record), list(agents))):
        result = edit(result, texts, stamp)
        agents = {field: value for field, value in agents.items() if field not in texts}
    return _Effect(pending, current, result, edit(result, agents, later_stamp(stamp, 1)), list(agents))


def _history_for(project: Project, view: View, group: Group) -> OpenHistory:
    return OpenBranch(view.main, branch, project.folder) if (branch := group.first.branch) else view.main


def _version(history: OpenHistory, group: Group) -> str:
    held = (history.state.trees.lookup(history.state.root, one.key) or b"" for one in group.members)
    return f"{group.digest}.{blake3(ascii([group.first.branch_name, *held]).encode()).hexdigest(6)}"


def _latest(group: Group) -> Pending:
    return max(group.members, key=lambda one: one.commit.time)


def _title(effect: _Effect) -> str:
    return str(summarise(effect.pending.key, None, effect.wished).title or item_id_in(effect.pending.key))


def _entry(history: OpenHistory, group: Group) -> Proposal:
    first, *_ = effects = [_effect(history.state, one) for one in group.members]
    changes = [
        patch(history.txn, (summarise(one.pending.key, one.current, one.wished), one.current, one.wished))
        for one in effects
    ]
    made, key = _latest(group).commit, first.pending.key
    return Proposal(
        group.id,
        "proposal",
        _title(first),
        Message("Run ", action("review accept", group.id), " or ", action("review reject", group.id), "."),
        _version(history, group),
        group.first.branch_name or MAIN_NAME,
        made.time,
        made.author,
        made.machine,
        made.client,
        made.session,
        changes,
        [label(field) for one in effects for field in one.overtaken],
        item_of(item_id_in(key), first.wished) if key.startswith(ITEMS) and is_live(first.wished) else None,
        first.pending.ref,
        first.pending.wish.reason,
    )


def _entries(project: Project, view: View, groups: list[Group]) -> Iterator[Proposal]:
    histories: dict[object, OpenHistory] = {}
    for group in groups:
        if (branch := group.first.branch) not in histories:
            histories[branch] = _history_for(project, view, group)
        yield _entry(histories[branch], group)


def list_proposals(project: Project) -> list[Proposal]:
    """Those for every branch, the oldest first."""
    with project.read() as view:
        return list(_entries(project, view, grouped(view)))


def get_proposal(project: Project, name: str) -> Proposal:
    with project.read() as view:
        return next(_entries(project, view, [find_group(grouped(view), name)]))


def look_again(project: Project, proposal: Proposal) -> Proposal | None:
    """None if it no longer waits."""
    with suppress(NotFoundError):
        return get_proposal(project, proposal.id)
    return None


def _check_proposal(group: Group, version: str | None) -> None:
    if version is not None and version.partition(".")[0] != group.digest:
        raise StaleError(f"An agent has changed the proposal {group.id} since it was shown.", _LOOK_AGAIN)


def _check_items(history: OpenHistory, group: Group, version: str | None, effects: list[_Effect]) -> None:
    """With no version, nobody was shown what has been written since the proposal."""
    if version is None and any(one.overtaken for one in effects):
        raise StaleError(
            f"The item of the proposal {group.id} has changed since it was proposed.", _LOOK_AGAIN
        )
    if version not in (None, _version(history, group)):
        raise StaleError(f"The item of the proposal {group.id} has changed since it was shown.", _LOOK_AGAIN)


def _edited(write: Write, effect: _Effect, edits: Json) -> Record:
    if not (effect.pending.key.startswith(ITEMS) and is_live(effect.wished)):
        raise InvalidInputError("That proposal has no text to edit.", "Accept it or reject it.")
    changes = editing.changes_for(edits, visible(effect.wished))
    return editing.apply(write, Located(write.shared, effect.pending.key, effect.result), changes)


def _credit(write: Write, group: Group) -> Json:
    made = _latest(group).commit
    who = {"author": made.author, "machine": made.machine, "client": made.client, "session": made.session}
    return who | {
        "otherSessions": sorted(filter(None, group.sessions - {made.session})) or None,
        "codeBranch": made.code_branch,
        "codeCommit": made.code_commit,
        "reviewer": write.author.fields()["author"],
    }


def accept(project: Project, name: str, *, version: str | None = None, edits: Json | None = None) -> Decided:
    """Write a proposal as a new commit, unless it or its items are no longer at the `version` that was shown.

    `edits` are fields to change first. The text that they replace never enters history.
    """
    with project.read() as view:
        found = find_group(grouped(view), name)
    branch = found.first.branch_name or MAIN_NAME
    project.new_branches.add(branch)
    with writing(project.on(branch), found.first.wish.operation) as write:
        group = find_group(grouped(write), found.long_id)
        _check_proposal(group, version or found.digest)
        write.shared = history = _history_for(project, write, group)
        first, *others = effects = [_effect(history.state, one) for one in group.members]
        _check_items(history, group, version, effects)
        records = [_edited(write, first, edits) if edits else first.result, *(one.result for one in others)]
        for effect, record in zip(effects, records, strict=True):
            key = effect.pending.key
            write.stage(history, key, effect.current, record, effect.pending.wish.reason)
            write.hold_to_invariants(history, key, effect.current, record)
            set_ref(write.txn, effect.pending.ref, None)
        write.author.credit, write.changed_inbox = _credit(write, group), True
        write.commit_anyway(history)
    left = [
        label(field)
        for one, record in zip(effects, records, strict=True)
        for field in one.overtaken
        if field in record.conflicts()
    ]
    title = records[0].values.get("title") or _title(first)
    return Decided(group.id, title, True, branch, history.head.hex() if history.head else None, left or None)


def reject_several(project: Project, versions: Mapping[str, str | None]) -> list[Decided]:
    """Drop these proposals, or none if an agent has changed one since its version. `undo` brings them back."""
    with writing(project.on_main(), "reject") as write:
        groups, decided = grouped(write), []
        for name, version in versions.items():
            _check_proposal(group := find_group(groups, name), version)
            title = _title(_effect(_history_for(project, write, group).state, group.first))
            decided.append(Decided(group.id, title, False, group.first.branch_name or MAIN_NAME))
            write.reject(group.members)
    return decided


def reject(project: Project, name: str, *, version: str | None = None) -> Decided:
    return reject_several(project, {name: version})[0]
