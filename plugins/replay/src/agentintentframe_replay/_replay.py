"""Verify a recorded run, and derive its outcome again."""

from dataclasses import dataclass, field
from functools import partial
from typing import Any

from agentintentframe import ConfigError, Journal, JournalError, Outcome
from agentintentframe.records import Handoff
from agentintentframe.storage import ENDED, RunLog, outcome_of

from ._audit import Audit
from ._timeline import MALFORMED, RecordedRun, timeline


@dataclass(slots=True)
class Replay:
    """What a replay found.

    `problems` are where the record contradicts itself; `notes`, what could not be derived.

    There is no `outcome` if there is a problem, the run is unfinished or its answer was erased.
    """

    run_id: str
    outcome: Outcome | None = None
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def ok(self) -> bool:
        """Whether the replay found no problem."""
        return not self.problems

    def to_dict(self) -> dict[str, Any]:
        """The report as plain JSON data."""
        return {
            "run_id": self.run_id,
            "ok": self.ok,
            "outcome": self.outcome and self.outcome.to_dict(),
            "problems": list(self.problems),
            "notes": list(self.notes),
        }


def replay(journal: Journal, run_id: str) -> Replay:
    """Check a run, and those nested in it, against its own record. No executor or tool is run.

    A record that cannot be read is a problem in the report. An unknown id raises `RunStateError`.
    """
    require_journal(journal)
    require_id(run_id)
    report = Replay(run_id)
    try:
        log = journal.require(run_id)
    except JournalError as error:
        report.problems.append(str(error))
        return report
    try:
        if log.state.is_observed:
            report.notes.append("The run was only observed, so no step of it was enforced.")
        else:
            _audit(log, report)
        _conclude(log, report)
    except MALFORMED as error:
        report.problems.append(f"The record is malformed ({type(error).__name__}).")
    report.notes = list(dict.fromkeys(report.notes))
    return report


def require_journal(journal: object) -> None:
    if not isinstance(journal, Journal):
        raise ConfigError(f"A {type(journal).__name__} is not a journal. Pass runtime.journal.")


def require_id(run_id: object) -> None:
    if not isinstance(run_id, str):
        raise ConfigError(f"A {type(run_id).__name__} is not a run's id. Pass its .run_id.")


def _audit(log: RunLog, report: Replay) -> None:
    def note(run: RecordedRun, words: str) -> None:
        where = "this run" if run.log is log else f"the nested run {run.log.run_id}"
        report.notes.append(f"In {where}, {words}.")

    audits: dict[RecordedRun, Audit] = {}
    for step in timeline(log):
        run = step.run
        if not run.is_within(log.run_id):
            continue
        if run not in audits:
            audits[run] = Audit(run, partial(note, run))
            if run.erased:
                note(run, "the content was erased, so decisions and verdicts cannot be derived")
        where = "" if run.log is log else f" of the nested run {run.log.run_id}"
        for words in audits[run].problems(step):
            report.problems.append(f"Step {step.number}{where}: {words}.")


def _conclude(log: RunLog, report: Replay) -> None:
    status = log.state.status
    if status not in ENDED:
        report.notes.append(f"The run has not ended: it is {status}.")
    erased_answer = isinstance(log.state.ending, Handoff) and log.state.answer is None
    has_outcome = status in (*ENDED, "pending") or log.state.is_resumable
    if report.ok and has_outcome and not erased_answer:
        report.outcome = outcome_of(log)
