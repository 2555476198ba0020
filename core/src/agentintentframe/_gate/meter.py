"""Count a run's model calls, and reserve money against every limit that applies to it.

A call draws on the run's own dollar limit, those of the runs it is nested in, and their budgets.
Amounts are whole picodollars (10**-12 dollars), so sums are exact.

Invariants:
- A call's worst cost is reserved under all of those limits, or under none.
- Each reservation is settled exactly once: at the call's cost, or at zero if it was never sent.
- A cost above the reservation is booked in full, and stops the run if it passes a limit.
- A call counts against `model_calls` in its own run and in every run around it.
- A call waits for room only if other reservations are in the way, and they can settle without it.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from .._codes import Reason
from .._interrupts import uninterrupted
from .._journal.account import Account, Fit
from .._journal.budget import Budget
from .._journal.records import Shortfall
from .._models.prices import dollars, to_picos
from .._policy.terms import Terms
from .._steps import Steps
from .latch import Latch
from .services import Services


class DollarLimit(NamedTuple):
    """The most that an account may reach, in picodollars. A run's own limit names no `budget`."""

    account: Account
    limit: int
    wait_seconds: float = 60.0
    budget: str | None = None

    @property
    def label(self) -> str:
        return "the run's cost_usd" if self.budget is None else f"the budget {self.budget!r}"


@dataclass(slots=True, eq=False, repr=False)
class Reservation:
    """The money and tokens set aside for one call in flight.

    If it `encloses`, nested runs may go on inside the call, so it cannot settle before they end.
    """

    picos: int
    input_tokens: int
    output_tokens: int
    encloses: bool
    is_retry: bool = False


