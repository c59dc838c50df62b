"""gc, forget-log and erase."""

from msgspec import structs

from knowlvcs.app.writing import writing
from knowlvcs.store.local.forget_log import latest as forgotten_lately
from knowlvcs.store.local.forget_log import prune as prune_forget_log
from knowlvcs.store.project import Project
from knowlvcs.upkeep import erase as erasing
from knowlvcs.upkeep import gc as collecting
from knowlvcs.upkeep.erase import Erasure
from knowlvcs.upkeep.gc import Collected, GcReport, Policy, Pruned
from knowlvcs.upkeep.sweep import destroy_erased, sweep

__all__ = ["Collected", "Erasure", "GcReport", "Policy", "Pruned", "forgotten_lately", "prune_forget_log"]


def collect(project: Project, policy: Policy, *, apply: bool) -> GcReport:
    """Archive, compress and purge by the policy, in one commit of each history. No bytes are destroyed."""
    with writing(project.on_main(), "gc", dry_run=not apply) as write:
        return collecting.collect(write, policy)


def gc(project: Project, policy: Policy, *, apply: bool) -> GcReport:
    """Run `collect`, and also destroy unreachable bytes, which only a person may ask for."""
    storage = sweep(project, apply=apply)  # The sweep goes first, since it refuses a damaged store.
    return structs.replace(collect(project, policy, apply=apply), storage=storage)


def erase(
    project: Project, name: str, *, confirm: bool, keep_current: bool = False, allow_secret: bool = False
) -> Erasure:
    """Erasing again what is already erased finishes an erase that was cut short."""
    with writing(project.on_main(), "erase", dry_run=not confirm, allow_secret=allow_secret) as write:
        erasure = erasing.erase(write, name, keep_current=keep_current)
    if confirm:
        destroy_erased(project)
    return erasure
