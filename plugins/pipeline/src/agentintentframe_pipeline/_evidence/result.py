"""A run's public result. It is derived from the trace alone, when it is written and on replay."""

from collections import Counter
from typing import Any, Literal

from .._control.controller import Controller
from .._records import Digest, Record, Score, sha256
from .control import controller_of
from .trace import EvidenceError, RunTrace, TraceRun

Stop = Literal[
    "completed",
    "vetoed",
    "not_approved",
    "budget_exhausted",
    "deadline_exceeded",
    "provider_rejected",
    "failed",
    "refused",
    "pending",
    "interrupted",
    "observed",
]

_ENDINGS = ("handoff", "refuse", "escalate", "suspend", "run_interrupted", "run_resumed")
_STOP_FOR: dict[str, Stop] = {
    "BUDGET_EXHAUSTED": "budget_exhausted",
    "MODEL_CALLS_EXHAUSTED": "budget_exhausted",
    "DEADLINE_EXCEEDED": "deadline_exceeded",
    "JOURNAL_ERROR": "interrupted",
}


class Convergence(Record):
    """`converged` says that verdict and score were stable, on a pass or not."""

    converged: bool
    rounds: int
    scores: list[float]
    verdicts: list[Literal["pass", "revise"]]


class Transition(Record):
    origin: str
    signal: str
    target: str


class Usage(Record):
    model_calls: int
    input_tokens: int
    output_tokens: int
    cost_usd: float
    estimated: bool


class ModelUse(Record):
    """Calls that were made alike. `temperature` is null if none was sent."""

    role: str
    provider: str | None
    requested: str
    answered_by: str | None
    temperature: float | None
    max_tokens: int | None
    calls: int


class PipelineResult(Record):
    """`stop_reason` says why revising stopped, and `termination_reason` how the run ended.

    Only `completed` is success, and only then is there an `answer`.
    """

    format: Literal[1] = 1
    run_id: str
    identity: Digest
    config_sha256: Digest
    pipeline_sha256: Digest | None
    state: Literal["done", "aborted"]
    verdict: Literal["pass", "veto"] | None
    confidence: Score | None
    stop_reason: Literal["converged", "oscillation", "max_rounds"] | Stop
    termination_reason: Stop
    codes: list[str]
    message: str
    convergence: Convergence
    transitions: list[Transition]
    vetoed_by: str | None
    unsupported_claims: list[int]
    answer: str | None
    answer_sha256: Digest | None
    usage: Usage
    models: list[ModelUse]

    @property
    def passed(self) -> bool:
        """Whether the verdict is "pass"."""
        return self.verdict == "pass"


def derive(trace: RunTrace) -> PipelineResult:
    """Raises `EvidenceError` if the trace gives no result."""
    outermost = trace.runs[0]
    ending = next((e for e in reversed(outermost.events) if e.kind in _ENDINGS), None)
    kind, data = (ending.kind, ending.data) if ending else ("run_interrupted", {})
    controller = controller_of(trace) if trace.kind == "pipeline" else None
    stop = _stop_of(kind, data, outermost, controller)
    if stop == "completed" and trace.answer is None:  # it was cut off with the answer in hand
        stop = "interrupted"
    if trace.answer is not None and stop != "completed":
        raise EvidenceError("The trace has an answer, and its run did not end with one.")
    done = stop in ("completed", "vetoed")
    digest = None if trace.answer is None else sha256(trace.answer)
    if controller is not None:
        _finish(controller, stop, digest)
    rounds = controller.rounds if controller else []
    loop_end = controller.loop_end if controller else None
    return PipelineResult(
        run_id=outermost.run_id,
        identity=trace.identity,
        config_sha256=trace.config_sha256,
        pipeline_sha256=trace.pipeline_sha256,
        state="done" if done else "aborted",
        verdict="pass" if stop == "completed" else "veto" if done else None,
        confidence=(controller or trace).confidence if done else None,
        stop_reason=loop_end or stop,
        termination_reason=stop,
        codes=data.get("codes", []),
        message=" ".join(reason["message"] for reason in data.get("reasons", ())),
        convergence=Convergence(
            converged=loop_end == "converged",
            rounds=len(rounds),
            scores=[one.score for one in rounds],
            verdicts=["pass" if one.passed else "revise" for one in rounds],
        ),
        transitions=[Transition(**m._asdict()) for m in (controller.moves if controller else ())],
        vetoed_by=controller.vetoed_by if controller else None,
        unsupported_claims=controller.unsupported if controller and stop == "vetoed" else [],
        answer=trace.answer,
        answer_sha256=digest,
        usage=_usage_of(trace),
        models=_models_of(trace),
    )


def _stop_of(kind: str, data: dict[str, Any], run: TraceRun, controller: Controller | None) -> Stop:
    if run.observed:
        return "observed"
    if controller is not None and controller.verdict == "veto":  # final, whatever came after it
        return "vetoed"
    if kind == "handoff":
        return "completed"
    if kind == "suspend":
        return "pending"
    if kind == "refuse":
        return "refused"
    if kind != "escalate":
        return "interrupted"
    if stop := _STOP_FOR.get(data["codes"][0]):
        return stop
    if controller is None:
        by_stage: dict[str, Stop] = {"validation": "vetoed", "executor": "failed"}
        return by_stage.get(data["refused_at"], "refused")
    if controller.state == "aborted":
        return "not_approved"
    if any(note["name"] == "provider_rejected" for note in run.data_of("note")):
        return "provider_rejected"
    return "refused" if controller.state == "finalize" else "failed"


def _finish(controller: Controller, stop: Stop, answer: str | None) -> None:
    if stop == "completed" and (controller.verdict != "pass" or controller.draft != answer):
        raise EvidenceError("The answer is not a draft that the judge and the verifier passed.")
    if controller.state != "aborted":
        controller.move("recorded" if stop in ("completed", "vetoed") else "stopped")


def _usage_of(trace: RunTrace) -> Usage:
    calls = [call for run in trace.runs for call in run.data_of("model_call")]
    return Usage(
        model_calls=len(calls),
        input_tokens=sum(call["input_tokens"] for call in calls),
        output_tokens=sum(call["output_tokens"] for call in calls),
        cost_usd=sum(call["cost_picos"] for call in calls) / 10**12,
        estimated=any(call["estimated"] for call in calls),
    )


def _models_of(trace: RunTrace) -> list[ModelUse]:
    uses: Counter[tuple[Any, ...]] = Counter()
    for run in trace.runs:
        role = run.capability.removeprefix("pipeline.")
        declared = trace.config.get("roles", {}).get(role, {}).get("provider", {})
        provider = declared.get("name") or run.events[0].data["executor"]
        for call in run.data_of("model_call"):
            if call["failure"] is None:
                sent = call["sent"] or {}
                settings = sent.get("temperature"), sent.get("max_tokens")
                uses[role, provider, call["model"], call["answered_by"], *settings] += 1
    return [
        ModelUse.model_validate(dict(zip(ModelUse.model_fields, (*use, calls), strict=True)))
        for use, calls in uses.items()
    ]
