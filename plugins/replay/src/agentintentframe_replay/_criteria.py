"""A recorded frame's criteria, bound as far as this process has their checks."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Any

from agentintentframe import ConfigError, RequestFrame, ValidationReport
from agentintentframe.auditing import Criterion, bind_criteria, find_check, judge_again

from ._timeline import Step

# Verdicts that the runtime adds by itself, whatever the criteria.
OWN_VERDICTS = ("not_truncated", "not_empty")


def is_installed(name: str) -> bool:
    try:
        find_check(name)
    except ConfigError:
        return False
    return True


class Criteria:
    """`absent` says why a check cannot be made here. `arguments` has every use of each check.

    Raises `ConfigError` where a run would.
    """

    def __init__(self, frame: RequestFrame, required: Sequence[Criterion], strict: bool) -> None:
        self.arguments: defaultdict[str, list[Any]] = defaultdict(list)
        self.absent: dict[str, str] = {}
        for criterion in (*frame.criteria, *required):
            if not is_installed(criterion.check):
                self.absent[criterion.check] = f"the check {criterion.check} is not installed"
                self.arguments[criterion.check].append(criterion.args)
        if self.absent:
            own = tuple(c for c in frame.criteria if c.check not in self.absent)
            frame = frame.model_copy(update={"criteria": own})
            required = [c for c in required if c.check not in self.absent]
        self.bound = bind_criteria(frame, required, strict)
        for bound in self.bound:
            self.arguments[bound.name].append(bound.args)
        # Their verdicts come from the application's code, which may have changed since.
        self.custom = {bound.name for bound in self.bound if not bound.check.pure}
        self.parsers = {bound.name for bound in self.bound if bound.check.from_output == "schema"}
        schema = frame.output and frame.output.json_schema
        if schema and schema.model_name:
            self.custom |= self.parsers
            if schema.model is None:
                why = f"the class {schema.model_name} is not defined here"
                self.absent |= dict.fromkeys(self.parsers, why)
        self.wording = {(bound.requirement.prose, bound.advertised) for bound in self.bound}
        self.rated = {bound.name for bound in self.bound if bound.check.needs_assessment}

    def judge(self, step: Step, names: Collection[str]) -> dict[str, ValidationReport]:
        """The verdicts of these checks on a `validate` step's draft."""
        if not names:
            return {}
        # A parser sets `ctx.data`, which the others may read.
        wanted = [b for b in self.bound if b.name in names or b.name in self.parsers]
        results = defaultdict(list)
        for result in judge_again(wanted, step.run.log, step.number):
            results[result.check].append(result)
        return {name: ValidationReport(results[name]) for name in names}
