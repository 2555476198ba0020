"""A budget that processes share."""

import os
import threading
from collections import defaultdict
from typing import Any

import sqlalchemy as sa

import agentintentframe as aif
from agentintentframe.storage import Account, Balance, Fit

from ._chain import sha256
from ._database import Database, Transaction
from ._lease import SETTLE, Lease
from ._schema import budgets, holds, storable

_LARGEST = 2**62  # picodollars, about $4.6 million: sums must fit a 64-bit column

_NAMED = budgets.c.name == sa.bindparam("budget")
_LIMIT = sa.bindparam("most", type_=sa.BigInteger)
_HOLD = (
    budgets.update()
    .where(_NAMED, budgets.c.spent + budgets.c.held <= sa.bindparam("room", type_=sa.BigInteger))
    .values(held=budgets.c.held + sa.bindparam("amount", type_=sa.BigInteger), ceiling=_LIMIT)
)
_NOTE_LIMIT = (
    budgets.update()
    .where(_NAMED, budgets.c.ceiling.is_distinct_from(_LIMIT))
    .values(ceiling=_LIMIT)
)
_DROP_HOLD = holds.delete().where(holds.c.id == sa.bindparam("hold"))
_SPENT = sa.select(budgets.c.spent).where(_NAMED)


def budget_key(name: str) -> str:
    return name if storable(name) == name else sha256(name)


def balances(database: Database, lease: Lease) -> list[Balance]:
    with database.reading() as connection:
        rows = connection.execute(_figures(lease).add_columns(*budgets.c["name", "ceiling"])).all()
    return sorted(
        Balance(name, limit and limit / 10**12, int(spent) / 10**12, int(held) / 10**12)
        for spent, held, name, limit in rows
    )


def _figures(lease: Lease) -> sa.Select[Any]:
    """What is spent, and held. An expired hold counts as spent, even before it is reaped."""
    expired = holds.c.budget == budgets.c.name, ~lease.is_live(holds.c.owner)
    lost = sa.select(sa.func.coalesce(sa.func.sum(holds.c.amount), 0)).where(*expired)
    amount = lost.scalar_subquery()
    return sa.select(budgets.c.spent + amount, budgets.c.held - amount)


class SqlAccount(Account):
    """Each hold is a row, so that settling it twice, or after it was charged, changes nothing."""

    def __init__(self, name: str, database: Database, lease: Lease) -> None:
        self._name = budget_key(name)
        self._database = database
        self._lease = lease
        self._open = database.insert_new(budgets).values(name=self._name, spent=0, held=0)
        self._read = _figures(lease).where(_NAMED)
        self.begin_afresh()

    def begin_afresh(self) -> None:
        self._mutex = threading.Lock()
        self._hold_ids: defaultdict[int, list[str]] = defaultdict(list)  # equal holds are alike

    @property
    def spent(self) -> int:  # type: ignore[override]
        return self._figures()[0]

    @property
    def held(self) -> int:  # type: ignore[override]
        return self._figures()[1]

    def hold(self, amount: int, limit: int) -> Fit:
        limit = min(limit, _LARGEST)
        amount = min(amount, limit + 1)  # any more is refused alike, and might not fit a column
        room = limit - amount
        fit = self._hold(amount, room)
        return self._hold(amount, room) if fit == "wait" and self._lease.reap() else fit

    def _hold(self, amount: int, room: int) -> Fit:
        hold_id, owner = os.urandom(12).hex(), self._lease.owner()
        wanted = {"budget": self._name, "amount": amount, "room": room}
        wanted["most"] = limit = room + amount

        def job(transaction: Transaction) -> Fit:
            if not transaction.change(_HOLD, wanted):
                transaction.change(self._open, {})
                if not transaction.change(_HOLD, wanted):
                    transaction.change(_NOTE_LIMIT, {"budget": self._name, "most": limit})
                    ((spent,),) = transaction.rows(_SPENT, {"budget": self._name})
                    return "never" if spent > room else "wait"
            transaction.insert(holds, [(hold_id, self._name, amount, owner)])
            return "held"

        try:
            fit = self._database.write(job)
        except BaseException:  # it may have been written all the same
            self._lease.later(lambda: self._settle(hold_id, amount, 0))
            raise
        if fit == "held":
            with self._mutex:
                self._hold_ids[amount].append(hold_id)
        return fit

    def settle(self, held: int, cost: int) -> int:
        with self._mutex:
            ids = self._hold_ids[held]
            hold_id = ids.pop() if ids else None
            if not ids:
                del self._hold_ids[held]
        try:
            return self._settle(hold_id, held, cost)
        except BaseException as error:
            self._lease.later(lambda: self._settle(hold_id, held, cost))
            if not isinstance(error, aif.JournalError):
                raise
            return 0

    def _settle(self, hold_id: str | None, held: int, cost: int) -> int:
        """With no hold, as for an answer that bypassed the gate, the cost is simply added."""

        def job(transaction: Transaction) -> int:
            freed, due = held, cost
            if hold_id is None:
                freed = 0
                transaction.change(self._open, {})
            elif not transaction.change(_DROP_HOLD, {"hold": hold_id}):
                freed, due = 0, max(0, cost - held)  # it expired, and was charged in full
            change = {"budget": self._name, "amount": freed, "cost": min(due, _LARGEST // 4)}
            return sum(spent for (spent,) in transaction.rows(SETTLE, change))

        # If the machine fails before this is on the disk, the hold is charged in full.
        return self._database.write(job, sync=cost > held)

    def _figures(self) -> tuple[int, int]:
        with self._database.reading() as connection:
            row: Any = connection.execute(self._read, {"budget": self._name}).first()
        spent, held = row or (0, 0)
        return int(spent), int(held)
