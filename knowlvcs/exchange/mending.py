"""Mending a damaged store from a good copy of its objects."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache

from knowlvcs.errors import DamagedError
from knowlvcs.objects.envelope import ObjectId, id_of
from knowlvcs.projections.indexes import discard, with_index
from knowlvcs.projections.search.index import Index
from knowlvcs.store.project import Project
from knowlvcs.store.reachability import Survey


def mend(project: Project, good_objects: Callable[[], Iterable[bytes]]) -> int:
    """Replace damaged and missing objects with good copies, which are read only if any is needed."""

    @cache
    def by_id() -> dict[ObjectId, bytes]:
        return {id_of(raw): raw for raw in good_objects()}

    with project.database.read() as txn:
        mended = Survey(txn, project.host, spare=lambda oid: by_id().get(oid)).mended
    if mended:
        with project.database.write() as txn:
            txn.staged_objects.update({oid: by_id()[oid] for oid in mended})
        discard(project, Index)  # `rebuild --allow-partial` may have left these items out.
        with suppress(DamagedError):  # More may be left to mend.
            with_index(project, lambda _: None)
    return len(mended)
