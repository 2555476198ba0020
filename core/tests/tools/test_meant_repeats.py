"""A repeat that may be meant is asked about, and a failed call holds back only itself."""

import pytest

import agentintentframe as aif


def with_entry(desk, **entry):
    table = {name: {"action": "allow"} for name in ("lookup", "email")}
    return desk.policy(tools=table | {"refund": {"action": "allow", **entry}})


def test_a_repeat_after_another_effect_waits_and_runs_once_approved(desk):
    runtime = desk.runtime(desk.refund(), desk.call("email"), desk.refund(), desk.refund(), "Done.")
    pending = desk.execute(runtime)
    [question] = pending.approvals
    assert (question.rule_ids, len(desk.paid)) == (["gate:repeat"], 1)
    assert all(word in question.reasons[0] for word in ("repeatable", "key"))
    outcome = desk.approve_and_resume(runtime, pending)
    assert desk.verdicts(outcome)[2:] == ["allow gate:repeat", "deny gate:repeat"]
    assert (len(desk.paid), aif.replay(runtime.journal, outcome.run_id).problems) == (2, [])
    assert [found.verdict for found in aif.what_if(runtime.journal, policy=runtime.policy)] == [
        "same"
    ]


def test_a_read_between_two_identical_calls_does_not_make_the_second_meant(desk):
    outcome = desk.execute(desk.runtime(desk.refund(), desk.call("lookup"), desk.refund(), "Done."))
    assert (outcome.fulfilled, len(desk.paid)) == (True, 1)


def test_a_deny_rule_beats_the_question_about_a_repeat(desk):
    script = desk.refund(), desk.call("email"), desk.refund(), "Done."
    outcome = desk.execute(desk.runtime(*script, rules=desk.RULES))
    assert desk.verdicts(outcome)[2] == "deny duplicate"


@pytest.mark.parametrize(
    ("entry", "own", "last"),
    [
        ({"key": ["order_id"]}, {}, ["deny gate:repeat", "deny gate:key"]),
        ({"key": "order_id"}, {}, ["deny gate:repeat", "deny gate:key"]),
        ({"repeatable": True}, {}, ["allow", "allow"]),
        ({"repeatable": False}, {"repeatable": True}, ["ask gate:repeat"]),
    ],
)
def test_the_policy_can_give_a_key_or_allow_repeats(desk, entry, own, last):
    script = desk.refund(), desk.call("email"), desk.refund(), desk.refund(5), "Done."
    runtime = desk.runtime(
        *script, policy=with_entry(desk, **entry), refund=desk.refund_tool(**own)
    )
    assert desk.verdicts(desk.execute(runtime))[2:] == last


def test_what_if_cannot_tell_what_another_key_would_do_to_a_second_call(one_desk):
    desk = one_desk
    runtime = desk.runtime(desk.refund(), desk.refund(5), "Done.", policy=with_entry(desk))
    desk.execute(runtime)
    [found] = aif.what_if(runtime.journal, policy=with_entry(desk, key=["order_id"]))
    assert found.verdict == "cannot tell"


def test_an_entry_with_neither_option_is_stored_as_it_always_was(one_desk):
    assert list(with_entry(one_desk).model_dump()["tools"]["refund"]) == [
        "action",
        "read_only",
        "rules",
    ]


@pytest.mark.parametrize(
    ("key", "amount", "verdict"),
    [
        (None, 68, "ask gate:repeat"),
        (["order_id"], 68, "deny gate:repeat"),
        (["order_id"], 5, "deny gate:key"),
        (None, 33, "deny cap"),
        (None, 32, "allow"),
    ],
)
def test_repeats_keys_and_totals_cover_earlier_turns(desk, key, amount, verdict):
    when = {"field": "run.sum.refund.amount", "op": ">", "value": 100}
    rules = [{"id": "cap", "when": when, "action": "deny"}] if amount != 68 else []
    options = {"rules": rules, "refund": desk.refund_tool(key=key)}
    first = desk.execute(desk.runtime(desk.refund(), desk.refund(), "Done.", **options))
    chat = desk.execute(desk.runtime("Hello.", **options), history=first.history)
    runtime = desk.runtime(desk.refund(amount), "Done.", **options)
    outcome = desk.execute(runtime, history=chat.history)
    assert (desk.verdicts(outcome), len(desk.paid)) == ([verdict], 1 + (verdict == "allow"))
    assert aif.replay(runtime.journal, outcome.run_id).problems == []


def test_a_failed_call_is_listed_and_only_its_repeat_waits(desk):
    def pay(order_id, amount):
        desk.paid.append((order_id, amount))
        if len(desk.paid) == 1:
            raise aif.ToolFailed("The bank broke off.")

    script = desk.refund(), desk.refund(order_id="B2"), desk.refund(), "Done."
    runtime = desk.runtime(*script, refund=desk.refund_tool(pay))
    pending = desk.execute(runtime)
    assert runtime.executor.model.told[0] == "The bank broke off."
    assert (desk.statuses(pending), pending.approvals[0].rule_ids) == (
        ["failed", "done"],
        ["gate:failed"],
    )
    assert desk.approve_and_resume(runtime, pending).fulfilled
    later = runtime.replace(executor=aif.AgentExecutor(desk.Model([desk.refund(), "Done."])))
    assert (desk.verdicts(desk.execute(later)), len(desk.paid)) == (["allow"], 4)


@pytest.mark.parametrize("key", [None, ["order_id"]])
@pytest.mark.parametrize("other", [{"identity": aif.Identity("south")}, {"context": {"n": 2}}])
def test_an_unknown_effect_blocks_other_callers_only_by_its_key(desk, key, other):
    def pay(order_id, amount):
        desk.paid.append(order_id)
        raise TimeoutError

    runtime = desk.runtime(desk.refund(), "Done.", refund=desk.refund_tool(pay, key=key))
    desk.execute(runtime)
    assert desk.verdicts(desk.execute(runtime)) == ["deny gate:unknown-effect"]
    desk.execute(runtime, **other)
    assert len(desk.paid) == (1 if key else 2)


def test_the_next_turn_knows_what_a_nested_run_did_and_the_model_is_not_shown_it(one_desk):
    desk, amounts = one_desk, iter([68, 5])
    keyed = desk.refund_tool(key=["order_id"])
    inner = desk.runtime(lambda: desk.refund(next(amounts)), "Done.", refund=keyed)
    delegate = desk.lookup_tool(
        lambda order_id: inner.execute(desk.ticket().build()).answer, "delegate"
    )
    model = desk.Model([desk.call("delegate"), "Done."])
    outer = inner.replace(executor=aif.AgentExecutor(model), tools=[delegate])
    ticket = desk.ticket(tools=["delegate", "refund"])
    outcome = desk.execute(outer, ticket, history=desk.execute(outer, ticket).history)
    assert (desk.verdicts(outcome)[1], desk.paid) == ("deny gate:key", [("A1", 68)])
    assert "receipt" not in str(model.requests)


def test_a_failed_effect_counts_in_the_next_turns_totals(desk):
    def fail(order_id, amount):
        raise aif.ToolFailed("The bank broke off.")

    when = {"field": "run.sum.refund.amount", "op": ">", "value": 100}
    options = {
        "rules": [{"id": "cap", "when": when, "action": "deny"}],
        "refund": desk.refund_tool(fail),
    }
    first = desk.execute(desk.runtime(desk.refund(80), "Done.", **options))
    later = desk.runtime(desk.refund(80, "B2"), "Done.", **options)
    assert desk.verdicts(desk.execute(later, history=first.history)) == ["deny cap"]
