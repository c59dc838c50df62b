"""Reading a vault page back: which of an item's fields a person has changed in it.

The page is compared with the one that was written, both read the same way. So neither our escapes nor
an editor's way of spelling front matter count as a change.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from difflib import SequenceMatcher
from typing import Any

from knowlvcs.knowledge.evidence import Evidence
from knowlvcs.knowledge.item import Item
from knowlvcs.projections.files.markdown import prose
from knowlvcs.projections.files.vault_pages import item_page
from knowlvcs.results import Json

_FRONT = re.compile(r"\A---[ \t]*\n(.*?\n)---[ \t]*(?:\n|\Z)", re.DOTALL)
_ENTRY = re.compile(r"^([A-Za-z][\w -]*):(.*(?:\n(?:[ \t].*|-(?: .*)?|))*)", re.MULTILINE)
_FLOW_MEMBER = re.compile(r"""\s*("(?:[^"\\]|\\.)*"|'(?:[^']|'')*'|[^,]+)""", re.DOTALL)
_YAML_ESCAPE = re.compile(r"\\(x\w\w|u\w{4}|U\w{8}|.)")
_YAML_LETTERS = {"n": "\n", "t": "\t", "r": "\r", "_": "\xa0", "N": "\x85", "L": "\u2028", "P": "\u2029"}
_OURS = re.compile(r"^(?:<!-- knowl page [0-9a-f ]+-->|Index: \[\w+\]\(README\.md\))[ \t]*$\n?", re.MULTILINE)
_STANDING = re.compile(
    r"\A> \*\*(?:Superseded|Deprecated|Rejected|Archived|Active|Stale|Needs review)\.?\*\*.*"
)
_LIST_MARK = re.compile(r"^[ \t]*(?:[-*+]|\d+[.)])[ \t]+")

_TEXT_KEYS = (
    "title",
    "category",
    "status",
    "freshness",
    "provenance",
    "source",
    "sourceCommit",
    "conflictKey",
)
_SECTIONS = ("Reasoning", "Steps", "Alternatives", "Supersedes", "Evidence", "Affected paths")


def _yaml_character(found: re.Match[str]) -> str:
    with suppress(ValueError):
        return chr(int(found[1][1:], 16))
    return _YAML_LETTERS.get(found[1], found[1])


def _scalar(text: str) -> str | None:
    text = text.strip()
    if block := re.match(r"([|>])[+-]?\n", text):
        return ("\n" if block[1] == "|" else " ").join(map(str.strip, text.split("\n")[1:]))
    if text.startswith('"'):
        text = re.sub(r"\\\n[ \t]*", "", text)
    text = re.sub(r"[ \t]*\n[ \t]*", " ", text)
    if quoted := re.match(r'"((?:[^"\\]|\\.)*)"', text):
        return _YAML_ESCAPE.sub(_yaml_character, quoted[1])
    if quoted := re.match(r"'((?:[^']|'')*)'", text):
        return quoted[1].replace("''", "'")
    return None if text in ("", "null", "~") else text


def _value(text: str) -> Any:
    if re.match(r"\s*\n[ \t]*-(\s|$)", text):
        members = re.split(r"\n[ \t]*-(?=\s|$)", text)[1:]
    elif flow := re.fullmatch(r"\s*\[(.*)\]\s*", text, re.DOTALL):
        members = _FLOW_MEMBER.findall(flow[1])
    else:
        return _scalar(text)
    return list(filter(None, map(_scalar, members))) or None


def front_matter(page: str) -> Json:
    """Texts and lists of texts, in any of YAML's usual spellings."""
    found = _FRONT.match(page)
    return {name: _value(text) for name, text in _ENTRY.findall(found[1])} if found else {}


def _parts(page: str, item: Item) -> dict[str, str]:
    """The heading, the content and each section. A heading in the item's own text starts no section."""
    body = _OURS.sub("", _FRONT.sub("", page, count=1)).strip("\n")
    heading, _, rest = body.partition("\n") if body.startswith("# ") else ("", "", body)
    if item.status != "active" or item.freshness != "fresh" or item.superseded_by_id:
        rest = _STANDING.sub("", rest.lstrip("\n"))
    lines, parts = [line.rstrip() for line in rest.split("\n")], {"heading": heading[2:].strip()}
    own = prose(item.content).split("\n")
    in_reasoning = prose(item.reasoning or "").split("\n")
    for name in reversed(_SECTIONS):
        places = [at for at, line in enumerate(lines) if line == f"## {name}"]
        skipped = (own if name == "Reasoning" else own + in_reasoning).count(f"## {name}")
        if len(places) > skipped:
            parts[name], lines = "\n".join(lines[places[skipped] + 1 :]).strip("\n"), lines[: places[skipped]]
    return parts | {"content": "\n".join(lines).strip("\n")}


