"""Real processes on a pseudo-terminal."""

import json
import os
import re
from contextlib import suppress

import pytest

from knowlvcs.cli.render import terminal
from tests.support import item_record, write_export

HOSTILE = "[bold]x\x1b]0;title\x07\x1b[2J\x9b5m\r\x08\u202e\0"
OUR_COLOURS = re.compile(r"\x1b\[[0-9;]+m")
OUR_PROGRESS = re.compile(r"\r(\[[# ]+\][\w :,]*)?\x1b\[K")


def on_terminal(knowl, *arguments, **environment):
    ours, theirs = os.openpty()
    environment = (
        os.environ | {"TERM": "xterm", "COLUMNS": "200", "LINES": "200", "PYTHONUTF8": "1"} | environment
    )
    shown = b""
    with knowl.spawn(*arguments, stdin=theirs, stdout=theirs, stderr=theirs, env=environment):
        os.close(theirs)
        with suppress(OSError):  # Linux reports the end of the output as an error.
            while chunk := os.read(ours, 65536):
                shown += chunk
    os.close(ours)
    return OUR_PROGRESS.sub("", shown.decode().replace("\r\n", "\n"))


@pytest.fixture
def hostile(knowl, tmp_path):
    texts = dict.fromkeys(
        ("title", "content", "reasoning", "source", "conflictKey", "originRepo", HOSTILE), HOSTILE
    )
    lists = {name: [HOSTILE] for name in ("tags", "alternatives", "affectedPaths")}
    files = [
        {"path": "skill.json", "content": json.dumps({"purpose": HOSTILE})},
        {"path": "a", "content": HOSTILE},
    ]
    records = [
        item_record("a1" + HOSTILE, **texts, **lists),
        item_record("a2", HOSTILE),
        {"type": "skill_package", "name": "tides", "files": files},
    ]
    knowl.run("config", "set", "user.name", HOSTILE)
    knowl.run("import", write_export(tmp_path / "in.jsonl", records))
    knowl.run("update", "a1", "--source-commit", HOSTILE)
    return knowl


@pytest.mark.parametrize(
    "command",
    [
        *(
            "list",
            "show a1",
            "show a1 --json",
            "show a",
            "evidence a1",
            "log --graph",
            "log --oneline",
            "cat a1",
        ),
        *("skill list", "skill read tides a", "config list", "forget a1", "import ../in.jsonl"),
    ],
)
def test_stored_text_takes_no_effect(hostile, command):
    if command.startswith("import"):
        hostile.run("update", "a1", "--status", "rejected")
    shown = OUR_COLOURS.sub("", on_terminal(hostile, *command.split()))
    assert "[bold]x\\" in shown
    assert shown.replace("\n", "").isprintable()


def test_colour_is_for_terminals_that_want_it(knowl):
    knowl.store("Deck limit")
    coloured, plain = on_terminal(knowl, "list"), knowl.run("list").out
    assert coloured != plain == OUR_COLOURS.sub("", coloured) == on_terminal(knowl, "list", NO_COLOR="1")


def test_only_long_output_is_paged_and_a_missing_pager_loses_nothing(knowl):
    stored = knowl.store("Long", "line\n" * 30)
    marking = "sed 's/^/paged:/'"
    assert "paged:    line" in on_terminal(knowl, "show", stored, LINES="10", PAGER=marking)
    assert "paged:" not in on_terminal(knowl, "show", stored, PAGER=marking)
    assert on_terminal(knowl, "show", stored, LINES="10", PAGER="no-such-pager -R").count("line") == 30


def test_export_speaks_in_words_on_a_terminal_and_never_dumps_a_bundle_there(knowl):
    assert "Exported 0 items" in on_terminal(knowl, "export", "out.jsonl")
    assert "Redirect it" in on_terminal(knowl, "export", "-")


def test_the_progress_bar_waits_a_second_and_clears_itself(monkeypatch, capsys):
    now = 0
    monkeypatch.setattr(terminal.time, "monotonic", lambda: now)
    bar = type(terminal.progress)()
    bar("Importing", 1, 4)
    assert capsys.readouterr().err == ""
    now = 2
    bar("Importing", 2, 4)
    bar.clear()
    assert capsys.readouterr() == ("", "\r[##########          ] Importing: 2\x1b[K\r\x1b[K")
