"""One ranking from two kinds of evidence: shared words, and likeness of meaning."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice

from knowlvcs.objects.codec import to_bytes
from knowlvcs.projections.search.index import Filter, Found, Index
from knowlvcs.projections.search.prefixes import query_terms, rank_with_prefixes
from knowlvcs.projections.search.ranking import FRESHNESS_WEIGHT, best_of, rank

# An item that shares no word with the query needs at least this likeness to be listed.
_RELATED = 0.3
# The likeness of a good answer, which counts as much as the best keyword score.
_STRONG = 0.6
_MEANING_SHARE = 0.8
# How far down each ranking to look.
_DEPTH = 100


def _admitted(index: Index, wanted: Filter, items: Sequence[Found]) -> Iterator[tuple[Found, float]]:
    """The items that pass the filter, each with the weight of its freshness."""
    clause, values = wanted.clause()
    query = f"SELECT {FRESHNESS_WEIGHT} FROM items WHERE id = ? AND history = ? AND {clause}"
    for item in items:
        for (weight,) in index.sql.execute(query, [to_bytes(item[0]), item[1], *values]).fetchall():
            yield item, weight


def fuse(
    index: Index, text: str, likeness: Mapping[Found, float], wanted: Filter, limit: int
) -> list[tuple[Found, float]]:
    """The best matches, with scores that are 1 for the best."""
    terms = query_terms(index, text)
    if not likeness:
        return rank_with_prefixes(index, terms, wanted, limit)
    depth = max(limit, _DEPTH)
    by_words = dict(rank_with_prefixes(index, terms, wanted, depth))
    # An item with every word of the query keeps its full keyword score, since a model is poor at names and codes.
    every_word = " AND ".join(terms.values())
    complete = dict(rank(index, [every_word], wanted, depth)) if len(terms) > 1 else by_words
    related = [item for item, alike in likeness.items() if alike >= _RELATED and item not in by_words]
    related.sort(key=lambda item: (-likeness[item], item))
    candidates = [
        *_admitted(index, wanted, list(by_words)),
        *islice(_admitted(index, wanted, related), min(depth, len(related))),
    ]
    scores = {}
    for item, weight in candidates:
        words = by_words.get(item, 0)
        # An item that has no vector yet is judged by its words alone, and loses nothing by that.
        meaning = weight * max(likeness[item], 0) / _STRONG if item in likeness else words
        scores[item] = (1 if item in complete else 1 - _MEANING_SHARE) * words + _MEANING_SHARE * meaning
    return best_of(scores, limit)
