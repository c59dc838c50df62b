"""Input beyond a limit is refused by a process that has little memory and little time."""

import gzip
import os
import re
import resource
import subprocess
from pathlib import Path

import pytest
import zstandard

from fuzz.targets import HEADER, framed, with_manifest
from knowlvcs.exchange import input_file as source
from knowlvcs.exchange import repetition as reuse
from knowlvcs.exchange.jsonl import frame as jsonl_frame
from knowlvcs.exchange.remotes import git_objects, pack_remote
from knowlvcs.knowledge import fields, keys, skill
from knowlvcs.objects import codec, envelope, pack
from knowlvcs.objects.codec import compact
from knowlvcs.objects.envelope import seal
from knowlvcs.objects.tree import Trees
from tests.inputs import forging
from tests.inputs.forging import TIME, Forge, contents
from tests.support import KNOWL, item_record

MIB = 2**20
MEMORY, CPU_SECONDS = 768 * MIB, 15

LIMITS = {
    "A text field": [fields.MAX_TEXT],
    "A list field": [fields.MAX_LIST],
    "An id": [fields.MAX_ID_SIZE],
    "A tag, or the name of an unknown field": [
        fields.MAX_NAME - len(fields.TAG),
        fields.MAX_NAME - len(fields.EXTRA),
    ],
    "Nesting in a field": [codec.MAX_NESTING],
    "An object": [envelope.MAX_OBJECT_SIZE, envelope.MAX_LINKS],
    "A skill": [skill.MAX_SKILL_SIZE, skill.MAX_FILES],
    "A skill's file": [skill.MAX_FILE_SIZE],
    "A skill file's path": [skill.MAX_PATH_SIZE, skill.MAX_PATH_DEPTH],
    "A JSONL record": [source.MAX_LINE_SIZE, jsonl_frame.MAX_LINE_VALUES],
    "A bundle, or a git remote": [pack.MAX_PACK_SIZE],
    "A bundle's header": [pack.MAX_HEADER_SIZE],
    "Expansion of a pack or a gzip file": [pack.FREE_EXPANSION, pack.MAX_EXPANSION],
    "Expansion of all the packs in a download": [pack_remote.FREE_DOWNLOAD_EXPANSION, pack.MAX_EXPANSION],
    "A git object": [git_objects.MAX_FILE_SIZE],
    "Expansion of git's own objects": [
        git_objects.allowance_for(0),
        git_objects.allowance_for(1) - git_objects.allowance_for(0),
    ],
    "Repetition": [reuse.FREE_REUSE, reuse.MAX_REUSE],
}


def test_the_documented_limits_are_the_real_ones():
    page = (Path(__file__).parents[2] / "docs" / "limits.md").read_text(encoding="utf-8")
    rows = re.findall(r"^\| (.+?) \| (.+?) \|", page.split("\n## Limits")[1].split("\n## ")[0], re.MULTILINE)[
        1:
    ]
    units = {"": 1, " MiB": MIB, " GiB": 2**30}
    assert {
        name: [
            int(digits.replace(",", "")) * units[unit]
            for digits, unit in re.findall(r"(\d[\d,]*)( [MG]iB)?", limit)
        ]
        for name, limit in rows
    } == LIMITS


def capped(knowl, *arguments):
    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (MEMORY, MEMORY))
        resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS))

    # Each thread's own heap would reserve address space that it never uses.
    environment = os.environ | {"MALLOC_ARENA_MAX": "1"}
    command = [*KNOWL, *map(str, arguments)]
    return subprocess.run(
        command, cwd=knowl.root, env=environment, preexec_fn=cap, capture_output=True, text=True
    )


def refused(knowl, *arguments):
    before = contents(knowl)
    done = capped(knowl, *arguments)
    assert done.returncode == 1 and len(done.stderr) < 500, done.stderr[-2000:]
    assert contents(knowl) == before
    return done.stderr


@pytest.fixture
def laptop(machine):
    made = machine("disk/laptop")
    made.store("Mine")
    return made


def export(*records):
    return with_manifest(b"\n".join([HEADER, *(r if type(r) is bytes else compact(r) for r in records)]))


def nested(depth):
    return compact(item_record("a", steps="X")).replace(b'"X"', b"[" * depth + b"1" + b"]" * depth)


