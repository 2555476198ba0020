"""Money that is held before a call and settled after it."""

import threading
from typing import Any, Literal, NamedTuple

# "wait": it would fit but for other calls' holds.
Fit = Literal["held", "wait", "never"]


class Balance(NamedTuple):
    """Where a budget stands: its limit, what is spent, and what calls in flight have reserved.

    `limit_usd` is the limit that its latest call was held to, or `None` if there was none.
    """

    name: str
    limit_usd: float | None
    spent_usd: float
    held_usd: float


class Account:
    """What is spent and what is held, and the latest limit, in picodollars."""

    # At a fork the public slots move to shared memory. Change them only under `_lock`.
    __slots__ = ("__weakref__", "_lock", "_place", "held", "limit", "spent")
    _place: Any

    def __init__(self, spent: int = 0) -> None:
        self._lock = threading.Lock()
        self.spent = spent
        self.held = 0
        self.limit: int | None = None

    def hold(self, amount: int, limit: int) -> Fit:
        """Reserve `amount` if it fits under `limit`.

        Returns:
            "held" if it was reserved, "wait" if only other reservations are in the way, or "never"
            if too much is spent already.
        """
        with self._lock:
            self.limit = limit
            if self.spent + amount > limit:
                return "never"
            if self.spent + self.held + amount > limit:
                return "wait"
            self.held += amount
            return "held"

    def settle(self, held: int, cost: int) -> int:
        """Release the reservation `held`, charge `cost`, and return the total that is spent."""
        with self._lock:
            self.held -= held
            self.spent += cost
            return self.spent
