"""A JSON Schema that is compiled once and never reaches outside itself."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel, PydanticUserError
from pydantic_core import from_json, to_json

from .._documents.size import require_bounded
from .read_only import ReadOnlyDict

if TYPE_CHECKING:
    from jsonschema_rs import Validator

    from .schema_cost import SchemaGraph

# The pattern that pydantic gives a `Decimal`, as JSON text. It uses lookahead.
_DECIMAL = re.escape('"pattern":"^(?!^[-+.]*$)[+-]?0*') + r'[^"]*+"'
_PLACES = r"\{0,(\d+)\}0\*\$"


class Schema(ReadOnlyDict):
    """A read-only JSON Schema, equal to a plain dict.

    `model` is the pydantic class that it came from, if any.
    """

    model: type[BaseModel] | None = None
    model_name: str | None = None  # set even where a stored run's class is not to be found

    # By identity: two pydantic classes can have the same JSON, and must not share a cache entry.
    __hash__ = object.__hash__  # type: ignore[assignment]

    @cached_property
    def text(self) -> str:
        """The schema as JSON text."""
        return to_json(self).decode()

    def copy_as_json(self) -> dict[str, Any]:
        """A deep copy, for code that may change what it is given."""
        return from_json(self.text)  # type: ignore[no-any-return]

    @cached_property
    def graph(self) -> SchemaGraph:
        """The schema's parts and references, from which the cost of validating is bounded."""
        from .schema_cost import SchemaGraph

        return SchemaGraph(self)

    @cached_property
    def validator(self) -> Validator:
        """The compiled validator. Raises `ValueError` if the schema is invalid or too costly."""
        import jsonschema_rs

        self.graph.require_tame()
        try:
            # The default options would fetch any `$ref`, and let a pattern backtrack.
            return jsonschema_rs.validator_for(
                from_json(re.sub(_DECIMAL, _without_lookahead, self.text)),
                offline=True,
                validate_formats=True,
                pattern_options=jsonschema_rs.RegexOptions(size_limit=self.graph.bytes_a_pattern),
            )
        except (ValueError, jsonschema_rs.ReferencingError) as error:
            raise ValueError(
                f"the JSON Schema cannot be used: {str(error).splitlines()[0]:.300}. A $ref must "
                "point inside the schema, and a pattern must be small, with no lookaround or "
                "backreference"
            ) from None

    def __getstate__(self) -> dict[str, Any]:
        return {
            "model": self.model,
            "model_name": self.model_name,
        }  # the compiled validator cannot be copied


def _without_lookahead(decimal: re.Match[str]) -> str:
    places = re.search(_PLACES, decimal[0])
    fraction = f"[0-9]{{0,{places[1]}}}0*" if places else "[0-9]*"
    return f'"pattern":"^[+-]?[0-9]+(?:[.]{fraction})?$"'


def schema_of(source: object) -> Schema:
    """The shared `Schema` for a mapping or a pydantic class. Raises `ValueError` if unusable."""
    if isinstance(source, Schema):
        return source
    if isinstance(source, type) and issubclass(source, BaseModel):
        return _of_model(source)
    if isinstance(source, Mapping):
        return _of_json(to_json(source))
    raise ValueError("this should be a JSON Schema or a pydantic model class")


def json_schema_of(model: type[BaseModel]) -> dict[str, Any]:
    """The same in every process, although the order of a set that is a default is not."""
    from pydantic.json_schema import GenerateJsonSchema

    class Generator(GenerateJsonSchema):
        def encode_default(self, dft: Any) -> Any:
            return _in_order(dft, super().encode_default(dft))

    return model.model_json_schema(schema_generator=Generator)


def _in_order(value: Any, encoded: Any) -> Any:
    """`encoded` is the JSON of `value`, whose parts come in the same order."""
    if isinstance(value, BaseModel):
        value = value.model_dump()
    elif is_dataclass(value):
        value = {field.name: getattr(value, field.name) for field in fields(value)}
    if isinstance(value, Mapping) and isinstance(encoded, dict) and len(value) == len(encoded):
        return dict(zip(encoded, map(_in_order, value.values(), encoded.values()), strict=True))
    if isinstance(value, list | tuple) and isinstance(encoded, list) and len(value) == len(encoded):
        return list(map(_in_order, value, encoded))
    is_set = isinstance(value, set | frozenset) and isinstance(encoded, list)
    return sorted(encoded, key=to_json) if is_set else encoded


@lru_cache(maxsize=256)
def _of_model(model: type[BaseModel]) -> Schema:
    try:
        schema = Schema(json_schema_of(model))
    except PydanticUserError as error:
        raise ValueError(f"the class has no JSON Schema: {str(error).splitlines()[0]}") from None
    schema.model, schema.model_name = model, f"{model.__module__}.{model.__qualname__}"
    return schema


@lru_cache(maxsize=256)
def _of_json(text: bytes) -> Schema:
    schema = Schema(from_json(text, allow_inf_nan=False))
    require_bounded(schema)
    schema.validator  # noqa: B018 - a bad schema should fail now, not after a model call
    return schema
