"""Destroying bytes: objects that nothing reaches, free pages, and all traces of what was erased."""

import shlex
import shutil
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from knowlvcs.errors import DamagedError, InvalidInputError, KnowlError, StorageError
from knowlvcs.exchange.remotes.git_cache import CACHE_FOLDER
from knowlvcs.knowledge.keys import name_in
from knowlvcs.objects.environment import DATA_FILE
from knowlvcs.objects.transaction import OBJECT_SPACE, Transaction
from knowlvcs.projections.index import Index
from knowlvcs.store import checkouts
from knowlvcs.store.indexes import with_index
from knowlvcs.store.project import Project
from knowlvcs.store.survey import Survey
from knowlvcs.store.vectors import scrub_vectors
from knowlvcs.store.views import Views

# Compacting is worth it once this much of the file would go.
_WORTH_BYTES = 2**20
_WORTH_SHARE = 0.25
# LMDB's layout: the header of a page, of a row with its slot, and a pointer to pages of a value's own.
_PAGE_HEADER, _ROW_HEADER, _POINTER = 16, 10, 8


def refuse_damage(survey: Survey) -> None:
    if survey.bad:  # What a damaged object links to would look unreachable.
        raise DamagedError(f"The store must be mended first. {survey.faults()[0]}")


def _survey(project: Project, txn: Transaction) -> Survey:
    survey = Survey(txn, project.host)
    refuse_damage(survey)
    shared = Views(txn).shared.state
    for key in sorted(survey.lingering):
        if shared.record(key):  # To destroy it would leave a hole in main.
            raise InvalidInputError(
                f"{name_in(key)} was erased here as a private item, and a peer has shared it since.",
                f"Run `knowl erase {shlex.quote(name_in(key))}` first.",
            )
    return survey


def _needed_rows(survey: Survey, txn: Transaction) -> Iterator[tuple[bytes, bytes]]:
    for key, value in txn.stored(b""):
        if not key.startswith(OBJECT_SPACE) or key[1:] in survey.kinds:
            yield key, value


def _compact(project: Project) -> None:
    project.database.rewrite(lambda txn: _needed_rows(_survey(project, txn), txn))


def _fresh_size(rows: Iterable[tuple[bytes, bytes]], page: int) -> int:
    """About what a file of these rows would take. Pages are counted, since some stay half empty."""
    space = page - _PAGE_HEADER
    leaves = overflow = room = 0
    for key, value in rows:
        size = _ROW_HEADER + len(key) + len(value)
        if size > space // 2:
            overflow += -(-(_PAGE_HEADER + len(value)) // page)
            size = _ROW_HEADER + len(key) + _POINTER
        if size > room:
            leaves, room = leaves + 1, space
        room -= size + size % 2
    branches = leaves // 90 + 1
    return (2 + branches + leaves + overflow) * page


def leftovers(project: Project) -> list[Path]:
    """The database folders that an interrupted compaction left. They may hold erased text."""
    found = sorted(project.folder.glob("db-*"))
    current = project.database.generation_folder().name
    return [path for path in found if path.name != current]


def _size_on_disk(project: Project) -> int:
    size = project.database.file_size()
    for folder in leftovers(project):
        with suppress(FileNotFoundError):  # Another compaction may be at work.
            size += (folder / DATA_FILE).stat().st_size
    return size


def _scrub_index(project: Project) -> None:
    def scrub(index: Index) -> bool:
        index.scrub()
        # A reader's snapshot keeps old pages in the write-ahead log, and SQLite only returns a flag.
        return bool(index.path) and not index.sql.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]

    if not with_index(project, scrub):
        raise StorageError(
            f"{Index.FILE} cannot be cleared.",
            "Close any program that is reading it, and check the disk's free space.",
        )


def destroy_erased(project: Project) -> None:
    """Clear every place in the registry, or fail. The database goes last, so a rerun still finds work."""
    try:
        _scrub_index(project)
        scrub_vectors(project)
        with project.read() as views:  # Merely catching up would only warn of a file that it cannot write.
            checkouts.rebuild_files(project, views.shared.state, checkouts.NAMES, everywhere=True)
        shutil.rmtree(project.folder / CACHE_FOLDER, ignore_errors=True)
        _compact(project)
    except (KnowlError, OSError, sqlite3.Error) as error:
        raise StorageError(
            f"The erasure is recorded, but not all of its text is destroyed yet. {error}",
            "Then run `knowl gc --apply`.",
        ) from None


def sweep(project: Project, *, apply: bool) -> dict[str, Any]:
    """`bytesFreed` is measured when applied, and otherwise an estimate."""
    size = _size_on_disk(project)
    page = project.database.environment().lmdb.stat()["psize"]
    with project.read() as views:
        survey = _survey(project, views.txn)
        unreachable = sum(oid not in survey.kinds for oid in views.txn.object_ids())
        freed = max(0, size - _fresh_size(_needed_rows(survey, views.txn), page))
    worthwhile = bool(unreachable or survey.lingering or leftovers(project))
    worthwhile |= freed >= max(_WORTH_BYTES, _WORTH_SHARE * size)
    if apply and worthwhile:
        (destroy_erased if survey.lingering else _compact)(project)
        freed = max(0, size - _size_on_disk(project))
    return {
        "unreachableObjects": unreachable,
        "erasedItems": len(survey.lingering),
        "compacted": worthwhile,
        "bytesFreed": freed if worthwhile else 0,
    }
