import subprocess

import pytest

from knowlvcs.errors import InvalidInputError
from knowlvcs.exchange.importers import instructions
from knowlvcs.exchange.importers.interface import SourceFile
from tests.exchange.importers.pages import found, read, read_named, texts, values, write

RULE = "## Valves\n\nClose them slowly.\n"


@pytest.mark.parametrize(
    ("name", "front", "paths"),
    [
        ("AGENTS.md", "", []),
        (".claude/CLAUDE.md", "", []),
        ("pumps/GEMINI.md", "", ["pumps/**"]),
        ("pumps/.claude/CLAUDE.md", "", ["pumps/**"]),
        (
            ".claude/rules/a/b.md",
            "paths:\n  - \"src/**/*.{c,h}\" # code\n  - 'lib/*'",
            ["src/**/*.{c,h}", "lib/*"],
        ),
        (".claude/rules/b.md", "paths:\n- src/*\n- lib/*", ["src/*", "lib/*"]),
        (".claude/rules/b.md", "paths: src/*, lib/*", ["src/*", "lib/*"]),
        (
            ".cursor/rules/a.mdc",
            "globs: **/*.{ts,tsx}, **/package.json",
            ["**/*.{ts,tsx}", "**/package.json"],
        ),
        (".cursor/rules/a.mdc", 'globs: ["*.py", "*.{c,h}"]\nalwaysApply: false', ["*.py", "*.{c,h}"]),
        (".cursor/rules/a.mdc", 'globs: "*.py", "*.c"', ["*.py", "*.c"]),
        (".cursor/rules/a.mdc", "globs: *.py\nalwaysApply: true", []),
        (".cursor/rules/a.mdc", "description:\nglobs:\nalwaysApply: false", []),
        ("web/.cursor/rules/a.mdc", "globs: *.ts", ["web/*.ts"]),
        ("web/.cursor/rules/a.mdc", "alwaysApply: true", ["web/**"]),
        (".cursorrules", "", []),
        (".github/copilot-instructions.md", "", []),
        (".github/instructions/a.instructions.md", "applyTo: '**'", []),
        (
            ".github/instructions/a.instructions.md",
            "applyTo: '*.c,*.h'\nexcludeAgent: review",
            ["*.c", "*.h"],
        ),
        (".github/instructions/a.instructions.md", "applyTo: ['*.c',\n  '*.h']", ["*.c", "*.h"]),
    ],
)
def test_each_kind_is_found_and_has_its_scope(tmp_path, name, front, paths):
    files = write(tmp_path, {name: f"---\n{front}\n---\n{RULE}" if front else RULE})
    (draft,) = instructions.read(files).drafts
    assert (draft.title, draft.content, draft.is_private) == ("Valves", "Close them slowly.", False)
    assert list(draft.paths) == paths
    assert instructions.claims(files[0]) and found(instructions, tmp_path) == [name]


def test_pages_about_agents_are_not_instructions(tmp_path):
    files = write(tmp_path, dict.fromkeys(["docs/agents.md", "README.md", ".claude/commands/go.md"], RULE))
    assert not any(map(instructions.claims, files)) and not found(instructions, tmp_path)


def test_a_description_titles_the_text_before_any_heading(tmp_path):
    reading = read(
        instructions, tmp_path, {".cursor/rules/a.mdc": f"---\ndescription: Pumps\n---\nPrime it.\n{RULE}"}
    )
    assert texts(reading) == [("Pumps", "Prime it."), ("Valves", "Close them slowly.")]
    assert [draft.reasoning for draft in reading.drafts] == [None, "Pumps"]


def test_only_the_rules_of_a_manual_are_constraints(tmp_path):
    text = f"{RULE}## Layout\nTwo folders.\n## Code style\nTabs.\n## Git\nNever force a push.\n"
    reading = read(instructions, tmp_path, {"AGENTS.md": text, ".claude/rules/a.md": RULE})
    kinds = ["fact", "architecture", "constraint", "constraint", "constraint"]
    assert [draft.category for draft in reading.drafts] == kinds


