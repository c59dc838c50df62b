"""Vector search, with the real model."""

import os
import shutil
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from knowlvcs import Memory
from knowlvcs.app.writing import writing
from knowlvcs.locks import locked
from knowlvcs.projections.findings import Drift
from knowlvcs.projections.vectors import models
from knowlvcs.projections.vectors import project_vectors as vectors
from knowlvcs.projections.vectors.embedding import current_states
from knowlvcs.projections.vectors.model_files import find_model
from knowlvcs.projections.vectors.tables import EmbeddingCache
from knowlvcs.store.host import user_folder
from knowlvcs.store.settings.config import SETTINGS
from tests.support import item_record, write_export

DEFAULT = SETTINGS[models.MODEL].default
HEAVY = ("onnxruntime", "tokenizers", "numpy", "huggingface_hub")

REFUND = ("Refund window", "A customer may return goods within 14 days and be refunded in full.")
LEAK = ("The worker leaks memory", "It grows until it is killed, so it restarts every hour.")
PHOTOS = ("Images are served as WebP", "Uploads are resized to three widths.")
# None shares a word with its answer.
MONEY_BACK, OUT_OF_RAM, THUMBNAILS = (
    "getting money back for a purchase",
    "process runs out of RAM",
    "photo thumbnail format",
)


@pytest.fixture
def ids(knowl):
    """Three items, stored before there is any model."""
    return [knowl.store(*item) for item in (REFUND, LEAK, PHOTOS)]


@pytest.fixture
def shop(knowl, ids, model):
    use(knowl, model)
    assert knowl.json("vectors", "embed")["computed"] == 3
    return knowl


def use(knowl, model):
    knowl.run("config", "set", models.MODEL, model)


def found(knowl, *arguments):
    result = knowl.run("query", *arguments)
    assert not result.err
    return [item["id"] for item in result.json]


def call(knowl, function):
    with knowl.open() as project:
        return function(project)


def rebuild(knowl):
    with knowl.open() as project, current_states(project) as states:
        return vectors.rebuild_vectors(project, states)


def sql(knowl, statement, *values, file=vectors.VECTORS_FILE):
    with closing(sqlite3.connect(knowl.folder / file, isolation_level=None)) as connection:
        return connection.execute(statement, values).fetchall()


def rows(knowl):
    return {
        row[0].decode(): row[1:] for row in sql(knowl, "SELECT id, hash, vector, history, seal FROM vectors")
    }


def bytes_kept(knowl):
    return b"".join(path.read_bytes() for path in knowl.folder.glob("*.db*"))


def record_erasure(knowl, item_id):
    """As a pull does: the item is hidden, and no bytes are destroyed yet."""
    with knowl.open() as project, writing(project, "erase") as write:
        write.erase(write.shared, f"item/{item_id}")


def import_many(knowl, count):
    records = [item_record(f"{n:016x}", f"Crate {n}", f"It weighs {n} kilos.") for n in range(count)]
    return write_export(knowl.root / "many.jsonl", records)


def in_new_process(knowl, *commands, without=(), env=None):
    """Run commands as a user would, and return the heavy packages that they imported."""
    script = f"""
import sys
sys.modules.update(dict.fromkeys({without!r}))
from knowlvcs.cli.main import run
for command in {[[str(word) for word in command] for command in commands]!r}:
    assert run(command) == 0
print("\\nimported", *(name for name in {HEAVY!r} if sys.modules.get(name)))
"""
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=knowl.root, env=env, capture_output=True, text=True
    )
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.splitlines()[-1].split()[1:]


STORE = ("store", "Diesel only.", "--title", "Fuel", "--category", "fact")


