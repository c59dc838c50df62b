"""A file that is read in batches, ahead of their turn, does what it would do line by line."""

import io
import itertools
import shutil
from datetime import datetime
from unittest.mock import patch

import pytest
from hypothesis import given
from hypothesis import strategies as st

from knowlvcs import Host
from knowlvcs.app.exchange.importing import ImportOptions, import_from
from knowlvcs.errors import InvalidInputError
from knowlvcs.exchange.jsonl import ahead, reader
from tests.support import RICH, Machine, item_record, write_export

TIME, LATER = "2026-01-01T00:00:00.000Z", "2026-02-01T00:00:00.000Z"
SECRET = "Use ghp_" + "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7bC0eF3hJ6"


def assertion(item_id, content):
    row = {"id": f"a{content}", "knowledgeItemId": item_id, "content": content}
    return {"type": "assertion", "assertion": row | {"validFrom": TIME, "recordedAt": TIME}}


def evidence(name, locator):
    return {
        "type": "evidence",
        "evidence": {"id": name, "type": "file", "locator": locator, "observedAt": TIME},
    }


def link(item_id, name):
    row = {"knowledgeItemId": item_id, "evidenceId": name, "relationship": "supports"}
    return {"type": "knowledge_evidence", "link": row}


@st.composite
def files(draw):
    """The store has `held`, `forgotten`, `private` and `erased`."""
    ids = draw(st.permutations(["held", "forgotten", "private", "erased", *"abcdefgh"]))
    changes = [{"updatedAt": LATER, "title": "Later"}, {"category": "state", "tags": ["pending_handoff"]}]
    changes += [{"status": "superseded", "supersededById": successor} for successor in ("private", "a")]
    records = []
    for item_id in ids:
        records.append(item_record(item_id, **draw(st.sampled_from([{}] * 6 + changes))))
        own = [evidence(f"e{item_id}", item_id), link(item_id, f"e{item_id}")]
        claims = [assertion(item_id, "Some content."), assertion(item_id, "Earlier.")]
        records += draw(st.sampled_from([[], claims[:1], claims, own, own + claims]))
    strays = [assertion("a", "Stray."), evidence("ea", "again"), link("b", "ea"), {"type": "novel"}]
    strays += [{"type": "tombstone", "tombstone": {"id": "c", "deletedAt": LATER}}]
    faults = [item_record("a"), item_record("z", content=SECRET), item_record("y", category="none")]
    for record in draw(st.lists(st.sampled_from(strays * 2 + faults), max_size=2)):
        records.insert(draw(st.integers(0, len(records))), record)
    return records


def outcome(start, folder, file, **limits):
    shutil.copytree(start.root, folder)
    host = Host(clock=lambda: datetime(2026, 3, 1), random=bytes, warn=lambda _: None)
    with Machine(folder).open(host) as project, patch.multiple(ahead, **limits):
        try:
            report = import_from(project, io.BytesIO(file.read_bytes()), ImportOptions()).to_json()
        except InvalidInputError as error:
            report = error.cause
        with project.read() as view:
            return report, [history.state.root for history in view]


def test_any_batches_give_the_same_report_and_trees_or_the_same_error(knowl, tmp_path):
    knowl.run("import", write_export(tmp_path / "a.jsonl", map(item_record, ("held", "forgotten", "erased"))))
    knowl.run("import", write_export(tmp_path / "b.jsonl", [item_record("private")]), "--local")
    knowl.run("forget", "forgotten", now=TIME)
    knowl.run("erase", "erased", "--confirm")
    folders = (tmp_path / f"copy{number}" for number in itertools.count())

    @given(files(), st.integers(300, 6000))
    def check(records, size):
        file = write_export(tmp_path / "c.jsonl", records)
        by_line = outcome(knowl, next(folders), file, _LONGEST_BATCH=0)
        assert outcome(knowl, next(folders), file, BATCH_SIZE=size) == by_line

    check()


@pytest.mark.parametrize("name", ["inserted", "identical"])
def test_most_of_a_real_export_needs_none_of_the_rules(knowl, monkeypatch, name):
    if name == "identical":
        knowl.run("import", RICH)
    take, batches = reader._Reader.take_batch, []
    monkeypatch.setattr(reader._Reader, "take_batch", lambda *given: batches.append(given[1]) or take(*given))
    count = knowl.json("import", RICH)[name]
    assert sum(isinstance(part, tuple) for part in batches[0].parts) > count / 2


def test_a_secret_in_evidence_far_from_its_link_is_named_by_that_evidence(knowl, tmp_path):
    records = [item_record("a"), evidence("leaky", SECRET), item_record("b"), link("a", "leaky")]
    refusal = knowl.refuse("import", write_export(tmp_path / "a.jsonl", records))
    assert "The evidence leaky holds what looks like a secret" in refusal
    assert SECRET[4:] not in refusal
