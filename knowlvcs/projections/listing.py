"""The one list of projections. Writes, `rebuild`, `doctor`, `erase` and the registry all go by it."""

import sqlite3
from collections.abc import Callable, Iterable
from typing import TypeVar

from knowlvcs.errors import KnowlError
from knowlvcs.projections.files.projection import GUIDANCE, SKILL_FOLDERS, VAULT
from knowlvcs.projections.indexes import HistoryIndex, SearchIndex
from knowlvcs.projections.interface import Projection
from knowlvcs.projections.vectors.projection import VectorSearch
from knowlvcs.store.project import Project
from knowlvcs.store.registry import STORE_FILES

T = TypeVar("T")

PROJECTIONS: tuple[Projection, ...] = (
    SearchIndex(),
    HistoryIndex(),
    VAULT,
    GUIDANCE,
    SKILL_FOLDERS,
    VectorSearch(),
)

_ENTRIES = (*STORE_FILES, *(entry for projection in PROJECTIONS for entry in projection.files))
FILES = tuple(entry for entry in _ENTRIES if not entry.is_setting)
WORKING_TREE = tuple(entry for entry in _ENTRIES if entry.is_setting)


def catch_up(project: Project, changed: int = 0) -> None:
    for projection in PROJECTIONS:
        projection.catch_up(project, changed)


def for_each(projections: Iterable[Projection], step: Callable[[Projection], T]) -> list[T]:
    """A projection that fails does not keep the others from their turn. The first failure is raised after."""
    results, failures = [], []
    for projection in projections:
        try:
            results.append(step(projection))
        except (KnowlError, OSError, sqlite3.Error) as error:
            failures.append(error)
    if failures:
        raise failures[0]
    return results
