"""Founding a team's memory, and joining it: by `knowl init`, or when an agent starts."""

from contextlib import suppress

from knowlvcs.app.exchange import sync
from knowlvcs.app.team import auto_sync
from knowlvcs.app.team.background import noting_failure
from knowlvcs.app.writing import writing
from knowlvcs.checkout.git import git_top
from knowlvcs.checkout.git_process import GitConfig
from knowlvcs.errors import InvalidInputError, RemoteError
from knowlvcs.exchange.remotes.addresses import DEFAULT_NAME, sync_remote
from knowlvcs.exchange.remotes.urls import parse_url, redacted
from knowlvcs.results import Json, Result
from knowlvcs.store.authoring import FOUNDING
from knowlvcs.store.merge.unrelated import project_ids
from knowlvcs.store.project import Project
from knowlvcs.store.settings.config import ENCRYPT
from knowlvcs.store.settings.team import PROJECT_ID, Team
from knowlvcs.store.settings.team_file import TEAM_FILE

_FOR_NEW_TEAMS = {"sync.auto": True, "branches.follow": True, "merge.text": True}


class Joined(Result, frozen=True):
    """`founded` means that knowl.toml was written, and `received` counts the items that came."""

    founded: bool
    url: str | None
    auto: bool
    received: int
    failure: str | None
    encrypted: bool | None = None


def _reviewed_file_counts(project: Project) -> bool:
    """Whether the project has team settings, though perhaps not on this branch."""
    team = project.team
    if not team.exists and git_top(project.checkout) == project.checkout:
        team.look_on_default_branch()
    return team.exists


def founding_settings(project: Project, team: Team) -> Json:
    """What knowl.toml lacks for a team to share the memory. It changes nothing, so the store need not exist."""
    if git_top(project.checkout) != project.checkout:
        raise InvalidInputError(
            f"A team's memory belongs at the top of a git repository, and {project.checkout} is not that.",
            "Run this in a clone of the code, and without --here.",
        )
    team.exists = True  # Somebody else may have founded it, on a default branch that git lacks here.
    if team.is_unknown:
        with suppress(RemoteError):
            team.ask_remote()
    if team.get(PROJECT_ID):
        return {}
    if team.get("sync.remote"):
        return {PROJECT_ID: project.host.new_id(), **_FOR_NEW_TEAMS}
    if not team.code_remote:
        raise InvalidInputError(
            "The code has no git remote named origin, which is where the memory would go.",
            "Run `git remote add origin URL` first.",
        )
    parse_url(GitConfig(project.root).rewritten(team.code_remotes[team.code_remote]))
    settings = {PROJECT_ID: project.host.new_id(), "sync.remote": DEFAULT_NAME, **_FOR_NEW_TEAMS}
    team.text_with(settings)
    return settings


def _joined(project: Project, *, founded: bool, received: int = 0) -> Joined:
    address, failure = sync_remote(project), auto_sync.last_failure(project)
    url = redacted(address.url, "") if address else None
    return Joined(
        founded,
        url,
        project.config["sync.auto"],
        received,
        failure.message if failure else None,
        project.config[ENCRYPT] or None,
    )


def found(project: Project, team: Team, settings: Json) -> Joined | None:
    """It sends nothing. A memory that is here already gets a commit with the project's id."""
    team.restore_file()
    if not settings:
        return join(project)
    team.save_notes()
    project.team.set(settings)
    with writing(project.on_main(), FOUNDING) as write:
        if (head := write.shared.head) and settings[PROJECT_ID] not in project_ids(write.txn, head):
            write.commit_anyway(write.shared)
    return _joined(project, founded=True)


def join(project: Project) -> Joined | None:
    """Fetch the team's memory, and send nothing. None if there is no team."""
    if not _reviewed_file_counts(project):
        return None
    project.team.accept_origin()
    received = 0
    with noting_failure(project):
        (team := project.team).ask_remote()
        given = team.get("sync.remote")
        team.adopt({"sync.remote": given} if given and not team.is_reviewed else {})
        if address := sync_remote(project):
            received = sync.pull(project, address, unasked=True).inserted
        elif given:
            raise InvalidInputError(
                f"The code has no git remote named {given}, which {TEAM_FILE} names.",
                f"Run `git remote add {given} URL`, and then `knowl init`.",
            )
    return _joined(project, founded=False, received=received)


def make_unasked(project: Project, *, may_ask: bool = True) -> bool:
    """Make the store, if the memory is on one of the code's own remotes. Any other needs a person's word."""
    if not _reviewed_file_counts(project):
        return False
    (team := project.team).look_on_default_branch()
    with suppress(RemoteError):  # Offline, the store is made all the same, and a later sync asks again.
        if may_ask:
            team.ask_remote()
    if not (team.is_unknown or team.names_code_remote()):
        return False
    project.create()
    team.save_notes()
    return True
