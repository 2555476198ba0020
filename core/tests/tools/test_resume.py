import asyncio
import itertools
import time

import pytest

import agentintentframe as aif


def test_a_resumed_run_that_asks_the_model_something_else_has_diverged(desk):
    runtime = desk.runtime(desk.refund(150), "Done.", rules=desk.RULES)
    pending = desk.execute(runtime)
    other = runtime.replace(executor=aif.AgentExecutor(runtime.executor.model, system="New."))
    outcome = desk.approve_and_resume(other, pending)
    assert (outcome.codes, outcome.refused_at) == (["REPLAY_DIVERGED"], "executor")
    assert (desk.paid, runtime.executor.model.calls) == ([], 1)


def test_an_effect_whose_arguments_drift_on_resume_is_not_run_again(desk, short_waits):
    clock = itertools.count()

    def work(invocation):
        invocation.gate.call_tool(desk.call("email", f"sent at {next(clock)}"))
        return invocation.gate.call_tool(desk.refund(150)).text

    runtime = desk.runtime(executor=desk.OwnLoop(work), rules=desk.RULES)
    outcome = desk.approve_and_resume(runtime, desk.execute(runtime))
    assert (outcome.codes, desk.emails) == (["REPLAY_DIVERGED"], ["sent at 0"])


def test_parallel_calls_may_come_in_another_order_on_resume(desk):
    orders = ["CBA", "ABC"]

    async def work(invocation):
        calls = [desk.refund(150 if name == "B" else 5, name) for name in orders.pop()]
        if orders:
            for call in calls:
                await invocation.gate.acall_tool(call)
        await asyncio.gather(*map(invocation.gate.acall_tool, calls))
        return "Done."

    runtime = desk.runtime(executor=desk.OwnLoop(work), rules=desk.RULES)
    assert desk.approve_and_resume(runtime, desk.execute(runtime)).fulfilled
    assert sorted(desk.paid) == [("A", 5), ("B", 150), ("C", 5)]


def test_a_handlers_own_calls_are_not_served_to_the_model(desk):
    lookup = desk.lookup_tool(lambda order_id: f"{len(desk.paid)} paid")
    refund = desk.refund_tool(lambda **args: lookup(order_id="A1") and desk.pay(**args))
    script = [desk.refund(5), desk.call("lookup"), desk.refund(150, "B2"), "Done."]
    runtime = desk.runtime(*script, tools=[lookup, refund], rules=desk.RULES)
    assert desk.approve_and_resume(runtime, desk.execute(runtime)).fulfilled
    assert runtime.executor.model.told[1] == "1 paid"


def test_a_run_that_waits_during_a_repair_resumes_in_that_repair(desk):
    runtime = desk.runtime("Hm.", repair=[desk.refund(150), "Refunded."], rules=desk.RULES)
    ticket = desk.ticket().criterion("must_include_phrases", phrases=["Refunded"])
    outcome = desk.approve_and_resume(runtime, desk.execute(runtime, ticket))
    assert (outcome.answer, outcome.usage.attempts) == ("Refunded.", 2)
    assert (len(desk.paid), runtime.executor.model.calls) == (1, 3)


def test_limits_cover_the_whole_run_across_a_resume(desk):
    runtime = desk.runtime(desk.refund(150), desk.call("lookup"), "Done.", rules=desk.RULES)
    pending = desk.execute(runtime, desk.ticket(model_calls=2))
    assert desk.approve_and_resume(runtime, pending).codes == ["MODEL_CALLS_EXHAUSTED"]
    assert runtime.executor.model.calls == 2


def test_a_model_call_that_was_lost_is_charged_and_sent_again_under_a_new_number(one_desk):
    desk, interrupts = one_desk, [KeyboardInterrupt]

    def answer():
        if interrupts:
            raise interrupts.pop()
        return "Done."

    runtime = desk.runtime(answer)
    with pytest.raises(KeyboardInterrupt):
        desk.execute(runtime, run_id="t1")
    usage = runtime.resume("t1").usage
    assert (usage.model_calls, usage.estimated) == (2, True)
    assert [e.data["call"] for e in runtime.journal.events("t1") if e.kind == "model_call"] == [
        1,
        2,
    ]


def test_a_run_that_the_journal_does_not_have_cannot_be_resumed(one_desk):
    with pytest.raises(aif.RunStateError, match="no run 'absent'"):
        one_desk.runtime("Done.").resume("absent")


