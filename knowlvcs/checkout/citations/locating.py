"""Comparing citations with the working tree."""

from __future__ import annotations

from knowlvcs.checkout.citations.source import Lines, Source, Span, bare, digest, indent
from knowlvcs.checkout.citations.tree import Tree
from knowlvcs.knowledge.paths import label

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator, Sequence

    from knowlvcs.knowledge.citations import Anchor, Citation

# From the best to the worst.
STATES = INTACT, MOVED, CHANGED, GONE = "intact", "moved", "changed", "gone"

# In bare characters: how much text, or how much of the same surroundings, is unlikely to recur by chance.
_TELLING = 16
# In characters: enough to hold the surroundings on one side, with their blank lines.
_SIDE = 320
_MOST_SEARCHED_BYTES = 32 * 2**20
_MOST_COMPARED_FILES = 20
_MOST_NAMED = 3
# Editors, `sed` and `patch` leave the old text in such files, which is not where the code went.
_BACKUPS = ("~", ".bak", ".orig")


class Place:
    """Where an anchor's code is now. Code that is gone keeps its old place."""

    def __init__(self, anchor: Anchor, state: str, path: str, lines: Lines | None) -> None:
        self.anchor, self.state, self.path, self.lines = anchor, state, path, lines

    @property
    def holds(self) -> bool:
        return self.state in (INTACT, MOVED)


def cited_lines(anchor: Anchor) -> Lines | None:
    return (anchor["lines"][0], anchor["lines"][1]) if anchor["lines"] else None


def _a_few(names: list[str]) -> str:
    return ", ".join(names[:_MOST_NAMED]) + f" and {len(names) - _MOST_NAMED} more" * (
        len(names) > _MOST_NAMED
    )


def in_words(citations: Iterable[Place | Citation]) -> str:
    """What a reader must be told of an item's citations. It is empty while they all hold."""
    broken = [
        f"{label(one.path, one.lines)} {'has changed' if one.state == CHANGED else 'is gone'}"
        for one in citations
        if not one.holds
    ]
    return f"It may no longer hold: the cited code at {_a_few(broken)}." if broken else ""


def described(citations: Sequence[Place | Citation]) -> str:
    """The sentences that follow an item's text: what it cites, and which of that no longer holds."""
    places = [label(one.path, one.lines) for one in citations if one.holds]
    return " ".join(filter(None, (f"Cites {_a_few(places)}." * bool(places), in_words(citations))))


def gone(anchor: Anchor) -> Place:
    return Place(anchor, GONE, anchor["path"], cited_lines(anchor))


def _holding(anchor: Anchor, path: str, lines: Lines | None) -> Place:
    """Code that starts where it did has not moved, though another layout may make it end elsewhere."""
    has_stayed = path == anchor["path"] and (lines and lines[0]) == (anchor["lines"] and anchor["lines"][0])
    return Place(anchor, INTACT if has_stayed else MOVED, path, lines)


def _has_grown(source: Source, anchor: Anchor, lines: Lines) -> bool:
    """Whether the cited lines ended a block, as a whole function does, and that now goes on."""
    depth, after = indent(source.lines[lines[0] - 1]), anchor["after"]
    return (
        indent("\n".join(source.lines[lines[1] : lines[1] + 20])) > depth
        and after is not None
        and indent(after) <= indent(anchor["excerpt"])
    )


def scored_spans(source: Source, anchor: Anchor) -> dict[Span, int]:
    """Each copy of the cited text, with how much of its surroundings is as the anchor has them."""
    before, after = bare(anchor["before"] or ""), bare(anchor["after"] or "")
    scores = {}
    for span in source.find(bare(anchor["excerpt"]), anchor["size"], anchor["hash"], before, after):
        left, right = source.agreement(span, before, after)
        if right >= min(len(after) or 1, _TELLING) or not _has_grown(source, anchor, source.lines_of(span)):
            scores[span] = left + right
    return scores


def _same_text(source: Source, anchor: Anchor) -> tuple[Lines | None, int] | None:
    """The lines that hold the cited text in any layout, and the score of their surroundings."""
    if not (cited := cited_lines(anchor)):
        is_same = len(source.bare) == anchor["size"] and digest(source.bare) == anchor["hash"]
        return (None, 0) if is_same else None
    if not (scores := scored_spans(source, anchor)):
        return None
    best = max(scores, key=lambda span: (scores[span], -abs(source.lines_of(span)[0] - cited[0])))
    # If a copy is missing, this one must fit better than any of the others did.
    if len(scores) < anchor["copies"] and scores[best] <= anchor["rival"]:
        return None
    return source.lines_of(best), scores[best]


def _other_files(tree: Tree, anchor: Anchor, renamed: str) -> Iterator[tuple[str, Source]]:
    """The files that the code may have gone to, the likeliest first."""
    from knowlvcs.checkout.citations.resemblance import words

    differing, old = tree.differences(anchor["commit"]), anchor["path"]
    paths = tree.files if differing is None else [*differing.values(), *tree.untracked]
    name, kind = "/" + old.rpartition("/")[2], "." + old.rpartition(".")[2]
    # Looking for the longest word in the bytes spares most files from being taken apart.
    word = max(filter(str.isascii, sorted(words(anchor["excerpt"]))), key=len, default="").encode()
    searched = 0
    for path in sorted(
        paths, key=lambda path: (path != renamed, not path.endswith(name), not path.endswith(kind))
    ):
        if path != old and not path.endswith(_BACKUPS) and (source := tree.source(path)):
            # A link may lead to a file that git ignores.
            if (path == renamed or word in source.data) and tree.inside(path) == path:
                yield path, source
            if (searched := searched + len(source.data)) > _MOST_SEARCHED_BYTES:
                return