def test_download_turns_on_search_by_meaning(knowl, ids, model):
    assert found(knowl, MONEY_BACK) == []
    assert "knowl vectors download" in knowl.refuse("vectors", "embed")
    report = {"model": DEFAULT, "downloaded": True, "computed": 3, "cached": 0, "waiting": 0}
    assert knowl.json("vectors", "download") == report
    assert [found(knowl, text)[0] for text in (MONEY_BACK, OUT_OF_RAM, THUMBNAILS)] == ids
    assert knowl.json("context", "--token-budget", 500, "--query", MONEY_BACK)["items"][0]["id"] == ids[0]
    assert "3 of 3 items" in knowl.run("vectors", "status").out
    assert knowl.json("vectors", "download") == {**report, "downloaded": False, "computed": 0}
    knowl.run("config", "set", models.ENABLED, "false")
    assert found(knowl, MONEY_BACK) == []
    assert "turned off" in knowl.refuse("vectors", "download")


@pytest.mark.parametrize(
    "text", ["banana bread recipe", "xqzzy", "今日の天気", "погода завтра", "🚢", "?!", "1234", " "]
)
def test_a_query_with_no_related_item_finds_nothing(shop, text):
    shop.store("住所の入力", "日本の住所は郵便番号から自動で補完する。")
    shop.store("Правило возврата", "Билет можно вернуть за сутки.")
    assert found(shop, text) == []


def test_an_exact_identifier_beats_a_likeness(shop):
    exact = shop.store(
        "Night shift notes", "The canteen shuts at ten, and the lift is slow. See thumbnail_picture_format."
    )
    assert found(shop, "thumbnail_picture_format")[0] == exact
    assert len(found(shop, "thumbnail_picture_format")) == 2


def test_filters_limits_and_freshness_apply_to_matches_by_meaning(shop, ids):
    twin = shop.store(*REFUND, "--tag", "legal", category="goal")
    assert (
        found(shop, MONEY_BACK, "--category", "goal") == found(shop, MONEY_BACK, "--tag", "legal") == [twin]
    )
    assert found(shop, MONEY_BACK, "--limit", 0) == []
    for stale, fresh in ((twin, ids[0]), (ids[0], twin)):
        shop.run("update", stale, "--freshness", "stale")
        shop.run("update", fresh, "--freshness", "fresh")
        assert found(shop, MONEY_BACK, "--limit", 10**30) == [fresh, stale]
    shop.run("update", twin, "--status", "deprecated")
    assert found(shop, MONEY_BACK) == [ids[0]]
    assert found(shop, MONEY_BACK, "--status", "deprecated", "--limit", 1) == [twin]


def test_a_private_item_is_found_by_meaning(knowl, model):
    use(knowl, model)
    knowl.store(*REFUND, "--local")
    assert [item["local"] for item in knowl.json("query", MONEY_BACK)] == [True]


def test_the_past_is_searched_by_what_items_said_then(knowl, ids, model):
    then = knowl.head()
    knowl.run("update", ids[0], "--title", PHOTOS[0], "--content", "Scaled to fit.")
    knowl.run("forget", ids[1])
    use(knowl, model)
    assert found(knowl, MONEY_BACK) == found(knowl, OUT_OF_RAM) == []
    before = rows(knowl)
    assert found(knowl, MONEY_BACK, "--as-of", then) == [ids[0]]
    assert found(knowl, OUT_OF_RAM, "--as-of", then) == [ids[1]]
    assert found(knowl, THUMBNAILS, "--as-of", then) == [ids[2]]
    assert rows(knowl) == before


@pytest.mark.parametrize("enabled", ["true", "false"])
def test_a_corrected_or_forgotten_item_leaves_no_stale_vector(shop, ids, enabled):
    before = rows(shop)
    shop.run("config", "set", models.ENABLED, enabled)
    shop.run("update", ids[0], "--title", "Fuel", "--content", "Diesel only.")
    shop.run("forget", ids[1])
    after = rows(shop)
    assert after.keys() == {ids[0], ids[2]}
    assert after[ids[0]][1] != before[ids[0]][1]
    assert after[ids[2]] == before[ids[2]]


