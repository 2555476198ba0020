"""Role pipelines under typed control, and evidence that can be replayed and accepted."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ._control.transitions import TRANSITIONS, ForbiddenTransition
    from ._evidence.acceptance import accept
    from ._evidence.folder import EvidenceFolder
    from ._evidence.replay import ReplayReport, replay
    from ._evidence.result import PipelineResult
    from ._evidence.trace import RunTrace
    from ._input import AgentInput
    from ._pipeline import Pipeline
    from ._roles.local import Assignment, LocalExecutor
else:
    # `aif --help` imports this package, and must not pay for it.
    _LATE = {
        "AgentInput": "_input",
        "Assignment": "_roles.local",
        "EvidenceFolder": "_evidence.folder",
        "ForbiddenTransition": "_control.transitions",
        "LocalExecutor": "_roles.local",
        "Pipeline": "_pipeline",
        "PipelineResult": "_evidence.result",
        "ReplayReport": "_evidence.replay",
        "RunTrace": "_evidence.trace",
        "TRANSITIONS": "_control.transitions",
        "accept": "_evidence.acceptance",
        "replay": "_evidence.replay",
    }

    def __getattr__(name):
        if name not in _LATE:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f".{_LATE[name]}", __name__), name)


__all__ = [
    "TRANSITIONS",
    "AgentInput",
    "Assignment",
    "EvidenceFolder",
    "ForbiddenTransition",
    "LocalExecutor",
    "Pipeline",
    "PipelineResult",
    "ReplayReport",
    "RunTrace",
    "accept",
    "replay",
]


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
