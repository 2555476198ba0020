"""Who may write to a run: one process at a time, for the run and all that is nested in it.

Within that process there is one log for each run, as in the in-memory journal. One caller may walk
it, while others amend it with an approval or a late result.
"""

from __future__ import annotations

import threading
import time
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import sqlalchemy as sa

import agentintentframe as aif
from agentintentframe.forks import new_lock
from agentintentframe.storage import RunLog, recover

from ._database import Database, Transaction
from ._lease import Lease
from ._reader import Reader
from ._schema import effects, locks, runs, storable
from ._writer import Cursor, Fenced, Tenure, Writer, heading_row, root_of

_CANCEL = "cancel "  # no other lock's name has a space, since those are digests
_THIS_RUN = runs.c.id == sa.bindparam("run")
_DISOWN = runs.update().where(_THIS_RUN, runs.c.tenure == sa.bindparam("mine"))
_GIVE_UP_EFFECTS = effects.update().where(effects.c.root == sa.bindparam("run"))


class Ownership:
    def __init__(
        self, database: Database, lease: Lease, reader: Reader, writer: Writer, wait_seconds: float
    ) -> None:
        self._database = database
        self._lease = lease
        self._reader = reader
        self._writer = writer
        self._wait_seconds = wait_seconds
        free = sa.or_(runs.c.owner.is_(None), ~lease.is_live(runs.c.owner))
        self._take = runs.update().where(_THIS_RUN, free)
        self._insert = database.insert_new(runs)
        # An id is unused if whoever claimed it wrote nothing, and has died or lost the run since.
        superseded = sa.and_(
            runs.c.root == sa.bindparam("family"),
            runs.c.root != runs.c.id,
            runs.c.tenure != sa.bindparam("mine"),
        )
        self._take_unused = runs.update().where(_THIS_RUN, runs.c.length == 0, free | superseded)
        self._roots: weakref.WeakValueDictionary[str, RunLog] = weakref.WeakValueDictionary()
        self._mutex = new_lock()
        self._request = database.insert_new(locks)
        self._requests = sa.select(locks.c.name, locks.c.holder).where(
            locks.c.name.startswith(_CANCEL), lease.is_live(locks.c.owner)
        )
        lease.on_beat = weakref.WeakMethod(self._obey_cancellations)

    def begin_afresh(self) -> None:
        """In a forked child, whose copies of its parent's runs must write nothing."""
        for root in list(self._roots.values()):
            root.lock = threading.RLock()
            if root.cursor.tenure is not None:
                root.cursor.tenure.lost = True
        self._roots = weakref.WeakValueDictionary()

    def find(self, run_id: str) -> RunLog | None:
        root_id = run_id if run_id in self._roots else self._reader.root_id_of(run_id)
        if root_id is None:
            return None
        if (root := self._roots.get(root_id)) is not None:
            with root.lock:
                if root.cursor.tenure is None:
                    self._reader.read(root_id, root)
        elif (fresh := self._reader.read(root_id, None)) is None:
            return None
        elif not fresh.records:  # it is not yet known whose run this will be
            return fresh
        else:
            with self._mutex:
                root = self._roots.setdefault(root_id, fresh)
        return next((member for member in root.family() if member.run_id == run_id), None)

    def open(self, log: RunLog) -> bool:
        """A random id is new, and so is one made from its root's. Their rows can wait."""
        log.cursor, root = Cursor.at_start(log), root_of(log)
        # The lease comes first, so that no lock of the run's can be under an older one.
        tenure = Tenure(self._lease.owner()) if root is log else self._tenure_of(root)
        if log.chosen or (root is log and log.outer is not None):
            if not self._claim_id(log, tenure):
                return False
            log.cursor.has_row = True
        with root.lock:
            tenure.walked.add(log.run_id)
            if root is log:
                log.cursor.tenure = tenure
                with self._mutex:
                    self._roots[log.run_id] = log
        return True

    def _claim_id(self, log: RunLog, tenure: Tenure) -> bool:
        row = heading_row(log) | {"owner": tenure.owner, "tenure": tenure.id, "length": 0}
        match = {"run": log.run_id, "family": row["root"], "mine": tenure.id}

        def job(transaction: Transaction) -> int:
            inserted = transaction.change(self._insert, row)
            return inserted or transaction.change(self._take_unused, row | match)

        with self._disowning_on_failure(log.run_id, tenure):
            return bool(self._database.write(job, sync=False))

    def claim(self, log: RunLog) -> bool:
        root = root_of(log)
        with root.lock:
            tenure = self._held(root)
            if tenure is None or log.run_id in self._tenure_of(root).walked:
                return False
            tenure.walked.add(log.run_id)
            return True

    def release(self, log: RunLog) -> None:
        root = root_of(log)
        with root.lock:
            if (tenure := root.cursor.tenure) is not None:
                tenure.walked.discard(log.run_id)
                self._flush(root, tenure)

    @contextmanager
    def amending(self, log: RunLog) -> Iterator[None]:
        root, give_up = root_of(log), time.monotonic() + self._wait_seconds
        while True:
            with root.lock:
                if (tenure := self._held(root)) is not None:
                    tenure.amenders += 1
                    break
            if time.monotonic() > give_up:
                raise aif.RunStateError(f"Another process is running {root.run_id!r}. Try again.")
            time.sleep(0.02)
        try:
            yield
        finally:
            with root.lock:
                tenure.amenders -= 1
                self._flush(root, tenure)

    @contextmanager
    def request_cancel(self, log: RunLog, by: str) -> Iterator[None]:
        """The request is a lock, which ends with this lease. The owner's heartbeat sees it."""
        row = {"name": _CANCEL + log.run_id, "holder": storable(by), "owner": self._lease.owner()}
        mine = locks.delete().where(locks.c.name == row["name"], locks.c.owner == row["owner"])
        self._database.write(lambda it: it.change(self._request, row), sync=False)
        try:
            yield
        finally:
            self._lease.eventually(lambda: self._database.write(lambda it: it.change(mine, {})))

    def _obey_cancellations(self) -> None:
        with self._mutex:
            walked = {name: root for name, root in self._roots.items() if root.cancel is not None}
        for name, by in self._database.rows(self._requests, {}) if walked else ():
            if (root := walked.get(name.removeprefix(_CANCEL))) and (cancel := root.cancel):
                cancel(by)

    def commit(self, log: RunLog) -> None:
        root = root_of(log)
        with root.lock:
            if not self._write(root, self._tenure_of(root), let_go=False):
                self._lease.doubt()
                raise aif.JournalError(
                    "This process's lease ran out while it, or the database, was stalled."
                )

    def _tenure_of(self, root: RunLog) -> Tenure:
        tenure: Tenure | None = root.cursor.tenure
        if tenure is None or tenure.lost:
            raise Fenced(root.run_id)
        return tenure

    def _held(self, root: RunLog) -> Tenure | None:
        """This process's tenure, taken now if need be. `None` while another has the run."""
        tenure: Tenure | None = root.cursor.tenure
        if tenure is not None:
            if not _is_idle(tenure):
                return tenure
            with suppress(Fenced):  # an idle tenure is one whose last write failed
                self._flush(root, tenure, retry=False)
        return self._acquire(root)

    def _acquire(self, root: RunLog) -> Tenure | None:
        tenure = Tenure(self._lease.owner())
        taken = {"run": root.run_id, "owner": tenure.owner, "tenure": tenure.id}
        with self._disowning_on_failure(root.run_id, tenure):
            if not self._database.write(lambda it: it.change(self._take, taken), sync=False):
                return None
            self._reader.read(root.run_id, root)
            if root.cursor.signed and not self._writer.signs:
                raise aif.JournalError(
                    f"The run {root.run_id!r} is signed, and a write without the key would break "
                    "its signature. Open the journal with its signing key."
                )
        root.cursor.tenure = tenure
        with self._mutex:
            self._roots.setdefault(root.run_id, root)
        recover(root)
        return tenure

    def _flush(self, root: RunLog, tenure: Tenure, retry: bool = True) -> None:
        """Store what is new, and give the run up if nobody here is using it."""
        idle = _is_idle(tenure)
        try:
            self._write(root, tenure, let_go=idle)
        except BaseException:
            if idle and retry and not tenure.lost:
                self._lease.later(lambda: self._flush_again(root, tenure))
            raise
        if idle:
            root.cursor.tenure = None

    def _flush_again(self, root: RunLog, tenure: Tenure) -> None:
        with root.lock, suppress(Fenced):
            if root.cursor.tenure is tenure and _is_idle(tenure):
                self._flush(root, tenure, retry=False)

    def _write(self, root: RunLog, tenure: Tenure, let_go: bool) -> bool:
        if tenure.lost:
            raise Fenced(root.run_id)
        try:
            return self._writer.write(root, tenure, let_go)
        except Fenced:
            # This log may now differ from the record, so later readers get another.
            tenure.lost = True
            with self._mutex:
                if self._roots.get(root.run_id) is root:
                    del self._roots[root.run_id]
            self._lease.doubt()
            self._disown(root.run_id, tenure)
            raise

    @contextmanager
    def _disowning_on_failure(self, run_id: str, tenure: Tenure) -> Iterator[None]:
        """A write that seems to fail may have been made, and the lease would keep the run."""
        try:
            yield
        except BaseException:
            self._disown(run_id, tenure)
            raise

    def _disown(self, run_id: str, tenure: Tenure) -> None:
        def job(transaction: Transaction) -> None:
            free = {"run": run_id, "mine": tenure.id, "owner": None, "tenure": None}
            if transaction.change(_DISOWN, free):
                transaction.change(_GIVE_UP_EFFECTS, {"run": run_id, "unknown": True})

        self._lease.eventually(lambda: self._database.write(job))


def _is_idle(tenure: Tenure) -> bool:
    return not tenure.walked and not tenure.amenders
