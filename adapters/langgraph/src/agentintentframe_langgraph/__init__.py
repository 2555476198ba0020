"""Run frames on LangGraph, and the lifecycle as a graph."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ._executor import LangGraphExecutor
    from ._govern.governed import govern
    from ._lifecycle import arun_frame, build_graph, run_frame
    from ._node import as_node
else:
    # LangGraph takes half a second to import, so it loads with the first name that needs it.
    _LATE = {
        "LangGraphExecutor": "_executor",
        "arun_frame": "_lifecycle",
        "as_node": "_node",
        "build_graph": "_lifecycle",
        "govern": "_govern.governed",
        "run_frame": "_lifecycle",
    }

    def __getattr__(name):
        if name not in _LATE:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        import_module("._versions", __name__).require_governable()
        return getattr(import_module(f".{_LATE[name]}", __name__), name)

    def __dir__():
        return sorted({*globals(), *__all__})


__all__ = ["LangGraphExecutor", "arun_frame", "as_node", "build_graph", "govern", "run_frame"]
