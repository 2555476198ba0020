"""The gate as an executor sees it: the only way to a model or a tool.

`run_gate.py` adds what the lifecycle needs to open and close one. Nothing outside this package
touches the parts behind them: the two doors, the meter and the record.
"""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import TYPE_CHECKING, Any

from .._codes import CODES, Reason, journal_failed
from .._copies import copy_of_messages, private_copy
from .._current import current_gate
from .._errors import ConfigError, RunStopped
from .._journal import records
from .._models.messages import CallSettings, ModelRequest, ModelResponse, ToolCall, ToolResult
from .._steps import Call, Callee, Pause, Steps, T, drive, up_to_pause
from .._tools.arguments import InvalidArguments, plain_copy
from .._tools.tool import Tool
from .call_scope import CallScope, current_call
from .model_door import ModelDoor, OwnSettings
from .offers import NO_OFFERS, Offers
from .open_call import OpenCall, OpenToolCall
from .scope import RunScope

if TYPE_CHECKING:
    from .handlers import HandedOver
    from .tool_door import ToolDoor

_CUT_OFF = "Not run: the reply was cut off."


class Gate:
    """The only way from an executor to a model or a tool.

    Each run has one, at `invocation.gate`. It applies the budget, the limits and the policy,
    retries failed model calls, and records everything in the journal.

    Its calls raise `RunStopped` once the run must end or wait. Let that propagate: an executor that
    swallows it can make no further call, and its answer is discarded.
    """

    __slots__ = ("_models", "_notes", "_readmit", "_said", "_scope", "_tools")

    def __init__(self, scope: RunScope) -> None:
        self._scope = scope
        self._models = ModelDoor(scope)
        self._tools: ToolDoor | None = None  # most runs call no tool
        self._said: list[tuple[int, Sequence[ToolCall], Sequence[ToolResult]]] = []
        self._readmit: Callable[[], list[Reason]] | None = None
        self._notes = scope.log.state.notes  # a resumed executor is about to make these again

    @property
    def stopped(self) -> Reason | None:
        """Why the run has stopped, if it has."""
        return self._scope.latch.reason

    @property
    def truncated(self) -> bool:
        """Whether a reply in this attempt was cut off. If so, make no more calls and return."""
        return self._models.truncated

    @property
    def has_dollar_limit(self) -> bool:
        """Whether a `cost_usd` or a budget applies, so that each call's cost needs a bound."""
        return bool(self._scope.meter.limits)

    @property
    def tools(self) -> list[Tool]:
        """The tools that a model may be shown now."""
        terms, effects_off = self._scope.terms, self._scope.effects_off
        return [t for t in terms.offered.values() if not (effects_off and terms.has_effects(t))]

    def tool_schemas(self, plain_names: bool = False) -> list[dict[str, Any]]:
        """Return `tools` as dicts of `name`, `description` and `input_schema`, for a model.

        With `plain_names`, each name is its `plain_name`. `call_tools` takes either form.
        """
        return self._offers(plain_names).private()

    def call_model(
        self, request: ModelRequest, send: Callable[[CallSettings], ModelResponse]
    ) -> ModelResponse:
        """Make one model call: reserve the most that it could cost, send it, and book its cost.

        Args:
            request: All that will be sent, from which the input's size is bounded.
            send: Makes the request with the settings that it is given. It must not retry: if it
                raises a transient `ExecutorError`, the gate does.

        Returns:
            The reply. In a resumed run it may come from the record, without calling `send`.

        Raises:
            RunStopped: A limit is reached, the call failed for good, or the run has stopped.
        """
        return drive(self._call_model(request, Callee(send, None)))

    async def acall_model(
        self, request: ModelRequest, send: Callable[[CallSettings], Awaitable[ModelResponse]]
    ) -> ModelResponse:
        """The async form of `call_model`."""
        return await self._scope.services.adrive(self._call_model(request, Callee(None, send)))

    def open_call(
        self, request: ModelRequest, *, max_tokens: int | None, max_retries: int | None
    ) -> OpenCall:
        """Reserve for a model call that the caller sends itself, with the model's own settings.

        Args:
            request: All that will be sent.
            max_tokens: The model's own output cap, or `None` if it is unknown.
            max_retries: How often its client retries, or `None` if that is unknown.

        Returns:
            An `OpenCall`. Send the request, and give the reply or the error to its `close`.

        Raises:
            RunStopped: As for `call_model`, or either setting is unknown or too high.
        """
        return drive(self._open_call(request, OwnSettings(max_tokens, max_retries)))

    async def aopen_call(
        self, request: ModelRequest, *, max_tokens: int | None, max_retries: int | None
    ) -> OpenCall:
        """The async form of `open_call`."""
        own = OwnSettings(max_tokens, max_retries)
        return await self._scope.services.adrive(self._open_call(request, own))

    def call_tools(self, calls: Sequence[ToolCall]) -> list[ToolResult]:
        """Decide the tool calls of one model reply, and run those that are allowed.

        Returns:
            A result for each call, in order, to give to the model. A denial is an error result.

        Raises:
            RunStopped: The run must wait for a person, or has stopped.
        """
        return drive(self._inside(self._call_tools(calls)))

    async def acall_tools(self, calls: Sequence[ToolCall]) -> list[ToolResult]:
        """The async form of `call_tools`."""
        return await self._scope.services.adrive(self._inside(self._call_tools(calls)))

    def call_tool(self, call: ToolCall) -> ToolResult:
        """Decide one tool call and run it if it is allowed, as `call_tools` does."""
        return self.call_tools([call])[0]

    async def acall_tool(self, call: ToolCall) -> ToolResult:
        """The async form of `call_tool`."""
        return (await self.acall_tools([call]))[0]

    def open_tool_call(self, call: ToolCall) -> OpenToolCall | ToolResult:
        """Decide a tool call that the framework runs itself.

        Returns:
            An `OpenToolCall` if it may run: run it, and give its value or error to `close`. A
            `ToolResult` if it must not run, because it was denied or its result is on record.

        Raises:
            RunStopped: As for `call_tools`.
        """
        return drive(self._inside(self._open_tool_call(call)))

    async def aopen_tool_call(self, call: ToolCall) -> OpenToolCall | ToolResult:
        """The async form of `open_tool_call`."""
        return await self._scope.services.adrive(self._inside(self._open_tool_call(call)))

    def attach(self, tools: Iterable[Tool]) -> None:
        """Add tools that a framework's agent is found to have after the run has begun.

        Raises `RunStopped` if the frame would not have been admitted with them.
        """
        latch, terms = self._scope.latch, self._scope.terms
        with latch.brief_lock:
            tools = list(tools)
            try:
                terms.grant_from(terms.registry.with_attached(tools))
            except ConfigError as error:
                raise latch.stop(Reason("EXECUTOR_UNSUITED", str(error))) from None
            terms.offer(tool.name for tool in tools)
            for reason in self._readmit() if self._readmit else ():
                latch.forbid(reason)

    def narrow_grant(self, names: Iterable[str]) -> frozenset[str]:
        """Withdraw every granted tool but these. Returns the names of those that stay granted."""
        with self._scope.latch.brief_lock:
            grant = self._scope.terms.grant
            for name in grant.keys() - names:
                del grant[name]
            return frozenset(grant)

    def recall(self, made: Iterable[tuple[ToolCall, str] | None]) -> None:
        """Tell of calls that were made before this run, each with its result's text.

        They count as this run's own for repeats, keys, `run.calls` and `run.sum`, and are not among
        its effects. Give the whole list each time: those that the run knows of are left out. Put
        `None` where a user's message came, since a repeat after one may be meant.
        """
        from .recall import recall

        self._scope.latch.check()
        recall(made, self._scope)

    def note(self, name: str, values: Mapping[str, Any]) -> None:
        """Record an event of the executor's own, under `name`.

        `values` go to telemetry and are never erased, so they must hold no prompt or reply.

        Raises:
            ConfigError: The values are not JSON.
            RunStopped: The run is over.
        """
        try:
            note = records.Note(name=name, values=plain_copy(dict(values)))
        except InvalidArguments as error:
            raise ConfigError(f"A note's values must be JSON. {error}") from None
        with self._scope.latch.lock:
            if self._scope.latch.closed:
                raise RunStopped("The run is over, so nothing more can be noted.")
            if self._notes:
                self._notes -= 1
            else:
                self._scope.log.append(note)

    def stop(self, reason: Reason) -> RunStopped:
        """End the run for a reason of the executor's own. Raise what this returns."""
        if CODES[reason.code].refused_at is None:
            raise ConfigError(f"Only the gate can leave a run pending with {reason.code}.")
        return self._scope.latch.stop(reason)

    def _offers(self, plain_names: bool) -> Offers:
        if not self._scope.terms.offered:
            return NO_OFFERS
        prepared = [tool.prepared for tool in self.tools]
        return Offers([each.plain_offer if plain_names else each.offer for each in prepared])

    def _call_model(self, request: ModelRequest, send: Callee) -> Steps[ModelResponse]:
        return self._models.call(copy_of_request(request), lambda given: Call(send, (given,)))

    def _open_call(self, request: ModelRequest, own: OwnSettings) -> Steps[OpenCall]:
        door = self._models.call(copy_of_request(request), Pause, own=own)
        if not isinstance((yield from up_to_pause(door)), Pause):
            words = (
                "The reply is on record, and this executor cannot be served it. Start a new run."
            )
            raise self._scope.latch.stop(Reason("REPLAY_DIVERGED", words))
        return OpenCall(door, own.max_tokens or 0, self._scope.services)

    def _inside(self, steps: Steps[T]) -> Steps[T]:
        """A framework's threads may have lost the context that makes a handler's runs nested."""
        outer = current_gate.set(self)
        try:
            return (yield from steps)
        finally:
            with suppress(ValueError):  # an abandoned coroutine is closed in another context
                current_gate.reset(outer)

    def _call_tools(self, calls: Sequence[ToolCall]) -> Steps[list[ToolResult]]:
        results: Any = yield from self._decide(calls, hand_over=False)
        self._remember(calls, results)
        return results  # type: ignore[no-any-return]

    def _open_tool_call(self, call: ToolCall) -> Steps[OpenToolCall | ToolResult]:
        [decided] = yield from self._decide([call], hand_over=True)
        if isinstance(decided, ToolResult):
            self._remember([call], [decided])
            return decided
        finish, running = (
            partial(self._finish, call, decided),
            partial(self._running, decided.number),
        )
        return OpenToolCall(finish, running, self._scope.services)

    @contextmanager
    def _running(self, number: int) -> Iterator[None]:
        outer_gate = current_gate.set(self)
        outer_call = current_call.set(CallScope(current_call.get(), self._scope, number))
        try:
            yield
        finally:
            current_call.reset(outer_call)
            current_gate.reset(outer_gate)

    def _finish(
        self, call: ToolCall, opened: HandedOver, value: Any, error: BaseException | None
    ) -> Steps[ToolResult]:
        yield from ()  # as steps, a durable journal is written off the event loop
        with self._stopping_if_the_journal_fails():
            result = opened.finish(value, error)
        self._remember([call], [result])
        return result

    def _decide(
        self, calls: Sequence[ToolCall], hand_over: bool
    ) -> Steps[list[ToolResult | HandedOver]]:
        if self.truncated and not (hand_over and self._scope.terms.observed):
            return [ToolResult(_CUT_OFF, is_error=True) for _ in calls]  # they may still look valid
        with self._stopping_if_the_journal_fails():
            return (yield from (self._tools or self._tool_door()).call_all(calls, hand_over))

    @contextmanager
    def _stopping_if_the_journal_fails(self) -> Iterator[None]:
        try:
            yield
        except RunStopped:
            raise
        except Exception as error:  # the application's faults were handled, so it is the journal's
            raise self._scope.latch.stop(journal_failed(error), repr(error)) from None

    def _remember(self, calls: Sequence[ToolCall], results: Sequence[ToolResult]) -> None:
        """A call with an id was a model's, so it is part of the conversation."""
        if calls and calls[0].id and not self.truncated:
            self._said.append((self._scope.attempt, tuple(calls), tuple(results)))

    def _tool_door(self) -> ToolDoor:
        from .tool_door import ToolDoor

        kind = ToolDoor
        if self._scope.terms.observed:
            from .observing import ObservingToolDoor

            kind = ObservingToolDoor
        with self._scope.latch.lock:
            self._tools = self._tools or kind(self._scope)
            return self._tools


def copy_of_request(request: ModelRequest) -> ModelRequest:
    """A message that is later edited in place would pass for one that was already counted."""
    messages, tools = copy_of_messages(request.messages), private_copy(request.tools)
    return ModelRequest(request.model, messages, request.system, tools)
