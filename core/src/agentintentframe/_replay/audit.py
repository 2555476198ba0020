"""Derive each step of one run again, and say where the record differs."""

from collections import defaultdict
from collections.abc import Callable, Iterator

from .._codes import Reason
from .._journal.log import Data
from .._lifecycle.finish import refusal_of
from .._lifecycle.transitions import FIRST_STAGE, TRANSITIONS
from .._policy.admission import violations
from .audit_calls import CallAudit
from .audit_costs import CostAudit
from .audit_drafts import DraftAudit
from .timeline import RecordedRun, Step

Place = tuple[str, int]  # a stage, and its attempt


class Audit:
    """`note` takes what could not be derived."""

    def __init__(self, run: RecordedRun, note: Callable[[str], None]) -> None:
        self._run = run
        self._drafts = DraftAudit(run, note)
        self._parts = (self._drafts, CostAudit(run, note), CallAudit(run))
        self._next: Place | None = (FIRST_STAGE, 1)
        self._ended = self._waits = False
        self._ways: defaultdict[Place, set[Place]] = defaultdict(set)
        self._earlier_ways: dict[Place, set[Place]] = {}
        self._violations: list[str] | None = None

    def problems(self, step: Step) -> Iterator[str]:
        kind, data = step.kind, step.data
        if kind == "run_resumed":
            if self._ended:
                yield "the run was resumed after it had ended"
            self._next = (FIRST_STAGE, 1)
            self._earlier_ways = {place: set(ways) for place, ways in self._ways.items()}
        elif kind in ("model_reserved", "effect_started") and self._ended:
            yield "a call was started after the run had ended"
        elif kind in TRANSITIONS:
            yield from self._transition(kind, data)
        if kind == "admit":
            yield from self._admission(data)
        elif kind in ("refuse", "escalate", "suspend"):
            yield from self._refusal(kind, data)
        for part in self._parts:
            yield from part.problems(step)

    def _transition(self, stage: str, data: Data) -> Iterator[str]:
        attempt, signal = data["attempt"], data["signal"]
        # A resume that finds an unknown effect suspends the run without entering a stage.
        held_back = stage == "suspend" and attempt == 0 and not self._ended
        # Nor does one that ends a run whose caller never came back, nor does a cancellation.
        code = data["codes"][0] if stage == "escalate" and not self._ended else None
        from_outside = code == "CANCELLED" or (code == "RUN_LAPSED" and self._waits)
        self._waits = stage == "suspend"
        if not (held_back or from_outside) and not self._reaches((stage, attempt)):
            due = "{} of attempt {}".format(*self._next) if self._next else "no stage"
            yield f"{stage} of attempt {attempt} is out of order: {due} was due"
        self._next = None
        if signal in TRANSITIONS[stage]:
            self._next = (TRANSITIONS[stage][signal], attempt + (stage == "repair"))
            if signal != "pending":
                self._ways[stage, attempt].add(self._next)
        elif signal != "end" or TRANSITIONS[stage]:
            yield f"{stage} cannot report {signal!r}"
        elif stage != "suspend" and list(data.get("codes", ())) != ["JOURNAL_ERROR"]:
            self._ended = not (stage == "escalate" and data.get("resumable"))

    def _reaches(self, place: Place) -> bool:
        """A resumed run passes silently through the stages that it has recorded before."""
        ahead, seen = [self._next] if self._next else [], set()
        while ahead and place not in ahead:
            seen.add(here := ahead.pop())
            ahead += self._earlier_ways.get(here, set()) - seen
        return bool(ahead)

    def _admission(self, data: Data) -> Iterator[str]:
        run, self._violations = self._run, data.get("violations")
        if data["signal"] == "admitted" and not run.erased:
            criteria = self._drafts.criteria()
            terms = run.terms_under(run.policy, run.identity, None)
            for reason in violations(run.frame, terms, not criteria or bool(criteria.arguments)):
                yield f"the frame was admitted, and its policy gives {reason.code}"

    def _refusal(self, stage: str, data: Data) -> Iterator[str]:
        derived = refusal_of([Reason(**reason) for reason in data["reasons"]])
        if any(data[name] != derived[name] for name in ("codes", "refused_at")):
            yield f"the codes of {stage} are not those of its reasons"
        elif stage == "refuse" and self._violations not in (None, data["codes"]):
            yield "the refusal gives other codes than admission did"
