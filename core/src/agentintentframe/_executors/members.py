"""The optional members of executors and models, and what each holds."""

import inspect
import warnings
from collections.abc import Callable

from .._errors import ConfigError
from .._models.messages import ModelSpec
from .._spelling import Fits, slip_in_words, slips_in, warn_of_slips
from .._tools.tool import Tool
from .agent import AgentExecutor


def _some(kind: type) -> Fits:
    return lambda value: (
        isinstance(value, list | tuple | set | frozenset)
        and bool(value)
        and all(isinstance(each, kind) for each in value)
    )


def _a(kind: type) -> Fits:
    return lambda value: isinstance(value, kind)


_OF_AN_EXECUTOR: dict[str, Fits] = {
    "admit": callable,
    "attached_tools": _some(Tool),
    "calls_models": _a(bool),
    "enforces": _some(str),
    "expect_assessment": _a(bool),
    "models": _some(ModelSpec),
    "resumed_by": _a(str),
}
_OF_A_MODEL: dict[str, Fits] = {
    "added_input": _a(int),
    "count_tokens": callable,
    "list_price": callable,
    "plain_tool_names": _a(bool),
}


def check_spelling(executor: object) -> None:
    """Raises `ConfigError` for what can only be `admit`, and warns of any other slip."""
    for name, meant in slips_in(executor, _OF_AN_EXECUTOR):
        words = slip_in_words(executor, name, meant)
        is_missing = meant == "admit" and not hasattr(executor, meant)
        if is_missing and _gives_reasons(inspect.getattr_static(executor, name)):
            raise ConfigError(f"{words} Until then, the frames that it would refuse would be run.")
        warnings.warn(words, stacklevel=4)
    if isinstance(executor, AgentExecutor):
        warn_of_slips(executor.model, _OF_A_MODEL)


def _gives_reasons(function: Callable[..., object]) -> bool:
    return inspect.isfunction(function) and "Reason" in function.__code__.co_names
