"""A child that is forked inside a run, as by a tool handler's pool of processes.

The run's record stays with the parent. The child gets a gate nested in the run's, so that the runs
which it starts keep to the same grant, policy and deadline, and draw on the same dollars.
"""

import os
import threading

from .._current import current_gate
from .._errors import JournalError
from .._journal.budget import Account
from .._journal.log import RunLog
from .._journal.memory import MemoryJournal
from ..forks import after_fork, before_fork
from .gate import Gate


class _Unrecorded(MemoryJournal):
    def commit(self, log: RunLog) -> None:
        if log.entries[-1][1] == "effect_started":
            raise JournalError(
                "A process that was forked inside a run cannot add a side effect to its record. "
                "Call the tool in the parent, or run a frame in the child."
            )


def _share_limits() -> None:
    gate = current_gate.get()
    for purse in gate._meter.purses if gate else ():
        if type(purse.account) is Account:
            from .._journal.shared_account import share
            from .._journal.shared_table import family_table

            share(purse.account, family_table())


def _nest_in_the_run() -> None:
    if (gate := current_gate.get()) is None:
        return
    lock, brief_lock = threading.RLock(), threading.RLock()  # another thread may have held the old
    outer: Gate | None = gate
    while outer is not None:
        outer._latch.lock, outer._latch.brief_lock = lock, brief_lock
        outer._log.lock = threading.RLock()
        outer = outer._parent
    if not gate._terms.observed:
        own_id = f"{gate._log.run_id}.f{os.urandom(6).hex()}"
        log = RunLog(gate._log.heading._replace(run_id=own_id), _Unrecorded(), chosen=False)
        log.entries.append(gate._log.entries[0])
        current_gate.set(Gate(log, gate._terms, gate._host, gate, resumed=False))


before_fork(_share_limits)
after_fork(_nest_in_the_run)
