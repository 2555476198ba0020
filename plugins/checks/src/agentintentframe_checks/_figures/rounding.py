"""Tell which values a figure in an answer may be a rounding of."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from agentintentframe.checking import lazy

from .reading import Amount, Figure
from .signs import CURRENCIES

_HEDGE_BEFORE = lazy(
    r"(?:\b(?:(?P<exact>exactly|precisely)"
    r"|(?P<at_most>no(?:t)? more than|nearly|almost|under|below|less than|fewer than|up to|at most"
    r"|knapp|fast|presque|moins de|casi|menos de|quasi|почти)"
    r"|(?P<at_least>no(?:t)? (?:less|fewer) than|over|above|more than|at least|upwards of"
    r"|über|mehr als|plus de|más de|mais de|oltre|более)"
    r"|about|around|roughly|approximately|approx\.?|some|circa|ca?\.|close to|near"
    r"|estimated(?: at)?|rounded(?: to)?|rounds to|etwa|rund|ungefähr|environ|près de"
    r"|aproximadamente|unos|unas"
    r"|alrededor de|cerca de|ongeveer|cirka|omkring|około|около|примерно)(?: (?:an?|un|el))?\s"
    rf"|[~\u2248\u223c约約약] ?)[*_]*(?:[A-Z]{{0,2}}[{CURRENCIES}] ?|(?-i:[A-Z]{{3}}) )?\Z",
    re.IGNORECASE,
)
_HEDGE_AFTER = lazy(
    r"(?P<at_least>\+(?!\d)| or more\b|-odd\b)"
    r"|(?: [a-z]+)?(?: or so\b| \((?:rounded|approx)|, (?:roughly|approximately)[.,]|左右)"
)
_YEAR = lazy(r"(?:19|20)\d\d")
_DATED = lazy(r"\b(?:in|since|until|during|fiscal|year|of|from|for) \Z", re.IGNORECASE)
_COUNTS = lazy(r" [^\W\d_]", re.UNICODE)
_LABEL = lazy(r"[A-Za-z#]-?\Z")
_REACH = 40
_SLACK = 1e-12  # for the error of floating point


class Interval(NamedTuple):
    unit: str
    sign: str
    low: float
    high: float


def intervals_of(figure: Figure, text: str) -> Iterator[Interval]:
    """A rounding must be admitted ("about 22%"), or so fine as to mislead nobody ("21.7%")."""
    if not _is_measure(figure, text):
        return
    hedge = _HEDGE_BEFORE().search(text, max(figure.start - _REACH, 0), figure.start)
    hedge = hedge or _HEDGE_AFTER().match(text, figure.end)
    kind = hedge and hedge.lastgroup
    for amount, last_place in figure.amounts:
        value, written = _value(amount), len(amount.digits) + amount.exponent - last_place
        fine = written >= 2 if figure.scaled and last_place > 0 else written >= 3 and last_place < 0
        if kind == "exact" or not (hedge or fine) or not value:
            continue
        # The zeros of "about 12,000" only fill places. Those of "22.0" are a claim.
        padded = bool(hedge) and last_place >= 0
        step = float(f"1e{amount.exponent if padded else last_place}")
        farthest = value * (0.1 if padded and amount.exponent > last_place else 0.2)
        reach = min(step if kind else step / 2, farthest)
        low = value if kind == "at_least" else value - reach
        high = value if kind == "at_most" else value + reach
        if kind and amount.sign == "-":  # "below -5" may mean either side
            low, high = value - reach, value + reach
        if kind:  # 13 is not rounded to "over 12"
            low, high = low + 2 * _SLACK * value, high - 2 * _SLACK * value
        yield Interval(amount.unit, amount.sign, low * (1 - _SLACK), high * (1 + _SLACK))


class Measures:
    """The values that sources state, to be searched by interval."""

    def __init__(self) -> None:
        self._values: defaultdict[tuple[str, str], list[float]] = defaultdict(list)
        self._sorted: set[tuple[str, str]] = set()

    def add(self, figure: Figure, text: str, units: tuple[str, ...]) -> None:
        """`units` are those that a bare number may have besides."""
        for amount, _ in figure.amounts if _is_measure(figure, text) else ():
            for unit in (amount.unit,) if amount.unit else ("", *units):
                self._values[unit, amount.sign].append(_value(amount))

    def has(self, interval: Interval) -> bool:
        """Ask only once all have been added."""
        values = self._values[kind := (interval.unit, interval.sign)]
        if kind not in self._sorted:
            self._sorted.add(kind)
            values.sort()
        at = bisect_left(values, interval.low)
        return at < len(values) and values[at] <= interval.high < float("inf")


def _value(amount: Amount) -> float:
    return 0.0 if amount.unit == "version" else float(f"0{amount.digits}e{amount.exponent}")


def _is_measure(figure: Figure, text: str) -> bool:
    """A year or an id is never rounded."""
    start, end = figure.start, figure.end
    if text[start:end].isdecimal() and _LABEL().search(text, max(start - 2, 0), start):
        return False
    if not _YEAR().fullmatch(text, start, end) or (start and text[start - 1] in CURRENCIES):
        return True
    return bool(_COUNTS().match(text, end)) and not _DATED().search(text, max(start - 8, 0), start)
