"""Sums of what model calls cost."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from . import records


class Spent:
    """A running sum of model calls, less the charges that were written off. Money is picodollars.

    `estimated_picos` is the part of the cost that no provider's figures stand behind.
    """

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

    def add_call(self, call: records.ModelCall) -> None:
        self._add_amounts(call, 1)
        self.model_calls += 1
        if call.estimated:
            self.estimated = True
            self.estimated_picos += call.cost_picos

    def write_off(self, call: records.ChargeWrittenOff) -> None:
        self._add_amounts(call, -1)
        self.estimated_picos -= call.cost_picos
        self.written_off_picos += call.cost_picos

    def add(self, other: "Spent") -> None:
        self._add_amounts(other, 1)
        self.model_calls += other.model_calls
        self.estimated |= other.estimated
        self.estimated_picos += other.estimated_picos
        self.written_off_picos += other.written_off_picos

    def figures(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in Spent.__slots__}

    def _add_amounts(self, other: "records.Billed | Spent", sign: int) -> None:
        self.input_tokens += sign * other.input_tokens
        self.output_tokens += sign * other.output_tokens
        self.cached_tokens += sign * other.cached_tokens
        self.cache_write_tokens += sign * other.cache_write_tokens
        self.cost_picos += sign * other.cost_picos


class Charge(NamedTuple):
    """What a journal gives the ledger: one model call, whose `figures` are its event's metadata.

    With no `run_id` it is the sum of `calls` whose runs were dropped. A write-off is a charge of no
    calls, whose amounts are negative. Those two have the figures of a `Spent`.
    """

    run_id: str | None
    model: str
    capability: str
    identity: str
    calls: int
    figures: Mapping[str, Any]


def reversal_of(write_off: records.ChargeWrittenOff) -> dict[str, Any]:
    """The figures of the charge that cancels a call which was written off."""
    spent = Spent()
    spent.write_off(write_off)
    return spent.figures()
