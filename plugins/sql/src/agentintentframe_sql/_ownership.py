"""Who may write to a run: one process at a time, for the run and all that is nested in it.

Invariants:
- A process owns a root run through a `Claim`, which it can take only if no live lease has the run.
- Each claim has a new id, stored in the `tenure` column. A write under any other id is `Fenced`.
- A claim that is lost stays lost. Its log writes nothing more, and later readers get a fresh one.
- Taking over a run reads it afresh, and recovers what its last owner left in flight.
- Within a process there is one log for each run. One caller may run it, while others amend it with
  an approval or a late result. The claim is given up when the last of them has finished.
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
from ._writer import Claim, Cursor, Fenced, Writer, heading_row, root_of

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
            if root.cursor.claim is not None:
                root.cursor.claim.lost = True
        self._roots = weakref.WeakValueDictionary()

    def find(self, run_id: str) -> RunLog | None:
        root_id = run_id if run_id in self._roots else self._reader.root_id_of(run_id)
        if root_id is None:
            return None
        if (root := self._roots.get(root_id)) is not None:
            with root.lock:
                if root.cursor.claim is None:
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
        claim = Claim(self._lease.owner()) if root is log else self._claim_of(root)
        if log.chosen or (root is log and log.outer is not None):
            if not self._claim_id(log, claim):
                return False
            log.cursor.has_row = True
        with root.lock:
            claim.walked.add(log.run_id)
            if root is log:
                log.cursor.claim = claim
                with self._mutex:
                    self._roots[log.run_id] = log
        return True

    def _claim_id(self, log: RunLog, claim: Claim) -> bool:
        row = heading_row(log) | {"owner": claim.owner, "tenure": claim.id, "length": 0}
        match = {"run": log.run_id, "family": row["root"], "mine": claim.id}

        def job(transaction: Transaction) -> int:
            inserted = transaction.change(self._insert, row)
            return inserted or transaction.change(self._take_unused, row | match)

        with self._disowning_on_failure(log.run_id, claim):
            return bool(self._database.write(job, sync=False))

    def claim(self, log: RunLog) -> bool:
        root = root_of(log)
        with root.lock:
            claim = self._held(root)
            if claim is None or log.run_id in self._claim_of(root).walked:
                return False
            claim.walked.add(log.run_id)
            return True

    def release(self, log: RunLog) -> None:
        root = root_of(log)
        with root.lock:
            if (claim := root.cursor.claim) is not None:
                claim.walked.discard(log.run_id)
                self._flush(root, claim)

    @contextmanager
    def amending(self, log: RunLog) -> Iterator[None]:
        root, give_up = root_of(log), time.monotonic() + self._wait_seconds
        while True:
            with root.lock:
                if (claim := self._held(root)) is not None:
                    claim.amenders += 1
                    break
            if time.monotonic() > give_up:
                raise aif.RunStateError(f"Another process is running {root.run_id!r}. Try again.")
            time.sleep(0.02)
        try:
            yield
        finally:
            with root.lock:
                claim.amenders -= 1
                self._flush(root, claim)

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
            if not self._write(root, self._claim_of(root), let_go=False):
                self._lease.doubt()
                raise aif.JournalError(
                    "This process's lease ran out while it, or the database, was stalled."
                )

    def _claim_of(self, root: RunLog) -> Claim:
        claim: Claim | None = root.cursor.claim
        if claim is None or claim.lost:
            raise Fenced(root.run_id)
        return claim

    def _held(self, root: RunLog) -> Claim | None:
        """This process's claim, taken now if need be. `None` while another has the run."""
        claim: Claim | None = root.cursor.claim
        if claim is not None:
            if not _is_idle(claim):
                return claim
            with suppress(Fenced):  # an idle claim is one whose last write failed
                self._flush(root, claim, retry=False)
        return self._acquire(root)

    def _acquire(self, root: RunLog) -> Claim | None:
        claim = Claim(self._lease.owner())
        taken = {"run": root.run_id, "owner": claim.owner, "tenure": claim.id}
        with self._disowning_on_failure(root.run_id, claim):
            if not self._database.write(lambda it: it.change(self._take, taken), sync=False):
                return None
            self._reader.read(root.run_id, root)
            if root.cursor.signed and not self._writer.signs:
                raise aif.JournalError(
                    f"The run {root.run_id!r} is signed, and a write without the key would break "
                    "its signature. Open the journal with its signing key."
                )
        root.cursor.claim = claim
        with self._mutex:
            self._roots.setdefault(root.run_id, root)
        recover(root)
        return claim

    def _flush(self, root: RunLog, claim: Claim, retry: bool = True) -> None:
        """Store what is new, and give the run up if nobody here is using it."""
        idle = _is_idle(claim)
        try:
            self._write(root, claim, let_go=idle)
        except BaseException:
            if idle and retry and not claim.lost:
                self._lease.later(lambda: self._flush_again(root, claim))
            raise
        if idle:
            root.cursor.claim = None

    def _flush_again(self, root: RunLog, claim: Claim) -> None:
        with root.lock, suppress(Fenced):
            if root.cursor.claim is claim and _is_idle(claim):
                self._flush(root, claim, retry=False)

    def _write(self, root: RunLog, claim: Claim, let_go: bool) -> bool:
        if claim.lost:
            raise Fenced(root.run_id)
        try:
            return self._writer.write(root, claim, let_go)
        except Fenced:
            # This log may now differ from the record, so later readers get another.
            claim.lost = True
            with self._mutex:
                if self._roots.get(root.run_id) is root:
                    del self._roots[root.run_id]
            self._lease.doubt()
            self._disown(root.run_id, claim)
            raise

    @contextmanager
    def _disowning_on_failure(self, run_id: str, claim: Claim) -> Iterator[None]:
        """A write that seems to fail may have been made, and the lease would keep the run."""
        try:
            yield
        except BaseException:
            self._disown(run_id, claim)
            raise

    def _disown(self, run_id: str, claim: Claim) -> None:
        def job(transaction: Transaction) -> None:
            free = {"run": run_id, "mine": claim.id, "owner": None, "tenure": None}
            if transaction.change(_DISOWN, free):
                transaction.change(_GIVE_UP_EFFECTS, {"run": run_id, "unknown": True})

        self._lease.eventually(lambda: self._database.write(job))


def _is_idle(claim: Claim) -> bool:
    return not claim.walked and not claim.amenders
