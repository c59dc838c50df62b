"""trust key, add, remove, list, accept and reject."""

from collections.abc import Iterator
from typing import Annotated

from knowlvcs.app.projects import TEAM_FILE
from knowlvcs.app.terms import Project
from knowlvcs.app.trust import held, members, rejecting
from knowlvcs.app.trust.members import Member
from knowlvcs.cli.invocation import Output
from knowlvcs.cli.options import argument, option
from knowlvcs.cli.render.merges import report_lines
from knowlvcs.cli.render.terminal import paint, safe
from knowlvcs.plurals import plural

Name = Annotated[str, argument("NAME", "The member's name, as their commits have it.")]
HeldId = Annotated[str | None, argument("[ID]", "Its id in `knowl review`, if several things are held.")]

_COMMIT_IT = f"Commit {TEAM_FILE}. The team goes by it once it is on the default branch."


def _key() -> Output:
    """Print this machine's public key, and make it if there is none.

    Example: knowl trust key
    """
    own = members.own_key()
    return Output(own, [own.key])


def _add(
    project: Project,
    name: Name,
    key: Annotated[
        list[str] | None, argument("[KEY]", "What `knowl trust key` prints. By default, this machine's.")
    ] = None,
) -> Output:
    """Add a member to knowl.toml, or give one another key.

    Example: knowl trust add "Harbour Office"
    """
    member = members.add_member(project, name, " ".join(key) if key else None)
    return Output(member, [f"{safe(name)} is a member, with {plural(len(member.keys), 'key')}.", _COMMIT_IT])


def _remove(
    project: Project,
    name: Name,
    key: Annotated[list[str] | None, argument("[KEY]", "Remove only this key of theirs.")] = None,
) -> Output:
    """Remove a member from knowl.toml. What they wrote stays.

    Example: knowl trust remove "Harbour Office"
    """
    members.remove_member(project, name, " ".join(key) if key else None)
    return Output(
        {"name": name, "removed": True}, [f"Removed {'a key of ' * bool(key)}{safe(name)}.", _COMMIT_IT]
    )


def _member_lines(found: list[Member]) -> Iterator[str]:
    for member in found:
        notes = ["this machine"] * member.this_machine + ["not on the default branch yet"] * (
            not member.reviewed
        )
        yield paint(safe(member.name), "bold") + paint(f"  ({', '.join(notes)})" * bool(notes), "dim")
        yield from (f"  {key}" for key in member.keys)
    if not found:
        yield "No members. `knowl trust add NAME` makes you the first."


def _list(project: Project) -> Output:
    """List the members who are in force here.

    Example: knowl trust list
    """
    found = members.list_members(project)
    return Output(found, _member_lines(found))


def _accept(project: Project, held_id: HeldId = None) -> Output:
    """Take the held commits that were shown, and vouch for them with your signature.

    Example: knowl trust accept
    """
    report = held.accept(project, held_id)
    lines = report_lines(report, "accept", report.remote, False)
    return Output(report, [*lines, "The team takes it too, after your next sync."])


def _reject(
    project: Project,
    held_id: HeldId = None,
    remote: Annotated[
        str | None, option("The remote to replace. By default, the one that is held.", metavar="REMOTE")
    ] = None,
) -> Output:
    """Replace what is held on its remote, and keep all that members have signed.

    Example: knowl trust reject
    """
    done = rejecting.reject(project, held_id, remote)
    if not done.replaced:
        return Output(done, [f"Dropped what came from {safe(done.source)}."])
    kept = [f"Kept {plural(done.kept, 'commit')} of members' work from it."] * bool(done.kept)
    return Output(done, [f"Replaced the memory at {safe(done.source)} with what members have signed.", *kept])


TRUST = {
    "help": "Decide whose commits are believed, and who can read the memory.\n\nExample: knowl trust key",
    "key": _key,
    "add": _add,
    "remove": _remove,
    "list": _list,
    "accept": _accept,
    "reject": _reject,
}
