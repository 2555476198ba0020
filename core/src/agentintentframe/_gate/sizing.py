"""Bound a request's input tokens before it is sent.

No tokenizer makes more tokens than bytes, so the bound is bytes plus the provider's framing. What
the provider has already counted, an unchanged start of the conversation, is taken at that count.
"""

from dataclasses import dataclass
from typing import Any

from pydantic_core import to_json

from .._models.messages import ModelRequest
from .._tokens import byte_length, count_tokens
from .offers import Offers

_PER_REQUEST = 128  # a chat template's own system text
_PER_MESSAGE = 16
_FOR_TOOLS = 640  # the instructions that a provider adds when any tool is offered
_PER_TOOL = 64


@dataclass(slots=True, eq=False, repr=False)
class Sent:
    """An answered request, and the input tokens that it was charged."""

    call: int
    request: ModelRequest
    input_tokens: int


def shared_start(request: ModelRequest, last: Sent | None) -> int:
    """How many messages repeat the last request, if this one only adds to it."""
    if last is None:
        return 0
    before = last.request
    count = len(before.messages)
    same = (
        before.model.name == request.model.name
        and before.system == request.system
        and before.tools == request.tools
        and before.messages == request.messages[:count]
    )
    return count if same else 0


def input_bound(request: ModelRequest, last: Sent | None, shared: int) -> int:
    """An upper bound or, for a model that is reserved by estimate, that estimate."""
    estimated = request.model.estimated
    size = count_tokens if estimated else byte_length
    messages = request.messages[shared:] if shared else request.messages
    framing = _PER_MESSAGE * len(messages)
    tokens = 0
    for message in messages:
        text = message.get("content") if len(message) == 2 else None
        tokens += size(text if type(text) is str else json_text(message))
    if shared and last is not None:
        tokens += last.input_tokens
    else:
        framing += _PER_REQUEST + request.model.added_input
        if request.system:
            tokens += size(request.system)
        if request.tools:
            tools = request.tools
            tokens += size(tools.text() if type(tools) is Offers else json_text(tools))
            framing += _FOR_TOOLS + _PER_TOOL * len(request.tools)
    return tokens if estimated else tokens + framing


def json_text(value: Any) -> str:
    try:
        return to_json(value, fallback=str, bytes_mode="base64").decode()
    except ValueError:  # half a surrogate pair, or a cycle
        return ascii(value)
