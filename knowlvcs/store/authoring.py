"""Making a write's commits: who made them, where and when, and the signature."""

from functools import cached_property
from typing import TYPE_CHECKING

from knowlvcs.checkout.git import default_machine
from knowlvcs.errors import InvalidInputError
from knowlvcs.objects.commit import write_commit
from knowlvcs.objects.db.transaction import Transaction
from knowlvcs.objects.envelope import ObjectId
from knowlvcs.objects.format import SIGNED
from knowlvcs.results import Json
from knowlvcs.store.branches.following import Following
from knowlvcs.store.project import Project
from knowlvcs.store.settings.config import Config
from knowlvcs.store.settings.team import PROJECT_ID
from knowlvcs.store.trust.policy import FOR_MAIN, Policy, for_branch, policy_of
from knowlvcs.store.view import OpenBranch, OpenHistory

if TYPE_CHECKING:
    from knowlvcs.store.trust.signatures import Signer

# The operation that puts an existing history under a team's project id.
FOUNDING = "init"


class Author:
    def __init__(
        self, project: Project, config: Config, following: Following, txn: Transaction, now: str
    ) -> None:
        self._project, self._config, self._following = project, config, following
        self._txn, self._now = txn, now
        self.credit: Json = {}  # Fields for its commits in place of this process's own.
        self.target: ObjectId | None = None  # The commit that this one reverts or restores.

    @cached_property
    def policy(self) -> Policy:
        if (policy := policy_of(self._project.team)).require:
            self._txn.new_features.add(SIGNED)
        return policy

    @cached_property
    def signer(self) -> "Signer | None":
        try:
            if not self.policy.members:
                return None
        except InvalidInputError:  # A fault in the team's file loses no write. A later sync vouches for it.
            return None
        from knowlvcs.store.trust.signatures import Signer

        return Signer.of(self.policy)

    def fields(self) -> Json:
        """The fields of a commit that say who made it, where and when."""
        return {
            "author": self._config["user.name"] or self._project.default_author,
            "machine": self._config["user.machine"] or default_machine(),
            "client": self._project.host.client,
            "session": self._project.host.session,
            "codeBranch": self._following.code.branch,
            "codeCommit": self._following.code.commit,
            "time": self._now,
        }

    def commit(
        self,
        root: ObjectId,
        parent: ObjectId | None,
        operation: str,
        count: int,
        history: OpenHistory,
        **more: object,
    ) -> ObjectId:
        """Where there are members, it is signed for its `history`, if that travels."""
        fields = {
            **more,
            **self.fields(),
            **self.credit,
            "operation": operation,
            "changed": count,
            "target": self.target.hex() if self.target else None,
            "project": self._config[PROJECT_ID] if parent is None or operation == FOUNDING else None,
        }
        parents = [parent] if parent else []
        if history.travels and self.signer:
            name = for_branch(history.branch.name) if isinstance(history, OpenBranch) else FOR_MAIN
            return self.signer.write_commit(self._txn, root, parents, fields, name)
        return write_commit(self._txn, root, parents, fields)
