"""audit, doctor, rebuild and vectors."""

from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import Annotated, Any

import typer

from knowlvcs.app import health
from knowlvcs.app.health import Checkup, Finding, Rebuilt
from knowlvcs.cli.options import AsJson, host, open_project, show
from knowlvcs.cli.render.terminal import paint, plural, safe

_COLOURS = {"error": "red", "warning": "yellow", "ok": "green"}


def finding_lines(findings: list[Finding]) -> Iterator[str]:
    """A fix that several findings in a row share is given once."""
    for fix, group in groupby(findings, lambda finding: finding.fix):
        for finding in group:
            level = paint(finding.level.ljust(7), _COLOURS[finding.level])
            yield f"{level} {paint(finding.check, 'bold')}: {safe(finding.message)}"
        if fix:
            yield f"        {safe(fix)}"


def _conclude(report: Checkup, as_json: bool, checked: str = "") -> None:
    verdict = "No errors." if report.ok else f"{plural(report.errors, 'error')}."
    show(as_json, report, [*finding_lines(report.findings), checked + verdict])
    if not report.ok:
        raise typer.Exit(1)


def audit(as_json: AsJson = False) -> None:
    """Check the database, all of history, and the rules between items. It changes nothing.

    Example: knowl audit
    """
    with open_project() as project:
        report = health.audit(project)
    _conclude(
        report,
        as_json,
        f"Checked {plural(report.objects or 0, 'object')} in {plural(report.commits or 0, 'commit')}. ",
    )


def doctor(
    repair: Annotated[
        bool, typer.Option("--repair", help="First rebuild all that is derived from the log.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Check the set-up and the agents, and that search, the vault and the rest agree with the log.

    Example: knowl doctor --repair
    """
    from knowlvcs.agents.hosts.checks import agent_checks

    with open_project() as project:
        report = health.doctor(project, agent_checks(Path.cwd()), repair=repair)
    _conclude(report, as_json)


def _rebuild_lines(report: Rebuilt) -> Iterator[str]:
    yield from (f"{paint('skipped', 'red')} {safe(fault)}" for fault in report.skipped)
    if report.items is not None:
        categories = ", ".join(f"{count:,} {name}" for name, count in (report.by_category or {}).items())
        yield f"Indexed {plural(report.items, 'item')} ({categories or 'none'}) and {plural(report.links or 0, 'link')}"
        yield "Embeddings: {computed:,} computed, {cached:,} cached".format(**report.embeddings or {})
    files = report.files
    if "pages" in files:
        yield f"Vault: {plural(files['pages'], 'page')}, {plural(files['links'], 'link')}"
    elif report.items is None:
        yield "There is no vault. `knowl config set vault.path FOLDER` makes one."
    if "guidanceItems" in files:
        yield f"Guidance block: {plural(files['guidanceItems'], 'item')}"
    if files.get("skills"):
        yield f"Skill folders: {files['skills']:,}"


def rebuild(
    from_log: Annotated[
        bool, typer.Option("--from-log", help="Changes nothing: a rebuild is always from the log.")
    ] = False,
    folder: Annotated[
        Path | None, typer.Option("--project", metavar="DIR", help="Rebuild this project instead.")
    ] = None,
    vault_only: Annotated[bool, typer.Option("--vault-only", help="Only the Markdown vault.")] = False,
    db_only: Annotated[bool, typer.Option("--db-only", help="Only the indexes and vectors.")] = False,
    allow_partial: Annotated[
        bool, typer.Option("--allow-partial", help="Skip damaged items, and do not refuse.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Drop all that is derived, and build it again from the log.

    Example: knowl rebuild --from-log --vault-only
    """
    if vault_only and db_only:
        raise typer.BadParameter("Give --vault-only or --db-only, not both.")
    only: Any = "vault" if vault_only else "databases" if db_only else None
    report = health.rebuild(folder, host(), only=only, allow_partial=allow_partial)
    show(as_json, report, _rebuild_lines(report))


def _embed_all(as_json: bool, download: bool) -> None:
    with open_project() as project:
        report = health.embed_all(project, download=download)
    lines = [f"Downloaded {safe(report.model)}"] if report.downloaded else []
    lines.append(f"Embedded {plural(report.computed, 'item')}, and took {report.cached:,} from the cache")
    show(as_json, report, lines)


def _download(as_json: AsJson = False) -> None:
    """Download the model, unless it is here already, and embed every item.

    Example: knowl vectors download
    """
    _embed_all(as_json, download=True)


def _embed(as_json: AsJson = False) -> None:
    """Embed the items that have no vector yet. It uses no network.

    Example: knowl vectors embed
    """
    _embed_all(as_json, download=False)


def _vector_lines(status: health.VectorHealth) -> Iterator[str]:
    if status.on:
        yield f"Vector search is on, with {safe(status.model)}."
        hint = f" {health.EMBED_HINT}" if status.embedded < status.items and not status.drift else ""
        yield f"Embedded: {status.embedded:,} of {plural(status.items, 'item')}.{hint}"
    else:
        yield "Search uses keywords alone."
    for problem in (*status.problems, *status.notes):
        yield safe(f"{problem.cause} {problem.fix}")
    if status.drift:
        yield "Some vectors disagree with the log. Run `knowl doctor --repair`."


def _status(as_json: AsJson = False) -> None:
    """Say whether vector search is on, and how many items it covers.

    Example: knowl vectors status
    """
    with open_project() as project:
        status = health.vector_status(project)
    show(as_json, status, _vector_lines(status))


VECTORS = {
    "help": "Set up search by meaning.\n\nExample: knowl vectors download",
    "download": _download,
    "embed": _embed,
    "status": _status,
}
