"""What an operator can do to a run from outside: end it, and write off its estimated charges."""

import time
from decimal import Decimal

from .._codes import cancelled_by
from .._current import current_gate
from .._errors import RunStateError
from .._gate.handlers import unknown_effect
from .._journal.budget import Budget
from .._journal.log import RunLog
from .._journal.spending import AMOUNTS, unanswered_calls
from .._journal.status import info_of, is_final, was_cancelled
from .._journal.summary import Summary
from .._steps import Sleep, Steps
from .finish import end_from_outside
from .machine import release
from .runner import recorded_budget

CANCEL_WAIT_SECONDS = 30.0


def cancel(log: RunLog, by: str, reason: str) -> Steps[None]:
    """End the run, and those nested in it. One that is being walked is stopped and waited for."""
    if log.outer is not None:
        raise RunStateError(f"The run {log.run_id!r} is nested. Cancel {log.outer.run_id!r}.")
    inside = current_gate.get()
    while inside is not None:
        if inside._log is log and not inside._latch.closed:  # it would wait for itself
            raise inside._latch.stop(cancelled_by(by))
        inside = inside._parent
    if not log.journal.claim(log):
        yield from _take_over(log, by)
    try:
        for member in reversed([] if is_final(log) else list(log.family())):
            if member.entries and not is_final(member):
                unknown = [unknown_effect(e.tool) for e in Summary(member).unknown_effects]
                content = {"reason": reason} if reason else None
                end_from_outside(member, [cancelled_by(by), *unknown], content)
    finally:
        release(log)
    if not was_cancelled(log):
        status = info_of(log).status
        raise RunStateError(f"The run {log.run_id!r} has already ended as {status}.")


def _take_over(log: RunLog, by: str) -> Steps[None]:
    give_up = time.monotonic() + CANCEL_WAIT_SECONDS
    with log.journal.request_cancel(log, by):
        while not log.journal.claim(log):
            if (stop := log.cancel) is not None:
                stop(by)
            if time.monotonic() > give_up:
                raise RunStateError(
                    f"The run {log.run_id!r} was told to stop, and is still inside a call. "
                    "Cancel it again in a while, to see how it ended."
                )
            yield Sleep(0.02)


def write_off(log: RunLog, by: str, reason: str) -> int:
    """Take the unanswered calls of a run and its nested runs off the books. Gives picodollars."""
    total = 0
    for member in log.family():
        if not unanswered_calls(member):
            continue
        with member.journal.amending(member), member.lock:
            budgets = _budgets_of(member)
            for call in unanswered_calls(member):
                data = {name: call[name] for name in ("call", "model", *AMOUNTS)}
                data |= {"by": by, "budgets": list(budgets)}
                member.add("charge_written_off", data, {"reason": reason} if reason else None)
                for owner, budget in budgets.values():
                    owner.journal.credit(budget, call["cost_picos"])
                total += call["cost_picos"]
    return total


def _budgets_of(log: RunLog) -> dict[str, tuple[RunLog, Budget]]:
    """A call draws on its run's budget, and on those of the runs around it."""
    budgets = _budgets_of(log.outer) if log.outer is not None else {}
    if (own := recorded_budget(log)) is not None:
        budgets.setdefault(own["name"], (log, Budget(own["name"], Decimal(own["usd"]))))
    return budgets
