"""Bringing the cards up to date, with the stamps by which a hook can tell that they still are."""

import json
from contextlib import suppress
from itertools import islice
from pathlib import Path

from knowlvcs.checkout.git_refs import GitRefs
from knowlvcs.checkout.worktree import top_of
from knowlvcs.errors import DamagedError, InvalidInputError
from knowlvcs.knowledge.keys import item_id_in
from knowlvcs.objects.db.generations import POINTER_FILE
from knowlvcs.objects.db.receipt import RECEIPT_FILE
from knowlvcs.projections import indexes
from knowlvcs.projections.cards.deck import Deck, place_key, stamp_of
from knowlvcs.projections.cards.table import Cards
from knowlvcs.projections.files.projection import place_of
from knowlvcs.projections.layers import NO_LAYER, has_layers
from knowlvcs.results import Json
from knowlvcs.store.inbox.listing import waiting
from knowlvcs.store.project import Project
from knowlvcs.store.settings.config import CONFIG_FILE
from knowlvcs.store.settings.team_file import TEAM_FILE
from knowlvcs.store.view import View

# A hook takes in up to this many changes itself, in about a fifth of a second.
_FEW_CHANGES = 500


def _settings(project: Project) -> Json:
    """Each stamp is taken before what it vouches for is read, so a change meanwhile makes it stale."""
    watched = [
        *(project.folder / name for name in (POINTER_FILE, CONFIG_FILE)),
        project.database.generation_folder() / RECEIPT_FILE,
        project.checkout / TEAM_FILE,
        *(map(Path, git.head_files()) if (git := GitRefs.around(project.checkout)) else ()),
    ]
    stamp, carried = stamp_of(map(str, watched)), []
    if guidance := place_of(project, "guidance.path")[1]:
        watched.append(guidance)
        stamp += stamp_of([str(guidance)])
    with project.read() as view:
        if guidance:
            from knowlvcs.projections.files.guidance import carried_by

            # A block that cannot be read is for `doctor` to report, and must not silence the hooks.
            with suppress(InvalidInputError, OSError):
                carried = carried_by(view.shared.state, guidance)
            # The block has the accepted version of an item, so a hook still has to give a pending one.
            proposed = {item_id_in(pending.key) for pending in waiting(view.txn)}
            carried = [item_id for item_id in carried if item_id not in proposed]
        awaits_team = view.shared.head is None and project.team.exists
    return {
        **{"watched": list(map(str, watched)), "stamp": stamp, "views": ""},
        **{"root": str(project.root), "checkout": str(project.checkout), "awaitsTeam": awaits_team},
        **{
            "maxTokens": project.config["hooks.maxTokens"],
            "guidance": guidance and str(guidance),
            "carried": carried,
        },
    }


def _follow(project: Project, cards: Cards, settings: Json) -> None:
    indexes.catch_up(project.with_inbox(), cards)
    settings["views"] = cards.script()
    place = place_key(str(project.folder), top_of(str(project.start)) or "")
    with cards.updating():
        cards.sql.execute("REPLACE INTO checkouts VALUES (?, ?)", (place, json.dumps(settings)))


def bring_up(project: Project, patience: float | None = None) -> None:
    """Make the cards, or bring them up to date. `patience` limits the seconds spent waiting for their lock."""
    project = project.on(None)
    settings = _settings(project)
    Cards.use(project.host, project.folder, lambda cards: _follow(project, cards, settings), patience)


def _is_nearly_current(cards: Cards, view: View) -> bool:
    try:
        changed = (
            change
            for one in view.base
            for change in one.state.trees.diff(cards.reflected_tree(one), one.state.root)
        )
        return not any(islice(changed, _FEW_CHANGES, None))
    except DamagedError:  # The commit that they reflect is gone.
        return False


def deck_without_waiting(project: Project) -> tuple[Deck | None, bool]:
    """The best deck that can be had at once, if any, and whether longer work is needed to make it current."""
    settings = _settings(project)

    def attempt(cards: Cards) -> tuple[bool, bool]:
        with project.with_inbox().read() as view:
            if has_layers(view):  # Until they have caught up, main's cards stand in.
                cards.show(cards.current_layer(view) or NO_LAYER)
                settings["views"] = cards.script()
            is_safe = not indexes.has_missed_an_erasure(cards, view)
            is_made = any(cards.reflected_head(history.ref) for history in view.base)
            is_small = not any(islice(view.shared.state.keys(""), _FEW_CHANGES, None))
            if not (is_small or (is_safe and _is_nearly_current(cards, view))):
                return is_safe and is_made, True
        with suppress(TimeoutError):  # Whoever holds the lock is doing this same work.
            _follow(project, cards, settings)
            return True, False
        return is_safe and is_made, False

    try:
        is_usable, needs_work = Cards.use(project.host, project.folder, attempt, patience=0)
    except TimeoutError:
        return None, False
    return Deck(Cards(project.folder, patience=0).sql, settings) if is_usable else None, needs_work