def _was_there(tree: Tree, anchor: Anchor, path: str) -> bool:
    """Whether another file's copy of the text is older than the citation, and so is not the cited code."""
    is_short = anchor["size"] < _TELLING and bool(anchor["lines"])
    # A commit that lacks the cited file does not show what else there was at the time.
    if is_short and not tree.source_at(anchor["commit"], anchor["path"]):
        return True
    if tree.differences(anchor["commit"]) is None:
        return False
    earlier = tree.source_at(anchor["commit"], path)
    return bool(earlier and bare(anchor["excerpt"]) in earlier.bare and _same_text(earlier, anchor))


def _search(tree: Tree, anchor: Anchor, source: Source | None) -> Place:
    """Look for code that its own file no longer holds as it was."""
    from knowlvcs.checkout.citations.resemblance import resembling

    old, is_range = anchor["path"], bool(anchor["lines"])
    if source and not is_range:
        return Place(anchor, CHANGED, old, None)
    edited = resembling(source, anchor) if source else None
    if edited and edited[1]:
        return Place(anchor, CHANGED, old, edited[0])
    renamed = (tree.differences(anchor["commit"]) or {}).get(old, old)
    likely: list[tuple[str, Source]] = []
    for path, other in _other_files(tree, anchor, renamed):
        found = _same_text(other, anchor)
        if found and (
            path == renamed or (not source and found[1] >= _TELLING) or not _was_there(tree, anchor, path)
        ):
            return Place(anchor, MOVED, path, found[0])
        if path == renamed and (not is_range or (edited := resembling(other, anchor))):
            return Place(anchor, CHANGED, path, edited[0] if edited else None)
        if not found and len(likely) < _MOST_COMPARED_FILES:
            likely.append((path, other))
    if edited:
        return Place(anchor, CHANGED, old, edited[0])
    for path, other in likely:
        if is_range and (edited := resembling(other, anchor, elsewhere=True)):
            return Place(anchor, CHANGED, path, edited[0])
        if not is_range and path in tree.untracked and other.bare.startswith(bare(anchor["excerpt"])):
            return Place(anchor, CHANGED, path, None)
    return gone(anchor)


def _unless_rewrapped(tree: Tree, place: Place) -> Place:
    from knowlvcs.checkout.citations.wrapping import unwrapped_digest

    anchor, source = place.anchor, tree.source(place.path)
    if place.state == CHANGED and source and unwrapped_digest(source.cut(place.lines)) == anchor["unwrapped"]:
        return _holding(anchor, place.path, place.lines)
    return place


def _keeps_a_side(text: str, anchor: Anchor, at: int) -> bool:
    """Whether the excerpt, found at this offset, still has its old lines before or after it."""
    before, after = ("".join((side or "").split()) for side in (anchor["before"], anchor["after"]))
    end = at + len(anchor["excerpt"])
    return bool(
        (before and "".join(text[max(0, at - _SIDE) : at].split()).endswith(before))
        or (after and "".join(text[end : end + _SIDE].split()).startswith(after))
    )


def _verbatim(source: Source, anchor: Anchor, cited: Lines) -> Lines | None:
    """Most cited lines are untouched, and finding them so spares taking the whole file apart."""
    text, excerpt, lines = source.text, anchor["excerpt"], cited
    if source.cut(cited) != excerpt:
        if (at := text.find(excerpt)) < 0 or text.find(excerpt, at + 1) >= 0:
            return None
        if not _keeps_a_side(text, anchor, at):
            return None
        lines = (first := text.count("\n", 0, at) + 1), first + cited[1] - cited[0]
    found = source.cut(lines)
    is_whole = lines[1] <= len(source.lines) and (found == excerpt or digest(bare(found)) == anchor["hash"])
    return lines if is_whole and not _has_grown(source, anchor, lines) else None


def locate(tree: Tree, anchor: Anchor) -> Place:
    path, cited = anchor["path"], cited_lines(anchor)
    if not (source := tree.source(path)):
        return _unless_rewrapped(tree, _search(tree, anchor, None)) if tree.inside(path) else gone(anchor)
    if source.checksum == anchor["checksum"]:
        return Place(anchor, INTACT, path, cited)
    if cited and anchor["copies"] == 1 and (lines := _verbatim(source, anchor, cited)):
        return _holding(anchor, path, lines)
    if not (found := _same_text(source, anchor)):
        return _unless_rewrapped(tree, _search(tree, anchor, source))
    place = _holding(anchor, path, found[0])
    if place.state == MOVED:
        from knowlvcs.checkout.citations.resemblance import edited_in_place

        if lines := edited_in_place(source, anchor, found[1]):
            return _unless_rewrapped(tree, Place(anchor, CHANGED, path, lines))
    return place


def one_each(places: Iterable[Place]) -> list[Place]:
    """One place for each citation, in the order of the code, given anchors from the oldest to the newest.

    A citation has several anchors once two people have confirmed it at the same time. It holds if any does.
    """
    best: dict[str, Place] = {}
    for place in places:
        held = best.get(name := place.anchor["name"])
        if not held or STATES.index(place.state) <= STATES.index(held.state):
            best[name] = place
    distinct = {(place.path, place.lines, place.holds): place for place in best.values()}
    return sorted(distinct.values(), key=lambda place: (place.path, place.lines or ()))


def standing(tree: Tree, anchors: Iterable[Anchor]) -> list[Place]:
    """An item's citations as they stand now."""
    return one_each(locate(tree, anchor) for anchor in anchors)
