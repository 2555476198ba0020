"""The calls that a run has made, as `run.calls` and `run.sum` see them."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from decimal import Context, Decimal
from typing import Any

from .conditions import number_of

# Wide enough to add any floats exactly, and not the thread's own, which the application may narrow.
_EXACT = Context(prec=1000, traps=[])


class Tally:
    """The calls that are over, and those `under_way`, which their owner adds and takes out."""

    def __init__(self) -> None:
        self.under_way: dict[object, tuple[str, Mapping[str, Any]]] = {}
        self._calls: defaultdict[str, list[Mapping[str, Any]]] = defaultdict(list)
        # Each sum remembers how many calls it covers, so a long run adds each call once.
        self._sums: dict[tuple[str, str], tuple[int, Decimal | None]] = {}

    def add(self, tool: str, args: Mapping[str, Any]) -> None:
        self._calls[tool].append(args)

    def __iter__(self) -> Iterator[tuple[str, Mapping[str, Any]]]:
        return ((tool, args) for tool, calls in self._calls.items() for args in calls)

    def total(
        self, proposed: str, args: Mapping[str, Any], tool: str, argument: str | None
    ) -> Decimal | int | None:
        """The count, or the exact sum of an argument, with the proposed call. `None` is unknown."""
        calls = self._calls[tool]
        open_calls = [*self.under_way.values(), (proposed, args)]
        others = [given for name, given in open_calls if name == tool]
        if argument is None:
            return len(calls) + len(others)
        covered, total = self._sums.get((tool, argument), (0, Decimal(0)))
        for earlier in calls[covered:]:
            total = _plus(total, earlier.get(argument))
        self._sums[tool, argument] = len(calls), total
        for given in others:
            total = _plus(total, given.get(argument))
        return total


def _plus(total: Decimal | None, value: Any) -> Decimal | None:
    number = number_of(value)
    if total is None or number is None:
        return None
    return _EXACT.add(total, Decimal(number if isinstance(number, int) else str(number)))
