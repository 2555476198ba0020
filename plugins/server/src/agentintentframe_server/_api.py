"""The routes that need a token. They take no cookie, so no page can call them for a browser."""

import math
from collections.abc import Callable, Coroutine
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Path, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.routing import APIRoute
from fastapi.security import HTTPBearer
from pydantic import BaseModel, ConfigDict, Field

import agentintentframe as aif

from . import _reading as reading
from . import _shapes as shapes
from ._errors import Refusal, documented
from ._json import AsciiJSON
from ._limits import MOST_ID_CHARS, MOST_SAID_CHARS, require_json
from ._service import Job, RunService, require_role
from ._tokens import Caller, Tokens, digest_of
from ._workers import until, until_done

_BEARER = HTTPBearer(auto_error=False, scheme_name="token", description="From `aif token`.")
_EXAMPLE: dict[str, Any] = {
    "frame": {"capability": "summarise", "objective": "Summarise it.", "artifacts": {"note": "n"}},
    "artifacts": {"n": "The service failed for 75 minutes. It was restarted."},
}


class _Body(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)


class Submission(_Body):
    """The identity and its scopes are the policy's: a caller cannot choose them."""

    model_config = ConfigDict(json_schema_extra={"examples": [_EXAMPLE]})

    frame: dict[str, Any]
    artifacts: dict[str, str] = Field({}, description="Each text, by the id in the frame.")
    context: dict[str, Any] = Field({}, description="Only keys that the token may set.")
    key: str | None = Field(
        None,
        pattern="^[A-Za-z0-9_-]{1,100}$",
        description="The same key and work again continue that run, and repeat nothing.",
    )


class Rejection(_Body):
    reason: str = Field(pattern=r"\S", max_length=MOST_SAID_CHARS)


class Resolution(_Body):
    happened: bool
    result: str | None = Field(None, max_length=MOST_SAID_CHARS)
    tries: int = Field(1, ge=1, le=1_000_000, description="As the inbox gave it.")


async def _caller(request: Request) -> Caller:
    caller: Caller = request.state.caller
    return caller


async def _service(request: Request) -> RunService:
    service: RunService = request.app.state.service
    return service


class _NeedsToken(APIRoute):
    """The token is checked before a byte of the body is read."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def with_token(request: Request) -> Response:
            tokens: Tokens = request.app.state.tokens
            given = await _BEARER(request)
            request.state.caller = given and tokens.holder_of(digest_of(given.credentials))
            if request.state.caller is None:
                words = "Send a valid token, as Authorization: Bearer TOKEN. aif token makes one."
                raise Refusal("TOKEN_REQUIRED", words)
            return await handle(request)

        return with_token


Who = Annotated[Caller, Depends(_caller)]
At = Annotated[RunService, Depends(_service)]
Id = Annotated[str, Path(max_length=MOST_ID_CHARS)]
Before = Annotated[str | None, Query(description="The `next` of an earlier page.")]
Wait = Annotated[float, Query(ge=0, le=120, description="Seconds to wait for the run to stop.")]

router = APIRouter(
    prefix="/v1",
    route_class=_NeedsToken,
    dependencies=[Depends(_BEARER)],
    responses=documented(401, 403, 421, 422, 503),
)


def _action(path: str, *statuses: int, has_body: bool = True) -> Callable[[Any], Any]:
    going_on = {202: {"model": shapes.RunState, "description": "The run is still going on"}}
    return router.post(
        path,
        response_model=shapes.RunState,
        responses=documented(409, *statuses, *(400, 413, 415) * has_body) | going_on,
        dependencies=[Depends(require_json)] * has_body,
    )


@_action("/runs", 429)
async def submit(service: At, caller: Who, asked: Submission, wait: Wait = 30) -> Response:
    """Run a frame on the operator's runtime. A refusal is an outcome too. Role: submitter."""

    def start() -> Job:
        require_role(caller, "submitter")
        try:
            frame = aif.RequestFrame.from_dict(asked.frame)
        except aif.ConfigError as error:
            raise Refusal("INVALID_REQUEST", str(error)) from None
        return service.submit(caller, frame, asked.artifacts, asked.context, asked.key)

    return await _seen_through(service, caller, wait, start)


