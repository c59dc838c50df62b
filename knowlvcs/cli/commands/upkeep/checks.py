"""audit, doctor, rebuild and vectors."""

from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import Annotated, Literal

import typer

from knowlvcs.app import health
from knowlvcs.app.health import Checkup, Finding, Rebuilt
from knowlvcs.app.terms import Project
from knowlvcs.cli.invocation import Output, host
from knowlvcs.cli.options import option
from knowlvcs.cli.render.terminal import paint, safe
from knowlvcs.plurals import plural

_COLOURS = {"error": "red", "warning": "yellow", "ok": "green"}


def finding_lines(findings: list[Finding]) -> Iterator[str]:
    """A fix that several findings in a row share is given once."""
    for fix, group in groupby(findings, lambda finding: finding.fix):
        for finding in group:
            level = paint(finding.level.ljust(7), _COLOURS[finding.level])
            yield f"{level} {paint(finding.check, 'bold')}: {safe(finding.message)}"
        if fix:
            yield f"        {safe(fix)}"


def _verdict(report: Checkup, checked: str = "") -> Output:
    verdict = "No errors." if report.ok else f"{plural(report.errors, 'error')}."
    return Output(report, [*finding_lines(report.findings), checked + verdict], failed=not report.ok)


def audit(project: Project) -> Output:
    """Check the database, all of history, and the rules between items. It changes nothing.

    Example: knowl audit
    """
    report = health.audit(project)
    checked = f"Checked {plural(report.objects or 0, 'object')} in {plural(report.commits or 0, 'commit')}. "
    return _verdict(report, checked)


def doctor(
    project: Project,
    repair: Annotated[bool, option("--repair", "First rebuild all that is derived from the log.")] = False,
) -> Output:
    """Check the set-up and the agents, and that search, the vault and the rest agree with the log.

    Example: knowl doctor --repair
    """
    from knowlvcs.agents.hosts.checks import agent_checks

    return _verdict(health.doctor(project, agent_checks(Path.cwd()), repair=repair))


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
        bool, option("--from-log", "Changes nothing: a rebuild is always from the log.")
    ] = False,
    folder: Annotated[
        Path | None, option("--project", "Rebuild this project instead.", metavar="DIR")
    ] = None,
    vault_only: Annotated[bool, option("--vault-only", "Only the Markdown vault.")] = False,
    db_only: Annotated[bool, option("--db-only", "Only the indexes and vectors.")] = False,
    allow_partial: Annotated[
        bool, option("--allow-partial", "Skip damaged items, and do not refuse.")
    ] = False,
) -> Output:
    """Drop all that is derived, and build it again from the log.

    Example: knowl rebuild --from-log --vault-only
    """
    if vault_only and db_only:
        raise typer.BadParameter("Give --vault-only or --db-only, not both.")
    only: Literal["vault", "databases"] | None = "vault" if vault_only else "databases" if db_only else None
    report = health.rebuild(folder, host(), only=only, allow_partial=allow_partial)
    return Output(report, _rebuild_lines(report))


def _embedded(report: health.EmbeddedAll) -> Output:
    lines = [f"Downloaded {safe(report.model)}"] if report.downloaded else []
    lines.append(f"Embedded {plural(report.computed, 'item')}, and took {report.cached:,} from the cache")
    return Output(report, lines)


def _download(project: Project) -> Output:
    """Download the model, unless it is here already, and embed every item.

    Example: knowl vectors download
    """
    return _embedded(health.embed_all(project, download=True))


def _embed(project: Project) -> Output:
    """Embed the items that have no vector yet. It uses no network.

    Example: knowl vectors embed
    """
    return _embedded(health.embed_all(project, download=False))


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


def _status(project: Project) -> Output:
    """Say whether vector search is on, and how many items it covers.

    Example: knowl vectors status
    """
    status = health.vector_status(project)
    return Output(status, _vector_lines(status))


VECTORS = {
    "help": "Set up search by meaning.\n\nExample: knowl vectors download",
    "download": _download,
    "embed": _embed,
    "status": _status,
}
