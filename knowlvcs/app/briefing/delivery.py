"""What to tell an agent at one moment of its session."""

import os
import sqlite3
import time
from collections.abc import Callable, Sequence

from knowlvcs.app.briefing import frame as says
from knowlvcs.app.briefing.cited import CitedCode, checkout_of
from knowlvcs.app.briefing.frame import Frame
from knowlvcs.app.briefing.ledger import Ledger
from knowlvcs.checkout.worktree import inside_any_worktree, top_of, upwards_in_main
from knowlvcs.knowledge.selection import NOTE, fitting, for_a_start, in_turns
from knowlvcs.projections.cards.deck import Card, Deck
from knowlvcs.store.local.hook_files import (
    FAILURE_FILE,
    RETRIEVALS_FILE,
    append_line,
    read_waiting,
    waiting_in_words,
)

_PROMPT_ITEMS = 3
# No more than this is ever said of one file, or a folder with hundreds of notes would fill every read.
_FILE_ITEMS = 40
_CITING_ITEMS = 500
_BRIEF_CANDIDATES = 300
_LONGEST_SUCCESSION = 20

# The ledger's key for how far the brief has got. No item has this id.
_BRIEF = ""
_NOT_STARTED, _OWED, _GIVEN = 0, 1, 2
# Its key for the guidance file's time when the host read it. That is negated, so as not to be taken for an item.
_GUIDANCE = "\0"


class Moment:
    """Something that happened in a session. `files` are absolute, and `folder` is where the agent works.

    `reads` tells, given the project's root, whether the agent's host loads a file at the start.
    """

    def __init__(self, folder: str, session: str, most_bytes: int, reads: Callable[[str, str], bool]) -> None:
        self.folder, self.session, self.most_bytes, self.reads = folder, session, most_bytes, reads
        self.is_start = False
        self.has_forgotten = False  # Compaction has dropped what the session was given.
        self.prompt = ""
        self.files: Sequence[str] = ()


def _store_folder(start: str) -> str | None:
    if chosen := os.environ.get("KNOWL_DIR"):
        return os.path.realpath(chosen)
    folders = (os.path.join(root, ".knowl", "vcs") for root in upwards_in_main(start))
    return next(filter(os.path.isdir, folders), None)


def _now() -> str:
    return os.environ.get("KNOWL_NOW") or time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())


def note_failure(start: str, cause: str) -> None:
    """Keep the cause for `doctor`."""
    if folder := _store_folder(os.path.realpath(start)):
        append_line(f"{folder}/{FAILURE_FILE}", [_now(), cause], afresh=True)


