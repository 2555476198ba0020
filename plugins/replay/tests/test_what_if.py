"""What the generated runs don't reach: clocks, erasure, arguments, and the stream itself."""

import gc
import tracemalloc
from itertools import islice, repeat

import pytest

import agentintentframe as aif


def test_a_lower_threshold_names_the_step_and_counts_each_new_question(shop):
    calls = [shop.refund(20, "A"), shop.refund(60, "B"), shop.refund(70, "C"), shop.refund(500)]
    outcome = shop.run(calls, "Done.", approver=bool)
    told = shop.what_if(outcome, shop.policy(shop.rule("args.amount", ">", 50)))
    assert told.to_dict() == {
        "run_id": outcome.run_id,
        "verdict": "changed",
        "step": 10,
        "reason": "The call to refund was allowed, and would need approval (args.amount).",
        "added_approvals": 2,
    }
    assert shop.kind_at(told) == "tool_decided"


def test_no_question_is_counted_in_work_that_would_not_happen(shop):
    ticket = shop.ticket().criterion("must_include_phrases", phrases=["sorry"])
    outcome = shop.run("Done.", shop.refund(60), "Sorry.", ticket=ticket)
    rule = shop.rule("args.amount", ">", 50)
    assert shop.what_if(outcome, shop.policy(rule)).added_approvals == 1
    assert shop.what_if(outcome, shop.policy(rule), criteria=[]).added_approvals == 0
    for members in ({"max_model_calls": 1}, {"max_cost_usd": 0}, {"banned_tools": ["delegate"]}):
        assert shop.what_if(outcome, shop.policy(rule, **members)).added_approvals == 0


@pytest.mark.parametrize("op", ["==", "missing"])
def test_a_fact_that_was_never_recorded_cannot_be_judged(shop, op):
    told = shop.what_if(
        shop.run(shop.refund(5), "Done."), shop.policy(shop.rule("facts.vip", op, True))
    )
    assert (told.verdict, shop.kind_at(told)) == ("cannot tell", "tool_decided")
    assert "facts.vip" in told.reason


def test_an_unrecorded_fact_is_no_doubt_where_another_rule_denies(shop):
    rules = shop.rule("facts.vip", "==", True), shop.rule("facts.refunded", "==", False, "deny")
    assert shop.what_if(shop.run(shop.refund(5), "Done."), shop.policy(*rules)).verdict == "changed"


def test_an_erased_run_cannot_be_judged(shop):
    outcome = shop.run("Done.")
    shop.journal.erase(outcome.run_id)
    told = shop.what_if(outcome, shop.policy())
    assert (told.verdict, told.reason) == ("cannot tell", "The run's content was erased.")


@pytest.mark.parametrize("criterion", [{"min_confidence": 0.5}, "a_check_from_elsewhere"])
def test_a_criterion_that_lacks_its_input_or_its_check_cannot_be_judged(shop, criterion):
    told = shop.what_if(shop.run("Done."), criteria=[criterion])
    assert (told.verdict, shop.kind_at(told)) == ("cannot tell", "validate")


def test_criteria_are_the_frames_own_and_required_ones_reach_nested_runs_too(shop):
    outcome = shop.run(aif.ToolCall("delegate"), "Done.", inner=["Helped."])
    criteria = [{"must_include_phrases": ["done"]}]
    assert shop.what_if(outcome, criteria=criteria).verdict == "same"
    told = shop.what_if(outcome, shop.policy(required_criteria=criteria))
    assert (told.verdict, shop.kind_at(told)) == ("changed", "nested_run")


def test_a_higher_cap_changes_a_reply_that_was_cut_off_in_a_vendors_own_words(shop):
    outcome = shop.run(aif.ModelResponse("It was", finish_reason="MAX_TOKENS"))
    told = shop.what_if(outcome, shop.policy(max_tokens_ceiling=8000))
    assert (told.verdict, shop.kind_at(told)) == ("changed", "model_call")


def test_a_deadline_counts_the_work_and_not_the_wait_for_a_person(shop, skip_ahead):
    runtime = shop.runtime(shop.refund(500), "Done.")
    pending = runtime.execute(shop.ticket().build())
    skip_ahead(5000)
    runtime.approve(pending.approvals[0].id, by="dana")
    shop.on_refund = lambda: skip_ahead(500)
    outcome = runtime.resume(pending.run_id)
    assert shop.what_if(outcome, shop.policy(max_deadline_seconds=1000)).verdict == "same"
    told = shop.what_if(outcome, shop.policy(max_deadline_seconds=400))
    assert (told.verdict, shop.kind_at(told)) == ("changed", "effect_settled")
    assert shop.what_if(outcome, shop.policy(approval_ttl_seconds=6000)).verdict == "same"
    told = shop.what_if(outcome, shop.policy(approval_ttl_seconds=4000))
    assert (told.verdict, shop.kind_at(told)) == ("changed", "approval_answered")


def test_a_call_that_another_runs_unknown_effect_blocked_would_be_open_as_a_read(shop):
    shop.on_refund = lambda: 1 / 0
    shop.run(shop.refund(5), "Done.")
    blocked = shop.run(shop.refund(5), "Done.")
    assert blocked.decisions[0].rule_ids == ["gate:unknown-effect"]
    policy = shop.policy(tools={"refund": {"action": "allow", "read_only": True}})
    assert shop.what_if(blocked, policy).verdict == "cannot tell"


def test_by_default_every_outermost_run_is_judged_newest_first(shop):
    outcomes = [shop.run(aif.ToolCall("delegate"), "Done."), shop.run(shop.refund(500))]
    told = list(aif.what_if(shop.journal, policy=shop.policy()))
    assert [t.run_id for t in told] == [outcome.run_id for outcome in reversed(outcomes)]
    assert "has not ended" in told[0].reason


def test_a_run_that_cannot_be_read_does_not_stop_the_stream(shop):
    broken, whole = shop.run("Done.").run_id, shop.run("Done.").run_id
    shop.journal.require(broken).add("nested_run", {"nested_run_id": "absent", "attempt": 1})
    told = aif.what_if(shop.journal, runs=["absent", broken, whole])
    assert [t.verdict for t in told] == ["cannot tell", "cannot tell", "same"]


def test_an_endless_stream_keeps_nothing_of_the_runs_that_it_has_judged(shop):
    outcome = shop.run(shop.refund(5), "Done.")
    stream = aif.what_if(shop.journal, policy=shop.policy(), runs=repeat(outcome.run_id))

    def held_after(count):
        assert sum(told.verdict == "same" for told in islice(stream, count)) == count
        return tracemalloc.get_traced_memory()[0]

    gc.disable()  # a large run must go at once, not at the next collection
    tracemalloc.start()
    try:
        before = held_after(100)
        assert held_after(300) - before < 30_000  # less than even the verdicts would take
    finally:
        tracemalloc.stop()
        gc.enable()


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"policy": "policy.yaml"}, "OrgPolicy.load"),
        ({"runs": "an-id"}, "list of ids"),
        ({"runs": [7]}, "run_id"),
        ({"criteria": {"max_tokens": 5}}, "takes a list"),
        ({"criteria": [{"max_tokens": "many"}]}, "max_tokens"),
    ],
)
def test_misuse_raises(shop, arguments, words):
    with pytest.raises(aif.ConfigError, match=words):
        list(aif.what_if(shop.journal, **arguments))
