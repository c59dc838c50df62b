"""What a check found, and what to do about it."""

from collections.abc import Mapping

from msgspec import structs

from knowlvcs.results import Json, Result, to_json

ERROR, WARNING, OK = "error", "warning", "ok"
REPAIR = "Run `knowl doctor --repair`."


class Finding(Result, frozen=True):
    """Only an error needs action. `details` are for programs: ids, and lists of drifted entries."""

    check: str
    level: str
    message: str
    fix: str | None = None
    details: Json = {}

    def to_json(self) -> Json:
        return {
            "check": self.check,
            "level": self.level,
            "message": str(self.message),
            "fix": to_json(self.fix),
            **self.details,
        }


class Checkup(Result, frozen=True):
    """What `audit` or `doctor` found. `objects` and `commits` count what an audit read."""

    ok: bool
    errors: int
    findings: list[Finding]
    objects: int | None = None
    commits: int | None = None

    @classmethod
    def of(cls, findings: list[Finding], objects: int | None = None, commits: int | None = None) -> "Checkup":
        errors = sum(finding.level == ERROR for finding in findings)
        return cls(not errors, errors, findings, objects, commits)


def a_few(names: list[str]) -> str:
    return ", ".join(names[:3]) + ", ..." * (len(names) > 3)


class Drift(Result, frozen=True):
    """How a projection differs from the log: the entries that it lacks, should not have, and has wrong."""

    missing: list[str] = []
    orphaned: list[str] = []
    wrong: list[str] = []

    def __bool__(self) -> bool:
        return bool(self.missing or self.orphaned or self.wrong)


def drift_between(expected: Mapping[str, object], actual: Mapping[str, object]) -> Drift:
    return Drift(
        sorted(expected.keys() - actual.keys()),
        sorted(actual.keys() - expected.keys()),
        sorted(name for name in expected.keys() & actual.keys() if expected[name] != actual[name]),
    )


def drift_finding(check: str, drift: Drift, fix: str = REPAIR) -> Finding:
    if not drift:
        return Finding(check, OK, "It matches the log.")
    kinds = {name: entries for name, entries in structs.asdict(drift).items() if entries}
    parts = (f"{len(entries):,} {name} ({a_few(entries)})" for name, entries in kinds.items())
    return Finding(check, ERROR, f"It differs from the log: {'; '.join(parts)}.", fix, structs.asdict(drift))
