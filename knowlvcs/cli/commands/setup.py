"""init, config and status."""

import os
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from knowlvcs.app import projects
from knowlvcs.app.projects import SETTINGS, TEAM_FILE
from knowlvcs.app.terms import Project, codec
from knowlvcs.cli.invocation import Output, host
from knowlvcs.cli.options import argument, option
from knowlvcs.cli.render.terminal import commit_label, paint, plural, safe
from knowlvcs.results import to_json

if TYPE_CHECKING:
    from knowlvcs.agents.hosts.setup import HostSetUp
    from knowlvcs.app.team.joining import Joined

Key = Annotated[
    str, argument("KEY", "A key from `knowl config list`.", autocompletion=lambda: list(SETTINGS))
]
ForTeam = Annotated[bool, option("--team", "In knowl.toml, for everyone.")]


def _agent_lines(reports: "list[HostSetUp]") -> Iterator[str]:
    for report in reports:
        yield paint(report.title, "bold")
        yield safe(f"  {report.config}: server {report.registration}")
        yield safe(f"  {report.instructions}: usage note {report.note}")
        if report.registration != "unchanged":
            yield f"  {report.next_step}"
        if report.warning:
            yield safe(f"  {report.warning}")
    if local := [report for report in reports if not report.portable]:
        yield safe(f"The server is started by its path on this machine, {local[0].command[0]},")
        yield safe(f"so do not commit {', '.join(report.config for report in local)}.")
        yield "For a config to share, put `knowlvcs` on your PATH, as pipx does, and run this again."
    if reports and os.environ.get("KNOWL_DIR"):
        yield "KNOWL_DIR is set. The server needs it too: add it to the entry's env."


def _team_lines(team: "Joined") -> Iterator[str]:
    if not team.url:
        return
    yield f"The team's memory is kept in {paint(safe(team.url), 'bold')}"
    yield "  Everyone who can read that repository can read all of it, except items stored with --local."
    if team.auto:
        yield "  From now on, each write is pushed there within seconds."
    if team.founded:
        yield "  Nothing has been sent yet. `knowl sync` sends what is here now."
    elif not team.failure:
        yield f"  Fetched {plural(team.received, 'item')}."


def init(
    agents: Annotated[
        list[str] | None, argument("[AGENT]...", "Set up these too: claude, cursor, codex, vscode, gemini.")
    ] = None,
    replace: Annotated[
        bool, option("--replace", "Replace a server that is already registered as knowl.")
    ] = False,
    here: Annotated[bool, option("--here", "Use this folder, not the top of its git repository.")] = False,
    git_drivers: Annotated[
        bool, option("--git-drivers", "Teach this git clone to diff and merge committed bundles.")
    ] = False,
    team: Annotated[
        bool, option("--team", "Share the memory through the code's origin, and write files to commit.")
    ] = False,
) -> Output:
    """Start keeping this project's memory, and let agents use it. Safe to repeat.

    In a clone that has knowl.toml, it fetches the team's memory.

    Example: knowl init --team claude codex
    """
    if replace and not agents:
        raise typer.BadParameter("--replace needs an agent, as in `knowl init claude --replace`.")
    plan = None
    if agents or team:
        from knowlvcs.agents.hosts import setup

        root = projects.checkout_root(Path.cwd(), here=here)
        agents = [*(agents or ()), *(setup.set_up_hosts(root) if team else ())]
        plan = setup.plan(root, agents, replace=replace, team=team or os.path.exists(root / TEAM_FILE))
    made = projects.init(Path.cwd(), host(), here=here, git_drivers=git_drivers, team=team)
    lines = [f"{'Created a' if made.created else 'There is already a'} knowl store in {safe(made.store)}"]
    result = made.to_json() | ({"agents": to_json(plan.reports)} if plan else {})
    if git_drivers:
        lines += ["git now diffs and merges *.knowl. Commit .gitattributes, and run this in each clone."]
    if plan:
        plan.apply()
        lines += _agent_lines(plan.reports)
    if made.team:
        lines += _team_lines(made.team)
    if team:
        to_commit = [TEAM_FILE] * bool(made.team and made.team.founded) + [".gitattributes"] * git_drivers
        to_commit += [path.relative_to(root).as_posix() for path in (plan.files if plan else ())]
        result["toCommit"] = to_commit
        if to_commit:
            lines += [
                "Commit these, and a teammate needs only `knowl init`:",
                safe(f"  git add {shlex.join(to_commit)}"),
            ]
    if knowl := made.knowl_database:
        lines += [
            f"Found Knowl's own database, {safe(knowl)}, and left it alone. To bring its memory over:",
            "  knowl export memory.jsonl    # with the Node.js tool",
            "  knowl import memory.jsonl    # with this one",
        ]
    failure = made.team.failure if made.team else None
    return Output(result, lines, warning=failure and f"The team's memory was not fetched. {failure}")


