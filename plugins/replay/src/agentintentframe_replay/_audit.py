"""Derive each step of one run again, and say where the record differs."""

from collections import defaultdict
from collections.abc import Callable, Iterator

from agentintentframe import TRANSITIONS, records
from agentintentframe.auditing import FROM_OUTSIDE, refused_at, violations

from ._audit_calls import CallAudit
from ._audit_costs import CostAudit
from ._audit_drafts import DraftAudit
from ._timeline import RecordedRun, Step

Place = tuple[str, int]  # a stage, and its attempt
_CAUSES = {"CANCELLED": "cancelled", "RUN_LAPSED": "lapsed", "EFFECT_UNKNOWN": "effect unknown"}


class Audit:
    """`note` takes what could not be derived."""

    def __init__(self, run: RecordedRun, note: Callable[[str], None]) -> None:
        self._run = run
        self._drafts = DraftAudit(run, note)
        self._parts = (self._drafts, CostAudit(run, note), CallAudit(run))
        self._next: Place | None = (records.Admit.kind, 1)
        self._ended = False
        self._ways: defaultdict[Place, set[Place]] = defaultdict(set)
        self._earlier_ways: dict[Place, set[Place]] = {}

    def problems(self, step: Step) -> Iterator[str]:
        match record := step.record:
            case records.RunResumed():
                if self._ended:
                    yield "the run was resumed after it had ended"
                self._next = (records.Admit.kind, 1)
                self._earlier_ways = {place: set(ways) for place, ways in self._ways.items()}
            case records.ModelReserved() | records.EffectStarted() if self._ended:
                yield "a call was started after the run had ended"
            case records.Stage():
                yield from self._transition(record)
        if isinstance(record, records.Admit):
            yield from self._admission(record)
        elif isinstance(record, records.Unfulfilled):
            yield from self._refusal(record)
        for part in self._parts:
            yield from part.problems(step)

    def _transition(self, record: records.Stage) -> Iterator[str]:
        stage, attempt, signal = record.kind, record.attempt, record.signal
        if not self._is_from_outside(record) and not self._reaches((stage, attempt)):
            due = "{} of attempt {}".format(*self._next) if self._next else "no stage"
            yield f"{stage} of attempt {attempt} is out of order: {due} was due"
        self._next = None
        if signal in TRANSITIONS[stage]:
            self._next = (TRANSITIONS[stage][signal], attempt + (stage == "repair"))
            if signal != "pending":
                self._ways[stage, attempt].add(self._next)
        elif signal != "end" or TRANSITIONS[stage]:
            yield f"{stage} cannot report {signal!r}"
        elif isinstance(record, records.Escalate):
            self._ended = not record.resumable and [*record.codes] != ["JOURNAL_ERROR"]
        elif not isinstance(record, records.Suspend):
            self._ended = True

    def _is_from_outside(self, record: records.Stage) -> bool:
        if self._ended or not isinstance(record, records.Unfulfilled):
            return False
        cause = _CAUSES.get(record.codes[0])
        if cause is None or FROM_OUTSIDE[cause] != record.kind:
            return False
        if cause == "lapsed":
            return isinstance(self._run.state.ending, records.Suspend)
        # Older records name no cause. They give an unknown effect's ending the attempt 0.
        return record.cause == cause or cause == "cancelled" or record.attempt == 0

    def _reaches(self, place: Place) -> bool:
        """A resumed run passes silently through the stages that it has recorded before."""
        ahead, seen = [self._next] if self._next else [], set()
        while ahead and place not in ahead:
            seen.add(here := ahead.pop())
            ahead += self._earlier_ways.get(here, set()) - seen
        return bool(ahead)

    def _admission(self, record: records.Admit) -> Iterator[str]:
        run = self._run
        if record.signal == "admitted" and not run.erased:
            criteria = self._drafts.criteria()
            terms = run.terms_under(run.policy, run.identity, None)
            for reason in violations(run.frame, terms, not criteria or bool(criteria.arguments)):
                yield f"the frame was admitted, and its policy gives {reason.code}"

    def _refusal(self, record: records.Unfulfilled) -> Iterator[str]:
        codes = list(dict.fromkeys(reason.code for reason in record.reasons))
        before = next(reversed(self._run.state.stages), None)
        found = before.violations if isinstance(before, records.Admit) else None
        if ([*record.codes], record.refused_at) != (codes, refused_at(codes[0])):
            yield f"the codes of {record.kind} are not those of its reasons"
        elif isinstance(record, records.Refuse) and found is not None and [*found] != codes:
            yield "the refusal gives other codes than admission did"
