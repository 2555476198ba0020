"""Whatever the runtime records replays to the outcome that it gave."""

import asyncio
import threading

import pydantic
import pytest

import agentintentframe as aif
from agentintentframe.auditing import judge_again
from agentintentframe.storage import recover

DELEGATE = aif.ToolCall("delegate")


class Verdict(pydantic.BaseModel):
    amount: int


def replayed(shop, outcome, *codes):
    """The report, having checked it and that the run's own policy changes nothing."""
    paid = list(shop.paid)
    report = aif.replay(shop.journal, outcome.run_id)
    assert (report.problems, report.outcome, outcome.codes) == ([], outcome, list(codes))
    assert (told := shop.what_if(outcome)).verdict == "same", told
    assert shop.paid == paid
    return report


def failure(code, **options):
    return aif.ExecutorError("No.", code=code, retry_after=0, **options)


def cut_off():
    return aif.ModelResponse("It was", finish_reason="MAX_TOKENS")


ENDINGS = {
    "fulfilled": (["Done."], lambda t: t, None),
    "repaired": (["Too long by far. " * 9, "Done."], lambda t: t.max_tokens(9), None),
    "retried": ([failure("PROVIDER_TIMEOUT", transient=True), "Done."], lambda t: t, None),
    "rated": (
        ["Done.", 'Here it is:\n{"confidence": 0.9, "assumptions": ["x"]}'],
        lambda t: t.criterion("min_confidence", threshold=0.5),
        None,
    ),
    "json": (['```json\n{"a": [1.5]}\n```'], lambda t: t.output("json"), None),
    "pydantic": (["{}", '{"amount": 3}'], lambda t: t.output("json", schema=Verdict), None),
    "empty": ([" "], lambda t: t, "CRITERIA_FAILED"),
    "failed": (["Too long by far. " * 9], lambda t: t.max_tokens(9), "CRITERIA_FAILED"),
    "cut off": ([cut_off()], lambda t: t, "OUTPUT_TRUNCATED"),
    "greedy": (["Done."], lambda t: t.limits(tokens=9000), "TOKENS_OVER_CEILING"),
    "broke": (["Done."], lambda t: t.limits(cost_usd=1e-9), "BUDGET_EXHAUSTED"),
    "chatty": ([aif.ToolCall("nope")], lambda t: t.limits(model_calls=2), "MODEL_CALLS_EXHAUSTED"),
    "no key": ([failure("PROVIDER_AUTH", billed=False)], lambda t: t, "PROVIDER_AUTH"),
    "raised": ([ValueError("x")], lambda t: t, "EXECUTOR_ERROR"),
    "declined": ([aif.ModelResponse("No", finish_reason="refusal")], lambda t: t, "MODEL_REFUSED"),
}


@pytest.mark.parametrize(("replies", "amend", "code"), ENDINGS.values(), ids=ENDINGS)
def test_each_ending_replays(shop, replies, amend, code):
    outcome = shop.run(*replies, ticket=amend(shop.ticket()))
    assert replayed(shop, outcome, *filter(None, [code])).notes == []


def test_refusals_before_any_prompt_replay(shop):
    replayed(shop, shop.run("Done.", policy=aif.OrgPolicy()), "TOOL_ESCALATION")
    missing = {"capability": "desk", "objective": "Read.", "artifacts": {"note": "gone"}}
    runtime = shop.runtime("Done.")
    replayed(shop, runtime.execute(aif.RequestFrame.from_dict(missing)), "ARTIFACT_NOT_FOUND")
    runtime.execute(shop.ticket().build(), run_id="once")
    conflict = runtime.execute(shop.ticket(tools=()).build(), run_id="once")
    replayed(shop, conflict, "RUN_ID_CONFLICT")


def test_a_run_past_its_deadline_replays_and_more_time_would_change_it(shop):
    over = threading.Event()
    executor = aif.CallableExecutor(lambda prompt: over.wait(30) and "Late.")
    policy = shop.policy(max_deadline_seconds=0.05)
    outcome = shop.run(executor=executor, policy=policy, ticket=shop.ticket(tools=()))
    over.set()
    replayed(shop, outcome, "DEADLINE_EXCEEDED")
    assert shop.what_if(outcome, shop.policy()).reason == "The run would have had more time."


def test_a_callables_run_replays_without_calling_it(shop):
    prompts = []
    executor = aif.CallableExecutor(lambda prompt: prompts.append(prompt) or "Done.")
    runtime = shop.runtime(executor=executor)
    replayed(shop, asyncio.run(runtime.aexecute(shop.ticket(tools=()).build())))
    assert len(prompts) == 1


def test_every_kind_of_denial_replays(shop):
    calls = [shop.refund(5), shop.refund(5), shop.refund("5"), shop.refund(900), aif.ToolCall("x")]
    policy = shop.policy(shop.rule("run.sum.refund.amount", ">", 100, "deny"))
    outcome = shop.run(calls, "Done.", policy=policy)
    assert [d.action for d in replayed(shop, outcome).outcome.decisions].count("deny") == 4


@pytest.mark.parametrize("answer", [True, False])
def test_an_inline_answer_replays(shop, answer):
    replayed(shop, shop.run(shop.refund(500), "Done.", approver=lambda approval: answer))
    assert len(shop.paid) == answer