class _Delivery:
    def __init__(self, deck: Deck, given: dict[str, int], most_bytes: int, checkout: str) -> None:
        self._deck, self._given = deck, given
        self.frame = Frame(deck.max_tokens, most_bytes)
        self._code = CitedCode(checkout)
        self.unchanged: dict[str, int] = {}  # The ledger's entries for cited code that was found to hold.
        self._whole_room = self.frame.room_under(says.NOTICES)

    def _unsaid(self, cards: list[Card]) -> list[Card]:
        said = self._given | self.frame.digests()
        return [card for card in cards if said.get(card.id, 0) <= 0]

    def _line(self, card: Card) -> str:
        """An item that could never fit whole is still named."""
        line = says.entry(card, cited := self._code.words(card))
        return line if self.frame.cost(line) <= self._whole_room else says.short_entry(card, cited)

    def _cost(self, card: Card) -> float:
        return self.frame.cost(self._line(card))

    def _say(self, heading: str, cards: list[Card]) -> None:
        for card in sorted(cards, key=lambda card: not self._code.holds(card)):
            self.frame.add(heading, self._line(card), {card.id: card.digest} | self._code.marks(card))

    def _successor(self, card: Card | None) -> Card | None:
        for _ in range(_LONGEST_SUCCESSION):
            if card and card.successor:
                card = self._deck.with_ids([card.successor]).get(card.successor)
                if card and card.digest > 0:
                    return card
        return None

    def notices(self) -> None:
        cards = self._deck.with_ids(self._given)
        for item_id, before in self._given.items():
            card = cards.get(item_id)
            now = card.digest if card else 0
            if item_id != _BRIEF and now != before and max(now, before) > 0:
                successor = self._successor(card) if now < 0 else None
                digests = {item_id: now, **({successor.id: successor.digest} if successor else {})}
                has_it = bool(successor and not self._unsaid([successor]))
                cited = ""
                if current := successor or card:
                    cited, digests = self._code.words(current), digests | self._code.marks(current)
                line = says.notice(item_id, card, successor, cited, whole=not has_it)
                if self.frame.cost(line) > self._whole_room:
                    line = says.notice(item_id, card, successor, cited, whole=False)
                if self.frame.digests().get(item_id) != now:
                    self.frame.add(says.NOTICES, line, digests)
        self._code_notices(list(cards.values()))

    def _code_notices(self, given: list[Card]) -> None:
        """Any tool may have written a cited file, whether or not its call named that file."""
        known = self._given | self.frame.digests()
        for card in self._flagged([card for card in given if known[card.id] > 0]):
            self.frame.add(says.CODE, says.short_entry(card, self._code.words(card)), self._code.marks(card))

    def _flagged(self, cards: list[Card]) -> list[Card]:
        """Those whose cited code has changed, without the session having been told."""
        known, flagged = self._given | self.frame.digests(), []
        for card in cards:
            if self._code.needs_a_look(card, known):
                if self._code.holds(card):
                    self.unchanged |= self._code.marks(card)
                else:
                    flagged.append(card)
        return flagged

    def brief(self, carried: set[str], waiting: str) -> None:
        """It selects as if nothing had been said, or each resumption would bring the next page."""

        def claiming(claim: int) -> list[Card]:
            cards = self._deck.for_any_task(claim, _BRIEF_CANDIDATES + len(carried))
            return [card for card in cards if card.id not in carried]

        tally = self._deck.tally()
        closing = (says.what_else(tally) if tally else "") + says.awaiting_review(waiting)
        room = self.frame.room_under(says.BRIEF)
        # In a very small budget the items matter more.
        room -= self.frame.cost(closing) if self.frame.cost(closing) < room / 3 else 0
        chosen = for_a_start(claiming, self._cost, room)
        self._say(says.BRIEF, self._unsaid(sorted(chosen, key=lambda card: card.claim)))
        if closing and self._given.get(_BRIEF) != _GIVEN:
            self.frame.add("", closing, {_BRIEF: _GIVEN})

    def for_files(self, files: list[str]) -> None:
        cards = self._deck.covering(files, _FILE_ITEMS)
        rules, notes = (
            [card for card in cards if (card.claim == NOTE) == is_note] for is_note in (False, True)
        )
        # Rules and notes take turns, so that neither crowds out the other.
        claims = self._unsaid(list(dict.fromkeys([*cards[:1], *in_turns(rules, notes)]))[:_FILE_ITEMS])
        room = self.frame.room_under(says.FILES)
        # However crowded the file is, an item whose code may just have been edited is named now.
        flagged = fitting(
            self._flagged(self._unsaid(self._deck.citing(files, _CITING_ITEMS))), self._cost, room / 2
        )
        named = {card.id for card in flagged}
        claims = flagged + [card for card in claims if card.id not in named]
        cards = flagged + [card for card in cards if card.id not in named]
        chosen = fitting(claims, self._cost, room)
        if len(chosen) < len(claims):
            chosen = fitting(claims, self._cost, room - self.frame.cost(says.MORE_FOR_FILES)) or chosen
        self._say(says.FILES, [card for card in cards if card in chosen])
        if chosen and self._unsaid(cards):
            self.frame.add(says.FILES, says.MORE_FOR_FILES, {})

    def for_prompt(self, prompt: str) -> None:
        from knowlvcs.projections.cards.matching import matching

        self._say(says.PROMPT, self._unsaid(matching(self._deck, prompt, _PROMPT_ITEMS)))


