"""The cost ledger: a view of a journal."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

from .._errors import ConfigError
from .._models.prices import Price, cost_of, to_usd
from .spending import Charge, Spent

_COLUMNS = {"run": "run_id", "model": "model", "capability": "capability", "identity": "identity"}
_TOKENS = ("input_tokens", "output_tokens", "cached_tokens", "cache_write_tokens")
_DROPPED = "(dropped runs)"


@dataclass(frozen=True, slots=True)
class Cost:
    """A sum of model calls. It is `estimated` if any of them was.

    `estimated_usd` is the part of `cost_usd` that no provider's usage figures stand behind.
    `written_off_usd` has been taken out of both.
    """

    model_calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost_usd: float = 0.0
    estimated: bool = False
    estimated_usd: float = 0.0
    written_off_usd: float = 0.0


class Ledger:
    """Exact sums over model calls. Get one from `runtime.ledger()`; it reads the journal anew."""

    def __init__(self, charges: Callable[[], Iterable[Charge]]) -> None:
        self._charges = charges

    def total(self) -> Cost:
        return self._grouped(lambda charge: "").get("", Cost())

    def by(self, column: Literal["run", "model", "capability", "identity"]) -> dict[str, Cost]:
        """By run, the spend of runs that the journal has dropped is under "(dropped runs)"."""
        if column not in _COLUMNS:
            raise ConfigError(f"A ledger groups by {', '.join(_COLUMNS)}, not by {column!r}.")
        return self._grouped(lambda charge: getattr(charge, _COLUMNS[column]) or _DROPPED)

    def repriced(self, price: Price) -> Ledger:
        """The same tokens at another model's price. That model might count them differently."""
        if not isinstance(price, Price):
            raise ConfigError(f"repriced takes an aif.Price, not {price!r:.60}.")
        # A sum of calls has no one size, so it takes the price below any tier.
        flat = Price(price.input, price.output, price.cached, price.cache_write)

        def charges() -> Iterator[Charge]:
            for old in self._charges():
                rate, sign = price if old.calls <= 1 else flat, 1 if old.calls else -1
                cost = sign * cost_of(rate, *(sign * old.figures[name] for name in _TOKENS))
                figures = {"cost_picos": cost, "estimated_picos": cost}
                figures["written_off_picos"] = 0 if old.calls else -cost
                figures["estimated"] = old.figures["estimated"] or rate != price
                yield old._replace(figures=old.figures | figures)

        return Ledger(charges)

    def _grouped(self, key_of: Callable[[Charge], str]) -> dict[str, Cost]:
        sums: defaultdict[str, Spent] = defaultdict(Spent)
        for charge in self._charges():
            sums[key_of(charge)].add(charge.figures, charge.calls)
        return {key: _cost_of(spent) for key, spent in sums.items()}


def _cost_of(spent: Spent) -> Cost:
    return Cost(
        spent.model_calls,
        spent.input_tokens,
        spent.output_tokens,
        to_usd(spent.cost_picos),
        spent.estimated,
        to_usd(spent.estimated_picos),
        to_usd(spent.written_off_picos),
    )
