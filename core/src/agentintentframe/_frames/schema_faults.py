"""Say how a value fails a schema: an answer, or a tool's arguments."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import islice
from typing import Any

from pydantic import ValidationError

from .answer_schema import Schema

_MOST_FAULTS = 20
_MOST_STEPS = 12  # of a path, and of alternatives within alternatives


def schema_faults(schema: Schema, value: Any) -> list[tuple[str, str]]:
    """Yield each way in which `value` breaks `schema`, as a pair of texts.

    The first says what to fix, and may quote the value. The second says what broke in the schema's
    own words, and never does.
    """
    if schema.validator.is_valid(value):
        return []
    if schema.graph.is_cheap_to_explain(value):
        errors = islice(schema.validator.iter_errors(value), _MOST_FAULTS)
        return [_fault(error, schema) for error in errors]
    if '"anyOf"' not in schema.text and '"oneOf"' not in schema.text:
        try:
            schema.validator.validate(value)  # with no alternatives, it stops at the first fault
        except ValueError as error:
            return [_fault(error, schema)]
    return [("some part of it has the wrong members or types", 'a part breaks "anyOf" or "oneOf"')]


def _fault(error: Any, schema: Schema) -> tuple[str, str]:
    broken = dict.fromkeys(islice(_broken(error, schema, _MOST_STEPS), _MOST_FAULTS))
    return f"{_place(error.instance_path)}: {error.message:.200}", ", ".join(broken)


def _broken(error: Any, schema: Schema, depth: int) -> Iterator[str]:
    """Of several alternatives, the one that came nearest to fitting is explained."""
    path, rule = error.instance_path, (error.schema_path or ["the schema"])[-1]
    if (missing := getattr(error.kind, "property", None)) is not None:
        yield f"{_member([*path, missing], schema)} is missing"
        return
    alternatives = [
        errors
        for errors in getattr(error.kind, "context", ())
        if not any(e.instance_path == path and e.schema_path[-1:] == ["type"] for e in errors)
    ]
    if depth and alternatives and all(alternatives):
        for inner in min(alternatives, key=len):
            yield from _broken(inner, schema, depth - 1)
    else:
        yield f'{_member(path, schema)} breaks "{rule}"'


def _member(path: Sequence[str | int], schema: Schema) -> str:
    """A member's name may be the draft's own, so it is given only if the schema has it.

    A key made of digits can look like a place in a list, so no place is given either.
    """
    names = _names_in(schema)
    steps = [str(step) if step in names else "*" for step in path[-_MOST_STEPS:]]
    return ".".join(steps) or "the top level"


@lru_cache(maxsize=256)
def _names_in(schema: Schema) -> frozenset[str]:
    """Every key and string of the schema, wherever it stands."""
    names: set[str] = set()
    waiting: list[Any] = [schema]
    while waiting:
        part = waiting.pop()
        if isinstance(part, str):
            names.add(part)
        elif isinstance(part, dict | list | tuple):
            waiting.extend(part.items() if isinstance(part, dict) else part)
    return frozenset(names)


def _place(path: Any) -> str:
    return ".".join(map(str, path)) or "top level"


def model_faults(schema: Schema, invalid: ValidationError) -> list[tuple[str, str]]:
    """As `schema_faults`, for a pydantic class."""
    return [
        (
            f"{_place(fault['loc'])}: {fault['msg']:.200}",
            _member(fault["loc"], schema)
            + (" is missing" if fault["type"] == "missing" else f' breaks "{fault["type"]}"'),
        )
        for fault in invalid.errors(include_url=False)[:_MOST_FAULTS]
    ]
