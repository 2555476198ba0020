"""The executor. AutoGen is imported when one is made."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

import agentintentframe as aif

if TYPE_CHECKING:
    from autogen_core.models import ChatCompletionClient
    from autogen_core.tools import BaseTool


class AutoGenExecutor:
    """Run frames on one AutoGen assistant, or on the agent or team that `factory` builds.

    `model_client` is AutoGen's OpenAI, Azure OpenAI or Anthropic client, and is never changed.
    `tools` are the executor's own, granted like the runtime's; unless given as an `aif.Tool`, each
    counts as having side effects. `system_message` is the one assistant's.

    `factory(client, tools)`, sync or async, is called for each attempt with a governed client and
    the granted tools. If `model_client` maps names to clients, so does `client`. `routes` names the
    team's handoffs and agent tools, so that admission knows them to be read-only. The answer is the
    last message that a model wrote, or the last from the agent named by `answer_from`.

    Raises `ConfigError` for a client, a setting or a version of AutoGen that cannot be governed.
    """

    def __init__(
        self,
        model_client: ChatCompletionClient | Mapping[str, ChatCompletionClient] | None = None,
        *,
        factory: Callable[[Any, list[Any]], Any] | None = None,
        tools: Iterable[aif.Tool | BaseTool[Any, Any] | Callable[..., Any]] = (),
        system_message: str | None = None,
        routes: Iterable[str] = (),
        answer_from: str | None = None,
        expect_assessment: bool | None = None,
    ) -> None:
        from ._seams import require_tested_versions

        require_tested_versions()
        from . import _answer, _running
        from ._endpoint import Endpoint
        from ._tools import own_tool, route

        if not model_client:
            raise aif.ConfigError(
                "AutoGenExecutor needs model_client=. With factory=, it is the client that the "
                "factory is given in governed form: factory(client, tools)."
            )
        if factory is None and (routes or answer_from or isinstance(model_client, Mapping)):
            raise aif.ConfigError("routes, answer_from and several clients need a factory=.")
        if factory is not None and (system_message is not None or not callable(factory)):
            raise aif.ConfigError(
                "factory is a function of (client, tools), and sets its agents' system messages."
            )
        if isinstance(routes, str):
            raise aif.ConfigError(f"routes is a list of names, such as [{routes!r}].")

        endpoints: Endpoint | dict[str, Endpoint]
        if isinstance(model_client, Mapping):
            endpoints = {name: Endpoint(client) for name, client in model_client.items()}
        else:
            endpoints = Endpoint(model_client)
        each = [endpoints] if isinstance(endpoints, Endpoint) else list(endpoints.values())
        self.models = tuple(endpoint.spec for endpoint in each)
        self.enforces = frozenset({"output_cap", "model_calls", "resume"})
        if any(endpoint.client.model_info["function_calling"] for endpoint in each):
            self.enforces |= {"tools"}
        self.attached_tools = (*map(own_tool, tools), *map(route, routes))
        self.expect_assessment = expect_assessment
        self._run = partial(
            _running.run,
            endpoints=endpoints,
            factory=factory or partial(_running.assistant, system_message),
            pick=_answer.last_message if factory else _answer.only_message,
            answer_from=answer_from,
        )

    async def aexecute(self, invocation: aif.Invocation) -> aif.Completion:
        """Make one attempt at a frame, and return the agent's or the team's answer."""
        return await self._run(invocation)
