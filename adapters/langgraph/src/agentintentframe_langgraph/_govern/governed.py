"""`govern`, and the graph that it returns in enforce mode."""

import copy
from collections.abc import AsyncIterator, Callable, Collection, Iterator
from functools import partial
from typing import Any, NoReturn, Self

from langchain_core.runnables import Runnable, RunnableConfig
from langchain_core.runnables.config import merge_configs

import agentintentframe as aif

from .._graphs import Graph, changed, private_copy, require_compiled
from .._messages import Json
from .observed import observed
from .request import Request
from .seams import install
from .subject import Subject
from .tools import carry_out
from .work import Work

_READERS = ("get_state", "get_state_history", "get_graph", "clear_cache")
_WRITERS = (
    "update_state",
    "bulk_update_state",
)  # they write what the caller gives, and run no node
_HARMLESS = frozenset(
    {prefix + name for name in (*_READERS, *_WRITERS) for prefix in ("", "a")}
    | {"get_context_jsonschema"}
)


def govern(
    graph: Graph,
    frame: aif.RequestFrame,
    *,
    read_answer: Callable[[Any], str | None] | None = None,
    routing_tools: Collection[str] = (),
    **options: Any,
) -> Any:
    """Wrap a graph so that each call of it is one run of `frame`.

    A call raises `aif.NotFulfilled` if its run is refused or waits for a person.

    Args:
        graph: A compiled graph.
        frame: The limits and criteria of every call.
        read_answer: Gives the text to check, from a state that does not end in a message.
        routing_tools: Tools with no side effects that the graph must run itself, such as handoffs.
        **options: As for `aif.Governor`, such as `policy`, `budget`, `journal` and `mode`.

    Raises:
        ConfigError: The graph or an option cannot be governed.
    """
    graph, governor = require_compiled(graph, "What govern takes"), aif.Governor(frame, **options)
    if not (read_answer is None or callable(read_answer)):
        raise aif.ConfigError("read_answer= is a function from the graph's state to its answer.")
    subject = Subject(graph, governor, read_answer, routing_tools, carry_out)
    if governor.observing:
        return observed(graph, governor, subject)
    if graph.checkpointer is True:
        subject.faults.append("With checkpointer=True, govern the graph that this is a node of.")
    if subject.faults:
        raise aif.ConfigError(" ".join(subject.faults))
    install()
    return GovernedGraph(graph, governor, subject)


class GovernedGraph(Runnable[Any, Any]):
    """`batch`, `pipe` and the rest of a `Runnable` go through the four methods here."""

    def __init__(self, graph: Graph, governor: aif.Governor, subject: Subject) -> None:
        self._graph, self._governor, self._subject = graph, governor, subject
        self._private = private_copy(graph, relaying=False, threads=True)
        self.name, self.runtime = graph.name, governor.runtime

    def using(self, **options: Any) -> Self:
        """The same graph, with another `identity`, `context` or `run_id`."""
        other = copy.copy(self)
        other._governor = self._governor.using(**options)
        return other

    def with_config(self, config: RunnableConfig | None = None, **kwargs: Any) -> Self:
        other, more = copy.copy(self), RunnableConfig(**kwargs)  # type: ignore[typeddict-item]
        other._graph = changed(self._graph, config=merge_configs(self._graph.config, config, more))
        return other

    def invoke(self, input: Any, config: RunnableConfig | None = None, **options: Any) -> Any:
        return self._governor.call(*self._call("invoke", input, config, options))

    async def ainvoke(
        self, input: Any, config: RunnableConfig | None = None, **options: Any
    ) -> Any:
        return await self._governor.acall(*self._call("ainvoke", input, config, options))

    def stream(
        self, input: Any, config: RunnableConfig | None = None, **options: Any
    ) -> Iterator[Any]:
        yield from self._governor.call(*self._call("stream", input, config, options))

    async def astream(
        self, input: Any, config: RunnableConfig | None = None, **options: Any
    ) -> AsyncIterator[Any]:
        async for part in await self._governor.acall(
            *self._call("astream", input, config, options)
        ):
            yield part

    def stream_events(self, *args: Any, **kwargs: Any) -> NoReturn:
        self._governor.refuse('Events would show drafts. Use stream(stream_mode="messages").')

    astream_events = astream_log = stream_events

    def get_graph(self, *args: Any, **kwargs: Any) -> Any:
        return self._graph.get_graph(*args, **kwargs)

    def get_input_schema(self, config: RunnableConfig | None = None) -> Any:
        return self._graph.get_input_schema(config)

    def get_output_schema(self, config: RunnableConfig | None = None) -> Any:
        return self._graph.get_output_schema(config)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        member = getattr(self._graph, name)
        if name in _HARMLESS or not callable(member):
            return member
        words = f"{name}() could run the graph outside the gate. Call it before govern()."
        return lambda *args, **kwargs: self._governor.refuse(words)

    def _call(
        self, method: str, given: Any, config: RunnableConfig | None, options: Json
    ) -> tuple[Callable[[], Work], Any]:
        if options.get("print_mode") or options.get("debug"):
            self._governor.refuse("print_mode= and debug= would print drafts. Remove them.")
        request = Request(self._graph, given, config, options)
        return partial(Work, self._subject, self._private, request, method), request.as_json()
