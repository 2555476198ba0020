"""The check that an answer is JSON, fenced or bare, and fits the frame's schema."""

from itertools import islice
from typing import Annotated, Any, NotRequired

from pydantic import AfterValidator, ValidationError

from .._frames.answer_schema import Schema, schema_of
from .check import PASSED, CheckContext, CheckOutcome, check
from .json_finder import extract_json

_MOST_FAULTS = 8


def schema_faults(schema: Schema, value: Any) -> list[tuple[str, str]]:
    """Each fault as (what to fix, which rule broke). Only the first may quote the value."""
    if schema.validator.is_valid(value):
        return []
    if schema.graph.is_cheap_to_explain(value):
        errors = islice(schema.validator.iter_errors(value), _MOST_FAULTS)
        return [_fault(error) for error in errors]
    if '"anyOf"' not in schema.text and '"oneOf"' not in schema.text:
        try:
            schema.validator.validate(value)  # with no alternatives, it stops at the first fault
        except ValueError as error:
            return [_fault(error)]
    return [("some part of it has the wrong members or types", "anyOf or oneOf")]


def _fault(error: Any) -> tuple[str, str]:
    rule = "/".join(map(str, error.schema_path))
    return f"{_place(error.instance_path)}: {error.message:.200}", rule


def _place(path: Any) -> str:
    return ".".join(map(str, path)) or "top level"


def _describe(args: dict[str, Any]) -> str:
    if (schema := args.get("schema")) is None:
        return "is one JSON value and nothing else"
    return f"is one JSON value, and nothing else, that fits this JSON Schema: {schema.text}"


@check(_describe, schema=NotRequired[Annotated[Any, AfterValidator(schema_of)]])
def valid_json(args: dict[str, Any], ctx: CheckContext) -> CheckOutcome:
    schema: Schema | None = args.get("schema")
    try:
        raw, value = extract_json(ctx.text)
    except ValueError as error:
        note = f"the answer is not valid JSON ({error}). Reply with the JSON alone."
        return CheckOutcome(False, note, note, "the answer is not valid JSON")
    faults: list[tuple[str, str]] = []
    if schema is not None and schema.model is not None:
        try:
            value = schema.model.model_validate_json(raw)
        except ValidationError as invalid:
            faults = model_faults(schema, invalid)
    elif schema is not None:
        faults = schema_faults(schema, value)
    if not faults:
        ctx.data = value
        return PASSED
    return CheckOutcome(
        False,
        note=f"the JSON does not fit the schema. Fix these: {'; '.join(f[0] for f in faults)}.",
        hint="the JSON does not have the required members and types.",
        finding=f"the JSON breaks the schema at {', '.join(f[1] for f in faults)}",
    )


def model_faults(schema: Schema, invalid: ValidationError) -> list[tuple[str, str]]:
    """A member's name may be the draft's own, so a rule names it only if the schema does."""
    known = schema.get("properties", {})
    return [
        (
            f"{_place(fault['loc'])}: {fault['msg']:.200}",
            "/".join([*(str(step) for step in fault["loc"][:1] if step in known), fault["type"]]),
        )
        for fault in invalid.errors(include_url=False)[:_MOST_FAULTS]
    ]
