"""The tool call that the present code is inside, and the locks that this call holds.

A handler may call tools and start runs of its own. They take their turns inside its turn and share
its lock, or they would wait for it for ever. A task that outlives the handler keeps its context,
but not what it held.
"""

from __future__ import annotations

import threading
from contextvars import ContextVar
from dataclasses import dataclass, field

from .._journal.journal import Journal
from .._journal.log import RunLog
from .proposed_call import ProposedCall
from .scope import RunScope


@dataclass(slots=True, eq=False, repr=False)
class HeldLocks:
    """What a side-effecting call has from its fact look-up to its result."""

    call: ProposedCall
    lock: tuple[Journal, str | None]
    turn: threading.Lock = field(default_factory=threading.Lock)  # for the calls that it makes


@dataclass(slots=True, eq=False, repr=False)
class CallScope:
    """`number` is the call's once its handler starts. Until then it is one that no record has, so
    that what a fact look-up does is never served from the record of an earlier look-up."""

    outer: CallScope | None
    run: RunScope
    number: int
    held: HeldLocks | None = None

    def held_outside(self) -> list[HeldLocks]:
        """Innermost first. Another run that is resumed from a handler shares nothing with it."""
        found, place = [], self.outer
        while place is not None and place.run.family is self.run.family:
            if (held := place.held) is not None:
                found.append(held)
            place = place.outer
        return found


current_call: ContextVar[CallScope | None] = ContextVar("agentintentframe_call", default=None)


def enclosing_call(log: RunLog) -> int:
    """The number of this run's call that is going on here, or 0 in its executor."""
    place = current_call.get()
    return place.number if place is not None and place.run.log is log else 0
