"""What is known of a governed graph before any call: its tools, and where its answer is."""

from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any
from uuid import UUID

from langchain_core.messages import AIMessage, ToolMessage, convert_to_messages
from langchain_core.tools import BaseTool
from langgraph.callbacks import GraphCallbackHandler
from pydantic_core import to_json

import agentintentframe as aif

from .._graphs import Graph
from .._messages import Json
from .._tools import attached, is_a_format, routing_names
from .finding import tools_in


class Subject:
    """`formats` are names that a model is offered like tools, but that only shape its reply.

    `faults` say why the graph cannot be governed in enforce mode.
    """

    def __init__(
        self,
        graph: Graph,
        governor: aif.Governor,
        read_answer: Callable[[Any], str | None] | None,
        routing_tools: Collection[str],
        carry_out: Callable[..., Any],
    ) -> None:
        found, routing = tools_in(graph), routing_names(routing_tools)
        self._requested, self._forbidding = set(governor.frame.limits.tools), governor.forbidding
        self._read_answer = read_answer or _last_message
        self.formats = {name for name, tool in found.items() if is_a_format(tool)}
        self.formats |= routing - found.keys()
        self.routing = routing - self.formats
        self.tools: dict[str, aif.Tool] = {}
        self.faults: list[str] = []
        for name in sorted(found.keys() - self.formats):
            try:
                _require_usual_start(found[name])
                self.tools[name] = attached(found[name], name in routing, carry_out)
            except Exception as error:  # such as a parameter that has no JSON Schema
                if name in self._requested:
                    self.faults.append(f"The tool {name!r} cannot be governed: {error}")
        if read_answer is None and "messages" not in graph.output_channels:
            self.faults.append(
                'The graph\'s output has no "messages". Say which text the checks are to judge: '
                'read_answer=lambda state: state["answer"].'
            )

    def why_unreachable(self, names: Iterable[str | None]) -> str | None:
        """A plain function that a node calls for the model would never meet the gate."""
        for name in names:
            if name is None:
                return "A model is offered a tool in a form that is not known here."
            if name in self._requested and name not in self.tools and name not in self.formats:
                return (
                    f"A model is offered {name!r}, but no LangChain tool of that name was found in "
                    "the graph, so its calls cannot be decided. Put it in a ToolNode."
                )
        return None

    def named(self, name: str, value: Any) -> Json:
        """A tool that is given a lone value takes it as its first argument."""
        members = self.tools[name].params.get("properties", ()) if name in self.tools else ()
        return {next(iter(members), "input"): value}

    def forbids(self, text: str) -> bool:
        return bool(text and self._forbidding(text))

    def draft_of(self, state: Any, replies: Iterable[str]) -> str | None:
        """The answer, if there is one. But an earlier reply that may not go out comes first."""
        answer = self._read_answer(state)
        if not isinstance(answer, str | None):
            raise aif.ExecutorError(f"read_answer= must give a str, not {type(answer).__name__}.")
        return next((text for text in replies if text != answer and self.forbids(text)), answer)


class Ending(GraphCallbackHandler):
    """Hears the graph's last state, whatever the caller has asked to be streamed."""

    run_inline = ignore_retriever = ignore_custom_event = True
    _root: UUID | None = None
    state: Any = None
    ended = paused = False

    def on_chain_start(self, *args: Any, run_id: UUID, **kwargs: Any) -> None:
        self._root = self._root or run_id

    def on_chain_end(self, outputs: Any, *, run_id: UUID, **kwargs: Any) -> None:
        if run_id == self._root:
            self.state, self.ended = outputs, True

    def on_chat_model_start(self, *args: Any, **kwargs: Any) -> None:
        """Without this, LangChain would turn every prompt into text for `on_llm_start`."""

    def on_interrupt(self, event: Any) -> None:
        self.paused |= event.run_id == self._root


def name_of(tool: Any) -> str | None:
    """The name in a tool, or a choice of tool, as a provider's `bind_tools` has written it."""
    if isinstance(tool, Mapping):
        return tool.get("name") or name_of(tool.get("function") or tool.get("custom"))
    return tool if isinstance(tool, str) else getattr(tool, "name", None)


def _require_usual_start(tool: BaseTool) -> None:
    for method in ("invoke", "ainvoke", "run", "arun"):
        if not getattr(type(tool), method).__module__.startswith("langchain_core."):
            raise aif.ConfigError(f"Its class replaces {method}(). Put its work in _run().")


def _last_message(state: Json | None) -> str | None:
    messages = (state or {}).get("messages") or []
    last = convert_to_messages(messages[-1:])[0] if messages else None
    if not isinstance(last, AIMessage | ToolMessage) or getattr(last, "tool_calls", None):
        return None
    if state and (structured := state.get("structured_response")) is not None:
        return to_json(structured, fallback=str).decode()
    return str(last.text)