def skill_record(*sizes):
    files = [{"path": str(number), "content": "." * size} for number, size in enumerate(sizes)]
    return {"type": "skill_package", "name": "s", "files": files}


def gzipped(start, piece, times):
    return gzip.compress(start) + gzip.compress(piece) * times


def zeros_pack(count, size, tip=bytes(32), prerequisites=(), padding=0):
    raw = seal(keys.BLOB, (), bytes(size))
    stream = zstandard.compress(len(raw).to_bytes(4) + raw) * count + zstandard.compress(bytes(4))
    header = {"format": 1, "features": [], "codec": "zstd", "tips": {"refs/heads/main": tip.hex()}}
    return framed(
        compact(header | {"prerequisites": [oid.hex() for oid in prerequisites]}), stream + bytes(padding)
    )


def one_evidence_for_every_item():
    evidence = {"id": "e", "type": "file", "locator": "a", "observedAt": TIME, "excerpt": "." * 10**6}
    records = [{"type": "evidence", "evidence": evidence}]
    for name in map(str, range(30_000)):
        link = {"knowledgeItemId": name, "evidenceId": "e", "relationship": "supports"}
        records += [item_record(name), {"type": "knowledge_evidence", "link": link}]
    return export(*records)


def forged(entries):
    forge = Forge()
    return forge.commit(forge.tree(entries(forge))).bundle()


def under_many_keys(prefix, record):
    return dict.fromkeys((f"{prefix}{number}" for number in range(20_000)), record)


BEYOND = {
    "field": (lambda: export(item_record("a", content="." * (fields.MAX_TEXT + 1))), "content is longer"),
    "list": (lambda: export(item_record("a", tags=["t"] * (fields.MAX_LIST + 1))), "tags must be a list"),
    "id": (lambda: export(item_record("a" * (fields.MAX_ID_SIZE + 1))), "id must be"),
    "nesting": (lambda: export(nested(codec.MAX_NESTING + 1)), "steps cannot be stored: it nests"),
    "nesting past the stack": (lambda: export(nested(200_000)), "nests too deeply"),
    "record": (lambda: export(item_record("a", **{f"x{n}": "." * 999_000 for n in range(17)})), "16 MiB"),
    "skill file": (lambda: export(skill_record(skill.MAX_FILE_SIZE + 1)), "each file 10 MiB"),
    "skill": (lambda: export(skill_record(*[skill.MAX_FILE_SIZE] * 5, 1)), "may hold 50 MiB"),
    "skill files": (lambda: export(skill_record(*[1] * (skill.MAX_FILES + 1))), "2,000 files"),
    "values in a field": (
        lambda: export(
            compact(item_record("a", steps="X")).replace(b'"X"', b"[" + b"[]," * 15 * MIB + b"1]")
        ),
        "over 1,000,000 values",
    ),
    "gzip": (lambda: gzipped(HEADER, b"\n" + b" " * MIB, 4000), "gzip file expands"),
    "object": (lambda: zeros_pack(1, envelope.MAX_OBJECT_SIZE), "object of over 16 MiB"),
    "pack": (lambda: zeros_pack(100_000, MIB), "expands to over 100 times"),
    "gzip around a pack": (lambda: gzip.compress(zeros_pack(5000, MIB, padding=55 * MIB)), "gunzip it"),
    "one text under many keys": (
        lambda: forged(lambda forge: under_many_keys("item/", forge.item("." * 10**6))),
        "repeats its parts",
    ),
    "one skill under many names": (
        lambda: forged(lambda forge: under_many_keys("skill/", forge.skill("a", bytes(10 * MIB)))),
        "repeats its parts",
    ),
    "one text in many assertions": (
        lambda: forged(
            lambda forge: {"item/a": forge.item(assertions=forge.assertions(30_000, bytes(15 * MIB)))}
        ),
        "repeats its parts",
    ),
    "one evidence for many items": (one_evidence_for_every_item, "repeats the file's evidence"),
}


@pytest.mark.parametrize("name", BEYOND)
def test_a_file_beyond_a_limit_is_refused_under_the_caps(laptop, tmp_path, name):
    make, said = BEYOND[name]
    (path := tmp_path / "in").write_bytes(make())
    assert said in refused(laptop, "import", path)
    path.unlink()