class Meter:
    __slots__ = ("_latch", "_most_calls", "_parent", "calls", "holds", "limits", "unanswered")

    def __init__(
        self,
        latch: Latch,
        terms: Terms,
        services: Services,
        parent: Meter | None,
        calls: int = 0,
        spent: int = 0,
    ) -> None:
        self._latch = latch
        self._parent = parent
        self._most_calls = terms.model_calls
        self.calls = calls
        self.unanswered = 0  # what calls that got no reply were charged
        self.holds: list[Reservation] = []
        self.limits: tuple[DollarLimit, ...] = parent.limits if parent else ()
        if terms.cost_usd is not None:
            limit = to_picos(terms.cost_usd)
            self.limits += (DollarLimit(Account(spent), limit),)
        if services.budget is not None and services.account is not None:
            self.limits = _with_budget(self.limits, services.budget, services.account)

    @property
    def budget(self) -> DollarLimit | None:
        """The shared budget that this run's calls draw on, the innermost if there are several."""
        for cap in reversed(self.limits):
            if cap.budget is not None:
                return cap
        return None

    def _lineage(self) -> list[Meter]:
        return [self, *self._parent._lineage()] if self._parent else [self]

    def try_hold(self, hold: Reservation) -> tuple[Fit, DollarLimit | None]:
        """Reserve everywhere, or name the limit in the way. Raises if the run must stop."""
        with self._latch.lock, uninterrupted(self.budget is not None):
            self._latch.check()
            self.require_a_call_left(is_retry=hold.is_retry)
            for taken, cap in enumerate(self.limits):
                fit = None
                try:
                    fit = cap.account.hold(hold.picos, cap.limit)
                finally:
                    for earlier in self.limits[:taken] if fit != "held" else ():
                        earlier.account.settle(hold.picos, 0)
                if fit != "held":
                    pinned = self._enclosing(cap)
                    stuck = pinned and cap.account.spent + pinned + hold.picos > cap.limit
                    return ("never" if stuck else fit), cap
            self.open(hold)
            return "held", None

    def require_a_call_left(self, spare: int = 0, is_retry: bool = False) -> None:
        meter: Meter | None = self
        while meter is not None:
            if meter.calls + spare >= meter._most_calls:
                words = (
                    f"The run has made {meter.calls} of its {meter._most_calls} model calls, and "
                    f"needs {1 + spare} more. "
                    "Raise model_calls, or ask for less."
                )
                self._latch.forbid(Reason("MODEL_CALLS_EXHAUSTED", words, resumable=is_retry))
            meter = meter._parent

    def open(self, hold: Reservation) -> None:
        self.holds.append(hold)
        meter: Meter | None = self
        while meter is not None:
            meter.calls += 1
            meter = meter._parent

    def _enclosing(self, cap: DollarLimit) -> int:
        """The money reserved by calls that this one is inside, which waiting cannot free."""
        return sum(
            hold.picos
            for meter in self._lineage()
            if any(cap.account is theirs.account for theirs in meter.limits)
            for hold in meter.holds
            if hold.encloses
        )

    def wait_for_room(self, hold: Reservation, fit: Fit, cap: DollarLimit | None) -> Steps[None]:
        """Go on from a `try_hold` that failed: wait if that can help, else stop the run."""

        def decided() -> bool:
            nonlocal fit, cap
            fit, cap = self.try_hold(hold)
            return fit != "wait"

        if fit == "wait" and cap is not None:
            yield from self._latch.wait_until(decided, cap.wait_seconds)
        if cap is not None:
            short = Shortfall(
                budget=cap.budget, needed_picos=hold.picos, input_tokens=hold.input_tokens
            )
            raise self._latch.stop(self._no_room(hold, cap, retryable=fit == "wait"), "", short)

    def _no_room(self, hold: Reservation, cap: DollarLimit, retryable: bool) -> Reason:
        left = max(0, cap.limit - cap.account.spent)
        words = (
            f"The next call could cost {dollars(hold.picos)} ({hold.input_tokens:,} tokens in, "
            f"{hold.output_tokens:,} out), and {cap.label} has {dollars(left)} of "
            f"{dollars(cap.limit)} left"
        )
        if cap.account.held:
            words += f", of which other calls hold {dollars(cap.account.held)}"
        words += ". Raise that limit, or lower limits(tokens=)."
        unanswered = self._lineage()[-1].unanswered
        would_fit = 0 < hold.picos - left <= unanswered
        if would_fit:
            words += f" Calls that got no reply were charged {dollars(unanswered)}: see write_off."
        is_shared = cap.budget is not None
        return Reason("BUDGET_EXHAUSTED", words, retryable, retryable or is_shared or would_fit)

    def settle(self, hold: Reservation, cost: int) -> None:
        """Book the real cost. An overrun is booked in full, and stops the run past a limit."""
        self.holds.remove(hold)
        for cap in self.limits:
            spent = cap.account.settle(hold.picos, cost)
            if cost > hold.picos and spent > cap.limit:
                words = (
                    f"A call cost {dollars(cost)}, more than the {dollars(hold.picos)} reserved, "
                    f"and took {cap.label} to {dollars(spent)} of {dollars(cap.limit)}. "
                    "Use an executor that caps its output, or raise that limit."
                )
                overrun = Shortfall(budget=cap.budget, needed_picos=None, input_tokens=None)
                self._latch.stop(Reason("BUDGET_EXHAUSTED", words), shortfall=overrun)

    def count_unanswered(self, cost: int) -> None:
        for meter in self._lineage():
            meter.unanswered += cost

    def close(self) -> None:
        """Calls that left are settled by now. One that was interrupted before it left is free."""
        while self.holds:
            self.settle(self.holds[0], 0)


def _with_budget(
    limits: tuple[DollarLimit, ...], budget: Budget, account: Account
) -> tuple[DollarLimit, ...]:
    """A parent may draw on the same budget, and it must be charged only once."""
    limit = min([to_picos(budget.usd), *(p.limit for p in limits if p.account is account)])
    others = (cap for cap in limits if cap.account is not account)
    return (*others, DollarLimit(account, limit, budget.wait_seconds, budget.name))
