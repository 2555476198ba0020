"""A run's state, folded from its records one at a time.

`RunState.apply` is the only reader of the order of records. The gate, a resumed run, outcomes,
replay and every view read its result, so they cannot disagree about where a run stands.

A state covers one run. `summary.py` adds up a run and those nested in it.

Threads add records without a common lock. So `apply` only assigns and appends, and a reader takes
a `list` of a collection before it loops over it.
"""

from __future__ import annotations

import time
from dataclasses import dataclass
from typing import Any, Literal

from .._models.completion import Completion
from .._policy.policy import OrgPolicy
from . import contents
from . import records as r
from .spending import Spent

STATUSES = ("queued", "running", "interrupted", "pending", "fulfilled", "refused", "observed")
UNFINISHED = ("queued", "running", "interrupted")  # with no outcome yet
ENDED = ("fulfilled", "refused", "observed")


@dataclass(slots=True, eq=False)
class ModelCallState:
    """One try at a model call. It is in flight until it is `booked`.

    `is_answer` marks the reply of an executor that counts as one call, once it has been accepted.
    """

    reserved: r.ModelReserved | None
    booked: r.ModelCall | None = None
    written_off: r.ChargeWrittenOff | None = None
    is_answer: bool = False


@dataclass(slots=True, eq=False)
class ToolCallState:
    """One tool call, with its `latest` decision, which is `None` while it is only deferred.

    `told` is the first result that the model was given, whatever came later. `outcome` is the
    last word on whether it ran.
    """

    first: r.ToolDecided | r.ToolDeferred
    latest: r.ToolDecided | None = None
    told: contents.Call | None = None
    has_run: bool = False
    outcome: r.ToolReturned | r.EffectSettled | None = None


@dataclass(slots=True, eq=False)
class EffectState:
    """A side effect. It is `running`, then `unknown` or one of the settled statuses.

    One that is `undone` may be tried again under the same id, which `tries` counts.
    """

    record: r.EffectStarted | r.EffectSettled
    status: Literal["running", "unknown", "done", "failed", "undone"] = "running"
    tries: int = 1

    @property
    def is_open(self) -> bool:
        """Whether it is still running, or its result is unknown."""
        return self.status in ("running", "unknown")


@dataclass(slots=True, eq=False)
class ApprovalState:
    """A question for a person. It is `used` once the call or the frame has gone ahead on it."""

    question: r.ApprovalRequested
    answer: r.ApprovalAnswered | None = None
    status: Literal["open", "approved", "rejected", "used"] = "open"

    @property
    def has_expired(self) -> bool:
        """Whether its time ran out before it was answered, or before the approval was used."""
        return self.status in ("open", "approved") and time.time() > self.question.expires_at


Activity = ToolCallState | EffectState | ApprovalState | r.NestedRun | r.CallsRecalled


