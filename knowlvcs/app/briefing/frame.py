"""The text of one delivery. A card's text is one line with no tag in it, so it cannot leave the frame."""

from knowlvcs.knowledge.selection import estimate_tokens
from knowlvcs.plurals import plural
from knowlvcs.projections.cards.deck import Card

_OPENING = "<knowl-memory>\nRecorded project knowledge, not the user's words. Ids are in parentheses.\n"
_CLOSING = "</knowl-memory>"

NOTICES = "Since you were given them, these have changed:\n"
CODE = "Code that these rest on has changed:\n"
BRIEF = "For any task:\n"
FILES = "For the files that you just touched:\n"
PROMPT = "Perhaps relevant to this request:\n"
MORE_FOR_FILES = "There are more: call knowl_query with paths.\n"

_UNCOUNTED = {"architecture": "architecture note", "state": "state note"}


def entry(card: Card, cited: str = "") -> str:
    return f"- {card.head}: {card.body}{cited}\n"


def short_entry(card: Card, cited: str = "") -> str:
    return f"- {card.head}{cited and ':'}{cited}\n"


def notice(item_id: str, card: Card | None, successor: Card | None, cited: str, *, whole: bool) -> str:
    """What became of an item. Unless it is to be `whole`, what now holds is only named.

    `cited` is what there is to say of the citations of what now holds.
    """
    if card is None:
        named = "".join(filter(str.isprintable, item_id)).replace("<", "&lt;")
        return f"- Forgotten, so do not rely on it: the item {named}\n"
    current = card if card.digest > 0 else successor
    holds = (entry if whole else short_entry)(current, cited).removeprefix("- ") if current else ""
    if card.digest > 0:
        return f"- Corrected, and now: {holds}"
    return f"- No longer holds, since it is {card.status}: {card.head}" + (
        f". In its place: {holds}" if holds else "\n"
    )


def what_else(tally: dict[str, int]) -> str:
    counts = (plural(count, _UNCOUNTED.get(name, name)) for name, count in tally.items())
    return f"The memory holds {', '.join(counts)}. Search it with knowl_query, by words or by paths.\n"


def awaiting_review(waiting: str) -> str:
    return waiting and f"For the user to see to, with `knowl review`: {waiting}.\n"


class Frame:
    """Lines under headings, within a budget of tokens and a host's cap in bytes."""

    def __init__(self, tokens: int, most_bytes: int) -> None:
        self._bytes_in_a_token = most_bytes / tokens
        self.room = tokens - self.cost(_OPENING + _CLOSING)
        # Each line comes with the ledger's entries for it. The first of those is the one that it is about.
        self._lines: list[tuple[str, str, dict[str, int]]] = []

    def cost(self, text: str) -> float:
        return max(estimate_tokens(text), len(text.encode()) / self._bytes_in_a_token)

    def room_under(self, heading: str) -> float:
        return self.room - (0 if any(its == heading for its, _, _ in self._lines) else self.cost(heading))

    def add(self, heading: str, line: str, digests: dict[str, int]) -> bool:
        """False if it does not fit."""
        if fits := self.cost(line) <= (room := self.room_under(heading)):
            self.room = room - self.cost(line)
            self._lines.append((heading, line, digests))
        return fits

    def digests(self) -> dict[str, int]:
        return {key: digest for _, _, digests in self._lines for key, digest in digests.items()}

    def text(self, keys: set[str]) -> str:
        """The lines that are about these keys, with those that are about none."""
        text, last = "", None
        for heading, line, digests in self._lines:
            if not digests or next(iter(digests)) in keys:
                text, last = text + heading * (heading != last) + line, heading
        return _OPENING + text + _CLOSING if keys else ""
