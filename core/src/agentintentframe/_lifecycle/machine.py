"""Walk a run through the transition table."""

from collections.abc import Callable

from .._codes import cancelled_by
from .._errors import JournalError
from .._journal.log import RunLog
from .._journal.outcomes import ENDINGS
from .._journal.status import has_ended, is_final, is_observed
from .._journal.summary import Summary
from .._steps import Pause, Steps
from . import attempt, finish, prepare
from .run import Run
from .transitions import FIRST_STAGE, TRANSITIONS

STAGES: dict[str, Callable[[Run], str | Steps[str]]] = {
    "admit": prepare.admit,
    "resolve_context": prepare.resolve_context,
    "dispatch": prepare.dispatch,
    "build_prompt": prepare.build_prompt,
    "invoke": attempt.invoke,
    "validate": attempt.validate,
    "repair": attempt.repair,
    "handoff": finish.handoff,
    "refuse": finish.refuse,
    "escalate": finish.escalate,
    "suspend": finish.suspend,
}


class Queued(BaseException):
    """Thrown into a walk that is left for a worker to go on with."""


def walk(run: Run, pauses: bool) -> Steps[None]:
    """To an ending or a suspension. Cancelled, the run is left so that it can be resumed."""
    stage, stop = FIRST_STAGE, run.gate._latch.stop
    run.log.cancel = lambda by: stop(cancelled_by(by))
    try:
        while True:
            if pauses:
                yield Pause((stage, run))
            signal = STAGES[stage](run)
            if not isinstance(signal, str):
                signal = yield from signal
            if signal == "end":
                return
            stage = TRANSITIONS[stage][signal]
    except BaseException as error:
        run.gate._abandon()
        data = {
            "by": type(error).__name__,
            "attempts": run.attempt - (not run.gate._models.passed),
            "seconds": run.gate._latch.elapsed(),
        }
        run.log.add("run_queued" if isinstance(error, Queued) else "run_interrupted", data)
        raise
    finally:
        run.log.cancel = None


def recorded_stages(log: RunLog) -> frozenset[tuple[str, int, str]]:
    return frozenset(
        (kind, data["attempt"], data["signal"])
        for _, kind, data, _ in log.entries
        if kind in TRANSITIONS and data["signal"] not in ("pending", "stopped", "end")
    )


def keep_until(log: RunLog) -> float:
    """How long the journal must hold on to a run, in Unix time."""
    # An ending closes the gate first, which gives up on any effect that a stray thread began.
    if not log.entries:  # it was interrupted before its first event
        return 0.0
    if log.entries[-1][1] in ("handoff", "refuse") and log.entries[-2][1] != "effect_unknown":
        return 0.0
    summary, pause = Summary(log), log.last("suspend", "run_interrupted", *ENDINGS)
    suspended = pause is not None and pause[1] == "suspend"
    if summary.unknown_effects or (pause and suspended and "EFFECT_UNKNOWN" in pause[2]["codes"]):
        return float("inf")
    if pause is not None and pause[1] in ENDINGS:
        return float("inf") if pause[2].get("unfinished") else 0.0
    waiting = [a for a in summary.approvals.values() if a.state != "used"]
    return max((approval.expires_at for approval in waiting), default=0.0)


def release(log: RunLog) -> None:
    """Stop owning a run. Once it has ended, nothing can resume the runs nested in it."""
    try:
        if log.children and is_final(log):
            for member in log.family():
                waits = not (has_ended(member) or Summary(member).unknown_effects)
                if waits and member.journal.claim(member):
                    member.journal.release(member, 0.0)
    finally:
        try:
            log.journal.release(log, keep_until(log))
        except JournalError as error:
            if not is_observed(log):
                raise
            from .._gate.observing import warn_unrecorded

            warn_unrecorded(error)
