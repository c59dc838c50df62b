"""Taking back a vault page that was edited by hand."""

import re

import pytest
import yaml

TEXT = "See [the plan](plan.md) and <b>this</b>.\n\n## Reasoning\n\n  ```sh x\n  ls [a]\n  ```\n\nIt takes 64 cars."


class Page:
    def __init__(self, knowl):
        self.knowl = knowl
        knowl.run("config", "set", "vault.path", "docs/memory")
        self.id = knowl.store("Deck", TEXT, "--tag", "deck", "-r", "By law.", "--path", "src/deck.py")
        (self.path,) = knowl.root.glob(f"docs/memory/fact/*{self.id}.md")

    def edit(self, old, new):
        assert old in self.path.read_text()
        self.path.write_text(self.path.read_text().replace(old, new))

    def unquote(self):
        """As Obsidian writes front matter."""
        self.path.write_text(re.sub(r'(?m)^(\w+: |  - )"(.*)"$', r"\1\2", self.path.read_text()))

    @property
    def item(self):
        return self.knowl.items()[self.id]


@pytest.fixture
def page(knowl):
    return Page(knowl)


def test_an_untouched_or_only_respelled_page_changes_nothing(knowl, page):
    head = knowl.head()
    assert "](../../../src/deck.py)" in page.path.read_text()
    assert knowl.json("import", ".")["sources"] == []
    assert knowl.json("import", "docs")["identical"] == 1
    page.unquote()
    assert knowl.json("import", page.path)["identical"] == 1
    assert knowl.head() == head


def test_only_what_was_changed_is_written(knowl, page):
    page.unquote()
    page.edit("64 cars.", "70 cars.")
    page.edit("  - deck\n", "  - deck\n  - law\n")
    page.edit("By law.", "By law.\n\n## Alternatives\n\n- 80 cars")
    assert "edited by hand" in knowl.run("update", page.id, "--source", "Survey").err
    assert "70 cars." in page.path.read_text()
    done = knowl.run("import", ".", "--json")
    assert (done.json["updated"], done.json["conflicts"], done.err) == (1, 0, "")
    item = page.item
    assert (item["content"], item["reasoning"]) == (TEXT.replace("64", "70"), "By law.")
    assert (item["tags"], item["alternatives"], item["source"]) == (["deck", "law"], ["80 cars"], "Survey")
    assert 'source: "Survey"' in page.path.read_text()
    assert knowl.json("import", "docs/memory")["updated"] == 0


def test_an_edit_of_the_page_and_of_the_item_conflict(knowl, page):
    page.edit("By law.", "By custom.")
    knowl.run("update", page.id, "-r", "By weight.")
    assert knowl.json("import", page.path)["conflicts"] == 1
    assert (page.item["reasoning"], page.item["conflicted"]) == ("By custom.", ["reasoning"])
    assert "By weight." in knowl.run("conflicts", "--json").out


def test_a_new_heading_renames_the_page(knowl, page):
    page.edit("# Deck\n", "# Car deck\n")
    knowl.run("import", "docs/memory")
    assert page.item["title"] == "Car deck"
    assert [path.name for path in page.path.parent.glob("*deck*")] == [f"car-deck-{page.id}.md"]


def test_a_bad_value_changes_nothing(knowl, page):
    page.edit('status: "active"', "status: done")
    assert page.path.name in knowl.refuse("import", page.path)
    assert "status: done" in page.path.read_text()


@pytest.mark.parametrize("style", [{}, {"default_flow_style": None}])
def test_front_matter_may_be_written_anew_and_the_page_saved_on_windows(knowl, page, style):
    title = (
        "Deck: the 'limit', as the “harbour” office has it for every sailing of the year, " * 2 + "at last"
    )
    _, front, body = page.path.read_text().split("---\n", 2)
    fields = yaml.safe_load(front) | {"title": title, "tags": ["deck", "a: b"], "confidence": 0.5}
    text = f"\ufeff---\n{yaml.safe_dump(fields, **style)}---\n{body}"
    page.path.write_bytes(text.replace("\n", "\r\n").encode())
    knowl.run("import", page.path)
    item = page.item
    assert (item["title"], item["tags"], item["confidence"]) == (title, ["deck", "a: b"], 0.5)
    assert item["content"] == TEXT


def test_a_page_and_the_file_of_its_item_are_both_taken(knowl):
    knowl.run("config", "set", "vault.path", "memory")
    (rules := knowl.root / "AGENTS.md").write_text("# Deck\n\n64 cars.\n")
    knowl.run("import", ".")
    (path,) = knowl.root.glob("memory/*/deck-*.md")
    path.write_text(path.read_text().replace("# Deck", "# Car deck"))
    rules.write_text("# Deck\n\n70 cars.\n")
    knowl.run("import", ".")
    assert [(item["title"], item["content"]) for item in knowl.items().values()] == [("Car deck", "70 cars.")]
