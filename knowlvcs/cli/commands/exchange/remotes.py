"""clone, remote, fetch, pull, push and sync."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from knowlvcs.app.exchange import cloning
from knowlvcs.app.exchange import sync as syncing
from knowlvcs.app.exchange.reports import BranchNews
from knowlvcs.app.exchange.sync import Address, Pushed
from knowlvcs.app.terms import Project
from knowlvcs.cli.invocation import Output, host, open_project
from knowlvcs.cli.options import DryRun, Patch, Policy, argument, option
from knowlvcs.cli.render.items import when_and_who
from knowlvcs.cli.render.merges import branch_lines, change_lines, refusal, report_lines
from knowlvcs.cli.render.terminal import commit_label, safe
from knowlvcs.errors import UnseenHeadError
from knowlvcs.plurals import plural

RemoteArgument = Annotated[
    str | None, argument("[REMOTE]", "A remote's name, a URL or a path. By default, origin.")
]
Name = Annotated[str, argument("NAME", "The remote's name.")]
Ref = Annotated[
    str | None,
    option(
        "--ref", "The git ref or branch that holds the memory. By default, refs/knowl/main.", metavar="REF"
    ),
]


def _remote_line(remote: Address, between: str) -> str:
    return safe(
        f"{remote.name}{between}{remote.to_json()['url']}" + (f" ({remote.ref})" if remote.ref else "")
    )


def clone(
    url: Annotated[
        str, argument("SOURCE", "A git URL, s3://BUCKET/PREFIX, another project's path, or a bundle.")
    ],
    folder: Annotated[Path | None, argument("[DIR]", "The project's folder. It may exist.")] = None,
    ref: Ref = None,
) -> Output:
    """Start a store from another one, with all its history.

    Example: knowl clone git@example.com:harbour/ferry-api.git .
    """
    report = cloning.clone(url, folder or cloning.default_folder(url), host(), ref)
    empty = "" if report.head else ". The source holds no memory yet."
    return Output(report, [f"Cloned into {safe(report.root)}{empty}"])


def _add(
    project: Project,
    name: Name,
    url: Annotated[str, argument("URL", "A git URL, s3://BUCKET/PREFIX, or another project's path.")],
    ref: Ref = None,
) -> Output:
    """Give a remote a name. Nothing is sent until you push or sync.

    Example: knowl remote add origin git@example.com:harbour/ferry-api.git
    """
    added = syncing.add_remote(project, name, url, ref)
    return Output(added, [f"Added {_remote_line(added, ': ')}"])


def _list(project: Project) -> Output:
    """List the remotes.

    Example: knowl remote list
    """
    found = list(syncing.list_remotes(project).values())
    return Output(found, [_remote_line(remote, "  ") for remote in found])


def _remove(project: Project, name: Name) -> Output:
    """Forget a remote. What it holds is left alone.

    Example: knowl remote remove origin
    """
    syncing.remove_remote(project, name)
    return Output({"name": name, "removed": True}, [f"Removed {safe(name)}"])


REMOTE = {
    "help": "Name the places to sync with.\n\nExample: knowl remote add origin git@example.com:harbour/ferry-api.git",
    "add": _add,
    "list": _list,
    "remove": _remove,
}


def fetch(project: Project, remote: RemoteArgument = None) -> Output:
    """Download a remote's commits without merging them, and mend damaged objects from it.

    Example: knowl fetch origin
    """
    report = syncing.fetch(project, syncing.choose(project, remote))
    lines = [f"Fetched {safe(report.remote)}: {report.ahead:,} ahead, {report.behind:,} behind"]
    if report.mended:
        lines.append(f"Mended {plural(report.mended, 'damaged object')}")
    return Output(report, lines)


def pull(
    project: Project,
    remote: RemoteArgument = None,
    dry_run: DryRun = False,
    policy: Policy = "newer",
    patches: Patch = False,
) -> Output:
    """Fetch a remote's commits and merge them. It never stops halfway.

    Example: knowl pull --dry-run
    """
    report = syncing.pull(project, syncing.choose(project, remote), policy, dry_run=dry_run, patches=patches)
    return Output(report, report_lines(report, "pull", report.remote, patches), error=refusal(report))


def _push_lines(report: Pushed, news: BranchNews | None) -> Iterator[str]:
    yield from branch_lines(news)
    if not report.pushed and not (news and news.sent):
        yield f"Nothing to push to {safe(report.remote)}."
    elif report.pushed and report.commits:
        yield f"Pushed {plural(report.commits, 'commit')} to {safe(report.remote)}"
    elif report.pushed:
        yield f"Pushed the same commits to {safe(report.remote)}, in a new epoch"


def _outgoing_lines(report: Pushed, patches: bool) -> Iterator[str]:
    if not report.commits:
        yield f"No commits to push to {safe(report.remote)}."
        return
    yield f"Would push {plural(report.commits, 'commit')} to {safe(report.remote)}"
    for commit in report.would_push or ():
        yield f"{commit_label(commit.id)} {safe(commit.operation)}  {when_and_who(commit)}".rstrip()
        yield from change_lines(changes := commit.changes or [], len(changes), patches)
    if not patches:
        yield "To read the text, add -p."


def push(
    remote: RemoteArgument = None,
    dry_run: Annotated[
        bool, option("--dry-run", "Show what would leave this machine, and send nothing.")
    ] = False,
    patches: Annotated[bool, option("--patch", "-p", "With --dry-run, show the text too.")] = False,
) -> Output:
    """Send your commits to a remote.

    Example: knowl push --dry-run
    """
    if patches and not dry_run:
        raise typer.BadParameter("--patch needs --dry-run.")
    with open_project() as project:
        report = syncing.push(project, syncing.choose(project, remote), dry_run=dry_run)
    lines = _outgoing_lines(report, patches) if dry_run else _push_lines(report, report.branches)
    return Output(report, lines, error=UnseenHeadError() if report.behind else None)


def sync(
    project: Project,
    remote: RemoteArgument = None,
    dry_run: DryRun = False,
    policy: Policy = "newer",
    patches: Patch = False,
) -> Output:
    """Pull, then push, and try again if another push got in first.

    Example: knowl sync
    """
    report = syncing.sync(project, syncing.choose(project, remote), policy, dry_run=dry_run, patches=patches)
    pulled = report.pull
    has_only_branches = not pulled.commits and report.branches and report.branches.received
    lines = [] if has_only_branches else list(report_lines(pulled, "pull", pulled.remote, patches))
    if report.push:
        lines += _push_lines(report.push, report.branches)
    elif not pulled.refused:
        lines.append(f"Would push {plural(pulled.ahead or 0, 'commit')}")
    return Output(report, lines, error=refusal(pulled))
