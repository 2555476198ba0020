"""Judge recorded runs under another policy, or other criteria."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any, Literal

from agentintentframe import (
    ConfigError,
    Journal,
    JournalError,
    OrgPolicy,
    RequestFrame,
    RunStateError,
    records,
)
from agentintentframe.auditing import Criterion, bind_criteria
from agentintentframe.storage import RunLog

from ._criteria import is_installed
from ._replay import require_id, require_journal
from ._timeline import MALFORMED, RecordedRun, Step, timeline
from ._trial import Finding, Trial, cannot_tell
from ._trial_calls import CallTrial
from ._trial_limits import LimitTrial


@dataclass(slots=True)
class WhatIf:
    """How one run would have gone under other terms.

    `step` numbers the first event that would differ, or that cannot be judged, from 0.

    `added_approvals` counts, over the whole run, the questions that a person would newly be asked.
    """

    run_id: str
    verdict: Literal["same", "changed", "cannot tell"]
    step: int | None
    reason: str
    added_approvals: int = 0

    def to_dict(self) -> dict[str, Any]:
        """The report as plain JSON data."""
        return asdict(self)


def what_if(
    journal: Journal,
    *,
    policy: OrgPolicy | None = None,
    criteria: Sequence[Any] | None = None,
    runs: Iterable[str] | None = None,
) -> Iterator[WhatIf]:
    """A verdict for each run, as a stream, supposing that models and tools reply as they did.

    `criteria` replace the frame's own, but not those of runs nested in it. `runs` defaults to every
    outermost run that is not running, newest first. A run that cannot be read is "cannot tell".
    Bad arguments raise `ConfigError`.
    """
    require_journal(journal)
    if not isinstance(policy, OrgPolicy | None):
        kind = type(policy).__name__
        raise ConfigError(f"policy= cannot be a {kind}. Use aif.OrgPolicy.load(path).")
    if isinstance(criteria, str | Mapping):
        raise ConfigError('criteria= takes a list, as a frame does. Write [{"max_tokens": 50}].')
    if isinstance(runs, str):
        raise ConfigError("runs= takes a list of ids. Write runs=[run_id].")
    own = _checked(criteria or (), policy.required_criteria if policy else ())
    if runs is None:
        runs = (r.run_id for r in journal.runs() if r.parent is None and r.status != "running")
    return (_verdict(journal, run_id, policy, None if criteria is None else own) for run_id in runs)


def _checked(criteria: Sequence[Any], required: Sequence[Criterion]) -> tuple[Criterion, ...]:
    """A bad argument is the caller's mistake, and is better raised once than told for every run."""
    members = {"capability": "any", "objective": "Any.", "output": {"sections": ["Any"]}}
    frame = RequestFrame.from_dict(members | {"criteria": criteria})
    installed = [c for c in (*frame.criteria, *required) if is_installed(c.check)]
    bind_criteria(frame.model_copy(update={"criteria": ()}), installed, False)
    return frame.criteria


def _verdict(
    journal: Journal, run_id: str, policy: OrgPolicy | None, criteria: Sequence[Criterion] | None
) -> WhatIf:
    require_id(run_id)
    try:
        return _judge(journal.require(run_id), policy, criteria)
    except (JournalError, RunStateError) as error:
        reason = str(error)
    except MALFORMED as error:
        reason = f"The record is malformed ({type(error).__name__})."
    return WhatIf(run_id, "cannot tell", None, reason)


def _judge(log: RunLog, policy: OrgPolicy | None, criteria: Sequence[Criterion] | None) -> WhatIf:
    if log.state.is_observed:
        return WhatIf(log.run_id, "cannot tell", None, "The run was only observed.")
    so_far = "" if log.state.has_ended else " The run has not ended."
    result = WhatIf(log.run_id, "same", None, f"No step would differ.{so_far}")
    for step, finding in _findings(log, policy, criteria):
        result.added_approvals += finding.asks
        if result.verdict == "same":
            result.verdict, result.reason = finding.verdict, finding.reason
            result.step = step.number
            if (run := step.run).log is not log and run.is_within(log.run_id):
                where = f"At step {step.number} of the nested run {run.log.run_id}"
                result.reason = f"{where}: {finding.reason}"
                result.step = next(r.place for r in run.lineage if r.parent and r.parent.log is log)
            elif run.log is not log:
                result.step = None
    return result


def _findings(
    log: RunLog, policy: OrgPolicy | None, criteria: Sequence[Criterion] | None
) -> Iterator[tuple[Step, Finding]]:
    trials: dict[RecordedRun | None, tuple[Trial, CallTrial, LimitTrial]] = {}
    for step in timeline(log):
        run = step.run
        if run.erased:
            yield step, cannot_tell("The run's content was erased.")
            return
        if run not in trials:
            outer, calls, limits = trials.get(run.parent, (None, None, None))
            theirs = policy if run.log is log else _inherited(run, outer)
            trial = Trial(run, outer, theirs, criteria if run.log is log else None)
            trials[run] = trial, CallTrial(trial, calls), LimitTrial(trial, limits)
        trial = trials[run][0]
        anew = isinstance(
            step.record, records.RunStarted | records.RunResumed | records.ToolsChanged
        )
        if anew and (last := trial.take_sides()):
            yield step, last
            return
        found = [finding for part in trials[run] for finding in part.findings(step)]
        if found and run.is_within(log.run_id):
            # At one step, a certain change outranks a doubt.
            for finding in sorted(found, key=lambda f: f.verdict != "changed"):
                yield finding.at or step, finding._replace(asks=finding.asks and trial.goes_on)
                trial.ended |= finding.ends


def _inherited(run: RecordedRun, outer: Trial | None) -> OrgPolicy | None:
    """A nested run that had a policy of its own keeps it."""
    if outer is None or outer.policy is None:
        return None
    ours, theirs = run.policy, outer.run.policy
    return outer.policy if ours is theirs or ours.model_dump() == theirs.model_dump() else None
