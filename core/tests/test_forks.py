"""Real forks. Every model call here costs $0.10, which is also what it reserves."""

import asyncio
import copy
import ctypes
import gc
import multiprocessing
import os
import pickle
import random
import signal
import sys
import threading
import weakref
from contextlib import contextmanager
from functools import cached_property
from types import MethodType

import pytest

import agentintentframe as aif
from agentintentframe import forks
from agentintentframe._journal.shared_table import family_table

FORK = multiprocessing.get_context("fork")
PRICES = {"m": aif.Price(input=0, output=1000)}
WORK = aif.request("desk").objective("Work.").limits(tokens=100).build()
TICKET = aif.request("desk").objective("Refund.").limits(tools=["refund"]).build()
REFUND = aif.ToolCall("refund", {"order": "A1"})


class Paid:
    name = price_key = "m"

    def __init__(self, during=lambda: None):
        self.during = during

    def complete(self, system, messages, tools, max_tokens=None):
        self.during()
        return aif.ModelResponse("Done.", input_tokens=1, output_tokens=100, finish_reason="stop")


class Clerk:
    name = price_key = "m"

    def complete(self, system, messages, tools, max_tokens=None):
        calls = [REFUND] if len(messages) == 1 else []
        return aif.ModelResponse("Done.", calls, input_tokens=1, output_tokens=1)


def paying(budget=None, model=None, **options):
    executor = aif.AgentExecutor(model or Paid())
    return aif.FrameRuntime(executor, prices=PRICES, budget=budget, **options)


def desk(handler, action="allow", **options):
    @aif.tool(key=["order"])
    def refund(order: str):
        """Refund an order."""
        return handler()

    policy = aif.OrgPolicy(privileged_capabilities=["desk"], tools={"refund": {"action": action}})
    return aif.FrameRuntime(aif.AgentExecutor(Clerk()), policy, tools=[refund], **options)


def spend(runtime):
    calls = 0
    while (outcome := runtime.execute(WORK)).fulfilled:
        calls += 1
    assert outcome.codes == ["BUDGET_EXHAUSTED"]
    return calls


def started(work):
    """Fork. The function that is returned gives what the child returned or raised."""
    ours, theirs = FORK.Pipe(duplex=False)

    def report():
        try:
            theirs.send(work())
        except Exception as error:
            theirs.send(error)

    child = FORK.Process(target=report)
    child.start()
    theirs.close()

    def result():
        try:
            assert ours.poll(60), "the child hangs"
            return ours.recv()
        except EOFError:
            return None
        finally:
            child.kill()
            child.join()
            ours.close()

    return result


def in_child(work):
    return started(work)()


def in_children(work, count=4):
    return [result() for result in [started(work) for _ in range(count)]]


def die():
    os.kill(os.getpid(), signal.SIGKILL)


@contextmanager
def held_by_another_thread(*locks):
    taken, over = threading.Event(), threading.Event()

    def hold():
        for lock in locks:
            lock.acquire()
        taken.set()
        over.wait()
        for lock in locks:
            lock.release()

    thread = threading.Thread(target=hold)
    thread.start()
    taken.wait()
    try:
        yield
    finally:
        over.set()
        thread.join()


# Budgets


def test_a_parent_and_its_workers_spend_one_budget_exactly():
    runtime = paying(aif.Budget("day", usd=5))
    assert runtime.execute(WORK).fulfilled
    workers = [started(lambda: spend(runtime)) for _ in range(4)]

    assert 1 + spend(runtime) + sum(result() for result in workers) == 50
    assert runtime.journal.budgets() == [("day", 5, 5, 0)]


def test_a_budget_is_shared_by_workers_that_each_build_a_runtime():
    budget = aif.Budget("day", usd=0.50)

    assert sum(in_children(lambda: spend(paying(budget)))) == 5
    assert spend(paying(budget)) == 0


