"""Remotes: the places that a store pushes to and pulls from.

Each line below stands on the next:

    addresses, urls                    which remote is meant, and whether its address is safe
    pack_remote                        epochs, erasure and retries, for any `PackBackend`
    git_backend                        a git ref as a `PackBackend`, with git_layout, git_objects and git_cache
    git_transport, dulwich_transport   the network, with git installed and without it
"""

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
