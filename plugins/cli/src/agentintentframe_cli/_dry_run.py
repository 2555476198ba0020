"""Resume a copy of a run, as far as its record goes.

The gate commits before every model call and tool call, and starts nothing if that fails. On a
journal that refuses every commit, a resume can therefore only be served what is on record.
"""

import math

import agentintentframe as aif
from agentintentframe.storage import Account, RunLog, recover


class _DryRunJournal(aif.MemoryJournal):
    """Holds the copy, and refuses every commit."""

    durable = True  # so that nested runs use it too, and not their own
    got_through = False

    def commit(self, log: RunLog) -> None:
        self.got_through = True
        raise aif.JournalError("The dry run has reached the end of the record.")

    def account(self, budget: aif.Budget) -> Account:
        return Account()

    def copy(self, log: RunLog, outer: RunLog | None = None) -> RunLog:
        copy = RunLog(log.heading, self, log.chosen)
        copy.load(log.records)
        copy.outer = outer
        copy.children = {name: self.copy(child, copy) for name, child in log.children.items()}
        self.open(copy)
        self.release(copy, math.inf)
        return copy


def dry_run_resume(runtime: aif.FrameRuntime, log: RunLog) -> list[aif.Reason]:
    """Return the reasons for which this runtime would fail the run before it reached new work.

    It resumes a copy, so no model, tool, approver or telemetry is called.
    """
    journal = _DryRunJournal()
    recover(journal.copy(log))
    approver = runtime.options["approver"] and (lambda approval: False)
    outcome = runtime.replace(journal=journal, telemetry=None, approver=approver).resume(log.run_id)
    if not isinstance(outcome, aif.RefusalFrame) or outcome.refused_at in ("validation", "budget"):
        return []
    if journal.got_through and "REPLAY_DIVERGED" not in outcome.codes:
        return []  # whatever failed afterwards did so because the commit was refused
    return [reason for reason in outcome.reasons if not reason.code.startswith("REVIEW_")]
