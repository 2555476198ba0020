"""Phone numbers that start with `+` or `00` and a country code.

A number counts if its country's plan assigns it. So does one that merely has the right length,
as a fictional or newly opened range does, when it is too long to be taken for a signed number.
The plans come from `phonenumbers`, which is imported for the first such candidate.
"""

from collections.abc import Iterator
from functools import cache

from agentintentframe.checking import lazy

from .cues import LABELS, PHONE_CUES
from .runs import Run, digits_of

_OPENING = lazy(r"(?:\(?\+ ?\(?|(?<![\d.,])(?<!\d[- ])\(?(?:00|011(?=[ .-]))[ .-]?\(?)(?=[1-9])")
_GROUP = lazy(r"(?:\)?(?: {1,2}| ?[-/] ?|\.)?\(?)(\d++)")
_DECIMAL = lazy(r"\d+\.\d++(?![.-]\d)")
_AMOUNT = lazy(r"\d{7,10}|\d{1,3}(?:[ .]\d{3})+")
_DATE = lazy(r"(?:19|20)\d\d([-./])[01]\d\1[0-3]\d(?!\d)")
_FIGURE_BEFORE = lazy(r"(?:[\d.][eE]|\d:|\b10\.\d{4,5}/)\Z")  # an exponent, a time, a DOI
_MOST_DIGITS = 17


def find_international(run: Run) -> Iterator[tuple[int, int]]:
    if "+" not in run.body and "00" not in run.body and "011" not in run.body:
        return
    for opening in run.matches(_OPENING()):
        start, first = opening.span()
        end = _longest_number(run, start, first)
        if end:
            unclosed = run.line[start] == "(" and ")" not in run.line[start:end]
            yield start + unclosed, end


def is_assigned(digits: str) -> bool:
    """Whether the digits, country code first, are in a range that the country has opened."""
    import phonenumbers

    return any(
        phonenumbers.is_valid_number(
            phonenumbers.PhoneNumber(
                code,
                int(national),
                italian_leading_zero=national[0] == "0",
                number_of_leading_zeros=len(national) - len(national.lstrip("0")) or None,
            )
        )
        for code, national in _splits(digits)
    )


def _longest_number(run: Run, start: int, first: int) -> int | None:
    """Other figures may follow a number, so try it with fewer and fewer of its groups."""
    if _DATE().match(run.line, first):
        return None
    ends, digits, position = [], "", first
    while group := _GROUP().match(run.line, position, run.end):
        digits += group[1]
        position = group.end()
        if len(digits) > _MOST_DIGITS:
            break
        if len(digits) >= 7 and not run.is_fragment(start, position, "phone"):
            ends.append((position, digits))
    if not ends:
        return None
    cue = run.cue(start, ends[0][0])
    if cue.kind in LABELS and cue.direct and "+" not in run.line[start:first]:
        return None
    cued = cue.kind == "phone" or (cue.kind in PHONE_CUES and cue.direct)
    labelled = cue.kind in LABELS and cue.direct
    fallback = None
    for end, digits in reversed(ends):
        if not cued and _is_figure(run, start, first, end, labelled):
            continue
        if is_assigned(digits):
            return end
        if not fallback and _is_plausible(run.line[start:first], run.line[first:end], cued):
            fallback = end
    return fallback


def _is_figure(run: Run, start: int, first: int, end: int, labelled: bool) -> bool:
    """Whether it reads better as an amount, an operand or a coordinate."""
    before, written = run.before(start), run.line[first:end]
    if run.is_quantity(start, end) or _FIGURE_BEFORE().search(before[-9:]):
        return True
    if labelled and _AMOUNT().fullmatch(written):
        return True
    spaced_sign = "+ " in run.line[start:first]
    if written.isdigit():
        after_name = before[-1:].isascii() and before[-1:].isalpha()
        return spaced_sign or after_name or len(written.rstrip("0")) <= 3  # a round figure
    after_figure = before.rstrip(" ")[-1:].isdigit()
    if spaced_sign and (after_figure or "." in written):
        return True
    if " -" in written and (spaced_sign or after_figure or " - " not in written):
        return True
    # Domain registries write +1.4155550142, which few decimals resemble.
    return bool(_DECIMAL().match(written)) and not (written[:2] == "1." and len(written) == 12)


def _is_plausible(opening: str, written: str, cued: bool) -> bool:
    digits = digits_of(written)
    if cued and "+" in opening:
        return len(digits) <= 15
    if not _splits(digits) or _DECIMAL().fullmatch(written):
        return False
    if written.isdigit():
        return "+" in opening and len(digits) >= 11 and not digits.endswith("00000")
    return len(digits) >= 10 and not written.endswith(" 000")


def _splits(digits: str) -> list[tuple[int, str]]:
    """Country code and national number, with and without a trunk zero, where the length fits."""
    splits = []
    for size in (1, 2, 3):
        code, rest = int(digits[:size]), digits[size:]
        for national in {rest, rest.removeprefix("0")}:
            if len(national) in _lengths(code):
                splits.append((code, national))
    return splits


@cache
def _lengths(code: int) -> frozenset[int]:
    import phonenumbers

    plans = (
        phonenumbers.PhoneMetadata.metadata_for_region_or_calling_code(code, region)
        for region in phonenumbers.region_codes_for_country_code(code)
    )
    return frozenset(
        length
        for plan in plans
        if plan and plan.general_desc
        for length in plan.general_desc.possible_length
    )
