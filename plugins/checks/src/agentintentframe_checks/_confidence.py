"""Checks on the model's self-assessment."""

from typing import Annotated, Any

from pydantic import Field

from agentintentframe import CheckContext, CheckOutcome
from agentintentframe.checking import Count

from ._define import PASSED, check

_ASK = "the self-assessment is missing or malformed. Write the whole answer again, then add it."
_RESOLVE = "Check each open assumption against the source material, and drop what it doesn't say."


@check(
    lambda args: f"has a self-reported confidence of at least {args['threshold']:g}",
    {"threshold": Annotated[float, Field(strict=True, ge=0, le=1)]},
    needs_assessment=True,
    answer_only=True,
    revision=2,
)
def min_confidence(args: dict[str, Any], ctx: CheckContext) -> CheckOutcome:
    confidence, threshold = ctx.assessment.confidence, args["threshold"]
    if confidence >= threshold:
        return PASSED
    finding = f"self-reported confidence {confidence:g} is below the required {threshold:g}"
    if not ctx.assessment.reported:
        finding += " (the self-assessment is missing or malformed)"
        return CheckOutcome(
            False, f"{_ASK} Its confidence must be {threshold:g} or more.", _ASK, finding
        )
    hint = f"your confidence is too low. {_RESOLVE}"
    return CheckOutcome(False, f"{finding}. {_RESOLVE}", hint, finding)


@check(
    lambda args: f"rests on at most {args['limit']} assumption(s)",
    {"limit": Count},
    needs_assessment=True,
    answer_only=True,
    revision=2,
)
def max_assumptions(args: dict[str, Any], ctx: CheckContext) -> CheckOutcome:
    if not ctx.assessment.reported:
        return CheckOutcome(False, _ASK, _ASK, "the self-assessment is missing or malformed")
    count, limit = len(ctx.assessment.assumptions), args["limit"]
    if count <= limit:
        return PASSED
    finding = f"the answer rests on {count} assumption(s), over the limit of {limit}"
    hint = f"the answer rests on too many assumptions. {_RESOLVE}"
    return CheckOutcome(False, f"{finding}. {_RESOLVE}", hint, finding)
