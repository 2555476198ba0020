"""Put a job on record without beginning it, so that any process can take it up."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import fields

from .._errors import RunStateError
from .._gate.pace import Pace
from .._gate.run_gate import RunGate, enclosing_gate
from .._journal import records
from .._journal.log import RunLog
from .._journal.outcomes import Outcome, outcome_of
from .._lifecycle.machine import Queued, release
from .._lifecycle.runner import HasRunner, Runner, budget_entry, runner_of
from .._steps import Pause, Steps, drive, up_to_pause
from .job import Job, runner_for


class _Recorder(Runner):
    """It compares the work under a reused id, and leaves that run to whoever has it."""

    def _go_on(self, log: RunLog, parent: RunGate | None) -> Steps[None]:
        if log.state.is_final:
            return
        if log.state.artifacts is None:
            yield from super()._go_on(log, parent)
        elif (log.state.is_resumable or self._changes_budget(log)) and log.journal.claim(log):
            try:  # a worker may have moved it meanwhile, so look again
                if log.state.is_resumable and isinstance(stop := log.state.stop, records.Escalate):
                    used = stop.seconds - stop.seconds_lost
                    log.append(records.RunQueued(by="Queued", attempts=stop.attempts, seconds=used))
                if self._changes_budget(log):
                    budget = budget_entry(self.deployment.services.budget)
                    log.append(records.BudgetChanged(budget=budget))
            finally:
                release(log)

    def _changes_budget(self, log: RunLog) -> bool:
        """A run that has begun keeps its budget, though the limit may move."""
        old, new = log.state.budget, budget_entry(self.deployment.services.budget)
        if old == new or log.state.has_ended:
            return False
        has_begun = any(isinstance(stage, records.Dispatch) for stage in log.state.stages)
        return not has_begun or bool(old and new and old["name"] == new["name"])


def defer(job: Job, runtime: HasRunner) -> RunLog:
    """Admit a job and record it with its artifacts, for `take_up` to run later.

    Nothing is spent. A job that is not admitted is recorded as refused. Deferring a job again puts
    it on this runtime's budget, unless a process is running it.
    """
    return drive(_deferring(job, runtime))


async def adefer(job: Job, runtime: HasRunner) -> RunLog:
    """The async form of `defer`."""
    return await runner_of(runtime).adrive(_deferring(job, runtime))


def _deferring(job: Job, runtime: HasRunner) -> Steps[RunLog]:
    if enclosing_gate() is not None:
        raise RunStateError(
            "Work that a run queued would escape that run's limits. Execute it as a nested run, "
            "or queue it from a new contextvars.Context()."
        )
    runner = runner_for(runner_of(runtime), job, None).paced()
    recorder = _Recorder(*(getattr(runner, field.name) for field in fields(Runner)))
    run_id = job.current_run_id(runner.journal)
    steps = recorder.start(job.frame, job.identity, job.context, None, run_id)
    while isinstance(reached := (yield from up_to_pause(steps)), Pause):
        stage, run = reached.note
        if stage == "dispatch":
            with suppress(Queued):
                yield from up_to_pause(steps, error=Queued())
            log: RunLog = run.log
            return log
    return reached


def take_up(run_id: str, runtime: HasRunner, pace: Pace) -> Outcome:
    """`runtime.resume`, with the run's model calls held to a pace that other runs share."""
    return outcome_of(drive(runner_for(runner_of(runtime), None, pace).resume(run_id)))
