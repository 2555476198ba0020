"""Compare an answer's figures with those of its sources."""

import re
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal
from functools import partial
from typing import Any, NamedTuple

from pydantic_core import from_json

from agentintentframe import CallRecord

from .reading import Amount, Figure, Key, amount, figures_in
from .rounding import Measures, intervals_of
from .words import spelt_out


class _Source(NamedTuple):
    text: str
    decimal_mark: str = ""
    in_percent: bool = False  # its bare numbers may be percentages
    echoes: frozenset[Key] = frozenset()  # what the model put there itself

    def figures(self, signed: bool = False) -> Iterator[Figure]:
        for figure in figures_in(self.text, True, self.decimal_mark, signed):
            if not self.echoes or self.echoes.isdisjoint(_magnitudes(figure)):
                yield figure

    @property
    def units(self) -> tuple[str, ...]:
        # A table gives its unit once, in the column's heading.
        return ("%",) if self.in_percent or "(%)" in self.text else ()


def unsupported_with_calls(
    text: str, sources: Iterable[str], calls: Sequence[CallRecord]
) -> list[tuple[int, int]]:
    """The results of completed calls are sources too, less what echoes their arguments."""
    figures = [figure for figure in figures_in(text, False) if not _is_name(text, figure)]
    wanted = {key for figure in figures for reading in figure.readings for key in reading}
    found: set[Key] = set()
    texts = [_Source(source) for source in sources]
    if figures:
        texts += [part for call in calls if call.completed for part in _result_of(call)]
    # Signs and words are slow to find, and seldom needed.
    signed = any(each.sign for figure in figures for each, _ in figure.amounts)
    for offered in (partial(_in_digits, signed=signed), _in_words):
        for source in texts if figures else ():
            found |= wanted.intersection(offered(source))
        figures = [f for f in figures if not any(map(found.issuperset, f.readings))]
    rounded = [list(intervals_of(figure, text)) for figure in figures]
    measures = Measures()
    for source in texts if any(rounded) else ():
        units = source.units
        for figure in source.figures(signed):
            measures.add(figure, source.text, units)
    return [
        (figure.start, figure.end)
        for figure, intervals in zip(figures, rounded, strict=True)
        if not any(map(measures.has, intervals))
    ]


def _is_name(text: str, figure: Figure) -> bool:
    """Say whether the digits end a name, such as Q3 or p99, and are not an amount."""
    before = text[max(figure.start - 3, 0) : figure.start]
    if not (before[-1:].isascii() and before[-1:].isalpha()):
        return False
    plain = text[figure.start : figure.end].isdecimal()
    return plain and before not in ("USD", "EUR", "GBP", "INR", "JPY", "CHF")


def _in_digits(source: _Source, signed: bool = False) -> Iterator[Key]:
    units = source.units
    for figure in source.figures(signed):
        yield from figure.implies
        for reading in figure.readings:
            yield from reading
            for key in reading if units else ():
                if isinstance(key, Amount) and not key.unit:
                    yield key._replace(unit="%")


def _in_words(source: _Source) -> Iterator[Key]:
    for value, unit in spelt_out(source.text):
        if amount(str(value)) not in source.echoes:
            yield from (amount(str(value), unit, sign=sign) for sign in ("", "+"))


def _magnitudes(figure: Figure) -> Iterator[Key]:
    """Its keys without sign or unit, since a tool may echo 5 as "-5.00" or "5%"."""
    if figure.amounts:
        for reading in figure.readings:
            for key in reading:
                if isinstance(key, Amount):
                    yield key if key.unit == "version" else key._replace(unit="", sign="")
                elif key[0] == "date":
                    yield key
    else:  # a date is its day, and shares its year with others
        yield from (reading[0] for reading in figure.readings)


def _result_of(call: CallRecord) -> list[_Source]:
    echoes: set[Key] = set()
    for given in _parts(call.args):
        echoes.update(key for figure in given.figures() for key in _magnitudes(figure))
        echoes.update(amount(str(value)) for value, _ in spelt_out(given.text))
    try:
        parts = _parts(from_json(call.result))
    except ValueError:
        parts = [_Source(call.result)]
    frozen = frozenset(echoes)
    return [part._replace(echoes=frozen) for part in parts]


def _parts(value: Any) -> list[_Source]:
    """A JSON value's strings, numbers and percentages. Its numbers have a point in any language."""
    strings: list[str] = []
    numbers: dict[bool, list[str]] = {False: [], True: []}
    waiting = [("", value)]
    while waiting:
        name, inner = waiting.pop()
        if isinstance(inner, dict):
            strings.extend(inner)
            waiting.extend(inner.items())
        elif isinstance(inner, list):
            waiting.extend((name, item) for item in inner)
        elif isinstance(inner, str):
            strings.append(inner)
        elif isinstance(inner, int | float) and not isinstance(inner, bool):
            exact = Decimal(inner if isinstance(inner, int) else repr(inner))
            numbers[bool(re.search("(?i)percent|pct|%", name))].append(f"= {exact:f};")
    return [
        _Source("\n".join(f"= {string};" for string in strings)),
        *(_Source("\n".join(lines), ".", in_percent) for in_percent, lines in numbers.items()),
    ]
