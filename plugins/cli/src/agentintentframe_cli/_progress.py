"""Show a run as it happens."""

import agentintentframe as aif

from ._output import note_row
from ._runtime import describe_executor, is_extractive
from ._timeline import LIVE


class Progress:
    """A telemetry listener that writes to stderr, and passes each event on to the app's own.

    `run_id` is the outermost run's, once it has begun.
    """

    def __init__(self, runtime: aif.FrameRuntime, executor_name: str | None) -> None:
        self.run_id: str | None = None
        self._also = runtime.telemetry
        self._durable = runtime.journal.durable
        self._executor = describe_executor(runtime.executor, executor_name)
        self._has_model = not is_extractive(runtime.executor)

    def emit(self, event: aif.Event) -> None:
        if event.kind in ("run_started", "run_resumed") and self.run_id is None:
            self.run_id = event.run_id
            if self._durable:  # first of all, since a process that is killed says no more
                note_row("run", event.run_id, wrap=False)
            note_row("executor", self._executor)
        elif event.kind in LIVE and (self._has_model or event.kind != "model_call"):
            for row in LIVE[event.kind](event.record):
                note_row(*row)
        if self._also is not None:
            self._also.emit(event)
