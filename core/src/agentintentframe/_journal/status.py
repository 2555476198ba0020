"""Where a run stands, in a line."""

from collections.abc import Iterable
from typing import NamedTuple

from . import records
from .entries import Entry, record_of
from .log import Heading, RunLog
from .state import RunState


class RunInfo(NamedTuple):
    """A summary of one run, as `Journal.runs` lists it.

    `status` is queued, running, interrupted, pending, fulfilled, refused or observed. An observed
    run has ended, and its `codes` include those for which it would have been blocked. The calls and
    the cost are the run's own, without those of the runs nested in it.
    """

    run_id: str
    trace_id: str
    intent_type: str
    capability: str
    identity: str
    parent: str | None
    status: str
    codes: tuple[str, ...]
    started_at: float
    updated_at: float
    model_calls: int
    cost_picos: int

    @property
    def cost_usd(self) -> float:
        """The run's own cost in dollars."""
        return self.cost_picos / 10**12


def info_of(log: RunLog) -> RunInfo:
    """Where a run that has begun stands."""
    return _info(log.heading, log.start, log.state)


def info_after(earlier: RunInfo | None, heading: Heading, entries: Iterable[Entry]) -> RunInfo:
    """Where a run stands after more entries, or with `None` after its first ones."""
    return info_after_records(earlier, heading, map(record_of, entries))


def info_after_records(
    earlier: RunInfo | None, heading: Heading, more: Iterable[records.Record]
) -> RunInfo:
    """As `info_after`, for records that are typed already."""
    state = RunState()
    if earlier is not None:
        state.status, state.codes = earlier.status, earlier.codes
        state.spent.model_calls, state.spent.cost_picos = earlier.model_calls, earlier.cost_picos
    for record in more:
        state.apply(record)
    if earlier is not None:
        standing = state.status, state.codes, earlier.started_at, state.updated_at
        return RunInfo(*earlier[:6], *standing, state.spent.model_calls, state.spent.cost_picos)
    assert state.start is not None
    return _info(heading, state.start, state)


def _info(heading: Heading, start: records.RunStarted, state: RunState) -> RunInfo:
    standing = state.status, state.codes, start.at, state.updated_at
    spent = state.spent.model_calls, state.spent.cost_picos
    return RunInfo(*heading, start.identity, start.parent, *standing, *spent)
