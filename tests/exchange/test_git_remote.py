"""What a git host holds, what crosses the wire, and how both stand up to accidents."""

import json
import os
import random
import re
import shutil
import subprocess
import sys
from contextlib import closing
from hashlib import sha256

import pytest
from blake3 import blake3

from knowlvcs.app.writing import writing
from knowlvcs.exchange.remotes import git_layout, git_objects, pack_remote
from knowlvcs.exchange.remotes.addresses import choose, open_remote
from knowlvcs.exchange.remotes.interfaces import PackEntry, lasting_packs
from knowlvcs.knowledge.keys import ITEMS
from knowlvcs.objects.commit import read_commit, write_merge
from knowlvcs.objects.db.transaction import OBJECT_SPACE
from tests.exchange.servers import *  # noqa: F403
from tests.exchange.servers import REF, configure, install, script
from tests.support import Machine, git, item_record, write_export
from tests.upkeep.traces import git_holds


def fill(peer, count, size=200):
    """One commit of text that does not compress away."""
    noise = random.Random(count)
    records = [
        item_record(
            sha256(b"%d" % n).hexdigest()[:16], f"Item {n}", " ".join(map(str, noise.randbytes(size)))
        )
        for n in range(count)
    ]
    peer.run("import", write_export(peer.root / "many.jsonl", records))
    return records[0]["item"]["id"]


def edit_and_push(peer, times=1):
    for _ in range(times):
        peer.store(f"Note {os.urandom(4).hex()}")
        peer.run("push")


def manifest(hub):
    return json.loads(hub.git("show", f"{REF}:manifest.json"))


def length(hub):
    return int(hub.git("rev-list", "--count", REF))


def cloned(hub, machine, *options):
    new = machine(f"clone-{os.urandom(4).hex()}", init=False)
    new.run("clone", hub.url, ".", *options)
    return new


@pytest.fixture
def short_epochs(monkeypatch):
    monkeypatch.setattr(pack_remote, "EPOCH_LENGTH", 4)


def test_one_edit_moves_under_10_kb_after_many_pushes_to_a_large_store(http_hub, local_hub, machine):
    ana = http_hub.join(machine("ana"))
    item = fill(ana, 3000)
    assert http_hub.moved_by(ana, "push") > 500_000
    ana.run("remote", "add", "near", local_hub.url)
    for number in range(60):
        ana.store(f"Note {number}")
        ana.run("push", "near")
    ben = cloned(http_hub, machine)
    ana.run("pull")
    ana.run("update", item, "--content", "The last ferry leaves at ten.")
    assert http_hub.moved_by(ana, "push") < 10_000
    assert http_hub.moved_by(ben, "pull") < 10_000
    assert ben.head() == ana.head()


def test_the_code_is_never_fetched(far_hub, machine):
    edit_and_push(far_hub.join(machine("ana")))
    assert far_hub.moved_by(machine("new", init=False), "clone", far_hub.url, ".") < 20_000


@pytest.mark.parametrize(
    ("kind", "host"),
    [
        *(("http_hub", host) for host in ("as it is", "after repacking", "old protocol")),
        *(("gitless_http_hub", host) for host in ("as it is", "after gc", "old protocol")),
    ],
)
def test_a_new_epoch_sends_no_large_pack_again(request, machine, short_epochs, monkeypatch, kind, host):
    http_hub = request.getfixturevalue(kind)
    # The ids decide which tree leaves an edit rewrites, and so how many bytes move.
    dice = random.Random(1)
    monkeypatch.setattr("knowlvcs.store.host.Host.new_id", lambda _: dice.randbytes(8).hex())
    http_hub.server.version_2 = host != "old protocol"
    ana = http_hub.join(machine("ana"))
    fill(ana, 500)
    ana.run("push")
    ben, start = cloned(http_hub, machine), http_hub.wire.moved
    for epoch in (2, 3):
        edit_and_push(ana, 4)
        assert (manifest(http_hub)["epoch"], length(http_hub)) == (epoch, 1)
        if host == "after gc":
            http_hub.git("gc", "-q", "--prune=now")
        if host == "after repacking":
            http_hub.git("gc", "-q")
        assert http_hub.moved_by(ben, "pull") < 15_000
        assert ben.head() == ana.head()
    assert http_hub.wire.moved - start < 110_000
    assert cloned(http_hub, machine).items() == ana.items()


