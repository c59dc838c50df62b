"""serve and diagnose-startup."""

import os
import signal
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from knowlvcs.app.projects import root_of
from knowlvcs.app.terms import codec
from knowlvcs.cli.invocation import Output, host
from knowlvcs.cli.options import option
from knowlvcs.cli.render import terminal
from knowlvcs.cli.render.terminal import paint, safe
from knowlvcs.plurals import plural

if TYPE_CHECKING:
    from knowlvcs.agents.mcp.start.diagnosis import Diagnosis, Spread, Start

_LISTED = 10


def serve(
    client: Annotated[
        str | None, option("--host", "For commits, if the client gives no name.", metavar="NAME")
    ] = None,
    read_only: Annotated[bool, option("--read-only", "Offer no tool that writes, and never sync.")] = False,
    as_json: Annotated[
        bool, option("--json", "Write warnings on stderr as JSON lines. stdout is always JSON-RPC.")
    ] = False,
) -> None:
    """Serve the memory to an agent over MCP, until stdin closes.

    The agent's host runs this. `knowl init AGENT` sets that up.

    Example: knowl serve
    """
    from knowlvcs.agents.mcp.start import startup

    def log(message: str) -> None:
        with suppress(OSError, ValueError):  # A host may have closed stderr.
            terminal.warn(
                codec.compact({"warning": str(message)}).decode() if as_json else f"knowl: {message}"
            )

    if sys.stdin.isatty():
        log("This waits for an MCP client on stdin. Ctrl-D ends it.")
    # The SDK reads stdin in a thread that no exception can stop. Being killed is safe at any point.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    if not startup.serve(Path.cwd(), log, client, read_only=read_only):
        os._exit(0)  # A normal exit would wait for the threads still at work, or crash inside them.


def _seconds(milliseconds: int) -> str:
    return f"{milliseconds / 1000:,.2f} s"


def _spread_lines(heading: str, spreads: "dict[str, Spread]") -> Iterator[str]:
    if spreads:
        yield ""
        yield paint(f"{heading:<16}{'starts':>7}{'median':>10}{'slowest':>10}", "bold")
    for name, spread in spreads.items():
        yield f"{safe(name):<16}{spread.count:>7,}{_seconds(spread.median_ms):>10}{_seconds(spread.max_ms):>10}"


def _start_lines(start: "Start") -> Iterator[str]:
    outcome = start.outcome
    what = paint(safe(outcome), "green" if outcome == "ready" and not start.stalled else "red")
    place = f" in {start.phase}" if start.phase else ""
    error = f" ({start.error})" if start.error else ""
    took = ("at least " if outcome in ("killed", "unfinished") else "") + _seconds(start.elapsed_ms)
    project = "this project" if start.this_project else f"project {start.project_hash}"
    when = paint(start.started_at[:19].replace("T", " "), "dim")
    yield f"{when}  {what}" + safe(f"{place}{error} after {took}, PID {start.pid}, {project}")
    yield "    " + safe(", ".join(f"{name} {_seconds(time)}" for name, time in start.phases.items()))
    facts = [f"waited {_seconds(time)} for {lock}" for lock, time in start.lock_waits.items()]
    if start.overlaps:
        facts.append(f"overlapped {plural(start.overlaps, 'start')}")
    if start.load_average is not None:
        facts.append(f"load {start.load_average:g}")
    if start.free_memory_mb is not None:
        facts.append(f"{start.free_memory_mb:,} MB free")
    yield "    " + paint(safe(", ".join(facts)), "dim")


def _diagnosis_lines(report: "Diagnosis") -> Iterator[str]:
    starts, period = report.starts, f"in the last {report.since_hours:g} h"
    if not report.tracing:
        yield "KNOWL_DISABLE_STARTUP_TRACE is set here. A server that has it set records nothing."
    if not starts:
        yield f"No start of `knowl serve` is recorded {period}."
        return
    outcomes = ", ".join(f"{count:,} {safe(name)}" for name, count in report.outcomes.items())
    yield f"{plural(len(starts), 'start')} {period}: {outcomes}"
    yield f"{report.stalled:,} stalled, {report.overlapped:,} overlapped another"
    yield from _spread_lines("Phase", report.phases)
    yield from _spread_lines("Lock wait", report.lock_waits)
    worst = sorted(starts, key=lambda start: (start.outcome == "ready", -start.elapsed_ms))
    yield ""
    yield paint("Starts that were not ready, then the slowest (UTC)", "bold")
    yield from (line for start in worst[:_LISTED] for line in _start_lines(start))
    if len(worst) > _LISTED:
        yield f"and {len(worst) - _LISTED:,} more, which --json lists"
    if report.advice:
        yield ""
        yield from report.advice


def diagnose_startup(
    hours: Annotated[
        float | None, option("--since", "How far back to look. By default, 48.", metavar="HOURS")
    ] = None,
    clear: Annotated[bool, option("--clear", "Delete the whole trace.")] = False,
) -> Output:
    """Explain slow starts of `serve`: phases, lock waits, overlaps, stalls and kills.

    Example: knowl diagnose-startup --since 2
    """
    from knowlvcs.agents.mcp.start import diagnosis, trace

    if clear and hours is not None:
        raise typer.BadParameter("--clear deletes the whole trace, so it takes no --since.")
    if clear:
        cleared = trace.clear()
        return Output({"cleared": cleared}, [f"Cleared the trace of {plural(cleared, 'start')}."])
    period = diagnosis.DEFAULT_HOURS if hours is None else hours
    report = diagnosis.diagnose(root_of(Path.cwd()), period, host().clock())
    return Output(report, _diagnosis_lines(report))
