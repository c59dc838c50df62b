"""Searching and filtering the items, and choosing a past moment or a branch to do that at."""

from starlette.responses import Response

from knowlvcs.app.browsing import activity, finding
from knowlvcs.app.browsing.branches import branch_lines
from knowlvcs.app.browsing.folders import MOST_COUNTED
from knowlvcs.app.browsing.moments import PastIndex
from knowlvcs.app.past import snapshots
from knowlvcs.web.render.marks import Marks
from knowlvcs.web.visit import Visit


def finds(visit: Visit, search: finding.Search, past: PastIndex | None = None) -> finding.Finds | None:
    """None while a search that matches much of a large memory is still running."""
    key, chronicle = (visit.pulse, search, past and past.moment), visit.site.chronicle
    matched = visit.slow("search", key, lambda own: finding.matches(own, chronicle, search, past))
    return None if matched is None else finding.load(visit.project, matched, past)


def browse(visit: Visit) -> Response:
    project, chronicle, moment, skip = visit.project, visit.site.chronicle, visit.moment, visit.number("skip")
    text, status = visit.query.get("q", ""), visit.given("status") or "active"
    if status == "forgotten" and not moment:
        gone, has_more = finding.forgotten(project, skip)
        return visit.page("forgotten.html", gone=gone, has_more=has_more, skip=skip, size=finding.PAGE)
    search = finding.Search(
        text,
        visit.given("category"),
        None if status == "all" else status,
        visit.given("tag"),
        visit.given("path"),
        visit.given("author"),
        private=bool(visit.given("private")),
        skip=skip,
    )
    past = visit.slow("past", moment, lambda own: PastIndex(own, moment)) if moment else None
    facets = finding.facets(project, search, past) if past or not moment else None
    return visit.page(
        "browse.html",
        facets=facets,
        finds=finds(visit, search, past) if facets else None,
        search=search,
        status=status,
        marks=Marks(text),
        authors=activity.authors(project, chronicle),
        moment=moment,
        most_counted=MOST_COUNTED,
        size=finding.PAGE,
    )


def past(visit: Visit) -> Response:
    skip, taken = visit.number("skip"), snapshots.list_snapshots(visit.project)
    end = skip + finding.PAGE
    return visit.page(
        "past.html",
        snapshots=taken[skip:end],
        skip=skip,
        size=finding.PAGE,
        has_more=len(taken) > end,
        branches=branch_lines(visit.project, visit.site.chronicle),
    )


def branches(visit: Visit) -> Response:
    lines = branch_lines(visit.project, visit.site.chronicle)
    return visit.page("branches.html", branches=lines, skip=visit.number("skip"), size=finding.PAGE)
