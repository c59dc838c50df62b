import json
import os
import random
import subprocess
import sys
from contextlib import contextmanager

import pytest

from knowlvcs.errors import DamagedError, InvalidInputError, UnsupportedFormatError
from knowlvcs.objects.db import environment
from knowlvcs.objects.db.database import Database
from knowlvcs.objects.db.generations import POINTER_FILE
from knowlvcs.objects.db.receipt import RECEIPT_FILE
from knowlvcs.objects.envelope import MAX_OBJECT_SIZE, id_of

KIND = 24
PRELUDE = """
import os, sys
from pathlib import Path
from knowlvcs.objects.db import environment
from knowlvcs.objects.db.database import Database
environment.HEADROOM = 2**16
database = Database(Path(sys.argv[1]))
def pause():
    print("paused", flush=True)
    input()
"""


@pytest.fixture(autouse=True)
def small_map(monkeypatch):
    """So that a few megabytes outgrow it."""
    monkeypatch.setattr(environment, "HEADROOM", 2**16)


@contextmanager
def paused_process(database, script):
    """Another process, run as far as its `pause()`."""
    command = [sys.executable, "-c", PRELUDE + script, database.folder]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout.readline() == "paused\n"
            yield process
        finally:
            process.kill()


def put(database, body):
    with database.write() as txn:
        return txn.put(KIND, (), body)


def value(database, key):
    with database.read() as txn:
        return txn.value(key)


def change_row(database, key, change):
    with database.environment().begin(write=True) as raw:
        raw.put(key, change(raw.get(key)))


def test_a_finished_write_survives_a_kill_and_an_unfinished_one_leaves_nothing(database):
    script = """
with database.write() as txn:
    txn.set_value(b"Kdone", b"yes")
with database.write() as txn:
    txn.set_value(b"Khalf", b"yes")
    pause()
"""
    with paused_process(database, script):
        pass
    assert (value(database, b"Kdone"), value(database, b"Khalf")) == (b"yes", None)
    assert put(database, b"The lock died with its holder.")
    assert database.environment().lmdb.flags()["sync"]


def test_a_write_that_fails_keeps_nothing(database):
    with pytest.raises(ZeroDivisionError), database.write() as txn:
        oid = txn.put(KIND, (), b"body")
        raise ZeroDivisionError
    with database.read() as txn:
        assert not txn.has(oid)


def test_a_reader_opens_and_reads_while_a_writer_holds_both_locks(database):
    script = """
with database.write() as txn:
    txn.set_value(b"K", b"old")
with database.write_lock(), database.environment().begin(write=True) as raw:
    raw.put(b"K", b"new")
    pause()
"""
    reader = "with database.read() as txn: print(txn.value(b'K').decode())"
    with paused_process(database, script):
        command = [sys.executable, "-c", PRELUDE + reader, database.folder]
        assert subprocess.run(command, capture_output=True, text=True, timeout=120).stdout == "old\n"


def test_the_map_grows_by_itself_and_under_another_process_that_is_reading(database):
    script = """
with database.read() as txn:
    pause()
    print(len(list(txn.object_ids())))
with database.read() as txn:
    print(sum(len(txn.get(oid).body) for oid in txn.object_ids()))
"""
    with paused_process(database, script) as reader:
        first_size = database.environment().lmdb.info()["map_size"]
        for number in range(6):
            put(database, random.Random(number).randbytes(2**20))
        assert database.file_size() > first_size
        assert reader.communicate("\n", timeout=120)[0].split() == ["0", str(6 * 2**20)]


def test_writers_in_several_processes_lose_no_update(database):
    script = """
pause()
for _ in range(20):
    with database.write() as txn:
        txn.set_value(b"K", (txn.value(b"K") or b"") + b".")
"""
    with paused_process(database, script) as one, paused_process(database, script) as other:
        for process in (one, other):
            print(file=process.stdin, flush=True)
        assert [one.wait(120), other.wait(120)] == [0, 0]
    assert value(database, b"K") == b"." * 40


def test_every_file_is_the_owners_alone(tmp_path):
    umask = os.umask(0)
    try:
        database = Database(tmp_path / "open")
        database.create(lambda txn: None)
        put(database, b"body")
        database.close()
    finally:
        os.umask(umask)
    paths = [database.folder, *database.folder.rglob("*")]
    assert "data.mdb" in {path.name for path in paths}
    assert [path for path in paths if path.stat().st_mode & 0o077] == []