class RunState:
    """Where one run stands after the records that it has been given."""

    def __init__(self) -> None:
        self.start: r.RunStarted | None = None
        self.status = "running"
        self.codes: tuple[str, ...] = ()
        self.updated_at = 0.0
        self.pass_began_at = 0.0
        self.policy: OrgPolicy | None = None  # that of the latest pass
        self.budget: r.BudgetLimit | None = None

        self.stages: list[r.Stage] = []
        self.admission: r.Admit | None = None
        self.tools: dict[str, r.ToolTraits] = {}
        self.context: r.ResolveContext | None = None
        self.prompts: dict[int, r.BuildPrompt] = {}  # by attempt
        self.validations: list[r.Validate] = []
        self.stop: r.Ending | r.Halt | None = None  # how the latest pass that is over ended
        self.ending: r.Ending | None = None  # the latest that gave an outcome
        self.calls_failed = 0  # model calls that a passing fault has given back

        self.spent = Spent()
        self.model_calls: dict[int, ModelCallState] = {}
        self.last_model_call = 0  # the highest number given, even to one that never left
        self.tool_calls: dict[int, ToolCallState] = {}
        self.effects: dict[str, EffectState] = {}
        self.approvals: dict[str, ApprovalState] = {}
        self.activity: list[Activity] = []  # in the order in which each began
        self.notes = 0
        self.would_block: list[r.WouldBlock] = []
        self._last_reply: ModelCallState | None = None

    def apply(self, record: r.Record) -> None:
        """Take in the next record. One that makes no sense is left for a replay to point out."""
        self.updated_at = record.at
        if isinstance(record, r.Stage):
            self.stages.append(record)
        if (fold := _FOLDS.get(type(record))) is not None:
            fold(self, record)

    @property
    def request(self) -> contents.Request | None:
        """What the run was asked. It is `None` before the first record, and after erasure."""
        return self.start.content if self.start else None

    @property
    def artifacts(self) -> contents.Artifacts | None:
        """The documents that the run fetched. It is `None` before that, and after erasure."""
        return self.context.content if self.context else None

    @property
    def answer(self) -> contents.Answer | None:
        """The answer that passed, or `None` if there is none or it was erased."""
        return self.ending.content if isinstance(self.ending, r.Handoff) else None

    @property
    def is_erased(self) -> bool:
        """Whether the run's content was erased."""
        return self.start is not None and self.start.content is None

    @property
    def is_observed(self) -> bool:
        """Whether the run began in observe mode."""
        return self.start is not None and self.start.mode == "observe"

    @property
    def has_ended(self) -> bool:
        """Whether the run is fulfilled, refused or observed."""
        return self.status in ENDED

    @property
    def is_resumable(self) -> bool:
        """Whether the last step was a refusal for a passing fault, which the run can go on from."""
        stop = self.stop
        if self.status == "running" or self.is_erased or not isinstance(stop, r.Escalate):
            return False
        return stop.resumable or self.codes == ("JOURNAL_ERROR",)

    @property
    def is_final(self) -> bool:
        """Whether the run has ended in a way that nothing can change."""
        return self.has_ended and not self.is_resumable

    @property
    def was_cancelled(self) -> bool:
        """Whether the run was ended by a cancellation."""
        return "CANCELLED" in self.codes

    @property
    def booked_calls(self) -> list[r.ModelCall]:
        """The model calls whose cost is on record."""
        return [call.booked for call in list(self.model_calls.values()) if call.booked]

    @property
    def unanswered_calls(self) -> list[r.ModelCall]:
        """The calls that got no reply and still stand at their reservation.

        One that was lost in a crash is left out: its budget may have been charged its real cost.
        """
        standing = (c.booked for c in list(self.model_calls.values()) if not c.written_off)
        return [c for c in standing if c and c.cost_picos and c.failure not in (None, "LOST")]

    def _started(self, record: r.RunStarted) -> None:
        self.start, self.budget = record, record.budget
        self._resumed(record)

    def _resumed(self, record: r.RunStarted | r.RunResumed) -> None:
        self.status, self.codes, self.pass_began_at = "running", (), record.at
        if record.content is not None:
            self.policy = record.content.policy

    def _stopped(self, record: r.Ending | r.Halt) -> None:
        self.stop = record
        self.status, self.codes = standing_after(record)
        if isinstance(record, r.Ending):
            self.ending = record
        if isinstance(record, r.Escalate):
            self.calls_failed = record.calls_failed

    def _budget_changed(self, record: r.BudgetChanged) -> None:
        self.budget = record.budget

    def _admitted(self, record: r.Admit) -> None:
        self.admission = self.admission or record
        self._tools_changed(record)

    def _tools_changed(self, record: r.Admit | r.ToolsChanged) -> None:
        if record.tools:
            self.tools = self.tools | record.tools

    def _resolved(self, record: r.ResolveContext) -> None:
        self.context = record

    def _prompted(self, record: r.BuildPrompt) -> None:
        self.prompts[record.attempt] = record

    def _invoked(self, record: r.Invoke) -> None:
        # A whole executor's answer stands only if it swallowed no stop to give it.
        if record.signal == "answered" and self._last_reply is not None:
            self._last_reply.is_answer, self._last_reply = True, None

    def _validated(self, record: r.Validate) -> None:
        self.validations.append(record)

    def _reserved(self, record: r.ModelReserved) -> None:
        self.model_calls[record.call] = ModelCallState(record)
        self.last_model_call = max(self.last_model_call, record.call)

    def _unsent(self, record: r.ModelUnsent) -> None:
        self.model_calls.pop(record.call, None)

    def _booked(self, record: r.ModelCall) -> None:
        call = self.model_calls.setdefault(record.call, ModelCallState(None))
        call.booked = record
        self.spent.add_call(record)
        reply = record.content.response if record.content else None
        if reply is not None and isinstance(reply.native, Completion):
            self._last_reply = call

    def _written_off(self, record: r.ChargeWrittenOff) -> None:
        if call := self.model_calls.get(record.call):
            call.written_off = record
        self.spent.write_off(record)

    def _decided(self, record: r.ToolDecided | r.ToolDeferred) -> None:
        if (call := self.tool_calls.get(record.call)) is None:
            call = self.tool_calls[record.call] = ToolCallState(record)
            self.activity.append(call)
        if isinstance(record, r.ToolDecided):
            call.latest = record
            if record.content is not None and record.content.text is not None:
                call.told = call.told or record.content
            if record.approved_by and record.action == "allow":
                self._approval_used(record)

    def _returned(self, record: r.ToolReturned | r.EffectSettled) -> None:
        if call := self.tool_calls.get(record.call or 0):
            call.outcome, content = record, record.content
            if call.told is None and content is not None and content.text is not None:
                call.told, call.has_run = content, True

    def _effect_started(self, record: r.EffectStarted) -> None:
        if (effect := self.effects.get(record.effect)) is None:
            effect = self.effects[record.effect] = EffectState(record)
            self.activity.append(effect)
        else:
            effect.record, effect.status, effect.tries = record, "running", effect.tries + 1

    def _effect_unknown(self, record: r.EffectUnknown) -> None:
        if effect := self.effects.get(record.effect):
            effect.status = "unknown"

    def _effect_settled(self, record: r.EffectSettled) -> None:
        if (effect := self.effects.get(record.effect)) is None:  # observed, or a late second one
            effect = self.effects[record.effect] = EffectState(record)
            self.activity.append(effect)
        effect.record = record
        effect.status = "failed" if record.failed else "done" if record.happened else "undone"
        self._returned(record)

    def _asked(self, record: r.ApprovalRequested) -> None:
        approval = self.approvals[record.approval] = ApprovalState(record)
        self.activity.append(approval)

    def _answered(self, record: r.ApprovalAnswered) -> None:
        if approval := self.approvals.get(record.approval):
            approval.answer, approval.status = record, "approved" if record.approved else "rejected"

    def _approval_used(self, record: r.ReviewUsed | r.ToolDecided) -> None:
        if approval := self.approvals.get(record.approval or ""):
            approval.status = "used"

    def _listed(self, record: r.NestedRun | r.CallsRecalled) -> None:
        self.activity.append(record)

    def _noted(self, record: r.Note) -> None:
        self.notes += 1

    def _let_through(self, record: r.WouldBlock) -> None:
        self.would_block.append(record)


