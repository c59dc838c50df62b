"""Helper processes that share a long job's batches, so that it runs on every core.

A job is a function with no effect but its result. So whatever a helper cannot do, this process does itself:
if none starts, if one dies, and if the job raises an error, which is then raised here.
"""

import gc
import os
import sys
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from itertools import chain, islice
from threading import Event, Thread, local
from typing import IO, Any, Generic, TypeVar

from knowlvcs.starting import collect_seldom, import_msgspec

T = TypeVar("T")
R = TypeVar("R")

# A job of this many batches, or fewer, starts no process.
SMALL = 2
# This process gathers every batch and takes every result, and cannot keep more helpers busy.
_MOST_HELPERS = 3
# The batches that one helper has in hand, and those that may wait for their turn to be taken.
_IN_HAND, _WAITING = 3, 12
_PIPE_SIZE = 2**20
# It is no copy of this process, so it needs no guard in `__main__`, and holds none of our locks.
_PROGRAM = "import sys; sys.path[:] = sys.argv[1:]; from knowlvcs.crew import serve; serve()"


def spare_cores() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(cores - 1, _MOST_HELPERS)


def _write(pipe: IO[bytes], message: bytes) -> None:
    pipe.write(len(message).to_bytes(8) + message)
    pipe.flush()


def _read(pipe: IO[bytes]) -> bytes | None:
    size = int.from_bytes(header := pipe.read(8))
    return message if len(header) == 8 and len(message := pipe.read(size)) == size else None


def _do(job: Callable[[T], R], batch: T) -> R:
    """Cycles are seldom looked for, and those that a job leaves may hold its whole batch."""
    result = job(batch)
    gc.collect(0)
    return result


def serve() -> None:
    """A helper's whole life. Its input ends when its parent does, however that ends."""
    import pickle

    collect_seldom()
    import_msgspec()
    source, sink = sys.stdin.buffer, sys.stdout.buffer
    pickle.loads(_read(source) or b"")  # This imports the first job's modules.
    _write(sink, b"")
    while message := _read(source):
        job, batch = pickle.loads(message)
        _write(sink, pickle.dumps(_do(job, batch)))


class _Task(Generic[T]):
    """`answer` is a helper's, and stays None if it gave none."""

    def __init__(self, batch: T) -> None:
        self.batch, self.ended = batch, Event()
        self.answer: bytes | None = None


class _Helper:
    def __init__(self, job: Callable[[Any], Any]) -> None:
        import pickle
        import subprocess
        from queue import SimpleQueue

        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", _PROGRAM, *map(os.path.abspath, sys.path)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            pipesize=_PIPE_SIZE,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
        self._to_send: SimpleQueue[bytes | None] = SimpleQueue()
        self._to_hear: SimpleQueue[_Task[Any] | None] = SimpleQueue()
        self._to_send.put(pickle.dumps(job))
        self._is_up = False
        self._threads = [Thread(target=self._send, daemon=True), Thread(target=self._hear, daemon=True)]
        for thread in self._threads:
            thread.start()

    @property
    def is_free(self) -> bool:
        return self._is_up and self._to_hear.qsize() < _IN_HAND - 1

    def take(self, job: Callable[[Any], Any], task: _Task[Any]) -> None:
        import pickle

        self._to_send.put(pickle.dumps((job, task.batch)))
        self._to_hear.put(task)

    def _send(self) -> None:
        assert self._process.stdin
        with suppress(OSError), self._process.stdin as pipe:
            for message in iter(self._to_send.get, None):
                _write(pipe, message)

    def _hear(self) -> None:
        assert self._process.stdout
        with self._process.stdout as pipe:
            self._is_up = pipe.read(8) == bytes(8)  # Anything else was printed while Python started.
            for task in iter(self._to_hear.get, None):
                task.answer = _read(pipe)
                self._is_up = task.answer is not None
                task.ended.set()

    def close(self) -> None:
        # On Windows, one that is killed while it starts can leave its console behind, which holds our pipe.
        # It has no work yet, and ends with its input.
        if self._is_up or sys.platform != "win32":
            self._process.kill()
        self._to_send.put(None)
        self._to_hear.put(None)
        for thread in self._threads:
            thread.join()
        self._process.wait()


class _Kept(local):
    helpers: list[_Helper] | None = None


_kept = _Kept()


@contextmanager
def _ending(helpers: list[_Helper]) -> Iterator[list[_Helper]]:
    try:
        yield helpers
    finally:
        while helpers:
            helpers.pop().close()


def _start(helpers: list[_Helper], job: Callable[..., Any]) -> None:
    with suppress(OSError):
        helpers.extend(_Helper(job) for _ in range(spare_cores() - len(helpers)))


@contextmanager
def one_crew(soon: Callable[..., Any] | None = None) -> Iterator[None]:
    """This thread's jobs within the block have the same helpers, which spares starting them again.

    For a long job that is coming `soon`, they start at once.
    """
    outer = _kept.helpers
    try:
        with _ending([]) as _kept.helpers:
            if soon:
                _start(_kept.helpers, soon)
            yield
    finally:
        _kept.helpers = outer


def _result_of(task: _Task[T], here: Callable[[T], R]) -> R:
    import pickle

    task.ended.wait()
    return here(task.batch) if task.answer is None else pickle.loads(task.answer)


def _done_here(here: Callable[[T], R], task: _Task[T]) -> _Task[T] | tuple[R]:
    """A batch that fails is done again in its turn, since an earlier batch's error comes first."""
    try:
        return (_do(here, task.batch),)
    except Exception:
        task.ended.set()
        return task


def shared_map(
    job: Callable[[T], R], batches: Iterable[T], here: Callable[[T], R] | None = None
) -> Generator[R, None, None]:
    """A job's results, in the order of its batches. The job, its batches and its results must pickle.

    This process does a batch whenever it has no result to give. `here` is the way to do that, if it is another.
    Batches are gathered ahead of their turn, so an error in gathering one is held until its turn comes.
    """
    errors: list[Exception] = []

    def gathered() -> Iterator[T]:
        try:
            yield from batches
        except Exception as error:
            errors.append(error)

    yield from _share(job, gathered(), here or job)
    if errors:
        raise errors.pop()


def _share(job: Callable[[T], R], rest: Iterator[T], here: Callable[[T], R]) -> Generator[R, None, None]:
    if len(first := list(islice(rest, SMALL + 1))) <= SMALL:
        yield from map(here, first)
        return
    fresh = map(_Task, chain(first, rest))
    line: deque[_Task[T] | tuple[R]] = deque()

    def next_task() -> _Task[T] | None:
        return next(fresh, None) if len(line) < _WAITING else None

    with _ending([]) if _kept.helpers is None else nullcontext(_kept.helpers) as helpers:
        _start(helpers, job)
        while True:
            for helper in helpers:
                while helper.is_free and (task := next_task()):
                    helper.take(job, task)
                    line.append(task)
            awaited = [one for one in line if isinstance(one, _Task) and not one.ended.is_set()]
            is_due = line and line[0] not in awaited[:1]
            if not is_due and (task := next_task()):
                line.append(_done_here(here, task))
            elif not is_due and len(awaited) > len(helpers):  # No helper has come to the last of these.
                line[line.index(awaited[-1])] = _done_here(here, awaited[-1])
            elif line:
                yield one[0] if isinstance(one := line.popleft(), tuple) else _result_of(one, here)
            else:
                return