def test_a_rebuild_gives_the_same_rows_and_computes_nothing_twice(knowl, ids, model):
    assert rebuild(knowl) == {"computed": 0, "cached": 0}
    assert not (knowl.folder / vectors.VECTORS_FILE).exists()
    use(knowl, model)
    assert rebuild(knowl) == {"computed": 3, "cached": 0}
    first = rows(knowl)
    assert rebuild(knowl) == {"computed": 0, "cached": 3}
    assert rows(knowl) == first
    sql(
        knowl,
        "UPDATE embeddings SET vector = zeroblob(768) WHERE rowid = 1",
        file=EmbeddingCache.FILE,
    )
    assert rebuild(knowl) == {"computed": 1, "cached": 2}
    assert rows(knowl) == first


def test_vectors_kept_live_equal_a_rebuild(shop):
    texts = st.sampled_from(["Diesel.", "Nul\0 and \ud800", "車両甲板", "long " * 2000])
    steps = st.tuples(st.sampled_from(["store", "update", "forget"]), texts, st.integers(0, 9))

    @settings(max_examples=10)
    @given(st.lists(steps, min_size=1, max_size=4))
    def check(script):
        with Memory(shop.root) as memory:
            for action, text, number in script:
                held = sorted(item.id for item in memory.items())
                if action == "store" or not held:
                    memory.store(f"Title {number}", text)
                elif action == "update":
                    memory.update(held[number % len(held)], content=text)
                else:
                    memory.forget(held[number % len(held)])
            memory.query("anything \0\ud800")
        live = rows(shop)
        assert rebuild(shop) == {"computed": 0, "cached": len(shop.items())}
        assert rows(shop) == live

    check()


def test_another_model_replaces_every_vector_and_keeps_the_cache(shop, ids, model, tmp_path):
    first = rows(shop)
    other = shutil.copytree(model, tmp_path / "other")
    use(shop, "../other")
    assert shop.json("vectors", "embed")["computed"] == 0
    # Pooled this way, the same weights call any two texts alike, as some models do.
    (other / "1_Pooling").mkdir()
    (other / "1_Pooling" / "config.json").write_text('{"pooling_mode_cls_token": true}')
    assert shop.json("vectors", "embed")["computed"] == 3
    assert all(rows(shop)[item][1] != first[item][1] for item in ids)
    assert (found(shop, OUT_OF_RAM)[0], found(shop, "banana bread recipe")) == (ids[1], [])
    use(shop, model)
    assert shop.json("vectors", "embed")["cached"] == 3
    assert rows(shop) == first


def test_an_erased_item_leaves_the_rows_at_once_and_the_files_at_a_scrub(shop, ids):
    old = rows(shop)
    shop.run("update", ids[1], "--content", "Mended.")
    shop.run("vectors", "embed")
    erased = rows(shop)[ids[1]]
    traces = [trace[:64] for trace in (*old[ids[1]][:2], *erased[:2])]
    assert all(trace in bytes_kept(shop) for trace in traces)
    # An idle connection keeps each write-ahead log in being.
    with (
        closing(sqlite3.connect(shop.folder / vectors.VECTORS_FILE)) as one,
        closing(sqlite3.connect(shop.folder / EmbeddingCache.FILE)) as two,
    ):
        for connection in (one, two):
            connection.execute("SELECT * FROM watermarks").fetchall()
        record_erasure(shop, ids[1])
        assert ids[1] not in rows(shop)
        assert found(shop, OUT_OF_RAM) == found(shop, OUT_OF_RAM, "--as-of", "HEAD~2") == []
        shop.run("config", "set", models.ENABLED, "false")
        call(shop, vectors.scrub_vectors)
        assert not any(trace in bytes_kept(shop) for trace in traces)
    assert rows(shop) == {item: old[item] for item in (ids[0], ids[2])}


def test_a_text_erased_while_it_is_embedded_is_not_kept(knowl, ids, model, monkeypatch):
    use(knowl, model)
    embedder = models.load(find_model(model))
    embed, made = embedder.embed, []

    def embed_and_erase(text):
        if text.startswith(LEAK[0]):
            record_erasure(knowl, ids[1])
            call(knowl, vectors.scrub_vectors)
            made.append(embed(text))
        return embed(text)

    monkeypatch.setattr(embedder, "embed", embed_and_erase)
    knowl.run("vectors", "embed")
    assert made[0][:64] not in bytes_kept(knowl)
    assert rows(knowl)[ids[0]][1][:64] in bytes_kept(knowl)


