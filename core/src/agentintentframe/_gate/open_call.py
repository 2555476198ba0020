"""Calls in two halves, for a framework that makes them itself and reports their start and end."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

from .._errors import RunStateError
from .._models.messages import ModelResponse, ToolResult
from .._steps import Steps, drive, up_to_pause
from .services import Services


class OpenCall:
    """A model call whose cost is reserved, from `Gate.open_call`.

    One that is never closed is charged its whole reservation.
    """

    def __init__(self, door: Steps[ModelResponse], max_tokens: int, services: Services) -> None:
        self._services = services
        self._door = door
        self._max_tokens = max_tokens

    def close(self, result: ModelResponse | BaseException) -> None:
        """Settle with the reply, or with what the call raised. Raises if the run must stop."""
        drive(self._close(result))

    async def aclose(self, result: ModelResponse | BaseException) -> None:
        """The async form of `close`."""
        await self._services.adrive(self._close(result))

    def _close(self, result: ModelResponse | BaseException) -> Steps[object]:
        if isinstance(result, BaseException):
            return up_to_pause(self._door, error=result)
        if result.finish_reason is None and (result.output_tokens or 0) >= self._max_tokens:
            result.finish_reason = "length"
        return up_to_pause(self._door, result)


class OpenToolCall:
    """A tool call that is allowed, and that its caller now runs.

    A side effect that is never closed is unknown, and leaves the run waiting for a person.
    """

    def __init__(
        self,
        finish: Callable[[Any, BaseException | None], Steps[ToolResult]],
        running: Callable[[], AbstractContextManager[None]],
        services: Services,
    ) -> None:
        self._services = services
        self._unused = [finish]
        self._running = running

    def running(self) -> AbstractContextManager[None]:
        """Run the tool inside this if it may call other tools or start runs through the gate.

        They are then recorded as its own, and a resumed run does not wait to meet them again.
        """
        return self._running()

    def close(self, result: Any) -> ToolResult:
        """Record the tool's value, or the exception that it raised.

        Returns what the model is to be told. Raises `RunStopped` if an exception leaves a side
        effect unknown, and `RunStateError` if the call was closed before.
        """
        return drive(self.closing(result))

    async def aclose(self, result: Any) -> ToolResult:
        """The async form of `close`."""
        return await self._services.adrive(self.closing(result))

    def closing(self, result: Any) -> Steps[ToolResult]:
        """Return the steps of `close`, for code in the core that drives them itself."""
        try:
            finish = self._unused.pop()
        except IndexError:
            raise RunStateError("This tool call was closed already.") from None
        return finish(None, result) if isinstance(result, BaseException) else finish(result, None)
