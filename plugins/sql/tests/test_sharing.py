"""Budgets, locks and leases, between real processes."""

import os
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import agentintentframe as aif
from agentintentframe_conformance import PlainModel, Reply, ScriptedProvider, Tokens

QUESTION = aif.request("research").objective("Answer.").limits(tokens=100).build()


def test_40_workers_in_4_processes_get_ten_calls_of_10_cents_from_a_dollar(desk):
    runtime, start = desk.runtime(budget=aif.Budget("one", usd=1)), desk.shared.Barrier(4)

    def ten_workers():
        start.wait(40)
        with ThreadPoolExecutor(10) as pool:
            return [o.codes for o in pool.map(runtime.execute, [desk.ticket(steps="")] * 10)]

    children = [desk.fork(ten_workers) for _ in range(4)]
    codes = sorted(codes for child in children for codes in child.result())
    assert codes == [[]] * 10 + [["BUDGET_EXHAUSTED"]] * 30
    assert (len(desk.provider.calls), runtime.journal.spent_usd("one")) == (10, 1.0)


@pytest.mark.parametrize("killed", [0, 3])
def test_eight_processes_never_pass_one_budget_and_use_nearly_all_of_it(desk, killed):
    """A call reserves $0.10 and costs from $0.01 to $0.10. The victims die inside one."""

    def play(request):
        process = int(request.turns[0].text)
        with counting:
            calls[process] = number = calls.get(process, 0) + 1
            if number == 2 and len(victims) < killed:
                victims.append(process)
                os.kill(process, signal.SIGKILL)
        return Reply("Yes.", usage=Tokens(10, 10 + len(provider.requests) * 37 % 91))

    def spend():
        executor = aif.AgentExecutor(PlainModel(provider, "small"), system=str(os.getpid()))
        mine = runtime.replace(executor=executor)
        start.wait(40)
        while (outcome := mine.execute(QUESTION)).fulfilled:
            pass
        return outcome.codes

    calls, victims, counting, start = {}, [], threading.Lock(), desk.shared.Barrier(8)
    journal = desk.open(lease_seconds=3 if killed else 600)
    runtime = desk.runtime(journal, budget=aif.Budget("night", usd=4))
    with ScriptedProvider(play) as provider:
        children = [desk.fork(spend) for _ in range(8)]
        living = [child for child in children if not child.was_killed()]
        endings = [child.result() for child in living]
        at_provider = provider.tally.output / 1000
    assert (len(living), len(victims)) == (8 - killed, killed)
    assert ["BUDGET_EXHAUSTED"] in endings
    if killed:
        desk.outlive(journal)
        assert 3 < at_provider <= journal.spent_usd("night") <= 4
    else:
        assert 0.95 * 4 <= at_provider == journal.spent_usd("night") <= 4


def test_two_tickets_in_two_processes_refund_one_order_once(desk):
    runtime, start = desk.runtime(), desk.shared.Barrier(2)
    desk.after_looking = lambda: time.sleep(0.2)

    def ticket():
        start.wait(40)
        return runtime.execute(desk.ticket()).decisions[0].rule_ids

    children = [desk.fork(ticket) for _ in range(2)]
    assert (sorted(child.result() for child in children), desk.done("refund")) == (
        [[], ["twice"]],
        1,
    )


def frozen(desk, journal, work):
    """A process that has been stopped where `work` calls its argument, and has lost its lease."""
    child = desk.fork(lambda: work(lambda: os.kill(os.getpid(), signal.SIGSTOP)))
    assert os.WIFSTOPPED(os.waitpid(child.process.pid, os.WUNTRACED)[1])
    desk.outlive(journal)

    def thaw():
        os.kill(child.process.pid, signal.SIGCONT)
        return child.result()

    return thaw


@pytest.mark.parametrize("run_id", ["t1", "t2"], ids=["its own run", "another ticket"])
def test_an_owner_that_stalls_after_reading_the_facts_cannot_pay_on_them(desk, run_id):
    def stalls(freeze):
        desk.after_looking = freeze
        return runtime.execute(desk.ticket(), run_id="t1").codes

    runtime = desk.runtime()
    thaw = frozen(desk, runtime.journal, stalls)
    assert runtime.execute(desk.ticket(), run_id=run_id).effects[0].status == "done"
    calls = desk.calls()
    assert (thaw(), desk.done("refund"), desk.calls()) == (["JOURNAL_ERROR"], 1, calls)
    assert (runtime.resume("t1").fulfilled, desk.done("refund")) == (True, 1)


