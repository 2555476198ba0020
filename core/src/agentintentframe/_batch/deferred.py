"""Put a job on record without beginning it, so that any process can take it up."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import fields
from typing import TYPE_CHECKING

from .._current import current_gate
from .._errors import RunStateError
from .._gate.gate import Gate
from .._gate.pace import Pace
from .._journal.log import RunLog
from .._journal.outcomes import Outcome, outcome_of
from .._journal.status import has_ended, is_final, is_resumable
from .._lifecycle.machine import Queued, release
from .._lifecycle.runner import Runner, budget_entry, recorded_budget
from .._steps import Pause, Steps, drive, up_to_pause
from .job import Job, runner_for

if TYPE_CHECKING:
    from .._runtime import FrameRuntime


class _Recorder(Runner):
    """It compares the work under a reused id, and leaves that run to whoever has it."""

    def _go_on(self, log: RunLog, parent: Gate | None) -> Steps[None]:
        if is_final(log):
            return
        if not log.content_of("resolve_context"):
            yield from super()._go_on(log, parent)
        elif (is_resumable(log) or self._changes_budget(log)) and log.journal.claim(log):
            try:  # a worker may have moved it meanwhile, so look again
                if is_resumable(log) and (stop := log.last("escalate")):
                    progress = {name: stop[2][name] for name in ("attempts", "seconds")}
                    log.add("run_queued", {"by": "Queued", **progress})
                if self._changes_budget(log):
                    log.add("budget_changed", {"budget": budget_entry(self.deployment.host.budget)})
            finally:
                release(log)

    def _changes_budget(self, log: RunLog) -> bool:
        """A run that has begun keeps its budget, though the limit may move."""
        old, new = recorded_budget(log), budget_entry(self.deployment.host.budget)
        if old == new or has_ended(log):
            return False
        return not log.last("dispatch") or bool(old and new and old["name"] == new["name"])


def defer(job: Job, runtime: FrameRuntime) -> RunLog:
    """Admit the job and record its artifacts. Nothing is spent. A refused run has ended.

    Deferring it again puts it on this runtime's budget, unless a process is running it.
    """
    return drive(_deferring(job, runtime))


async def adefer(job: Job, runtime: FrameRuntime) -> RunLog:
    return await runtime._host.adrive(_deferring(job, runtime))


def _deferring(job: Job, runtime: FrameRuntime) -> Steps[RunLog]:
    if current_gate.get() is not None:
        raise RunStateError(
            "Work that a run queued would escape that run's limits. Execute it as a nested run, "
            "or queue it from a new contextvars.Context()."
        )
    runner = runner_for(runtime, job, None).paced()
    recorder = _Recorder(*(getattr(runner, field.name) for field in fields(Runner)))
    run_id = job.current_run_id(runtime.journal)
    steps = runtime._start(job.frame, job.identity, job.context, None, run_id, recorder)
    while isinstance(reached := (yield from up_to_pause(steps)), Pause):
        stage, run = reached.note
        if stage == "dispatch":
            with suppress(Queued):
                yield from up_to_pause(steps, error=Queued())
            log: RunLog = run.log
            return log
    return reached


def take_up(run_id: str, runtime: FrameRuntime, pace: Pace) -> Outcome:
    """`runtime.resume`, with the run's model calls held to a pace that other runs share."""
    return outcome_of(drive(runner_for(runtime, None, pace).resume(run_id)))
