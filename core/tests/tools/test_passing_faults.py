"""A passing fault ends nothing for good, and does not use up a budget."""

import gc
import itertools
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import agentintentframe as aif
from agentintentframe.storage import defer

FAULTS = {
    "outage": aif.ExecutorError("Down.", transient=True, retry_after=0),
    "rate limit": aif.ExecutorError(
        "Slow.", code="PROVIDER_RATE_LIMIT", transient=True, retry_after=0, billed=False
    ),
    "quota": aif.ExecutorError("Spent.", code="PROVIDER_RATE_LIMIT", billed=False),
    "key": aif.ExecutorError("Revoked.", code="PROVIDER_AUTH", billed=False),
    "socket": ConnectionResetError(),
}


class Flaky:
    """A line of a script that fails until it is mended."""

    def __init__(self, fault=FAULTS["outage"]):
        self.fault = fault

    def __call__(self):
        if self.fault is not None:
            raise self.fault
        return "Done."


def status_of(runtime, outcome):
    return next(runtime.journal.runs(prefix=outcome.run_id)).status


@pytest.mark.parametrize("way", ["resume", "run_id"])
@pytest.mark.parametrize("fault", FAULTS)
def test_a_run_goes_on_from_where_a_fault_stopped_it_and_pays_once(desk, fault, way):
    flaky = Flaky(FAULTS[fault])
    runtime = desk.runtime(desk.refund(), flaky)
    stopped = desk.execute(runtime, run_id="t")
    assert (stopped.resumable, stopped.retryable, desk.statuses(stopped)) == (True, False, ["done"])
    assert not any(reason.retryable for reason in stopped.reasons)
    assert (status_of(runtime, stopped), runtime.journal.outcome("t").codes) == (
        "interrupted",
        stopped.codes,
    )
    flaky.fault = None
    outcome = (
        desk.resume(runtime, stopped) if way == "resume" else desk.execute(runtime, run_id="t")
    )
    assert (outcome.fulfilled, len(desk.paid)) == (True, 1)
    assert aif.replay(runtime.journal, "t").problems == []
    assert [found.verdict for found in aif.what_if(runtime.journal, policy=runtime.policy)] == [
        "same"
    ]


def test_no_refusal_with_an_effect_invites_a_new_run(desk):
    runtime = desk.runtime(desk.refund(), "Write to ana@example.com.")
    outcome = desk.execute(runtime, desk.ticket().no_pii().retries(0))
    assert (outcome.codes, outcome.retryable, outcome.resumable) == (
        ["CRITERIA_FAILED"],
        False,
        False,
    )
    assert "may help" not in outcome.message


def test_a_fault_of_the_request_itself_is_not_sent_again(desk):
    runtime = desk.runtime(Flaky(aif.ExecutorError("Too long.", billed=False)))
    assert not desk.resume(runtime, desk.execute(runtime)).resumable
    assert runtime.executor.model.calls == 1


@pytest.mark.parametrize("model_calls", [2, 4, 25])
def test_an_outage_does_not_use_up_the_runs_model_calls(desk, model_calls):
    flaky = Flaky()
    runtime = desk.runtime(desk.refund(), flaky)
    outcome = desk.execute(runtime, desk.ticket(model_calls=model_calls))
    for _ in range(10):
        assert desk.resume(runtime, outcome).resumable
    flaky.fault = None
    assert desk.resume(runtime, outcome).fulfilled


def test_an_outage_does_not_use_up_the_runs_time(one_desk, monkeypatch):
    desk, clock = one_desk, [0.0]
    monkeypatch.setattr("time.monotonic", lambda: clock[0])
    flaky = Flaky(FAULTS["key"])

    def slow():
        clock[0] += 40
        return flaky()

    runtime = desk.runtime(slow)
    outcome = desk.execute(runtime, desk.ticket(deadline_seconds=60))
    assert desk.resume(runtime, outcome).codes == ["PROVIDER_AUTH"]
    flaky.fault = None
    assert desk.resume(runtime, outcome).fulfilled


