"""The remotes that a project knows by name, and opening one by name or by address."""

import os
import re
import shlex
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from knowlvcs.checkout.git_process import GitConfig
from knowlvcs.errors import InvalidInputError, NotFoundError, RemoteError
from knowlvcs.exchange.remotes.git_cache import cache_path, drop_cache, remove_abandoned_work
from knowlvcs.exchange.remotes.interfaces import BranchRemote, PackBackend, Remote
from knowlvcs.exchange.remotes.path_remote import PathBranches, PathRemote
from knowlvcs.exchange.remotes.s3.urls import is_s3, parse_s3_url
from knowlvcs.exchange.remotes.urls import DEFAULT_REF, check_text, full_ref, is_path, parse_url, redacted
from knowlvcs.locks import locked
from knowlvcs.paths import with_home
from knowlvcs.refs.names import REMOTE_BRANCH_LISTS, check_name, move_ref, read_ref, remote_ref, set_ref
from knowlvcs.results import Json
from knowlvcs.store.location import Location, store_at
from knowlvcs.store.project import Project
from knowlvcs.store.settings.config import (
    CONFIG_LOCK_FILE,
    REMOTES_FILE,
    Config,
    read_json_object,
    write_json_object,
)
from knowlvcs.store.settings.team import PROJECT_ID
from knowlvcs.store.settings.team_file import TEAM_FILE

DEFAULT_NAME = "origin"
# With this after it, the name of main's place on a host is that of the branches.
BRANCHES_SUFFIX = "-branches"

_TEAM_NAME = "team"  # For the team's remote, if another has its name.
_NAME = r"[\w.+-]+"


class Address(Struct, frozen=True):
    """Where a remote is. `name` is None for a URL or path that was typed in place of a name.

    `url` may hold a password: print `shown` or `to_json`. A `ref` is set only if the user chose one.
    """

    url: str
    name: str | None = None
    ref: str | None = None

    def shown(self) -> str:
        return self.name or redacted(self.url)

    def to_json(self) -> Json:
        return {"name": self.name, "url": redacted(self.url), **({"ref": self.ref} if self.ref else {})}

    def __repr__(self) -> str:
        return f"Address({self.to_json()})"


def make_address(url: str, name: str | None = None, ref: str | None = None) -> Address:
    check_text(url)
    if is_path(url):
        url = os.path.abspath(with_home(url))
    return Address(url, name, None if ref is None else full_ref(ref))


def check_address(project: Project, address: Address) -> None:
    if is_s3(address.url):
        parse_s3_url(address.url, address.ref)
    else:
        parse_url(GitConfig(project.root).rewritten(address.url))


def _added_remotes(project: Project) -> dict[str, Address]:
    path = project.folder / REMOTES_FILE
    remotes = {}
    for name, given in read_json_object(path).items():
        url, ref = (given.get("url"), given.get("ref")) if isinstance(given, dict) else (None, None)
        if not isinstance(url, str) or not isinstance(ref, str | None):
            raise InvalidInputError(
                f"{path} has a remote with no url, or a malformed ref.", "Correct it, or delete it."
            )
        remotes[name] = Address(url, name, ref)
    return remotes


def sync_remote(project: Project) -> Address | None:
    """The remote that `sync.remote` names. It is looked up each time, so it follows the code's remote.

    An address that is on nothing but a checked-out branch counts only once `knowl init` has been run.
    """
    team, added = project.team, _added_remotes(project)
    config = Config(project.folder, team.get)
    is_local = "sync.remote" in config.given
    if not (given := config["sync.remote"] or (config[PROJECT_ID] and not team.is_unknown and DEFAULT_NAME)):
        return None
    if is_local and given in added:
        return added[given]
    name = team.code_remote if given == DEFAULT_NAME else given
    if name in team.code_remotes:
        url = team.code_remotes[name]
    elif re.fullmatch(_NAME, given) and not (is_local and os.path.exists(project.root / given)):
        return added.get(given)
    elif is_local or team.is_reviewed or team.is_own("sync.remote") or given in team.code_remotes.values():
        name, url = DEFAULT_NAME, given
    else:
        return None
    found = make_address(str(team.root / with_home(url)) if is_path(url) else url, None, config["sync.ref"])
    same = (
        one
        for one in added.values()
        if (one.url, one.ref or DEFAULT_REF) == (found.url, found.ref or DEFAULT_REF)
    )
    return next(same, None) or Address(found.url, _TEAM_NAME if name in added else name, found.ref)


def list_remotes(project: Project) -> dict[str, Address]:
    shared = sync_remote(project)
    return _added_remotes(project) | ({shared.name: shared} if shared and shared.name else {})


