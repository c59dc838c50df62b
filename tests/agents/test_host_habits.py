"""Hosts and models send arguments in their own ways, and some cannot read a result that is an array."""

import json

import pytest

from knowlvcs.agents.mcp.replies import Reply
from knowlvcs.agents.mcp.toolbox import TOOLS
from tests.agents.calls import Tools, connected
from tests.support import item_record, write_export

SAMPLES = {"integer": 200, "number": 0.5, "boolean": True, "array": ["deck"], "object": {"env": "test"}}
CLEARABLE = ("reasoning", "source", "sourceCommit")


def sample(schema):
    return SAMPLES.get(schema["type"]) or schema.get("enum", ["3"])[0]


def samples(tool):
    return {name: sample(schema) for name, schema in tool.schema()["properties"].items()}


@pytest.mark.parametrize("tool", TOOLS.values(), ids=TOOLS)
def test_every_argument_means_the_same_inside_a_string(tool):
    typed = samples(tool)
    spelled = {name: value if isinstance(value, str) else json.dumps(value) for name, value in typed.items()}
    assert tool.bind(spelled) == tool.bind(typed)


@pytest.mark.parametrize("blank", ["", " \n"])
@pytest.mark.parametrize("tool", TOOLS.values(), ids=TOOLS)
def test_every_blank_optional_argument_is_left_out(tool, blank):
    required = {
        name: value for name, value in samples(tool).items() if name in tool.schema().get("required", ())
    }
    blanks = {name: blank for name in samples(tool) if name not in CLEARABLE}
    assert tool.bind(blanks | required) == tool.bind(required)


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ({"confidence": "90"}, "confidence is wrong"),
        ({"confidence": "NaN"}, "confidence is wrong"),
        ({"confidence": "high"}, "expected a number"),
        ({"local": "1"}, "expected a boolean"),
        ({"tags": "[1]"}, "tags[0]"),
        ({"tags": "[" * 100_000}, "expected an array"),
        ({"conflictKey": "k", "conflictScope": "[]"}, "expected an object"),
        ({"conflictKey": "k", "conflictScope": '{"n": 1e999}'}, "not finite"),
        ({"title": ""}, "title must not be empty"),
        ({"category": ""}, "category must be one of"),
    ],
)
def test_a_wrong_value_in_a_string_is_still_refused(knowl, arguments, said):
    assert said in Tools(knowl).refuse(
        "store", **{"category": "fact", "title": "T", "content": "C"} | arguments
    )


def test_a_real_client_can_send_only_strings_and_blanks(knowl):
    with connected(knowl) as tools:
        given = {
            "tags": '["deck"]',
            "confidence": "0.8",
            "conflictKey": "k",
            "conflictScope": '{"env": "test"}',
        }
        given |= {"local": "False", "provenance": "", "steps": "null"} | dict.fromkeys(CLEARABLE, "true")
        item = tools.store("3", '["text"]', **given)
        (found,) = tools.json("query", id=item, category="", status="", asOf="", namespace="", limit="3")
        assert (found["title"], found["content"], found["reasoning"]) == ("3", '["text"]', "true")
        assert (found["tags"], found["confidence"], found["conflictScope"]) == (
            ["deck"],
            0.8,
            {"env": "test"},
        )
        assert not found.get("local")

        assert "Nothing was given" in tools.refuse("update", id=item, title="", status="", tags="")
        tools.json("update", **dict.fromkeys(samples(TOOLS["knowl_update"]), "") | {"id": item})
        (after,) = tools.json("query", id=item)
        assert after.keys().isdisjoint(CLEARABLE)
        assert all(
            after[name] == found[name] for name in ("title", "content", "status", "tags", "confidence")
        )


@pytest.mark.parametrize("mode", ["legacy", "auto"])
def test_an_array_also_comes_as_an_object_with_its_notes(knowl, tmp_path, mode):
    knowl.run(
        "import", write_export(tmp_path / "in.jsonl", [item_record("odd", "Odd", "lone \ud83d nul \0")])
    )
    item = knowl.store("Fare")
    with connected(knowl, mode) as tools:

        def ask(tool, **arguments):
            result = tools.ask("call_tool", f"knowl_{tool}", arguments)
            return [block.text for block in result.content], result.structured_content

        lists = [(tool, {}) for tool in ("conflicts", "skill_list", "diff", "log")]
        lists += [
            ("query", {"id": item}),
            ("timeline", {"itemId": item}),
            ("evidence_list", {"itemId": item}),
        ]
        for tool, arguments in lists:
            (text,), structured = ask(tool, **arguments)
            assert text.startswith("[") and structured == {"items": json.loads(text)}
        (text, note), structured = ask("query", limit=1)
        assert structured == {"items": json.loads(text), "notes": [note]} and note.startswith("Cut:")
        assert ask("query", id="odd")[1]["items"][0]["content"] == "lone \ufffd nul \0"
        assert [ask(tool)[1] for tool in ("state", "gc_preview", "timeline")] == [None] * 3


def test_warnings_are_in_the_object_too():
    notes = ["Cut: there are more.", "Warning: The vault is not writable."]
    assert Reply("[1]", notes).structured() == {"items": [1], "notes": notes}
