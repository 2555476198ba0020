"""Observe a call that the user's own code makes. Nothing here raises into that code."""

from __future__ import annotations

import contextvars
import sys
import types
from collections.abc import Callable, Coroutine, Generator, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, Self, cast

from .._codes import Reason
from .._current import current_gate
from .._errors import ExecutorError, JournalError
from .._executors.contract import CAPABILITIES, Invocation
from .._frames.frame import RequestFrame
from .._gate.gate import Gate, copy_of_request
from .._gate.observing import warn_unrecorded
from .._gate.open_call import OpenToolCall
from .._gate.run_gate import RunGate
from .._lifecycle.attempt import open_attempt
from .._lifecycle.runner import runner_of
from .._models.completion import Completion
from .._models.messages import ModelRequest, ModelResponse, ModelSpec, ToolCall
from .._runtime import FrameRuntime
from .._steps import Call, Callee, OutOfTime, Pause, Steps, drive, up_to_pause
from .._tools.tool import Tool

_PATIENCE_SECONDS = 2.0


class Watch:
    """One governed call whose caller keeps control of it.

    A context manager, sync or async. Any thread may report to it while it is open.

    Set `answer` to the text that the criteria are to judge; `None` says that there is none, as when
    a reply only calls tools. `run_id` is set on entering.
    """

    def __init__(
        self,
        runtime_for: Callable[..., FrameRuntime],
        frame: RequestFrame,
        options: Mapping[str, Any],
        tools: Iterable[Tool],
    ) -> None:
        self.answer: str | None = None
        self.run_id = ""
        self._frame, self._options, self._tools = frame, options, tools
        self._ending = _Observed()
        self._runner = runner_of(runtime_for(executor=self._ending))
        self._gate: RunGate | None = None
        self._steps: Steps[Any] | None = None
        # The run is no part of one around it, and the user's code must not find itself in this one.
        self._context = contextvars.copy_context()
        self._context.run(current_gate.set, None)

    @property
    def gate(self) -> Gate | None:
        """The run's gate, to ask what was granted. It is `None` unless the run is open."""
        return self._gate

    def __enter__(self) -> Self:
        self._drive(self._open())
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self._drive(self._close(error))

    async def __aenter__(self) -> Self:
        await self._adrive(self._open())
        return self

    async def __aexit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        await self._adrive(self._close(error))

    def attach(self, tools: Iterable[Tool]) -> None:
        """Describe tools that turn up later. Their handlers are never called."""
        with self.harmless():
            if self._gate is not None:
                self._gate.attach(tools)

    def model_call(self, request: ModelRequest, reply: ModelResponse) -> None:
        """Report a call that was answered. It does no I/O."""
        with self.harmless():
            if (gate := self._gate) is None:
                return
            model = request.model
            request = copy_of_request(request)
            request.model = ModelSpec(
                model.name,
                model.price_key,
                list_price=model.list_price,
                added_input=model.added_input,
            )
            door = gate.model_steps(request, Pause)
            drive(up_to_pause(door))
            drive(up_to_pause(door, reply))
            if (reply.output_tokens or 0) > (cap := gate.terms.max_tokens):
                words = f"A reply of {reply.output_tokens} tokens would be cut off at {cap}."
                gate.latch.forbid(Reason("OUTPUT_TRUNCATED", words))

    def recall(self, made: Iterable[tuple[ToolCall, str] | None]) -> None:
        """As `Gate.recall`. It does no I/O."""
        with self.harmless():
            if self._gate is not None:
                self._gate.recall(made)

    def tool_call(self, call: ToolCall) -> None:
        """Report a call before it runs, while the facts are still those that it would meet."""
        self._drive(self._judge(call))

    async def atool_call(self, call: ToolCall) -> None:
        """The async form of `tool_call`."""
        await self._adrive(self._judge(call))

    def unenforceable(self, words: str) -> None:
        """Report something for which enforce mode would refuse the run."""
        if self._gate is not None:
            self._gate.latch.forbid(Reason("UNENFORCEABLE", words))

    @staticmethod
    @contextmanager
    def harmless() -> Iterator[None]:
        """Return a context that logs an exception as a warning, for an adapter's own listeners."""
        try:
            yield
        except Exception as error:
            warn_unrecorded(error)

    def _drive(self, steps: Steps[None]) -> None:
        with self.harmless():
            self._context.copy().run(drive, steps)

    async def _adrive(self, steps: Steps[None]) -> None:
        async def apart() -> None:
            await self._runner.adrive(steps)

        with self.harmless():
            await _within(self._context.copy(), apart())

    def _open(self) -> Steps[None]:
        steps = self._runner.paced().start(self._frame, **self._options)
        while isinstance(reached := (yield from up_to_pause(steps)), Pause):
            stage, run = reached.note
            self.run_id = run.log.run_id
            if stage == "invoke":
                self._steps, self._gate = steps, run.gate
                open_attempt(run, effects_off=False)
                self.attach(self._tools)
                return

    def _judge(self, requested: ToolCall) -> Steps[None]:
        if self._gate is not None:
            opened = yield from self._gate.open_tool_steps(requested)
            if isinstance(opened, OpenToolCall):
                yield from opened.closing("The application ran it.")

    def _close(self, error: BaseException | None) -> Steps[None]:
        steps, self._steps, self._gate = self._steps, None, None
        self._ending.answer, self._ending.error = self.answer, error
        if steps is None:
            return
        if error is None:  # the checks, on the application's own thread
            yield from up_to_pause(steps)
            yield from up_to_pause(steps)
        # A database may be away. The collector closes a generator anywhere, even under its lock.
        may_block = self._runner.journal.durable or isinstance(error, GeneratorExit)
        if not may_block or sys.is_finalizing():
            yield from _to_the_end(steps)
            return
        try:
            yield Call(Callee(_end_apart, None), (steps,), timeout=_PATIENCE_SECONDS)
        except OutOfTime:
            warn_unrecorded(JournalError("The journal is slow. The run's end is being written."))


@types.coroutine
def _within(context: contextvars.Context, work: Coroutine[Any, Any, None]) -> Generator[Any]:
    """Await `work` in `context`. A task would do that too, at two turns of the loop."""
    advance: Callable[[Any], Any] = work.send
    value = None
    while True:
        try:
            awaited = context.run(advance, value)
        except StopIteration:
            return
        try:
            advance, value = work.send, (yield awaited)
        except BaseException as error:
            advance, value = work.throw, error


def _to_the_end(steps: Steps[Any]) -> Steps[None]:
    while isinstance((yield from up_to_pause(steps)), Pause):
        pass


def _end_apart(steps: Steps[Any]) -> None:
    with Watch.harmless():
        drive(_to_the_end(steps))


class _Observed:
    """The run's executor. The work is done by the time that it is asked."""

    enforces = CAPABILITIES
    expect_assessment = False
    answer: str | None = None
    error: BaseException | None = None

    def execute(self, invocation: Invocation) -> Completion:
        cast(RunGate, invocation.gate).mark_metered()
        if (error := self.error) is not None and not isinstance(error, GeneratorExit):
            raise ExecutorError(f"The application's call raised {type(error).__name__}.")
        return Completion(self.answer or "", interim=self.answer is None)

    async def aexecute(self, invocation: Invocation) -> Completion:
        return self.execute(invocation)
