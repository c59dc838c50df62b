"""Explaining slow starts of `serve`, from the start-up trace."""

import platform
from collections import Counter
from datetime import UTC, datetime
from pathlib import Path
from statistics import median
from typing import Any

from knowlvcs.agents import machine, trace
from knowlvcs.agents.trace import ENDINGS, PHASES, STALL_SECONDS, Record
from knowlvcs.errors import InvalidInputError

DEFAULT_HOURS = 48

_STALL_MS = STALL_SECONDS * 1000
_SLOW_MS = 2000
_LOW_MEMORY_MB = 256
_BUSY_LOAD = 4
_LISTED_OVERLAPS = 10
_NO_HOME = "This user has no home folder, so no start is recorded. Set KNOWL_HOME, for the server too."
_WHY_SLOW = {
    trace.IMPORTS: "Loading Python and the MCP SDK is slow: look at the machine's load and disk. "
    "The host waits for this phase, so raise its start-up timeout if it gives up.",
    trace.STORE: "Opening the store is slow. It should be on a local disk.",
    trace.PROJECTIONS: "Catching up is slow after a large import or pull, or when the index is deleted. "
    "`knowl status` does it ahead of time.",
    trace.MODEL: "Loading the embedding model is slow. `knowl config set search.vector.enabled false` skips it.",
}


def _outcome(last: Record, age_ms: float) -> tuple[str, int]:
    """How a start ended or stands, and how long it is known to have taken."""
    if last.event in ENDINGS:
        return last.event, last.elapsed_ms
    running = machine.is_running(last.pid, last.pid_ticks) if last.host == platform.node() else None
    if not running:
        return "unfinished" if running is None else "killed", last.elapsed_ms
    elapsed = max(last.elapsed_ms, round(age_ms))
    return "stalled" if elapsed >= _STALL_MS else "starting", elapsed


def _start(last: Record, age_ms: float, this_project: str) -> dict[str, Any]:
    outcome, elapsed = _outcome(last, age_ms)
    phases, waits = dict(last.phases), dict(last.lock_waits)
    # A start that is still under way has spent the time since its last line where that line says.
    for times, name in ((phases, last.phase), (waits, last.waiting_for)):
        if name:
            times[name] = times.get(name, 0) + elapsed - last.elapsed_ms
    return {
        "bootId": last.boot_id,
        "startedAt": last.started_at,
        "outcome": outcome,
        "stalled": elapsed >= _STALL_MS,
        "elapsedMs": elapsed,
        "phase": last.phase,
        "phases": phases,
        "lockWaits": waits,
        "waitingFor": last.waiting_for,
        "error": last.error,
        "overlaps": 0,
        "overlapsWith": [],
        "pid": last.pid,
        "python": last.python,
        "host": last.host,
        "loadAverage": last.load_average,
        "freeMemoryMb": last.free_memory_mb,
        "projectHash": last.project_hash,
        "thisProject": last.project_hash == this_project,
    }


def _milliseconds(time: str) -> float:
    return datetime.fromisoformat(time).timestamp() * 1000


def _mark_overlaps(oldest_first: list[dict[str, Any]]) -> None:
    """Starts on one machine compete for it, whatever their projects."""
    under_way: list[tuple[float, dict[str, Any]]] = []
    for start in oldest_first:
        began = _milliseconds(start["startedAt"])
        under_way = [(end, other) for end, other in under_way if end > began]
        for _, other in under_way:
            if other["host"] == start["host"]:
                for one, rival in ((start, other), (other, start)):
                    one["overlaps"] += 1
                    if one["overlaps"] <= _LISTED_OVERLAPS:
                        one["overlapsWith"].append(rival["bootId"])
        under_way.append((began + start["elapsedMs"], start))


def _spread(times: list[int]) -> dict[str, int]:
    return {"count": len(times), "medianMs": round(median(times)), "maxMs": max(times)}


def _spreads(starts: list[dict[str, Any]], key: str) -> dict[str, dict[str, int]]:
    names = dict.fromkeys((*PHASES, *(name for start in starts for name in start[key])))
    times = {name: [start[key][name] for start in starts if name in start[key]] for name in names}
    return {name: _spread(found) for name, found in times.items() if found}


def _advice(starts: list[dict[str, Any]]) -> list[str]:
    advice: dict[str, None] = {}
    for start in starts:
        waited = sum(start["lockWaits"].values())
        if waited >= _SLOW_MS or start["waitingFor"]:
            advice["Other work held a lock: an import, a rebuild, another start or an early call."] = None
        for phase, spent in start["phases"].items():
            if spent - waited * (phase == trace.PROJECTIONS) >= _SLOW_MS and phase in _WHY_SLOW:
                advice[_WHY_SLOW[phase]] = None
        if start["outcome"] == "killed":
            advice["A start was killed: by the host when it quit or gave up, or for lack of memory."] = None
        if start["outcome"] == trace.FAILED:
            advice["A start failed. Run `knowl doctor` in that project, or read the host's MCP log."] = None
        if start["elapsedMs"] < _SLOW_MS and start["outcome"] != "killed":
            continue
        if start["overlaps"]:
            advice["Slow starts overlapped others, as when several windows open at once."] = None
        if (start["loadAverage"] or 0) >= _BUSY_LOAD:
            advice[f"The load average was {_BUSY_LOAD} or more at a slow or killed start."] = None
        if start["freeMemoryMb"] is not None and start["freeMemoryMb"] < _LOW_MEMORY_MB:
            advice[f"Under {_LOW_MEMORY_MB} MB of memory was free at a slow or killed start."] = None
    return list(advice)


def diagnose(root: Path, hours: float, now: datetime) -> dict[str, Any]:
    """The starts of all this user's projects, newest first. Those of the project at `root` are marked."""
    if not 0 < hours < float("inf"):
        raise InvalidInputError("The period must be a number of hours above 0.")
    now_ms = (now if now.tzinfo else now.replace(tzinfo=UTC)).timestamp() * 1000
    latest = {record.boot_id: record for record in trace.read_records()}
    ages = ((now_ms - _milliseconds(last.started_at), last) for last in latest.values())
    starts = [_start(last, age, trace.project_hash(root)) for age, last in ages if age <= hours * 3_600_000]
    starts.sort(key=lambda start: start["startedAt"])
    _mark_overlaps(starts)
    file = trace.trace_file()
    return {
        "file": str(file) if file else None,
        "tracing": not trace.is_disabled(),
        "sinceHours": hours,
        "outcomes": dict(Counter(start["outcome"] for start in starts)),
        "stalled": sum(start["stalled"] for start in starts),
        "overlapped": sum(bool(start["overlaps"]) for start in starts),
        "phases": _spreads(starts, "phases"),
        "lockWaits": _spreads(starts, "lockWaits"),
        "advice": _advice(starts) if file else [_NO_HOME],
        "starts": starts[::-1],
    }
