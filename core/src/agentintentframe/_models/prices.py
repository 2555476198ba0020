"""Prices and exact money. Inside the library an amount is a whole number of picodollars."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from functools import lru_cache

from .._errors import ConfigError

_PICO = 10**12
_MOST_DOLLARS = 10**12


@lru_cache(maxsize=1024, typed=True)
def to_picos(usd: float | Decimal) -> int:
    """The amount as it was written (0.1 is exactly a dime), rounded down."""
    return int(Decimal(str(usd)) * _PICO)


def to_usd(picos: int) -> float:
    """Picodollars as dollars."""
    return picos / _PICO


def dollars(picos: int) -> str:
    """An amount for a message: at least cents, and no digit dropped."""
    whole, fraction = divmod(picos, _PICO)
    return f"${whole:,}." + f"{fraction:012d}".rstrip("0").ljust(2, "0")


def require_amount(subject: str, value: object) -> None:
    if isinstance(value, int | float | Decimal) and not isinstance(value, bool):  # noqa: SIM102
        if 0 <= float(value) <= _MOST_DOLLARS:
            return
    raise ConfigError(f"{subject} must be a number of dollars, zero or more, not {value!r}.")


@dataclass(frozen=True, slots=True)
class Price:
    """Dollars per million tokens. Zero is a valid price.

    `cached` (reading a cache) and `cache_write` default to `input`. `above` maps a number of input
    tokens to the price of a whole call that passes it. `source` says where the figures came from.
    """

    input: float | Decimal
    output: float | Decimal
    cached: float | Decimal | None = None
    cache_write: float | Decimal | None = None
    above: Mapping[int, Price] = field(default_factory=dict, hash=False)
    source: str = field(default="", compare=False)
    _rates: tuple[int, ...] = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        rates = []
        for name in ("input", "output", "cached", "cache_write"):
            rate = getattr(self, name)
            if rate is None and name.startswith("cache"):
                rate = self.input
            require_amount(f"Price {name}", rate)
            rates.append(math.ceil(Decimal(str(rate)) * (_PICO // 10**6)))
        object.__setattr__(self, "_rates", tuple(rates))


def rates_of(price: Price, tokens_in: int) -> tuple[int, ...]:
    """Picodollars for an input, an output, a cached and a cache-written token, at this size."""
    if price.above and (passed := [start for start in price.above if tokens_in > start]):
        price = price.above[max(passed)]
    return price._rates


def cost_of(price: Price, tokens_in: int, tokens_out: int, cached: int, written: int) -> int:
    """What a call costs. `tokens_in` includes the tokens read from and written to a cache."""
    fresh, output, read, write = rates_of(price, tokens_in)
    uncached = tokens_in - cached - written
    return uncached * fresh + cached * read + written * write + tokens_out * output


def worst_cost_of(price: Price, tokens_in: int, tokens_out: int) -> int:
    """The most that a call of at most this size can cost, whatever the provider caches."""
    fresh, output, read, write = price._rates
    worst = tokens_in * max(fresh, read, write) + tokens_out * output
    for start, tier in price.above.items():
        if tokens_in > start:
            worst = max(worst, worst_cost_of(tier, tokens_in, tokens_out))
    return worst
