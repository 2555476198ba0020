"""What DBOS cannot know: which workers have died, and which paused runs have been answered.

Each worker holds a journal lock in its own name, which lasts as long as its lease. Mistaking a live
worker for a dead one is harmless, since the journal lets one process walk a run.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from dbos import DBOS

import agentintentframe as aif
from agentintentframe.storage import TamperedError, awaited_in

from ._deliveries import PAGE, due_delivery, first_delivery, reporting
from ._log import logger
from ._queue import Queue

_LOOK_AGAIN_SECONDS = 300


class Monitor:
    def __init__(self, queue: Queue, worker_id: str) -> None:
        self._queue, self._me = queue, worker_id
        self._journal = queue.runtime.journal
        # For each paused run, its last change and when to read it again even so.
        self._seen: dict[str, tuple[float, float]] = {}

    @contextmanager
    def alive(self) -> Iterator[None]:
        self._show_life()
        try:
            yield
        finally:
            self._journal.unlock(f"worker {self._me}", self._me)

    def look(self) -> None:
        """One worker of a queue looks at a time."""
        self._show_life()
        self.give_up_turn()
        if self._journal.lock(f"watch {self._queue.name}", self._me):
            self._recover_from_the_dead()
            self._enqueue_the_answered()

    def give_up_turn(self) -> None:
        self._journal.unlock(f"watch {self._queue.name}", self._me)

    def _show_life(self) -> None:
        """Repeated, since a lease that ran out during an outage took the lock with it."""
        self._journal.lock(f"worker {self._me}", self._me)

    def _recover_from_the_dead(self) -> None:
        for other in self._queue._deliveries.takers(self._queue.name) - {self._me}:
            if self._journal.lock(f"worker {other}", self._me):
                self._journal.unlock(f"worker {other}", self._me)
                with reporting():
                    count = len(DBOS.recover_workflows([other]))
                logger.info("The lease of %s ran out. Runs queued again: %d.", other, count)

    def _enqueue_the_answered(self) -> None:
        paused = list(self._journal.runs(status="pending"))
        now, seen = time.time(), self._seen
        self._seen = {i.run_id: seen[i.run_id] for i in paused if i.run_id in seen}
        changed = {
            info.run_id: info
            for info in paused
            if (last := seen.get(info.run_id)) is None
            or last[0] != info.updated_at
            or last[1] < now
        }
        parents = {info.run_id: info.parent for info in paused}
        roots = list({_outermost(run_id, parents) for run_id in changed})
        again = dict.fromkeys(changed, now + _LOOK_AGAIN_SECONDS)
        for start in range(0, len(roots), PAGE):
            page = roots[start : start + PAGE]
            known = self._queue._deliveries.find(map(first_delivery, page))
            for run_id in page:
                first = known.get(first_delivery(run_id))
                if first is not None and first.queue_name == self._queue.name:
                    again[run_id] = min(now + _LOOK_AGAIN_SECONDS, self._enqueue_if_due(run_id))
        self._seen |= {name: (info.updated_at, again[name]) for name, info in changed.items()}

    def _enqueue_if_due(self, run_id: str) -> float:
        """Returns when its next approval expires, which also lets it go on."""
        try:
            log = self._journal.require(run_id)
        except TamperedError as error:
            logger.warning("%s", error)
            return float("inf")
        if (due := due_delivery(log)) is not None:
            self._queue._deliveries.deliver(due, self._queue.name)
        approvals = (item for item in awaited_in(log) if isinstance(item, aif.Approval))
        return min((approval.expires_at for approval in approvals), default=float("inf"))


def _outermost(run_id: str, parents: dict[str, str | None]) -> str:
    while parent := parents.get(run_id):
        run_id = parent
    return run_id