@pytest.mark.parametrize("answer", ["approve", "reject", "expire"])
@pytest.mark.parametrize("subject", ["call", "nested call", "frame"])
def test_a_run_replays_while_it_waits_and_after_each_answer(shop, skip_ahead, answer, subject):
    replies = {"call": [shop.refund(500)], "nested call": [DELEGATE], "frame": []}[subject]
    policy = shop.policy(review_required_at=["Secret"])
    runtime = shop.runtime(*replies, "Done.", policy=policy, inner=[shop.refund(500), "Helped."])
    label = "Secret" if subject == "frame" else "Public"
    pending = runtime.execute(shop.ticket().classification(label).build())
    notes = replayed(shop, pending, "APPROVAL_REQUIRED").notes
    assert notes == ["The run has not ended: it is pending."]
    if answer == "expire":
        skip_ahead(2 * 24 * 3600)
    else:
        getattr(runtime, answer)(pending.approvals[0].id, by="dana")
    codes = {("frame", "reject"): ["REVIEW_REJECTED"], ("frame", "expire"): ["REVIEW_EXPIRED"]}
    replayed(shop, runtime.resume(pending.run_id), *codes.get((subject, answer), ()))
    for run in shop.journal.runs():
        assert aif.replay(shop.journal, run.run_id).ok


@pytest.mark.parametrize("happened", [True, False])
def test_an_unknown_effect_replays_before_and_after_it_is_resolved(shop, happened):
    runtime = shop.runtime(shop.refund(5), "Done.")
    shop.on_refund = lambda: 1 / 0
    pending = runtime.execute(shop.ticket().build())
    replayed(shop, pending, "EFFECT_UNKNOWN")
    shop.on_refund = lambda: None
    runtime.resolve(pending.effects[0].id, happened=happened, by="dana")
    replayed(shop, runtime.resume(pending.run_id))


def test_a_run_resumed_under_another_policy_is_held_to_each_in_turn(shop):
    runtime = shop.runtime(shop.refund(500), "Done.")
    pending = runtime.execute(shop.ticket().build())
    runtime.approve(pending.approvals[0].id, by="dana")
    stricter = shop.policy(shop.rule("args.amount", ">", 100, "deny"))
    outcome = runtime.replace(policy=stricter).resume(pending.run_id)
    assert replayed(shop, outcome).outcome.decisions[0].action == "deny"


def test_a_run_that_crashed_at_any_event_replays_and_so_does_its_resumption(shop):
    def recorded(run_id):
        runtime = shop.runtime(shop.refund(500, run_id), "No. " * 30, "Done.", approver=bool)
        runtime.execute(shop.ticket().max_tokens(9).build(), run_id=run_id)
        return runtime, shop.journal.require(run_id)

    notes = set()
    for length in range(1, len(recorded("whole")[1].entries)):
        runtime, log = recorded(run_id := f"cut-{length}")
        del log.entries[length:]
        recover(log)
        report = aif.replay(shop.journal, run_id)
        assert (report.problems, report.outcome) == ([], None)
        notes.update(report.notes)
        outcome = runtime.resume(run_id)
        replayed(shop, outcome, *outcome.codes)
    assert any("lost in a crash" in note for note in notes)


def test_an_erased_run_is_checked_as_far_as_its_events_go(shop):
    outcome = shop.run(shop.refund(500), DELEGATE, "Done.", approver=bool)
    shop.journal.erase(outcome.run_id)
    report = aif.replay(shop.journal, outcome.run_id)
    assert (report.problems, report.outcome) == ([], None)
    assert "erased" in report.notes[0]
    shop.journal.require(outcome.run_id).state.booked_calls[0].cost_picos += 1
    assert not aif.replay(shop.journal, outcome.run_id).ok


def test_erasing_a_nested_run_casts_no_blame_on_a_decision_that_counted_its_calls(shop):
    policy = shop.policy(shop.rule("run.sum.refund.amount", ">", 100, "deny"))
    inner = [shop.refund(80), "Helped."]
    outcome = shop.run(DELEGATE, shop.refund(80, "B"), "Done.", policy=policy, inner=inner)
    assert [d.action for d in outcome.decisions] == ["allow", "allow", "deny"]
    shop.journal.erase(next(run.run_id for run in shop.journal.runs() if run.parent))
    assert aif.replay(shop.journal, outcome.run_id).problems == []


def test_what_a_caller_does_to_a_report_does_not_reach_the_record(shop):
    outcome = shop.run(shop.refund(5), '{"a": [1]}', ticket=shop.ticket().output("json"))
    first = aif.replay(shop.journal, outcome.run_id)
    before = first.to_dict()
    first.outcome.data["a"].clear()
    first.outcome.history.clear()
    first.outcome.decisions[0].args.clear()
    assert aif.replay(shop.journal, outcome.run_id).to_dict() == before


def test_misuse_raises(shop):
    outcome = shop.run("Done.")
    with pytest.raises(aif.RunStateError, match="no run 'absent'"):
        aif.replay(shop.journal, "absent")
    with pytest.raises(aif.ConfigError, match=r"\.run_id"):
        aif.replay(shop.journal, outcome)
    with pytest.raises(aif.ConfigError, match=r"runtime\.journal"):
        aif.replay("runs.db", outcome.run_id)


def test_judging_a_step_that_holds_no_draft_says_so(shop):
    log = shop.journal.require(shop.run("Done.").run_id)
    with pytest.raises(ValueError, match=r"Step 0 .* holds no draft"):
        judge_again([], log, 0)
