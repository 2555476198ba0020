"""How fast the runs of one batch may call their provider.

A rate limit pauses every run, and halves how many may be calling at once. Each reply then wins a
little back. Calls that left before a halving say nothing about it, so they cannot halve it again.
"""

import threading
import time

from .._errors import ExecutorError
from .._steps import Steps
from .latch import Latch

_GAIN = 0.1  # of a call for each reply, besides one call for each full round of replies
_USUAL_PAUSE = 0.25
_LONGEST_PAUSE = 60.0


class Pace:
    """Limits how many runs call a provider at once, and slows them down at a rate limit.

    Args:
        most: How many may call at once while all is well. `width` is how many may now.
    """

    def __init__(self, most: int) -> None:
        self._lock = threading.Lock()
        self._most = most
        self._calling: dict[object, int] = {}
        self._paused_until = self._halved_at = 0.0
        self.width = float(most)

    def pause_left(self) -> float:
        """The seconds until calls may be sent again after a rate limit, or zero."""
        return max(0.0, self._paused_until - time.monotonic())

    def _enter(self, run: object) -> bool:
        """Take a turn, if there is one. A call made inside another shares that one's turn."""
        with self._lock:
            is_full = self.pause_left() or len(self._calling) >= int(self.width)
            if is_full and run not in self._calling:
                return False
            self._calling[run] = self._calling.get(run, 0) + 1
            return True

    def leave(self, run: object) -> None:
        """Give back a turn that `turn` took."""
        with self._lock:
            if calls := self._calling.pop(run) - 1:
                self._calling[run] = calls

    def turn(self, latch: Latch) -> Steps[float]:
        """Wait until the run may call, and return the time. `leave` must follow."""
        yield from latch.wait_until(lambda: self._enter(latch), float("inf"))
        return time.monotonic()

    def answered(self) -> None:
        """Note a reply, which raises `width` a little."""
        with self._lock:
            self.width = min(self._most, self.width + _GAIN + 1 / self.width)

    def failed(self, sent_at: float, error: BaseException) -> None:
        """Note a failed call. A rate limit pauses all runs and halves `width`, once a round."""
        if not isinstance(error, ExecutorError) or error.code != "PROVIDER_RATE_LIMIT":
            return
        asked = error.retry_after
        seconds = min(_USUAL_PAUSE if asked is None else asked, _LONGEST_PAUSE)
        with self._lock:
            now = time.monotonic()
            self._paused_until = max(self._paused_until, now + seconds)
            if sent_at >= self._halved_at:
                self.width, self._halved_at = max(1.0, self.width / 2), now
