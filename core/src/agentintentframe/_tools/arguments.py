"""A model's arguments are untrusted text until they have been parsed and checked here."""

import json
import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

from pydantic import ValidationError

from .._bounds import MAX_NESTING
from .._documents.reading import parse_json
from .._errors import ConfigError, ToolError
from .._frames.answer_schema import Schema
from .._frames.schema_faults import model_faults, schema_faults
from .._tokens import encodable
from .formats import Formats
from .tool import Tool

_canonical = json.JSONEncoder(sort_keys=True, separators=(",", ":"), check_circular=False).encode


class InvalidArguments(Exception):
    """The text says what to fix, and may quote the arguments."""


def parse_arguments(raw: object) -> dict[str, Any]:
    """A private copy that is plain, finite JSON."""
    if isinstance(raw, str):
        try:
            raw = parse_json(raw if raw.strip() else "{}")
        except ConfigError as error:
            raise InvalidArguments(str(error)) from None
    if not isinstance(raw, dict):
        raise InvalidArguments("They must be a JSON object.")
    return plain_copy(raw)  # type: ignore[no-any-return]


def plain_copy(value: Any, depth: int = 0) -> Any:
    if isinstance(value, str):
        if not value.isascii() and encodable(value) != value:
            raise InvalidArguments("A string holds half of a surrogate pair.")
        return value
    if value is None or isinstance(value, int):
        if value and abs(value) > sys.float_info.max:
            raise InvalidArguments("A number is too large.")
        return value
    if isinstance(value, float):
        if value - value != 0:
            raise InvalidArguments("A number is NaN or infinite.")
        return value
    if depth >= MAX_NESTING:
        raise InvalidArguments(f"They are nested more than {MAX_NESTING} levels deep.")
    if isinstance(value, dict):
        copy = {}
        for key, inner in value.items():
            if not isinstance(key, str):
                raise InvalidArguments(f"A {type(key).__name__} cannot be a key in JSON.")
            copy[key if key.isascii() else plain_copy(key)] = plain_copy(inner, depth + 1)
        return copy
    if isinstance(value, list | tuple):
        return [plain_copy(inner, depth + 1) for inner in value]
    raise InvalidArguments(f"A {type(value).__name__} is not JSON.")


class Arguments(NamedTuple):
    """A call's valid arguments, and what makes it the same as another call.

    `given` is what the model sent. `values` is what the handler makes of it, as JSON, for rules,
    facts and people. `signature` is equal for calls that mean the same, and `spelling` for those
    that were written alike. `key` is equal for calls that act on the same thing, if there is a key.
    """

    given: dict[str, Any]
    values: dict[str, Any]
    formats: Formats
    signature: str
    spelling: str
    key: str | None
    key_as_spelt: str | None
    converted: dict[str, Any] | None = None  # a typed function's arguments, by parameter


NO_ARGUMENTS = Arguments({}, {}, (), "", "", None, None)


def read_arguments(tool: Tool, args: dict[str, Any], key: Sequence[str]) -> Arguments:
    """Check parsed arguments against the tool's schema and types. Raises `InvalidArguments`."""
    faults = schema_faults(tool.params, args) or _class_faults(tool.prepared.of_class, args)
    if faults := faults or (
        schema_faults(tool.prepared.listed, args) if tool.prepared.listed else []
    ):
        raise InvalidArguments("; ".join(fault for fault, _ in faults) + ".")
    for name in tool.prepared.host_parameters:
        if name in args:
            raise InvalidArguments(f"{name!r} is not an argument.")
    given = tool.prepared.defaults | args if tool.prepared.defaults else args
    if tool.prepared.is_literal:
        return arguments_of(tool.name, given, given, given, (), key, tool.prepared.nulls)
    values, meaning, formats, converted = _values_of(tool, given)
    nulls = tool.prepared.nulls
    arguments = arguments_of(tool.name, given, values, meaning, formats, key, nulls)
    return arguments._replace(converted=converted)


def arguments_of(
    name: str,
    given: dict[str, Any],
    values: dict[str, Any],
    meaning: dict[str, Any],
    formats: Formats,
    key: Sequence[str],
    nulls: dict[str, None],
) -> Arguments:
    spelling = signature = f"{name} {identity_of(nulls | given if nulls else given)}"
    if meaning is not given:
        signature = f"{name} {identity_of(meaning)}"
    keys = [identity_of({k: of.get(k) for k in key}) if key else None for of in (meaning, given)]
    return Arguments(given, values, formats, signature, spelling, keys[0], keys[1])


def _values_of(tool: Tool, given: dict[str, Any]) -> tuple[Any, Any, Formats, Any]:
    """A typed tool's arguments are converted only here, so that its validators run once."""
    from .values import ByType

    reader = ByType(tool.params)
    if tool.prepared.types is None:
        values, meaning = reader.walk(given, [tool.params])
        return plain_copy(values), meaning, reader.formats, None
    try:
        model = tool.prepared.types.model_validate(plain_copy(given))
        values, meaning = reader.convert(model, given, [tool.params])
        converted = {
            field.alias: vars(model)[name]
            for name, field in tool.prepared.types.model_fields.items()
        }
    except ValidationError as invalid:
        faults = model_faults(tool.params, invalid)
        raise InvalidArguments("; ".join(fault for fault, _ in faults) + ".") from None
    except ToolError as error:
        raise InvalidArguments(str(error)) from None
    except Exception as error:
        raise InvalidArguments(f"Converting them raised {type(error).__name__}.") from None
    return plain_copy(values), meaning, reader.formats, converted


def _class_faults(schema: Schema | None, args: dict[str, Any]) -> list[tuple[str, str]]:
    """A class says more than its JSON Schema can, such as the bounds of a Decimal sent as text."""
    if schema is not None and schema.model is not None:
        try:
            schema.model.model_validate_json(_canonical(args))
        except ValidationError as invalid:
            return model_faults(schema, invalid)
        except Exception as error:
            raise InvalidArguments(f"Checking them raised {type(error).__name__}.") from None
    return []


def identity_of(value: Any) -> str:
    """Text that is equal exactly when two values mean the same: 100 and 100.0, but not true."""
    return _canonical(_whole_numbers(value))


def _whole_numbers(value: Any) -> Any:
    if isinstance(value, float):
        return int(value) if value.is_integer() else value
    if isinstance(value, dict):
        return {key: _whole_numbers(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return [_whole_numbers(inner) for inner in value]
    return value
