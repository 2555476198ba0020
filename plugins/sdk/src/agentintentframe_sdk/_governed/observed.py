"""One request as one observed run. The SDK makes the call, and this only listens."""

import re
import sys
import threading
import weakref
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import suppress
from contextvars import ContextVar
from types import SimpleNamespace
from typing import Any

import agentintentframe as aif

from .api import SdkApi
from .asked import Asked
from .desk import Desk
from .events import reader_of
from .seams import Sending

listening: "ContextVar[Observed | None]" = ContextVar("listening", default=None)
_EVENT_ENDS = (b"\n\n", b"\r\n\r\n")


class Observed:
    """The run ends before the application has a reply's last bytes, and so before its tools run."""

    def __init__(self, desk: Desk, api: SdkApi | None, sending: Sending, objection: str) -> None:
        self._asked: Asked | None = None
        self.client = sending.client
        self._objection = objection
        if api is not None:
            try:
                self._asked = Asked(desk, api, sending.client, sending.options)
            except aif.ConfigError:  # its words may quote the request
                self._objection = f"The request to {api.path} is not in that API's form."
        self._watch = (self._asked or desk).governor.watch()
        self._chunks: list[bytes] | None = None  # until a response begins
        self._is_async = desk.is_async
        self._live = self._at_last_event = self._pulling = False
        self._unended = threading.Lock()
        self._if_dropped: weakref.finalize[Any, Any] | None = None

    def run(self, sending: Sending) -> Any:
        self._watch.__enter__()
        self._object()
        token = listening.set(self)
        try:
            result = sending.send_as_it_is()
        except BaseException as error:
            self._end(error)
            raise
        finally:
            listening.reset(token)
        if not self._live:
            self._end()
        return result

    async def arun(self, sending: Sending) -> Any:
        await self._watch.__aenter__()
        self._object()
        token = listening.set(self)
        try:
            result = await sending.send_as_it_is()
        except BaseException as error:
            await self._aend(error)
            raise
        finally:
            with suppress(ValueError):  # an abandoned coroutine is closed in another context
                listening.reset(token)
        if not self._live:
            await self._aend()
        return result

    def hear(self, response: Any) -> None:
        """Take the response that the SDK is about to parse."""
        if self._asked is None or not response.is_success:
            return
        self._chunks, self._live = [], not response.is_closed
        if not self._live:
            self._chunks.append(response.content)
            return
        (self._alisten if self._is_async else self._listen)(response)
        self._if_dropped = weakref.finalize(response, self._end_apart)
        self._if_dropped.atexit = False

    def _listen(self, response: Any) -> None:
        own_bytes, own_close = response.iter_bytes, response.close

        def iter_bytes(*args: Any, **options: Any) -> Iterator[bytes]:
            chunks = own_bytes(*args, **options)
            while True:
                self._pulling = True
                try:
                    chunk = next(chunks, None)
                except BaseException as error:
                    self._end(error)
                    raise
                finally:
                    self._pulling = False
                if self._is_last(chunk):
                    self._end()
                if chunk is None:
                    return
                yield chunk

        def close() -> None:
            own_close()
            if isinstance(sys.exception(), GeneratorExit):
                self._end_apart()
            elif not self._pulling:  # a response closes itself before it gives its last bytes
                self._end()

        response.iter_bytes, response.close = iter_bytes, close

    def _alisten(self, response: Any) -> None:
        own_bytes, own_close = response.aiter_bytes, response.aclose

        async def aiter_bytes(*args: Any, **options: Any) -> AsyncIterator[bytes]:
            chunks = own_bytes(*args, **options)
            while True:
                self._pulling = True
                try:
                    chunk = await anext(chunks, None)
                except BaseException as error:
                    await self._aend(error)
                    raise
                finally:
                    self._pulling = False
                if self._is_last(chunk):
                    await self._aend()
                if chunk is None:
                    return
                yield chunk

        async def aclose() -> None:
            await own_close()
            if not self._pulling:
                await self._aend()

        response.aiter_bytes, response.aclose = aiter_bytes, aclose

    def _is_last(self, chunk: bytes | None) -> bool:
        if chunk is None or self._chunks is None or self._asked is None:
            return True
        self._chunks.append(chunk)
        if re.search(b"(?m)^" + self._asked.api.last_event, chunk):
            self._at_last_event = True
        return self._at_last_event and chunk.endswith(_EVENT_ENDS)

    def _end(self, error: BaseException | None = None) -> None:
        if self._unended.acquire(False):
            for call in self._report():
                self._watch.tool_call(call)
            self._watch.__exit__(None, error, None)

    async def _aend(self, error: BaseException | None = None) -> None:
        if self._unended.acquire(False):
            for call in self._report():
                await self._watch.atool_call(call)
            await self._watch.__aexit__(None, error, None)

    def _end_apart(self) -> None:
        """The collector drops an abandoned stream at any point, even inside the journal's lock."""
        if not self._unended.locked() and not sys.is_finalizing():
            with suppress(RuntimeError):  # the interpreter is shutting down
                threading.Thread(target=self._end, daemon=True).start()

    def _object(self) -> None:
        watch = self._watch
        with watch.harmless():
            if self._asked is None:
                watch.unenforceable(self._objection)
            elif watch.gate is not None:
                for words in self._asked.objections(watch.gate):
                    watch.unenforceable(words)

    def _report(self) -> Sequence[aif.ToolCall]:
        """Tell the watch of the model call, and give the tool calls that it has yet to judge."""
        if self._if_dropped is not None:  # or an error that holds the response would keep it alive
            self._if_dropped.detach()
        if self._asked is not None and self._chunks is not None:
            with self._watch.harmless():
                return self._report_reply(self._asked, b"".join(self._chunks))
        return ()

    def _report_reply(self, asked: Asked, content: bytes) -> Sequence[aif.ToolCall]:
        watch, request = self._watch, asked.request(asked.body.get("tools") or [], [])
        came = SimpleNamespace(content=content, text="", request=None)
        settings = asked.caps | {"temperature": asked.temperature}
        try:
            reply, _ = asked.model._read(came, settings, reader_of(asked.api, asked.streams))
        except aif.ExecutorError:  # it was begun, so it may be billed
            watch.model_call(request, aif.ModelResponse())
            return ()
        watch.model_call(request, reply)
        if made := asked.calls_made():  # checks read their results
            watch.recall(made)
        if not reply.tool_calls:
            watch.answer = reply.text
        return reply.tool_calls
