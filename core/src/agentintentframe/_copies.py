"""Copies that keep a reader from rewriting a run's record."""

from collections.abc import Iterable
from typing import Any

Data = dict[str, Any]
_SCALARS = frozenset({str, int, float, bool, type(None)})


def private_copy(value: Any) -> Any:
    """A deep copy of the dicts and lists in a value. A tuple becomes a list."""
    if isinstance(value, dict):
        copy = dict(value)
        for key, inner in value.items():
            if type(inner) not in _SCALARS:
                copy[key] = private_copy(inner)
        return copy
    if isinstance(value, (list, tuple)):
        return [inner if type(inner) in _SCALARS else private_copy(inner) for inner in value]
    return value


def copy_of_messages(messages: Iterable[Data]) -> list[Data]:
    """`private_copy`, several times as fast on a conversation, whose turns are mostly just text."""
    return [
        {**turn} if len(turn) == 2 and type(turn.get("content")) is str else private_copy(turn)
        for turn in messages
    ]
