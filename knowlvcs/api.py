"""The public Python API. All else in the package may change between releases."""

import os
from collections.abc import Mapping, Sequence
from copy import copy
from itertools import islice
from pathlib import Path
from typing import Any, Literal, Self, TypedDict, Unpack

from knowlvcs.app import checking, projects, reading
from knowlvcs.app import items as changing
from knowlvcs.app.branches import managing, standing
from knowlvcs.app.exchange import cloning, exporting, importing
from knowlvcs.app.exchange import sync as syncing
from knowlvcs.app.exchange.importing import ImportOptions
from knowlvcs.app.items import Citing
from knowlvcs.app.past import log as logs
from knowlvcs.app.past import rewind
from knowlvcs.app.reading import Filter
from knowlvcs.app.review import proposals, queue
from knowlvcs.app.terms import Host, Item, Project, camel_case, history_for
from knowlvcs.errors import InvalidInputError
from knowlvcs.paths import typed_address, typed_path
from knowlvcs.results import Json

StrPath = str | os.PathLike[str]
Policy = Literal["newer", "skip", "theirs", "fail"]
# What the command of the same name prints with --json.
Report = Json


class _Details(TypedDict, total=False):
    status: str
    reasoning: str | None
    alternatives: list[str] | None
    tags: list[str] | None
    source: str | None
    source_commit: str | None
    affected_paths: list[str] | None
    confidence: float
    provenance: str | None
    freshness: str
    visibility: str
    conflict_key: str | None
    conflict_scope: Any
    conflict_exclusive: bool
    steps: Any


class _Fields(_Details, total=False):
    title: str
    content: str
    category: str


def _camel(fields: Mapping[str, object]) -> Json:
    for name in fields:
        if name not in _Fields.__annotations__:
            known = ", ".join(_Fields.__annotations__)
            raise InvalidInputError(f"{name} is not a field that can be written.", f"Use one of {known}.")
    return {camel_case(name): value for name, value in fields.items()}


def _filter(
    category: str | None, status: str | None, tags: Sequence[str], paths: Sequence[StrPath] = ()
) -> Filter:
    for name, given in (("tag", tags), ("path", paths)):
        if isinstance(given, str | os.PathLike):  # A string would be read as a list of its letters.
            raise InvalidInputError(
                f"{name}s must be a list of texts.", f"Put a single {name} in a list too."
            )
    return Filter(category, status, tags, paths=[os.fspath(path) for path in paths])


def _places(citations: Sequence[StrPath]) -> list[str]:
    if not (
        isinstance(citations, list | tuple) and all(isinstance(one, str | os.PathLike) for one in citations)
    ):
        raise InvalidInputError(
            "citations must be a list of texts.", "Each is PATH, PATH:LINE or PATH:FIRST-LAST."
        )
    return [os.fspath(one) for one in citations]


def _check_limit(limit: int | None) -> None:
    if limit is not None and not (type(limit) is int and 0 <= limit < 2**31):
        raise InvalidInputError(f"limit must be a whole number from 0 to {2**31 - 1:,}.")


def _path(typed: StrPath) -> Path:
    return Path(typed_path(os.fspath(typed)))