def test_a_new_epoch_arrives_after_the_host_has_pruned_the_old_one(http_hub, machine, short_epochs):
    ana = http_hub.join(machine("ana"))
    fill(ana, 100)
    ana.run("push")
    ben = cloned(http_hub, machine)
    edit_and_push(ana, 4)
    http_hub.git("gc", "-q", "--prune=now")
    ben.run("pull")
    assert ben.head() == ana.head()


@pytest.mark.parametrize("kind", ["local_hub", "http_hub"])
def test_a_git_that_ignores_grafts_still_starts_an_epoch(
    request, kind, machine, short_epochs, tmp_path, monkeypatch
):
    hub = request.getfixturevalue(kind)
    install(monkeypatch, tmp_path, "git", f'GIT_GRAFT_FILE=/dev/null exec "{shutil.which("git")}" "$@"')
    ana = hub.join(machine("ana"))
    fill(ana, 100)
    edit_and_push(ana, 5)
    assert manifest(hub)["epoch"] == 2
    assert len(manifest(hub)["packs"]) > 1
    assert cloned(hub, machine).head() == ana.head()


def test_a_remote_helper_carries_memory_through_several_epochs(helper_hub, machine, short_epochs):
    ana = helper_hub.join(machine("ana"))
    fill(ana, 100)
    edit_and_push(ana, 2)
    ben = cloned(helper_hub, machine)
    edit_and_push(ana, 4)
    ben.run("pull")
    assert (manifest(helper_hub)["epoch"], ben.head()) == (2, ana.head())


def test_the_host_sees_the_user_as_the_committer(git_hub, machine):
    hook = 'git log -1 --format=%ce "$3" | grep -q @example.com'
    script(git_hub.repository / "hooks" / "update", hook)
    edit_and_push(git_hub.join(machine("ana")))
    assert (
        git_hub.git("log", "--format=%an <%ae>, %cn <%ce>", REF).split(", ")
        == ["Tester <tester@example.com>"] * 2
    )


def test_a_user_whom_git_does_not_know_can_still_push(local_hub, machine, scratch_home):
    (scratch_home / ".gitconfig").write_text("[user]\nuseConfigOnly = true\n")
    edit_and_push(local_hub.join(machine("ana")))
    assert local_hub.git("log", "--format=%ce", REF) == "knowl@invalid"


def test_settings_and_hooks_that_are_meant_for_code_do_not_get_in_the_way(http_hub, machine, tmp_path):
    (tmp_path / "hooks").mkdir()
    script(tmp_path / "hooks" / "pre-push", "exit 1")
    settings = {"core.hooksPath": tmp_path / "hooks", "push.gpgSign": "true", "push.pushOption": "ci.skip"}
    settings |= {"transfer.fsckObjects": "true", "http.postBuffer": "1g", "safe.bareRepository": "explicit"}
    for key, value in settings.items():
        configure(key, value)
    ana, ben = http_hub.join(machine("ana")), http_hub.join(machine("ben"))
    for peer in (ana, ben, ana):
        peer.store(os.urandom(4).hex())
        peer.run("sync")
    assert len(ana.items()) == 3
    configure("safe.bareRepository", "all")


def test_few_packs_last_and_each_edit_is_sent_again_few_times():
    packs, sent = [], 0
    for _ in range(1000):
        packs.append(PackEntry("", 1, ""))
        kept = lasting_packs(packs)
        if size := sum(pack.size for pack in packs[len(kept) :]):
            packs, sent = [*kept, PackEntry("", size, "")], sent + size
        assert len(packs) <= 10
    assert sent < 1000 * 10


def test_a_pack_larger_than_a_file_may_be_is_split(local_hub, machine, monkeypatch):
    monkeypatch.setattr(git_layout, "PIECE_SIZE", 4096)
    ana = local_hub.join(machine("ana"))
    fill(ana, 200)
    ana.run("push")
    sizes = [int(row.split()[3]) for row in local_hub.git("ls-tree", "-rl", REF).splitlines()]
    assert len(sizes) > 11
    assert max(sizes) == 4096
    assert cloned(local_hub, machine).items() == ana.items()