def test_a_run_with_an_effect_is_kept_and_one_without_frees_its_id(desk):
    flaky, journal = Flaky(FAULTS["key"]), aif.MemoryJournal(max_runs=1)
    acts, talks = (desk.runtime(*s, flaky, journal=journal) for s in ([desk.refund()], []))
    desk.execute(acts, run_id="acted")
    assert status_of(talks, desk.execute(talks, run_id="talked")) == "refused"
    for _ in range(3):
        desk.execute(talks)
    flaky.fault = None
    assert desk.execute(acts, run_id="acted").fulfilled
    assert (desk.execute(talks, run_id="talked").fulfilled, len(desk.paid)) == (True, 1)


def test_a_store_that_is_away_neither_ends_a_run_nor_disowns_its_id(desk):
    store, model = Flaky(OSError()), Flaky()
    artifacts = aif.CallableArtifactStore(lambda name: store())
    runtime = desk.runtime(desk.refund(), model, artifacts=artifacts)

    def submit():
        return desk.execute(runtime, desk.ticket().artifact("note", "n"), run_id="t").codes

    assert submit() == ["ARTIFACT_STORE_ERROR"]
    store.fault = None
    assert submit() == ["EXECUTOR_ERROR"]
    store.fault, model.fault = OSError(), None
    assert submit() == ["ARTIFACT_STORE_ERROR"]
    store.fault = None
    assert (submit(), len(desk.paid)) == ([], 1)


def test_a_run_that_a_shared_budget_stopped_goes_on_when_it_is_raised(desk):
    options = {"prices": {"test-model": aif.Price(0, 1000)}, "budget": aif.Budget("day", usd=0.1)}
    runtime = desk.runtime(desk.refund(), "Done.", **options)
    stopped = desk.execute(runtime, desk.ticket(tokens=100))
    assert (stopped.codes, stopped.resumable) == (["BUDGET_EXHAUSTED"], True)
    outcome = desk.resume(runtime.replace(budget=aif.Budget("day", usd=1)), stopped)
    assert (outcome.fulfilled, len(desk.paid)) == (True, 1)


@pytest.mark.parametrize("falls_back", [False, True])
def test_a_nested_run_goes_on_unless_its_parent_has_done_without_it(one_desk, falls_back):
    desk, flaky = one_desk, Flaky(FAULTS["key"])
    inner = desk.runtime(flaky)

    def work(invocation):
        outcome = inner.execute(desk.ticket(tools=()).build())
        if not (outcome.fulfilled or falls_back):
            raise invocation.gate.stop(outcome.reasons[0])
        invocation.gate.call_tool(desk.refund(1 if outcome.fulfilled else 150))
        return aif.Completion("Done.")

    runtime = desk.runtime(executor=desk.OwnLoop(work), rules=desk.RULES)
    stopped = desk.execute(runtime)
    flaky.fault = None
    outcome = (desk.approve_and_resume if falls_back else desk.resume)(runtime, stopped)
    assert (outcome.fulfilled, desk.paid) == (True, [("A1", 150 if falls_back else 1)])


def test_a_job_goes_on_under_its_own_id(one_desk):
    flaky = Flaky(FAULTS["rate limit"])
    runtime = one_desk.runtime(one_desk.refund(), flaky)
    job = aif.Job(one_desk.ticket().build(), "item")
    assert job.worth_retrying(job.run(runtime))
    flaky.fault = None
    assert (job.run(runtime).run_id, job.run(runtime).fulfilled, len(one_desk.paid)) == (
        "item",
        True,
        1,
    )


@pytest.fixture
def clock(monkeypatch):
    """Waiting takes no time."""
    now = [0.0]
    monkeypatch.setattr("time.monotonic", lambda: now[0])
    monkeypatch.setattr("time.sleep", lambda seconds: now.__setitem__(0, now[0] + seconds))
    return now


