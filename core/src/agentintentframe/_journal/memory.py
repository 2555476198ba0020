"""The default journal: in one process's memory, bounded, and gone at exit.

Invariants:
- A run has at most one owner. `open` or `claim` makes one, and `release` ends it.
- A run is never dropped while it is owned, or before its `keep_until`. Others go oldest first.
- Dropping a run keeps what it spent. It also keeps an id that the caller chose, unless the run was
  stopped by a passing fault before any side effect, and no fork has happened.
- Locks need no lease, since they cannot outlive the processes that the journal dies with.
- After a fork, an unfinished run can go on only in the process that started it.
"""

from __future__ import annotations

import heapq
import math
import time
from collections import OrderedDict, defaultdict
from collections.abc import Iterator
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, NoReturn

from .._errors import JournalError, RunStateError
from .._models.prices import to_usd
from ..forks import after_fork, before_fork, generation, new_lock
from .account import Account, Balance
from .accounts import Accounts
from .budget import Budget
from .journal import Journal
from .log import RunLog
from .spending import Charge, Spent
from .status import RunInfo, info_of
from .summary import charges_of, has_effects

if TYPE_CHECKING:
    from .shared_claims import SharedClaims

_USE_SQL = "To share runs between processes, give each journal=SqlJournal(...)."


