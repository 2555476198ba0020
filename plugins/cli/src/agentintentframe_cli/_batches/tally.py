"""Count a batch's rows, show how far it has got, and sum it up."""

import shutil
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

from .._errors import Exit
from .._output import STATUS_COLOURS, note_row, say_row, write
from .._wording import counted, dollars
from .rows import HELD, Row

STATUSES = ("fulfilled", "refused", "pending", "invalid", "not_run")
_QUIET_SECONDS = 10.0
_MOST_REPORTS = 20
_BAR = 20
_CLEAR = "\r\x1b[K"


def held_in_words(number: int) -> str:
    return (
        f"{counted(number, 'item')} could repeat the side effects of an earlier run. To run them "
        "all the same, add --redo ID for each, or --redo-all."
    )


class Tally:
    """`total` is `None` for a pipe. `stopped` says why the batch is ending early, once it is."""

    def __init__(self, total: int | None, spent_usd: float) -> None:
        self.total = total
        self.counts = dict.fromkeys(STATUSES, 0)
        self.codes: Counter[str] = Counter()
        self.spent_usd = spent_usd
        self.earlier = self.ran = self.to_retry = self.orphans = self.held = 0
        self.stopped: str | None = None
        self.interrupted = False
        self._began = time.monotonic()
        self._screen = threading.RLock()
        self._has_bar = sys.stderr is not None and sys.stderr.isatty()

    def add(self, row: Row, earlier: bool = False) -> None:
        status = row["status"]
        self.counts[status] += 1
        self.codes.update(row["codes"][:1])
        self.earlier += earlier
        if "usage" in row:
            self.ran += 1
            self.spent_usd += row["usage"]["cost_usd"]
            self.to_retry += status == "refused" and not row["final"]
        if row["codes"] == [HELD]:
            self.held += 1
            status, number = "held", self.held
        elif earlier or status not in ("refused", "invalid"):
            return
        else:
            number = self.counts[status]
        if number <= _MOST_REPORTS:
            place = f"line {row['line']}" if row["line"] else str(row["id"])
            self.remark(status, ": ".join([place, *row["codes"][:1], row["message"]]))
        elif number == _MOST_REPORTS + 1:
            self.remark(status, "There are more. Each has its row in the output.")

    def remark(self, label: str, words: str) -> None:
        with self._screen:
            write(sys.stderr, _CLEAR if self._has_bar else "")
            note_row(label, words, "yellow")

    def progress(self) -> str:
        done, seconds = sum(self.counts.values()), time.monotonic() - self._began
        parts = [f"{done:,}" + (f"/{self.total:,}" if self.total else " items")]
        parts.append(f"{dollars(self.spent_usd)} spent")
        if self.total and self.ran:
            left = max(0, self.total - done) * seconds / self.ran
            parts.append(f"{timedelta(seconds=round(left))} left")
        parts += [f"{n:,} {name}" for name in STATUSES[1:4] if (n := self.counts[name])]
        return ", ".join(parts)

    @contextmanager
    def shown(self) -> Iterator[None]:
        """A bar on a terminal, and otherwise a line now and then. It ticks while calls hang."""
        over = threading.Event()
        draw: Callable[[], None] = self._draw if self._has_bar else self._tell

        def tick() -> None:
            while not over.wait(0.2 if self._has_bar else _QUIET_SECONDS):
                with self._screen:
                    draw()

        ticker = threading.Thread(target=tick, daemon=True)
        ticker.start()
        try:
            yield
        finally:
            over.set()
            ticker.join()
            write(sys.stderr, _CLEAR if self._has_bar else "")

    def _tell(self) -> None:
        note_row("progress", self.progress())

    def _draw(self) -> None:
        full = min(_BAR, _BAR * sum(self.counts.values()) // self.total) if self.total else 0
        bar = f"[{'#' * full:-<{_BAR}}] " if self.total else ""
        width = shutil.get_terminal_size().columns - 1
        write(sys.stderr, _CLEAR + (bar + self.progress())[:width])

    def summary(self) -> dict[str, Any]:
        """The five counts add up to `items`. Those that are `held` are among `not_run`."""
        return {
            "items": sum(self.counts.values()),
            **self.counts,
            "done_earlier": self.earlier,
            "held": self.held,
            "worth_retrying": self.to_retry,
            "codes": dict(self.codes.most_common()),
            "spent_usd": round(self.spent_usd, 12),
            "seconds": round(time.monotonic() - self._began, 3),
            "stopped": self.stopped,
        }

    def show_summary(self, out: str, budget_usd: float | None) -> None:
        earlier = f", of which {self.earlier:,} were done earlier" if self.earlier else ""
        say_row("items", f"{sum(self.counts.values()):,}{earlier}")
        for status, number in self.counts.items():
            if number or status == "fulfilled":
                say_row(status.replace("_", " "), f"{number:,}", STATUS_COLOURS.get(status))
        if self.codes:
            say_row("codes", ", ".join(f"{code} {n:,}" for code, n in self.codes.most_common()))
        limit = "" if budget_usd is None else f" of {dollars(budget_usd)}"
        say_row("spent", dollars(self.spent_usd) + limit)
        say_row("output", out, wrap=False)
        if self.orphans:
            say_row(
                "kept", f"{counted(self.orphans, 'row')} for items that changed or left the input"
            )
        if self.stopped:
            say_row("stopped", self.stopped, "red")
        if self.held:
            say_row("held", held_in_words(self.held), "red")
        if self.counts["pending"]:
            say_row("next", "Answer what waits in aif approvals, then run this again.", "cyan")
        elif again := self.to_retry + self.counts["not_run"] - self.held:
            say_row("next", f"The same command takes up {counted(again, 'item')}.", "cyan")

    def exit_status(self) -> Exit:
        if self.interrupted:
            return Exit.INTERRUPTED
        if self.stopped or any(self.counts[name] for name in ("refused", "invalid", "not_run")):
            return Exit.REFUSED
        return Exit.PENDING if self.counts["pending"] else Exit.OK
