import pytest

from knowlvcs.errors import InvalidInputError
from knowlvcs.exchange.importers import adr
from tests.exchange.importers.pages import found, read, read_named, values, write

NYGARD = """\
# 5. Water before dawn

Date: 2024-03-09

## Status

{status}

## Context

Noon watering evaporates.

## Decision

Open the valves at four.

## Consequences

The pump runs in the dark.
"""
MADR_BODY = """
## Context and Problem Statement

Which probe?

## Decision Drivers

* Cost

## Considered Options

* Capacitive
* Resistive,
  gold plated

## Decision Outcome

Chosen option: "Capacitive".

## Field notes

It survived a frost.
"""


def nygard(status="Accepted"):
    return NYGARD.format(status=status)


def one(root, text, name="docs/adr/0005-water.md"):
    (draft,) = read(adr, root, {name: text}).drafts
    return draft


def test_a_nygard_record_is_one_decision(tmp_path):
    draft = one(tmp_path, nygard())
    assert (draft.category, draft.title, draft.status) == ("decision", "Water before dawn", "active")
    assert draft.reasoning == "Noon watering evaporates."
    assert draft.content == "Open the valves at four.\n\n## Consequences\n\nThe pump runs in the dark."
    assert (draft.created_at, draft.tags, draft.is_private) == ("2024-03-09T00:00:00.000Z", [], False)


@pytest.mark.parametrize(
    "head",
    [
        "# Probes\n\n* Status: rejected\n* Deciders: Ana, Bo\n* Date: 2023-05-06\n",
        "---\nstatus: 'rejected'\ndate: 2023-05-06\ndeciders: Ana, Bo\nnav_order: 3\n---\n# Probes\n",
        "---\ntitle: Probes\nStatus: Rejected\ndate: 2023-05-06\ndecision-makers:\n  - Ana\n  - Bo\n---\n",
        "# Probes <!-- short -->\n\n- **Status:** rejected <!-- optional -->\n- **Date**: 6 May 2023\n- By: Ana, Bo\n",
        "# ADR-0005 — Probes\n\n| Status | Rejected |\n|---|---|\n| Date | May 6, 2023 |\n| By | Ana, Bo |\n",
    ],
)
def test_the_styles_of_madr(tmp_path, head):
    draft = one(tmp_path, head + MADR_BODY)
    assert (draft.title, draft.status, draft.created_at) == ("Probes", "rejected", "2023-05-06T00:00:00.000Z")
    assert draft.reasoning == "Which probe?\n\n## Decision Drivers\n\n* Cost"
    assert draft.alternatives == ["Capacitive", "Resistive,\n  gold plated"]
    assert draft.content.startswith('Chosen option: "Capacitive".\n\n## Field notes\n\nIt survived a frost.')
    assert "Ana, Bo" in draft.content and "nav_order" not in draft.content


def test_options_under_their_own_headings(tmp_path):
    draft = one(tmp_path, "# Probes\n## Options\n### Wired\nCheap.\n### Radio\nFar.\n## Proposal\nRadio.\n")
    assert (draft.alternatives, draft.content) == (["Wired", "Radio"], "Radio.")
    assert draft.reasoning == "### Wired\n\nCheap.\n\n### Radio\n\nFar."


def test_log4brains_has_tags_a_dated_name_and_slugs(tmp_path):
    old, new = read(
        adr,
        tmp_path,
        {
            "docs/adr/20200926-wired.md": "# Wired\n\n- Status: superseded by 20210101-radio\n- Tags: a b, c\n",
            "docs/adr/20210101-radio.md": "# Radio\n\n- Status: accepted\n",
        },
    ).drafts
    assert (old.tags, old.created_at, old.superseded_by) == (
        ["a", "b", "c"],
        "2020-09-26T00:00:00.000Z",
        new.id,
    )
    assert new.content == "Radio"


@pytest.mark.parametrize(
    ("words", "status", "tags", "suffix"),
    [
        ("", "active", [], ""),
        ("APPROVED.", "active", [], ""),
        ("✅ **Accepted** by the growers", "active", [], ""),
        ("Rejected, too dear", "rejected", [], ""),
        ("~~Accepted~~ Deprecated", "deprecated", [], ""),
        ("Superseded", "superseded", [], ""),
        ("Proposed", "active", ["proposed"], " (proposed)"),
        ("DRAFT", "active", ["draft"], " (draft)"),
        ("Pending a trial", "active", ["pending"], " (pending)"),
        ("On hold", "active", ["on-hold"], " (on hold)"),
    ],
)
def test_statuses(tmp_path, words, status, tags, suffix):
    draft = one(tmp_path, nygard(words))
    assert (draft.status, draft.tags, draft.title) == (status, tags, "Water before dawn" + suffix)


