"""The reference that other stacks are compared with. It needs no SDK."""

import json
from contextlib import closing
from http.client import HTTPConnection
from types import SimpleNamespace
from typing import Any

import agentintentframe as aif
from agentintentframe_sdk import provider_error

from ._provider import ScriptedProvider

Json = dict[str, Any]


class PlainModel:
    """A `Model` that speaks Chat Completions to a `ScriptedProvider`, one request a call."""

    plain_tool_names = True

    def __init__(self, provider: ScriptedProvider, name: str) -> None:
        self.name = self.price_key = name
        self._address = provider.url.removeprefix("http://")

    def complete(
        self, system: str, messages: list[Json], tools: list[Json], max_tokens: int | None = None
    ) -> aif.ModelResponse:
        body = self._post(
            {
                "model": self.name,
                "messages": [{"role": "system", "content": system}, *map(_message, messages)],
                "tools": [_offer(tool) for tool in tools] or None,
                "max_tokens": max_tokens,
            }
        )
        choice, usage = body["choices"][0], body.get("usage", {})
        return aif.ModelResponse(
            choice["message"]["content"] or "",
            [
                aif.ToolCall(call["function"]["name"], call["function"]["arguments"], call["id"])
                for call in choice["message"].get("tool_calls", ())
            ],
            usage.get("prompt_tokens"),
            usage.get("completion_tokens"),
            usage.get("prompt_tokens_details", {}).get("cached_tokens", 0),
            finish_reason=choice["finish_reason"],
            model=body["model"],
        )

    def _post(self, body: Json) -> Any:
        with closing(HTTPConnection(self._address)) as connection:
            connection.request("POST", "/v1/chat/completions", json.dumps(body).encode())
            response = connection.getresponse()
            text = response.read().decode()
        if response.status != 200:
            raise provider_error(_Refused(text, response.status, response.headers), self.name)
        return json.loads(text)


class _Refused(Exception):
    """In the shape of an SDK's exception, which `provider_error` reads."""

    def __init__(self, text: str, status: int, headers: object) -> None:
        super().__init__(text)
        self.response = SimpleNamespace(status_code=status, headers=headers)


def _offer(tool: Json) -> Json:
    function = {"name": tool["name"], "description": tool["description"]}
    return {"type": "function", "function": function | {"parameters": tool["input_schema"]}}


def _message(message: Json) -> Json:
    calls = [
        {"id": call["id"], "type": "function", "function": _function(call)}
        for call in message.get("tool_calls", ())
    ]
    kept = {key: message[key] for key in ("role", "content", "tool_call_id") if key in message}
    return kept | ({"tool_calls": calls} if calls else {})


def _function(call: Json) -> Json:
    args = call["args"] if isinstance(call["args"], str) else json.dumps(call["args"])
    return {"name": aif.plain_name(call["name"]), "arguments": args}
