"""Finding a word by its start, below the items that have the query's word whole.

FTS5's own prefix query compares stems, so `pay` would miss "payment" and `cars` would find
"card". The longer words are looked up in the index's list of spellings instead.
"""

import re
from collections.abc import Mapping

from knowlvcs.projections.search.index import Filter, Found, Index
from knowlvcs.projections.search.ranking import best_of, rank
from knowlvcs.projections.search.words import (
    MAX_TERMS,
    SHORT_COMMIT,
    is_version,
    may_be_a_start,
    term_of,
    words_of,
)

# This many longer words are looked up, and FTS5's own prefix query finds any more.
_MOST_LONGER = 32
# With this many matches of whole words, and as many as were asked for, longer words add nothing.
_ENOUGH = 50
# The best match of longer words earns this share of the weakest match of whole ones.
_LONGER_SHARE = 0.5


def _short_commits(index: Index, word: str) -> list[bytes]:
    """The shortened forms in which items give a commit's id."""
    if not re.fullmatch("(?=.*[a-f])[0-9a-f]{8,64}", word):
        return []
    starts = (word[:end].encode() for end in range(SHORT_COMMIT, len(word)))
    query = "SELECT 1 FROM spellings WHERE word = ?"
    return [start for start in starts if index.sql.execute(query, (start,)).fetchone()]


def _longer_terms(index: Index, word: str) -> list[str]:
    """A term for each word that starts with this one and finds other items."""
    if not may_be_a_start(word):
        return []
    start = word.encode()
    query = "SELECT word FROM spellings WHERE word > ? AND word < ? ORDER BY count DESC, word LIMIT ?"
    longer = [spelled for (spelled,) in index.sql.execute(query, (start, start + b"\xff", _MOST_LONGER))]
    terms = [f'"{spelled.decode()}"' for spelled in longer + _short_commits(index, word)]
    if len(longer) == _MOST_LONGER:
        terms.append(f'"{word}"*')
    # Forms of one word share a stem and so their items, which must not be scored once for each form.
    query = "SELECT group_concat(rowid) FROM words WHERE words MATCH ?"
    distinct: dict[str | None, str] = {}
    for term in (term_of(word), *terms) if terms else ():
        distinct.setdefault(index.sql.execute(query, (term,)).fetchone()[0], term)
    return list(distinct.values())[1:]


def query_terms(index: Index, text: str) -> dict[str, str]:
    """Each word with its FTS5 term. A word that no item has whole is replaced by the longer ones."""
    terms = {word: term_of(word) for word in words_of(text)[:MAX_TERMS]}
    for word, term in terms.items():
        known = index.sql.execute("SELECT 1 FROM words WHERE words MATCH ? LIMIT 1", (term,)).fetchall()
        if not known and (longer := _longer_terms(index, word)):
            terms[word] = f"({' OR '.join(longer)})"
    return terms


def rank_with_prefixes(
    index: Index, terms: Mapping[str, str], wanted: Filter, limit: int
) -> list[tuple[Found, float]]:
    """The best matches for what `query_terms` gave, with scores that are 1 for the best."""
    depth = max(limit, _ENOUGH)
    scores = dict(rank(index, list(terms.values()), wanted, depth))
    versions = " OR ".join(term for word, term in terms.items() if is_version(word))
    others = " OR ".join(term for word, term in terms.items() if not is_version(word))
    if versions and others:
        # A query for Python 3.11 is not about Python 3.1, even where that is an item's title.
        both = rank(index, [f"({versions}) AND ({others})"], wanted, depth)
        scores |= {item: 1 + score for item, score in both}
    if len(scores) < depth:
        whole_words = [word for word, term in terms.items() if term == term_of(word)]
        longer = [term for word in whole_words for term in _longer_terms(index, word)]
        weight = _LONGER_SHARE * min(scores.values(), default=1)
        for item, score in rank(index, longer, wanted, depth):
            scores[item] = scores.get(item, 0) + weight * score
    return best_of(scores, limit)
