"""Citing code for an item, taking a citation away, and confirming one whose code has changed."""

from collections.abc import Sequence

from knowlvcs.checkout.citations.anchoring import anchor_at, place_typed, readings
from knowlvcs.checkout.citations.lagging import is_behind
from knowlvcs.checkout.citations.locating import GONE, INTACT, Place, cited_lines, locate, one_each
from knowlvcs.checkout.citations.source import Lines
from knowlvcs.checkout.citations.tree import Tree
from knowlvcs.checkout.worktree import inside
from knowlvcs.errors import InvalidInputError
from knowlvcs.hints import Message, Option
from knowlvcs.knowledge import fields
from knowlvcs.knowledge.citations import Anchor, Citing, anchors_of, citation_evidence, field_of
from knowlvcs.knowledge.evidence import check_evidence, load_evidence, put_evidence
from knowlvcs.knowledge.fields import Values
from knowlvcs.knowledge.paths import label
from knowlvcs.knowledge.record import DROP
from knowlvcs.store.seam import Write


def _overlap(one: Sequence[int] | None, other: Sequence[int] | None) -> bool:
    return one[0] <= other[1] and other[0] <= one[1] if one and other else one == other


def _gives_way(place: Place, anchor: Anchor) -> bool:
    """A new citation replaces one of the same lines, and one there that no longer holds."""
    if place.path != anchor["path"]:
        return False
    if place.holds:
        return place.lines == cited_lines(anchor)
    return place.state == GONE or _overlap(place.lines, anchor["lines"])


def _is_current(place: Place) -> bool:
    return place.state == INTACT and place.lines == cited_lines(place.anchor)


def _meant(places: list[Place], paths: Sequence[str | None], lines: Lines | None) -> list[Place]:
    """The citations that fit best, since other code may have moved onto the lines of the one that is meant."""
    here = [(place, place.lines) for place in places if place.path in paths]
    was_here = [(place, cited_lines(place.anchor)) for place in places if place.anchor["path"] in paths]
    if not lines:
        return [place for place, _ in here or was_here]
    return (
        [place for place, held in here if held == lines and not place.holds]
        or [place for place, held in here if held == lines]
        or [place for place, held in was_here if held == lines]
        or [place for place, held in here if _overlap(lines, held)]
        or [place for place, held in was_here if _overlap(lines, held)]
    )


def _uncited(write: Write, tree: Tree, places: list[Place], typed: str) -> list[Place]:
    """A citation goes by its old place as well as by its present one. A path alone takes all in that file."""
    for whole, lines in readings(tree, typed, write.project.start):
        if named := _meant(places, (typed, tree.inside(whole), inside(str(tree.root), whole)), lines):
            return named
    cited = ", ".join(label(place.path, place.lines) for place in places) or "nothing"
    raise InvalidInputError(f"The item does not cite {typed}.", f"It cites {cited}.")


def _confirmed(write: Write, tree: Tree, place: Place, cited_at: str) -> Anchor:
    where = label(place.path, place.lines)
    if not place.holds and is_behind(tree, place.anchor, cited_at):
        raise InvalidInputError(
            f"The item cites a version of {place.anchor['path']} that this checkout has never had.",
            Message(
                "Bring the code up to date first. If this older code is what it should cite, give ",
                Option("cite", where),
                ".",
            ),
        )
    if place.state == GONE:
        raise InvalidInputError(
            f"The code that was at {where} is gone, so it cannot be confirmed.",
            Message(
                "Give ", Option("cite"), " where it is now, or ", Option("uncite", where), " to drop it."
            ),
        )
    if _is_current(place):
        return place.anchor
    return anchor_at(tree, place.path, place.lines, write.screen) | {"name": place.anchor["name"]}


def _link(write: Write, item_id: str, anchor: Anchor) -> Values:
    check_evidence(evidence := citation_evidence(item_id, anchor, write.now))
    write.screen.check({"The citation": [evidence.locator, evidence.excerpt, evidence.metadata]})
    return {field_of(evidence): put_evidence(write.txn, evidence)}


def links_for(write: Write, item_id: str, current: Values, citing: Citing) -> Values:
    """The links to add to the item and to drop from it."""
    fields.check_texts([*citing.cite, *citing.uncite], "citations")
    tree, held = Tree(write.project.checkout), anchors_of(write.txn, current)
    if citing.confirm and not (held or citing.cite):
        hint = Message("Anchor it to some with ", Option("cite"), ".")
        raise InvalidInputError("The item cites no code, so there is nothing to confirm.", hint)
    places = [locate(tree, anchor) for anchor in held.values()]
    dropped = {
        place.anchor["name"] for typed in citing.uncite for place in _uncited(write, tree, places, typed)
    }
    wanted: list[Anchor] = []
    for path, lines in dict.fromkeys(place_typed(tree, typed, write.project.start) for typed in citing.cite):
        anchor = anchor_at(tree, path, lines, write.screen)
        if replaced := [place for place in places if _gives_way(place, anchor)]:
            same = next((place.anchor for place in replaced if _is_current(place)), None)
            name = replaced[0].anchor["name"]
            anchor = same or (anchor if name in dropped else anchor | {"name": name})
            dropped.update(place.anchor["name"] for place in replaced)
        wanted.append(anchor)
    kept = [] if citing.only else [place for place in places if place.anchor["name"] not in dropped]
    if citing.confirm:
        for place in one_each(kept):
            field = next(field for field, anchor in held.items() if anchor is place.anchor)
            wanted.append(
                _confirmed(write, tree, place, load_evidence(write.txn, current[field]).observed_at)
            )
    else:
        wanted += (place.anchor for place in kept)
    changes: Values = {field: DROP for field, anchor in held.items() if anchor not in wanted}
    for anchor in wanted:
        if anchor not in held.values():
            changes |= _link(write, item_id, anchor)
    return changes
