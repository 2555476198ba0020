"""A model's assessment of its own answer: a JSON object at the very end of the reply."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from .._characters import with_plain_newlines
from .._regex import lazy
from .json_finder import parse_strictly

ASSESSMENT_SUFFIX = (
    "\n\nFinish with your self-assessment, listing any assumptions, in exactly this form:\n"
    '```json\n{"confidence": <0 to 1>, "assumptions": []}\n```'
)

_MOST_CHARS = 20_000
_OPENING = lazy(r'\{\s*["\'](?:confidence|assumptions)["\']\s*:')
_LINE_START = lazy(r"(?<![^\r\n])[ \t]*(?=\{)")
_FENCE_LINE = lazy(r"(?<![^\r\n])[ \t]*```")
_DECIMAL = lazy(r"[01](?:\.\d+)?|0?[.,]\d+")
_OPENING_TICKS = lazy(r"`{1,4}(?:json)?\Z", re.IGNORECASE)
_LEAD_IN = lazy(
    r"(?<![^\r\n])(?:[ \t#*_>-]*(?:json )?(?:self[- ])?assessment(?: \(?json\)?)?[ \t:*_]*"
    r"|[^\r\n:]{0,60}\bself[- ]assessment\b[^\r\n:]{0,60}:[ \t*_]*)\Z",
    re.IGNORECASE,
)


@dataclass(frozen=True, slots=True)
class SelfAssessment:
    """A model's own rating of its answer.

    `reported` is false when the model gave none, or a malformed one; confidence is then zero.
    """

    confidence: float = 0.0
    assumptions: Sequence[str] = field(default_factory=list, hash=False)
    reported: bool = True


NO_ASSESSMENT = SelfAssessment(0.0, (), reported=False)


def assessment_of(value: object) -> SelfAssessment:
    """A well-formed assessment from whatever an executor reported, else the missing one."""
    if isinstance(value, SelfAssessment):
        if not value.reported:
            return NO_ASSESSMENT
        value = {"confidence": value.confidence, "assumptions": value.assumptions}
    if not isinstance(value, Mapping):
        return NO_ASSESSMENT
    confidence, assumptions = value.get("confidence"), value.get("assumptions")
    if isinstance(confidence, str) and _DECIMAL().fullmatch(confidence):
        confidence = float(confidence.replace(",", "."))
    assumptions = [] if assumptions is None else assumptions
    if (
        isinstance(confidence, int | float)
        and not isinstance(confidence, bool)
        and 0 <= confidence <= 1
        and isinstance(assumptions, list | tuple)
        and all(isinstance(assumption, str) for assumption in assumptions)
    ):
        return SelfAssessment(float(confidence), list(assumptions))
    return NO_ASSESSMENT


def split_assessment(text: str) -> tuple[str, SelfAssessment]:
    """Separate a reply into its answer and its trailing assessment, bare or fenced.

    One that is missing or malformed has zero confidence. One that is followed by more text, or set
    as a quotation, may come from an artifact, so it counts as missing.
    """
    reply = text.rstrip().rstrip("`").rstrip()
    found = _trailing_object(reply) if reply.endswith("}") else None
    if found is None:
        return text, NO_ASSESSMENT
    start, members = found
    answer = reply[:start].rstrip()
    line = max(reply.rfind("\n", 0, start), reply.rfind("\r", 0, start)) + 1
    if reply[line:start].lstrip().startswith(">"):
        return text, NO_ASSESSMENT
    if members.keys() - {"confidence", "assumptions"} and not _has_words(answer):
        return text, NO_ASSESSMENT  # a JSON answer that happens to have a confidence
    if text.rstrip().endswith("`"):
        if ticks := _OPENING_TICKS().search(answer, len(answer) - 8):
            answer = answer[: ticks.start()].rstrip()
        if len(_FENCE_LINE().findall(answer)) % 2:  # it shared a fence with the answer
            answer += "\n```"
    elif answer.endswith("```json"):  # a fence that was never closed
        answer = answer.removesuffix("```json").rstrip()
    if lead_in := _LEAD_IN().search(answer, len(answer) - 150):
        answer = answer[: lead_in.start()].rstrip()
    return answer, assessment_of(members)


def _trailing_object(reply: str) -> tuple[int, dict[str, object]] | None:
    """Where the assessment starts, and its members, which are none if it is malformed."""
    earliest = len(reply) - _MOST_CHARS
    named = [found.start() for found in _OPENING().finditer(reply, earliest)][-1:]
    on_own_line = [found.end() for found in _LINE_START().finditer(reply, earliest)][-1:]
    for start in named + on_own_line:
        try:
            _, members = parse_strictly(reply[start:])  # a second "confidence" is no correction
        except ValueError:
            continue
        if start in named or {"confidence", "assumptions"} <= members.keys():
            return start, members
    for start in named:
        tail = with_plain_newlines(reply[start:])
        if tail.count("}") <= tail.count("{") and "\n\n" not in tail:  # else in something larger
            return start, {}
    return None


def _has_words(text: str) -> bool:
    return bool(text.strip().strip("`").removeprefix("json").strip())
