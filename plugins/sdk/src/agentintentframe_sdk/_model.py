"""A `Model` over an SDK like OpenAI's or Anthropic's. A subclass supplies only the wire format."""

import json
import re
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import Any, ClassVar
from urllib.parse import urlsplit

import agentintentframe as aif

from ._clients import (
    BorrowedClient,
    Lanes,
    OwnClients,
    bulk_in_extra_body,
    find_base_url,
    find_key,
    shorter,
)
from ._dialect import Dialect
from ._failures import provider_error
from ._list_prices import listed_price
from ._replies import checked, usable
from ._settings import Json, Settings

_COUNT_SECONDS = 10.0


class _Unreadable(Exception):
    """In the shape of an SDK's exception, so that its words are scrubbed like any other's."""

    def __init__(self, response: Any) -> None:
        super().__init__(response.text)
        self.response, self.request = response, response.request


class SdkModel(ABC):
    """The base of `OpenAIModel` and `AnthropicModel`: clients, settings, errors and prices.

    Each call is one HTTP request, whose failure is an `ExecutorError`. Given a sync `client`,
    `acomplete` is `None`; given an async one, `complete` is.
    """

    plain_tool_names = True
    default_base_url: ClassVar[str]
    base_url_variable: ClassVar[str]
    key_variables: ClassVar[Mapping[str, str]]  # each with the SDK parameter that takes its value
    client_resource: ClassVar[str]  # an attribute that only this SDK's clients have
    without_temperature: ClassVar[re.Pattern[str]]  # finds the names of models that take none

    def __init__(
        self,
        name: str,
        client: Any = None,
        *,
        base_url: str | None = None,
        api_key: str | None = None,
        price_key: str | None = None,
        extra_body: Mapping[str, Any] | None = None,
    ) -> None:
        if not isinstance(name, str) or not name.strip():
            raise aif.ConfigError(
                f"{type(self).__name__} takes the model's name as its first argument."
            )
        self.name = name
        self.price_key = price_key or name
        self.extra_body = dict(extra_body or {})
        extras = Settings(self.extra_body)
        if unfit := ", ".join(extras.unfit_for_extra_body()):
            raise aif.ConfigError(f"extra_body cannot set {unfit}: the runtime governs that.")
        self.added_input = extras.size
        self.dialect = Dialect(name, not (self.without_temperature.search(name) or extras.thinks))
        self._clients = self._find_clients(client, base_url, api_key)
        self._lanes = Lanes()
        self.base_url = self._clients.base_url
        if not self._clients.offers_sync:
            self.complete = None  # type: ignore[assignment]
        if not self._clients.offers_async:
            self.acomplete = None  # type: ignore[assignment]

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.name!r})"

    @property
    def spec(self) -> aif.ModelSpec:
        """For an adapter that passes the gate's door itself."""
        return aif.ModelSpec(
            self.name, self.price_key, list_price=self.list_price, added_input=self.added_input
        )

    @abstractmethod
    def build_client(self, asynchronous: bool, **options: Any) -> Any:
        """Import the SDK and construct a client."""

    @abstractmethod
    def endpoint(self, client: Any) -> Any:
        """The SDK resource whose `create` makes a call."""

    @abstractmethod
    def encode(self, system: str, messages: list[Json], tools: list[Json]) -> Json:
        """The members of a request that carry the conversation."""

    @abstractmethod
    def encode_settings(self, max_tokens: int | None, temperature: float | None) -> Json:
        """The other members of a request. Those that are `None` are left out."""

    @abstractmethod
    def decode(self, body: Json) -> aif.ModelResponse:
        """Read a reply. A `LookupError`, `TypeError` or the like marks it as malformed."""

    def counter(self, client: Any) -> Callable[..., Any] | None:
        """The SDK method that counts a request's input tokens, if the API has one."""
        return None

    def complete(
        self,
        system: str,
        messages: list[Json],
        tools: list[Json],
        *,
        max_tokens: int | None = None,
        temperature: float | None = None,
        timeout: float | None = None,
    ) -> aif.ModelResponse:
        """Make one call. `timeout` is in seconds, and bounds each wait on the network."""
        until = None if timeout is None else time.monotonic() + timeout
        request = self._request(system, messages, tools, max_tokens, temperature)
        with self._lanes.taken() as lane:
            client = self._clients.sync(lane)
            try:
                return self._read(self._send(client, request, until).http_response, request)[0]
            except Exception as error:
                failure = self._failure(error, client, request)
        raise failure

    async def acomplete(
        self,
        system: str,
        messages: list[Json],
        tools: list[Json],
        *,
        max_tokens: int | None = None,
        temperature: float | None = None,
        timeout: float | None = None,
    ) -> aif.ModelResponse:
        """The async twin of `complete`."""
        until = None if timeout is None else time.monotonic() + timeout
        request = self._request(system, messages, tools, max_tokens, temperature)
        with self._lanes.taken() as lane:
            client = await self._clients.for_this_loop(lane)
            try:
                reply = await self._send(client, request, until)
                return self._read(reply.http_response, request)[0]
            except Exception as error:
                failure = self._failure(error, client, request)
        raise failure

    def list_price(self) -> aif.Price | None:
        """The published price of `price_key`, unless `extra_body` asks for a tier priced apart."""
        if self.extra_body and Settings(self.extra_body).is_priced_apart:
            return None
        return listed_price(self.price_key, self.base_url)

    def count_tokens(self, system: str, messages: list[Json], tools: list[Json]) -> int | None:
        """The provider's count of the input, or `None` if it cannot be had for this request."""
        if self.extra_body or not self._clients.offers_sync:
            return None
        client = self._clients.sync()
        try:
            if (count := self.counter(client)) is None:
                return None
            timeout = shorter(client.timeout, _COUNT_SECONDS)
            reply = count(**self._conversation(system, messages, tools), timeout=timeout)
            return usable(reply.input_tokens) or None
        except Exception:  # the gate still has its own bound
            return None

    def _find_clients(
        self, client: Any, base_url: str | None, api_key: str | None
    ) -> BorrowedClient | OwnClients:
        if client is None:
            url = find_base_url(base_url, self.base_url_variable, self.default_base_url)
            official = urlsplit(url).hostname == urlsplit(self.default_base_url).hostname
            key = find_key(api_key, self.key_variables, required=official)
            return OwnClients(self.build_client, url, key)
        if base_url is not None or api_key is not None:
            raise aif.ConfigError(
                "A client has its own base URL and key. Pass it or them, not both."
            )
        if not all(
            hasattr(client, part) for part in ("post", "with_options", self.client_resource)
        ):
            raise aif.ConfigError(
                f"{type(self).__name__} cannot use a {type(client).__name__} as its client. "
                "Pass its own SDK's sync or async client, or none."
            )
        return BorrowedClient(client)

    def _request(
        self,
        system: str,
        messages: list[Json],
        tools: list[Json],
        max_tokens: int | None,
        temperature: float | None,
    ) -> Json:
        settings = self.encode_settings(
            max_tokens, temperature if self.dialect.takes_temperature else None
        )
        settings = {name: value for name, value in settings.items() if value is not None}
        try:
            return self._conversation(system, messages, tools) | settings
        except (AttributeError, LookupError, TypeError, ValueError) as error:
            reason = (
                "The conversation could not be written as a request. In history=, give each tool "
                "call an id, a name and args, and each tool's turn a tool_call_id."
            )
            raise aif.ExecutorError(reason, billed=False, detail=repr(error)) from None

    def _conversation(self, system: str, messages: list[Json], tools: list[Json]) -> Json:
        messages = [_with_plain_names(m) if m.get("tool_calls") else m for m in messages]
        return {"model": self.name, **self.encode(system, messages, tools)}

    def _send(self, client: Any, request: Json, until: float | None) -> Any:
        # The raw reply, because the SDKs' parsers pass a malformed one without a word.
        endpoint = self.endpoint(client)
        create = endpoint.with_raw_response.create
        # A first call loads the SDK, which can outlast a short deadline. Nothing is sent after it.
        timeout = None if until is None else until - time.monotonic()
        if timeout is not None and timeout <= 0:
            reason = "Time ran out before the request could be sent. Allow more time."
            raise aif.ExecutorError(reason, code="PROVIDER_TIMEOUT", transient=True, billed=False)
        # Not every SDK version has a parameter for the temperature.
        members, extra = dict(request), dict(self.extra_body)
        if "temperature" in members:
            extra["temperature"] = members.pop("temperature")
        members["extra_body"] = extra
        return create(
            **bulk_in_extra_body([endpoint], members, "messages", "input", "tools"),
            extra_headers=self._clients.headers,
            timeout=shorter(client.timeout, timeout),
        )

    def _read(
        self, response: Any, request: Json, parse: Callable[[bytes], Json] = json.loads
    ) -> tuple[aif.ModelResponse, Json]:
        """The reply, and the JSON that it was read from."""
        failure = None
        try:
            reply = checked(self.decode(body := parse(response.content)))
        except aif.ExecutorError as error:
            failure = error
        except (AttributeError, LookupError, RecursionError, TypeError, ValueError):
            pass
        else:
            cap, temperature = Settings(request).cap, request.get("temperature")
            reply.sent = {"max_tokens": cap, "temperature": temperature}
            return reply, body
        unreadable = provider_error(_Unreadable(response), self.name)
        if failure is None:
            raise unreadable
        failure.detail = unreadable.detail
        raise failure

    def _failure(self, error: Exception, client: Any, request: Json) -> aif.ExecutorError:
        if isinstance(error, aif.ExecutorError):
            return error
        keys = [getattr(client, name, None) for name in self.key_variables.values()]
        return self.dialect.failure(error, request, [key for key in keys if isinstance(key, str)])


def _with_plain_names(message: Json) -> Json:
    """A model can invent a tool name that its provider then refuses to be shown again."""
    calls = [call | {"name": aif.plain_name(call["name"]) or "_"} for call in message["tool_calls"]]
    if calls == message["tool_calls"]:
        return message
    return message | {"tool_calls": calls, "native": None}
