"""`govern` for the SDK's clients."""

from typing import Any, TypeVar

import agentintentframe as aif
from agentintentframe_sdk import govern_client

Client = TypeVar("Client")

_FREE = {"GET /models", "GET /models/*", "POST /moderations", "POST /responses/input_tokens"}


def govern(client: Client, frame: aif.RequestFrame, **options: Any) -> Client:
    """Return a copy of an OpenAI client whose model calls are each one run of `frame`.

    It governs Chat Completions and Responses. A call raises `aif.NotFulfilled` if its run is
    refused or waits for a person. The application still runs its own tools: one in `tools=` gives
    its scope, key and `read_only`, and its handler is never called.

    Args:
        client: An `OpenAI` or `AsyncOpenAI` client.
        frame: The limits and criteria of every call.
        **options: As for `aif.Governor`, such as `policy`, `budget`, `journal` and `mode`.

    Raises:
        ConfigError: The client, the SDK's version or an option cannot be governed.
    """
    import openai

    from ._chat_api import ChatApi
    from ._responses_api import ResponsesApi

    if not isinstance(client, openai.OpenAI | openai.AsyncOpenAI):
        raise aif.ConfigError(
            f"This govern takes an OpenAI or AsyncOpenAI client, not a {type(client).__name__}."
        )
    return govern_client(client, frame, options, [ChatApi(), ResponsesApi()], _FREE)