def test_a_budget_that_workers_name_after_the_fork_is_shared_through_their_journal():
    runtime = paying()

    assert sum(in_children(lambda: spend(runtime.replace(budget=aif.Budget("day", 0.5))))) == 5
    assert runtime.journal.budgets() == [("day", 0.5, 0.5, 0)]


def test_two_budgets_of_one_name_still_meet_on_a_journal_after_a_fork():
    first, second = aif.Budget("day", usd=0.30), aif.Budget("day", usd=0.30)
    runtime = paying(first)

    assert in_child(lambda: runtime.replace(budget=second).execute(WORK).fulfilled)
    assert spend(paying(second)) == 2


def test_grandchildren_share_the_budget_too():
    runtime = paying(aif.Budget("day", usd=0.70))

    assert sum(in_children(lambda: sum(in_children(lambda: spend(runtime), 2)), 2)) == 7


def test_a_killed_workers_hold_counts_as_spent_and_holds_up_nobody():
    budget = aif.Budget("day", usd=0.30)
    in_child(lambda: paying(budget, Paid(die)).execute(WORK))
    runtime = paying(budget)

    assert spend(runtime) == 2
    assert runtime.journal.budgets() == [("day", 0.3, 0.3, 0)]


def test_a_call_in_flight_at_the_fork_is_held_for_the_child_and_settled_once():
    budget, arrived, over = (
        aif.Budget("day", 0.20, wait_seconds=0),
        *map(threading.Semaphore, (0, 0)),
    )
    runtime = paying(budget, Paid(lambda: (arrived.release(), over.acquire())))
    thread = threading.Thread(target=runtime.execute, args=[WORK])
    thread.start()
    arrived.acquire()
    in_the_child = in_child(lambda: spend(paying(budget)))
    over.release()
    thread.join()

    assert (in_the_child, runtime.journal.budgets()) == (1, [("day", 0.2, 0.2, 0)])


def test_a_worker_that_dies_with_the_table_locked_changes_nothing_and_frees_it():
    table = family_table()
    table.set("kept", 1)

    def dies_in_the_middle():
        with table.locked():
            table.set("kept", 2)
            die()

    in_child(dies_in_the_middle)
    assert table.get("kept") == 1


def test_the_table_agrees_with_a_dict_through_compactions():
    table, chance = family_table(), random.Random(5)
    changes = [
        (f"test {chance.randrange(30)}", chance.choice([None, "x" * chance.randrange(3000)]))
        for _ in range(900)
    ]
    for start in range(0, 900, 300):
        in_child(lambda part=changes[start : start + 150]: [table.set(*each) for each in part])
        for each in changes[start + 150 : start + 300]:
            table.set(*each)

    assert {key: table.get(key) for key, _ in changes} == dict(changes)
    assert table._compactions > 1
    for key, _ in changes:
        table.set(key, None)


@pytest.mark.parametrize(
    "copied", [copy.copy, copy.deepcopy, lambda budget: pickle.loads(pickle.dumps(budget))]
)
def test_a_copy_of_a_budget_is_the_same_budget(copied):
    budget = aif.Budget("day", usd=0.30)
    early, runtime = copied(budget), paying(budget)
    assert runtime.execute(WORK).fulfilled
    assert paying(early).execute(WORK).fulfilled

    assert in_child(lambda: spend(paying(copied(budget)))) == 1
    assert spend(runtime) == 0


def test_a_budget_pickled_to_a_stranger_spends_nothing_and_names_the_sql_journal():
    stranger = in_child(lambda: aif.Budget("day", usd=0.30))
    calls = []
    outcome = paying(stranger, Paid(lambda: calls.append(1))).execute(WORK)

    assert (outcome.codes, calls) == (["JOURNAL_ERROR"], [])
    assert "SqlJournal" in outcome.message


def test_a_memory_journal_says_why_it_cannot_be_pickled():
    with pytest.raises(TypeError, match="SqlJournal"):
        pickle.dumps(aif.MemoryJournal())


