"""gc, forget-log and erase."""

from collections.abc import Iterator
from typing import Annotated

from knowlvcs.app import forgetting
from knowlvcs.app.forgetting import Collected, Erasure, GcReport, Pruned
from knowlvcs.app.terms import Project
from knowlvcs.cli.invocation import Output
from knowlvcs.cli.options import AllowSecret, argument, option
from knowlvcs.cli.render.terminal import commit_label, fit, id_label, paint, safe, size, when
from knowlvcs.plurals import plural
from knowlvcs.results import Json

_DEFAULT = forgetting.Policy()
_DONE = {"archive": "archived", "compress": "compressed", "purge": "purged", "prune": "pruned"}
_LISTED = 10


def _candidate_lines(entry: Collected | Pruned) -> Iterator[str]:
    action, name = "prune" if isinstance(entry, Pruned) else entry.action, safe(entry.item_id)
    start = f"{paint(action.ljust(8), 'magenta')} {paint(name, 'yellow')}"
    private = "(private) " if entry.private else ""
    if isinstance(entry, Pruned):
        yield f"{start} {private}{paint(entry.reason, 'dim')}"
        return
    yield f"{start} {fit(private + safe(entry.title), len(name) + 10)}"
    shrunk = f" to {size(entry.after_bytes)}" if action == "compress" else ""
    yield paint(f"         {safe(entry.reason)} ({size(entry.before_bytes)}{shrunk})", "dim")


def _gc_lines(report: GcReport) -> Iterator[str]:
    applied, storage = report.applied, report.storage
    assert storage
    for entries in (report.candidates, report.tombstones):
        yield from (line for entry in entries for line in _candidate_lines(entry))
    summary = ", ".join(
        f"{_DONE[action] if applied else action} {plural(count, 'tombstone' if action == 'prune' else 'item')}"
        for action, count in (report.summary | {"prune": len(report.tombstones)}).items()
        if count
    )
    if summary:
        yield f"{summary.capitalize()}. `knowl undo` takes it back." if applied else f"Would {summary}."
    if storage.erased_items:
        erased = plural(storage.erased_items, "erased item")
        yield f"{'Destroyed' if applied else 'Would destroy'} what is left of {erased}."
    if storage.compacted:
        unreachable, freed = storage.unreachable_objects, size(storage.bytes_freed)
        swept = f", without {plural(unreachable, 'unreachable object')}" if unreachable else ""
        yield (
            f"Compacted the store{swept}, and freed {freed}."
            if applied
            else f"Would compact the store{swept}, and free about {freed}."
        )
    if not (summary or storage.compacted):
        yield "Nothing to do."
    elif not applied:
        yield "Nothing was changed. To do it, add --apply."


def gc(
    project: Project,
    apply: Annotated[bool, option("--apply", "Do it. Without this, only show what would be done.")] = False,
    stale_days: Annotated[
        int, option("Archive state items not updated for this long.", min=0)
    ] = _DEFAULT.stale_days,
    compress_days: Annotated[
        int, option("Compress items archived for this long.", min=0)
    ] = _DEFAULT.compress_days,
    min_bytes: Annotated[
        int, option("Compress only content of this size or more.", min=0)
    ] = _DEFAULT.min_bytes,
    tombstone_days: Annotated[int, option("Prune tombstones of this age.", min=0)] = _DEFAULT.tombstone_days,
    ignore_access: Annotated[
        bool, option("--ignore-access", "Archive items that are still retrieved, too.")
    ] = False,
) -> Output:
    """Purge duplicates, archive and compress cold items, and compact the store.

    Example: knowl gc --stale-days 90 --apply
    """
    policy = forgetting.Policy(stale_days, compress_days, min_bytes, tombstone_days, ignore_access)
    report = forgetting.gc(project, policy, apply=apply)
    return Output(report, _gc_lines(report))


