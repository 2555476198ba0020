"""A rule's condition, compiled to a function of three values: true, false, and `None` for unknown.

An operand that is missing, null, NaN or of the wrong type is unknown. Nothing is coerced, so
`true` is not a number and "100" is not either.
"""

import operator
from collections.abc import Callable, Iterator, Mapping
from copy import deepcopy
from decimal import Decimal, InvalidOperation
from typing import Any

from .._documents.validation import nearest, shown
from .._regex import linear_search
from .._tools.formats import ConvertedArgs, FormattedDecimal, FormattedSet

ROOTS = ("args", "facts", "identity", "context", "run")
Scope = tuple[Any, Any, Any, Any, Any]  # one value for each root
Test = Callable[[Scope], bool | None]
Read = Callable[[Scope], Any]

_ORDERINGS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_KEYS = ("field", "op", "value", "ref", "all", "any", "not")
_LISTS = (list, tuple, set, frozenset)


def number_of(value: Any) -> float | int | None:
    if isinstance(value, bool) or not isinstance(value, int | float | Decimal):
        return None
    if isinstance(value, Decimal):  # as a float, so that Decimal("0.3") equals a policy's 0.3
        return None if value.is_nan() else float(value)
    return value if value == value else None


def _equal(left: Any, right: Any) -> bool | None:
    if type(left) is FormattedDecimal or type(right) is FormattedDecimal:
        left, right = _exactly(left), _exactly(right)
        return None if left is None or right is None else left == right
    if FormattedSet in (type(left), type(right)) and isinstance(left, _LISTS):
        return _same_members(left, right) if isinstance(right, _LISTS) else None
    for kind in (str, bool):
        if isinstance(left, kind) or isinstance(right, kind):
            return (
                bool(left == right) if isinstance(left, kind) == isinstance(right, kind) else None
            )
    if isinstance(left, list | tuple) and isinstance(right, list | tuple):
        return len(left) == len(right) and _every(map(_equal, left, right))
    if isinstance(left, Mapping) and isinstance(right, Mapping):
        return left.keys() == right.keys() and _every(_equal(left[k], right[k]) for k in left)
    left, right = number_of(left), number_of(right)
    return None if left is None or right is None else left == right


def _exactly(value: Any) -> Decimal | None:
    try:
        is_number = isinstance(value, str) or number_of(value) is not None
        return exact if is_number and not (exact := Decimal(str(value))).is_nan() else None
    except InvalidOperation:
        return None


def _same_members(left: Any, right: Any) -> bool | None:
    pairs = ((left, right), (right, left))
    return _every(_member(item, others) for items, others in pairs for item in items)


def _member(left: Any, right: Any) -> bool | None:
    if not isinstance(right, _LISTS) or _equal(left, left) is None:
        return None
    verdicts = {_equal(left, item) for item in right}
    if True in verdicts:
        return True
    # A list of mixed types still says no; a hole in it, or no item of this type, says nothing.
    holes = None in verdicts and any(_equal(item, item) is None for item in right)
    return None if holes or verdicts == {None} else False


def _matches(left: Any, right: Any) -> bool | None:
    left = str(left) if type(left) is FormattedDecimal else left
    try:
        both_text = isinstance(left, str) and isinstance(right, str)
        return linear_search(right)(left) if both_text else None
    except ValueError:
        return None


def _ordering(compare: Callable[[Any, Any], bool]) -> Callable[[Any, Any], bool | None]:
    def ordered(left: Any, right: Any) -> bool | None:
        if type(left) not in (int, float) or type(right) not in (int, float):
            left, right = number_of(left), number_of(right)
            if left is None or right is None:
                return None
        return compare(left, right) if left == left and right == right else None

    return ordered


def _negated(verdict: bool | None) -> bool | None:
    return None if verdict is None else not verdict


def _every(verdicts: Iterator[bool | None]) -> bool | None:
    result: bool | None = True
    for verdict in verdicts:
        if verdict is False:
            return False
        result = result and verdict
    return result


_OPERATORS: dict[str, Callable[[Any, Any], bool | None]] = {
    "==": _equal,
    "!=": lambda left, right: _negated(_equal(left, right)),
    **{symbol: _ordering(compare) for symbol, compare in _ORDERINGS.items()},
    "in": _member,
    "not_in": lambda left, right: _negated(_member(left, right)),
    "matches": _matches,
    "missing": lambda left, expected: (left is None or left != left) is expected,
}