def test_personal_files_are_private_and_have_ids_of_their_own(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("CLAUDE_CONFIG_DIR", raising=False)
    root = tmp_path / "project"
    mine = write(tmp_path, {".claude/CLAUDE.md": RULE, ".claude/rules/a.md": RULE})
    files = [SourceFile(file.path, root) for file in mine]
    files += write(root, {"CLAUDE.md": RULE, "CLAUDE.local.md": "Mine. @notes.md @CLAUDE.md"})
    write(root, {"notes.md": "My notes."})
    assert all(map(instructions.claims, files))
    drafts = instructions.read(files).drafts
    assert len(drafts) == 5
    assert [draft.file.path for draft in drafts if not draft.is_private] == [root / "CLAUDE.md"]


def test_a_personal_file_stays_private_when_a_shared_one_includes_it(tmp_path):
    write(tmp_path, {"CLAUDE.md": "@CLAUDE.local.md\n", "CLAUDE.local.md": RULE})
    assert [draft.is_private for draft in read_named(instructions, tmp_path, "CLAUDE.md").drafts] == [True]


def test_an_included_file_that_git_ignores_is_private(tmp_path):
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    write(tmp_path, {".gitignore": "me.md", "me.md": RULE, "us.md": RULE, "CLAUDE.md": "@me.md\n@us.md"})
    drafts = read_named(instructions, tmp_path, "CLAUDE.md").drafts
    assert [(draft.file.name, draft.is_private) for draft in drafts] == [("me.md", True), ("us.md", False)]


def test_includes_are_relative_four_deep_and_take_the_scope(tmp_path):
    chain = {f"web/docs/{n}.md": f"Step {n}. See @{n + 1}.md, and @../CLAUDE.md." for n in range(1, 6)}
    write(tmp_path, {"web/CLAUDE.md": "@docs/1.md\n", **chain})
    reading = read_named(instructions, tmp_path, "web/CLAUDE.md")
    assert [(draft.title, draft.paths) for draft in reading.drafts] == [
        (f"{n}.md", ["web/**"]) for n in range(1, 5)
    ]
    assert "web/docs/5.md is included too deep for an agent to read, and was left out." in reading.notes


def test_what_is_not_an_include(tmp_path):
    text = "Use @scope/pkg and `see @a.md`, or mail me@a.md.\n\n```\n@a.md\n```"
    write(tmp_path, {"a.md": RULE})
    reading = read(instructions, tmp_path, {"CLAUDE.md": text})
    assert (texts(reading), reading.notes) == ([("CLAUDE.md", text)], [])


def test_nothing_is_followed_out_of_the_project(tmp_path):
    root = tmp_path / "project"
    write(tmp_path, {"out.md": RULE, "rules/a.md": RULE})
    write(
        root,
        {"CLAUDE.md": f"@../out.md\n@~/a.md\n@link.md\n@{tmp_path}/out.md\n@.env\n@gone.md", ".env": "A=1"},
    )
    for name, target in {"link.md": "out.md", "AGENTS.md": "out.md", ".claude/rules": "rules"}.items():
        (root / name).parent.mkdir(exist_ok=True)
        (root / name).symlink_to(tmp_path / target)
    reading = read_named(instructions, root, *found(instructions, root), ".claude/rules/a.md")
    assert reading.drafts == []
    assert sum("outside the project" in note for note in reading.notes) == 4
    assert "CLAUDE.md, line 5: @.env was not followed, since it is not Markdown." in reading.notes
    assert "CLAUDE.md, line 6: @gone.md was not followed, since there is no such file." in reading.notes


@pytest.mark.parametrize(
    "copy", ["@AGENTS.md\n", "# CLAUDE.md\n\n@./AGENTS.md\n", "AGENTS.md", f"# Claude\n{RULE}", None]
)
def test_a_copy_gives_the_items_of_the_original(tmp_path, copy):
    wanted = [
        values(draft) for draft in read(instructions, tmp_path, {"AGENTS.md": f"# Agents\n{RULE}"}).drafts
    ]
    if copy:
        write(tmp_path, {"CLAUDE.md": copy})
    else:
        (tmp_path / "CLAUDE.md").symlink_to("AGENTS.md")
    for names in (["CLAUDE.md"], ["CLAUDE.md", "AGENTS.md"]):
        assert [values(draft) for draft in read_named(instructions, tmp_path, *names).drafts] == wanted


def test_a_near_copy_keeps_only_what_it_adds(tmp_path):
    shared = "## Tests\n- Run them before each push.\n- Keep them quick."
    reading = read(
        instructions, tmp_path, {"AGENTS.md": shared, "CLAUDE.md": f"{shared}\n- Plan first.\n{RULE}"}
    )
    assert [(draft.file.name, draft.content) for draft in reading.drafts] == [
        ("AGENTS.md", "- Run them before each push.\n- Keep them quick."),
        ("CLAUDE.md", "- Plan first."),
        ("CLAUDE.md", "Close them slowly."),
    ]


def test_a_linked_rule_folder_is_read_once(tmp_path):
    write(tmp_path, {"rules/a.md": RULE})
    for host in (".claude", ".cursor"):
        (tmp_path / host).mkdir()
        (tmp_path / host / "rules").symlink_to("../rules")
    reading = read_named(instructions, tmp_path, *found(instructions, tmp_path))
    assert [(draft.file.name, draft.category) for draft in reading.drafts] == [("rules/a.md", "constraint")]


@pytest.mark.parametrize(
    ("begin", "end"),
    [
        ("<!-- knowl:memory:begin -->", "<!-- knowl:memory:end -->"),
        ("<!-- KNOWL_PROJECT_MEMORY -->", "<!-- /KNOWL_PROJECT_MEMORY -->"),
        ("<!-- BEGIN BEADS INTEGRATION v:1 hash:12ab -->", "<!-- END BEADS INTEGRATION -->"),
    ],
)
def test_generated_blocks_are_skipped(tmp_path, begin, end):
    def contents(text):
        return [draft.content for draft in read(instructions, tmp_path, {"AGENTS.md": text}).drafts]

    block = f"{begin}\n## Memory\nGenerated.\n{end}"
    assert contents(f"{RULE}\n{block}\n## After\nMine.") == ["Close them slowly.", "Mine."]
    assert contents(f"# Agent notes\n\n{block}\n") == []
    assert contents(f"```\n{block}\n```") == [f"```\n{block}\n```"]
    assert contents(f"```\nnever closed\n\n{block}\n") == ["```\nnever closed"]
    with pytest.raises(InvalidInputError, match=r"AGENTS\.md, line 4: a generated block never ends"):
        contents(f"{RULE}{begin}\nText.\n")


def test_knowls_own_manual_is_skipped(tmp_path):
    write(tmp_path, {"KNOWL.md": RULE})
    assert read(instructions, tmp_path, {"CLAUDE.md": "@KNOWL.md\n"}).drafts == []
