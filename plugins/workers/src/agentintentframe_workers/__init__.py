"""Run frames on many machines, on DBOS queues in the journal's PostgreSQL."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ._engine import queue_engine
    from ._queue import Queue
    from ._worker import work

__all__ = ["Queue", "queue_engine", "work"]

_HOMES = {"Queue": "._queue", "queue_engine": "._engine", "work": "._worker"}


def __getattr__(name: str) -> object:
    """`aif` imports this package to list its command, and must not wait for DBOS."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name], __name__), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
