"""What runs share: their records, budgets, locks, and the effects that nobody can vouch for."""

from __future__ import annotations

import heapq
from abc import ABC, abstractmethod
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from .._errors import RunStateError, TamperedError
from .budget import Account, Balance, Budget
from .log import Event, RunLog
from .outcomes import Outcome, outcome_of
from .spending import Charge
from .status import UNFINISHED, RunInfo, info_of, is_resumable
from .summary import Approval, Effect, awaited_in

FAILED = "failed "  # before a guard, it blocks what must wait because a handler raised `ToolFailed`


class Journal(ABC):
    """Where runs are recorded.

    Users read a journal; the runtime alone calls the methods under "Writing".

    A `durable` journal outlives the process. Its methods may block, and may raise `JournalError`.
    """

    durable = False

    def events(self, run_id: str, *, nested: bool = False) -> list[Event]:
        """The run's events, in order, then with `nested` each nested run's. None holds content."""
        log = self.require(run_id)
        return [event for run in (log.family() if nested else [log]) for event in run.events()]

    def content(self, run_id: str) -> list[dict[str, Any]]:
        """Prompts, replies, arguments, facts, results and error texts, rejected drafts included."""
        return [
            {"event": number, "kind": kind, **content}
            for number, (_, kind, _, content) in enumerate(self.require(run_id).entries)
            if content
        ]

    def outcome(self, run_id: str) -> Outcome | None:
        """How the run ended or what it waits for, by its record. `None` if it is under way."""
        log = self.require(run_id)
        has_none = info_of(log).status in UNFINISHED and not is_resumable(log)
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
                    if member.run_id == run_id and member.entries:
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

    # Writing

    @abstractmethod
    def open(self, log: RunLog) -> bool:
        """Own a new run. False if its id was ever used."""

    @abstractmethod
    def claim(self, log: RunLog) -> bool:
        """Own an existing run, and bring its log up to date. False while another owner has it."""

    def amending(self, log: RunLog) -> AbstractContextManager[object]:
        """Inside this, events may be added to a run that the caller is not walking."""
        return nullcontext()

    @abstractmethod
    def commit(self, log: RunLog) -> None:
        """Make the events so far safe. It precedes every model call and every tool call."""

    @abstractmethod
    def release(self, log: RunLog, keep_until: float) -> None:
        """Stop owning a run. It may be dropped after `keep_until`, in Unix time."""

    def request_cancel(self, log: RunLog, by: str) -> AbstractContextManager[object]:
        """Inside this, another process that is walking the run is asked to call its `cancel`."""
        return nullcontext()

    @abstractmethod
    def account(self, budget: Budget) -> Account: ...

    def credit(self, budget: Budget, picos: int) -> None:
        """Give a budget back what the `charge_written_off` event that was just added names."""
        self.account(budget).settle(0, -picos)

    @abstractmethod
    def lock(self, name: str, owner: str) -> bool: ...

    @abstractmethod
    def unlock(self, name: str, owner: str) -> None: ...

    @abstractmethod
    def block(self, log: RunLog, guard: str, effect_id: str) -> None:
        """Keep all runs from what `guard` names, until the effect is settled."""

    @abstractmethod
    def unblock(self, log: RunLog, guard: str, effect_id: str) -> None:
        """`guard` is empty if the effect's content was erased."""

    @abstractmethod
    def blocker(self, guard: str) -> str | None:
        """The id of an unknown effect that blocks it."""
