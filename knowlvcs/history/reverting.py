"""revert: choosing the commits that a person means, and taking them back in one."""

from collections.abc import Callable, Iterable
from itertools import chain

from msgspec import Struct, structs

from knowlvcs.errors import InvalidInputError, NotFoundError
from knowlvcs.hints import Message, Option, action, see
from knowlvcs.history.log import time_bound
from knowlvcs.history.past import commits_at
from knowlvcs.history.rewind import (
    Rewound,
    Span,
    TakenBack,
    is_erasure,
    outcome_of,
    refuse_erasure,
    summarise_proposals,
    take_back,
)
from knowlvcs.knowledge.changes import Summary
from knowlvcs.knowledge.edits import is_live
from knowlvcs.knowledge.keys import is_record_key, name_in
from knowlvcs.knowledge.state import State
from knowlvcs.objects.commit import Commit, read_commit, tree_of
from knowlvcs.objects.envelope import ObjectId, short
from knowlvcs.refs.ancestry import effective_times, holds, walk
from knowlvcs.refs.names import MAIN_NAME
from knowlvcs.refs.revisions import split_range
from knowlvcs.spilling import SpillingList
from knowlvcs.store.inbox.grouping import Group, grouped
from knowlvcs.store.inbox.listing import PROPOSING
from knowlvcs.store.merge.texts import TEXT_MERGE
from knowlvcs.store.seam import Write
from knowlvcs.store.view import OpenBranch, OpenHistory

_MAX_CANDIDATES = 8


class Choice(Struct, frozen=True):
    """Which commits to take back: those that meet all that is given. `revision` is `REV` or `A..B`."""

    revision: str | None = None
    session: str | None = None
    author: str | None = None
    since: str | None = None
    with_text: bool = False  # The report has each changed field before and after.

    def check(self) -> None:
        for name, value in structs.asdict(self).items():
            if isinstance(value, str) and not value.strip():
                raise InvalidInputError(f"The {name} to revert is empty.")
        is_filtered = self.session or self.author or self.since
        if not (self.revision or self.session or self.author):
            raise InvalidInputError(
                "Nothing was named to take back.",
                Message(
                    "Give a commit, a range A..B, ",
                    Option("session", "ID"),
                    " or ",
                    Option("author", "NAME"),
                    ".",
                ),
            )
        if self.revision and is_filtered and ".." not in self.revision:
            raise InvalidInputError(
                "One commit cannot be narrowed further.",
                f"For the commits after it, write {self.revision}..HEAD.",
            )
        if self.author and not (self.since or self.revision or self.session):
            raise InvalidInputError(
                f"That would take back all that {self.author} ever wrote.",
                Message("Say from when, with ", Option("since", "DATE"), "."),
            )


def _span(commit: Commit) -> Span:
    return next(iter(commit.parents), None), commit.id


def _check_merged(history: OpenHistory, commit: ObjectId) -> None:
    if not holds(history.txn, history.head, commit):
        raise InvalidInputError(f"{short(commit)} has not been merged here.", "Run `knowl pull` first.")


def _revert_one(write: Write, history: OpenHistory, revision: str, rewound: Rewound) -> TakenBack:
    commits = commits_at(history, "HEAD~0" if revision == "HEAD" and history.head else revision)
    if len(commits) != 1:
        raise NotFoundError(f"{revision} does not name one commit.", "Give an id from `knowl log`.")
    commit = read_commit(write.txn, commits[0])
    if commit.is_merge:
        raise InvalidInputError(
            f"{short(commit.id)} is a merge, which changes nothing of its own.",
            "Revert the commits that it brought, or `knowl undo` the pull.",
        )
    _check_merged(history, commit.id)
    refuse_erasure(history, *_span(commit))
    write.author.target = commit.id
    take_back(write, history, [_span(commit)], rewound)
    if not rewound.skipped:
        write.commit_anyway(history)
    return outcome_of(write, history, commit.id, commit.operation, rewound)


