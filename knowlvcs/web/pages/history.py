"""The commit graph, differences, and taking things back."""

from collections.abc import Callable
from functools import partial

from starlette.responses import Response

from knowlvcs.app.browsing import activity, commits
from knowlvcs.app.browsing.branches import branch_lines
from knowlvcs.app.past import rewind
from knowlvcs.app.past.rewind import TakenBack
from knowlvcs.app.terms import Project, history_for
from knowlvcs.errors import InvalidInputError, NotFoundError
from knowlvcs.plurals import plural
from knowlvcs.web.render.graph import rows_of
from knowlvcs.web.visit import Visit


def history(visit: Visit) -> Response:
    project, chronicle = visit.project, visit.site.chronicle
    sought = commits.Sought(*map(visit.given, ("author", "session", "item", "by", "before")))
    is_private, problem = bool(visit.given("private")), None
    try:
        log = commits.log_page(project, chronicle, sought, history_for(is_private))
    except NotFoundError as error:  # An id that is half typed must not take the form away.
        log, problem = commits.LogPage([], [], 0, False, is_private, None), error.cause
    names = activity.authors(project, chronicle)
    return visit.page(
        "history.html",
        log=log,
        graph=rows_of(log),
        sought=sought,
        authors=names,
        problem=problem,
        branches=[line.name for line in branch_lines(project, chronicle) if line.reached_by == line.name],
    )


def commit(visit: Visit) -> Response:
    skip = visit.number("skip")
    found = commits.commit_changes(visit.project, visit.site.chronicle, visit.required("id"), skip)
    return visit.page("commit.html", found=found, skip=skip, size=commits.PAGE)


def compare(visit: Visit) -> Response:
    start, end, skip = visit.given("from"), visit.given("to") or "HEAD", visit.number("skip")
    found, problem = None, None
    try:
        found = commits.compare(visit.project, visit.site.chronicle, start, end, skip) if start else None
    except (NotFoundError, InvalidInputError) as error:
        problem = error
    return visit.page(
        "compare.html", found=found, problem=problem, start=start, end=end, skip=skip, size=commits.PAGE
    )


def _said(verb: str, report: TakenBack, proposed: str) -> str:
    """`proposed` says what has become of any proposals."""
    said = [f"{verb} {plural(report.changed, 'change')}."] if report.changed else []
    if report.proposals:
        said.append(f"{proposed}: {plural(len(report.proposals), 'proposal')}.")
    if report.reopened:
        said.append(f"The branch {report.reopened} is back.")
    said = said or ["Nothing was taken back."]
    if report.skipped:
        said.append(f"{plural(len(report.skipped), 'item')} had changed again since, and kept those changes.")
    return " ".join((*said, *(rule.problem for rule in report.broken or ())))


def _reverting(visit: Visit, project: Project) -> Callable[..., TakenBack]:
    """A session is taken back wherever it wrote, whichever branch this page is on."""
    session, kind = visit.given("session"), history_for(bool(visit.given("private")))
    return partial(
        rewind.revert, project.on(None) if session else project, visit.given("commit"), kind, session=session
    )


def _extent(report: TakenBack) -> str:
    return f"{report.commits or 0}-{len(report.proposals or ())}"


def preview_revert(visit: Visit) -> Response:
    key = visit.pulse, visit.here()
    report = visit.slow("revert", key, lambda own: _reverting(visit, own)(dry_run=True, with_text=True))
    return visit.page(
        "revert.html",
        report=report,
        extent=report and _extent(report),
        commit=visit.given("commit"),
        session=visit.given("session"),
    )


def revert(visit: Visit) -> Response:
    """A session's agent may still be writing, so a preview that is out of date is shown again."""
    take_back = _reverting(visit, visit.project)
    if visit.given("session") and _extent(take_back(dry_run=True)) != visit.given("extent"):
        raise InvalidInputError("The session has written more since the preview.", "Look it over again.")
    said = _said("Reverted", take_back(), "Rejected")
    return visit.done(said, visit.url("/history", private=visit.given("private")))


def undo(visit: Visit) -> Response:
    report = rewind.undo(visit.project, entry=visit.number("entry"))
    return visit.done(_said("Undid", report, "Back in the queue"), visit.given("back"), can_undo=False)
