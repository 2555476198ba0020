"""A run and those nested in it as one sequence of steps, with what was in force at each."""

from __future__ import annotations

import heapq
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple

from agentintentframe import DispatchProfile, Identity, OrgPolicy, Tool, ToolRegistry, records
from agentintentframe.auditing import CallHistory, Terms, terms_for
from agentintentframe.records import RunState
from agentintentframe.storage import RunLog

# What reading a record whose events do not fit together can raise.
MALFORMED = (LookupError, TypeError, ValueError, AttributeError, ArithmeticError, AssertionError)


class Step(NamedTuple):
    """One record, and its number in its run."""

    run: RecordedRun
    number: int
    record: records.Record


class RecordedRun:
    """One run of a timeline. An `erased` one has no frame, identity, context or policy.

    Attributes:
        state: What the records before the present step fold to. `log.state` is after them all.
        history: The family's tool calls before the present step.
        place: The number of the parent's record that started this run.
        policy: That of the present step, as `tools` are.
    """

    def __init__(self, log: RunLog, parent: RecordedRun | None, place: int) -> None:
        self.log, self.parent, self.place = log, parent, place
        self.records = list(log.records)  # another thread may still be adding to it
        self.state = RunState()
        self.history: CallHistory = parent.history if parent else CallHistory()
        self.admission = log.state.admission or records.Admit()
        self.tools = self.admission.tools
        self.erased = log.start.content is None
        self.has_passed_erased = False  # on the outermost run: `history` lacks some calls
        if request := log.start.content:
            self.frame, self.identity = request.frame, request.identity
            self.context, self.policy = request.context, request.policy

    @property
    def lineage(self) -> list[RecordedRun]:
        """Not stored: a cycle would keep each run's content in memory until a collection."""
        return [self, *self.parent.lineage] if self.parent else [self]

    def is_within(self, run_id: str) -> bool:
        return any(run.log.run_id == run_id for run in self.lineage)

    def reservation_of(self, call: records.ModelCall) -> records.ModelReserved:
        reserved = self.state.model_calls[call.call].reserved
        assert reserved is not None
        return reserved

    def terms_under(self, policy: OrgPolicy, identity: Identity, parent: Terms | None) -> Terms:
        tools = ToolRegistry(_stand_in(name, **traits) for name, traits in self.tools.items())
        profile = _profile(self.admission.tool_mode)
        return terms_for(self.frame, policy, profile, tools, identity, self.context, parent)


@lru_cache(maxsize=1024)
def _stand_in(name: str, read_only: bool, scope: str | None) -> Tool:
    """All that admission and the grant read of a tool. It is never called."""
    return Tool(name, "", {}, lambda: None, scope, read_only)


@lru_cache
def _profile(tool_mode: Any) -> DispatchProfile:
    return DispatchProfile(tool_mode=tool_mode)


def timeline(log: RunLog) -> Iterator[Step]:
    """From the outermost run around `log`, since a family shares its totals and its limits.

    Each run keeps its own order, and runs are interleaved by time; in a tie the inner goes first.
    """
    while log.outer is not None:
        log = log.outer
    waiting: list[tuple[float, int, str, int, RecordedRun]] = []

    def queue(run: RecordedRun, number: int) -> None:
        if number < len(run.records):
            key = (run.records[number].at, -len(run.lineage), run.log.run_id)
            heapq.heappush(waiting, (*key, number, run))

    queue(outermost := RecordedRun(log, None, 0), 0)
    while waiting:
        *_, number, run = heapq.heappop(waiting)
        record = run.records[number]
        if isinstance(record, records.RunResumed) and record.content:
            run.policy = record.content.policy
        elif isinstance(record, records.ToolsChanged):
            run.tools = run.tools | record.tools
        elif isinstance(record, records.NestedRun):
            queue(RecordedRun(run.log.children[record.nested_run_id], run, number), 0)
        yield Step(run, number, record)
        run.state.apply(record)
        run.history.apply(run.log, record)
        outermost.has_passed_erased |= run.erased
        queue(run, number + 1)
