"""Validate plain data against a model, with errors that a person can act on."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Annotated, Any, TypeVar, get_args, get_origin

from pydantic import BaseModel, Field, ValidationError

from .._errors import ConfigError

Name = Annotated[str, Field(min_length=1, max_length=1000)]
Count = Annotated[int, Field(strict=True, ge=0, le=10**9)]
PositiveCount = Annotated[int, Field(strict=True, ge=1, le=10**9)]
Dollars = Annotated[float, Field(strict=True, ge=0, le=10**12, allow_inf_nan=False)]
Seconds = Annotated[float, Field(strict=True, gt=0, le=10**8, allow_inf_nan=False)]
Temperature = Annotated[float, Field(strict=True, ge=0, le=2, allow_inf_nan=False)]

Model = TypeVar("Model", bound=BaseModel)

_MOST_PROBLEMS = 10
_PLAINER = {
    "missing": "this is required. Add it",
    "tuple_type": "this should be a list",
    "frozen_set_type": "this should be a list",
    "list_type": "this should be a list",
    "model_type": "this should be a mapping of keys to values",
    "dict_type": "this should be a mapping of keys to values",
    "string_pattern_mismatch": "this is blank or not in the expected form",
    "recursion_loop": "this is nested too deeply",
}


def version_of(text: object) -> tuple[int, int]:
    found = re.fullmatch(r"([0-9]{1,4})(?:\.([0-9]{1,4}))?(?:\.[0-9]{1,4})?", str(text))
    if found is None:
        raise ConfigError(f'version: {text!r:.40} is not a version. Write it like "1.0".')
    return int(found[1]), int(found[2] or 0)


def nearest(word: object, known: Iterable[str]) -> str:
    """A sentence that offers the closest known name, or else lists them."""
    from difflib import get_close_matches

    names = sorted(known)
    text = str(word)[:100].lower()
    close = get_close_matches(text, names, 1) or [n for n in names if text in n or n in text]
    if close:
        return f"Did you mean {close[0]!r}?"
    return f"Known: {', '.join(map(shown, names[:40]))}." if names else "None is expected here."


def require_mapping(subject: str, data: object) -> dict[str, Any]:
    if not isinstance(data, Mapping):
        found = "empty" if data is None else f"a {type(data).__name__}"
        raise ConfigError(f"A {subject} is a mapping of keys to values, but this is {found}.")
    return dict(data)


def parse_as(model: type[Model], data: object, subject: str) -> Model:
    """Validate a document's data. A `ConfigError` names each fault's place, and the nearest key."""
    members = require_mapping(subject, data)
    reject_unknown_keys(subject, model, members)
    try:
        return model.model_validate(members)
    except ValidationError as error:
        raise explain(subject, error) from None


def reject_unknown_keys(
    subject: str, model: type[BaseModel], data: Mapping[str, Any], shorthand: Iterable[str] = ()
) -> None:
    if problems := list(_unknown_members(model, data, "", shorthand)):
        raise _invalid(subject, problems)


def explain(subject: str, error: ValidationError) -> ConfigError:
    problems = []
    for problem in error.errors(include_url=False, include_context=False)[:_MOST_PROBLEMS]:
        steps = problem["loc"][:12]
        if problem["type"] == "finite_number" and steps[-1:] == ("float",):  # pydantic's own label
            steps = steps[:-1]
        place = "".join(f"[{s}]" if isinstance(s, int) else f".{shown(s)}" for s in steps)
        words = _PLAINER.get(problem["type"]) or problem["msg"].removeprefix("Value error, ")
        if problem["type"] not in ("missing", "value_error") and _can_be_shown(problem["input"]):
            words += f" (it is {problem['input']!r:.60})"
        problems.append(f"{place.lstrip('.')}: {words.rstrip('.')}".removeprefix(": "))
    return _invalid(subject, [p if p.endswith("?") else p + "." for p in problems])


def _can_be_shown(value: object) -> bool:
    """Python refuses to print an integer of thousands of digits."""
    return (
        value.bit_length() < 256
        if isinstance(value, int)
        else isinstance(value, str | float | None)
    )


def shown(key: object) -> str:
    """An invisible character may be the very fault, and an escape code drives a terminal."""
    name = str(key)[:100]
    return name if name.isprintable() else repr(name)


def _invalid(subject: str, problems: list[str]) -> ConfigError:
    joint = " " if len(problems) == 1 else "\n  "
    return ConfigError(joint.join([f"Invalid {subject}:", *problems[:_MOST_PROBLEMS]]))


def _unknown_keys(annotation: Any, data: Any, place: str) -> Iterator[str]:
    origin, inner = get_origin(annotation), get_args(annotation)
    if origin is None:
        if isinstance(annotation, type) and issubclass(annotation, BaseModel):
            yield from _unknown_members(annotation, data, place)
    elif origin is dict:
        for key, value in data.items() if isinstance(data, Mapping) else ():
            yield from _unknown_keys(inner[1], value, f"{place}.{shown(key)}")
    elif origin in (tuple, list):
        for index, value in enumerate(data) if isinstance(data, list | tuple) else ():
            yield from _unknown_keys(inner[0], value, f"{place}[{index}]")
    else:
        for member in inner:
            yield from _unknown_keys(member, data, place)


def _unknown_members(
    model: type[BaseModel], data: Any, place: str, shorthand: Iterable[str] = ()
) -> Iterator[str]:
    fields = {field.alias or name: field for name, field in model.model_fields.items()}
    named = 0
    for key, value in data.items() if isinstance(data, Mapping) else ():
        here = f"{place}.{shown(key)}".lstrip(".")
        if key in fields:
            yield from _unknown_keys(fields[key].annotation, value, here)
        elif (named := named + 1) <= _MOST_PROBLEMS:
            yield f"{here}: unknown key. {nearest(key, [*fields, *shorthand])}"
