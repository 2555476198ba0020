"""What an operator can do to a run from outside: end it, and write off its estimated charges."""

import time
from decimal import Decimal

from .._codes import cancelled_by
from .._errors import RunStateError
from .._gate.effects import unknown_effect
from .._gate.run_gate import open_gate_of
from .._journal import contents, records
from .._journal.budget import Budget
from .._journal.log import RunLog
from .._journal.summary import unknown_effects_in
from .._steps import Sleep, Steps
from .finish import end_from_outside
from .machine import release

CANCEL_WAIT_SECONDS = 30.0


def cancel(log: RunLog, by: str, reason: str) -> Steps[None]:
    """End the run, and those nested in it. One that is being walked is stopped and waited for."""
    if log.outer is not None:
        raise RunStateError(f"The run {log.run_id!r} is nested. Cancel {log.outer.run_id!r}.")
    if own := open_gate_of(log):  # it would wait for itself
        raise own.latch.stop(cancelled_by(by))
    if not log.journal.claim(log):
        yield from _take_over(log, by)
    try:
        for member in reversed([] if log.state.is_final else list(log.family())):
            if member.records and not member.state.is_final:
                unknown = [unknown_effect(effect.tool) for effect in unknown_effects_in(member)]
                end_from_outside(member, "cancelled", [cancelled_by(by), *unknown], by, reason)
    finally:
        release(log)
    if not log.state.was_cancelled:
        raise RunStateError(f"The run {log.run_id!r} has already ended as {log.state.status}.")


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
        if not member.state.unanswered_calls:
            continue
        with member.journal.amending(member), member.lock:
            budgets = _budgets_of(member)
            for call in member.state.unanswered_calls:
                billed = {name: getattr(call, name) for name in records.BILLED}
                said = contents.Detail(reason=reason) if reason else None
                member.append(
                    records.ChargeWrittenOff(**billed, by=by, budgets=list(budgets), content=said)
                )
                for owner, budget in budgets.values():
                    owner.journal.credit(budget, call.cost_picos)
                total += call.cost_picos
    return total


def _budgets_of(log: RunLog) -> dict[str, tuple[RunLog, Budget]]:
    """A call draws on its run's budget, and on those of the runs around it."""
    budgets = _budgets_of(log.outer) if log.outer is not None else {}
    if (own := log.state.budget) is not None:
        budgets.setdefault(own["name"], (log, Budget(own["name"], Decimal(own["usd"]))))
    return budgets
