"""`map` and `amap`: one schedule, on threads or on tasks.

An item is taken only when it can start, and only while the caller is asking for an outcome, so no
more than `concurrency` are ever held. After an error none is taken; those under way are still
given to the caller, and then the error is raised.
"""

from __future__ import annotations

import contextvars
import queue
import sys
import threading
from collections.abc import (
    AsyncGenerator,
    AsyncIterable,
    Awaitable,
    Callable,
    Generator,
    Iterable,
    Iterator,
)
from typing import Any

from .._errors import ConfigError
from .._frames.frame import RequestFrame
from .._gate.pace import Pace
from .._journal.outcomes import Outcome
from .._lifecycle.runner import Runner
from .._steps import Steps, drive
from .job import Job, steps_of

_MOST_AT_ONCE = 1000
Finished = tuple[Any, Outcome | BaseException]


class Schedule:
    def __init__(self, runner: Runner, items: object, concurrency: int) -> None:
        if type(concurrency) is not int or not 1 <= concurrency <= _MOST_AT_ONCE:
            raise ConfigError(f"concurrency is from 1 to {_MOST_AT_ONCE}, not {concurrency!r}.")
        if isinstance(items, RequestFrame) or not isinstance(items, Iterable | AsyncIterable):
            raise ConfigError("A batch takes an iterable of frames or of aif.Job. Use a list.")
        self.runner = runner
        self.running = 0
        self._pace = Pace(concurrency)
        self._has_more = True
        self._error: BaseException | None = None

    def has_room(self) -> bool:
        """During a pause nothing is begun, since its deadline would run while it waited."""
        if not self._has_more or self.running >= int(self._pace.width):
            return False
        return not (self.running and self._pace.pause_left())

    def patience(self) -> float:
        """How long to wait for an outcome before looking for room again."""
        return self._pace.pause_left() or 0.25

    def begin(self, item: Any) -> Steps[Outcome]:
        job = item if isinstance(item, Job) else Job(item)
        self.running += 1
        return steps_of(job, self.runner, self._pace)

    def take_no_more(self, cause: BaseException) -> None:
        self._has_more = False
        if self._error is None and not isinstance(cause, StopIteration | StopAsyncIteration):
            self._error = cause

    def end(self, item: Any, result: Outcome | BaseException) -> Iterator[tuple[Any, Outcome]]:
        self.running -= 1
        if isinstance(result, BaseException):
            self.take_no_more(result)
        else:
            yield item, result

    def is_done(self) -> bool:
        if not self.running and self._error is not None:
            raise self._error
        return not (self.running or self._has_more)


def on_threads(schedule: Schedule, items: Iterator[Any]) -> Generator[tuple[Any, Outcome]]:
    """Daemon threads, so that a second Ctrl-C ends the process even if a call hangs."""
    waiting: queue.SimpleQueue[Any] = queue.SimpleQueue()
    finished: queue.SimpleQueue[Finished] = queue.SimpleQueue()
    threads: list[threading.Thread] = []

    def work() -> None:
        for context, item, steps in iter(waiting.get, None):
            try:
                finished.put((item, context.run(drive, steps)))
            except BaseException as error:
                finished.put((item, error))

    try:
        while not schedule.is_done():
            try:
                while schedule.has_room():
                    item = next(items)
                    waiting.put((contextvars.copy_context(), item, schedule.begin(item)))
                    if len(threads) < schedule.running:
                        thread = threading.Thread(target=work, name="aif-batch", daemon=True)
                        thread.start()
                        threads.append(thread)
            except Exception as error:
                schedule.take_no_more(error)
            if schedule.running:
                try:
                    result = finished.get(timeout=schedule.patience())
                except queue.Empty:
                    continue
                yield from schedule.end(*result)
    finally:
        for _ in threads:
            waiting.put(None)
        if not sys.is_finalizing():  # by then they can no longer run, and would never end
            for thread in threads:
                thread.join()


async def on_tasks(schedule: Schedule, items: Any) -> AsyncGenerator[tuple[Any, Outcome]]:
    """An async source is awaited beside the runs, so a quiet one keeps no outcome waiting."""
    import asyncio

    finished: asyncio.Queue[asyncio.Future[Any]] = asyncio.Queue()
    tasks: dict[asyncio.Future[Any], Any] = {}
    fetching: asyncio.Future[Any] | None = None
    is_async = isinstance(items, AsyncIterable)
    items = aiter(items) if is_async else iter(items)

    def watch(work: Awaitable[Any], item: Any = None) -> asyncio.Future[Any]:
        task = asyncio.ensure_future(work)
        task.add_done_callback(finished.put_nowait)
        tasks[task] = item
        return task

    def begin(take: Callable[[], Any]) -> None:
        try:
            item = take()
            watch(schedule.runner.adrive(schedule.begin(item)), item)
        except Exception as error:
            schedule.take_no_more(error)

    try:
        while not schedule.is_done():
            while fetching is None and schedule.has_room():
                if is_async:
                    fetching = watch(anext(items))
                else:
                    begin(items.__next__)
            if not tasks:
                continue
            try:
                async with asyncio.timeout(schedule.patience()):
                    done = await finished.get()
            except TimeoutError:
                continue
            item = tasks.pop(done)
            if done is fetching:
                fetching = None
                begin(done.result)
            else:
                for pair in schedule.end(item, done.exception() or done.result()):
                    yield pair
    finally:
        for unfinished in tasks:
            unfinished.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
