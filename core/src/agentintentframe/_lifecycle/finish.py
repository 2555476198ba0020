"""The last stages: handoff, refuse, escalate and suspend."""

import time
from collections.abc import Sequence
from dataclasses import replace

from .._codes import CODES, Reason
from .._gate.gate import INTERRUPTED
from .._gate.handlers import unknown_effect
from .._gate.latch import past_deadline
from .._gate.recall import effects_not_in
from .._journal.log import Data, RunLog
from .._journal.summary import Summary
from .run import Run


def handoff(run: Run) -> str:
    run.gate._close()
    turns = run.gate._turns()
    answer: Data = {"role": "assistant", "content": run.draft}
    if run.terms.permitted and (unshown := effects_not_in(turns, run.log)):
        answer["aif_effects"] = unshown
    history = [*run.conversation, *turns, answer]
    content = {
        "answer": run.draft,
        "data": run.data,
        "assessment": run.assessment,
        "history": history,
    }
    return run.record("handoff", "end", _progress(run), content)


def refuse(run: Run) -> str:
    return _refusal(run, "refuse")


def escalate(run: Run) -> str:
    if run.gate._latch.reason is INTERRUPTED:  # its parent was, and both can still be resumed
        raise run.gate._latch.stop(INTERRUPTED)
    return _refusal(run, "escalate")


def _refusal(run: Run, stage: str) -> str:
    run.gate._close()
    latch = run.gate._latch
    reasons = list(run.reasons)
    if not reasons and latch.reason is not None:
        reasons.append(_unless_it_hung(run, latch.reason))
    data = refusal_of(reasons) | _progress(run)
    if stage == "escalate" and all(reason.resumable for reason in reasons) and _can_go_on(run):
        data["resumable"] = True
        # The fault uses up neither the run's calls nor its time.
        family = (call for member in run.log.family() for call in member.calls)
        data["calls_failed"] = sum(call["failure"] is not None for call in family)
        data["seconds_lost"] = latch.seconds_lost
        if run.log.outer is None and Summary(run.log).effects:
            data["unfinished"] = True
    return run.record(stage, "end", data, {"error": latch.detail} if latch.detail else None)


def _unless_it_hung(run: Run, reason: Reason) -> Reason:
    """A provider that hangs until the deadline is an outage. A run with an effect must go on."""
    if reason.code != "DEADLINE_EXCEEDED" or run.deployment.executor.single_call:
        return reason
    last, sent = run.log.last("model_call", "tool_decided"), run.log.last("model_reserved")
    if not (last and sent and last[2].get("failure") and Summary(run.log).effects):
        return reason
    run.gate._latch.lose(max(run.gate._latch.seconds_lost, time.time() - sent[0]))
    return replace(reason, resumable=True)


def _can_go_on(run: Run) -> bool:
    """An executor that cannot be served its recorded replies can only begin again without any."""
    executor = run.deployment.executor
    is_served = executor.single_call or "resume" in executor.enforces
    return not run.terms.observed and (is_served or all(c["failure"] for c in run.log.calls))


def refusal_of(reasons: Sequence[Reason]) -> Data:
    return {
        "refused_at": CODES[reasons[0].code].refused_at,
        "codes": list(dict.fromkeys(reason.code for reason in reasons)),
        "reasons": [
            {"code": r.code, "message": r.message, "retryable": r.retryable} for r in reasons
        ],
    }


def suspend(run: Run) -> str:
    run.gate._close()
    reasons = [unknown_effect(effect.tool) for effect in Summary(run.log).unknown_effects]
    awaited, stop = run.gate._family_deeds().awaited, run.gate._latch.reason
    assert stop is not None
    if stop.code == "APPROVAL_REQUIRED" or not reasons:
        reasons.append(stop if CODES[stop.code].refused_at is None else unknown_effect("a tool"))
    data = refusal_of(reasons) | _progress(run) | {"approvals": list(awaited)}
    return run.record("suspend", "end", data)


def end_from_outside(log: RunLog, reasons: Sequence[Reason], content: Data | None = None) -> None:
    """End a run that nobody is walking, where it stands."""
    pause = log.last("suspend", "escalate", "run_interrupted", "run_queued")
    progress = pause[2] if pause else {"attempts": 0, "seconds": 0.0}
    data = {"attempts": progress["attempts"], "seconds": progress["seconds"], "signal": "end"}
    data["attempt"] = progress.get("attempt", progress["attempts"])
    log.add("escalate", data | refusal_of(reasons), content)


def _progress(run: Run) -> Data:
    data: Data = {"attempts": run.attempts_made, "seconds": run.gate._latch.elapsed()}
    if run.terms.observed:
        if (allowed := run.terms.deadline_seconds) and data["seconds"] > allowed:
            run.gate._latch.forbid(past_deadline(allowed))
        blocks = (found["code"] for _, kind, found, _ in run.log.entries if kind == "would_block")
        data["would_block"] = list(dict.fromkeys(blocks))
    return data
