"""The members and the rules that are in force, as `knowl.toml` gives them."""

from collections.abc import Mapping
from contextlib import suppress
from typing import TYPE_CHECKING

from blake3 import blake3
from msgspec import Struct, structs

from knowlvcs.errors import InvalidInputError
from knowlvcs.store.settings.config import ENCRYPT, MEMBERS, REQUIRE
from knowlvcs.store.settings.team import PROJECT_ID, Team

if TYPE_CHECKING:
    from knowlvcs.store.trust.openssh import PublicKey

# The histories that a commit can be signed for.
FOR_MAIN, FOR_BRANCH_LIST = "main", "branches"

# How a commit's signature stands.
VERIFIED, OTHER_AUTHOR, UNSIGNED, NOT_A_MEMBER, INVALID = (
    "verified",
    "other author",
    "unsigned",
    "not a member",
    "invalid",
)


def signature_in_words(signer: str | None, state: str | None) -> str:
    return {
        VERIFIED: f"signed by {signer}",
        OTHER_AUTHOR: f"signed by {signer}, who is not its author",
        NOT_A_MEMBER: "signed by no present member",
        INVALID: "its signature is false",
    }.get(state or "", "not signed")


def for_branch(name: str) -> str:
    return f"branch {name}"


class Policy(Struct, frozen=True):
    """`members` has the name for each key. `unreviewed` are those keys that only this machine has added so far.

    `encrypt` is None while nobody has said either way.
    """

    project_id: str = ""
    members: "Mapping[PublicKey, str]" = {}
    unreviewed: "frozenset[PublicKey]" = frozenset()
    require: bool = False
    encrypt: bool | None = None

    @property
    def is_in_use(self) -> bool:
        return bool(self.members or self.require)

    @property
    def names(self) -> list[str]:
        return sorted(set(self.members.values()))

    @property
    def digest(self) -> bytes:
        """It changes with the set of keys."""
        return blake3(b"".join(sorted(self.members))).digest()

    def as_peers_have_it(self) -> "Policy":
        members = {key: name for key, name in self.members.items() if key not in self.unreviewed}
        return structs.replace(self, members=members, unreviewed=frozenset())


def readable_policy(team: Team) -> Policy:
    """For work that checks nothing and sends nothing, and so goes on while the team's file has a fault."""
    with suppress(InvalidInputError):
        return policy_of(team)
    return Policy()


def policy_of(team: Team) -> Policy:
    """A file that asks for encryption alone gets `require` too, since anybody can encrypt to a public key."""
    if not team.exists:
        return Policy()
    table, encrypt = team.get(MEMBERS), team.get(ENCRYPT)
    require = bool(team.get(REQUIRE) or encrypt)
    if not (table or require):
        return Policy(encrypt=encrypt)
    from knowlvcs.store.trust.members import names_by_key

    members = names_by_key(table or {})
    reviewed = names_by_key(team.as_reviewed(MEMBERS) or {}) if team.is_own(MEMBERS) else {}
    unreviewed = frozenset(members.keys() - reviewed.keys() if reviewed else ())
    return Policy(team.get(PROJECT_ID) or "", members, unreviewed, require, encrypt)
