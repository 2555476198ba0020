"""Find the rules that cannot work, before any run relies on them.

A policy that has one still loads, since a stored run must stay readable. A runtime refuses it.
"""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from .._documents.validation import nearest, shown
from .._tools import shapes
from .._tools.formats import meaning_in
from .._tools.tool import Tool, ToolRegistry
from .conditions import counted_tool, number_of
from .policy import OrgPolicy
from .rules import Rule

_DEEPEST_ALTERNATIVES = 3  # below that a field may be anything, which keeps the cost bounded
_ORDERINGS = ("<", "<=", ">", ">=")
_WORDS = {
    "string": "text",
    "number": "a number",
    "boolean": "true or false",
    "array": "a list",
    "object": "a mapping",
}


class _Kind(NamedTuple):
    """What a field can hold: its JSON types, its values if they are listed, and any format."""

    types: frozenset[str] = frozenset(_WORDS)
    values: list[Any] | None = None
    format_name: str | None = None

    def __str__(self) -> str:
        return " or ".join(words for name, words in _WORDS.items() if name in self.types) or "null"


class _Fault(Exception):
    """The message says what is wrong, and what to do."""


def useless_rules(policy: OrgPolicy) -> Iterator[str]:
    """`allow` rules that look like exceptions to a stricter action."""
    for name, entry in (policy.tools or {}).items():
        for rule in entry.rules if entry.action != "allow" else ():
            if rule.action == "allow":
                yield (
                    f"{_place(name, rule)} cannot allow anything, since rules only tighten and the "
                    f"tool's action is {entry.action}. Make that action allow, and give a rule "
                    f"that says {entry.action} for the other calls."
                )


def rule_faults(policy: OrgPolicy, tool: Tool, tools: ToolRegistry) -> list[str]:
    """Where the tool's entry does not fit the schemas of the tools that it reads."""
    entry = policy.entry_for(tool.name)
    if entry is None or (tool.prepared.fits is entry and not entry.counts):
        return []
    faults = []
    for member in entry.key or ():
        try:
            _kind_in(tool, [member])
        except _Fault as fault:
            faults.append(f"tools.{shown(tool.name)}.key: {fault}")
    for rule in entry.rules:
        try:
            for comparison in _comparisons(rule.when):
                _check(comparison, tool, tools)
        except _Fault as fault:
            faults.append(f"{_place(tool.name, rule)}: {fault}")
    tool.prepared.fits = None if faults else entry
    return faults


def _place(tool_name: str, rule: Rule) -> str:
    return f"tools.{shown(tool_name)}, rule {shown(rule.id)}"


def _comparisons(condition: Mapping[str, Any]) -> Iterator[Mapping[str, Any]]:
    if "op" in condition:
        yield condition
    else:
        for inner in condition.get("all") or condition.get("any") or [condition["not"]]:
            yield from _comparisons(inner)


def _check(comparison: Mapping[str, Any], tool: Tool, tools: ToolRegistry) -> None:
    field, op = comparison["field"], comparison["op"]
    left = _kind_of(field, tool, tools)
    if op == "missing":
        return
    if "ref" in comparison:
        other = shown(comparison["ref"])
        right = _kind_of(comparison["ref"], tool, tools)
        wanted = {"in": "array", "not_in": "array", "matches": "string"}.get(op)
        if (wanted := "number" if op in _ORDERINGS else wanted) and wanted not in right.types:
            raise _Fault(f"{other} is {right}, and {op} needs {_WORDS[wanted]}.")
        right = _Kind() if op in ("in", "not_in") else right
    else:
        value = comparison["value"]
        values = list(value) if op in ("in", "not_in") else [value]
        other, right = f"{value!r:.60}", _Kind(frozenset(map(_type_of, values)), values)
    types = {"number"} if op in _ORDERINGS else {"string"} if op == "matches" else right.types
    if types and not left.types & types:
        raise _Fault(
            f"{shown(field)} is {left}, so it can never be compared by {op} with {other}. "
            "Change the rule, or the argument's type."
        )
    if right.values and op not in (*_ORDERINGS, "matches"):
        _check_values(shown(field), left, right.values)


