"""Read the figures of a text into keys that ignore how they were written.

An ambiguous figure, such as "5m" or "120 450", has several readings: a source offers them all, and
an answer needs one.
"""

import re
import unicodedata
from collections.abc import Iterator
from typing import NamedTuple

from agentintentframe.checking import lazy

from .separators import Separators
from .signs import CURRENCIES, Signs
from .words import SCALES, UNIT

Key = tuple[object, ...]

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = (
    r"jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?"
)
_FIGURE = lazy(
    r"(?=[\d.])(?:(?P<iso>\d{4}([-/])\d\d?\2\d\d?)(?!\d)"
    r"|(?P<date>\d\d?([-/.])\d\d?\4\d{4})(?!\d)"
    r"|(?P<time>\d\d?(?::\d\d){1,2}(?!\d)|\d\d?(?= ?[ap]\.?m\b))(?:\.\d++)?"
    r"(?: ?(?P<half>[ap])\.?m\b)?"
    r"|(?P<number>\d{1,3}(?:[ \xa0\u2009\u202f'\u2019_]\d{3}(?!\d)){1,6}+(?:[.,]\d++)?"
    rf"|(?:(?<![\w.])\.)?\d++(?:[.,\u066b\u066c]\d++)*+){UNIT})",
    re.I,
)
_RANGE = lazy(
    r"(?: ?[-\u2013\u2014] ?| (?:to|and|or|bis|und|à|et|y) )"
    rf"[{CURRENCIES}]?\d[\d.,]{{0,20}}+{UNIT}",
    re.I,
)
_MONTH_AFTER = lazy(rf"(?:st|nd|rd|th|\.)?(?: of)?[\s-]({_MONTH})\b", re.I)
_MONTH_BEFORE = lazy(rf"\b({_MONTH})\.?\s\Z", re.I)
_NUMBERING = lazy(
    r"(?m)^(?P<lead>(?:[^\w\n$\u20ac\xa3]|_){0,16}+)"
    r"(?P<word>(?:step|section|part|phase|option) )?"
    r"(?P<number>\d{1,3}(?:\.\d\d?){0,4}+)"
    r"(?:(?P<stop>[.)\]\uff09\u3001](?!\d)|\ufe0f?\u20e3)|(?(word)[:* ]|(?!))"
    r"| (?=[*_]*+(?-i:[A-Z][a-z])[^.\n]{0,60}+$)(?![mbt]r?illion|thousand|percent))",
    re.I,
)
_REFERENCE = lazy(r"\[\^?(\d\d?)\]|(?<!\w)\((\d)\)(?= \w)", re.I)
_ALL_HOURS = r"24(?: ?[/x\xd7*] ?|-)7(?:(?: ?[/x\xd7*] ?|-)365)?"
# Sayings that count nothing.
_IDIOM = lazy(
    rf"(?=\d)(?:(?<![\w.,/:-])(?:(?P<always>{_ALL_HOURS}|24h?/24(?:,? (?:et )?7j?/7)?)"
    r"|50[/:-]50|1(?::|-on-|-to-)1(?![.,]\d)|9-to-5|9 to 5(?= (?:job|work|grind|routine))"
    r"|80[/-]20(?= (?:rule|principle))|20/20(?= (?:hindsight|vision))|(?<=hindsight is )20/20"
    r"|360(?=(?:\xb0|[- ]degree)? (?:view|review|feedback))|(?<=day )1(?= onwards?\b)"
    r"|(?<=from day )1|(?<=[#])1(?= priority)|100(?=% (?:sure|certain)\b)"
    r"|(?<=\bstep )\d\d?(?=:)"
    r")(?![\w/]|[.,:-]\d)|(?<=\bcatch-)22\b|(?<=\bcovid-)19\b|\b11(?=th[- ]hour\b)"
    r"|(?<=\b[bcdgmy])2(?=[bkm]\b))",  # B2B is not two billion
    re.I,
)
_ALL_HOURS_SPELT = lazy(
    rf"\b(?:24 hours (?:a|per) day|{_ALL_HOURS}(?=,? (?:and )?365 days))"
    r"(?:,?(?: and)? (?:7 days (?:a|per) week|365 days (?:a|per) year))*",
    re.I,
)


class Amount(NamedTuple):
    """A number as digits and an exponent, which is exact and needs no arithmetic."""

    unit: str  # "%" or nothing
    sign: str  # "+", "-", or nothing if it states none
    digits: str  # with no zeros at either end
    exponent: int


class Figure(NamedTuple):
    start: int
    end: int
    readings: list[list[Key]]  # it is supported if a source has every key of one reading
    implies: list[Key]  # what else it supports when it is in a source
    # Each way to read it as one amount, with the power of ten of its last written digit.
    amounts: tuple[tuple[Amount, int], ...] = ()
    scaled: bool = False  # it has a word such as "million"


def amount(decimal: str, unit: str = "", power: int = 0, sign: str = "") -> Amount:
    whole, _, fraction = decimal.partition(".")
    if "." in fraction:
        return Amount("version", "", decimal, 0)
    digits = (whole + fraction).lstrip("0")
    significant = digits.rstrip("0")
    if not significant:
        return Amount(unit, "", "", 0)
    return Amount(unit, sign, significant, power - len(fraction) + len(digits) - len(significant))


