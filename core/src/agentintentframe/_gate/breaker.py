"""A circuit breaker, which keeps a provider's outage from using up a shared budget.

A failed call may have been billed, so it is charged its whole reservation. Once failures in a row
have cost a hundredth of the budget, calls to that model are held back. One is let through now and
then, less often the longer the outage lasts, and the first reply lets them all through again.

There is no lock: a race can only let one more call through.
"""

from __future__ import annotations

import time
from weakref import WeakKeyDictionary

from .._codes import Reason
from .._journal.account import Account
from .._models.messages import ModelSpec
from .._steps import Steps
from .latch import Latch
from .meter import DollarLimit

_FEWEST_FAILURES = 3
_BUDGET_SHARES = 100
_GROWTH = 1.5
_LONGEST_PAUSE = 300.0
_PATIENCE_SECONDS = 2.0

_failing: WeakKeyDictionary[Account, dict[str, _Outage]] = WeakKeyDictionary()


class _Outage:
    def __init__(self) -> None:
        self.failures = self.charged = 0
        self.pause = self.next_try = 0.0  # both zero until calls are held back


class Breaker:
    """For calls to one model that draw on one budget, in this process."""

    def __init__(self, budget: DollarLimit, model: ModelSpec) -> None:
        self._budget = budget
        self._name, self._model = model.name, f"{model.name} {model.endpoint}"
        self._outages = _failing.setdefault(budget.account, {})

    def wait_for_turn(self, latch: Latch) -> Steps[None]:
        """Stop the run, unless the call may be sent now or in a moment."""
        if not (yield from latch.wait_until(self._take_turn, _PATIENCE_SECONDS)):
            words = (
                f"Calls to {self._name!r} keep failing, and each is charged to "
                f"{self._budget.label} in case it was billed. So this one was not sent. "
                "Try again later."
            )
            raise latch.stop(Reason("EXECUTOR_ERROR", words, retryable=True))

    def answered(self) -> None:
        self._outages.pop(self._model, None)

    def failed(self, charged: int) -> None:
        outage = self._outages.setdefault(self._model, _Outage())
        outage.failures += 1
        outage.charged += charged
        is_dear = outage.charged * _BUDGET_SHARES >= self._budget.limit
        if is_dear and outage.failures >= _FEWEST_FAILURES and not outage.pause:
            outage.pause, outage.next_try = 1.0, time.monotonic() + 1.0

    def _take_turn(self) -> bool:
        outage = self._outages.get(self._model)
        if outage is None or not outage.pause:
            return True
        if (now := time.monotonic()) < outage.next_try:
            return False
        outage.pause = min(outage.pause * _GROWTH, _LONGEST_PAUSE)
        outage.next_try = now + outage.pause
        return True
