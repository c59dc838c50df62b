"""The values and names that every front end needs in order to call a use case."""

from knowlvcs.knowledge import fields
from knowlvcs.knowledge.changes import FieldChange, Summary
from knowlvcs.knowledge.fields import FieldError
from knowlvcs.knowledge.item import Item
from knowlvcs.knowledge.paths import label
from knowlvcs.knowledge.selection import PINNED_TAG
from knowlvcs.objects import codec
from knowlvcs.refs.names import PRIVATE_HISTORY, SHARED_HISTORY, History
from knowlvcs.store.host import Host, system_clock, user_folder
from knowlvcs.store.project import Project
from knowlvcs.store.trust.policy import VERIFIED, signature_in_words

__all__ = [
    "PINNED_TAG",
    "PRIVATE_HISTORY",
    "SHARED_HISTORY",
    "VERIFIED",
    "FieldChange",
    "FieldError",
    "History",
    "Host",
    "Item",
    "Project",
    "Summary",
    "camel_case",
    "codec",
    "fields",
    "history_for",
    "label",
    "signature_in_words",
    "system_clock",
    "user_folder",
]  # fmt: skip


def history_for(local: bool) -> History:
    """The history that a front end's switch for private items chooses."""
    return PRIVATE_HISTORY if local else SHARED_HISTORY


def camel_case(name: str) -> str:
    first, *rest = name.split("_")
    return first + "".join(map(str.title, rest))
