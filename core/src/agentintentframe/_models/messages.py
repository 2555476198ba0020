"""What crosses the gate's model door, in a form that belongs to no vendor.

A conversation is a list of plain dicts:

    {"role": "user", "content": str}
    {"role": "assistant", "content": str,
     "tool_calls": [{"id": str, "name": str, "args": dict | str}],   # optional
     "native": ...}                                                  # optional
    {"role": "tool", "tool_call_id": str, "name": str, "content": str, "is_error": bool}

A tool is offered as {"name": str, "description": str, "input_schema": dict}.
"""

from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from .._documents.size import require_bounded
from .._errors import ConfigError
from .prices import Price

Message = dict[str, Any]

_USUAL_TEMPERATURE = 1.0  # what a provider takes when it is sent none

# Vendors' own words are accepted too, so that a callable can pass them straight on.
TRUNCATED = frozenset(
    {"length", "max_tokens", "max_output_tokens", "model_length", "model_context_window_exceeded"}
    | {"incomplete", "error"}
)
REFUSED = frozenset({"refusal", "content_filter", "safety", "recitation"})
FINISHED = frozenset(
    {"stop", "end_turn", "stop_sequence", "tool_calls", "tool_use", "function_call"}
)


@dataclass(slots=True)
class ToolCall:
    """A model's request for a tool. `args` may be the JSON text as sent, even if unparsable."""

    name: str
    args: dict[str, Any] | str = field(default_factory=dict)
    id: str = ""


@dataclass(slots=True)
class ModelResponse:
    """One reply from a model.

    `input_tokens` includes `cached_tokens` (read from a cache) and `cache_write_tokens`, and
    `output_tokens` includes reasoning. Leave a count `None` if the provider gave none.
    `finish_reason` is "stop", "tool_calls", "length", "refusal", "incomplete" (it ended early for
    another reason), or `None` if unknown. `model` is the model that really answered and `sent`
    holds the settings really sent. `native` is JSON that the provider wants back, unchanged, with
    this turn's tool results.
    """

    text: str = field(default="", repr=False)
    tool_calls: Sequence[ToolCall] = ()
    input_tokens: int | None = None
    output_tokens: int | None = None
    cached_tokens: int = 0
    cache_write_tokens: int = 0
    finish_reason: str | None = None
    model: str | None = None
    sent: Mapping[str, Any] | None = None
    native: Any = field(default=None, repr=False)

    def calls_with_ids(self, turn: int, taken: Container[str] = ()) -> list[ToolCall]:
        """The calls, each with an id of its own that is not `taken`: servers omit and repeat ids.

        A new id is made from `turn`, the reply's place in the conversation, so a resume repeats it.
        """
        calls: dict[str, ToolCall] = {}
        for index, call in enumerate(self.tool_calls):
            call_id = call.id
            while not call_id or call_id in calls or call_id in taken:
                call_id = f"{call_id or ''}call_{turn}_{index}"
            calls[call_id] = ToolCall(call.name, call.args, call_id)
        return list(calls.values())

    def exchange(self, calls: Sequence[ToolCall], results: "Sequence[ToolResult]") -> list[Message]:
        """The reply with these calls, and then each one's result, as turns of a conversation."""
        asked = [{"id": call.id, "name": call.name, "args": _echo(call)} for call in calls]
        turns: list[Message] = [{"role": "assistant", "content": self.text, "tool_calls": asked}]
        if self.native is not None:
            turns[0]["native"] = self.native
        for call, result in zip(calls, results, strict=True):
            told = {"role": "tool", "tool_call_id": call.id, "name": call.name}
            turns.append({**told, "content": result.text, "is_error": result.is_error})
        return turns


def _echo(call: ToolCall) -> Any:
    """The gate rejects arguments that are too deep, and no later request could carry them."""
    try:
        require_bounded(call.args)
    except ConfigError:
        return {}
    return call.args


class Model(Protocol):
    """What `AgentExecutor` needs of a model. `price_key` names its row in `prices=`.

    `complete` is also given `max_tokens=`, `temperature=` and `timeout=` (seconds, or `None`) if
    it accepts them. A model may add `acomplete`, the async twin; `list_price() -> Price | None`,
    used when `prices=` has no row; and `count_tokens(system, messages, tools) -> int | None`, an
    exact counter that is asked only when the gate's own bound doesn't fit the budget. With
    `plain_tool_names = True` it is offered names of letters, digits, "_" and "-" only. Its
    `added_input` is as for a `ModelSpec`.
    """

    @property
    def name(self) -> str:
        """The model's name, as events and the ledger show it."""

    @property
    def price_key(self) -> str:
        """The key of its row in the runtime's `prices=`."""

    def complete(
        self, system: str, messages: list[Message], tools: list[dict[str, Any]]
    ) -> ModelResponse:
        """Make one request, with no retry, and return the reply.

        Args:
            system: The system prompt.
            messages: The conversation so far.
            tools: The tools to offer, each with a `name`, `description` and `input_schema`.

        Raises:
            ExecutorError: The request failed. If it is `transient`, the gate may try again.
        """


@dataclass(frozen=True, slots=True)
class ModelSpec:
    """What the gate must know of a model to price and bound a call to it.

    With no `price_key`, and no price under its name, it is priced by the dispatch profile. `capped`
    says that it honours `max_tokens`. An `estimated` model is reserved by estimate rather than by
    upper bound, and so is any usage that it doesn't report. `added_input` is the bytes of whatever
    it adds to every request that the provider may bill as input, such as a schema. `endpoint` tells
    two providers of one model apart, so that an outage at one holds back no call to the other.
    """

    name: str
    price_key: str | None
    capped: bool = True
    estimated: bool = False
    list_price: Callable[[], Price | None] | None = None
    count_tokens: Callable[[str, list[Message], list[dict[str, Any]]], int | None] | None = None
    added_input: int = 0
    endpoint: str = ""


@dataclass(slots=True)
class ModelRequest:
    """Everything that a call will send, so that the gate can bound its input."""

    model: ModelSpec
    messages: list[Message] = field(repr=False)
    system: str = field(default="", repr=False)
    tools: list[dict[str, Any]] = field(default_factory=list, repr=False)


@dataclass(slots=True)
class CallSettings:
    """What the gate has reserved for. Send these; `timeout` is in seconds, or `None`."""

    max_tokens: int
    temperature: float
    timeout: float | None
    temperature_ceiling: float | None = None

    def temperature_for(self, own: float | None) -> float | None:
        """Under `govern`, a request keeps its `own` temperature, or none, up to the ceiling."""
        ceiling = self.temperature_ceiling
        if ceiling is None or (_USUAL_TEMPERATURE if own is None else own) <= ceiling:
            return own
        return ceiling


@dataclass(slots=True)
class ToolResult:
    """What the model is to be told. `ran` says that the handler returned it, as `value`."""

    text: str
    is_error: bool = False
    ran: bool = False
    value: Any = field(default=None, repr=False)
