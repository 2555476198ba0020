"""Walk a run through the transition table."""

from collections.abc import Callable

from .._codes import cancelled_by
from .._errors import JournalError
from .._journal import records
from .._journal.log import RunLog
from .._journal.summary import approvals_in, unknown_effects_in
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
    stage, stop = FIRST_STAGE, run.gate.latch.stop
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
        run.gate.abandon()
        halt = records.RunQueued if isinstance(error, Queued) else records.RunInterrupted
        attempts, seconds = run.attempt - (not run.gate.was_metered), run.gate.latch.elapsed()
        run.log.append(halt(by=type(error).__name__, attempts=attempts, seconds=seconds))
        raise
    finally:
        run.log.cancel = None


def recorded_stages(log: RunLog) -> frozenset[tuple[str, int, str]]:
    passed = (s for s in log.state.stages if s.signal not in ("pending", "stopped", "end"))
    return frozenset((stage.kind, stage.attempt, stage.signal) for stage in passed)


def keep_until(log: RunLog) -> float:
    """How long the journal must hold on to a run, in Unix time."""
    state = log.state
    ending = None if isinstance(state.stop, records.RunInterrupted) else state.ending
    if state.activity and unknown_effects_in(log):
        return float("inf")
    if isinstance(ending, records.Suspend) and "EFFECT_UNKNOWN" in ending.codes:
        return float("inf")
    if ending is not None and not isinstance(ending, records.Suspend):
        return float("inf") if isinstance(ending, records.Escalate) and ending.unfinished else 0.0
    waiting = [a for a in approvals_in(log).values() if a.state != "used"]
    return max((approval.expires_at for approval in waiting), default=0.0)


def release(log: RunLog) -> None:
    """Stop owning a run. Once it has ended, nothing can resume the runs nested in it."""
    try:
        if log.children and log.state.is_final:
            for member in log.family():
                waits = not (member.state.has_ended or unknown_effects_in(member))
                if waits and member.journal.claim(member):
                    member.journal.release(member, 0.0)
    finally:
        try:
            log.journal.release(log, keep_until(log))
        except JournalError as error:
            if not log.state.is_observed:
                raise
            from .._gate.observing import warn_unrecorded

            warn_unrecorded(error)