def _meant(kind: str, typed: str, names: Iterable[str | None], fits: Callable[[str], bool]) -> str:
    """A part of a name will do only if it can be nobody else's, since a guess would take back their work."""
    fitting = sorted(filter(fits, set(filter(None, names))))
    if typed in fitting:
        return typed
    if len(fitting) > 1:
        listed = ", ".join(fitting[:_MAX_CANDIDATES]) + ", and more" * (len(fitting) > _MAX_CANDIDATES)
        raise NotFoundError(f"The {kind} {typed!r} is ambiguous.", f"It could be {listed}.")
    if not fitting:
        raise NotFoundError(
            f"None of those commits is from the {kind} {typed!r}.",
            Message(see("log"), " Pull first if they were made elsewhere."),
        )
    return fitting[0]


def _makers(commit: Commit) -> list[str]:
    return [name.casefold() for name in (commit.author, commit.machine, commit.client) if name]


def _work(
    write: Write, tips: Iterable[ObjectId | None], hidden: Iterable[ObjectId | None] = ()
) -> list[Commit]:
    """Each before its parents. Merges, and the commits that only complete one, are nobody's work."""
    return [one for one in walk(write.txn, tips, hidden) if one.author and one.operation != TEXT_MERGE]


def _chosen(write: Write, commits: list[Commit], choice: Choice) -> list[Commit]:
    if typed := choice.session:
        sessions = (name for commit in commits for name in commit.sessions)
        session = _meant("session", typed, sessions, lambda name: name.startswith(typed))
        commits = [commit for commit in commits if session in commit.sessions]
    if part := (choice.author or "").casefold():
        names = (name for commit in commits for name in _makers(commit))
        maker = _meant("author", part, names, lambda name: part in name)
        commits = [commit for commit in commits if maker in _makers(commit)]
    if since := time_bound(choice.since, "since", write.now):
        times = effective_times(write.txn, (commit.id for commit in commits))
        commits = [commit for commit in commits if times[commit.id] >= since]
    if not commits:
        raise NotFoundError("No commits match, so there is nothing to take back.", see("log"))
    return commits


def _spans(history: OpenHistory, commits: Iterable[Commit]) -> list[Span]:
    return [span for span in map(_span, commits) if not is_erasure(history, *span)]


def _outcome(write: Write, history: OpenHistory, commits: list[Commit], rewound: Rewound) -> TakenBack:
    erasures = sorted(commit.id.hex() for commit in commits if is_erasure(history, *_span(commit)))
    outcome = outcome_of(write, history, commits[0].id, commits[0].operation, rewound)
    return structs.replace(outcome, commits=len(commits) - len(erasures), erasures=erasures or None)


def revert(write: Write, history: OpenHistory, choice: Choice) -> TakenBack:
    """In one history, as it reads here."""
    choice.check()
    rewound = Rewound(with_text=choice.with_text)
    if choice.revision and ".." not in choice.revision:
        return _revert_one(write, history, choice.revision, rewound)
    start, end = split_range(choice.revision or "HEAD")
    tips, hidden = commits_at(history, end), commits_at(history, start) if start else []
    for tip in tips:
        _check_merged(history, tip)
    commits = _chosen(write, _work(write, tips, hidden), choice)
    write.author.target = commits[0].id if len(commits) == 1 else None
    take_back(write, history, _spans(history, commits), rewound)
    return _outcome(write, history, commits, rewound)


def _changed_by(history: OpenHistory, commits: Iterable[Commit]) -> set[str]:
    ends = ((tree_of(history.txn, old), tree_of(history.txn, new)) for old, new in _spans(history, commits))
    return {key for start, end in ends for key, _, _ in history.state.trees.diff(start, end)}


def _warn_of_branch(write: Write, before: State, name: str, others: list[Commit]) -> None:
    """Main does not see an edit on a branch, so it forgets an item that such an edit would have kept."""
    for key in sorted(filter(is_record_key, _changed_by(write.main, others))):
        if is_live(before.record(key)) and not is_live(write.main.state.record(key)):
            said = f"{name_in(key)} is forgotten, though it was edited on the branch {name}. On that branch, "
            write.warnings.append(Message(said, action("conflicts"), " has the edit."))