@pytest.mark.parametrize(
    ("old_says", "new_says", "retires"),
    [
        ("Superseded by [another title](0009-drip.md)", "Accepted", True),
        ("Superceded by [9. Drip](./0009-drip.md#status)", "Accepted", True),
        ("superseded by ADR-0009", "Accepted", True),
        ("Superseded by [ADR-5](0009-drip.md)", "Accepted", True),
        ("Superseded by [Drip](0009-renamed.md)", "Accepted", True),
        ("Accepted\n\nSuperseded by\n[Drip](0009-drip.md)", "Accepted", True),
        ("Accepted", "Accepted\n\nSupercedes [5. Water](0005-water.md)", True),
        ("Accepted", "Accepted\n\n## Links\n\n* Supersedes ADR-0001 and ADR-0005", True),
        ("Superseded by\nADR-0009 for its low cost", "Accepted", True),
        ("Superseded by `ADR-0009-drip.md`", "Accepted", True),
        ("Status: accepted\n\nSuperseded by 0009", "Accepted", True),
        ("Superseded by ADR-0009 in part", "Accepted", False),
        ("Accepted", "Accepted\n\nSupersedes 5 drafts", False),
        ("Accepted", "Accepted\n\nSupersedes RFC-5", False),
        ("Accepted", "Accepted\n\nSupersedes [the plan for 5 beds](../plan.md)", False),
        ("Accepted", "Proposed\n\nSupersedes ADR-0005", False),
        ("Accepted", "Rejected\n\nSupersedes ADR-0005", False),
        ("Accepted", "Accepted\n\nSupersedes ADR-0005 in part", False),
        ("Accepted", "Accepted\n\nSupersedes ADR-0005's timing", False),
        ("Partly superseded by [Drip](0009-drip.md)", "Accepted\n\nSupersedes ADR-0005", False),
        ("Accepted, partly\nsuperseded by ADR-0009", "Accepted", False),
        ("Accepted\n\nAmended by [Drip](0009-drip.md)", "Accepted\n\nAmends [Water](0005-water.md)", False),
        ("Accepted", "Accepted\n\nExtends ADR-0005\n\nConfirms ADR-0005", False),
        ("Accepted. It may be superseded by ADR-0009.", "Accepted\n\n## Notes\n\nSupersedes ADR-0005", False),
    ],
)
def test_supersession_is_the_same_alone_as_with_the_folder(tmp_path, old_says, new_says, retires):
    pages = {"adr/0005-water.md": nygard(old_says), "adr/0009-drip.md": nygard(new_says)}
    old, new = read(adr, tmp_path, pages).drafts
    assert (old.status, old.superseded_by) == (("superseded", new.id) if retires else ("active", None))
    alone = read_named(adr, tmp_path, "adr/0005-water.md")
    assert values(alone.drafts[0]) == values(old)
    missing = "adr/0005-water.md is superseded by adr/0009-drip.md, which is not in this import."
    assert alone.notes == [missing] * retires


def test_the_newer_record_alone_names_the_one_to_import(tmp_path):
    write(
        tmp_path, {"adr/0005-a.md": nygard(), "adr/pumps/0009-b.md": nygard("Accepted\n\nSupersedes ADR-5")}
    )
    assert read_named(adr, tmp_path, "adr/pumps/0009-b.md").notes == [
        "adr/pumps/0009-b.md supersedes adr/0005-a.md. Import that too, to have it marked so."
    ]


def test_a_number_that_two_files_have_is_not_guessed(tmp_path):
    pages = {
        "adr/0001-a.md": nygard("Superseded by ADR-3"),
        "adr/0003-b.md": nygard(),
        "adr/0003-c.md": nygard(),
    }
    reading = read(adr, tmp_path, pages)
    assert len({draft.id for draft in reading.drafts}) == 3
    assert (reading.drafts[0].status, reading.drafts[0].superseded_by) == ("superseded", None)
    assert reading.notes == ["adr/0001-a.md is superseded, but no single record was found as its successor."]


def test_records_that_supersede_each_other_are_named(tmp_path):
    pages = {"adr/0001-a.md": nygard("Superseded by ADR-2"), "adr/0002-b.md": nygard("Superseded by ADR-1")}
    with pytest.raises(InvalidInputError, match=r"adr/0001-a\.md, line 7: it and adr/0002-b\.md supersede"):
        read(adr, tmp_path, pages)


def test_a_wrapped_status_gives_its_first_date_and_is_kept(tmp_path):
    status = "- **Status:** accepted (2026-08-03, by Ana;\n  checked again 2026-09-01)"
    draft = one(tmp_path, f"# ADR-0004 — Valves\n\n{status}\n\n## Decision\n\n{'Brass. ' * 4000}\n")
    assert (draft.title, draft.status, draft.created_at) == ("Valves", "active", "2026-08-03T00:00:00.000Z")
    assert draft.content.endswith(status) and draft.content.count("Brass.") == 4000


