"""Run a tool call that has been allowed, or hand it over, and record what came of it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from .._copies import private_copy
from .._interrupts import uninterrupted
from .._journal import contents, records
from .._models.messages import ToolResult
from .._steps import Call, Callee, Irrevocable, Steps
from .._tools.tool import Tool
from .effects import RunningEffect, late_result, unknown_effect
from .proposed_call import ProposedCall
from .results import take_result
from .scope import RunScope


class HandedOver(NamedTuple):
    """An allowed call that its caller runs. `finish` takes its value or its error."""

    number: int
    finish: Callable[[Any, BaseException | None], ToolResult]


class Handlers:
    def __init__(self, scope: RunScope) -> None:
        self._scope = scope
        self._log, self._latch = scope.log, scope.latch
        self._in_flight: set[RunningEffect] = set()

    @property
    def busy(self) -> bool:
        return bool(self._in_flight)

    def read(self, tool: Tool, call: ProposedCall) -> Steps[ToolResult | HandedOver]:
        def finish(value: Any, error: BaseException | None) -> ToolResult:
            if error is not None or self._latch.reason is not None:
                self._latch.check()  # a nested run may be pending, and then this call is not over
            result = take_result(content := call.shown(contents.Call), value, error)
            self.record_return(call, content)
            return result

        self._latch.commit(self._log)
        if call.handed_over:
            return HandedOver(call.number, finish)
        try:
            value = yield Call(handler_of(tool, call), (), self.arguments(tool, call))
        except Exception as error:
            return finish(None, error)
        return finish(value, None)

    def act(self, tool: Tool, call: ProposedCall) -> Steps[ToolResult | HandedOver]:
        def finish(value: Any, error: BaseException | None) -> ToolResult:
            result = effect.settle(value, error)
            if error is not None and not isinstance(error, Exception):
                raise error
            if result is None:
                raise self._latch.stop(unknown_effect(tool.name))
            return result

        arguments = self.arguments(tool, call)
        with self._latch.lock, self._log.lock, uninterrupted():
            self._latch.check()
            if late := late_result(self._log, call):
                return late
            effect = RunningEffect(self._scope, call, self._in_flight)
        step = Irrevocable(handler_of(tool, call), arguments, effect.settle_late)
        try:
            self._latch.commit(self._log)
            if call.handed_over:
                return HandedOver(call.number, finish)
            value = yield step
        except BaseException as error:
            if not step.begun:
                effect.withdraw()
                raise
            return finish(None, error)
        return finish(value, None)

    def record_return(self, call: ProposedCall, content: contents.Call) -> None:
        if self._latch.closed:  # nothing depends on it, and the run may have been erased
            return
        self._log.size += len(content.text or "")
        self._log.append(
            records.ToolReturned(
                call=call.number,
                attempt=call.attempt,
                tool=call.name,
                error=bool(content.is_error),
                content=content,
            )
        )

    def close(self) -> None:
        """Whatever is still running is unknown, until its result comes late."""
        with self._log.lock:
            for effect in list(self._in_flight):
                effect.give_up(None)

    def arguments(self, tool: Tool, call: ProposedCall) -> dict[str, Any]:
        converted = call.arguments.converted
        arguments = private_copy(call.arguments.given) if converted is None else dict(converted)
        if "context" in tool.prepared.host_parameters:
            arguments["context"] = private_copy(self._scope.terms.context)
        if "idempotency_key" in tool.prepared.host_parameters:
            import hashlib

            source = f"{self._log.run_id}\n{call.number}\n{call.arguments.spelling}"
            arguments["idempotency_key"] = hashlib.sha256(source.encode()).hexdigest()[:32]
        return arguments


def handler_of(tool: Tool, call: ProposedCall) -> Callee:
    prepared = tool.prepared
    return prepared.handler if call.arguments.converted is None else prepared.typed_handler
