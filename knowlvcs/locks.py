"""A lock between processes that dies with its holder, and whose wait Ctrl-C can end."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from knowlvcs.files import open_or_make, try_lock

_PATIENCE_SECONDS = 2.0
_POLL_SECONDS = 0.002


@contextmanager
def locked(
    path: Path, on_long_wait: Callable[[], None] | None = None, *, patience: float | None = None
) -> Iterator[None]:
    """Hold the lock file at `path`. It is not re-entrant: a thread must not take it twice.

    With `patience`, it raises TimeoutError after that many seconds.
    """
    descriptor = open_or_make(path, os.O_RDWR)
    try:
        started = time.monotonic()
        while not try_lock(descriptor):
            waited = time.monotonic() - started
            if patience is not None and waited >= patience:
                raise TimeoutError(f"{path.name} is held by another process")
            if on_long_wait and waited > _PATIENCE_SECONDS:
                on_long_wait()
                on_long_wait = None
            time.sleep(_POLL_SECONDS)
        yield
    finally:
        os.close(descriptor)
