"""log, reflog, and the names of revisions."""

import re
from itertools import pairwise

import pytest

from knowlvcs.history import log_order
from tests.support import item_record, write_export


def told(knowl, *arguments, **options):
    """The one-line log, without ids and ref names."""
    out = knowl.run("log", "--oneline", *arguments, **options).out
    return re.sub(r"[0-9a-f]{12}( \([^)]*\))? ", "", out).splitlines()


@pytest.fixture
def merged(pair):
    """Desk made two commits on the 2nd and 4th, and laptop one on the 3rd, before it pulled."""
    laptop, desk, item = pair
    desk.store("Fares", "Fares rise in May.", "--tag", "money", now="2026-03-02T09:00Z")
    laptop.run("update", item, "--content", "Gates open at 17:30.", now="2026-03-03T09:00Z")
    desk.run("update", item, "--title", "Opening times", now="2026-03-04T09:00Z")
    laptop.run("pull")
    return laptop, item


TITLE, CONTENT = "edited Opening times (title)", "edited Gate times"
FARES, GATES = "stored Fares", "stored Gate times"


def test_each_commit_reads_as_what_happened(knowl, skill):
    old = knowl.store("Old fare")
    knowl.run("update", old, "--title", "First fare", "--tag", "money")
    new = knowl.store("New fare")
    knowl.run("supersede", old, new)
    knowl.run("forget", new)
    knowl.run("restore", new)
    knowl.run("skill", "add", skill("Check the tide."))
    assert told(knowl)[::-1] == [
        "stored Old fare",
        "edited First fare (title, tags)",
        "stored New fare",
        "retired First fare",
        "forgot New fare",
        "restored New fare",
        "stored skill tides",
    ]
    assert told(knowl, "--item", "tides") == ["stored skill tides"]


def test_the_json_log_links_each_commit_to_its_parents(merged):
    laptop, _ = merged
    merge, desks, laptops, _, root = laptop.json("log")
    assert (merge["id"], merge["refs"]) == (laptop.head(), ["main"])
    assert (set(merge["parents"]), root["parents"]) == ({desks["id"], laptops["id"]}, [])
    assert laptop.json("cat", merge["id"])["links"][0] == merge["tree"]
    assert (desks["author"], desks["machine"], desks["refs"]) == ("Tester", "desk", ["origin/main"])


@pytest.mark.parametrize(
    ("arguments", "lines"),
    [
        ("", ["merge", TITLE, CONTENT, FARES, GATES]),
        ("-n 2", ["merge", TITLE]),
        ("-n 0", []),
        ("origin", [TITLE, FARES, GATES]),
        ("origin..", ["merge", CONTENT]),
        ("HEAD~1..origin", [TITLE, FARES]),
        ("..origin", []),
        ("2026-03-03", [CONTENT, FARES, GATES]),
        ("2026-03-01..2026-03-02", [FARES]),
        ("--since 2026-03-03", ["merge", TITLE, CONTENT]),
        ("--since 2026-03-02 --until 2026-03-03", [CONTENT, FARES]),
        ("--until 2026-03-02T08:59Z", [GATES]),
        ("--since yesterday --until yesterday", ["merge", TITLE]),
        ("--until 3.days.ago", [FARES, GATES]),
        ("--author DESK", [TITLE, FARES]),
        ("--author tester -n 1", [TITLE]),
        ("--grep 17:30", [CONTENT]),
        ("--grep MONEY", [FARES]),
        ("--item ITEM", [TITLE, CONTENT, GATES]),
        ("--item ITEM origin", [TITLE, GATES]),
        ("--item ITEM origin..HEAD", [CONTENT]),
        ("--item ITEM --author laptop -n 1", [CONTENT]),
    ],
)
def test_commits_are_selected_and_the_graph_shows_the_same(merged, arguments, lines):
    laptop, item = merged
    arguments = arguments.replace("ITEM", item[:6]).split()
    assert told(laptop, *arguments, now="2026-03-05T12:00Z") == lines
    drawn = told(laptop, "--graph", *arguments, now="2026-03-05T12:00Z")
    assert [row.lstrip("*│ ") for row in drawn if "*" in row] == lines


