"""Listeners to a runtime's events."""

from collections.abc import Callable
from typing import Any, Protocol

from .._journal.log import Event


class Telemetry(Protocol):
    """Gets each event as it happens, on any thread. What it raises is logged."""

    def emit(self, event: Event) -> None:
        """Receive one event. The run waits for this, so it should be quick."""


class CallableTelemetry:
    """Pass each event to a function, as a plain dict."""

    def __init__(self, fn: Callable[[dict[str, Any]], object]) -> None:
        self._fn = fn

    def emit(self, event: Event) -> None:
        """Call the function with the event's `to_dict()`."""
        self._fn(event.to_dict())