def test_a_stalled_owners_payment_is_recorded_if_nobody_took_its_run(desk):
    def stalls(freeze):
        desk.after_paying = freeze
        stopped = runtime.execute(desk.ticket(), run_id="t1")
        return stopped.codes, runtime.resume("t1").codes

    runtime = desk.runtime()
    thaw = frozen(desk, runtime.journal, stalls)
    assert thaw() == (["JOURNAL_ERROR"], [])
    assert (desk.done("refund"), desk.calls()) == (1, 2)


def test_a_live_owner_keeps_its_run_for_longer_than_one_lease(file_desk):
    def renewals():
        seen.update(file_desk.sql("SELECT id, expires_at FROM aif_owners"))
        return max(until for _, until in seen) - min(until for _, until in seen) > 5

    desk, seen = file_desk, set()
    desk.before_paying = lambda: desk.wait_for(lambda: time.sleep(0.2) or renewals())
    assert desk.runtime(desk.open(lease_seconds=5)).execute(desk.ticket()).fulfilled
    assert len({owner for owner, _ in seen}) == 1


def test_a_forked_child_goes_on_writing_after_its_parent_has_closed_the_journal(desk):
    def outlives():
        assert runtime.execute(desk.ticket("B"), run_id="before").fulfilled
        turns.wait(40)
        turns.wait(40)
        runtime.execute(desk.ticket("C"), run_id="after")
        desk.die()

    runtime, turns = desk.runtime(), desk.shared.Barrier(2)
    runtime.execute(desk.ticket(), run_id="parent")
    child = desk.fork(outlives)
    turns.wait(40)
    runtime.execute(desk.ticket("D"), run_id="meanwhile")
    runtime.journal.close()
    turns.wait(40)
    assert child.was_killed()
    assert [run.run_id for run in desk.open().runs(status="fulfilled")] == [
        "after",
        "meanwhile",
        "before",
        "parent",
    ]


def test_processes_that_open_a_new_journal_at_once_all_get_it(desk):
    start = desk.shared.Barrier(4)

    def first_use():
        start.wait(40)
        return desk.runtime().execute(desk.ticket(steps="")).codes

    children = [desk.fork(first_use) for _ in range(4)]
    assert [child.result() for child in children] == [[]] * 4
    assert len(list(desk.open().runs())) == 4


def test_a_parent_in_memory_that_is_run_again_cannot_repeat_its_durable_childs_work(file_desk):
    def delegate(prompt):
        codes.append(child.execute(file_desk.ticket(steps="email")).codes)
        return "Done."

    child, codes = file_desk.runtime(), []
    for _ in range(2):
        executor = aif.CallableExecutor(delegate)
        executor.enforces = frozenset({"tools", "resume"})
        parent = child.replace(executor=executor, journal=None)
        assert parent.execute(file_desk.ticket(), run_id="t1").fulfilled
    assert (codes, file_desk.done("email")) == ([[], ["RUN_ID_CONFLICT"]], 1)


def test_a_handlers_child_runs_frames_of_its_own_and_leaves_the_runs_record_whole(desk):
    journal, answers = desk.open(), []
    runtime = desk.runtime(journal)
    inner = runtime.replace(executor=aif.CallableExecutor(lambda prompt: "Aside."))
    aside = aif.request("support").objective("Work.").build()

    def fork_twice():
        children = [desk.fork(lambda: inner.execute(aside).answer) for _ in range(2)]
        answers.extend(child.result() for child in children)

    desk.after_paying = fork_twice
    outcome = runtime.execute(desk.ticket(), run_id="t1")

    assert (outcome.fulfilled, answers) == (True, ["Aside."] * 2)
    assert [run.status for run in desk.open().runs()] == ["fulfilled"] * 3
    assert aif.replay(desk.open(), "t1").ok


def test_a_child_that_exits_through_a_handler_leaves_the_run_and_its_lock_to_its_parent(desk):
    journal, parent = desk.open(), os.getpid()

    def fork_and_exit():
        if (pid := os.fork()) == 0:
            raise SystemExit
        os.waitpid(pid, 0)

    desk.after_paying = fork_and_exit
    try:
        outcome = desk.runtime(journal).execute(desk.ticket(), run_id="t1")
    finally:
        if os.getpid() != parent:
            journal.close()
            os._exit(0)

    assert (outcome.fulfilled, [effect.status for effect in outcome.effects]) == (True, ["done"])
    assert aif.replay(desk.open(), "t1").ok
