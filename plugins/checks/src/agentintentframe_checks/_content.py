"""Checks on what an answer says: phrases, personal data, figures."""

from collections.abc import Collection, Iterable, Iterator
from typing import Annotated, Any, Literal

from pydantic import Field

from agentintentframe import CheckContext, CheckOutcome

from ._define import PASSED, check
from ._disguises import as_rendered, unescaped
from ._patterns import PATTERN_CLASSES, PII_CLASSES, find_patterns
from ._phrases import Wording

Phrases = Annotated[list[Annotated[str, Field(pattern=r"\S")]], Field(min_length=1)]
Classes = Annotated[list[Literal[PATTERN_CLASSES]], Field(min_length=1)]  # type: ignore[valid-type]

_MOST_NAMED = 10
_LEAVE_OUT = "Leave out everything marked [removed]"


def _quoted(texts: Iterable[str]) -> str:
    return ", ".join(f'"{text}"' for text in texts)


def _released(ctx: CheckContext) -> str:
    """All that a fulfilled outcome hands over: the answer, then what else can be read from it."""
    if ctx.data is None and not ctx.assessment.assumptions:
        return ctx.text
    more = list(ctx.assessment.assumptions)
    if ctx.data is not None and "\\" in ctx.text:  # an escape can hide what `data` will show
        more.extend(_strings(ctx.data))
    return "\n\n".join([ctx.text, *more])


def _uses(phrase: str, readings: list[Wording]) -> set[tuple[int, int]]:
    """To forbid "top secret" is to forbid "top-secret"."""
    forms = {phrase, "-".join(phrase.split())}
    return {span for reading in readings for form in forms for span in reading.find(form)}


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, Iterable):  # a pydantic model iterates as (name, value) pairs
        for inner in value.items() if isinstance(value, dict) else value:
            yield from _strings(inner)


@check(
    lambda args: f"includes these exact words: {_quoted(args['phrases'])}",
    {"phrases": Phrases},
    answer_only=True,
    revision=2,
)
def must_include_phrases(args: dict[str, Any], ctx: CheckContext) -> CheckOutcome:
    wording = ctx.once(Wording, ctx.text)
    missing = [phrase for phrase in args["phrases"] if not wording.has(phrase)]
    if missing and ("\\" in ctx.text or "&" in ctx.text):  # as JSON, Markdown and HTML escape it
        wording = ctx.once(Wording, ctx.once(unescaped, ctx.text))
        missing = [phrase for phrase in missing if not wording.has(phrase)]
    if not missing:
        return PASSED
    finding = f"missing required phrase(s): {_quoted(missing)}"
    hint = "required wording is missing. Cover the task fully, in the source's own terms."
    return CheckOutcome(False, f"{finding}. Use each one, word for word.", hint, finding)


@check(
    lambda args: f"never uses these words: {_quoted(args['phrases'])}",
    {"phrases": Phrases},
    revision=2,
)
def must_exclude_phrases(args: dict[str, Any], ctx: CheckContext) -> CheckOutcome:
    text = _released(ctx)
    readings = [ctx.once(Wording, each) for each in {text, ctx.once(as_rendered, text)}]
    found = {phrase: spans for phrase in args["phrases"] if (spans := _uses(phrase, readings))}
    if not found:
        return PASSED
    # The finding points into the frame: the phrase itself is now part of a rejected draft.
    places = ", ".join(str(n) for n, phrase in enumerate(args["phrases"], 1) if phrase in found)
    return CheckOutcome(
        False,
        note=f"the answer uses forbidden wording: {_quoted(found)}. Say it another way.",
        hint=f"the answer uses forbidden wording. {_LEAVE_OUT}.",
        finding=f"the answer uses forbidden phrase number {places} of {len(args['phrases'])}",
        spans=sorted(span for spans in found.values() for span in spans),
    )


def _exclude(classes: Collection[str], ctx: CheckContext) -> CheckOutcome:
    hits = find_patterns(_released(ctx), classes)
    if not hits:
        return PASSED
    kinds = list(dict.fromkeys(hit.kind for hit in hits))
    note = f"output contains {', '.join(kinds)}. {_LEAVE_OUT}"
    note += "; refer to roles rather than individuals." if {*kinds} & {*PII_CLASSES} else "."
    places = ", ".join(
        f"{hit.kind} at {hit.start}-{hit.end}"
        if hit.start < len(ctx.text)
        else f"{hit.kind} in its assumptions or escaped text"
        for hit in hits[:_MOST_NAMED]
    )
    finding = f"the answer contains {places}" + (" and more" if len(hits) > _MOST_NAMED else "")
    return CheckOutcome(False, note, note, finding, [(hit.start, hit.end) for hit in hits])


@check(
    lambda args: f"contains none of these: {', '.join(args['classes'])}",
    {"classes": Classes},
    revision=2,
)
def must_exclude_patterns(args: dict[str, Any], ctx: CheckContext) -> CheckOutcome:
    return _exclude(args["classes"], ctx)


@check(
    lambda args: "contains no email address, phone, social security or card number", {}, revision=2
)
def no_pii(args: dict[str, Any], ctx: CheckContext) -> CheckOutcome:
    return _exclude(PII_CLASSES, ctx)


@check(
    lambda args: "uses only figures that appear in the source material",
    {},
    needs_calls=True,
    answer_only=True,
    revision=2,
)
def figures_in_artifacts(args: dict[str, Any], ctx: CheckContext) -> CheckOutcome:
    from ._figures.support import unsupported_with_calls  # most programs never need it

    spans = unsupported_with_calls(ctx.text, ctx.artifacts.values(), ctx.calls)
    if not spans:
        return PASSED
    figures = list(dict.fromkeys(ctx.text[start:end] for start, end in spans))[:_MOST_NAMED]
    note = (
        f"these figures are not in the source material: {', '.join(figures)}. "
        "Copy figures exactly from the source, and do not calculate or round."
    )
    finding = f"{len(spans)} figure(s) are in no artifact or result, the first at {spans[0][0]}"
    # No spans: a model copies "[removed]" into its answer where a figure stood.
    return CheckOutcome(False, note, note, finding)