def _has_read_guidance(moment: Moment, deck: Deck, ledger: Ledger) -> bool:
    """Whether the host has the block as it now is. It matters at the start, and while the brief is owed."""
    progress = ledger.given.get(_BRIEF)
    is_new = moment.is_start or progress is None
    if not (deck.guidance and (is_new or progress == _OWED) and os.path.exists(deck.guidance)):
        return False
    written = -os.stat(deck.guidance).st_mtime_ns
    if is_new and progress == _OWED:
        ledger.claim({_GUIDANCE: written})
    return (is_new or ledger.given.get(_GUIDANCE) == written) and moment.reads(deck.checkout, deck.guidance)


def _deliver(moment: Moment, folder: str, deck: Deck | None) -> str:
    ledger = Ledger(folder, moment.session)
    if moment.is_start:
        ledger.expire_others()
    if moment.has_forgotten:
        ledger.start_afresh()
    progress = ledger.given.get(_BRIEF)
    if moment.is_start and (deck is None or deck.awaits_team):
        ledger.claim({_BRIEF: _OWED})
        progress = _OWED
    if deck is None:
        return ""
    carried: set[str] = set()
    if _has_read_guidance(moment, deck, ledger):
        carried = set(deck.carried)
        ledger.claim({key: card.digest for key, card in deck.with_ids(carried - ledger.given.keys()).items()})
    if deck.guidance and progress is None:  # The block may grow, but the host has read it already.
        ledger.claim({_BRIEF: _NOT_STARTED})

    files = {file: path for file in moment.files if (path := inside_any_worktree(deck.checkout, file))}
    delivery = _Delivery(deck, ledger.given, moment.most_bytes, checkout_of(files) or deck.checkout)
    delivery.notices()
    if (moment.is_start or progress == _OWED) and not (deck.awaits_team and not moment.is_start):
        delivery.brief(carried, waiting_in_words(read_waiting(folder)))
    if files:
        delivery.for_files(list(files.values()))
    if moment.prompt:
        delivery.for_prompt(moment.prompt)

    digests = delivery.frame.digests() | ({_BRIEF: _OWED} if progress == _OWED and deck.awaits_team else {})
    won = ledger.claim(digests)
    ledger.claim({key: mark for key, mark in delivery.unchanged.items() if ledger.given.get(key) != mark})
    if retrieved := [key for key in won if key != _BRIEF and digests[key] > 0]:
        append_line(f"{folder}/{RETRIEVALS_FILE}", [_now(), *retrieved])
    return delivery.frame.text(won)


def _deliver_and_close(moment: Moment, folder: str, deck: Deck | None) -> str:
    try:
        return _deliver(moment, folder, deck)
    finally:
        if deck:  # Windows could not replace damaged cards that are open.
            deck.sql.close()


def deliver(moment: Moment) -> str:
    """The text to give, which is often empty. It waits for no lock, and asks no network or model."""
    start = os.path.realpath(moment.folder)
    if not (folder := _store_folder(start)) and moment.is_start:
        from knowlvcs.app.briefing.readiness import join_team

        folder = join_team(start)
    if not folder:
        return ""
    try:
        if deck := Deck.if_current(folder, top_of(start) or ""):
            return _deliver_and_close(moment, folder, deck)
    except sqlite3.DatabaseError:
        pass  # The slow way mends the file, or raises the cause.
    from knowlvcs.app.briefing.readiness import deck_for

    deck = None
    try:
        deck = deck_for(start)
    finally:  # Even after a failure, the ledger must note that the brief is owed.
        text = _deliver_and_close(moment, folder, deck)
    return text