def test_the_graph_of_a_merge_and_of_a_range(merged):
    laptop, _ = merged
    rows = told(laptop, "--graph")
    assert [row[:3] for row in rows if "*" not in row] == ["├─╮", "├─╯"]
    assert rows[2].index("*") == rows[4].index("*") != rows[3].index("*")
    assert told(laptop, "--graph", "origin..") == ["* merge", f"* {CONTENT}"]


def test_the_graph_stays_narrow_through_many_syncs(pair):
    laptop, desk, item = pair
    for number in range(8):
        laptop.store(f"Here {number}")
        desk.store(f"There {number}")
        laptop.run("sync")
    laptop.run("update", item, "--tag", "late")
    assert max(len(re.match("[^a-z]*", row)[0]) for row in told(laptop, "--graph")) == 4
    assert told(laptop, "--graph", "--item", item) == ["* edited Gate times (tags)", f"* {GATES}"]


def test_a_recent_commit_comes_before_a_longer_and_older_side(pair):
    laptop, desk, _ = pair
    for day in range(2, 7):
        desk.store(f"Day {day}", now=f"2026-03-0{day}")
    laptop.store("Today", now="2026-04-01")
    laptop.run("pull")
    assert told(laptop, "-n", "3") == ["merge", "stored Today", "stored Day 6"]


@pytest.mark.parametrize("lookahead", [1, 2, 1000])
def test_a_commit_comes_before_its_parents_whatever_the_clocks_say(pair, monkeypatch, lookahead):
    monkeypatch.setattr(log_order, "LOOKAHEAD", lookahead)
    laptop, desk, item = pair
    for year in (2020, 2030, 2010):
        desk.run("update", item, "--content", f"In {year}.", now=f"{year}-01-01")
        laptop.store(f"Beside {year}", now="2025-01-01")
        laptop.run("sync")
    commits = laptop.json("log")
    place = {commit["id"]: at for at, commit in enumerate(commits)}
    assert len(commits) == len(place) == 10
    assert all(place[parent] > place[commit["id"]] for commit in commits for parent in commit["parents"])
    assert [commit["time"][:4] for commit in laptop.json("log", "--item", item)] == [
        "2010",
        "2030",
        "2020",
        "2026",
    ]


def test_a_large_import_is_summarised_without_reading_it(knowl, tmp_path, reads):
    records = [item_record(f"{number:04}", f"Fact {number}") for number in range(2000)]
    knowl.run("import", write_export(tmp_path / "in.jsonl", records))
    lines = knowl.run("log").out.strip().splitlines()
    assert (len(lines), lines[-1]) == (13, "  and 1,990 more changes")
    assert told(knowl) == ["import: 2,000 changes"]
    assert told(knowl, "--grep", "fact 1999") == ["import: stored Fact 1999"]
    assert 0 < reads(knowl, "log") < 200


def test_patches_mark_the_changed_words(merged):
    laptop, _ = merged
    assert "content: Gates open at [-18:00-]{+17:30+}." in laptop.run("log", "-p").out
    assert laptop.json("show", "origin") == laptop.json("log", "-p", "origin")[0]
    assert laptop.json("show", "origin")["changes"][0]["diff"] == [
        {"field": "title", "group": "content", "before": "Gate times", "after": "Opening times"}
    ]


@pytest.mark.parametrize("command", ["log -n 20", "log --graph -n 20", "log -p -n 20", "diff", "show HEAD~3"])
def test_the_first_screen_costs_the_same_however_long_the_history(knowl, lengthen, reads, command):
    item = knowl.store("Busy")
    lengthen(knowl, item, 30)
    short = reads(knowl, *command.split())
    lengthen(knowl, item, 300)
    assert 0 < reads(knowl, *command.split()) == short


@pytest.mark.parametrize("command", ["log -p --graph", "log --json"])
def test_a_closed_pipe_ends_it_quietly(knowl, lengthen, command):
    lengthen(knowl, knowl.store("Busy"), 1000)
    with knowl.spawn(*command.split()) as process:
        assert process.stdout.read(100)
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)


def test_an_empty_history_is_no_error(knowl):
    assert [knowl.json(command) for command in ("log", "diff", "reflog")] == [[], [], []]
    assert knowl.run("log", "--graph").err == "No commits match.\n"
    assert "no commit" in knowl.refuse("show", "HEAD")


