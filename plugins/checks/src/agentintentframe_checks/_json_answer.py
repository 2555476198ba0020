"""The check that an answer is JSON, fenced or bare, and fits the frame's schema."""

from typing import Annotated, Any, NotRequired

from pydantic import AfterValidator, ValidationError

from agentintentframe import CheckContext, CheckOutcome, extract_json
from agentintentframe.checking import Schema, model_faults, schema_faults, schema_of

from ._define import PASSED, check


def _describe(args: dict[str, Any]) -> str:
    if (schema := args.get("schema")) is None:
        return "is one JSON value and nothing else"
    return f"is one JSON value, and nothing else, that fits this JSON Schema: {schema.text}"


@check(
    _describe,
    {"schema": NotRequired[Annotated[Any, AfterValidator(schema_of)]]},
    answer_only=True,
    revision=2,
    from_output="schema",
)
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
    broken = dict.fromkeys(fault[1] for fault in faults)
    return CheckOutcome(
        False,
        note=f"the JSON does not fit the schema. Fix these: {'; '.join(f[0] for f in faults)}.",
        hint="the JSON does not have the required members and types.",
        finding=f"the JSON does not fit the schema: {', '.join(broken)}",
    )
