import json

import pytest

import agentintentframe as aif


def crowd_out(desk, journal):
    for _ in range(4):
        desk.execute(desk.runtime("Done.", journal=journal))


def test_a_bounded_journal_keeps_runs_that_wait(desk):
    journal = aif.MemoryJournal(max_runs=1)
    asking = desk.runtime(desk.refund(150), "Done.", rules=desk.RULES, journal=journal)
    refund = desk.refund_tool(lambda **args: 1 / 0)
    failing = desk.runtime(desk.refund(), "Done.", refund=refund, journal=journal)
    pending, unknown = desk.execute(asking), desk.execute(failing)
    crowd_out(desk, journal)
    asking.approve(pending.approvals[0].id, by="dana")
    failing.resolve(unknown.effects[0].id, happened=True, by="dana")
    crowd_out(desk, journal)
    assert desk.resume(asking, pending).fulfilled
    assert desk.resume(failing, unknown).fulfilled


def test_a_run_that_is_answered_the_moment_it_asks_is_kept_too(desk):
    def answer(event):
        if event["kind"] == "approval_requested":
            runtime.reject(event["approval"], by="dana")

    options = {"journal": aif.MemoryJournal(max_runs=1), "telemetry": aif.CallableTelemetry(answer)}
    runtime = desk.runtime(desk.refund(150), "Done.", rules=desk.RULES, **options)
    outcome = desk.execute(runtime)
    crowd_out(desk, runtime.journal)
    assert desk.verdicts(desk.resume(runtime, outcome)) == ["deny gate:rejected"]


def test_a_run_whose_approval_has_expired_is_dropped_but_an_unknown_effect_never(desk, skip_ahead):
    journal = aif.MemoryJournal(max_runs=1)
    asking = desk.runtime(desk.refund(150), "Done.", rules=desk.RULES, journal=journal)
    refund = desk.refund_tool(lambda **args: 1 / 0)
    failing = desk.runtime(desk.refund(), "Done.", refund=refund, journal=journal)
    pending, unknown = desk.execute(asking), desk.execute(failing)
    skip_ahead(10**7)
    crowd_out(desk, journal)
    with pytest.raises(aif.RunStateError, match="no run"):
        desk.resume(asking, pending)
    assert desk.resume(failing, unknown).codes == ["EFFECT_UNKNOWN"]


@pytest.mark.parametrize("bound", [{"max_runs": 1}, {"max_chars": 1}])
def test_dropping_a_run_forgets_neither_its_id_nor_its_cost(desk, bound):
    journal = aif.MemoryJournal(**bound)
    runtime = desk.runtime(desk.refund(), "Done.", journal=journal, budget=aif.Budget("b", usd=99))
    desk.execute(runtime, run_id="t1")
    crowd_out(desk, journal)
    assert runtime.ledger().by("run")["(dropped runs)"].model_calls == 5
    assert (desk.execute(runtime, run_id="t1").codes, len(desk.paid)) == (["RUN_ID_CONFLICT"], 1)
    assert (journal.spent_usd("b"), runtime.ledger().total().cost_usd) == (0.22, 0.66)


def test_only_a_finished_runs_content_can_be_erased_and_it_is_not_run_again(desk):
    runtime = desk.runtime(desk.refund(150), "Done.", rules=desk.RULES[:1])
    pending = desk.execute(runtime, run_id="t1")
    with pytest.raises(aif.RunStateError, match="still needs"):
        runtime.journal.erase("t1")
    desk.approve_and_resume(runtime, pending)
    events = runtime.journal.events("t1")
    runtime.journal.erase("t1")
    assert (runtime.journal.content("t1"), runtime.journal.events("t1")) == ([], events)
    assert (desk.execute(runtime, run_id="t1").codes, len(desk.paid)) == (["RUN_ID_CONFLICT"], 1)


def test_changing_an_outcome_does_not_change_the_record(desk):
    runtime = desk.runtime(desk.refund(150), "Done.", rules=desk.RULES)
    pending = desk.execute(runtime)
    pending.approvals[0].args["amount"] = pending.decisions[0].args["amount"] = 1
    assert desk.approve_and_resume(runtime, pending).effects[0].args["amount"] == 150
    assert desk.paid == [("A1", 150)]


