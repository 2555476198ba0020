"""The pages."""

import time
from typing import Annotated, Literal, get_args

from fastapi import APIRouter, Query, Request, Response

from .. import _reading as reading
from .. import _shapes as shapes
from .._limits import MOST_ID_CHARS
from .._service import RunService
from . import charts, run_page
from .login import PageRoute, SignedIn
from .rendering import page

_RUNS_A_PAGE = 50
_WAITING_A_PAGE = 15
_PERIODS = {"1h": ("hour", 3600), "24h": ("24 hours", 86400)} | {
    f"{days}d": (f"{days} days", days * 86400) for days in (7, 30)
}

Id = Annotated[str, Query(max_length=MOST_ID_CHARS)]
router = APIRouter(route_class=PageRoute, include_in_schema=False)


def service_of(request: Request) -> RunService:
    service: RunService = request.app.state.service
    return service


@router.get("/")
def inbox(request: Request, session: SignedIn, before: str | None = None) -> Response:
    runs, older = reading.waiting_page(service_of(request), session.caller, _WAITING_A_PAGE, before)
    cards = [
        (info, item, run_page.request_of(log)) for info, log, items in runs if log for item in items
    ]
    stalled = [run for run in runs if not run.items]
    return page(request, "inbox", cards=cards, stalled=stalled, before=before, older=older)


@router.get("/runs")
def runs(
    request: Request,
    session: SignedIn,
    status: Literal[shapes.Status, ""] = "",
    capability: str = "",
    period: Literal["", "1h", "24h", "7d", "30d"] = "",
    prefix: str = "",
    before: str | None = None,
) -> Response:
    capability, prefix = capability.strip(), prefix.strip()
    since = time.time() - _PERIODS[period][1] if period else 0.0
    wanted = status or None, capability or None, since, prefix
    found = reading.runs_page(service_of(request), session.caller, _RUNS_A_PAGE, before, *wanted)
    return page(
        request,
        "runs",
        runs=found["runs"],
        filters={"status": status, "capability": capability, "period": period, "prefix": prefix},
        statuses=get_args(shapes.Status),
        periods=_PERIODS,
        before=before,
        older=found["next"],
    )


@router.get("/run")
def run(
    request: Request, session: SignedIn, id: Id, content: bool = False, still: bool = False
) -> Response:
    state, log = reading.state_of(service_of(request), session.caller, id, content)
    is_going = state["working"] or state["status"] == "running"
    response = page(
        request,
        "run",
        run=state,
        asked=run_page.request_of(log),
        is_erased=log.state.is_erased,
        timeline=run_page.timeline_of(log, reading.events_of(log, content)),
        content=content,
        is_going=is_going,
        still=still,
    )
    if is_going and not still:
        response.headers["Refresh"] = "2"
    return response


@router.get("/spend")
def spend(
    request: Request, session: SignedIn, days: Annotated[int, Query(ge=1, le=90)] = 30
) -> Response:
    spent = reading.spend_of(service_of(request), session.caller, days)
    chart = charts.chart_of(spent["days"])
    return page(request, "spend", budgets=spent["budgets"], chart=chart, height=charts.HEIGHT)
