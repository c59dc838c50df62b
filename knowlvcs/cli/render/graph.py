"""The lines to the left of `log --graph`."""

import sys
from collections.abc import Iterable, Iterator, Sequence

_ASCII = str.maketrans("│─├┤┼╮╭╯", "|-+++..'")


class Graph:
    """Draws commits in lanes. A lane leads to one commit, and no two to the same, so the graph stays narrow."""

    def __init__(self) -> None:
        self._lanes: list[bytes | None] = []
        self._unicode = "utf" in (sys.stdout.encoding or "").lower()
        self._started = False
        # The rows of the hidden commits since the last one shown, and how many came before only one lane was
        # left.
        self._unshown: list[str] = []
        self._narrow_at: int | None = None

    def width(self, commit: bytes) -> int:
        """The columns that the graph will take beside this commit, if it is drawn next."""
        return 2 * (len(self._lanes) + (commit not in self._lanes and None not in self._lanes))

    def pass_over(self, commit: bytes, parents: Sequence[bytes]) -> None:
        """Follow the lanes past a hidden commit. A branch that splits and merges while hidden is not drawn."""
        self._note_if_narrow()
        self._unshown += self._rows(commit, parents, ())
        self._note_if_narrow()

    def _note_if_narrow(self) -> None:
        if len(self._lanes) == 1:
            self._narrow_at = len(self._unshown) if self._narrow_at is None else self._narrow_at
            del self._unshown[self._narrow_at :]

    def rows(self, commit: bytes, parents: Sequence[bytes], lines: Iterable[str]) -> Iterator[str]:
        """A commit's lines with the graph beside them, then any rows that join or split lanes."""
        yield from self._unshown if self._started else ()
        self._started, self._unshown, self._narrow_at = True, [], None
        yield from self._rows(commit, parents, lines)

    def _rows(self, commit: bytes, parents: Sequence[bytes], lines: Iterable[str]) -> Iterator[str]:
        lanes = self._lanes
        column = lanes.index(commit) if commit in lanes else self._take_lane(commit)
        for number, line in enumerate(lines):
            marker = "*" if number == 0 else "│" if parents else " "
            yield f"{self._draw({column: marker})} {line}".rstrip()
        awaited = [parent for parent in parents if parent in lanes]
        fresh = [parent for parent in parents if parent not in lanes]
        for parent in fresh[1:]:
            other = self._take_lane(parent)
            yield self._link(column, "├" if other > column else "┤", other, "╮" if other > column else "╭")
        for parent in awaited if fresh else awaited[1:]:
            other = lanes.index(parent)
            yield self._link(column, "├" if other > column else "┤", other, "┤" if other > column else "├")
        lanes[column] = fresh[0] if fresh else None
        if awaited and not fresh:
            left, right = sorted((column, lanes.index(awaited[0])))
            lanes[left], lanes[right] = awaited[0], None
            yield self._link(left, "├", right, "╯")
        while lanes and lanes[-1] is None:
            lanes.pop()

    def _take_lane(self, commit: bytes) -> int:
        if None not in self._lanes:
            self._lanes.append(None)
        column = self._lanes.index(None)
        self._lanes[column] = commit
        return column

    def _link(self, one: int, one_end: str, other: int, other_end: str) -> str:
        return self._draw({one: one_end, other: other_end}, range(min(one, other), max(one, other))).rstrip()

    def _draw(self, marks: dict[int, str], span: range = range(0)) -> str:
        cells = []
        for column, lane in enumerate(self._lanes):
            passing = ("┼" if lane else "─") if column in span else ("│" if lane else " ")
            cells.append(marks.get(column, passing) + ("─" if column in span else " "))
        row = "".join(cells)[:-1]
        return row if self._unicode else row.translate(_ASCII)