def test_health_tells_drift_by_content_and_changes_nothing(shop, ids):
    assert call(shop, vectors.vector_status) == vectors.VectorHealth(
        True, shop.json("config", "get", models.MODEL), [], [], 3, 3
    )
    sql(shop, "UPDATE vectors SET id = ? WHERE id = ?", b"stray", ids[0].encode())
    sql(shop, "UPDATE vectors SET vector = ? WHERE id = ?", rows(shop)[ids[2]][1], ids[1].encode())
    before = bytes_kept(shop)
    health = call(shop, vectors.vector_status)
    assert (health.drift, health.embedded) == (Drift([ids[0]], ["stray"], [ids[1]]), 1)
    assert bytes_kept(shop) == before
    assert found(shop, THUMBNAILS) == [ids[2]]
    rebuild(shop)
    assert not call(shop, vectors.vector_status).drift


def test_a_missing_model_is_a_problem_only_where_vectors_were_asked_for(knowl):
    health = knowl.json("vectors", "status")
    assert (health["on"], health["problems"]) == (False, [])
    assert "knowl vectors download" in health["notes"][-1]["fix"]
    knowl.run("config", "set", models.ENABLED, "true")
    assert knowl.json("vectors", "status")["problems"] == health["notes"]
    use(knowl, "./nowhere")
    assert "nowhere does not hold" in knowl.json("vectors", "status")["problems"][-1]["cause"]
    assert not list(knowl.folder.glob("[ve][em]*"))


def test_a_broken_model_loses_no_write_and_no_keyword_answer(knowl, ids, model):
    folder = shutil.copytree(model, user_folder() / models.MODELS_FOLDER / DEFAULT.replace("/", "--"))
    find_model(folder).weights.write_bytes(b"junk")
    assert "The change is saved" in knowl.run("import", import_many(knowl, 20)).err
    result = knowl.run("query", "refund")
    assert ([item["id"] for item in result.json], "keyword alone" in result.err) == ([ids[0]], True)
    assert "cannot be used" in knowl.json("vectors", "status")["problems"][0]["cause"]
    assert knowl.json("vectors", "download")["downloaded"]
    assert found(knowl, MONEY_BACK) == [ids[0]]


@pytest.mark.parametrize("file", [vectors.VECTORS_FILE, EmbeddingCache.FILE])
def test_a_damaged_file_is_started_afresh_and_an_unusable_one_is_done_without(shop, ids, file):
    (shop.folder / file).write_bytes(b"junk" * 5000)
    assert bool(shop.json("vectors", "status")["problems"]) == (file == vectors.VECTORS_FILE)
    assert f"{file} is damaged" in shop.run(*STORE).err
    assert found(shop, MONEY_BACK) == [ids[0]]
    (shop.folder / file).unlink()
    (shop.folder / file).mkdir()
    kept = shop.store("Paint", "It is blue.")
    assert shop.json("query", "paint")[0]["id"] == kept


def test_a_large_import_embeds_a_part_and_the_rest_is_found_by_keyword(shop, ids):
    assert "knowl vectors embed" in shop.run("import", import_many(shop, 600)).err
    waiting = [item for item, row in rows(shop).items() if row[1] is None]
    assert 600 - 256 <= len(waiting) < 600
    assert found(shop, f"crate {int(min(waiting), 16)}")[0] == min(waiting)
    assert rows(shop)[min(waiting)][1] is None
    assert found(shop, MONEY_BACK)[0] == ids[0]
    health = call(shop, vectors.vector_status)
    assert (health.drift, health.problems) == (Drift(), [])
    assert 603 - len(waiting) < health.embedded < health.items == 603


LOCK_FILES = ("vectors.lock", "embeddings.lock", "embedder.lock")


