"""Bind a run's criteria to their checks, and judge a draft by all of them."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

from .._errors import ConfigError
from .._frames.frame import Criterion, RequestFrame
from .check import Check, CheckContext, CheckOutcome, check_of_output, find_check, loaded_check


def revised_since(verdicts: Sequence[Mapping[str, Any]]) -> set[str]:
    """The checks whose recorded verdicts were given under other rules than today's."""
    revised = set()
    for verdict in verdicts:
        with suppress(ConfigError):  # it is not installed, or the verdict is the runtime's own
            if verdict.get("revision") != find_check(verdict["check"]).revision:
                revised.add(verdict["check"])
    return revised


class Requirement(NamedTuple):
    """A criterion as a model may be told it. `prose` completes the sentence "The answer ..."."""

    check: str
    args: Mapping[str, Any]
    prose: str


@dataclass(slots=True, eq=False, repr=False)
class BoundCriterion:
    """A criterion with its check found and its arguments validated."""

    name: str
    check: Check
    args: dict[str, Any]
    advertised: bool
    requirement: Requirement


@dataclass(frozen=True)
class CheckResult:
    """One criterion's verdict. `note` and `correction` are content; `finding` is safe to log.

    `correction` is what the model is told: the note, less a withheld criterion's parameters.
    """

    check: str
    passed: bool
    finding: str = ""
    note: str = ""
    correction: str = ""
    spans: Sequence[tuple[int, int]] = field(default=(), repr=False)

    @cached_property
    def metadata(self) -> dict[str, Any]:
        verdict = {"check": self.check, "passed": self.passed, "finding": self.finding}
        revision = (check := loaded_check(self.check)) and check.revision
        return verdict | {"revision": revision} if revision else verdict


@lru_cache(maxsize=1024)  # with its `metadata`, about 7% of a plain run
def _passed(name: str) -> CheckResult:
    return CheckResult(name, True)


@dataclass(slots=True)
class ValidationReport:
    """Every criterion's verdict on one draft."""

    results: list[CheckResult]

    @property
    def failures(self) -> list[CheckResult]:
        """The results of the criteria that the draft failed."""
        return [result for result in self.results if not result.passed]

    @property
    def passed(self) -> bool:
        """Whether the draft passed every criterion."""
        return not self.failures


def bind_criteria(
    frame: RequestFrame, required: Sequence[Criterion], strict: bool
) -> list[BoundCriterion]:
    """All that a draft must pass. Raises `ConfigError` for an unknown check or a bad argument."""
    output, bound = frame.output, []
    sections = output.sections if output else ()
    if output and output.is_json:  # first, so that other checks can read `ctx.data`
        schema, strict = output.json_schema, False
        given = {} if schema is None else {"schema": schema}
        bound.append(_bind(check_of_output("schema"), given, True))
    if required:  # once is enough, and then the frame says whether it is advertised
        own = [(criterion.check, criterion.args) for criterion in frame.criteria]
        required = [c for c in required if (c.check, c.args) not in own]
    for criterion in (*frame.criteria, *required):
        args: dict[str, Any] = criterion.args
        if not args and find_check(criterion.check).from_output == "sections":
            if not sections and criterion not in frame.criteria:
                continue  # the policy's requirement, on a frame that names no section
            if not sections:
                raise ConfigError(
                    f"Invalid criterion {criterion.check!r}: the frame names no sections. "
                    "List them in its output."
                )
            args, strict = {"sections": sections}, False
        bound.append(_bind(criterion.check, args, criterion.advertise_to_model))
    if strict and sections:
        bound.append(_bind(check_of_output("sections"), {"sections": sections}, True))
    return bound


def _bind(name: str, args: dict[str, Any], advertised: bool) -> BoundCriterion:
    found = find_check(name)
    try:
        return _bound_once(found, name, advertised, **args)
    except TypeError:  # a list among the arguments cannot be a cache key
        return _bound(found, name, advertised, **args)


def _bound(found: Check, name: str, advertised: bool, /, **given: Any) -> BoundCriterion:
    args = found.parse(name, given)
    requirement = Requirement(name, args, found.describe(args))
    return BoundCriterion(name, found, args, advertised, requirement)


# Programs build the same criteria for every run. This saves about 5% of a plain one.
_bound_once = lru_cache(maxsize=1024, typed=True)(_bound)


def judge(criterion: BoundCriterion, ctx: CheckContext) -> CheckResult:
    name = criterion.name
    args = criterion.args if criterion.check.pure else deepcopy(criterion.args)  # runs share them
    try:
        outcome = criterion.check.evaluate(args, ctx)
        if not isinstance(outcome, CheckOutcome):
            raise TypeError(f"a check must return a CheckOutcome, not {type(outcome).__name__}")
        if outcome.passed:
            return _passed(name)
        finding = outcome.finding or f"not met: {criterion.requirement.prose}"
    except Exception as error:
        finding = f"the check raised {type(error).__name__} (see runtime.run(frame).report)"
        correction = "the answer could not be checked. Write it again, plainly."
        return CheckResult(name, False, finding, f"the check raised {error!r}", correction)
    note = correction = str(outcome.note or finding)
    if not criterion.advertised:
        correction = outcome.hint or _without(str(outcome.note), criterion.args)
    correction = correction or "the answer did not meet a requirement. Follow the task closely."
    return CheckResult(name, False, finding, note, correction, outcome.spans)


def _without(note: str, args: dict[str, Any]) -> str:
    """A note whose author gave no hint may still quote the withheld parameters, in any form."""
    values = list(_scalars(args))
    texts = {form for v in values if isinstance(v, str) for form in (v, repr(v)[1:-1]) if v.strip()}
    forms = [re.escape(text) for text in sorted(texts, key=len, reverse=True)]
    if any(isinstance(value, int | float) and not isinstance(value, bool) for value in values):
        forms.append(r"\d+(?:[.,]\d+)*")
    return re.sub("(?i)" + "|".join(forms), "[withheld]", note) if forms else note


def _scalars(value: Any) -> Iterator[Any]:
    if isinstance(value, dict | list | tuple | set | frozenset):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _scalars(inner)
    else:
        yield value


def blank_out(text: str, spans: Sequence[tuple[int, int]], mark: str) -> str:
    pieces, position = [], 0
    for start, end in sorted(spans):
        if position <= start < len(text):
            pieces += [text[position:start], mark]
        if start < len(text):
            position = max(position, end)
    return "".join([*pieces, text[position:]])
