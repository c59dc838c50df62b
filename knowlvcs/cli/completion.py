"""The values that the shell offers on Tab."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from knowlvcs.app.terms import Project
from knowlvcs.errors import KnowlError

_OFFERED = 200


def one_of(choices: Iterable[str]) -> Callable[[], list[str]]:
    return lambda: list(choices)


def item_ids(incomplete: str) -> list[str]:
    """An id comes from a file, so one that a shell could take for more than a word is left out."""
    from knowlvcs.app.reading import ids_starting

    with suppress(KnowlError, OSError), Project.open(Path.cwd()) as project:
        return [
            name for name in ids_starting(project, incomplete, _OFFERED) if name.replace("-", "").isalnum()
        ]
    return []
