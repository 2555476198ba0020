"""The model: which API it speaks, and under which name it sends the output cap."""

import re
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Literal

import agentintentframe as aif
from agentintentframe_sdk import Dialect, SdkModel

from . import _chat, _responses

if TYPE_CHECKING:
    import openai

Json = dict[str, Any]


class OpenAIModel(SdkModel):
    """A model behind Chat Completions or Responses, for `AgentExecutor`.

    `client` is the SDK's sync or async client, and is never changed. Without one, clients are
    built on first use from `base_url` and `api_key`, or `OPENAI_BASE_URL` and `OPENAI_API_KEY`.
    `price_key` is the name to price by, and `extra_body` is added to every request.

    Chat Completions has two names for the output cap, and Ollama silently ignores the newer one.
    So `cap_field` defaults to "max_completion_tokens" at OpenAI and Azure, and elsewhere to
    "max_tokens" until the server asks for the other. Raises `ConfigError` for a bad setting.
    """

    default_base_url = "https://api.openai.com/v1"
    base_url_variable = "OPENAI_BASE_URL"
    key_variables: ClassVar = {"OPENAI_API_KEY": "api_key"}
    client_resource = "chat"
    without_temperature = re.compile(
        r"(^|/)(o\d|gpt-5(?![.\d]|-chat)|gpt-[\d.]+-(pro|astra)|gpt-6\.\d+-sol)"
    )

    def __init__(
        self,
        name: str,
        client: "openai.OpenAI | openai.AsyncOpenAI | None" = None,
        *,
        api: Literal["chat", "responses"] = "chat",
        base_url: str | None = None,
        api_key: str | None = None,
        price_key: str | None = None,
        extra_body: Mapping[str, Any] | None = None,
        cap_field: Literal["max_tokens", "max_completion_tokens"] | None = None,
    ) -> None:
        if api not in ("chat", "responses"):
            raise aif.ConfigError(f'api must be "chat" or "responses", not {api!r}.')
        if cap_field and (
            api != "chat" or cap_field not in ("max_tokens", "max_completion_tokens")
        ):
            raise aif.ConfigError(
                'cap_field must be "max_tokens" or "max_completion_tokens", with api="chat".'
            )
        super().__init__(
            name,
            client,
            base_url=base_url,
            api_key=api_key,
            price_key=price_key,
            extra_body=extra_body,
        )
        self.api = api
        if api == "chat":
            self.dialect.chat_cap = cap_field or Dialect.chat_cap_at(self.base_url)

    @property
    def cap_field(self) -> str:
        """The name of the request's field that carries the output cap."""
        return self.dialect.chat_cap or "max_output_tokens"

    def build_client(self, asynchronous: bool, **options: Any) -> Any:
        import openai

        return (openai.AsyncOpenAI if asynchronous else openai.OpenAI)(**options)

    def endpoint(self, client: Any) -> Any:
        return client.chat.completions if self.api == "chat" else client.responses

    def counter(self, client: Any) -> Callable[..., Any] | None:
        return None if self.api == "chat" else client.responses.input_tokens.count

    def encode(self, system: str, messages: list[Json], tools: list[Json]) -> Json:
        return (_chat.encode if self.api == "chat" else _responses.encode)(system, messages, tools)

    def encode_settings(self, max_tokens: int | None, temperature: float | None) -> Json:
        # Responses keeps every draft unless told not to. Not all chat servers accept the member.
        store = False if self.api == "responses" else None
        return {self.cap_field: max_tokens, "temperature": temperature, "store": store}

    def decode(self, body: Json) -> aif.ModelResponse:
        return (_chat.decode if self.api == "chat" else _responses.decode)(body)
