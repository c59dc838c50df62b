import re
import unicodedata
from urllib.parse import unquote

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from knowlvcs.knowledge.skill import check_paths
from knowlvcs.projections.files.markdown import code, literal, one_line, prose, yaml_text
from knowlvcs.projections.files.vault_names import page_path
from tests.projections.checkouts import Site, files_in
from tests.support import RICH, item_record

MARKDOWN = MarkdownIt("commonmark").enable(["table", "strikethrough"])
ANY_TEXT = st.text(st.characters(exclude_categories=()), min_size=1)
PIECES = [
    *(
        "`",
        "``",
        "```",
        "~~~",
        "\\",
        "\n",
        "\n\n",
        "\r",
        " ",
        "    ",
        "\t",
        "- ",
        "> ",
        "1. ",
        "|",
        "\n-|-\n",
        "#",
    ),
    *(
        "<b>",
        "<!--",
        "<script>",
        "`<b>`",
        "[",
        "]",
        "(x)",
        "](",
        "![a](https://x.example)",
        "[a]: x",
        "[[a]]",
        "!",
    ),
    *(
        "*",
        "_",
        "a",
        "&amp;",
        "---",
        '"',
        "\0",
        "\u2028",
        "\xa0",
        "https://x.example",
        "[a](https://x.example)",
    ),
]
TRICKY = st.lists(st.sampled_from(PIECES), min_size=1, max_size=14).map("".join)
thorough = settings(max_examples=settings.default.max_examples * 10)


def tokens(text):
    return [token for block in MARKDOWN.parse(text) for token in (block, *(block.children or ()))]


@thorough
@given(ANY_TEXT | TRICKY)
def test_any_text_survives_front_matter(text):
    expected = re.sub("[\ud800-\udfff]", "\ufffd", text)
    for loader in (yaml.SafeLoader, getattr(yaml, "CSafeLoader", yaml.SafeLoader)):
        assert yaml.load(f"title: {yaml_text(text)}\n".encode(), loader) == {"title": expected}


@thorough
@given((ANY_TEXT | TRICKY).filter(str.strip))
def test_a_title_shows_as_typed_and_stays_inside_its_link(title):
    opening, *inside, closing = MARKDOWN.parseInline(f"[{literal(title)}](page.md)")[0].children
    assert (opening.attrs, closing.type) == ({"href": "page.md"}, "link_close")
    assert {token.type for token in inside} <= {"text", "text_special"}
    assert "".join(token.content for token in inside) == one_line(title)
    assert [token.type for token in MARKDOWN.parseInline(code(title))[0].children] == ["code_inline"]


@thorough
@given(TRICKY)
def test_content_holds_no_html_or_image_and_leaves_the_next_section_alone(content):
    found = tokens(f"{prose(content)}\n\n## Next")
    assert not {token.type for token in found} & {"html_block", "html_inline", "image"}
    assert {token.attrs["href"] for token in found if token.type == "link_open"} <= {"https://x.example"}
    assert [(token.type, token.level) for token in found[-4:-2]] == [("heading_open", 0), ("inline", 1)]
    assert found[-2].content == "Next"


def test_ordinary_markdown_is_kept():
    text = "Use **`List<T>`** if a < b; see [the docs](https://x.example/a).\n\n- one\n\n```html\n<b>\n```"
    assert prose(text) == text


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("```dataviewjs\nrun()", "```\nrun()\n```"),
        ("%% hidden", "%\\% hidden"),
        ("https://x.example/`a b` `<b>`", "https://x.example/\\`a b\\` `<b>`"),
    ],
)
def test_what_only_obsidian_or_a_git_host_acts_on_is_disarmed(text, expected):
    assert prose(text) == expected


@thorough
@given(
    st.dictionaries(
        ANY_TEXT | st.sampled_from(["a" * 16, "A" * 16, "..", "é", "e\u0301"]), ANY_TEXT | st.just("CON")
    )
)
def test_names_are_distinct_and_legal_on_any_disk(titles):
    paths = [page_path("fact", title * 9, item_id) for item_id, title in titles.items()]
    check_paths(paths)
    assert all(path.count("/") == 1 and len(path.encode()) < 170 for path in paths)
    assert all(unicodedata.is_normalized("NFC", path) for path in paths)


@pytest.mark.parametrize(
    ("title", "name"),
    [("Don't use ../C++: ever?", "dont-use-c-ever"), ("🚢", "item"), ("word " * 20, "-".join(["word"] * 12))],
)
def test_names_are_readable(title, name):
    assert page_path("goal", title, "0" * 16) == f"goal/{name}-{'0' * 16}.md"


def test_every_page_parses_and_is_reached_by_links_that_work(tmp_path):
    odd = '---\nstatus: x\n"<b>[a](b)]]'
    with Site(tmp_path / "project", vault="notes") as site:
        site.load(RICH)
        texts = {"tags": [odd], "alternatives": [odd, "```"], "affectedPaths": [odd, "../x", "a (b).py"]}
        site.load(
            [
                item_record(odd, odd, odd, reasoning=odd, confidence=1e-05, steps=[odd, {"a": odd}], **texts),
                item_record("../x", "null", status="superseded", supersededById=odd),
            ]
        )
        with site.project.read() as views:
            items = {item.id: item for item in views.shared.state.items()}
    pages, reached = files_in(site.vault), {"README.md"}
    for name, data in pages.items():
        body = data.decode()
        if body.startswith("---\n"):
            front, _, body = body[4:].partition("\n---\n")
            fields = yaml.safe_load(front)
            item = items.pop(fields["id"])
            assert (fields["title"], fields["status"], fields["confidence"]) == (
                item.title,
                item.status,
                item.confidence,
            )
        found = tokens(body)
        assert [token.content[:15] for token in found if "html" in token.type] == ["<!-- knowl page"]
        for link in (unquote(token.attrs["href"]) for token in found if token.type == "link_open"):
            if not link.startswith(("../../", "http")):
                reached.add(
                    (site.vault / name).parent.joinpath(link).resolve().relative_to(site.vault).as_posix()
                )
    assert not items and reached == pages.keys()
