"""Reach the models and tools inside a compiled graph, wherever it holds them.

LangChain has no hook that can change a request, so five methods of its base classes are wrapped,
once. Outside the context of a governed call, each wrapper only calls the method that it wraps.
"""

from collections.abc import Callable
from functools import partial, wraps
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.tools import BaseTool

from agentintentframe.forks import new_lock

from .._model import GovernedModel
from .models import marked, stand_in_for
from .reach import current_reach
from .tools import Start

Method = Callable[..., Any]

_once = new_lock()
_installed: list[str] = []


def install() -> None:
    with _once:
        for owner, name, wrap in () if _installed else _SEAMS:
            method = getattr(owner, name)
            setattr(owner, name, wraps(method)(wrap(method)))
            _installed.append(name)


def _generate(method: Method) -> Method:
    def generate(model: BaseChatModel, /, *args: Any, **kwargs: Any) -> Any:
        if (reach := current_reach()) is None or isinstance(model, GovernedModel):
            return method(model, *args, **kwargs)
        return stand_in_for(model, reach).generate(*args, **marked(kwargs, reach))

    return generate


def _agenerate(method: Method) -> Method:
    async def agenerate(model: BaseChatModel, /, *args: Any, **kwargs: Any) -> Any:
        if (reach := current_reach()) is None or isinstance(model, GovernedModel):
            return await method(model, *args, **kwargs)
        return await stand_in_for(model, reach).agenerate(*args, **marked(kwargs, reach))

    return agenerate


def _should_stream(method: Method) -> Method:
    def should_stream(model: BaseChatModel, /, **kwargs: Any) -> Any:
        """When this is false, a model's `stream` goes through its `generate`."""
        return current_reach() is None and method(model, **kwargs)

    return should_stream


def _run(method: Method) -> Method:
    def run(tool: BaseTool, /, tool_input: Any, *args: Any, **kwargs: Any) -> Any:
        if (start := Start.of(tool, tool_input, kwargs.get("tool_call_id"))) is None:
            return method(tool, tool_input, *args, **kwargs)
        return start.run(partial(method, tool, tool_input, *args, **kwargs))

    return run


def _arun(method: Method) -> Method:
    async def arun(tool: BaseTool, /, tool_input: Any, *args: Any, **kwargs: Any) -> Any:
        if (start := Start.of(tool, tool_input, kwargs.get("tool_call_id"))) is None:
            return await method(tool, tool_input, *args, **kwargs)
        return await start.arun(partial(method, tool, tool_input, *args, **kwargs))

    return arun


_SEAMS = (
    (BaseChatModel, "generate", _generate),
    (BaseChatModel, "agenerate", _agenerate),
    (BaseChatModel, "_should_stream", _should_stream),
    (BaseTool, "run", _run),
    (BaseTool, "arun", _arun),
)