def test_the_ledger_adds_up_by_run_model_capability_and_identity(desk):
    runtime = desk.runtime(desk.refund(150), "Done.", rules=desk.RULES)
    ledger, cheap = runtime.ledger(), desk.Model(["Done."])
    cheap.name = cheap.price_key = "cheap"
    other = runtime.replace(executor=aif.AgentExecutor(cheap), prices={"cheap": aif.Price(1, 2)})
    desk.approve_and_resume(
        runtime, desk.execute(runtime, run_id="a", identity=aif.Identity("bot"))
    )
    desk.execute(other, aif.request("research").objective("Look."), run_id="b")
    first, second = aif.Cost(2, 200, 20, 0.22), aif.Cost(1, 100, 10, 0.00012)
    assert ledger.by("run") == {"a": first, "b": second}
    assert ledger.by("model") == {"test-model": first, "cheap": second}
    assert ledger.by("capability") == {"support.refund": first, "research": second}
    assert ledger.by("identity") == {"bot": first, "anonymous": second}
    assert ledger.total() == aif.Cost(3, 300, 30, 0.22012)


def test_the_same_conversation_can_be_priced_under_another_model(desk, tmp_path):
    rows = {"test-model": {"input": 0.1, "output": 0.5}, "large": {"input": 4, "output": 20}}
    (tmp_path / "prices.json").write_text(json.dumps({"models": rows}))
    prices = aif.load_prices(tmp_path / "prices.json")
    runtime = desk.runtime(desk.refund(), "Done.", prices=prices, journal=aif.MemoryJournal(1))
    desk.execute(runtime)
    desk.execute(runtime)
    assert runtime.ledger().repriced(prices["large"]).total() == aif.Cost(4, 400, 40, 0.0024)
    assert runtime.ledger().total().cost_usd == 0.00006


def test_misusing_the_ledger_raises_at_once(one_desk, tmp_path):
    ledger = one_desk.runtime("Done.").ledger()
    assert ledger.total() == aif.Cost()
    with pytest.raises(aif.ConfigError, match="groups by"):
        ledger.by("tenant")
    with pytest.raises(aif.ConfigError, match=r"aif\.Price"):
        ledger.repriced("large")
    (tmp_path / "prices.yaml").write_text("models: {m: {input: 1, ouput: 2}}")
    with pytest.raises(aif.ConfigError, match=r"models\.m\.ouput"):
        aif.load_prices(tmp_path / "prices.yaml")


def leak(*args, **kwargs):
    raise OSError("MARKER")


@pytest.mark.parametrize("where", ["facts", "approver", "read", "effect", "draft", "pending"])
def test_exception_text_and_rejected_drafts_stay_with_the_content(desk, where, caplog):
    script, options = [desk.call("lookup"), desk.refund(150), "Refunded."], {"approver": bool}
    if where in ("facts", "approver"):
        options[where] = leak
    elif where == "read":
        options["tools"] = [desk.lookup_tool(leak)]
    elif where == "effect":
        options["refund"] = desk.refund_tool(leak)
    elif where == "draft":
        script, options["repair"] = [*script[:2], "MARKER"], ["Refunded."]
    else:
        script, options = ["MARKER"], {"repair": script}
    runtime = desk.runtime(*script, rules=desk.RULES, **options)
    ticket = desk.ticket().criterion("must_include_phrases", phrases=["Refunded"])
    outcome = desk.execute(runtime, ticket)
    shown = [outcome, outcome.to_dict(), getattr(outcome, "history", None), caplog.text]
    assert "MARKER" not in repr([shown, runtime.journal.events(outcome.run_id)])
    assert "MARKER" in repr(runtime.journal.content(outcome.run_id))


def test_events_hold_no_arguments_facts_results_or_notes(desk):
    refund = desk.refund_tool(lambda **args: "MARKER", key=["order_id"])
    script = [desk.refund(5, "MARKER"), desk.refund(150, note="MARKER"), "Done."]
    options = {"refund": refund, "facts": lambda *_: {"refunded": False, "name": "MARKER"}}
    runtime = desk.runtime(*script, rules=desk.RULES, **options)
    pending = desk.execute(runtime)
    runtime.reject(pending.approvals[0].id, by="dana", reason="MARKER")
    desk.resume(runtime, pending)
    assert "MARKER" not in json.dumps([e.to_dict() for e in runtime.journal.events(pending.run_id)])