def test_an_erasure_starts_an_epoch_that_keeps_no_old_pack(local_hub, machine):
    ana = local_hub.join(machine("ana"))
    leaked = fill(ana, 50)
    edit_and_push(ana, 2)
    old = {row[:40] for row in local_hub.git("rev-list", "--objects", REF).splitlines()}
    with ana.open() as project, writing(project, "erase") as write:
        write.erase(write.shared, ITEMS + leaked)
    ana.run("push")
    assert (manifest(local_hub)["epoch"], length(local_hub)) == (2, 1)
    assert not old & {row[:40] for row in local_hub.git("rev-list", "--objects", REF).splitlines()}
    cache = b"".join(path.read_bytes() for path in (ana.folder / "git-cache").iterdir())
    assert len(cache) < 2000
    assert not any(oid.encode() in cache for oid in old)


def test_the_cache_holds_no_pack(local_hub, machine):
    ana = local_hub.join(machine("ana"))
    fill(ana, 50)
    edit_and_push(ana, 2)
    ben = cloned(local_hub, machine)
    files = [row.split() for row in local_hub.git("rev-list", "--objects", REF).splitlines()]
    pieces = {row[0] for row in files if row[-1].endswith("/0000")}
    assert len(pieces) == 2
    for peer in (ana, ben):
        [note] = (peer.folder / "git-cache").iterdir()
        assert not any(oid.encode() in note.read_bytes() for oid in pieces)


@pytest.mark.parametrize("erasure", ["made here", "pulled"])
def test_an_erasure_clears_what_a_killed_download_left(local_hub, machine, tmp_path, monkeypatch, erasure):
    ana, ben = local_hub.join(machine("ana")), local_hub.join(machine("ben"))
    leaked = ana.store("Leaked", "The word is marlinspike.")
    ana.run("push")
    with monkeypatch.context() as patch:
        real = shutil.which("git")
        install(patch, tmp_path, "git", f'"{real}" "$@"; case "$*" in *" fetch "*) kill -9 $PPID;; esac')
        process = ben.spawn("pull")
        process.communicate()
    assert process.returncode == -9
    [work] = (ben.folder / "git-cache").glob("work-*")
    assert git_holds(work, "marlinspike")
    if erasure == "pulled":
        ana.run("erase", leaked, "--confirm")
        ben.run("pull", ana.root)
    else:
        ben.run("import", "-", stdin=ana.run("export", "-").raw)
        ben.run("erase", leaked, "--confirm")
    assert not (ben.folder / "git-cache").exists()


def test_a_note_of_the_first_release_does_no_harm(local_hub, machine):
    ana = local_hub.join(machine("ana"))
    edit_and_push(ana)
    [note] = (ana.folder / "git-cache").iterdir()
    old = {
        "number": 1,
        "commit": local_hub.git("rev-parse", REF),
        "length": 1,
        "erased": "0" * 64,
        "packs": [],
    }
    body = json.dumps(old).encode()
    for path in (note, note.with_suffix("")):
        path.write_bytes(blake3(body).digest() + body)
    edit_and_push(ana)
    assert cloned(local_hub, machine).head() == ana.head()


def test_a_push_and_a_pull_start_few_git_commands(local_hub, machine, tmp_path, monkeypatch):
    ana = local_hub.join(machine("ana"))
    edit_and_push(ana)
    ben = cloned(local_hub, machine)
    ana.store("Tides")
    log = tmp_path / "commands"
    install(monkeypatch, tmp_path, "git", f'echo "$*" >>"{log}"; exec "{shutil.which("git")}" "$@"')
    for peer, command, expected in (
        (ana, "push", ["config", "config", "fetch", "var", "push"]),
        (ben, "pull", ["config", "config", "fetch"]),
    ):
        log.write_text("")
        peer.run(command)
        assert [re.sub(r"-c \S+ ", "", line).split()[0] for line in log.read_text().splitlines()] == expected


