"""Which SDK client makes a call: the caller's own, or one that is built on first use.

An async client's pooled connections belong to the event loop that opened them, and fail in any
other. So we build one client per loop, and leave no connection in the pool of a borrowed one.
Nor may a forked child use its parent's connections.

For every request, httpx's pool takes time that grows with the square of its connections: at 64,
more than the rest of the call. So our own clients take only a few calls each, in lanes.
"""

import inspect
import os
import re
from collections import Counter
from collections.abc import AsyncGenerator, Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import Context
from functools import partial
from itertools import count
from types import FunctionType
from typing import Any
from urllib.parse import urlsplit

import agentintentframe as aif
from agentintentframe import forks

from ._pools import use_own_connections

_VISIBLE_ASCII = re.compile(r"[!-~]+")
_A_CENTURY = 100 * 365 * 86_400  # seconds
_CALLS_A_LANE = 8


class Lanes:
    def __init__(self) -> None:
        self._lock = forks.new_rlock()  # collecting an abandoned call may cut in, to free its lane
        self._calls: Counter[int] = Counter()

    @contextmanager
    def taken(self) -> Iterator[int]:
        """The first lane that has room."""
        with self._lock:
            lane = next(n for n in count() if self._calls[n] < _CALLS_A_LANE)
            self._calls[lane] += 1
        try:
            yield lane
        finally:
            with self._lock:
                self._calls[lane] -= 1


class BorrowedClient:
    """The caller's client. Each call uses a copy, so the original keeps its retries."""

    def __init__(self, client: Any) -> None:
        self._client = client
        self.offers_async = inspect.iscoroutinefunction(client.post)
        self.offers_sync = not self.offers_async
        self.base_url = str(client.base_url)
        self.headers = {"Connection": "close"} if self.offers_async else {}

    def sync(self, lane: int = 0) -> Any:
        use_own_connections(self._client)
        return self._client.with_options(max_retries=0)

    async def for_this_loop(self, lane: int) -> Any:
        return self.sync()


class OwnClients:
    """In each lane, one sync client, and an async one for each event loop that asks."""

    offers_sync = offers_async = True

    def __init__(self, build: Callable[..., Any], base_url: str, key: Mapping[str, str]) -> None:
        self.base_url = base_url
        self.headers: dict[str, str] = {}
        self._build = partial(build, base_url=base_url, max_retries=0, **key)
        self._lock = forks.new_lock()
        self._sync: dict[int, Any] = {}
        self._by_loop: dict[Any, tuple[Any, AsyncGenerator[None, None]]] = {}
        forks.after_fork(self._leave_loops)

    def _leave_loops(self) -> None:
        if self._by_loop:
            forks.leave_to_parent(self._by_loop)
            self._by_loop = {}

    def sync(self, lane: int = 0) -> Any:
        if lane not in self._sync:
            with self._lock:
                if lane not in self._sync:
                    self._sync[lane] = self._build(asynchronous=False)
        use_own_connections(self._sync[lane])
        return self._sync[lane]

    async def for_this_loop(self, lane: int) -> Any:
        import asyncio

        if not self._sync:  # the first client imports the SDK, which would stall the loop
            await asyncio.to_thread(self.sync)
        place = asyncio.get_running_loop(), lane
        if place not in self._by_loop:
            client = self._build(asynchronous=True)
            use_own_connections(client)
            closer = _closed_with_the_loop(client)
            with self._lock:
                live = {old: kept for old, kept in self._by_loop.items() if not old[0].is_closed()}
                self._by_loop = live | {place: (client, closer)}
            await anext(closer)
        return self._by_loop[place][0]


async def _closed_with_the_loop(client: Any) -> AsyncGenerator[None, None]:
    """A loop has no shutdown hook, but it closes the generators that are dropped or left open.

    The loop holds the client until then. Were it collected along with this generator, its sockets
    would close at once, and `close` would later stop the loop from reading whichever new
    connections had taken their descriptors.
    """
    import asyncio

    loop = asyncio.get_running_loop()
    held = loop.call_later(_A_CENTURY, id, client, context=Context())
    try:
        yield
    finally:
        held.cancel()
        await client.close()


def find_base_url(given: str | None, variable: str, default: str) -> str:
    url = given if given is not None else os.environ.get(variable) or default
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except (AttributeError, TypeError, ValueError):
        usable = False
    if not usable or not url.isprintable() or " " in url:
        # The value is not quoted, because a misplaced key is a likely cause.
        subject = variable if given is None else "base_url"
        raise aif.ConfigError(f"{subject} must be an http or https URL, such as {default}.")
    return url


def find_key(given: str | None, variables: Mapping[str, str], required: bool) -> dict[str, str]:
    """The credential, under the name of the SDK's parameter for it."""
    sources = [("api_key", "api_key", given)]
    if given is None:
        sources = [(name, parameter, os.environ.get(name)) for name, parameter in variables.items()]
    for subject, parameter, key in sources:
        if not key:
            continue
        if not isinstance(key, str) or not _VISIBLE_ASCII.fullmatch(key.strip()):
            raise aif.ConfigError(
                f"{subject} must be ASCII text with no spaces. Copy the key again."
            )
        return {parameter: key.strip()}
    if required:
        raise aif.ConfigError(
            f"No API key. Set {next(iter(variables))}, or pass api_key= or client=."
        )
    # The SDKs insist on a key, and without one some go looking for other credentials.
    return {"api_key": "unused"}


def shorter(own: Any, seconds: float | None) -> Any:
    """The client's own time-out (a number, `None` or a `Timeout`), cut down to `seconds`."""
    if seconds is None:
        return own
    if hasattr(own, "as_dict"):
        return type(own)(**{phase: shorter(t, seconds) for phase, t in own.as_dict().items()})
    return seconds if own is None else min(own, seconds)


def bulk_in_extra_body(
    endpoints: Iterable[Any], arguments: Mapping[str, Any], *names: str
) -> dict[str, Any]:
    """Arguments for an SDK's `create` that send the same request, with these lists of plain JSON
    in `extra_body`. In their own place, openai 2 spends longer on them than on all the rest."""
    if any(map(_is_wrapped, endpoints)):  # a tracer or a filter looks for them in their own place
        return dict(arguments)
    bulk = {name: arguments[name] for name in names if name in arguments}
    extra_body = {**bulk, **(arguments.get("extra_body") or {})}
    return {**arguments, **dict.fromkeys(bulk, ()), "extra_body": extra_body}


def _is_wrapped(endpoint: Any) -> bool:
    """A wrapper copies the name and module of what it wraps, but not its globals."""
    kind = type(endpoint)
    create = vars(endpoint).get("create") or vars(kind).get("create")
    if type(create) is not FunctionType:
        return True
    home = str(create.__globals__.get("__name__"))
    return home.partition(".")[0] != kind.__module__.partition(".")[0]
