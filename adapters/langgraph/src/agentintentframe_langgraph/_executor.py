"""The executor: it runs the user's agent or graph once for each attempt."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any

from langchain.agents import create_agent
from langchain.chat_models import init_chat_model
from langchain_core.globals import get_llm_cache
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage, SystemMessage, convert_to_messages
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool

import agentintentframe as aif

from ._attempt import Attempt, Halt, current_attempt
from ._graphs import Graph, obstacles, own_tools, private_copy, require_compiled
from ._messages import conversation_of
from ._model import GovernedModel
from ._sealing import asealed, objections_to_debug, sealed
from ._sender import Sender
from ._tools import Relay, attached, routing_names
from ._watcher import Meter, Tripwire, current_watcher

# So that the gate's limit on model calls ends an agent's loop, and this only one with no model.
_STEPS, _STEPS_PER_CALL = 10_000, 100


class LangGraphExecutor:
    """Runs frames on LangGraph, in one of three forms. Nothing that it is given is changed.

    `model=` builds a LangChain agent, with any `tools`, `system_prompt` and `middleware`.
    `graph_factory=` with `model=` is called for each attempt, with a governed chat model and the
    granted tools. `graph=` is precompiled: its models keep their own caps, and no tool runs.

    `routing_tools` names the graph's own tools that have no side effects and that it must carry
    out itself, such as handoffs. `make_input(messages)` and `read_answer(state)` suit a graph
    whose state is not `{"messages": [...]}`. Raises `ConfigError` for what cannot work.
    """

    def __init__(
        self,
        model: BaseChatModel | str | None = None,
        *,
        graph_factory: Callable[[BaseChatModel, list[BaseTool]], Graph] | None = None,
        graph: Graph | None = None,
        tools: Sequence[BaseTool | Callable[..., Any]] = (),
        system_prompt: str | SystemMessage | None = None,
        middleware: Sequence[Any] = (),
        routing_tools: Collection[str] = (),
        make_input: Callable[[list[BaseMessage]], Any] | None = None,
        read_answer: Callable[[Any], str] | None = None,
        expect_assessment: bool | None = None,
    ) -> None:
        if (model is None) == (graph is None) or (graph_factory and graph is not None):
            raise aif.ConfigError(
                "LangGraphExecutor takes model=, or model= with graph_factory=, or graph= alone."
            )
        if (graph_factory or graph is not None) and (tools or system_prompt or middleware):
            raise aif.ConfigError(
                "tools=, system_prompt= and middleware= go with model= alone, or in the graph."
            )
        self.expect_assessment = expect_assessment
        self.enforces = frozenset({"output_cap", "model_calls"})
        self.models: tuple[aif.ModelSpec, ...] = ()
        self.attached_tools: list[aif.Tool] = []
        self._factory, self._routing = graph_factory, routing_names(routing_tools)
        self._make_input = make_input or (lambda messages: {"messages": messages})
        self._read_answer = read_answer or _last_reply
        self._graph = None if graph is None else require_compiled(graph, "graph=")
        if model is None:
            return
        self._sender = Sender(_chat_model(model))
        self.models = (self._sender.spec,)
        self.enforces |= {"tools", "resume"}
        if not self._sender.spec.capped:
            self.enforces -= {"output_cap"}
        if graph_factory is None:
            self._agent = _Agent(self._sender, tools, system_prompt, middleware, self._routing)
            self.attached_tools = self._agent.attached_tools

    def admit(self, frame: aif.RequestFrame) -> Iterator[aif.Reason]:
        """Yield a reason for each thing that would keep the gate from enforcing this frame."""
        yield from objections_to_debug()
        if self._graph is None:
            return
        if get_llm_cache() is not None:
            words = "LangChain's cache would keep this graph's drafts. Call set_llm_cache(None)."
            yield aif.Reason("UNENFORCEABLE", words)
        if frame.limits.tools and own_tools(self._graph).keys() & set(frame.limits.tools):
            words = "A precompiled graph's tools cannot be governed. Use model= or graph_factory=."
            yield aif.Reason("UNENFORCEABLE", words)

    def execute(self, invocation: aif.Invocation) -> aif.Completion:
        """Make one attempt at a frame, and return the graph's answer."""
        return sealed(self._execute, invocation)

    async def aexecute(self, invocation: aif.Invocation) -> aif.Completion:
        """The async form of `execute`."""
        return await asealed(self._aexecute, invocation)

    def _execute(self, invocation: aif.Invocation) -> aif.Completion:
        attempt = Attempt(invocation.gate)
        try:
            graph, state, config = self._prepare(attempt, invocation)
            return self._completion(attempt, graph.invoke(state, config))
        except Halt:  # the gate has the reason: a stop, or a reply that was cut off
            return aif.Completion(attempt.cut_off)
        finally:
            attempt.over = True

    async def _aexecute(self, invocation: aif.Invocation) -> aif.Completion:
        attempt = Attempt(invocation.gate)
        try:
            graph, state, config = self._prepare(attempt, invocation)
            return self._completion(attempt, await graph.ainvoke(state, config))
        except Halt:
            return aif.Completion(attempt.cut_off)
        finally:
            attempt.over = True

    def _prepare(
        self, attempt: Attempt, invocation: aif.Invocation
    ) -> tuple[Graph, Any, RunnableConfig]:
        calls = invocation.frame.limits.model_calls
        current_attempt.set(attempt)
        if self._graph is not None:
            current_watcher.set(Meter(attempt, counted=calls is not None))
            graph = private_copy(self._graph, relaying=False)
        else:
            current_watcher.set(Tripwire(attempt))
            graph, found = self._build(attempt)
            if found:
                raise attempt.refuse(" ".join(found))
        state = self._make_input(conversation_of(invocation))
        return graph, state, {"recursion_limit": _STEPS + _STEPS_PER_CALL * (calls or 0)}

    def _build(self, attempt: Attempt) -> tuple[Graph, list[str]]:
        gate = attempt.gate
        if self._factory is None:
            return self._agent.granted(tuple(gate.tools))
        model = GovernedModel.over(self._sender, attempt)
        made = self._factory(model, [Relay.of(tool, attempt) for tool in gate.tools])
        try:
            graph = require_compiled(made, "What graph_factory returns")
        except aif.ConfigError as error:
            raise aif.ExecutorError(str(error), billed=False) from None
        if own := own_tools(graph):
            gate.attach(attached(tool, name in self._routing) for name, tool in own.items())
        return private_copy(graph, relaying=True), obstacles(graph, gate.tools, self._routing)

    def _completion(self, attempt: Attempt, state: Any) -> aif.Completion:
        if isinstance(state, Mapping) and state.get("__interrupt__"):
            raise attempt.refuse(
                "The graph interrupted itself, and cannot be resumed inside a run. Ask for "
                "approval with a rule in the policy."
            )
        return aif.Completion(self._read_answer(state))


