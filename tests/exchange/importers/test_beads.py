import json

import pytest

from knowlvcs.errors import InvalidInputError
from knowlvcs.exchange.importers import beads
from knowlvcs.exchange.importers.interface import SourceFile

DESCRIPTION = """## Decision

Use SQLite.

```
## Rationale
```

## Rationale

No network.

## Alternatives Considered

- **InfluxDB**: too large
  for the shed
- CSV

## Affects

- bd-9"""


@pytest.fixture
def read(tmp_path):
    def run(*records):
        (path := tmp_path / "issues.jsonl").write_text("".join(json.dumps(one) + "\n" for one in records))
        file = SourceFile(path, tmp_path)
        assert beads.claims(file)
        return beads.read([file])

    return run


def issue(name, **fields):
    return {"id": name, "title": f"Title {name}", "issue_type": "decision", "status": "open", **fields}


def test_a_memory_is_a_fact_identified_by_its_key(read):
    first, edited = (read({"_type": "memory", "key": "pump", "value": text}) for text in ("Old.", "New."))
    [draft] = edited.drafts
    assert (draft.category, draft.title, draft.content, draft.updated_at) == ("fact", "pump", "New.", None)
    assert (draft.id, edited.notes) == (first.drafts[0].id, [])


def test_a_decision_keeps_every_sentence(read):
    [draft] = read(
        issue(
            "bd-1",
            _type="issue",
            description=DESCRIPTION,
            design="One file.",
            notes="Ask Ada.",
            comments=[{"id": 1, "author": "bob", "text": "Agreed."}],
            labels=["storage"],
            dependencies=None,
            created_at="2026-02-03T09:15:00.123456789-08:00",
            updated_at="2026-02-04T09:15:00Z",
        )
    ).drafts
    assert draft.content == (
        "## Decision\n\nUse SQLite.\n\n```\n## Rationale\n```\n\n## Affects\n\n- bd-9\n\n"
        "## Design\n\nOne file.\n\n## Notes\n\nAsk Ada.\n\n## Comments\n\nbob: Agreed."
    )
    assert (draft.category, draft.status, draft.tags) == ("decision", "active", ["storage"])
    assert draft.reasoning == "No network."
    assert draft.alternatives == ["**InfluxDB**: too large\n  for the shed", "CSV"]
    assert (draft.created_at, draft.updated_at) == ("2026-02-03T17:15:00.123Z", "2026-02-04T09:15:00.000Z")


def test_only_knowledge_is_taken_and_the_rest_is_counted(read):
    reading = read(
        issue("a", issue_type="task"),
        issue("b", issue_type="bug"),
        issue("c", ephemeral=True),
        issue("d", is_template=True),
        issue("e", status="tombstone"),
        issue("f", issue_type="task", pinned=True),
        issue("g", issue_type="task", status="pinned"),
    )
    assert [(one.content, one.category, one.line) for one in reading.drafts] == [
        ("Title f", "fact", 6),
        ("Title g", "fact", 7),
    ]
    assert "1 bug, 1 deleted, 1 ephemeral, 1 task, 1 template" in reading.notes[0]
    assert "--include-memories" in reading.notes[1]


def test_closed_and_superseded_decisions_do_not_stand(read):
    new, *old = read(
        issue("bd-2.1"),
        issue("a", status="closed", dependencies=[{"type": "supersedes", "depends_on_id": "bd-2.1"}]),
        issue("b", status="closed", close_reason="Superseded by bd-2.1."),
        issue("c", status="closed", close_reason="Superseded by bd-404"),
        issue("d", status="closed", dependencies=[{"type": "blocks", "depends_on_id": "bd-2.1"}]),
    ).drafts
    assert [(one.status, one.superseded_by) for one in old] == [
        ("superseded", new.id),
        ("superseded", new.id),
        ("superseded", None),
        ("deprecated", None),
    ]


def test_of_two_lines_for_one_issue_the_later_version_is_taken(read):
    later = issue("a", title="Later", updated_at="2026-01-01T09:00:00-08:00")
    assert [one.title for one in read(later, issue("a", updated_at="2026-01-01T10:00:00Z")).drafts] == [
        "Later"
    ]


@pytest.mark.parametrize(
    ("fields", "named"), [({"labels": "x"}, "labels"), ({"created_at": "3/2/26"}, "3/2/26")]
)
def test_a_bad_field_is_named_with_its_line(read, fields, named):
    with pytest.raises(InvalidInputError, match=f"issues.jsonl, line 2: .*{named}"):
        read(issue("a"), issue("b", **fields))


def test_it_is_found_in_its_folder(tmp_path):
    (path := tmp_path / ".beads" / "issues.jsonl").parent.mkdir()
    path.touch()
    assert beads.find(tmp_path, []) == []
    path.write_text(json.dumps(issue("a")))
    assert beads.find(tmp_path, []) == [path]