class MemoryJournal(Journal):
    """The default journal, which keeps runs in memory until the process ends.

    Pending runs are kept. Finished ones are dropped oldest first, but their costs still count.
    Forked processes share its budgets, locks, blocked keys and chosen ids, but not its runs.

    Args:
        max_runs: The most finished runs to keep.
        max_chars: About the most characters of content to keep for them.
    """

    def __init__(self, max_runs: int = 1000, max_chars: int = 64 * 2**20) -> None:
        self.max_runs = max_runs
        self.max_chars = max_chars
        self._mutex = new_lock()
        self._runs: dict[str, RunLog] = {}
        self._owned: set[str] = set()
        self._droppable: OrderedDict[str, int] = OrderedDict()  # oldest first, with sizes
        self._droppable_chars = 0
        self._keep_until: dict[str, float] = {}
        self._expiries: list[tuple[float, str]] = []
        self._dropped_ids: set[str] = set()
        self._dropped: defaultdict[tuple[str, str, str], Spent] = defaultdict(Spent)
        self._accounts = Accounts()
        self._locks: dict[str, str] = {}
        self._blocks: dict[str, set[str]] = {}
        self._guards: dict[str, str] = {}  # what each effect blocks
        self._shared: SharedClaims | None = None
        before_fork(self._share)
        after_fork(self._disown_runs)

    def __reduce__(self) -> NoReturn:
        raise TypeError(f"A journal in memory cannot be copied or pickled. {_USE_SQL}")

    def _share(self) -> None:
        from .shared_claims import SharedClaims

        with self._mutex:
            self._shared = self._shared or SharedClaims(self._locks, self._blocks)

    def _disown_runs(self) -> None:
        self._owned = set()

    def _is_foreign(self, log: RunLog) -> bool:
        """Whether it was left unfinished at a fork. `cursor` says which process started it."""
        if log.cursor is None or log.cursor == generation():
            return False
        return log.run_id in self._keep_until or not log.state.is_final

    def find(self, run_id: str) -> RunLog | None:
        return self._runs.get(run_id)

    def require(self, run_id: str) -> RunLog:
        try:
            return super().require(run_id)
        except RunStateError as error:
            # A nested run on another journal may have an id that hides its parent.
            for waiting in filter(None, map(self.find, list(self._keep_until))):
                for member in waiting.family():
                    if member.run_id == run_id:
                        return member
            if self._shared is None:
                raise
            words = f"{error} Nor does it have the runs of other forked processes. {_USE_SQL}"
            raise RunStateError(words) from None

    def runs(
        self,
        *,
        status: str | None = None,
        capability: str | None = None,
        since: float = 0.0,
        prefix: str = "",
        before: tuple[float, str] | None = None,
    ) -> Iterator[RunInfo]:
        logs = {
            (log.start.at, log.run_id): log for log in [*self._runs.values()] if log.state.start
        }
        for place in sorted(logs, reverse=True):
            wanted = place[0] >= since and place[1].startswith(prefix)
            if wanted and (before is None or place < before):
                info = info_of(logs[place])
                if status in (None, info.status) and capability in (None, info.capability):
                    yield info

    def charges(self) -> Iterator[Charge]:
        with self._mutex:
            dropped = [
                Charge(None, *k, s.model_calls, s.figures()) for k, s in self._dropped.items()
            ]
            logs = list(self._runs.values())
        yield from dropped
        for log in logs:
            yield from charges_of(log)

    def spent_usd(self, budget_name: str) -> float:
        account = self._accounts.find(budget_name)
        return to_usd(account.spent) if account else 0.0

    def budgets(self) -> list[Balance]:
        return [
            Balance(name, a.limit and to_usd(a.limit), to_usd(a.spent), to_usd(a.held))
            for name, a in sorted(self._accounts.by_name().items())
            if a.spent or a.limit is not None
        ]

    def erase(self, run_id: str) -> None:
        log = self.require(run_id)
        with self._mutex:
            outer: str | None = run_id
            while outer is not None:  # an enclosing run needs it to know what is already done
                found = log if outer == run_id else self.find(outer)
                waits = outer in self._keep_until and not (found and found.state.was_cancelled)
                if waits or outer in self._owned:
                    raise RunStateError(
                        f"The run {outer!r} still needs it. Finish that run first, or cancel it."
                    )
                parent = found and self.find(found.start.parent or "")
                outer = parent.run_id if parent and parent.children.get(outer) is found else None
            for member in log.family():
                self._forget_failures(member)
                member.erase_content()

    def open(self, log: RunLog) -> bool:
        run_id, log.cursor = log.heading.run_id, generation()
        with self._mutex:
            if (theirs := self._runs.get(run_id)) is not None and self._is_foreign(theirs):
                raise RunStateError(_in_another_process(run_id))
            if theirs is not None or run_id in self._dropped_ids:
                return False
            if log.chosen and self._shared and not self._shared.take_id(run_id):
                raise RunStateError(_in_another_process(run_id))
            self._runs[run_id] = log
            self._owned.add(run_id)
            return True

    def claim(self, log: RunLog) -> bool:
        run_id = log.run_id
        if self._is_foreign(log):
            raise RunStateError(_in_another_process(run_id))
        with self._mutex:
            if run_id in self._owned:
                return False
            self._owned.add(run_id)
            self._droppable_chars -= self._droppable.pop(run_id, 0)
            self._keep_until.pop(run_id, None)
            return True

    def amending(self, log: RunLog) -> AbstractContextManager[object]:
        if self._is_foreign(log):
            raise RunStateError(_in_another_process(log.run_id))
        return super().amending(log)

    def commit(self, log: RunLog) -> None:
        """Store nothing, since the log itself is the record."""
        if self._is_foreign(log):
            raise JournalError(_in_another_process(log.run_id))

    def release(self, log: RunLog, keep_until: float) -> None:
        run_id = log.heading.run_id
        with self._mutex:
            self._owned.discard(run_id)
            if run_id not in self._runs:  # a nested run that only its parent still holds
                return
            if not log.records:  # it never began, so its id is free
                del self._runs[run_id]
            elif keep_until:
                self._keep_until[run_id] = keep_until
                if keep_until < math.inf:
                    heapq.heappush(self._expiries, (keep_until, run_id))
            else:
                self._retire(run_id)
            while self._expiries and self._expiries[0][0] < time.time():
                until, expired = heapq.heappop(self._expiries)
                if self._keep_until.get(expired) == until:
                    del self._keep_until[expired]
                    self._retire(expired)
            while len(self._droppable) > self.max_runs or (
                self._droppable_chars > self.max_chars and len(self._droppable) > 1
            ):
                self._drop_oldest()

    def _retire(self, run_id: str) -> None:
        size = self._droppable[run_id] = self._runs[run_id].size
        self._droppable_chars += size

    def _drop_oldest(self) -> None:
        run_id, size = self._droppable.popitem(last=False)
        self._droppable_chars -= size
        log = self._runs.pop(run_id)
        self._forget_failures(log)
        # A run that a passing fault stopped before any effect may begin afresh under its id.
        if log.chosen and (self._shared or not log.state.is_resumable or has_effects(log)):
            self._dropped_ids.add(run_id)
        for call in log.state.model_calls.values():
            if call.booked is not None:
                spent = self._dropped[call.booked.model, log.heading.capability, log.start.identity]
                spent.add_call(call.booked)
                if call.written_off is not None:
                    spent.write_off(call.written_off)

    def account(self, budget: Budget) -> Account:
        return self._accounts.join(budget.name, budget._accounts)

    def lock(self, name: str, owner: str) -> bool:
        with self._mutex:
            if self._shared:
                return self._shared.lock(name, owner)
            return self._locks.setdefault(name, owner) == owner

    def unlock(self, name: str, owner: str) -> None:
        with self._mutex:
            if self._shared:
                self._shared.unlock(name, owner)
            elif self._locks.get(name) == owner:
                del self._locks[name]

    def block(self, log: RunLog, guard: str, effect_id: str) -> None:
        with self._mutex:
            self._guards[effect_id] = guard
            if self._shared:
                self._shared.block(guard, effect_id)
            else:
                self._blocks.setdefault(guard, set()).add(effect_id)

    def unblock(self, log: RunLog, guard: str, effect_id: str) -> None:
        with self._mutex:
            self._lift(guard, effect_id)

    def _lift(self, guard: str, effect_id: str) -> None:
        guard = self._guards.pop(effect_id, guard)
        if self._shared:
            self._shared.unblock(guard, effect_id)
        elif (effects := self._blocks.get(guard)) is not None:
            effects.discard(effect_id)
            if not effects:
                del self._blocks[guard]

    def _forget_failures(self, log: RunLog) -> None:
        for name, effect in log.state.effects.items():
            if effect.status == "failed" and name in self._guards:
                self._lift("", name)

    def blocker(self, guard: str) -> str | None:
        with self._mutex:
            effects = self._shared.blockers(guard) if self._shared else self._blocks.get(guard, ())
            return min(effects, default=None)


def _in_another_process(run_id: str) -> str:
    return (
        f"The run {run_id!r} is in the memory of another process, from before or after a fork. "
        f"Only that one can go on with it. {_USE_SQL}"
    )