def test_a_run_cannot_resume_itself(desk):
    lookup = desk.lookup_tool(lambda order_id: runtime.resume("t1"))
    runtime = desk.runtime(desk.call("lookup"), "Done.", tools=[lookup])
    desk.execute(runtime, run_id="t1")
    assert runtime.executor.model.told == ["The tool failed with RunStateError."]


def test_reusing_a_run_id_continues_the_run(desk):
    runtime = desk.runtime(desk.refund(150), "Done.", rules=desk.RULES[:1])
    pending = desk.execute(runtime, run_id="ticket.7")
    assert desk.execute(runtime, run_id="ticket.7").approvals == pending.approvals
    runtime.approve(pending.approvals[0].id, by="dana")
    assert [desk.execute(runtime, run_id="ticket.7").answer for _ in range(2)] == ["Done."] * 2
    assert (len(desk.paid), runtime.executor.model.calls) == (1, 2)


@pytest.mark.parametrize("part", ["frame", "artifact", "identity", "context", "history"])
def test_a_run_id_reused_for_other_work_is_a_conflict(desk, part):
    documents = {"doc": "One."}
    runtime = desk.runtime(desk.refund(), "Done.", artifacts=documents)
    ticket = desk.ticket().artifact("doc", "doc")
    options = {"run_id": "t1", "identity": aif.Identity("bot"), "context": {"vip": 1}}
    first = desk.execute(runtime, ticket, **options)
    if part == "frame":
        ticket.input(more=1)
    elif part == "artifact":
        documents["doc"] = "Two."
    else:
        options[part] = {
            "identity": aif.Identity("bot", {"pay"}),
            "context": {"vip": True},
            "history": first.history,
        }[part]
    conflict = desk.execute(runtime, ticket, **options)
    assert (conflict.codes, conflict.refused_at) == (["RUN_ID_CONFLICT"], "admission")
    assert f"another {part}" in conflict.message
    assert (conflict.effects, len(desk.paid), runtime.executor.model.calls) == ([], 1, 2)
    assert desk.resume(runtime, first).to_dict() == first.to_dict()


def test_of_concurrent_first_users_of_an_id_one_runs_and_the_rest_join_or_conflict(desk):
    store = aif.CallableArtifactStore(lambda name: time.sleep(0.01) or "Text.")
    runtime = desk.runtime(desk.refund(), "Done.", artifacts=store)

    def submit(objective):
        ticket = desk.ticket(objective).artifact("doc", "doc")
        return lambda: desk.execute(runtime, ticket, run_id="t1").codes

    codes = desk.at_once(*map(submit, ["One.", "One.", "Two.", "Two."]))
    won, lost = [[]] * 2, [["RUN_ID_CONFLICT"]] * 2
    assert codes in (won + lost, lost + won)
    assert (len(desk.paid), runtime.executor.model.calls) == (1, 2)


def test_an_id_whose_first_use_could_not_start_can_be_used_again(desk, monkeypatch):
    def out_of_memory(*args):
        raise MemoryError

    runtime = desk.runtime("Done.")
    with monkeypatch.context() as patch:
        patch.setattr("agentintentframe._lifecycle.runner.RunGate", out_of_memory)
        with pytest.raises(MemoryError):
            desk.execute(runtime, run_id="t1")
    assert desk.execute(runtime, run_id="t1").fulfilled


@pytest.mark.parametrize("run_id", ["", "x" * 201, "a\nb", 7])
def test_a_malformed_run_id_raises(desk, run_id):
    with pytest.raises(aif.ConfigError, match="run_id"):
        desk.execute(desk.runtime("Done."), run_id=run_id)


def test_a_resumed_run_draws_on_the_budget_that_it_began_on():
    model = aif.ScriptedModel([aif.ToolCall("refund"), "Paid."], "m")
    runtime = aif.FrameRuntime(
        aif.AgentExecutor(model),
        aif.OrgPolicy(privileged_capabilities=["desk"], tools={"refund": {"action": "ask"}}),
        tools=[aif.Tool("refund", "", {}, lambda: "Paid.")],
        prices={"m": aif.Price(input=0, output=1000)},
        budget=aif.Budget("desk", usd=0.1001),
    )
    frame = aif.request("desk").objective("Pay.").limits(tools=["refund"], tokens=100).build()
    pending = runtime.execute(frame)
    runtime.approve(pending.approvals[0].id, by="dana")
    assert runtime.replace(budget=None).resume(pending.run_id).codes == ["BUDGET_EXHAUSTED"]
    assert model.calls == 1
