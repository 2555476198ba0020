"""Read a tool's JSON Schema: which of its parts describe a value, and what they say of it."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any
from urllib.parse import unquote

from .._regex import linear_search

Shape = dict[str, Any]

_DECIMAL_PATTERN = "^(?!^[-+.]*$)"  # how pydantic's pattern for a `Decimal` begins
_TYPE_NAMES = {
    str: "string",
    bool: "boolean",
    int: "number",
    float: "number",
    list: "array",
    dict: "object",
    type(None): "null",
}


def type_name(value: Any) -> str | None:
    """The JSON type. An integer is a number here, since the two compare."""
    return _TYPE_NAMES.get(type(value))


def types_in(shape: Shape) -> set[str]:
    """The types that this part names itself; empty if it names none."""
    named = shape.get("type", ())
    names = {named} if isinstance(named, str) else set(named)
    return {"number" if name == "integer" else name for name in names}


def values_in(shape: Shape) -> list[Any] | None:
    """The only values that this part allows, if it lists them."""
    return [shape["const"]] if "const" in shape else shape.get("enum")


def format_in(shape: Shape) -> str | None:
    """From release 2.14, pydantic writes a `Decimal` as a number or any text, in that order."""
    first, second = [*shape.get("anyOf", ()), None, None][:2]
    is_decimal = str(shape.get("pattern")).startswith(_DECIMAL_PATTERN) or (
        isinstance(first, dict) and first.get("type") == "number" and second == {"type": "string"}
    )
    return "decimal" if is_decimal else shape.get("format")


def conjuncts(root: Shape, shape: Any, seen: set[int] | None = None) -> Iterator[Shape]:
    """The shape, and all that holds wherever it does: what it refers to, and its `allOf`."""
    seen = set() if seen is None else seen
    if isinstance(shape, dict) and id(shape) not in seen:
        seen.add(id(shape))
        yield shape
        for inner in (_referred_to(root, shape.get("$ref")), *shape.get("allOf", ())):
            yield from conjuncts(root, inner, seen)


def possible(root: Shape, shape: Any, seen: set[int] | None = None) -> Iterator[Shape]:
    """Every part that may describe the value in that place, whichever alternative it takes."""
    seen = set() if seen is None else seen
    for part in conjuncts(root, shape, seen):
        yield part
        conditional = [part.get(name) for name in ("if", "then", "else")]
        for name in ("dependentSchemas", "dependencies"):
            conditional += part.get(name, {}).values()
        for inner in (*alternatives(part), *conditional):
            yield from possible(root, inner, seen)


def applying(root: Shape, shape: Any, value: Any, seen: set[int] | None = None) -> Iterator[Shape]:
    """The parts that describe this valid value. Of alternatives, it is the first that fits."""
    seen = set() if seen is None else seen
    for part in conjuncts(root, shape, seen):
        yield part
        for alternative in alternatives(part):
            if all(_may_fit(inner, value) for inner in conjuncts(root, alternative)):
                yield from applying(root, alternative, value, seen)
                break


def alternatives(shape: Shape) -> list[Any]:
    return [*shape.get("anyOf", ()), *shape.get("oneOf", ())]


def member_shape(shape: Shape, name: str) -> Any:
    if (own := shape.get("properties", {}).get(name)) is not None:
        return own
    for pattern, inner in shape.get("patternProperties", {}).items():
        with suppress(ValueError):
            if linear_search(pattern)(name):
                return inner
    return shape.get("additionalProperties")


def item_shape(shape: Shape, index: int) -> Any:
    first, rest = shape.get("prefixItems", ()), shape.get("items")
    if isinstance(rest, list):  # as before draft 2020-12
        first, rest = rest, shape.get("additionalItems")
    return first[index] if index < len(first) else rest


def _may_fit(shape: Shape, value: Any) -> bool:
    """By type, required members and tags, which is how alternatives are told apart in practice."""
    if (types := types_in(shape)) and type_name(value) not in types:
        return False
    if (listed := values_in(shape)) is not None and value not in listed:
        return False
    if not isinstance(value, dict):
        return True
    members = shape.get("properties", {})
    if shape.get("additionalProperties") is False and value.keys() - members.keys():
        return "patternProperties" in shape
    tags = (values_in(s) if isinstance(s := members.get(name), dict) else None for name in value)
    return value.keys() >= set(shape.get("required", ())) and all(
        tag is None or inner in tag for tag, inner in zip(tags, value.values(), strict=True)
    )


def _referred_to(root: Shape, reference: Any) -> Any:
    if not isinstance(reference, str) or not (reference == "#" or reference.startswith("#/")):
        return None
    found: Any = root
    for step in unquote(reference).split("/")[1:]:
        step = step.replace("~1", "/").replace("~0", "~")
        if isinstance(found, list):
            found = dict(zip(map(str, range(len(found))), found, strict=True))
        found = found.get(step) if isinstance(found, dict) else None
    return found
