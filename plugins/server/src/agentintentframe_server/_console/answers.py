"""The forms. Each ends in a redirect, so reloading a page repeats nothing."""

from collections.abc import Callable
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Request, Response
from fastapi.concurrency import run_in_threadpool

from .. import _reading as reading
from .._errors import Refusal
from .._limits import MOST_SAID_CHARS
from .._service import Job
from .._workers import until_done
from .login import PageRoute, SignedIn, own_form
from .pages import Id, service_of
from .rendering import redirect
from .sessions import Notice, Session

_PATIENCE_SECONDS = 3.0
_STANDINGS = {
    "fulfilled": "The run went on, and is fulfilled.",
    "refused": "The run has ended, refused.",
    "pending": "The run is waiting for another answer.",
    "interrupted": "The run is interrupted.",
    "observed": "The run has ended.",
    "queued": "The run is waiting for a worker.",
    "running": "The run is going on.",
}

Form = Annotated[dict[str, str], Depends(own_form)]
router = APIRouter(route_class=PageRoute, include_in_schema=False)


@router.post("/approve")
async def approve(request: Request, session: SignedIn, form: Form, id: Id) -> Response:
    service, caller = service_of(request), session.caller
    return await _tell(request, session, form, "Approved.", lambda: service.approve(caller, id))


@router.post("/reject")
async def reject(request: Request, session: SignedIn, form: Form, id: Id) -> Response:
    service, caller, reason = service_of(request), session.caller, _said(form, "reason")
    return await _tell(
        request, session, form, "Rejected.", lambda: service.reject(caller, id, reason)
    )


@router.post("/resolve")
async def resolve(
    request: Request,
    session: SignedIn,
    form: Form,
    id: Id,
    tries: int,
    happened: Literal["yes", "no"],
) -> Response:
    answer = session.caller, id, happened == "yes", _said(form, "result") or None, tries
    done = "Recorded that it happened." if happened == "yes" else "Recorded that it did not happen."
    return await _tell(request, session, form, done, lambda: service_of(request).resolve(*answer))


@router.post("/resume")
async def resume(request: Request, session: SignedIn, form: Form, id: Id) -> Response:
    service, caller = service_of(request), session.caller
    return await _tell(request, session, form, "", lambda: service.resume(caller, id))


@router.post("/cancel")
async def cancel(request: Request, session: SignedIn, form: Form, id: Id) -> Response:
    service, caller = service_of(request), session.caller
    return await _tell(request, session, form, "Cancelled.", lambda: service.cancel(caller, id))


def _said(form: dict[str, str], name: str) -> str:
    if len(words := form.get(name, "").strip()) > MOST_SAID_CHARS:
        raise Refusal("INVALID_REQUEST", f"Keep the {name} to {MOST_SAID_CHARS:,} characters.")
    return words


async def _tell(
    request: Request, session: Session, form: dict[str, str], done: str, act: Callable[[], Job]
) -> Response:
    try:
        job = await run_in_threadpool(act)
    except Refusal as refusal:
        if refusal.status_code not in (409, 422):
            raise
        session.notices.append(Notice("warn", f"Nothing was changed. {refusal.detail}"))
        return redirect(request, "/")
    await until_done(job.done, _PATIENCE_SECONDS)
    run, _ = await run_in_threadpool(
        reading.state_of, service_of(request), session.caller, job.run_id
    )
    stays = form.get("from") == "run"
    left = run["left_because"]
    standing = _STANDINGS["running" if run["working"] else run["status"]]
    words = f"{done} {('' if stays else left) if left else standing}".strip()
    if words:
        tone: Literal["good", "warn"] = (
            "warn" if left or run["status"] in ("refused", "interrupted") else "good"
        )
        session.notices.append(Notice(tone, words, None if stays else job.run_id))
    return redirect(request, "/run", id=job.run_id) if stays else redirect(request, "/")
