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
    """Where runs are recorded. Users call the methods here, and the runtime those of its base.

    A `durable` journal outlives the process. Its methods may block, and may raise `JournalError`.
    Those that take a `run_id` raise `RunStateError` if there is no such run.
    """

    def events(self, run_id: str, *, nested: bool = False) -> list[Event]:
        """The run's events, in order, then with `nested` each nested run's. None holds content."""
        log = self.require(run_id)
        return [event for run in (log.family() if nested else [log]) for event in run.events()]

    def content(self, run_id: str) -> list[dict[str, Any]]:
        """Prompts, replies, arguments, facts, results and error texts, rejected drafts included."""
        return [
            {"event": number, "kind": kind_of(record), **content}
            for number, record in enumerate(list(self.require(run_id).records))
            if (content := content_of(record))
        ]

    def outcome(self, run_id: str) -> Outcome | None:
        """How the run ended or what it waits for, by its record. `None` if it is under way."""
        log = self.require(run_id)
        has_none = log.state.status in UNFINISHED and not log.state.is_resumable
        return None if has_none else outcome_of(log)

    def inbox(self) -> Iterator[Approval | Effect]:
        """Every open approval and unknown effect of a run that waits, the newest run's first.

        A run that was tampered with hides none of the others: its error is raised last.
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
        """The dollars of the runs that started in each period. The times rise; the last is open."""
        picos = [0] * len(starts)
        for info in self.runs(since=starts[0]) if starts else ():
            picos[bisect_right(starts, info.started_at) - 1] += info.cost_picos
        return [amount / 10**12 for amount in picos]

    def require(self, run_id: str) -> RunLog:
        """The run, looking also inside the run that it is nested in. Raises `RunStateError`."""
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
    def find(self, run_id: str) -> RunLog | None: ...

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
        """The runs that started at `since` (Unix time) or later, newest first, as a stream.

        Their ids begin with `prefix`. To go on from a run, give its `(started_at, run_id)` as
        `before`; that is also the order.
        """

    @abstractmethod
    def charges(self) -> Iterator[Charge]:
        """What every model call cost."""

    @abstractmethod
    def spent_usd(self, budget_name: str) -> float: ...

    @abstractmethod
    def budgets(self) -> list[Balance]:
        """Every budget that a call has drawn on, or tried to, by name."""

    @abstractmethod
    def erase(self, run_id: str) -> None:
        """Forget a finished run's content, and keep its events."""
