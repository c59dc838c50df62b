"""init and deinit."""

import os
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from knowlvcs.app import leaving, projects
from knowlvcs.app.exchange import importing
from knowlvcs.app.projects import TEAM_FILE
from knowlvcs.cli.invocation import Output, host, open_project
from knowlvcs.cli.options import AsJson, argument, option
from knowlvcs.cli.render import terminal
from knowlvcs.cli.render.terminal import paint, safe
from knowlvcs.plurals import plural
from knowlvcs.results import to_json

_GENERATED = {"vault": "The vault", "guidance": "The guidance block"}

if TYPE_CHECKING:
    from knowlvcs.agents.hosts.setup import HostSetUp
    from knowlvcs.app.team.joining import Joined


def _agent_lines(reports: "list[HostSetUp]") -> Iterator[str]:
    for report in reports:
        yield paint(report.title, "bold")
        yield safe(f"  {report.config}: server {report.registration}")
        yield safe(f"  {report.hooks_file}: hooks {report.hooks}")
        yield safe(f"  {report.instructions}: usage note {report.note}")
        for name in report.cleared:
            yield safe(f"  {name}: entries of the Node.js tool removed")
        if report.approvals_file:
            yield f"  {report.approvals_file}: the {len(report.approved)} tools that only read or add run unasked"
        else:
            yield "  No tool is approved in advance. You can allow each when it first asks."
        if report.registration != "unchanged" or report.hooks in ("added", "updated"):
            yield f"  {report.next_step}"
        if report.warning:
            yield safe(f"  {report.warning}")
    if asking := next((report.asking for report in reports if report.approved), None):
        yield f"A host still asks before {', '.join(asking)}."
    if local := [report for report in reports if not report.portable]:
        hooked = (report.hooks_file for report in local if report.hooks not in ("left out", "removed"))
        yield safe(f"The server is started by its path on this machine, {local[0].command[0]},")
        yield safe(
            f"so do not commit {', '.join(dict.fromkeys([*(report.config for report in local), *hooked]))}."
        )
        yield "For a config to share, install knowl with pipx or uv tool, and run this again."
    if reports and os.environ.get("KNOWL_DIR"):
        yield "KNOWL_DIR is set. The server needs it too: add it to the entry's env."


def _team_lines(team: "Joined") -> Iterator[str]:
    if not team.url:
        return
    yield f"The team's memory is kept in {paint(safe(team.url), 'bold')}"
    if team.encrypted:
        yield "  It is encrypted there, so only the members in knowl.toml can read it."
    else:
        yield "  Everyone who can read that repository can read all of it, except items stored with --local."
    if team.auto:
        yield "  From now on, each write is pushed there within seconds."
    if team.founded:
        yield "  Nothing has been sent yet. `knowl sync` sends what is here now."
    elif not team.failure:
        yield f"  Fetched {plural(team.received, 'item')}."


def _source_lines(sources: list[importing.Found], root: Path) -> Iterator[str]:
    yield "This project has already written things down:"
    for source in sources:
        more = f" and {len(source.paths) - 1:,} more" * (len(source.paths) > 1)
        yield safe(f"  {source.title}: {source.paths[0]}{more}")
    place = shlex.quote(os.path.relpath(root))
    yield safe(
        f"`knowl import {place}` brings that in, and leaves the files alone. Add --dry-run to see it first."
    )


def _offer_import(root: Path, is_sent: bool) -> None:
    if terminal.confirm("Import it now" + (", and push what is not personal?" if is_sent else "?")):
        with open_project() as project:
            report = importing.import_paths(project, [root])
        terminal.say(f"Imported {plural(report.inserted, 'item')}. `knowl list` shows them.")


