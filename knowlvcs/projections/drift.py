"""How a projection differs from what the log says that it should hold."""

from collections.abc import Mapping
from typing import Any

from knowlvcs.results import Result


class Drift(Result, frozen=True):
    """Entries by name: those that should be there, should not be, and hold the wrong value."""

    missing: list[str] = []
    orphaned: list[str] = []
    wrong: list[str] = []

    def __bool__(self) -> bool:
        return bool(self.missing or self.orphaned or self.wrong)


def drift_between(expected: Mapping[str, Any], actual: Mapping[str, Any]) -> Drift:
    return Drift(
        sorted(expected.keys() - actual.keys()),
        sorted(actual.keys() - expected.keys()),
        sorted(name for name in expected.keys() & actual.keys() if expected[name] != actual[name]),
    )
