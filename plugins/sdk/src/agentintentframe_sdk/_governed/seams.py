"""The seams of both SDKs: every resource calls `request`, which ends in `_process_response`."""

import inspect
from dataclasses import dataclass
from typing import Any

import agentintentframe as aif

from .._pools import use_own_connections

RAW_RESPONSE_HEADER = "X-Stainless-Raw-Response"
_SEAMS = {
    "request": {"cast_to", "options", "stream", "stream_cls"},
    "_process_response": {"cast_to", "options", "response", "stream", "stream_cls"},
    "_maybe_override_cast_to": {"cast_to", "options"},
    "_prepare_url": {"url"},
    "copy": set(),
}


class HELD:
    """As a request's `stream_cls`, it asks for the HTTP response, unparsed."""


def require_seams(sdk_class: type) -> None:
    for name, parameters in _SEAMS.items():
        method = getattr(sdk_class, name, None)
        if method is None or not parameters <= inspect.signature(method).parameters.keys():
            raise aif.ConfigError(
                f"This version of {sdk_class.__name__} cannot be governed: it lacks the usual "
                f"{name}(). Install a version of the SDK that this adapter allows."
            )


@dataclass(slots=True, eq=False, repr=False)
class Sending:
    """The arguments of one `request`. With an async client, each method gives an awaitable."""

    client: Any
    sdk_class: Any
    cast_to: Any
    options: Any
    stream: bool
    stream_cls: Any

    @property
    def route(self) -> str:
        return f"{self.options.method.upper()} {self.options.url.partition('?')[0]}"

    @property
    def timeout(self) -> Any:
        own = self.options.timeout
        return self.client.timeout if type(own).__name__ == "NotGiven" else own

    def send_as_it_is(self) -> Any:
        return self.send(self.options, self.stream_cls)

    def send(self, options: Any, stream_cls: Any) -> Any:
        use_own_connections(self.client)
        return self.sdk_class.request(
            self.client, self.cast_to, options, stream=self.stream, stream_cls=stream_cls
        )

    def parsed(self, response: Any) -> Any:
        """What `request` would have returned for this response."""
        options = self.options.model_copy()
        return self.sdk_class._process_response(
            self.client,
            cast_to=self.client._maybe_override_cast_to(self.cast_to, options),
            options=options,
            response=response,
            stream=self.stream,
            stream_cls=self.stream_cls,
        )
