"""A worker: DBOS hands it a run's id, and it resumes that run."""

import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress

from dbos import DBOS, DBOSPortableJSONSerializer

import agentintentframe as aif
from agentintentframe.storage import Pace, TamperedError, take_up

from ._deliveries import APPLICATION, SCHEMA, VERSION, WORKFLOW, reporting
from ._limits import Limits
from ._log import NotResumed, logger, relaying_dbos
from ._monitor import Monitor
from ._pickles import refusing_pickles
from ._queue import Queue
from ._throttle import Throttle

_MOST_TAKEOVERS = 25
_WATCH_SECONDS = 1.0
_A_WEEK_OF_TRIES = 600_000
_only_worker = threading.Lock()


def work(
    queue: Queue,
    stop: threading.Event,
    *,
    concurrency: int | None = None,
    total_concurrency: int | None = None,
    per_minute: int | None = None,
) -> None:
    """Do the queue's runs until `stop` is set, then finish those under way.

    The limits are the queue's, so they bind all its workers: runs at once on each, runs at once on
    all, and runs begun in a minute. `None` keeps a limit as it is, and 0 lifts either of the last
    two. A process has room for one worker, and for no other use of DBOS.
    """
    if os.environ.get("DBOS__CLOUD") == "true":
        raise aif.ConfigError("DBOS__CLOUD would connect this worker to DBOS's service. Unset it.")
    if not _only_worker.acquire(blocking=False):
        raise aif.ConfigError("This process has a worker already. Start another process.")
    worker_id = f"worker-{os.getpid()}-{os.urandom(6).hex()}"
    monitor, limits = Monitor(queue, worker_id), Limits(queue._deliveries.client, queue.name)
    with ExitStack() as stack:
        stack.callback(_only_worker.release)
        stack.enter_context(refusing_pickles())
        stack.enter_context(relaying_dbos())
        limits.choose(concurrency, total_concurrency, per_minute)
        throttle, words = (
            Throttle(limits, queue.runtime.journal, queue.name, worker_id),
            limits.in_words(),
        )
        stack.enter_context(monitor.alive())
        stack.callback(DBOS.destroy, destroy_registry=True, workflow_completion_timeout_sec=86_400)
        _launch(queue, worker_id, throttle)
        logger.info("%s is serving the queue %s: %s.", worker_id, queue.name, words)
        # These two end before the runs under way do, so that other workers take them over.
        stack.callback(monitor.give_up_turn)
        stack.enter_context(_in_background(throttle.keep_on))
        _keep_watch(monitor, stop)


@contextmanager
def _in_background(task: Callable[[threading.Event], None]) -> Iterator[None]:
    over = threading.Event()
    thread = threading.Thread(target=task, args=(over,), name="aif-worker", daemon=True)
    thread.start()
    try:
        yield
    finally:
        over.set()
        thread.join()


def _keep_watch(monitor: Monitor, stop: threading.Event) -> None:
    pause, was_away = 0.0, False
    while not stop.wait(pause):
        began = time.monotonic()
        try:
            monitor.look()
            was_away = False
        except aif.JournalError as error:
            if not was_away:
                logger.warning("%s This worker waits for it.", error)
            was_away = True
        # However many runs are paused, looking takes a small share of this worker's time.
        pause = max(_WATCH_SECONDS, 0 if was_away else min(30, 5 * (time.monotonic() - began)))


def _launch(queue: Queue, worker_id: str, throttle: Throttle) -> None:
    DBOS(
        config={
            "name": APPLICATION,
            "system_database_url": queue._deliveries.url,
            "dbos_system_schema": SCHEMA,
            "application_version": VERSION,
            "executor_id": worker_id,
            "serializer": DBOSPortableJSONSerializer(),
            "sys_db_pool_size": 6,
            "run_migrations": False,
            "enable_otlp": False,
            "log_level": "ERROR",
        }
    )

    @DBOS.step(name="go_on", retries_allowed=True, max_attempts=_A_WEEK_OF_TRIES, backoff_rate=1.0)
    def go_on(run_id: str) -> bool:
        return _resume(queue.runtime, run_id, throttle.pace)

    @DBOS.workflow(name=WORKFLOW, max_recovery_attempts=_MOST_TAKEOVERS)
    def deliver(run_id: str) -> None:
        if not go_on(run_id):
            raise NotResumed("The run could not be resumed. See the worker's log.")

    DBOS.listen_queues([queue.name])
    with reporting():
        DBOS.launch()


def _resume(runtime: aif.FrameRuntime, run_id: str, pace: Pace) -> bool:
    """Raises only to be tried again. DBOS stores what is raised, so that holds no foreign text."""
    try:
        with suppress(_Outage):
            if "JOURNAL_ERROR" not in _outcome(runtime, run_id, pace).codes:
                return True
    except BaseException as error:  # or a tool's sys.exit() would keep its slot for ever
        is_ours = isinstance(error, aif.RunStateError | aif.ConfigError | aif.JournalError)
        logger.error("%r is left as it is: %s", run_id, error if is_ours else type(error).__name__)
        return False
    raise _Outage


def _outcome(runtime: aif.FrameRuntime, run_id: str, pace: Pace) -> aif.Outcome:
    time.sleep(pace.pause_left())  # before the run's deadline begins to count
    try:
        return take_up(run_id, runtime, pace)
    except TamperedError:
        raise
    except aif.JournalError:
        raise _Outage from None


class _Outage(Exception):
    """The journal is away, and the run has not ended."""
