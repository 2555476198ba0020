"""Where other ceilings would have stopped a run, or let it go on."""

from __future__ import annotations

import math
from collections.abc import Iterator

from agentintentframe import ASSESSMENT_SUFFIX, Completion, count_tokens, records
from agentintentframe.auditing import (
    MAX_INPUT_CHARS,
    dollars,
    is_cut_off,
    reservation_for,
    to_picos,
)

from ._timeline import Step
from ._trial import Finding, Side, Trial, cannot_tell, changed

# The steps that a run past its deadline would not have reached as they are.
_TIMED = (
    records.ModelReserved,
    records.ModelCall,
    records.ToolDecided,
    records.ToolReturned,
    records.EffectSettled,
    records.Invoke,
    records.Unfulfilled,
)
_FRAMING = 256  # at most this many bytes of a prompt go with a criterion, besides its own words


class LimitTrial:
    """Calls and dollars are counted in every enclosing run too, as the gate counts them."""

    def __init__(self, trial: Trial, parent: LimitTrial | None) -> None:
        self._trial = trial
        self._outer = parent._lineage if parent else ()
        self._calls = 0
        self._calls_forgiven = 0  # those that a passing fault used up, once the run has gone on
        self._spent = 0
        self._doubt = 0  # how far from `_spent` the supposed run's spending could be
        self._held: dict[tuple[str, int], int] = {}
        self._used = 0.0
        self._clock_zero = 0.0
        self._stopped_at: Step | None = None  # the first sign that this pass was cut short

    @property
    def _lineage(self) -> tuple[LimitTrial, ...]:
        return self, *self._outer

    def findings(self, step: Step) -> Iterator[Finding]:
        record, run_id = step.record, step.run.log.run_id
        self._follow_the_clock(step)
        if isinstance(record, _TIMED):
            yield from self._deadline(record)
        match record:
            case records.ModelReserved():
                yield from self._reserve(record)
            case records.ModelUnsent():
                for run in self._lineage:
                    run._calls -= 1
                    run._held.pop((run_id, record.call), None)
            case records.ModelCall():
                yield from self._reply(record)
                yield from self._settle(record)
            case records.ChargeWrittenOff():
                for run in self._lineage:
                    run._spent -= record.cost_picos
            case records.Escalate():
                for finding in self._stop(record):
                    yield finding if finding.ends else finding._replace(at=self._stopped_at)
                self._calls_forgiven = record.calls_failed

    def _follow_the_clock(self, step: Step) -> None:
        match record := step.record:
            case records.RunStarted() | records.RunResumed():
                self._clock_zero, self._stopped_at = record.at - self._used, None
            case records.Stage(signal="stopped") | records.ModelCall(failure="ABANDONED"):
                self._stopped_at = self._stopped_at or step
            case records.Escalate():
                self._used = record.seconds - record.seconds_lost
            case records.Ending() | records.Halt():
                self._used = record.seconds

    def _deadline(self, record: records.Record) -> Iterator[Finding]:
        codes = record.codes if isinstance(record, records.Unfulfilled) else ()
        old = new = math.inf
        for run in self._lineage:
            old = min(old, run._clock_zero + (run._trial.old.terms.deadline_seconds or math.inf))
            new = min(new, run._clock_zero + (run._trial.new.terms.deadline_seconds or math.inf))
        if not codes and new < record.at < old:
            seconds = record.at - self._clock_zero
            yield changed(f"The run would be past its deadline, {seconds:.3g} s in.", ends=True)
        elif new > old and (
            "DEADLINE_EXCEEDED" in codes or ("EFFECT_UNKNOWN" in codes and record.at >= old)
        ):
            yield changed("The run would have had more time.", at=self._stopped_at)

    @property
    def _caps(self) -> tuple[int, int]:
        return self._trial.old.terms.max_tokens, self._trial.new.terms.max_tokens

    def _reply(self, call: records.ModelCall) -> Iterator[Finding]:
        (old, new), response = self._caps, call.content.response if call.content else None
        if old == new or response is None:
            return
        said = response.output_tokens
        counted = bool(said) and said == call.output_tokens
        size = (
            said
            if said and counted
            else count_tokens(response.text + "".join(map(str, response.tool_calls)))
        )
        whole = isinstance(response.native, Completion)
        obeys = not whole and "output_cap" in self._trial.run.admission.enforces
        was_cut = is_cut_off(response, old)
        if new > old:
            if was_cut and obeys:
                yield changed(f"A reply that was cut off at {old} tokens would have had {new}.")
            elif was_cut:
                yield cannot_tell("A reply was cut off, and the gate does not set its cap.")
        elif obeys and not counted and call.output_tokens == old:  # charged at its cap
            yield cannot_tell(f"A reply's size was not reported, and may be above {new} tokens.")
        elif size > new or (is_cut_off(response, new) and not was_cut):
            if obeys and (counted or not response.tool_calls):
                about = "" if counted else "about "
                yield changed(f"A reply of {about}{size} tokens would be cut off at {new}.")
            else:
                yield cannot_tell(f"A reply of about {size} tokens might be cut off at {new}.")

    def _calls_left(self, side: int) -> int:
        return min(
            run._trial.sides[side].terms.model_calls - run._calls + run._calls_forgiven
            for run in self._lineage
        )

    def _dollars_left(self, side: int, less_held: bool = False) -> float:
        return min(
            _limit(run._trial.sides[side]) - run._spent - less_held * sum(run._held.values())
            for run in self._lineage
        )

    def _reworded(self) -> int:
        """The most tokens by which a prompt could be longer or shorter."""
        was, would = self._trial.old.terms, self._trial.new.terms
        if self._trial.effects_off and any(
            was.has_effects(tool) != would.has_effects(tool) for tool in was.grant.values()
        ):
            return MAX_INPUT_CHARS  # a repair would be offered other tools, of a size not recorded
        old, new = self._trial.old.criteria, self._trial.new.criteria
        words = [prose for prose, _ in old.wording ^ new.wording]
        if bool(old.rated) != bool(new.rated):
            words.append(ASSESSMENT_SUFFIX)
        # Once as a requirement, and once more as a correction.
        return sum(2 * (len(text.encode("utf-8", "surrogatepass")) + _FRAMING) for text in words)

    def _supposed(
        self, picos: int, tokens: int, call: records.ModelCall | None
    ) -> tuple[float, float]:
        """The least and the most that a reservation would be. `call` has the model's rates."""
        (old, new), reworded = self._caps, self._reworded()
        countable = self._trial.run.admission.counts_tokens
        if old == new and not reworded and not countable:
            return picos, picos
        if reservation_for(call, tokens, old) != picos:  # no rates, a tier, or a cap of its own
            # Whatever the rates, it changes at most in proportion to the cap.
            least, most = min(picos, picos * new // old), max(picos, -(-picos * new // old))
            return 0 if reworded or countable else least, math.inf if reworded else most
        # A provider's own count may stand in for the bound on a call that would not fit.
        fewest = min(tokens, call.input_tokens) if call and countable else tokens
        return (
            reservation_for(call, max(0, fewest - reworded), new),
            reservation_for(call, tokens + reworded, new),
        )

    def _reserve(self, held: records.ModelReserved) -> Iterator[Finding]:
        picos, (old, new) = held.reserved_picos, self._caps
        if self._calls_left(1) <= 0 < self._calls_left(0):
            yield changed("The run would be out of model calls.", ends=True)
        if new < old and held.output_tokens not in (0, old) and held.output_tokens > new:
            yield cannot_tell(f"The model sets its own cap, which may be above {new} tokens.")
        most: float = picos
        if (left := self._dollars_left(1)) < math.inf:
            made = self._trial.run.log.state.model_calls.get(held.call)
            least, most = self._supposed(picos, held.input_tokens, made.booked if made else None)
            doubt = max(run._doubt for run in self._lineage)
            room = self._dollars_left(1, less_held=True) - doubt
            no_worse = most <= picos and room >= self._dollars_left(0, less_held=True)
            if not no_worse and least > left + doubt:
                yield changed(
                    f"A model call could cost {dollars(int(least))}, and the run would have "
                    f"{dollars(max(0, int(left)))} left.",
                    ends=True,
                )
            elif not no_worse and most > room:
                yield cannot_tell("A model call might not fit the dollar limit.")
        for run in self._lineage:
            run._calls += 1
            run._held[self._trial.run.log.run_id, held.call] = picos

    def _settle(self, call: records.ModelCall) -> Iterator[Finding]:
        cost, (old, new), doubt = call.cost_picos, self._caps, 0
        held = self._trial.run.reservation_of(call)
        if self._trial.new.limited and ((reworded := self._reworded()) or old != new):
            # A call that reported no usage was charged its cap.
            recapped = abs(new - old) if call.estimated and call.output_tokens == old else 0
            doubt = reservation_for(call, reworded, recapped)
        for run in self._lineage:
            run._held.pop((self._trial.run.log.run_id, call.call), None)
            run._spent += cost
            run._doubt += doubt
        if cost > held.reserved_picos and self._dollars_left(1) < 0 <= self._dollars_left(0):
            yield changed("A model call would take the run past its dollar limit.", ends=True)

    def _stop(self, ending: records.Escalate) -> Iterator[Finding]:
        (old, new), code = self._caps, ending.codes[0]
        if code == "MODEL_CALLS_EXHAUSTED" and self._calls_left(1) > max(0, self._calls_left(0)):
            if self._calls_left(0) > 0:
                yield cannot_tell("The model needs spare calls for its own retries.")
            else:
                yield changed("The run would have had another model call.")
        elif code == "UNENFORCEABLE" and new > old:
            yield cannot_tell(f"The model's own cap may be within {new} tokens.")
        elif code == "UNPRICED_MODEL" and self._trial.old.limited and not self._trial.new.limited:
            yield changed("No dollar limit would apply, so the model would need no price.")
        elif code == "BUDGET_EXHAUSTED":
            yield from self._out_of_money(ending.shortfall)

    def _out_of_money(self, short: records.Shortfall | None) -> Iterator[Finding]:
        (old, new), needed = self._caps, short["needed_picos"] if short else None
        doubt = max(run._doubt for run in self._lineage)
        left, had = self._dollars_left(1), self._dollars_left(0)
        cheaper = new < old or doubt or self._reworded()
        if needed is not None and self._calls_left(1) <= 0:
            yield changed(
                "The run would be out of model calls before it was out of money.", ends=True
            )
        elif short is None or short["budget"] is not None:
            if cheaper:
                yield cannot_tell("A shared budget stopped the run, and its state is not recorded.")
        elif left <= had and not cheaper:
            return
        elif needed is None:  # a call cost more than its reservation
            if left >= 0:
                yield changed("The run would have stayed within its dollar limit.")
        else:
            last = next(reversed(self._trial.run.log.state.booked_calls), None)
            least, most = self._supposed(needed, short["input_tokens"] or 0, last)
            if most <= self._dollars_left(1, less_held=True) - doubt:
                yield changed("The run could have afforded its next model call.")
            elif least <= left + doubt:
                yield cannot_tell("The next model call might have fitted the dollar limit.")


def _limit(side: Side) -> float:
    return math.inf if side.terms.cost_usd is None else to_picos(side.terms.cost_usd)
