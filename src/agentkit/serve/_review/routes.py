"""The routes behind the page at /review. It answers and recovers through the API's own.

Those that are left out of the schema are no part of the public surface.
"""

from collections.abc import Iterator
from functools import partial
from typing import Annotated, Any, Literal

from fastapi import HTTPException, Query
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse
from pydantic import AfterValidator, AwareDatetime, BaseModel, ConfigDict, Field, StringConstraints

from agentkit._common.text import printable
from agentkit.errors import NotAllowedError
from agentkit.runner import as_it_would_be_saved, moment
from agentkit.serve import _jobs
from agentkit.serve._responses import Json
from agentkit.serve._review.conversation import conversations_of
from agentkit.serve._review.detail import can_dismiss, detail_of, may_still_run
from agentkit.serve._review.export import as_csv
from agentkit.serve._review.summary import summary_of
from agentkit.serve._review.takeovers import news_of
from agentkit.serve._review.versions import changes_by
from agentkit.serve._routing import new_router
from agentkit.serve._site import AsReviewer, Visit
from agentkit.store import Filters, Item, Place, Verdict, View

router = new_router()

_EXPORTED_AT_A_TIME = 500

Text = Annotated[str, StringConstraints(max_length=300), AfterValidator(printable)]
Cursor = Annotated[str, StringConstraints(pattern=r"^\d{1,12}(\.\d{1,30})?~[^\x00]{1,300}$")]


class Selection(BaseModel):
    view: View = "waiting"
    q: Text = ""
    name: Text | None = None
    graph: Text | None = None
    verdict: Verdict | None = None
    since: AwareDatetime | None = None
    until: AwareDatetime | None = None
    order: Literal["oldest", "newest"] | None = None

    @property
    def is_newest_first(self) -> bool:
        return self.order == "newest" if self.order else self.view == "decided"

    def filters(self, visit: Visit) -> Filters:
        reach = _reach(visit)
        since, until = (each.timestamp() if each else None for each in (self.since, self.until))
        return Filters(
            tenant=reach.tenant,
            graph=reach.graph or self.graph,
            name=self.name,
            search=self.q,
            verdict=self.verdict,
            since=since,
            until=until,
        )


class Page(Selection):
    after: Cursor | None = None
    before: Cursor | None = None
    limit: int = Field(default=50, ge=1, le=500)
    keep: list[Text] = Field(default=[], max_length=100)


class Draft(BaseModel):
    model_config = ConfigDict(extra="forbid")

    id: Text
    answer: Any


class Dismissal(BaseModel):
    model_config = ConfigDict(extra="forbid")

    id: Text
    note: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=4_000)]


@router.get("/review/list")
def list_items(visit: AsReviewer, page: Annotated[Page, Query()]) -> Json:
    """A page of one view, and how many items each view has under the same filters."""
    ledger, filters, is_backwards = visit.site.ledger, page.filters(visit), bool(page.before)
    look = partial(ledger.review_places, page.view, filters)
    is_newest_first, start = page.is_newest_first != is_backwards, _place(page.before or page.after)
    places = look(after=start, is_newest_first=is_newest_first, limit=page.limit + 1)
    places, has_more = places[: page.limit], bool(places[page.limit :])
    edge = places[0] if places else start
    has_less = bool(start and look(after=edge, is_newest_first=not is_newest_first, limit=1))
    cursors = {
        place.id: f"{place.at!r}~{place.id}" for place in places[:: -1 if is_backwards else 1]
    }
    items, now = (
        ledger.review_items([*dict.fromkeys([*cursors, *page.keep])], filters),
        ledger.now(),
    )
    rows = [
        summary_of(item, now) | news_of(ledger, item) | {"cursor": cursors.get(item.id)}
        for item in items
    ]
    return Json(
        {
            "items": [row for row in rows if row["cursor"]],
            "kept": [row for row in rows if not row["cursor"]],
            "has_previous": has_more if is_backwards else has_less,
            "has_next": has_less if is_backwards else has_more,
            "counts": ledger.review_counts(filters),
            "now": moment(now),
        }
    )


