"""clone, remote, fetch, pull, push and sync."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from knowlvcs.app import sync as syncing
from knowlvcs.app.sync import Address, Pushed
from knowlvcs.cli.options import AsJson, DryRun, Patch, Policy, host, open_project, show
from knowlvcs.cli.render.items import who
from knowlvcs.cli.render.merges import change_lines, exit_if_refused, report_lines
from knowlvcs.cli.render.terminal import paint, plural, safe, when
from knowlvcs.errors import UnseenHeadError

RemoteArgument = Annotated[
    str | None,
    typer.Argument(metavar="[REMOTE]", help="A remote's name, a URL or a path. By default, origin."),
]
Name = Annotated[str, typer.Argument(metavar="NAME", help="The remote's name.")]
Ref = Annotated[
    str | None,
    typer.Option(
        "--ref",
        metavar="REF",
        help="The git ref or branch that holds the memory. By default, refs/knowl/main.",
    ),
]


def _remote_line(remote: Address, between: str) -> str:
    return safe(
        f"{remote.name}{between}{remote.to_json()['url']}" + (f" ({remote.ref})" if remote.ref else "")
    )


def clone(
    url: Annotated[
        str, typer.Argument(metavar="SOURCE", help="A git URL, another project's path, or a bundle.")
    ],
    folder: Annotated[
        Path | None, typer.Argument(metavar="[DIR]", help="The project's folder. It may exist.")
    ] = None,
    ref: Ref = None,
    as_json: AsJson = False,
) -> None:
    """Start a store from another one, with all its history.

    Example: knowl clone git@example.com:harbour/ferry-api.git .
    """
    report = syncing.clone(url, folder or syncing.default_folder(url), host(), ref)
    empty = "" if report.head else ". The source holds no memory yet."
    show(as_json, report, [f"Cloned into {safe(report.root)}{empty}"])


def _add(
    name: Name,
    url: Annotated[str, typer.Argument(metavar="URL", help="A git URL, or another project's path.")],
    ref: Ref = None,
    as_json: AsJson = False,
) -> None:
    """Give a remote a name. Nothing is sent until you push or sync.

    Example: knowl remote add origin git@example.com:harbour/ferry-api.git
    """
    with open_project() as project:
        added = syncing.add_remote(project, name, url, ref)
    show(as_json, added, [f"Added {_remote_line(added, ': ')}"])


def _list(as_json: AsJson = False) -> None:
    """List the remotes.

    Example: knowl remote list
    """
    with open_project() as project:
        found = list(syncing.list_remotes(project).values())
    show(as_json, found, [_remote_line(remote, "  ") for remote in found])


def _remove(name: Name, as_json: AsJson = False) -> None:
    """Forget a remote. What it holds is left alone.

    Example: knowl remote remove origin
    """
    with open_project() as project:
        syncing.remove_remote(project, name)
    show(as_json, {"name": name, "removed": True}, [f"Removed {safe(name)}"])


REMOTE = {
    "help": "Name the places to sync with.\n\nExample: knowl remote add origin git@example.com:harbour/ferry-api.git",
    "add": _add,
    "list": _list,
    "remove": _remove,
}


def fetch(remote: RemoteArgument = None, as_json: AsJson = False) -> None:
    """Download a remote's commits without merging them, and mend damaged objects from it.

    Example: knowl fetch origin
    """
    with open_project() as project:
        report = syncing.fetch(project, syncing.choose(project, remote))
    lines = [f"Fetched {safe(report.remote)}: {report.ahead:,} ahead, {report.behind:,} behind"]
    if report.mended:
        lines.append(f"Mended {plural(report.mended, 'damaged object')}")
    show(as_json, report, lines)


def pull(
    remote: RemoteArgument = None,
    dry_run: DryRun = False,
    policy: Policy = "newer",
    patches: Patch = False,
    as_json: AsJson = False,
) -> None:
    """Fetch a remote's commits and merge them. It never stops halfway.

    Example: knowl pull --dry-run
    """
    with open_project() as project:
        report = syncing.pull(
            project, syncing.choose(project, remote), policy, dry_run=dry_run, patches=patches
        )
    show(as_json, report, report_lines(report, "pull", report.remote, patches))
    exit_if_refused(report)


def _push_line(report: Pushed) -> str:
    if not report.pushed:
        return f"Nothing to push to {safe(report.remote)}."
    return f"Pushed {plural(report.commits, 'commit') if report.commits else 'an update'} to {safe(report.remote)}"


def _outgoing_lines(report: Pushed, patches: bool) -> Iterator[str]:
    if not report.commits:
        yield f"No commits to push to {safe(report.remote)}."
        return
    yield f"Would push {plural(report.commits, 'commit')} to {safe(report.remote)}"
    for commit in report.would_push or ():
        made = f"{safe(commit.operation)}  {when(commit.time)} UTC  {who(commit)}"
        yield f"{paint(commit.id[:12], 'yellow')} {made}".rstrip()
        yield from change_lines(changes := commit.changes or [], len(changes), patches)
    if not patches:
        yield "To read the text, add -p."


def push(
    remote: RemoteArgument = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show what would leave this machine, and send nothing.")
    ] = False,
    patches: Annotated[
        bool, typer.Option("--patch", "-p", help="With --dry-run, show the text too.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Send your commits to a remote.

    Example: knowl push --dry-run
    """
    if patches and not dry_run:
        raise typer.BadParameter("--patch needs --dry-run.")
    with open_project() as project:
        report = syncing.push(project, syncing.choose(project, remote), dry_run=dry_run)
    show(as_json, report, _outgoing_lines(report, patches) if dry_run else [_push_line(report)])
    if report.behind:
        raise UnseenHeadError


def sync(
    remote: RemoteArgument = None,
    dry_run: DryRun = False,
    policy: Policy = "newer",
    patches: Patch = False,
    as_json: AsJson = False,
) -> None:
    """Pull, then push, and try again if another push got in first.

    Example: knowl sync
    """
    with open_project() as project:
        report = syncing.sync(
            project, syncing.choose(project, remote), policy, dry_run=dry_run, patches=patches
        )
    pulled = report.pull
    lines = list(report_lines(pulled, "pull", pulled.remote, patches))
    if report.push:
        lines.append(_push_line(report.push))
    elif not pulled.refused:
        lines.append(f"Would push {plural(pulled.ahead or 0, 'commit')}")
    show(as_json, report, lines)
    exit_if_refused(pulled)
