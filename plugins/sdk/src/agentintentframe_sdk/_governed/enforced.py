"""One request as one run. The reply is held whole, and the SDK parses only what has passed."""

import json
import sys
from collections.abc import Sequence
from datetime import timedelta
from typing import Any, NamedTuple

import agentintentframe as aif

from .._clients import shorter
from .._settings import Json
from .asked import Asked
from .events import events_in, reader_of, stream_of
from .seams import HELD, RAW_RESPONSE_HEADER, Sending

_ABOUT_TOOLS = ("tools", "tool_choice", "parallel_tool_calls")
_ABOUT_THE_BYTES = ("content-length", "content-encoding", "transfer-encoding")


class _Draft(NamedTuple):
    reply: aif.ModelResponse
    allowed: Sequence[bool]  # for each of its calls
    attempt: int


class _Enforced:
    """The executor. A reply's `native` holds its text as it came, and the turn to send back."""

    enforces = frozenset({"output_cap", "model_calls", "tools", "resume"})
    expect_assessment = False

    def __init__(self, asked: Asked, sending: Sending) -> None:
        self.models = (asked.spec,)
        self._asked = asked
        self._sending = sending
        self._read = reader_of(asked.api, asked.streams)
        self._draft: _Draft | None = None
        self._last: tuple[Any, Json] | None = None  # a response and its reply, unless on record

    def result(self, outcome: aif.ResultFrame) -> Any:
        asked, draft = self._asked, self._draft or self._on_record(outcome)
        api, content = asked.api, draft.reply.native["text"].encode()
        response, reply = self._last or (None, self._read(content))
        # In a repair the model has seen a rejected draft, and may quote it.
        said, thought = (
            not text or (draft.attempt == 1 and not asked.governor.forbidding(text))
            for text in api.asides(reply)
        )
        if asked.streams:
            events = events_in(content)
            events = api.trimmed_events(events, asked.body, draft.allowed, said, thought)
            response = self._remade(response, stream_of(events), "text/event-stream")
        elif (trimmed := api.trimmed(reply, draft.allowed, said, thought)) != reply or not response:
            response = self._remade(response, json.dumps(trimmed).encode(), "application/json")
        return self._sending.parsed(response)

    def _begin(self, invocation: aif.Invocation) -> aif.Gate:
        gate, self._invocation = invocation.gate, invocation
        for words in self._asked.objections(gate):
            raise gate.stop(aif.Reason("UNENFORCEABLE", words))
        self._tools = self._asked.granted_tools()
        corrections = {"role": "user", "content": invocation.prompt}
        self._more = self._encoded([corrections]) if invocation.prompt else []
        return gate

    def _request(self) -> aif.ModelRequest:
        self._last = None
        return self._asked.request(self._tools, self._more)

    def _calls_in(self, reply: aif.ModelResponse) -> list[aif.ToolCall]:
        gate = self._invocation.gate
        if made := self._asked.calls_made():  # checks read their results
            gate.recall(made)
        if not reply.tool_calls or gate.truncated:
            return []
        return reply.calls_with_ids(len(self._more))

    def _completion(
        self, reply: aif.ModelResponse, calls: list[aif.ToolCall], results: list[aif.ToolResult]
    ) -> aif.Completion | None:
        """`None` if there is nothing for the application, so the model must be asked again."""
        allowed = [result.ran for result in results]
        if not calls or any(allowed):
            self._draft = _Draft(reply, allowed, self._invocation.attempt)
            return aif.Completion("" if calls else reply.text, interim=bool(calls))
        turn, *told = reply.exchange(calls, results)
        self._more = self._more + self._encoded([turn | {"native": reply.native["turn"]}, *told])
        return None

    def _encoded(self, messages: list[Json]) -> list[Json]:
        return self._asked.api.turns(self._asked.model._conversation("", messages, []))

    def _options(self, given: aif.CallSettings) -> tuple[Any, Json, Json]:
        """The SDK's options for this try, and its `_settings`."""
        asked, sending = self._asked, self._sending
        api, body = asked.api, dict(asked.body)
        if self._more:
            body[api.conversation] = api.extended(asked.turns, self._more)
        if self._tools:
            body["tools"] = self._tools
        elif body.get("tools"):
            body = {name: value for name, value in body.items() if name not in _ABOUT_TOOLS}
        own, added = self._settings(given)
        body |= own | added | (api.counting(body) if asked.streams else {})
        changes = {"json_data": body, "extra_json": None, "max_retries": 0}
        if given.timeout is not None:
            changes["timeout"] = shorter(sending.timeout, given.timeout)
        return sending.options.model_copy(update=changes), own, added

    def _settings(self, given: aif.CallSettings) -> tuple[Json, Json]:
        """The request's own settings, narrowed, and those that it lacks."""
        asked, temperature = self._asked, given.temperature_for(self._asked.temperature)
        own: Json = {name: min(value, given.max_tokens) for name, value in asked.caps.items()}
        lacking = [] if own else list(asked.api.caps)
        if asked.temperature is not None:
            own["temperature"] = temperature
        elif temperature is not None and not asked.api.thinks(asked.body):
            lacking += ["temperature"] if asked.model.dialect.takes_temperature else []
        usual = asked.model.encode_settings(given.max_tokens, temperature)
        return own, {name: usual[name] for name in lacking if name in usual}

    def _reply_in(self, response: Any, settings: Json) -> aif.ModelResponse:
        reply, body = self._asked.model._read(response, settings, self._read)
        reply.native = {"text": response.content.decode(), "turn": reply.native}
        self._last = response, body
        return reply

    def _on_record(self, outcome: aif.ResultFrame) -> _Draft:
        """The answer of a run that had already ended."""
        journal, run_id = self._asked.governor.runtime.journal, outcome.run_id
        replies = [entry["response"] for entry in journal.content(run_id) if "response" in entry]
        if not replies or replies[-1].tool_calls:
            raise aif.RunStateError(
                f"The run {run_id!r} has already handed its tool calls to the application, which "
                "might run them twice. Go on with their results, under a new run_id."
            )
        return _Draft(replies[-1], (), outcome.usage.attempts)

    def _remade(self, came: Any, content: bytes, kind: str) -> Any:
        """The SDK reads from a response's request whether the caller wants it raw."""
        client, headers = self._sending.client, {"content-type": kind}
        raw = (self._sending.options.headers or {}).get(RAW_RESPONSE_HEADER)
        url, wanted = client._prepare_url(self._asked.api.path), {RAW_RESPONSE_HEADER: raw}
        request = client._client.build_request("POST", str(url), headers=wanted if raw else None)
        if came is not None:
            headers = {k: v for k, v in came.headers.items() if k not in _ABOUT_THE_BYTES} | headers
        http = sys.modules[type(request).__module__.partition(".")[0]]  # httpx or httpx2
        response = http.Response(200, headers=headers, content=content, request=request)
        response.elapsed = getattr(came, "_elapsed", timedelta(0))
        return response