@pytest.mark.parametrize("lock", LOCK_FILES)
def test_a_held_lock_stops_no_write_and_no_query(shop, ids, lock):
    with locked(shop.folder / lock):
        shop.run("update", ids[1], "--title", "Fuel", "--content", "Diesel only.")
        assert [found(shop, text) for text in (MONEY_BACK, OUT_OF_RAM, "diesel")] == [[ids[0]], [], [ids[1]]]
    assert found(shop, "petrol") == [ids[1]]


def test_threads_share_one_warm_model(knowl, ids, model):
    use(knowl, model)
    call(knowl, vectors.warm_up)
    assert models.is_loaded(find_model(model))
    warm = models.load(find_model(model))
    knowl.run("vectors", "embed")

    def work(number):
        with Memory(knowl.root) as memory:
            memory.store(f"Crate {number}", "It is heavy.")
            return memory.query(MONEY_BACK)[0].id

    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(work, range(8))) == {ids[0]}
    assert models.load(find_model(model)) is warm
    knowl.run("vectors", "embed")
    health = call(knowl, vectors.vector_status)
    assert (health.embedded, health.drift) == (11, Drift())


@pytest.mark.skipif(sys.platform == "win32", reason="Modes are POSIX's.")
def test_the_files_are_named_and_owner_only(knowl, ids, model):
    found(knowl, "refund")
    before = set(knowl.folder.iterdir())
    use(knowl, model)
    knowl.run("vectors", "embed")
    made = {path for path in set(knowl.folder.iterdir()) - before if not path.name.startswith("config.")}
    assert {path.name for path in made} == {
        vectors.VECTORS_FILE,
        EmbeddingCache.FILE,
        *LOCK_FILES,
    }
    assert {path.stat().st_mode & 0o777 for path in made} == {0o600}


def test_a_small_write_leaves_loading_the_model_to_the_next_query(shop):
    assert in_new_process(shop, STORE, ["list"], ["status"]) == []
    assert sum(row[1] is None for row in rows(shop).values()) == 1
    assert in_new_process(shop, ["query", "petrol"]) == ["onnxruntime", "tokenizers", "numpy"]
    assert all(row[1] for row in rows(shop).values())


@contextmanager
def empty_hub(requests):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.path)
            self.send_error(404)

        do_HEAD = do_GET

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def test_only_the_download_command_uses_the_network(knowl, model, tmp_path):
    knowl.run("config", "set", models.ENABLED, "true")
    commands = STORE, ["import", import_many(knowl, 20)], ["query", "petrol"], ["vectors", "status"]
    requests = []
    with empty_hub(requests) as address:
        env = {**os.environ, "HF_ENDPOINT": address, "HF_HOME": str(tmp_path / "hf"), "no_proxy": "127.0.0.1"}
        assert in_new_process(knowl, *commands, env=env) == []
        assert requests == []
        with knowl.spawn("vectors", "download", env=env, text=True) as download:
            assert "could not be downloaded" in download.communicate()[1]
        assert download.returncode == 1
        assert any(DEFAULT in path for path in requests)
        assert not (user_folder() / models.MODELS_FOLDER).exists()

        requests.clear()
        use(knowl, model)
        assert "huggingface_hub" not in in_new_process(knowl, *commands, ["vectors", "download"], env=env)
        assert requests == []


def test_all_works_without_the_extra(shop, ids, monkeypatch):
    commands = (
        STORE,
        ["forget", ids[1]],
        ["import", import_many(shop, 20)],
        ["query", "refund"],
        ["vectors", "status"],
    )
    in_new_process(shop, *commands, without=HEAVY)
    assert ids[1] not in rows(shop)
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    assert (found(shop, "refund"), found(shop, MONEY_BACK)) == ([ids[0]], [])
    assert "'.[vectors]'` in a clone" in shop.refuse("vectors", "download")
    assert "'.[vectors]'` in a clone" in shop.json("vectors", "status")["problems"][0]["fix"]
    assert rebuild(shop) == {"computed": 0, "cached": 0}
