"""CrewAI's event bus has threads and a loop, which a forked child would wait on for ever."""

import sys
import threading

from agentintentframe import forks


def _restart_in_child() -> None:
    """The bus starts them again at its next event, and keeps its handlers."""
    bus = getattr(sys.modules.get("crewai.events.event_bus"), "crewai_event_bus", None)
    if bus is not None and getattr(bus, "_executor_initialized", False):
        forks.leave_to_parent(dict(vars(bus)))
        bus._executor_initialized = False
        bus._pending_futures, bus._futures_lock = set(), threading.Lock()
        bus._rwlock = type(bus._rwlock)()


forks.after_fork(_restart_in_child)
