"""A model for tests and demos."""

from collections.abc import Awaitable, Callable, Sequence
from typing import Any

from .._errors import ConfigError
from .._models.messages import Message, ModelResponse, ToolCall
from .._tokens import count_tokens
from ..forks import new_lock

Line = str | ToolCall | Sequence[ToolCall] | ModelResponse | Exception


class ScriptedModel:
    """Gives its replies in order, across runs; the last repeats. `calls` counts the requests.

    A reply is text, a `ToolCall`, a list of them, a whole `ModelResponse`, or an exception to
    raise. Text is cut at the cap, as a real model's would be. Usage is estimated, and priced by
    the profile unless `price_key` names a row in `prices=`.
    """

    def __init__(
        self, replies: Sequence[Line], name: str = "scripted", price_key: str | None = None
    ) -> None:
        if isinstance(replies, str) or not replies:
            raise ConfigError("ScriptedModel takes a list of one or more replies.")
        self.name = name
        self.price_key = price_key or name
        self.calls = 0
        self._replies = list(replies)
        self._lock = new_lock()

    def complete(
        self,
        system: str,
        messages: list[Message],
        tools: list[dict[str, Any]],
        *,
        max_tokens: int | None = None,
    ) -> ModelResponse:
        """Return the next reply, or raise it if it is an exception."""
        with self._lock:
            reply = self._replies[min(self.calls, len(self._replies) - 1)]
            self.calls += 1
        call: dict[str, Any] = {"model": self.name, "sent": {"max_tokens": max_tokens}}
        if isinstance(reply, str):
            finish_reason = "stop"
            while max_tokens is not None and (tokens := count_tokens(reply)) > max_tokens:
                reply, finish_reason = reply[: len(reply) * max_tokens // tokens], "length"
            return ModelResponse(reply, finish_reason=finish_reason, **call)
        if isinstance(reply, Exception):
            raise reply
        if isinstance(reply, ModelResponse):
            return reply
        calls = [reply] if isinstance(reply, ToolCall) else reply
        return ModelResponse(tool_calls=calls, finish_reason="tool_calls", **call)

    @property
    def acomplete(self) -> Callable[..., Awaitable[ModelResponse]] | None:
        """The async form of `complete`. A subclass that overrides `complete` does not offer it."""
        return self._acomplete if type(self).complete is ScriptedModel.complete else None

    async def _acomplete(self, *request: Any, **settings: Any) -> ModelResponse:
        return self.complete(*request, **settings)