def _spelled(value: object) -> str:
    return safe(value if isinstance(value, str) else codec.compact(value).decode())


def _get(project: Project, key: Key) -> Output:
    """Print a setting.

    Example: knowl config get user.name
    """
    value = projects.get_setting(project, key).value
    return Output(value, [] if value is None else [_spelled(value)])


def _set(
    project: Project,
    key: Key,
    words: Annotated[list[str], argument("VALUE...", "The value, or a list's members.")],
    team: ForTeam = False,
) -> Output:
    """Change a setting, on this machine or for the team.

    Example: knowl config set security.secretPatterns 'ACME-[0-9]{12}'
    """
    return _change(project, key, words, team)


def _reset(project: Project, key: Key, team: ForTeam = False) -> Output:
    """Return a setting to its default.

    Example: knowl config reset user.name
    """
    return _change(project, key, None, team)


def _change(project: Project, key: str, words: list[str] | None, team: bool) -> Output:
    setting = projects.set_setting(project, key, words, team=team)
    lines = [f"{safe(key)} = {_spelled(setting.value)}"]
    return Output(setting, lines + [f"Commit {TEAM_FILE} to give the team this change."] * team)


def _list(project: Project) -> Output:
    """Print every setting.

    Example: knowl config list
    """
    settings = projects.list_settings(project)
    lines = [
        f"{one.key} = {_spelled(one.value)}" + paint(f"  ({one.origin})" * (one.origin != "local"), "dim")
        for one in settings
    ]
    return Output({one.key: one.value for one in settings}, lines)


CONFIG = {
    "help": "Read and change settings.\n\nExample: knowl config set user.name Harbour Office",
    "get": _get,
    "set": _set,
    "reset": _reset,
    "list": _list,
}


def _counts(counts: dict[str, int]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in sorted(counts.items(), key=lambda pair: -pair[1]))


def _status_lines(state: projects.Status) -> Iterator[str]:
    yield f"Memory of {paint(safe(state.root), 'bold')}"
    yield f"At commit {commit_label(state.head)}" if state.head else "No commits yet"
    private = f" ({state.private:,} private)" if state.private else ""
    yield f"{plural(state.items, 'item')}{private}, {plural(state.skills, 'skill')}"
    if state.items:
        yield f"  {_counts(state.by_status)}"
        yield f"  {_counts(state.by_category)}"
    for remote in state.remotes:
        name, ahead, behind = safe(remote.name), remote.ahead, remote.behind
        if ahead is None or behind is None:
            yield f"{name}: nothing exchanged yet"
        else:
            yield f"{name}: {ahead:,} ahead, {behind:,} behind" if ahead or behind else f"{name}: up to date"
    if state.auto_sync:
        line = safe(state.auto_sync.line())
        yield paint(line, "yellow") if state.auto_sync.failure else line
    if state.conflicts:
        yield paint(f"{plural(state.conflicts, 'open conflict')}: see `knowl conflicts`", "red")
    if state.update:
        yield paint(safe(state.update.line()), "yellow")


def status(project: Project) -> Output:
    """Show what the store holds, and how it stood against each remote at the last contact.

    Example: knowl status
    """
    state = projects.status(project)
    return Output(state, _status_lines(state))
