import pytest

from knowlvcs.errors import DamagedError, InvalidInputError, NotFoundError
from knowlvcs.objects.commit import write_commit
from knowlvcs.objects.db.database import Database
from knowlvcs.objects.tree import EMPTY_TREE
from knowlvcs.refs import names
from knowlvcs.refs.names import MAIN, PRIVATE, RefMovedError, list_refs, read_ref, reflog
from knowlvcs.refs.revisions import resolve

SNAPSHOT = "refs/snapshots/release"


@pytest.fixture
def database(tmp_path):
    made = Database(tmp_path / "store")
    made.create(names.create_refs)
    yield made
    made.close()


def move(txn, ref, old, new):
    names.move_ref(txn, ref, old, new, time="2026-02-01T00:00:00.000Z", operation="test")


@pytest.fixture
def commits(database):
    """Three in a line, at noon on 1, 2 and 3 January."""
    made = []
    with database.write() as txn:
        for day in (1, 2, 3):
            fields = {"time": f"2026-01-0{day}T12:00:00.000Z", "operation": "test"}
            made.append(write_commit(txn, EMPTY_TREE, made[-1:], fields))
        move(txn, MAIN, None, made[2])
        move(txn, SNAPSHOT, None, made[0])
        move(txn, "refs/remotes/origin/main", None, made[1])
    return made


def test_a_ref_moves_only_from_where_the_caller_saw_it(database, commits):
    for stale in (None, commits[1]):
        with pytest.raises(RefMovedError), database.write() as txn:
            move(txn, MAIN, stale, commits[0])
    with database.read() as txn:
        assert read_ref(txn, MAIN) == commits[2]
        assert len(list(reflog(txn, MAIN))) == 1


def test_the_reflog_has_every_move_newest_first(database, commits):
    with database.write() as txn:
        move(txn, MAIN, commits[2], commits[2])
        move(txn, MAIN, commits[2], commits[1])
        move(txn, SNAPSHOT, commits[0], None)
    with database.read() as txn:
        assert [(entry.number, entry.ref, entry.old, entry.new) for entry in reflog(txn)][:2] == [
            (5, SNAPSHOT, commits[0].hex(), None),
            (4, MAIN, commits[2].hex(), commits[1].hex()),
        ]
        assert list_refs(txn) == {MAIN: commits[1], "refs/remotes/origin/main": commits[1]}


@pytest.mark.parametrize("ref", [MAIN, PRIVATE])
def test_a_history_moved_back_to_nothing_is_empty_and_a_lost_ref_is_damage(database, commits, ref):
    with database.write() as txn:
        move(txn, ref, read_ref(txn, ref), commits[0])
        move(txn, ref, commits[0], None)
    with database.write() as txn:
        assert read_ref(txn, ref) is None
        txn.set_value(b"R" + ref.encode(), None)
        with pytest.raises(DamagedError, match="lost its ref"):
            read_ref(txn, ref)


@pytest.mark.parametrize("name", ["", "HEAD", "main", "a/b", "a..b", "a~1", "-a", "a b", "a\n", "a" * 101])
def test_a_name_that_would_read_as_something_else_is_refused(name):
    with pytest.raises(InvalidInputError, match="cannot name a remote"):
        names.check_name(name, "remote")


@pytest.mark.parametrize(
    ("revision", "positions"),
    [
        *((name, [2]) for name in ("HEAD", "main", MAIN, "HEAD~0", "2027-01-01")),
        *((name, [1]) for name in ("HEAD~", "main~1", "origin", "origin/main", "2026-01-02")),
        *((name, [0]) for name in ("HEAD~2", "HEAD~~", "release", SNAPSHOT, "2026-01-02T13:00+02:00")),
        ("2025-12-31", []),
    ],
)
def test_revision_names(database, commits, revision, positions):
    with database.read() as txn:
        assert resolve(txn, revision) == [commits[at] for at in positions]


def test_a_commit_goes_by_any_prefix_of_four_digits_or_more(database, commits):
    with database.read() as txn:
        for size in (4, 5, 64):
            assert resolve(txn, commits[1].hex()[:size].upper() + "~1") == [commits[0]]


@pytest.mark.parametrize(
    ("revision", "said"),
    [("HEAD~3", "before the first"), ("HEAD~x", "number"), ("relase", "release"), ("", "no revision")],
)
def test_an_unknown_revision_says_what_would_do(database, commits, revision, said):
    with pytest.raises(NotFoundError, match=said), database.read() as txn:
        resolve(txn, revision)


def test_a_name_that_two_refs_have_is_ambiguous(database, commits):
    with database.write() as txn:
        move(txn, "refs/snapshots/origin", None, commits[0])
        with pytest.raises(NotFoundError, match="refs/snapshots/origin or refs/remotes/origin/main"):
            resolve(txn, "origin")
