"""The common commands are quick because of what they do not import."""

import subprocess
import sys

import pytest

from tests.support import RICH

SLOW = {
    *("anyio", "asyncio", "dulwich", "huggingface_hub", "logging", "mcp", "numpy", "onnxruntime", "pydantic"),
    *("rich", "ssl", "tokenizers", "tomlkit", "urllib3", "http", "importlib.metadata", "concurrent"),
    *(
        "knowlvcs.agents",
        "knowlvcs.exchange",
        "knowlvcs.projections.cards.deck",
        "knowlvcs.projections.files.vault",
        "knowlvcs.projections.vectors.project_vectors",
    ),
}
SCRIPT = """import sys
before = set(sys.modules)
from knowlvcs.__main__ import _run
code = _run()
print(*sys.modules.keys() - before, file=sys.stderr)
sys.exit(code)"""


def imported_by(machine, *command):
    done = subprocess.run(
        [sys.executable, "-c", SCRIPT, *command], cwd=machine.root, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return set(done.stderr.split())


@pytest.mark.parametrize(
    "command",
    ["query fuel dock", "store Text. --title Title --category fact", "show 176b", "status", "log -n 20"],
)
def test_a_common_command_imports_nothing_slow(knowl, command):
    knowl.run("import", RICH)
    modules = imported_by(knowl, *command.split())
    assert "lmdb" in modules
    assert modules & SLOW == set()
    assert ("knowlvcs.store.seam" in modules) == command.startswith("store")
