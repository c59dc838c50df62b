"""How this store stands with the team, for `status` and `doctor`."""

from collections.abc import Iterator

from knowlvcs.app.team import auto_sync
from knowlvcs.errors import NotFoundError
from knowlvcs.exchange.remotes.addresses import choose
from knowlvcs.plurals import plural
from knowlvcs.projections.findings import OK, WARNING, Finding
from knowlvcs.refs.ancestry import compare
from knowlvcs.refs.names import REMOTE_BRANCH_LISTS, read_ref, remote_ref
from knowlvcs.results import Result
from knowlvcs.store.branches.joining import unsent as unsent_on_branches
from knowlvcs.store.project import Project
from knowlvcs.store.settings.config import SETTINGS
from knowlvcs.store.settings.team_file import TEAM_FILE
from knowlvcs.store.trust.policy import Policy, policy_of


class AutoSync(Result, frozen=True):
    """`unsent` counts commits. `failure` is why the last try failed, at the time `failed_at`."""

    unsent: int
    is_due: bool
    failure: str | None
    failed_at: str | None

    def line(self) -> str:
        unsent = f"{plural(self.unsent, 'commit')} not sent yet" if self.unsent else "nothing is unsent"
        if self.failure and self.failed_at:
            why = f"The last try failed, at {self.failed_at[:19].replace('T', ' ')} UTC. {self.failure}"
        elif self.unsent:
            why = "A sync is under way." if self.is_due else "They go with the next write, or `knowl sync`."
        else:
            why = ""
        return f"Automatic sync: {unsent}. {why}".rstrip()


def automatic_sync(project: Project) -> AutoSync | None:
    """None if `sync.auto` is off."""
    if not auto_sync.may_be_on(project):
        return None
    try:
        name = choose(project, None).name
    except NotFoundError:
        name = None
    with project.read() as view:
        sent = read_ref(view.txn, remote_ref(name)) if name else None
        listed = read_ref(view.txn, REMOTE_BRANCH_LISTS + name) if name else None
        unsent = compare(view.txn, view.main.head, sent).ahead + len(
            unsent_on_branches(view.txn, [view.main.head], [listed])
        )
    failure = auto_sync.last_failure(project)
    is_due = (project.folder / auto_sync.DUE_FILE).exists()
    return AutoSync(unsent, is_due, *((failure.message, failure.time) if failure else (None, None)))


def _trust_finding(policy: Policy) -> Finding:
    from knowlvcs.app.trust.guarding import why_held_by_peers

    if fault := why_held_by_peers(policy):
        return Finding("trust", WARNING, fault)
    rules = (
        "checked, and the remote is encrypted"
        if policy.encrypt
        else "checked"
        if policy.require
        else "not required"
    )
    return Finding("trust", OK, f"{plural(len(policy.names), 'member')}. Signatures are {rules}.")


def findings(project: Project) -> Iterator[Finding]:
    if (team := project.team).exists:
        warnings = list(team.warnings())
        for key in SETTINGS:
            team.get(key)
        yield from (Finding("team", WARNING, warning) for warning in warnings)
        if not warnings:
            yield Finding("team", OK, f"{TEAM_FILE} is valid.")
        if (policy := policy_of(team)).is_in_use:
            yield _trust_finding(policy)
    if state := automatic_sync(project):
        yield Finding(
            "auto-sync", WARNING if state.failure else OK, state.line(), None, {"unsent": state.unsent}
        )
