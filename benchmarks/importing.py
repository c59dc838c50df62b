"""Importing a folder of decision records: `python -m benchmarks.importing`."""

import random
from pathlib import Path

from benchmarks.inputs import prose
from benchmarks.measure import against_start, fresh, knowl, ratio_heading, scratch

COUNT = 1000


def write_records(folder):
    chance = random.Random(3)
    folder.mkdir(parents=True)
    for number in range(1, COUNT + 1):
        status = "Accepted" if number % 10 != 1 else f"Superseded by [the next]({number + 1:04}-record.md)"
        sections = (f"## {name}\n\n{prose(chance, 80)}\n" for name in ("Context", "Decision", "Consequences"))
        head = f"# {number}. {prose(chance, 6)}\n\nDate: 2024-03-01\n\n## Status\n\n{status}\n"
        (folder / f"{number:04}-record.md").write_text("\n".join((head, *sections)))


def decision_records(runs=5):
    fresh("records")
    write_records(Path("records", "docs", "adr"))

    def first_import():
        fresh("decisions", "records")
        return [knowl("decisions", "import", "docs/adr")]

    against_start(f"import {COUNT:,} decision records", first_import, 20, runs)


if __name__ == "__main__":
    with scratch():
        ratio_heading()
        decision_records()