def test_fields_and_headings_in_code_or_comments_are_only_text(tmp_path):
    body = "<!--\nStatus: rejected\n-->\n\n```\nstatus: rejected\n## Status\nDate: 2020-01-01\n```"
    draft = one(tmp_path, f"# Fields\n\n{body}\n")
    assert (draft.status, draft.created_at, draft.content) == ("active", None, body)


@pytest.mark.parametrize(
    ("date", "day", "note"),
    [
        *((date, "2024-03-29", "") for date in ("29/03/2024", "3/29/2024", "2024/3/29", "29.03.2024")),
        *((date, "2024-03-29", "") for date in ("29th of March 2024", "Mar 29, 2024", "2024-03-29T09:00Z")),
        ("09/03/2024", "2024-03-09", "line 3: the date was read as day/month/year"),
        ("2024-02-30", "", "line 3: the date could not be read"),
        ("last spring", "", "line 3: the date could not be read"),
    ],
)
def test_dates(tmp_path, date, day, note):
    reading = read(adr, tmp_path, {"adr/0001-a.md": nygard().replace("2024-03-09", date)})
    assert (reading.drafts[0].created_at or "")[:10] == day
    assert [note in text for text in reading.notes] == [True] * bool(note)
    assert (date in reading.drafts[0].content) == bool(note)


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
        lambda text: text.replace("\n\n", "\n \n"),
        lambda text: text.replace(
            "# 5. Water before dawn", "5. Water before dawn".partition(" ")[2] + "\n==="
        ),
        lambda text: text.replace("## Status", "STATUS:\n------").replace("## Context", "## context ##"),
        lambda text: text.replace("## Status\n\nAccepted", "## Status: Accepted"),
    ],
)
def test_other_ways_of_saving_give_the_same_item(tmp_path, saved):
    assert values(one(tmp_path / "a", saved(nygard()))) == values(one(tmp_path / "b", nygard()))


def test_the_id_is_of_the_path_alone(tmp_path):
    first = one(tmp_path / "a", nygard()).id
    assert (
        first == one(tmp_path / "b", "# Other\n").id != one(tmp_path / "b", nygard(), "adr/0005-water.md").id
    )


def test_indexes_templates_and_empty_files_are_left_out(tmp_path):
    skipped = ["README.md", "Index.md", "backlog.md", "TEMPLATE.md", "adr-template-bare.md", "0002-empty.md"]
    pages = {f"adr/{name}": "" if "empty" in name else nygard() for name in (*skipped, "0001-index.md")}
    files = write(tmp_path, pages)
    reading = adr.read(files)
    assert all(map(adr.claims, files))
    assert [draft.file.name for draft in reading.drafts] == ["adr/0001-index.md"]
    assert [note.split()[0] for note in reading.notes] == [f"adr/{name}" for name in skipped]


@pytest.mark.parametrize(
    ("name", "text", "is_record"),
    [
        ("notes/0001-a.md", "# A\n", True),
        ("notes/valves.md", nygard(), True),
        ("notes/0001-a.md", "No title.\n", False),
        ("notes/01-intro.md", "# Intro\n", False),
        ("posts/2024-01-02-hello.md", "# Hello\n", False),
        ("notes/plan.md", "# Plan\n\n## Status\n\nGoing well.\n", False),
        ("README.md", nygard(), False),
        ("adr/0001-a.png", "", False),
    ],
)
def test_telling_a_record(tmp_path, name, text, is_record):
    assert adr.claims(*write(tmp_path, {name: text})) is is_record


def test_finding_the_usual_and_the_named_folders(tmp_path):
    records = [
        "doc/adr/0001-a.md",
        "docs/architecture/decisions/x/0001-a.md",
        "log/0001-a.md",
        "why/0001-a.md",
    ]
    settings = {".adr-dir": "why\n", ".log4brains.yml": "project:\n  adrFolder: ./log\n"}
    write(tmp_path, dict.fromkeys([*records, "other/0001-a.md", "doc/adr/README.md"], nygard()) | settings)
    assert found(adr, tmp_path) == records


def test_a_link_out_of_the_project_is_not_read(tmp_path):
    write(
        tmp_path,
        {"secret.md": nygard(), "project/adr/0001-a.md": nygard("Superseded by [x](../../secret.md)")},
    )
    (tmp_path / "project/adr/0002-b.md").symlink_to(tmp_path / "secret.md")
    reading = read_named(adr, tmp_path / "project", "adr/0001-a.md", "adr/0002-b.md")
    assert [draft.superseded_by for draft in reading.drafts] == [None]
    assert "adr/0002-b.md is a link out of the project, and was left out." in reading.notes
