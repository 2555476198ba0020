"""Count calls and hold money against every limit that applies to a run.

A call draws on the run's own dollar limit, those of the runs it is nested in, and their budgets.
It is held in all of them or in none.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from .._codes import Reason
from .._interrupts import uninterrupted
from .._journal.budget import Account, Budget, Fit
from .._models.prices import dollars, to_picos
from .._policy.terms import Terms
from .._steps import Steps
from .host import Host
from .latch import Latch

_WAIT_SECONDS = 60.0


class Purse(NamedTuple):
    account: Account
    limit: int
    label: str
    wait_seconds: float
    shared: bool = False  # a `Budget`, rather than a run's own limit


@dataclass(slots=True, eq=False, repr=False)
class Hold:
    """A call in flight. One that `encloses` may have nested runs going on inside it."""

    picos: int
    input_tokens: int
    output_tokens: int
    encloses: bool
    is_retry: bool = False


class Meter:
    __slots__ = ("_latch", "_most_calls", "_parent", "calls", "holds", "purses", "unanswered")

    def __init__(
        self, latch: Latch, terms: Terms, host: Host, parent: Meter | None, calls: int, spent: int
    ) -> None:
        self._latch = latch
        self._parent = parent
        self._most_calls = terms.model_calls
        self.calls = calls
        self.unanswered = 0  # what calls that got no reply were charged
        self.holds: list[Hold] = []
        self.purses: tuple[Purse, ...] = parent.purses if parent else ()
        if terms.cost_usd is not None:
            limit = to_picos(terms.cost_usd)
            self.purses += (Purse(Account(spent), limit, "the run's cost_usd", _WAIT_SECONDS),)
        if host.budget is not None and host.account is not None:
            self.purses = _with_budget(self.purses, host.budget, host.account)

    @property
    def budget(self) -> Purse | None:
        """The shared budget that this run's calls draw on, the innermost if there are several."""
        for purse in reversed(self.purses):
            if purse.shared:
                return purse
        return None

    def _lineage(self) -> list[Meter]:
        return [self, *self._parent._lineage()] if self._parent else [self]

    def try_hold(self, hold: Hold) -> tuple[Fit, Purse | None]:
        """Hold the call everywhere, or name the purse in the way. Raises if the run must stop."""
        with self._latch.lock, uninterrupted(self.budget is not None):
            self._latch.check()
            self.require_a_call_left(is_retry=hold.is_retry)
            for taken, purse in enumerate(self.purses):
                fit = None
                try:
                    fit = purse.account.hold(hold.picos, purse.limit)
                finally:
                    for earlier in self.purses[:taken] if fit != "held" else ():
                        earlier.account.settle(hold.picos, 0)
                if fit != "held":
                    pinned = self._enclosing(purse)
                    stuck = pinned and purse.account.spent + pinned + hold.picos > purse.limit
                    return ("never" if stuck else fit), purse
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

    def open(self, hold: Hold) -> None:
        self.holds.append(hold)
        meter: Meter | None = self
        while meter is not None:
            meter.calls += 1
            meter = meter._parent

    def _enclosing(self, purse: Purse) -> int:
        """Holds that cannot settle until we return, so waiting for them would be in vain."""
        return sum(
            hold.picos
            for meter in self._lineage()
            if any(purse.account is theirs.account for theirs in meter.purses)
            for hold in meter.holds
            if hold.encloses
        )

    def wait_for_room(self, hold: Hold, fit: Fit, purse: Purse | None) -> Steps[None]:
        """Go on from a `try_hold` that failed: wait if that can help, else stop the run."""

        def decided() -> bool:
            nonlocal fit, purse
            fit, purse = self.try_hold(hold)
            return fit != "wait"

        if fit == "wait" and purse is not None:
            yield from self._latch.wait_until(decided, purse.wait_seconds)
        if purse is not None:
            raise self._latch.stop(self._no_room(hold, purse, retryable=fit == "wait"))

    def _no_room(self, hold: Hold, purse: Purse, retryable: bool) -> Reason:
        left = max(0, purse.limit - purse.account.spent)
        words = (
            f"The next call could cost {dollars(hold.picos)} ({hold.input_tokens:,} tokens in, "
            f"{hold.output_tokens:,} out), and {purse.label} has {dollars(left)} of "
            f"{dollars(purse.limit)} left"
        )
        if purse.account.held:
            words += f", of which other calls hold {dollars(purse.account.held)}"
        words += ". Raise that limit, or lower limits(tokens=)."
        unanswered = self._lineage()[-1].unanswered
        would_fit = 0 < hold.picos - left <= unanswered
        if would_fit:
            words += f" Calls that got no reply were charged {dollars(unanswered)}: see write_off."
        return Reason("BUDGET_EXHAUSTED", words, retryable, retryable or purse.shared or would_fit)

    def settle(self, hold: Hold, cost: int) -> None:
        """Book the real cost. An overrun is booked in full, and stops the run past a limit."""
        self.holds.remove(hold)
        for purse in self.purses:
            spent = purse.account.settle(hold.picos, cost)
            if cost > hold.picos and spent > purse.limit:
                words = (
                    f"A call cost {dollars(cost)}, more than the {dollars(hold.picos)} reserved, "
                    f"and took {purse.label} to {dollars(spent)} of {dollars(purse.limit)}. "
                    "Use an executor that caps its output, or raise that limit."
                )
                self._latch.stop(Reason("BUDGET_EXHAUSTED", words))

    def count_unanswered(self, cost: int) -> None:
        for meter in self._lineage():
            meter.unanswered += cost

    def close(self) -> None:
        """Calls that left are settled by now. One that was interrupted before it left is free."""
        while self.holds:
            self.settle(self.holds[0], 0)


def _with_budget(purses: tuple[Purse, ...], budget: Budget, account: Account) -> tuple[Purse, ...]:
    """A parent may draw on the same budget, and it must be charged only once."""
    limit = min([to_picos(budget.usd), *(p.limit for p in purses if p.account is account)])
    others = (purse for purse in purses if purse.account is not account)
    label = f"the budget {budget.name!r}"
    return (*others, Purse(account, limit, label, budget.wait_seconds, shared=True))
