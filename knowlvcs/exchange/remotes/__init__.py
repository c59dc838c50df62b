"""Remotes: the places that a store pushes to and pulls from. docs/remotes.md says how the modules fit."""

from knowlvcs.exchange.remotes.addresses import (
    DEFAULT_NAME,
    Address,
    add_remote,
    choose,
    list_remotes,
    make_address,
    open_remote,
    remove_remote,
)
from knowlvcs.exchange.remotes.interfaces import Remote

__all__ = [
    "DEFAULT_NAME",
    "Address",
    "Remote",
    "add_remote",
    "choose",
    "list_remotes",
    "make_address",
    "open_remote",
    "remove_remote",
]
