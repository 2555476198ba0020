"""Run frames on CrewAI agents and crews, or govern a crew as it is."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ._executor import CrewAIExecutor
    from ._govern import govern
    from ._routes import DELEGATION_TOOLS
    from ._task import frame_to_task
else:
    # Listing plugins imports this package, and must leave the environment alone.
    _LATE = {
        "DELEGATION_TOOLS": "_routes",
        "CrewAIExecutor": "_executor",
        "frame_to_task": "_task",
        "govern": "_govern",
    }

    def __getattr__(name):
        if name not in _LATE:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        import_module("._loading", __name__).turn_telemetry_off()
        return getattr(import_module(f".{_LATE[name]}", __name__), name)

    def __dir__():
        return sorted({*globals(), *__all__})


__all__ = ["DELEGATION_TOOLS", "CrewAIExecutor", "frame_to_task", "govern"]
