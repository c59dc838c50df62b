import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from knowlvcs.app import items as editing
from knowlvcs.app.exchange import sync
from knowlvcs.errors import InvalidInputError
from knowlvcs.knowledge.storage import Records
from knowlvcs.projections.files import projection as checkouts
from knowlvcs.projections.files import vault_catalog, vault_folder
from knowlvcs.projections.findings import Drift
from tests.projections.checkouts import Site, files_in
from tests.support import RICH, git, item_record

GOLDEN = Path(__file__).parent.parent / "data" / "rich-vault.txt"


@pytest.fixture
def site(tmp_path):
    with Site(tmp_path / "project", vault="notes") as made:
        yield made
        assert not made.told()


def disturb(folder):
    """A folder's time can be too coarse to show a change made at once after ours."""
    os.utime(folder, ns=(0, folder.stat().st_mtime_ns + 10**9))


def saved(site):
    return [data for name, data in files_in(site.folder / "saved-edits").items() if name.endswith(".md")]


def test_a_known_export_gives_the_golden_pages_live_and_rebuilt(site):
    def whole():
        return b"".join(
            f"==> {name} <==\n".encode() + data for name, data in sorted(files_in(site.vault).items())
        )

    site.load(RICH)
    if os.environ.get("UPDATE_GOLDENS"):
        GOLDEN.write_bytes(whole())
    assert whole().decode() == GOLDEN.read_bytes().decode()
    shutil.rmtree(site.vault)
    assert site.rebuild(["vault"]) == {"pages": 37, "indexPages": 8, "links": 19, "blockedPages": 0}
    assert whole() == GOLDEN.read_bytes()


def test_supersession_links_both_ways_and_to_an_item_that_comes_later(site):
    old, new = "a" * 16, "b" * 16
    site.load([item_record(old, "Old way", status="superseded", supersededById=new)])
    assert "not in this vault" in site.page(old).read_text()
    site.load([item_record(new, "New way", category="goal")])
    site.update(new, title="Newer way")
    assert f"[Newer way](../goal/newer-way-{new}.md)" in site.page(old).read_text()
    assert f"[Old way](../fact/old-way-{old}.md)" in site.page(new).read_text()


def test_a_corrected_forgotten_or_private_item_leaves_no_copy(site):
    site.set("guidance.path", "AGENTS.md")
    old = site.store("Earlier")
    wrong = site.store("Walrus rule", "About the walrus.", "constraint", supersedes=old)
    gone = site.store("Narwhal rule", "About the narwhal.", "decision")
    site.store("Dugong rule", "About the dugong.", "constraint", private=True)
    assert site.holding("walrus") and site.holding("narwhal")
    site.update(wrong, title="Seal rule", content="Seals.", category="goal")
    site.forget(gone)
    assert site.holding("walrus") == site.holding("narwhal") == site.holding("dugong") == []
    assert sorted(path.name for path in site.vault.iterdir()) == ["README.md", "fact", "goal"]


@pytest.mark.parametrize("edit", [b"%s\nMy note.\n", b"My note.\n%s", b"My note, and nothing else.%.0s"])
@pytest.mark.parametrize(
    "write", [lambda s, i: s.update(i, content="New."), Site.forget, lambda s, _: s.rebuild()]
)
def test_a_page_edited_by_hand_awaits_its_import_or_is_saved(site, edit, write):
    item = site.store("Tides")
    edited = edit % site.page(item).read_bytes()
    site.page(item).write_bytes(edited)
    write(site, item)
    if not saved(site):
        assert site.page(item).read_bytes() == edited and edited.startswith(b"---")
        assert "knowl import" in site.told()
        site.rebuild()
    assert saved(site) == [edited]
    assert "saved-edits" in site.told()
    assert not site.drift()


@pytest.mark.parametrize("still_on", [True, False])
def test_an_erasure_reaches_pages_links_and_saved_copies(site, still_on):
    site.set("guidance.path", "AGENTS.md")
    old = site.store("Earlier", category="decision")
    secret = site.store("Walrus key", "The walrus is here.", "decision", supersedes=old)
    edited = [site.page(old), site.page(secret), site.vault / "decision/README.md"]
    for round_ in range(2):
        if round_:
            site.rebuild()
        for path in edited:
            path.write_bytes(path.read_bytes() + f"My note {round_}.\n".encode())
    if not still_on:
        site.set("vault.path", None)
    site.erase(f"item/{secret}")
    assert site.holding("walrus") == []
    assert sorted(data.splitlines()[-1] for data in saved(site)) == [b"My note 0."] * 2 + [b"My note 1."] * 2
    assert "edited by hand" in site.told()
    assert not site.drift()


