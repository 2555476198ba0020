"""What runs share: their records, budgets, locks, and the effects that nobody can vouch for."""

from __future__ import annotations

import heapq
from abc import abstractmethod
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from typing import Any

from .._errors import RunStateError, TamperedError
from .account import Balance
from .entries import content_of, kind_of
from .log import Event, JournalWriter, RunLog
from .outcomes import Outcome, outcome_of
from .spending import Charge
from .state import UNFINISHED
from .status import RunInfo
from .summary import Approval, Effect, awaited_in


class Journal(JournalWriter):
    """Where runs are recorded: the base class of `MemoryJournal` and `SqlJournal`.

    Applications read runs with the methods here. The runtime writes them with those that come from
    `JournalWriter`.

    A `durable` journal outlives the process. Its methods may block, and may raise `JournalError`.
    Except for `find`, those that take a `run_id` raise `RunStateError` if there is no such run.
    """

    def events(self, run_id: str, *, nested: bool = False) -> list[Event]:
        """Return a run's events in order. They hold no prompt, reply or argument.

        With `nested`, the events of each run that is nested in it follow.
        """
        log = self.require(run_id)
        return [event for run in (log.family() if nested else [log]) for event in run.events()]

    def content(self, run_id: str) -> list[dict[str, Any]]:
        """Return a run's prompts, replies, rejected drafts, arguments, facts and error texts.

        There is a dict for each event that has content, with its index as "event" and its "kind".
        """
        return [
            {"event": number, "kind": kind_of(record), **content}
            for number, record in enumerate(list(self.require(run_id).records))
            if (content := content_of(record))
        ]

    def outcome(self, run_id: str) -> Outcome | None:
        """Return how a run ended or what it waits for, or `None` if it has no outcome yet."""
        log = self.require(run_id)
        has_none = log.state.status in UNFINISHED and not log.state.is_resumable
        return None if has_none else outcome_of(log)

    def inbox(self) -> Iterator[Approval | Effect]:
        """Yield what waits for a person: open approvals and unknown effects, newest run first.

        Raises:
            TamperedError: A run was altered. This is raised after all the others are yielded.
        """
        failure = None
        for info in self.waiting_runs():
            try:
                log = None if info.parent else self.find(info.run_id)
            except TamperedError as error:
                log, failure = None, failure or error
            if log is not None:
                yield from awaited_in(log)
        if failure is not None:
            raise failure

    def waiting_runs(self, before: tuple[float, str] | None = None) -> Iterator[RunInfo]:
        """The runs that may need a person, newest first. `before` is as for `runs`.

        They are pending, or interrupted, or were cancelled with an effect that is still unknown.
        """
        streams = [self.runs(status=s, before=before) for s in ("pending", "interrupted")]
        streams.append(self._ended_with_unknown_effects(before))
        return heapq.merge(*streams, key=lambda run: (run.started_at, run.run_id), reverse=True)

    def _ended_with_unknown_effects(self, before: tuple[float, str] | None) -> Iterator[RunInfo]:
        for info in self.runs(status="refused", before=before):
            log = self.find(info.run_id) if "EFFECT_UNKNOWN" in info.codes else None
            if log is not None and awaited_in(log):
                yield info

    def spend_by_period(self, starts: Sequence[float]) -> list[float]:
        """Return the dollars spent by the runs that started in each period.

        Args:
            starts: The Unix time at which each period starts, ascending. The last has no end.
        """
        picos = [0] * len(starts)
        for info in self.runs(since=starts[0]) if starts else ():
            picos[bisect_right(starts, info.started_at) - 1] += info.cost_picos
        return [amount / 10**12 for amount in picos]

    def require(self, run_id: str) -> RunLog:
        """Return a run's log, nested or not. Raises `RunStateError` if there is no such run."""
        outer = run_id
        while outer:
            if (log := self.find(outer)) is not None:
                for member in log.family():
                    if member.run_id == run_id and member.records:
                        return member
            outer = outer.rpartition(".")[0]
        raise RunStateError(
            f"The journal has no run {run_id!r}. Check the id and the journal; "
            "one in memory keeps only pending and recent runs."
        )

    @abstractmethod
    def find(self, run_id: str) -> RunLog | None:
        """Return a run's log, or `None` if the journal has no such run."""

    @abstractmethod
    def runs(
        self,
        *,
        status: str | None = None,
        capability: str | None = None,
        since: float = 0.0,
        prefix: str = "",
        before: tuple[float, str] | None = None,
    ) -> Iterator[RunInfo]:
        """Yield a summary of each run that matches, newest first.

        Args:
            status: Only runs with this status, such as "pending".
            capability: Only runs of this capability.
            since: Only runs that started at this Unix time or later.
            prefix: Only runs whose id starts with this.
            before: For the next page, the `(started_at, run_id)` of the last run that was seen.
        """

    @abstractmethod
    def charges(self) -> Iterator[Charge]:
        """Yield what each model call cost, for a `Ledger` to add up."""

    @abstractmethod
    def spent_usd(self, budget_name: str) -> float:
        """Return the dollars charged to a budget, or zero if it was never used."""

    @abstractmethod
    def budgets(self) -> list[Balance]:
        """Return the balance of every budget that a call has drawn on or tried to, by name."""

    @abstractmethod
    def erase(self, run_id: str) -> None:
        """Delete the content of a finished run and its nested runs. Their events and costs stay.

        Raises:
            RunStateError: The run is unknown, or it or a run around it still needs the content.
        """
