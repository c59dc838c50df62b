"""trust key, add, remove and list, and the two rules that go with them."""

from knowlvcs.app.trust.guarding import list_feature
from knowlvcs.errors import InvalidInputError, NotFoundError
from knowlvcs.exchange.trust.encryption import recipient
from knowlvcs.hints import see
from knowlvcs.results import Json, Result
from knowlvcs.store.project import Project
from knowlvcs.store.settings.config import ENCRYPT, MEMBERS, REQUIRE, check_value
from knowlvcs.store.settings.team import PROJECT_ID, Team
from knowlvcs.store.settings.team_file import TEAM_FILE
from knowlvcs.store.trust.keys import existing_key, machine_key
from knowlvcs.store.trust.members import check_member_name, key_of, lines_of, names_by_key
from knowlvcs.store.trust.openssh import PublicKey, public_line
from knowlvcs.store.trust.policy import policy_of


class OwnKey(Result, frozen=True):
    key: str


class Member(Result, frozen=True):
    """`reviewed` is false while only this machine has one of the keys on its list."""

    name: str
    keys: list[str]
    this_machine: bool
    reviewed: bool


def own_key() -> OwnKey:
    return OwnKey(machine_key().line)


def list_members(project: Project) -> list[Member]:
    policy, own = policy_of(project.team), existing_key()

    def member(name: str) -> Member:
        keys = [key for key, owner in policy.members.items() if owner == name]
        is_own = own is not None and own.public in keys
        return Member(name, list(map(public_line, keys)), is_own, policy.unreviewed.isdisjoint(keys))

    return list(map(member, policy.names))


def _tables(team: Team) -> tuple[Json, Json]:
    """The list in force, and that of the working copy. Each gets the same edit, and neither the other's entries.

    So an edit on a stranger's branch does not bring their key into force.
    """
    return dict(team.get(MEMBERS) or {}), dict(team.as_written(MEMBERS) or {})


def _save(team: Team, in_force: Json, written: Json, more: Json) -> None:
    check_value(MEMBERS, in_force)
    team.set({**more, MEMBERS: written or None}, in_force={MEMBERS: in_force or None})


def _team(project: Project) -> Team:
    project.check_format()
    if (team := project.team).is_unknown:
        team.ask_remote()
    team.restore_file()
    return team


def _project_id(project: Project, team: Team) -> Json:
    """Signatures name it. But with one, memory goes to the code's remote, and that is for `init --team` to decide."""
    if team.get(PROJECT_ID):
        return {}
    if team.code_remote:
        raise InvalidInputError("This project has no team yet.", "Run `knowl init --team` first.")
    return {PROJECT_ID: project.host.new_id()}


def _parsed(name: str, line: str) -> PublicKey:
    try:
        key = key_of(name, line)
    except InvalidInputError as error:
        raise InvalidInputError(error.cause[0].upper() + error.cause[1:], error.hint) from None
    recipient(name, key)
    return key


def add_member(project: Project, name: str, line: str | None = None) -> Member:
    """Give a member one more key. By default it is this machine's."""
    check_member_name(name)
    team = _team(project)
    more, tables = _project_id(project, team), _tables(team)
    key = machine_key().public if line is None else _parsed(name, line)
    for table in tables:
        if (owner := names_by_key(table).get(key)) is None:
            table[name] = [*lines_of(table.get(name, [])), public_line(key)]
        elif owner != name:
            raise InvalidInputError(f"That key is already {owner}'s.", "Give the key of the other machine.")
    _save(team, *tables, more)
    author = project.config["user.name"] or project.default_author
    if line is None and author.casefold() != name.casefold():
        project.host.warn(
            f"Commits made here have the author {author}, so the log will mark them as signed by someone else. "
            "To mend that, set user.name to the member's name."
        )
    return next(member for member in list_members(project) if member.name == name)


def remove_member(project: Project, name: str, line: str | None = None) -> None:
    """Remove a member, or only one of their keys."""
    team = _team(project)
    tables, key = _tables(team), None if line is None else _parsed(name, line)
    keys = {one for table in tables for one, owner in names_by_key(table).items() if owner == name}
    if not any(name in table for table in tables) or (key and key not in keys):
        fault = f"{name} has no such key." if keys else f"There is no member named {name!r}."
        raise NotFoundError(fault, see("trust list"))
    for table in tables:
        if kept := [one for one in lines_of(table.get(name, [])) if key and key_of(name, one) != key]:
            table[name] = kept
        else:
            table.pop(name, None)
    if policy_of(team).require and not names_by_key(tables[0]):
        raise InvalidInputError(f"{REQUIRE} needs a member, and that is the last key.", "Add another first.")
    _save(team, *tables, {})


def set_rule(project: Project, key: str, value: object) -> None:
    """Set `trust.require` or `trust.encrypt` in the team's file."""
    team = _team(project)
    if value is True and not policy_of(team).members:
        raise InvalidInputError(f"{key} needs a member in {TEAM_FILE}.", "Run `knowl trust add NAME` first.")
    if (key, value) == (ENCRYPT, True) and not team.get(REQUIRE):
        raise InvalidInputError(
            f"{ENCRYPT} needs {REQUIRE}.", f"Run `knowl config set {REQUIRE} true --team`."
        )
    if key == REQUIRE and not value and team.get(ENCRYPT):
        raise InvalidInputError(f"{ENCRYPT} needs {REQUIRE}.", f"Set {ENCRYPT} to false first.")
    # Encryption ends only on a word that says so, and never because a line has gone missing.
    was_on = team.get(key)
    team.set({key: False if key == ENCRYPT and value is None else value})
    if was_on and not value:
        effect = "sends all history in the clear" if key == ENCRYPT else "takes anybody's commits"
        project.host.warn(
            f"From now on, a sync from here {effect}. To take that back, discard the change to {TEAM_FILE}."
        )
    if value is True:
        list_feature(project)
