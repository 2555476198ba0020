"""Check that one run's answer is a reply that passed, and that each verdict is its check's."""

import sys
from collections import defaultdict
from collections.abc import Callable, Iterator

from agentintentframe import (
    Completion,
    ConfigError,
    ModelResponse,
    SelfAssessment,
    extract_json,
    records,
    split_assessment,
)
from agentintentframe.auditing import encodable, find_check, is_cut_off, revised_since
from agentintentframe.records import contents

from ._criteria import OWN_VERDICTS, Criteria
from ._timeline import RecordedRun, Step

_UNRATED = SelfAssessment(0.0, (), reported=False)


class DraftAudit:
    def __init__(self, run: RecordedRun, note: Callable[[str], None]) -> None:
        self._run = run
        self._note = note
        self._plain_loop = run.log.start.executor == "AgentExecutor"
        self._criteria: Criteria | None = None
        self._replies: dict[int, ModelResponse] = {}  # the last of each attempt
        self._passed: dict[int, contents.Draft | None] = {}  # by attempt
        self._draft: str | None = None
        self._exhausted = False
        self._revised: set[str] = set()  # the checks that gave the last verdicts under other rules

    def problems(self, step: Step) -> Iterator[str]:
        match record := step.record:
            case records.RunResumed():  # perhaps under another policy
                self._criteria, self._exhausted = None, False
            case records.ModelCall(content=contents.Exchange(response=ModelResponse() as reply)):
                self._replies[record.attempt] = reply
            case records.Validate(interim=True):
                self._passed[record.attempt] = contents.Draft(draft="", assessment=_UNRATED)
            case records.Validate() if record.signal != "stopped":
                yield from self._verdicts(step, record)
            case records.Handoff():
                yield from self._answer(record)
            case records.Escalate() if self._exhausted:
                if not {*record.codes} <= {"CRITERIA_FAILED", "OUTPUT_TRUNCATED"}:
                    yield "the last draft failed, and the refusal gives another reason"

    def criteria(self) -> Criteria | None:
        run = self._run
        try:
            self._criteria = self._criteria or Criteria(
                run.frame, run.policy.required_criteria, run.admission.strict_validation
            )
        except ConfigError as error:
            self._note(f"the criteria cannot be checked here. {str(error).rstrip('.')}")
        return self._criteria

    def _verdicts(self, step: Step, record: records.Validate) -> Iterator[str]:
        run = self._run
        passed = all(check["passed"] for check in record.checks)
        if record.passed != passed or (record.signal == "passed") != passed:
            yield f"validate reports {record.signal!r}, which its verdicts do not give"
        if record.signal == "passed":
            self._passed[record.attempt] = record.content
        self._exhausted = record.signal == "exhausted"
        self._revised = revised_since(record.checks)
        if record.content is None:
            assert run.erased
            return
        last = record.attempt > run.frame.failure_policy.retry_attempts
        if not passed and last != self._exhausted:
            yield f"validate reports {record.signal!r}, which the frame's retries do not give"
        if passed and not record.content.draft.strip():
            yield "an empty draft passed"
        yield from self._source(record, record.content.draft)
        if (criteria := self.criteria()) is not None:
            yield from self._checks(step, record, criteria)

    def _source(self, record: records.Validate, draft: str) -> Iterator[str]:
        # Format 1 could keep the draft before, if a repair's reply was taken for a remark.
        previous, self._draft = self._draft if self._run.log.start.format == 1 else None, draft
        reply = self._replies.get(record.attempt)
        if reply is None:
            return
        if record.passed and is_cut_off(reply, sys.maxsize):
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

    def _checks(self, step: Step, record: records.Validate, criteria: Criteria) -> Iterator[str]:
        recorded = defaultdict(list)
        for check in record.checks:
            recorded[check["check"]].append(check["passed"])
        for name in sorted(recorded.keys() ^ criteria.arguments.keys()):
            if name not in recorded:
                yield f"the criterion {name} has no verdict"
            elif name not in OWN_VERDICTS:
                yield f"there is a verdict of {name}, which is not among the criteria"
        for why in criteria.absent.values():
            self._note(f"{why}, so its verdicts are taken from the record")
        names = [n for n in criteria.arguments if n in recorded and n not in criteria.absent]
        for name, report in criteria.judge(step, names).items():
            if [result.passed for result in report.results] == recorded[name]:
                continue
            words = f"{name} now gives another verdict on the draft of attempt {record.attempt}"
            if name in criteria.custom:
                self._note(f"{words}; it runs the application's code, which may have changed")
            elif name in self._revised:
                self._note(f"{words}; the check has been revised since")
            elif find_check(name).needs_calls and self._has_erased_calls():
                self._note(f"{words}; the results of a nested run's calls were erased")
            else:
                yield words

    def _has_erased_calls(self) -> bool:
        return any(log.state.is_erased for log in self._run.log.family())

    def _answer(self, record: records.Handoff) -> Iterator[str]:
        passed, given = self._passed.get(record.attempt), record.content
        if record.attempt not in self._passed:
            yield "there is an answer, and no draft passed"
        elif self._run.erased:
            return
        elif passed is None or given is None:
            yield "the answer, or the draft that passed, is missing"
        elif not passed.draft == given.answer == given.history[-1]["content"]:
            yield "the answer is not the draft that passed"
        elif passed.assessment != given.assessment:
            yield "the self-assessment is not the one that passed"
        # The application's own class or check may make what it likes of the parsed value.
        elif (criteria := self.criteria()) and not (criteria.custom or criteria.absent):
            try:
                data = extract_json(given.answer)[1] if criteria.parsers else None
            except ValueError:
                if criteria.parsers & self._revised:  # `_checks` has noted it
                    return
                raise
            if given.data != data:
                yield "the data is not the answer's"