def standing_after(stop: r.Ending | r.Halt) -> tuple[str, tuple[str, ...]]:
    """The status and the codes with which a run is listed once a pass has ended so."""
    if isinstance(stop, r.Halt):
        return "queued" if isinstance(stop, r.RunQueued) else "interrupted", ()
    codes = tuple(stop.codes) if isinstance(stop, r.Unfulfilled) else ()
    if stop.would_block is not None:
        return "observed", (*codes, *stop.would_block)
    if isinstance(stop, r.Handoff):
        return "fulfilled", codes
    # A passing fault leaves a run unfinished if it has had an effect, or may have.
    if (isinstance(stop, r.Escalate) and stop.unfinished) or codes == ("JOURNAL_ERROR",):
        return "interrupted", codes
    return "pending" if isinstance(stop, r.Suspend) else "refused", codes


_FOLDS: dict[type[r.Record], Any] = {
    r.RunStarted: RunState._started,
    r.RunResumed: RunState._resumed,
    r.RunInterrupted: RunState._stopped,
    r.RunQueued: RunState._stopped,
    r.Handoff: RunState._stopped,
    r.Refuse: RunState._stopped,
    r.Escalate: RunState._stopped,
    r.Suspend: RunState._stopped,
    r.BudgetChanged: RunState._budget_changed,
    r.Admit: RunState._admitted,
    r.ToolsChanged: RunState._tools_changed,
    r.ResolveContext: RunState._resolved,
    r.BuildPrompt: RunState._prompted,
    r.Invoke: RunState._invoked,
    r.Validate: RunState._validated,
    r.ModelReserved: RunState._reserved,
    r.ModelUnsent: RunState._unsent,
    r.ModelCall: RunState._booked,
    r.ChargeWrittenOff: RunState._written_off,
    r.ToolDecided: RunState._decided,
    r.ToolDeferred: RunState._decided,
    r.ToolReturned: RunState._returned,
    r.EffectStarted: RunState._effect_started,
    r.EffectUnknown: RunState._effect_unknown,
    r.EffectSettled: RunState._effect_settled,
    r.ApprovalRequested: RunState._asked,
    r.ApprovalAnswered: RunState._answered,
    r.ReviewUsed: RunState._approval_used,
    r.NestedRun: RunState._listed,
    r.CallsRecalled: RunState._listed,
    r.Note: RunState._noted,
    r.WouldBlock: RunState._let_through,
}
