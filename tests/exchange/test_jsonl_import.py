import gzip

import pytest

from knowlvcs.exchange import input_file as source
from tests.support import RICH, item_record, write_export

TOKEN = "gh" + "p_" + "a1" * 18


def day(number):
    return f"2026-01-{number:02}T00:00:00.000Z"


def tombstone(item_id, number, reason="purged"):
    return {"type": "tombstone", "tombstone": {"id": item_id, "deletedAt": day(number), "reason": reason}}


def skill(*paths, content="Text.", name="tides"):
    return {"type": "skill_package", "name": name, "files": [{"path": p, "content": content} for p in paths]}


def assertion(item_id="good", **fields):
    given = {"id": "s", "knowledgeItemId": item_id, "content": "C", "validFrom": day(1), "recordedAt": day(1)}
    return {"type": "assertion", "assertion": given | fields}


def evidence(**fields):
    return {
        "type": "evidence",
        "evidence": {"id": "e", "type": "file", "locator": "a", "observedAt": day(1)} | fields,
    }


def link(item_id="good", **fields):
    given = {"knowledgeItemId": item_id, "evidenceId": "e", "relationship": "supports"}
    return {"type": "knowledge_evidence", "link": given | fields}


@pytest.fixture
def file(tmp_path):
    return lambda *records: write_export(tmp_path / "in.jsonl", records)


BAD_FIELDS = [
    *[
        ("status", "bogus"),
        ("confidence", 90),
        ("confidence", True),
        ("updatedAt", "yesterday"),
        ("title", " "),
    ],
    *[("createdAt", "2026-02-30T00:00:00.000Z"), ("content", None), ("category", []), ("tags", "a")],
    *[("version", -1), ("id", ""), ("id", "good"), ("contentHash", "0" * 64), ("conflictExclusive", "yes")],
]


@pytest.mark.parametrize("flags", [[], ["--dry-run"]])
@pytest.mark.parametrize(
    ("record", "said"),
    [
        *((item_record("bad", **{field: value}), f"{field} ") for field, value in BAD_FIELDS),
        (assertion(validTo="never"), "validTo"),
        (assertion("absent"), "knowledgeItemId"),
        (evidence(type="rumour"), "type"),
        (link(), "evidenceId"),
        (tombstone("a", 99), "deletedAt"),
        (skill("/etc/motd"), "absolute"),
        (skill("..\\up"), "leaves"),
        (skill("A.md", "a.md"), "collide"),
        (skill("a", name="../up"), "name"),
        (skill("a", name="fine"), "earlier skill"),
        ({"type": "item", "item": []}, "object"),
        ([], "not a record"),
    ],
)
def test_one_bad_line_refuses_the_whole_file_by_line_and_field(knowl, file, record, said, flags):
    message = knowl.refuse("import", file(skill("a", name="fine"), item_record("good"), record), *flags)
    assert message.startswith("knowl: Line 4: ") and said in message


@pytest.mark.parametrize(
    "records",
    [
        [item_record("good", content=TOKEN)],
        [item_record("good", notes={"key": TOKEN})],
        [item_record(TOKEN)],
        [item_record("good", supersededById=TOKEN)],
        [item_record("good"), assertion(content=TOKEN, validTo=day(2))],
        [item_record("good"), evidence(excerpt=TOKEN), link()],
        [skill("a", content=TOKEN)],
        [tombstone(TOKEN, 1)],
        [tombstone("a", 1, f"It held {TOKEN}")],
    ],
)
def test_a_secret_anywhere_refuses_the_file_unless_the_check_is_off(knowl, file, records):
    message = knowl.refuse("import", file(*records))
    assert "secret" in message and TOKEN not in message
    knowl.run("config", "set", "security.rejectSecrets", "false")
    assert knowl.json("import", file(*records))["applied"] and knowl.head()


