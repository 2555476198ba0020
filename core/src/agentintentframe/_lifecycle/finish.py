"""The last stages: handoff, refuse, escalate and suspend."""

import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, TypeVar

from .._codes import CODES, Reason
from .._gate.effects import unknown_effect
from .._gate.latch import past_deadline
from .._gate.recall import effects_not_in
from .._gate.run_gate import INTERRUPTED
from .._journal import contents, records
from .._journal.log import RunLog
from .._journal.summary import has_effects, unknown_effects_in
from .._models.messages import Message
from .run import Run
from .transitions import FROM_OUTSIDE

U = TypeVar("U", bound=records.Unfulfilled)


def handoff(run: Run) -> str:
    run.gate.close()
    turns = run.gate.turns()
    last: Message = {"role": "assistant", "content": run.draft}
    if run.terms.permitted and (unshown := effects_not_in(turns, run.log)):
        last["aif_effects"] = unshown
    history = [*run.conversation, *turns, last]
    answer = contents.Answer(
        answer=run.draft, data=run.data, assessment=run.assessment, history=history
    )
    return run.record(records.Handoff(content=answer, **_progress(run)), "end")


def refuse(run: Run) -> str:
    run.gate.close()
    return run.record(unfulfilled(records.Refuse, run.reasons, **_progress(run)), "end")


def escalate(run: Run) -> str:
    latch = run.gate.latch
    if latch.reason is INTERRUPTED:  # its parent was, and both can still be resumed
        raise latch.stop(INTERRUPTED)
    run.gate.close()
    reasons = run.reasons
    if not reasons and latch.reason is not None:
        reasons = [_unless_it_hung(run, latch.reason)]
    ending = unfulfilled(records.Escalate, reasons, **_progress(run))
    ending.content = contents.Detail(error=latch.detail) if latch.detail else None
    if reasons[0].code == "BUDGET_EXHAUSTED":
        ending.shortfall = latch.shortfall or _nested_shortfall(run.log)
    if all(reason.resumable for reason in reasons) and _can_go_on(run):
        # The fault uses up neither the run's calls nor its time.
        calls = (call for member in run.log.family() for call in member.state.booked_calls)
        ending.calls_failed = sum(call.failure is not None for call in calls)
        ending.resumable, ending.seconds_lost = True, latch.seconds_lost
        ending.unfinished = run.log.outer is None and has_effects(run.log)
    return run.record(ending, "end")


def suspend(run: Run) -> str:
    run.gate.close()
    reasons = [unknown_effect(effect.tool) for effect in unknown_effects_in(run.log)]
    stop = run.gate.stopped
    assert stop is not None
    if stop.code == "APPROVAL_REQUIRED" or not reasons:
        reasons.append(stop if CODES[stop.code].refused_at is None else unknown_effect("a tool"))
    awaited = list(run.gate.awaited)
    return run.record(
        unfulfilled(records.Suspend, reasons, approvals=awaited, **_progress(run)), "end"
    )


def end_from_outside(
    log: RunLog, cause: str, reasons: Sequence[Reason], by: str | None = None, note: str = ""
) -> None:
    """Give an outcome to a run that nobody is walking. `cause` is a key of `FROM_OUTSIDE`."""
    stop, kind = log.state.stop, records.KINDS[FROM_OUTSIDE[cause]]
    assert issubclass(kind, records.Unfulfilled)
    attempts, seconds = (stop.attempts, stop.seconds) if stop else (0, 0.0)
    more: dict[str, Any] = {"approvals": []} if kind is records.Suspend else {}
    ending = unfulfilled(kind, reasons, attempts=attempts, seconds=seconds, **more)
    ending.attempt = stop.attempt if isinstance(stop, records.Ending) else attempts
    ending.signal, ending.cause, ending.by = "end", cause, by
    ending.content = contents.Detail(reason=note) if note else None
    log.append(ending)


def unfulfilled(kind: type[U], reasons: Sequence[Reason], **members: Any) -> U:
    codes = list(dict.fromkeys(reason.code for reason in reasons))
    return kind(refused_at=CODES[codes[0]].refused_at, codes=codes, reasons=reasons, **members)


def _nested_shortfall(log: RunLog) -> records.Shortfall | None:
    """An executor may stop its run for the reason that a run nested in it gave."""
    endings = (child.state.ending for child in reversed(list(log.children.values())))
    return next(
        (e.shortfall for e in endings if isinstance(e, records.Escalate) and e.shortfall), None
    )


def _unless_it_hung(run: Run, reason: Reason) -> Reason:
    """A provider that hangs until the deadline is an outage. A run with an effect must go on."""
    if reason.code != "DEADLINE_EXCEEDED" or run.deployment.executor.single_call:
        return reason
    calls = (
        r
        for r in reversed(run.log.records)
        if isinstance(r, records.ModelCall | records.ToolDecided)
    )
    last, latch = next(calls, None), run.gate.latch
    if not (isinstance(last, records.ModelCall) and last.failure and has_effects(run.log)):
        return reason
    sent = run.log.state.model_calls[last.call].reserved
    latch.lose(max(latch.seconds_lost, time.time() - (sent or last).at))
    return replace(reason, resumable=True)


def _can_go_on(run: Run) -> bool:
    """An executor that cannot be served its recorded replies can only begin again without any."""
    executor = run.deployment.executor
    is_served = executor.single_call or "resume" in executor.enforces
    has_no_reply = all(call.failure for call in run.log.state.booked_calls)
    return not run.terms.observed and (is_served or has_no_reply)


def _progress(run: Run) -> dict[str, Any]:
    progress: dict[str, Any] = {"attempts": run.attempts_made, "seconds": run.gate.latch.elapsed()}
    if run.terms.observed and not run.turned_away:
        if (allowed := run.terms.deadline_seconds) and progress["seconds"] > allowed:
            run.gate.latch.forbid(past_deadline(allowed))
        progress["would_block"] = list(dict.fromkeys(b.code for b in run.log.state.would_block))
    return progress
