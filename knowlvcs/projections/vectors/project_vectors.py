"""A project's vectors: keeping them in step with the log, checking them, and consulting them."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from typing import TYPE_CHECKING

from msgspec import structs

from knowlvcs.errors import KnowlError, StorageError
from knowlvcs.projections.findings import REPAIR, Drift
from knowlvcs.projections.interface import States, base_states, states_of
from knowlvcs.projections.search.index import Found
from knowlvcs.projections.vectors import models
from knowlvcs.projections.vectors.embedding import (
    PATIENCE_SECONDS,
    Budget,
    Embedded,
    current_states,
    embed_waiting,
    fill_from_cache,
    follow_heads,
)
from knowlvcs.projections.vectors.model_files import VECTORS_FILE, identity
from knowlvcs.projections.vectors.tables import MAX_CHARACTERS, EmbeddingCache, Vectors, current_hashes
from knowlvcs.results import Result
from knowlvcs.store.local.sqlite_files import FAILURES, is_damaged, remove_database
from knowlvcs.store.project import Project

if TYPE_CHECKING:
    from knowlvcs.projections.vectors.embedder import Embedder

EMBED_HINT = "Run `knowl vectors embed`."

# A write with fewer new texts than this does not load the model. The next query loads it anyway.
_WORTH_LOADING = 16
_WRITE_BUDGET = Budget(texts=256, seconds=2)
_QUERY_BUDGET = Budget(texts=64, seconds=1)


@contextmanager
def _never_failing(project: Project, consequence: str) -> Iterator[None]:
    try:
        yield
    except TimeoutError:  # Another process is doing the work, or the next command will.
        pass
    except Exception as error:
        project.host.warn(f"{consequence}: {error}")


@contextmanager
def _failing_clearly() -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        raise StorageError(
            f"{VECTORS_FILE} or {EmbeddingCache.FILE} cannot be written: {error}.",
            "Check the free space and the permissions of the store's folder.",
        ) from None


def catch_up_vectors(project: Project) -> None:
    """Follow a write. This never downloads, raises or waits long, and embeds a bounded amount."""
    with _never_failing(project, "The change is saved, but the vectors could not follow"):
        files = models.setup_of(project).usable()

        def catch_up(vectors: Vectors) -> None:
            new = follow_heads(project, vectors)
            if not (files and new and (new >= _WORTH_LOADING or models.is_loaded(files))):
                return
            budget = structs.replace(_WRITE_BUDGET, texts=min(new, _WRITE_BUDGET.texts))
            embedder = models.load(files)
            with current_states(project) as states:
                left = embed_waiting(project, vectors, states, embedder, budget).waiting
            if new >= _WORTH_LOADING and left > _QUERY_BUDGET.texts:
                project.host.warn(f"{left:,} items can be found only by their words for now. {EMBED_HINT}")

        # Rows made while vectors were on still follow, or a forgotten item's vector would stay.
        if files or (project.folder / VECTORS_FILE).exists():
            Vectors.use(project.host, project.folder, catch_up, PATIENCE_SECONDS)


def rebuild_vectors(project: Project, states: States) -> dict[str, int]:
    """Build the rows from the log and the cache alone. `computed` and `cached` add up to the items."""
    files = models.setup_of(project).usable()

    def rebuild(vectors: Vectors) -> Embedded:
        with vectors.updating():
            vectors.clear()
            vectors.follow(states)
        if files:
            try:
                return embed_waiting(project, vectors, states, models.load(files))
            except KnowlError as error:  # A broken model must not stop the other projections.
                project.host.warn(f"Not every item was embedded: {error}")
        return Embedded()

    with _failing_clearly():
        wanted = files or (project.folder / VECTORS_FILE).exists()
        if is_damaged(project.folder / VECTORS_FILE):
            remove_database(project.folder / VECTORS_FILE)
        done = Vectors.use(project.host, project.folder, rebuild) if wanted else Embedded()
    return {"computed": done.computed, "cached": done.cached}


class EmbeddedAll(Result, frozen=True):
    model: str
    downloaded: bool
    computed: int
    cached: int
    waiting: int


def embed_all(project: Project, *, download: bool = False) -> EmbeddedAll:
    """Give every item a vector, however long it takes."""
    setup = models.setup_of(project)
    downloaded = download and models.obtain(setup)
    if not (files := setup.usable()):
        raise setup.obstacles()[0]
    embedder = models.load(files)

    def embed(vectors: Vectors) -> Embedded:
        follow_heads(project, vectors)
        with current_states(project) as states:
            return embed_waiting(project, vectors, states, embedder)

    with _failing_clearly():
        done = Vectors.use(project.host, project.folder, embed)
    return EmbeddedAll(setup.model, downloaded, done.computed, done.cached, done.waiting)


def _scrub(database: Vectors | EmbeddingCache) -> None:
    if not database.scrub():
        raise StorageError(
            f"Another program is reading {database.FILE}, so old embeddings are still in it.",
            "Close that program, and run this again.",
        )


def scrub_vectors(project: Project) -> None:
    """Leave no trace of any text but the current items', whether vectors are on or not."""

    def scrub_cache(cache: EmbeddingCache) -> None:
        with cache.updating(), current_states(project) as states:
            cache.keep_only(set(current_hashes(states).values()))
        _scrub(cache)

    def scrub_rows(vectors: Vectors) -> None:
        model = vectors.model()
        with vectors.updating(), current_states(project) as states:
            vectors.clear()
            vectors.follow(states)
        if model:
            fill_from_cache(project, vectors, model, None)
        _scrub(vectors)

    with _failing_clearly():
        if (project.folder / EmbeddingCache.FILE).exists():
            EmbeddingCache.use(project.host, project.folder, scrub_cache)
        if (project.folder / VECTORS_FILE).exists():
            Vectors.use(project.host, project.folder, scrub_rows)