@pytest.mark.parametrize("state_lost", [False, True])
def test_files_that_are_not_ours_are_never_touched(tmp_path, state_lost):
    item, other = "a" * 16, "b" * 16
    with Site(tmp_path / "project") as site:
        mine = dict.fromkeys(
            ("README.md", "fact/README.md", f"fact/tides-{item}.md", "fact/x.md"), b"Mine.\n"
        )
        (site.vault / "fact").mkdir(parents=True)
        for name, data in mine.items():
            (site.vault / name).write_bytes(data)
        site.load([item_record(item, "Tides"), item_record(other, "Other")])
        site.set("vault.path", "notes")
        assert "in its way" in site.told()
        assert b"| 2 | 0 |" in (site.vault / "knowl-index.md").read_bytes()
        copy = f"fact/my-copy-{other}.md"
        mine[copy] = shutil.copy(site.page(other), site.vault / copy).read_bytes()
        if state_lost:
            (site.folder / "vault.db").unlink()
        site.rebuild()
        site.erase(f"item/{item}")
        site.set("vault.path", None)
        assert files_in(site.vault) == mine


def test_a_blocked_page_is_written_once_its_way_is_clear(site):
    path = site.vault / f"fact/tides-{'a' * 16}.md"
    path.mkdir(parents=True)
    site.load([item_record("a" * 16, "Tides")])
    assert "in its way" in site.told()
    site.store("Another")
    assert not site.told()
    assert site.drift() == {"vault": Drift(wrong=[f"fact/{path.name}"])}
    path.rmdir()
    site.catch_up()
    assert "# Tides" in path.read_text()


@pytest.mark.parametrize("link", ["a", "a/notes", "a/notes/fact", f"a/notes/fact/tides-{'a' * 16}.md"])
def test_nothing_is_written_through_a_link(tmp_path, link):
    outside = tmp_path / "outside"
    outside.mkdir()
    with Site(tmp_path / "project") as site:
        (site.root / link).parent.mkdir(parents=True, exist_ok=True)
        (site.root / link).symlink_to(outside / "page" if link.endswith(".md") else outside)
        site.load([item_record("a" * 16, "Tides")])
        site.set("vault.path", "a/notes")
        assert "link" in site.told()
        assert site.drift()
        assert (site.root / link).is_symlink()
    assert not list(outside.iterdir())


@pytest.mark.parametrize(
    ("key", "path"),
    [
        ("vault", ".git/x"),
        ("vault", ".knowl/skills"),
        ("vault", "file"),
        ("vault", "a\0"),
        ("guidance", "notes"),
    ],
)
def test_a_path_that_cannot_be_used_is_refused(site, key, path):
    (site.root / "file").touch()
    checkouts.check_path(site.project, f"{key}.path", "docs/new")
    with pytest.raises(InvalidInputError):
        checkouts.check_path(site.project, f"{key}.path", path)
    site.set(f"{key}.path", path)
    assert "Could not update" in site.told()


@pytest.mark.parametrize("autocrlf", ["false", "true"])
def test_a_vault_that_arrives_with_a_git_checkout_is_adopted(site, tmp_path, autocrlf):
    kept, renamed, forgotten = (site.store(title) for title in ("Kept", "Walrus", "Narwhal"))
    git(site.root, "init")
    git(site.root, "add", "notes")
    git(site.root, "commit", "-m", "Notes")
    git(tmp_path, "clone", "-c", f"core.autocrlf={autocrlf}", site.root, "clone")
    site.update(renamed, title="Seal")
    site.forget(forgotten)
    with Site(tmp_path / "clone", vault="notes") as clone:
        assert git(clone.root, "status", "--short") == ""
        clone.forget(clone.store("Mine"))
        before = clone.page(kept).read_bytes()
        assert clone.page(forgotten).exists()
        clone.do(sync.pull, sync.choose(clone.project, str(site.root)), "newer")
        assert clone.page(kept).read_bytes() == before
        assert {n: d.replace(b"\r\n", b"\n") for n, d in files_in(clone.vault).items()} == files_in(
            site.vault
        )
        assert not clone.told() and not clone.drift()


