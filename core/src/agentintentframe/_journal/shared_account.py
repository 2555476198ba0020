"""An account whose figures are in the table that forked processes share.

The arithmetic stays `Account`'s. Here its figures are read and written in the table, its lock is
the table's, and a note is kept of which process holds how much.
"""

from __future__ import annotations

import os
import weakref
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

from .._errors import JournalError
from .account import Account, Fit
from .shared_table import Table

_FIGURES = [name for name in Account.__slots__ if not name.startswith("_")]
_by_key: weakref.WeakValueDictionary[str, Account] = weakref.WeakValueDictionary()


class _Place(NamedTuple):
    table: Table
    key: str


def share(account: Account, table: Table) -> str | None:
    """Move it to the table, in place since runs are using it. Returns its key there, if any."""
    with table.locked():
        if type(account) is Account:
            if not table.reaches_others():  # after a fork, the lock's holder may be gone
                return _move(account, table)
            with account._lock:
                return _move(account, table)
        is_there = isinstance(account, SharedAccount) and account._place.table is table
        return account._place.key if is_there else None


def account_at(table: Table, key: str) -> Account:
    return _by_key.get(key) or _placed(Account(), _Place(table, key))


def _move(account: Account, table: Table) -> str:
    key = os.urandom(12).hex()
    for name in _FIGURES:
        table.set(f"{key} {name}", getattr(account, name))
    table.set(f"{key} holders", {str(table.me): account.held} if account.held else None)
    _placed(account, _Place(table, key))
    return key


def _placed(account: Account, place: _Place) -> Account:
    account._place = place
    account.__class__ = SharedAccount
    _by_key[place.key] = account
    return account


class SharedAccount(Account):
    __slots__ = ()
    _place: _Place

    @property
    def _lock(self) -> AbstractContextManager[object]:  # type: ignore[override]
        return self._place.table.locked()

    def hold(self, amount: int, limit: int) -> Fit:
        if not self._place.table.reaches_others():
            raise JournalError(
                "This process has a copy of a Budget in memory, and cannot learn what the others "
                "spend: the copy was pickled, or the fork bypassed Python's hooks or closed every "
                "file. Give each process journal=SqlJournal(...), or make the Budget in this one."
            )
        with self._lock:
            fit = super().hold(amount, limit)
            return super().hold(amount, limit) if fit == "wait" and self._charge_dead() else fit

    def _charge_dead(self) -> bool:
        """A dead process's calls may have been billed, so its holds are charged in full."""
        table, key = self._place
        holders = table.get(f"{key} holders") or {}
        dead = [process for process in holders if not table.is_alive(int(process))]
        for process in dead:
            lost = holders[process]
            self._note_hold(process, -lost)
            self._note_hold(str(table.me), lost)
            self.settle(lost, lost)
        return bool(dead)

    def _note_hold(self, process: str, change: int) -> int:
        """Returns the change that was made: no process can free what another holds."""
        table, key = self._place
        holders = dict(table.get(f"{key} holders") or {})
        before: int = holders.pop(process, 0)
        if after := max(0, before + change):
            holders[process] = after
        table.set(f"{key} holders", holders or None)
        return after - before


def _figure(name: str) -> property:
    def read(account: SharedAccount) -> Any:
        table, key = account._place
        is_a_report = not table.is_locked_here()  # and not a step of a hold or a settlement
        with table.locked():
            if is_a_report:
                account._charge_dead()
            return table.get(f"{key} {name}")

    def write(account: SharedAccount, value: Any) -> None:
        table, key = account._place
        with table.locked():
            if name == "held":
                held = account.held
                value = held + account._note_hold(str(table.me), value - held)
            table.set(f"{key} {name}", value)

    return property(read, write)


for _name in _FIGURES:
    setattr(SharedAccount, _name, _figure(_name))
