"""Ranking the index's items against a query, by BM25.

Scoring costs far more than matching. So where thousands of items match, only those that could
well come first are scored: the ones with a rare term, with two terms, or with one in the title.
"""

from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Any

from knowlvcs.projections.search.index import Filter, Found, Index, found

# As SQL, the factor by which an item's freshness scales its score.
FRESHNESS_WEIGHT = "CASE freshness WHEN 'fresh' THEN 1 WHEN 'needs_review' THEN 0.8 ELSE 0.65 END"
# The numbers weigh the title, content, reasoning, tags, and paths with the source and its commit.
_SCORE = f"-bm25(words, 6, 1, 0.6, 3, 2) * {FRESHNESS_WEIGHT}"

# About how many matches a query scores.
SCORED = 2000
_SAMPLE = 200
# FTS5 gives no weight to a term that half the items have. This leaves a margin for the estimate.
_TELLING_SHARE = 0.55
_PAIRED_TERMS = 5
_TITLE_SHARE = 0.1


def _frequencies(index: Index, terms: Sequence[str]) -> tuple[int, dict[str, float]]:
    """About how many items there are, and how many have each term that any has, the rarest first."""
    rows = index.sql.execute("SELECT coalesce(max(row), 0) FROM items").fetchone()[0]
    query = "SELECT count(*), max(rowid) FROM (SELECT rowid FROM words WHERE words MATCH ? LIMIT ?)"
    sizes = []
    for term in terms:
        count, last = index.sql.execute(query, (term, _SAMPLE)).fetchone()
        # A full sample is scaled up by the share of the rows that it took to find it.
        sizes.append((count if count < _SAMPLE else count * rows / last, term))
    return rows, {term: size for size, term in sorted(sizes) if size}


def rarest(index: Index, terms: Sequence[str], count: int) -> list[str]:
    """The rarest of the terms that more than one item has."""
    return [term for term, size in _frequencies(index, terms)[1].items() if size > 1][:count]


def _shortlist(index: Index, terms: Sequence[str], room: float) -> tuple[list[str], list[str]] | None:
    """The terms worth scoring, and FTS5 queries that pick about `room` items. None if all matches fit."""
    rows, sizes = _frequencies(index, terms)
    if min(rows, sum(sizes.values())) <= room:
        return None
    telling = [term for term, size in sizes.items() if size < _TELLING_SHARE * rows] or list(sizes)
    picks: list[str] = []
    common = list(telling)
    while common and sizes[common[0]] <= room / 2:
        room -= sizes[common[0]]
        picks.append(common.pop(0))
    # The fewer items match something, the more it scores.
    common = common[:_PAIRED_TERMS]
    options = [(sizes[a] * sizes[b] / rows, f"({a}) AND ({b})") for a, b in combinations(common, 2)]
    options += [(sizes[term] * _TITLE_SHARE, f"title : ({term})") for term in common]
    for size, match in sorted(options):
        if picks and size > room:
            break
        room -= size
        picks.append(match)
    return telling, picks


def rank(
    index: Index, terms: Sequence[str], wanted: Filter, limit: int, *, scored: float = SCORED
) -> list[tuple[Found, float]]:
    """The best matches for any of the terms, with scores that are 1 for the best."""
    clause, values = wanted.clause()

    def best(words: Sequence[str], picks: Sequence[str] = ()) -> list[Any]:
        picked = "AND +words.rowid IN (SELECT rowid FROM words WHERE words MATCH ?)" if picks else ""
        return index.sql.execute(
            f"""SELECT id, history, {_SCORE} AS score FROM words CROSS JOIN items ON row = words.rowid
            WHERE words MATCH ? {picked} AND {clause} ORDER BY score DESC, updated_at DESC, id LIMIT ?""",
            [*(" OR ".join(part) for part in (words, picks) if part), *values, min(limit, 2**62)],
        ).fetchall()

    shortlist = _shortlist(index, terms, scored)
    rows = best(*shortlist) if shortlist else []
    if terms and len(rows) < limit:
        rows = best(terms)
    return best_of(dict(zip(found(row[:2] for row in rows), (row[2] for row in rows), strict=True)), limit)


def best_of(scores: Mapping[Found, float], limit: int) -> list[tuple[Found, float]]:
    """The items with the highest scores, which are scaled so that the best is 1. Ties keep their order."""
    best = sorted(scores, key=lambda item: -scores[item])[:limit]
    return [(item, scores[item] / scores[best[0]]) for item in best]
