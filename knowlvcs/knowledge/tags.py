"""Tags as people type them: commas part them, and neither case nor outer spaces count.

A stored tag keeps its spelling. One that came from a file or an earlier release may hold commas,
and then stands for each of its parts.
"""

from collections.abc import Iterable
from unicodedata import normalize


def tag_key(tag: str) -> str:
    """Equal for two spellings of one tag."""
    return tag.lower() if tag.isascii() else normalize("NFC", tag.casefold())


def split_tags(typed: Iterable[str]) -> dict[str, str]:
    """The distinct tags in order, from each one's key to its first spelling."""
    tags: dict[str, str] = {}
    for text in typed:
        # Text with nothing between its commas stays whole, so that such a stored tag can be named.
        for tag in [tag for part in text.split(",") if (tag := part.strip())] or [text]:
            tags.setdefault(tag_key(tag), tag)
    return tags
