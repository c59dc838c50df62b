"""Deciding on proposals by their ids, after a listing. A decision is about the version that the listing showed."""

from collections.abc import Iterable, Sequence
from contextlib import suppress

from msgspec import Struct

from knowlvcs.app.review import proposals
from knowlvcs.app.review.duplicates import PAIR_SIGN, keep_both
from knowlvcs.app.review.entry import Entry
from knowlvcs.app.review.proposals import Decided, Proposal
from knowlvcs.app.trust import held
from knowlvcs.errors import InvalidInputError, KnowlError
from knowlvcs.results import Result
from knowlvcs.store.inbox.grouping import Group, find_group, grouped
from knowlvcs.store.local.hook_files import append_line, read_lines
from knowlvcs.store.project import Project

_SHOWN_FILE = "review.shown"


class KeptPair(Result, frozen=True):
    id: str
    title: str
    kept_both: bool = True


class Decisions(Struct, frozen=True):
    done: list[Decided | KeptPair]
    refused: list[KnowlError] = []


def _groups(project: Project) -> list[Group]:
    with project.read() as view:
        return grouped(view)


def _shown(project: Project) -> dict[str, str]:
    match read_lines(str(project.folder / _SHOWN_FILE)):
        case [[dict(versions)]]:
            return {ref: str(version) for ref, version in versions.items()}
    return {}


def note_shown(project: Project, entries: Iterable[Entry]) -> None:
    held.note_shown(project, entries)
    if shown := {entry.ref: entry.version for entry in entries if isinstance(entry, Proposal)}:
        waiting = {member.ref for group in _groups(project) for member in group.members}
        versions = {ref: version for ref, version in (_shown(project) | shown).items() if ref in waiting}
        with suppress(OSError):  # A store that can only be read still has a queue.
            append_line(str(project.folder / _SHOWN_FILE), [versions], afresh=True)


def _versions(project: Project, names: Sequence[str] | None) -> dict[str, str | None]:
    """The version of each that was last shown, by a name that stays its own while others go."""
    groups, shown = _groups(project), _shown(project)
    return {
        group.long_id: next((shown[one.ref] for one in group.members if one.ref in shown), None)
        for group in (groups if names is None else [find_group(groups, name) for name in names])
    }


def accept(project: Project, names: Sequence[str] | None) -> Decisions:
    """Those named, or with None all. Each gets a commit of its own, so one that is refused holds up no other."""
    decisions = Decisions([])
    versions = _versions(project, names)
    for name, version in project.host.counting("Accepting", versions.items(), len(versions)):
        try:
            decisions.done.append(proposals.accept(project, name, version=version))
        except KnowlError as error:
            decisions.refused.append(error)
    return decisions


def reject(project: Project, names: Sequence[str] | None) -> Decisions:
    return Decisions([*proposals.reject_several(project, _versions(project, names))])


def _titles_of_pair(project: Project, name: str) -> list[str]:
    if name.count(PAIR_SIGN) != 1:
        raise InvalidInputError(
            f"{name!r} names no pair of duplicates.", f"Give both ids, as in 4aa5{PAIR_SIGN}91c0."
        )
    with project.read() as view:
        return [view.find(part).item().title for part in name.split(PAIR_SIGN)]


def keep(project: Project, names: Sequence[str] | None) -> Decisions:
    """Keep both items of each pair of duplicates."""
    decisions = Decisions([])
    for name, titles in {name: _titles_of_pair(project, name) for name in names or ()}.items():
        kept = keep_both(project, *name.split(PAIR_SIGN))
        decisions.done.append(KeptPair(PAIR_SIGN.join(kept.ids), " / ".join(titles)))
    return decisions
