"""Where a run stands, in a line."""

from collections.abc import Sequence
from typing import NamedTuple

from .log import Entry, Heading, RunLog

_STATUS_AFTER = {
    "run_queued": "queued",
    "run_started": "running",
    "run_resumed": "running",
    "run_interrupted": "interrupted",
    "suspend": "pending",
    "handoff": "fulfilled",
    "refuse": "refused",
    "escalate": "refused",
}
STATUSES = (*dict.fromkeys(_STATUS_AFTER.values()), "observed")
UNFINISHED = ("queued", "running", "interrupted")  # with no outcome yet
ENDED = ("fulfilled", "refused", "observed")


class RunInfo(NamedTuple):
    """Where a run stands.

    `status` is queued, running, interrupted, pending, fulfilled, refused or observed.

    An observed run has ended, and its `codes` include those for which it would have been blocked.
    The calls and the cost are the run's own, without those of the runs nested in it.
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
        return self.cost_picos / 10**12


def info_of(log: RunLog) -> RunInfo:
    return info_after(None, log.heading, log.entries)


def info_after(earlier: RunInfo | None, heading: Heading, entries: Sequence[Entry]) -> RunInfo:
    """Where a run stands after one or more further entries; with `None`, after its first ones."""
    if earlier is None:
        at, _, start, _ = entries[0]
        earlier = RunInfo(*heading, start["identity"], start["parent"], "running", (), at, at, 0, 0)
    status, codes, started_at, _, calls, cost = earlier[6:]
    for _, kind, data, _ in entries:
        if kind == "model_call":
            calls, cost = calls + 1, cost + data["cost_picos"]
        elif kind == "charge_written_off":
            cost -= data["cost_picos"]
        elif kind in _STATUS_AFTER:
            codes = tuple(data.get("codes", ()))
            # A passing fault leaves a run unfinished if it has had an effect, or may have.
            unfinished = data.get("unfinished") or codes == ("JOURNAL_ERROR",)
            status = "interrupted" if unfinished else _STATUS_AFTER[kind]
            if "would_block" in data:
                status, codes = "observed", (*codes, *data["would_block"])
    return RunInfo(*earlier[:6], status, codes, started_at, entries[-1][0], calls, cost)


def has_ended(log: RunLog) -> bool:
    return bool(log.entries) and info_of(log).status in ENDED


def is_resumable(log: RunLog) -> bool:
    """Whether the run's last step was a refusal for a passing fault, which it can go on from."""
    entry = log.last(*_STATUS_AFTER)
    if entry is None or entry[1] != "escalate" or log.entries[0][3] is None:
        return False
    return bool(entry[2].get("resumable")) or entry[2]["codes"] == ["JOURNAL_ERROR"]


def is_final(log: RunLog) -> bool:
    """Whether the run has ended in a way that nothing can change."""
    return has_ended(log) and not is_resumable(log)


def was_cancelled(log: RunLog) -> bool:
    return bool(log.entries) and "CANCELLED" in info_of(log).codes


def is_observed(log: RunLog) -> bool:
    return bool(log.entries) and log.entries[0][2].get("mode") == "observe"
