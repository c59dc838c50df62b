"""Helper processes: they do a share of the work, and nothing depends on them."""

import os
import signal
import subprocess
import sys
import time
from contextlib import closing
from itertools import islice

import pytest

from knowlvcs import crew
from knowlvcs.crew import one_crew, shared_map
from tests.support import RICH, item_record, write_export


@pytest.fixture(autouse=True)
def one_helper(monkeypatch):
    monkeypatch.setattr(crew, "spare_cores", lambda: 1)


@pytest.fixture
def started_helper(monkeypatch):
    """Each batch waits for the helper to start, and goes to it."""

    def is_free(helper):
        until(lambda: helper._is_up or helper._process.poll() is not None)
        return helper._is_up

    monkeypatch.setattr(crew._Helper, "is_free", property(is_free))


@pytest.fixture
def helpers_do_all(monkeypatch, cramped, started_helper):
    """No batch is taken back. The list gains an entry for each answer."""
    answers, take, result_of = [], crew._Helper.take, crew._result_of

    def noting(task, here):
        result = result_of(task, here)
        answers.append(task.answer is not None)
        return result

    monkeypatch.setattr(crew._Helper, "take", lambda *given: (take(*given), given[-1].ended.wait()))
    monkeypatch.setattr(crew, "_result_of", noting)
    return answers


def until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def pid_and(number):
    return f"(__import__('os').getpid(), {number})"


def waiting_for(path):
    return f"int(any(__import__('time').sleep(0.01) or __import__('os').path.exists({str(path)!r}) for _ in range(9000)))"


def making(path):
    return f"open({str(path)!r}, 'w').close()"


def slowly(numbers):
    for number in numbers:
        time.sleep(0.01)
        yield pid_and(number)


def until_helped(results):
    """The results up to a helper's first."""
    taken = []
    for result in results:
        taken.append(result)
        if result[0] != os.getpid():
            return taken
    raise AssertionError("No helper took a batch.")


def test_results_keep_their_order_when_the_helper_is_killed():
    with closing(shared_map(eval, slowly(range(10_000)))) as results:
        taken = until_helped(results)
        os.kill(taken[-1][0], signal.SIGTERM)
        taken += islice(results, 30)
    assert [number for _, number in taken] == list(range(len(taken)))
    assert taken[-1][0] == os.getpid()


def test_the_first_error_is_raised_here_as_itself(helpers_do_all):
    with pytest.raises(ZeroDivisionError):
        list(shared_map(eval, ["1", "1 / 0", "absent"]))
    assert helpers_do_all == [True]


def test_an_error_here_waits_for_that_of_a_slow_helper(started_helper, tmp_path):
    with pytest.raises(ZeroDivisionError):
        list(
            shared_map(
                eval, [f"{waiting_for(tmp_path / 'go')} / 0", "1", f"{making(tmp_path / 'go')}.absent"]
            )
        )


@pytest.mark.parametrize("before", [crew.SMALL, 3 * crew.SMALL])
@pytest.mark.parametrize(("last", "error"), [("1", LookupError), ("1 / 0", ZeroDivisionError)])
def test_an_error_in_gathering_batches_waits_its_turn(started_helper, before, last, error):
    def batches():
        yield from ["1"] * (before - 1) + [last]
        raise LookupError

    taken = []
    with pytest.raises(error):
        taken.extend(shared_map(eval, batches()))
    assert taken == [1] * (before - (last != "1"))


def test_the_last_batches_are_taken_back_from_a_slow_helper(started_helper, tmp_path):
    steps = [waiting_for(tmp_path / "go"), f"{making(tmp_path / 'go')} or 2", 3]
    pids, numbers = zip(*shared_map(eval, map(pid_and, steps)), strict=True)
    assert numbers == (1, 2, 3)
    assert [pid == os.getpid() for pid in (pids[0], pids[2])] == [False, True]


def test_jobs_of_one_crew_share_a_helper(helpers_do_all):
    def helpers():
        return {pid for pid, _ in shared_map(eval, map(pid_and, range(5)))}

    with one_crew():
        shared = helpers() | helpers()
    assert len(shared) == 1
    assert len(shared | helpers() | {os.getpid()}) == 3


def test_a_small_job_starts_no_process(monkeypatch, knowl):
    knowl.run("import", RICH)
    monkeypatch.setattr(subprocess, "Popen", lambda *_, **__: pytest.fail("A process was started."))
    assert list(shared_map(abs, [-1] * crew.SMALL)) == [1] * crew.SMALL
    assert knowl.json("audit")["objects"]


def test_a_job_is_done_even_if_no_helper_can_start(monkeypatch, tmp_path):
    monkeypatch.setattr(sys, "executable", str(tmp_path / "absent"))
    assert list(shared_map(abs, range(0, -20, -1))) == list(range(20))


def test_helpers_import_index_export_and_audit_as_this_process_does(
    machine, helpers_do_all, monkeypatch, tmp_path
):
    records = [item_record(f"z{number}", f"Fähre {number}", "It sails.") for number in range(9)]
    records[-1]["item"]["content"] = "Use ghp_" + "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7bC0eF3hJ6"
    more = write_export(tmp_path / "more.jsonl", records)

    def life(knowl):
        for step in (
            lambda: [knowl.json("import", file, "--allow-secret") for file in (RICH, more)],
            lambda: knowl.json("query", "fahre", "--limit", 20),
            knowl.exported,
            lambda: knowl.json("audit", code=1),
        ):
            helpers_do_all.clear()
            yield step(), bool(helpers_do_all) and all(helpers_do_all)

    helped, shares = zip(*life(machine("helped")), strict=True)
    assert shares == (True, False, True, True)
    monkeypatch.setattr(crew, "spare_cores", lambda: 0)
    assert helped == tuple(result for result, _ in life(machine("alone")))
    assert "z8" in str(helped[-1]["findings"])


def test_a_program_needs_no_main_guard_and_its_helper_ends_with_it(tmp_path):
    (script := tmp_path / "program.py").write_text(
        f"""import os, time
from knowlvcs import crew
print("started", flush=True)
crew.spare_cores = lambda: 1
results = crew.shared_map(eval, iter(lambda: time.sleep(0.01) or {pid_and(0)!r}, None))
print(next(pid for pid, _ in results if pid != os.getpid()), flush=True)
os._exit(0)"""
    )
    started, helper = subprocess.check_output([sys.executable, script], text=True, timeout=120).split()
    assert started == "started"

    def has_ended():
        state = subprocess.run(["ps", "-o", "stat=", "-p", helper], capture_output=True, text=True).stdout
        return state.strip()[:1] in ("", "Z")

    if sys.platform != "win32":
        until(has_ended)