def rewrite(hub, change):
    """Amend the memory's last commit with plain git."""
    work = hub.repository.parent / "tamper"
    git(work.parent, "init", "-q", work)
    git(work, "fetch", "-q", hub.repository, REF)
    git(work, "checkout", "-q", "FETCH_HEAD")
    change(work)
    git(work, "add", "-A")
    git(work, "commit", "-q", "--amend", "--no-edit")
    git(work, "push", "-qf", hub.repository, f"HEAD:{REF}")


def with_fields(**fields):
    def change(work):
        path = work / "manifest.json"
        path.write_text(json.dumps(json.loads(path.read_text()) | fields))

    return change


def test_a_manifest_built_with_other_erasures_is_replaced_though_the_head_is_the_same(local_hub, machine):
    ana = local_hub.join(machine("ana"))
    edit_and_push(ana, 2)
    rewrite(local_hub, with_fields(erased="0" * 64, later="A field of a later release"))
    assert ana.json("push")["pushed"]
    assert length(local_hub) == 1
    assert not ana.json("push")["pushed"]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (with_fields(format=2, packs=None), "format version 2"),
        (with_fields(features=["sealed"]), "lacks: sealed"),
        (with_fields(packs=[]), "manifest is malformed"),
        (with_fields(packs=[{"name": "../x", "size": 1, "tip": "0" * 64}]), "manifest is malformed"),
        (with_fields(tips={"refs/private/main": "0" * 64}), "does not hold"),
        (lambda work: (work / "manifest.json").write_text("[" * 100_000), "manifest is malformed"),
        (lambda work: next(work.glob("*/0000")).write_bytes(b"other"), "does not match its name"),
        (lambda work: next(work.glob("*/0000")).unlink(), "does not hold"),
        (lambda work: (work / "main.py").write_text("pass"), "something other than knowl's memory"),
    ],
)
def test_a_remote_that_cannot_be_read_is_refused_and_left_alone(local_hub, machine, change, words):
    edit_and_push(local_hub.join(machine("ana")))
    rewrite(local_hub, change)
    before = local_hub.git("rev-parse", REF)
    ben = local_hub.join(machine("ben"))
    ben.store("Fares")
    for command in ("pull", "push"):
        assert words in ben.refuse(command)
    assert local_hub.git("rev-parse", REF) == before


@pytest.mark.parametrize("kind", ["local_hub", "gitless_http_hub"])
def test_a_file_of_over_32_mib_is_refused(request, machine, kind):
    hub = request.getfixturevalue(kind)
    edit_and_push(hub.join(machine("ana")))
    rewrite(hub, lambda work: next(work.glob("*/0000")).write_bytes(bytes(32 * 2**20 + 1)))
    assert "over 32 MiB" in hub.join(machine("ben")).refuse("pull")


def test_a_download_over_the_limit_is_refused_and_not_kept(git_hub, machine, monkeypatch):
    ana, ben = git_hub.join(machine("ana")), git_hub.join(machine("ben"))
    fill(ana, 200)
    ana.run("push")
    monkeypatch.setattr(git_layout, "MAX_PACK_SIZE", 20_000)
    assert "sent over" in ben.refuse("pull")
    assert not (ben.folder / "git-cache").exists()


@pytest.mark.parametrize("options", [[], ["--delta-base-offset"]])
def test_git_deltas_are_read_and_their_results_count_towards_the_limit(tmp_path, monkeypatch, options):
    git(tmp_path, "init", "-q")
    noise, files = os.urandom(50_000), {}
    for ending in (b"a", b"bb", b"ccc"):
        (tmp_path / "file").write_bytes(noise + ending)
        files[git(tmp_path, "hash-object", "-w", "--no-filters", "file")] = git_objects.BLOB, noise + ending
    command = ["git", "pack-objects", "-q", "--stdout", *options]
    packfile = subprocess.check_output(command, input="\n".join([*files, ""]).encode(), cwd=tmp_path)
    assert len(packfile) < 60_000
    assert git_objects.read_objects(packfile) == files
    monkeypatch.setattr(git_objects, "allowance_for", lambda _: 120_000)
    with pytest.raises(ValueError, match="expands too far"):
        git_objects.read_objects(packfile)


