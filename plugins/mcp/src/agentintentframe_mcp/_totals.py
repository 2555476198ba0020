"""Make `run.calls` and `run.sum` count a whole session.

Each call is a run of its own, so a client could pass any total by splitting it up. The rules are
therefore pointed at facts that hold the session's totals. The record then has every figure that a
decision read, and replays by itself.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from fractions import Fraction
from typing import Any, NamedTuple

import agentintentframe as aif


class Total(NamedTuple):
    """The calls of a tool or, with an `argument`, its sum over them."""

    tool: str
    argument: str | None

    def share_of(self, args: Mapping[str, Any]) -> Fraction | None:
        return number_in(1 if self.argument is None else args.get(self.argument))


def number_in(value: Any) -> Fraction | None:
    """A decimal may be sent as text."""
    is_decimal = isinstance(value, str) and re.fullmatch(r"[+-]?[0-9]{1,99}(\.[0-9]{0,99})?", value)
    return Fraction(str(value)) if is_decimal or type(value) in (int, float) else None


class Totals:
    """`policy` is the one to run under, and `tools` are those that are counted, or that count."""

    def __init__(self, policy: aif.OrgPolicy) -> None:
        self._read_by: defaultdict[str, dict[str, Total]] = defaultdict(dict)
        table = policy.model_dump()["tools"] or {}
        for name, entry in table.items():
            for rule in entry["rules"]:
                rule["when"] = self._redirected(rule["when"], name)
        self.policy = policy.model_copy(update={"tools": table}) if self._read_by else policy
        self._sums = {t: Fraction() for read in self._read_by.values() for t in read.values()}
        self._gaps: Counter[Total] = Counter()  # calls that lack the argument
        self.tools = {*self._read_by, *(total.tool for total in self._sums)}

    def count(self, tool: str, args: Mapping[str, Any], sign: int) -> None:
        """Add a call, or with a `sign` of -1 take it out again."""
        for total in self._sums:
            if total.tool == tool:
                share = total.share_of(args)
                self._gaps[total] += sign * (share is None)
                self._sums[total] += sign * (share or 0)

    def facts(self, tool: str, args: Mapping[str, Any]) -> dict[str, float | None]:
        """What the tool's rules read, with the proposed call. `None` is unknown, and denies."""
        facts: dict[str, float | None] = {}
        for name, total in self._read_by.get(tool, {}).items():
            share = total.share_of(args) if total.tool == tool else 0
            if share is None or self._gaps[total]:
                facts[name] = None
            else:
                exact = self._sums[total] + share
                facts[name] = int(exact) if exact.denominator == 1 else float(exact)
        return facts

    def _redirected(self, condition: Mapping[str, Any], reader: str) -> dict[str, Any]:
        changed = dict(condition)
        for key, inner in condition.items():
            if key in ("all", "any"):
                changed[key] = [self._redirected(member, reader) for member in inner]
            elif key == "not":
                changed[key] = self._redirected(inner, reader)
            elif key in ("field", "ref") and str(inner).startswith("run."):
                _, kind, *steps = inner.split(".")
                name = ":".join(["session", kind, *steps])  # a dot would be read as nesting
                argument = steps.pop() if kind == "sum" else None
                self._read_by[reader][name] = Total(".".join(steps), argument)
                changed[key] = f"facts.{name}"
        return changed