@router.get("/review/filters", include_in_schema=False)
def filter_choices(visit: AsReviewer) -> Json:
    """The actions and the graphs that the lists can be narrowed to."""
    rows = visit.site.ledger.review_names(_reach(visit))
    return Json(
        {f"{key}s": sorted({row[key] for row in rows} - {None}) for key in ("name", "graph")}
    )


@router.get("/review/export.csv", response_class=StreamingResponse)
def export(visit: AsReviewer, selection: Annotated[Selection, Query()]) -> StreamingResponse:
    """All of one view, as CSV."""
    ledger, filters = visit.site.ledger, selection.filters(visit)
    order = {"is_newest_first": selection.is_newest_first, "limit": _EXPORTED_AT_A_TIME}
    look = partial(ledger.review_places, selection.view, filters, **order)

    def pages(places: list[Place]) -> Iterator[list[Item]]:
        while places:
            yield ledger.review_items([place.id for place in places], filters)
            places = look(after=places[-1])

    return StreamingResponse(
        as_csv(pages(look(after=None)), ledger.now()),
        media_type="text/csv; charset=utf-8",
        headers={"Content-Disposition": f'attachment; filename="{selection.view}.csv"'},
    )


@router.get("/review/item", include_in_schema=False)
def item(visit: AsReviewer, item_id: Annotated[Text, Query(alias="id")]) -> Json:
    """A request, open or not, or `thread:ID`, with all that a reviewer is shown of it."""
    return Json(detail_of(visit.site.ledger, _item(visit, item_id), visit.caller))


@router.get("/review/conversation", include_in_schema=False)
def conversation(visit: AsReviewer, item_id: Annotated[Text, Query(alias="id")]) -> Json:
    """The messages that led to an item, and those that followed its answer."""
    found = _item(visit, item_id)
    with visit.runner_for(found.thread.id) as runner:
        return Json(conversations_of(runner, found))


@router.post("/review/check", include_in_schema=False)
def check(visit: AsReviewer, draft: Draft) -> Json:
    """What an answer would change, as the server reads it. Nothing is saved."""
    if not (request := _item(visit, draft.id).request):
        raise HTTPException(404, "There is no such request.")
    with visit.runner_for(request.thread_id) as runner:
        return Json([*changes_by(request, as_it_would_be_saved(runner, request, draft.answer))])


@router.post("/review/dismiss")
async def dismiss(visit: AsReviewer, body: Dismissal) -> Json:
    """Mark an item that needs attention as handled. Its run is cancelled if that has not ended."""
    found, ledger = await run_in_threadpool(_item, visit, body.id), visit.site.ledger
    if not can_dismiss(found):
        raise HTTPException(409, "This item no longer needs attention, or needs an answer.")
    request = found.request
    roles = [*request.policy.get("roles", ())] if request else []
    if request and roles and {*roles, *request.escalated_to}.isdisjoint(visit.caller.roles):
        raise NotAllowedError(f"This needs the role {' or '.join(roles)}, as the approval did.")
    if may_still_run(found) and (await _jobs.cancel(visit, found.thread.id)).status == "running":
        raise HTTPException(
            409, "The run was at work, and is being cancelled. See what came of it."
        )
    await run_in_threadpool(ledger.dismiss, found, visit.caller.name, body.note)
    return await run_in_threadpool(item, visit, body.id)


def _reach(visit: Visit) -> Filters:
    site = visit.site
    return Filters(tenant=visit.scope.tenant, graph=None if site.find_runner else site.runner.name)


def _item(visit: Visit, item_id: str) -> Item:
    for found in visit.site.ledger.review_items([item_id], _reach(visit)):
        return found
    raise HTTPException(404, "There is no such request.")


def _place(cursor: str | None) -> Place | None:
    at, _, item_id = (cursor or "").partition("~")
    return Place(float(at), item_id) if cursor else None
