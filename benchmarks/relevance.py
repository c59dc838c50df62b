"""How well search ranks, by keyword alone and with vectors, on the model-labelled set in relevance.toml.

Run `python benchmarks/relevance.py`. It downloads the model into a scratch KNOWL_HOME.
"""

import argparse
import os
import tempfile
import tomllib
from pathlib import Path
from statistics import mean

from knowlvcs import Memory
from knowlvcs.projections.vectors import models
from knowlvcs.projections.vectors import project_vectors as vectors
from knowlvcs.store.project import Project

LABELS = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
HALVES = {"tuning": slice(0, None, 2), "held-out": slice(1, None, 2), "all": slice(None)}


def measure(memory, ids, half):
    """The reciprocal ranks in the top ten by kind, and whether each unanswerable query got results."""

    def reciprocal_rank(text, answer):
        found = [item.id for item in memory.query(text, limit=10)]
        return 1 / (1 + found.index(ids[answer])) if ids[answer] in found else 0

    ranks = {
        kind: [reciprocal_rank(*query) for query in queries[half]]
        for kind, queries in LABELS["queries"].items()
    }
    ranks["all"] = [rank for kind in ranks.values() for rank in kind]
    return ranks, [bool(memory.query(text)) for text in LABELS["unanswerable"]["queries"][half]]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", help="A Hugging Face name or an absolute folder, if not the default.")
    parser.add_argument(
        "--half", choices=HALVES, action="append", help="Which queries. The default is each in turn."
    )
    options = parser.parse_args()
    halves = options.half or list(HALVES)
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["KNOWL_HOME"] = str(Path(scratch, "home"))
        os.environ.pop("KNOWL_DIR", None)
        with Memory.init(scratch) as memory, Project.open(Path(scratch)) as project:
            project.config.set(models.ENABLED, False)
            project.config.set(models.MODEL, options.model)
            ids = {name: memory.store(*item).id for name, item in LABELS["items"].items()}
            keyword = {half: measure(memory, ids, HALVES[half]) for half in halves}
            project.config.set(models.ENABLED, True)
            report = vectors.embed_all(project, download=True).to_json()
            hybrid = {half: measure(memory, ids, HALVES[half]) for half in halves}
    print(f"{len(ids)} items, {report['model']}, MRR@10")
    for half in halves:
        (before, noise_before), (after, noise_after) = keyword[half], hybrid[half]
        print(f"\n{half:<12}queries  keyword  hybrid  better  worse")
        for kind in before:
            gains = [new - old for old, new in zip(before[kind], after[kind], strict=True)]
            print(
                f"{kind:<12}{len(gains):>7}{mean(before[kind]):>9.2f}{mean(after[kind]):>8.2f}"
                f"{sum(gain > 0 for gain in gains):>8}{sum(gain < 0 for gain in gains):>7}"
            )
        print(
            f"Of {len(noise_before)} unanswerable queries, {sum(noise_before)} got results by keyword "
            f"and {sum(noise_after)} by hybrid."
        )


if __name__ == "__main__":
    main()
