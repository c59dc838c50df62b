"""Making a process of our own quick. A program that embeds the library is left as it is. Hooks import this."""

import gc
import sys


def collect_seldom() -> None:
    """Imports and bulk work make many objects and few cycles, so looking for those can wait."""
    gc.set_threshold(100_000)


def import_msgspec() -> None:
    """It takes typing_extensions if it can, at a twentieth of a short command's time. `typing` has all that we need."""
    if "typing_extensions" not in sys.modules:
        sys.modules["typing_extensions"] = None  # type: ignore[assignment]
        try:
            import msgspec  # noqa: F401
        finally:
            del sys.modules["typing_extensions"]
