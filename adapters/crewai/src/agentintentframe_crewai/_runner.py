"""What the executor and `govern` share: running one attempt, sync or async."""

from __future__ import annotations

import contextvars
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING

import agentintentframe as aif

if TYPE_CHECKING:
    from concurrent.futures import Future

    from ._attempt import Attempt, CallTools


class Runner:
    enforces = frozenset({"output_cap", "model_calls", "tools", "resume"})
    _work: Callable[[Attempt], str]

    def execute(self, invocation: aif.Invocation) -> aif.Completion:
        """Make one attempt at a frame, and return the crew's answer."""
        return self._start(invocation, invocation.gate.call_tools).result()

    async def aexecute(self, invocation: aif.Invocation) -> aif.Completion:
        """The async form of `execute`."""
        import asyncio

        loop = asyncio.get_running_loop()
        batches: list[Future[list[aif.ToolResult]]] = []

        def call_tools(calls: Sequence[aif.ToolCall]) -> list[aif.ToolResult]:
            # On the caller's loop, to which an async handler's connections belong.
            batch = asyncio.run_coroutine_threadsafe(invocation.gate.acall_tools(calls), loop)
            batches.append(batch)
            return batch.result()

        try:
            return await asyncio.wrap_future(self._start(invocation, call_tools))
        finally:
            for batch in batches:
                batch.cancel()

    def _start(self, invocation: aif.Invocation, call_tools: CallTools) -> Future[aif.Completion]:
        """In a thread of its own, since CrewAI starts event loops, and sits out a Ctrl-C."""
        from concurrent.futures import ThreadPoolExecutor

        from ._attempt import Attempt

        attempt, pool = Attempt(invocation, call_tools), ThreadPoolExecutor(1, "aif-crewai")
        work = partial(attempt.run, partial(self._work, attempt))
        future = pool.submit(contextvars.copy_context().run, work)
        pool.shutdown(wait=False)
        return future