def _log_lines(entries: list[Json], repo: str | None) -> Iterator[str]:
    for entry in entries:
        name = safe(entry["itemId"])
        title = fit(safe(entry["title"]), len(name) + 18)
        yield f"{paint(when(entry['deletedAt']), 'dim')} {paint(name, 'yellow')} {title}"
        count = entry["retrievalCount"]
        heat = f"retrieved {plural(count, 'time')}" if count else "never retrieved"
        last = f", last on {safe(entry['lastRetrievedAt'])[:10]}" if entry["lastRetrievedAt"] else ""
        yield f"    {entry['policy']}: {safe(entry['reason'])} {paint(f'({heat}{last})', 'dim')}"
    if not entries:
        yield "Nothing in the forget log" + (f" came from {safe(repo)}." if repo is not None else ".")


def forget_log(
    project: Project,
    limit: Annotated[int, option("--limit", "-n", "At most this many.", min=0, max=10**15)] = 20,
    repo: Annotated[str | None, option("Only items that came from this repository.")] = None,
    prune_days: Annotated[
        int | None, option("Delete the rows older than this, and list none.", min=0)
    ] = None,
) -> Output:
    """List the items destroyed on this machine, and why. The list never leaves it.

    Example: knowl forget-log --limit 50
    """
    if prune_days is not None:
        pruned = forgetting.prune_forget_log(project, prune_days, repo)
        return Output({"pruned": pruned}, [f"Pruned {plural(pruned, 'row')}."])
    entries = forgetting.forgotten_lately(project, limit, repo)
    return Output({"entries": entries}, _log_lines(entries, repo))


def _erase_lines(report: Erasure, keep_current: bool) -> Iterator[str]:
    what = f"{'private ' * report.private}{report.kind} {id_label(report.id)}"
    versions = plural(report.versions, "version") if report.versions else "what was left"
    if report.applied:
        yield f"Erased {versions} of {what}."
        if report.kept_as:
            yield f"Its current version is now {id_label(report.kept_as)}."
    else:
        yield f"This would destroy {versions} of {what}, for good."
        if report.title:
            yield "  " + paint(fit(safe(report.title), 2), "bold")
        for commit in report.commits[:_LISTED]:
            yield f"  {commit_label(commit.id)} {when(commit.time)} {safe(commit.operation)}"
        if report.versions > _LISTED:
            yield f"  and {report.versions - _LISTED:,} more"
        if keep_current:
            yield f"Its current version would be kept under a new {'id' if report.kind == 'item' else 'name'}."
    if report.kept_secrets:
        held = safe(", ".join(report.kept_secrets))
        yield paint(f"That version still holds what looks like a secret: {held}.", "red")
    if not report.private:
        yield "The next push carries the erasure, and rewrites a git or S3 remote without the text."
    yield paint("Rotate the secret: someone may have seen it.", "bold") + " Erasing does not reach:"
    yield from (f"  - {safe(place)}" for place in report.out_of_reach)
    if same := report.same_text:
        more = f" and {len(same) - _LISTED:,} more" if len(same) > _LISTED else ""
        yield paint(f"  - These, which hold the same text: {safe(', '.join(same[:_LISTED]))}{more}.", "red")
    yield "  - Other items that quote the secret. `knowl audit` finds the known kinds."


def erase(
    project: Project,
    name: Annotated[str, argument("ID|SKILL", "An item's id, or a skill's name.")],
    confirm: Annotated[bool, option("--confirm", "Do it. Without this, only show what would go.")] = False,
    keep_current: Annotated[
        bool, option("--keep-current", "Store the current version under a new id.")
    ] = False,
    allow_secret: AllowSecret = False,
) -> Output:
    """Destroy every version of an item or skill, to get rid of a leaked secret. It cannot be undone.

    Example: knowl erase 4aa5 --keep-current --confirm
    """
    report = forgetting.erase(
        project, name, confirm=confirm, keep_current=keep_current, allow_secret=allow_secret
    )
    warning = None if confirm else "Nothing was changed. To erase, add --confirm."
    return Output(report, _erase_lines(report, keep_current), warning=warning, failed=not confirm)
