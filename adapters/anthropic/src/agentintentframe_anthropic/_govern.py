"""`govern` for the SDK's clients."""

from typing import Any, TypeVar

import agentintentframe as aif
from agentintentframe_sdk import govern_client

Client = TypeVar("Client")

_FREE = {"GET /v1/models", "GET /v1/models/*", "POST /v1/messages/count_tokens"}


def govern(client: Client, frame: aif.RequestFrame, **options: Any) -> Client:
    """Return a copy of an Anthropic client whose model calls are each one run of `frame`.

    It governs Messages, beta included. A call raises `aif.NotFulfilled` if its run is refused or
    waits for a person. The application still runs its own tools: one in `tools=` gives its scope,
    key and `read_only`, and its handler is never called.

    Args:
        client: A sync or async client of the Anthropic SDK.
        frame: The limits and criteria of every call.
        **options: As for `aif.Governor`, such as `policy`, `budget`, `journal` and `mode`.

    Raises:
        ConfigError: The client, the SDK's version or an option cannot be governed.
    """
    from anthropic._base_client import BaseClient  # the cloud providers' clients share no other

    from ._messages_api import MessagesApi

    if not isinstance(client, BaseClient):
        raise aif.ConfigError(
            f"This govern takes a client of the Anthropic SDK, not a {type(client).__name__}."
        )
    return govern_client(client, frame, options, [MessagesApi()], _FREE)
