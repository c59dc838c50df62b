"""The first page: what has changed, who changed it, and what waits for a person."""

from starlette.responses import Response

from knowlvcs.app.browsing import activity, commits
from knowlvcs.app.browsing.branches import branch_lines
from knowlvcs.app.browsing.sharing import sharing
from knowlvcs.plurals import plural
from knowlvcs.web.pages.review import queues
from knowlvcs.web.render.chart import chart_of
from knowlvcs.web.visit import Visit

_LATEST, _NAMED = 12, 3


def overview(visit: Visit) -> Response:
    project, chronicle, by = visit.project, visit.site.chronicle, visit.given("by")
    lately = activity.activity(project, chronicle)
    latest = commits.latest_changes(project, chronicle, by or "anyone", _LATEST)
    return visit.page(
        "overview.html",
        activity=lately,
        chart=chart_of(lately.days),
        latest=latest,
        by=by,
        sharing=sharing(project),
        branches=branch_lines(project, chronicle),
        waiting_counts={kind: listed and len(listed) for kind, listed in queues(visit).items()},
    )


def sync(visit: Visit) -> Response:
    """An undo of a pull would take the team's changes back for everyone, so none is offered."""
    from knowlvcs.app.exchange import sync as syncing

    synced = syncing.sync(visit.project, syncing.choose(visit.project, None))
    received, sent = synced.pull.commits or 0, synced.push.commits if synced.push else 0
    said = [f"Received {plural(received, 'commit')} and sent {sent:,}."] if received or sent else []
    if news := synced.branches:
        told = news.received, news.sent, [one.name for one in news.landed], news.abandoned
        for verb, names in zip(("received", "sent", "landed", "abandoned"), told, strict=True):
            if names:
                listed = ", ".join(names[:_NAMED]) + f" and {len(names) - _NAMED:,} more" * (
                    len(names) > _NAMED
                )
                said.append(f"Branches {verb}: {listed}.")
    if synced.pull.conflicts:
        said.append(f"Review has {plural(synced.pull.conflicts, 'new conflict')}.")
    return visit.done(" ".join(said) or "Already in sync.", can_undo=False)