def figures_in(
    text: str, in_source: bool, decimal_mark: str = "", signed: bool = True
) -> Iterator[Figure]:
    """`decimal_mark` is for a text whose mark is known. Signs are read only if `signed`."""
    numbering, idioms = _numbering(text, in_source), set[int]()
    for idiom in _IDIOM().finditer(text):
        if idiom["always"] or not in_source:
            idioms.update(range(*idiom.span()))
        if idiom["always"] and in_source:
            yield Figure(*idiom.span(), [], [("always", "24"), ("always", "7")])
    for idiom in () if in_source else _ALL_HOURS_SPELT().finditer(text):
        idioms.update(range(*idiom.span()))
    separators, signs = Separators(text, decimal_mark), Signs(text, in_source) if signed else None
    for match in _FIGURE().finditer(text):
        if match["number"]:
            if match.start() not in numbering and match.start() not in idioms:
                yield _quantity(match, separators, signs)
        elif match["time"]:
            yield _time(match)
        else:
            yield _date(match)


def _numbering(text: str, in_source: bool) -> set[int]:
    """Return where the numbers of lists, headings and references start."""
    starts = {match.start(match.lastindex or 0) for match in _REFERENCE().finditer(text)}
    seen = {-1, 0}
    for match in _NUMBERING().finditer(text):
        first, dotted, _ = match["number"].partition(".")
        if match["stop"] or match["word"]:
            # A wrapped line of a source can start with the number that ends a sentence.
            counts = int(first) - (not dotted) in seen or (not in_source and len(first) < 3)
        else:
            counts = len(first) == 1 and bool(dotted or "#" in match["lead"])
        if counts:
            seen.add(int(first))
            starts.add(match.start("number"))
    return starts


def _time(match: re.Match[str]) -> Figure:
    hour, minute, *second = (int(part) for part in (match["time"] + ":0").split(":"))
    second = second[:-1]
    clock = hour
    if match["half"]:
        clock = hour % 12 + (12 if match["half"] in "pP" else 0)
    exact = ("time", clock, minute, *(value for value in second if value))
    return Figure(*match.span(), [[exact]], [("time", clock, minute), ("time", hour, minute)])


def _date(match: re.Match[str]) -> Figure:
    first, second, third = (int(part) for part in re.split(r"[-/.]", match[0]))
    year = amount(str(first if match["iso"] else third))
    days = [(second, third)] if match["iso"] else [(first, second), (second, first)]
    readings: list[list[Key]] = [[("date", month, day), year] for month, day in days]
    return Figure(*match.span(), readings, [("day", day) for _, day in days])


def _quantity(match: re.Match[str], separators: Separators, signs: Signs | None) -> Figure:
    text, (start, end) = match.string, match.span()
    written = match["number"]
    if not written.isascii():
        written = "".join(str(unicodedata.decimal(char, char)) for char in written)
        written = written.replace("\u066b", ".").replace("\u066c", ",")
    before = text[max(start - 12, 0) : start]
    units = _units(match)
    if len(units) > 1 and before.endswith(tuple(CURRENCIES)):  # money has no minutes or bytes
        units = units[:1]
    if units == [("", 0)] and (upper := _RANGE().match(text, end)):
        units += _units(upper)
    month = _MONTH_BEFORE().search(before) if " " in written else None
    values, parts = separators.read(written, *match.span("number"), after_month=bool(month))
    signed_from, possible = signs.of(start, end) if signs else (start, ("",))

    readings: list[list[Key]] = []
    amounts: list[tuple[Amount, int]] = []
    for unit, power in units:
        for sign in possible:
            for value in values:
                last_place = power - len(value.partition(".")[2])
                amounts.append((amount(value, unit, power, sign), last_place))
                readings.append([amounts[-1][0]])
            if parts:
                first, *middle, last = parts
                ends = amount(first, sign=sign), amount(last, unit, power)
                readings.append([*ends, *map(amount, middle)])
            if written[-4:-3] in (".", ","):  # a copy stands, even in another language
                readings.append([("as written", written, unit, power, sign)])
    if len(written) <= 2 and written.isdecimal() and end == match.end("number"):
        readings += _as_day_or_hours(written, text, before, end)
    scaled = bool(match["scale"] or match["short"])
    return Figure(signed_from, end, readings, [], tuple(amounts), scaled)


def _as_day_or_hours(written: str, text: str, before: str, end: int) -> list[list[Key]]:
    month = _MONTH_AFTER().match(text, end) or _MONTH_BEFORE().search(before)
    if month and month[1][:3].lower() in _MONTHS:
        return [[("date", _MONTHS.index(month[1][:3].lower()) + 1, int(written))]]
    if text.startswith(("st", "nd", "rd", "th"), end):
        return [[("day", int(written))]]
    if text.startswith({"24": "hour", "7": "day"}.get(written, ()), end + 1):
        return [[("always", written)]]
    return []


def _units(match: re.Match[str]) -> list[tuple[str, int]]:
    unit = "%" if match["percent"] else ""
    scale = (match["scale"] or match["short"] or "").lower()
    units = [(unit, SCALES.get(scale, 0))]
    # "5m" may be minutes or metres, and "5B" bytes.
    return [*units, (unit, 0)] if scale in ("m", "b") else units
