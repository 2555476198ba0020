"""One request to the user's chat model, at the gate's settings and with no retry."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import BaseMessage
from langchain_core.outputs import ChatResult

import agentintentframe as aif
from agentintentframe_sdk import Dialect, Settings, bulk_in_extra_body, use_own_connections

from ._arguments import keep_anthropic_arguments, keep_openai_arguments
from ._messages import Json, response_of
from ._settings import escapes, spec_of
from ._versions import require_seams

_OPENAI_SEAMS = ("_create_chat_result", "_get_request_payload", "_use_responses_api", "root_client")
_OPENAI_BASE = "langchain_openai.chat_models.base"
_RAISED_FOR = {"LengthFinishReasonError": "length", "ContentFilterFinishReasonError": "refusal"}
_QUIET = {"streaming": False, "disable_streaming": True, "cache": False}


@dataclass(slots=True, eq=False, repr=False)
class Outgoing:
    messages: Sequence[BaseMessage]
    tools: list[Json]
    options: Json
    own_temperature: bool = False  # that of `options` stands, up to the ceiling
    received: BaseMessage | None = None


class Sender:
    """Works on a copy of the model. Only OpenAI's and Anthropic's are known to honour a cap."""

    def __init__(self, model: BaseChatModel) -> None:
        if found := escapes(vars(model)):
            raise aif.ConfigError(
                f"The model sets {', '.join(found)}, which would get round the gate. Remove that."
            )
        bases = {base.__name__ for base in type(model).__mro__}
        self._openai, anthropic = "BaseChatOpenAI" in bases, "ChatAnthropic" in bases
        changes: Json = _QUIET | {"max_retries": 0}
        if self._openai or anthropic:
            changes |= {"max_tokens": None, "temperature": None}
        copy: Any = model.model_copy(
            update={key: value for key, value in changes.items() if key in type(model).model_fields}
        )
        self._client = None
        if self._openai:
            require_seams(model, *_OPENAI_SEAMS)
            keep_openai_arguments(copy)
            _spare_the_sdk(copy)
            for root, chat in (("root_client", "client"), ("root_async_client", "async_client")):
                if getattr(copy, root) is not None:
                    self._client = _without_retries(copy, root)
                    vars(copy)[chat] = self._client.chat.completions
                elif getattr(copy, chat) is not None:
                    raise aif.ConfigError(
                        f"The model's retries cannot be turned off. Give it {root}= with {chat}=."
                    )
        elif anthropic:
            require_seams(model, "_format_output", "_client", "_async_client")
            keep_anthropic_arguments(copy)
            _without_retries(copy, "_async_client")
            self._client = _without_retries(copy, "_client")
        self.model = copy
        url = str(self._client.base_url) if self._client else None
        name = model._get_ls_params().get("ls_model_name") or model._llm_type
        self.spec = spec_of(name, url, vars(model), capped=self._client is not None)
        takes = (model.profile or {}).get("temperature", True) and not Settings(vars(model)).thinks
        self._dialect = Dialect(name, takes)
        if self._openai:
            self._dialect.chat_cap = Dialect.chat_cap_at(url or "")

    def send(self, call: Outgoing, settings: aif.CallSettings) -> aif.ModelResponse:
        options, sent = self._options(call, settings)
        self._use_own_connections()
        try:
            result = self.model._generate_with_cache(list(call.messages), **options)
        except Exception as error:
            if reply := _unparsed(error, sent):
                return reply
            failure = self._failure(error, options)
        else:
            return _read(call, result, sent)
        raise failure

    async def asend(self, call: Outgoing, settings: aif.CallSettings) -> aif.ModelResponse:
        options, sent = self._options(call, settings)
        self._use_own_connections()
        try:
            result = await self.model._agenerate_with_cache(list(call.messages), **options)
        except Exception as error:
            if reply := _unparsed(error, sent):
                return reply
            failure = self._failure(error, options)
        else:
            return _read(call, result, sent)
        raise failure

    def _use_own_connections(self) -> None:
        for holder in (vars(self.model), self.model.__pydantic_private__ or {}):
            for name, client in list(holder.items()):
                if name.endswith("client"):
                    use_own_connections(client)

    def _options(self, call: Outgoing, settings: aif.CallSettings) -> tuple[Json, Json]:
        options = dict(call.options)
        if call.tools:
            bound = self.model.bind_tools([_function(tool) for tool in call.tools], **options)
            options = dict(getattr(bound, "kwargs", {}))
        if self._client is None:
            return options, {"max_tokens": None, "temperature": None}
        cap = min(
            settings.max_tokens, *(options.pop(name, None) or 2**63 for name in Settings.CAPS)
        )
        asked = options.pop("temperature", None)
        temperature = (
            settings.temperature_for(asked) if call.own_temperature else settings.temperature
        )
        if self._dialect.takes_temperature and temperature is not None:
            options["temperature"] = temperature
        responses = self._openai and self.model._use_responses_api(options)
        # ChatOpenAI would turn the older name into the newer.
        if self._dialect.chat_cap == "max_tokens" and not responses:
            body = options.get("extra_body") or self.model.extra_body or {}
            options["extra_body"] = {**body, "max_tokens": cap}
        else:
            options["max_tokens"] = cap
        if responses:
            options["store"] = False  # or the provider would keep every draft
        own = self._client.timeout
        if settings.timeout is not None:
            number = isinstance(own, int | float)
            options["timeout"] = min(own, settings.timeout) if number else settings.timeout
        return options, {"max_tokens": cap, "temperature": options.get("temperature")}

    def _failure(self, error: Exception, options: Json) -> aif.ExecutorError:
        # As an option, "max_tokens" goes out under another name.
        sent = (options.keys() - {"max_tokens"}) | (options.get("extra_body") or {}).keys()
        return self._dialect.failure(error, sent)


def _spare_the_sdk(model: Any) -> None:
    """Not for a subclass that sends in its own way, and may read the payload again."""
    payload_of = model._get_request_payload

    def lighter(*args: Any, **kwargs: Any) -> Json:
        payload = payload_of(*args, **kwargs)
        # The tools choose the API, and the parser of a structured reply reads them.
        tools = ("tools",) if "messages" in payload and "response_format" not in payload else ()
        roots = filter(None, (model.root_client, model.root_async_client))
        endpoints = (r.chat.completions if "messages" in payload else r.responses for r in roots)
        return bulk_in_extra_body(endpoints, payload, "messages", "input", *tools)

    if {model._generate.__module__, model._agenerate.__module__} == {_OPENAI_BASE}:
        vars(model)["_get_request_payload"] = lighter


def _without_retries(model: Any, client: str) -> Any:
    # A pooled connection fails in the next event loop, after its request has gone out.
    headers = {"Connection": "close"} if "async" in client else {}
    vars(model)[client] = getattr(model, client).with_options(
        max_retries=0, default_headers=headers
    )
    return vars(model)[client]


def _function(tool: Json) -> Json:
    described = {"name": tool["name"], "description": tool["description"]}
    return {"type": "function", "function": described | {"parameters": tool["input_schema"]}}


def _read(call: Outgoing, result: ChatResult, sent: Json) -> aif.ModelResponse:
    call.received = result.generations[0].message
    reply = response_of(call.received)
    reply.sent = sent
    return reply


def _unparsed(error: Exception, sent: Json) -> aif.ModelResponse | None:
    """The SDK raises for a structured reply that was cut off or filtered."""
    if (reason := _RAISED_FOR.get(type(error).__name__)) is None:
        return None
    reply = aif.ModelResponse(finish_reason=reason, sent=sent)
    if usage := getattr(getattr(error, "completion", None), "usage", None):
        reply.input_tokens, reply.output_tokens = usage.prompt_tokens, usage.completion_tokens
        reply.cached_tokens = getattr(usage.prompt_tokens_details, "cached_tokens", None) or 0
    return reply
