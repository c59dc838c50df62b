"""The viewer's pages at 100,000 items and 50,000 commits: `python -m benchmarks.viewer [FOLDER [PAGE]]`.

With a folder, the store is made there once and kept for later runs. PAGE is a part of the names to measure.
"""

import json
import random
import subprocess
import sys
import time
from datetime import UTC, datetime, timedelta
from http.client import HTTPConnection
from pathlib import Path
from statistics import median
from urllib.parse import quote, urlsplit

from benchmarks.inputs import prose, write_export
from benchmarks.measure import START_FLOOR, heading, line, scratch, seconds, verdict
from knowlvcs import Memory
from knowlvcs.app import items
from knowlvcs.app.settings import set_setting
from knowlvcs.app.terms import Host, Project
from knowlvcs.app.writing import writing
from knowlvcs.knowledge.keys import ITEMS
from knowlvcs.refs.ancestry import walk
from knowlvcs.store import editing
from knowlvcs.store.authoring import Author
from knowlvcs.times import days_between, format_time

COUNT, COMMITS, DAYS, BRANCHES, PROPOSALS = 100_000, 50_000, 365, 200, 30
RUNS = 7
_BATCH = 1000


def branch_off(project, chance, ids):
    """Each branch has five commits, and main goes on for a week without them."""
    for number in range(BRANCHES):
        with writing(project.on(f"work-{number}"), "update") as write:
            for item in chance.sample(ids, 5):
                editing.apply(write, write.find(item), {"content": prose(chance, 100)})
                write.commit_staged()


def edit(folder):
    """Eight people and their agents edit for a year. A batch of commits shares a transaction, to save time."""
    chance, start = random.Random(5), datetime.now(UTC) - timedelta(days=DAYS)
    with Project.open(folder) as project:
        with project.read() as view:
            ids = [key.removeprefix(ITEMS) for key in view.shared.state.keys(ITEMS)]
        for first in range(0, COMMITS, _BATCH):
            if first + _BATCH == COMMITS:
                branch_off(project, chance, ids)
            with writing(project, "update") as write:
                for number in range(first, first + _BATCH):
                    if number % 10 == 0:
                        project.default_author = f"person-{chance.randrange(8)}"
                        by_agent = chance.random() < 0.7
                        project.host = Host(client="agent", session=f"s{number}") if by_agent else Host()
                    write.now = format_time(start + timedelta(days=DAYS * (number + 1) / COMMITS))
                    write.author = Author(project, write.config, write.following, write.txn, write.now)
                    # The first item gets 100 versions.
                    located = write.find(ids[0] if number % 500 == 0 else chance.choice(ids))
                    editing.apply(write, located, {"content": prose(chance, 100)})
                    write.commit_staged()
        set_setting(project, "review.agents", ["on"])
        project.proposes = True
        for item in chance.sample(ids, PROPOSALS):
            items.update(project, item, {"content": prose(chance, 100)})


