"""A call that is decided at one moment, and whose result is seen at a later one."""

import asyncio

import pytest

import agentintentframe as aif

TOTAL = {"field": "run.sum.refund.amount", "op": ">", "value": 100}


@pytest.fixture
def framework(desk):
    """A runtime whose executor is `work(open, close)`. It runs the tools itself."""

    def make(work, **options):
        def execute(invocation):
            gate = invocation.gate
            if desk.mode == "sync":
                work(gate.open_tool_call, lambda call, result: call.close(result))
            else:
                work(
                    lambda call: asyncio.run(gate.aopen_tool_call(call)),
                    lambda call, result: asyncio.run(call.aclose(result)),
                )
            return aif.Completion("Done.")

        executor = desk.OwnLoop(execute)
        executor.calls_models = False
        return desk.runtime(executor=executor, **options)

    return make


def test_the_framework_runs_an_allowed_call_and_the_gate_records_its_result(desk, framework):
    told = []

    def work(open_call, close):
        calls = [open_call(desk.refund()), open_call(desk.call("lookup"))]
        told.extend([close(calls[1], "$68"), close(calls[0], {"receipt": 7})])

    runtime = framework(work)
    outcome = desk.execute(runtime)
    assert [result.value for result in told] == ["$68", {"receipt": 7}]
    assert [(e.status, e.result) for e in outcome.effects] == [("done", told[1].text)]
    assert (desk.paid, desk.looked_up) == ([], [])
    assert aif.replay(runtime.journal, outcome.run_id).problems == []


def test_open_calls_count_in_the_totals(desk, framework):
    def work(open_call, close):
        first = open_call(desk.refund(60, "A1"))
        open_call(desk.refund(60, "A2"))
        close(first, "Paid.")

    runtime = framework(work, rules=[{"id": "total", "when": TOTAL, "action": "deny"}])
    outcome = desk.execute(runtime)
    assert desk.verdicts(outcome) == ["allow", "deny total"]
    assert aif.replay(runtime.journal, outcome.run_id).problems == []


@pytest.mark.parametrize(("key", "amount"), [((), 68), (["order_id"], 68), (["order_id"], 5)])
def test_a_call_on_the_same_thing_is_denied_while_one_is_open(desk, framework, key, amount):
    def work(open_call, close):
        first = open_call(desk.refund())
        assert "already under way" in open_call(desk.refund(amount)).text
        close(first, "Paid.")

    outcome = desk.execute(framework(work, refund=desk.refund_tool(key=key)))
    assert (outcome.fulfilled, desk.statuses(outcome)) == (True, ["done"])


def test_another_run_gets_the_key_only_once_the_call_is_closed(desk, framework, short_waits):
    tool, verdicts = desk.refund_tool(key=["order_id"]), []

    def rival():
        other = desk.runtime(desk.refund(), "Done.", refund=tool, journal=runtime.journal)
        verdicts.extend(desk.verdicts(other.execute(desk.ticket().build())))

    def work(open_call, close):
        call = open_call(desk.refund())
        desk.at_once(rival)
        close(call, aif.ToolError("The card was declined."))
        desk.at_once(rival)

    desk.execute(runtime := framework(work, refund=tool))
    assert verdicts == ["deny gate:lock", "allow"]


@pytest.mark.parametrize("result", [None, TimeoutError()], ids=["never closed", "raised"])
def test_an_effect_with_no_result_waits_for_a_person_and_is_not_repeated(desk, framework, result):
    opened = []

    def work(open_call, close):
        opened.append(open_call(desk.refund()))
        if result and isinstance(opened[-1], aif.OpenToolCall):
            close(opened[-1], result)

    runtime = framework(work)
    pending = desk.execute(runtime)
    assert (pending.codes, desk.statuses(pending)) == (["EFFECT_UNKNOWN"], ["unknown"])
    runtime.resolve(pending.effects[0].id, happened=True, by="operator", result="Paid.")
    assert desk.resume(runtime, pending).fulfilled
    assert (opened[1].ran, opened[1].text) == (True, "Paid.")


def test_a_result_that_comes_after_the_run_has_stopped_settles_the_effect(desk, framework):
    opened = []
    runtime = framework(lambda open_call, close: opened.append(open_call(desk.refund())))
    pending = desk.execute(runtime)
    opened[0].close("Paid.")
    assert desk.statuses(desk.resume(runtime, pending)) == ["done"]


def test_a_call_that_needs_approval_is_handed_over_only_after_it(desk, framework):
    ran = []

    def work(open_call, close):
        ran.append(close(open_call(desk.refund(150)), "Paid.").ran)

    runtime = framework(work, rules=desk.RULES)
    pending = desk.execute(runtime)
    assert (pending.codes, ran) == (["APPROVAL_REQUIRED"], [])
    assert (desk.approve_and_resume(runtime, pending).fulfilled, ran) == (True, [True])


def test_a_call_is_closed_once(desk, framework):
    def work(open_call, close):
        close(call := open_call(desk.refund()), "Paid.")
        with pytest.raises(aif.RunStateError, match="closed already"):
            close(call, "Paid again.")

    outcome = desk.execute(framework(work))
    assert (outcome.fulfilled, [effect.result for effect in outcome.effects]) == (True, ["Paid."])


def test_the_gates_own_call_on_the_same_thing_is_denied_without_waiting(desk):
    def execute(invocation):
        call = invocation.gate.open_tool_call(desk.refund())
        invocation.gate.call_tool(desk.refund(5))
        call.close("Paid.")
        return aif.Completion("Done.")

    runtime = desk.runtime(executor=desk.OwnLoop(execute), refund=desk.refund_tool(key="order_id"))
    assert (desk.verdicts(desk.execute(runtime)), desk.paid) == (["allow", "deny gate:repeat"], [])


def test_observe_mode_reports_a_call_that_repeats_an_open_one(desk, framework):
    def work(open_call, close):
        for call in [open_call(desk.refund()), open_call(desk.refund())]:
            close(call, "Paid.")

    outcome = desk.execute(framework(work, mode="observe"))
    assert (outcome.would_block, desk.statuses(outcome)) == (["TOOL_DENIED"], ["done", "done"])


@pytest.mark.parametrize("tool", ["lookup", "email"])
def test_a_late_result_puts_no_content_back_into_an_erased_run(desk, framework, tool):
    opened = []
    runtime = framework(lambda open_call, close: opened.append(open_call(desk.call(tool))))
    outcome = desk.execute(runtime)
    if outcome.status == "pending":
        runtime.cancel(outcome.run_id, by="operator")
    runtime.journal.erase(outcome.run_id)
    opened[0].close("A secret.")
    assert runtime.journal.content(outcome.run_id) == []
    assert list(runtime.journal.inbox()) == []


def test_what_a_running_tool_calls_is_not_asked_for_again_on_resume(desk, framework):
    def work(open_call, close):
        if isinstance(call := open_call(desk.call("email")), aif.OpenToolCall):
            with call.running():
                close(open_call(desk.refund(5, "A1")), "Paid.")
            close(call, "Sent.")
        for order in (desk.refund(150, "A2"), desk.refund(5, "A3")):
            close(open_call(order), "Paid.")

    runtime = framework(work, rules=desk.RULES[:1])
    outcome = desk.approve_and_resume(runtime, desk.execute(runtime))
    assert (outcome.codes, desk.statuses(outcome)) == ([], ["done"] * 4)
