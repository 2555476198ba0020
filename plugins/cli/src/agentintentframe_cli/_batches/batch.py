"""A batch from its items to its rows, whoever does the jobs in between."""

import json
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import agentintentframe as aif

from .._errors import Misuse
from .._remedies import in_cli_terms
from .._visibility import printable
from .._wording import counted
from .edits import Edits
from .history import History
from .items import BadRow, Item
from .keys import Key, name_of
from .output import Output
from .rows import HELD, Row, row_of, row_of_bad
from .tally import Tally
from .template import ItemJob, Template

# Takes jobs as it has room, and gives each back once with its outcome, as `runtime.map` does.
# A job with no outcome was not run.
Engine = Callable[[Iterator[ItemJob]], Iterable[tuple[ItemJob, aif.Outcome | None]]]

_FIRST_ALIKE = 10
_IN_A_ROW = 50
_MOST_UNJUDGED = 2000  # more than can be under way at once
_USED_UP = "The budget is used up. Raise --budget to go on."


class _Failure(NamedTuple):
    codes: list[str]
    cause: str
    is_passing: bool
    is_out_of_budget: bool
    is_repeat: bool


class Batch:
    """`runtime` is on the batch's journal and budget."""

    def __init__(
        self,
        entries: Iterator[Item | BadRow],
        template: Template,
        runtime: aif.FrameRuntime,
        output: Output,
        history: History,
        edits: Edits,
        tally: Tally,
    ) -> None:
        self.runtime, self.output, self.history, self.tally = runtime, output, history, tally
        self._template, self._edits = template, edits
        self._not_done = self._read(entries)
        self._has_read_all = False
        self._held_back: list[ItemJob] = []
        self._alike: tuple[list[str], int] = ([], 0)
        self._has_worked = bool(output.results)
        self._unjudged: dict[int, _Failure | None] = {}
        self._turn = 0  # the next to be judged

    def run(self, engine: Engine) -> None:
        """Every item gets one row. After Ctrl-C, those not yet read are only counted."""
        tally = self.tally
        jobs = (replace(job, turn=turn) for turn, job in enumerate(self._jobs()))
        for job, outcome in engine(jobs):
            self._record(row_of(job, outcome and printable(self.runtime.journal, outcome)))
            self._judge(job, outcome)
        for job in self._held_back:
            self._record(row_of(job, None))
        if not tally.interrupted:
            for job in self.unfinished(self._record):
                self._record(row_of(job, None))
        elif tally.total is not None:
            for _ in self._not_done:  # it counts those that were done earlier
                pass
            tally.counts["not_run"] += max(0, tally.total - sum(tally.counts.values()))
        self._edits.save()
        in_doubt = tally.interrupted or tally.held or tally.counts["invalid"]
        tally.orphans = self.output.finish(self._has_read_all, settled=not in_doubt)

    def unfinished(self, reject: Callable[[Row], None]) -> Iterator[ItemJob]:
        """The jobs of the items not yet read, less those that are done, which are counted."""
        for entry in self._not_done:
            job = entry if isinstance(entry, BadRow) else self._job(*entry)
            if isinstance(job, ItemJob):
                yield job
            else:
                reject(row_of_bad(job) if isinstance(job, BadRow) else job)

    def _job(self, item: Item, key: Key) -> ItemJob | BadRow | Row:
        job_id = self.history.job_id(key, afresh=self._edits.was_cancelled(key))
        job = self._template.job(item, str(key), job_id)
        return job if isinstance(job, BadRow) else self._edits.hold(item, key) or job

    def _read(self, entries: Iterator[Item | BadRow]) -> Iterator[tuple[Item, Key] | BadRow]:
        """On a re-run, items wait on disk: only the whole input shows which others have left it."""
        history, index, waiting, outdated = self.history, self.output.index, 0, 0
        index.define("CREATE TABLE waiting (item TEXT, key TEXT)")
        for entry in entries:
            met = history.meet(entry)
            if isinstance(met, BadRow) or not history.has_past:
                yield met
            elif earlier := history.standing_row(*met):
                self.tally.add(earlier, earlier=True)
            else:
                waiting, outdated = waiting + 1, outdated + history.has_other_basis(met[1])
                index.change(
                    "INSERT INTO waiting VALUES (?, ?)", json.dumps(vars(met[0])), str(met[1])
                )
            if self.tally.interrupted and self.tally.total is None:
                return
        self._has_read_all = True
        if self.tally.interrupted:
            return
        self._require_ids_to_redo()
        if outdated:
            words = f"A document or prompt has changed for {counted(outdated, 'answered item')}."
            self.tally.remark("changed", words)
        self._edits.survey(has_work=bool(waiting))
        for fields, key in index.each("SELECT item, key FROM waiting ORDER BY rowid"):
            yield Item(**json.loads(fields)), Key(*key.split("-"))

    def _require_ids_to_redo(self) -> None:
        for given in self._edits.redo or ():
            if not self.output.index.one("SELECT 1 FROM seen WHERE id = ?", name_of(given)):
                raise Misuse(f"--redo: no item has the id {given!r:.80}. Check it.")

    def _jobs(self) -> Iterator[ItemJob]:
        """Runs that a killed process still holds go last, by when its lease may have run out."""
        held = {info.run_id.partition("~")[0] for info in self.history.runs("running")}
        jobs = self.unfinished(self._record)
        while not self.tally.stopped and (job := next(jobs, None)):
            if job.run_id in held or self.tally.stopped:
                self._held_back.append(job)
            else:
                yield job
        if self._held_back and not self.tally.stopped:
            words = "Another process began some items. They go on when its lease has run out."
            self.tally.remark("waiting", words)
        while self._held_back and not self.tally.stopped:
            yield self._held_back.pop()

    def _record(self, row: Row) -> None:
        if not (row["codes"] == [HELD] and row["key"]):  # else its earlier row stands for it
            self.output.write(row)
        self.tally.add(row)

    def _judge(self, job: ItemJob, outcome: aif.Outcome | None) -> None:
        """Failures come back sooner than answers, so they are counted in the order begun."""
        if self.tally.stopped:
            return
        failure = None
        if isinstance(outcome, aif.RefusalFrame):
            failure = _Failure(
                outcome.codes,
                f"{outcome.codes[0]}: {in_cli_terms(outcome.reasons[0].message)}",
                job.worth_retrying(outcome),
                job.out_of_budget(outcome),
                self.output.last_try(job.key) == "refused",
            )
            if failure.is_out_of_budget and self._is_spent():
                self.tally.stopped = f"{_USED_UP} {failure.cause}"
            elif "JOURNAL_ERROR" in failure.codes:
                self.tally.stopped = failure.cause
        elif outcome is not None:
            self._has_worked = True
        unjudged = self._unjudged
        if job.turn >= self._turn:
            unjudged[job.turn] = failure
        if len(unjudged) > _MOST_UNJUDGED:  # a call that hangs must not put off a stop for ever
            self._turn = min(unjudged)
        while self._turn in unjudged and not self.tally.stopped:
            self._count(unjudged.pop(self._turn), job.retry_failed)
            self._turn += 1

    def _count(self, failure: _Failure | None, retry_failed: bool) -> None:
        # A re-run meets the earlier failures first, and all together. They must not bar the rest.
        if failure is None or (self._has_worked and failure.is_repeat):
            self._alike = ([], 0)
            return
        codes, times = self._alike
        times = times + 1 if codes == failure.codes else 1
        self._alike, cause = (failure.codes, times), failure.cause
        # One huge item may not fit the budget where thousands of others still would.
        if times >= _FIRST_ALIKE and failure.is_out_of_budget:
            self.tally.stopped = f"{_USED_UP} {cause}"
        elif times >= _FIRST_ALIKE and not self._has_worked:
            remedy = "Mend that, and run this again" + (
                "" if failure.is_passing else " with --retry-failed"
            )
            self.tally.stopped = f"The first {times} items all failed alike. {cause} {remedy}."
        elif times >= _IN_A_ROW and failure.is_passing and not retry_failed:
            self.tally.stopped = f"The last {times} items all failed alike. {cause}"

    def _is_spent(self) -> bool:
        if (budget := self.runtime.options["budget"]) is None:
            return True
        return bool(self.runtime.journal.spent_usd(budget.name) >= 0.9 * float(budget.usd))
