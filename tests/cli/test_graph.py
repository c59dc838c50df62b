import io
from contextlib import redirect_stdout

from hypothesis import given
from hypothesis import strategies as st

from knowlvcs.cli.render.graph import Graph


def draw(history, encoding="utf-8"):
    """`history` maps each one-letter commit to its parents, newest first."""
    with redirect_stdout(io.TextIOWrapper(io.BytesIO(), encoding)):
        graph = Graph()
    return [
        row
        for name, parents in history.items()
        for row in graph.rows(name.encode(), [*map(str.encode, parents)], [name])
    ]


def test_a_split_and_its_merge():
    history = {"m": "ab", "a": "r", "b": "r", "r": ""}
    assert draw(history) == ["* m", "├─╮", "* │ a", "│ * b", "├─╯", "* r"]
    assert draw(history, "ascii") == ["* m", "+-.", "* | a", "| * b", "+-'", "* r"]


@st.composite
def histories(draw):
    names = "abcdefghijkl"
    history, reached = {}, {"a"}
    for at, name in enumerate(names):
        if name in reached:
            count = draw(st.sampled_from([2, 2, 1, 2, 1, 0]))
            history[name] = draw(st.permutations(names[at + 1 : at + 6]))[:count]
            reached.update(history[name])
    return history


@given(histories())
def test_following_the_lines_leads_from_each_commit_to_its_parents(history):
    carried, found, column = {}, set(), 0  # By column, the commits whose lines run down it.
    for row in draw(history):
        if "*" in row:
            name, column = row[-1], row.index("*")
            found.update((child, name) for child in carried.pop(column, ()))
            assert set(carried) == {at for at, mark in enumerate(row) if mark == "│"}
            carried |= {column: {name}} if history[name] else {}
            continue
        left, right = (at for at, mark in enumerate(row) if mark in "├┤╮╭╯")
        if row[right] == "╯":
            carried[left] |= carried.pop(right)
        else:
            assert column in (left, right)
            carried.setdefault(left + right - column, set()).update(carried[column])
    assert found == {(name, parent) for name, parents in history.items() for parent in parents}
