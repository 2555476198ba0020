"""Keep Ctrl-C out of the few lines that must happen together, such as a charge and its event."""

# `signal` wraps this in enums, which would cost a plain run 8% of its time.
import _signal as signal  # type: ignore[import-not-found]
import threading
from typing import Any


class uninterrupted:
    """Hold Ctrl-C back until the block ends. A second one is let through, since a write may hang.

    Python raises it only in the main thread, so elsewhere this does nothing, as when not `needed`.
    """

    __slots__ = ("_caught", "_needed", "_usual")

    def __init__(self, needed: bool = True) -> None:
        self._needed = needed
        self._usual: Any = None
        self._caught: tuple[int, Any] | None = None

    def __enter__(self) -> None:
        if self._needed and threading.current_thread() is threading.main_thread():
            usual = signal.getsignal(signal.SIGINT)
            if callable(usual):
                self._usual = usual
                signal.signal(signal.SIGINT, self._catch)

    def __exit__(self, *exception: object) -> None:
        if self._usual is not None:
            signal.signal(signal.SIGINT, self._usual)
            if self._caught is not None:
                self._usual(*self._caught)

    def _catch(self, number: int, frame: Any) -> None:
        if self._caught is not None:
            self._usual(number, frame)
        self._caught = number, frame
