"""The lifecycle as a graph, with a node for each stage of `aif.TRANSITIONS`."""

from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import aclosing, closing
from typing import Any

from langchain_core.runnables import RunnableConfig, RunnableLambda, ensure_config
from langgraph.graph import END, START, StateGraph
from langgraph.graph.state import CompiledStateGraph
from langgraph.types import Checkpointer, Command

import agentintentframe as aif

from ._graphs import NEEDS_A_THREAD
from ._sealing import asealed, sealed
from ._stages import FIRST_STAGE, WALK_KEY, Ending, Stage, State, Walk
from ._waiting import frame_of, require_runtime

_RUNTIME_KEY = "__agentintentframe_runtime"
_NO_LIMIT = 2**31  # a frame's retries bound the loop, and a parent graph's limit must not


class LifecycleGraph(CompiledStateGraph[State, None, State, Ending]):
    """Every way to run a graph goes through `stream` or `astream`.

    So these keep the frame out of the state, clear what a reused thread holds of its last run, and
    give the run up however the invocation ends.
    """

    def stream(self, input: Any, config: Any = None, **options: Any) -> Iterator[Any]:
        walk, state, config = _begin(self, input, config)
        with closing(walk):
            yield from super().stream(state, config, **options)

    async def astream(self, input: Any, config: Any = None, **options: Any) -> AsyncIterator[Any]:
        walk, state, config = _begin(self, input, config)
        chunks: Any = super().astream(state, config, **options)
        async with aclosing(walk), aclosing(chunks):
            async for chunk in chunks:
                yield chunk


def build_graph(runtime: aif.FrameRuntime, checkpointer: Checkpointer = None) -> LifecycleGraph:
    """Return a compiled graph that takes a frame through the runtime's stages.

    Its input is `{"frame": frame}`, with any options of `runtime.execute` as `"frame_options"`. Its
    output is `run_id` and `outcome`, as plain JSON. With a checkpointer, a pending run is an
    interrupt whose value is the pending outcome.
    """
    require_runtime(runtime, "build_graph")
    builder = StateGraph(State, output_schema=Ending)
    for name, signals in aif.TRANSITIONS.items():
        labels: dict[str, str] = {}
        for signal, target in signals.items():
            labels[target] = f"{labels[target]} or {signal}" if target in labels else signal
        stage = Stage(name, runtime)
        work = RunnableLambda(stage.run, stage.arun, name=name)
        builder.add_node(name, work, destinations=labels or (END,))
    builder.add_edge(START, FIRST_STAGE)
    graph = builder.compile(checkpointer, name="lifecycle")
    graph.__class__ = LifecycleGraph  # compile() has no way to name a subclass
    assert isinstance(graph, LifecycleGraph)
    return graph.with_config(configurable={_RUNTIME_KEY: runtime})


def run_frame(
    graph: LifecycleGraph,
    frame: aif.RequestFrame | Command[Any],
    config: RunnableConfig | None = None,
    *,
    thread_id: str | None = None,
    **options: Any,
) -> aif.Outcome:
    """Run a frame with `runtime.execute`'s options, or go on with `Command(resume=...)`.

    A checkpointed run's thread is by default its `run_id`.
    """
    runtime, walk = _runtime_of(graph), _walk_of(frame, options)
    with closing(walk):
        if walk.frame is not None:
            walk.run = runtime.stages(walk.frame, **options)
            sealed(walk.run.start)
        state = graph.invoke(walk, _on_thread(config, thread_id, walk))  # type: ignore[call-overload]
    return _outcome_of(walk) or runtime.resume(_ended_run(state))


async def arun_frame(
    graph: LifecycleGraph,
    frame: aif.RequestFrame | Command[Any],
    config: RunnableConfig | None = None,
    *,
    thread_id: str | None = None,
    **options: Any,
) -> aif.Outcome:
    """The async twin of `run_frame`."""
    runtime, walk = _runtime_of(graph), _walk_of(frame, options)
    async with aclosing(walk):
        if walk.frame is not None:
            walk.run = runtime.stages(walk.frame, **options)
            await asealed(walk.run.astart)
        state = await graph.ainvoke(walk, _on_thread(config, thread_id, walk))  # type: ignore[call-overload]
    return _outcome_of(walk) or await runtime.aresume(_ended_run(state))


def _begin(
    graph: LifecycleGraph, given: Any, config: RunnableConfig | None
) -> tuple[Walk, Any, RunnableConfig]:
    # LangGraph's own check is content with the keys that are added here.
    places = (
        place.get("configurable", {})
        for place in (config or {}, graph.config or {}, ensure_config())
    )
    if graph.checkpointer and not any("thread_id" in place for place in places):
        raise aif.ConfigError(NEEDS_A_THREAD)
    if isinstance(given, Walk):
        walk = given
    elif given is None or isinstance(given, Command):
        walk = Walk(command=given)
    else:
        state = given if isinstance(given, Mapping) else getattr(given, "__dict__", {})
        walk = Walk(frame_of(state.get("frame")), state.get("frame_options") or {})
    fresh: State = {"run_id": walk.run_id, "outcome": None, "stages_passed": 0}
    config = config or {}
    configurable = {**config.get("configurable", {}), WALK_KEY: walk}
    config = {**config, "configurable": configurable, "recursion_limit": _NO_LIMIT}
    return walk, walk.command if walk.frame is None else fresh, config


def _runtime_of(graph: object) -> aif.FrameRuntime:
    if not isinstance(graph, LifecycleGraph):
        raise aif.ConfigError(
            "run_frame takes what build_graph returns. To govern a graph of your own, use "
            "LangGraphExecutor; to run a frame inside it, as_node."
        )
    runtime: aif.FrameRuntime = (graph.config or {})["configurable"][_RUNTIME_KEY]
    return runtime


def _walk_of(frame: object, options: Mapping[str, Any]) -> Walk:
    if not isinstance(frame, Command):
        return Walk(frame_of(frame))
    if options:
        raise aif.ConfigError(f"A resumed run keeps its options. Remove {', '.join(options)}.")
    return Walk(command=frame)


def _on_thread(config: RunnableConfig | None, thread_id: str | None, walk: Walk) -> RunnableConfig:
    configurable = (config or {}).get("configurable", {})
    thread_id = thread_id or configurable.get("thread_id") or walk.run_id
    if not thread_id:
        raise aif.ConfigError("To resume, give thread_id=. By default it is the run's id.")
    return {**(config or {}), "configurable": {**configurable, "thread_id": thread_id}}


def _outcome_of(walk: Walk) -> aif.Outcome | None:
    return walk.run.outcome if walk.run else None


def _ended_run(state: Ending | None) -> str:
    """The id of a run that its thread had finished before this invocation."""
    if not (state and (outcome := state.get("outcome"))):
        raise aif.RunStateError("The thread has no outcome: it has no run, or is at a breakpoint.")
    return str(outcome["run_id"])
