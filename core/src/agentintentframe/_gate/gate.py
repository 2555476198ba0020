"""The gate: the only way from an executor to a model or a tool."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from .._codes import CODES, Reason, journal_failed
from .._current import current_gate
from .._errors import ConfigError, RunStopped
from .._journal.log import RunLog, copy_of_messages, private_copy
from .._journal.spending import unanswered_calls
from .._journal.summary import Summary
from .._models.messages import (
    CallSettings,
    Message,
    ModelRequest,
    ModelResponse,
    ToolCall,
    ToolResult,
)
from .._policy.terms import Terms
from .._steps import Call, Pause, Steps, T, Twins, drive, up_to_pause
from .._tools.arguments import InvalidArguments, plain_copy
from .._tools.tool import Tool
from .deeds import Deeds
from .host import Host
from .latch import Latch
from .meter import Meter
from .model_door import ModelDoor, OwnSettings
from .offers import NO_OFFERS, Offers
from .open_call import OpenCall
from .recorded import RecordedNesting

if TYPE_CHECKING:
    from .tool_door import ToolDoor

INTERRUPTED = Reason("EXECUTOR_ERROR", "The run was interrupted.", retryable=True, resumable=False)


class Gate:
    """The only way from an executor to a model or a tool.

    One per run, at `invocation.gate`. It owns budgets, limits, retries, decisions and records.

    Each door raises `RunStopped` once the run must end or wait. The stop is latched: an executor
    that swallows it can make no further call, and its answer is discarded.
    """

    __slots__ = (
        "_children",
        "_deeds",
        "_effects_off",
        "_host",
        "_latch",
        "_log",
        "_meter",
        "_models",
        "_nested",
        "_notes",
        "_parent",
        "_readmit",
        "_resumed",
        "_terms",
        "_tools",
    )

    def __init__(
        self, log: RunLog, terms: Terms, host: Host, parent: Gate | None, resumed: bool
    ) -> None:
        calls = spent = unanswered = 0
        used = 0.0
        if resumed:
            summary, paused = Summary(log), log.last("suspend", "run_interrupted", "escalate")
            calls, spent = summary.model_calls, summary.cost_picos
            used = paused[2]["seconds"] - paused[2].get("seconds_lost", 0) if paused else 0.0
            if stopped := log.last("escalate"):
                calls -= stopped[2].get("calls_failed", 0)
            unanswered = sum(c["cost_picos"] for run in log.family() for c in unanswered_calls(run))
        self._log = log
        self._terms = terms
        self._host = host
        self._parent = parent
        self._resumed = resumed
        self._latch: Latch
        self._meter: Meter
        if terms.observed:
            from .observing import ObservingLatch, ObservingMeter

            self._latch = ObservingLatch(log)
            self._meter = meter = ObservingMeter(self._latch, terms, host, None, 0, 0)
            meter.shadow(host.account)
        else:
            outer_latch, outer_meter = (parent._latch, parent._meter) if parent else (None, None)
            self._latch = Latch(terms.deadline_seconds, used, outer_latch)
            self._meter = Meter(self._latch, terms, host, outer_meter, calls, spent)
            self._meter.unanswered = unanswered
        self._models = ModelDoor(log, terms, host, self._latch, self._meter, resumed)
        self._tools: ToolDoor | None = None  # most runs call no tool
        self._deeds: Deeds | None = None
        self._effects_off: bool = parent._effects_off if parent else False
        self._children: tuple[Gate, ...] = ()
        self._readmit: Callable[[], list[Reason]] | None = None
        self._nested = RecordedNesting(log) if resumed else None
        # Those on record, which a resumed executor is about to make again.
        self._notes = sum(entry[1] == "note" for entry in log.entries) if resumed else 0
        if parent is not None:
            with self._latch.lock:  # those that have ended need no closing
                parent._children = (*(c for c in parent._children if not c._latch.closed), self)
                self._latch.closed = parent._latch.closed

    @property
    def stopped(self) -> Reason | None:
        """Why the run has stopped, if it has."""
        return self._latch.reason

    @property
    def truncated(self) -> bool:
        """A reply of this attempt was cut off. It cannot be fulfilled, so go no further."""
        return self._models.truncated

    @property
    def has_dollar_limit(self) -> bool:
        """A `cost_usd` or a budget applies, so a call's cost must have a bound."""
        return bool(self._meter.purses)

    @property
    def tools(self) -> list[Tool]:
        """The tools that a model may be shown now."""
        granted = self._terms.offered.values()
        return [t for t in granted if not (self._effects_off and self._terms.has_effects(t))]

    def tool_schemas(self, plain_names: bool = False) -> list[dict[str, Any]]:
        """`tools` as a model is offered them. The tool door takes either form of a name."""
        return self._schemas(plain_names).private()

    def call_model(
        self, request: ModelRequest, send: Callable[[CallSettings], ModelResponse]
    ) -> ModelResponse:
        """Reserve the worst case, call `send`, and settle. `send` must not retry by itself."""
        return drive(
            self._models.call(
                copy_of_request(request), lambda given: Call(Twins(send, None), (given,))
            )
        )

    async def acall_model(
        self, request: ModelRequest, send: Callable[[CallSettings], Awaitable[ModelResponse]]
    ) -> ModelResponse:
        twins = Twins(None, send)
        return await self._host.adrive(
            self._models.call(copy_of_request(request), lambda given: Call(twins, (given,)))
        )

    def open_call(
        self, request: ModelRequest, *, max_tokens: int | None, max_retries: int | None
    ) -> OpenCall:
        """Reserve for a call that the gate can neither cap nor retry, at the model's own settings.

        It stops the run if either is unknown (`None`) or too high.
        """
        return drive(self._open_call(request, OwnSettings(max_tokens, max_retries)))

    async def aopen_call(
        self, request: ModelRequest, *, max_tokens: int | None, max_retries: int | None
    ) -> OpenCall:
        return await self._host.adrive(
            self._open_call(request, OwnSettings(max_tokens, max_retries))
        )

    def call_tools(self, calls: Sequence[ToolCall]) -> list[ToolResult]:
        """Decide one reply's calls, and run those that are allowed. A denial is a result too."""
        return drive(self._inside(self._call_tools(calls, said=True)))

    async def acall_tools(self, calls: Sequence[ToolCall]) -> list[ToolResult]:
        return await self._host.adrive(self._inside(self._call_tools(calls, said=True)))

    def call_tool(self, call: ToolCall) -> ToolResult:
        return self.call_tools([call])[0]

    async def acall_tool(self, call: ToolCall) -> ToolResult:
        return (await self.acall_tools([call]))[0]

    def attach(self, tools: Iterable[Tool]) -> None:
        """Add tools that a framework's agent turns out to have. Admission judges them now."""
        with self._latch.brief_lock:
            tools = list(tools)
            try:
                self._terms.grant_from(self._terms.registry.with_attached(tools))
            except ConfigError as error:
                raise self._latch.stop(Reason("EXECUTOR_UNSUITED", str(error))) from None
            self._terms.offer(tool.name for tool in tools)
            for reason in self._readmit() if self._readmit else ():
                self._latch.forbid(reason)

    def narrow_grant(self, names: Iterable[str]) -> frozenset[str]:
        """Withdraw every granted tool but these. Returns the names of those that stay granted."""
        with self._latch.brief_lock:
            grant = self._terms.grant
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

        with self._latch.lock:
            self._latch.check()
            recall(made, self._terms, self._family_deeds(), self._log)

    def note(self, name: str, values: Mapping[str, Any]) -> None:
        """Put a step of the executor's own on record, as an event: JSON values, and no content."""
        try:
            data = {"name": name, "values": plain_copy(dict(values))}
        except InvalidArguments as error:
            raise ConfigError(f"A note's values must be JSON. {error}") from None
        with self._latch.lock:
            if self._latch.closed:
                raise RunStopped("The run is over, so nothing more can be noted.")
            if self._notes:
                self._notes -= 1
            else:
                self._log.add("note", data)

    def stop(self, reason: Reason) -> RunStopped:
        """End the run for a reason of the executor's own. Raise what this returns."""
        if CODES[reason.code].refused_at is None:
            raise ConfigError(f"Only the gate can leave a run pending with {reason.code}.")
        return self._latch.stop(reason)

    def _schemas(self, plain_names: bool) -> Offers:
        if not self._terms.offered:
            return NO_OFFERS
        return Offers([tool._plain_offer if plain_names else tool._offer for tool in self.tools])

    def _open_call(self, request: ModelRequest, own: OwnSettings) -> Steps[OpenCall]:
        door = self._models.call(copy_of_request(request), Pause, own=own)
        if not isinstance((yield from up_to_pause(door)), Pause):
            words = (
                "The reply is on record, and this executor cannot be served it. Start a new run."
            )
            raise self._latch.stop(Reason("REPLAY_DIVERGED", words))
        return OpenCall(door, own.max_tokens or 0, self._host)

    def _inside(self, steps: Steps[T]) -> Steps[T]:
        """A framework's threads may have lost the context that makes a handler's runs nested."""
        outer = current_gate.set(self)
        try:
            return (yield from steps)
        finally:
            with suppress(ValueError):  # an abandoned coroutine is closed in another context
                current_gate.reset(outer)

    def _turns(self) -> list[Message]:
        """Models' tool calls and their results. A call that a rejected attempt made in vain is left
        out, since its arguments may be that attempt's draft."""
        turns = []
        for attempt, calls, results in self._tools.said if self._tools else ():
            pairs = zip(calls, results, strict=True)
            if kept := [pair for pair in pairs if pair[1].ran or attempt == self._models.attempt]:
                # With no text: what a model says between tool calls is never checked.
                turns += ModelResponse().exchange(*zip(*kept, strict=True))
        return turns

    def _call_tools(self, calls: Sequence[ToolCall], said: bool = False) -> Steps[list[ToolResult]]:
        """`said`: a model made these calls, so they are part of the conversation."""
        door = self._tools or self._tool_door()
        if self._models.truncated:  # arguments that were cut short can still look valid
            return [ToolResult("Not run: the reply was cut off.", is_error=True) for _ in calls]
        try:
            results = yield from door.call_all(calls, self._models.attempt, self._effects_off)
        except RunStopped:
            raise
        except Exception as error:  # the application's faults were handled, so it is the journal's
            raise self._latch.stop(journal_failed(error), repr(error)) from None
        if said and calls and calls[0].id:
            door.said.append((self._models.attempt, tuple(calls), tuple(results)))
        return results

    def _recall_history(self, history: Sequence[Message]) -> None:
        from .recall import calls_in, recall

        with self._latch.lock:
            recall(calls_in(history), self._terms, self._family_deeds(), self._log)

    def _tool_door(self) -> ToolDoor:
        with self._latch.lock:
            if self._tools is None:
                from .tool_door import ToolDoor

                kind = ToolDoor
                if self._terms.observed:
                    from .observing import ObservingToolDoor

                    kind = ObservingToolDoor
                deeds = self._family_deeds()
                self._tools = kind(
                    self._log, self._terms, self._host, self._latch, deeds, self._resumed
                )
            return self._tools

    def _family_deeds(self) -> Deeds:
        if self._parent is not None:
            return self._parent._family_deeds()
        with self._latch.lock:
            if self._deeds is None:
                self._deeds = Deeds(self._log if self._resumed else None)
            return self._deeds

    def _begin_attempt(self, attempt: int, effects_off: bool) -> None:
        models = self._models
        models.attempt, models.passed, models.truncated = attempt, False, False
        self._effects_off |= effects_off

    def _effect_in_flight(self) -> bool:
        own = self._tools is not None and self._tools.handlers.busy
        return own or True in map(Gate._effect_in_flight, self._children)

    def _abandon(self) -> None:
        """Close, and stop the nested runs too: they would otherwise go on in the background."""
        self._latch.stop(INTERRUPTED)
        self._close()

    def _close(self) -> None:
        """Refuse all further calls, and account for those that are still in flight."""
        with self._latch.lock:
            self._latch.closed = True
            for child in self._children:
                child._close()
            self._models.close()
            self._meter.close()
            if self._tools is not None:
                self._tools.close()


def copy_of_request(request: ModelRequest) -> ModelRequest:
    """A message that is later edited in place would pass for one that was already counted."""
    messages, tools = copy_of_messages(request.messages), private_copy(request.tools)
    return ModelRequest(request.model, messages, request.system, tools)
