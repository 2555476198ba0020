"""This process's lease. Every run, reservation and lock that it owns lasts only as long.

Invariants:
- Expiry is judged by the database's clock. A thread renews the lease four times in each term.
- An expired lease is never renewed, since others may have acted on its expiry. The process takes a
  new one, and whatever the old one owned can start nothing more.
- An expired lease's reservations are charged in full, since their calls may have been billed.
- A release that fails is tried again, in order, or a live lease would keep the thing for ever.
"""

from __future__ import annotations

import os
import threading
import time
import weakref
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import sqlalchemy as sa

import agentintentframe as aif

from ._database import Database, Transaction
from ._schema import budgets, holds, locks, owners

Write = Callable[[], object]

_MINE = owners.c.id == sa.bindparam("me")
_GIVE_UP = owners.delete().where(_MINE)
_FREE_LOCKS = locks.delete().where(locks.c.owner.not_in(sa.select(owners.c.id)))
_DROP_HOLDS = (
    holds.delete()
    .where(holds.c.owner.not_in(sa.select(owners.c.id)))
    .returning(holds.c.budget, holds.c.amount)
)
SETTLE = (
    budgets.update()
    .where(budgets.c.name == sa.bindparam("budget"))
    .values(
        held=budgets.c.held - sa.bindparam("amount", type_=sa.BigInteger),
        spent=budgets.c.spent + sa.bindparam("cost", type_=sa.BigInteger),
    )
    .returning(budgets.c.spent)
)


class Lease:
    def __init__(self, database: Database, seconds: float) -> None:
        self._database = database
        self._seconds = seconds
        now = database.now
        self._take = owners.insert().values(id=sa.bindparam("me"), expires_at=now + seconds)
        renewable = owners.update().where(_MINE, owners.c.expires_at > now)
        self._extend = renewable.values(expires_at=now + seconds)
        self._drop_expired = owners.delete().where(owners.c.expires_at <= now)
        # Locked, so that whoever finds the lease expired waits for this write and then sees it.
        live = sa.select(owners.c.id).where(_MINE, owners.c.expires_at > now)
        self._hold_on = live.with_for_update(read=True, key_share=True)
        self.on_beat: Callable[[], Write | None] = lambda: None  # a weak reference
        self.begin_afresh()

    def begin_afresh(self) -> None:
        """As a forked child must: the lease, and what is owed, are its parent's."""
        self._mutex = threading.RLock()
        self._paying = threading.Lock()
        self._id: str | None = None
        self._sure_until = 0.0
        self._stop: threading.Event | None = None
        self._owed: deque[Write] = deque()
        self._retries: deque[Write] = deque()

    def is_live(self, owner: Any) -> sa.Exists:
        return sa.exists().where(owners.c.id == owner, owners.c.expires_at > self._database.now)

    def holds(self, transaction: Transaction, owner: str) -> bool:
        """Whether that lease is live. If so, it is not reaped until the transaction ends."""
        return bool(transaction.rows(self._hold_on, {"me": owner}))

    def owner(self) -> str:
        """The id of a live lease. Call it outside any transaction."""
        if (owner := self._id) is not None and time.time() < self._sure_until:
            return owner
        with self._mutex:
            if self._id is None or time.time() >= self._sure_until:
                self._renew()
            if self._stop is None:
                self._stop = threading.Event()
                beat = (weakref.ref(self), self._stop, self._seconds / 4)
                name = "agentintentframe-lease"
                threading.Thread(target=_keep_renewing, name=name, args=beat, daemon=True).start()
            assert self._id is not None
            return self._id

    def doubt(self) -> None:
        """A write has found a lease expired, so ask the database before using this one again."""
        self._sure_until = 0.0

    def eventually(self, write: Write) -> None:
        """Write now or, if the database is away, when it is back, in order. It must be idempotent.

        Letting go of something cannot simply fail: the lease would keep it held for ever.
        """
        if not self._owed:
            with suppress(aif.JournalError):
                write()
                return
        self._owed.append(write)

    def later(self, write: Write) -> None:
        """Keep trying a write that has failed. If it never succeeds, it holds up no other."""
        self._retries.append(write)

    def reap(self) -> bool:
        """Charge the holds of expired leases in full, and free their locks. True if any was."""

        def job(transaction: Transaction) -> bool:
            transaction.change(self._drop_expired, {})
            freed = transaction.change(_FREE_LOCKS, {})
            charges = sorted(transaction.rows(_DROP_HOLDS, {}))
            for name, amount in charges:
                transaction.rows(SETTLE, {"budget": name, "amount": amount, "cost": amount})
            return bool(freed or charges)

        self._pay()  # what is in the way may be something that this process has failed to let go
        return self._database.write(job, sync=False)

    def close(self) -> None:
        """Give the lease up, so that nobody has to wait for it to expire."""
        if self._stop is None:
            return
        self._catch_up()
        with self._mutex, suppress(aif.JournalError):
            if self._stop is not None:
                self._stop.set()
                me, self._id, self._stop = {"me": self._id}, None, None
                self._database.write(lambda it: it.change(_GIVE_UP, me), sync=False)

    def _renew(self) -> None:
        def job(transaction: Transaction) -> str:
            if self._id and transaction.change(self._extend, {"me": self._id}):
                return self._id
            transaction.change(self._take, {"me": (fresh := os.urandom(12).hex())})
            return fresh

        asked_at = time.time()
        self._id = self._database.write(job, sync=False)
        self._sure_until = asked_at + self._seconds * 0.75

    def _pay(self) -> None:
        with self._paying:
            while self._owed:
                self._owed[0]()
                self._owed.popleft()

    def _catch_up(self) -> None:
        with suppress(aif.JournalError):
            self._pay()
        with suppress(aif.JournalError, IndexError):
            for _ in range(len(self._retries)):
                write = self._retries.popleft()
                try:
                    write()
                except aif.JournalError:
                    self._retries.append(write)
                    raise

    def _beat(self, stop: threading.Event) -> None:
        with suppress(aif.JournalError):
            with self._mutex:
                if stop.is_set():
                    return
                self._renew()
            self._catch_up()
            if (listener := self.on_beat()) is not None:
                listener()


def _keep_renewing(reference: weakref.ref[Lease], stop: threading.Event, seconds: float) -> None:
    while not stop.wait(seconds) and (lease := reference()) is not None:
        lease._beat(stop)
        del lease
