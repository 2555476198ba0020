"""Checks on an answer's form: its sections, its length, a pattern."""

from typing import Annotated, Any

from pydantic import AfterValidator, Field

from agentintentframe import CheckContext, CheckOutcome, count_tokens
from agentintentframe.checking import (
    Name,
    PositiveCount,
    linear_search,
    with_plain_newlines,
    words_in,
)

from ._define import PASSED, check
from ._sections import section_gaps

Names = Annotated[list[Name], Field(min_length=1)]


@check(
    lambda args: f"has these sections: {', '.join(args['sections'])}",
    {"sections": Names},
    answer_only=True,
    revision=2,
    from_output="sections",
)
def require_sections(args: dict[str, Any], ctx: CheckContext) -> CheckOutcome:
    missing, empty = section_gaps(ctx.text, args["sections"])
    if not missing and not empty:
        return PASSED
    findings, notes = [], []
    if missing:
        findings.append(f"missing required section(s): {', '.join(missing)}")
        starts = " and ".join(f'"{name}:"' for name in missing)
        notes.append(f"{findings[-1]}. Add each one: start a line with {starts} and fill it in.")
    if empty:
        findings.append(f"empty section(s): {', '.join(empty)}")
        notes.append(f"{findings[-1]}. Write at least one full sentence in each.")
    hint = "a required section is missing or empty. Cover every part of the task under a heading."
    return CheckOutcome(False, " ".join(notes), hint, "; ".join(findings))


@check(
    lambda args: f"is at most {args['limit']} tokens long (about {words_in(args['limit'])} words)",
    {"limit": PositiveCount},
    answer_only=True,
)
def max_tokens(args: dict[str, Any], ctx: CheckContext) -> CheckOutcome:
    limit = args["limit"]
    if len(ctx.text) <= limit or (tokens := count_tokens(ctx.text)) <= limit:
        return PASSED
    finding = f"the answer is about {tokens} tokens, over the limit of {limit}"
    note = f"{finding}. Shorten it to {words_in(limit)} words or fewer."
    return CheckOutcome(False, note, "the answer is too long. Make it much shorter.", finding)


@check(
    lambda args: f"is at least {args['limit']} tokens long",
    {"limit": PositiveCount},
    answer_only=True,
)
def min_tokens(args: dict[str, Any], ctx: CheckContext) -> CheckOutcome:
    tokens, limit = count_tokens(ctx.text), args["limit"]
    if tokens >= limit:
        return PASSED
    finding = f"the answer is about {tokens} tokens, under the minimum of {limit}"
    note = f"{finding}. Add detail until it has {limit} words or more."
    return CheckOutcome(False, note, "the answer is too short. Add much more detail.", finding)


def _usable(pattern: str) -> str:
    linear_search(pattern)
    return pattern


@check(
    lambda args: f"matches the regular expression {args['pattern']}",
    {"pattern": Annotated[str, Field(min_length=1), AfterValidator(_usable)]},
    answer_only=True,
    revision=2,
)
def must_match(args: dict[str, Any], ctx: CheckContext) -> CheckOutcome:
    # In RE2, "$" is stopped by a carriage return or a last line break, which no reader sees.
    found = linear_search(args["pattern"])
    if found(ctx.text) or found(with_plain_newlines(ctx.text).strip()):
        return PASSED
    finding = f"nothing in the answer matches the regular expression {args['pattern']}"
    hint = "the answer is not in the required form. Follow the task's wording exactly."
    return CheckOutcome(False, f"{finding} - add text that does.", hint, finding)