@router.get("/runs", response_model=shapes.Runs)
def list_runs(
    service: At,
    caller: Who,
    status: shapes.Status | None = None,
    capability: str | None = None,
    since: Annotated[float, Query(allow_inf_nan=False, description="Unix time.")] = 0,
    prefix: Annotated[str, Query(description="How the id begins.")] = "",
    before: Before = None,
    limit: Annotated[int, Query(ge=1, le=200)] = 50,
) -> Response:
    """Newest first. A submitter is given only its own."""
    page = reading.runs_page(service, caller, limit, before, status, capability, since, prefix)
    return AsciiJSON(page)


@router.get("/runs/{run_id:path}", response_model=shapes.RunRecord, responses=documented(404, 409))
def show_run(service: At, caller: Who, run_id: Id, content: bool = False) -> Response:
    """A run and its events. `content` adds prompts and drafts, for a token that may see them."""
    state, log = reading.state_of(service, caller, run_id, content)
    return AsciiJSON({**state, "events": reading.events_of(log, content)})


@_action("/runs/{run_id:path}/resume", 404, has_body=False)
async def resume(service: At, caller: Who, run_id: Id, wait: Wait = 30) -> Response:
    """Go on with a run that was interrupted, or was answered elsewhere. Role: approver."""
    return await _seen_through(service, caller, wait, lambda: service.resume(caller, run_id))


@_action("/runs/{run_id:path}/cancel", 404, 409, has_body=False)
async def cancel(service: At, caller: Who, run_id: Id, wait: Wait = 30) -> Response:
    """End an unfinished run for good. Its outcome lists its effects. Role: approver."""
    return await _seen_through(service, caller, wait, lambda: service.cancel(caller, run_id))


@router.get("/inbox", response_model=shapes.Inbox)
def inbox(
    service: At,
    caller: Who,
    before: Before = None,
    limit: Annotated[int, Query(ge=1, le=100, description="In runs.")] = 20,
) -> Response:
    """What waits for a person, the newest run's first. Role: viewer or approver."""
    runs, cursor = reading.waiting_page(service, caller, limit, before)
    page: shapes.Inbox = {
        "waiting": [item for run in runs for item in run.items],
        "stalled": [reading.run_of(run.info) for run in runs if run.log and not run.items],
        "tampered": [run.info.run_id for run in runs if run.log is None],
        "next": cursor,
    }
    return AsciiJSON(page)


@_action("/approvals/{approval_id:path}/approve", 404, has_body=False)
async def approve(service: At, caller: Who, approval_id: Id, wait: Wait = 30) -> Response:
    """Allow the call once, under the token's name, and go on with the run. Role: approver."""
    return await _seen_through(service, caller, wait, lambda: service.approve(caller, approval_id))


@_action("/approvals/{approval_id:path}/reject", 404)
async def reject(
    service: At, caller: Who, approval_id: Id, said: Rejection, wait: Wait = 30
) -> Response:
    """Deny the call, and go on with the run. The model is told the reason. Role: approver."""
    return await _seen_through(
        service, caller, wait, lambda: service.reject(caller, approval_id, said.reason)
    )


@_action("/effects/{effect_id:path}/resolve", 404)
async def resolve(
    service: At, caller: Who, effect_id: Id, said: Resolution, wait: Wait = 30
) -> Response:
    """Say whether an unknown effect happened, and go on with the run. Role: approver."""
    answer = said.happened, said.result, said.tries
    return await _seen_through(
        service, caller, wait, lambda: service.resolve(caller, effect_id, *answer)
    )


@router.get("/spend", response_model=shapes.Spend)
def spend(service: At, caller: Who, days: Annotated[int, Query(ge=1, le=366)] = 30) -> Response:
    """Each budget, and the cost of each day's runs. Role: viewer or approver."""
    return AsciiJSON(reading.spend_of(service, caller, days))


async def _seen_through(
    service: RunService, caller: Caller, seconds: float, act: Callable[[], Job]
) -> Response:
    job = await run_in_threadpool(act)
    await until_done(job.done, seconds)
    await until(lambda: job.done.done() or job.has_begun(), math.inf)
    if job.done.done():
        job.done.result()
    state, _ = await run_in_threadpool(reading.state_of, service, caller, job.run_id)
    return AsciiJSON(state, 202 if state["working"] else 200)
