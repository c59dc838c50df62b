"""Citations as an answer gives them: where they stand now and, if asked, what has changed."""

import os
from collections.abc import Iterable

from msgspec import structs

from knowlvcs.checkout.citations.locating import (
    GONE,
    INTACT,
    MOVED,
    Place,
    cited_lines,
    gone,
    locate,
    one_each,
    standing,
)
from knowlvcs.checkout.citations.tree import Tree
from knowlvcs.knowledge.citations import Anchor, Citation, Glance, anchor_in, anchors_of
from knowlvcs.knowledge.evidence import Evidence
from knowlvcs.knowledge.item import Item
from knowlvcs.knowledge.paths import label, without_lines
from knowlvcs.knowledge.record import Record
from knowlvcs.objects.envelope import Objects


class Verdict(Citation, frozen=True):
    """A citation with the place that was cited, and for changed code the difference, if that is known.

    One that `is_named` is a path of the item's, and cites no text.
    """

    cited: str
    cited_path: str
    difference: str | None = None
    is_named: bool = False


def with_citations(item: Item, objects: Objects, record: Record, tree: Tree) -> Item:
    if not (anchors := anchors_of(objects, record.values)):
        return item
    places = standing(tree, anchors.values())
    return structs.replace(
        item, citations=[Citation(place.path, place.lines, place.state) for place in places]
    )


def cited_place(evidence: Evidence) -> str | None:
    """Where the code was when it was cited. None for evidence that is no citation."""
    return label(anchor["path"], cited_lines(anchor)) if (anchor := anchor_in(evidence)) else None


def differences(found: Iterable[Verdict]) -> dict[str, str]:
    """Each difference that is known, by the place where the code is now."""
    return {label(one.path, one.lines): one.difference for one in found if one.difference}


def _verdict(tree: Tree, place: Place) -> Verdict:
    path, difference = place.anchor["path"], None
    if not place.holds:
        from knowlvcs.checkout.citations.difference import difference_at

        difference = difference_at(tree, place)
    return Verdict(
        place.path, place.lines, place.state, label(path, cited_lines(place.anchor)), path, difference
    )


def verdicts(tree: Tree, anchors: Iterable[Anchor]) -> list[Verdict]:
    """A file that git ignores is not the project's code, so what a peer cites in one is gone."""
    places = (
        gone(anchor)
        if tree.source(anchor["path"]) and tree.is_ignored(anchor["path"])
        else locate(tree, anchor)
        for anchor in anchors
    )
    return [_verdict(tree, place) for place in one_each(places)]


def untouched(tree: Tree, glances: Iterable[Glance]) -> list[Verdict]:
    """An item's citations if every cited file is byte for byte as it was, and otherwise none."""
    places = {}
    for name, path, lines, checksum in glances:
        if tree.checksum(path) != checksum:
            return []
        places[name] = path, lines
    return [
        Verdict(path, lines, INTACT, label(path, lines), path)
        for path, lines in sorted(set(places.values()), key=lambda place: (place[0], place[1] or ()))
    ]


def verdict_on_path(tree: Tree, named: str) -> Verdict | None:
    """None for what is not the project's to lose: an address, or a path outside it."""
    from knowlvcs.checkout.citations.renames import present_name

    path = without_lines(named.strip().replace("\\", "/"))
    if "://" in path or path.startswith("~") or not (relative := tree.inside(path)):
        return None
    now: str | None = relative
    is_missing = not os.path.lexists(os.path.join(tree.root, relative))
    # A glob may stand for files to come, and a fresh clone lacks what git ignores.
    if is_missing and not set("*?{") & set(path) and not tree.is_ignored(relative, or_folder=True):
        now = present_name(tree, relative)
    state = INTACT if now == relative else MOVED if now else GONE
    return Verdict(now or relative, None, state, relative, relative, is_named=True)