class _Agent:
    """The agent of `model=`. It is compiled once for each grant, and holds nothing of any run."""

    def __init__(
        self,
        sender: Sender,
        tools: Sequence[Any],
        system_prompt: str | SystemMessage | None,
        middleware: Sequence[Any],
        routing: frozenset[str],
    ) -> None:
        if any(isinstance(tool, dict | aif.Tool) for tool in tools):
            raise aif.ConfigError(
                "tools= takes LangChain tools and functions. An aif.Tool goes to the runtime, and "
                "a provider's built-in tool cannot be governed."
            )
        self._model, self._routing = GovernedModel.over(sender), routing
        self._options: dict[str, Any] = {"system_prompt": system_prompt, "middleware": middleware}
        own = own_tools(create_agent(self._model, tools, **self._options))
        if unknown := sorted(routing - own.keys()):
            raise aif.ConfigError(f"routing_tools= names {unknown}, which the agent does not have.")
        self.attached_tools = [attached(tool, name in routing) for name, tool in own.items()]
        self._own = {ours: own[ours.name] for ours in self.attached_tools}
        self.granted = lru_cache(maxsize=64)(self._compile)

    def _compile(self, granted: tuple[aif.Tool, ...]) -> tuple[Graph, list[str]]:
        tools = [self._stand_in(tool) for tool in granted]
        graph = create_agent(self._model, tools, **self._options)
        return private_copy(graph, relaying=True), obstacles(graph, granted, self._routing)

    def _stand_in(self, tool: aif.Tool) -> BaseTool:
        if (own := self._own.get(tool)) is None:
            return Relay.of(tool)
        return own.model_copy(update={"return_direct": False})  # raw output is never the answer


def _chat_model(model: object) -> BaseChatModel:
    try:
        chat = init_chat_model(model) if isinstance(model, str) else model
    except Exception as error:  # each provider has its own for a missing key
        raise aif.ConfigError(f"LangChain cannot make the model {model!r}: {error}") from None
    if not isinstance(chat, BaseChatModel):
        raise aif.ConfigError(
            f"model= must be a LangChain chat model, not a {type(model).__name__}. Pass the model "
            "itself, without bind(), with_retry() or with_fallbacks(); pass a graph as graph=."
        )
    return chat


def _last_reply(state: Any) -> str:
    messages = state.get("messages") if isinstance(state, Mapping) else None
    last = convert_to_messages(messages[-1:])[0] if messages else None
    if not isinstance(last, AIMessage) or last.tool_calls:
        raise aif.ExecutorError(
            'The graph\'s "messages" do not end with an answer from the model. Lead its tools back '
            "to the model, or give read_answer=."
        )
    return str(last.text)
