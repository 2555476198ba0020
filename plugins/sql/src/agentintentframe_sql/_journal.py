"""The journal itself."""

from __future__ import annotations

import atexit
import hmac
import os
import weakref
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, suppress

import sqlalchemy as sa

import agentintentframe as aif
from agentintentframe import records
from agentintentframe.forks import after_fork
from agentintentframe.storage import (
    FAILED,
    Account,
    Balance,
    Charge,
    RunLog,
    TamperedError,
    awaited_in,
    info_of,
)

from ._account import SqlAccount, balances
from ._address import database_at
from ._chain import sha256
from ._database import Row
from ._lease import Lease
from ._listing import Listing
from ._ownership import Ownership
from ._reader import Reader
from ._schema import effects, locks
from ._writer import END_EFFECT, GIVE_UP_EFFECT, Writer, root_of

_SHORTEST_KEY = 16
_LONGEST_WAIT = 86_400
_UNLOCK = locks.delete().where(
    locks.c.name == sa.bindparam("lock"), locks.c.holder == sa.bindparam("by")
)


class SqlJournal(aif.Journal):
    """A durable journal on SQLite or PostgreSQL, which any number of processes may share.

    It holds their runs, budgets and locks. A `with` block closes it.

    Args:
        url: A file's path, `sqlite:///FILE`, `postgresql://...` or libpq's `host=... dbname=...`.
        signing_key: At least 16 random bytes. Each run is then signed, and an unsigned one is not
            read.
        lease_seconds: How long until what a dead process owned is freed.
        wait_seconds: How long to wait for a database that is locked or unreachable.
        create: Whether to create the journal if it does not exist.

    Raises:
        ConfigError: The address or a setting is invalid.
        JournalError: The database cannot be opened, or has no journal and `create` is false.
    """

    durable = True

    def __init__(
        self,
        url: str | os.PathLike[str],
        *,
        signing_key: str | bytes | None = None,
        lease_seconds: float = 10.0,
        wait_seconds: float = 10.0,
        create: bool = True,
    ) -> None:
        key = os.fsencode(signing_key) if isinstance(signing_key, str) else signing_key
        if key is not None and not (isinstance(key, bytes) and len(key) >= _SHORTEST_KEY):
            raise aif.ConfigError(f"A signing key needs at least {_SHORTEST_KEY} random bytes.")
        for seconds in (lease_seconds, wait_seconds):
            if not (isinstance(seconds, int | float) and 0 < seconds <= _LONGEST_WAIT):
                raise aif.ConfigError(
                    f"lease_seconds and wait_seconds must be above 0 and at most {_LONGEST_WAIT}."
                )
        self._database = database = database_at(url, create, wait_seconds)
        try:
            database.bring_up_to_date(create)
        except BaseException:
            database.close()
            raise
        self.address: sa.URL | None = getattr(database, "address", None)
        self.key_id = key and hmac.new(key, b"key id", "sha256").hexdigest()[:16]
        self._lease = lease = Lease(database, float(lease_seconds))
        reader, writer = Reader(self, database, key), Writer(database, lease, key)
        self._ownership = Ownership(database, lease, reader, writer, lease_seconds + wait_seconds)
        self._listing = Listing(database, lease)
        self._accounts: dict[str, SqlAccount] = {}
        self._take_lock = database.insert_new(locks)
        self._blocker = sa.select(sa.func.min(effects.c.id)).where(
            effects.c.guard == sa.bindparam("guard"),
            sa.or_(effects.c.unknown, ~lease.is_live(effects.c.owner)),
        )
        _journals.add(self)
        after_fork(self._begin_afresh)

    def _begin_afresh(self) -> None:
        """A forked child owns nothing of what its parent does."""
        self._lease.begin_afresh()
        self._ownership.begin_afresh()
        for account in self._accounts.values():
            account.begin_afresh()

    def __repr__(self) -> str:
        return f"SqlJournal({self._database.name!r})"

    def __enter__(self) -> SqlJournal:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Give up this process's lease and its connections. It also happens at exit."""
        self._lease.close()
        self._database.close()

    def find(self, run_id: str) -> RunLog | None:
        """Return a run's log, or `None`. Raises `TamperedError` if its record was altered."""
        return self._ownership.find(run_id) if run_id.isprintable() else None

    def runs(
        self,
        *,
        status: str | None = None,
        capability: str | None = None,
        since: float = 0.0,
        prefix: str = "",
        before: tuple[float, str] | None = None,
    ) -> Iterator[aif.RunInfo]:
        return self._listing.runs(status, capability, since, prefix, before)

    def _ended_with_unknown_effects(
        self, before: tuple[float, str] | None
    ) -> Iterator[aif.RunInfo]:
        return self._listing.runs("refused", None, 0.0, "", before, unsettled=True)

    def charges(self) -> Iterator[Charge]:
        return self._listing.charges()

    def spent_usd(self, budget_name: str) -> float:
        return self._account(budget_name).spent / 10**12

    def budgets(self) -> list[Balance]:
        return balances(self._database, self._lease)

    def spend_by_period(self, starts: Sequence[float]) -> list[float]:
        return self._listing.spend_by_period(starts)

    def erase(self, run_id: str) -> None:
        self._erase(self.require(run_id))
        self._scrub()

    def erase_before(self, time: float) -> int:
        """Erase the content of every run that ended before this Unix time.

        Returns:
            How many runs were erased. One with an effect that is still unknown is left.

        Raises:
            TamperedError: A run was altered, and is kept as evidence. The rest were erased first.
        """
        erased, failure = 0, None
        for run_id in self._listing.erasable(time):
            try:
                with suppress(aif.RunStateError):  # it has an effect that is still unknown
                    self._erase(self.require(run_id), asked_for=False)
                    erased += 1
            except TamperedError as error:
                failure = failure or error
        self._scrub()
        if failure is not None:
            raise TamperedError(f"{failure} Its content was kept; {erased} other runs' was erased.")
        return erased

    def _erase(self, log: RunLog, asked_for: bool = True) -> None:
        """The event is what erases: content that is missing without one counts as tampering.

        An unknown effect keeps its run's content, unless the run was cancelled and is `asked_for`.
        """
        root = root_of(log)
        if root.state.has_ended:
            with self.amending(log), root.lock:
                has_ended_well = root.state.has_ended and not awaited_in(root)
                if has_ended_well or (asked_for and root.state.was_cancelled):
                    for member in log.family():
                        if any(record.content for record in member.records):
                            member.append(records.ContentErased())
                    return
        raise aif.RunStateError(
            f"The run {root.run_id!r} still needs its content. Finish that run first, or cancel it."
        )

    def _scrub(self) -> None:
        self._lease.reap()  # the name of a dead process's lock is a digest of a tool's arguments
        self._database.scrub()

    def open(self, log: RunLog) -> bool:
        return self._ownership.open(log)

    def claim(self, log: RunLog) -> bool:
        return self._ownership.claim(log)

    def amending(self, log: RunLog) -> AbstractContextManager[object]:
        return self._ownership.amending(log)

    def commit(self, log: RunLog) -> None:
        self._ownership.commit(log)

    def release(self, log: RunLog, keep_until: float) -> None:
        try:
            self._ownership.release(log)
        except aif.JournalError as error:
            info = info_of(log) if log.records else None
            if info and info.status == "interrupted" and {*info.codes} <= {"JOURNAL_ERROR"}:
                return  # the caller is being told already
            raise aif.JournalError(
                f"{error} The end of the run {log.run_id!r} is not on record. Resume it."
            ) from None

    def account(self, budget: aif.Budget) -> Account:
        return self._account(budget.name)

    def credit(self, budget: aif.Budget, picos: int) -> None:
        """Do nothing: storing the event credits the budget, so that it happens exactly once."""

    def request_cancel(self, log: RunLog, by: str) -> AbstractContextManager[object]:
        return self._ownership.request_cancel(log, by)

    def lock(self, name: str, owner: str) -> bool:
        row = {"name": sha256(name), "holder": owner, "owner": self._lease.owner()}

        def take() -> bool:
            return bool(self._database.write(lambda it: it.change(self._take_lock, row), False))

        return take() or (self._lease.reap() and take())

    def unlock(self, name: str, owner: str) -> None:
        self._eventually(_UNLOCK, {"lock": sha256(name), "by": owner})

    def block(self, log: RunLog, guard: str, effect_id: str) -> None:
        self._eventually(GIVE_UP_EFFECT, {"effect": effect_id})

    def unblock(self, log: RunLog, guard: str, effect_id: str) -> None:
        """Lift a failed effect's block. Any other is lifted when the effect's result is stored."""
        if guard.startswith(FAILED):
            self._eventually(END_EFFECT.where(effects.c.owner.is_(None)), {"effect": effect_id})

    def blocker(self, guard: str) -> str | None:
        with self._database.reading() as connection:
            found: str | None = connection.scalar(self._blocker, {"guard": sha256(guard)})
            return found

    def _account(self, name: str) -> SqlAccount:
        return self._accounts.get(name) or self._accounts.setdefault(
            name, SqlAccount(name, self._database, self._lease)
        )

    def _eventually(self, statement: sa.ClauseElement, values: Row) -> None:
        """Unsynced: if the machine fails, the lease's end does the same."""
        database = self._database
        self._lease.eventually(
            lambda: database.write(lambda it: it.change(statement, values), sync=False)
        )


_journals: weakref.WeakSet[SqlJournal] = weakref.WeakSet()


@atexit.register
def _close_all() -> None:
    for journal in list(_journals):
        journal.close()
