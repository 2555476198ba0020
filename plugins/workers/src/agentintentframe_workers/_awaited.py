"""The runs that a submitter is waiting for.

The queue is first in, first out, so it is enough to hold, and ask about, the oldest page of them.
"""

import math
from typing import cast

import agentintentframe as aif
from agentintentframe.storage import RunLog, info_of, outcome_of

from ._deliveries import PAGE, Deliveries, due_delivery, first_delivery, is_under_way

POLL_SECONDS = 0.2

Settled = list[tuple[str, aif.Outcome | None]]


def listed_status(log: RunLog) -> str | None:
    """As the database has it. The log may be ahead of that, and cannot tell if its owner died."""
    at = log.start.at
    listed = cast(aif.Journal, log.journal).runs(
        since=at, before=(math.nextafter(at, math.inf), "")
    )
    return next((info.status for info in listed if info.run_id == log.run_id), None)


class Awaited:
    def __init__(self, journal: aif.Journal, deliveries: Deliveries) -> None:
        self._journal, self._deliveries = journal, deliveries
        self.runs: dict[str, str] = {}  # the delivery that each is thought to be on

    @property
    def room(self) -> int:
        return PAGE - len(self.runs)

    def add(self, run_id: str) -> None:
        self.runs[run_id] = first_delivery(run_id)

    def take_settled(self) -> Settled:
        """The runs that no worker will move on. One with no outcome is stuck, or not queued."""
        known, settled = self._deliveries.find(self.runs.values()), Settled()
        for run_id, delivery in self.runs.items():
            if is_under_way(last := known.get(delivery)):
                continue
            log = self._journal.require(run_id)
            if (due := due_delivery(log)) is None:
                settled.append((run_id, outcome_of(log)))
            elif last is None:  # a worker may have taken it just as it was withdrawn
                if info_of(log).status != "running" or listed_status(log) != "running":
                    settled.append((run_id, None))
            elif self._deliveries.deliver(due, str(last.queue_name)):
                self.runs[run_id] = due
            else:
                settled.append((run_id, None))
        for run_id, _ in settled:
            del self.runs[run_id]
        return settled
