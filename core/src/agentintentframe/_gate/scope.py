"""What the parts of one run's gate share."""

from __future__ import annotations

import threading
from dataclasses import dataclass, field

from .._journal.call_history import CallHistory
from .._journal.log import RunLog
from .._policy.terms import Terms
from .latch import Latch
from .meter import Meter
from .services import Services


@dataclass(slots=True, eq=False, repr=False)
class Family:
    """What a run shares with all that are nested in it.

    Attributes:
        turn: Side-effecting calls take it, and so are decided one at a time.
        awaited: The ids of the approvals that this pass has stopped for.
    """

    log: RunLog
    history: CallHistory = field(default_factory=CallHistory)
    turn: threading.Lock = field(default_factory=threading.Lock)
    awaited: list[str] = field(default_factory=list)


@dataclass(slots=True, eq=False, repr=False)
class RunScope:
    """One pass of one run. `effects_off` is set once a repair may only reword the answer."""

    log: RunLog
    terms: Terms
    services: Services
    latch: Latch
    meter: Meter
    parent: RunScope | None
    is_resumed: bool
    effects_off: bool
    attempt: int = 0
    _family: Family | None = None  # most runs call no tool, and never need it

    @property
    def family(self) -> Family:
        if self._family is None:
            with self.latch.lock:
                family = self._family or (self.parent.family if self.parent else Family(self.log))
                family.history.follow(self.log)
                self._family = family
        return self._family

    def history(self) -> CallHistory:
        """The family's tool calls, up to its latest record. Hold `latch.lock` while reading it."""
        history = self.family.history
        history.catch_up()
        return history