def _take_back_on(
    write: Write, branch: OpenBranch, own: list[Commit], every: list[Commit], rewound: Rewound
) -> None:
    """The branch gets main's revert by itself. But an item that it has changed too must be taken back whole here."""
    keys = _changed_by(branch, own)
    with write.visiting(branch):
        take_back(write, branch, _spans(branch, every), rewound, keys)


def _reject(write: Write, groups: list[Group], chosen: set[ObjectId], choice: Choice) -> list[Summary]:
    """A proposal in which another session has had a hand is left for a person to judge."""
    rejected = []
    for group in groups:
        if choice.session and len(group.sessions) > 1:
            if any(name and name.startswith(choice.session) for name in group.sessions):
                said = f"The proposal {group.id} still waits, since another session has changed it too. "
                write.warnings.append(Message(said, see("review")))
        elif all(one.commit.id in chosen for one in group.members):
            write.reject(group.members)
            rejected.append(group.first)
    return summarise_proposals(write, rejected)


def _once_each(summaries: Iterable[Summary]) -> list[Summary]:
    return list({(one.kind, one.id): one for one in summaries}.values())


def revert_everywhere(write: Write, choice: Choice, only: str | None) -> TakenBack:
    """Take back a session's or an author's writes where they were made: on main, on branches and in the inbox.

    Call it on a write to main. `only` names the one branch to look at, which may be main.
    """
    choice.check()
    main, branches = write.main, [one for one in write.branches.kept() if only in (None, one.name, one.id)]
    on_main = _work(write, [main.head]) if only in (None, MAIN_NAME) else []
    on_branch = {one: _work(write, [one.head], [main.head]) for one in branches}
    groups = [one for one in grouped(write) if only in (None, one.first.branch_name or MAIN_NAME)]
    proposed = [
        structs.replace(one.commit, other_sessions=list(one.wish.sessions))
        for group in groups
        for one in group.members
    ]
    found = _chosen(write, [*on_main, *chain(*on_branch.values()), *proposed], choice)
    chosen = {commit.id for commit in found}

    def among(*lists: list[Commit]) -> list[Commit]:
        commits = {commit.id: commit for commit in chain(*lists) if commit.id in chosen}
        return sorted(commits.values(), key=lambda commit: -commit.generation)

    proposals, commits = _reject(write, groups, chosen, choice) or None, among(on_main, *on_branch.values())
    if choice.session and any(
        one.is_of_session(choice.session) for one in _work(write, [write.private.head])
    ):
        step = action("revert", Option("session", choice.session), Option("private"))
        write.warnings.append(Message("That session also wrote private items. ", step, " takes those back."))
    if not commits:
        return TakenBack(
            found[0].id.hex(),
            PROPOSING,
            None,
            0,
            [],
            [],
            commits=0,
            dry_run=write.dry_run or None,
            proposals=proposals,
        )
    write.author.target = commits[0].id if len(commits) == 1 else None
    rewound, changed, start = Rewound(with_text=choice.with_text), [], main.head
    for entry, work in on_branch.items():
        if own := among(work):
            _take_back_on(write, branch := OpenBranch(main, entry), own, among(work, on_main), rewound)
            changed += [branch] * (branch.head != branch.start)
    before = main.state
    take_back(write, main, _spans(main, among(on_main)), rewound)
    write.commit_staged()
    for entry, work in on_branch.items():
        _warn_of_branch(write, before, entry.name, [one for one in work if one.id not in chosen])
    if on_branch:
        rewound = Rewound(SpillingList(_once_each(rewound.changes)), _once_each(rewound.skipped))
    return structs.replace(
        _outcome(write, changed[0] if changed and main.head == start else main, commits, rewound),
        branches=sorted(one.branch.name for one in changed) or None,
        proposals=proposals,
    )
