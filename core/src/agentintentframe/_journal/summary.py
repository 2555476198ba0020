"""What a run has done together with the runs nested in it, as its callers are shown it."""

from __future__ import annotations

import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

from .._copies import private_copy
from .._policy.decision import Decision
from . import records
from .entries import metadata_of
from .log import RunLog
from .spending import Charge, Spent, reversal_of
from .state import Activity, ApprovalState, EffectState, ToolCallState


@dataclass(slots=True)
class Effect:
    """A side effect. `result` is the tool's text.

    It is `done`; or `unknown`, until a person resolves it; or `failed`, if the tool reported an
    error that does not say whether it acted first.
    """

    id: str
    tool: str
    args: Any = field(repr=False)
    status: Literal["done", "unknown", "failed"] = "unknown"
    result: str | None = field(default=None, repr=False)


@dataclass(slots=True)
class Approval:
    """A question for a person. `tool` is `None` when it is about the whole frame."""

    id: str
    run_id: str
    tool: str | None
    args: Any = field(repr=False)
    rule_ids: list[str]
    reasons: list[str]
    facts: Any = field(repr=False)
    expires_at: float
    state: Literal["open", "approved", "rejected", "used"] = "open"
    by: str | None = None
    note: str = field(default="", repr=False)

    @property
    def expired(self) -> bool:
        """Whether its time ran out before it was answered, or before the approval was used."""
        return self.state in ("open", "approved") and time.time() > self.expires_at


def activity_of(log: RunLog) -> Iterator[tuple[RunLog, Activity]]:
    """Calls, effects and approvals in order, each with its run, nested runs' included."""
    for item in list(log.state.activity):
        if isinstance(item, records.NestedRun):
            yield from activity_of(log.children[item.nested_run_id])
        else:
            yield log, item


def spent_in(log: RunLog) -> Spent:
    if not log.children:
        return log.state.spent
    total = Spent()
    for member in log.family():
        total.add(member.state.spent)
    return total


def charges_of(log: RunLog) -> Iterator[Charge]:
    """The run's own model calls and write-offs, for the ledger."""
    for call in list(log.state.model_calls.values()):
        if call.booked is not None:
            whose = log.run_id, call.booked.model, log.heading.capability, log.start.identity
            yield Charge(*whose, 1, metadata_of(call.booked))
            if call.written_off is not None:
                yield Charge(*whose, 0, reversal_of(call.written_off))


def decisions_in(log: RunLog) -> list[Decision]:
    calls = (item for _, item in activity_of(log) if isinstance(item, ToolCallState))
    return [_decision_of(call.latest) for call in calls if call.latest is not None]


def effects_in(log: RunLog) -> list[Effect]:
    """The side effects that happened, or may have."""
    effects = (item for _, item in activity_of(log) if isinstance(item, EffectState))
    return [_effect_of(effect) for effect in effects if effect.status != "undone"]


def has_effects(log: RunLog) -> bool:
    return any(e.status != "undone" for run in log.family() for e in [*run.state.effects.values()])


def unknown_effects_in(log: RunLog) -> list[Effect]:
    effects = (item for _, item in activity_of(log) if isinstance(item, EffectState))
    return [_effect_of(effect) for effect in effects if effect.is_open]


def approvals_in(log: RunLog) -> dict[str, Approval]:
    asked = ((run, item) for run, item in activity_of(log) if isinstance(item, ApprovalState))
    return {item.question.approval: approval_of(run, item) for run, item in asked}


def open_approvals_in(log: RunLog) -> list[Approval]:
    return [a for a in approvals_in(log).values() if a.state == "open" and not a.expired]


def awaited_in(log: RunLog) -> list[Approval | Effect]:
    """The open approvals and unknown effects of a run that is not under way, nested ones' too."""
    return [*([] if log.state.has_ended else open_approvals_in(log)), *unknown_effects_in(log)]


def has_lapsed(log: RunLog) -> bool:
    """Whether the run waits only for approvals that have expired, so any runtime may end it."""
    if log.state.status != "pending" or not isinstance(stop := log.state.stop, records.Suspend):
        return False
    approvals = approvals_in(log)
    ends = [approvals[asked].expires_at for asked in stop.approvals]
    return bool(ends) and max(ends) < time.time() and not unknown_effects_in(log)


def approval_of(log: RunLog, state: ApprovalState) -> Approval:
    question, answer = state.question, state.answer
    shown = question.content
    return Approval(
        question.approval,
        log.run_id,
        question.tool,
        shown and private_copy(shown.args),
        list(question.rule_ids),
        list((shown and shown.reasons) or ()),
        shown and private_copy(shown.facts),
        question.expires_at,
        state.status,
        answer.by if answer else None,
        (answer and answer.content and answer.content.reason) or "",
    )


def _decision_of(record: records.ToolDecided) -> Decision:
    call = record.content
    return Decision(
        record.action,
        (call and call.name) or record.tool,
        list(record.rule_ids),
        list((call and call.reasons) or ()),
        # A model may hand its whole answer to a tool that it has made up.
        private_copy(call.args) if call and record.tool != "(unknown)" else None,
        record.approved_by,
    )


def _effect_of(state: EffectState) -> Effect:
    record, call = state.record, state.record.content
    effect = Effect(record.effect, record.tool, call and private_copy(call.args))
    if not state.is_open:
        effect.status = "failed" if state.status == "failed" else "done"
        effect.result = call.text if call else None
    return effect