def test_pages_that_come_or_go_by_other_hands_are_noticed(site):
    item, other = site.store("Walrus"), site.store("Other")
    old_path, old = site.page(item), site.page(item).read_bytes()
    site.update(item, title="Seal")
    expected = files_in(site.vault)
    old_path.write_bytes(old)
    site.page(other).unlink()
    disturb(old_path.parent)
    site.catch_up()
    assert files_in(site.vault) == expected
    shutil.rmtree(site.vault)
    site.catch_up()
    assert files_in(site.vault) == expected


def test_drift_is_told_by_content_and_writes_nothing(site):
    missing, wrong, orphaned = (site.page(site.store(title)) for title in ("A", "B", "C"))
    old = orphaned.read_bytes()
    site.forget(orphaned.stem[-16:])
    missing.unlink()
    wrong.write_bytes(wrong.read_bytes().replace(b"Some", b"Same"))
    orphaned.write_bytes(old)
    (site.vault / "fact/mine.md").write_text("Mine.")
    before = files_in(site.vault), sorted(os.listdir(site.folder))
    assert site.drift() == {"vault": Drift(*([f"fact/{path.name}"] for path in (missing, orphaned, wrong)))}
    assert (files_in(site.vault), sorted(os.listdir(site.folder))) == before
    site.rebuild()
    assert not site.drift()
    assert "edited by hand" in site.told()


def test_the_vault_follows_its_setting_and_a_moved_project(tmp_path):
    with Site(tmp_path / "first", vault=str(tmp_path / "first/notes"), guidance="AGENTS.md") as site:
        site.store("Tides")
        pages = files_in(site.vault)
        site.set("vault.path", "docs/memory")
        assert not site.vault.exists() and files_in(site.root / "docs/memory") == pages
        assert site.holding(str(site.root).lower()) == []
    with Site(site.root.rename(tmp_path / "second")) as moved:
        moved.set("vault.path", "../outside")
        assert files_in(moved.root / "docs") == {} and files_in(tmp_path / "outside") == pages
        moved.set("vault.path", None)
        assert not (tmp_path / "outside").exists() and not (moved.folder / "vault.db").exists()
        assert not moved.told()


def test_a_damaged_database_is_rebuilt(site):
    item = site.store("Walrus")
    (site.folder / "vault.db").write_bytes(b"Not a database." * 100)
    site.update(item, title="Seal")
    assert "damaged" in site.told()
    assert site.holding("walrus") == [] and not site.drift()


def test_a_failure_is_a_warning_and_the_next_call_heals_it(site, monkeypatch):
    def full(*_):
        raise OSError(28, "No space left on device")

    item = site.store("Walrus")
    with monkeypatch.context() as patch:
        patch.setattr(vault_folder, "put_file", full)
        site.update(item, title="Seal")
        assert "No space left" in site.told()
        with pytest.raises(OSError, match="No space"):
            site.rebuild()
    site.catch_up()
    assert "# Seal" in site.page(item).read_text() and not site.drift()


def test_a_process_killed_at_any_step_leaves_nothing_stale_or_partial(site):
    site.set("guidance.path", "AGENTS.md")
    item = site.store("Seal", category="decision")
    step = 0
    while site.die_during(f"editing.update(project, {item!r}, dict(title='Walrus'))", step):
        assert all(
            data.endswith(b"-->\n") for name, data in files_in(site.vault).items() if name.endswith(".md")
        )
        site.update(item, title="Seal")
        assert site.holding("walrus") == site.holding("knowl-partial") == [] and not site.drift()
        step += 1
    assert step > 5


def test_many_writers_at_once_leave_the_files_at_the_head(site):
    site.set("guidance.path", "AGENTS.md")
    code = """
import sys
from pathlib import Path
from knowlvcs.app import items as editing
from knowlvcs.projections.files import projection as checkouts
from knowlvcs.store import project
opened = project.Project.open(Path.cwd())
for n in range(5):
    editing.store(opened, dict(title=f"{sys.argv[1]} {n}", content="Text.", category="decision"))
    checkouts.catch_up_files(opened)
"""
    writers = [
        subprocess.Popen([sys.executable, "-c", code, name], cwd=site.root, stderr=subprocess.PIPE)
        for name in "abcd"
    ]
    assert [b"Could not" in writer.communicate()[1] for writer in writers] == [False] * 4
    assert len(files_in(site.vault)) == 22 and not site.drift()


