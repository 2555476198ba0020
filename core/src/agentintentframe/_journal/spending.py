"""What model calls cost, read from a run's events."""

from collections.abc import Iterator
from typing import NamedTuple

from .log import Data, RunLog

AMOUNTS = ("input_tokens", "output_tokens", "cached_tokens", "cache_write_tokens", "cost_picos")


class Spent:
    """A running sum of model calls, less the charges that were written off."""

    __slots__ = (
        "cache_write_tokens",
        "cached_tokens",
        "cost_picos",
        "estimated",
        "estimated_picos",
        "input_tokens",
        "model_calls",
        "output_tokens",
        "written_off_picos",
    )

    def __init__(self) -> None:
        self.model_calls = self.input_tokens = self.output_tokens = self.cost_picos = 0
        self.cached_tokens = self.cache_write_tokens = 0
        self.estimated_picos = self.written_off_picos = 0
        self.estimated = False

    def add(self, call: Data, calls: int = 1) -> None:
        """`call` is a model_call event's metadata, or a `Charge`'s figures for `calls` of them."""
        self.model_calls += calls
        self.input_tokens += call["input_tokens"]
        self.output_tokens += call["output_tokens"]
        self.cached_tokens += call["cached_tokens"]
        self.cache_write_tokens += call["cache_write_tokens"]
        self.cost_picos += call["cost_picos"]
        if call["estimated"]:
            self.estimated, is_sum = True, "estimated_picos" in call
            self.estimated_picos += call["estimated_picos" if is_sum else "cost_picos"]
            self.written_off_picos += call.get("written_off_picos", 0)

    def figures(self) -> Data:
        return {name: getattr(self, name) for name in Spent.__slots__}


class Charge(NamedTuple):
    """One model call or, with no `run_id`, the sum of calls whose runs were dropped.

    A write-off is a charge of no `calls`, whose amounts are negative.
    """

    run_id: str | None
    model: str
    capability: str
    identity: str
    calls: int
    figures: Data


def reversal_of(write_off: Data) -> Data:
    """The figures that cancel the call which a `charge_written_off` event names."""
    figures = {name: -write_off[name] for name in AMOUNTS}
    return figures | {"estimated": True, "written_off_picos": write_off["cost_picos"]}


def charges_of(log: RunLog) -> Iterator[Charge]:
    whose = log.heading.capability, log.identity if log.calls else ""
    for call in log.calls:
        yield Charge(log.run_id, call["model"], *whose, 1, call)
    for write_off in write_offs_in(log):
        yield Charge(log.run_id, write_off["model"], *whose, 0, reversal_of(write_off))


def write_offs_in(log: RunLog) -> list[Data]:
    return [data for _, kind, data, _ in log.entries if kind == "charge_written_off"]


def unanswered_calls(log: RunLog) -> list[Data]:
    """The run's calls that got no reply and still stand at their reservation.

    One that was lost in a crash is left out: its budget may have been charged its real cost.
    """
    gone = {write_off["call"] for write_off in write_offs_in(log)}
    failed = (call for call in log.calls if call["failure"] not in (None, "LOST"))
    return [call for call in failed if call["cost_picos"] and call["call"] not in gone]
