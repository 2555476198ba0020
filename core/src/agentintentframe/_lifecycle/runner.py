"""Start, nest and resume runs. To "walk" a run is to take it through its stages.

Invariants:
- Whoever walks a run owns it in the journal, from `open` or `claim` to a `release` in a `finally`.
- A reused id goes on with its run only for the same frame, identity, context, history, artifacts
  and parent. Other work is refused under a new id, and the first run's record is untouched.
- A resumed run starts again from its first stage, and is served what is on record. It draws on the
  budget that it began on, and is held to the resuming runtime's policy.
- A nested run is resumed only through its parent, whose limits it would otherwise escape. If the
  parent's journal is durable, it is recorded there.
"""

from __future__ import annotations

import os
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any

from .._checks.validator import BoundCriterion, bind_criteria
from .._codes import Reason
from .._errors import RunStateError, RunStopped
from .._frames.frame import IntentType, RequestFrame
from .._gate.call_scope import enclosing_call
from .._gate.effects import unknown_effect
from .._gate.latch import Latch
from .._gate.run_gate import RunGate, enclosing_gate, open_gate_of
from .._journal import contents, records
from .._journal.budget import Budget
from .._journal.journal import Journal
from .._journal.log import JOURNAL_FORMAT, Event, Heading, RunLog
from .._journal.summary import has_lapsed, open_approvals_in, unknown_effects_in
from .._models.messages import Message
from .._policy.decision import Identity
from .._policy.policy import OrgPolicy
from .._policy.profiles import DispatchProfile
from .._policy.terms import terms_for
from .._steps import Sleep, Steps, T, drive
from .artifacts import fetch_artifacts
from .finish import end_from_outside
from .machine import recorded_stages, release, walk
from .run import Deployment, Run
from .submission import Submission, require_run_id, submission_of

_WORK = (records.NestedRun, records.ToolDecided, records.ToolReturned, records.Validate)
_LAPSED = Reason("RUN_LAPSED", "Its approvals expired before its caller came back.")


