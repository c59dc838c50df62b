"""An open project: where it is, its settings and its database."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from copy import copy
from functools import cache, cached_property, partial
from pathlib import Path
from threading import RLock
from typing import Protocol, Self

from msgspec import structs

from knowlvcs.checkout.git import default_author
from knowlvcs.errors import DamagedError
from knowlvcs.files import OWNER_FOLDER, make_folder, make_private_folder, replace_file
from knowlvcs.objects.db.database import Database
from knowlvcs.objects.db.transaction import Transaction
from knowlvcs.refs.names import MAIN_NAME, create_refs, has_inbox
from knowlvcs.store import location
from knowlvcs.store.branches.following import Following
from knowlvcs.store.host import Host
from knowlvcs.store.location import Location
from knowlvcs.store.settings.config import SETTINGS, Config
from knowlvcs.store.settings.team import Team
from knowlvcs.store.view import View

IGNORE_FILE = ".gitignore"
# It is there from an erasure until its bytes are destroyed, since nobody watches the sync that brings one.
ERASED_FILE = "erased.due"

# Asking git costs a process, so a server, which opens the project for each call of a client, asks once.
_author_of = cache(default_author)


class _Closable(Protocol):
    def close(self) -> None: ...


class Project:
    def __init__(self, where: Location, host: Host | None = None) -> None:
        self.root = where.root
        self.folder = where.folder
        self.start = where.start or where.root
        self.host = host or Host()
        self.database = Database(
            self.folder, lambda: self.host.warn("Waiting for another knowl process to finish writing.")
        )
        # The SQLite files that are open, by name, and the lock for threads that share them.
        self.derived: dict[str, _Closable] = {}
        self.derived_lock = RLock()
        # Where branches are followed, the name of each that this object has written on, so that it can be told.
        self.written_on: set[str] = set()
        # A write may name a branch that does not exist yet. Then the reads around that write may name it too.
        self.new_branches: set[str] = set()
        self.sees_inbox = False  # Its reads see what agents have proposed.
        self.proposes = False  # Its writes are an agent's, which `review.agents` holds for a person.
        self.proposed: set[str] = set()  # The key of each proposal made through it.

    @classmethod
    def open(cls, start: Path, host: Host | None = None) -> Self:
        """The project that `start` is in."""
        return cls(location.find(start), host)

    def on(self, branch: str | None, start: Path | None = None) -> Self:
        """The same open store on a branch. None is the branch that the checkout, or the one at `start`, follows."""
        other = copy(self)
        other.host, other.written_on = structs.replace(self.host, branch=branch), set()
        if start and start != self.start:
            other.start = start
            vars(other).pop("checkout", None)
        return other

    def on_main(self) -> Self:
        return self.on(MAIN_NAME)

    def with_inbox(self) -> Self:
        """The same open store, read as this machine's agents see it. Nothing that travels may be fed from this."""
        other = copy(self)
        other.sees_inbox = True
        return other

    def check_format(self) -> None:
        """Refuse a later release's store before any file in it changes. Damage is reported elsewhere."""
        with suppress(DamagedError, OSError):
            self.database.check_pointer()

    def create(self) -> bool:
        """Make the store unless it exists, and say whether it was made."""
        from knowlvcs.store.mounts import network_warning

        make_folder(self.root)
        make_private_folder(self.folder)
        if created := self.database.create(create_refs):
            with suppress(OSError):  # The folder may have been there before, and be another's.
                self.folder.chmod(OWNER_FOLDER)
        if warning := network_warning(self.folder):
            self.host.warn(warning)
        with self.read() as view:  # An existing store must be one that we can use.
            _ = view.main
        self.ignore_in_git()
        location.record_root(Location(self.root, self.folder))
        return created

    def is_ignored(self) -> bool:
        path = self.folder / IGNORE_FILE
        return path.exists() and path.read_bytes().split() == [b"*"]

    def ignore_in_git(self) -> None:
        """The folder ignores itself, so no file of the user's has to change."""
        if not self.is_ignored():
            replace_file(self.folder / IGNORE_FILE, b"*\n")

    def knowl_database(self) -> Path | None:
        """Knowl 5.9's own database, if this project has one."""
        return next(iter(sorted((self.root / ".knowl").glob("*.db"))), None)

    @cached_property
    def checkout(self) -> Path:
        return location.checkout_of(Location(self.root, self.folder, self.start))

    @property
    def team(self) -> Team:
        return Team(self.checkout, self.folder)

    @property
    def config(self) -> Config:
        """Read afresh, so that a long-running process follows changes."""
        self.check_format()
        return Config(self.folder, lambda key: self.team.get(key) if SETTINGS[key].team else None)

    @cached_property
    def default_author(self) -> str:
        return default_author(self.root) if self.host.client is None else _author_of(self.root)

    def view(self, txn: Transaction) -> View:
        following = Following(self)
        if not (self.sees_inbox and has_inbox(txn)):
            return View(txn, following.to_read, self.folder)
        from knowlvcs.store.inbox.overlay import for_reading

        return View(txn, following.to_read, self.folder, partial(for_reading, following))

    @contextmanager
    def read(self) -> Iterator[View]:
        with self.database.read() as txn:
            yield self.view(txn)

    def close(self) -> None:
        with self.derived_lock:
            while self.derived:
                self.derived.popitem()[1].close()
        self.database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
