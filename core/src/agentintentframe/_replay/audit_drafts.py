"""Check that one run's answer is a reply that passed, and that each verdict is its check's."""

import sys
from collections import defaultdict
from collections.abc import Callable, Iterator

from .._checks.assessment import NO_ASSESSMENT, split_assessment
from .._checks.check import find_check
from .._checks.json_finder import extract_json
from .._checks.validator import revised_since
from .._errors import ConfigError
from .._gate.replies import is_cut_off
from .._journal.log import Data
from .._models.completion import Completion
from .._models.messages import ModelResponse
from .._tokens import encodable
from .criteria import OWN_VERDICTS, Criteria
from .timeline import RecordedRun, Step


class DraftAudit:
    def __init__(self, run: RecordedRun, note: Callable[[str], None]) -> None:
        self._run = run
        self._note = note
        self._plain_loop = run.entries[0][2]["executor"] == "AgentExecutor"
        self._criteria: Criteria | None = None
        self._replies: dict[int, ModelResponse] = {}  # the last of each attempt
        self._passed: dict[int, Data] = {}  # the content of `validate`, by attempt
        self._draft: str | None = None
        self._exhausted = False
        self._revised: set[str] = set()  # the checks that gave the last verdicts under other rules

    def problems(self, step: Step) -> Iterator[str]:
        kind, data = step.kind, step.data
        if kind == "run_resumed":  # perhaps under another policy
            self._criteria, self._exhausted = None, False
        elif kind == "model_call" and step.content.get("response"):
            self._replies[data["attempt"]] = step.content["response"]
        elif kind == "validate" and data.get("interim"):
            self._passed[data["attempt"]] = {"draft": "", "assessment": NO_ASSESSMENT}
        elif kind == "validate" and data["signal"] != "stopped":
            yield from self._verdicts(step)
        elif kind == "handoff":
            yield from self._answer(step)
        elif kind == "escalate":
            failed = {*data["codes"]} <= {"CRITERIA_FAILED", "OUTPUT_TRUNCATED"}
            if self._exhausted and not failed:
                yield "the last draft failed, and the refusal gives another reason"

    def criteria(self) -> Criteria | None:
        run = self._run
        try:
            self._criteria = self._criteria or Criteria(
                run.frame, run.policy.required_criteria, run.grounds["strict_validation"]
            )
        except ConfigError as error:
            self._note(f"the criteria cannot be checked here. {str(error).rstrip('.')}")
        return self._criteria

    def _verdicts(self, step: Step) -> Iterator[str]:
        run, data = self._run, step.data
        passed = all(check["passed"] for check in data["checks"])
        if data["passed"] != passed or (data["signal"] == "passed") != passed:
            yield f"validate reports {data['signal']!r}, which its verdicts do not give"
        if data["signal"] == "passed":
            self._passed[data["attempt"]] = step.content
        self._exhausted = data["signal"] == "exhausted"
        self._revised = revised_since(data["checks"])
        if run.erased:
            return
        last = data["attempt"] > run.frame.failure_policy.retry_attempts
        if not passed and last != self._exhausted:
            yield f"validate reports {data['signal']!r}, which the frame's retries do not give"
        if passed and not step.content["draft"].strip():
            yield "an empty draft passed"
        yield from self._source(step)
        if (criteria := self.criteria()) is not None:
            yield from self._checks(step, criteria)

    def _source(self, step: Step) -> Iterator[str]:
        draft, previous, self._draft = step.content["draft"], self._draft, step.content["draft"]
        reply = self._replies.get(step.data["attempt"])
        if reply is None:
            return
        if step.data["passed"] and is_cut_off(reply, sys.maxsize):
            yield "a reply that was cut off passed"
        # Any other executor may make what it likes of its model's replies.
        if self._plain_loop or isinstance(reply.native, Completion):
            text = encodable(reply.text)
            if text.startswith(draft) and any(
                find_check(n).needs_assessment for n in self._revised
            ):
                return  # its self-assessment was split off under other rules
            if draft not in (text, previous) and draft != split_assessment(text)[0]:
                yield "the draft is not what the model replied"

    def _checks(self, step: Step, criteria: Criteria) -> Iterator[str]:
        data = step.data
        recorded = defaultdict(list)
        for check in data["checks"]:
            recorded[check["check"]].append(check["passed"])
        for name in sorted(recorded.keys() ^ criteria.arguments.keys()):
            if name not in recorded:
                yield f"the criterion {name} has no verdict"
            elif name not in OWN_VERDICTS:
                yield f"there is a verdict of {name}, which is not among the criteria"
        for why in criteria.absent.values():
            self._note(f"{why}, so its verdicts are taken from the record")
        names = [n for n in criteria.arguments if n in recorded and n not in criteria.absent]
        for name, results in criteria.judge(step, names).items():
            if [result.passed for result in results] == recorded[name]:
                continue
            words = f"{name} now gives another verdict on the draft of attempt {data['attempt']}"
            if name in criteria.custom:
                self._note(f"{words}; it runs the application's code, which may have changed")
            elif name in self._revised:
                self._note(f"{words}; the check has been revised since")
            elif find_check(name).needs_calls and self._has_erased_calls():
                self._note(f"{words}; the results of a nested run's calls were erased")
            else:
                yield words

    def _has_erased_calls(self) -> bool:
        return any(log.entries and not log.entries[0][3] for log in self._run.log.family())

    def _answer(self, step: Step) -> Iterator[str]:
        passed, given = self._passed.get(step.data["attempt"]), step.content
        if passed is None:
            yield "there is an answer, and no draft passed"
        elif self._run.erased:
            return
        elif not passed["draft"] == given["answer"] == given["history"][-1]["content"]:
            yield "the answer is not the draft that passed"
        elif passed["assessment"] != given["assessment"]:
            yield "the self-assessment is not the one that passed"
        # The application's own class or check may make what it likes of the parsed value.
        elif (criteria := self.criteria()) and not (criteria.custom or criteria.absent):
            try:
                data = extract_json(given["answer"])[1] if criteria.parsers else None
            except ValueError:
                if criteria.parsers & self._revised:  # `_checks` has noted it
                    return
                raise
            if given["data"] != data:
                yield "the data is not the answer's"