@dataclass(slots=True, eq=False, repr=False)
class Runner:
    """A runtime's settings, and the ways into its lifecycle."""

    deployment: Deployment
    policy: OrgPolicy
    profiles: Mapping[IntentType, DispatchProfile]
    listener: Callable[[Event], object] | None
    observes: bool = False
    pauses: bool = False

    @property
    def journal(self) -> Journal:
        return self.deployment.services.journal

    def adrive(self, steps: Steps[T]) -> Awaitable[T]:
        return self.deployment.services.adrive(steps)

    def paced(self) -> Runner:
        """The same, pausing before each stage."""
        return replace(self, pauses=True)

    def start(
        self,
        frame: RequestFrame,
        identity: Identity | None = None,
        context: Mapping[str, Any] | None = None,
        history: Sequence[Message] | None = None,
        run_id: str | None = None,
    ) -> Steps[RunLog]:
        """The steps of a run, which `machine.walk` takes through the stages. Misuse raises now."""
        parent = enclosing_gate()
        if run_id is not None:
            require_run_id(run_id)
        work = submission_of(
            frame, identity, context, history, self.policy, parent.terms if parent else None
        )
        criteria = self.bind(frame)  # a misspelt check raises before there is a run
        if parent is not None and not parent.terms.observed:  # that one may limit nothing
            return self._beside(parent).start_nested(work, run_id, parent, criteria)
        log = self.new_log(work, run_id)
        if log.chosen:
            return self._start_chosen(work, log, criteria)
        return self._walk(work, log, None, criteria)

    def _start_chosen(
        self, work: Submission, log: RunLog, criteria: list[BoundCriterion]
    ) -> Steps[RunLog]:
        pause = 0.002
        while not log.journal.open(log):
            theirs = self.journal.find(log.run_id)
            if theirs is None or _is_comparable(theirs):
                return (yield from self._continue(work, log.run_id, None))
            yield Sleep(pause := min(pause * 1.5, 0.1))
        return (yield from self._walk(work, log, None, criteria))

    def _beside(self, parent: RunGate) -> Runner:
        """What a durable run has done must be in its own journal, or a resume would do it again."""
        journal, services = parent.services.journal, self.deployment.services
        if not journal.durable or journal is services.journal:
            return self
        return replace(
            self, deployment=replace(self.deployment, services=replace(services, journal=journal))
        )

    def _on_its_budget(self, log: RunLog) -> Runner:
        """A run draws on the budget that it began on, whichever runtime resumes it."""
        began_on, services = log.state.budget, self.deployment.services
        if began_on is None or (services.budget and services.budget.name == began_on["name"]):
            return self
        budget = Budget(began_on["name"], Decimal(began_on["usd"]))
        services = replace(services, budget=budget, account=services.journal.account(budget))
        return replace(self, deployment=replace(self.deployment, services=services))

    def resume(self, run_id: str) -> Steps[RunLog]:
        log = self.journal.require(run_id)
        if outer := log.start.parent:  # alone, it would escape its parent's limits
            raise RunStateError(f"The run {run_id!r} is nested. Resume {outer!r} instead.")
        yield from self._go_on(log, None)
        return log

    def bind(self, frame: RequestFrame) -> list[BoundCriterion]:
        strict = self.profiles[frame.intent_type].strict_validation
        return bind_criteria(frame, self.policy.required_criteria, strict)

    def new_log(self, work: Submission, run_id: str | None, chosen: bool = True) -> RunLog:
        frame = work.frame
        heading = Heading(
            run_id or os.urandom(16).hex(),
            frame.trace_id,
            str(frame.intent_type),
            frame.capability,
        )
        return RunLog(heading, self.journal, chosen and run_id is not None)

    def new_run(
        self,
        work: Submission,
        log: RunLog,
        parent: RunGate | None,
        criteria: list[BoundCriterion],
        resumed: bool = False,
    ) -> Run:
        frame, services = work.frame, self.deployment.services
        profile, outer = self.profiles[frame.intent_type], parent.terms if parent else None
        terms = terms_for(
            frame, self.policy, profile, services.tools, work.identity, work.context, outer
        )
        if log.state.is_observed:
            terms.observed, terms.offered = True, {}
            terms.offer([*frame.limits.tools, *(t.name for t in self.deployment.executor.tools)])
        gate = RunGate(log, terms, services, parent, resumed)
        return Run(self.deployment, frame, terms, criteria, work.history, log, gate)

    def _announce(self, work: Submission, log: RunLog, parent: RunGate | None) -> None:
        log.listener = self.listener
        executor = self.deployment.executor
        request = contents.Request(
            frame=work.frame,
            identity=work.identity,
            context=work.context,
            history=work.history,
            policy=self.policy,
        )
        log.append(
            records.RunStarted(
                format=JOURNAL_FORMAT,
                identity=work.identity.name,
                parent=parent.log.run_id if parent else None,
                executor=executor.name,
                resumed_by=executor.resumed_by or None,
                budget=budget_entry(self.deployment.services.budget),
                # Inside an enforced run, it is enforced.
                mode="observe" if self.observes and parent is None else "enforce",
                content=request,
            )
        )

    def _walk(
        self, work: Submission, log: RunLog, parent: RunGate | None, criteria: list[BoundCriterion]
    ) -> Steps[RunLog]:
        """Walk a new run. One with a chosen id, or a parent, has been opened already."""
        if parent is None and not log.chosen:
            log.journal.open(log)
        try:
            try:
                if parent is None:
                    self._announce(work, log, None)
                run = self.new_run(work, log, parent, criteria)
            except BaseException as error:  # or the next user of its id would wait for ever
                if log.records:
                    by = type(error).__name__
                    log.append(records.RunInterrupted(by=by, attempts=0, seconds=0.0))
                raise
            yield from walk(run, self.pauses)
        finally:
            release(log)
        return log

    def start_nested(
        self, work: Submission, run_id: str | None, parent: RunGate, criteria: list[BoundCriterion]
    ) -> Steps[RunLog]:
        """A resumed parent finds the run again by its work and its place.

        Those are content: in the id, a digest of the work would outlast erasure.
        """
        outer, attempt, chosen = parent.log, parent.attempt, run_id is not None
        place, origin = f"{attempt}-{enclosing_call(outer)}", None
        if run_id is None:
            origin = contents.Origin(place=place, work=work.digest())
            run_id = yield from parent.recorded_nested_run(origin)
        with parent.latch.lock:
            if parent.latch.closed:
                raise RunStopped(
                    "This code was started by a run that is over, so it can start no other. For "
                    "work of its own, run it in a new contextvars.Context()."
                )
            parent.mark_metered()  # in the nested run
            run_id = run_id or f"{outer.run_id}.n{place}-{len(outer.children) + 1}"
            log = outer.children.get(run_id)
            if is_new := log is None:
                log = self.new_log(work, run_id, chosen)
                log.outer = outer
                if not log.journal.open(log):
                    return self._conflict(work, run_id, "with another parent run")
                self._announce(work, log, parent)
                outer.children[run_id] = log
                outer.append(
                    records.NestedRun(nested_run_id=run_id, attempt=attempt, content=origin)
                )
        assert log is not None
        if is_new:
            yield from self._walk(work, log, parent, criteria)
        elif chosen:
            log = yield from self._continue(work, run_id, parent)
        else:
            yield from self._go_on(log, parent)
        if isinstance(ending := log.state.ending, records.Suspend):
            raise parent.latch.stop(ending.reasons[0])
        return log

    def _continue(self, work: Submission, run_id: str, parent: RunGate | None) -> Steps[RunLog]:
        """A reused id goes on with its run, but only for the very same work."""
        log = (parent and parent.log.children.get(run_id)) or self.journal.find(run_id)
        if log is None:
            why = "that has finished, and that the journal has dropped"
            return self._conflict(work, run_id, why)
        latch = Latch(None, 0.0, None)
        yield from latch.wait_until(lambda: _is_comparable(log), float("inf"))
        state = log.state
        if state.is_observed and not self.observes:  # its answer was never held to the checks
            return self._conflict(work, run_id, "that was only observed")
        if state.request is None:
            return self._conflict(work, run_id, "whose content was erased")
        theirs = Submission.recorded(state.request).parts()
        changed = [name for name, ours in work.parts().items() if ours != theirs[name]]
        recorded = state.artifacts and state.artifacts.artifacts
        if not changed and state.context and (recorded is not None or state.is_final):
            try:
                texts = yield from fetch_artifacts(work.frame, self.deployment.artifacts, latch)
            except RunStopped:
                texts = None
            if latch.reason is not None and latch.reason.resumable:  # the store may come back
                words = f"{latch.reason.message} Submit it again under the run_id {run_id!r}."
                return self._turn_away(work, Reason(latch.reason.code, words))
            if texts != recorded:
                changed.append("artifact")
        if log.start.parent != (parent and parent.log.run_id):
            changed.append("parent run")
        if changed:
            return self._conflict(work, run_id, f"with another {' and '.join(changed)}")
        yield from self._go_on(log, parent)
        return log

    def _conflict(self, work: Submission, run_id: str, why: str) -> RunLog:
        words = f"The id {run_id!r} belongs to a run {why}. Use a new run_id."
        return self._turn_away(work, Reason("RUN_ID_CONFLICT", words))

    def _turn_away(self, work: Submission, reason: Reason) -> RunLog:
        """A refusal under an id of its own, so that the other run's record is untouched."""
        log = self.new_log(work, None)
        log.journal.open(log)
        try:
            self._announce(work, log, None)
            run = self.new_run(work, log, None, [])
            run.turned_away, run.reasons = True, [reason]
            drive(walk(run, pauses=False))  # neither `admit` nor `refuse` waits for anything
        finally:
            release(log)
        return log

    def _go_on(self, log: RunLog, parent: RunGate | None) -> Steps[None]:
        if open_gate_of(log):
            raise RunStateError(f"The run {log.run_id!r} cannot resume itself.")
        waiter = parent.latch if parent else Latch(None, 0.0, None)
        yield from waiter.wait_until(lambda: log.journal.claim(log), float("inf"))
        try:
            log.listener = self.listener
            if parent is not None and log.state.is_resumable and _has_moved_on(parent, log):
                return
            has_approver = self.deployment.services.approver is not None
            if _can_move(log, parent is not None or has_approver) and self._is_ours(log):
                yield from walk(self._next_pass(log, parent), self.pauses)
        finally:
            release(log)

    def _is_ours(self, log: RunLog) -> bool:
        """Raises `RunStateError` if this runtime may neither go on with the run nor end it."""
        if log.state.is_observed:  # it recorded no intents, so it could repeat an effect
            raise RunStateError(f"The run {log.run_id!r} was only observed. Start another.")
        whose = log.start.resumed_by
        if whose in (None, self.deployment.executor.resumed_by):  # any other would diverge
            return True
        if not has_lapsed(log):
            raise RunStateError(f"The run {log.run_id!r} is resumed by {whose}.")
        end_from_outside(log, "lapsed", [_LAPSED])  # or it could never be erased
        return False

    def _next_pass(self, log: RunLog, parent: RunGate | None) -> Run:
        for member in log.family():  # else it would not know what is already done
            if member.state.is_erased:
                raise RunStateError(
                    f"The run {member.run_id!r} was erased, so this one cannot go on."
                )
        assert log.state.request is not None
        work = Submission.recorded(log.state.request)
        _require_answer_type(work.frame)
        run = self._on_its_budget(log).new_run(work, log, parent, self.bind(work.frame), True)
        run.recorded = recorded_stages(log)
        run.attempts_made = log.state.stop.attempts if log.state.stop else 0
        policy = contents.Policy(policy=self.policy)
        log.append(records.RunResumed(parent=parent.log.run_id if parent else None, content=policy))
        return run