def test_a_host_that_allows_only_branches_works_with_a_ref(git_hub, machine):
    hook = 'case "$1" in refs/heads/*) ;; *) echo "Only branches live here" >&2; exit 1;; esac'
    script(git_hub.repository / "hooks" / "update", hook)
    ana = git_hub.join(machine("ana"))
    ana.store("Tides")
    message = ana.refuse("push")
    assert all(words in message for words in ("rejected the push", "Only branches live here", "--ref"))
    assert not any(remote.get("ahead") == 0 for remote in ana.json("status")["remotes"])
    ana.run("remote", "remove", "origin")
    git_hub.join(ana, "--ref", "memory").run("push")
    assert ana.json("remote", "list")[0]["ref"] == "refs/heads/memory"
    assert cloned(git_hub, machine, "--ref", "refs/heads/memory").head() == ana.head()


def test_a_branch_of_code_is_never_overwritten(git_hub, machine):
    ana = git_hub.join(machine("ana"), "--ref", "main")
    ana.store("Tides")
    for command in ("push", "sync"):
        assert "something other than knowl's memory" in ana.refuse(command)


def test_a_branch_of_code_is_known_from_the_start_of_the_download(local_hub, machine):
    work = local_hub.repository.with_suffix(".work")
    # Were the download read to its end, this file would get it refused as damaged instead.
    (work / "large.bin").write_bytes(bytes(33 * 2**20))
    git(work, "add", ".")
    git(work, "commit", "-qm", "Add a large file")
    ana = machine("ana")
    ana.run("remote", "add", "origin", work, "--ref", "main")
    assert "something other than knowl's memory" in ana.refuse("pull")


def test_a_host_that_hangs_up_on_being_told_of_folders_is_asked_without_them(gitless_http_hub, machine):
    http_hub = gitless_http_hub
    ana = http_hub.join(machine("ana"))
    edit_and_push(ana)
    ben = cloned(http_hub, machine)
    edit_and_push(ana)
    hang_up = 200, {"Content-Type": "application/x-git-upload-pack-result"}
    http_hub.server.override = lambda request: request.body.count(b"have ") > 1 and hang_up
    ben.run("pull")
    assert ben.head() == ana.head()


def test_a_host_that_forbids_force_pushes_goes_on_without_repacking(local_hub, machine, short_epochs):
    local_hub.git("config", "receive.denyNonFastForwards", "true")
    ana = local_hub.join(machine("ana"), "--ref", "memory")
    edit_and_push(ana, 4)
    leaked = ana.store("Leaked")
    assert "without repacking" in ana.run("push").err
    assert cloned(local_hub, machine, "--ref", "memory").head() == ana.head()
    with ana.open() as project, writing(project, "erase") as write:
        write.erase(write.shared, ITEMS + leaked)
    assert "force-push" in ana.refuse("push")


def test_a_transfer_cut_halfway_changes_nothing(far_hub, machine):
    ana, ben = far_hub.join(machine("ana")), far_hub.join(machine("ben"))
    fill(ana, 600)
    for peer, command in ((ana, "push"), (ben, "pull")):
        before = far_hub.git("for-each-ref")
        far_hub.wire.cut_at = far_hub.wire.moved + 80_000
        assert "broke off" in peer.refuse(command)
        assert far_hub.git("for-each-ref") == before
        far_hub.wire.cut_at = float("inf")
        peer.run(command)
    assert ben.head() == ana.head()


@pytest.mark.parametrize("accident", [("update-ref", REF, f"{REF}~2"), ("update-ref", "-d", REF)])
def test_a_remote_that_lost_commits_takes_nothing_away_and_gets_them_back(git_hub, machine, accident):
    ana = git_hub.join(machine("ana"))
    edit_and_push(ana, 3)
    head = ana.head()
    git_hub.git(*accident)
    assert ana.json("pull")["ahead"] >= 2
    assert ana.head() == head
    assert ana.json("push")["pushed"]
    assert cloned(git_hub, machine).head() == head


