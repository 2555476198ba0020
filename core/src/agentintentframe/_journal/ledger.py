"""The cost ledger: a view of a journal."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

from .._errors import ConfigError, MalformedRecord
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
        """The cost of all the calls together."""
        return self._grouped(lambda charge: "").get("", Cost())

    def by(self, column: Literal["run", "model", "capability", "identity"]) -> dict[str, Cost]:
        """Return the cost for each run, model, capability or identity, as `column` says.

        By run, what was spent by runs that the journal has dropped is under "(dropped runs)".
        """
        if column not in _COLUMNS:
            raise ConfigError(f"A ledger groups by {', '.join(_COLUMNS)}, not by {column!r}.")
        return self._grouped(lambda charge: getattr(charge, _COLUMNS[column]) or _DROPPED)

    def repriced(self, price: Price) -> Ledger:
        """Return a ledger of the same tokens at another price.

        It is an estimate, since another model might count the tokens differently.
        """
        if not isinstance(price, Price):
            raise ConfigError(f"repriced takes an aif.Price, not {price!r:.60}.")
        # A sum of calls has no one size, so it takes the price below any tier.
        flat = Price(price.input, price.output, price.cached, price.cache_write)

        def charges() -> Iterator[Charge]:
            for old in self._charges():
                spent, sign = _spent_by(old), 1 if old.calls else -1
                rate = price if old.calls <= 1 else flat
                tokens = (sign * getattr(spent, name) for name in _TOKENS)
                spent.cost_picos = sign * cost_of(rate, *tokens)
                spent.estimated |= rate != price
                spent.estimated_picos = spent.cost_picos if spent.estimated or sign < 0 else 0
                spent.written_off_picos = 0 if old.calls else -spent.cost_picos
                yield old._replace(figures=spent.figures())

        return Ledger(charges)

    def _grouped(self, key_of: Callable[[Charge], str]) -> dict[str, Cost]:
        sums: defaultdict[str, Spent] = defaultdict(Spent)
        for charge in self._charges():
            sums[key_of(charge)].add(_spent_by(charge))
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


def _spent_by(charge: Charge) -> Spent:
    """A journal may list charges without reading their runs, so the figures are checked here."""
    spent, figures = Spent(), charge.figures
    spent.model_calls, spent.estimated = charge.calls, bool(figures.get("estimated"))
    usual = {"estimated_picos": figures.get("cost_picos") if spent.estimated else 0}
    for name in (*_TOKENS, "cost_picos", "estimated_picos", "written_off_picos"):
        if type(amount := figures.get(name, usual.get(name, 0))) is not int:
            raise MalformedRecord(f"A charge of the run {charge.run_id!r} has a malformed {name}.")
        setattr(spent, name, amount)
    return spent