def test_one_edit_loads_and_writes_little_of_a_large_memory(site, monkeypatch):
    site.set("guidance.path", "AGENTS.md")
    site.set("guidance.maxBytes", 800)
    site.load([item_record(f"{n:016x}", f"Rule {n}", category="decision") for n in range(1500)])
    indexes = [
        data for name, data in files_in(site.vault).items() if name.startswith("decision/") and data[0] == 35
    ]
    assert len(indexes) > 2 and sum(data.count(b"- [Rule ") for data in indexes) == 1500
    loads, writes, load, put = [], [], Records.load, vault_folder.put_file
    monkeypatch.setattr(Records, "load", lambda *given, **how: loads.append(1) or load(*given, **how))
    monkeypatch.setattr(vault_folder, "put_file", lambda *arguments: writes.append(1) or put(*arguments))
    site.update(f"{700:016x}", title="Another name")
    assert len(loads) < 80 and len(writes) <= 4  # The guidance block tries 20 that do not fit.
    assert not site.drift()


def test_with_nothing_switched_on_a_write_leaves_no_file_and_imports_no_projection(tmp_path):
    with Site(tmp_path / "project") as site:
        code = (
            "editing.store(project, dict(title='A', content='B', category='fact')); catch_up_files(project);"
            "assert not [name for name in sys.modules if 'vault' in name or 'guidance' in name]"
        )
        assert not site.die_during(code, 1000)
        assert set(os.listdir(site.folder)).isdisjoint(
            (
                "vault.db",
                "guidance.db",
                "checkouts.lock",
                "skills.state",
                "skills",
                "skills.work",
                "saved-edits",
            )
        )


_STEP = st.tuples(
    st.integers(0, 1),
    st.sampled_from(
        ["add", "add", "rename", "move", "retire", "supersede", "forget", "erase", "pull", "pull"]
    ),
    st.integers(0, 11),
    st.integers(0, 11),
)


@settings(max_examples=settings.default.max_examples // 5)
@given(st.lists(_STEP, min_size=12, max_size=30))
def test_files_kept_live_equal_a_rebuild(steps):
    titles = ["Tides", "tides", "Ärger", "a/b", "Zoo", "index"]
    with (
        pytest.MonkeyPatch.context() as patch,
        tempfile.TemporaryDirectory() as scratch,
        Site(Path(scratch, "a"), vault="notes", guidance="AGENTS.md") as first,
        Site(Path(scratch, "b"), vault="notes", guidance="AGENTS.md") as second,
    ):
        # Small parts, so that indexes split and join.
        patch.setattr(vault_catalog, "LONGEST_INDEX", 3)
        patch.setattr(vault_catalog, "_STARTS_BELOW", 100)
        sites = (first, second)
        for site in sites:
            site.set("guidance.maxBytes", 450)
            site.load([item_record(f"{n:016x}", titles[n], category="decision") for n in range(4)])
        for side, action, n, m in steps:
            site = sites[side]
            with site.project.read() as views:
                live = [item.id for item in views.shared.state.items()]
            item, other = (live[at % len(live)] if live else "none" for at in (n, m))
            if action == "pull":
                site.do(sync.pull, sync.choose(site.project, str(sites[1 - side].root)), "newer")
            elif action == "add" or not live:
                site.load([item_record(f"{n + 4:016x}", titles[m % 6], category="decision")])
            elif action == "rename":
                site.update(item, title=titles[m % 6])
            elif action == "move":
                site.update(item, category=("fact", "constraint", "decision")[m % 3])
            elif action == "retire":
                site.update(item, status=("deprecated", "active")[m % 2])
            elif action == "supersede" and item < other:
                site.do(editing.supersede, item, other)
            elif action == "forget":
                site.forget(item)
            elif action == "erase":
                site.erase(f"item/{item}")
            assert not site.drift()
        for site in sites:
            live = files_in(site.vault), (site.root / "AGENTS.md").read_bytes()
            shutil.rmtree(site.vault)
            for path in (site.root / "AGENTS.md", site.folder / "vault.db", site.folder / "guidance.db"):
                path.unlink()
            site.rebuild()
            assert (files_in(site.vault), (site.root / "AGENTS.md").read_bytes()) == live
            assert not site.told()
