"""One item of a batch, and the runs that it takes to get its outcome.

A run that a passing fault stopped goes on. Any other try is another run: `ID`, then `ID~2`, and so
on. The journal alone says which of them is current, so any process can go on with a job.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import count
from typing import Any

from .._frames.frame import RequestFrame
from .._gate.pace import Pace
from .._journal.journal import Journal
from .._journal.outcomes import Outcome, RefusalFrame, outcome_of
from .._journal.records import Handoff
from .._lifecycle.runner import HasRunner, Runner, runner_of
from .._lifecycle.submission import require_frame, require_run_id
from .._policy.decision import Identity
from .._steps import Call, Callee, Steps, drive

MOST_RUNS_WHILE_LIMITED = 3
_MENDED_OUTSIDE = ("PROVIDER_AUTH", "PROVIDER_RATE_LIMIT")
_NEVER_AGAIN = ("REVIEW_REJECTED", "RUN_ID_CONFLICT", "REPLAY_DIVERGED")


@dataclass(frozen=True, eq=False)
class Job:
    """A frame with what its run needs. `artifacts` are laid over the runtime's own.

    With a `run_id`, doing the job again resumes it, or gives its recorded outcome, unless that is
    `worth_retrying`. `retry_failed` counts every refusal that had no effect as worth it.
    """

    frame: RequestFrame
    run_id: str | None = None
    artifacts: Mapping[str, str | bytes] = field(default_factory=dict, repr=False)
    context: Mapping[str, Any] | None = field(default=None, repr=False)
    identity: Identity | None = None
    retry_failed: bool = False

    def __post_init__(self) -> None:
        require_frame(self.frame)
        if self.run_id is not None:
            require_run_id(self.run_id)

    def run(self, runtime: HasRunner) -> Outcome:
        """Do this job alone, as `runtime.map` would."""
        return drive(steps_of(self, runner_of(runtime), None))

    async def arun(self, runtime: HasRunner) -> Outcome:
        """The async form of `run`."""
        return await runner_of(runtime).adrive(steps_of(self, runner_of(runtime), None))

    def worth_retrying(self, outcome: Outcome) -> bool:
        """Whether the run failed for a cause outside the work, which may since have gone.

        A run that had side effects never is, since a new run would know nothing of them.
        """
        if not isinstance(outcome, RefusalFrame):
            return False
        if outcome.resumable:
            return True
        if outcome.effects or any(code in _NEVER_AGAIN for code in outcome.codes):
            return False
        if self.retry_failed or outcome.refused_at == "admission" or self.out_of_budget(outcome):
            return True
        is_passing = outcome.retryable and outcome.refused_at != "validation"
        return is_passing or outcome.codes[0] in _MENDED_OUTSIDE

    @staticmethod
    def out_of_budget(outcome: Outcome) -> bool:
        """Whether a shared `Budget` stopped the run, rather than the frame's own limit."""
        return isinstance(outcome, RefusalFrame) and outcome.budget is not None

    def current_run_id(self, journal: Journal) -> str | None:
        """Return the id of the job's run to resume or read, or else the id for its next try."""
        if self.run_id is None:
            return None
        run_id, log = self.run_id, journal.find(self.run_id)
        for number in count(2):
            if log is None or not log.state.is_final:
                break
            following = f"{self.run_id}~{number}"
            later = journal.find(following) if log.state.status != "fulfilled" else None
            has_answer = isinstance(log.state.ending, Handoff)  # which may have been erased
            if later is None and (has_answer or not self.worth_retrying(outcome_of(log))):
                break
            run_id, log = following, later
        return run_id


def steps_of(job: Job, runner: Runner, pace: Pace | None) -> Steps[Outcome]:
    runner = runner_for(runner, job, pace)
    run_id = job.current_run_id(runner.journal)
    for _ in range(MOST_RUNS_WHILE_LIMITED if pace else 1):
        log = yield from runner.start(job.frame, job.identity, job.context, None, run_id)
        if not was_turned_away(outcome := outcome_of(log)):
            break
        run_id = log.run_id
    return outcome


def runner_for(runner: Runner, job: Job | None, pace: Pace | None) -> Runner:
    usual = runner.deployment
    artifacts = _laid_over(job, usual.artifacts) if job else usual.artifacts
    deployment = replace(usual, artifacts=artifacts, services=replace(usual.services, pace=pace))
    return replace(runner, deployment=deployment)


def was_turned_away(outcome: Outcome) -> bool:
    """Whether a rate limit stopped the run, so that it only needs to be resumed later."""
    return (
        isinstance(outcome, RefusalFrame)
        and outcome.resumable
        and outcome.codes == ["PROVIDER_RATE_LIMIT"]
        and bool(outcome.retryable or outcome.effects)  # a quota that is used up is not retryable
    )


def _laid_over(job: Job, store: dict[str, Any] | Callee) -> dict[str, Any] | Callee:
    own = job.artifacts
    if isinstance(store, dict):
        return {ref.id: own.get(ref.id, store.get(ref.id)) for ref in job.frame.artifacts}
    if not own:
        return store
    return Callee(lambda name: own[name] if name in own else Call(store, (name,)).run(), None)
