"""Submit runs, and collect their outcomes from the journal."""

from __future__ import annotations

import asyncio
import math
import time
from collections.abc import AsyncIterable, AsyncIterator, Iterable, Iterator
from itertools import islice

import agentintentframe as aif
from agentintentframe.storage import RunLog, adefer, defer, info_of
from agentintentframe_sql import SqlJournal

from ._awaited import POLL_SECONDS, Awaited, listed_status
from ._deliveries import Deliveries, due_delivery, first_delivery, is_under_way
from ._naming import queue_name

Result = tuple[str, aif.Outcome]


class Queue:
    """Submits runs to the workers that have the same runtime, and collects their outcomes.

    Threads and tasks may share it. Its methods raise `JournalError` if the database is unreachable.

    Args:
        runtime: The runtime, whose journal must be on PostgreSQL.
        label: Tells apart runtimes that differ only in their code. The default is $AIF_QUEUE.

    Raises:
        ConfigError: The journal is not on PostgreSQL.
    """

    def __init__(self, runtime: aif.FrameRuntime, label: str | None = None) -> None:
        journal = runtime.journal
        if not isinstance(journal, SqlJournal) or journal.address is None:
            raise aif.ConfigError(
                "Workers share a journal on PostgreSQL, and this one is not. Give the journal "
                "postgresql://USER:PASSWORD@HOST/DATABASE."
            )
        if runtime.options["mode"] == "observe":
            raise aif.ConfigError("An observed run cannot be resumed, or queued. Use enforce mode.")
        self.runtime = runtime
        self.name = queue_name(runtime, journal.key_id, label)
        self._deliveries = Deliveries(journal.address)

    def __enter__(self) -> Queue:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Close the queue's own connections. Submitted runs go on."""
        self._deliveries.client.destroy()

    def submit(self, job: aif.Job | aif.RequestFrame) -> str:
        """Record the work, enqueue it, and return its run's id. Nothing is spent here.

        With a `run_id`, submitting again enqueues nothing more, so it is safe after any error.
        """
        return self._enqueue(defer(_job(job), self.runtime))

    async def asubmit(self, job: aif.Job | aif.RequestFrame) -> str:
        """The async form of `submit`."""
        return await asyncio.to_thread(self._enqueue, await adefer(_job(job), self.runtime))

    def results(self, run_ids: Iterable[str], timeout: float | None = None) -> Iterator[Result]:
        """Each run's outcome, as it ends or comes to wait for a person. The ids are streamed.

        Raises `TimeoutError` after `timeout` seconds. If a run is not on the queue, or its worker
        could not resume it, `RunStateError` is raised after the other outcomes.
        """
        collection, ids = _Collection(self, run_ids, timeout), iter(run_ids)
        while True:
            for run_id in islice(ids, collection.awaited.room):
                collection.awaited.add(run_id)
            if (results := collection.poll()) is None:
                return
            yield from results
            time.sleep(0 if results else POLL_SECONDS)

    async def aresults(
        self, run_ids: Iterable[str] | AsyncIterable[str], timeout: float | None = None
    ) -> AsyncIterator[Result]:
        """The async form of `results`, which also takes an async iterable of ids."""
        collection, ids = _Collection(self, run_ids, timeout), _in_turn(run_ids)
        while True:
            while collection.awaited.room and (run_id := await anext(ids, None)) is not None:
                collection.awaited.add(run_id)
            if (results := await asyncio.to_thread(collection.poll)) is None:
                return
            for result in results:
                yield result
            await asyncio.sleep(0 if results else POLL_SECONDS)

    def _enqueue(self, log: RunLog) -> str:
        # A write that failed is retried in the background, and a worker must not get there first.
        if listed_status(log) is None:
            raise aif.JournalError(f"The run {log.run_id!r} is not on record yet. Submit it again.")
        if log.state.has_ended:
            return log.run_id
        deliveries, name = self._deliveries, first_delivery(log.run_id)
        first, due = deliveries.find([name]).get(name), due_delivery(log)
        if first is None:
            deliveries.enqueue(name, self.name)
        elif first.queue_name != self.name and first.status != "PENDING" and _is_unbegun(log):
            deliveries.enqueue(name, self.name, replacing=True)
        elif due is not None and not (due == name and is_under_way(first)):
            deliveries.deliver(due, str(first.queue_name), even_if_failed=True)
        return log.run_id


class _Collection:
    """What `results` and `aresults` share."""

    def __init__(self, queue: Queue, run_ids: object, timeout: float | None) -> None:
        if isinstance(run_ids, str):
            raise aif.ConfigError("results() takes several run ids. Put this one in a list.")
        self.awaited = Awaited(queue.runtime.journal, queue._deliveries)
        self._name = queue.name
        self._give_up = time.monotonic() + (math.inf if timeout is None else timeout)
        self._is_late = False
        self._stuck, self._example = 0, ""

    def poll(self) -> list[Result] | None:
        """`None` once nothing is awaited."""
        if not self.awaited.runs:
            if self._stuck:
                raise aif.RunStateError(
                    f"The run {self._example!r} is not on the queue, or could not be resumed "
                    f"({self._stuck:,} in all). See the workers' logs, and submit it again."
                )
            return None
        if self._is_late:
            waiting = next(iter(self.awaited.runs))
            raise TimeoutError(f"The run {waiting!r} has not ended. Has {self._name} a worker?")
        results = []
        for run_id, outcome in self.awaited.take_settled():
            if outcome is None:
                self._stuck, self._example = self._stuck + 1, run_id
            else:
                results.append((run_id, outcome))
        self._is_late = bool(self.awaited.runs) and time.monotonic() > self._give_up
        return results


def _job(work: aif.Job | aif.RequestFrame) -> aif.Job:
    return work if isinstance(work, aif.Job) else aif.Job(work)


def _is_unbegun(log: RunLog) -> bool:
    return info_of(log).status == "queued"


async def _in_turn(run_ids: Iterable[str] | AsyncIterable[str]) -> AsyncIterator[str]:
    if isinstance(run_ids, AsyncIterable):
        async for run_id in run_ids:
            yield run_id
    else:
        for run_id in run_ids:
            yield run_id
