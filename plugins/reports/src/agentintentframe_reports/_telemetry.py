"""A listener that keeps totals and recent events in memory."""

from collections import OrderedDict

from agentintentframe import TRANSITIONS, Event
from agentintentframe.auditing import to_usd
from agentintentframe.forks import new_lock

METRICS = (
    "frames",
    "llm_calls",
    "retries",
    "validation_failures",
    "refused_at_admission",
    "escalations",
    "output_tokens",
    "cost_usd",
)


class InMemoryTelemetry:
    """Totals for all time, and the events of the latest `max_runs` runs."""

    def __init__(self, max_runs: int = 10_000) -> None:
        self._max_runs = max_runs
        self._lock = new_lock()
        self._runs: OrderedDict[str, list[Event]] = OrderedDict()
        self._totals: dict[str, dict[str, int]] = {}

    def emit(self, event: Event) -> None:
        """Keep the event, and add it to the totals."""
        with self._lock:
            self._runs.setdefault(event.run_id, []).append(event)
            if len(self._runs) > self._max_runs:
                self._runs.popitem(last=False)
            if event.intent_type not in self._totals:
                self._totals[event.intent_type] = dict.fromkeys(METRICS, 0)
            _count(event, self._totals[event.intent_type])

    def by_intent(self) -> dict[str, dict[str, float]]:
        """Every name in `METRICS`, zero-filled, for each intent that has run."""
        with self._lock:
            return {
                intent: {**totals, "cost_usd": to_usd(totals["cost_usd"])}
                for intent, totals in self._totals.items()
            }

    def for_trace(self, trace_id: str) -> list[Event]:
        """The events of every run of a frame. A run's id gives that run alone."""
        with self._lock:
            if trace_id in self._runs:
                return list(self._runs[trace_id])
            return [e for run in self._runs.values() if run[0].trace_id == trace_id for e in run]

    def nodes(self, trace_id: str) -> list[str]:
        """The stages that were passed, in order."""
        return [event.kind for event in self.for_trace(trace_id) if event.kind in TRANSITIONS]


def _count(event: Event, totals: dict[str, int]) -> None:
    kind, data = event.kind, event.data
    if kind == "run_started":
        totals["frames"] += 1
    elif kind == "model_call":
        totals["llm_calls"] += 1
        totals["output_tokens"] += data["output_tokens"]
        totals["cost_usd"] += data["cost_picos"]
    elif kind == "repair":
        totals["retries"] += 1
    elif kind == "validate":
        totals["validation_failures"] += not data["passed"]
    elif kind in ("refuse", "escalate"):
        totals["refused_at_admission" if data["refused_at"] == "admission" else "escalations"] += 1
