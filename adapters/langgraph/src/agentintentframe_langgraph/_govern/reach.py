"""What the seams know of the attempt that they are in."""

import asyncio
import threading
from collections import defaultdict, deque
from dataclasses import dataclass, field
from typing import Any

from langchain_core.messages import BaseMessage
from pydantic_core import to_json

import agentintentframe as aif

from .._attempt import Attempt
from .._messages import turn_of
from .._watcher import Tripwire, current_watcher
from .subject import Subject


class Trail:
    """An attempt's tool calls, and the replies that made them.

    A repair is served these again, so the state that passes holds all that was really done.
    """

    def __init__(self) -> None:
        self.replies: list[tuple[list[BaseMessage], aif.ModelResponse, list[bytes]]] = []
        self.outputs: defaultdict[tuple[bytes, str | None], deque[Any]] = defaultdict(deque)
        self.in_vain: set[bytes] = set()
        self._lock = threading.Lock()

    def reply_to(self, messages: list[BaseMessage]) -> aif.ModelResponse | None:
        """Not one with a call that was denied, whose arguments may be the rejected draft."""
        with self._lock:
            for index, (asked, reply, calls) in enumerate(self.replies):
                if self.in_vain.isdisjoint(calls) and _same(asked, messages):
                    del self.replies[index]
                    return reply
        return None


def _same(first: list[BaseMessage], second: list[BaseMessage]) -> bool:
    return len(first) == len(second) and [*map(turn_of, first)] == [*map(turn_of, second)]


def key_of(name: str, args: Any) -> bytes:
    return to_json([name, args], fallback=repr)


@dataclass(slots=True, eq=False, repr=False)
class Course:
    """`proposed` names the tools that models have called. `texts` are their other replies."""

    subject: Subject
    invocation: aif.Invocation
    earlier: Trail
    trail: Trail = field(default_factory=Trail)
    proposed: set[str] = field(default_factory=set)
    texts: list[str] = field(default_factory=list)
    under_way: set[asyncio.Future[Any]] = field(default_factory=set)


class Reach(Tripwire):
    """While this is the current watcher, models and tools go through the gate."""

    on_another_model = (
        "The graph calls a model in a way that the gate cannot reach, such as from inside another "
        "model or by its stream_events(). Call the provider's model with invoke() or stream()."
    )

    def __init__(self, attempt: Attempt, course: Course, in_tool: bool = False) -> None:
        super().__init__(attempt, in_tool)
        self.course = course

    def on_tool_start(self, *args: Any, **kwargs: Any) -> None:
        """A tool gets this far only through its seam."""


def current_reach() -> Reach | None:
    watcher = current_watcher.get()
    return watcher if isinstance(watcher, Reach) else None


def in_a_tool() -> bool:
    return (reach := current_reach()) is not None and reach.in_tool
