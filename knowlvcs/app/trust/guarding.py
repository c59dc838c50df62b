"""What every exchange does for trust: read the list afresh, hold what is refused, and vouch for what is sent."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice

from knowlvcs.app.review import counts
from knowlvcs.app.writing import writing
from knowlvcs.errors import (
    HeldError,
    InvalidInputError,
    KnowlError,
    NotForYouError,
    RemoteError,
    UnreadableRemoteError,
    UnsoundError,
    UnsupportedFormatError,
)
from knowlvcs.exchange.trust.admission import NotVouchedError
from knowlvcs.exchange.trust.held import Held, Hold, Source
from knowlvcs.hints import Message, action
from knowlvcs.objects.commit import read_commit
from knowlvcs.objects.format import SIGNED
from knowlvcs.refs.ancestry import walk
from knowlvcs.refs.names import BRANCH_LIST, read_ref, set_ref
from knowlvcs.store.project import Project
from knowlvcs.store.settings.team import PROJECT_ID
from knowlvcs.store.settings.team_file import TEAM_FILE
from knowlvcs.store.trust.keys import has_key, machine_key
from knowlvcs.store.trust.notes import Named, note_encrypted
from knowlvcs.store.trust.policy import FOR_BRANCH_LIST, Policy, policy_of
from knowlvcs.store.view import View

VOUCHING = "vouch"

_RECENT = 20

# What a bad push can make a reader fail with.
UNREADABLE = (UnsoundError, UnreadableRemoteError, UnsupportedFormatError)


def list_feature(project: Project) -> None:
    """From now on, keep out the first release, which checks no signature."""
    with project.database.read() as txn:
        is_listed = SIGNED in txn.stored_features
    if not is_listed:
        with project.database.write() as txn:
            txn.new_features.add(SIGNED)


def _name_changes(project: Project, policy: Policy, *, dry_run: bool) -> None:
    before, now = Named.read(project.folder).members, dict[str, list[str]]()
    for key, name in sorted(policy.members.items()):
        now.setdefault(name, []).append(key.hex())
    changes = {
        "Members added": now.keys() - before.keys(),
        "Members removed": before.keys() - now.keys(),
        "Members whose keys have changed": {name for name in now if before.get(name, now[name]) != now[name]},
    }
    for words, names in changes.items():
        if names:
            project.host.warn(f"{words}: {', '.join(sorted(names))}.")
    if now != before and not dry_run:
        Named(now).save(project.folder)


def fresh_policy(
    project: Project, *, unasked: bool = False, dry_run: bool = False, offline: bool = False
) -> Policy:
    """Read the list from the code's remote. With `trust.require` that must work, unless `offline` will do.

    A machine that has a key asks even where it knows of no members, since it may just have become one.
    """
    if not (team := project.team).exists:
        return Policy()
    try:
        known = policy_of(team)
    except InvalidInputError:  # The default branch may have been mended since.
        known = Policy(require=True)
    if known.is_in_use or team.is_unknown or has_key():
        try:
            team.ask_remote(afresh=True)
            team.save_notes()
        except RemoteError as error:
            if known.require and not offline:
                raise RemoteError(f"{error.cause} It has the list of members.", error.hint) from None
            if known.require:
                project.host.warn(f"The list of members may be out of date. {error}")
    policy = policy_of(project.team)
    if policy.is_in_use and not policy.project_id:
        raise InvalidInputError(f"{TEAM_FILE} has members, but no {PROJECT_ID}.", "Run `knowl init --team`.")
    if not unasked:  # Nobody reads the warnings of an automatic sync, so they are left for the next one.
        _name_changes(project, policy, dry_run=dry_run)
    if policy.encrypt is not None:
        note_encrypted(project.folder, policy.encrypt)
    if policy.require and not dry_run:
        list_feature(project)
    return policy


def is_member(policy: Policy) -> bool:
    """Whether peers believe this machine."""
    return has_key() and machine_key().public in policy.as_peers_have_it().members


def whom_to_ask(policy: Policy) -> str:
    peers, key = policy.as_peers_have_it(), machine_key()
    others = [name for name in peers.names if name != peers.members.get(key.public)]
    names = f"a member ({', '.join(others)})" if others else "a member"
    if key.public in peers.members:
        return f"Its key is on the list, so ask {names} to run `knowl sync`."
    return f"Send {names} this line to run, with your name in it: knowl trust add NAME '{key.line}'"


def why_held_by_peers(policy: Policy) -> str | None:
    if not policy.require or is_member(policy):
        return None
    return f"Members hold what comes from here until this machine's key is on the default branch. {whom_to_ask(policy)}"


def find_team(project: Project) -> None:
    """Have a new store go by the default branch's settings, though the branch that is checked out may lack them."""
    if not (team := project.team).exists and (project.checkout / ".git").exists():
        team.look_on_default_branch()
        if team.exists:
            team.save_notes()


