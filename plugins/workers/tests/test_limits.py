"""DBOS's limits, and how a rate limit lowers them."""

import sys
import threading
import time
from types import SimpleNamespace

import pytest

import agentintentframe as aif
from agentintentframe_sql import SqlJournal
from agentintentframe_workers import Queue, _throttle, work
from agentintentframe_workers._limits import Limits
from plugins.workers.tests.fleet import until
from plugins.workers.tests.serving import serving, sql

FRAME = aif.request("work").objective("Work.").build()


def rate_limit(seconds):
    return aif.ExecutorError(
        "Slow down.", code="PROVIDER_RATE_LIMIT", transient=True, billed=False, retry_after=seconds
    )


@pytest.fixture(scope="module")
def served(postgres):
    """A worker whose calls wait at a turnstile."""
    url = postgres.new_database()
    state = SimpleNamespace(url=url, calls=[], faults=[], turnstile=threading.Semaphore(0))

    def model(prompt):
        state.calls.append(prompt)
        assert state.turnstile.acquire(timeout=50)
        if state.faults:
            raise state.faults.pop()
        return "Done."

    runtime = aif.FrameRuntime(aif.CallableExecutor(model), journal=SqlJournal(url))
    with serving(runtime, concurrency=4, total_concurrency=3, per_minute=1000) as state.queue:
        state.limits = Limits(state.queue._deliveries.client, state.queue.name)
        until(lambda: state.limits.allowed() == 3, 50)
        yield state
        state.turnstile.release(100)


@pytest.fixture
def desk(served):
    def begun(count):
        """A poll that was to begin more would by now have done so."""
        until(lambda: len(served.calls) >= count, 50)
        time.sleep(0.3)
        return len(served.calls)

    def finish(ids):
        served.turnstile.release(len(ids))
        return [outcome.fulfilled for _, outcome in served.queue.results(ids, 50)]

    served.calls.clear()
    served.begun, served.finish = begun, finish
    served.submit = lambda count: [served.queue.submit(FRAME) for _ in range(count)]
    return served


def throttle_of_another_worker(desk, journal):
    return _throttle.Throttle(desk.limits, journal, desk.queue.name, "other")


def test_the_total_counts_what_other_workers_have_in_hand(desk):
    with Queue(desk.queue.runtime, label="elsewhere") as unserved:
        unserved.submit(aif.Job(FRAME, "theirs"))
    theirs = "WHERE workflow_uuid = 'theirs@0' RETURNING 1"
    taken = f"queue_name = '{desk.queue.name}', status = 'PENDING', executor_id = 'other'"
    with SqlJournal(desk.url) as journal:
        assert journal.lock("worker other", "other")
        sql(desk.url, f"UPDATE aif_dbos.workflow_status SET {taken} {theirs}")
        ids = desk.submit(3)
        assert desk.begun(2) == 2
    assert desk.finish([*ids, "theirs"]) == [True] * 4  # taken over, as that lease has ended


def test_no_more_runs_begin_in_a_minute_than_are_allowed(desk):
    [(before,)] = sql(desk.url, "SELECT count(*) FROM aif_dbos.workflow_status WHERE rate_limited")
    desk.limits.choose(None, None, before + 1)
    ids = desk.submit(2)
    assert desk.begun(1) == 1
    desk.limits.choose(None, None, 0)
    assert desk.finish(ids) == [True] * 2


def test_a_limit_holds_until_it_is_given_again(desk):
    limits = Limits(desk.queue._deliveries.client, "unserved")
    limits.choose(None, None, None)
    assert limits.in_words() == "8 runs at once on each worker"
    limits.choose(32, 2, 60)
    limits.choose(None, None, None)
    assert limits.in_words() == "32 runs at once on each worker, 2 on all, 60 a minute"
    limits.choose(None, 0, 0)
    assert (limits.in_words(), limits.allowed()) == ("32 runs at once on each worker", 32)


def test_another_workers_rate_limit_stops_this_one_and_then_halves_it(desk):
    with SqlJournal(desk.url) as journal:
        throttle = throttle_of_another_worker(desk, journal)
        throttle.pace.failed(time.monotonic(), rate_limit(0.05))
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(throttle.pace, "pause_left", lambda: 1)
            until(lambda: throttle.tick() or desk.limits.allowed() == 0, 50)
            ids = desk.submit(3)
            assert desk.begun(0) == 0
        throttle.tick()
        assert desk.begun(1) == 1
        for _ in range(3):
            throttle.pace.answered()
        throttle.tick()
        assert desk.begun(3) == 3
        assert journal.lock(f"brake {desk.queue.name}", "a third")
    assert desk.finish(ids) == [True] * 3


def test_a_worker_that_dies_while_it_has_paused_the_rest_does_not_stop_them_for_ever(desk):
    with SqlJournal(desk.url) as journal:
        throttle = throttle_of_another_worker(desk, journal)
        throttle.pace.failed(time.monotonic(), rate_limit(60))
        until(lambda: throttle.tick() or desk.limits.allowed() == 0, 50)
    assert desk.finish(desk.submit(1)) == [True]


def test_a_worker_that_gets_no_replies_stops_holding_the_rest_back(desk, monkeypatch):
    with SqlJournal(desk.url) as journal:
        throttle = throttle_of_another_worker(desk, journal)
        throttle.pace.failed(time.monotonic(), rate_limit(0))
        until(lambda: throttle.tick() or desk.limits.allowed() == 1, 50)
        throttle._changed_at = throttle._refreshed_at = time.monotonic() - 91
        throttle.tick()
        assert desk.limits.allowed() == 3


def test_a_rate_limit_in_a_run_lowers_the_queues_limit_until_replies_come_back(desk):
    desk.faults.append(rate_limit(0))
    ids = desk.submit(1)
    desk.turnstile.release()
    until(lambda: desk.limits.allowed() == 1, 50)
    assert desk.finish(ids + desk.submit(2)) == [True] * 3
    until(lambda: desk.limits.allowed() == 3, 50)


def test_a_run_that_is_withdrawn_as_it_begins_still_gives_its_outcome(desk):
    (run_id,) = desk.submit(1)
    until(lambda: desk.calls, 50)
    desk.queue._deliveries.client.delete_workflow(f"{run_id}@0")
    with pytest.raises(TimeoutError):
        list(desk.queue.results([run_id], 0))
    assert desk.finish([run_id]) == [True]


def test_a_run_that_cannot_be_resumed_is_logged_once_and_tried_again_if_submitted_again(
    desk, caplog, monkeypatch
):
    job = aif.Job(FRAME, "stuck")
    with monkeypatch.context() as patch:
        patch.setattr("agentintentframe_workers._worker.take_up", lambda *_: sys.exit("Secret."))
        with pytest.raises(aif.RunStateError, match=r"'stuck' .* could not be resumed"):
            list(desk.queue.results([desk.queue.submit(job)], 50))
    assert desk.finish([desk.queue.submit(job)]) == [True]
    errors = [record.getMessage() for record in caplog.records if record.levelname == "ERROR"]
    assert errors == ["'stuck' is left as it is: SystemExit"]


def test_a_process_has_one_worker(desk):
    with pytest.raises(aif.ConfigError, match="has a worker already"):
        work(desk.queue, threading.Event())


@pytest.mark.parametrize("limits", [(0, None, None), (None, -1, None), (None, None, 1.5)])
def test_a_limit_that_cannot_work_is_refused(desk, limits):
    with pytest.raises(aif.ConfigError, match="is from"):
        desk.limits.choose(*limits)