@pytest.mark.parametrize(
    ("spoil", "said"),
    [
        (lambda data: b"", "empty"),
        (lambda data: b"Dear diary", "format"),
        (lambda data: data[: len(data) // 2], "cut off"),
        (lambda data: data[: data.rindex(b"\n", 0, -1)], "cut off"),
        (lambda data: data.replace(b'"active"', b'"act"ve"', 1), "checksum"),
        (lambda data: data.replace(b'"version":3', b'"version":4', 1), "version 4"),
        (lambda data: gzip.compress(data)[:-20], "cut off"),
    ],
)
def test_a_damaged_file_is_refused_by_its_fault(knowl, spoil, said):
    assert said in knowl.refuse("import", "-", stdin=spoil(RICH.read_bytes()))


def test_a_failed_checksum_that_was_read_ahead_still_explains_a_bad_line(knowl, cramped, monkeypatch):
    monkeypatch.setattr("knowlvcs.crew.SMALL", 1000)  # So every batch is gathered before the first is read.
    spoilt = RICH.read_bytes().replace(b'"active"', b'"act"ve"', 1)
    assert "checksum" in knowl.refuse("import", "-", stdin=spoilt)


@pytest.mark.parametrize(
    "saved",
    [
        lambda data: data.replace(b"\n", b"\r\n"),
        lambda data: b"\xef\xbb\xbf" + data.replace(b"\n", b"\n\n").rstrip(),
        lambda data: data.decode().encode("utf-16"),
        lambda data: gzip.compress(data[:5000]) + gzip.compress(data[5000:]),
    ],
)
def test_a_file_reads_the_same_however_it_was_saved_or_split_into_chunks(knowl, monkeypatch, saved):
    knowl.run("import", RICH)
    monkeypatch.setattr(source, "_CHUNK_SIZE", 37)
    assert knowl.json("import", "-", stdin=saved(RICH.read_bytes()))["identical"] == 37


def test_a_file_edited_by_hand_needs_ignore_checksum(knowl, file):
    edited = file(item_record("a")).read_bytes().replace(b'"active"', b'" Rejected"')
    assert "--ignore-checksum" in knowl.refuse("import", "-", stdin=edited)
    knowl.run("import", "-", "--ignore-checksum", stdin=edited)
    assert knowl.items()["a"]["status"] == "rejected"


def test_a_dry_run_reports_what_the_import_then_does(knowl, file):
    knowl.run("import", file(*map(item_record, "abc")))
    head = knowl.head()
    path = file(
        item_record("a"), item_record("b", "New", updatedAt=day(2)), item_record("d"), tombstone("c", 2)
    )
    dry = knowl.json("import", path, "--dry-run")
    counts = {"inserted": 1, "identical": 1, "updated": 1, "keptLocal": 0, "deleted": 1}
    assert (dry["wouldApply"], dry["applied"], dry["inserted"], knowl.head()) == (counts, False, 0, head)
    assert knowl.json("import", path).items() >= counts.items()


def test_fail_names_the_items_and_takes_nothing_else_either(knowl, file):
    knowl.run("import", file(item_record("a")))
    path = file(skill("a"), item_record("a", "Other"), item_record("b"))
    report = knowl.run("import", path, "--on-divergence", "fail", code=1).json
    assert (report["conflicts"], [entry["id"] for entry in report["divergent"]]) == (1, ["a"])
    assert (list(knowl.items()), knowl.json("skill", "list")) == (["a"], [])


def test_mine_claims_new_items_and_leaves_the_ownership_of_known_ones(knowl, file):
    foreign = {"originRepo": "ferry-api", "visibility": "workspace"}
    assert knowl.json("import", file(item_record("known", **foreign)))["ownership"] == "trusted"
    report = knowl.json("import", file(item_record("known"), item_record("new", **foreign)), "--mine")
    assert (report["ownership"], report["identical"]) == ("claimed", 1)
    owners = {name: (item["originRepo"], item["visibility"]) for name, item in knowl.items().items()}
    assert owners == {"known": ("ferry-api", "workspace"), "new": (None, "repo")}


def test_a_tombstone_only_moves_forward_and_blocks_only_older_items(knowl, file):
    for number in (3, 5, 4):
        knowl.run("import", file(tombstone("a", number, "It named a customer.")))
    assert knowl.exported()["tombstone"] == [{"id": "a", "deletedAt": day(5), "reason": "imported"}]
    older = knowl.json("import", file(item_record("a", updatedAt=day(4))), "--on-divergence", "theirs")
    assert (older["blockedByTombstone"], knowl.items()) == (1, {})
    assert knowl.json("import", file(item_record("a", updatedAt=day(5))))["inserted"] == 1


def test_lines_may_come_before_what_they_name_and_unknown_ones_are_a_warning(knowl, file):
    records = [link(), assertion(validTo=day(2)), {"type": "later"}, item_record("good"), evidence()]
    assert "unknown type 'later'" in knowl.run("import", file(*records)).err
    exported = knowl.exported()
    assert [len(exported[kind]) for kind in ("assertion", "evidence", "knowledge_evidence")] == [2, 1, 1]


@pytest.mark.parametrize(
    ("policy", "number", "taken"),
    [("newer", 3, True), ("newer", 2, False), ("skip", 3, False), ("theirs", 1, True)],
)
def test_a_skill_obeys_the_policy(knowl, file, policy, number, taken):
    held, incoming = (
        f'{{"updatedAt": "{day(at)}", "purpose": "{name}"}}' for at, name in ((2, "A"), (number, "B"))
    )
    knowl.run("import", file(skill("skill.json", content=held)))
    report = knowl.json("import", file(skill("skill.json", content=incoming)), "--on-divergence", policy)
    assert report["skills"]["divergent"] == [{"name": "tides", "taken": "incoming" if taken else "local"}]
    assert knowl.json("skill", "list")[0]["purpose"] == ("B" if taken else "A")


def test_an_old_file_does_not_bring_back_a_removed_skill(knowl, file):
    knowl.run("import", file(skill("a")))
    knowl.run("skill", "remove", "tides")
    assert knowl.json("import", file(skill("a")))["skills"]["blockedByTombstone"] == 1


def test_a_time_that_leaves_no_room_for_a_later_edit_is_refused(knowl, file):
    assert "updatedAt" in knowl.refuse("import", file(item_record("a", updatedAt="8999-12-31T23:59:59.999Z")))


def test_a_cycle_in_a_file_is_taken_and_listed_as_a_conflict(knowl, file):
    pair = [item_record(one, status="superseded", supersededById=other) for one, other in ("ab", "ba")]
    assert knowl.json("import", file(*pair))["inserted"] == 2
    assert "a and b supersede each other" in knowl.run("conflicts").out