def test_a_head_that_is_no_descendant_travels_after_gc_swept_the_old_one(local_hub, machine, short_epochs):
    ana = local_hub.join(machine("ana"))
    fill(ana, 100)
    ana.store("Tides")
    with ana.open() as project, writing(project, "pull") as write:
        tip = read_commit(write.txn, write.shared.head)
        merge = write_merge(write.txn, tip.tree, tip.id, tip.parents[0])
        write.advance(write.shared, merge)
    ana.run("push")
    ben = cloned(local_hub, machine)
    with ana.open() as project, writing(project, "pull") as write:
        write.advance(write.shared, tip.id)
    assert ana.json("push")["pushed"]
    assert cloned(local_hub, machine).head() == tip.id.hex()
    with ana.open() as project, project.database.write() as txn:
        txn.staged_values[OBJECT_SPACE + merge] = None
    edit_and_push(ana, 3)
    assert manifest(local_hub)["epoch"] == 2
    ben.run("sync")
    ana.run("sync")
    assert cloned(local_hub, machine).items() == ben.items() == ana.items()


@pytest.mark.parametrize(
    "damage",
    [
        lambda path: shutil.rmtree(path.parent),
        lambda path: path.write_bytes(path.read_bytes().replace(b'"pushes":1', b'"pushes":7')),
        lambda path: path.write_bytes(b""),
        lambda path: (path.unlink(), path.mkdir()),
        lambda path: (shutil.rmtree(path.parent), path.parent.write_text("In the way")),
    ],
)
def test_the_cache_heals(local_hub, machine, damage):
    ana = local_hub.join(machine("ana"))
    edit_and_push(ana)
    [path] = (ana.folder / "git-cache").iterdir()
    sound = path.read_bytes()
    damage(path)
    ana.run("pull")
    assert (list(path.parent.iterdir()), path.read_bytes()) == ([path], sound)
    assert (path.parent.stat().st_mode & 0o777, path.stat().st_mode & 0o777) == (0o700, 0o600)
    assert str(ana.root).encode() not in sound


def test_the_cache_may_vanish_in_the_middle_of_a_push(local_hub, machine):
    ana = local_hub.join(machine("ana"))
    edit_and_push(ana)
    ana.store("Tides")
    with ana.open() as project, closing(open_remote(project, choose(project, None))) as remote:
        remote.head()
        shutil.rmtree(ana.folder / "git-cache")
        with project.read() as views:
            assert remote.replace_head(views.shared)
    assert cloned(local_hub, machine).head() == ana.head()


def test_processes_of_one_store_can_sync_at_once(local_hub, machine):
    ana, ben = local_hub.join(machine("ana")), local_hub.join(machine("ben"))
    edit_and_push(ben, 2)
    ana.store("Tides")
    for process in [ana.spawn("sync") for _ in range(3)]:
        errors = process.communicate()[1]
        assert process.returncode == 0, errors.decode()
    assert len(cloned(local_hub, machine).items()) == 3


def test_a_worktree_syncs_the_store_of_its_repository(local_hub, machine, tmp_path, monkeypatch):
    git(tmp_path, "clone", "-q", local_hub.url, "code")
    git(tmp_path / "code", "worktree", "add", "-q", tmp_path / "feature")
    code, feature = Machine(tmp_path / "code"), Machine(tmp_path / "feature")
    code.run("init")
    git(code.root, "config", f"url.{local_hub.url}.insteadOf", "team:memory")
    feature.run("remote", "add", "origin", "team:memory")
    feature.store("Tides")
    with monkeypatch.context() as as_in_a_hook:
        as_in_a_hook.setenv("GIT_DIR", str(code.root / ".git"))
        as_in_a_hook.setenv("GIT_OBJECT_DIRECTORY", str(code.root / ".git" / "objects"))
        feature.run("sync")
    assert cloned(local_hub, machine).head() == code.head()
    assert git(feature.root, "status", "--porcelain") == git(code.root, "status", "--porcelain") == ""


def test_a_path_remote_does_not_import_dulwich(path_hub, machine):
    ana = path_hub.join(machine("ana"))
    ana.store("Tides")
    command = [sys.executable, "-X", "importtime", "-m", "knowlvcs", "sync"]
    imports = subprocess.run(command, cwd=ana.root, capture_output=True, text=True, check=True).stderr
    assert "knowlvcs.exchange.remotes" in imports
    assert "dulwich" not in imports