def test_private_commits_are_seen_only_when_asked_for(knowl):
    knowl.store("Shared")
    private = knowl.store("Mine", None, "--local")
    assert told(knowl) == ["stored Shared"]
    assert told(knowl, "--private") == told(knowl, "--item", private) == ["stored Mine"]
    assert "Add --private" in knowl.refuse("log", knowl.json("log", "--private")[0]["id"])
    assert "Leave out --private" in knowl.refuse("log", "--private", knowl.head())


def test_an_erased_item_keeps_its_commits_and_loses_its_words(knowl):
    item = knowl.store("Password", "It is swordfish.")
    knowl.run("erase", item, "--confirm")
    assert told(knowl) == [f"erase: erased {item}", f"stored {item}"]
    assert "swordfish" not in knowl.run("log", "-p").out + knowl.run("diff", "HEAD~1", "HEAD").out


def test_before_a_merge_means_this_machines_side(pair):
    laptop, desk, _ = pair
    desk.store("One")
    desk.store("Two")
    laptop.store("Mine")
    ours, theirs = laptop.head(), desk.head()
    laptop.run("sync")
    named = [laptop.json("show", name)["id"] for name in ("HEAD~1", "HEAD^", "HEAD^2")]
    assert (named, desk.json("show", "HEAD~")["id"]) == ([ours, ours, theirs], theirs)
    assert {change["title"] for change in laptop.json("diff")} == {"One", "Two"}
    assert laptop.json("show", "HEAD^2~1")["changes"][0]["title"] == "One"


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ("log relaese", "one of: release."),
        ("diff release nothing-like-it", "one of: HEAD, main, origin/main, release."),
        ("list --as-of relaese", "one of: release."),
        ("revert ab", "four or more digits"),
        ("log release...HEAD", "Write A..B"),
        ("log HEAD~1^2", "no merge"),
        ("log HEAD^3", "1 or 2"),
        ("log ITEM", "--item ITEM"),
        ("log --since 2026-13-01", "--since must be a date"),
        ("reflog nothing", "Refs: main, origin/main, release."),
    ],
)
def test_a_wrong_revision_says_what_would_do(merged, arguments, said):
    laptop, item = merged
    laptop.run("snapshot", "create", "release")
    assert said.replace("ITEM", item) in laptop.refuse(*arguments.replace("ITEM", item).split())


def test_an_ambiguous_revision_lists_its_candidates(knowl, lengthen):
    lengthen(knowl, knowl.store("Busy"), 1500)  # Enough that two ids all but surely start alike.
    ids = sorted(commit["id"] for commit in knowl.json("log"))
    one, other = next(pair for pair in pairwise(ids) if pair[0][:4] == pair[1][:4])
    said = knowl.refuse("log", one[:4])
    assert "ambiguous" in said and one[:12] in said and other[:12] in said

    root = knowl.json("show", "HEAD~1500")["id"]
    knowl.run("snapshot", "create", root[:10])
    assert f"refs/snapshots/{root[:10]} or {root[:12]} (store," in knowl.refuse("log", root[:10])


def test_the_reflog_lists_every_move_of_every_ref(merged):
    laptop, _ = merged
    laptop.run("snapshot", "create", "release")
    laptop.run("snapshot", "delete", "release")
    laptop.store("Mine", None, "--local")

    def moves(*arguments):
        return [
            (move["ref"].removeprefix("refs/"), move["operation"])
            for move in laptop.json("reflog", *arguments)
        ]

    assert moves() == [
        ("private/main", "store"),
        ("snapshots/release", "snapshot delete"),
        ("snapshots/release", "snapshot create"),
        ("heads/main", "pull"),
        ("remotes/origin/main", "fetch"),
        ("heads/main", "update"),
        ("heads/main", "store"),
    ]
    assert (moves("release"), moves("origin"), moves("--private")) == (
        moves()[1:3],
        moves()[4:5],
        moves("-n", "1"),
    )
    main = laptop.json("reflog", "main")
    assert [move["new"] for move in main] == [laptop.head(), main[0]["old"], main[1]["old"]]
