"""A run's stop and its clock.

The first stop wins and is never cleared. Both doors check it before every call, so an executor
that swallows `RunStopped`, or that was abandoned at the deadline, can start nothing more.
"""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Iterator, Sequence

from .._codes import Reason, journal_failed
from .._errors import RunStopped
from .._journal.log import RunLog
from .._journal.records import Shortfall
from .._steps import Sleep, Steps

_LONGEST_PAUSE = 0.05


def past_deadline(seconds: float) -> Reason:
    words = f"The run passed its deadline of {seconds:g} s. Raise deadline_seconds."
    return Reason("DEADLINE_EXCEEDED", words)


class Latch:
    __slots__ = (
        "_ends_at",
        "_seconds",
        "_started",
        "brief_lock",
        "closed",
        "detail",
        "lock",
        "parent",
        "reason",
        "seconds_lost",
        "shortfall",
    )

    def __init__(self, seconds: float | None, used: float, parent: Latch | None) -> None:
        """`used` is the time that the run took before it was suspended."""
        self.parent = parent
        # One lock for a run and all that is nested in it, since they draw on the same limits.
        self.lock: threading.RLock = parent.lock if parent else threading.RLock()
        # That one is held while a journal writes. An event loop may wait only for this one.
        self.brief_lock: threading.RLock = parent.brief_lock if parent else threading.RLock()
        self.reason: Reason | None = None
        self.detail = ""
        self.shortfall: Shortfall | None = None
        self.closed = False
        self.seconds_lost = 0.0  # on the call that a passing fault stopped
        self._started = time.monotonic() - used
        self._seconds = seconds
        self._ends_at = None if seconds is None else self._started + seconds
        if parent and parent._ends_at and (not self._ends_at or parent._ends_at < self._ends_at):
            self._ends_at, self._seconds = parent._ends_at, parent._seconds

    def stop(
        self, reason: Reason, detail: str = "", shortfall: Shortfall | None = None
    ) -> RunStopped:
        """Latch a stop, and return the exception to raise. `detail` is content."""
        with self.brief_lock:
            if self.reason is None:
                self.detail, self.shortfall, self.reason = detail, shortfall, reason
            return RunStopped(f"{self.reason.code}: {self.reason.message}")

    def forbid(self, reason: Reason, detail: str = "", rule_ids: Sequence[str] = ()) -> None:
        """Stop the run for what its terms forbid. In observe mode it goes on."""
        raise self.stop(reason, detail)

    def lineage(self) -> Iterator[Latch]:
        """This latch, and then those of the runs around it."""
        yield self
        if self.parent is not None:
            yield from self.parent.lineage()

    def lose(self, seconds: float) -> None:
        for latch in self.lineage():
            latch.seconds_lost = seconds

    def out_of_time(self) -> RunStopped:
        return self.stop(past_deadline(self._seconds or 0.0))

    def check(self) -> None:
        latch: Latch | None = self
        while latch is not None:
            if latch.reason is not None:
                raise self.stop(latch.reason, shortfall=latch.shortfall)
            latch = latch.parent
        if self.closed:
            raise RunStopped("The run is over, so it can start no further call.")
        if self._ends_at is not None and time.monotonic() >= self._ends_at:
            raise self.out_of_time()

    def elapsed(self) -> float:
        return time.monotonic() - self._started

    def remaining(self) -> float | None:
        return None if self._ends_at is None else max(0.0, self._ends_at - time.monotonic())

    def wait_until(self, succeeds: Callable[[], bool], seconds: float) -> Steps[bool]:
        """Keep trying for at most `seconds`. Polling serves threads, tasks and processes alike."""
        give_up, pause = time.monotonic() + seconds, 0.001
        while not succeeds():
            if time.monotonic() >= give_up:
                return False
            yield Sleep(pause)
            pause = min(pause * 1.5, _LONGEST_PAUSE)
            self.check()
        return True

    def commit(self, log: RunLog) -> None:
        """What is about to be done must be on record first; if it can't be, the run stops."""
        try:
            log.journal.commit(log)
        except Exception as error:
            raise self.stop(journal_failed(error), repr(error)) from None
        self.check()  # the write may have taken a while
