"""Checks on an answer's form: its sections, its length, a pattern."""

from collections.abc import Callable
from functools import lru_cache
from typing import Annotated, Any

from pydantic import AfterValidator, Field

from .._documents.validation import Name, PositiveCount, shown
from .._tokens import count_tokens
from .check import PASSED, CheckContext, CheckOutcome, check
from .layout import with_plain_newlines
from .sections import section_gaps

Names = Annotated[list[Name], Field(min_length=1)]

_LONGEST_PATTERN = 10_000


def words_in(tokens: int) -> int:
    """Models keep to a count of words better than to one of tokens. This errs short."""
    return max(1, tokens * 3 // 5)


@check(lambda args: f"has these sections: {', '.join(args['sections'])}", sections=Names)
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
    limit=PositiveCount,
)
def max_tokens(args: dict[str, Any], ctx: CheckContext) -> CheckOutcome:
    limit = args["limit"]
    if len(ctx.text) <= limit or (tokens := count_tokens(ctx.text)) <= limit:
        return PASSED
    finding = f"the answer is about {tokens} tokens, over the limit of {limit}"
    note = f"{finding}. Shorten it to {words_in(limit)} words or fewer."
    return CheckOutcome(False, note, "the answer is too long. Make it much shorter.", finding)


@check(lambda args: f"is at least {args['limit']} tokens long", limit=PositiveCount)
def min_tokens(args: dict[str, Any], ctx: CheckContext) -> CheckOutcome:
    tokens, limit = count_tokens(ctx.text), args["limit"]
    if tokens >= limit:
        return PASSED
    finding = f"the answer is about {tokens} tokens, under the minimum of {limit}"
    note = f"{finding}. Add detail until it has {limit} words or more."
    return CheckOutcome(False, note, "the answer is too short. Add much more detail.", finding)


@lru_cache(maxsize=512)
def linear_search(pattern: str) -> Callable[[str], bool]:
    """Whether a text holds the pattern, in linear time whoever wrote it (RE2)."""
    import re2

    if len(pattern) > _LONGEST_PATTERN:
        raise ValueError(f"the pattern is over {_LONGEST_PATTERN:,} characters. Split it")
    options = re2.Options()
    options.log_errors = False
    options.never_capture = True
    try:
        compiled = re2.compile(pattern.encode("utf-8", "replace"), options)
    except re2.error as error:
        cause = shown(error.args[0].decode("utf-8", "replace"))
        raise ValueError(
            f"not a usable pattern ({cause}). Patterns are RE2: no lookaround or backreference"
        ) from None
    return lambda text: compiled.search(text.encode("utf-8", "replace")) is not None


def _usable(pattern: str) -> str:
    linear_search(pattern)
    return pattern


@check(
    lambda args: f"matches the regular expression {args['pattern']}",
    pattern=Annotated[str, Field(min_length=1), AfterValidator(_usable)],
)
def must_match(args: dict[str, Any], ctx: CheckContext) -> CheckOutcome:
    # In RE2, "$" is stopped by a carriage return or a last line break, which no reader sees.
    found = linear_search(args["pattern"])
    if found(ctx.text) or found(with_plain_newlines(ctx.text).strip()):
        return PASSED
    finding = f"nothing in the answer matches the regular expression {args['pattern']}"
    hint = "the answer is not in the required form. Follow the task's wording exactly."
    return CheckOutcome(False, f"{finding} - add text that does.", hint, finding)