class Enforced(_Enforced):
    def execute(self, invocation: aif.Invocation) -> aif.Completion:
        gate = self._begin(invocation)
        while True:
            calls = self._calls_in(reply := gate.call_model(self._request(), self._send))
            if done := self._completion(reply, calls, gate.call_tools(calls) if calls else []):
                return done

    def _send(self, given: aif.CallSettings) -> aif.ModelResponse:
        options, own, added = self._options(given)
        try:
            response = self._sending.send(options, HELD)
            try:
                response.read()
            finally:
                response.close()
            return self._reply_in(response, own | added)
        except Exception as error:
            failure = self._asked.model._failure(error, self._sending.client, added)
        raise failure


class AsyncEnforced(_Enforced):
    async def aexecute(self, invocation: aif.Invocation) -> aif.Completion:
        gate = self._begin(invocation)
        while True:
            calls = self._calls_in(reply := await gate.acall_model(self._request(), self._send))
            results = await gate.acall_tools(calls) if calls else []
            if done := self._completion(reply, calls, results):
                return done

    async def _send(self, given: aif.CallSettings) -> aif.ModelResponse:
        options, own, added = self._options(given)
        try:
            response = await self._sending.send(options, HELD)
            try:
                await response.aread()
            finally:
                await response.aclose()
            return self._reply_in(response, own | added)
        except Exception as error:
            failure = self._asked.model._failure(error, self._sending.client, added)
        raise failure