def test_an_hours_outage_costs_a_budget_little_and_calls_then_go_on(one_desk, clock):
    flaky, prices = Flaky(), {"test-model": aif.Price(0, 10)}  # a failed call costs $0.04
    runtime = one_desk.runtime(flaky, prices=prices, budget=aif.Budget("day", usd=20))
    while clock[0] < 3600:
        assert one_desk.execute(runtime.replace()).retryable
    assert runtime.journal.spent_usd("day") < 1.5
    flaky.fault, clock[0] = None, clock[0] + 300
    assert all(one_desk.execute(runtime).fulfilled for _ in range(5))


def test_failures_that_cost_a_budget_nothing_hold_no_call_back(one_desk, clock):
    flaky = Flaky(FAULTS["rate limit"])
    runtime = one_desk.runtime(flaky, budget=aif.Budget("day", usd=20))
    for _ in range(20):
        one_desk.execute(runtime)
    assert runtime.executor.model.calls == 60


def test_a_write_off_frees_the_budget_and_the_run_once_and_is_on_record(one_desk):
    desk, flaky, prices = one_desk, Flaky(), {"test-model": aif.Price(0, 1000)}
    runtime = desk.runtime(desk.refund(), flaky, prices=prices, budget=aif.Budget("day", usd=99))
    stopped = desk.execute(runtime, desk.ticket(tokens=100, cost_usd=0.25))
    assert (stopped.usage.cost_usd, stopped.usage.estimated_usd) == (0.21, 0.2)
    flaky.fault = None
    assert "write_off" in desk.resume(runtime, stopped).message

    assert [runtime.write_off(stopped.run_id, by="operator") for _ in range(2)] == [0.2, 0]
    assert desk.resume(runtime, stopped).usage.cost_usd == 0.02
    total = runtime.ledger().total()
    assert (total.cost_usd, total.estimated_usd, total.written_off_usd) == (0.02, 0, 0.2)
    assert runtime.ledger().repriced(aif.Price(0, 2000)).total().cost_usd == 0.04
    assert runtime.journal.spent_usd("day") == next(runtime.journal.runs()).cost_usd == 0.02
    events = runtime.journal.events(stopped.run_id)
    assert [e.data["by"] for e in events if e.kind == "charge_written_off"] == ["operator"] * 2
    assert aif.replay(runtime.journal, stopped.run_id).problems == []


def test_a_reply_without_usage_cannot_be_written_off():
    runtime = aif.FrameRuntime(aif.CallableExecutor(lambda prompt: "Done."))
    outcome = runtime.execute(aif.request("a").objective("Go.").build())
    assert outcome.usage.estimated_usd > runtime.write_off(outcome.run_id, by="operator") == 0


def test_a_run_under_way_is_cancelled_after_its_call_and_starts_no_other(desk):
    called, answer = threading.Event(), threading.Event()

    def slow():
        called.set()
        assert answer.wait(10)
        return desk.refund(order_id="B2")

    runtime = desk.runtime(desk.refund(), slow, "Done.")
    with ThreadPoolExecutor(2) as pool:
        running = pool.submit(desk.execute, runtime, run_id="t")
        assert called.wait(10)
        log, stop = runtime.journal.require("t"), runtime.journal.require("t").cancel
        log.cancel = lambda by: (stop(by), answer.set())
        outcome = runtime.cancel("t", by="operator")
    assert outcome.codes == running.result().codes == ["CANCELLED"]
    assert (desk.statuses(outcome), len(desk.paid)) == (["done"], 1)
    assert "operator" in outcome.message


def test_a_cancelled_run_takes_no_answer_and_its_nested_runs_end_with_it(one_desk):
    desk = one_desk
    inner = desk.runtime(desk.refund(150), "Done.", rules=desk.RULES)
    runtime = inner.replace(executor=desk.OwnLoop(lambda _: inner.execute(desk.ticket().build())))
    pending = desk.execute(runtime)
    with pytest.raises(aif.RunStateError, match="is nested"):
        runtime.cancel(pending.approvals[0].run_id, by="operator")
    assert [runtime.cancel(pending.run_id, by="operator").codes for _ in range(2)] == [
        ["CANCELLED"]
    ] * 2
    with pytest.raises(aif.RunStateError, match="is over"):
        runtime.approve(pending.approvals[0].id, by="approver")
    assert [run.status for run in runtime.journal.runs()] == ["refused", "refused"]
    assert (
        list(runtime.journal.inbox()),
        aif.replay(runtime.journal, pending.run_id).problems,
    ) == ([], [])