def test_a_daemon_that_closes_every_file_writes_to_none_and_runs_without_a_budget(tmp_path):
    limited, free = paying(aif.Budget("day", usd=1)), paying()
    path = tmp_path / "log"

    def daemon():
        os.dup2(os.open(path, os.O_RDWR | os.O_CREAT), family_table()._file)
        own = spend(free.replace(budget=aif.Budget("own", usd=0.20)))
        return limited.execute(WORK).codes, free.execute(WORK, run_id="one").codes, own

    assert in_child(daemon) == (["JOURNAL_ERROR"], [], 2)
    assert path.read_bytes() == b""


def test_a_fork_that_tells_python_nothing_cannot_spend_a_copy_of_the_budget():
    def server():
        limited, free = paying(aif.Budget("day", usd=1)), paying()
        if (pid := ctypes.PyDLL(None).fork()) == 0:
            codes = limited.execute(WORK).codes, free.execute(WORK).codes
            os._exit(7 if codes == (["JOURNAL_ERROR"], []) else 1)
        return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])

    assert in_child(server) == 7


# Runs, ids, locks and blocked keys


def test_only_the_process_that_started_a_pending_run_goes_on_with_it():
    paid = []
    runtime = desk(lambda: paid.append(1), "ask")
    approval = runtime.execute(TICKET, run_id="t1").approvals[0].id
    errors = [in_child(lambda: runtime.approve(approval, by="dana"))]
    runtime.approve(approval, by="dana")
    errors.append(in_child(lambda: runtime.resume("t1")))
    errors.append(in_child(lambda: runtime.execute(TICKET, run_id="t1")))

    assert [(type(e), "SqlJournal" in str(e)) for e in errors] == [(aif.RunStateError, True)] * 3
    assert (runtime.resume("t1").fulfilled, paid) == (True, [1])


def test_a_run_that_had_ended_at_the_fork_gives_its_outcome_in_the_child():
    paid = []
    runtime = desk(lambda: paid.append(1))
    runtime.execute(TICKET, run_id="t1")

    assert in_child(lambda: (runtime.execute(TICKET, run_id="t1").fulfilled, paid)) == (True, [1])


def test_one_run_id_is_run_by_one_worker():
    runtime = desk(lambda: "Refunded.")
    results = in_children(lambda: runtime.execute(TICKET, run_id="t1").fulfilled)

    assert results.count(True) == 1
    assert sum("SqlJournal" in str(result) for result in results) == 3
    with pytest.raises(aif.RunStateError, match="SqlJournal"):
        runtime.resume("t1")


def test_a_lock_keeps_other_processes_out_until_it_is_freed_or_its_holder_dies():
    journal = aif.MemoryJournal()
    assert journal.lock("order", "parent")
    assert in_child(lambda: (journal.unlock("order", "parent"), journal.lock("order", "x"))) == (
        None,
        False,
    )
    journal.unlock("order", "parent")

    assert in_child(lambda: journal.lock("order", "child")) is True
    assert journal.lock("order", "parent")


def test_an_unknown_effect_blocks_its_key_in_every_process_until_it_is_resolved():
    paid = []

    def pay():
        paid.append(1)
        if len(paid) == 1:
            raise TimeoutError

    runtime = desk(pay)
    unknown = runtime.execute(TICKET).effects[0].id
    assert in_child(lambda: runtime.execute(TICKET) and len(paid)) == 1

    go = FORK.Event()
    waiting = started(lambda: go.wait() and runtime.execute(TICKET) and len(paid))
    runtime.resolve(unknown, happened=False, by="dana")
    go.set()
    assert waiting() == 2


# A fork inside a run


def test_runs_that_a_handlers_children_start_draw_on_its_runs_dollar_limit(execute):
    inner, calls = paying(), []
    outer = desk(lambda: calls.extend(in_children(lambda: spend(inner))), prices=PRICES)
    frame = aif.request("desk").objective("Go.").limits(tools=["refund"], tokens=100, cost_usd=0.55)

    assert execute(outer, frame).codes == ["BUDGET_EXHAUSTED"]  # for its own last call
    assert sum(calls) == 5


