"""The gate as the runtime sees it: what opens an attempt, and what closes the run."""

from __future__ import annotations

import threading
from collections.abc import Awaitable, Callable, Iterator, Sequence
from typing import Any

from .._codes import Reason
from .._current import current_gate
from .._errors import ToolDenied
from .._journal import contents, records
from .._journal.account import Account
from .._journal.log import RunLog
from .._journal.summary import spent_in
from .._models.messages import (
    CallSettings,
    Message,
    ModelRequest,
    ModelResponse,
    ModelSpec,
    ToolCall,
    ToolResult,
)
from .._models.prices import Price
from .._policy.terms import Terms
from .._steps import Call, Pause, Steps, T
from .._tools.tool import Tool
from .effects import unknown_effect
from .gate import Gate
from .latch import Latch
from .meter import Meter
from .offers import Offers
from .open_call import OpenToolCall
from .recorded import RecordedNesting, await_replay
from .scope import RunScope
from .services import Services

INTERRUPTED = Reason("EXECUTOR_ERROR", "The run was interrupted.", retryable=True, resumable=False)


class RunGate(Gate):
    """The gate of one pass of a run.

    Args:
        parent: The gate of the run that this one is nested in. Its limits and its stop apply too.
        is_resumed: Whether the log has an earlier pass, whose calls are then served, not made.

    Attributes:
        latch: The run's stop and its clock.
    """

    __slots__ = (
        "_children",
        "_nested",
        "is_resumed",
        "latch",
        "log",
        "parent",
        "services",
        "terms",
    )

    def __init__(
        self,
        log: RunLog,
        terms: Terms,
        services: Services,
        parent: RunGate | None,
        is_resumed: bool,
    ) -> None:
        self.log, self.terms, self.services = log, terms, services
        self.parent, self.is_resumed = parent, is_resumed
        outer = parent._scope if parent else None
        self.latch, meter = _limits_of(log, terms, services, outer, is_resumed)
        effects_off = outer is not None and outer.effects_off
        super().__init__(
            RunScope(log, terms, services, self.latch, meter, outer, is_resumed, effects_off)
        )
        self._children: tuple[RunGate, ...] = ()
        self._nested = RecordedNesting(log.state) if is_resumed else None
        if parent is not None:
            with self.latch.lock:  # those that have ended need no closing
                parent._children = (*(c for c in parent._children if not c.latch.closed), self)
                self.latch.closed = parent.latch.closed

    # Before any spend

    def price_of(self, model: ModelSpec) -> Price | None:
        return self._models.price_of(model)

    def objection_to(self, model: ModelSpec) -> Reason | None:
        """Why a call to this model could not be kept within the dollar limits."""
        return self._models.objection_to(model)

    def picodollars_left(self) -> int | None:
        """What the tightest dollar limit has left, or `None` if there is no limit."""
        limits = self._scope.meter.limits
        return min((max(0, each.limit - each.account.spent) for each in limits), default=None)

    # An attempt

    @property
    def attempt(self) -> int:
        return self._scope.attempt

    def begin_attempt(
        self, attempt: int, effects_off: bool, readmit: Callable[[], list[Reason]]
    ) -> None:
        """`readmit` judges the frame again when tools are attached. A second call does nothing."""
        if self._readmit is None:
            self._scope.attempt, self._readmit = attempt, readmit
            self._scope.effects_off |= effects_off
            self._models.was_metered = self._models.truncated = False

    def end_attempt(self) -> None:
        """An effect that is still running stops the run, since nobody can vouch for it."""
        self._readmit = None  # or the run and its gate would keep each other alive
        if self._has_effect_in_flight():
            self.latch.stop(unknown_effect("a tool"))

    @property
    def was_metered(self) -> bool:
        """Whether the gate has accounted for this attempt's work, so that no more is charged."""
        return self._models.was_metered

    def mark_metered(self) -> None:
        self._models.was_metered = True

    def mark_truncated(self) -> None:
        self._models.truncated = True

    def require_room(self) -> None:
        """Stop the run now if its first model call would be refused."""
        self._models.require_room()

    def book_unseen(self, request: ModelRequest, response: ModelResponse) -> None:
        """Charge for an answer that never passed the gate."""
        self._models.book_unseen(request, response)

    def recall_history(self, history: Sequence[Message]) -> None:
        """`recall`, for the calls that a conversation shows as made."""
        from .recall import calls_in, recall

        recall(calls_in(history), self._scope)

    def turns(self) -> list[Message]:
        """Models' tool calls and their results. A call that a rejected attempt made in vain is left
        out, since its arguments may be that attempt's draft."""
        turns = []
        for attempt, calls, results in self._said:
            pairs = zip(calls, results, strict=True)
            if kept := [pair for pair in pairs if pair[1].ran or attempt == self.attempt]:
                # With no text: what a model says between tool calls is never checked.
                turns += ModelResponse().exchange(*zip(*kept, strict=True))
        return turns

    # The doors as steps, for the core's own code, which is written once for sync and async

    def adrive(self, steps: Steps[T]) -> Awaitable[T]:
        return self.services.adrive(steps)

    def offers(self, plain_names: bool) -> Offers:
        return self._offers(plain_names)

    def model_steps(
        self,
        request: ModelRequest,
        step_for: Callable[[CallSettings], Call | Pause],
        read: Callable[[Any], ModelResponse] | None = None,
    ) -> Steps[ModelResponse]:
        """`step_for` makes the step that sends, and `read` turns its result into a response."""
        return self._models.call(request, step_for, read)

    def tool_steps(self, calls: Sequence[ToolCall]) -> Steps[list[ToolResult]]:
        return self._call_tools(calls)

    def open_tool_steps(self, call: ToolCall) -> Steps[OpenToolCall | ToolResult]:
        return self._open_tool_call(call)

    def call_from_code(self, tool: Tool, args: dict[str, Any]) -> Steps[ToolResult]:
        """Raises `ToolDenied` if the run knows another tool by this one's name."""
        known = self.terms.registry.called(tool.name)
        if known is not None and known.handler != tool.handler:  # such as another tenant's
            raise ToolDenied(
                f"This run's runtime has a different tool named {known.name!r}. Call that one."
            )
        return (yield from self._call_tools([ToolCall(tool.name, args)]))[0]

    # Nested runs

    def lineage(self) -> Iterator[RunGate]:
        """This gate, and then those of the runs around it."""
        gate: RunGate | None = self
        while gate is not None:
            yield gate
            gate = gate.parent

    def recorded_nested_run(self, origin: contents.Origin) -> Steps[str | None]:
        """The id of the run that an earlier pass started here for the same work, if it did."""
        if (recorded := self._nested) is not None:
            with self.latch.lock:
                if (run_id := recorded.take(origin)) is not None:
                    return run_id
            what = "started another nested frame than the one"
            yield from await_replay(self.latch, lambda: recorded.all_met(origin.place), what)
        return None

    def accounts(self) -> list[Account]:
        """Those of the dollar limits, for a process that is about to fork."""
        return [limit.account for limit in self._scope.meter.limits]

    def renew_locks(self) -> None:
        """In a forked child, where another thread may have held the old ones."""
        lock, brief_lock = threading.RLock(), threading.RLock()
        for gate in self.lineage():
            gate.latch.lock, gate.latch.brief_lock = lock, brief_lock
            gate.log.lock = threading.RLock()

    # The end

    @property
    def awaited(self) -> list[str]:
        """The ids of the approvals that this pass has stopped for, nested runs' included."""
        return self._scope.family.awaited

    def has_unknown_effect(self) -> bool:
        """Whether this run, or any in its family, has given up on an effect."""
        *_, outermost = self.lineage()
        effects = (e for log in outermost.log.family() for e in list(log.state.effects.values()))
        return any(effect.status == "unknown" for effect in effects)

    def abandon(self) -> None:
        """Close, and stop the nested runs too: they would otherwise go on in the background."""
        self.latch.stop(INTERRUPTED)
        self.close()

    def close(self) -> None:
        """Refuse all further calls, and account for those that are still in flight."""
        with self.latch.lock:
            self.latch.closed = True
            for child in self._children:
                child.close()
            self._models.close()
            self._scope.meter.close()
            if self._tools is not None:
                self._tools.close()

    def _has_effect_in_flight(self) -> bool:
        own = self._tools is not None and self._tools.handlers.busy
        return own or True in map(RunGate._has_effect_in_flight, self._children)


