"""How a run ends, or waits. Every outcome is derived from the run's record."""

from __future__ import annotations

import json
from dataclasses import dataclass, field, fields, replace
from typing import Any, ClassVar, Literal

from pydantic_core import to_json

from .._checks.assessment import SelfAssessment
from .._checks.validator import ValidationReport
from .._codes import Reason, RefusedAt
from .._copies import copy_of_messages, private_copy
from .._errors import RunStateError
from .._frames.frame import RequestFrame
from .._models.messages import Message
from .._models.prices import to_usd
from .._policy.decision import Decision
from . import records
from .log import RunLog
from .summary import Approval, Effect, decisions_in, effects_in, open_approvals_in, spent_in


@dataclass(slots=True)
class Usage:
    """What a run spent, nested runs and failed tries included.

    `estimated_usd` is the part of `cost_usd` that no provider's usage figures stand behind.
    """

    attempts: int
    model_calls: int
    input_tokens: int
    output_tokens: int
    cost_usd: float
    estimated: bool
    estimated_usd: float = 0.0


@dataclass(slots=True, eq=False, repr=False)
class _Outcome:
    """What every outcome has. There is one decision for each tool call.

    `would_block` is `None` unless the run was only observed. Then nothing was enforced or checked,
    and it has the codes that enforce mode would have met.
    """

    run_id: str
    trace_id: str
    usage: Usage
    decisions: list[Decision]
    effects: list[Effect]
    would_block: list[str] | None

    status: ClassVar[str]

    def to_dict(self) -> dict[str, Any]:
        """Plain JSON data. The history is left out, since it holds the source material."""
        names = ["status", "fulfilled", "refused_at", "codes", *(f.name for f in fields(self))]
        left_out = ("history", "would_block") if self.would_block is None else ("history",)
        return {name: _as_json(getattr(self, name)) for name in names if name not in left_out}


@dataclass(slots=True)
class ResultFrame(_Outcome):
    """An answer that passed every criterion. `data` is its parsed value, if it is JSON.

    Pass `history` to the next run to go on with the conversation. It holds no rejected draft.
    """

    answer: str
    data: Any
    assessment: SelfAssessment
    history: list[Message] = field(repr=False)

    status: ClassVar[str] = "fulfilled"
    fulfilled: ClassVar[Literal[True]] = True
    refused_at: ClassVar[None] = None

    @property
    def codes(self) -> list[str]:
        """An empty list, so that every kind of outcome has `codes`."""
        return []


@dataclass(slots=True)
class RefusalFrame(_Outcome):
    """The outcome of a run that gave no answer.

    Attributes:
        message: Why, with the figures.
        retryable: Whether a new run may help and is safe, which it never is after a side effect.
        resumable: Whether a passing fault stopped the run, so that `resume` goes on with it.
        budget: The name of the shared budget that ran out, if one did.
    """

    refused_at: RefusedAt
    codes: list[str]
    message: str
    retryable: bool
    reasons: list[Reason] = field(repr=False)
    resumable: bool = False
    budget: str | None = None

    status: ClassVar[str] = "refused"
    fulfilled: ClassVar[Literal[False]] = False


@dataclass(slots=True)
class PendingFrame(_Outcome):
    """A run that waits for a person: answer its `approvals`, or resolve its unknown `effects`."""

    codes: list[str]
    message: str
    approvals: list[Approval]

    status: ClassVar[str] = "pending"
    fulfilled: ClassVar[Literal[False]] = False
    refused_at: ClassVar[None] = None


Outcome = ResultFrame | RefusalFrame | PendingFrame


@dataclass(slots=True)
class ExecutionState:
    """What `FrameRuntime.run` returns: the outcome, with the prompt and drafts behind it.

    It is for debugging. Unlike an outcome, it holds rejected drafts and error text. `prompt` and
    `report` are the last attempt's, and `context` is each artifact's text, by id.
    """

    outcome: Outcome
    frame: RequestFrame = field(repr=False)
    attempts: int
    prompt: str | None = field(repr=False)
    report: ValidationReport | None = field(repr=False)
    context: dict[str, str] = field(repr=False)
    drafts: list[str] = field(repr=False)
    error: str | None = field(repr=False)


def _as_json(value: Any) -> Any:
    """Facts may be any object, and rejected arguments may be no JSON at all."""
    if isinstance(value, list):
        return [_as_json(inner) for inner in value]
    if isinstance(value, Decision | Approval):
        return {member.name: _as_json(getattr(value, member.name)) for member in fields(value)}
    try:
        return json.loads(to_json(value, fallback=str, inf_nan_mode="strings", bytes_mode="base64"))
    except ValueError:
        return ascii(value)


def outcome_of(log: RunLog) -> Outcome:
    """The outcome of a run that has one. Raises `RunStateError` if its answer was erased."""
    ending, spent = log.state.ending, spent_in(log)
    assert ending is not None
    usage = Usage(
        ending.attempts,
        spent.model_calls,
        spent.input_tokens,
        spent.output_tokens,
        to_usd(spent.cost_picos),
        spent.estimated,
        to_usd(spent.estimated_picos),
    )
    decisions, effects = (decisions_in(log), effects_in(log)) if log.state.activity else ([], [])
    blocks = None if ending.would_block is None else list(ending.would_block)
    common = (log.heading.run_id, log.heading.trace_id, usage, decisions, effects, blocks)
    if not isinstance(ending, records.Unfulfilled):
        if (given := log.state.answer) is None:
            raise RunStateError(f"The run {log.run_id!r} was fulfilled, but its answer was erased.")
        data, history = private_copy(given.data), copy_of_messages(given.history)
        return ResultFrame(*common, given.answer, data, given.assessment, history)
    codes, message = list(ending.codes), " ".join(reason.message for reason in ending.reasons)
    if isinstance(ending, records.Suspend):
        awaited = {approval.id: approval for approval in open_approvals_in(log)}
        approvals = [awaited[asked] for asked in ending.approvals if asked in awaited]
        return PendingFrame(*common, codes, message, approvals)
    assert ending.refused_at is not None
    resumable, may_help = log.state.is_resumable, all(r.retryable for r in ending.reasons)
    reasons = [
        replace(reason, retryable=bool(reason.retryable) and not effects, resumable=resumable)
        for reason in ending.reasons
    ]
    message += _advice(may_help, resumable, bool(effects))
    shortfall = ending.shortfall if isinstance(ending, records.Escalate) else None
    verdict = may_help and not effects, reasons, resumable, shortfall and shortfall["budget"]
    return RefusalFrame(*common, ending.refused_at, codes, message, *verdict)


def _advice(may_help: bool, resumable: bool, has_effects: bool) -> str:
    if has_effects:
        way = "Resume this run when the fault is over" if resumable else "See its effects"
        return f" {way}: a new run could repeat what it has already done."
    return " Trying again may help." if may_help else " Trying again unchanged will not help."


def state_of(log: RunLog) -> ExecutionState:
    outcome, state = outcome_of(log), log.state
    if state.request is None:
        raise RunStateError(f"The content of the run {log.run_id!r} was erased.")
    errors = (getattr(record.content, "error", None) for record in reversed(log.records))
    prompt = state.prompts[max(state.prompts)].content if state.prompts else None
    drafts = [judged.content for judged in state.validations if judged.content]
    return ExecutionState(
        outcome,
        state.request.frame,
        outcome.usage.attempts,
        prompt.prompt if prompt else None,
        drafts[-1].report if drafts else None,
        dict(state.artifacts.artifacts) if state.artifacts else {},
        [each.draft for each in drafts],
        next(filter(None, errors), None),
    )
