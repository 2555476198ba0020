"""The application."""

import os
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import asynccontextmanager

from fastapi import FastAPI

import agentintentframe as aif

from . import _api
from ._console import answers, login, pages, rendering
from ._console.sessions import Sessions
from ._errors import logger, use_typed_errors
from ._guards import Guards, host_names
from ._limits import BodyLimit
from ._offline import offline_routes
from ._openapi import describe_frames
from ._service import RunService
from ._tokens import Tokens
from ._workers import until

_GRACE_SECONDS = 25


def create_app(
    runtime: aif.FrameRuntime | None = None,
    *,
    tokens: str | os.PathLike[str] | None = None,
    hosts: Iterable[str] = (),
) -> FastAPI:
    """Return the HTTP API and the console as an ASGI application, to serve in one process.

    Args:
        runtime: What frames are run on. Without one, there are only the routes that need no token.
        tokens: The file that `aif token` writes. Without one, nobody can sign in.
        hosts: The host names to answer to, besides those of loopback.

    Raises:
        ConfigError: A setting cannot work.
    """
    return build_app(runtime, Tokens(tokens), host_names(hosts), None)


def build_app(
    runtime: aif.FrameRuntime | None,
    tokens: Tokens,
    hosts: frozenset[str],
    announce: Callable[[str], None] | None,
) -> FastAPI:
    """`announce` is given the code of each one-time sign-in link."""
    app = FastAPI(
        title="agentintentframe",
        version=aif.__version__,
        docs_url=None,  # FastAPI's own pages for the document load scripts from other hosts
        redoc_url=None,
        redirect_slashes=False,
        lifespan=_lifespan,
        generate_unique_id_function=lambda route: route.name,
    )
    app.add_middleware(BodyLimit)
    app.add_middleware(Guards, hosts=hosts)
    use_typed_errors(app, login.error_page if runtime else lambda request, refusal: None)
    app.include_router(offline_routes())
    if runtime is not None:
        app.state.service, app.state.tokens = RunService(runtime), tokens
        app.state.sessions = Sessions(tokens, announce)
        for module in (_api, login, pages, answers):
            app.include_router(module.router)
        describe_frames(app)
        rendering.compile_templates()
    return app


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    service: RunService | None = getattr(app.state, "service", None)
    if service is not None:
        app.state.sessions.offer_link()
    yield
    if service is not None and service.workers.busy:  # one cut short in a tool would need a person
        logger.warning("Giving the runs under way up to %d seconds to stop.", _GRACE_SECONDS)
        await until(lambda: not service.workers.busy, _GRACE_SECONDS)