def enclosing_gate() -> RunGate | None:
    """The gate of the run that the present code is part of."""
    return current_gate.get()  # type: ignore[no-any-return]


def open_gate_of(log: RunLog) -> RunGate | None:
    """That run's gate, if the present code is part of it, or of one that is nested in it."""
    inside = enclosing_gate()
    around = inside.lineage() if inside else ()
    return next((gate for gate in around if gate.log is log and not gate.latch.closed), None)


def _limits_of(
    log: RunLog, terms: Terms, services: Services, outer: RunScope | None, is_resumed: bool
) -> tuple[Latch, Meter]:
    """The clock and the meter. A resumed run begins with what its earlier passes have used."""
    if terms.observed:
        from .observing import ObservingLatch, ObservingMeter

        return (observing := ObservingLatch(log)), ObservingMeter(observing, terms, services)
    stop = log.state.stop
    used = stop.seconds if stop else 0.0
    if isinstance(stop, records.Escalate):
        used -= stop.seconds_lost
    latch = Latch(terms.deadline_seconds, used, outer.latch if outer else None)
    if not is_resumed:
        return latch, Meter(latch, terms, services, outer.meter if outer else None)
    spent = spent_in(log)
    calls = spent.model_calls - log.state.calls_failed
    meter = Meter(latch, terms, services, outer.meter if outer else None, calls, spent.cost_picos)
    meter.unanswered = sum(c.cost_picos for run in log.family() for c in run.state.unanswered_calls)
    return latch, meter
