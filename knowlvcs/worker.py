"""A second thread, for work that releases the GIL: hashing and writing."""

from collections.abc import Callable
from threading import Thread
from typing import Self, TypeVar

T = TypeVar("T")


class Worker:
    """Runs one job at a time. A job's error is raised by the next call."""

    def __init__(self) -> None:
        self._thread: Thread | None = None
        self._error: BaseException | None = None

    def then(self, job: Callable[[T], None], argument: T) -> None:
        def run() -> None:
            try:
                job(argument)
            except BaseException as error:
                self._error = error

        self.wait()
        self._thread = Thread(target=run)
        self._thread.start()

    def wait(self) -> None:
        if self._thread:
            self._thread.join()
        error, self._thread, self._error = self._error, None, None
        if error:
            raise error

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        """No job outlives the block. Only `wait` tells whether the last one ended well."""
        if self._thread:
            self._thread.join()
