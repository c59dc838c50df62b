"""bundle verify, show and merge, which need no store."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

from knowlvcs.app.exchange import bundles
from knowlvcs.app.exchange.bundles import BundleShown
from knowlvcs.cli.invocation import Output, host
from knowlvcs.cli.options import argument, option
from knowlvcs.cli.render import terminal
from knowlvcs.cli.render.details import detail_lines, file_lines
from knowlvcs.cli.render.items import who
from knowlvcs.cli.render.terminal import commit_label, paint, safe, when
from knowlvcs.plurals import plural

File = Annotated[Path, argument("FILE", "A bundle.")]


def _summary(bundle: BundleShown) -> Iterator[str]:
    report = bundle.report
    held = "" if report.items is None else f", {plural(report.items, 'item')}"
    yield f"A sound bundle: format {report.format}, {terminal.size(report.bytes)}, {plural(report.commits, 'commit')}{held}"
    if report.private:
        yield "It also holds private items."
    if report.prerequisites:
        yield f"It builds on {', '.join(oid[:12] for oid in report.prerequisites)}, so an import checks the rest."


def _verify(path: File) -> Output:
    """Check a bundle's checksum and every object in it.

    Example: knowl bundle verify memory.knowl
    """
    bundle = bundles.show_bundle(host(), path)
    return Output(bundle.report, _summary(bundle))


def _bundle_lines(bundle: BundleShown) -> Iterator[str]:
    if bundle.contents is None:
        yield from _summary(bundle)
        for commit in bundle.log:
            yield f"{commit_label(commit.id)} {when(commit.time)}  {safe(commit.operation)}  {who(commit)}".rstrip()
    for detail in bundle.contents or ():
        yield from (*detail_lines(detail), "")
    for skill in bundle.skills or ():
        yield from (paint(f"Skill {skill.name}", "bold"), *file_lines(skill.files))


def _show(
    path: File,
    items: Annotated[bool, option("--items", "Print its items and skills, not its commits.")] = False,
) -> Output:
    """List a bundle's commits, or print what it holds.

    Example: knowl bundle show memory.knowl --items
    """
    bundle = bundles.show_bundle(host(), path, items=items)
    return Output(bundle, _bundle_lines(bundle))


def _merge(
    ours: Annotated[Path, argument("OURS", "The bundle that is replaced by the result.")],
    theirs: Annotated[Path, argument("THEIRS", "The bundle to merge into it.")],
) -> Output:
    """Merge one bundle into another. This is what git runs as its merge driver.

    Example: knowl bundle merge memory.knowl other.knowl
    """
    return Output(bundles.merge_bundle_files(host(), ours, theirs), [])


BUNDLE = {
    "help": "Work with bundle files, without a store.\n\nExample: knowl bundle verify memory.knowl",
    "verify": _verify,
    "show": _show,
    "merge": _merge,
}
