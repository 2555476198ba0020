"""Logic that is written once and runs both sync and async.

The lifecycle and the gate are generators. Where they would block they yield a step (a `Call` or a
`Sleep`), and a driver (`drive` or `adrive`) performs it. To read one, take `yield step` as "do this
and wait", and `yield from f()` as an ordinary call of `f`.

Invariants:
- The driver sends back each step's result, or throws in what it raised. Cancellation and Ctrl-C are
  thrown in too, so one `finally` cleans up for both drivers.
- A `Call` with a timeout returns on time, though the code that it called may still be running.
- If a step forks, only the parent goes on. The child runs none of the rest, not even clean-up.
- asyncio is imported only where it is used, so a sync program does not pay for it.
"""

from __future__ import annotations

import contextlib
import contextvars
import functools
import inspect
import sys
import threading
import time
from collections.abc import Awaitable, Callable, Generator
from typing import TYPE_CHECKING, Any, NoReturn, TypeVar

from ._errors import RunStateError
from ._spelling import warn_of_slips
from .forks import generation, leave_to_parent, new_lock

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop
    from concurrent.futures import Executor, Future

T = TypeVar("T")
_NO_OPTIONS: dict[str, Any] = {}
_LOOP_THREAD = "agentintentframe-loop"


class OutOfTime(Exception):
    """A call outlived its timeout. It may still be running."""


class Sleep:
    __slots__ = ("seconds",)

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds

    def run(self) -> None:
        time.sleep(self.seconds)

    async def arun(self) -> None:
        import asyncio

        await asyncio.sleep(self.seconds)


class Callee:
    """One operation as a blocking function, a coroutine function, or both."""

    __slots__ = ("afn", "fn")

    def __init__(self, fn: Callable[..., Any] | None, afn: Callable[..., Any] | None) -> None:
        self.fn = fn
        self.afn = afn

    @classmethod
    def of(cls, function: Callable[..., Any]) -> Callee:
        is_async = inspect.iscoroutinefunction
        if is_async(function) or is_async(type(function).__call__):
            return cls(None, function)
        return cls(function, None)

    @classmethod
    def on(cls, owner: object, method: str) -> Callee | None:
        """`owner.method` and `owner.amethod`, whichever exist."""
        fn, afn = getattr(owner, method, None), getattr(owner, "a" + method, None)
        if fn is not None and afn is not None:
            return cls(fn, afn)
        if (only := fn or afn) is None:
            return None
        warn_of_slips(
            owner, {method: inspect.isfunction, "a" + method: inspect.iscoroutinefunction}
        )
        return cls.of(only)


class Call:
    """Call foreign code in whichever form it has, and return on time even if it blocks."""

    __slots__ = ("args", "callee", "kwargs", "timeout")

    def __init__(
        self,
        callee: Callee,
        args: tuple[Any, ...] = (),
        kwargs: dict[str, Any] | None = None,
        timeout: float | None = None,
    ) -> None:
        self.callee = callee
        self.args = args
        self.kwargs = kwargs or _NO_OPTIONS
        self.timeout = timeout

    def run(self) -> Any:
        if self.timeout is None:
            return self._block()
        from concurrent.futures import wait

        future = _in_thread(self._block)
        if not wait([future], self.timeout).done:
            raise OutOfTime
        return future.result()

    def arun(self) -> Awaitable[Any]:
        return self._await() if self.timeout is None else self._await_in_time()

    async def _await_in_time(self) -> Any:
        import asyncio

        # A task of its own, since code that swallows its cancellation must not hold us up.
        task = asyncio.ensure_future(self._await())
        task.add_done_callback(lambda done: done.cancelled() or done.exception())
        try:
            await asyncio.wait([task], timeout=self.timeout)
            if not task.done():
                raise OutOfTime
            return task.result()
        finally:
            task.cancel()

    def _block(self) -> Any:
        function = self.callee.fn or self.callee.afn
        assert function is not None
        result = function(*self.args, **self.kwargs)
        return _wait_for(result) if hasattr(result, "__await__") else result

    def _await(self) -> Awaitable[Any]:
        afn = self.callee.afn
        return self._await_thread() if afn is None else afn(*self.args, **self.kwargs)

    async def _await_thread(self) -> Any:
        import asyncio

        assert self.callee.fn is not None
        bound = functools.partial(self.callee.fn, *self.args, **self.kwargs)
        result = await asyncio.wrap_future(_in_thread(bound))
        return await result if hasattr(result, "__await__") else result


class Irrevocable(Call):
    """A call that cancellation must not cut short. If it is left behind, `late` gets its future."""

    __slots__ = ("begun", "late")

    def __init__(self, callee: Callee, kwargs: dict[str, Any], late: Callable[[Any], None]) -> None:
        super().__init__(callee, (), kwargs)
        self.late = late
        self.begun = False

    def run(self) -> Any:
        self.begun = True
        return self._block()

    async def arun(self) -> Any:
        import asyncio

        self.begun = True
        # A thread's own future reports back even after the loop has gone.
        work: Any = asyncio.ensure_future(self._await()) if self.callee.afn else None
        work = work or _in_thread(self._block)
        try:
            return await asyncio.shield(asyncio.wrap_future(work))
        except asyncio.CancelledError:
            work.add_done_callback(self.late)
            raise


class Pause(Sleep):
    """A point where `up_to_pause` hands control back. Any other driver passes straight on."""

    __slots__ = ("note",)

    def __init__(self, note: Any) -> None:
        super().__init__(0)
        self.note = note


