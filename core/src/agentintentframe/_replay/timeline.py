"""A run and those nested in it as one sequence of steps, with what was in force at each."""

from __future__ import annotations

import heapq
from collections.abc import Iterator, Mapping
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

from .._executors.contract import CAPABILITIES
from .._frames.frame import RequestFrame
from .._gate.deeds import rule_args_in
from .._journal.log import Data, RunLog
from .._policy.decision import Identity
from .._policy.policy import OrgPolicy
from .._policy.profiles import DispatchProfile
from .._policy.tally import Tally
from .._policy.terms import Terms, terms_for
from .._tools.tool import Tool, ToolRegistry

# What reading a record that is not in the runtime's form can raise.
MALFORMED = (LookupError, TypeError, ValueError, AttributeError, ArithmeticError, AssertionError)

# An `admit` event is silent when these hold, or make no difference.
_USUAL_GROUNDS: Data = {
    "violations": (),
    "tools": {},
    "tool_mode": "all",
    "strict_validation": False,
    "identity_named": False,
    "enforces": CAPABILITIES,
    "by_estimate": False,
    "counts_tokens": False,
    "has_approver": False,
    "has_budget": False,
}


class Step(NamedTuple):
    """One event. `content` is empty if it had none, or was erased."""

    run: RecordedRun
    number: int
    at: float
    kind: str
    data: Data
    content: Data


class EarlierCalls:
    """What `run.calls` and `run.sum` count. A read counts from its decision, but a resumed run
    knows only those that finished. It is not `whole` once it has passed an erased run."""

    def __init__(self) -> None:
        self.tally = Tally()
        self.whole = True
        self._finished: list[tuple[str, Data]] = []

    def follow(self, step: Step) -> None:
        run, _, _, kind, data, content = step
        if kind == "run_resumed" and run.parent is None:
            self.tally = Tally()
            for call in self._finished:
                self.tally.add(*call)
        elif not content:
            self.whole &= not run.erased
        elif kind == "effect_settled" and data["happened"]:
            self.tally.add(data["tool"], rule_args_in(content))
            self._finished.append((data["tool"], rule_args_in(content)))
        elif kind == "calls_recalled":
            for made in content["calls"]:
                self.tally.add(made["tool"], rule_args_in(made))
                self._finished.append((made["tool"], rule_args_in(made)))
        elif kind == "tool_result":
            self._finished.append((data["tool"], rule_args_in(content)))
        elif kind == "tool_decided" and data["action"] == "allow" and not run.acted(data["call"]):
            self.tally.add(data["tool"], rule_args_in(content))


class RecordedRun:
    """`policy` and `tools` are those of the step that was reached last.

    An `erased` run has no frame, identity, context or policy.
    """

    def __init__(self, log: RunLog, parent: RecordedRun | None, place: int) -> None:
        self.log = log
        self.parent = parent
        self.place = place  # the number of the parent's event that started it
        self.entries = list(log.entries)  # another thread may still be adding to it
        self.earlier: EarlierCalls = parent.earlier if parent else EarlierCalls()
        admitted = next((data for _, kind, data, _ in self.entries if kind == "admit"), {})
        self.grounds = _USUAL_GROUNDS | admitted
        self.tools: Data = self.grounds["tools"]
        self.erased = any(not c for _, kind, _, c in self.entries if kind == "run_started")
        if start := self.entries[0][3]:
            self.frame: RequestFrame = start["frame"]
            self.identity: Identity = start["identity"]
            self.context: Mapping[str, Any] = start["context"]
            self.policy: OrgPolicy = start["policy"]

    @property
    def lineage(self) -> list[RecordedRun]:
        """Not stored: a cycle would keep each run's content in memory until a collection."""
        return [self, *self.parent.lineage] if self.parent else [self]

    def is_within(self, run_id: str) -> bool:
        return any(run.log.run_id == run_id for run in self.lineage)

    def acted(self, call: int) -> bool:
        return call in self._effects

    @cached_property
    def _effects(self) -> set[int]:
        return {data["call"] for _, kind, data, _ in self.entries if kind == "effect_started"}

    @cached_property
    def reservations(self) -> dict[int, Data]:
        return {data["call"]: data for _, kind, data, _ in self.entries if kind == "model_reserved"}

    @cached_property
    def artifacts(self) -> Mapping[str, str]:
        found = (c for _, kind, _, c in self.entries if kind == "resolve_context" and c)
        return dict(next(found, {}).get("artifacts", {}))

    def terms_under(self, policy: OrgPolicy, identity: Identity, parent: Terms | None) -> Terms:
        tools = ToolRegistry(_stand_in(name, **traits) for name, traits in self.tools.items())
        profile = _profile(self.grounds["tool_mode"])
        return terms_for(self.frame, policy, profile, tools, identity, self.context, parent)


@lru_cache(maxsize=1024)
def _stand_in(name: str, read_only: bool, scope: str | None) -> Tool:
    """All that admission and the grant read of a tool. It is never called."""
    return Tool(name, "", {}, lambda: None, scope, read_only)


@lru_cache
def _profile(tool_mode: Any) -> DispatchProfile:
    return DispatchProfile(tool_mode=tool_mode)


def timeline(log: RunLog) -> Iterator[Step]:
    """From the outermost run around `log`, since a family shares its tally and its limits.

    Each run keeps its own order, and runs are interleaved by time; in a tie the inner goes first.
    """
    while log.outer is not None:
        log = log.outer
    waiting: list[tuple[float, int, str, int, RecordedRun]] = []

    def queue(run: RecordedRun, number: int) -> None:
        if number < len(run.entries):
            key = (run.entries[number][0], -len(run.lineage), run.log.run_id)
            heapq.heappush(waiting, (*key, number, run))

    queue(RecordedRun(log, None, 0), 0)
    while waiting:
        *_, number, run = heapq.heappop(waiting)
        at, kind, data, content = run.entries[number]
        if kind == "run_resumed" and content:
            run.policy = content["policy"]
        elif kind == "tools_changed":
            run.tools = run.tools | data["tools"]
        elif kind == "nested_run":
            queue(RecordedRun(run.log.children[data["nested_run_id"]], run, number), 0)
        step = Step(run, number, at, kind, data, content or {})
        yield step
        run.earlier.follow(step)
        queue(run, number + 1)
