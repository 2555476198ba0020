"""The connection to a server, on a loop of its own, so that any thread or loop can use it.

The one thing that a caller must know of a failure is whether the call left. So a ping goes first:
a server that has died or forgotten us is then found out, and reconnected to, with nothing sent.
A forked child makes a connection of its own, and for a command starts its own server.
"""

from __future__ import annotations

import asyncio
import contextvars
import threading
from collections.abc import Callable, Coroutine
from contextlib import AbstractAsyncContextManager
from typing import Any, TypeVar

from mcp import ClientSession

from agentintentframe import forks

from ._sdk import Wire, error_code, to_wire, types

T = TypeVar("T")
Transport = Callable[[], AbstractAsyncContextManager[Any]]

METHOD_NOT_FOUND = -32601
_MOST_PAGES = 1000
_CLOSING_SECONDS = 10.0


class NotSent(Exception):
    """The call never left. Its cause says why."""


class Link:
    def __init__(self, transport: Transport, timeout: float) -> None:
        self._transport, self._timeout = transport, timeout
        self._connection: _Connection | None = None
        self._connecting = asyncio.Lock()
        self._closing = forks.new_lock()
        self._closed = False
        self._running: tuple[asyncio.AbstractEventLoop, threading.Thread] | None = None
        forks.after_fork(self._leave_to_parent)

    def _leave_to_parent(self) -> None:
        forks.leave_to_parent(self._running, self._connection)
        self._running, self._connection, self._connecting = None, None, asyncio.Lock()

    def list_tools(self) -> list[Wire]:
        return self._run(self._list_tools())

    def call_tool(self, name: str, arguments: Wire) -> Wire:
        """Raises `NotSent`. After any other exception, the server may have acted."""
        return self._run(self._call_tool(name, arguments))

    def close(self) -> None:
        forks.generation()  # in case of a fork that has not been noticed
        with self._closing:
            if self._closed:
                return
            self._closed = True
        if self._running is not None:
            loop, thread = self._running
            asyncio.run_coroutine_threadsafe(self._wind_up(), loop).result()
            loop.call_soon_threadsafe(loop.stop)
            thread.join()
            loop.close()

    def _run(self, work: Coroutine[Any, Any, T]) -> T:
        with self._closing:
            if self._closed:
                work.close()
                raise NotSent from ConnectionError("The connection was closed.")
            if self._running is None:
                loop = asyncio.new_event_loop()
                thread = threading.Thread(target=loop.run_forever, daemon=True)
                thread.start()
                self._running = loop, thread
            loop = self._running[0]
            # A new context, or a connection that this call opens would keep its run alive.
            future = contextvars.Context().run(asyncio.run_coroutine_threadsafe, work, loop)
        return future.result()

    async def _list_tools(self) -> list[Wire]:
        tools: list[Wire] = []
        params: Wire = {}
        async with asyncio.timeout(self._timeout):
            connection = await self._connected()
            for _ in range(_MOST_PAGES):
                request = types.ListToolsRequest(params=params or None)
                page = await connection.send(request, types.ListToolsResult)
                tools += page["tools"]
                if not page.get("nextCursor"):
                    return tools
                params = {"cursor": page["nextCursor"]}
        raise ConnectionError(f"Its list of tools has no end after {_MOST_PAGES} pages.")

    async def _call_tool(self, name: str, arguments: Wire) -> Wire:
        try:
            async with asyncio.timeout(self._timeout):
                connection = await self._connected()
        except Exception as error:
            raise NotSent from error
        # Not the SDK's call_tool, which may raise over an output schema once the call is made.
        request = types.CallToolRequest(params={"name": name, "arguments": arguments})
        async with asyncio.timeout(self._timeout):
            return await connection.send(request, types.CallToolResult)

    async def _connected(self) -> _Connection:
        known = self._connection
        if known is not None and await known.answers():
            return known
        async with self._connecting:
            if self._connection is known:
                if known is not None:
                    known.end()
                self._connection = None
            if self._connection is None:
                self._connection = await _Connection(self._transport).opened()
            return self._connection

    async def _wind_up(self) -> None:
        if self._connection is not None:
            self._connection.end()
        if others := asyncio.all_tasks() - {asyncio.current_task()}:
            _, stuck = await asyncio.wait(others, timeout=_CLOSING_SECONDS)
            for task in stuck:
                task.cancel()
            await asyncio.gather(*stuck, return_exceptions=True)


class _Connection:
    """One task enters and leaves the SDK's contexts, as they require."""

    def __init__(self, transport: Transport) -> None:
        self._session: Any = None
        self._ready, self._ended = asyncio.Event(), asyncio.Event()
        self._failure: BaseException = ConnectionError("The connection was lost.")
        self._holder = asyncio.create_task(self._hold(transport))

    async def opened(self) -> _Connection:
        try:
            await self._unless_lost(self._ready.wait())
        except BaseException:
            self.end()
            raise
        return self

    async def send(self, request: Any, result_type: Any) -> Wire:
        return to_wire(await self._unless_lost(self._session.send_request(request, result_type)))

    async def answers(self) -> bool:
        try:
            await self.send(types.PingRequest(), types.EmptyResult)
        except Exception as error:
            return error_code(error) == METHOD_NOT_FOUND
        return True

    def end(self) -> None:
        self._ended.set()

    async def _hold(self, transport: Transport) -> None:
        try:
            async with transport() as streams, ClientSession(streams[0], streams[1]) as session:
                await self._unless_ended(session.initialize())
                self._session = session
                self._ready.set()
                await self._ended.wait()
        except Exception as error:
            while isinstance(error, ExceptionGroup):
                error = error.exceptions[0]
            self._failure = error

    async def _unless_lost(self, work: Coroutine[Any, Any, T]) -> T:
        """The SDK leaves a request waiting for ever if its transport fails."""
        return await self._race(work, self._holder)

    async def _unless_ended(self, work: Coroutine[Any, Any, T]) -> T:
        ended = asyncio.create_task(self._ended.wait())
        try:
            return await self._race(work, ended)
        finally:
            ended.cancel()

    async def _race(self, work: Coroutine[Any, Any, T], rival: asyncio.Task[Any]) -> T:
        task = asyncio.create_task(work)
        try:
            await asyncio.wait([task, rival], return_when=asyncio.FIRST_COMPLETED)
            if task.done():
                return task.result()
            raise self._failure
        finally:
            task.cancel()
