import gzip

import pytest
from msgspec import structs

from knowlvcs.errors import InvalidInputError
from knowlvcs.exchange.importers import beads, engram, knowl_db, mcp_memory
from knowlvcs.exchange.importers.interface import SourceFile
from tests.support import EXPORTS, RICH

SAMPLES = {
    beads: '{"_type":"memory","key":"a","value":"Café\u2028果樹園"}\n{"id":"b","title":"B","issue_type":"decision"}\n',
    engram: '{"sessions":null,\n"observations":[{"title":"A","content":"Café\u2028果樹園"}]}\n',
    mcp_memory: '{"type":"entity","name":"A","entityType":"b","observations":["Café\u2028果樹園"]}\n',
}
SAVED = {
    "bom": lambda text: text.encode("utf-8-sig"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "utf-16": lambda text: text.encode("utf-16"),
    "utf-16-be": lambda text: text.encode("utf-16-be"),
    "blank lines": lambda text: f"\n{text}".replace("\n", "\n \n").encode(),
    "no final newline": lambda text: text.rstrip().encode(),
}


@pytest.fixture
def saved(tmp_path):
    def save(data):
        (path := tmp_path / "file").write_bytes(data)
        return SourceFile(path, tmp_path)

    return save


def claimants(file):
    return [importer for importer in (beads, engram, knowl_db, mcp_memory) if importer.claims(file)]


@pytest.mark.parametrize("way", SAVED)
@pytest.mark.parametrize("importer", SAMPLES, ids=lambda importer: importer.NAME)
def test_a_file_reads_the_same_however_it_was_saved(saved, importer, way):
    def read(data):
        file = saved(data)
        assert claimants(file) == [importer]
        return [structs.replace(draft, file=None, line=0) for draft in importer.read([file]).drafts]

    drafts = read(SAVED[way](SAMPLES[importer]))
    assert drafts == read(SAMPLES[importer].encode())
    assert drafts[0].content.endswith("Café\u2028果樹園")


def test_other_files_are_not_claimed(saved):
    bundle = (EXPORTS.parent / "format-1" / "bundle.knowl").read_bytes()
    texts = (
        b"",
        b"{",
        b"\xff\xfe\x00",
        b"\x1f\x8bxyz",
        b'{"version":"1"}',
        b"# Notes\n" + SAMPLES[beads].encode(),
    )
    for data in (RICH.read_bytes(), gzip.compress(RICH.read_bytes()), bundle, *texts):
        assert claimants(saved(data)) == []


@pytest.mark.parametrize(
    ("line", "fault"),
    [
        (b'{"type":"entity"', "not valid JSON"),
        (b"[]", "not a JSON object"),
        (b"<<<<<<< HEAD", "merge marker"),
        (b'{"type":"entity","name":"Caf\xe9"}', "not UTF-8"),
        (b'{"type":"entity"}', "not a valid entity.*name"),
        (b'{"type":"note"}', "neither"),
    ],
)
def test_a_bad_line_is_named(saved, line, fault):
    with pytest.raises(InvalidInputError, match=f"file, line 3: .*{fault}"):
        mcp_memory.read([saved(SAMPLES[mcp_memory].encode() + b"\n" + line)])
