"""What the vault's pages are called. A name depends on its own item alone."""

import re
import unicodedata
from collections.abc import Iterable

from blake3 import blake3

from knowlvcs.knowledge.keys import ITEMS, item_id_in
from knowlvcs.objects.codec import to_bytes

# A git host shows a folder's README. If the user has their own there, the home page takes the second name.
INDEX = "README.md"
HOMES = (INDEX, "knowl-index.md")
# The parts of a long index have this prefix. No item's page can, since a slug has no underscore.
PART = "_index-"

_SLUG_LENGTH, _SLUG_BYTES = 60, 120
_SUFFIX = re.compile(r"-([0-9a-f]{16}|[0-9a-f]{24})\.md\Z")


def suffix_of(item_id: str) -> str:
    """What makes a name distinct: an ordinary id itself, and a longer hash of any other."""
    return item_id if re.fullmatch("[0-9a-f]{16}", item_id) else blake3(to_bytes(item_id)).hexdigest(12)


def suffixes_of(keys: Iterable[str]) -> frozenset[str]:
    return frozenset(suffix_of(item_id_in(key)) for key in keys if key.startswith(ITEMS))


def suffix_in(path: str) -> str | None:
    found = _SUFFIX.search(path)
    return found[1] if found else None


def is_item_page(path: str) -> bool:
    return suffix_in(path) is not None and f"/{PART}" not in path


def slug(title: str) -> str:
    folded = (
        unicodedata.normalize("NFKC", title[: _SLUG_LENGTH * 4]).lower().replace("'", "").replace("’", "")
    )
    if folded.isascii():
        words = re.findall("[a-z0-9]+", folded)
    else:  # Marks are part of a word in many scripts, but the ones that style an emoji are not.
        kept = (
            c if unicodedata.category(c)[0] in "LNM" and not "\ufe00" <= c <= "\ufe0f" else " "
            for c in folded
        )
        words = "".join(kept).split()
    whole = unicodedata.normalize("NFC", "-".join(words))
    cut = whole[:_SLUG_LENGTH].encode()[:_SLUG_BYTES].decode(errors="ignore")
    if cut != whole and whole[len(cut)] != "-" and cut.rfind("-") > len(cut) // 2:
        cut = cut.rpartition("-")[0]
    return cut.strip("-") or "item"


def page_path(category: str, title: str, item_id: str) -> str:
    return f"{category}/{slug(title)}-{suffix_of(item_id)}.md"


def part_path(first_page: str) -> str:
    """The part of a long index that starts with this item's page."""
    return f"{first_page.partition('/')[0]}/{PART}{suffix_in(first_page)}.md"
