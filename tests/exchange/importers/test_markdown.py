import random
import re

import pytest

from knowlvcs.errors import InvalidInputError
from knowlvcs.exchange.importers import adr, auto_memory, instructions, markdown
from knowlvcs.exchange.importers.parsing.sections import Document
from tests.exchange.importers.pages import found, read, texts, values, write

PAGE = "Read me first.\n\n# Farm\n\n## Pumps\n\nPrime *it*.\n\n```sh\n# no heading\n```\n\n## Never run one dry\n"


def test_an_item_a_section(tmp_path):
    reading = read(markdown, tmp_path, {"notes.md": PAGE})
    assert texts(reading) == [
        ("notes.md", "Read me first."),
        ("Pumps", "Prime *it*.\n\n```sh\n# no heading\n```"),
        ("Never run one dry", "Never run one dry"),
    ]
    assert [(draft.line, draft.reasoning) for draft in reading.drafts[:2]] == [
        (1, None),
        (5, "Part of: Farm"),
    ]
    assert found(markdown, tmp_path) == []


def test_ids_are_of_the_path_the_headings_and_the_repeat(tmp_path):
    def ids(text, name="a.md"):
        return [draft.id for draft in read(markdown, tmp_path, {name: text}).drafts]

    first = ids("# A\n## X\n1\n## X\n2\n# B\n## X\n3\n")
    assert len(set(first)) == 3
    assert ids("New.\n# A\n## X\n4\n## X\n5\n# B\n## X\n6\n")[1:] == first
    assert ids("# A\n## X\n1\n", "b.md")[0] not in first


@pytest.mark.parametrize(
    "saved",
    [
        PAGE.encode("utf-8-sig"),
        PAGE.replace("\n", "\r\n").encode("utf-16"),
        PAGE.replace("\n", "\r").rstrip(),
        PAGE.replace("# Farm", "Farm\n====").replace("## Pumps", "**Pumps** <!-- and hoses -->\n---"),
        "\n---\nlayout: page\n---\n" + PAGE.replace("# Farm\n", "# Farm\n<!-- toc -->\n"),
    ],
)
def test_other_ways_of_saving_give_the_same_items(tmp_path, saved):
    clean, other = (read(markdown, tmp_path, {"a.md": text}).drafts for text in (PAGE, saved))
    assert list(map(values, other)) == list(map(values, clean))


def test_front_matter_gives_a_title_tags_and_a_date(tmp_path):
    front = (
        'title: "Frost: \\"a\\" plan"\ntags: [a, b]\ndate: 2024-01-31\ndescription: >\n  When: cold\n  nights'
    )
    text = f"---\n{front}\n---\nCover."
    (draft,) = read(markdown, tmp_path, {"a.md": text}).drafts
    assert (draft.title, draft.tags, draft.reasoning) == ('Frost: "a" plan', ["a", "b"], "When: cold nights")
    assert draft.created_at == "2024-01-31T00:00:00.000Z"


def test_text_between_two_rules_is_not_front_matter(tmp_path):
    text = "---\n\nJust words.\n\n---\n\nMore."
    assert texts(read(markdown, tmp_path, {"a.md": text})) == [("a.md", text)]


def test_an_empty_file_is_named(tmp_path):
    reading = read(markdown, tmp_path, {"a.md": " \n"})
    assert (reading.drafts, reading.notes) == ([], ["a.md is empty, and was left out."])


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"# A\ncaf\xe9", "line 2: it is not UTF-8"),
        (b"# A\n\n\0\1", "line 3: it is not text"),
        (b"---\ntitle: A\n\n# A\n", "line 1: its front matter never ends"),
    ],
)
def test_a_file_that_cannot_be_read_is_named_with_its_line(tmp_path, data, message):
    with pytest.raises(InvalidInputError, match=f"a.md, {message}"):
        read(markdown, tmp_path, {"a.md": data})


HEADINGS = [
    "Status",
    "Context",
    "Decision",
    "Considered Options",
    "Links",
    "Date",
    "Decision Drivers",
    "@",
    "@ @",
]
BLOCKS = [
    *("@ @.", "@\n@", "- @\n  @\n- @", "1. @\n\n   @", "> @\n> # @", "```\n# @\n\n@\n```", "    @", "---"),
    *(
        "| @ | @ |\n|---|---|",
        "Status: accepted @",
        "* Date: 2024-01-31 @",
        "Tags: @ @",
        "[@]: @",
        "<p>@</p>",
    ),
    *("@\n===", "Superseded by @", "@ <!-- @ -->"),
]


@pytest.mark.parametrize(
    ("importer", "name"),
    [(markdown, "a.md"), (adr, "adr/0001-a.md"), (instructions, "CLAUDE.md"), (auto_memory, "MEMORY.md")],
)
def test_no_word_is_lost(tmp_path, importer, name):
    chance = random.Random(7)
    for _ in range(60):
        parts = [
            chance.choice(BLOCKS)
            if chance.random() < 0.6
            else f"{'#' * chance.randint(1, 4)} {chance.choice(HEADINGS)}"
            for _ in range(chance.randint(1, 12))
        ]
        front = chance.choice(["", "---\ndescription: @ @ @\nsummary: @ @ @\n---\n"])
        text = re.sub("@", lambda found: f"w{found.start()}x", front + "@\n\n" + "\n\n".join(parts))
        drafts = read(importer, tmp_path, {name: text}).drafts
        kept = str([(d.title, d.content, d.reasoning, d.alternatives, d.tags) for d in drafts])
        assert [word for word in re.findall(r"w\d+x", text) if word not in kept] == [], text
        assert len({draft.id for draft in drafts}) == len(drafts)
        assert all(draft.title.strip() and draft.content.strip() for draft in drafts)


def test_plain_text_is_cut_where_the_parser_would_cut_it(tmp_path):
    lines = [
        "# a",
        "## b ##",
        "#",
        "# #",
        "#c",
        "####### d",
        "#\te #f",
        "",
        "",
        "text",
        "- x",
        "> y",
        "> # z",
    ]
    lines += ["    # code", "\t# code", "  - # x", "1. x", "[a]: b 'c", "- ```", "- <pre>", "> ```", "***"]
    lines += ["```", "```", "```sh", "````", "  ```", "``` a ` b"]
    chance = random.Random(7)
    for _ in range(300):
        text = "\n".join(chance.choices(lines, k=8))
        # The HTML at the end makes the second go through the parser.
        plain, parsed = map(Document, write(tmp_path, {"a.md": text, "b.md": f"{text}\n\n<p>"}))
        assert [(s.chain, s.line) for s in plain.sections[1:]] == [
            (s.chain, s.line) for s in parsed.sections[1:]
        ]