class HasRunner:
    """The base of `FrameRuntime`, through which batches and `govern` reach its runner."""

    _runner: Runner


def runner_of(runtime: HasRunner) -> Runner:
    return runtime._runner  # noqa: SLF001


def budget_entry(budget: Budget | None) -> records.BudgetLimit | None:
    """Return a budget's name and limit as a run's record stores them, or `None` for none."""
    return None if budget is None else {"name": budget.name, "usd": str(budget.usd)}


def _require_answer_type(frame: RequestFrame) -> None:
    """Without the pydantic class, its validators would be left out of the check."""
    schema = frame.output and frame.output.json_schema
    if schema and schema.model_name and schema.model is None:
        raise RunStateError(
            f"This run's answer is checked by the class {schema.model_name}, which is not defined "
            "here, or has changed. Import it as it was, then resume the run."
        )


def _has_moved_on(parent: RunGate, nested: RunLog) -> bool:
    """Whether a resumed run's record holds work that may rest on a nested run's refusal."""
    assert nested.state.ending is not None
    later = (record for record in parent.log.records if record.at > nested.state.ending.at)
    return parent.is_resumed and any(
        isinstance(record, _WORK) or (isinstance(record, records.ModelCall) and not record.failure)
        for record in later
    )


def _is_comparable(log: RunLog) -> bool:
    """The first user of an id may still be fetching the artifacts."""
    return log.state.context is not None or log.state.stop is not None


def _can_move(log: RunLog, even_unanswered: bool) -> bool:
    """Whether walking the run again could get it any further.

    Unanswered questions don't keep back a run that has an approver, nor a nested one, which is
    how its parent learns what it waits for.
    """
    if log.state.is_final:
        return False
    stop = log.state.stop
    if unknown := unknown_effects_in(log):
        if not isinstance(stop, records.Suspend):
            end_from_outside(log, "effect unknown", [unknown_effect(e.tool) for e in unknown])
        return False
    if even_unanswered or not (isinstance(stop, records.Suspend) and stop.approvals):
        return True
    return not {*stop.approvals} <= {approval.id for approval in open_approvals_in(log)}
