"""A project with file projections, driven through the library."""

import os
import subprocess
import sys

from knowlvcs.app import items as editing
from knowlvcs.app.exchange import importing
from knowlvcs.app.terms import history_for
from knowlvcs.app.writing import writing
from knowlvcs.exchange.jsonl.reader import ImportOptions
from knowlvcs.projections.files.projection import FILE_PROJECTIONS, catch_up_files
from knowlvcs.projections.interface import for_each
from knowlvcs.store import location
from knowlvcs.store.host import Host
from knowlvcs.store.project import Project
from tests.support import write_export

_DYING = """
import os, sys
from pathlib import Path
from knowlvcs.app import items as editing
from knowlvcs.app import skills
from knowlvcs.projections.files.projection import catch_up_files
from knowlvcs.store.project import Project

left = int(sys.argv[1])
def count(event, arguments):
    global left
    if event in ("os.rename", "os.remove", "os.mkdir", "os.rmdir") and (left := left - 1) < 0:
        os.kill(os.getpid(), 9)

project = Project.open(Path.cwd())
sys.addaudithook(count)
exec(sys.argv[2])
catch_up_files(project)
"""


def files_in(folder):
    found = (path for path in sorted(folder.rglob("*")) if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in found}


class Site:
    def __init__(self, root, **paths):
        self.root, self.vault, self.warnings = root, root / "notes", []
        root.mkdir(parents=True, exist_ok=True)
        self.project = Project(location.for_new_store(root, here=True), Host(warn=self._hear))
        self.project.create()
        self.folder = self.project.folder
        for name, path in paths.items():
            self.set(f"{name}.path", path)

    def catch_up(self):
        catch_up_files(self.project)

    def do(self, write, *arguments, **options):
        result = write(self.project, *arguments, **options)
        self.catch_up()
        return result

    def set(self, key, value):
        self.project.config.set(key, value)
        self.catch_up()

    def store(
        self, title, content="Some content.", category="fact", *, private=False, supersedes=None, **more
    ):
        given = {"title": title, "content": content, "category": category, **more}
        return self.do(editing.store, given, history=history_for(private), supersedes=supersedes).item.id

    def update(self, item_id, **given):
        self.do(editing.update, item_id, given)

    def forget(self, item_id):
        self.do(editing.forget, item_id)

    def erase(self, key):
        with writing(self.project, "erase") as write:
            write.erase(write.shared, key)
        self.catch_up()

    def load(self, export):
        if isinstance(export, list):
            export = write_export(self.root.with_suffix(".jsonl"), export)
        with export.open("rb") as file:
            self.do(importing.import_from, file, ImportOptions("newer", False, False))

    def page(self, item_id):
        (path,) = (path for path in self.vault.glob(f"*/*-{item_id}.md") if path.name[0] != "_")
        return path

    def rebuild(self, names=("vault", "guidance", "skills")):
        chosen = [one for one in FILE_PROJECTIONS if one.name in names]
        with self.project.read() as views:
            parts = for_each(chosen, lambda one: one.rewrite(self.project, views.shared.state))
        return {name: count for part in parts for name, count in part.items()}

    def drift(self):
        with self.project.read() as views:
            drifts = {one.name: one.drift(self.project, views.shared.state) for one in FILE_PROJECTIONS}
        return {name: found for name, found in drifts.items() if found}

    def _hear(self, message):
        """What a write tells of its own effects is no concern of the projections."""
        if not any(words in message for words in ("stays retired", "ended a conflict")):
            self.warnings.append(message)

    def told(self):
        """The warnings since the last call."""
        text = "\n".join(self.warnings)
        self.warnings.clear()
        return text

    def holding(self, word):
        """The files, LMDB's and the index's aside, that have this word in their name or bytes."""
        return [
            name
            for name, data in files_in(self.root).items()
            if not name.startswith((".knowl/vcs/db-", ".knowl/vcs/index.db"))
            and word.encode() in name.lower().encode() + data.lower()
        ]

    def die_during(self, code, after):
        """Run a write in a process that is killed after this many changes to folders. False if it lived."""
        done = subprocess.run(
            [sys.executable, "-c", _DYING, str(after), code],
            cwd=self.root,
            capture_output=True,
            env={**os.environ, "PYTHONDONTWRITEBYTECODE": "1"},
        )
        assert done.returncode in (0, -9, 9), done.stderr.decode()  # Windows has no negative codes.
        return done.returncode != 0

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.project.close()
