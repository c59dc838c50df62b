"""One item, and the writes that take one click."""

from starlette.responses import RedirectResponse, Response

from knowlvcs.app import items, reading
from knowlvcs.app.browsing import finding, item_details
from knowlvcs.app.browsing.branches import only_branch_with
from knowlvcs.app.items import Citing
from knowlvcs.app.past import rewind
from knowlvcs.app.terms import PINNED_TAG
from knowlvcs.errors import NotFoundError
from knowlvcs.web.pages.browse import finds
from knowlvcs.web.render.marks import Marks
from knowlvcs.web.visit import Visit


def item(visit: Visit) -> Response:
    skip, item_id = visit.number("skip"), visit.required("id")
    try:
        details = item_details.item_details(visit.project, visit.site.chronicle, item_id, visit.moment, skip)
    except NotFoundError:
        if (branch := only_branch_with(visit.project, item_id)) in (None, visit.given("branch")):
            raise
        return RedirectResponse(visit.url("/item", branch, id=item_id), 303)
    return visit.page(
        "item.html", details=details, moment=visit.moment, skip=skip, size=item_details.VERSIONS
    )


def choose_successor(visit: Visit) -> Response:
    """Until something is typed, the item's own title is the search."""
    old = reading.get_item(visit.project, visit.required("id")).listed.item
    text = visit.query.get("q", "")
    found = finds(visit, finding.Search(text.strip() or old.title))
    candidates = found and [listed for listed in found.items if listed.item.id != old.id]
    return visit.page("supersede.html", item=old, candidates=candidates, text=text, marks=Marks(text))


def supersede(visit: Visit) -> Response:
    outcome = items.supersede(visit.project, visit.required("id"), visit.required("by"))
    return visit.done("Superseded.", visit.url("/item", id=outcome.item.id))


def pin(visit: Visit) -> Response:
    if visit.given("off"):
        items.update(visit.project, visit.required("id"), {}, untag=[PINNED_TAG])
        return visit.done("Unpinned.")
    items.update(visit.project, visit.required("id"), {}, tag=[PINNED_TAG])
    return visit.done("Pinned. Agents get it at the start of a session.")


def forget(visit: Visit) -> Response:
    items.forget(visit.project, visit.required("id"))
    return visit.done("Forgotten. Its text stays in history.")


def restore(visit: Visit) -> Response:
    restored = rewind.restore(visit.project, visit.required("id"), visit.given("version"))
    said = "Restored." if restored.changed else "It is already as it was then."
    return visit.done(said, visit.url("/item", id=restored.id), can_undo=restored.changed)


def share(visit: Visit) -> Response:
    items.share(visit.project, visit.required("id"))
    return visit.done("Shared. The next sync sends it to the team.")


def confirm(visit: Visit) -> Response:
    items.update(visit.project, visit.required("id"), {}, citing=Citing(confirm=True))
    return visit.done("Confirmed for the code as it is now.")


def uncite(visit: Visit) -> Response:
    items.update(visit.project, visit.required("id"), {}, citing=Citing(uncite=[visit.required("place")]))
    return visit.done("The citation is dropped.")
