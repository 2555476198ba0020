"""Signing in and out, and what a page's route needs of its request."""

import hmac
import re
from collections.abc import Callable, Coroutine
from importlib.resources import files
from typing import Annotated, Any
from urllib.parse import parse_qsl

from fastapi import APIRouter, Depends, Request, Response
from fastapi.routing import APIRoute

from .._errors import Refusal
from .._guards import SAFETY_HEADERS
from .._tokens import Caller, digest_of
from .rendering import page, redirect
from .sessions import SESSION_SECONDS, Session, Sessions

_MOST_FORM_BYTES = 64 * 2**10
_OWN_PAGE = re.compile(r"/(runs?|spend)?(\?[\w%=&.+~-]*)?", re.ASCII)
_FILES = {"console.css": "text/css", "icon.svg": "image/svg+xml"}


class PageRoute(APIRoute):
    """A route whose failures are pages."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def as_page(request: Request) -> Response:
            request.state.session = _sessions(request).find(_cookie(request))
            return await handle(request)

        return as_page


async def signed_in(request: Request) -> Session:
    session: Session | None = request.state.session
    if session is None:
        raise Refusal("TOKEN_REQUIRED", "Sign in first.")
    return session


SignedIn = Annotated[Session, Depends(signed_in)]


async def own_form(request: Request, session: SignedIn) -> dict[str, str]:
    """The fields of a form that this session's own page sent."""
    form = await _form(request)
    if not hmac.compare_digest(digest_of(form.get("form_key", "")), digest_of(session.form_key)):
        raise Refusal("CROSS_SITE", "That form is not from this session. Load the page again.")
    return form


def error_page(request: Request, refusal: Refusal) -> Response | None:
    """`None` if JSON is wanted."""
    if not hasattr(request.state, "session"):
        is_lost = refusal.status_code == 404 and "/v1/" not in request.scope["path"]
        if not (is_lost and "text/html" in request.headers.get("accept", "")):
            return None
    if refusal.code != "TOKEN_REQUIRED":
        response = page(request, "error", refusal.status_code, refusal=refusal)
        response.headers.update(SAFETY_HEADERS)  # a server error is sent from outside the guards
        return response
    if request.method != "GET":
        return _sign_in_page(request, "/", "You were signed out, so nothing was changed.")
    path = request.scope["path"].removeprefix(request.scope.get("root_path", ""))
    query = request.scope["query_string"].decode("latin-1")
    return _sign_in_page(request, f"{path}?{query}".removesuffix("?"), None)


router = APIRouter(route_class=PageRoute, include_in_schema=False)


@router.get("/sign-in")
async def follow_link(request: Request, code: str = "") -> Response:
    """It always redirects, so the code, which is spent by now, leaves the address bar."""
    caller = _sessions(request).redeem(code)
    return _admit(request, caller, "/") if caller else redirect(request, "/")


@router.post("/sign-in")
async def sign_in(request: Request) -> Response:
    form = await _form(request)
    caller = request.app.state.tokens.holder_of(digest_of(form.get("token", "").strip()))
    wanted = form.get("next", "/")
    if caller is None:
        return _sign_in_page(request, wanted, "That token is not valid. Paste it again, whole.")
    if caller.role == "submitter":
        return _sign_in_page(request, wanted, "A submitter's token is for the API alone.")
    return _admit(request, caller, wanted)


@router.post("/sign-out", dependencies=[Depends(own_form)])
async def sign_out(request: Request) -> Response:
    _sessions(request).end(_cookie(request))
    response = redirect(request, "/")
    response.delete_cookie(_cookie_name(request), **_cookie_terms(request))
    return response


@router.get("/static/{name}")
def static(name: str) -> Response:
    if name not in _FILES:
        raise Refusal("NOT_FOUND", "There is no such file.")
    body = files(__package__).joinpath("static", name).read_bytes()
    return Response(body, media_type=_FILES[name], headers={"Cache-Control": "max-age=3600"})


def _admit(request: Request, caller: Caller, wanted: str) -> Response:
    sessions = _sessions(request)
    sessions.end(_cookie(request))
    response = redirect(request, _own_page(wanted))
    cookie = sessions.begin(caller)
    response.set_cookie(_cookie_name(request), cookie, SESSION_SECONDS, **_cookie_terms(request))
    return response


def _sign_in_page(request: Request, wanted: str, problem: str | None) -> Response:
    sessions, request.state.session = _sessions(request), None
    sessions.offer_link()
    values = {"wanted": _own_page(wanted), "problem": problem, "by_link": sessions.by_link}
    response = page(request, "sign_in", 401, **values)
    response.headers["WWW-Authenticate"] = "Bearer"
    return response


def _own_page(wanted: str) -> str:
    return wanted if _OWN_PAGE.fullmatch(wanted) else "/"


async def _form(request: Request) -> dict[str, str]:
    body = b""
    async for chunk in request.stream():
        if len(body := body + chunk) > _MOST_FORM_BYTES:
            raise Refusal("TOO_LARGE", "The form is too large. Write less.")
    return dict(parse_qsl(body.decode("utf-8", "replace")))


def _sessions(request: Request) -> Sessions:
    sessions: Sessions = request.app.state.sessions
    return sessions


def _cookie(request: Request) -> str:
    return request.cookies.get(_cookie_name(request), "")


def _cookie_name(request: Request) -> str:
    """Browsers share cookies among ports, and two consoles must not sign each other out."""
    _, port = request.scope.get("server") or (None, None)
    return f"aif_session_{port or 0}"


def _cookie_terms(request: Request) -> dict[str, Any]:
    # Lax, so that a link in a message opens signed in. No page changes a run by being read.
    origin = request.headers.get("origin", "")
    is_secure = request.scope["scheme"] == "https" or origin.startswith("https:")
    path = request.scope.get("root_path") or "/"
    return {"path": path, "httponly": True, "samesite": "lax", "secure": is_secure}