@pytest.mark.parametrize(
    ("command", "start", "said"),
    [
        (["import"], b"{}", "line of over 128 MiB"),
        (["import"], pack.MAGIC, "larger than 4 GiB"),
        (["bundle", "verify"], b"{}", "does not start as"),
    ],
)
def test_a_huge_file_is_not_read_through(laptop, tmp_path, command, start, said):
    (path := tmp_path / "in").write_bytes(start)
    os.truncate(path, pack.MAX_PACK_SIZE + 1)
    assert said in refused(laptop, *command, path)
    path.unlink()


def test_many_packs_that_are_each_within_the_limit_are_refused_together(laptop, tmp_path):
    tips = [number.to_bytes(32) for number in range(1, 1001)]
    packs = [(zeros_pack(60, MIB, tip, tips[at - 1 : at] if at else ()), tip) for at, tip in enumerate(tips)]
    assert "expands to over 100 times" in refused(
        laptop, "pull", forging.git_remote(tmp_path / "in.git", packs)
    )


def test_a_later_bundle_cannot_repeat_what_an_earlier_one_brought(laptop, tmp_path):
    forge = Forge()
    forge.commit(forge.tree({"item/a": (record := forge.item("." * 10**6))}))
    laptop.run("import", "-", stdin=forge.bundle())
    first, sent = forge.tip, list(forge.raw)
    forge.commit(Trees(forge).update(forge.get(first).links[0], under_many_keys("item/", record)))
    for oid in sent:
        del forge.raw[oid]
    (path := tmp_path / "in").write_bytes(forge.bundle([first]))
    assert "repeats its parts" in refused(laptop, "import", path)


def test_a_large_object_is_read_once_however_many_others_link_to_it(laptop, tmp_path):
    forge = Forge()
    forge.commit(tree := forge.tree({"item/a": forge.item()}), author="." * 10 * MIB)
    blob = forge.put(keys.BLOB, (), bytes(10 * MIB))
    for number in range(30_000):
        forge.put(keys.SKILL, [blob], compact([[str(number), "644"]]))
        body = {"generation": 2, "operation": str(number), "time": TIME}
        forge.put(envelope.COMMIT, [tree, forge.tip], codec.canonical(body))
    (path := tmp_path / "in").write_bytes(forge.bundle())
    assert capped(laptop, "bundle", "verify", path).returncode == 0


def test_lines_that_stand_apart_from_their_item_cost_no_more(laptop, tmp_path):
    given = {"knowledgeItemId": "a", "content": "C", "validFrom": TIME, "recordedAt": TIME}
    records = [{"type": "assertion", "assertion": {"id": str(n), **given}} for n in range(10_000)]
    for n in range(10_000):
        deleted_at = f"{2100 + n // 10}-01-01T00:00:0{n % 10}.000Z"
        records.append({"type": "tombstone", "tombstone": {"id": "b", "deletedAt": deleted_at}})
    records += [item_record("a"), item_record("b", extra="." * 900_000)]
    (path := tmp_path / "in").write_bytes(export(*records))
    assert capped(laptop, "import", path).returncode == 0
    exported = laptop.exported()
    assert {str(n) for n in range(10_000)} <= {assertion["id"] for assertion in exported["assertion"]}
    assert [tombstone["deletedAt"] for tombstone in exported["tombstone"]] == [deleted_at]


def test_what_is_just_within_the_limits_travels(laptop, machine, tmp_path):
    item = item_record(
        "a" * fields.MAX_ID_SIZE, content="," * fields.MAX_TEXT, alternatives=["t"] * fields.MAX_LIST
    )
    (path := tmp_path / "in").write_bytes(
        export(item, nested(codec.MAX_NESTING), skill_record(skill.MAX_FILE_SIZE))
    )
    assert capped(laptop, "import", path).returncode == 0
    desk = machine("desk")
    assert capped(desk, "pull", laptop.root).returncode == 0
    assert desk.head() == laptop.head() and len(desk.items()) == 3


def test_unknown_types_cannot_flood_the_terminal(knowl):
    said = knowl.run("import", "-", stdin=export(*({"type": f"t{n}"} for n in range(500)))).err
    assert len(said.splitlines()) == 11 and "490 more" in said