def _unescaped(line: str) -> str:
    """Without the escapes that a page puts in prose. A code span has none."""
    return re.sub(r"(`+).*?\1|\\([`\[%~])|(&lt;)", lambda m: "<" if m[3] else m[2] or m[0], line)


def _typed(lines: Sequence[str]) -> Iterator[str]:
    fence = None
    for line in lines:
        mark = re.match(r" *(```+|~~~+)", line)
        yield line if fence or mark else _unescaped(line)
        if mark and (not fence or mark[1].startswith(fence)):
            fence = None if fence else mark[1]


def _merged(stored: Sequence[str], shown: Sequence[str], edited: Sequence[str]) -> list[str]:
    """The edited lines, with each one that was left alone spelled as it is stored."""
    lines = list(_typed(edited))
    if len(stored) == len(shown):
        for old, new, size in SequenceMatcher(None, shown, edited, autojunk=False).get_matching_blocks():
            lines[new : new + size] = stored[old : old + size]
    return lines


def _text(stored: str | None, shown: str, edited: str) -> str:
    return "\n".join(_merged((stored or "").strip("\n").split("\n"), shown.split("\n"), edited.split("\n")))


def _members(section: str) -> list[str]:
    return [_LIST_MARK.sub("", line) for line in section.split("\n") if line.strip()]


def _paths(section: str) -> list[str]:
    """Each is a code span, a link around one, or as it was typed."""
    return [found[1] if (found := re.match(r"\[?`+ ?(.+?) ?`+", one)) else one for one in _members(section)]


def _front_edits(old: Json, new: Json) -> Json:
    given = {name: new.get(name) for name in (*_TEXT_KEYS, "tags") if old.get(name) != new.get(name)}
    if given.get("title", "") is None:  # The heading still has it.
        del given["title"]
    if isinstance(given.get("tags"), str):
        given["tags"] = [given["tags"]]
    if (confidence := new.get("confidence")) not in (None, old["confidence"]):
        with suppress(ValueError, TypeError):
            confidence = float(confidence)
        if confidence != float(old["confidence"]):
            given["confidence"] = confidence
    return given


def edits_in(page: str, item: Item, evidence: Sequence[tuple[str, Evidence]]) -> tuple[Json, list[str]]:
    """The fields that differ from the page of `item`, and the names of the changed parts that cannot be written."""
    written = item_page(item, evidence, None, (), None)
    old_front, new_front = front_matter(written), front_matter(page)
    old, new = _parts(written, item), _parts(page, item)
    given = _front_edits(old_front, new_front)
    changed = {
        name: (old.get(name, ""), new.get(name, "")) for name in old | new if old.get(name) != new.get(name)
    }
    if "heading" in changed and new["heading"] and "title" not in given:
        given["title"] = (
            re.sub(r"\\([!-~])", r"\1", new["heading"]).replace("&lt;", "<").replace("&amp;", "&")
        )
    if "content" in changed:
        given["content"] = _text(item.content, *changed["content"])
    if "Reasoning" in changed:
        given["reasoning"] = _text(item.reasoning, *changed["Reasoning"])
    if "Alternatives" in changed:
        given["alternatives"] = (
            _merged(item.alternatives or (), *map(_members, changed["Alternatives"])) or None
        )
    if "Steps" in changed:
        steps = item.extra.get("steps")
        given["steps"] = (
            _merged(steps if isinstance(steps, list) else (), *map(_members, changed["Steps"])) or None
        )
    shown, listed = (_paths(parts.get("Affected paths", "")) for parts in (old, new))
    if shown != listed:
        given["affectedPaths"] = [p for p in item.affected_paths or () if p not in shown] + listed or None
    known = (*_TEXT_KEYS, "tags", "confidence", "aliases", "supersedes", "createdAt", "updatedAt")
    left_out = [name for name in new_front if name not in known and new_front[name] != old_front.get(name)]
    if len(_members(old.get("Evidence", ""))) != len(_members(new.get("Evidence", ""))):
        left_out.append("Evidence")
    return given, left_out
