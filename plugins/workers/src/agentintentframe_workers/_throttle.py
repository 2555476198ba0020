"""Slow every worker down when one meets a rate limit.

Each worker's runs share a `Pace`, as a batch's do. A worker whose pace has dropped takes a journal
lock, and while it has that, copies its pace into DBOS's limit for each worker: none during a pause,
then half, then more as replies come back. If it dies, another takes the lock and lifts the limit.
"""

import threading
import time
from contextlib import suppress

import agentintentframe as aif
from agentintentframe.storage import Pace

from ._limits import Limits
from ._log import logger

_TICK_SECONDS = 0.05
_REFRESH_SECONDS = 1.0
_FORGET_SECONDS = 90.0  # longer than any pause


class Throttle:
    def __init__(self, limits: Limits, journal: aif.Journal, queue: str, worker_id: str) -> None:
        self._limits, self._journal, self._me = limits, journal, worker_id
        self._lock = f"brake {queue}"  # shared with workers of older releases
        self._usual = self._wanted = limits.usual()
        self._changed_at = self._refreshed_at = time.monotonic()
        self._leads = False
        self.pace = Pace(self._usual)

    def keep_on(self, stop: threading.Event) -> None:
        try:
            while not stop.wait(_TICK_SECONDS):
                with suppress(aif.JournalError):  # the monitor reports an outage
                    self.tick()
        finally:
            self._journal.unlock(self._lock, self._me)

    def tick(self) -> None:
        now = time.monotonic()
        wanted = 0 if self.pace.pause_left() else int(self.pace.width)
        if wanted != self._wanted:
            self._wanted, self._changed_at = wanted, now
        elif now < self._refreshed_at + _REFRESH_SECONDS:
            return
        self._refreshed_at, usual = now, self._limits.usual()
        # With no replies, this worker's pace says nothing about the provider any more.
        is_stale = wanted < usual and now > self._changed_at + _FORGET_SECONDS
        if usual != self._usual or is_stale:
            self._usual = self._wanted = usual
            self.pace = Pace(usual)
        self._share(self._wanted)

    def _share(self, runs: int) -> None:
        is_slowed = runs < self._usual
        if self._limits.allowed() != runs and self._lead(is_slowed):
            self._limits.allow(runs)
        if self._leads and not is_slowed:
            self._leads = False
            self._journal.unlock(self._lock, self._me)

    def _lead(self, is_slowed: bool) -> bool:
        if not self._leads:
            self._leads = self._journal.lock(self._lock, self._me)
            if self._leads and is_slowed:
                logger.info("The provider is limiting calls, so all the workers slow down.")
        return self._leads