def warm_up(project: Project) -> None:
    """Load the model, if vectors are on, so that no later query waits for it."""
    with _never_failing(project, "Search will use keywords alone"):
        if files := models.setup_of(project).usable():
            models.load(files)


class Problem(Result, frozen=True):
    cause: str
    fix: str


class VectorHealth(Result, frozen=True):
    """`problems` need action. `notes` say why vectors are off where nobody asked for them.

    `embedded` of the `items` have a vector. The rest are found by keyword, and are not drift.
    """

    on: bool
    model: str | None
    problems: list[Problem] = []
    notes: list[Problem] = []
    items: int = 0
    embedded: int = 0
    drift: Drift = Drift()


def vector_health(project: Project, states: States) -> VectorHealth:
    """Check the vectors, and change nothing. The model is loaded, since only that shows whether it works."""
    try:
        setup = models.setup_of(project)
    except KnowlError as error:
        return VectorHealth(False, None, [Problem(error.cause, error.hint)])
    obstacles = [Problem(error.cause, error.hint) for error in setup.obstacles()]
    problems, notes = (obstacles, []) if setup.asked else ([], obstacles)
    if files := setup.usable():
        try:
            models.load(files)
        except KnowlError as error:
            problems.append(Problem(error.cause, error.hint))
            files = None
    has_file = (project.folder / VECTORS_FILE).exists()
    if not files and not has_file:
        return VectorHealth(False, setup.model, problems, notes)
    expected = current_hashes(states)
    embedded, drift = 0, Drift()
    try:
        with closing(Vectors.read_into_memory(project.folder) if has_file else Vectors(None)) as copy:
            with copy.updating():  # Being behind is no fault: every reader catches up first.
                copy.follow(states)
            drift = copy.drift(expected)
            embedded = len(copy.sound(identity(files)).keys() & expected.keys()) if files else 0
    except FAILURES as error:
        problems.append(Problem(f"{VECTORS_FILE} cannot be read: {error}.", REPAIR))
    return VectorHealth(bool(files), setup.model, problems, notes, len(expected), embedded, drift)


def vector_status(project: Project) -> VectorHealth:
    with current_states(project) as states:
        return vector_health(project, states)


def query_embedder(project: Project, text: str) -> "Embedder | None":
    """The model, if vectors are on and it can make something of this query."""
    with _never_failing(project, "Searching by keyword alone"):
        if any(map(str.isalpha, text)) and (files := models.setup_of(project).usable()):
            embedder = models.load(files)
            return embedder if embedder.can_read(text[:MAX_CHARACTERS]) else None
    return None


def likeness_to(
    project: Project, embedder: "Embedder", text: str, past: States | None = None
) -> dict[Found, float]:
    """How like the text each item with a vector is, now or in the past. The text is never stored."""

    def up_to_date(vectors: Vectors, states: States) -> dict[Found, bytes]:
        with suppress(TimeoutError):
            embed_waiting(project, vectors, states, embedder, _QUERY_BUDGET)
        return vectors.sound(embedder.identity)

    def of_branch() -> dict[Found, bytes]:
        """The file follows main. The cache spares the model all but the first look at a branch's own texts."""
        with project.read() as view:
            if view.shared is view.main:
                return {}
            with closing(Vectors(None)) as own:
                with own.updating():
                    own.assume(base_states(view))
                    own.follow(states_of(view))
                return up_to_date(own, states_of(view))

    def held(vectors: Vectors) -> dict[Found, bytes]:
        if past is None:
            with suppress(TimeoutError):
                follow_heads(project, vectors)
                with current_states(project) as states:
                    return up_to_date(vectors, states) | of_branch()
        # A copy in memory serves a query of the past, and one that finds the file locked.
        with closing(vectors.copy_to_memory()) as copy, current_states(project) as states:
            with copy.updating():
                copy.follow(past or states)
            return up_to_date(copy, past or states)

    with _never_failing(project, "Searching by keyword alone"):
        vectors = Vectors.use(project.host, project.folder, held, PATIENCE_SECONDS)
        scores = embedder.likeness(embedder.embed(text[:MAX_CHARACTERS]), list(vectors.values()))
        return dict(zip(vectors, scores, strict=True))
    return {}


def every_vector(project: Project) -> "tuple[Embedder, dict[Found, bytes]] | None":
    """The model and the items' vectors, after a bounded amount of embedding. None if they cannot be had."""
    with _never_failing(project, "Looking for duplicates by their words alone"):
        if files := models.setup_of(project).usable():
            embedder = models.load(files)

            def held(vectors: Vectors) -> dict[Found, bytes]:
                with suppress(TimeoutError):
                    follow_heads(project, vectors)
                    with current_states(project) as states:
                        embed_waiting(project, vectors, states, embedder, _WRITE_BUDGET)
                return vectors.sound(embedder.identity)

            return embedder, Vectors.use(project.host, project.folder, held, PATIENCE_SECONDS)
    return None