Steps = Generator[Call | Sleep, Any, T]


def up_to_pause(
    steps: Steps[T], value: Any = None, error: BaseException | None = None
) -> Steps[Pause | T]:
    """Go on with `steps` as far as their next `Pause`, or else to their result."""
    while True:
        try:
            step = steps.send(value) if error is None else steps.throw(error)
        except StopIteration as finished:
            return finished.value  # type: ignore[no-any-return]
        if isinstance(step, Pause):
            return step
        try:
            value, error = (yield step), None
        except BaseException as raised:
            error = raised


def drive(steps: Steps[T]) -> T:
    advance: Callable[[Any], Call | Sleep] = steps.send
    value, process = None, generation()
    while True:
        try:
            step = advance(value)
        except StopIteration as finished:
            return finished.value  # type: ignore[no-any-return]
        try:
            advance, value = steps.send, step.run()
        except BaseException as error:
            advance, value = steps.throw, error
        if generation() != process:
            _stop_in_child(steps, value)


async def adrive(steps: Steps[T]) -> T:
    advance: Callable[[Any], Call | Sleep] = steps.send
    value, process = None, generation()
    while True:
        try:
            step = advance(value)
        except StopIteration as finished:
            return finished.value  # type: ignore[no-any-return]
        try:
            advance, value = steps.send, await step.arun()
        except BaseException as error:
            advance, value = steps.throw, error
        if generation() != process:
            _stop_in_child(steps, value)
        if isinstance(value, BaseException) and advance == steps.throw:
            value = _unless_stray(value)


def _stop_in_child(steps: Steps[Any], result: object) -> NoReturn:
    """A step has forked, and the child has come back. The rest, even clean-up, is the parent's."""
    leave_to_parent(steps)
    if isinstance(result, BaseException):
        raise result
    raise RunStateError(
        "This process was forked inside a run, which its parent goes on with. "
        "End a forked child with os._exit(), or use multiprocessing."
    )


def _unless_stray(error: BaseException) -> BaseException:
    """Code that awaits a cancelled task of its own has failed; nobody has cancelled the run."""
    import asyncio

    task = asyncio.current_task() if isinstance(error, asyncio.CancelledError) else None
    stray = task is not None and not task.cancelling()
    return RuntimeError("It awaited something that was cancelled.") if stray else error


async def adrive_off_loop(steps: Steps[T]) -> T:
    """Like `adrive`, for logic that blocks between its steps, as on a database.

    The logic runs in worker threads and its steps on the loop, all under one context.
    """
    import asyncio

    async def perform(step: Call | Sleep) -> Any:
        return await step.arun()

    def advance(value: Any, error: BaseException | None) -> None:
        try:
            go_on: Any = steps.send if error is None else steps.throw
            reached.append(context.run(go_on, value if error is None else error))
        except BaseException as raised:
            reached.append(raised)
        with contextlib.suppress(RuntimeError):  # the loop has gone
            loop.call_soon_threadsafe(advanced.set)

    loop, context = asyncio.get_running_loop(), contextvars.copy_context()
    advanced, process = asyncio.Event(), generation()
    reached: list[Call | Sleep | BaseException] = []
    value = None
    error: BaseException | None = None
    while True:
        advanced.clear()
        _workers(process).submit(advance, value, error)
        value, error = None, None
        while not advanced.is_set():  # a thread cannot be cancelled, so that waits for a step
            try:
                await advanced.wait()
            except asyncio.CancelledError as cancelled:
                error = cancelled
        step = reached.pop()
        if isinstance(step, StopIteration) and error is None:
            return step.value  # type: ignore[no-any-return]
        if isinstance(step, BaseException):
            raise error or step
        try:
            if error is None:
                value = await loop.create_task(perform(step), context=context.copy())
        except GeneratorExit:
            raise
        except BaseException as raised:
            error = _unless_stray(raised)
        finally:
            if generation() != process:
                _stop_in_child(steps, sys.exception() or error)


@functools.cache
def _workers(process: int) -> Executor:
    from concurrent.futures import ThreadPoolExecutor

    return ThreadPoolExecutor(16, thread_name_prefix="agentintentframe-journal")


def _in_thread(function: Callable[[], Any]) -> Future[Any]:
    """A daemon thread each: a pool would queue runs behind abandoned work and hold up exit."""
    from concurrent.futures import Future

    future: Future[Any] = Future()
    future.set_running_or_notify_cancel()

    def work() -> None:
        try:
            future.set_result(function())
        except StopIteration as error:  # asyncio cannot carry one, and would wait for ever
            future.set_exception(RuntimeError(repr(error)))
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=contextvars.copy_context().run, args=(work,), daemon=True).start()
    return future


_loop_lock = new_lock()


@functools.cache
def _background_loop(process: int) -> AbstractEventLoop:
    """One loop a process, because an async client breaks when it is shared between loops."""
    import asyncio

    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name=_LOOP_THREAD, daemon=True).start()
    return loop


def _wait_for(awaitable: Awaitable[Any]) -> Any:
    import asyncio

    async def wait() -> Any:
        return await awaitable

    if threading.current_thread().name == _LOOP_THREAD:  # waiting on our own loop would hang it
        return _in_thread(lambda: asyncio.run(wait())).result()
    with _loop_lock:
        loop = _background_loop(generation())
    future = asyncio.run_coroutine_threadsafe(wait(), loop)
    try:
        return future.result()
    finally:
        future.cancel()
