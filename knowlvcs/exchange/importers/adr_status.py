"""What a decision record says of its own standing, and of the records that it replaces."""

import re
from collections.abc import Iterable

from msgspec import Struct

_STATUSES = {
    **dict.fromkeys(("", "accepted", "approved", "adopted", "active", "agreed", "decided"), "active"),
    **dict.fromkeys(
        ("implemented", "done", "final", "amended", "amends", "supersedes", "supercedes"), "active"
    ),
    **dict.fromkeys(("extends", "extended", "confirms", "confirmed"), "active"),
    **dict.fromkeys(("rejected", "declined", "withdrawn"), "rejected"),
    **dict.fromkeys(("deprecated", "obsolete", "retired"), "deprecated"),
    **dict.fromkeys(("superseded", "superceded", "replaced"), "superseded"),
}
_WORD = re.compile(r"(?:(?:on|in|under|not|partly|partially)[ -])?[^\W\d_]+")
_IN_PART = re.compile(r"(?i)\b(partly|partially|in part|parts? of)\b")
_A_PART = re.compile(r"(?i)['’]s|\W*(§|sections?\b|only\b|partial)")
_LINK = r"\[(?:(?:ADR[-_ #]*)?(?P<shown>\d{1,8})\b)?[^\]]*\]\(<?(?P<target>[^)>]*)>?\)"
# A bare number, as in "supersedes 2 drafts", is a record's only if it has a leading zero or ends a clause.
_NUMBER = r"\[?(?:ADR[-_ #]*|(?=0|\d+(?:[,.]|$)))(?P<number>\d{1,8})(?![\w-])\]?"
_SLUG = r"\[{0,2}(?P<slug>[\w./-]*\d[-_][\w./-]*\w)\]{0,2}"
_REFERENCE = re.compile(rf"(?:[\s,:&*_`]|and\b|ADR (?=\[))*(?:{_LINK}|{_NUMBER}|{_SLUG})", re.IGNORECASE)
_SUPERSEDES = re.compile(r"(?i)\W*(?:accepted\W+(?:[\d-]+\W+)?)?super[sc]edes\b")
_SUPERSEDED = re.compile(r"(?i)\W*(?:super[sc]eded|replaced)(?: on [\d-]+| \([\d-]+\))?[*_]* by\b")


class Standing(Struct, frozen=True):
    """`word` is the source's own, where ours does not say the same. An unsettled record retires no other."""

    status: str
    word: str = ""
    is_settled: bool = True


class Reference(Struct, frozen=True):
    """Another record, by the name of its file or by its number."""

    name: str
    number: int | None


def standing(status: str) -> Standing:
    text = without_struck(status).lower()
    word = found[0] if (found := _WORD.search(text)) else ""
    first = re.split(r"\n\n|\. |;", text.strip())[0]
    if re.fullmatch(r"(part\w+ )?super[sc]eded", word) and _IN_PART.search(first):
        return Standing("active", "partly superseded")
    if word in _STATUSES:
        return Standing(_STATUSES[word])
    return Standing("active", word, is_settled=False)


def without_struck(text: str) -> str:
    return re.sub(r"~~.*?~~", "", text)


def successors(statements: Iterable[str]) -> list[Reference]:
    return _references(_SUPERSEDED, statements)


def predecessors(statements: Iterable[str]) -> list[Reference]:
    return _references(_SUPERSEDES, statements)


def _references(verb: re.Pattern[str], statements: Iterable[str]) -> list[Reference]:
    """Only a statement that starts with the verb counts, and only if it is about whole records."""
    references = []
    for statement in map(without_struck, statements):
        if not (found := verb.match(statement)):
            continue
        end, named = found.end(), []
        while found := _REFERENCE.match(statement, end):
            number = found["number"] or found["shown"]
            named.append(Reference(found["target"] or found["slug"] or "", int(number) if number else None))
            end = found.end()
        if not (_A_PART.match(statement, end) or _IN_PART.search(statement[end:].partition(". ")[0])):
            references += named
    return references
