"""Taking back what a clone that failed has made, and nothing else."""

import os
from contextlib import suppress
from fnmatch import fnmatchcase

from knowlvcs.files import remove_tree, replace_file
from knowlvcs.projections.listing import FILES
from knowlvcs.store import location
from knowlvcs.store.project import IGNORE_FILE
from knowlvcs.store.settings.config import REMOTES_FILE


class CloneRollback:
    """The store's folder as a clone found it, so that a clone that fails takes back only its own work."""

    def __init__(self, where: location.Location) -> None:
        self._folder = folder = where.folder
        needed = {folder, *folder.parents, where.root, *where.root.parents}
        self._missing = sorted((path for path in needed if not os.path.lexists(path)), reverse=True)
        self._mode = folder.stat().st_mode if folder.is_dir() else None
        self._held = set(folder.glob("*"))
        rewritten = (folder / name for name in (IGNORE_FILE, REMOTES_FILE, location.ROOT_FILE))
        self._texts = {path: path.read_bytes() for path in rewritten if path.is_file()}

    def run(self) -> None:
        with suppress(OSError):
            for path in set(self._folder.glob("*")) - self._held:
                if any(fnmatchcase(path.name, entry.name) for entry in FILES):
                    remove_tree(path) if path.is_dir() else path.unlink()
            for path, text in self._texts.items():
                replace_file(path, text)
            if self._mode is not None:
                self._folder.chmod(self._mode)
        for folder in self._missing:
            with suppress(OSError):  # Someone may have put a file there meanwhile.
                folder.rmdir()
