"""Truncated, emptied and bit-flipped stores: a message and a way back. FLIPS sets how many are tried."""

import mmap
import os
import random
import re
import shutil
import signal
import sqlite3
import struct
from collections import Counter
from contextlib import closing
from unittest.mock import ANY

import pytest

from knowlvcs.errors import DamagedError
from knowlvcs.objects.db.database import Database
from knowlvcs.store.local.sqlite_files import is_damaged
from tests.faults.processes import assert_clean_refusal, forked
from tests.faults.scenes import state_of
from tests.support import Machine

FLIPS = int(os.environ.get("FLIPS", "30"))
PAGE = mmap.PAGESIZE
BRANCH, LEAF, HEADER = 1, 2, 8
ROOT, NUMBER = 128, 144  # Where a header page holds the tree's root and the commit's number.
EXPORT = ("export", "-", "--format", "jsonl")


@pytest.fixture
def laptop(laptop):
    """With a value that takes pages of its own, a backup and a peer."""
    laptop.store("Chart", " ".join(f"{random.Random(n).getrandbits(20)}" for n in range(2500)))
    laptop.run("snapshot", "create", "--file", "../backup.knowl")
    laptop.run("update", "tide1", "--content", "The last write.")
    laptop.run("snapshot", "create", "--file", "../backup.knowl")
    laptop.run("update", "tide1", "--content", "The very last write.")
    laptop.run("export", "../backup.knowl")
    Machine(laptop.root.parent).run("clone", "laptop", "desk")
    return laptop


def data_file(knowl):
    return next(knowl.folder.glob("db-*/data.mdb"))


def copy_of(knowl):
    shutil.rmtree(copy := knowl.root.with_name("copy"), ignore_errors=True)
    return Machine(shutil.copytree(knowl.root, copy))


def flip(path, at, bit):
    with path.open("r+b") as file:
        file.seek(at)
        byte = file.read(1)[0]
        file.seek(at)
        file.write(bytes([byte ^ 1 << bit]))


def pages(data):
    """Where each page starts, its kind, and where its rows start."""
    for start in range(0, len(data), PAGE):
        number, _, kind, end = struct.unpack_from("QHHH", data, start)
        if number == start // PAGE:
            slots = (
                struct.unpack_from(f"{(end - 16) // 2}H", data, start + 16) if kind in (BRANCH, LEAF) else ()
            )
            yield start, kind, [start + slot for slot in slots]


def structure(data):
    """The bytes that LMDB trusts. Few random flips would hit one."""
    for start, kind, rows in pages(data):
        yield from range(start, start + (NUMBER + 8 if kind == HEADER else 16 + 2 * len(rows)))
        yield from (row + offset for row in rows for offset in range(8))


def advice_of(knowl):
    report = forked(knowl.root, "audit", "--json")
    errors = [finding for finding in report.json["findings"] if finding["level"] == "error"]
    assert report.code == bool(errors), report.err
    return " ".join(finding["fix"] for finding in errors)


def follow_the_advice(knowl, expected, way):
    """Do what `audit` says, until it finds nothing."""
    advice = advice_of(knowl)
    assert advice
    if "knowl import" in advice and "snapshot restore" not in advice:
        forked(knowl.root, "import", "../backup.knowl")
        advice = advice_of(knowl)  # A write into a damaged page can show more damage.
    if not advice:
        pass
    elif way == "backup":
        assert "knowl snapshot restore BACKUP --confirm" in advice
        done = forked(knowl.root, "snapshot", "restore", "../backup.knowl", "--confirm")
        assert done.code == 0, done.out + done.err
    else:
        assert "rename .knowl/vcs and run `knowl clone REMOTE .`" in advice
        knowl.folder.rename(knowl.folder.with_name("damaged"))
        knowl.run("clone", "../desk", ".")
    assert knowl.run(*EXPORT).raw.splitlines() == expected.splitlines()
    knowl.store("The next write")
    knowl.run("audit")