def add_remote(project: Project, name: str, url: str, ref: str | None = None) -> Address:
    project.check_format()
    check_name(redacted(name), "remote")  # The name and the URL may have been swapped.
    address = make_address(url, name, ref)
    if not is_path(address.url):
        check_address(project, address)
    path = project.folder / REMOTES_FILE
    with locked(project.folder / CONFIG_LOCK_FILE):
        remotes = read_json_object(path)
        if name in remotes:
            raise InvalidInputError(
                f"There is already a remote named {name}.", f"Run `knowl remote remove {name}` first."
            )
        entry = {"url": address.url, **({"ref": address.ref} if address.ref else {})}
        write_json_object(path, {**remotes, name: entry})
    return address


def remove_remote(project: Project, name: str) -> None:
    path = project.folder / REMOTES_FILE
    with locked(project.folder / CONFIG_LOCK_FILE):
        remotes = read_json_object(path)
        if (given := remotes.pop(name, None)) is None:
            if name in list_remotes(project):
                raise InvalidInputError(f"{name} is set by sync.remote.", "See `knowl config list`.")
            raise NotFoundError(f"There is no remote named {redacted(name)!r}.", "See `knowl remote list`.")
        with project.database.write() as txn:
            ref = remote_ref(name)
            move_ref(txn, ref, read_ref(txn, ref), None, time=project.host.now(), operation="remote remove")
            set_ref(txn, REMOTE_BRANCH_LISTS + name, None)
        write_json_object(path, remotes)
    if isinstance(given, dict):
        drop_cache(cache_path(project.folder, str(given.get("url")), given.get("ref") or DEFAULT_REF))


def choose(project: Project, given: str | None) -> Address:
    """A remote by name, path or URL. With none given: that of `sync.remote`, origin, or else the only one."""
    if given is None and (shared := sync_remote(project)):
        return shared
    remotes = _added_remotes(project)
    if given and given not in remotes and re.fullmatch(_NAME, given):
        remotes = list_remotes(project)
    if given is None:
        if DEFAULT_NAME in remotes or len(remotes) == 1:
            return remotes.get(DEFAULT_NAME) or remotes.popitem()[1]
        if remotes:
            raise NotFoundError("There are several remotes.", f"Name one of: {', '.join(remotes)}.")
        raise NotFoundError("No remote is set.", _offer_origin(project))
    if given in remotes:
        return remotes[given]
    if re.fullmatch(_NAME, given) and not os.path.exists(given):
        raise NotFoundError(f"There is no remote named {given!r}.", "See `knowl remote list`.")
    return make_address(given)


def _offer_origin(project: Project) -> str:
    """Suggest the code's origin without using it, since all who read the code could then read the memory."""
    if project.team.exists:
        return f"Run `knowl init` to use the one in {TEAM_FILE}, or `knowl remote add origin URL`."
    config = GitConfig(project.root)
    if url := next(iter(config.values("remote.origin.url")), None):
        with suppress(InvalidInputError):
            parse_url(config.rewritten(url))
            url = (
                os.path.normpath(project.root / os.path.expanduser(url))
                if is_path(url)
                else redacted(url, "")
            )
            return (
                "To keep the memory in this repository's origin, where all who can read the code can read it, "
                f"run:\n  knowl remote add origin {shlex.quote(url)}"
            )
    return "Run `knowl remote add origin URL`."


def _store_named(project: Project, address: Address) -> Location | None:
    """A path that holds a store is a path remote, unless a ref was chosen. All else is a pack backend."""
    url = address.url
    check_text(url)
    # What a killed transfer left may hold text that this pull is about to erase.
    remove_abandoned_work(project.folder)
    if is_path(url):
        if address.ref is None and (where := store_at(Path(url))):
            if where.folder == project.folder:
                raise RemoteError(f"{address.shown()} is this same store.", "Name another store.")
            return where
        marks = (f"{url}/.git", f"{url}/HEAD", f"{url}.git/HEAD")
        if not any(map(os.path.exists, marks)) and GitConfig(project.root).rewritten(url) == url:
            raise RemoteError(
                f"There is no knowl store or git repository at {url}.",
                "Use `knowl import` for a file." if os.path.isfile(url) else "Check the path.",
            )
    return None


def _open_backend(project: Project, address: Address, suffix: str = "") -> PackBackend:
    if is_s3(address.url):
        check_address(project, address)
        from knowlvcs.exchange.remotes.s3.backend import MAIN_FOLDER, S3Backend  # boto3 is an extra.

        return S3Backend(project, address.url, MAIN_FOLDER + suffix)
    from knowlvcs.exchange.remotes.git_backend import GitBackend  # dulwich is slow to import.

    return GitBackend(project, address.url, full_ref(address.ref or DEFAULT_REF) + suffix)


def open_remote(project: Project, address: Address) -> Remote:
    if where := _store_named(project, address):
        return PathRemote(project, where)
    from knowlvcs.exchange.remotes.pack_remote import PackRemote

    return PackRemote(project, _open_backend(project, address))


def open_branches(project: Project, address: Address) -> BranchRemote:
    if where := _store_named(project, address):
        return PathBranches(project, where)
    from knowlvcs.exchange.remotes.pack_branches import PackBranches

    return PackBranches(project, _open_backend(project, address, BRANCHES_SUFFIX))
