"""Starting and stopping the server. It answers as soon as it is imported, and warms up in a thread.

A host kills a server that is slow to say hello, and indexing a large store can take longer than it waits.
"""

import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from knowlvcs.agents.mcp.trace import CLOSED, FAILED, MODEL, PROJECTIONS, READY, STORE, Trace
from knowlvcs.app import projects
from knowlvcs.app.terms import Host, Project
from knowlvcs.locks import locked

# Servers that start together take turns at catching up, so that each one's wait can be measured.
STARTUP_LOCK_FILE = "startup.lock"

# How long work that is under way may go on after stdin closes.
_GRACE_SECONDS = 1.0


@contextmanager
def _holding(project: Project, lock: str, trace: Trace) -> Iterator[None]:
    with ExitStack() as held:
        try:
            held.enter_context(locked(project.folder / lock, patience=0))
        except TimeoutError:
            with trace.waiting_for(lock):
                held.enter_context(locked(project.folder / lock))
        except OSError:  # A store that is read-only can still be read.
            pass
        yield


def _warm_up(start: Path, trace: Trace, log: Callable[[str], None]) -> None:
    try:
        with Project.open(start, Host(warn=log)) as project:
            projects.check_opens(project)
            trace.begin(PROJECTIONS)
            with _holding(project, STARTUP_LOCK_FILE, trace):
                for lock in projects.CATCH_UP_LOCKS:
                    with _holding(project, lock, trace):
                        pass  # Catching up takes these locks itself. Taking them first times the wait.
                projects.catch_up_now(project)
            trace.begin(MODEL)
            projects.load_model(project)
    except Exception as error:  # Each tool call reports the fault too, and works once it is mended.
        trace.end(FAILED, error)
        log(str(error))
    trace.end(READY)


def serve(start: Path, log: Callable[[str], None], client: str | None = None) -> bool:
    """Serve until stdin closes. False if work is still under way, which is safe to cut off."""
    trace = Trace(projects.root_of(start))
    warming = threading.Thread(target=_warm_up, args=(start, trace, log), daemon=True)

    def on_listening() -> None:
        trace.begin(STORE)
        warming.start()

    try:
        from knowlvcs.agents.mcp.server import Service

        service = Service(start, log, client)
        service.serve_stdio(on_listening)
    except Exception as error:
        trace.end(FAILED, error)
        raise
    warming.join(_GRACE_SECONDS)
    trace.end(CLOSED)
    return service.wait_until_idle(_GRACE_SECONDS) and not warming.is_alive()