def _check_values(field: str, kind: _Kind, wanted: list[Any]) -> None:
    """A list may hold a value for another tool's sake, but not one that is nearly one of these."""
    from difflib import get_close_matches

    for value in wanted:
        is_text = isinstance(value, str)
        if is_text and kind.format_name and meaning_in(kind.format_name, value) is value:
            raise _Fault(f"{field} is a {kind.format_name}, and {value!r:.60} is not one.")
        if kind.values and value not in kind.values:
            others = [text for text in kind.values if isinstance(text, str) and text not in wanted]
            is_slip = is_text and get_close_matches(value.lower(), others, 1, 0.8)
            if is_slip or not any(one in kind.values for one in wanted):
                offer = nearest(value, others) if others else f"It is one of {kind.values!r:.200}."
                raise _Fault(f"{field} can never be {value!r:.60}. {offer}")


def _type_of(value: Any) -> str:
    if number_of(value) is not None:
        return "number"
    if isinstance(value, str | bool):
        return "string" if isinstance(value, str) else "boolean"
    return "object" if isinstance(value, Mapping) else "array"


def _kind_of(field: str, tool: Tool, tools: ToolRegistry) -> _Kind:
    root, *steps = field.split(".")
    if root == "args":
        return _kind_in(tool, steps)
    if root == "identity":
        return _Kind(frozenset({"string" if steps == ["name"] else "array"}))
    if root != "run":
        return _Kind()
    name, argument = counted_tool(steps)
    if argument is not None and (counted := tools.get(name)) is not None:
        kind = _kind_in(counted, [argument])
        if "number" not in kind.types:
            raise _Fault(f"{shown(field)} cannot be summed, since {argument!r} is {kind}.")
    return _Kind(frozenset({"number"}))


def _kind_in(tool: Tool, steps: list[str]) -> _Kind:
    """A mapping that lists its members is taken to have no others, unless it says that it may."""
    root = tool.params
    places: list[Any] = [root]
    for depth, step in enumerate(steps):
        parts = [part for place in places for part in shapes.possible(root, place)]
        names = {name for part in parts for name in part.get("properties", ())}
        if step in names:
            places = [p["properties"][step] for p in parts if step in p.get("properties", ())]
            continue
        is_mapping = "object" in _kind_at(root, places).types
        if is_mapping and (any(map(_is_open, parts)) or (depth and not names)):
            return _Kind()
        what = "argument" if depth == 0 else f"member of {'.'.join(steps[:depth])} named"
        raise _Fault(f"{tool.name} has no {what} {step!r:.60}. {nearest(step, names)}")
    return _kind_at(root, places)


def _is_open(shape: shapes.Shape) -> bool:
    others = (shape.get(name, False) for name in ("additionalProperties", "unevaluatedProperties"))
    return "patternProperties" in shape or any(other is not False for other in others)


def _kind_at(root: shapes.Shape, places: list[Any], depth: int = 0) -> _Kind:
    """What any of these shapes allows."""
    kinds = [_kind_by(root, place, depth) for place in places]
    types = frozenset(name for kind in kinds for name in kind.types)
    listed = [kind.values for kind in kinds if kind.types]
    values = None if None in listed else [value for some in listed for value in some or ()]
    formats = {kind.format_name for kind in kinds if "string" in kind.types}
    return _Kind(types, values, formats.pop() if len(formats) == 1 else None)


def _kind_by(root: shapes.Shape, place: Any, depth: int) -> _Kind:
    kind, is_decimal = _Kind(), False
    for part in shapes.conjuncts(root, place):
        types, values = frozenset(shapes.types_in(part) or _WORDS), shapes.values_in(part)
        name = part["format"] if part.get("format") in ("uuid", "date-time") else None
        is_decimal |= shapes.format_in(part) == "decimal"
        if (others := shapes.alternatives(part)) and depth < _DEEPEST_ALTERNATIVES:
            either = _kind_at(root, others, depth + 1)
            types, values = types & either.types, values or either.values
            name = name or either.format_name
        kind = _Kind(kind.types & types, kind.values or values, kind.format_name or name)
    return _Kind(kind.types | {"number"}) if is_decimal else kind
