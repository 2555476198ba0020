"""Every event has a type, and a run's state depends on its records alone."""

import json
from pathlib import Path

import pytest

import agentintentframe as aif
from agentintentframe import records
from agentintentframe.storage import (
    RunLog,
    decode_content,
    encode_content,
    entry_of,
    outcome_of,
    record_of,
    to_text,
)

SCRIPTS = {
    "approved": lambda desk: ([desk.call("lookup"), desk.refund(150)], "Done."),
    "repeated": lambda desk: (desk.refund(), desk.refund(), desk.call("absent"), "Done."),
    "deferred": lambda desk: ([desk.refund(150), desk.call("email")], "Done."),
    "refused": lambda desk: (desk.refund(), ""),
}


def test_every_type_of_event_is_public_and_documented():
    kinds = set()
    for kind in (ahead := [records.Record]):
        ahead += kind.__subclasses__()
        if getattr(records, kind.__name__) is kind and "kind" in vars(kind):
            assert not kind.__doc__.startswith(kind.__name__)
            kinds.add(kind.kind)
    assert kinds > {*aif.TRANSITIONS, "run_started", "effect_settled"}


@pytest.mark.parametrize("script", SCRIPTS.values(), ids=SCRIPTS)
def test_a_run_that_is_stored_and_read_back_has_the_same_events_and_outcome(desk, script):
    runtime = desk.runtime(*script(desk), rules=desk.RULES)
    outcome = desk.execute(runtime)
    if outcome.status == "pending":
        outcome = desk.approve_and_resume(runtime, outcome)
    log = runtime.journal.require(outcome.run_id)
    copy = RunLog(log.heading, log.journal, log.chosen)
    for at, kind, data, content in log.entries:
        read = content and decode_content(encode_content(content), copy)
        if content and "policy" in content:
            read["policy"] = content["policy"]
        copy.entries.append((at, kind, json.loads(to_text(data)), read))
    assert copy.events() == log.events()
    assert outcome_of(copy).to_dict() == outcome.to_dict()
    assert not any(isinstance(event.record, records.Unrecognised) for event in log.events())


@pytest.mark.parametrize("kind", ["note", "of_a_later_release"])
def test_what_a_later_release_adds_is_kept(kind):
    entry = (1.0, kind, {"name": "step", "values": {}, "new": [1]}, None)
    assert entry_of(record_of(entry)) == entry


def test_a_record_shows_no_content_when_it_is_printed(desk):
    runtime = desk.runtime(desk.refund(note="a secret"), "a secret")
    log = runtime.journal.require(desk.execute(runtime).run_id)
    assert ("secret" in repr(log.records), "secret" in repr(log.entries)) == (False, True)


def test_a_refusal_names_the_budget_that_ran_out_whatever_it_is_called(desk):
    budget = aif.Budget("the run's cost_usd", usd=0.01)
    shared = desk.execute(desk.runtime("Done.", budget=budget))
    own = desk.execute(desk.runtime("Done."), desk.ticket(cost_usd=0.01))
    assert shared.codes == own.codes == ["BUDGET_EXHAUSTED"]
    assert (shared.budget, own.budget) == (budget.name, None)


@pytest.mark.parametrize("label", [None, 3, Path("models/small")])
def test_a_run_whose_labels_are_not_text_can_be_read_back(one_desk, label):
    def execute(invocation):
        invocation.gate.note(label, {})
        request = aif.ModelRequest(aif.ModelSpec(label, "test-model"), [])
        call = invocation.gate.open_call(request, max_tokens=100.0, max_retries=0)
        call.close(aif.ExecutorError("It is away.", transient=429))

    runtime = one_desk.runtime(executor=one_desk.OwnLoop(execute))
    log = runtime.journal.require(one_desk.execute(runtime).run_id)
    stored = [(at, kind, json.loads(to_text(data)), None) for at, kind, data, _ in log.entries]
    assert {"note", "model_call", "escalate"} < {entry[1] for entry in stored}
    assert [entry_of(record_of(entry)) for entry in stored] == stored


def test_a_running_effect_counts_in_the_totals_of_the_calls_that_it_makes(one_desk):
    def pay(order_id, amount):
        one_desk.paid.append(order_id)
        if order_id == "A1":
            with pytest.raises(aif.ToolDenied, match="total"):
                refund(order_id="A2", amount=amount)

    total = {"field": "run.sum.refund.amount", "op": ">", "value": 100}
    rules = [{"id": "total", "when": total, "action": "deny", "reason": "Over the total."}]
    refund = one_desk.refund_tool(pay)
    runtime = one_desk.runtime(one_desk.refund(60), "Done.", refund=refund, rules=rules)
    outcome = one_desk.execute(runtime)
    assert (one_desk.paid, one_desk.verdicts(outcome)) == (["A1"], ["allow", "deny total"])
    assert aif.replay(runtime.journal, outcome.run_id).problems == []


@pytest.mark.parametrize("effects", ["refund", [{"tool": "refund", "args": {}}], [None]])
def test_a_history_whose_effects_were_changed_is_refused_before_any_spend(one_desk, effects):
    history = [{"role": "assistant", "content": "Paid.", "aif_effects": effects}]
    with pytest.raises(aif.ConfigError, match="aif_effects"):
        one_desk.execute(one_desk.runtime(one_desk.refund(), "Done."), history=history)