def warn_if_unchecked(project: Project) -> None:
    with project.read() as view:
        is_signed = any(commit.signature for commit in islice(walk(view.txn, [view.main.head]), _RECENT))
    if is_signed and not policy_of(project.team).is_in_use:
        project.host.warn(
            f"This memory is signed, but no signature was checked, since there is no {TEAM_FILE} with members here. "
            "For that, run `knowl init` in a checkout of the code."
        )


def _hold(project: Project, held: Held, bundle: bytes | None = None) -> None:
    Hold(project.folder).put(held, bundle)
    counts.recount(project, thorough=False)


def release(project: Project, source: Source) -> None:
    if (hold := Hold(project.folder)).of(source):
        hold.release(source)
        counts.recount(project, thorough=False)


@contextmanager
def holding(
    project: Project, source: Source, policy: Policy, *, unasked: bool = False, dry_run: bool = False
) -> Iterator[None]:
    """Keep what the block refuses, for a person. An agent may read the error, so it quotes nothing that came."""
    reject = action("trust reject")
    try:
        yield
    except NotVouchedError as refusal:
        if dry_run:
            raise HeldError(
                f"Commits that no member has signed would come from {source.shown}.", "They would be held."
            ) from None
        held_id = source.id_for(refusal.digest)
        _hold(project, Held(source, held_id, None, None if unasked else held_id), refusal.bundle)
        raise HeldError(
            f"Commits that no member has signed came from {source.shown}, and are held.",
            Message(
                "A person should read them in ",
                action("review"),
                ", and run ",
                action("trust accept"),
                " or ",
                reject,
                ".",
            ),
        ) from None
    except NotForYouError as error:
        known = policy if policy.members else fresh_policy(project, unasked=True, dry_run=True, offline=True)
        replaced = f" If it was readable here before, somebody has replaced it: run {reject}."
        raise NotForYouError(error.cause, whom_to_ask(known) + replaced * is_member(known)) from None
    except UNREADABLE as error:
        if not policy.require or source.is_file:
            raise
        if not dry_run:
            _hold(project, Held(source, source.digest, _printable(error)))
        fault = (
            "needs a later release, or is forged"
            if isinstance(error, UnsupportedFormatError)
            else "is damaged or forged"
        )
        raise HeldError(
            f"The memory at {source.shown} {fault}, so it is held.",
            Message(action("review"), " shows a person why, and ", reject, " replaces it."),
        ) from None


def _printable(error: KnowlError) -> str:
    return error.cause.encode(errors="replace").decode()


def _is_due(view: View, policy: Policy) -> tuple[bool, bool]:
    """Whether a newcomer would hold main, and whether the list of branches."""
    from knowlvcs.store.trust.signatures import is_signed_for
    from knowlvcs.store.trust.vouching import needs_vouching

    txn, head, peers = view.txn, view.main.head, policy.as_peers_have_it()
    listing = read_ref(txn, BRANCH_LIST)
    return (
        head is not None and needs_vouching(txn, head, peers),
        listing is not None and not is_signed_for(txn, read_commit(txn, listing), FOR_BRANCH_LIST, peers),
    )


def vouch(project: Project, policy: Policy) -> None:
    """Sign what this store has accepted and no present member has signed, such as a former member's last commit."""
    if not (policy.require and is_member(policy)):
        return
    with project.read() as view:
        if not any(_is_due(view, policy)):
            return
    with writing(project.on_main(), VOUCHING, sends=False) as write:
        for_main, for_branches = _is_due(write, policy)
        if for_main:
            write.mark(write.main, VOUCHING)
        if for_branches:
            set_ref(write.txn, BRANCH_LIST, write.branches.as_commit(None, write.author.signer))