def compile_condition(
    source: Any, fields: list[str], place: str = "when", negated: bool = False
) -> Test:
    """Compile, adding each field that is read to `fields`. Raises `ValueError`, with the place."""
    if not isinstance(source, Mapping):
        raise ValueError(f"{place} should be a mapping with field and op, or all, any or not")
    for key in source:
        if key not in _KEYS:
            raise ValueError(f"{place}.{shown(key)}: unknown key. {nearest(key, _KEYS)}")
    joiner = next((key for key in ("all", "any", "not") if key in source), None)
    if joiner is None:
        test = _comparison(source, fields, place)
        names_a_value = source["op"] in (("!=", "not_in") if negated else ("==", "in", "matches"))
        is_argument = source["field"].startswith("args.")
        return _in_either_spelling(test, not negated) if names_a_value and is_argument else test
    if len(source) > 1:
        raise ValueError(f"{place}: {joiner!r} must stand alone. Nest the rest inside an 'all'")
    if joiner == "not":
        inner = compile_condition(source["not"], fields, f"{place}.not", not negated)
        return lambda scope: _negated(inner(scope))
    members = source[joiner]
    if not isinstance(members, list | tuple) or not members:
        raise ValueError(f"{place}.{joiner} should be a list of one or more conditions")
    tests = [
        compile_condition(m, fields, f"{place}.{joiner}[{n}]", negated)
        for n, m in enumerate(members)
    ]
    if joiner == "all":
        return lambda scope: _every(test(scope) for test in tests)
    return lambda scope: _negated(_every(_negated(test(scope)) for test in tests))


def _in_either_spelling(test: Test, hit: bool) -> Test:
    """A rule that names a value also catches it as the model wrote it.

    So a pattern that was written for "./secrets" holds, although a `Path` drops the dot.
    """

    def either(scope: Scope) -> bool | None:
        verdict = test(scope)
        if verdict is hit or type(args := scope[0]) is not ConvertedArgs:
            return verdict
        as_given = test((args.given, *scope[1:]))
        return as_given if as_given is hit or verdict is None else verdict

    return either


def _comparison(source: Mapping[str, Any], fields: list[str], place: str) -> Test:
    op = source.get("op")
    if not isinstance(op, str) or op not in _OPERATORS:
        raise ValueError(
            f"{place}.op: {op!r} is not an operator. Use one of {' '.join(_OPERATORS)} (in quotes)"
        )
    compare = _OPERATORS[op]
    left = _reader(source.get("field"), fields, f"{place}.field")
    if op != "missing" and ("value" in source) == ("ref" in source):
        raise ValueError(f"{place} needs either a value or a ref")
    if "ref" in source:
        if op == "missing":
            raise ValueError(f"{place}.ref: missing takes no ref. Name the path in field")
        right = _reader(source["ref"], fields, f"{place}.ref")
        return lambda scope: compare(left(scope), right(scope))
    value = deepcopy(source.get("value", True))  # its author may go on to change a list
    _check_value(op, value, f"{place}.value")
    if op == "==" and isinstance(value, bool | str):
        kind = type(value)
        return lambda scope: x == value if type(x := left(scope)) is kind else _equal(x, value)
    return lambda scope: compare(left(scope), value)


def _check_value(op: str, value: Any, place: str) -> None:
    """A constant that could never be compared would deny every call, so say so at load."""
    if op in _ORDERINGS and number_of(value) is None:
        wanted = "a number"
    elif op in ("in", "not_in") and not isinstance(value, _LISTS):
        wanted = "a list"
    elif op == "matches" and not isinstance(value, str):
        wanted = "a pattern"
    elif op == "missing" and not isinstance(value, bool):
        wanted = "true, false or no value"
    elif op in ("==", "!=") and isinstance(value, set | frozenset):
        wanted = "a list rather than a set"
    elif not isinstance(value, set | frozenset) and _equal(value, value) is None:
        wanted = "a value that is not null (test for null with 'missing')"
    else:
        if op == "matches":
            try:
                linear_search(value)
            except ValueError as error:
                raise ValueError(f"{place}: {error}") from None
        return
    raise ValueError(f"{place}: {op} needs {wanted}, not {value!r:.60}")


def _reader(path: Any, fields: list[str], place: str) -> Read:
    root, *steps = str(path).split(".")
    if root not in ROOTS:
        raise ValueError(f"{place}: {path!r} has an unknown root. {nearest(root, ROOTS)}")
    if not steps or not all(steps):
        raise ValueError(f"{place}: {path!r} names no member. Write it like {root}.name")
    fields.append(path)
    return reader_of(root, steps, place)


def reader_of(root: str, steps: list[str], place: str = "") -> Read:
    index, first = ROOTS.index(root), steps[0]
    if root == "run":
        tool, argument = counted_tool(steps, place)
        return lambda scope: scope[index](tool, argument)
    if root == "identity":
        if steps not in (["name"], ["scopes"]):
            raise ValueError(f"{place}: an identity has only identity.name and identity.scopes")
        return lambda scope: getattr(scope[index], first)
    if len(steps) == 1:
        return lambda scope: scope[index].get(first)

    def read(scope: Scope) -> Any:
        value = scope[index]
        for step in steps:
            value = value.get(step) if isinstance(value, Mapping) else None
        return value

    return read


def counted_tool(steps: list[str], place: str = "") -> tuple[str, str | None]:
    """The tool, whose name may hold dots, and the argument that a `run.` field counts."""
    if steps[0] == "calls" and len(steps) > 1:
        return ".".join(steps[1:]), None
    if steps[0] == "sum" and len(steps) > 2:
        return ".".join(steps[1:-1]), steps[-1]
    raise ValueError(f"{place}: write run.calls.TOOL or run.sum.TOOL.ARGUMENT")
