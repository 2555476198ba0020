"""What the world's numbering plans say about a number with no country code.

The plans come from `phonenumbers`, which is imported for the first question.
"""

import re
from collections.abc import Iterable, Sequence
from functools import cache, lru_cache
from typing import TYPE_CHECKING

from agentintentframe.checking import lazy

if TYPE_CHECKING:
    from phonenumbers import NumberFormat, PhoneMetadata

_GROUP_SIZE = lazy(r"\(\\d(?:\{(\d+)(?:,(\d+))?\})?\)")
_compiled = cache(re.compile)  # there are more patterns than `re` keeps


def is_mobile(digits: str, regions: Iterable[str] | None = None) -> bool:
    """Whether it is a mobile number as dialled at home, in one of the regions or anywhere."""
    for plan in _plans() if regions is None else map(_plan, regions):
        for national in {digits, digits.removeprefix(plan.national_prefix or "")}:
            if _line_type(plan, national) == "mobile":
                return True
    return False


def type_as_grouped(groups: Sequence[str]) -> str:
    """Return "mobile" or "fixed" if a country has the number and groups it so, and else ""."""
    found = ""
    digits = "".join(groups)
    for trunk in ("", "0", "8", "06"):
        if not digits.startswith(trunk):
            continue
        national = digits[len(trunk) :]
        sizes = tuple(size for size in (len(groups[0]) - len(trunk), *map(len, groups[1:])) if size)
        for plan, leading in _layouts(trunk, sizes):
            if _compiled(leading).match(national):
                found = _line_type(plan, national) or found
                if found == "mobile":
                    return found
    return found


def _line_type(plan: "PhoneMetadata", national: str) -> str:
    for name, numbers in (("mobile", plan.mobile), ("fixed", plan.fixed_line)):
        if (
            numbers
            and len(national) in numbers.possible_length
            and _compiled(numbers.national_number_pattern or "").fullmatch(national)
        ):
            return name
    return ""


@lru_cache(maxsize=1024)
def _layouts(trunk: str, sizes: tuple[int, ...]) -> list[tuple["PhoneMetadata", str]]:
    """The plans that write groups of these sizes, each with the digits that such numbers lead."""
    return [
        (plan, (layout.leading_digits_pattern or [""])[-1])
        for plan, layout, allowed in _formats(len(sizes))
        if all(size in each for size, each in zip(sizes, allowed, strict=True))
        and (plan.national_prefix == trunk if trunk else not _needs_trunk(plan, layout))
    ]


@lru_cache(maxsize=16)
def _formats(count: int) -> list[tuple["PhoneMetadata", "NumberFormat", list[range]]]:
    """The formats with so many groups, each with the sizes that its groups may have."""
    return [
        (plan, layout, [range(int(low or 1), int(high or low or 1) + 1) for low, high in sizes])
        for plan in _plans()
        for layout in plan.number_format
        if len(sizes := _GROUP_SIZE().findall(layout.pattern or "")) == count
    ]


def _needs_trunk(plan: "PhoneMetadata", layout: "NumberFormat") -> bool:
    rule = (layout.national_prefix_formatting_rule or "").replace("\\1", "")
    written = plan.national_prefix is not None and plan.national_prefix in rule
    return written and not layout.national_prefix_optional_when_formatting


@cache
def _plans() -> list["PhoneMetadata"]:
    import phonenumbers

    return [_plan(region) for region in sorted(phonenumbers.SUPPORTED_REGIONS)]


def _plan(region: str) -> "PhoneMetadata":
    import phonenumbers

    plan = phonenumbers.PhoneMetadata.metadata_for_region(region)
    assert plan is not None
    return plan
