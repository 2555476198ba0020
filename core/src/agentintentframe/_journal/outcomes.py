"""How a run ends, or waits. Every outcome is derived from the run's record."""

from __future__ import annotations

import json
from dataclasses import dataclass, field, fields, replace
from typing import Any, ClassVar, Literal

from pydantic_core import to_json

from .._checks.assessment import SelfAssessment
from .._checks.validator import ValidationReport
from .._codes import Reason, RefusedAt
from .._errors import RunStateError
from .._frames.frame import RequestFrame
from .._models.messages import Message
from .._models.prices import to_usd
from .._policy.decision import Decision
from .log import RunLog, copy_of_messages, private_copy
from .status import is_resumable
from .summary import Approval, Effect, Summary

ENDINGS = ("handoff", "refuse", "escalate")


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
        return []


@dataclass(slots=True)
class RefusalFrame(_Outcome):
    """No answer. `message` says why, with the figures.

    `retryable` says that a new run may help and is safe, which it never is after an effect.
    `resumable` says that a passing fault stopped this run, and that `resume` goes on with it.
    """

    refused_at: RefusedAt
    codes: list[str]
    message: str
    retryable: bool
    reasons: list[Reason] = field(repr=False)
    resumable: bool = False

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
    """A run's insides, for debugging. Unlike an outcome, it holds rejected drafts and error text.

    `prompt` and `report` are the last attempt's; `context` is each artifact's text, by id.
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
    entry = log.last("suspend", *ENDINGS)
    assert entry is not None
    _, kind, data, content = entry
    summary = Summary(log)
    usage = Usage(
        data["attempts"],
        summary.model_calls,
        summary.input_tokens,
        summary.output_tokens,
        to_usd(summary.cost_picos),
        summary.estimated,
        to_usd(summary.estimated_picos),
    )
    decisions, effects = list(summary.decisions.values()), list(summary.effects.values())
    blocks = list(data["would_block"]) if "would_block" in data else None
    common = (log.heading.run_id, log.heading.trace_id, usage, decisions, effects, blocks)
    if kind == "handoff":
        if content is None:
            raise RunStateError(f"The run {log.run_id!r} was fulfilled, but its answer was erased.")
        value, history = private_copy(content["data"]), copy_of_messages(content["history"])
        return ResultFrame(*common, content["answer"], value, content["assessment"], history)
    resumable = is_resumable(log)
    reasons = [Reason(**reason | {"resumable": resumable}) for reason in data["reasons"]]
    codes, message = list(data["codes"]), " ".join(reason.message for reason in reasons)
    if kind == "suspend":
        return PendingFrame(*common, codes, message, summary.awaited(data["approvals"]))
    may_help = all(reason.retryable for reason in reasons)
    if effects:
        reasons = [replace(reason, retryable=False) for reason in reasons]
    message += _advice(may_help, resumable, bool(effects))
    retryable = may_help and not effects
    return RefusalFrame(*common, data["refused_at"], codes, message, retryable, reasons, resumable)


def _advice(may_help: bool, resumable: bool, has_effects: bool) -> str:
    if has_effects:
        way = "Resume this run when the fault is over" if resumable else "See its effects"
        return f" {way}: a new run could repeat what it has already done."
    return " Trying again may help." if may_help else " Trying again unchanged will not help."


def state_of(log: RunLog) -> ExecutionState:
    outcome = outcome_of(log)
    contents = [(kind, content) for _, kind, _, content in log.entries if content]
    errors = [content["error"] for _, content in contents if content.get("error")]
    return ExecutionState(
        outcome,
        log.content_of("run_started")["frame"],
        outcome.usage.attempts,
        log.content_of("build_prompt").get("prompt"),
        log.content_of("validate").get("report"),
        dict(log.content_of("resolve_context").get("artifacts", {})),
        [content["draft"] for kind, content in contents if kind == "validate"],
        errors[-1] if errors else None,
    )
