"""The stages of one attempt: invoke, validate and repair."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from .._checks.assessment import NO_ASSESSMENT, assessment_of, split_assessment
from .._checks.check import CheckContext
from .._checks.validator import CheckResult, ValidationReport, blank_out, judge
from .._codes import CODES, Reason
from .._current import current_gate
from .._errors import RunStopped
from .._executors.callable import completion_of
from .._executors.contract import Invocation
from .._executors.prompt_view import Correction, defused
from .._gate.replies import reason_for
from .._gate.sizing import json_text
from .._journal import contents, records
from .._journal.log import RunLog
from .._journal.state import EffectState
from .._journal.tool_calls import CallsOnRecord
from .._models.completion import Completion
from .._models.messages import TRUNCATED, Message, ModelRequest, ModelResponse
from .._steps import Call, Callee, OutOfTime, Steps
from .._tokens import encodable, words_in
from .earlier_verdicts import earlier_rejection
from .prepare import readmit
from .run import Run

_MOST_CHARS_CHECKED_INLINE = 100_000
_MOST_DRAFT_CHARS = 4000
_MOST_NOTE_CHARS = 1000
_MOST_DONE_CHARS = 500


def open_attempt(run: Run, effects_off: bool) -> None:
    """A watched call opens its attempt before `invoke` does."""
    run.gate.begin_attempt(run.attempt, effects_off, partial(readmit, run))


def invoke(run: Run) -> Steps[str]:
    gate, latch = run.gate, run.gate.latch
    invocation = _invocation_of(run)
    open_attempt(run, effects_off=bool(invocation.view.done))
    completion, ours = None, True
    outer = current_gate.set(gate)
    try:
        if run.history and run.attempt == 1 and run.terms.permitted:
            gate.recall_history(run.history)
        completion = yield from _execute(run, invocation)
    except OutOfTime:
        latch.out_of_time()
    except Exception as error:
        ours = latch.reason is not None or isinstance(error, RunStopped)
        latch.stop(*reason_for(error, "The executor"))
    finally:
        if current_gate.get() is gate:  # an abandoned coroutine is closed in another context
            current_gate.reset(outer)
    if gate.was_metered or not ours:
        run.attempts_made = run.attempt
    gate.end_attempt()
    if latch.reason is not None or completion is None:
        return run.record(records.Invoke(), _stop_signal(run))

    run.draft, run.assessment = encodable(completion.text), NO_ASSESSMENT
    run.interim = completion.interim
    if run.interim:
        run.draft = ""
    elif completion.assessment is not None:
        run.assessment = assessment_of(completion.assessment)
    elif invocation.wants_assessment:
        run.draft, run.assessment = split_assessment(run.draft)
    if completion.finish_reason and completion.finish_reason.lower() in TRUNCATED:
        gate.mark_truncated()
    if run.attempt == 1:
        run.conversation = [*run.history, {"role": "user", "content": run.prompt}]
    return run.record(records.Invoke(), "answered")


def _invocation_of(run: Run) -> Invocation:
    assert run.view is not None
    terms = run.terms
    return Invocation(
        run.prompt,
        terms.max_tokens,
        terms.temperature,
        run.attempt,
        run.wants_assessment,
        terms.profile,
        run.frame,
        run.view,
        _turns_of(run),
        run.log.heading.run_id,
        run.gate,
        run.scratch,
    )


def _turns_of(run: Run) -> Sequence[Message]:
    """The history, less the effects that it carries for the gate alone."""
    return [
        {k: v for k, v in turn.items() if k != "aif_effects"} if "aif_effects" in turn else turn
        for turn in run.history
    ]


def _execute(run: Run, invocation: Invocation) -> Steps[Completion]:
    executor = run.deployment.executor
    if executor.single_call:
        return _execute_as_one_call(run, invocation)
    if executor.steps is not None and run.gate.latch.remaining() is None:
        return executor.steps(invocation)
    return _execute_gated(run, invocation)


def _execute_as_one_call(run: Run, invocation: Invocation) -> Steps[Completion]:
    callee = run.deployment.executor.callee
    response = yield from run.gate.model_steps(
        _as_one_request(run, invocation),
        lambda settings: Call(callee, (invocation,), timeout=settings.timeout),
        _as_one_response,
    )
    return response.native  # type: ignore[no-any-return]


def _execute_gated(run: Run, invocation: Invocation) -> Steps[Completion]:
    executor, gate = run.deployment.executor, run.gate
    gate.require_room()
    if not executor.calls_models:  # so there is nothing to book
        gate.mark_metered()
    answer = yield Call(executor.callee, (invocation,), timeout=gate.latch.remaining())
    completion = completion_of(answer)
    if not gate.was_metered and gate.stopped is None:
        gate.book_unseen(_as_one_request(run, invocation), _as_one_response(completion))
    return completion


def _as_one_request(run: Run, invocation: Invocation) -> ModelRequest:
    messages = [*invocation.history, {"role": "user", "content": invocation.full_prompt}]
    return ModelRequest(run.deployment.executor.as_one_call, messages)


def _as_one_response(result: Any) -> ModelResponse:
    answer = completion_of(result)
    return ModelResponse(
        answer.text,
        input_tokens=answer.input_tokens,
        output_tokens=answer.output_tokens,
        cached_tokens=answer.cached_tokens,
        finish_reason=answer.finish_reason,
        model=answer.model,
        sent=answer.sent,
        native=answer,
    )


def _stop_signal(run: Run) -> str:
    """An effect that nobody can vouch for outranks any refusal: the run must wait for a person."""
    run.gate.close()
    reason = run.gate.latch.reason
    assert reason is not None
    waiting = CODES[reason.code].refused_at is None or run.gate.has_unknown_effect()
    return "pending" if waiting else "stopped"


def validate(run: Run) -> str | Steps[str]:
    calls = CallsOnRecord(run.log, run.attempt)
    ctx = CheckContext(run.draft, run.assessment, run.artifacts, None, calls)
    if run.interim and not run.gate.truncated:
        return run.record(records.Validate(passed=True, checks=[], interim=True), "passed")
    if run.recorded and (verdicts := earlier_rejection(run)):
        return _conclude(run, ctx, verdicts)
    if run.gate.latch.remaining() is not None and (
        run.log.size > _MOST_CHARS_CHECKED_INLINE or not all(c.check.pure for c in run.criteria)
    ):
        return _validate_in_time(run, ctx)
    return _conclude(run, ctx, _judge_all(run, ctx))


def _judge_all(run: Run, ctx: CheckContext) -> list[CheckResult]:
    return [judge(criterion, ctx) for criterion in run.criteria]


def _validate_in_time(run: Run, ctx: CheckContext) -> Steps[str]:
    """A custom check may block and a long text takes a while, and the deadline must hold."""
    latch = run.gate.latch
    try:
        results = yield Call(Callee(_judge_all, None), (run, ctx), timeout=latch.remaining())
    except OutOfTime:
        latch.out_of_time()
        unjudged = contents.Draft(draft=run.draft)
        return run.record(records.Validate(passed=False, checks=[], content=unjudged), "stopped")
    return _conclude(run, ctx, results)


def _conclude(run: Run, ctx: CheckContext, results: list[CheckResult]) -> str:
    truncated = run.gate.truncated
    if truncated:
        results.insert(0, _cut_off(run))
    elif not run.draft or run.draft.isspace():
        note = "the answer is empty. Write the answer itself."
        results.insert(0, CheckResult("not_empty", False, "the answer is empty", note, note))
    run.report, run.data = ValidationReport(results), ctx.data
    failures = run.report.failures
    signal = "retries left" if failures else "passed"
    if failures and run.terms.observed:
        signal = "passed"
        for failure, reason in zip(failures, _reasons(run, failures), strict=True):
            run.gate.latch.forbid(reason, rule_ids=[failure.check])
    elif failures and run.attempt > run.frame.failure_policy.retry_attempts:
        signal, run.reasons = "exhausted", _reasons(run, failures)
    checks: list[Any] = [result.metadata for result in results]
    draft = contents.Draft(draft=run.draft, assessment=run.assessment, report=run.report)
    return run.record(records.Validate(passed=not failures, checks=checks, content=draft), signal)


def _reasons(run: Run, failures: Sequence[CheckResult]) -> list[Reason]:
    cut_off = failures[0] if run.gate.truncated else None
    return [
        Reason(
            "OUTPUT_TRUNCATED" if failure is cut_off else "CRITERIA_FAILED",
            f"Attempt {run.attempt} failed {failure.check}: {failure.finding}.",
        )
        for failure in failures
    ]


def _cut_off(run: Run) -> CheckResult:
    cap = run.terms.max_tokens
    finding = f"the reply was cut off at {cap} tokens; raise limits(tokens=), or ask for less"
    note = f"the reply was cut off. Say it all in {words_in(cap // 2)} words or fewer."
    return CheckResult("not_truncated", False, finding, note, note)


def repair(run: Run) -> str:
    """The next prompt gets this draft and these corrections, and nothing from earlier ones."""
    assert run.view is not None
    assert run.report is not None
    failures = run.report.failures
    draft = blank_out(run.draft, [span for f in failures for span in f.spans], "[removed]")
    run.view = replace(
        run.view,
        attempt=run.attempt + 1,
        draft=_shortened(draft, _MOST_DRAFT_CHARS),
        corrections=[
            Correction(f.check, _shortened(f.correction, _MOST_NOTE_CHARS)) for f in failures
        ],
        done=list(_effects_done(run.log, run.attempt)),
    )
    signal = run.record(records.Repair(checks=[f.check for f in failures]), "corrected")
    run.attempt += 1
    return signal


def _shortened(text: str, most: int) -> str:
    return defused(text if len(text) <= most else text[:most] + " [...]")


def _effects_done(log: RunLog, up_to_attempt: float) -> Iterator[str]:
    """A resumed run's record goes further than its replay has come, hence the attempt."""
    for item in list(log.state.activity):
        if isinstance(item, records.NestedRun) and item.attempt <= up_to_attempt:
            yield from _effects_done(log.children[item.nested_run_id], float("inf"))
        elif isinstance(item, EffectState) and item.record.attempt <= up_to_attempt:
            call = item.record.content
            if call is not None and item.status in ("done", "failed"):
                line = f"{item.record.tool} {json_text(call.args)} gave {call.text}"
                yield _shortened(line, _MOST_DONE_CHARS)
