"""The accounts that a `Budget`, or a journal in memory, knows by name.

Every copy of a `Budget` has the same `Accounts`: in this process, and in those forked from it. A
copy that gets anywhere else cannot know what the others spend, so nothing can be held on it.
"""

from __future__ import annotations

import os
import weakref
from contextlib import nullcontext, suppress
from typing import TYPE_CHECKING, Any

from .._errors import ConfigError
from ..forks import after_fork, before_fork, new_rlock
from .account import Account

if TYPE_CHECKING:
    from .shared_table import Table

_lock = new_rlock()
_all: weakref.WeakValueDictionary[str, Accounts] = weakref.WeakValueDictionary()
_pickled: dict[str, Accounts] = {}  # kept: the pickle may be loaded after the original has gone


class Accounts(dict[str, Account]):
    """As a dict, it has those that this process has met."""

    def __init__(self) -> None:
        self._id = os.urandom(12).hex()
        self._table: Table | None = None
        with _lock:
            _all[self._id] = self

    def __deepcopy__(self, memo: object) -> Accounts:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        _pickled[self._id] = self
        return _unpickled, (self._id,)

    def find(self, name: str) -> Account | None:
        if name not in self and self._table is not None:
            from .shared_account import account_at

            with _lock, self._table.locked():
                if key := self._table.get(f"{self._id} {name}"):
                    self[name] = account_at(self._table, key)
        return self.get(name)

    def by_name(self) -> dict[str, Account]:
        for name in self._table.names_after(f"{self._id} ") if self._table else ():
            self.find(name)
        return self.copy()

    def join(self, name: str, theirs: Accounts) -> Account:
        """The one account that this journal and a budget, whose accounts are `theirs`, have."""
        if (known := self.get(name)) is not None and known is theirs.get(name):
            return known
        with _lock:
            working = [t for t in (theirs._table, self._table) if t and t.reaches_others()]
            with working[0].locked() if working else nullcontext():
                known, brought = self.find(name), theirs.find(name)
                if known and brought not in (None, known):
                    raise ConfigError(
                        f"The budget {name!r} is already in use on another journal, and this "
                        "one has its own budget of that name. Give the runtimes one journal."
                    )
                account = self[name] = theirs[name] = known or brought or Account()
                if theirs._table in working or not known:
                    theirs._publish(name)
                if self._table in working:
                    self._publish(name)
                return account

    def _share(self, table: Table) -> None:
        self._table = table
        for name in self:
            self._publish(name)

    def _publish(self, name: str) -> None:
        if self._table is not None:
            from .shared_account import share

            if key := share(self[name], self._table):
                self._table.set(f"{self._id} {name}", key)


def _unpickled(its_id: str) -> Accounts:
    with _lock:
        if (accounts := _all.get(its_id)) is None:
            from .shared_table import Table

            accounts = _all[its_id] = Accounts()
            accounts._share(Table.cut_off())
        return accounts


def _unshared() -> list[Accounts]:
    return [each for each in _all.values() if each._table is None]


def _share_all() -> None:
    with _lock, suppress(OSError):  # with no table, it is the child that cannot spend
        for accounts in _unshared():
            from .shared_table import family_table

            accounts._share(family_table())


def _cut_off_the_rest() -> None:
    """What was not shared before the fork is a mere copy."""
    for accounts in _unshared():
        from .shared_table import Table

        accounts._share(Table.cut_off())


before_fork(_share_all)
after_fork(_cut_off_the_rest)