def test_a_handlers_child_keeps_to_the_runs_grant():
    inner, seen = desk(lambda: "Refunded."), []
    outer = aif.FrameRuntime(
        aif.CallableExecutor(
            lambda prompt: seen.append(in_child(lambda: inner.execute(TICKET).effects)) or "Done."
        )
    )

    assert (outer.execute(WORK).fulfilled, seen) == (True, [[]])


def test_a_child_cannot_call_a_tool_whose_effect_the_run_would_never_hear_of():
    paid, seen = [], []

    def child():
        with pytest.raises(aif.RunStopped, match="forked inside a run"):
            next(iter(runtime.tools))(order="B2")
        return paid

    def handler():
        paid.append(1)
        if len(paid) == 1:
            seen.append(in_child(child))

    runtime = desk(handler)
    assert (runtime.execute(TICKET).fulfilled, seen) == (True, [[1]])


@pytest.mark.parametrize("ending", [lambda: None, lambda: sys.exit(3)], ids=["returns", "exits"])
def test_a_child_that_comes_back_from_a_handler_does_not_go_on_with_the_run(ending):
    parent, statuses = os.getpid(), []

    def handler():
        if (pid := os.fork()) == 0:
            return ending()
        return statuses.append(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))

    runtime, status = desk(handler, prices=PRICES, budget=aif.Budget("day", usd=10)), 1
    try:
        outcome = runtime.execute(TICKET)
    except (aif.RunStateError, SystemExit):
        status = 7
        raise
    finally:
        if os.getpid() != parent:
            os._exit(status)

    assert (outcome.fulfilled, statuses) == (True, [7])
    assert runtime.journal.spent_usd("day") == 0.002


# Locks, threads and loops


def test_a_child_has_a_background_loop_of_its_own():
    async def answer(prompt):
        await asyncio.sleep(0)
        return str(os.getpid())

    runtime = aif.FrameRuntime(aif.CallableExecutor(answer))
    assert runtime.execute(WORK).answer == str(os.getpid())
    assert in_child(lambda: runtime.execute(WORK).answer == str(os.getpid())) is True


def test_locks_that_another_thread_held_at_the_fork_are_free_in_the_child():
    locks = [forks.new_lock(), forks.new_rlock()]
    properties = [p for p in vars(aif.OrgPolicy).values() if isinstance(p, cached_property)]
    with held_by_another_thread(*locks, *(p.lock for p in properties if hasattr(p, "lock"))):
        assert in_child(lambda: [lock.acquire(False) for lock in locks]) == [True, True]
        assert in_child(lambda: desk(lambda: "Refunded.").execute(TICKET).fulfilled) is True


def test_workers_forked_from_a_busy_process_all_finish():
    runtime, over = paying(aif.Budget("day", usd=10**6)), threading.Event()

    def busy():
        while not over.is_set():
            runtime.execute(WORK)

    threads = [threading.Thread(target=busy) for _ in range(3)]
    for thread in threads:
        thread.start()
    try:
        results = in_children(lambda: runtime.execute(WORK).fulfilled, 10)
    finally:
        over.set()
        for thread in threads:
            thread.join()

    assert results == [True] * 10
    assert runtime.journal.budgets()[0].held_usd == 0


def test_a_hook_that_goes_with_its_function_goes_quietly(monkeypatch):
    """As at exit, when one collection takes both."""
    complaints = []
    monkeypatch.setattr("sys.unraisablehook", complaints.append)
    gc.collect()
    pool = type("Pool", (), {})()
    pool.reset = MethodType(lambda self: None, pool)
    forks.after_fork(pool.reset)
    gone = weakref.ref(pool)
    del pool
    gc.collect()
    assert (gone(), complaints) == (None, [])