@pytest.mark.parametrize("body", [b"short", b"long enough to compress " * 100], ids=["plain", "zstd"])
@pytest.mark.parametrize(
    "damage",
    [
        lambda row: row[:-1] + bytes([row[-1] ^ 1]),
        lambda row: row[:-1],
        lambda row: row + b"!",
        lambda row: b"\x07" + row[1:],
        lambda row: b"",
    ],
)
def test_a_damaged_object_is_named_and_writing_it_again_mends_it(database, body, damage):
    oid = put(database, body)
    change_row(database, b"o" + oid, damage)
    with pytest.raises(DamagedError, match=f"{oid.hex()[:12]} is damaged"), database.read() as txn:
        txn.get(oid)
    put(database, body)
    with database.read() as txn:
        assert txn.get(oid).body == body


def test_a_missing_object_is_named(database):
    with pytest.raises(DamagedError, match="is missing"), database.read() as txn:
        txn.get(id_of(b"absent"))


def test_a_damaged_value_fails_its_checksum(database):
    with database.write() as txn:
        txn.set_value(b"K", b"value")
    change_row(database, b"K", lambda row: b"V" + row[1:])
    with pytest.raises(DamagedError, match="checksum"):
        value(database, b"K")


def test_text_rests_compressed(database):
    oid = put(database, b"The tide feed refreshes. " * 400)
    with database.read() as txn:
        assert len(dict(txn.stored(b"o"))[b"o" + oid]) < 200


def test_an_object_too_large_for_a_pack_is_refused(database):
    with pytest.raises(InvalidInputError, match="16 MiB"):
        put(database, bytes(MAX_OBJECT_SIZE))


@pytest.mark.parametrize(
    ("change", "named"), [({"format": 2}, "version 2"), ({"features": ["encryption"]}, "encryption")]
)
def test_a_later_format_stops_even_a_process_that_has_the_store_open(database, change, named):
    put(database, b"before")
    pointer = database.folder / POINTER_FILE
    pointer.write_text(json.dumps(json.loads(pointer.read_bytes()) | change))
    with pytest.raises(UnsupportedFormatError, match=named):
        put(database, b"after")


@pytest.mark.parametrize(("size", "fault"), [(0, "empty"), (9_000, "cut short")])
def test_a_truncated_file_is_reported_and_not_mapped(database, size, fault):
    put(database, random.Random(1).randbytes(200_000))
    database.close()
    os.truncate(database.generation_folder() / "data.mdb", size)
    with pytest.raises(DamagedError, match=fault):
        value(database, b"K")


def test_a_process_that_has_the_store_open_follows_a_rewrite(database):
    script = """
with database.write() as txn:
    txn.set_value(b"Kbefore", b"1")
    txn.set_value(b"Xdropped", b"words to destroy")
pause()
with database.write() as txn:
    txn.set_value(b"Kafter", b"2")
"""
    with paused_process(database, script) as writer:
        database.rewrite(lambda txn: txn.stored(b"K"))
        writer.communicate("\n", timeout=120)
    with database.read() as txn:
        assert dict(txn.values(b"")) == {b"Kbefore": b"1", b"Kafter": b"2"}
    assert not any(b"words to destroy" in path.read_bytes() for path in database.folder.glob("*/data.mdb"))


@pytest.mark.skipif(not hasattr(os, "posix_fallocate"), reason="the file cannot be safely extended")
def test_a_file_cut_inside_a_large_object_is_damage_and_no_crash(database):
    oid = put(database, random.Random(1).randbytes(200_000))
    database.close()
    os.truncate(database.generation_folder() / "data.mdb", 100_000)
    (database.generation_folder() / RECEIPT_FILE).unlink()
    script = f"with database.read() as txn: txn.raw({oid!r})"
    done = subprocess.run([sys.executable, "-c", PRELUDE + script, database.folder], capture_output=True)
    assert done.returncode == 1 and b"is damaged" in done.stderr


def test_a_write_that_would_copy_many_pages_moves_to_a_new_file(database, monkeypatch):
    page, chance, bodies = database.environment().lmdb.stat()["psize"], random.Random(1), {}
    monkeypatch.setattr(environment, "COPIED_SIZE", 20 * page)

    def moves(rows, size=10):
        before = database.generation_folder()
        with database.write() as txn:
            for _ in range(rows):
                body = chance.randbytes(size)
                bodies[txn.put(KIND, (), body)] = body
        return database.generation_folder() != before

    assert not moves(200, page // 5)  # An empty file has no pages to copy.
    assert (moves(20), moves(21)) == (False, True)
    assert moves(2000, page // 5)
    assert (moves(21), moves(200)) == (False, True)  # A larger file is worth more copying.
    with database.read() as txn:
        assert {oid: txn.get(oid).body for oid in bodies} == bodies