def test_a_run_that_has_ended_cannot_be_cancelled(one_desk):
    runtime = one_desk.runtime("Done.")
    with pytest.raises(aif.RunStateError, match="already ended as fulfilled"):
        runtime.cancel(one_desk.execute(runtime).run_id, by="operator")


def interrupted_at(step, work):
    """Press Ctrl-C at that function call. False if the work ended sooner."""
    left = [step]

    def count(frame, event, argument):
        left[0] -= event == "call"
        if left[0] < 0:
            sys.setprofile(None)
            signal.raise_signal(signal.SIGINT)

    usual = signal.signal(signal.SIGINT, signal.default_int_handler)
    gc.disable()  # a finaliser would swallow the interrupt
    try:
        sys.setprofile(count)
        work()
    except KeyboardInterrupt:
        pass
    finally:
        sys.setprofile(None)
        signal.signal(signal.SIGINT, usual)
        gc.enable()
    return left[0] < 0


def test_ctrl_c_at_any_moment_loses_no_charge_or_effect_and_leaves_no_hold(new_desk):
    step, reached = 0, True
    while reached:
        desk, prices = new_desk("sync"), {"test-model": aif.Price(0, 1000)}
        runtime = desk.runtime(desk.refund(), "Done.", prices=prices, budget=aif.Budget("b", usd=9))
        frame = desk.ticket(tokens=100).build()
        reached = interrupted_at(step, lambda: runtime.execute(frame))  # noqa: B023
        spent = runtime.journal.spent_usd("b")
        assert spent == runtime.ledger().total().cost_usd >= runtime.executor.model.calls / 100, (
            step
        )
        assert not any(budget.held_usd for budget in runtime.journal.budgets()), step
        kinds = [
            e.kind for run in runtime.journal.runs() for e in runtime.journal.events(run.run_id)
        ]
        assert not desk.paid or {"effect_settled", "effect_unknown"} & {*kinds}, step
        step += 1
    assert step > 300


def test_a_provider_that_hangs_past_the_deadline_after_an_effect_ends_nothing(desk):
    back, calls = threading.Event(), itertools.count()
    runtime = desk.runtime(desk.refund(), lambda: (next(calls) or back.wait(30)) and "Done.")
    try:
        stopped = desk.execute(runtime, desk.ticket(deadline_seconds=1))
    finally:
        back.set()
    assert (stopped.codes, stopped.resumable) == (["DEADLINE_EXCEEDED"], True)
    assert (desk.resume(runtime, stopped).fulfilled, len(desk.paid)) == (True, 1)


def test_a_working_fallback_does_not_hide_an_outage_of_the_same_model_elsewhere(one_desk, clock):
    options = {"prices": {"test-model": aif.Price(0, 10)}, "budget": aif.Budget("day", usd=20)}
    down, up = one_desk.Model([Flaky()]), one_desk.Model(["Done."])
    down.base_url, up.base_url = "https://north.example", "https://south.example"
    runtimes = [one_desk.runtime(executor=aif.AgentExecutor(m), **options) for m in (down, up)]
    for _ in range(100):
        assert [one_desk.execute(runtime).fulfilled for runtime in runtimes] == [False, True]
    assert down.calls < 25


def test_a_run_that_is_queued_again_keeps_the_budget_that_it_has_spent_from(one_desk):
    runtime = one_desk.runtime(Flaky(), budget=aif.Budget("january", usd=10**4))
    job = aif.Job(one_desk.ticket().build(), "item")
    job.run(runtime)
    defer(job, runtime.replace(budget=aif.Budget("february", usd=10**4)))
    assert runtime.write_off("item", by="operator") > 0
    assert [runtime.journal.spent_usd(name) for name in ("january", "february")] == [0, 0]