def pages(folder):
    """Each page by its name, with the most costly arguments that the store offers."""
    with Project.open(folder) as project, project.read() as view:
        busy = next(view.shared.state.keys(ITEMS)).removeprefix(ITEMS)
        commits = list(walk(view.txn, [view.shared.head]))
    middle, session = commits[len(commits) // 2], next(one.session for one in commits[-100:] if one.session)
    if days_between(middle.time, commits[0].time) < DAYS / 3:
        raise RuntimeError("The commits are not spread over the year, so the past would be today.")
    query, long_ago = quote(prose(random.Random(1), 4)), middle.time[:10]
    return {
        "Overview": "/",
        "Browse": "/browse",
        "Browse, page 100": "/browse?skip=2970",
        "Browse, four words": f"/browse?q={query}",
        "Browse, three letters": "/browse?q=con",
        "Browse, a category and a tag": "/browse?category=fact&tag=topic-7",
        "Browse, a file": "/browse?path=src/module_7.py",
        "Browse, the folder of every item": "/browse?path=src",
        "Browse, an author": "/browse?author=person-3",
        "Item with 100 versions": f"/item?id={busy}",
        "Choosing a successor": f"/supersede?id={busy}",
        "Editor": f"/edit?id={busy}",
        "History": "/history",
        "History, halfway down": f"/history?before={middle.id.hex()}",
        "History of an author": "/history?author=person-3",
        "History of a session": f"/history?session={session}",
        "History of an item": f"/history?item={busy}",
        "The commit that imported every item": f"/commit?id={commits[-1].id.hex()}",
        "Branches": "/branches",
        "Browse on a branch": f"/browse?q={query}&branch=work-7",
        "Item on a branch": f"/item?id={busy}&branch=work-7",
        "What a branch changes": "/compare?from=main&to=work-7&branch=work-7",
        "Compare across half a year": f"/compare?from={long_ago}",
        "Item half a year ago": f"/item?id={busy}&at={long_ago}",
        "Browse half a year ago": f"/browse?q={query}&at={long_ago}",
        "Preview of a session's revert": f"/revert?session={session}",
        "Review": "/review",
    }


class Browser:
    def __init__(self, url):
        self._connection = HTTPConnection(urlsplit(url).netloc)
        self._headers = {}
        self._headers = {
            "Cookie": self._get("/?" + urlsplit(url).query)[0].getheader("Set-Cookie").split(";")[0]
        }

    def _get(self, path, **headers):
        self._connection.close()
        self._connection.request("GET", path, headers=self._headers | headers)
        response = self._connection.getresponse()
        body = response.read()
        if response.status >= 400:
            raise RuntimeError(f"{path} gave {response.status}")
        return response, body

    def seconds(self, path):
        """How long the first answer takes, and how long until no part of the page is missing."""
        started = time.perf_counter()
        _, body = self._get(path)
        first = time.perf_counter() - started
        while b"data-unfinished" in body:
            _, body = self._get(path, **{"Knowl-Refresh": "1"})
        return first, time.perf_counter() - started


def measure(folder, only):
    """Before each timed request another process writes, as it would on a live store."""
    command = [sys.executable, "-m", "knowlvcs", "-C", folder, "view", "--no-open", "--json", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as viewer, Memory(folder) as memory:
        try:
            browser, chance = Browser(json.loads(viewer.stdout.readline())["url"]), random.Random()
            started = browser.seconds("/browse?author=anyone")[1]
            heading(
                "Page",
                "Answer",
                "Start floor",
                "Ratio",
                "Target",
                "First visit, whole",
                "Whole after a write",
            )
            edited = memory.query("file")[0].id
            for name, path in pages(folder).items():
                if only and only.lower() not in name.lower():
                    continue
                first, samples = browser.seconds(path)[1], []
                for _ in range(RUNS):
                    memory.update(edited, content=prose(chance, 100))
                    samples.append((seconds(START_FLOOR), *browser.seconds(path)))
                floor, answer, whole = (
                    f"{1000 * median(column):,.0f} ms" for column in zip(*samples, strict=True)
                )
                ratio = median(ours / theirs for theirs, ours, _ in samples)
                line(name, answer, floor, f"{ratio:.2f}", verdict(ratio, 1), f"{1000 * first:,.0f} ms", whole)
            print(
                f"\nThe history was read, and indexed if it had to be, {started:.1f} s after the viewer started."
            )
        finally:
            viewer.terminate()


def main(kept=None, only=None):
    kept = kept and Path(kept).resolve()
    with scratch() as home:
        folder = kept or home / "store"
        if not folder.exists():
            folder.mkdir()
            write_export("items.jsonl", COUNT)
            with Memory.init(folder, host=Host(lambda: datetime.now(UTC) - timedelta(days=DAYS))) as memory:
                memory.import_file("items.jsonl")
            edit(folder)
        measure(folder, only)


if __name__ == "__main__":
    main(*sys.argv[1:])
