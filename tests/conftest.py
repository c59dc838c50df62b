import gc
import os
import re
import shutil
import sys

import pytest
from hypothesis import HealthCheck, settings
from hypothesis.internal.conjecture import providers

from knowlvcs.starting import collect_seldom
from tests.exchange.buckets import s3_hub, seaweed  # noqa: F401 (One server is for the whole run.)
from tests.support import Machine

pytest_plugins = ["tests.windows"] if os.name == "nt" else []

settings.register_profile(
    "quick",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=60,
    suppress_health_check=list(HealthCheck),
)
settings.register_profile("long", settings.get_profile("quick"), derandomize=False, max_examples=1500)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "quick"))
if settings().derandomize:
    # It would mix in constants from whichever modules earlier tests had imported, so no two runs would be alike.
    providers._get_local_constants = lambda: providers._local_constants

# Read before any test changes HOME, so that a downloaded model is kept between tests.
os.environ.setdefault("HF_HOME", os.path.expanduser("~/.cache/huggingface"))


@pytest.fixture(autouse=True)
def scratch_home(tmp_path_factory, monkeypatch):
    """No test sees the real user's knowl, git or agent config."""
    home = tmp_path_factory.mktemp("home")
    for name in list(os.environ):
        if name.startswith(("KNOWL_", "GIT_", "XDG_", "SSH_", "CLAUDE_", "CODEX_", "GEMINI_")) or name in (
            "EDITOR",
            "VISUAL",
            "PAGER",
            "NO_COLOR",
        ):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("KNOWL_HOME", str(home / ".knowl"))
    monkeypatch.setenv("KNOWL_DEBUG", "1")
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    (home / ".gitconfig").write_text(
        "[user]\nname = Tester\nemail = tester@example.com\n[init]\ndefaultBranch = main\n"
    )
    return home


@pytest.fixture(autouse="CRAMPED" in os.environ)
def cramped(monkeypatch):
    """A few items are handled as very many would be. With CRAMPED set, that goes for every test."""
    for name, value in {
        "crew.SMALL": 1,
        "projections.search.index_feed._BATCH": 4,
        "projections.search.index_feed._MOST_SPELLINGS": 10,
        "objects.db.sharing.BATCH": 3,
        "exchange.jsonl.ahead.BATCH_SIZE": 1000,
        "spilling.HELD": 3,
        "spool.IN_MEMORY": 100,
        "objects.tree.STEP": 4,
        "objects.id_table.IN_A_DICT": 40,
        "objects.db.staging.HELD_SIZE": 5000,
        "objects.db.environment.FILL_SIZE": 12_000,
        "exchange.transfer._REMEMBERED": 20,
    }.items():
        monkeypatch.setattr(f"knowlvcs.{name}", value)


@pytest.fixture
def machine(tmp_path):
    """Makes a project with an empty store: `machine("laptop")`."""

    def make(name, *, init=True):
        made = Machine(tmp_path / name)
        made.root.mkdir(parents=True, exist_ok=True)
        if init:
            made.run("init", "--here")
        return made

    return make


@pytest.fixture
def knowl(machine):
    return machine("project")


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers():
    """Many tests wait for a disk, a server or another process, so there is a worker more than there are cores."""
    return min(os.cpu_count() + 1, 12)


def pytest_configure():
    """Scratch folders are in memory where there is room, since tests make and sync very many small files."""
    memory = "/dev/shm"
    if sys.platform == "linux" and "TMPDIR" not in os.environ and os.access(memory, os.W_OK):
        runs_programs = not os.statvfs(memory).f_flag & os.ST_NOEXEC
        if runs_programs and shutil.disk_usage(memory).free > 2**32:
            os.environ.setdefault("PYTEST_DEBUG_TEMPROOT", memory)


def _needs_a_server(item):
    """By its folder, a fixture, or a parameter that chooses the fixture."""
    chosen = getattr(item, "callspec", None)
    return (
        item.path.parent.name == "hosts"
        or not {"browser", "gitea", "model", "seaweed", "sshd"}.isdisjoint(item.fixturenames)
        or (chosen and re.match(r"(gitless_)?(s3|ssh)(_\w+|\.md)?(-|$)", chosen.id))
    )


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in filter(_needs_a_server, items):
        item.add_marker(pytest.mark.servers)
    # Python would walk all the tests, again and again, in search of garbage.
    collect_seldom()
    gc.freeze()
