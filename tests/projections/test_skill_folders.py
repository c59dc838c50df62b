import os
import shutil

import pytest

from knowlvcs.app import skills
from knowlvcs.projections.findings import Drift
from tests.projections.checkouts import Site, files_in

FILES = {"SKILL.md": b"# Tides\r\n", "bin/run": b"#!/bin/sh\necho walrus\n", "data/all": bytes(range(256))}


@pytest.fixture
def site(tmp_path):
    with Site(tmp_path / "project") as made:
        made.skills = made.folder / "skills"
        add(made, "tides", FILES)
        yield made
        assert not made.told()


def source(site, files):
    folder = site.root.parent / "source"
    shutil.rmtree(folder, ignore_errors=True)
    for path, data in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(data)
        (folder / path).chmod(0o755 if data.startswith(b"#!") else 0o644)
    return folder


def add(site, name, files):
    site.do(skills.add_skill, source(site, files), name)


def test_a_skill_is_checked_out_with_its_modes_and_bytes(site):
    assert files_in(site.skills / "tides") == FILES
    assert [name for name in FILES if os.access(site.skills / "tides" / name, os.X_OK)] == ["bin/run"]
    assert os.listdir(site.root / ".knowl") == ["vcs"]


def test_a_new_version_replaces_the_whole_folder(site):
    add(site, "tides", files := {"bin": b"Now a file.", "SKILL.md/inner": b"Now a folder."})
    assert files_in(site.skills / "tides") == files


@pytest.mark.parametrize("others", [0, 20])
def test_only_a_changed_skill_is_written(site, others):
    for number in range(others):
        add(site, f"other-{number}", {"a": b"a"})

    def stamps(*names):
        return [
            (found.st_ino, found.st_mtime_ns) for found in (os.stat(site.folder / name) for name in names)
        ]

    before = stamps("skills/tides/SKILL.md", "skills.state")
    for number in range(20):
        site.store(f"Item {number}")
    assert stamps("skills/tides/SKILL.md", "skills.state") == before
    add(site, "fares", {"a": b"fares"})
    assert stamps("skills/tides/SKILL.md") == before[:1] and not site.drift()


@pytest.mark.parametrize(
    "go", [lambda s: s.do(skills.remove_skill, "tides"), lambda s: s.erase("skill/tides")]
)
def test_a_removed_or_erased_skill_leaves_nothing(site, go):
    assert site.holding("walrus")
    go(site)
    assert site.holding("walrus") == site.holding("tides") == [] and not site.skills.exists()


@pytest.mark.parametrize("link", ["skills", "skills/tides", "skills/tides/bin", "skills/gone", "skills.work"])
def test_a_link_is_replaced_and_never_followed(site, tmp_path, link):
    outside = tmp_path / "outside"
    outside.mkdir()
    (outside / "run").write_bytes(b"Mine.")
    shutil.rmtree(site.folder / link, ignore_errors=True)
    (site.folder / link).symlink_to(outside)
    add(site, "tides", FILES | {"new": b""})
    assert files_in(outside) == {"run": b"Mine."}
    assert not (site.folder / link).is_symlink() and not site.drift()


def test_drift_is_told_by_content_and_mode(site):
    (site.skills / "tides/SKILL.md").unlink()
    (site.skills / "tides/bin/run").chmod(0o644)
    (site.skills / "tides/data/all").write_bytes(b"")
    (site.skills / "tides/extra").touch()
    (site.skills / "tides/.DS_Store").touch()
    wrong = ["tides/bin/run", "tides/data/all"]
    assert site.drift() == {"skills": Drift(["tides/SKILL.md"], ["tides/extra"], wrong)}
    assert site.rebuild(["skills"]) == {"skills": 1, "skillFiles": 3}
    assert files_in(site.skills / "tides") == FILES and not site.drift()


def test_deleted_folders_come_back(site):
    shutil.rmtree(site.skills)
    site.catch_up()
    assert files_in(site.skills / "tides") == FILES


def test_a_process_killed_at_any_step_leaves_no_half_of_a_skill(site):
    newer, step = {"a": b"Newer.", "b/c": b"Newer."}, 0
    while site.die_during(f"skills.add_skill(project, Path({str(source(site, newer))!r}), 'tides')", step):
        assert files_in(site.skills / "tides") in (FILES, newer, {})
        add(site, "tides", FILES)
        assert files_in(site.skills / "tides") == FILES and not (site.folder / "skills.work").exists()
        step += 1
    assert step > 5
