"""Start, nest and resume runs. Whoever walks a run owns it in the journal for that time."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from decimal import Decimal

from .._checks.validator import BoundCriterion, bind_criteria
from .._codes import Reason
from .._current import current_gate
from .._errors import RunStateError, RunStopped
from .._frames.frame import IntentType, RequestFrame
from .._gate.enclosure import enclosing_call
from .._gate.gate import Gate
from .._gate.handlers import unknown_effect
from .._gate.latch import Latch
from .._gate.recorded import await_replay
from .._journal.budget import Budget
from .._journal.log import JOURNAL_FORMAT, Data, Event, Heading, RunLog
from .._journal.outcomes import ENDINGS
from .._journal.status import is_final, is_observed, is_resumable
from .._journal.summary import Summary, has_lapsed
from .._policy.policy import OrgPolicy
from .._policy.profiles import DispatchProfile
from .._policy.terms import terms_for
from .._steps import Sleep, Steps
from .artifacts import fetch_artifacts
from .finish import end_from_outside, refusal_of
from .machine import recorded_stages, release, walk
from .run import Deployment, Run
from .submission import Submission

_WORK = ("nested_run", "tool_decided", "tool_result", "validate")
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

    def paced(self) -> Runner:
        """The same, pausing before each stage."""
        return replace(self, pauses=True)

    def start(self, work: Submission, run_id: str | None, parent: Gate | None) -> Steps[RunLog]:
        criteria = self.bind(work)  # a misspelt check raises before there is a run
        if parent is not None and not parent._terms.observed:  # that one may limit nothing
            return self._beside(parent)._start_nested(work, run_id, parent, criteria)
        log = self.new_log(work, run_id)
        return (
            self._start_chosen(work, log, criteria)
            if log.chosen
            else self._walk(work, log, None, criteria)
        )

    def _start_chosen(
        self, work: Submission, log: RunLog, criteria: list[BoundCriterion]
    ) -> Steps[RunLog]:
        pause = 0.002
        while not log.journal.open(log):
            theirs = log.journal.find(log.run_id)
            if theirs is None or _is_comparable(theirs):
                return (yield from self._continue(work, log.run_id, None))
            yield Sleep(pause := min(pause * 1.5, 0.1))
        return (yield from self._walk(work, log, None, criteria))

    def _beside(self, parent: Gate) -> Runner:
        """What a durable run has done must be in its own journal, or a resume would do it again."""
        journal, host = parent._log.journal, self.deployment.host
        if not journal.durable or journal is host.journal:
            return self
        return replace(
            self, deployment=replace(self.deployment, host=replace(host, journal=journal))
        )

    def _on_its_budget(self, log: RunLog) -> Runner:
        """A run draws on the budget that it began on, whichever runtime resumes it."""
        began_on, host = recorded_budget(log), self.deployment.host
        if began_on is None or (host.budget and host.budget.name == began_on["name"]):
            return self
        budget = Budget(began_on["name"], Decimal(began_on["usd"]))
        host = replace(host, budget=budget, account=host.journal.account(budget))
        return replace(self, deployment=replace(self.deployment, host=host))

    def resume(self, run_id: str) -> Steps[RunLog]:
        log = self.deployment.host.journal.require(run_id)
        if outer := log.entries[0][2]["parent"]:  # alone, it would escape its parent's limits
            raise RunStateError(f"The run {run_id!r} is nested. Resume {outer!r} instead.")
        yield from self._go_on(log, None)
        return log

    def bind(self, work: Submission) -> list[BoundCriterion]:
        strict = self.profiles[work.frame.intent_type].strict_validation
        return bind_criteria(work.frame, self.policy.required_criteria, strict)

    def new_log(self, work: Submission, run_id: str | None, chosen: bool = True) -> RunLog:
        frame = work.frame
        heading = Heading(
            run_id or os.urandom(16).hex(),
            frame.trace_id,
            str(frame.intent_type),
            frame.capability,
        )
        return RunLog(heading, self.deployment.host.journal, chosen and run_id is not None)

    def new_run(
        self,
        work: Submission,
        log: RunLog,
        parent: Gate | None,
        criteria: list[BoundCriterion],
        resumed: bool = False,
    ) -> Run:
        frame, host = work.frame, self.deployment.host
        profile, outer = self.profiles[frame.intent_type], parent._terms if parent else None
        terms = terms_for(
            frame, self.policy, profile, host.tools, work.identity, work.context, outer
        )
        if is_observed(log):
            terms.observed, terms.offered = True, {}
            terms.offer([*frame.limits.tools, *(t.name for t in self.deployment.executor.tools)])
        gate = Gate(log, terms, host, parent, resumed)
        return Run(self.deployment, frame, terms, criteria, work.history, log, gate)

    def _announce(self, work: Submission, log: RunLog, parent: Gate | None) -> None:
        log.listener = self.listener
        outer = parent and parent._log.run_id
        data = {"format": JOURNAL_FORMAT, "identity": work.identity.name, "parent": outer}
        data["executor"] = self.deployment.executor.name
        if self.deployment.executor.resumed_by:
            data["resumed_by"] = self.deployment.executor.resumed_by
        if (budget := self.deployment.host.budget) is not None:
            data["budget"] = budget_entry(budget)
        if self.observes and parent is None:  # inside an enforced run, it is enforced
            data["mode"] = "observe"
        log.add("run_started", data, work.content() | {"policy": self.policy})

    def _walk(
        self, work: Submission, log: RunLog, parent: Gate | None, criteria: list[BoundCriterion]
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
                data = {"by": type(error).__name__, "attempts": 0, "seconds": 0.0}
                if log.entries:
                    log.add("run_interrupted", data)
                raise
            yield from walk(run, self.pauses)
        finally:
            release(log)
        return log

    def _start_nested(
        self, work: Submission, run_id: str | None, parent: Gate, criteria: list[BoundCriterion]
    ) -> Steps[RunLog]:
        """A resumed parent finds the run again by its work and its place.

        Those are content: in the id, a digest of the work would outlast erasure.
        """
        outer, attempt, chosen = parent._log, parent._models.attempt, run_id is not None
        place, origin = f"{attempt}-{enclosing_call(outer)}", None
        if run_id is None:
            origin = {"place": place, "work": work.digest()}
            run_id = yield from _recorded_id(parent, **origin)
        with parent._latch.lock:
            if parent._latch.closed:
                raise RunStopped(
                    "This code was started by a run that is over, so it can start no other. For "
                    "work of its own, run it in a new contextvars.Context()."
                )
            parent._models.passed = True  # its work is metered, in the nested run
            run_id = run_id or f"{outer.run_id}.n{place}-{len(outer.children) + 1}"
            log = outer.children.get(run_id)
            if is_new := log is None:
                log = self.new_log(work, run_id, chosen)
                log.outer = outer
                if not log.journal.open(log):
                    return self._conflict(work, run_id, "with another parent run")
                self._announce(work, log, parent)
                outer.children[run_id] = log
                outer.add("nested_run", {"nested_run_id": run_id, "attempt": attempt}, origin)
        assert log is not None
        if is_new:
            yield from self._walk(work, log, parent, criteria)
        elif chosen:
            log = yield from self._continue(work, run_id, parent)
        else:
            yield from self._go_on(log, parent)
        ending = log.last("suspend", *ENDINGS)
        if ending is not None and ending[1] == "suspend":
            raise parent._latch.stop(Reason(**ending[2]["reasons"][0]))
        return log

    def _continue(self, work: Submission, run_id: str, parent: Gate | None) -> Steps[RunLog]:
        """A reused id goes on with its run, but only for the very same work."""
        journal = self.deployment.host.journal
        log = (parent and parent._log.children.get(run_id)) or journal.find(run_id)
        if log is None:
            return self._conflict(
                work, run_id, "that has finished, and that the journal has dropped"
            )
        latch = Latch(None, 0.0, None)
        yield from latch.wait_until(lambda: _is_comparable(log), float("inf"))
        if is_observed(log) and not self.observes:  # its answer was never held to the checks
            return self._conflict(work, run_id, "that was only observed")
        started = log.content_of("run_started")
        if not started:
            return self._conflict(work, run_id, "whose content was erased")
        theirs = Submission.recorded(started).parts()
        changed = [name for name, ours in work.parts().items() if ours != theirs[name]]
        recorded = log.content_of("resolve_context").get("artifacts")
        if not changed and (recorded is not None or is_final(log)) and log.last("resolve_context"):
            try:
                texts = yield from fetch_artifacts(work.frame, self.deployment.artifacts, latch)
            except RunStopped:
                texts = None
            if latch.reason is not None and latch.reason.resumable:  # the store may come back
                words = f"{latch.reason.message} Submit it again under the run_id {run_id!r}."
                return self._turn_away(work, Reason(latch.reason.code, words))
            if texts != recorded:
                changed.append("artifact")
        if log.entries[0][2]["parent"] != (parent and parent._log.run_id):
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
        self._announce(work, log, None)
        stage = {"attempt": 1, "attempts": 0, "seconds": 0.0}
        log.add("admit", stage | {"signal": "violations"})
        log.add("refuse", stage | {"signal": "end"} | refusal_of([reason]))
        log.journal.release(log, 0.0)
        return log

    def _go_on(self, log: RunLog, parent: Gate | None) -> Steps[None]:
        inside = current_gate.get()
        while inside is not None:
            if inside._log is log and not inside._latch.closed:
                raise RunStateError(f"The run {log.run_id!r} cannot resume itself.")
            inside = inside._parent
        waiter = parent._latch if parent else Latch(None, 0.0, None)
        yield from waiter.wait_until(lambda: log.journal.claim(log), float("inf"))
        try:
            log.listener = self.listener
            if parent is not None and is_resumable(log) and _has_moved_on(parent, log):
                return
            if _can_move(log, parent is not None or self.deployment.host.approver is not None):
                if is_observed(log):  # it recorded no intents, so it could repeat an effect
                    raise RunStateError(f"The run {log.run_id!r} was only observed. Start another.")
                whose = log.entries[0][2].get("resumed_by")
                if whose not in (None, self.deployment.executor.resumed_by):  # or it would diverge
                    if not has_lapsed(log):
                        raise RunStateError(f"The run {log.run_id!r} is resumed by {whose}.")
                    end_from_outside(log, [_LAPSED])  # or it could never be erased
                    return
                for member in log.family():  # else it would not know what is already done
                    if member.entries and member.entries[0][3] is None:
                        raise RunStateError(
                            f"The run {member.run_id!r} was erased, so this one cannot go on."
                        )
                work = Submission.recorded(log.content_of("run_started"))
                _require_answer_type(work.frame)
                run = self._on_its_budget(log).new_run(work, log, parent, self.bind(work), True)
                run.recorded = recorded_stages(log)
                paused = log.last("suspend", "run_interrupted", "escalate")
                run.attempts_made = paused[2]["attempts"] if paused else 0
                outer = {"parent": parent._log.run_id} if parent else {}
                log.add("run_resumed", outer, {"policy": self.policy})
                yield from walk(run, self.pauses)
        finally:
            release(log)


def budget_entry(budget: Budget | None) -> Data | None:
    return None if budget is None else {"name": budget.name, "usd": str(budget.usd)}


def recorded_budget(log: RunLog) -> Data | None:
    return (log.last("budget_changed") or log.entries[0])[2].get("budget")


def _recorded_id(parent: Gate, place: str, work: str) -> Steps[str | None]:
    if (recorded := parent._nested) is not None:
        with parent._latch.lock:
            if (run_id := recorded.take(place, work)) is not None:
                return run_id
        what = "started another nested frame than the one"
        yield from await_replay(parent._latch, lambda: recorded.all_met(place), what)
    return None


def _require_answer_type(frame: RequestFrame) -> None:
    """Without the pydantic class, its validators would be left out of the check."""
    schema = frame.output and frame.output.json_schema
    if schema and schema.model_name and schema.model is None:
        raise RunStateError(
            f"This run's answer is checked by the class {schema.model_name}, which is not defined "
            "here, or has changed. Import it as it was, then resume the run."
        )


def _has_moved_on(parent: Gate, nested: RunLog) -> bool:
    """Whether a resumed run's record holds work that may rest on a nested run's refusal."""
    stopped_at = next(at for at, kind, _, _ in reversed(nested.entries) if kind == "escalate")
    return parent._resumed and any(
        at > stopped_at and (kind in _WORK or (kind == "model_call" and not data["failure"]))
        for at, kind, data, _ in parent._log.entries
    )


def _is_comparable(log: RunLog) -> bool:
    """The first user of an id may still be fetching the artifacts."""
    return log.last("resolve_context", "run_interrupted", *ENDINGS) is not None


def _can_move(log: RunLog, even_unanswered: bool) -> bool:
    """Whether walking the run again could get it any further.

    Unanswered questions don't keep back a run that has an approver, nor a nested one, which is
    how its parent learns what it waits for.
    """
    pause = log.last("suspend", "run_interrupted", *ENDINGS)
    if is_final(log):
        return False
    summary = Summary(log)
    if unknown := summary.unknown_effects:
        if pause is None or pause[1] != "suspend":
            progress = pause[2] if pause else {"attempts": 0, "seconds": 0.0}
            data = refusal_of([unknown_effect(effect.tool) for effect in unknown])
            data |= {"attempts": progress["attempts"], "seconds": progress["seconds"]}
            log.add("suspend", data | {"approvals": [], "attempt": 0, "signal": "end"})
        return False
    asked = pause[2].get("approvals") if pause else None
    return even_unanswered or not asked or len(summary.awaited(asked)) < len(asked)
