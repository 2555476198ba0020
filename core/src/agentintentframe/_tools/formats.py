"""Values that JSON can spell in several ways, such as a UUID, an instant or a decimal.

Arguments stay plain JSON. Their `Formats` say which are such values, so that a rule compares
them by meaning, both in a run and when its record is replayed.
"""

from __future__ import annotations

from collections.abc import Sequence
from datetime import UTC, datetime, time, timedelta
from decimal import MAX_EMAX, MAX_PREC, MIN_EMIN, Context, Decimal
from fractions import Fraction
from functools import cache
from ipaddress import IPv4Network, IPv6Address, IPv6Network
from pathlib import PurePath
from typing import Any
from uuid import UUID

from pydantic import AnyUrl, TypeAdapter

# Each is a path into the arguments, and a format. A container comes after what is inside it.
Formats = Sequence[tuple[Sequence[str | int], str]]

# By their names in JSON Schema.
TYPES: dict[str, type] = {
    "uuid": UUID,
    "date-time": datetime,
    "time": time,
    "duration": timedelta,
    "decimal": Decimal,
    "fraction": Fraction,
    "ipv6": IPv6Address,
    "ipv4network": IPv4Network,
    "ipv6network": IPv6Network,
    "uri": AnyUrl,
    "path": PurePath,
}
_MOST_DIGITS = 300  # a float holds no larger number


def meaning_of(value: Any) -> Any:
    """One JSON spelling for all values of one of the `TYPES` that are equal."""
    if isinstance(value, Decimal):
        if abs(value.adjusted()) < _MOST_DIGITS:
            number = int(value) if value == int(value) else float(value)
            if Decimal(repr(number)) == value:
                return number
        return str(value.normalize(Context(MAX_PREC, Emin=MIN_EMIN, Emax=MAX_EMAX)))
    if isinstance(value, datetime | time) and (offset := value.utcoffset()) is not None:
        moment = value if isinstance(value, datetime) else datetime.combine(_ANY_DAY, value)
        return f"{moment.replace(tzinfo=UTC) - _EPOCH - offset} UTC"
    return str(value)


_EPOCH = datetime.fromtimestamp(0, UTC)
_ANY_DAY = _EPOCH.date()


def meaning_in(format_name: str, spelling: Any) -> Any:
    """The same for a value as JSON has it. One that is not in that format means only itself."""
    try:
        return meaning_of(_reader(format_name).validate_python(spelling))
    except (ValueError, ArithmeticError):
        return spelling


@cache
def _reader(format_name: str) -> TypeAdapter[Any]:
    return TypeAdapter(TYPES[format_name])


class FormattedText(str):
    """Equal to any other spelling of the same value."""

    format_name: str

    def __eq__(self, other: object) -> bool:
        name = self.format_name
        return isinstance(other, str) and meaning_in(name, str(self)) == meaning_in(
            name, str(other)
        )

    __hash__ = None  # type: ignore[assignment]


class FormattedDecimal(Decimal):
    """A number, which a rule may also compare with one that is written as text."""


class FormattedSet(list[Any]):
    """A list whose order means nothing."""


class ConvertedArgs(dict[str, Any]):
    """Arguments that differ from those that the model sent, which are `given`."""

    given: dict[str, Any]


def for_rules(
    args: dict[str, Any], formats: Formats, given: dict[str, Any] | None = None
) -> dict[str, Any]:
    """The arguments as rules compare them. Only what has a format is copied."""
    if not formats and given is None:
        return args
    plain, args, copied = args, ConvertedArgs(args), set[int]()
    args.given = plain if given is None else given
    for path, name in formats:
        holder: Any = args
        for step in path[:-1]:
            if id(holder[step]) not in copied:
                holder[step] = holder[step].copy()
                copied.add(id(holder[step]))
            holder = holder[step]
        holder[path[-1]] = _formatted(holder[path[-1]], name)
    return args


def _formatted(value: Any, name: str) -> Any:
    if name == "set":
        return FormattedSet(value)
    if name == "decimal":
        return FormattedDecimal(str(value))
    text = FormattedText(value)
    text.format_name = name
    return text
