"""A child that is forked inside a run, as by a tool handler's pool of processes.

The run's record stays with the parent. The child gets a gate nested in the run's, so that the runs
which it starts keep to the same grant, policy and deadline, and draw on the same dollars.
"""

import os

from .._current import current_gate
from .._errors import JournalError
from .._journal.account import Account
from .._journal.log import RunLog
from .._journal.memory import MemoryJournal
from .._journal.records import EffectStarted
from ..forks import after_fork, before_fork
from .run_gate import RunGate, enclosing_gate


class _Unrecorded(MemoryJournal):
    def commit(self, log: RunLog) -> None:
        if isinstance(log.records[-1], EffectStarted):
            raise JournalError(
                "A process that was forked inside a run cannot add a side effect to its record. "
                "Call the tool in the parent, or run a frame in the child."
            )


def _share_limits() -> None:
    gate = enclosing_gate()
    for account in gate.accounts() if gate else ():
        if type(account) is Account:
            from .._journal.shared_account import share
            from .._journal.shared_table import family_table

            share(account, family_table())


def _nest_in_the_run() -> None:
    if (gate := enclosing_gate()) is None:
        return
    gate.renew_locks()
    if not gate.terms.observed:
        own_id = f"{gate.log.run_id}.f{os.urandom(6).hex()}"
        log = RunLog(gate.log.heading._replace(run_id=own_id), _Unrecorded(), chosen=False)
        log.load([gate.log.start])
        current_gate.set(RunGate(log, gate.terms, gate.services, gate, is_resumed=False))


before_fork(_share_limits)
after_fork(_nest_in_the_run)