class Memory:
    """A project's memory. Threads may share one, and other processes may use the same store."""

    def __init__(self, path: StrPath = ".", *, host: Host | None = None) -> None:
        """Open the store of the project that `path` is in."""
        self._project = Project.open(_path(path), host)

    @classmethod
    def init(cls, path: StrPath = ".", *, host: Host | None = None) -> Self:
        """Create a store in exactly this folder, unless it has one, and open it."""
        projects.init(_path(path), host, here=True)
        return cls(path, host=host)

    @classmethod
    def clone(cls, source: StrPath, path: StrPath, *, host: Host | None = None) -> Self:
        """Start a store from a remote, and open it."""
        cloning.clone(typed_address(os.fspath(source)), _path(path), host)
        return cls(path, host=host)

    def store(
        self,
        title: str,
        content: str,
        category: str = "fact",
        *,
        citations: Sequence[StrPath] = (),
        supersedes: str | None = None,
        local: bool = False,
        allow_secret: bool = False,
        **fields: Unpack[_Details],
    ) -> Item:
        """Record an item. `fields` are named as `Item` names them: tags, reasoning, affected_paths…

        `citations` anchor it to code, each as `PATH[:A[-B]]`.
        A `local` item is private: it never leaves this machine. `allow_secret`, here and on the other
        writes, lets text through that only looks like a secret.
        """
        given = {"title": title, "content": content, "category": category, **_camel(fields)}
        return changing.store(
            self._project,
            given,
            cite=_places(citations),
            supersedes=supersedes,
            history=history_for(local),
            allow_secret=allow_secret,
        ).item

    def update(
        self,
        item_id: str,
        *,
        citations: Sequence[StrPath] | None = None,
        confirm: bool = False,
        allow_secret: bool = False,
        **fields: Unpack[_Fields],
    ) -> Item:
        """Change fields. None clears one, and `tags` and `citations` each replace all that the item has.

        `confirm` says that the item holds for its cited code as that is now, and anchors it anew.
        """
        cite = [] if citations is None else _places(citations)
        citing = Citing(cite, confirm=confirm, only=citations is not None)
        return changing.update(
            self._project, item_id, _camel(fields), citing=citing, allow_secret=allow_secret
        ).item

    def supersede(self, old_id: str, new_id: str) -> Item:
        """Retire the old item, and return it."""
        return changing.supersede(self._project, old_id, new_id).item

    def forget(self, item_id: str, *, reason: str | None = None, allow_secret: bool = False) -> None:
        """Delete an item. History keeps it, and `reason` stays on this machine."""
        changing.forget(self._project, item_id, reason, allow_secret=allow_secret)

    def get(self, item_id: str) -> Item:
        """Read one item. That counts as a retrieval, which keeps gc from archiving the item."""
        return reading.get_item(self._project, item_id, retrieval=True, pending=True).listed.item

    def items(
        self,
        *,
        category: str | None = None,
        status: str | None = "active",
        tags: Sequence[str] = (),
        paths: Sequence[StrPath] = (),
        limit: int | None = None,
    ) -> list[Item]:
        """List items, the most recently updated first. A `status` of None means any.

        `paths` keep the items that cover those files or folders, the most specific first.
        """
        _check_limit(limit)
        found = reading.list_items(self._project, _filter(category, status, tags, paths), limit)
        return [listed.item for listed in found]

    def query(
        self,
        text: str,
        *,
        category: str | None = None,
        status: str | None = "active",
        tags: Sequence[str] = (),
        paths: Sequence[StrPath] = (),
        limit: int = reading.DEFAULT_LIMIT,
        as_of: str | None = None,
    ) -> list[Item]:
        """Search the memory, and return the best match first."""
        _check_limit(limit)
        found = reading.query(self._project, text, _filter(category, status, tags, paths), limit, as_of)
        return [listed.item for listed in found]

    def check(self, *, since: str | None = None) -> list[Report]:
        """Compare cited code with the working tree, the worst first. `since` is a revision of the code."""
        return [item.to_json() for item in checking.check(self._project, since)]

    def log(self, *, limit: int | None = None, session: str | None = None) -> list[Report]:
        """The shared history's commits, newest first."""
        _check_limit(limit)
        entries = logs.log(self._project, logs.Selection(session=session))
        return [entry.to_json() for entry in islice(entries, limit)]

    def revert(
        self,
        revision: str | None = None,
        *,
        session: str | None = None,
        author: str | None = None,
        since: str | None = None,
        dry_run: bool = False,
    ) -> Report:
        """Take back a commit, a range `A..B`, a session, or what an author wrote since a time."""
        return rewind.revert(
            self._project, revision, session=session, author=author, since=since, dry_run=dry_run
        ).to_json()

    def review(self) -> list[Report]:
        """All that needs a person: proposals, conflicts, duplicates, changed code and abandoned branches."""
        return [entry.to_json() for entry in queue.entries(self._project)]

    def accept(self, proposal_id: str, *, version: str | None = None) -> Report:
        """Share what an agent has proposed. With the `version` from `review`, only if nothing has changed since."""
        return proposals.accept(self._project, proposal_id, version=version).to_json()

    def reject(self, proposal_id: str, *, version: str | None = None) -> Report:
        return proposals.reject(self._project, proposal_id, version=version).to_json()

    def import_file(
        self,
        path: StrPath,
        *,
        on_divergence: Policy = "newer",
        dry_run: bool = False,
        mine: bool = False,
        repair_content_hash: bool = False,
        ignore_checksum: bool = False,
        allow_secret: bool = False,
    ) -> Report:
        """Merge JSONL or a bundle. `mine`, `repair_content_hash` and `ignore_checksum` are for JSONL."""
        options = ImportOptions(
            on_divergence, dry_run, mine, repair_content_hash, ignore_checksum, allow_secret
        )
        with open(_path(path), "rb") as file:
            return importing.import_from(self._project, file, options).to_json()

    def import_paths(
        self,
        *paths: StrPath,
        format: str | None = None,
        local: bool = False,
        dry_run: bool = False,
        allow_secret: bool = False,
    ) -> Report:
        """Import files and folders as `knowl import` does. The project's root stands for all of its sources."""
        options = ImportOptions(dry_run=dry_run, allow_secret=allow_secret, local=local)
        return importing.import_paths(self._project, list(map(_path, paths)), options, format).to_json()

    def export_file(
        self, path: StrPath, *, since: str | None = None, tags: Sequence[str] = (), encrypt: bool = False
    ) -> Report:
        """Write JSONL if the name ends in .jsonl, and otherwise a bundle. `tags` pick items for JSONL."""
        wanted = _filter(None, None, tags).tags
        return exporting.export_file(
            self._project, _path(path), since=since, tags=wanted, encrypt=encrypt
        ).to_json()

    def pull(
        self, remote: StrPath | None = None, *, on_divergence: Policy = "newer", dry_run: bool = False
    ) -> Report:
        return syncing.pull(self._project, self._address(remote), on_divergence, dry_run=dry_run).to_json()

    def push(self, remote: StrPath | None = None, *, dry_run: bool = False) -> Report:
        return syncing.push(self._project, self._address(remote), dry_run=dry_run).to_json()

    def sync(self, remote: StrPath | None = None, *, on_divergence: Policy = "newer") -> Report:
        return syncing.sync(self._project, self._address(remote), on_divergence).to_json()

    def on(self, branch: str | None) -> Self:
        """The same open memory on a branch, such as main. None is the branch that the checkout follows."""
        other = copy(self)
        other._project = self._project.on(branch)
        return other

    def branches(self) -> list[Report]:
        return [row.to_json() for row in standing.list_branches(self._project)]

    def merge(self, branch: str) -> Report:
        """Land a branch on main now, whatever has become of its code."""
        return managing.merge_branch(self._project, branch).to_json()

    def _address(self, remote: StrPath | None) -> syncing.Address:
        return syncing.choose(self._project, None if remote is None else typed_address(os.fspath(remote)))

    def close(self) -> None:
        self._project.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