def init(
    agents: Annotated[
        list[str] | None,
        argument("[AGENT]...", "Set up these too: claude, cursor, codex, vscode, gemini, opencode."),
    ] = None,
    replace: Annotated[
        bool,
        option(
            "--replace", "Replace a server that is already registered as knowl, and remove Knowl's hooks."
        ),
    ] = False,
    no_hooks: Annotated[
        bool, option("--no-hooks", "Leave the hooks out, so that agents get memory only by asking.")
    ] = False,
    here: Annotated[bool, option("--here", "Use this folder, not the top of its git repository.")] = False,
    git_drivers: Annotated[
        bool, option("--git-drivers", "Teach this git clone to diff and merge committed bundles.")
    ] = False,
    team: Annotated[
        bool, option("--team", "Share the memory through the code's origin, and write files to commit.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Start keeping this project's memory, and let agents use it. Safe to repeat.

    In a clone that has knowl.toml, it fetches the team's memory.

    Example: knowl init --team claude codex
    """
    if replace and not agents:
        raise typer.BadParameter("--replace needs an agent, as in `knowl init claude --replace`.")
    if no_hooks and not (agents or team):
        raise typer.BadParameter("--no-hooks needs an agent, as in `knowl init claude --no-hooks`.")
    plan, root = None, projects.checkout_root(Path.cwd(), here=here)
    if agents or team:
        from knowlvcs.agents.hosts import setup
        from knowlvcs.app.briefing import readiness

        others = setup.set_up_hosts(root) if team else ()
        shared = team or os.path.exists(root / TEAM_FILE)
        plan = setup.plan(root, agents or (), replace=replace, team=shared, hooks=not no_hooks, others=others)
    made = projects.init(Path.cwd(), host(), here=here, git_drivers=git_drivers, team=team)
    lines = [f"{'Created a' if made.created else 'There is already a'} knowl store in {safe(made.store)}"]
    # What a teammate finds has most likely been imported, perhaps from a later version.
    is_joining = made.team and not team and (made.team.received or made.team.failure or not made.created)
    sources = [] if is_joining else importing.found_sources(root)
    result = made.to_json() | ({"agents": to_json(plan.reports)} if plan else {})
    result |= {"sources": to_json(sources)} if sources else {}
    if git_drivers:
        lines += ["git now diffs and merges *.knowl. Commit .gitattributes, and run this in each clone."]
    if plan:
        plan.apply()
        if any(report.hooks not in ("removed", "left out") for report in plan.reports):
            readiness.prepare(root, host())
        lines += _agent_lines(plan.reports)
    if made.team:
        lines += _team_lines(made.team)
    if team:
        to_commit = [TEAM_FILE] * bool(made.team and made.team.founded) + [".gitattributes"] * git_drivers
        to_commit += plan.to_commit if plan else []
        result["toCommit"] = to_commit
        if to_commit:
            lines += [
                "Commit these, and a teammate needs only `knowl init`:",
                safe(f"  git add {shlex.join(to_commit)}"),
            ]
    if sources:
        lines += _source_lines(sources, root)
    elif knowl := made.knowl_database:
        lines += [
            safe(
                f"Found Knowl's own database, and left it alone. `knowl import {shlex.quote(knowl)}` reads it."
            )
        ]
    failure = made.team.failure if made.team else None
    Output(result, lines, warning=failure and f"The team's memory was not fetched. {failure}").show(as_json)
    if sources and host().confirm and not as_json and (made.created or (made.team and made.team.founded)):
        _offer_import(root, bool(made.team and made.team.auto))


def _lines(done: leaving.Deinitialized) -> Iterator[str]:
    for one in done.removed:
        yield safe(f"{one.file}: {one.what} removed{', and the file deleted' * one.file_deleted}")
    if not done.removed:
        yield safe(f"The files in {done.root} hold nothing from `knowl init`.")
    if done.store_deleted:
        held = f", with {plural(done.lost.items, 'item')}" if done.lost else ""
        yield safe(f"Deleted the store in {done.store}{held}. Remotes keep what they have.")
    elif done.store:
        yield safe(
            f"The store stays in {done.store}. `knowl deinit --store` tells what deleting it would lose."
        )
    else:
        yield "There is no store."
    for name, path in done.left.items():
        yield safe(f"{_GENERATED[name]} stays in {path}.")


def deinit(
    store: Annotated[
        bool, option("--store", "Delete the store too. Alone, it says what would be lost.")
    ] = False,
    confirm: Annotated[bool, option("--confirm", "With --store: go ahead.")] = False,
) -> Output:
    """Take out all that init put in the project's files. Safe to repeat.

    Example: knowl deinit
    """
    from knowlvcs.agents.hosts.removal import removals

    if confirm and not store:
        raise typer.BadParameter("--confirm goes with --store, as in `knowl deinit --store --confirm`.")
    done = leaving.deinit(Path.cwd(), removals, host(), store=store, confirm=confirm)
    return Output(done, _lines(done))
