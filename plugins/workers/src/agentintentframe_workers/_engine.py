"""`aif batch --queue`: submit every job, and hand each back as a worker finishes it."""

import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from typing import TypeVar

import agentintentframe as aif
from agentintentframe.storage import (
    MOST_RUNS_WHILE_LIMITED,
    TamperedError,
    budget_entry,
    defer,
    was_turned_away,
)
from agentintentframe_cli.batches import Batch, Engine, ItemJob

from ._awaited import POLL_SECONDS, Awaited
from ._backlog import Backlog, Ticket
from ._deliveries import PAGE, first_delivery
from ._queue import Queue

T = TypeVar("T")
Finished = Iterator[tuple[ItemJob, aif.Outcome | None]]

_OUTAGE_SECONDS = 600
_QUIET_SECONDS = 15


def queue_engine(batch: Batch, concurrency: int) -> Engine:
    """`concurrency` is how many are submitted at once. Workers have limits of their own."""
    queue = Queue(batch.runtime)

    def run(jobs: Iterator[ItemJob]) -> Finished:
        with queue, tempfile.TemporaryFile() as scratch:
            yield from _Submitter(queue, batch, Backlog(scratch)).run(jobs, concurrency)

    return run


def _deliveries_of(run_ids: Iterator[str]) -> Iterator[list[str]]:
    while page := [first_delivery(run_id) for run_id in islice(run_ids, PAGE)]:
        yield page


class _Submitter:
    def __init__(self, queue: Queue, batch: Batch, backlog: Backlog) -> None:
        self._queue, self._tally, self._backlog = queue, batch.tally, backlog
        self._history = batch.history
        self._awaited = Awaited(queue.runtime.journal, queue._deliveries)
        self._tickets: dict[str, Ticket] = {}  # of the awaited runs
        self._example: ItemJob | None = None  # for what all the jobs share

    def run(self, jobs: Iterator[ItemJob], width: int) -> Finished:
        tally = self._tally
        tally.remark("queue", self._queue.name)
        # Or the workers would go on under the old limit until each run was submitted again.
        if self._patiently(self._has_other_budget):
            self._patiently(self._withdraw)
        self._patiently(self._limit_paused_runs)
        yield from self._submit_all(jobs, width)
        if self._outstanding() and not tally.stopped:
            tally.remark("queued", "All is submitted. The workers go on without this command.")
        yield from self._collect()
        if tally.stopped and not tally.interrupted:
            self._patiently(self._withdraw)
            while self._outstanding() and not tally.interrupted:
                yield from self._finished(wait=True)
        if self._outstanding():
            tally.remark("queued", "What was submitted stays queued. Run this again for it.")

    def _outstanding(self) -> int:
        return len(self._tickets) + len(self._backlog)

    def _submit(self, job: ItemJob, tries: int = 1) -> Ticket:
        run_id = self._patiently(partial(self._queue.submit, job))
        return Ticket(run_id, job.run_id, job.id, job.line, job.key, job.turn, tries)

    def _submit_all(self, jobs: Iterator[ItemJob], width: int) -> Finished:
        looked = time.monotonic()
        with ThreadPoolExecutor(width) as pool:
            while some := list(islice(jobs, width)):
                self._example = some[0]
                for ticket in pool.map(self._submit, some):
                    self._backlog.add(ticket)
                if time.monotonic() > looked + 1:
                    yield from self._finished(wait=False)
                    looked = time.monotonic()

    def _collect(self) -> Finished:
        hint_at: float | None = time.monotonic() + _QUIET_SECONDS
        while self._outstanding() and not self._tally.stopped:
            for finished in self._finished(wait=True):
                hint_at = None
                yield finished
            if hint_at is not None and time.monotonic() > hint_at:
                hint_at = None
                self._tally.remark(
                    "waiting",
                    "No item has ended. Start aif worker with this command's runtime flags and "
                    f"journal, and check that it names the queue {self._queue.name}.",
                )

    def _finished(self, wait: bool) -> Finished:
        while self._backlog and self._awaited.room:
            ticket = self._backlog.take()
            self._tickets[ticket.run_id] = ticket
            self._awaited.add(ticket.run_id)
        settled = self._patiently(self._awaited.take_settled)
        for run_id, outcome in settled:
            ticket = self._tickets.pop(run_id)
            if self._tally.stopped:
                pass
            elif outcome is None:
                self._tally.remark("not run", f"No worker could resume {run_id}. See their logs.")
            elif was_turned_away(outcome) and ticket.tries < MOST_RUNS_WHILE_LIMITED:
                self._backlog.add(self._submit(self._recorded_job(ticket), ticket.tries + 1))
                continue
            yield self._job(ticket), outcome
        if wait and len(settled) < PAGE // 2 and self._outstanding():
            time.sleep(POLL_SECONDS)

    def _job(self, ticket: Ticket) -> ItemJob:
        """With another item's content, of which a row needs none."""
        assert self._example is not None
        own = {"run_id": ticket.job_id, "id": ticket.id, "line": ticket.line, "key": ticket.key}
        return replace(self._example, turn=ticket.turn, **own)  # type: ignore[arg-type]

    def _recorded_job(self, ticket: Ticket) -> ItemJob:
        log = self._patiently(partial(self._queue.runtime.journal.require, ticket.run_id))
        work, read = log.state.request, log.state.artifacts
        if work is None or read is None:
            raise aif.RunStateError(f"The run {log.run_id!r} was erased. Submit its item again.")
        return replace(self._job(ticket), frame=work.frame, artifacts=read.artifacts)

    def _withdraw(self) -> None:
        """Stop the workers' spending, on what an earlier command submitted too."""
        tickets = chain(self._tickets.values(), self._backlog)
        for page in _deliveries_of(chain((ticket.run_id for ticket in tickets), self._unbegun())):
            self._queue._deliveries.withdraw(page)

    def _unbegun(self) -> Iterator[str]:
        return (info.run_id for info in self._history.runs("queued"))

    def _has_other_budget(self) -> bool:
        """One run on the queue tells for all, since all are withdrawn whenever it changes."""
        runtime = self._queue.runtime
        for page in _deliveries_of(self._unbegun()):
            for name, delivery in self._queue._deliveries.find(page).items():
                if delivery.status == "ENQUEUED":
                    log = runtime.journal.require(name.rpartition("@")[0])
                    return log.state.budget != budget_entry(runtime.options["budget"])
        return False

    def _limit_paused_runs(self) -> None:
        """A worker resumes one as soon as it is answered, even if its item has left the input."""
        runtime = self._queue.runtime
        for info in chain(self._history.runs("pending"), self._history.runs("interrupted")):
            log = runtime.journal.require(info.run_id)
            work, read = log.state.request, log.state.artifacts
            if work and read and log.state.budget != budget_entry(runtime.options["budget"]):
                own = (read.artifacts, work.context, work.identity)
                defer(aif.Job(work.frame, info.run_id, *own), runtime)

    def _patiently(self, call: Callable[[], T]) -> T:
        give_up = time.monotonic() + _OUTAGE_SECONDS
        while True:
            try:
                return call()
            except aif.JournalError as error:
                is_lasting = isinstance(error, TamperedError) or time.monotonic() > give_up
                if is_lasting or self._tally.interrupted:
                    raise
                time.sleep(1)