@pytest.mark.parametrize(
    ("size", "said", "way"),
    [
        (lambda size: None, "missing", "backup"),
        (lambda size: 0, "empty", "backup"),
        (lambda size: 100, "cut short", "peer"),
        (lambda size: size // 2, "cut short", "backup"),
        (lambda size: size - 1, "cut short", "peer"),
    ],
)
def test_a_data_file_that_is_cut_or_gone(laptop, size, said, way):
    expected, data = laptop.run(*EXPORT).raw, data_file(laptop)
    if (left := size(data.stat().st_size)) is None:
        data.unlink()
    else:
        os.truncate(data, left)
    for command in (["list"], ["decide", "T", "C"], ["init", "--here"], ["gc", "--apply"]):
        assert_clean_refusal(forked(laptop.root, *command), said, "knowl audit")
    assert (data.stat().st_size if data.exists() else None) == left
    follow_the_advice(laptop, expected, way)


def test_an_older_copy_of_the_data_file_is_noticed_and_can_be_accepted(laptop):
    older, expected = data_file(laptop).read_bytes(), laptop.run(*EXPORT).raw
    laptop.store("Lost")
    data_file(laptop).write_bytes(older.ljust(data_file(laptop).stat().st_size, b"\0"))
    said = laptop.run("list", code=1).err
    assert "older than its last write" in said
    os.unlink(re.search(r"delete (.*) to read what is left", said)[1])
    assert laptop.run(*EXPORT).raw == expected
    assert "Lost" not in laptop.run("list").out


@pytest.mark.parametrize("commits", [4, 5, 6, 7])
def test_no_flip_of_a_commits_number_or_root_brings_back_an_older_state(tmp_path, commits, monkeypatch):
    monkeypatch.setattr("time.sleep", lambda _: None)
    database = Database(tmp_path)
    database.create(lambda txn: txn.set_value(b"Rmain", b"start"))
    for number in range(commits):
        with database.write() as txn:
            txn.set_value(b"Rmain", b"%d" % number)
    database.close()
    data, seen = database.generation_folder() / "data.mdb", set()
    for at in (ROOT, NUMBER, NUMBER + 7, PAGE + ROOT, PAGE + NUMBER, PAGE + NUMBER + 7):
        for bit in range(8):
            flip(data, at, bit)
            try:
                with database.read() as txn:
                    seen.add(txn.value(b"Rmain"))
            except DamagedError:
                seen.add("refused")
            database.close()
            flip(data, at, bit)
    assert seen == {b"%d" % (commits - 1), "refused"}


def test_a_page_of_refs_that_has_gone_back_is_noticed(laptop):
    """As when a page number is flipped to that of its own earlier copy, or a disk loses a write."""
    data = bytearray(data_file(laptop).read_bytes())
    ref, head = b"Rrefs/heads/main", bytes.fromhex(laptop.head())
    copies = [found.end() for found in re.finditer(ref, data)]
    current = [at for at in copies if data[at : at + 32] == head]
    earlier = next(at for at in copies if at not in current)
    for at in current:
        data[at : at + 48] = data[earlier : earlier + 48]
    data_file(laptop).write_bytes(data)
    assert_clean_refusal(forked(laptop.root, "list"), "refs are not as the last write left them")


def overstate_a_size(knowl):
    """One flip makes LMDB read a large value far past the end of the file."""
    data = data_file(knowl).read_bytes()
    for row in (row for _, kind, rows in pages(data) if kind == LEAF for row in rows if data[row + 4] == 1):
        flip(data_file(knowl), row + 2, 7)


def test_a_flip_that_sends_lmdb_out_of_the_file_is_a_message(laptop):
    expected = laptop.run(*EXPORT).raw
    overstate_a_size(laptop)
    with laptop.spawn("list", "--json") as process:
        said = process.communicate(timeout=120)[1].decode()
    assert process.returncode == 1
    assert "database file is damaged: reading it ended in SIGBUS" in said and "knowl audit" in said
    follow_the_advice(laptop, expected, "peer")


def test_a_backup_can_be_restored_over_damaged_pages(laptop):
    expected = laptop.run(*EXPORT).raw
    overstate_a_size(laptop)
    follow_the_advice(laptop, expected, "backup")


def test_a_crash_elsewhere_is_not_blamed_on_the_store(knowl):
    def crash_in_a_command():
        from knowlvcs.app import status

        status.status = lambda _: signal.raise_signal(signal.SIGSEGV)

    assert_clean_refusal(forked(knowl.root, "status", prepare=crash_in_a_command), "Crashed with SIGSEGV")


def test_a_compaction_does_not_drop_the_rows_that_a_damaged_page_hides(tmp_path):
    database = Database(tmp_path)
    database.create(lambda txn: [txn.put(24, (), bytes([number])) for number in range(8)])
    database.close()
    data = database.generation_folder() / "data.mdb"
    (leaf,) = (start for start, kind, _ in pages(data.read_bytes()) if kind == LEAF)
    flip(data, leaf + 12, 5)
    flip(data, leaf + 12, 4)  # The page now has no rows at all.
    with pytest.raises(DamagedError):
        database.rewrite(lambda txn: [])
    database.close()
    assert data.exists()


@pytest.mark.parametrize("bit", range(8))
@pytest.mark.parametrize("change", ["mend an object", "replace a value", "delete a value"])
def test_changing_a_row_whose_size_is_flipped_spares_its_neighbours(tmp_path, change, bit):
    bodies = [bytes([number]) * 60 for number in range(12)]
    values = {b"V%d" % number: bytes([number]) * 60 for number in range(12)}
    database, ids = Database(tmp_path), []

    def fill(txn):
        ids.extend(txn.put(24, (), body) for body in bodies)
        for key, value in values.items():
            txn.set_value(key, value)

    database.create(fill)
    database.close()
    data = database.generation_folder() / "data.mdb"
    key = b"o" + sorted(ids)[6] if change == "mend an object" else b"V5"
    flip(data, data.read_bytes().index(len(key).to_bytes(2, "little") + key) - 6, bit)
    with database.write() as txn:
        if change == "mend an object":
            txn.put(24, (), bodies[ids.index(key[1:])])
        else:
            values[key] = b"new" if change == "replace a value" else None
            txn.set_value(key, values[key])
    with database.read() as txn:
        assert [txn.get(oid).body for oid in ids] == bodies
        assert {key: txn.value(key) for key in values} == values
    database.check_structure()
    database.close()


@pytest.mark.parametrize(("offset", "bit"), [(-2, 6), (1, 7), (8, 1), (12, 0)])
def test_a_row_is_numbered_from_the_last_sound_one(tmp_path, offset, bit):
    """The flips lengthen the last key, raise its number, lower it, and change its value."""
    database = Database(tmp_path)
    database.create(lambda txn: [txn.append_value(b"L", b"row %d" % number) for number in (1, 2, 3)])
    database.close()
    data = database.generation_folder() / "data.mdb"
    flip(data, data.read_bytes().index(b"L" + (3).to_bytes(8)) + offset, bit)
    with database.read() as txn:
        assert txn.append_value(b"L", b"the next") == 4
    database.close()


def test_a_flipped_bit_in_the_data_file_gives_the_right_text_or_a_message(laptop, capsys):
    expected, data = laptop.run(*EXPORT).raw, data_file(laptop).read_bytes()
    listed = laptop.run("list", "--json").raw
    (laptop.folder / "versions.db").unlink()  # So that all of history is read from the damaged file.
    dice, ended = random.Random(1), Counter()
    places = [list(structure(data)), [at for at, byte in enumerate(data) if byte]]
    for number in range(FLIPS):
        knowl, at, bit = copy_of(laptop), dice.choice(places[number % 3 == 0]), dice.randrange(8)
        print(f"Bit {bit} of byte {at}")
        flip(data_file(knowl), at, bit)
        reads = [forked(knowl.root, *EXPORT), forked(knowl.root, "list", "--json")]
        for done, right in zip(reads, (expected, listed), strict=True):
            if done.code:
                assert_clean_refusal(done, "knowl audit")
            else:
                assert done.raw == right
        if any(done.code for done in reads):
            ended["crash explained" if "ended in SIG" in reads[0].err else "refused"] += 1
            follow_the_advice(knowl, expected, "peer")
        elif (done := forked(knowl.root, "decide", "Written after", "C")).code:
            ended["write refused"] += 1
            assert_clean_refusal(done, "knowl audit")
        elif (done := forked(knowl.root, "list", "--json")).code:
            ended["refused after a write"] += 1
            assert_clean_refusal(done, "knowl audit")
        else:
            ended["unharmed"] += 1
            assert done.json[0]["title"] == "Written after" and done.json[1:] == reads[1].json
    assert ended["unharmed"] and ended.total() > ended["unharmed"]
    if "FLIPS" in os.environ:
        with capsys.disabled():
            print(f" {dict(ended)}")


def test_an_object_that_goes_missing_is_never_passed_over(laptop):
    commands = [EXPORT, ("log", "-p", "--json"), ("timeline", "tide1"), ("list", "--json")]
    expected = [laptop.run(*command).raw for command in commands]
    with laptop.open() as project, project.read() as views:
        rows = list(views.txn.stored(b"o"))
    refused = 0
    for key, value in rows:
        with laptop.open() as project, project.database.environment().committing() as raw:
            raw.delete(key)
        for command, right in zip(commands, expected, strict=True):
            done = laptop.run(*command, code=ANY)
            assert done.raw == right or (done.code == 1 and "is missing" in done.err), (command, value[:200])
            refused += done.code
        with laptop.open() as project, project.database.environment().committing() as raw:
            raw.put(key, value)
    assert refused >= len(rows)


def test_a_damaged_pointer_is_mended_by_the_line_in_the_message(laptop):
    pointer, expected = laptop.folder / "store.json", state_of(laptop)
    sound, dice = pointer.read_bytes(), random.Random(1)
    flipped = [bytearray(sound) for _ in sound]
    for at, text in enumerate(flipped):
        text[at] ^= 1 << dice.randrange(8)
    for text in (None, b"", sound[:20], bytes(len(sound)), *flipped):
        pointer.unlink() if text is None else pointer.write_bytes(text)
        said = laptop.run("decide", "T", "C", code=1).err
        if "format version" in said and "Upgrade" in said:  # It cannot be told from a later release's store.
            pointer.unlink()
            said = laptop.run("list", code=1).err
        assert f"make this line all that {pointer} holds" in said
        pointer.write_text(said.splitlines()[-1])
        assert pointer.read_bytes().strip() == sound.strip()
    assert state_of(laptop) == expected


def test_audit_gives_that_line_too(knowl):
    (knowl.folder / "store.json").unlink()
    assert "make this line" in knowl.run("audit", code=1).out


@pytest.mark.parametrize("name", ["db-*/lock.mdb", "db-*/commit.receipt", "write.lock"])
def test_damage_to_a_file_that_holds_no_memory_does_no_harm(laptop, name):
    expected, path = laptop.run(*EXPORT).raw, next(laptop.folder.glob(name))
    for text in (b"", b"\xff" * 10, random.Random(1).randbytes(70_000)):
        path.write_bytes(text)
        assert forked(laptop.root, *EXPORT).raw == expected
    assert forked(laptop.root, "decide", "T", "C").code == 0


SQLITE_READS = {
    "index.db": [("list", "--json"), ("query", "tide"), ("status", "--json")],
    "versions.db": [("blame", "leak", "--json"), ("log", "--item", "tide1", "--json")],
    "telemetry.db": [("query", "tide"), ("list", "--unread", "--json"), ("gc", "--json")],
    "vault.db": [("config", "set", "user.name", "laptop")],
    "guidance.db": [("config", "set", "user.name", "laptop")],
}


@pytest.mark.parametrize("name", SQLITE_READS)
def test_a_sqlite_file_that_is_emptied_or_cut_heals_itself(laptop, name):
    commands = SQLITE_READS[name][:1] if name == "telemetry.db" else SQLITE_READS[name]
    expected, size = [laptop.run(*command).raw for command in commands], (laptop.folder / name).stat().st_size
    for left in (0, 50, size // 2 + 1):
        os.truncate(laptop.folder / name, left)
        assert [laptop.run(*command).raw for command in commands] == expected
    if name == "telemetry.db":  # Counts cannot be worked out again.
        assert f"Delete {laptop.folder / name}" in laptop.run("doctor", code=1).out
        (laptop.folder / name).unlink()
    laptop.store("The next write")
    laptop.run("doctor")


@pytest.mark.parametrize("name", SQLITE_READS)
def test_a_flipped_bit_in_a_sqlite_file_shows_no_wrong_text_and_is_repaired(laptop, name, monkeypatch):
    """SQLite has no checksums, so an index may lose an item until then. The text comes from the log."""
    monkeypatch.delenv("KNOWL_DEBUG")
    commands, dice = SQLITE_READS[name], random.Random(name)
    expected, items = [laptop.run(*command).raw for command in commands], laptop.items()
    places = [at for at, byte in enumerate((laptop.folder / name).read_bytes()) if byte]
    for _ in range(FLIPS // 10):
        flip(laptop.folder / name, at := dice.choice(places), bit := dice.randrange(8))
        print(f"Bit {bit} of byte {at}")
        for command in commands:
            done = forked(laptop.root, *command)
            assert done.code == 0 or (done.code == 1 and "knowl doctor" in done.err), done.err
            if done.code == 0 and command[0] in ("list", "query"):
                assert all(item["content"] == items[item["id"]]["content"] for item in done.json)
        if name == "telemetry.db":  # Counts cannot be worked out again.
            (laptop.folder / name).unlink()
            laptop.run(*commands[0])
        else:
            done = forked(laptop.root, "doctor", "--repair")
            assert done.code == 0, done.out + done.err
            assert [laptop.run(*command).raw for command in commands] == expected


def test_a_repair_replaces_a_vault_catalogue_with_damaged_pages(laptop):
    path = laptop.folder / "vault.db"
    with closing(sqlite3.connect(path)) as sql:
        size = sql.execute("PRAGMA page_size").fetchone()[0]
        page = sql.execute("SELECT rootpage FROM sqlite_schema WHERE name = 'watermarks'").fetchone()[0]
    flip(path, (page - 1) * size + 7, 0)  # Its count of free bytes, which no query reads.
    assert is_damaged(path)
    laptop.run("doctor", "--repair")
    assert not is_damaged(path)
