"""Which files an item's paths cover. A path names a file, a folder or a glob, and is kept as a *pattern*.

Letter case and the kind of slash do not count. Hooks import this module, so it imports little.
"""

import re
from collections.abc import Iterable

_MOST_ALTERNATIVES = 64
# Whatever lies deeper in the tree is more specific than any glob that starts above it.
_DEPTH_WEIGHT = 1000


def plain(path: str) -> str:
    """The form in which paths are compared. The project's root is the empty text."""
    parts = path.strip().lower().encode(errors="replace").decode().replace("\\", "/").split("/")
    return "/".join(part for part in parts if part not in ("", "."))


def _alternatives(path: str) -> list[str]:
    """`*.{ts,tsx}` stands for two globs."""
    done, open_ones = list[str](), [path]
    while open_ones and len(done) + len(open_ones) <= _MOST_ALTERNATIVES:
        one = open_ones.pop()
        if "{" in one and (group := re.search(r"\{([^{},]*,[^{}]*)\}", one)):
            open_ones += (
                one[: group.start()] + choice + one[group.end() :] for choice in group[1].split(",")
            )
        else:
            done.append(one)
    return done


def label(path: str, lines: tuple[int, int] | None) -> str:
    """A place as it is typed to cite it."""
    return path if not lines else f"{path}:{lines[0]}" + f"-{lines[1]}" * (lines[1] != lines[0])


def without_lines(typed: str) -> str:
    """A path without the lines, or the name of a test, that may follow it."""
    if ":" not in typed and "#" not in typed:
        return typed
    return re.sub(r"(:\d+([-:]\d+)?|#L\d+(-L?\d+)?|::[\w:.]+)\s*$", "", typed)


def patterns_of(paths: Iterable[str], cited: Iterable[str] = ()) -> set[str]:
    """Lines after a file's name are dropped, and a glob with no folder applies in every folder.

    A `cited` file's name is exact, whatever signs it holds.
    """
    patterns = set(map(plain, cited))
    for typed in filter(str.strip, paths):
        for path in _alternatives(without_lines(typed)):
            pattern = plain(path)
            if "*" in pattern and "/" not in path.replace("\\", "/").rstrip("/"):
                pattern = f"**/{pattern}"
            while pattern == "**" or pattern.endswith("/**"):
                pattern = pattern[:-3]
            patterns.add(pattern)
    return patterns


def _fixed_folders(pattern: str, wildcards: str) -> list[str] | None:
    """The parts before the first wildcard, or None if there is none."""
    first = min((at for sign in wildcards if (at := pattern.find(sign)) >= 0), default=None)
    return None if first is None else pattern[:first].split("/")[:-1]


def anchor_of(pattern: str) -> str | None:
    """The folder under which a glob can match, or None for a pattern that is no glob."""
    folders = _fixed_folders(pattern, "*?[")
    return None if folders is None else "/".join(folders)


def specificity(pattern: str) -> int:
    """A name such as `[id]` counts as fixed, since web frameworks use it more often than globs do."""
    if (folders := _fixed_folders(pattern, "*?")) is None:
        return _DEPTH_WEIGHT * (pattern.count("/") + bool(pattern))
    rest = "".join(pattern.split("/")[len(folders) :])
    return _DEPTH_WEIGHT * len(folders) + min(len(rest) - rest.count("*"), _DEPTH_WEIGHT - 1)


def lineage(file: str) -> list[str]:
    """The root, each folder on the way to a plain path, and that path."""
    parts = file.split("/") if file else []
    return ["/".join(parts[:end]) for end in range(len(parts) + 1)]


def _fits(step: str, name: str) -> bool:
    last_wildcard = max(map(step.rfind, "*?]"))
    if step == name or last_wildcard < 0 or not name.endswith(step[last_wildcard + 1 :]):
        return step == name
    from fnmatch import fnmatchcase

    return fnmatchcase(name, step)


def covers(pattern: str, file: str) -> bool:
    """Whether the pattern matches a plain path, or a folder that it is in."""
    parts, reached = file.split("/"), {0}
    for step in pattern.split("/") if pattern else ():
        if step == "**":
            reached = set(range(min(reached), len(parts) + 1))
        elif not (reached := {at + 1 for at in reached if at < len(parts) and _fits(step, parts[at])}):
            return False
    return True
