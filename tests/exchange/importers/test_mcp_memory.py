import pytest

from knowlvcs.exchange.importers import mcp_memory
from knowlvcs.exchange.importers.interface import SourceFile
from tests.support import git

GRAPH = """{"type":"entity","name":"Pump","entityType":"device","observations":["Stalls at 4 valves","Is red"]}
{"type":"entity","name":"pump","entityType":"verb","observations":[]}
{"type":"relation","from":"Pump","to":"Tank","relationType":"draws from"}
{"type":"relation","from":"Ada","to":"Pump","relationType":"owns"}"""


@pytest.fixture
def graph(tmp_path):
    (path := tmp_path / "memory.json").write_text(GRAPH)
    return path


def test_each_name_is_a_fact_with_its_observations_and_relations(graph):
    drafts = mcp_memory.read([SourceFile(graph, graph.parent)]).drafts
    assert [(one.title, one.content, one.tags, one.line) for one in drafts] == [
        ("Pump", "- Stalls at 4 valves\n- Is red\n- Pump draws from Tank", ["device"], 1),
        ("pump", "pump", ["verb"], 2),
        ("Ada", "- Ada owns Pump", [], 4),
    ]
    assert len({one.id for one in drafts}) == 3
    assert {(one.category, one.is_private) for one in drafts} == {("fact", False)}


def test_a_file_from_outside_is_private_and_apart_from_the_teams(graph):
    inside, outside = SourceFile(graph, graph.parent), SourceFile(graph, graph.parent / "project")
    reading = mcp_memory.read([inside, outside])
    assert [one.is_private for one in reading.drafts] == [False] * 3 + [True] * 3
    assert len({one.id for one in reading.drafts}) == 6
    assert "private" in reading.notes[0]


def test_a_file_that_git_ignores_is_private(graph):
    git(graph.parent, "init")
    (graph.parent / ".gitignore").write_text("memory.json\n")
    assert {one.is_private for one in mcp_memory.read([SourceFile(graph, graph.parent)]).drafts} == {True}


def test_it_is_found_by_name_and_content(graph):
    (other := graph.with_name("memory.jsonl")).write_text('{"heap": 12}')
    assert mcp_memory.find(graph.parent, [graph, other]) == [graph]
